"""This module runs dense layers for inference. Their weights no longer change, and so are packed only once.

It is a fast CPU version of `ops.dense.linear`, with no backward pass. To *pack* the weights is to copy them into
*panels*, each of which holds `PANEL_WIDTH` neurons in the order in which the GEMM micro-kernel (a matrix product's
innermost loop, in `microkernel.py`) reads them. A panel is a matrix with a column for each neuron, whose *cells* are
four bytes:

    row 0    the biases
    row 1    for int8, the scales of the weights
    row 2    for int8, the int32 that each sum starts from, which cancels the zero point of the inputs
    row 3…   the weights, one float32 or four int8 to a cell, padded with zeros to a multiple of 16 rows

The int8 quantisation is symmetric, and dynamic for the inputs: each neuron's weights and each row of inputs have a
scale of their own, by which their largest magnitude becomes 127. `int8_terms` says how many rows of int8 stand for a
row of inputs: 0 for float32, 1, or 2, where the second holds the rounding error of the first. For example, the row
[1.27, 0.504] has the scale 0.01 and becomes [127, 50]. A second term keeps the 0.4 that was rounded off, as [0, 102].

The *zero point* is added to quantised inputs on a processor that takes them as unsigned bytes. Numba compiles each
`@kernel`. A `View` is a raw address with a row stride in bytes, and `keep_alive` stops an array from being freed while
its address is in use.
"""

from typing import NamedTuple

import numpy as np
from numba import float32
from numba.extending import register_jitable

from whygrad.backends.cpu import microkernel
from whygrad.backends.cpu.compile import kernel
from whygrad.backends.cpu.fast_math import row_max_abs
from whygrad.backends.cpu.formats import CELL_BYTES, FLOAT32, INT8, INT8_TWO_TERMS
from whygrad.backends.cpu.memory import (
    CACHE_LINE_FLOATS,
    FLOAT_BYTES,
    Address,
    Matrix,
    View,
    address_of,
    align,
    aligned_address,
    as_matrix,
    ceil_div,
    copy_padded,
    keep_alive,
    view_at,
)
from whygrad.backends.cpu.microkernel import (
    INT8_ZERO_POINT,
    NO_SCALES,
    PANEL_LANES,
    PANEL_WIDTH,
    LeftFactor,
    Scales,
)
from whygrad.backends.cpu.packing import TILE_SIDE, pack_rows_into_panels
from whygrad.backends.cpu.simd import use_widest_registers
from whygrad.core.arrays import Array

BLOCK_ROWS = 96  # the number of input rows that are multiplied by a panel at once
# Scratch memory for a block's outputs from a last panel that is not full, with room to align it.
EDGE_FLOATS = BLOCK_ROWS * PANEL_WIDTH + CACHE_LINE_FLOATS

# The rows of a panel.
BIAS_ROW = 0
SCALE_ROW = 1
OFFSET_ROW = 2
HEADER_ROWS = 3
PANEL_ROW_BYTES = CELL_BYTES * PANEL_WIDTH

INT8_MAX = 127
SECOND_TERM_GAIN = 2 * INT8_MAX  # A rounding error is at most ½, which this factor scales to 127.
MIN_SCALE = 1e-30  # It keeps a row of zeros from being divided by zero.


class PackedLayer(NamedTuple):
    """This is a dense layer's weights and biases, packed into panels."""

    weight: Array  # the matrix that it was made from
    panels: Array  # [panels, rows, PANEL_WIDTH]
    int8_terms: int


def pack_layer(weight: Array, bias: Array, int8_terms: int) -> PackedLayer:
    """Pack a layer whose weights are [neurons, inputs]. Unless `int8_terms` is 0, they are quantised first."""
    neurons, inputs = weight.shape
    panel_count = ceil_div(neurons, PANEL_WIDTH)
    header = np.zeros((HEADER_ROWS, panel_count * PANEL_WIDTH), np.float32)
    header[BIAS_ROW, :neurons] = bias
    cells = np.ascontiguousarray(weight, np.float32)
    if int8_terms:
        quantised = np.zeros((neurons, int8_row_bytes(inputs)), np.int8)
        quantise_rows(quantised, header[SCALE_ROW], cells, terms=1, zero_point=0)
        offsets = header[OFFSET_ROW, :neurons].view(np.int32)
        offsets[:] = -INT8_ZERO_POINT * quantised.sum(axis=1, dtype=np.int32)
        cells = quantised.view(np.float32)  # Packing only moves cells, so it can take four int8 for a float.

    floats = panel_count * panel_bytes(inputs, int8_terms) // FLOAT_BYTES
    panels = empty_aligned(floats).reshape(panel_count, -1, PANEL_WIDTH)
    panels[-1] = 0  # The last may not be full.
    # Give each panel its own columns of the header.
    panels[:, :HEADER_ROWS] = header.reshape(HEADER_ROWS, panel_count, PANEL_WIDTH).swapaxes(0, 1)
    _pack_weights(panels, cells)
    return PackedLayer(weight, panels, int8_terms)


def empty_aligned(floats: int) -> Array:
    """Allocate an array of `floats` float32 numbers that starts at a cache line."""
    memory = np.empty(floats + CACHE_LINE_FLOATS, np.float32)
    address = memory.ctypes.data
    skipped = (align(address) - address) // FLOAT_BYTES
    return memory[skipped : skipped + floats]


@register_jitable
def int8_row_bytes(inputs: int) -> int:
    """Return the length of a row of int8, padded to whole cells."""
    return ceil_div(inputs, CELL_BYTES) * CELL_BYTES


