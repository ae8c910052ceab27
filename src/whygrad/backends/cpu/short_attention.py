"""This module has the CPU's fused attention kernel for batches of short sentences: a fast `ops.attention.attend`.

q is [T, H × d], for T tokens with no padding and H heads of width d. k and v may have fewer heads, each shared by a
group of query heads. A `Sentences` gives each sentence's length and rows, which must be consecutive.

The kernel takes a *block* of up to 16 queries of one sentence at a time. A sentence of 20 tokens has two: with a causal
mask, 16 queries that see up to 16 keys, and 4 that see up to 20. A block's scores are stored transposed, as [keys, 16]:
a SIMD vector is one key's scores, with a query in each lane. So the softmax never has to add across a register.
The attention weights are kept in that layout for the backward pass, block after block and head after head. Every
product is a call of the GEMM micro-kernel (a matrix product's innermost loop), straight on the rows where they lie.

Numba compiles each `@kernel`, and inlines each `@helper`. A `View` is a raw address with a row stride in bytes.
`lanes(n)` is a vector's length as a compile-time constant, `load(array, row, column, lanes)` reads a vector, and
`add_scaled(a, factor, b)` is a + factor × b.
"""

from typing import NamedTuple

import numpy as np
from numba import float32

from whygrad.backends.cpu import microkernel
from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.fast_math import masked_exp
from whygrad.backends.cpu.formats import FLOAT32
from whygrad.backends.cpu.gemm import NO_FLOOR
from whygrad.backends.cpu.memory import (
    CACHE_LINE_FLOATS,
    FLOAT_BYTES,
    Address,
    Matrix,
    View,
    aligned_address,
    as_matrix,
    fill_zeros,
    keep_alive,
    prefetch,
    view_at,
)
from whygrad.backends.cpu.microkernel import NO_SCALES, LeftFactor
from whygrad.backends.cpu.packing import TILE_BYTES, TILE_SIDE, pack_rows_into_panels
from whygrad.backends.cpu.simd import (
    Lanes,
    add_scaled,
    lanes,
    load,
    maximum,
    multiply,
    reciprocal,
    store,
    use_widest_registers,
    zeros,
)
from whygrad.core.arrays import Array, Backward
from whygrad.core.sentences import Sentences

BLOCK_QUERIES = TILE_SIDE  # 16, the side of the square tiles in which `pack_rows_into_panels` transposes
QUERIES = lanes(BLOCK_QUERIES)  # the length of a vector that has a lane for each query
VECTOR_BYTES = FLOAT_BYTES * BLOCK_QUERIES
# The mask is [key, query], for a block's own tokens. It is −∞ where the key comes after the query, and 0 elsewhere.
CAUSAL_MASK = np.tril(np.full((BLOCK_QUERIES, BLOCK_QUERIES), -np.inf, np.float32), -1)

# The columns of the table that `_list_blocks` makes, which has a row for each block.
FIRST_QUERY = 0  # a row of q
QUERY_COUNT = 1
FIRST_KEY = 2  # a row of k and v
KEY_COUNT = 3  # how many keys the block's last query sees


class _Scratch(NamedTuple):
    """These are the addresses of a kernel's scratch memory."""

    edge: Address  # one tile, in which `pack_rows_into_panels` pads the edge of a matrix
    transposed: Address  # [H × d, 16]: a block's rows of q or of dy, transposed
    zeros: Address  # one row, for products that start from nothing


