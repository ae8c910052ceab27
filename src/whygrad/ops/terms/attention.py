"""This module writes the formulas that `whygrad explain` shows for the steps of attention.

A function that has the name of an operation in `whygrad.ops` describes that operation, one *cell* (one number of an
array) at a time. It takes the operation's output and then its arguments, with each array of floats as an `Operand`.
Indexing one, as in `x[0, 3]`, gives a `Formula`: a number that remembers its arithmetic, and is shown under the
argument's name. The function returns a `CellFormulas`, whose functions take the indices of a cell:

- `terms` lists the formulas that add up to a cell of the output.
- `derivatives` has a function for each operand that has a gradient. Each lists the output cells that a cell of its
  operand *reaches* (affects), with the partial derivative of each.

Arrays are either padded, [S, H, L, d], where the index s is a sentence, h a head, i a query, j a key and c a column
within the head, or packed, [T, D], where t is a token's row. `Sentences` says which rows make up which sentence.
With sentences of 3 and 2 tokens and heads of width 4, for example, the packed cell [3, 6] is the padded [1, 1, 0, 2].
"""

import math

import numpy as np

from whygrad.core.arrays import Array
from whygrad.core.sentences import Sentences
from whygrad.ops.terms.formula import (
    ONE,
    CellFormulas,
    Derivative,
    Derivatives,
    Formula,
    Index,
    Operand,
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

    def derivatives(t: int, column: int) -> Derivatives:
        return [Derivative(output_at=_padded_index(sentences, head_width, t, column), formula=ONE)]

    return CellFormulas(terms=terms, derivatives=[derivatives])


def join_heads(y: Operand, x: Operand, sentences: Sentences) -> CellFormulas:
    """Each cell of y, [T, D], is a copy of one of x, [S, H, L, d]. Padding reaches nothing."""
    head_width = x.shape[3]

    def terms(t: int, column: int) -> list[Formula]:
        return [x[_padded_index(sentences, head_width, t, column)]]

    def derivatives(s: int, h: int, i: int, c: int) -> Derivatives:
        packed = _packed_index(sentences, head_width, s, h, i, c)
        return [Derivative(output_at=packed, formula=ONE)] if packed else []

    return CellFormulas(terms=terms, derivatives=[derivatives])


def repeat_heads(y: Operand, x: Operand, head_width: int, times: int) -> CellFormulas:
    """For grouped-query attention, each head of x comes `times` times in a row in y."""

    def terms(t: int, column: int) -> list[Formula]:
        repeated_head, c = divmod(column, head_width)
        head = repeated_head // times
        return [x[t, head * head_width + c]]

    def derivatives(t: int, column: int) -> Derivatives:
        head, c = divmod(column, head_width)
        repeated_heads = range(head * times, (head + 1) * times)
        return [
            Derivative(output_at=(t, repeated_head * head_width + c), formula=ONE)
            for repeated_head in repeated_heads
        ]

    return CellFormulas(terms=terms, derivatives=[derivatives])


def compare(score: Operand, q: Operand, k: Operand) -> CellFormulas:
    """score[i, j] = Σ q[i, c] k[j, c] / √d, within each sentence and head."""
    _, _, query_count, head_width = q.shape
    key_count = k.shape[2]
    scale = root(constant("d", head_width))

    def terms(s: int, h: int, i: int, j: int) -> list[Formula]:
        return [q[s, h, i, c] * k[s, h, j, c] / scale for c in range(head_width)]

    def query_derivatives(s: int, h: int, i: int, c: int) -> Derivatives:
        return [Derivative(output_at=(s, h, i, j), formula=k[s, h, j, c] / scale) for j in range(key_count)]

    def key_derivatives(s: int, h: int, j: int, c: int) -> Derivatives:
        return [Derivative(output_at=(s, h, i, j), formula=q[s, h, i, c] / scale) for i in range(query_count)]

    return CellFormulas(terms=terms, derivatives=[query_derivatives, key_derivatives])


def add_by_distance(y: Operand, score: Operand, B: Operand, buckets: Array) -> CellFormulas:
    """T5's relative position bias: y = score + B[bucket, h], where a bucket is a range of distances.

    So a bias reaches every pair of tokens whose distance is in its bucket.
    """

    def terms(s: int, h: int, i: int, j: int) -> list[Formula]:
        return [score[s, h, i, j], B[int(buckets[s, i, j]), h]]

    def bias_derivatives(bucket: int, h: int) -> Derivatives:
        pairs = np.argwhere(buckets == bucket).tolist()
        return [Derivative(output_at=(s, h, i, j), formula=ONE) for s, i, j in pairs]

    return CellFormulas(terms=terms, derivatives=[passes_through, bias_derivatives])


def mask(z: Operand, score: Operand, allowed: Array) -> CellFormulas:
    """z is the score where it is allowed, and −∞ elsewhere."""
    allowed = np.broadcast_to(allowed, score.shape)

    def terms(*at: int) -> list[Formula]:
        return [score[at] if allowed[at] else Formula(-math.inf)]

    def derivatives(*at: int) -> Derivatives:
        return passes_through(*at) if allowed[at] else []

    return CellFormulas(terms=terms, derivatives=[derivatives])


def mix(y: Operand, p: Operand, v: Operand) -> CellFormulas:
    """y[i, c] = Σ p[i, j] v[j, c] within each sentence and head, where p holds the attention weights."""
    query_count = p.shape[2]
    _, _, key_count, head_width = v.shape

    def terms(s: int, h: int, i: int, c: int) -> list[Formula]:
        return [p[s, h, i, j] * v[s, h, j, c] for j in range(key_count)]

    def weight_derivatives(s: int, h: int, i: int, j: int) -> Derivatives:
        return [Derivative(output_at=(s, h, i, c), formula=v[s, h, j, c]) for c in range(head_width)]

    def value_derivatives(s: int, h: int, j: int, c: int) -> Derivatives:
        return [Derivative(output_at=(s, h, i, c), formula=p[s, h, i, j]) for i in range(query_count)]

    return CellFormulas(terms=terms, derivatives=[weight_derivatives, value_derivatives])


def _packed_index(sentences: Sentences, head_width: int, s: int, h: int, i: int, c: int) -> Index | None:
    """Return where a cell of [S, H, L, d] lies in [T, D], or None if it is padding."""
    if i >= sentences.lengths[s]:
        return None
    return int(sentences.rows[s, i]), h * head_width + c


def _padded_index(sentences: Sentences, head_width: int, t: int, column: int) -> Index:
    """Return where a cell of [T, D] lies in [S, H, L, d]."""
    h, c = divmod(column, head_width)
    return int(sentences.sentence[t]), h, int(sentences.positions[t]), c
