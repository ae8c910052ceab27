"""This module has fast CPU versions of the operations on the output layer: the loss, scoring, and top-k search.

The logits x Wᵀ + b are [T, V], for T tokens and a vocabulary of V, and would be the largest array of a step. So they
are made a block of rows at a time in one buffer, and the cross-entropy or the top-k search is fused with that.

`ops` is the CPU back end. It chooses the `number_format` that a product's factors are rounded to, and for inference may
hold the weights *packed* in the order in which they are read. Numba compiles each `@kernel`, and inlines each
`@helper`. `load(array, row, column, VECTOR)` reads a SIMD vector, and `add_scaled(a, factor, b)` is a + factor × b.
"""

from collections.abc import Iterator

import numpy as np
from numba import float32

from whygrad.backends.cpu import dense, prepacked
from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.fast_math import exp, row_max
from whygrad.backends.cpu.formats import FLOAT32, NumberFormat
from whygrad.backends.cpu.gemm import NO_FLOOR, choose_format
from whygrad.backends.cpu.memory import equal_block_size
from whygrad.backends.cpu.simd import (
    add_scaled,
    any_at_least,
    lanes,
    load,
    maximum,
    store,
    use_widest_registers,
    zeros,
)
from whygrad.core.arrays import Array, Backward
from whygrad.ops import Ops

BLOCK_ROWS = 256
# A layer with at least this number of weights does not stay in the cache, and is fetched again for each block. Its
# blocks have twice the rows, which halves the fetching.
MIN_WEIGHTS_FOR_DOUBLE_BLOCKS = 10_000_000

VECTOR_WIDTH = 16  # logits that the top-k search compares at once
VECTOR = lanes(VECTOR_WIDTH)


def output_loss(
    ops: Ops, x: Array, weight: Array, bias: Array, targets: Array, smoothing: float, total: int
) -> tuple[Array, Backward]:
    """Return the cross-entropy with label smoothing, summed over the rows and divided by `total`.

    `total` is the number of tokens in the whole batch, of which x may be a part. `backward` adds into `dweight` and
    `dbias`, and returns ∂loss/∂x.

    A block's logits are overwritten by the next block's, so its backward pass is done at once, and the gradients are
    kept until `backward` is called. The last block, often the only one, stays in the buffer, so its backward pass
    waits.
    """
    number_format = choose_format(ops, weight)
    dx = np.zeros_like(x)
    early_dweight = None  # from all the blocks but the last
    early_dbias = None
    loss = 0.0
    for rows, block in _logits_by_block(ops, x, weight, bias, number_format):
        loss += _cross_entropy_in_place(block, targets[rows], np.float32(smoothing), np.float32(1 / total))
        dlogits = block
        if rows.stop < len(x):  # This is not the last block.
            if early_dweight is None:
                early_dweight = np.zeros_like(weight)
                early_dbias = np.zeros_like(bias)
            dense.linear_backward(
                number_format, dx[rows], early_dweight, early_dbias, dlogits, x[rows], weight
            )
    last_rows = rows  # `dlogits` is now the last block's too.

    def backward(dloss: float, dweight: Array, dbias: Array) -> Array:
        def times_dloss(gradient: Array) -> Array:
            return gradient if dloss == 1 else np.float32(dloss) * gradient

        if early_dweight is not None:
            dweight += times_dloss(early_dweight)
            dbias += times_dloss(early_dbias)
        scaled_dx = times_dloss(dx)
        dense.linear_backward(
            number_format, scaled_dx[last_rows], dweight, dbias, times_dloss(dlogits), x[last_rows], weight
        )
        return scaled_dx

    return np.float32(loss / total), backward


def target_scores(ops: Ops, x: Array, weight: Array, bias: Array, targets: Array) -> Array:
    """Return the log-probability of each row's target token."""
    scores = np.empty(len(x), np.float32)
    for rows, logits in _logits_by_block(ops, x, weight, bias):
        _score_targets(scores[rows], logits, targets[rows])
    return scores


def best_tokens(
    ops: Ops, x: Array, weight: Array, bias: Array, banned: Array, count: int
) -> tuple[Array, Array]:
    """Return the ids and the log-probabilities of each row's `count` likeliest tokens that are not banned."""
    ids = np.zeros((len(x), count), np.int64)
    scores = np.full((len(x), count), -np.inf, np.float32)
    for rows, logits in _logits_by_block(ops, x, weight, bias):
        _find_top_k(ids[rows], scores[rows], logits, banned)
    return ids, scores


def _logits_by_block(
    ops: Ops, x: Array, weight: Array, bias: Array, number_format: NumberFormat = FLOAT32
) -> Iterator[tuple[slice, Array]]:
    """Yield each block's rows and its logits, which the next block overwrites."""
    # With weights that are packed already, nothing is lost by blocks that are small enough to stay in the cache.
    max_rows = prepacked.BLOCK_ROWS // 2 if ops.packed_form(weight, bias) else BLOCK_ROWS
    if weight.size >= MIN_WEIGHTS_FOR_DOUBLE_BLOCKS:
        max_rows *= 2
    block_rows = equal_block_size(len(x), max_rows)
    buffer = np.empty((block_rows, len(weight)), np.float32)
    for first in range(0, len(x), block_rows):
        rows = slice(first, first + block_rows)
        logits = buffer[: len(x[rows])]
        dense.forward(ops, number_format, logits, x[rows], weight, bias, NO_FLOOR)
        yield rows, logits


