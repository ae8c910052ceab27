"""A tokenized corpus, and the order in which training reads it."""

import copy
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.sentences import Sentences
from whygrad.layers.sampled_softmax import draw_candidates
from whygrad.models.pairs import PairBatch
from whygrad.text.tokenizers import Tokenizer

SPLIT_AGAIN = 0.3  # the chance that the half of a split piece is split in its turn
MOST_JOINED, LONGEST_JOINED = 3, 48  # pairs in a row; tokens in each


class Version(NamedTuple):
    """Another way to write a pair, which takes its place in a share of the epochs."""

    place: int
    source: str
    target: str
    share: float


class Side:
    """One language's sentences, as one long array of ids."""

    def __init__(self, texts: Iterable[str], tokenizer: Tokenizer) -> None:
        ids, ends = array("i"), array("q", [0])
        for text in texts:
            ids.extend(tokenizer.encode(text))
            ends.append(len(ids))
        self.ids, self.starts, self.lengths = np.asarray(ids), np.asarray(ends)[:-1], np.diff(ends)
        self.halves = np.zeros((len(tokenizer), 2), np.int32)  # zeros where a piece has none
        for piece, halves in tokenizer.halves().items():
            self.halves[piece] = halves

    def sampled(self, chance: float, most: float, draw: np.random.Generator) -> "Side":
        """The same sentences with some pieces split, in those that this cannot take past `most` tokens.

        A model that sees both `▁playing` and `▁play` `ing` learns what the parts of a rare word mean.
        """
        side, eligible = copy.copy(self), np.ones(len(self.ids), bool)
        for share in chance, SPLIT_AGAIN, SPLIT_AGAIN:
            split = eligible & (side.halves[side.ids, 0] > 0) & (draw.random(len(side.ids)) < share)
            added = np.add.reduceat(split, side.starts, dtype=np.int64)
            fits = side.lengths + added <= most
            split &= np.repeat(fits, side.lengths)
            ids, eligible = np.repeat(side.ids, 1 + split), np.repeat(split, 1 + split)
            ids[eligible] = side.halves[side.ids[split]].ravel()
            side.ids, side.lengths = ids, side.lengths + added * fits
            side.starts = np.cumsum(side.lengths) - side.lengths
        return side

    def count_tokens(self) -> np.ndarray:
        """Count the uses of each token of the vocabulary."""
        return np.bincount(self.ids, minlength=len(self.halves))

    def plus(self, other: "Side") -> "Side":
        side = copy.copy(self)
        side.ids, side.lengths = np.append(self.ids, other.ids), np.append(self.lengths, other.lengths)
        side.starts = np.cumsum(side.lengths) - side.lengths
        return side

    def take(self, chosen: np.ndarray, joined: np.ndarray | None = None) -> tuple[np.ndarray, Sentences]:
        """A sentence that is `joined` to the next loses its end token."""
        lengths = self.lengths[chosen] - (0 if joined is None else joined)
        sentences = Sentences.packed(lengths)
        ids = self.ids[self.starts[chosen][sentences.sentence] + sentences.positions].astype(np.int64)
        return ids, sentences if joined is None else Sentences.packed(
            np.diff(np.cumsum(lengths)[~joined], prepend=0)
        )


