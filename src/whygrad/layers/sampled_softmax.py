"""Sampled softmax trains a large vocabulary at the cost of a small one (Jean et al. 2015).

A step scores only some candidates: the batch's own tokens, and others that are drawn at random. A token that
is a candidate with probability q has ln q taken from its logit, and so stands in for the 1 / q like it that are absent.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from whygrad.core.arrays import Array, Backward, namespace
from whygrad.core.operation import Operations


class Candidates(NamedTuple):
    ids: Array  # [C] in rising order
    log_chances: Array  # [C] ln q

    def moved(self, move: Callable[[Array], Array]) -> "Candidates":
        return Candidates(move(self.ids), move(self.log_chances))


def draw_candidates(
    batch_ids: np.ndarray, frequencies: np.ndarray, negatives: int, draw: np.random.Generator
) -> Candidates:
    """Take a batch's tokens and about `negatives` others. `frequencies` are the tokens' shares of all batches."""
    chance_of_draw = min(1.0, negatives / len(frequencies))
    is_candidate = draw.random(len(frequencies)) < chance_of_draw
    is_candidate[batch_ids] = True
    ids = np.flatnonzero(is_candidate)
    chance_of_no_use = np.exp(-len(batch_ids) * frequencies[ids])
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
    """Do as `output_loss` does, with the candidates' rows of the output layer alone."""
    xp = namespace(x)
    ids = candidates.ids
    some_weights = weight[ids, :]  # [C, D]
    some_biases = bias[ids] - candidates.log_chances  # [C]
    places = xp.searchsorted(ids, targets)  # [T]
    loss, loss_backward = ops.output_loss(x, some_weights, some_biases, places, smoothing, total)

    def backward(dloss: Array, dweight: Array, dbias: Array) -> Array:
        dsome_weights = dweight[ids, :]
        dsome_biases = dbias[ids]
        dx = loss_backward(dloss, dsome_weights, dsome_biases)
        dweight[ids, :] = dsome_weights
        dbias[ids] = dsome_biases
        return dx

    return loss, backward
