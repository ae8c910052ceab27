"""Choosing among translations by their agreement (minimum Bayes risk; Kumar and Byrne 2004, Eikema and Aziz 2020).

A model that has seen few pairs spreads its belief thinly, and its likeliest translation is a short and safe one.
The candidate that shares most with many random draws holds more of what the model believes.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from whygrad.decoding.search import Hypothesis
from whygrad.text.tokenizers import Tokenizer

# chrF's: runs of up to so many characters, and how much more recall counts than precision.
ORDERS, BETA = 6, 2
DRAWS = 48
UNSURE = -5.0  # the log-probability of the beam's best, above which that stands


def by_agreement(found: list[Hypothesis], drawn: list[Hypothesis], tokens: Tokenizer) -> list[Hypothesis]:
    """The beam's candidates and the draws, best first. Their scores are their agreement, less 1."""
    ended = [(tokens.decode(h.ids), h) for h in (*found, *drawn) if h.ids[-1] == tokens.end]
    votes = Counter(text for text, _ in ended[sum(h.ids[-1] == tokens.end for h in found) :])
    if not votes:
        return found
    candidates = dict(reversed(ended))
    scores = agreement([*candidates], [votes[text] for text in candidates]).tolist()
    ranked = (h._replace(score=score - 1) for h, score in zip(candidates.values(), scores, strict=True))
    return sorted(ranked, key=lambda h: -h.score)


def agreement(texts: Sequence[str], weights: Sequence[float]) -> np.ndarray:
    """Each text's mean chrF, from 0 to 1, with all of them in turn as its reference, so weighted."""
    bare = ["".join(text.split()) for text in texts]
    lengths = np.array([len(text) for text in bare])
    codes = np.frombuffer("".join(bare).encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    owner = np.repeat(np.arange(len(texts)), lengths)
    left = np.repeat(np.cumsum(lengths), lengths) - np.arange(len(codes))  # to its text's end
    runs = np.zeros_like(codes)
    precision, orders = np.zeros((2, len(texts), len(texts)))
    for order in range(1, ORDERS + 1):
        runs = runs * np.uint64(0x9E3779B97F4A7C15) + np.roll(codes, 1 - order)  # a hash of each run
        counts = np.maximum(0, lengths - order + 1)
        precision += (
            _shared(runs[left >= order], owner[left >= order], len(texts)) / np.maximum(1, counts)[:, None]
        )
        orders += np.outer(counts, counts) > 0
    precision /= np.maximum(1, orders)
    recall = precision.T
    scores = (1 + BETA**2) * precision * recall / np.maximum(1e-9, BETA**2 * precision + recall)
    return scores @ np.asarray(weights) / sum(weights)


def _shared(runs: np.ndarray, owner: np.ndarray, count: int) -> np.ndarray:
    """[count, count]: how many runs two texts have in common. A run's second use in a text is a run of its own."""
    order = np.argsort(runs, kind="stable")
    runs, owner, place = runs[order], owner[order], np.arange(len(runs))
    is_new_run = np.diff(runs, prepend=runs[:1] + np.uint64(1)) != 0
    is_first_use = is_new_run | (np.diff(owner, prepend=-1) != 0)
    column = place - np.maximum.accumulate(place * is_first_use) + np.maximum.accumulate(place * is_new_run)
    has = np.zeros((count, len(runs)), np.float32)
    has[owner, column] = 1
    return has @ has.T
