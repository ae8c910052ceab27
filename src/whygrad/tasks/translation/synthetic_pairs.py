"""This module mixes synthetic pairs into a translator's batches: pairs that a model makes itself as it trains.

A `PairGenerator` makes them, by back-translation or for rehearsal (training on the model's own earlier translations, so
that fine-tuning does not make it forget). A `SyntheticPairBuffer` asks the generator for several steps' worth at a
time, since decoding is faster in bulk, and hands the pairs out step by step. A `Decoder` here is a whole translator
that works on token ids.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from whygrad.models.pairs import PairBatch
from whygrad.tasks.translation.decoder import Decoder
from whygrad.training.process_group import ProcessGroup

# The buffer is refilled with pairs for this number of steps, but with no more target tokens than the limit below,
# unless a single step needs more.
STEPS_PER_REFILL = 16
MAX_TOKENS_PER_REFILL = 30_000


class SyntheticPair(NamedTuple):
    """This is a pair of sentences as token ids, each with its end token."""

    source: list[int]
    target: list[int]
    start: int  # the token that the decoder starts from, which tells the direction


class PairGenerator(ABC):
    """A subclass makes one kind of synthetic pair."""

    start_at_progress = 0.0  # Its pairs are used once this share of the run is done.

    @abstractmethod
    def generate(self, tokens: int, tokens_before: int, rng: np.random.Generator) -> list[SyntheticPair]:
        """Make pairs with about `tokens` target tokens in all. `tokens_before` is the total of the earlier calls."""


class SyntheticPairBuffer:
    """This holds the pairs that have been generated and not yet used.

    The pairs depend on the weights at the moment when they were made, so a resumed run could not make them again. They
    are therefore saved in the checkpoint.
    """

    def __init__(
        self, generator: PairGenerator, tokens_per_step: int, seed: int, process_group: ProcessGroup
    ) -> None:
        self.generator = generator
        self.tokens_per_step = tokens_per_step
        self.seed = seed
        self.process_group = process_group
        self.waiting: list[SyntheticPair] = []
        self.tokens_requested = 0

    def add_to(self, batches: Iterator[PairBatch], progress: Callable[[], float]) -> Iterator[PairBatch]:
        """Yield each batch with a step's synthetic pairs added. `progress` tells what share of the run is done."""
        for batch in batches:
            pairs = self._take() if progress() >= self.generator.start_at_progress else []
            if pairs:
                sources, targets, starts = zip(*pairs, strict=True)
                batch = batch.plus(PairBatch.of(sources, targets, starts))
            yield batch

    def _take(self) -> list[SyntheticPair]:
        """Remove and return as many pairs as fit in a step, and at least one if there is any."""
        if count_target_tokens(self.waiting) < self.tokens_per_step:
            self._refill()
        # Every pair has a token, so no more pairs than this can fit.
        ends = np.cumsum([len(pair.target) for pair in self.waiting[: self.tokens_per_step]])
        fitting_count = int(np.searchsorted(ends, self.tokens_per_step, side="right"))
        count = max(1, fitting_count)
        taken = self.waiting[:count]
        del self.waiting[:count]
        return taken

    def _refill(self) -> None:
        """Have the main process generate more pairs, shuffle them, and send them to the other processes."""
        usual_tokens = min(MAX_TOKENS_PER_REFILL, STEPS_PER_REFILL * self.tokens_per_step)
        tokens = max(self.tokens_per_step, usual_tokens)
        shuffled = []
        if self.process_group.is_main:
            rng = np.random.default_rng([self.seed, self.tokens_requested])
            pairs = self.generator.generate(tokens, self.tokens_requested, rng)
            shuffled = [pairs[index] for index in rng.permutation(len(pairs))]
        self.waiting += self.process_group.broadcast(shuffled)
        self.tokens_requested += tokens

    def state(self) -> np.ndarray:
        """Return the buffer as one array: `tokens_requested`, then each pair's two lengths, its start and its ids."""
        numbers = [self.tokens_requested]
        for source, target, start in self.waiting:
            numbers += [len(source), len(target), start, *source, *target]
        return np.array(numbers, np.int64)

    def restore(self, state: np.ndarray) -> None:
        """Go back to what `state` returned."""
        numbers = iter(state.tolist())
        self.tokens_requested = next(numbers)
        self.waiting = []
        for source_length in numbers:
            target_length = next(numbers)
            start = next(numbers)
            source = list(islice(numbers, source_length))
            target = list(islice(numbers, target_length))
            self.waiting.append(SyntheticPair(source, target, start))


def count_target_tokens(pairs: Iterable[SyntheticPair]) -> int:
    return sum(len(pair.target) for pair in pairs)


def translate_into_pairs(
    decoder: Decoder, sources: Sequence[list[int]], sample: bool = False
) -> list[SyntheticPair]:
    """Pair each source with its translation, greedy or sampled. Leave out translations that have no end token."""
    tokenizer = decoder.target_tokenizer
    results = decoder.search(list(sources), beam=1, length_penalty=1.0, batch=None, sample=sample)
    pairs = []
    for source, hypotheses in zip(sources, results, strict=True):
        if hypotheses and hypotheses[0].ids[-1] == tokenizer.end:
            pairs.append(SyntheticPair(source, hypotheses[0].ids, tokenizer.start))
    return pairs
