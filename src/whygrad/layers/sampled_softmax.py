"""Sampled softmax trains a large vocabulary at the cost of a small one (Jean et al. 2015).

A step scores only some *candidates*: the batch's own tokens, and others that are drawn at random. If a token is a
candidate with probability q, then ln q is subtracted from its logit. That multiplies its term in the softmax's
denominator by 1 / q, which makes up for the steps in which it is absent.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from whygrad.core.arrays import Array, Backward, namespace
from whygrad.core.operation import Operations


class Candidates(NamedTuple):
    """The C tokens that one step scores."""

    ids: Array  # [C] in rising order
    log_chances: Array  # [C] ln q, where q is the probability that the token would be a candidate

    def moved(self, move: Callable[[Array], Array]) -> "Candidates":
        """Return a copy on a device. `move` takes one array there."""
        return Candidates(move(self.ids), move(self.log_chances))


def draw_candidates(
    batch_ids: np.ndarray, frequencies: np.ndarray, negatives: int, random: np.random.Generator
) -> Candidates:
    """Choose the candidates: the batch's tokens, and about `negatives` more that are drawn uniformly.

    `frequencies` has an entry for each token of the vocabulary: its share of the corpus.
    """
    chance_of_draw = min(1.0, negatives / len(frequencies))
    is_candidate = random.random(len(frequencies)) < chance_of_draw
    is_candidate[batch_ids] = True
    ids = np.flatnonzero(is_candidate)
    # Work out q. A token is absent only if it is not drawn, and a random batch of this size would not use it.
    chance_of_no_use = np.exp(-len(batch_ids) * frequencies[ids])  # the Poisson probability of 0 uses
    chances = 1 - (1 - chance_of_draw) * chance_of_no_use
    return Candidates(ids, np.log(chances).astype(np.float32))


def sampled_output_loss(
    ops: Operations,
    x: Array,
    weight: Array,
    bias: Array,
    targets: Array,
    smoothing: float,
    total: int,
    candidates: Candidates,
) -> tuple[Array, Backward]:
    """Return the mean cross-entropy over the candidates' logits alone, and its backward function.

    x is [T, D], and `weight` and `bias` are the whole output layer's. `smoothing` is the label smoothing, and `total`
    is the whole batch's count of target tokens, which the loss is divided by.
    """
    xp = namespace(x)
    ids = candidates.ids
    candidate_weights = weight[ids, :]  # [C, D]
    candidate_biases = bias[ids] - candidates.log_chances  # [C]
    target_indices = xp.searchsorted(ids, targets)  # [T] among the candidates
    loss, loss_backward = ops.output_loss(
        x, candidate_weights, candidate_biases, target_indices, smoothing, total
    )

    def backward(dloss: Array, dweight: Array, dbias: Array) -> Array:
        # Indexing by ids makes copies, so the gradients are added into those, and then written back.
        dcandidate_weights = dweight[ids, :]
        dcandidate_biases = dbias[ids]
        dx = loss_backward(dloss, dcandidate_weights, dcandidate_biases)
        dweight[ids, :] = dcandidate_weights
        dbias[ids] = dcandidate_biases
        return dx

    return loss, backward
