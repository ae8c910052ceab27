"""This module has the general matrix product (GEMM) that the training kernels share.

It works in float32, or with its factors rounded to bfloat16 or int16. Training does not notice that rounding, and a
processor with instructions for it is several times as fast. The product c = a @ b is cut to suit the caches, much as
in GotoBLAS and BLIS. From the outermost loop to the innermost:

1. The axis that is summed over, k, is cut into *slices*. Each slice adds its product into `c`.
2. A *block* of the columns of `b` is *packed* (`packing.py`): copied into *panels* of a few columns each, in the order
   in which they will be read. The block stays in the cache.
3. The rows of `a` are cut into *strips*, and each strip in turn is multiplied by the block.
4. A micro-kernel (`microkernel.py` or `amx.py`) multiplies a few rows of the strip by one panel, in registers.

For example, with AVX-512 and float32, [200, 512] @ [512, 1024] has two slices of 256, two blocks of 512 columns (each
eight panels of 64), and strips of 96, 96 and 8 rows. The micro-kernel makes 6 × 64 results at a time.

All matrices are float32 and C-contiguous. A packed one is made of *cells* of four bytes, each one float32 or two 16-bit
numbers, and a *tile* is 16 × 16 cells. A `Matrix` is a raw address with a shape, and a `View` is an address with a row
stride in bytes. AMX is Intel's unit for multiplying whole tiles. `ops` is the CPU back end, and `keep_alive` stops an
array from being freed while its address is in use. Numba compiles each `@kernel`, and inlines each `@helper`.
"""

from typing import NamedTuple

import numpy as np

from whygrad.backends.cpu import amx, int16, microkernel
from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.formats import (
    BFLOAT16,
    CELL_BYTES,
    FLOAT32,
    INT16,
    NumberFormat,
    is_format,
    numbers_per_cell,
)
from whygrad.backends.cpu.memory import (
    CACHE_LINE_BYTES,
    FLOAT_BYTES,
    Address,
    Matrix,
    View,
    address_of,
    aligned_address,
    as_matrix,
    ceil_div,
    copy_padded,
    equal_block_size,
    fill_zeros,
    keep_alive,
    prefetch,
    view_at,
)
from whygrad.backends.cpu.microkernel import MICRO_ROWS, PANEL_LANES, PANEL_WIDTH, LeftFactor, Scales
from whygrad.backends.cpu.packing import AS_ROWS, TILE_BYTES, TILE_SIDE, pack, transpose_tile
from whygrad.backends.cpu.processor import HAS_AMX, HAS_AVX2
from whygrad.backends.cpu.simd import use_widest_registers
from whygrad.core.arrays import Array
from whygrad.ops import Ops

if not HAS_AVX2:  # Our loops are tuned for AVX2. Without it, and above all on a Mac, SciPy's BLAS is faster.
    from whygrad.backends.cpu import blas

# Values for `gemm`'s arguments `transpose_a`, `transpose_b` and `floor`.
AS_IS = np.bool_(False)
TRANSPOSED = np.bool_(True)
NO_FLOOR = np.float32(-np.inf)

# Weights with at most this number of rows or of columns stay in float32: rounding would take more time than it saves.
MAX_UNROUNDED_SIDE = 32
# A float32 dense layer with at most this number of input rows, as in one sentence's beam search, is not packed.
MAX_ROWS_WITHOUT_PACKING = 5

# The sizes of a slice, a block and a strip. A tile takes 1 KB.
MAX_SLICE_TILES = 16  # a slice's length along k, in tiles
MAX_BLOCK_TILES = 512  # the tiles of `b` that are packed at once
STRIP_ROWS = 96

# The scratch memory holds a row of zeros, a padded copy of a matrix's edge, a packed strip and a packed block, at
# these offsets in bytes.
_EDGE_OFFSET = TILE_BYTES
_STRIP_OFFSET = 8 * TILE_BYTES
_BLOCK_OFFSET = _STRIP_OFFSET + STRIP_ROWS // TILE_SIDE * MAX_SLICE_TILES * TILE_BYTES
# The extra tile leaves room to align the memory.
_SCRATCH_FLOATS = (_BLOCK_OFFSET + (MAX_BLOCK_TILES + 1) * TILE_BYTES) // FLOAT_BYTES


