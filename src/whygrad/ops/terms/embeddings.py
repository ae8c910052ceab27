"""This module writes the formulas that `whygrad explain` shows for embeddings and position encodings.

A function that has the name of an operation in `whygrad.ops` describes that operation, one *cell* (one number of an
array) at a time. It takes the operation's output and then its arguments, with each array of floats as an `Operand`.
Indexing one, as in `x[0, 3]`, gives a `Formula`: a number that remembers its arithmetic, and is shown under the
argument's name. The function returns a `CellFormulas`, whose functions take the indices of a cell:

- `terms` lists the formulas that add up to a cell of the output.
- `derivatives` has a function for each operand that has a gradient. Each lists the output cells that a cell of its
  operand *reaches* (affects), with the partial derivative of each.

The index t is a token's row. E is an embedding table, with a row of D numbers for each id.
`call(name, value, *arguments)` makes a formula that is shown as name(arguments), and has the value given.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from whygrad.core.arrays import Array
from whygrad.ops.terms.formula import (
    ONE,
    TWO,
    CellFormulas,
    Derivative,
    Derivatives,
    Formula,
    Operand,
    call,
    constant,
    root,
)

SINUSOID_BASE = 10000  # as in `ops.embedding.sinusoids`


def embed(y: Operand, ids: Array, E: Operand) -> CellFormulas:
    """y[t] = E[ids[t]] √D, so a row of the table reaches every use of its token."""
    scale = root(constant("D", E.shape[1]))

    def terms(t: int, column: int) -> list[Formula]:
        return [E[int(ids[t]), column] * scale]

    def table_derivatives(token: int, column: int) -> Derivatives:
        return [Derivative(output_at=(int(t), column), formula=scale) for t in np.flatnonzero(ids == token)]

    return CellFormulas(terms=terms, derivatives=[table_derivatives])


def look_up(y: Operand, ids: Array, E: Operand) -> CellFormulas:
    """y[t] = E[ids[t]], so a row of the table reaches every output row that has its id."""

    def terms(t: int, column: int) -> list[Formula]:
        return [E[int(ids[t]), column]]

    def table_derivatives(row: int, column: int) -> Derivatives:
        return [Derivative(output_at=(int(t), column), formula=ONE) for t in np.flatnonzero(ids == row)]

    return CellFormulas(terms=terms, derivatives=[table_derivatives])


def sinusoids(y: Operand, positions: Array, width: int, layout: str, dtype: object) -> CellFormulas:
    """Each cell is the sine or the cosine of its position's angle. No operand has a gradient.

    With the layout "alternating", sines and cosines take turns. Otherwise all the sines come first. `dtype` is
    unused, and is here because the arguments must match the operation's.
    """

    def terms(t: int, column: int) -> list[Formula]:
        if layout == "alternating":
            pair, is_cosine = divmod(column, 2)
        else:
            is_cosine, pair = divmod(column, width // 2)
        angle = _angle(positions[t], pair, constant("D", width), SINUSOID_BASE)
        return [_wave(math.cos if is_cosine else math.sin, angle)]

    return CellFormulas(terms=terms, derivatives=[])


class _Rotation(NamedTuple):
    """How RoPE makes one cell: cosine × its own column + sine × its partner's."""

    partner: int  # the other column of the pair
    cosine: Formula
    sine: Formula  # sin θ or −sin θ, whichever multiplies the partner in this cell


def rotate(y: Operand, x: Operand, positions: Array, head_width: int, base: float) -> CellFormulas:
    """RoPE: in each head, a column of the first half and its partner in the second are rotated together.

    In a head of width 8, columns 1 and 5 are the pair (a, b), and become a cos θ − b sin θ and b cos θ + a sin θ.
    """
    half = head_width // 2

    def rotation_of(t: int, column: int) -> _Rotation:
        is_in_second_half, pair = divmod(column % head_width, half)
        angle = _angle(positions[t], pair, constant("d", head_width), base).named(f"θ_{{{t},{pair}}}")
        cosine = _wave(math.cos, angle)
        sine = _wave(math.sin, angle)
        if is_in_second_half:
            return _Rotation(partner=column - half, cosine=cosine, sine=sine)
        return _Rotation(partner=column + half, cosine=cosine, sine=-sine)

    def terms(t: int, column: int) -> list[Formula]:
        rotation = rotation_of(t, column)
        return [rotation.cosine * x[t, column], rotation.sine * x[t, rotation.partner]]

    def derivatives(t: int, column: int) -> Derivatives:
        own = rotation_of(t, column)
        partners_rotation = rotation_of(t, own.partner)
        return [
            Derivative(output_at=(t, column), formula=own.cosine),
            Derivative(output_at=(t, own.partner), formula=partners_rotation.sine),
        ]

    return CellFormulas(terms=terms, derivatives=[derivatives])


def _angle(position: int, pair: int, width: Formula, base: float) -> Formula:
    """Make the formula position / base^(2 i / width), where i is the number of the pair of columns."""
    exponent = TWO * constant("i", pair) / width
    power = call("^", base**exponent.value, Formula(float(base)), exponent)
    return constant("pos", position) / power


def _wave(function: Callable[[float], float], angle: Formula) -> Formula:
    """Make the formula sin(angle) or cos(angle)."""
    return call(function.__name__, function(angle.value), angle)
