"""This module does minimum Bayes risk (MBR) decoding (Kumar and Byrne 2004; Eikema and Aziz 2020).

A model that has seen few pairs spreads its probability thinly, and its likeliest translation is a short and safe one.
MBR decoding draws many random samples, and chooses the candidate that is most like them. That candidate reflects more
of the model's distribution. Likeness is chrF: the F-score of the character n-grams that two texts share.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from whygrad.decoding.beam_search import Hypothesis
from whygrad.text.tokenizers import Tokenizer

SAMPLE_COUNT = 48  # for each sentence
# If the beam's best hypothesis is at least this likely, MBR decoding is skipped.
MIN_SURE_LOG_PROBABILITY = -5.0
# These are chrF's standard settings: the longest n-gram, and how much more recall counts than precision.
MAX_NGRAM_CHARACTERS = 6
BETA = 2
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, as in Fibonacci hashing


def is_unsure(best: Hypothesis) -> bool:
    """Tell whether a beam's best hypothesis is unlikely enough for MBR decoding to be worth its cost."""
    return best.log_probability < MIN_SURE_LOG_PROBABILITY


def rerank(beam: list[Hypothesis], samples: list[Hypothesis], tokenizer: Tokenizer) -> list[Hypothesis]:
    """Rank a beam's hypotheses and the samples together, by their expected chrF against the samples.

    Each new score is that chrF less 1, so it is at most 0, as a log-probability is. Hypotheses that did not reach the
    end token are left out, and if no sample reached it, the beam is returned as it is.
    """

    def with_texts(hypotheses: list[Hypothesis]) -> list[tuple[str, Hypothesis]]:
        ended = [hypothesis for hypothesis in hypotheses if hypothesis.ids[-1] == tokenizer.end]
        return [(tokenizer.decode(hypothesis.ids), hypothesis) for hypothesis in ended]

    ended_samples = with_texts(samples)
    if not ended_samples:
        return beam
    sample_counts = Counter(text for text, _ in ended_samples)
    # Of the hypotheses that spell one text, the first is kept: in the reversed list, it overwrites the others.
    candidates = dict(reversed(with_texts(beam) + ended_samples))
    scores = expected_chrf(list(candidates), [sample_counts[text] for text in candidates])
    rescored = [
        hypothesis._replace(score=score - 1)
        for hypothesis, score in zip(candidates.values(), scores.tolist(), strict=True)
    ]
    return sorted(rescored, key=lambda hypothesis: -hypothesis.score)


def expected_chrf(texts: Sequence[str], weights: Sequence[float]) -> np.ndarray:
    """Return each text's mean chrF, from 0 to 1, against all the texts as references, which have these weights."""
    precision = _pairwise_precision(texts)
    recall = precision.T
    chrf = (1 + BETA**2) * precision * recall / np.maximum(1e-9, BETA**2 * precision + recall)
    return chrf @ np.asarray(weights) / sum(weights)


def _pairwise_precision(texts: Sequence[str]) -> np.ndarray:
    """Return a matrix whose cell [i, j] is the share of text i's n-grams that text j has, as a mean over n."""
    count = len(texts)
    unspaced = ["".join(text.split()) for text in texts]
    lengths = np.array([len(text) for text in unspaced])
    # All the texts lie in one array of characters.
    characters = np.frombuffer("".join(unspaced).encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    owners = np.repeat(np.arange(count), lengths)  # the text that each character is in
    # This is the number of characters from each one to the end of its text, itself included.
    remaining = np.repeat(np.cumsum(lengths), lengths) - np.arange(len(characters))

    hashes = np.zeros_like(characters)  # of the n-gram that starts at each character
    precision_sums = np.zeros((count, count))
    usable_orders = np.zeros((count, count))  # for how many n both texts have an n-gram
    for n in range(1, MAX_NGRAM_CHARACTERS + 1):
        # Extend each hash by the character that is n - 1 places further on.
        hashes = hashes * HASH_MULTIPLIER + np.roll(characters, 1 - n)
        is_within_text = remaining >= n
        shared = _count_shared(hashes[is_within_text], owners[is_within_text], count)
        ngram_counts = np.maximum(0, lengths - n + 1)
        precision_sums += shared / np.maximum(1, ngram_counts)[:, None]
        usable_orders += np.outer(ngram_counts, ngram_counts) > 0
    return precision_sums / np.maximum(1, usable_orders)


def _count_shared(hashes: np.ndarray, owners: np.ndarray, text_count: int) -> np.ndarray:
    """Return a matrix of how many n-grams each two texts share, given each n-gram's hash and its text.

    An n-gram that one text has three times and another twice is shared twice. So each repeat within a text gets a
    column of its own in a matrix of ones and zeros: here the rows [1, 1, 1] and [1, 1, 0]. That matrix times its
    transpose has the counts.
    """
    order = np.argsort(hashes, kind="stable")  # by n-gram, and within each by text
    hashes = hashes[order]
    owners = owners[order]
    places = np.arange(len(hashes))
    # What is prepended differs from the first entry, so that the first entry counts as new.
    is_new_ngram = np.diff(hashes, prepend=hashes[:1] + np.uint64(1)) != 0
    is_first_in_text = is_new_ngram | (np.diff(owners, prepend=-1) != 0)
    # For each occurrence: where its n-gram's run begins, and how many earlier ones its own text has.
    ngram_starts = np.maximum.accumulate(np.where(is_new_ngram, places, 0))
    repeats = places - np.maximum.accumulate(np.where(is_first_in_text, places, 0))
    has_ngram = np.zeros((text_count, len(hashes)), np.float32)
    has_ngram[owners, ngram_starts + repeats] = 1
    return has_ngram @ has_ngram.T
