"""Attention straight on the packed rows, with no padding. This file picks a kernel, and has the one for a search.

There each hypothesis has one query. Its keys are found through `keys.rows`, so hypotheses share their common past.
"""

import numpy as np
from numba import float32

from whygrad.backends.cpu import long_attention, short_attention
from whygrad.backends.cpu.compile import kernel
from whygrad.backends.cpu.exp import exp
from whygrad.backends.cpu.packed import address, matrix_at
from whygrad.backends.cpu.shared import floats_at, numbers_at
from whygrad.backends.cpu.tiles import BFLOAT16, FLOAT32, SIDE
from whygrad.backends.cpu.vectors import add_scaled, add_up, lanes, load, store, times, use_widest, zero
from whygrad.core.arrays import Array, Backward
from whygrad.core.sentences import Sentences
from whygrad.ops import Ops

LONG = 64  # tokens in a text, from which its scores are not worth keeping for backward
LINE = lanes(SIDE)


def attend(
    ops: Ops, q: Array, k: Array, v: Array, queries: Sentences, keys: Sentences, heads: int, causal: bool
) -> tuple[Array, Backward]:
    """It is `attend_in_groups` too: k and v may have fewer heads than q."""
    if causal and len(q) >= LONG * len(queries.lengths):
        # A head's sums are too short to repay int16's scaling.
        form = BFLOAT16 if ops.form is BFLOAT16 else FLOAT32
        return long_attention.attend(form, q, k, v, queries, keys, heads)
    if len(q) > len(queries.lengths):
        return short_attention.attend(q, k, v, queries, keys, heads, causal)
    y = np.empty_like(q)
    _each_query(y, q, k, v, queries.sentence.copy(), np.ascontiguousarray(keys.rows), keys.lengths, heads)
    reference = Ops().attend if k.shape[1] == q.shape[1] else Ops().attend_in_groups
    return y, lambda dy: reference(q, k, v, queries, keys, heads, causal)[1](dy)


@kernel
def _each_query(
    y: Array, q: Array, k: Array, v: Array, sentence: Array, rows: Array, counts: Array, heads: int
) -> None:
    room, width = np.empty(heads * (rows.shape[1] + SIDE), np.float32), q.shape[1]
    for t, s in enumerate(sentence):
        given = address(y[t]), address(q[t]), address(k), address(v), address(rows[s])
        one_query(
            *given, counts[s], (0, heads), width // heads, width // k.shape[1], k.shape[1], address(room)
        )
    room[0] = 0  # It must live until here.


@kernel
def one_query(
    y: int, q: int, k: int, v: int, rows: int, count: int, heads: tuple[int, int], d: int, group: int, width: int,
    room: int,
) -> None:  # fmt: skip
    """For a range of heads, each `d` wide. It is given addresses, and how many `rows` of k and v there are to see."""
    use_widest()
    scores, places, scale, whole = floats_at(room), numbers_at(rows), float32(1 / np.sqrt(d)), d - d % SIDE
    query, out, keys, values = (
        matrix_at(q, 1, 1),
        matrix_at(y, 1, 1),
        matrix_at(k, 1, width),
        matrix_at(v, 1, width),
    )
    for h in range(*heads):
        own, shared, first, top = h * d, h // group * d, (h - heads[0]) * count, float32(-np.inf)
        for j in range(count):
            products, score = zero(LINE), float32(0)
            for c in range(0, whole, SIDE):
                products = add_scaled(
                    products,
                    1.0,
                    times(load(query, 0, own + c, LINE), load(keys, places[j], shared + c, LINE)),
                )
            for c in range(whole, d):
                score += floats_at(q)[own + c] * floats_at(k)[places[j] * width + shared + c]
            scores[first + j] = score = scale * (score + add_up(products))
            top = score if score > top else top
        for j in range(first, first + count):
            scores[j] -= top
    for j in range(-(-(heads[1] - heads[0]) * count // SIDE) * SIDE):
        scores[j] = exp(scores[j])
    for h in range(*heads):
        own, shared, weights, total = (
            h * d,
            h // group * d,
            floats_at(room + 4 * (h - heads[0]) * count),
            float32(1e-30),
        )
        for j in range(count):
            total += weights[j]
        for c in range(0, whole, SIDE):
            mixed = zero(LINE)
            for j in range(count):
                mixed = add_scaled(mixed, weights[j], load(values, places[j], shared + c, LINE))
            store(out, 0, own + c, add_scaled(zero(LINE), float32(1) / total, mixed))
        for c in range(whole, d):
            one = float32(0)
            for j in range(count):
                one += weights[j] * floats_at(v)[places[j] * width + shared + c]
            floats_at(y)[own + c] = one / total
