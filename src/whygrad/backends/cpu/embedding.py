"""This module has fast CPU versions of token embeddings, sinusoidal positions and rotary positions (RoPE).

An embedding's gradient is added by a compiled loop, since NumPy's `add.at` is slow. Sines and cosines are read from
tables with a row for each position, which are filled once by the *reference*, the plain NumPy version in
`ops.embedding`.

An operation returns its output and `backward`, which takes dy = ∂loss/∂y, adds into the parameters' gradients, and
returns the inputs'. Numba compiles each `@kernel`. `lanes(n)` is a SIMD vector's length as a compile-time constant,
`load(array, row, column, lanes)` reads a vector, and `add_scaled(a, factor, b)` is a + factor × b.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from whygrad.backends.cpu.compile import kernel
from whygrad.backends.cpu.simd import Lanes, add_scaled, lanes, load, multiply, store
from whygrad.core.arrays import Array, Backward
from whygrad.ops import embedding as reference


def embed(ids: Array, table: Array) -> tuple[Array, Backward]:
    """Return table[ids] × √width."""
    y, _ = reference.embed(ids, table)

    def backward(dy: Array, dtable: Array) -> None:
        _scatter_add(dtable, ids, dy, np.float32(math.sqrt(table.shape[1])))

    return y, backward


def look_up(ids: Array, table: Array) -> tuple[Array, Backward]:
    """Return table[ids]."""

    def backward(dy: Array, dtable: Array) -> None:
        _scatter_add(dtable, ids, dy, np.float32(1))

    return table[ids], backward


def rotate(x: Array, positions: Array, head_width: int, base: float) -> tuple[Array, Backward]:
    """Apply RoPE to each head of x. The backward pass is the same rotation in the other direction."""
    table = rope_table(_max_position(positions), head_width, base)
    half_head = lanes(head_width // 2)
    y = np.empty_like(x)
    _rotate(y, x, positions, table, np.float32(1), half_head)

    def backward(dy: Array) -> Array:
        dx = np.empty_like(dy)
        _rotate(dx, dy, positions, table, np.float32(-1), half_head)
        return dx

    return y, backward


def sinusoids(positions: Array, width: int, layout: str, dtype: DTypeLike) -> tuple[Array, Backward]:
    """Return each position's sinusoidal encoding, in float32 whatever `dtype` is. There is no gradient.

    `layout` says whether the sines and the cosines alternate, or fill one half of the width each.
    """
    table = sinusoid_table(_max_position(positions), width, layout)
    return table[positions], lambda dy: None


def rope_table(max_position: int, head_width: int, base: float) -> Array:
    """Return [positions, head_width]: each position's cosines and then its sines, up to `max_position` at least."""
    return _make_rope_table(_table_length(max_position), head_width, base)


def sinusoid_table(max_position: int, width: int, layout: str) -> Array:
    """Return [positions, width]: each position's sinusoidal encoding, up to `max_position` at least."""
    return _make_sinusoid_table(_table_length(max_position), width, layout)


def _table_length(max_position: int) -> int:
    """Round up to a power of two, so that only a few tables are ever made."""
    return 1 << max_position.bit_length()


@cache
def _make_rope_table(length: int, head_width: int, base: float) -> Array:
    """Fill the table by rotating the point (1, 0), which gives the cosine and the sine of each angle."""
    points = np.zeros((length, head_width), np.float32)
    points[:, : head_width // 2] = 1
    table, _ = reference.rotate(points, np.arange(length), head_width, base)
    return table


@cache
def _make_sinusoid_table(length: int, width: int, layout: str) -> Array:
    table, _ = reference.sinusoids(np.arange(length), width, layout, np.float32)
    return table


@kernel
def _scatter_add(dtable: Array, ids: Array, dy: Array, scale: np.float32) -> None:
    """Do dtable[ids] += scale × dy, where an id that occurs twice gets the sum of both rows of dy."""
    for t in range(len(ids)):
        row = ids[t]
        for c in range(dy.shape[1]):
            dtable[row, c] += scale * dy[t, c]


@kernel
def _max_position(positions: Array) -> int:
    return positions.max() if len(positions) else 0


@kernel
def _rotate(
    y: Array, x: Array, positions: Array, table: Array, direction: np.float32, half_head: Lanes
) -> None:
    """Turn each pair (a, b) by its angle, where a and b are the two halves of a head, and each is one SIMD vector.

    `direction` is 1, or −1 to turn the other way.
    """
    half = len(half_head)
    for t in range(len(x)):
        cos = load(table, positions[t], 0, half_head)
        sin = load(table, positions[t], half, half_head)
        for first in range(0, x.shape[1], 2 * half):
            a = load(x, t, first, half_head)
            b = load(x, t, first + half, half_head)
            store(y, t, first, add_scaled(multiply(a, cos), -direction, multiply(b, sin)))
            store(y, t, first + half, add_scaled(multiply(b, cos), direction, multiply(a, sin)))
