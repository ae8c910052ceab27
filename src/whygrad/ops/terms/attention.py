"""This module writes out the steps of attention, one cell at a time.

Each function has the name of an operation. It takes that operation's output and then its arguments, under the letters
that the formulas show. The index s is a sentence, h a head, i a query, j a key, and c a column within a head.
In the packed form, [T, D], t is a token's row.
"""

import math

import numpy as np

from whygrad.core.arrays import Array
from whygrad.core.sentences import Sentences
from whygrad.ops.terms.formula import (
    ONE,
    CellFormulas,
    Formula,
    Index,
    Operand,
    Slope,
    Slopes,
    constant,
    passes_through,
    root,
)


def split_heads(y: Operand, x: Operand, sentences: Sentences, heads: int) -> CellFormulas:
    """Each cell of y, [S, H, L, d], is a copy of one of x, [T, D], or is padding."""
    head_width = y.shape[3]

    def terms(s: int, h: int, i: int, c: int) -> list[Formula]:
        packed = _packed_index(sentences, head_width, s, h, i, c)
        return [x[packed]] if packed else []

    def slopes(t: int, column: int) -> Slopes:
        return [Slope(_padded_index(sentences, head_width, t, column), ONE)]

    return CellFormulas(terms, [slopes])


def join_heads(y: Operand, x: Operand, sentences: Sentences) -> CellFormulas:
    """Each cell of y, [T, D], is a copy of one of x, [S, H, L, d]. Padding reaches nothing."""
    head_width = x.shape[3]

    def terms(t: int, column: int) -> list[Formula]:
        return [x[_padded_index(sentences, head_width, t, column)]]

    def slopes(s: int, h: int, i: int, c: int) -> Slopes:
        packed = _packed_index(sentences, head_width, s, h, i, c)
        return [Slope(packed, ONE)] if packed else []

    return CellFormulas(terms, [slopes])


def repeat_heads(y: Operand, x: Operand, head_width: int, times: int) -> CellFormulas:
    """Each head of x comes `times` times in a row in y."""

    def terms(t: int, column: int) -> list[Formula]:
        repeated_head, c = divmod(column, head_width)
        head = repeated_head // times
        return [x[t, head * head_width + c]]

    def slopes(t: int, column: int) -> Slopes:
        head, c = divmod(column, head_width)
        repeated_heads = range(head * times, (head + 1) * times)
        return [Slope((t, repeated_head * head_width + c), ONE) for repeated_head in repeated_heads]

    return CellFormulas(terms, [slopes])


def compare(score: Operand, q: Operand, k: Operand) -> CellFormulas:
    """score[i, j] = Σ q[i, c] k[j, c] / √d, within each sentence and head."""
    _, _, query_count, head_width = q.shape
    key_count = k.shape[2]
    scale = root(constant("d", head_width))

    def terms(s: int, h: int, i: int, j: int) -> list[Formula]:
        return [q[s, h, i, c] * k[s, h, j, c] / scale for c in range(head_width)]

    def query_slopes(s: int, h: int, i: int, c: int) -> Slopes:
        return [Slope((s, h, i, j), k[s, h, j, c] / scale) for j in range(key_count)]

    def key_slopes(s: int, h: int, j: int, c: int) -> Slopes:
        return [Slope((s, h, i, j), q[s, h, i, c] / scale) for i in range(query_count)]

    return CellFormulas(terms, [query_slopes, key_slopes])


def add_by_distance(y: Operand, score: Operand, B: Operand, buckets: Array) -> CellFormulas:
    """y = score + B[bucket, h], so a bias reaches every pair of tokens whose distance is in its bucket."""

    def terms(s: int, h: int, i: int, j: int) -> list[Formula]:
        return [score[s, h, i, j], B[int(buckets[s, i, j]), h]]

    def bias_slopes(bucket: int, h: int) -> Slopes:
        pairs = np.argwhere(buckets == bucket).tolist()
        return [Slope((s, h, i, j), ONE) for s, i, j in pairs]

    return CellFormulas(terms, [passes_through, bias_slopes])


def mask(z: Operand, score: Operand, allowed: Array) -> CellFormulas:
    """z is the score where it is allowed, and −∞ elsewhere."""
    allowed = np.broadcast_to(allowed, score.shape)

    def terms(*at: int) -> list[Formula]:
        return [score[at] if allowed[at] else Formula(-math.inf)]

    def slopes(*at: int) -> Slopes:
        return passes_through(*at) if allowed[at] else []

    return CellFormulas(terms, [slopes])


def mix(y: Operand, p: Operand, v: Operand) -> CellFormulas:
    """y[i, c] = Σ p[i, j] v[j, c], within each sentence and head."""
    query_count = p.shape[2]
    _, _, key_count, head_width = v.shape

    def terms(s: int, h: int, i: int, c: int) -> list[Formula]:
        return [p[s, h, i, j] * v[s, h, j, c] for j in range(key_count)]

    def weight_slopes(s: int, h: int, i: int, j: int) -> Slopes:
        return [Slope((s, h, i, c), v[s, h, j, c]) for c in range(head_width)]

    def value_slopes(s: int, h: int, j: int, c: int) -> Slopes:
        return [Slope((s, h, i, c), p[s, h, i, j]) for i in range(query_count)]

    return CellFormulas(terms, [weight_slopes, value_slopes])


def _packed_index(sentences: Sentences, head_width: int, s: int, h: int, i: int, c: int) -> Index | None:
    """Return where a cell of [S, H, L, d] lies in [T, D], or None if it is padding."""
    if i >= sentences.lengths[s]:
        return None
    return int(sentences.rows[s, i]), h * head_width + c


def _padded_index(sentences: Sentences, head_width: int, t: int, column: int) -> Index:
    """Return where a cell of [T, D] lies in [S, H, L, d]."""
    h, c = divmod(column, head_width)
    return int(sentences.sentence[t]), h, int(sentences.positions[t]), c
