"""This module has the GPU's versions of the operations on the output layer, whose logits are x Wᵀ + b.

The logits are [T, V], for T tokens and a vocabulary of V. They are the largest array of a step, so they are worked on
in place, or a block of rows at a time.

`ops` is the GPU back end. A `backward` adds into the gradients that it is given, and returns ∂loss/∂x.
"""

import math

import torch
from torch import Tensor

from whygrad.core.arrays import Backward
from whygrad.ops import Ops

SCORED_BLOCK_ROWS = 1024  # how many rows of logits `target_scores` makes at a time


def output_loss(
    ops: Ops, x: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, smoothing: float, total: int
) -> tuple[Tensor, Backward]:
    """Return the cross-entropy with label smoothing, summed over the rows and divided by `total`.

    `total` is the number of tokens in the whole batch, of which x may be a part.

    The wanted distribution gives `smoothing` / V to every token, and 1 − `smoothing` more to the target. The gradient
    of a row's loss with respect to its logits is softmax − wanted.
    """
    logits, linear_backward = ops.linear(x, weight, bias)
    log_p = logits.log_softmax(1, dtype=x.dtype)
    target_columns = targets[:, None]
    uniform = smoothing / len(weight)
    loss = ((1 - smoothing) * log_p.gather(1, target_columns).sum() + uniform * log_p.sum()) / -total

    # These two lines make softmax − wanted, in the memory of `log_p`.
    errors = log_p.exp_().sub_(uniform)
    errors.scatter_(1, target_columns, errors.gather(1, target_columns) - (1 - smoothing))
    errors = errors.to(logits.dtype)

    def backward(dloss: float, dweight: Tensor, dbias: Tensor) -> Tensor:
        return linear_backward(errors * (dloss / total), dweight, dbias)

    return loss, backward


def target_scores(ops: Ops, x: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    """Return the log-probability of each row's target token."""
    scores = []
    for x_block, target_block in zip(
        x.split(SCORED_BLOCK_ROWS), targets.split(SCORED_BLOCK_ROWS), strict=True
    ):
        scores.append(_log_probabilities(x_block, weight, bias).gather(1, target_block[:, None])[:, 0])
    return torch.cat(scores)


def best_tokens(
    ops: Ops, x: Tensor, weight: Tensor, bias: Tensor, banned: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Return the ids and the log-probabilities of each row's `count` likeliest tokens that are not banned."""
    best = _log_probabilities(x, weight, bias).index_fill_(1, banned, -math.inf).topk(count)
    return best.indices, best.values


def _log_probabilities(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Return the log-softmax of the logits, in the float32 that the arguments come in.

    bfloat16 cannot tell a logit of 16.0 from one of 16.06, so a beam search would meet ties.
    """
    return torch.addmm(bias, x, weight.T).log_softmax(1)