def attend(
    q: Array, k: Array, v: Array, queries: Sentences, keys: Sentences, heads: int, causal: bool
) -> tuple[Array, Backward]:
    """Return softmax(q kᵀ / √d) v for each head, where a query sees only the keys of its own sentence."""
    blocks = _list_blocks(queries.rows, queries.lengths, keys.rows, keys.lengths, causal)
    head = lanes(q.shape[1] // heads)  # The kernels are compiled for each head width.
    y = np.empty_like(q)
    weights = np.empty((heads * int(blocks[:, KEY_COUNT].sum()), BLOCK_QUERIES), np.float32)
    _forward(y, weights, q, k, v, blocks, head, causal)

    def backward(dy: Array) -> tuple[Array, Array, Array]:
        dq = np.empty_like(q)
        dk = np.empty_like(k)
        dv = np.empty_like(v)
        _backward(dq, dk, dv, dy, weights, q, k, v, blocks, head)
        return dq, dk, dv

    return y, backward


@kernel
def _list_blocks(
    query_rows: Array, query_counts: Array, key_rows: Array, key_counts: Array, causal: bool
) -> Array:
    """Cut each sentence's queries into blocks, and return a table with a row for each block."""
    # Make room for as many blocks as there would be if every sentence were the longest. The table has 4 columns.
    blocks = np.empty((len(query_counts) * (query_rows.shape[1] // BLOCK_QUERIES + 1), 4), np.int64)
    n = 0
    for s in range(len(query_counts)):
        for first in range(0, query_counts[s], BLOCK_QUERIES):
            count = min(BLOCK_QUERIES, query_counts[s] - first)
            # The causal mask hides the tokens after this block from all of its queries.
            future_keys = query_counts[s] - first - count if causal else 0
            blocks[n, FIRST_QUERY] = query_rows[s, first]
            blocks[n, QUERY_COUNT] = count
            blocks[n, FIRST_KEY] = key_rows[s, 0]
            blocks[n, KEY_COUNT] = key_counts[s] - future_keys
            n += 1
    return blocks[:n]


@kernel
def _forward(
    y: Array, weights: Array, q: Array, k: Array, v: Array, blocks: Array, head: Lanes, causal: bool
) -> None:
    """Fill y, and `weights` with the attention weights.

    `head` is a head's width d as `Lanes`. In the loop, `query` and `key` are a block's first rows of q and of k.
    """
    use_widest_registers()
    d = len(head)
    width = q.shape[1]
    group_size = width // k.shape[1]
    scale = float32(d**-0.5)
    memory, scratch = _allocate_scratch(width, d)
    from_zero = View(scratch.zeros, 0)
    k_matrix = as_matrix(k)
    v_matrix = as_matrix(v)
    flat_weights = weights.reshape(-1)
    first_weight = 0  # the first row of `weights` that belongs to the current block and head
    for n in range(len(blocks)):
        query, query_count, key, key_count = _read_block(blocks, n)
        pack_rows_into_panels(
            scratch.transposed, BLOCK_QUERIES, as_matrix(q), query, query + query_count, scratch.edge
        )
        for h in range(width // d):
            key_column = h // group_size * d
            _prefetch_next_rows(k_matrix, key + key_count, key_column, d)
            _prefetch_next_rows(v_matrix, key + key_count, key_column, d)
            p = view_at(as_matrix(weights), first_weight, 0)  # [keys, 16]
            k_head = view_at(k_matrix, key, key_column)
            v_head = view_at(v_matrix, key, key_column)
            y_head = view_at(as_matrix(y), query, h * d)
            q_head_transposed = View(scratch.transposed + VECTOR_BYTES * h * d, VECTOR_BYTES)

            _product(QUERIES, key_count, d, p, from_zero, _as_is(k_head), q_head_transposed)  # p = k qᵀ
            if causal:
                _mask_future(weights, first_weight + key_count - query_count, query_count)
            _softmax_in_lanes(weights, flat_weights, first_weight, first_weight + key_count, scale)
            _product(head, query_count, key_count, y_head, from_zero, _transposed(p), v_head)  # y = pᵀ v
            first_weight += key_count
    keep_alive(memory)


@helper
def _mask_future(scores: Array, first: int, query_count: int) -> None:
    """Apply the causal mask to the scores of the block's own tokens, which are its last keys, from row `first` on."""
    for j in range(query_count):
        masked = add_scaled(load(scores, first + j, 0, QUERIES), 1.0, load(CAUSAL_MASK, j, 0, QUERIES))
        store(scores, first + j, 0, masked)


@helper
def _softmax_in_lanes(scores: Array, flat_scores: Array, first: int, stop: int, scale: np.float32) -> None:
    """Replace each column of scores[first:stop] with the softmax of `scale` times it.

    `flat_scores` is the same memory in one dimension. `masked_exp` is an exp that gives 0 for a masked score.
    """
    largest = load(scores, first, 0, QUERIES)
    for j in range(first + 1, stop):
        largest = maximum(largest, load(scores, j, 0, QUERIES))
    for j in range(first, stop):
        store(scores, j, 0, add_scaled(load(scores, j, 0, QUERIES), -1.0, largest))
    for i in range(BLOCK_QUERIES * first, BLOCK_QUERIES * stop):
        # Numba would test a signed index for being negative, and not vectorise the loop.
        unsigned = np.uintp(i)
        flat_scores[unsigned] = masked_exp(scale * flat_scores[unsigned])
    total = zeros(QUERIES)
    for j in range(first, stop):
        total = add_scaled(total, 1.0, load(scores, j, 0, QUERIES))
    inverse_total = reciprocal(total)
    for j in range(first, stop):
        store(scores, j, 0, multiply(inverse_total, load(scores, j, 0, QUERIES)))


@kernel
def _backward(
    dq: Array,
    dk: Array,
    dv: Array,
    dy: Array,
    weights: Array,
    q: Array,
    k: Array,
    v: Array,
    blocks: Array,
    head: Lanes,
) -> None:
    """Fill dq, dk and dv. Below, p is a block's attention weights and ds is the gradient of its scores."""
    use_widest_registers()
    d = len(head)
    width = q.shape[1]
    group_size = width // k.shape[1]
    scale = float32(d**-0.5)
    memory, scratch = _allocate_scratch(width, d)
    from_zero = View(scratch.zeros, 0)
    dscores = np.empty((blocks[:, KEY_COUNT].max(), BLOCK_QUERIES), np.float32)
    ds = view_at(as_matrix(dscores), 0, 0)
    first_weight = 0
    zeroed_rows = 0  # of dk and dv
    for n in range(len(blocks)):
        query, query_count, key, key_count = _read_block(blocks, n)
        zeroed_rows = _zero_rows(as_matrix(dk), as_matrix(dv), zeroed_rows, key + key_count)
        pack_rows_into_panels(
            scratch.transposed, BLOCK_QUERIES, as_matrix(dy), query, query + query_count, scratch.edge
        )
        for h in range(width // d):
            key_column = h // group_size * d
            for matrix in as_matrix(k), as_matrix(v), as_matrix(dk), as_matrix(dv):
                _prefetch_next_rows(matrix, key + key_count, key_column, d)
            _prefetch_next_rows(as_matrix(q), query + query_count, h * d, d)
            p = view_at(as_matrix(weights), first_weight, 0)
            q_head = view_at(as_matrix(q), query, h * d)
            dq_head = view_at(as_matrix(dq), query, h * d)
            dy_head = view_at(as_matrix(dy), query, h * d)
            k_head = view_at(as_matrix(k), key, key_column)
            dk_head = view_at(as_matrix(dk), key, key_column)
            v_head = view_at(as_matrix(v), key, key_column)
            dv_head = view_at(as_matrix(dv), key, key_column)
            dy_head_transposed = View(scratch.transposed + VECTOR_BYTES * h * d, VECTOR_BYTES)

            _product(QUERIES, key_count, d, ds, from_zero, _as_is(v_head), dy_head_transposed)  # dp = v dyᵀ
            _softmax_backward_in_lanes(dscores, weights, first_weight, key_count, scale)
            _product(head, query_count, key_count, dq_head, from_zero, _transposed(ds), k_head)  # dq = dsᵀ k
            _product(head, key_count, query_count, dk_head, dk_head, _as_is(ds), q_head)  # dk += ds q
            _product(head, key_count, query_count, dv_head, dv_head, _as_is(p), dy_head)  # dv += p dy
            first_weight += key_count
    _zero_rows(as_matrix(dk), as_matrix(dv), zeroed_rows, len(k))
    keep_alive(memory)


@helper
def _softmax_backward_in_lanes(
    gradient: Array, weights: Array, first_weight: int, key_count: int, scale: np.float32
) -> None:
    """Turn dp, the gradient of the weights p, into that of the scores, in place: scale × p × (dp − Σ p dp)."""
    mean = zeros(QUERIES)
    for j in range(key_count):
        p = load(weights, first_weight + j, 0, QUERIES)
        mean = add_scaled(mean, 1.0, multiply(p, load(gradient, j, 0, QUERIES)))
    for j in range(key_count):
        above_mean = add_scaled(load(gradient, j, 0, QUERIES), -1.0, mean)
        scaled_p = add_scaled(zeros(QUERIES), scale, load(weights, first_weight + j, 0, QUERIES))
        store(gradient, j, 0, multiply(scaled_p, above_mean))


@helper
def _zero_rows(dk: Matrix, dv: Matrix, first: int, stop: int) -> int:
    """Zero rows first:stop of dk and dv, and return the number of rows that are zeroed so far.

    Rows are zeroed just before they are added into, and not all at the start, so that they are still in the cache.
    """
    for matrix in dk, dv:
        fill_zeros(view_at(matrix, first, 0), stop - first, matrix.columns)
    return max(first, stop)  # With `stop` below `first`, these rows were zeroed already.


@helper
def _allocate_scratch(width: int, d: int) -> tuple[Array, _Scratch]:
    """Return scratch memory, which the caller must keep alive, and the addresses of its parts."""
    transposed_bytes = VECTOR_BYTES * (width + TILE_SIDE)  # Packing pads it to whole tiles.
    zeros_floats = BLOCK_QUERIES + d
    floats = CACHE_LINE_FLOATS + (TILE_BYTES + transposed_bytes) // FLOAT_BYTES + zeros_floats
    memory = np.zeros(floats, np.float32)
    edge = aligned_address(memory)
    return memory, _Scratch(edge, edge + TILE_BYTES, edge + TILE_BYTES + transposed_bytes)


@helper
def _read_block(blocks: Array, n: int) -> tuple[int, int, int, int]:
    return blocks[n, FIRST_QUERY], blocks[n, QUERY_COUNT], blocks[n, FIRST_KEY], blocks[n, KEY_COUNT]


@kernel
def _product(columns: Lanes, rows: int, depth: int, c: View, start: View, a: LeftFactor, b: View) -> None:
    """Set c = start + a @ b, where a is [rows, depth] and b is [depth, len(columns)]."""
    microkernel.multiply(FLOAT32, columns, rows, depth, c, start, NO_FLOOR, a, b, NO_SCALES)


@helper
def _as_is(view: View) -> LeftFactor:
    """Describe a view as the left factor of a product. `cell_stride` is the step along the axis that is summed."""
    return LeftFactor(view.address, row_stride=view.row_stride, cell_stride=FLOAT_BYTES)


@helper
def _transposed(view: View) -> LeftFactor:
    """Describe a view's transpose as the left factor of a product, by exchanging the two strides."""
    return LeftFactor(view.address, row_stride=FLOAT_BYTES, cell_stride=view.row_stride)


@helper
def _prefetch_next_rows(matrix: Matrix, row: int, column: int, d: int) -> None:
    """Prefetch one head's columns of the rows that the next block is likely to start with."""
    for i in range(row, row + BLOCK_QUERIES):
        for j in range(column, column + d, CACHE_LINE_FLOATS):
            prefetch(view_at(matrix, i, j).address)
