"""This module computes a language model's baselines: the losses of a unigram and a bigram model, which only count.

`whygrad doctor` compares a trained model with them.
"""

from typing import NamedTuple

import numpy as np

MAX_COUNTED_TOKENS = 2_000_000  # Only the start of a longer training text is counted.


class CountingLosses(NamedTuple):
    """The mean losses of the two baselines, in nats for each token."""

    unigram: float  # by how common each token is
    bigram: float  # by how often it follows the token before


def counting_losses(training: np.ndarray, validation: np.ndarray, vocabulary_size: int) -> CountingLosses:
    """Count the training ids, and score every validation id but the first.

    The unigram model adds a half to each count. The bigram model has Witten-Bell smoothing:

        p(b | a) = (count(a, b) + d × p(b)) / (count(a) + d), where d is how many different tokens have followed a.
    """
    training = training[:MAX_COUNTED_TOKENS].astype(np.int64)
    previous = validation[:-1].astype(np.int64)
    following = validation[1:]

    token_counts = np.bincount(training, minlength=vocabulary_size)
    unigram = ((token_counts + 0.5) / (len(training) + 0.5 * vocabulary_size))[following]

    # A pair of ids is coded as one number, first × vocabulary_size + second.
    seen_pairs, seen_counts = np.unique(training[:-1] * vocabulary_size + training[1:], return_counts=True)
    pairs = previous * vocabulary_size + following
    # This is each pair's index in the sorted `seen_pairs`. An unseen pair gets the index of some other pair.
    indices = np.searchsorted(seen_pairs, pairs).clip(max=len(seen_pairs) - 1)
    pair_counts = np.where(seen_pairs[indices] == pairs, seen_counts[indices], 0)

    previous_counts = np.bincount(training[:-1], minlength=vocabulary_size)[previous]
    followers_by_token = np.bincount(seen_pairs // vocabulary_size, minlength=vocabulary_size).clip(min=1)
    distinct_followers = followers_by_token[previous]
    bigram = (pair_counts + distinct_followers * unigram) / (previous_counts + distinct_followers)
    return CountingLosses(float(-np.log(unigram).mean()), float(-np.log(bigram).mean()))
