"""Dense layers whose weights no longer change, and so are packed once: as they are, or rounded to int8.

In int8, each neuron's weights and each row of inputs have a scale of their own, which takes the largest to 127.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import carray, float32

from whygrad.backends.cpu import tiles
from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.exp import largest_size
from whygrad.backends.cpu.products import COLUMNS, aligned, laid, pack
from whygrad.backends.cpu.shared import floats_at
from whygrad.backends.cpu.tiles import FLOAT32, INT8, INT8_TWICE, SIDE, WIDE, ZERO
from whygrad.backends.cpu.vectors import use_widest
from whygrad.core.arrays import Array

ROWS = 96  # that go past the weights together
SPARE = ROWS * WIDE + SIDE  # floats, for a last panel that is not full


class Packed(NamedTuple):
    """A panel holds WIDE neurons: a line of their biases, of their scales and of their first sums; then the weights."""

    weight: Array  # that it was made from
    panels: Array
    terms: int  # rows of int8 for each row of inputs; 0 in float32


def packed_from(weight: Array, bias: Array, terms: int) -> Packed:
    (neurons, inputs), count = weight.shape, -(-len(weight) // WIDE)
    heads, cells = np.zeros((3, count * WIDE), np.float32), np.ascontiguousarray(weight, np.float32)
    heads[0, :neurons] = bias
    if terms:
        whole = np.zeros((neurons, -(-inputs // 4) * 4), np.int8)
        round_rows(whole, heads[1], cells, 1, 0)
        heads[2, :neurons].view(np.int32)[:] = -ZERO * whole.sum(axis=1, dtype=np.int32)
        cells = whole.view(np.float32)
    room = np.empty(count * panel_size(inputs, terms) // 4 + SIDE, np.float32)
    panels = room[-room.ctypes.data % 64 // 4 :][: len(room) - SIDE].reshape(count, -1, WIDE)
    panels[-1], panels[:, :3] = 0, heads.reshape(3, count, WIDE).swapaxes(0, 1)
    _fill(panels, cells)
    return Packed(weight, panels, terms)


@kernel
def panel_size(inputs: int, terms: int) -> int:
    """In bytes."""
    return 4 * WIDE * (3 + -(-inputs // (4 * SIDE if terms else SIDE)) * SIDE)


@kernel
def _fill(panels: Array, cells: Array) -> None:
    spare = np.empty(SPARE, np.float32)
    for n in range(len(panels)):
        to, last = np.int64(panels[n, 3:].ctypes.data), min(len(cells), WIDE * (n + 1))
        pack(FLOAT32, to, WIDE, laid(cells), WIDE * n, last, 0, cells.shape[1], False, aligned(spare), 0)
    spare[0] = 0  # It must live until here.


@kernel
def round_rows(whole: Array, scales: Array, x: Array, terms: int, zero: int) -> None:
    """A second term holds what the first has lost, in steps 254 times as fine."""
    use_widest()
    for t in range(len(x)):
        scale = largest_size(x[t]) / float32(127) + float32(1e-30)
        inverse, scales[terms * t] = float32(1) / scale, scale
        for c in range(x.shape[1]):
            whole[terms * t, c] = np.int32(np.rint(x[t, c] * inverse)) + np.int32(zero)
        if terms == 2:
            scales[2 * t + 1] = scale / float32(254)
            for c in range(x.shape[1]):
                lost = x[t, c] * inverse - np.rint(x[t, c] * inverse)
                whole[2 * t + 1, c] = np.int32(np.rint(float32(254) * lost)) + np.int32(zero)


@kernel
def through_panel(
    y: int, neurons: int, x: int, inputs: int, scales: int, rows: int, panels: int, n: int, terms: int, floor: Any,
    spare: int,
) -> None:  # fmt: skip
    """Panel n's columns of y, for at most ROWS rows. In int8, x and `scales` are what `round_rows` has made."""
    head, depth, width = (
        panels + n * panel_size(inputs, terms),
        -(-inputs // 4) if terms else inputs,
        neurons - WIDE * n,
    )
    here, a, b = (y + 4 * WIDE * n, 4 * neurons), (x, 4 * depth, 4), (head + 12 * WIDE, 4 * WIDE)
    to, whole = here if width >= WIDE else (spare, 4 * WIDE), (scales, head + 4 * WIDE, head + 8 * WIDE)
    if terms == 0:
        tiles.multiply(FLOAT32, COLUMNS, rows, depth, to, (head, 0), floor, a, b, ())
    elif terms == 1:
        tiles.multiply(INT8, COLUMNS, rows, depth, to, (head, 0), floor, a, b, whole)
    else:
        tiles.multiply(INT8_TWICE, COLUMNS, rows, depth, to, (head, 0), floor, a, b, whole)
    if width < WIDE:
        tiles.copy(here, to, rows, width, rows, width)


@kernel
def product(y: Array, x: Array, panels: Array, terms: int, floor: Any) -> None:
    """y = max(floor, x Wᵀ + b)"""
    neurons, inputs, spare = y.shape[1], x.shape[1], np.empty(SPARE + 2 * ROWS, np.float32)
    whole, scales = np.zeros((terms * min(ROWS, len(x)), -(-inputs // 4) * 4), np.int8), spare[SPARE:]
    for first in range(0, len(x), ROWS):
        rows = x[first : first + ROWS]
        if terms:
            round_rows(whole, scales, rows, terms, ZERO)
        to, given = address(y[first:]), address(whole) if terms else address(rows)
        for n in range(len(panels)):
            through_panel(
                to,
                neurons,
                given,
                inputs,
                address(scales),
                len(rows),
                address(panels),
                n,
                terms,
                floor,
                aligned(spare),
            )
    spare[0] = whole.size  # Both must live until here.


@helper
def address(array: Array) -> Any:
    return np.int64(array.ctypes.data)


@helper
def matrix_at(address: int, rows: int, columns: int) -> Any:
    return carray(floats_at(address), (rows, columns))
