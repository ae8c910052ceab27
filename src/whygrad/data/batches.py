"""A tokenized corpus, and the order in which training reads it."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from whygrad.data.tokenizers import Tokenizer
from whygrad.nn.pairs import PairBatch
from whygrad.ops.sentences import Sentences


class Side:
    """One language's sentences, as one long array of ids."""

    def __init__(self, texts: Iterable[str], tokenizer: Tokenizer) -> None:
        ids, ends = array("i"), array("q", [0])
        for text in texts:
            ids.extend(tokenizer.encode(text))
            ends.append(len(ids))
        self.ids, self.starts, self.lengths = np.asarray(ids), np.asarray(ends)[:-1], np.diff(ends)

    def take(self, chosen: np.ndarray) -> tuple[np.ndarray, Sentences]:
        sentences = Sentences.packed(self.lengths[chosen])
        return self.ids[self.starts[chosen][sentences.sentence] + sentences.positions].astype(
            np.int64
        ), sentences


class Tokenized:
    def __init__(
        self,
        pairs: list[tuple[str, str]],
        source: Tokenizer,
        target: Tokenizer,
        max_length: int | None = None,
    ) -> None:
        """Pairs with a side of more than `max_length` tokens are left out of `usable`."""
        self.source = Side((text for text, _ in pairs), source)
        self.target = Side((text for _, text in pairs), target)
        self.start = target.start
        longest = np.maximum(self.source.lengths, self.target.lengths)
        self.usable = np.flatnonzero(longest <= (max_length or np.inf))

    def batch(self, chosen: np.ndarray) -> PairBatch:
        return PairBatch.packed(*self.source.take(chosen), *self.target.take(chosen), self.start)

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
        return self.cut(np.random.default_rng([seed, number]).permutation(self.usable), tokens)

    def batches(self, tokens: int, seed: int, skip: int = 0) -> Iterator[PairBatch]:
        """Epoch after epoch. The order depends on the seed alone, so a resumed run only has to skip ahead."""
        for number in count():
            epoch = self.epoch(number, tokens, seed)
            yield from map(self.batch, epoch[skip:])
            skip = max(0, skip - len(epoch))
