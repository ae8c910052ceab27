"""This module writes the formulas that `whygrad explain` shows for the losses.

A function that has the name of an operation in `whygrad.ops` describes that operation, one *cell* (one number of an
array) at a time. It takes the operation's output and then its arguments, with each array of floats as an `Operand`.
Indexing one, as in `x[0, 3]`, gives a `Formula`: a number that remembers its arithmetic, and is shown under the
argument's name. The function returns a `CellFormulas`, whose functions take the indices of a cell:

- `terms` lists the formulas that add up to a cell of the output.
- `derivatives` has a function for each operand that has a gradient. Each lists the output cells that a cell of its
  operand *reaches* (affects), with the partial derivative of each.

The index t is a row, and n one of its outputs or classes. A `LazyRow` is a list of formulas that are made on demand.
`call(name, value, *arguments)` makes a formula that is shown as name(arguments), and has the value given.
`.named(symbol)` makes larger formulas show the symbol in place of a formula's parts.
"""

import math
from functools import cache

import numpy as np

from whygrad.core.arrays import Array
from whygrad.ops.terms.formula import (
    ONE,
    TWO,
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
from whygrad.ops.terms.neurons import sigmoid_of, softmax_row


def squared_error(loss: Operand, ŷ: Operand, y: Operand) -> CellFormulas:
    """loss = Σ (ŷ − y)², where ŷ is the prediction and y is the target."""

    def terms(t: int) -> list[Formula]:
        return [square(ŷ[t, n] - y[t, n]) for n in range(y.shape[1])]

    def derivatives(t: int, n: int) -> Derivatives:
        return [Derivative(output_at=(t,), formula=TWO * (ŷ[t, n] - y[t, n]))]

    return CellFormulas(terms=terms, derivatives=[derivatives])


def binary_cross_entropy(loss: Operand, z: Operand, y: Operand) -> CellFormulas:
    """loss = −Σ [y ln σ(z) + (1 − y) ln(1 − σ(z))], where z is a logit and y is the target."""

    def term(t: int, n: int) -> Formula:
        score = z[t, n]
        # The logarithms' values come from z, because σ(z) may have rounded to 0 or to 1.
        log_yes = call("ln", -np.logaddexp(0, -score.value), sigmoid_of(score))
        log_no = call("ln", -np.logaddexp(0, score.value), ONE - sigmoid_of(score))
        return -y[t, n] * log_yes - (ONE - y[t, n]) * log_no

    def terms(t: int) -> list[Formula]:
        return [term(t, n) for n in range(y.shape[1])]

    def derivatives(t: int, n: int) -> Derivatives:
        return [Derivative(output_at=(t,), formula=sigmoid_of(z[t, n]) - y[t, n])]

    return CellFormulas(terms=terms, derivatives=[derivatives])


def cross_entropy(loss: Operand, z: Operand, targets: Array, smoothing: float) -> CellFormulas:
    """loss = −(1 − ε) ln p − ε M, where p is the target's probability and M is the mean of every class's ln p.

    z holds the logits, V is the number of classes, and ε is the label smoothing.
    """
    epsilon = constant("ε", smoothing)
    classes = constant("V", z.shape[1])

    @cache
    def row(t: int) -> tuple[LazyRow[Formula], Formula]:
        """Return row t's exponents (its logits, perhaps shifted to avoid overflow), and Σ e^exponent."""
        return softmax_row(z, (t,))

    def terms(t: int) -> list[Formula]:
        exponents, denominator = row(t)
        log_denominator = call("ln", math.log(denominator.value), denominator)
        log_p = (exponents[targets[t]] - log_denominator).named("ln p")
        if not smoothing:
            return [-log_p]
        # The mean of every ln p is the mean exponent, Z / V, less the logarithm of the denominator.
        mean_log_p = (total(exponents).named("Z") / classes - log_denominator).named("M")
        return [-(ONE - epsilon) * log_p, -epsilon * mean_log_p]

    def derivatives(t: int, n: int) -> Derivatives:
        exponents, denominator = row(t)
        p = (exp(exponents[n]) / denominator).named("p")
        target_probability = Formula(float(n == targets[t]))
        if smoothing:
            target_probability = (ONE - epsilon) * target_probability + epsilon / classes
        return [Derivative(output_at=(t,), formula=p - target_probability)]

    return CellFormulas(terms=terms, derivatives=[derivatives])


def mean(L: Operand, loss: Operand, count: int) -> CellFormulas:
    """L = Σ loss / n, where n here is the number of rows or target tokens in the whole batch."""
    n = constant("n", count)

    def terms() -> list[Formula]:
        return [loss[t] / n for t in range(loss.shape[0])]

    def derivatives(t: int) -> Derivatives:
        return [Derivative(output_at=(), formula=ONE / n)]

    return CellFormulas(terms=terms, derivatives=[derivatives])
