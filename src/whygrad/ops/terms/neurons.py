"""This module writes the formulas that `whygrad explain` shows for dense layers, activations and gating.

A function that has the name of an operation in `whygrad.ops` describes that operation, one *cell* (one number of an
array) at a time. It takes the operation's output and then its arguments, with each array of floats as an `Operand`.
Indexing one, as in `x[0, 3]`, gives a `Formula`: a number that remembers its arithmetic, and is shown under the
argument's name. The function returns a `CellFormulas`, whose functions take the indices of a cell:

- `terms` lists the formulas that add up to a cell of the output.
- `derivatives` has a function for each operand that has a gradient. Each lists the output cells that a cell of its
  operand *reaches* (affects), with the partial derivative of each.

The index t is a row, i an input and n a neuron. A `LazyRow` is a list of formulas that are made on demand.
`call(name, value, *arguments)` makes a formula that is shown as name(arguments), and has the value given.
"""

import math
from collections.abc import Callable

import numpy as np

from whygrad.ops.activations import CUBIC, LEAK, SQRT_2_OVER_PI
from whygrad.ops.terms.formula import (
    ONE,
    TWO,
    ZERO,
    CellFormulas,
    Derivative,
    Derivatives,
    Formula,
    LazyRow,
    Operand,
    call,
    constant,
    exp,
    square,
    total,
)

THREE = Formula(3.0)
SIGMOID_OVERFLOW_BELOW = -700  # e⁷¹⁰ overflows, so below this the sigmoid is written with eᶻ in place of e⁻ᶻ.
# Softmax is shown with a row's largest score subtracted only if that score is at least this far from 0.
EXTREME_SCORE = 30


def linear(z: Operand, x: Operand, w: Operand, b: Operand) -> CellFormulas:
    """z[t, n] = Σᵢ w[n, i] x[t, i] + b[n]."""
    rows, inputs = x.shape

    def terms(t: int, n: int) -> list[Formula]:
        products = [w[n, i] * x[t, i] for i in range(inputs)]
        return [*products, b[n]]

    def input_derivatives(t: int, i: int) -> Derivatives:
        return LazyRow(values=w.array[:, i], make=lambda n: Derivative(output_at=(t, n), formula=w[n, i]))

    def weight_derivatives(n: int, i: int) -> Derivatives:
        return [Derivative(output_at=(t, n), formula=x[t, i]) for t in range(rows)]

    def bias_derivatives(n: int) -> Derivatives:
        return [Derivative(output_at=(t, n), formula=ONE) for t in range(rows)]

    return CellFormulas(terms=terms, derivatives=[input_derivatives, weight_derivatives, bias_derivatives])


def relu(y: Operand, z: Operand) -> CellFormulas:
    def value(z: Formula) -> Formula:
        return call("max", max(z.value, 0), z, ZERO)

    def derivative(y: Formula, z: Formula) -> Formula:
        return call("ReLU′", 1 if z.value > 0 else 0, z)

    return _elementwise(y, z, value, derivative)


def leaky_relu(y: Operand, z: Operand) -> CellFormulas:
    def value(z: Formula) -> Formula:
        return call("max", max(z.value, LEAK * z.value), z, Formula(LEAK) * z)

    def derivative(y: Formula, z: Formula) -> Formula:
        return call("LeakyReLU′", 1 if z.value > 0 else LEAK, z)

    return _elementwise(y, z, value, derivative)


def sigmoid(y: Operand, z: Operand) -> CellFormulas:
    """y = 1 / (1 + e⁻ᶻ)."""

    def value(z: Formula) -> Formula:
        if z.value < SIGMOID_OVERFLOW_BELOW:
            return exp(z) / (ONE + exp(z))
        return ONE / (ONE + exp(-z))

    def derivative(y: Formula, z: Formula) -> Formula:
        return y * (ONE - y)

    return _elementwise(y, z, value, derivative)


def tanh(y: Operand, z: Operand) -> CellFormulas:
    def value(z: Formula) -> Formula:
        return call("tanh", math.tanh(z.value), z)

    def derivative(y: Formula, z: Formula) -> Formula:
        return ONE - square(y)

    return _elementwise(y, z, value, derivative)


def gelu(y: Operand, z: Operand) -> CellFormulas:
    """y = z Φ(z), with Φ the normal distribution's cumulative curve."""

    def cumulative(z: Formula) -> Formula:
        return call("Φ", (1 + math.erf(z.value / math.sqrt(2))) / 2, z)

    def value(z: Formula) -> Formula:
        return z * cumulative(z)

    def derivative(y: Formula, z: Formula) -> Formula:
        density = call("Φ′", math.exp(-z.value * z.value / 2) / math.sqrt(2 * math.pi), z)
        return cumulative(z) + z * density

    return _elementwise(y, z, value, derivative)


