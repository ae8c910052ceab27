"""Pairs that a model makes for itself as it trains, a few steps' worth at a time, to go with the corpus's own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from whygrad.models.pairs import PairBatch
from whygrad.tasks.translation.decoding import Decoder
from whygrad.training.process_group import Ranks

TOKENS_AT_ONCE = 30_000  # With fewer, a search's last steps would cost more than its first.


class Made(NamedTuple):
    source: list[int]
    target: list[int]
    start: int  # the token that the decoder starts from, which tells the direction


class Maker(ABC):
    begins = 0.0  # when this share of the run is done

    @abstractmethod
    def make(self, tokens: int, done: int, draw: np.random.Generator) -> list[Made]:
        """About so many target tokens. `done` is the sum of what it was asked for before."""


class Supply:
    """What has been made depends on the weights of that moment, so it goes into a checkpoint."""

    def __init__(self, maker: Maker, tokens: int, seed: int, ranks: Ranks) -> None:
        self.maker, self.tokens, self.seed, self.ranks = maker, tokens, seed, ranks
        self.waiting: list[Made] = []
        self.done = 0

    def added_to(self, batches: Iterator[PairBatch], progress: Callable[[], float]) -> Iterator[PairBatch]:
        for batch in batches:
            if progress() >= self.maker.begins and (taken := self._taken()):
                sources, targets, starts = zip(*taken, strict=True)
                batch = batch.plus(PairBatch.of(sources, targets, starts))
            yield batch

    def _taken(self) -> list[Made]:
        if sum(len(one.target) for one in self.waiting) < self.tokens:
            wanted, draw = (
                max(self.tokens, min(TOKENS_AT_ONCE, 16 * self.tokens)),
                np.random.default_rng([self.seed, self.done]),
            )
            made = self.maker.make(wanted, self.done, draw) if self.ranks.rank == 0 else []
            self.waiting += self.ranks.share([made[n] for n in draw.permutation(len(made))])
            self.done += wanted
        ends = np.cumsum([len(one.target) for one in islice(self.waiting, self.tokens)])
        count = max(1, int(np.searchsorted(ends, self.tokens, side="right")))
        taken, self.waiting = self.waiting[:count], self.waiting[count:]
        return taken

    def state(self) -> np.ndarray:
        rows = ([len(source), len(target), start, *source, *target] for source, target, start in self.waiting)
        return np.array([self.done, *(n for row in rows for n in row)], np.int64)

    def restore(self, state: np.ndarray) -> None:
        numbers = iter(state.tolist())
        self.done, self.waiting = next(numbers), []
        for read in numbers:
            written, start = next(numbers), next(numbers)
            self.waiting.append(Made([*islice(numbers, read)], [*islice(numbers, written)], start))


def translated(decoder: Decoder, sources: Sequence[list[int]], drawn: bool = False) -> list[Made]:
    """Greedily, or else by one random draw. One that finds no end is left out."""
    end, start = decoder.target_tokenizer.end, decoder.target_tokenizer.start
    found = decoder.searched(list(sources), 1, 1.0, None, drawn)
    pairs = zip(sources, found, strict=True)
    return [Made(source, own[0].ids, start) for source, own in pairs if own and own[0].ids[-1] == end]