class _Plan(NamedTuple):
    """A plan says how one product is cut up, and where its scratch memory is."""

    micro_rows: int  # the rows of `c` that the micro-kernel makes at once
    panel_width: int  # the columns of `c` that it makes at once
    slice_length: int
    block_width: int
    zeros: Address
    edge: Address  # for a padded copy of what does not fill a tile or a panel
    packed_strip: Address
    packed_block: Address
    # For int16, each row of `a` and each column of `b` is multiplied by its *gain* before it is rounded. Its *scale* is
    # the inverse, which turns the integer sums back into floats.
    a_gains: Address
    a_scales: Address
    b_gains: Address
    b_scales: Address


class _Slice(NamedTuple):
    """A slice is a stretch of k, the axis that is summed over."""

    first: int
    length: int
    padded_cells: int  # its length in cells, rounded up to whole tiles
    start: Matrix  # what its product is added to
    floor: np.float32  # the least value of the result. It is `NO_FLOOR` for every slice but the last.


def choose_format(ops: Ops, weight: Array) -> NumberFormat:
    """Return the format to round to in products with these weights: the back end's, or float32 if they are narrow."""
    return ops.number_format if min(weight.shape[-2:]) > MAX_UNROUNDED_SIDE else FLOAT32


@kernel
def gemm(
    number_format: NumberFormat,
    c: Array,
    start: Array,
    floor: np.float32,
    a: Array,
    transpose_a: bool,
    b: Array,
    transpose_b: bool,
) -> None:
    """Set c = max(floor, start + a @ b), where `a` and `b` are each taken `AS_IS` or `TRANSPOSED`.

    `start` is c itself, or one row that is added to every row, or has no rows (as `c[:0]`) to start from zero. So a
    bias, a ReLU, or the sum into a gradient, is fused into the product, and costs no pass over memory of its own.
    """
    is_dense_layer = len(start) == 1 and transpose_b and not transpose_a  # bias + x Wᵀ
    if is_format(number_format, FLOAT32) and len(c) <= MAX_ROWS_WITHOUT_PACKING and is_dense_layer:
        dense_by_dot_products(c, start[0], floor, a, b)
    elif not HAS_AVX2:
        blas.gemm(c, start, floor, a, transpose_a, b, transpose_b)
    else:
        _blocked_gemm(
            number_format,
            as_matrix(c),
            as_matrix(start),
            floor,
            as_matrix(a),
            transpose_a,
            as_matrix(b),
            transpose_b,
            upper_only=False,
        )


@kernel
def symmetric_gemm(
    number_format: NumberFormat, c: Array, a: Array, transpose_a: bool, b: Array, transpose_b: bool
) -> None:
    """Set c = a @ b, where that is known to be symmetric. The upper half is worked out, and then mirrored."""
    result = as_matrix(c)
    if not HAS_AVX2 or result.rows % TILE_SIDE:  # Mirroring needs our own loops, and whole tiles.
        gemm(number_format, c, c[:0], NO_FLOOR, a, transpose_a, b, transpose_b)
        return
    _blocked_gemm(
        number_format,
        result,
        as_matrix(c[:0]),
        NO_FLOOR,
        as_matrix(a),
        transpose_a,
        as_matrix(b),
        transpose_b,
        upper_only=True,
    )
    for i in range(0, result.rows, TILE_SIDE):
        for j in range(0, i, TILE_SIDE):
            transpose_tile(view_at(result, i, j), view_at(result, j, i))


@kernel
def dense_by_dot_products(y: Array, bias: Array, floor: np.float32, x: Array, weight: Array) -> None:
    """Set y = max(floor, x Wᵀ + b) with no packing, which for a few rows would take longer than the arithmetic."""
    use_widest_registers()
    for n in range(len(weight)):
        for t in range(len(x)):
            total = np.float32(0)
            for i in range(x.shape[1]):
                total += x[t, i] * weight[n, i]
            total += bias[n]
            y[t, n] = floor if total < floor else total