class Tokenized:
    def __init__(
        self,
        pairs: list[tuple[str, str]],
        source: Tokenizer,
        target: Tokenizer,
        max_length: int | None = None,
        versions: Sequence[Version] = (),
    ) -> None:
        """Pairs with a side of more than `max_length` tokens are left out of `usable`."""
        self.source = Side(chain((text for text, _ in pairs), (one.source for one in versions)), source)
        self.target = Side(chain((text for _, text in pairs), (one.target for one in versions)), target)
        self.max_length = max_length or np.inf
        self.openers = np.full(len(self.source.lengths), target.start)  # what each target starts from
        self._joins: np.ndarray | None = None
        longest = np.maximum(self.source.lengths, self.target.lengths)
        self.usable = np.flatnonzero(longest[: len(pairs)] <= self.max_length)
        self.versions = np.arange(len(pairs), len(longest))  # their places among the sentences
        self._originals = np.array([one.place for one in versions], np.int64)
        self._shares = np.array([one.share for one in versions]) * (longest[self.versions] <= self.max_length)

    def plus(self, other: "Tokenized") -> "Tokenized":
        """Both corpora, which are in one vocabulary."""
        data, shift = copy.copy(self), len(self.openers)
        data.source, data.target = self.source.plus(other.source), self.target.plus(other.target)
        data.openers, data._shares = (
            np.append(self.openers, other.openers),
            np.append(self._shares, other._shares),
        )
        for places in "usable", "versions", "_originals":
            setattr(data, places, np.append(getattr(self, places), getattr(other, places) + shift))
        return data

    def batch(self, chosen: np.ndarray) -> PairBatch:
        """Joined pairs teach a model to go on to the end of a source that is longer than any that it has seen."""
        joined, openers = None, self.openers[chosen]
        if self._joins is not None:
            chosen, openers = chosen[np.argsort(openers, kind="stable")], np.sort(openers)
            longer = np.maximum(self.source.lengths[chosen], self.target.lengths[chosen])
            is_short = longer <= min(LONGEST_JOINED, self.max_length / MOST_JOINED)
            joined = self._joins[chosen] & (np.arange(1, len(chosen) + 1) % MOST_JOINED > 0)
            joined &= is_short & np.append(is_short[1:] & (openers[1:] == openers[:-1]), False)
            openers = openers[~joined]
        return PairBatch.packed(*self.source.take(chosen, joined), *self.target.take(chosen, joined), openers)

    def cut(self, order: np.ndarray, tokens: int) -> list[np.ndarray]:
        """These pairs, in this order, as batches of at most `tokens` target tokens, or of one pair."""
        ends = np.cumsum(self.target.lengths[order])
        cuts = [0]
        while cuts[-1] < len(order):
            used = ends[cuts[-1] - 1] if cuts[-1] else 0
            cuts.append(max(cuts[-1] + 1, int(np.searchsorted(ends, used + tokens, side="right"))))
        return np.split(order, cuts[1:-1])

    def epoch(self, number: int, tokens: int, seed: int) -> list[np.ndarray]:
        """A plain shuffle. With no padding to save, there is no reason to put equal lengths together."""
        draw = np.random.default_rng([seed, number])
        order, chosen = draw.permutation(self.usable), np.arange(len(self.source.lengths))
        # A pair's versions stand together. One draw for the pair falls into the share of one of them, or of none.
        ends = np.cumsum(self._shares)
        starts = ends - self._shares
        point = (
            draw.random(len(chosen))[self._originals]
            + starts[np.searchsorted(self._originals, self._originals)]
        )
        taken = (starts <= point) & (point < ends) & (self.target.lengths[self.versions] <= tokens)
        chosen[self._originals[taken]] = self.versions[taken]
        return self.cut(chosen[order], tokens)

    def epochs(
        self, tokens: int, seed: int, sampling: float = 0.0, joining: float = 0.0, splits_targets: bool = True
    ) -> Iterator[tuple["Tokenized", list[np.ndarray]]]:
        """For each epoch, the corpus with that share of its merged pieces split afresh, and its batches' pairs.
        `joining` is the chance that a pair is joined to the next."""
        for number in count():
            data, draw = copy.copy(self), np.random.default_rng([seed, number, 1])
            if sampling:
                data.source = self.source.sampled(sampling, self.max_length, draw)
            if sampling and splits_targets:
                data.target = self.target.sampled(sampling, min(tokens, self.max_length), draw)
            if joining:
                data._joins = draw.random(len(self.openers)) < joining
            yield data, data.epoch(number, tokens, seed)

    def batches(self, tokens: int, seed: int, skip: int = 0, **variety: Any) -> Iterator[PairBatch]:
        """Epoch after epoch. They depend on the seed alone, so a resumed run only has to skip ahead."""
        for data, epoch in self.epochs(tokens, seed, **variety):
            yield from map(data.batch, epoch[skip:])
            skip = max(0, skip - len(epoch))

    def with_candidates(
        self, batches: Iterator[PairBatch], negatives: int, is_shared: bool, seed: int, first_step: int = 0
    ) -> Iterator[PairBatch]:
        """Add each step's candidates for sampled softmax, which depend on the seed and the step alone.

        In a vocabulary that `is_shared`, a word's likeliest rival is the very word that it translates. So the sources'
        tokens are candidates too, or the model would not learn to stop copying them.
        """
        if not negatives:
            yield from batches
            return
        counts = self.target.count_tokens()
        if is_shared:
            counts += self.source.count_tokens()
        frequencies = counts / counts.sum()
        for step, batch in enumerate(batches, first_step):
            ids = np.append(batch.target_ids, batch.source_ids) if is_shared else batch.target_ids
            draw = np.random.default_rng([seed, step, 2])
            yield replace(batch, candidates=draw_candidates(ids, frequencies, negatives, draw))