@kernel
def _cross_entropy_in_place(
    logits: Array, targets: Array, smoothing: np.float32, row_weight: np.float32
) -> float:
    """Return the summed loss, and replace the logits with their gradient: row_weight × (softmax − wanted).

    The wanted distribution gives `smoothing` / V to every token, and 1 − `smoothing` more to the target.
    """
    use_widest_registers()
    loss = 0.0
    uniform = smoothing / float32(logits.shape[1])
    for t in range(len(logits)):
        row = logits[t]
        largest = row_max(row)
        target_logit = row[targets[t]]
        exp_sum = logit_sum = float32(0)
        for c in range(len(row)):
            logit_sum += row[c]
            row[c] = exp(row[c] - largest)
            exp_sum += row[c]
        loss += largest + np.log(exp_sum) - (1 - smoothing) * target_logit - uniform * logit_sum
        scale = row_weight / exp_sum
        weighted_uniform = row_weight * uniform
        for c in range(len(row)):
            row[c] = row[c] * scale - weighted_uniform
        row[targets[t]] -= row_weight * (1 - smoothing)
    return loss


@helper
def _log_sum_exp(row: Array) -> np.float32:
    """Return ln Σ eˣ. Subtracting it turns a logit into a log-probability."""
    largest = row_max(row)
    total = float32(0)
    for c in range(len(row)):
        total += exp(row[c] - largest)
    return largest + np.log(total)


@kernel
def _score_targets(scores: Array, logits: Array, targets: Array) -> None:
    use_widest_registers()
    for t in range(len(logits)):
        scores[t] = logits[t, targets[t]] - _log_sum_exp(logits[t])


@kernel
def _find_top_k(ids: Array, scores: Array, logits: Array, banned: Array) -> None:
    """Fill `ids` and `scores`, [T, k], with each row's best tokens in order. `scores` must start as −∞.

    A first pass finds a threshold that the k best logits all reach. Most vectors of logits are wholly below it, and the
    second pass skips those. It puts the other logits into `ids` and `scores` by insertion sort.
    """
    use_widest_registers()
    last = ids.shape[1] - 1  # k − 1
    vocabulary = logits.shape[1]
    in_whole_vectors = vocabulary - vocabulary % VECTOR_WIDTH
    lane_maxima = np.empty((1, VECTOR_WIDTH), np.float32)
    ones = np.ones((1, VECTOR_WIDTH), np.float32)
    for t in range(len(logits)):
        row = logits[t]
        log_sum = _log_sum_exp(row)
        for token in banned:
            row[token] = -np.inf
        threshold = float32(-np.inf)
        if last < VECTOR_WIDTH <= vocabulary:  # `_find_threshold` needs k lanes, and one whole vector.
            threshold = _find_threshold(logits, t, in_whole_vectors, last + 1, lane_maxima)
        # This is the threshold in every lane.
        thresholds = add_scaled(zeros(VECTOR), threshold, load(ones, 0, 0, VECTOR))
        for start in range(0, vocabulary, VECTOR_WIDTH):
            if start < in_whole_vectors and not any_at_least(load(logits, t, start, VECTOR), thresholds):
                continue
            for token in range(start, min(start + VECTOR_WIDTH, vocabulary)):
                if row[token] >= threshold and row[token] > scores[t, last]:
                    rank = last
                    while rank > 0 and scores[t, rank - 1] < row[token]:
                        scores[t, rank] = scores[t, rank - 1]
                        ids[t, rank] = ids[t, rank - 1]
                        rank -= 1
                    scores[t, rank] = row[token]
                    ids[t, rank] = token
        for rank in range(last + 1):
            scores[t, rank] -= log_sum


@helper
def _find_threshold(logits: Array, t: int, columns: int, k: int, lane_maxima: Array) -> np.float32:
    """Return a logit that at least k in row t reach: the k-th largest of the maxima of the SIMD lanes.

    Lane 0 sees the tokens 0, 16, 32, …, lane 1 sees 1, 17, 33, …, and so on. So the 16 maxima belong to different
    tokens. `lane_maxima` is scratch memory for them.
    """
    maxima = load(logits, t, 0, VECTOR)
    for start in range(VECTOR_WIDTH, columns, VECTOR_WIDTH):
        maxima = maximum(maxima, load(logits, t, start, VECTOR))
    store(lane_maxima, 0, 0, maxima)
    threshold = float32(-np.inf)
    for candidate in lane_maxima[0]:
        reached_by = 0
        for other in lane_maxima[0]:
            reached_by += other >= candidate
        if reached_by >= k and candidate > threshold:
            threshold = candidate
    return threshold
