"""This module has the CPU's causal attention kernel for long texts: a fast `ops.attention.attend`.

q is [T, H × d], for T tokens with no padding and H heads of width d. k and v may have fewer heads, each shared by a
group of query heads. A `Sentences` gives each text's length and rows.

As in FlashAttention, the scores are never stored. They are made for a block of queries at a time, by a matrix product,
and stay in the cache. The forward pass keeps only the log-sum-exp of each query's scores, from which the backward pass
works the weights out again. So memory grows with a text's length and not with its square. Unlike FlashAttention, a
block takes all the keys that it may see at once, so it needs no online softmax.

Numba compiles each `@kernel`, and inlines each `@helper`. `gemm(format, c, start, NO_FLOOR, a, …, b, …)` sets
c = start + a @ b, with the factors rounded to that number format. An empty `start`, called `from_zero` below, means
zero. `masked_exp` is an exp that gives 0 for a masked score.
"""

import numpy as np
from numba import float32

from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.fast_math import masked_exp, row_max
from whygrad.backends.cpu.formats import NumberFormat
from whygrad.backends.cpu.gemm import AS_IS, NO_FLOOR, TRANSPOSED, gemm
from whygrad.backends.cpu.simd import use_widest_registers
from whygrad.core.arrays import Array, Backward
from whygrad.core.sentences import Sentences

BLOCK_QUERIES = 64


def attend(
    number_format: NumberFormat, q: Array, k: Array, v: Array, queries: Sentences, keys: Sentences, heads: int
) -> tuple[Array, Backward]:
    """Return softmax(q kᵀ / √d) v for each head, where a query sees its text's keys up to its own token.

    A text may have more keys than queries. Its queries are then its last tokens.
    """
    layout = (queries.rows, queries.lengths, keys.rows, keys.lengths)
    y = np.empty_like(q)
    log_sums = np.empty((len(q), heads), np.float32)
    _forward(number_format, y, log_sums, q, k, v, *layout)

    def backward(dy: Array) -> tuple[Array, Array, Array]:
        dq = np.empty_like(q)
        dk = np.zeros_like(k)
        dv = np.zeros_like(v)
        _backward(number_format, dq, dk, dv, dy, y, log_sums, q, k, v, *layout)
        return dq, dk, dv

    return y, backward