def gelu_tanh(y: Operand, z: Operand) -> CellFormulas:
    """y = z (1 + tanh(c (z + k z³))) / 2, where c and k are the published constants of this form of GELU."""
    c = constant("c", SQRT_2_OVER_PI)
    k = constant("k", CUBIC)

    def tanh_of_cubic(z: Formula) -> Formula:
        inner = c * (z + k * call("^", z.value**3, z, THREE))
        return call("tanh", math.tanh(inner.value), inner)

    def value(z: Formula) -> Formula:
        return z * (ONE + tanh_of_cubic(z)) / TWO

    def derivative(y: Formula, z: Formula) -> Formula:
        through_tanh = z * (ONE - square(tanh_of_cubic(z))) * c * (ONE + THREE * k * square(z))
        return (ONE + tanh_of_cubic(z) + through_tanh) / TWO

    return _elementwise(y, z, value, derivative)


def swish(y: Operand, z: Operand) -> CellFormulas:
    def value(z: Formula) -> Formula:
        return z * sigmoid_of(z)

    def derivative(y: Formula, z: Formula) -> Formula:
        return sigmoid_of(z) + y * (ONE - sigmoid_of(z))

    return _elementwise(y, z, value, derivative)


def softmax(p: Operand, z: Operand) -> CellFormulas:
    """pᵢ = e^zᵢ / Σⱼ e^zⱼ along the last axis, so a score reaches every probability in its row."""

    def terms(*at: int) -> list[Formula]:
        if z[at].value == -math.inf:  # A masked score gives 0, even if the whole row is masked.
            return [exp(z[at])]
        exponents, denominator = softmax_row(z, at[:-1])
        return [exp(exponents[at[-1]]) / denominator]

    def derivatives(*at: int) -> Derivatives:
        found = []
        for column in range(z.shape[-1]):
            reached = (*at[:-1], column)
            if reached == at:
                found.append(Derivative(output_at=reached, formula=p[at] * (ONE - p[at])))
            else:
                found.append(Derivative(output_at=reached, formula=-p[reached] * p[at]))
        return found

    return CellFormulas(terms=terms, derivatives=[derivatives])


def multiply(y: Operand, g: Operand, u: Operand) -> CellFormulas:
    """y = g u, where g is the gate and u is what it lets through."""

    def terms(*at: int) -> list[Formula]:
        return [g[at] * u[at]]

    def gate_derivatives(*at: int) -> Derivatives:
        return [Derivative(output_at=at, formula=u[at])]

    def input_derivatives(*at: int) -> Derivatives:
        return [Derivative(output_at=at, formula=g[at])]

    return CellFormulas(terms=terms, derivatives=[gate_derivatives, input_derivatives])


def softmax_row(z: Operand, row: tuple[int, ...]) -> tuple[LazyRow[Formula], Formula]:
    """Return the exponents of one row's softmax, and its denominator S = Σ e^exponent.

    The exponents are the scores. If the largest is extreme, it is subtracted from all, to keep e^exponent in range.
    """
    scores = z.array[row]
    largest = z[*row, int(scores.argmax())]
    if abs(largest.value) < EXTREME_SCORE:
        exponents = LazyRow(values=scores, make=lambda column: z[*row, column])
    else:
        exponents = LazyRow(
            values=scores.astype(float) - largest.value, make=lambda column: z[*row, column] - largest
        )
    powers = LazyRow(values=np.exp(exponents.values), make=lambda column: exp(exponents[column]))
    return exponents, total(powers).named("S")


def sigmoid_of(z: Formula) -> Formula:
    """Make the formula σ(z). Its value is worked out through tanh, which cannot overflow."""
    return call("σ", (1 + math.tanh(z.value / 2)) / 2, z)


def _elementwise(
    y: Operand,
    z: Operand,
    value: Callable[[Formula], Formula],
    derivative: Callable[[Formula, Formula], Formula],
) -> CellFormulas:
    """Describe y = f(z), applied to each cell by itself. `value` is f, and `derivative` is f′, given y and z."""

    def terms(*at: int) -> list[Formula]:
        return [value(z[at])]

    def derivatives(*at: int) -> Derivatives:
        return [Derivative(output_at=at, formula=derivative(y[at], z[at]))]

    return CellFormulas(terms=terms, derivatives=[derivatives])