@kernel
def _blocked_gemm(
    number_format: NumberFormat,
    c: Matrix,
    start: Matrix,
    floor: np.float32,
    a: Matrix,
    transpose_a: bool,
    b: Matrix,
    transpose_b: bool,
    upper_only: bool,
) -> None:
    """Run the loops that the module's docstring lists. `upper_only` skips the panels to the left of the diagonal."""
    inner = a.rows if transpose_a else a.columns  # the length of k
    is_int16 = is_format(number_format, INT16)
    scratch = np.empty(_SCRATCH_FLOATS, np.float32)
    # For int16, the four rows of `scaling` are the gains and the scales of `a`, and then those of `b` (see `_Plan`).
    scaling = np.zeros((4, max(c.rows, c.columns) + PANEL_WIDTH if is_int16 else 0), np.float32)
    plan = _make_plan(number_format, inner, c.columns, scratch, scaling)
    # Make one row of zeros, as wide as either micro-kernel's panel.
    fill_zeros(View(plan.zeros, 0), 1, max(PANEL_WIDTH, amx.BLOCK_SIDE))
    if is_int16:
        int16.fit_scales(scaling[0], scaling[1], a, by_column=transpose_a)
        int16.fit_scales(scaling[2], scaling[3], b, by_column=not transpose_b)
    # `HAS_AMX` is a constant. Testing it here too lets Numba drop the branch on a processor without AMX.
    if HAS_AMX and _uses_amx(number_format):
        amx.configure(amx.TILE_CONFIG.ctypes.data)

    for k_first in range(0, max(1, inner), plan.slice_length):  # Even with an empty k, `c` must be written.
        k_count = min(plan.slice_length, inner - k_first)
        k_slice = _Slice(
            first=k_first,
            length=k_count,
            padded_cells=ceil_div(k_count, TILE_SIDE * numbers_per_cell(number_format)) * TILE_SIDE,
            start=c if k_first else start,  # A later slice adds to what the earlier ones left in `c`.
            floor=floor if k_first + k_count == inner else NO_FLOOR,
        )
        for left in range(0, c.columns, plan.block_width):
            right = min(c.columns, left + plan.block_width)
            pack(
                number_format,
                plan.packed_block,
                plan.panel_width,
                b,
                left,
                right,
                k_first,
                k_count,
                k_runs_down=not transpose_b,
                edge=plan.edge,
                gains=plan.b_gains,
            )
            for top in range(0, c.rows, STRIP_ROWS):
                bottom = min(c.rows, top + STRIP_ROWS)
                strip = _prepare_strip(number_format, plan, k_slice, a, transpose_a, top, bottom)
                _multiply_strip(number_format, plan, k_slice, c, strip, top, bottom, left, right, upper_only)
    keep_alive(scratch)
    keep_alive(scaling)


@helper
def _uses_amx(number_format: NumberFormat) -> bool:
    return HAS_AMX and is_format(number_format, BFLOAT16)


@helper
def _make_plan(
    number_format: NumberFormat, inner: int, columns: int, scratch: Array, scaling: Array
) -> _Plan:
    """Cut k into equal slices, and the columns into equal blocks, as large as the scratch memory allows."""
    by_amx = _uses_amx(number_format)
    panel_width = amx.BLOCK_SIDE if by_amx else PANEL_WIDTH
    k_per_tile = TILE_SIDE * numbers_per_cell(number_format)
    slice_tiles = equal_block_size(ceil_div(inner, k_per_tile), MAX_SLICE_TILES)
    # A panel takes slice_tiles × panel_width / TILE_SIDE tiles.
    max_panels = MAX_BLOCK_TILES * TILE_SIDE // (slice_tiles * panel_width)
    memory = aligned_address(scratch)
    return _Plan(
        micro_rows=amx.BLOCK_SIDE if by_amx else MICRO_ROWS,
        panel_width=panel_width,
        slice_length=k_per_tile * slice_tiles,
        block_width=panel_width * equal_block_size(ceil_div(columns, panel_width), max_panels),
        zeros=memory,
        edge=memory + _EDGE_OFFSET,
        packed_strip=memory + _STRIP_OFFSET,
        packed_block=memory + _BLOCK_OFFSET,
        a_gains=address_of(scaling),
        a_scales=address_of(scaling[1:]),
        b_gains=address_of(scaling[2:]),
        b_scales=address_of(scaling[3:]),
    )