@kernel
def _forward(
    number_format: NumberFormat,
    y: Array,
    log_sums: Array,
    q: Array,
    k: Array,
    v: Array,
    query_rows: Array,
    query_counts: Array,
    key_rows: Array,
    key_counts: Array,
) -> None:
    """Fill y, and `log_sums` [T, H] with ln Σ exp of each query's scores."""
    use_widest_registers()
    heads = log_sums.shape[1]
    d = q.shape[1] // heads
    group_size = q.shape[1] // k.shape[1]
    max_keys = key_rows.shape[1]
    from_zero = y[:0]
    score_buffer = np.empty(BLOCK_QUERIES * max_keys, np.float32)
    k_head = np.empty((max_keys, d), np.float32)
    v_head = np.empty((max_keys, d), np.float32)
    q_buffer = np.empty((BLOCK_QUERIES, d), np.float32)
    mixed = np.empty((BLOCK_QUERIES, d), np.float32)  # a block's weighted sums of the values
    inverse_sums = np.empty(BLOCK_QUERIES, np.float32)
    for s in range(len(query_counts)):
        query_count = query_counts[s]
        keys = key_rows[s, : key_counts[s]]
        for h in range(heads):
            if h % group_size == 0:  # A group of query heads shares one head of k and v.
                _gather_head(k_head, k, keys, h // group_size, 1.0)
                _gather_head(v_head, v, keys, h // group_size, 1.0)
            for first in range(0, query_count, BLOCK_QUERIES):
                rows = query_rows[s, first : min(query_count, first + BLOCK_QUERIES)]
                # The block's last query sees the keys from before the first query, those of the earlier
                # blocks, and those of this block.
                visible = len(keys) - query_count + first + len(rows)
                q_block = _gather_head(q_buffer, q, rows, h, d**-0.5)
                p = _reshape_buffer(score_buffer, len(rows), visible)
                gemm(number_format, p, from_zero, NO_FLOOR, q_block, AS_IS, k_head[:visible], TRANSPOSED)
                _mask_future(p)
                for i in range(len(rows)):
                    largest, total = _exponentiate_row(p, i)
                    log_sums[rows[i], h] = largest + np.log(total)
                    inverse_sums[i] = float32(1) / total
                # The softmax's division is left until after this product, whose rows have d numbers and not one for
                # each key.
                gemm(
                    number_format, mixed[: len(rows)], from_zero, NO_FLOOR, p, AS_IS, v_head[:visible], AS_IS
                )
                for i in range(len(rows)):
                    y_head = y[rows[i], h * d :]
                    inverse_sum = inverse_sums[i]
                    for c in range(d):
                        y_head[c] = inverse_sum * mixed[i, c]


@helper
def _exponentiate_row(scores: Array, i: int) -> tuple[np.float32, np.float32]:
    """Replace row i with exp(score − largest score). Return that largest score, and the new row's sum."""
    largest = row_max(scores[i])
    total = float32(0)
    for j in range(scores.shape[1]):
        weight = masked_exp(scores[i, j] - largest)
        total += weight
        scores[i, j] = weight
    return largest, total


@kernel
def _backward(
    number_format: NumberFormat,
    dq: Array,
    dk: Array,
    dv: Array,
    dy: Array,
    y: Array,
    log_sums: Array,
    q: Array,
    k: Array,
    v: Array,
    query_rows: Array,
    query_counts: Array,
    key_rows: Array,
    key_counts: Array,
) -> None:
    """Fill dq, and add into dk and dv. Below, p is a block's attention weights, and ds the gradient of its scores."""
    use_widest_registers()
    heads = log_sums.shape[1]
    d = q.shape[1] // heads
    group_size = q.shape[1] // k.shape[1]
    max_keys = key_rows.shape[1]
    from_zero = y[:0]
    score_buffers = np.empty((2, BLOCK_QUERIES * max_keys), np.float32)  # for p and ds
    query_buffers = np.empty((3, BLOCK_QUERIES, d), np.float32)  # for q, dy and dq
    k_head = np.empty((max_keys, d), np.float32)
    v_head = np.empty((max_keys, d), np.float32)
    dk_head = np.empty((max_keys, d), np.float32)
    dv_head = np.empty((max_keys, d), np.float32)
    for s in range(len(query_counts)):
        query_count = query_counts[s]
        keys = key_rows[s, : key_counts[s]]
        for h in range(heads):
            if h % group_size == 0:
                _gather_head(k_head, k, keys, h // group_size, 1.0)
                _gather_head(v_head, v, keys, h // group_size, 1.0)
                dk_head.fill(0)
                dv_head.fill(0)
            for first in range(0, query_count, BLOCK_QUERIES):
                rows = query_rows[s, first : min(query_count, first + BLOCK_QUERIES)]
                visible = len(keys) - query_count + first + len(rows)
                q_block = _gather_head(query_buffers[0], q, rows, h, d**-0.5)
                dy_block = _gather_head(query_buffers[1], dy, rows, h, 1.0)
                dq_block = query_buffers[2, : len(rows)]
                p = _reshape_buffer(score_buffers[0], len(rows), visible)
                ds = _reshape_buffer(score_buffers[1], len(rows), visible)
                gemm(number_format, p, from_zero, NO_FLOOR, q_block, AS_IS, k_head[:visible], TRANSPOSED)
                gemm(number_format, ds, from_zero, NO_FLOOR, dy_block, AS_IS, v_head[:visible], TRANSPOSED)
                _mask_future(p)
                for i in range(len(rows)):
                    _softmax_backward_row(p, ds, i, dy_block, y[rows[i], h * d :], log_sums[rows[i], h])
                # dv += pᵀ dy, dk += dsᵀ q, and dq = ds k.
                gemm(
                    number_format,
                    dv_head[:visible],
                    dv_head[:visible],
                    NO_FLOOR,
                    p,
                    TRANSPOSED,
                    dy_block,
                    AS_IS,
                )
                gemm(
                    number_format,
                    dk_head[:visible],
                    dk_head[:visible],
                    NO_FLOOR,
                    ds,
                    TRANSPOSED,
                    q_block,
                    AS_IS,
                )
                gemm(number_format, dq_block, from_zero, NO_FLOOR, ds, AS_IS, k_head[:visible], AS_IS)
                _scatter_head(dq, rows, h, dq_block, d**-0.5, accumulate=False)
            if h % group_size == group_size - 1:  # This is the last query head that shares these keys.
                _scatter_head(dk, keys, h // group_size, dk_head, 1.0, accumulate=True)
                _scatter_head(dv, keys, h // group_size, dv_head, 1.0, accumulate=True)


@helper
def _softmax_backward_row(
    p: Array, ds: Array, i: int, dy_block: Array, y_head: Array, log_sum: np.float32
) -> None:
    """Turn row i of `p` from scores into weights, and row i of `ds` from the weights' gradient into the scores'.

    That is ds = p × (dp − Σ p dp), where dp is the weights' gradient. The sum over the keys equals Σ dy × y over the
    head's d columns, which has fewer terms.
    """
    mean = float32(0)
    for c in range(dy_block.shape[1]):
        mean += dy_block[i, c] * y_head[c]
    for j in range(p.shape[1]):
        weight = masked_exp(p[i, j] - log_sum)
        dscore = weight * (ds[i, j] - mean)
        p[i, j] = weight
        ds[i, j] = dscore


@kernel
def _gather_head(buffer: Array, matrix: Array, rows: Array, head: int, factor: float) -> Array:
    """Copy one head's columns of these rows into a buffer, times a factor, and return the part that is filled."""
    d = buffer.shape[1]
    for i in range(len(rows)):
        source = matrix[rows[i], head * d :]
        for c in range(d):
            buffer[i, c] = float32(factor) * source[c]
    return buffer[: len(rows)]


@kernel
def _scatter_head(
    matrix: Array, rows: Array, head: int, buffer: Array, factor: float, accumulate: bool
) -> None:
    """Write or add a buffer, times a factor, to one head's columns of these rows."""
    d = buffer.shape[1]
    for i in range(len(rows)):
        target = matrix[rows[i], head * d :]
        for c in range(d):
            target[c] = float32(factor) * buffer[i, c] + (target[c] if accumulate else float32(0))


@helper
def _reshape_buffer(buffer: Array, rows: int, columns: int) -> Array:
    """Return the start of a flat buffer as a contiguous matrix."""
    return buffer[: rows * columns].reshape((rows, columns))


@kernel
def _mask_future(scores: Array) -> None:
    """Apply the causal mask to [queries, keys] scores, where the queries are the tokens of the last keys.

    With 2 queries and 5 keys, the first query is token 3, and sees keys 0 to 3. The second sees all five.
    """
    queries, keys = scores.shape
    for i in range(queries):
        future = scores[i, keys - queries + i + 1 :]
        for j in range(len(future)):
            future[j] = -np.inf
