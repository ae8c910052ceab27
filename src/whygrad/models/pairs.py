"""This module defines `PairBatch`: a batch of sentence pairs, as a translator is trained on it.

Each side is packed: its T tokens lie one after another with no padding, and a `Sentences` says where each sentence is.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from whygrad.core.arrays import Array
from whygrad.core.sentences import Sentences
from whygrad.layers.sampled_softmax import Candidates

TARGET_TOKEN_COST = 2  # A target token passes through about twice the arithmetic that a source token does.


@dataclass(frozen=True)
class PairBatch:
    """Sources, with what the decoder is shown and what it should answer."""

    source_ids: Array  # [T] every source, each closed by the end token
    source: Sentences
    input_ids: Array  # [T] what the decoder is shown: the start token, then the target
    target_ids: Array  # [T] what it should answer: the target, then the end token
    target: Sentences
    candidates: Candidates | None = None  # the tokens that sampled softmax scores; None to score them all

    @classmethod
    def of(
        cls,
        sources: Sequence[Sequence[int]],
        targets: Sequence[Sequence[int]],
        start: int | Sequence[int],
        padded_to: int = 1,
    ) -> "PairBatch":
        """Make a batch from each sentence's ids, which must include its end token.

        `start` is the decoder's start token, or one for each target. The ids are never padded, but attention pads its
        own arrays to a length of at least `padded_to`.
        """
        source = Sentences.packed([len(ids) for ids in sources], padded_to=padded_to)
        target = Sentences.packed([len(ids) for ids in targets], padded_to=padded_to)
        source_ids = np.fromiter(chain(*sources), np.int64)
        target_ids = np.fromiter(chain(*targets), np.int64)
        return cls.packed(source_ids, source, target_ids, target, start)

    @classmethod
    def packed(
        cls,
        source_ids: Array,
        source: Sentences,
        target_ids: Array,
        target: Sentences,
        start: int | Sequence[int] | np.ndarray,
    ) -> "PairBatch":
        """Make a batch from ids that are packed already. `start` is one token for all the targets, or one for each."""
        # Teacher forcing: the decoder's input is the target, shifted right by one token. So the targets
        # "a b END c END" give the inputs "START a b START c".
        input_ids = np.roll(target_ids, 1)
        input_ids[target.positions == 0] = start
        return cls(source_ids, source, input_ids, target_ids, target)

    def plus(self, other: "PairBatch") -> "PairBatch":
        """Return a batch of this batch's pairs followed by the other's. Any `candidates` are dropped."""
        return PairBatch(
            np.concatenate([self.source_ids, other.source_ids]),
            Sentences.packed(np.concatenate([self.source.lengths, other.source.lengths])),
            np.concatenate([self.input_ids, other.input_ids]),
            np.concatenate([self.target_ids, other.target_ids]),
            Sentences.packed(np.concatenate([self.target.lengths, other.target.lengths])),
        )

    @property
    def size(self) -> int:
        """The number of target tokens."""
        return len(self.target_ids)

    def split(self, count: int) -> list["PairBatch"]:
        """Divide the pairs, in order, into at most `count` smaller batches, or *shares*, of about equal work."""
        if count == 1:
            return [self]
        work = self.source.lengths + TARGET_TOKEN_COST * self.target.lengths
        work_so_far = np.cumsum(work)
        # A pair goes to the share in which the middle of its work falls.
        middles = work_so_far - work / 2
        share_boundaries = np.linspace(0, work_so_far[-1], count + 1)  # in units of work
        cuts = np.searchsorted(middles, share_boundaries)  # as indices of pairs
        cuts = np.unique(cuts)  # A repeated cut would make an empty share.
        return [self._share(first, stop) for first, stop in pairwise(cuts)]

    def _share(self, first: int, stop: int) -> "PairBatch":
        source_rows, source = self.source.take_range(first, stop)
        target_rows, target = self.target.take_range(first, stop)
        return PairBatch(
            self.source_ids[source_rows],
            source,
            self.input_ids[target_rows],
            self.target_ids[target_rows],
            target,
            self.candidates,
        )

    def moved(self, move: Callable[[Array], Array]) -> "PairBatch":
        """Return a copy on a device. `move` takes one array there."""
        return PairBatch(
            move(self.source_ids),
            self.source.moved(move),
            move(self.input_ids),
            move(self.target_ids),
            self.target.moved(move),
            self.candidates.moved(move) if self.candidates else None,
        )
