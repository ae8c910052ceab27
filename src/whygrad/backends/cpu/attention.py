"""This module has the CPU's fast multi-head attention, which chooses one of three kernels.

All three work straight on the rows of a batch, with no padding, and a `Sentences` says which rows make up each text. q
is [T, H × d], for T tokens and H heads of width d. k and v have a row for each key, and with grouped-query attention
they have fewer heads, each shared by a group of query heads.

- `long_attention.py` is for long causal texts, and `short_attention.py` for sentences.
- The kernel here is for decoding, where each text has one new query. It finds its keys in the KV cache through a list
  of rows, so the hypotheses of a beam search share their common past, and nothing is copied.

`ops` is the CPU back end, and `Ops()` is the plain NumPy *reference*. Numba compiles each `@kernel`, and inlines each
`@helper`. `floats_at` and `array_at` view a raw address as float32, `load(array, row, column, VECTOR)` reads a SIMD
vector, and `add_scaled(a, factor, b)` is a + factor × b.
"""

import numpy as np
from numba import float32

from whygrad.backends.cpu import long_attention, short_attention
from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.fast_math import exp
from whygrad.backends.cpu.formats import BFLOAT16, FLOAT32
from whygrad.backends.cpu.memory import (
    FLOAT_BYTES,
    Address,
    address_of,
    array_at,
    ceil_div,
    floats_at,
    int64s_at,
    keep_alive,
)
from whygrad.backends.cpu.simd import (
    add_scaled,
    lanes,
    load,
    multiply,
    store,
    sum_lanes,
    use_widest_registers,
    zeros,
)
from whygrad.core.arrays import Array, Backward
from whygrad.core.sentences import Sentences
from whygrad.ops import Ops

# From this mean number of queries in a text, `long_attention` is used, which keeps no scores for the backward pass.
LONG_TEXT_TOKENS = 64
VECTOR_WIDTH = 16  # floats in a SIMD vector
VECTOR = lanes(VECTOR_WIDTH)
MIN_WEIGHT_SUM = 1e-30  # It is added to a softmax's denominator, so that a query with no keys gets zeros.


def attend(
    ops: Ops, q: Array, k: Array, v: Array, queries: Sentences, keys: Sentences, heads: int, causal: bool
) -> tuple[Array, Backward]:
    """Return softmax(q kᵀ / √d) v for each head, where a query sees only the keys of its own text."""
    texts = len(queries.lengths)
    if causal and len(q) >= LONG_TEXT_TOKENS * texts:
        # A back end that rounds products' factors to int16 gets float32 here. int16 needs the factors to be scaled
        # first, which takes longer than it saves in products as small as one head's.
        number_format = BFLOAT16 if ops.number_format is BFLOAT16 else FLOAT32
        return long_attention.attend(number_format, q, k, v, queries, keys, heads)
    if len(q) > texts:  # Some text has more than one query.
        return short_attention.attend(q, k, v, queries, keys, heads, causal)

    # A single query is its text's newest token, and so needs no causal mask.
    y = np.empty_like(q)
    # `queries.sentence` is the index of each query's text. Copying it makes it contiguous.
    _attend_each_query(
        y, q, k, v, queries.sentence.copy(), np.ascontiguousarray(keys.rows), keys.lengths, heads
    )

    def backward(dy: Array) -> tuple[Array, Array, Array]:
        """Decoding needs no gradients, so this rare case is left to the reference."""
        reference = Ops().attend if k.shape[1] == q.shape[1] else Ops().attend_in_groups
        _, reference_backward = reference(q, k, v, queries, keys, heads, causal)
        return reference_backward(dy)

    return y, backward


@kernel
def _attend_each_query(
    y: Array, q: Array, k: Array, v: Array, texts: Array, key_rows: Array, key_counts: Array, heads: int
) -> None:
    """Query t belongs to text s = texts[t], and sees the first key_counts[s] of the rows key_rows[s]."""
    scratch = np.empty(heads * (key_rows.shape[1] + VECTOR_WIDTH), np.float32)
    width = q.shape[1]
    for t, s in enumerate(texts):
        attend_one_query(
            y=address_of(y[t]),
            q=address_of(q[t]),
            k=address_of(k),
            v=address_of(v),
            key_rows=address_of(key_rows[s]),
            key_count=key_counts[s],
            first_head=0,
            stop_head=heads,
            d=width // heads,
            group_size=width // k.shape[1],
            key_width=k.shape[1],
            scratch=address_of(scratch),
        )
    keep_alive(scratch)


