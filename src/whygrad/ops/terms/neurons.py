"""This module writes out dense layers, activations and the gate's product, one cell at a time.

Each function has the name of an operation. It takes that operation's output and then its arguments, under the letters
that the formulas show. The index t is a row, i an input and n a neuron.
"""

import math
from collections.abc import Callable

import numpy as np

from whygrad.ops.activations import CUBIC, LEAK, SLOPE
from whygrad.ops.terms.formula import (
    ONE,
    TWO,
    ZERO,
    CellFormulas,
    Formula,
    LazyRow,
    Operand,
    Slope,
    Slopes,
    call,
    constant,
    exp,
    square,
    total,
)

THREE = Formula(3.0)
SIGMOID_OVERFLOW_BELOW = -700  # e⁷¹⁰ overflows, so below this the sigmoid is written with eᶻ in place of e⁻ᶻ.
# Softmax is shown in its plain form, unless a row's largest score is at least this far from 0.
EXTREME_SCORE = 30


def linear(z: Operand, x: Operand, w: Operand, b: Operand) -> CellFormulas:
    """z[t, n] = Σᵢ w[n, i] x[t, i] + b[n]."""
    rows, inputs = x.shape

    def terms(t: int, n: int) -> list[Formula]:
        products = [w[n, i] * x[t, i] for i in range(inputs)]
        return [*products, b[n]]

    def input_slopes(t: int, i: int) -> Slopes:
        return LazyRow(w.array[:, i], lambda n: Slope((t, n), w[n, i]))

    def weight_slopes(n: int, i: int) -> Slopes:
        return [Slope((t, n), x[t, i]) for t in range(rows)]

    def bias_slopes(n: int) -> Slopes:
        return [Slope((t, n), ONE) for t in range(rows)]

    return CellFormulas(terms, [input_slopes, weight_slopes, bias_slopes])


def relu(y: Operand, z: Operand) -> CellFormulas:
    def value(z: Formula) -> Formula:
        return call("max", max(z.value, 0), z, ZERO)

    def slope(y: Formula, z: Formula) -> Formula:
        return call("ReLU′", 1 if z.value > 0 else 0, z)

    return _elementwise(y, z, value, slope)


def leaky_relu(y: Operand, z: Operand) -> CellFormulas:
    def value(z: Formula) -> Formula:
        return call("max", max(z.value, LEAK * z.value), z, Formula(LEAK) * z)

    def slope(y: Formula, z: Formula) -> Formula:
        return call("LeakyReLU′", 1 if z.value > 0 else LEAK, z)

    return _elementwise(y, z, value, slope)


def sigmoid(y: Operand, z: Operand) -> CellFormulas:
    """y = 1 / (1 + e⁻ᶻ)."""

    def value(z: Formula) -> Formula:
        if z.value < SIGMOID_OVERFLOW_BELOW:
            return exp(z) / (ONE + exp(z))
        return ONE / (ONE + exp(-z))

    def slope(y: Formula, z: Formula) -> Formula:
        return y * (ONE - y)

    return _elementwise(y, z, value, slope)


def tanh(y: Operand, z: Operand) -> CellFormulas:
    def value(z: Formula) -> Formula:
        return call("tanh", math.tanh(z.value), z)

    def slope(y: Formula, z: Formula) -> Formula:
        return ONE - square(y)

    return _elementwise(y, z, value, slope)


def gelu(y: Operand, z: Operand) -> CellFormulas:
    """y = z Φ(z), with Φ the normal distribution's cumulative curve."""

    def cumulative(z: Formula) -> Formula:
        return call("Φ", (1 + math.erf(z.value / math.sqrt(2))) / 2, z)

    def value(z: Formula) -> Formula:
        return z * cumulative(z)

    def slope(y: Formula, z: Formula) -> Formula:
        density = call("Φ′", math.exp(-z.value * z.value / 2) / math.sqrt(2 * math.pi), z)
        return cumulative(z) + z * density

    return _elementwise(y, z, value, slope)


