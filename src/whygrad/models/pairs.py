"""A batch of sentence pairs, as the Transformer takes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any

import numpy as np

from whygrad.core.arrays import Array
from whygrad.core.sentences import Sentences
from whygrad.layers.sampled_softmax import Candidates


@dataclass(frozen=True)
class PairBatch:
    source_ids: Array  # [T] every source, each closed by the end token
    source: Sentences
    input_ids: Array  # [T] what the decoder is shown: the start token, then the target
    target_ids: Array  # [T] what it should answer: the target, then the end token
    target: Sentences
    candidates: Candidates | None = None  # for sampled softmax; with none, every token is scored

    @classmethod
    def of(
        cls,
        sources: Sequence[Sequence[int]],
        targets: Sequence[Sequence[int]],
        start: int | Sequence[int],
        padded_to: int = 1,
    ) -> "PairBatch":
        """From each sentence's ids, its end token included."""
        source = Sentences.packed([len(ids) for ids in sources], padded_to=padded_to)
        target = Sentences.packed([len(ids) for ids in targets], padded_to=padded_to)
        source_ids, target_ids = (np.fromiter(chain(*side), np.int64) for side in (sources, targets))
        return cls.packed(source_ids, source, target_ids, target, start)

    @classmethod
    def packed(
        cls, source_ids: Array, source: Sentences, target_ids: Array, target: Sentences, start: Any
    ) -> "PairBatch":
        """`start` is one token for all the targets, or one for each."""
        input_ids = np.roll(target_ids, 1)
        input_ids[target.positions == 0] = start
        return cls(source_ids, source, input_ids, target_ids, target)

    def plus(self, other: "PairBatch") -> "PairBatch":
        def both(part: str) -> Array:
            return np.concatenate([attrgetter(part)(batch) for batch in (self, other)])

        source, target = (Sentences.packed(both(f"{side}.lengths")) for side in ("source", "target"))
        return PairBatch(both("source_ids"), source, both("input_ids"), both("target_ids"), target)

    @property
    def size(self) -> int:
        return len(self.target_ids)

    def split(self, count: int) -> list["PairBatch"]:
        if count == 1:
            return [self]
        # A target token passes through about twice the arithmetic that a source token does.
        work = np.cumsum(self.source.lengths + 2 * self.target.lengths)
        middles = work - np.diff(work, prepend=0) / 2
        cuts = np.unique(np.searchsorted(middles, np.linspace(0, work[-1], count + 1)))
        return [self._share(first, last) for first, last in pairwise(cuts)]

    def _share(self, first: int, last: int) -> "PairBatch":
        source_rows, source = _part(self.source, first, last)
        target_rows, target = _part(self.target, first, last)
        return PairBatch(
            self.source_ids[source_rows],
            source,
            self.input_ids[target_rows],
            self.target_ids[target_rows],
            target,
            self.candidates,
        )

    def moved(self, move: Callable[[Array], Array]) -> "PairBatch":
        return PairBatch(
            move(self.source_ids),
            self.source.moved(move),
            move(self.input_ids),
            move(self.target_ids),
            self.target.moved(move),
            self.candidates and self.candidates.moved(move),
        )


def _part(sentences: Sentences, first: int, last: int) -> tuple[slice, Sentences]:
    start, lengths = int(sentences.lengths[:first].sum()), sentences.lengths[first:last]
    return slice(start, start + int(lengths.sum())), Sentences.packed(lengths, sentences.first_row + start)
