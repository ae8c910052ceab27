"""This module holds a tokenized corpus of sentence pairs, and decides the order in which training reads it.

Each epoch may also augment the data: by subword sampling (splitting some BPE tokens into the two that they were merged
from), by joining short pairs, and by replacing a pair with a *version* of it, such as "I have ⟦number1⟧ cats" for
"I have 12 cats". A *piece* is an entry of the vocabulary. Every random draw follows from the seed and the epoch's
number, so a resumed run only has to skip ahead.

Batches are *packed*: their sentences lie end to end with no padding, and a `Sentences` says where each one is.
"""

import copy
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from whygrad.core.sentences import Sentences
from whygrad.layers.sampled_softmax import draw_candidates
from whygrad.localize.slot_training import AugmentedPair
from whygrad.models.pairs import PairBatch
from whygrad.text.tokenizers import Tokenizer

SPLIT_AGAIN_CHANCE = 0.3  # the probability that each half of a split piece is split again
MAX_JOINED_PAIRS = 3  # the most pairs that are joined into one
MAX_TOKENS_TO_JOIN = 48  # A pair with a longer side is never joined.
# These numbers are added to the list of seeds, so that each use of random numbers has a stream of its own.
AUGMENTATION_STREAM = 1
CANDIDATE_STREAM = 2


class Augmentation(NamedTuple):
    """This says how each epoch varies the corpus. The defaults leave it as it is."""

    sampling: float = 0.0  # for subword sampling: the share of merged pieces that are split in two
    splits_targets: bool = True  # whether the targets are sampled too, and not only the sources
    joining: float = 0.0  # the chance that a pair is joined to the next in its batch


NO_AUGMENTATION = Augmentation()


class TokenizedSentences:
    """This holds one side of a corpus as one long array of `ids`, with each sentence's start and length in it."""

    def __init__(self, texts: Iterable[str], tokenizer: Tokenizer) -> None:
        ids = array("i")
        lengths = array("q")
        for text in texts:
            sentence = tokenizer.encode(text)
            ids.extend(sentence)
            lengths.append(len(sentence))
        self._set_sentences(np.asarray(ids), np.asarray(lengths))
        # [vocabulary, 2]: the two pieces that each one was merged from, or zeros if it was not merged.
        self.halves = np.zeros((len(tokenizer), 2), np.int32)
        for piece, halves in tokenizer.halves().items():
            self.halves[piece] = halves

    def _set_sentences(self, ids: np.ndarray, lengths: np.ndarray) -> None:
        self.ids = ids
        self.lengths = lengths
        self.starts = np.cumsum(lengths) - lengths

    def sample_subwords(
        self, chance: float, max_tokens: float, rng: np.random.Generator
    ) -> "TokenizedSentences":
        """Return the same sentences with some pieces split, each with the probability `chance`.

        A sentence is not split further if it would then have more than `max_tokens`.

        A model that sees both `▁playing` and `▁play` `ing` learns what the parts of a rare word mean.
        """
        sampled = copy.copy(self)
        may_split = np.ones(len(self.ids), bool)
        # After the first round, only the halves that the previous round made may be split.
        for round_chance in chance, SPLIT_AGAIN_CHANCE, SPLIT_AGAIN_CHANCE:
            is_drawn = rng.random(len(sampled.ids)) < round_chance
            may_split = sampled._split_pieces(may_split & is_drawn, max_tokens)
        return sampled

    def _split_pieces(self, is_chosen: np.ndarray, max_tokens: float) -> np.ndarray:
        """Split the chosen tokens that are merged pieces, and return a mask of the halves among the new ids."""
        is_split = is_chosen & (self.halves[self.ids, 0] > 0)  # [tokens]
        # This is the number of splits in each sentence.
        added = np.add.reduceat(is_split, self.starts, dtype=np.int64)
        fits = self.lengths + added <= max_tokens
        is_split &= np.repeat(fits, self.lengths)

        copies = 1 + is_split  # A token that is split takes two places.
        ids = np.repeat(self.ids, copies)
        is_half = np.repeat(is_split, copies)
        ids[is_half] = self.halves[self.ids[is_split]].ravel()
        self._set_sentences(ids, self.lengths + np.where(fits, added, 0))
        return is_half

    def count_tokens(self) -> np.ndarray:
        """Count the uses of each token of the vocabulary."""
        return np.bincount(self.ids, minlength=len(self.halves))

    def concatenate(self, other: "TokenizedSentences") -> "TokenizedSentences":
        """Return these sentences and then the other's, which are in the same vocabulary."""
        both = copy.copy(self)
        both._set_sentences(np.append(self.ids, other.ids), np.append(self.lengths, other.lengths))
        return both

    def take(self, chosen: np.ndarray, is_joined: np.ndarray | None = None) -> tuple[np.ndarray, Sentences]:
        """Return the chosen sentences' ids, packed. A sentence that `is_joined` to the next loses its end token."""
        lengths = self.lengths[chosen]
        if is_joined is not None:
            lengths = np.where(is_joined, lengths - 1, lengths)
        sentences = Sentences.packed(lengths)
        # For each token of the batch, `sentences` has the number of its sentence and its position there.
        sentence_starts = self.starts[chosen][sentences.sentence]
        ids = self.ids[sentence_starts + sentences.positions].astype(np.int64)
        if is_joined is not None:  # Each run of joined sentences counts as one from here on.
            ends = np.cumsum(lengths)[~is_joined]
            sentences = Sentences.packed(np.diff(ends, prepend=0))
        return ids, sentences


