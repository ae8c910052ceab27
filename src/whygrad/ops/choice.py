"""This module turns the output layer's logits into log-probabilities, for scoring a text and for beam search.

Nothing is learned here, so there is no `backward`. `x` is [T, D], a hidden state for each of T tokens. `weight` and
`bias` are those of the output layer, which has a neuron for each of the V tokens in the vocabulary.
`ops.linear` applies that layer, and returns the logits and a backward function, which is dropped.
"""

import math

from whygrad.core.arrays import Array, namespace
from whygrad.core.operation import Operations
from whygrad.ops.losses import _log_softmax


def target_scores(ops: Operations, x: Array, weight: Array, bias: Array, targets: Array) -> Array:
    """Return the log-probability of each row's target, as [T]."""
    logits, _ = ops.linear(x, weight, bias)
    log_p = _log_softmax(logits)  # [T, V]
    rows = namespace(x).arange(x.shape[0], device=x.device)
    return log_p[rows, targets]


def best_tokens(
    ops: Operations, x: Array, weight: Array, bias: Array, banned: Array, count: int
) -> tuple[Array, Array]:
    """Return the likeliest ids that are not banned, best first, and their log-probabilities. Both are [T, count]."""
    xp = namespace(x)
    logits, _ = ops.linear(x, weight, bias)
    log_p = _log_softmax(logits)  # [T, V]
    log_p[:, banned] = -math.inf
    rows = xp.arange(x.shape[0], device=x.device)
    ids = []
    scores = []
    for _ in range(count):  # A few passes of argmax cost less than sorting the whole vocabulary.
        likeliest = xp.argmax(log_p, axis=1)
        ids.append(likeliest)
        scores.append(log_p[rows, likeliest])
        log_p[rows, likeliest] = -math.inf
    return xp.stack(ids, axis=1), xp.stack(scores, axis=1)
