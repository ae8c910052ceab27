"""Reading the output layer, for scoring and searching. Nothing is learned here, so there is no backward."""

import math

from whygrad.core.arrays import Array, namespace
from whygrad.core.operation import Operations
from whygrad.ops.losses import _log_softmax


def target_scores(ops: Operations, x: Array, weight: Array, bias: Array, targets: Array) -> Array:
    """[T]: the log-probability of each row's target."""
    log_p = _log_softmax(ops.linear(x, weight, bias)[0])
    return log_p[namespace(x).arange(x.shape[0], device=x.device), targets]


def best_tokens(
    ops: Operations, x: Array, weight: Array, bias: Array, banned: Array, count: int
) -> tuple[Array, Array]:
    """[T, count] twice: the likeliest ids that are not banned, best first, and their log-probabilities."""
    xp = namespace(x)
    log_p = _log_softmax(ops.linear(x, weight, bias)[0])
    log_p[:, banned] = -math.inf
    rows = xp.arange(x.shape[0], device=x.device)
    ids = []
    best = []
    for _ in range(count):  # A few passes cost less than sorting the whole vocabulary.
        likeliest = xp.argmax(log_p, axis=1)
        ids.append(likeliest)
        best.append(log_p[rows, likeliest])
        log_p[rows, likeliest] = -math.inf
    return xp.stack(ids, axis=1), xp.stack(best, axis=1)