@kernel
def attend_one_query(
    y: Address,
    q: Address,
    k: Address,
    v: Address,
    key_rows: Address,
    key_count: int,
    first_head: int,
    stop_head: int,
    d: int,
    group_size: int,
    key_width: int,
    scratch: Address,
) -> None:
    """Attend from one row of q, for a range of its heads, and write those heads of the row y.

    k and v are [rows, key_width], and `key_rows` lists the `key_count` of their rows that the query sees, as int64.
    `group_size` query heads share each head of k and v. `scratch` has room for a score for each head and key,
    rounded up to whole vectors.
    """
    use_widest_registers()
    scores = floats_at(scratch)
    rows = int64s_at(key_rows)
    scale = float32(1 / np.sqrt(d))
    for h in range(first_head, stop_head):
        first = (h - first_head) * key_count
        q_head = q + FLOAT_BYTES * h * d
        k_head = k + FLOAT_BYTES * (h // group_size * d)
        largest = float32(-np.inf)
        for j in range(key_count):
            score = scale * _dot(q_head, k_head + FLOAT_BYTES * key_width * rows[j], d)
            scores[first + j] = score
            largest = score if score > largest else largest
        for j in range(first, first + key_count):
            scores[j] -= largest

    # One loop covers all the heads' scores, and runs on past them to a whole number of vectors, so that all of it is
    # vectorised. The extra results are never read.
    for j in range(ceil_div((stop_head - first_head) * key_count, VECTOR_WIDTH) * VECTOR_WIDTH):
        scores[j] = exp(scores[j])

    for h in range(first_head, stop_head):
        weights = scratch + FLOAT_BYTES * (h - first_head) * key_count
        values = v + FLOAT_BYTES * (h // group_size * d)
        _mix_values(y + FLOAT_BYTES * h * d, weights, values, key_rows, key_count, d, key_width)


@helper
def _dot(a: Address, b: Address, d: int) -> np.float32:
    """Return the dot product of d floats at each address: whole vectors first, and then the rest one by one."""
    in_whole_vectors = d - d % VECTOR_WIDTH
    a_row = array_at(a, 1, d)
    b_row = array_at(b, 1, d)
    products = zeros(VECTOR)
    for c in range(0, in_whole_vectors, VECTOR_WIDTH):
        products = add_scaled(products, 1.0, multiply(load(a_row, 0, c, VECTOR), load(b_row, 0, c, VECTOR)))
    rest = float32(0)
    for c in range(in_whole_vectors, d):
        rest += floats_at(a)[c] * floats_at(b)[c]
    return rest + sum_lanes(products)


@helper
def _mix_values(
    y: Address, weights_at: Address, v: Address, key_rows: Address, key_count: int, d: int, key_width: int
) -> None:
    """Write one head's output to y: the weighted mean of the listed rows of v. This divides by the weights' sum."""
    in_whole_vectors = d - d % VECTOR_WIDTH
    weights = floats_at(weights_at)
    rows = int64s_at(key_rows)
    output = array_at(y, 1, d)
    values = array_at(v, 1, key_width)  # Indices are not checked, so only the width matters.
    total = float32(MIN_WEIGHT_SUM)
    for j in range(key_count):
        total += weights[j]
    for c in range(0, in_whole_vectors, VECTOR_WIDTH):
        mixed = zeros(VECTOR)
        for j in range(key_count):
            mixed = add_scaled(mixed, weights[j], load(values, rows[j], c, VECTOR))
        store(output, 0, c, add_scaled(zeros(VECTOR), float32(1) / total, mixed))
    for c in range(in_whole_vectors, d):
        weighted_sum = float32(0)
        for j in range(key_count):
            weighted_sum += weights[j] * floats_at(v)[rows[j] * key_width + c]
        floats_at(y)[c] = weighted_sum / total