@register_jitable
def count_cells(inputs: int, int8_terms: int) -> int:
    """Return how many cells a row of inputs, or a neuron's weights, take."""
    return ceil_div(inputs, CELL_BYTES) if int8_terms else inputs


@register_jitable
def panel_bytes(inputs: int, int8_terms: int) -> int:
    """Return the size of one panel, with its header and its padding."""
    weight_rows = ceil_div(count_cells(inputs, int8_terms), TILE_SIDE) * TILE_SIDE
    return PANEL_ROW_BYTES * (HEADER_ROWS + weight_rows)


@kernel
def _pack_weights(panels: Array, cells: Array) -> None:
    """Fill the rows under each panel's header from the weights, which are [neurons, cells]."""
    edge = np.empty(EDGE_FLOATS, np.float32)
    for n in range(len(panels)):
        to = address_of(panels[n, HEADER_ROWS:])
        stop = min(len(cells), PANEL_WIDTH * (n + 1))
        pack_rows_into_panels(to, PANEL_WIDTH, as_matrix(cells), PANEL_WIDTH * n, stop, aligned_address(edge))
    keep_alive(edge)


@kernel
def quantise_rows(quantised: Array, scales: Array, x: Array, terms: int, zero_point: int) -> None:
    """Round each row of x to one or two rows of int8, each with a scale: x ≈ Σ scale × (quantised − zero_point)."""
    use_widest_registers()
    for t in range(len(x)):
        scale = row_max_abs(x[t]) / float32(INT8_MAX) + float32(MIN_SCALE)
        inverse = float32(1) / scale
        scales[terms * t] = scale
        for c in range(x.shape[1]):
            quantised[terms * t, c] = np.int32(np.rint(x[t, c] * inverse)) + np.int32(zero_point)
        if terms == 2:
            scales[2 * t + 1] = scale / float32(SECOND_TERM_GAIN)
            for c in range(x.shape[1]):
                error = x[t, c] * inverse - np.rint(x[t, c] * inverse)
                rounded_error = np.int32(np.rint(float32(SECOND_TERM_GAIN) * error))
                quantised[2 * t + 1, c] = rounded_error + np.int32(zero_point)


@kernel
def apply_layer(y: Array, x: Array, panels: Array, int8_terms: int, floor: np.float32) -> None:
    """Set y = max(floor, x Wᵀ + b), where `panels` hold W and b. A `floor` of 0 is a ReLU, and −∞ is none."""
    inputs = x.shape[1]
    edge = np.empty(EDGE_FLOATS, np.float32)
    scales = np.empty(int8_terms * BLOCK_ROWS, np.float32)
    quantised = np.zeros((int8_terms * min(BLOCK_ROWS, len(x)), int8_row_bytes(inputs)), np.int8)
    for first in range(0, len(x), BLOCK_ROWS):
        rows = x[first : first + BLOCK_ROWS]
        if int8_terms:
            quantise_rows(quantised, scales, rows, int8_terms, INT8_ZERO_POINT)
        y_block = as_matrix(y[first : first + BLOCK_ROWS])
        x_block = address_of(quantised) if int8_terms else address_of(rows)
        for n in range(len(panels)):
            apply_panel(
                y_block,
                PANEL_WIDTH * n,
                x_block,
                address_of(scales),
                inputs,
                address_of(panels) + n * panel_bytes(inputs, int8_terms),
                int8_terms,
                floor,
                aligned_address(edge),
            )
    keep_alive(edge)
    keep_alive(scales)
    keep_alive(quantised)


@kernel
def apply_panel(
    y: Matrix,
    first_neuron: int,
    x: Address,
    x_scales: Address,
    inputs: int,
    panel: Address,
    int8_terms: int,
    floor: np.float32,
    edge: Address,
) -> None:
    """Fill one panel's columns of y, which has at most `BLOCK_ROWS` rows.

    In int8, `x` and `x_scales` are what `quantise_rows` has made. `edge` is scratch memory of `EDGE_FLOATS`.
    """
    depth = count_cells(inputs, int8_terms)
    a = LeftFactor(x, row_stride=CELL_BYTES * depth, cell_stride=CELL_BYTES)
    b = View(panel + HEADER_ROWS * PANEL_ROW_BYTES, PANEL_ROW_BYTES)
    bias = View(panel + BIAS_ROW * PANEL_ROW_BYTES, 0)  # A stride of 0 repeats it for every row.
    scales = Scales(x_scales, panel + SCALE_ROW * PANEL_ROW_BYTES, panel + OFFSET_ROW * PANEL_ROW_BYTES)

    # The micro-kernel sets c = max(floor, bias + a @ b). It always writes a whole panel's width, so if y has fewer
    # columns left, it writes to `edge`, and the columns that are needed are copied from there.
    target = view_at(y, 0, first_neuron)
    columns_left = y.columns - first_neuron
    c = target if columns_left >= PANEL_WIDTH else View(edge, PANEL_ROW_BYTES)
    if int8_terms == 0:
        microkernel.multiply(FLOAT32, PANEL_LANES, y.rows, depth, c, bias, floor, a, b, NO_SCALES)
    elif int8_terms == 1:
        microkernel.multiply(INT8, PANEL_LANES, y.rows, depth, c, bias, floor, a, b, scales)
    else:
        microkernel.multiply(INT8_TWO_TERMS, PANEL_LANES, y.rows, depth, c, bias, floor, a, b, scales)
    if columns_left < PANEL_WIDTH:
        copy_padded(target, c, y.rows, columns_left, y.rows, columns_left)