@helper
def _prepare_strip(
    number_format: NumberFormat,
    plan: _Plan,
    k_slice: _Slice,
    a: Matrix,
    transpose_a: bool,
    top: int,
    bottom: int,
) -> LeftFactor:
    """Return the left factor's rows from `top` to `bottom` as the micro-kernel reads them, packed if need be."""
    if transpose_a and not _uses_amx(number_format):
        # The strip's rows are columns of the stored matrix. Packed as one panel, they keep that order, and so need no
        # transposing. AMX cannot read such a panel. `layout` is what `pack` takes: a panel's width, or `AS_ROWS`.
        layout = STRIP_ROWS
        strip = LeftFactor(plan.packed_strip, row_stride=CELL_BYTES, cell_stride=CELL_BYTES * STRIP_ROWS)
    elif is_format(number_format, FLOAT32):  # There is nothing to round, so `a` is read where it lies.
        in_place = view_at(a, top, k_slice.first)
        return LeftFactor(in_place.address, in_place.row_stride, cell_stride=CELL_BYTES)
    else:
        layout = AS_ROWS
        strip = LeftFactor(plan.packed_strip, CELL_BYTES * k_slice.padded_cells, cell_stride=CELL_BYTES)
    pack(
        number_format,
        plan.packed_strip,
        layout,
        a,
        top,
        bottom,
        k_slice.first,
        k_slice.length,
        k_runs_down=transpose_a,
        edge=plan.edge,
        gains=plan.a_gains,
    )
    return strip


@helper
def _multiply_strip(
    number_format: NumberFormat,
    plan: _Plan,
    k_slice: _Slice,
    c: Matrix,
    strip: LeftFactor,
    top: int,
    bottom: int,
    left: int,
    right: int,
    upper_only: bool,
) -> None:
    """Make c[top:bottom, left:right] from a strip and the packed block, by one call of a micro-kernel after another."""
    by_amx = _uses_amx(number_format)
    # The number of cells that each sum is over. A float32 strip may be read in place, and so has no padding.
    depth = k_slice.length if is_format(number_format, FLOAT32) else k_slice.padded_cells
    start_stride = FLOAT_BYTES * c.columns if k_slice.start.rows > 1 else 0  # 0 repeats a single row.
    edge = View(plan.edge, FLOAT_BYTES * plan.panel_width)
    for row in range(top, bottom, plan.micro_rows):
        height = min(plan.micro_rows, bottom - row)
        a_rows = LeftFactor(
            strip.address + (row - top) * strip.row_stride, strip.row_stride, strip.cell_stride
        )
        # With `upper_only`, begin at the panel that the diagonal crosses in this row.
        first_column = max(left, row - row % plan.panel_width) if upper_only else left
        for column in range(first_column, right, plan.panel_width):
            width = min(plan.panel_width, right - column)
            panel_offset = CELL_BYTES * k_slice.padded_cells * (column - left)
            panel = View(plan.packed_block + panel_offset, CELL_BYTES * plan.panel_width)
            target = view_at(c, row, column)
            if k_slice.start.rows:
                start = View(k_slice.start.address + row * start_stride + FLOAT_BYTES * column, start_stride)
            else:  # A `start` with no rows means zero.
                start = View(plan.zeros, 0)

            # A micro-kernel writes a whole panel's width, and AMX's writes all `micro_rows` too. So at the edge of `c`
            # it works on a padded copy.
            is_edge = width < plan.panel_width or (by_amx and height < plan.micro_rows)
            result = target
            if is_edge:
                copy_padded(edge, start, height, width, plan.micro_rows, plan.panel_width)
                start = edge
                result = edge
            if HAS_AMX and by_amx:
                _prefetch_next_amx_block(c, row, column, left, right)
                amx.multiply(depth, result, start, k_slice.floor, a_rows, panel)
            else:
                scales = Scales(
                    plan.a_scales + FLOAT_BYTES * row, plan.b_scales + FLOAT_BYTES * column, plan.zeros
                )
                microkernel.multiply(
                    number_format,
                    PANEL_LANES,
                    height,
                    depth,
                    result,
                    start,
                    k_slice.floor,
                    a_rows,
                    panel,
                    scales,
                )
            if is_edge:
                copy_padded(target, edge, height, width, height, width)


@helper
def _prefetch_next_amx_block(c: Matrix, row: int, column: int, left: int, right: int) -> None:
    """Prefetch the part of `c` that AMX will write after the one at this row and column."""
    if column + amx.BLOCK_SIDE < right:
        block = view_at(c, row, column + amx.BLOCK_SIDE)
    else:
        block = view_at(c, row + amx.BLOCK_SIDE, left)
    # A row of that part is two cache lines long. Each line is asked for by the address of its last float.
    for i in range(amx.BLOCK_SIDE):
        first_line_end = block.address + block.row_stride * i + CACHE_LINE_BYTES - FLOAT_BYTES
        prefetch(first_line_end)
        prefetch(first_line_end + CACHE_LINE_BYTES)