def gelu_tanh(y: Operand, z: Operand) -> CellFormulas:
    """y = z (1 + tanh(c (z + k z³))) / 2."""
    c = constant("c", SLOPE)
    k = constant("k", CUBIC)

    def tanh_of_cubic(z: Formula) -> Formula:
        inner = c * (z + k * call("^", z.value**3, z, THREE))
        return call("tanh", math.tanh(inner.value), inner)

    def value(z: Formula) -> Formula:
        return z * (ONE + tanh_of_cubic(z)) / TWO

    def slope(y: Formula, z: Formula) -> Formula:
        through_tanh = z * (ONE - square(tanh_of_cubic(z))) * c * (ONE + THREE * k * square(z))
        return (ONE + tanh_of_cubic(z) + through_tanh) / TWO

    return _elementwise(y, z, value, slope)


def swish(y: Operand, z: Operand) -> CellFormulas:
    def value(z: Formula) -> Formula:
        return z * sigmoid_of(z)

    def slope(y: Formula, z: Formula) -> Formula:
        return sigmoid_of(z) + y * (ONE - sigmoid_of(z))

    return _elementwise(y, z, value, slope)


def softmax(p: Operand, z: Operand) -> CellFormulas:
    """pᵢ = e^zᵢ / Σⱼ e^zⱼ along the last axis, so a score reaches every probability in its row."""

    def terms(*at: int) -> list[Formula]:
        if z[at].value == -math.inf:  # It is masked, and its whole row may be.
            return [exp(z[at])]
        exponents, denominator = softmax_row(z, at[:-1])
        return [exp(exponents[at[-1]]) / denominator]

    def slopes(*at: int) -> Slopes:
        found = []
        for column in range(z.shape[-1]):
            reached = (*at[:-1], column)
            if reached == at:
                found.append(Slope(reached, p[at] * (ONE - p[at])))
            else:
                found.append(Slope(reached, -p[reached] * p[at]))
        return found

    return CellFormulas(terms, [slopes])


def multiply(y: Operand, g: Operand, u: Operand) -> CellFormulas:
    """y = g u, where g is the gate and u is what it lets through."""

    def terms(*at: int) -> list[Formula]:
        return [g[at] * u[at]]

    def gate_slopes(*at: int) -> Slopes:
        return [Slope(at, u[at])]

    def input_slopes(*at: int) -> Slopes:
        return [Slope(at, g[at])]

    return CellFormulas(terms, [gate_slopes, input_slopes])


def softmax_row(z: Operand, row: tuple[int, ...]) -> tuple[LazyRow[Formula], Formula]:
    """Return a row's exponents, and S, the sum of their powers. The largest is subtracted only if it is extreme."""
    scores = z.array[row]
    largest = z[*row, int(scores.argmax())]
    if abs(largest.value) < EXTREME_SCORE:
        exponents = LazyRow(scores, lambda column: z[*row, column])
    else:
        exponents = LazyRow(scores.astype(float) - largest.value, lambda column: z[*row, column] - largest)
    powers = LazyRow(np.exp(exponents.values), lambda column: exp(exponents[column]))
    return exponents, total(powers).named("S")


def sigmoid_of(z: Formula) -> Formula:
    """Make the formula σ(z). Its value is worked out through tanh, which cannot overflow."""
    return call("σ", (1 + math.tanh(z.value / 2)) / 2, z)


def _elementwise(
    y: Operand, z: Operand, value: Callable[[Formula], Formula], slope: Callable[[Formula, Formula], Formula]
) -> CellFormulas:
    """Describe y = f(z), in which each cell reads only the one in its own place. `slope` is f′, given y and z."""

    def terms(*at: int) -> list[Formula]:
        return [value(z[at])]

    def slopes(*at: int) -> Slopes:
        return [Slope(at, slope(y[at], z[at]))]

    return CellFormulas(terms, [slopes])