class Epoch(NamedTuple):
    """This is one pass over the data."""

    corpus: "TokenizedCorpus"  # as this epoch has augmented it
    batches: list[np.ndarray]  # the indices of each batch's pairs


class TokenizedCorpus:
    """This holds sentence pairs as token ids, and cuts them into batches.

    `source` and `target` hold the pairs and then their versions. `usable` has the indices of the pairs that are trained
    on: those with no side of more than `max_length` tokens. Each version has the index of its pair (`place`) and the
    share of the epochs in which it is used. The versions must be sorted by `place`.
    """

    def __init__(
        self,
        pairs: list[tuple[str, str]],
        source: Tokenizer,
        target: Tokenizer,
        max_length: int | None = None,
        versions: Sequence[AugmentedPair] = (),
    ) -> None:
        source_texts = chain((text for text, _ in pairs), (version.source for version in versions))
        target_texts = chain((text for _, text in pairs), (version.target for version in versions))
        self.source = TokenizedSentences(source_texts, source)
        self.target = TokenizedSentences(target_texts, target)
        self.max_length = max_length or np.inf
        # The decoder's first input, which tells a model of both directions which way to translate.
        self.start_tokens = np.full(len(self.source.lengths), target.start)
        fits = np.maximum(self.source.lengths, self.target.lengths) <= self.max_length
        self.usable = np.flatnonzero(fits[: len(pairs)])

        # For each version: its own index, that of the pair which it stands for, and its share of the epochs.
        self._version_indices = np.arange(len(pairs), len(fits))
        self._original_indices = np.array([version.place for version in versions], np.int64)
        # A version that is too long gets a share of 0.
        self._version_shares = np.where(
            fits[self._version_indices], [version.share for version in versions], 0.0
        )
        self._wants_joining: np.ndarray | None = None  # for each pair, in an epoch that joins them

    def concatenate(self, other: "TokenizedCorpus") -> "TokenizedCorpus":
        """Return both corpora as one. They must be in the same vocabulary."""
        offset = len(self.start_tokens)
        both = copy.copy(self)
        both.source = self.source.concatenate(other.source)
        both.target = self.target.concatenate(other.target)
        both.start_tokens = np.append(self.start_tokens, other.start_tokens)
        both.usable = np.append(self.usable, other.usable + offset)
        both._version_indices = np.append(self._version_indices, other._version_indices + offset)
        both._original_indices = np.append(self._original_indices, other._original_indices + offset)
        both._version_shares = np.append(self._version_shares, other._version_shares)
        return both

    def batches(
        self, batch_tokens: int, seed: int, skip: int = 0, augmentation: Augmentation = NO_AUGMENTATION
    ) -> Iterator[PairBatch]:
        """Yield batches of at most `batch_tokens` target tokens, without end, after leaving out the first `skip`."""
        for epoch in self.epochs(batch_tokens, seed, augmentation):
            for chosen in epoch.batches[skip:]:
                yield epoch.corpus.batch(chosen)
            skip = max(0, skip - len(epoch.batches))

    def epochs(
        self, batch_tokens: int, seed: int, augmentation: Augmentation = NO_AUGMENTATION
    ) -> Iterator[Epoch]:
        """Yield epochs without end, each augmented and shuffled afresh."""
        for number in count():
            rng = np.random.default_rng([seed, number, AUGMENTATION_STREAM])
            corpus = self._augment(augmentation, batch_tokens, rng)
            yield Epoch(corpus, corpus.shuffle(number, batch_tokens, seed))

    def shuffle(self, epoch: int, batch_tokens: int, seed: int) -> list[np.ndarray]:
        """Return the indices of each batch's pairs in this epoch.

        The shuffle is a plain one. Batches have no padding to save, so there is no reason to group pairs by length.
        """
        rng = np.random.default_rng([seed, epoch])
        order = rng.permutation(self.usable)
        return self.cut(self._draw_versions(batch_tokens, rng)[order], batch_tokens)

    def cut(self, order: np.ndarray, batch_tokens: int) -> list[np.ndarray]:
        """Cut these pairs, in order, into batches of at most `batch_tokens` target tokens. A longer pair goes alone."""
        ends = np.cumsum(self.target.lengths[order])
        cuts = [0]
        while cuts[-1] < len(order):
            start = cuts[-1]
            tokens_before = ends[start - 1] if start else 0
            stop = int(np.searchsorted(ends, tokens_before + batch_tokens, side="right"))
            cuts.append(max(stop, start + 1))
        return np.split(order, cuts[1:-1])

    def batch(self, chosen: np.ndarray) -> PairBatch:
        """Make a batch of the pairs at these indices."""
        start_tokens = self.start_tokens[chosen]
        is_joined = None
        if self._wants_joining is not None:
            # Only pairs of one direction can be joined.
            chosen = chosen[np.argsort(start_tokens, kind="stable")]
            is_joined = self._choose_joins(chosen, self._wants_joining)
            start_tokens = self.start_tokens[chosen][~is_joined]  # one for each run of joined pairs
        source_ids, source = self.source.take(chosen, is_joined)
        target_ids, target = self.target.take(chosen, is_joined)
        return PairBatch.packed(source_ids, source, target_ids, target, start_tokens)

    def add_candidates(
        self, batches: Iterator[PairBatch], negatives: int, is_shared: bool, seed: int, first_step: int = 0
    ) -> Iterator[PairBatch]:
        """Add each step's candidates for sampled softmax, which depend on the seed and the step alone.

        The candidates are the batch's own target tokens and `negatives` random ones. If `negatives` is 0, the batches
        pass unchanged, for the full softmax. If the two languages share a vocabulary (`is_shared`), a target word's
        likeliest rival is the very word that it translates. So the sources' tokens are then candidates too, or the
        model would not learn to stop copying them.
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
            rng = np.random.default_rng([seed, step, CANDIDATE_STREAM])
            yield replace(batch, candidates=draw_candidates(ids, frequencies, negatives, rng))

    def _augment(
        self, augmentation: Augmentation, batch_tokens: int, rng: np.random.Generator
    ) -> "TokenizedCorpus":
        """Return a copy of the corpus for one epoch. Sampling makes no target longer than a batch of `batch_tokens`."""
        corpus = copy.copy(self)
        if augmentation.sampling:
            corpus.source = self.source.sample_subwords(augmentation.sampling, self.max_length, rng)
            if augmentation.splits_targets:
                max_tokens = min(batch_tokens, self.max_length)
                corpus.target = self.target.sample_subwords(augmentation.sampling, max_tokens, rng)
        if augmentation.joining:
            corpus._wants_joining = rng.random(len(self.start_tokens)) < augmentation.joining
        return corpus

    def _draw_versions(self, batch_tokens: int, rng: np.random.Generator) -> np.ndarray:
        """Return, for each pair, the index to use in this epoch: its own, or that of one of its versions."""
        indices = np.arange(len(self.source.lengths))
        # Say that a pair has two versions, with shares of 0.2 and 0.3. It draws a number from 0 to 1: under 0.2 picks
        # the first version, from 0.2 to 0.5 the second, and anything higher the pair itself. To do this for all pairs
        # at once, every share is laid end to end as an interval, and each draw is measured from the start of the
        # interval of its pair's first version. The arrays below have an entry for each version.
        ends = np.cumsum(self._version_shares)
        starts = ends - self._version_shares
        # Searching a sorted array for its own values finds the first place of each value.
        first_versions = np.searchsorted(self._original_indices, self._original_indices)
        draws = rng.random(len(indices))[self._original_indices]  # The versions of a pair share its draw.
        points = draws + starts[first_versions]
        fits_batch = self.target.lengths[self._version_indices] <= batch_tokens
        is_taken = (starts <= points) & (points < ends) & fits_batch
        indices[self._original_indices[is_taken]] = self._version_indices[is_taken]
        return indices

    def _choose_joins(self, chosen: np.ndarray, wants_joining: np.ndarray) -> np.ndarray:
        """Return, for each of a batch's pairs, whether it is joined to the next.

        Joined pairs teach a model to go on to the end of a source that is longer than any that it has seen.
        """
        longer_side = np.maximum(self.source.lengths[chosen], self.target.lengths[chosen])
        # Even the most pairs that can be joined must together fit `max_length`.
        is_short = longer_side <= min(MAX_TOKENS_TO_JOIN, self.max_length / MAX_JOINED_PAIRS)
        start_tokens = self.start_tokens[chosen]
        next_is_short = is_short[1:]
        next_has_same_direction = start_tokens[1:] == start_tokens[:-1]
        # The last pair has no next.
        can_join_next = np.append(next_is_short & next_has_same_direction, False)
        # Every `MAX_JOINED_PAIRS`-th pair is not joined to the next, which keeps any chain of pairs within that limit.
        ends_a_run = np.arange(1, len(chosen) + 1) % MAX_JOINED_PAIRS == 0
        return wants_joining[chosen] & is_short & can_join_next & ~ends_a_run
