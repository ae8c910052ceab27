"""This module writes the formulas that `whygrad explain` shows for norms, dropout and the residual sum.

A function that has the name of an operation in `whygrad.ops` describes that operation, one *cell* (one number of an
array) at a time. It takes the operation's output and then its arguments, with each array of floats as an `Operand`.
Indexing one, as in `x[0, 3]`, gives a `Formula`: a number that remembers its arithmetic, and is shown under the
argument's name. The function returns a `CellFormulas`, whose functions take the indices of a cell:

- `terms` lists the formulas that add up to a cell of the output.
- `derivatives` has a function for each operand that has a gradient. Each lists the output cells that a cell of its
  operand *reaches* (affects), with the partial derivative of each.

The index t is a row, and i and j are columns. A `LazyRow` is a list of formulas that are made on demand.
`.named(symbol)` makes larger formulas show the symbol in place of a formula's parts.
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
    Derivative,
    Derivatives,
    Formula,
    LazyRow,
    Operand,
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
        shares = LazyRow(values=row / column_count, make=lambda i: x[t, i] / width)
        return total(shares).named(f"μ_{{{t}}}")  # such as μ_{3}, a subscript as in TeX

    @cache
    def deviation(t: int) -> Formula:
        centred = x.array[t].astype(float) - mean(t).value
        squares = LazyRow(values=centred**2 / column_count, make=lambda i: square(x[t, i] - mean(t)) / width)
        variance = total(squares).named(f"var_{{{t}}}")
        return root(variance + constant("ε", epsilon)).named(f"σ_{{{t}}}")

    def normalised(t: int, i: int) -> Formula:
        return ((x[t, i] - mean(t)) / deviation(t)).named(f"n_{{{t},{i}}}")

    def terms(t: int, i: int) -> list[Formula]:
        return [γ[i] * normalised(t, i), β[i]]

    def input_derivatives(t: int, i: int) -> Derivatives:
        n_i = normalised(t, i)

        def indirect(j: int) -> Formula:
            """x[t, i] reaches column j through the mean, by 1 / D, and through the variance, by nᵢ nⱼ / D."""
            return (ONE + n_i * normalised(t, j)) / width

        return _derivatives_across_row(t, i, γ, deviation(t), indirect)

    def gain_derivatives(i: int) -> Derivatives:
        return [Derivative(output_at=(t, i), formula=normalised(t, i)) for t in range(row_count)]

    def bias_derivatives(i: int) -> Derivatives:
        return [Derivative(output_at=(t, i), formula=ONE) for t in range(row_count)]

    return CellFormulas(terms=terms, derivatives=[input_derivatives, gain_derivatives, bias_derivatives])


def rms_norm(y: Operand, x: Operand, γ: Operand, epsilon: float = EPSILON) -> CellFormulas:
    """y = γ n, where n = x / r, and r is the row's root mean square."""
    row_count, column_count = x.shape
    width = constant("D", column_count)

    @cache
    def root_mean_square(t: int) -> Formula:
        squares = LazyRow(
            values=x.array[t].astype(float) ** 2 / column_count, make=lambda i: square(x[t, i]) / width
        )
        mean_square = total(squares).named(f"m_{{{t}}}")
        return root(mean_square + constant("ε", epsilon)).named(f"r_{{{t}}}")

    def normalised(t: int, i: int) -> Formula:
        return (x[t, i] / root_mean_square(t)).named(f"n_{{{t},{i}}}")

    def terms(t: int, i: int) -> list[Formula]:
        return [γ[i] * normalised(t, i)]

    def input_derivatives(t: int, i: int) -> Derivatives:
        def indirect(j: int) -> Formula:
            """x[t, i] reaches column j through the root mean square, by nᵢ nⱼ / D."""
            return normalised(t, i) * normalised(t, j) / width

        return _derivatives_across_row(t, i, γ, root_mean_square(t), indirect)

    def gain_derivatives(i: int) -> Derivatives:
        return [Derivative(output_at=(t, i), formula=normalised(t, i)) for t in range(row_count)]

    return CellFormulas(terms=terms, derivatives=[input_derivatives, gain_derivatives])


def _derivatives_across_row(
    t: int, i: int, gain: Operand, divisor: Formula, indirect: Callable[[int], Formula]
) -> Derivatives:
    """Return the derivatives of a norm's input x[t, i], which reaches every cell of its row.

    It reaches its own cell directly. `indirect(j)` is its effect on column j through the row's statistics:
    ∂y[t, j]/∂x[t, i] = gain[j] / divisor × (δᵢⱼ − indirect(j)).
    """
    derivatives = []
    for j in range(gain.shape[0]):
        effect = ONE - indirect(j) if j == i else -indirect(j)
        derivatives.append(Derivative(output_at=(t, j), formula=gain[j] / divisor * effect))
    return derivatives


def dropout(y: Operand, x: Operand, noise: Noise) -> CellFormulas:
    """y = m x, where m is 0 for a dropped cell and 1 / (1 − rate) for a kept one."""
    # `noise` fixes the mask, so dropout on an array of ones gives each cell's m.
    factors, _ = residual.dropout(np.ones(x.shape), noise)

    def terms(*at: int) -> list[Formula]:
        return [constant("m", factors[at]) * x[at]]

    def derivatives(*at: int) -> Derivatives:
        return [Derivative(output_at=at, formula=constant("m", factors[at]))]

    return CellFormulas(terms=terms, derivatives=[derivatives])


def add(y: Operand, a: Operand, b: Operand) -> CellFormulas:
    def terms(*at: int) -> list[Formula]:
        return [a[at], b[at]]

    return CellFormulas(terms=terms, derivatives=[passes_through, passes_through])
