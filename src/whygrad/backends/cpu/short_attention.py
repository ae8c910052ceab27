"""Attention over whole sentences, 16 queries at a time: a line of scores is one key's, with a query in each lane.

So softmax never has to add across a register. Every product is tiles.multiply, on the rows where they lie.
"""

from typing import Any

import numpy as np
from numba import float32

from whygrad.backends.cpu import tiles
from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.exp import power
from whygrad.backends.cpu.products import NO_FLOOR, aligned, laid, pack
from whygrad.backends.cpu.tiles import FLOAT32, SIDE
from whygrad.backends.cpu.vectors import (
    add_scaled,
    fetch,
    inverse,
    lanes,
    larger,
    load,
    store,
    times,
    use_widest,
    zero,
)
from whygrad.core.arrays import Array, Backward
from whygrad.core.sentences import Sentences

QUERIES = lanes(SIDE)
FUTURE = np.tril(np.full((SIDE, SIDE), -np.inf, np.float32), -1)  # by key, then query


def attend(
    q: Array, k: Array, v: Array, queries: Sentences, keys: Sentences, heads: int, causal: bool
) -> tuple[Array, Backward]:
    blocks, head = (
        _blocks(queries.rows, queries.lengths, keys.rows, keys.lengths, causal),
        lanes(q.shape[1] // heads),
    )
    y, weights = np.empty_like(q), np.empty((heads * int(blocks[:, 3].sum()), SIDE), np.float32)
    _forward(y, weights, q, k, v, blocks, head, causal)

    def backward(dy: Array) -> tuple[Array, Array, Array]:
        dq, dk, dv = np.empty_like(q), np.empty_like(k), np.empty_like(v)
        _backward(dq, dk, dv, dy, weights, q, k, v, blocks, head)
        return dq, dk, dv

    return y, backward


@kernel
def _blocks(
    query_rows: Array, query_counts: Array, key_rows: Array, key_counts: Array, causal: bool
) -> Array:
    """For each block: the row of its first query, how many it has, and the same for the keys that it sees."""
    blocks, n = np.empty((len(query_counts) * (query_rows.shape[1] // SIDE + 1), 4), np.int64), 0
    for s in range(len(query_counts)):
        for first in range(0, query_counts[s], SIDE):
            count = min(SIDE, query_counts[s] - first)
            blocks[n, 0], blocks[n, 1], blocks[n, 2] = query_rows[s, first], count, key_rows[s, 0]
            blocks[n, 3] = key_counts[s] - causal * (query_counts[s] - first - count)
            n += 1
    return blocks[:n]


@kernel
def _product(columns: Any, rows: int, depth: int, c: Any, start: Any, a: Any, b: Any) -> None:
    tiles.multiply(FLOAT32, columns, rows, depth, c, start, NO_FLOOR, a, b, ())


@helper
def _at(matrix: Any, row: int, column: int) -> tuple[int, int]:
    return matrix[0] + 4 * (row * matrix[2] + column), 4 * matrix[2]


@helper
def _ask_for(matrix: Any, row: int, rows: int, column: int, columns: int) -> None:
    for i in range(row, row + rows):
        for j in range(column, column + columns, SIDE):
            fetch(_at(matrix, i, j)[0])


@kernel
def _forward(
    y: Array, weights: Array, q: Array, k: Array, v: Array, blocks: Array, head: Any, causal: bool
) -> None:
    use_widest()
    d, group, room = (
        len(head),
        q.shape[1] // k.shape[1],
        np.zeros(SIDE * (q.shape[1] + 34) + len(head), np.float32),
    )
    spare, flat, scale, line = aligned(room), weights.reshape(-1), float32(len(head) ** -0.5), 0
    turned, ys, ws, qs, ks, vs = spare + 1024, laid(y), laid(weights), laid(q), laid(k), laid(v)
    zeros = turned + 64 * (q.shape[1] + SIDE), 0
    for n in range(len(blocks)):
        query, count, key, seen = blocks[n, 0], blocks[n, 1], blocks[n, 2], blocks[n, 3]
        pack(FLOAT32, turned, SIDE, qs, query, query + count, 0, q.shape[1], False, spare, 0)
        for h in range(q.shape[1] // d):
            p, shared = _at(ws, line, 0), h // group * d
            _ask_for(ks, key + seen, SIDE, shared, d)
            _ask_for(vs, key + seen, SIDE, shared, d)
            _product(QUERIES, seen, d, p, zeros, (*_at(ks, key, shared), 4), (turned + 64 * h * d, 64))
            for j in range(count if causal else 0):
                row = line + seen - count + j
                store(
                    weights,
                    row,
                    0,
                    add_scaled(load(weights, row, 0, QUERIES), 1.0, load(FUTURE, j, 0, QUERIES)),
                )
            top, total = load(weights, line, 0, QUERIES), zero(QUERIES)
            for j in range(line + 1, line + seen):
                top = larger(top, load(weights, j, 0, QUERIES))
            for j in range(line, line + seen):
                store(weights, j, 0, add_scaled(load(weights, j, 0, QUERIES), -1.0, top))
            for i in range(SIDE * line, SIDE * (line + seen)):
                flat[np.uintp(i)] = power(scale * flat[np.uintp(i)])
            for j in range(line, line + seen):
                total = add_scaled(total, 1.0, load(weights, j, 0, QUERIES))
            share = inverse(total)
            for j in range(line, line + seen):
                store(weights, j, 0, times(share, load(weights, j, 0, QUERIES)))
            _product(head, count, seen, _at(ys, query, h * d), zeros, (p[0], 4, 64), _at(vs, key, shared))
            line += seen
    room[0] = 0  # It must live until here.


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
    head: Any,
) -> None:
    use_widest()
    d, group, room = (
        len(head),
        q.shape[1] // k.shape[1],
        np.zeros(SIDE * (q.shape[1] + 34) + len(head), np.float32),
    )
    spare, scale, line, cleared = aligned(room), float32(len(head) ** -0.5), 0, 0
    dscores = np.empty((blocks[:, 3].max(), SIDE), np.float32)
    turned, ds, ws, qs, ks, vs = (
        spare + 1024,
        _at(laid(dscores), 0, 0),
        laid(weights),
        laid(q),
        laid(k),
        laid(v),
    )
    dqs, dks, dvs, dys, zeros = laid(dq), laid(dk), laid(dv), laid(dy), (turned + 64 * (q.shape[1] + SIDE), 0)
    for n in range(len(blocks)):
        query, count, key, seen = blocks[n, 0], blocks[n, 1], blocks[n, 2], blocks[n, 3]
        cleared = _clear(dks, dvs, cleared, key + seen)
        pack(FLOAT32, turned, SIDE, dys, query, query + count, 0, q.shape[1], False, spare, 0)
        for h in range(q.shape[1] // d):
            shared, mean = h // group * d, zero(QUERIES)
            for matrix in ks, vs, dks, dvs:
                _ask_for(matrix, key + seen, SIDE, shared, d)
            _ask_for(qs, query + count, SIDE, h * d, d)
            _product(QUERIES, seen, d, ds, zeros, (*_at(vs, key, shared), 4), (turned + 64 * h * d, 64))
            for j in range(seen):
                mean = add_scaled(
                    mean, 1.0, times(load(weights, line + j, 0, QUERIES), load(dscores, j, 0, QUERIES))
                )
            for j in range(seen):
                above = add_scaled(load(dscores, j, 0, QUERIES), -1.0, mean)
                scaled = add_scaled(zero(QUERIES), scale, load(weights, line + j, 0, QUERIES))
                store(dscores, j, 0, times(scaled, above))
            to_keys, to_values = _at(dks, key, shared), _at(dvs, key, shared)
            _product(head, count, seen, _at(dqs, query, h * d), zeros, (ds[0], 4, 64), _at(ks, key, shared))
            _product(head, seen, count, to_keys, to_keys, (*ds, 4), _at(qs, query, h * d))
            _product(head, seen, count, to_values, to_values, (*_at(ws, line, 0), 4), _at(dys, query, h * d))
            line += seen
    _clear(dks, dvs, cleared, len(k))
    room[0] = 0


@helper
def _clear(dk: Any, dv: Any, first: int, last: int) -> int:
    """Just before they are added into, so that they are in the cache then."""
    for matrix in dk, dv:
        tiles.copy(_at(matrix, first, 0), (0, 0), 0, 0, last - first, matrix[2])
    return max(first, last)
