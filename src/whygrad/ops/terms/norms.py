"""This module writes out what stands around each sub-layer, one cell at a time: norms, dropout and the residual sum.

Each function has the name of an operation. It takes that operation's output and then its arguments, under the letters
that the formulas show. The index t is a row, and i and j are columns.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from whygrad.core.run import Noise
from whygrad.ops import residual
from whygrad.ops.norm import EPSILON
from whygrad.ops.terms.formula import (
    ONE,
    CellFormulas,
    Formula,
    LazyRow,
    Operand,
    Slope,
    Slopes,
    constant,
    passes_through,
    root,
    square,
    total,
)


def layer_norm(y: Operand, x: Operand, γ: Operand, β: Operand, epsilon: float = EPSILON) -> CellFormulas:
    """y = γ n + β, where n = (x − μ) / σ within each row."""
    row_count, column_count = x.shape
    width = constant("D", column_count)

    @cache
    def mean(t: int) -> Formula:
        row = x.array[t].astype(float)
        return total(LazyRow(row / column_count, lambda i: x[t, i] / width)).named(f"μ_{{{t}}}")

    @cache
    def spread(t: int) -> Formula:
        centred = x.array[t].astype(float) - mean(t).value
        squares = LazyRow(centred**2 / column_count, lambda i: square(x[t, i] - mean(t)) / width)
        variance = total(squares).named(f"var_{{{t}}}")
        return root(variance + constant("ε", epsilon)).named(f"σ_{{{t}}}")

    def normal(t: int, i: int) -> Formula:
        return ((x[t, i] - mean(t)) / spread(t)).named(f"n_{{{t},{i}}}")

    def terms(t: int, i: int) -> list[Formula]:
        return [γ[i] * normal(t, i), β[i]]

    def input_slopes(t: int, i: int) -> Slopes:
        own = normal(t, i)
        return _slopes_across_row(t, i, γ, spread(t), lambda j: (ONE + own * normal(t, j)) / width)

    def gain_slopes(i: int) -> Slopes:
        return [Slope((t, i), normal(t, i)) for t in range(row_count)]

    def bias_slopes(i: int) -> Slopes:
        return [Slope((t, i), ONE) for t in range(row_count)]

    return CellFormulas(terms, [input_slopes, gain_slopes, bias_slopes])


def rms_norm(y: Operand, x: Operand, γ: Operand, epsilon: float = EPSILON) -> CellFormulas:
    """y = γ n, where n = x / r, and r is the row's root mean square."""
    row_count, column_count = x.shape
    width = constant("D", column_count)

    @cache
    def size(t: int) -> Formula:
        squares = LazyRow(x.array[t].astype(float) ** 2 / column_count, lambda i: square(x[t, i]) / width)
        mean_square = total(squares).named(f"m_{{{t}}}")
        return root(mean_square + constant("ε", epsilon)).named(f"r_{{{t}}}")

    def normal(t: int, i: int) -> Formula:
        return (x[t, i] / size(t)).named(f"n_{{{t},{i}}}")

    def terms(t: int, i: int) -> list[Formula]:
        return [γ[i] * normal(t, i)]

    def input_slopes(t: int, i: int) -> Slopes:
        return _slopes_across_row(t, i, γ, size(t), lambda j: normal(t, i) * normal(t, j) / width)

    def gain_slopes(i: int) -> Slopes:
        return [Slope((t, i), normal(t, i)) for t in range(row_count)]

    return CellFormulas(terms, [input_slopes, gain_slopes])


def _slopes_across_row(
    t: int, i: int, gain: Operand, divisor: Formula, indirect: Callable[[int], Formula]
) -> Slopes:
    """Return the slopes of a norm's input x[t, i], which reaches every cell of its row.

    It reaches its own cell directly, and each column j through the row's statistics, by `indirect(j)`.
    """
    slopes = []
    for j in range(gain.shape[0]):
        effect = ONE - indirect(j) if j == i else -indirect(j)
        slopes.append(Slope((t, j), gain[j] / divisor * effect))
    return slopes


def dropout(y: Operand, x: Operand, noise: Noise) -> CellFormulas:
    """y = m x, where m is 0 for a dropped cell and 1 / (1 − rate) for a kept one."""
    factors, _ = residual.dropout(np.ones(x.shape), noise)

    def terms(*at: int) -> list[Formula]:
        return [constant("m", factors[at]) * x[at]]

    def slopes(*at: int) -> Slopes:
        return [Slope(at, constant("m", factors[at]))]

    return CellFormulas(terms, [slopes])


def add(y: Operand, a: Operand, b: Operand) -> CellFormulas:
    def terms(*at: int) -> list[Formula]:
        return [a[at], b[at]]

    return CellFormulas(terms, [passes_through, passes_through])
