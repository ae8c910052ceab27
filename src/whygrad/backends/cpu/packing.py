"""This module does GEMM packing: it copies part of a factor into the layout in which a micro-kernel reads it.

A *micro-kernel* is the innermost loop of a matrix product. In c = a @ b, call the axis that is summed over k. A packed
factor is made of *cells* of four bytes, each of which holds one float32, or two bfloat16 or int16 from different places
along k, so packing also rounds the numbers to that format. There are two layouts:

- *Panels*, [panel, cells along k, panel width]. A panel is a few columns of `b`, or a few rows of `a`. What one step
  of the sum needs is contiguous, and the next step's follows it.
- *Rows*, [row, cells along k], which is `a` as it is usually stored.

For example, with a panel width of 64, a float32 `b` of [256, 128] becomes two panels: all 256 rows of b[:, :64], one
after another, and then those of b[:, 64:].

The work is done a *tile* at a time: 16 × 16 cells, which are transposed in registers if need be. Edges are padded
with zeros to whole tiles.

Numba compiles each `@kernel`, and inlines each `@helper`. An `@intrinsic` is a Numba function that writes LLVM code.
Its arguments are types, and its inner `emit` gets their values and writes the instructions (see `codegen.py`). A `View`
is a raw address with a row stride in bytes, and `code.at(address, (stride, count))` points to address + stride × count.
"""

import numpy as np
from llvmlite import ir
from numba import types

from whygrad.backends.cpu.codegen import F32, I32, Definition, Emitter, TypingContext, define
from whygrad.backends.cpu.compile import helper, intrinsic, kernel
from whygrad.backends.cpu.formats import (
    CELL_BYTES,
    FLOAT32,
    FLOAT32_TYPE,
    INT16_TYPE,
    NumberFormat,
    numbers_per_cell,
)
from whygrad.backends.cpu.memory import (
    CACHE_LINE_BYTES,
    FLOAT_BYTES,
    Address,
    Matrix,
    View,
    ceil_div,
    copy_padded,
    prefetch,
    view_at,
)

TILE_SIDE = 16  # so that a tile's row is one cache line
TILE_ROW_BYTES = TILE_SIDE * CELL_BYTES
TILE_BYTES = TILE_SIDE * TILE_ROW_BYTES

AS_ROWS = 0  # the panel width that asks `pack` for the layout in rows

_ROW_OF_CELLS = ir.VectorType(I32, TILE_SIDE)
_ROW_OF_FLOATS = ir.VectorType(F32, TILE_SIDE)
# Added to this, a float32 has no bits left for a fraction, so the lowest bits of the sum are the rounded number.
_ROUNDING_OFFSET = 1.5 * 2**23


@kernel
def pack(
    number_format: NumberFormat,
    to: Address,
    panel_width: int,
    matrix: Matrix,
    first: int,
    stop: int,
    k_first: int,
    k_count: int,
    k_runs_down: bool,
    edge: Address,
    gains: Address,
) -> None:
    """Pack part of a matrix into panels of that width, or `AS_ROWS`.

    The part is matrix[k_first : k_first + k_count, first:stop] if `k_runs_down`, and otherwise
    matrix[first:stop, k_first : k_first + k_count]. It is written to the address `to`. `edge` is scratch memory for one
    tile's floats. For int16, `gains` holds what each column (or otherwise, each row) is multiplied by before it is
    rounded.
    """
    k_per_tile = TILE_SIDE * numbers_per_cell(number_format)
    tiles_along_k = ceil_div(k_count, k_per_tile)
    tiles_across_k = ceil_div(stop - first, TILE_SIDE)
    packed_row_bytes = TILE_ROW_BYTES * tiles_along_k  # all the cells along k, for one row or column
    # The floats that make one tile, as they lie in the matrix.
    height = k_per_tile if k_runs_down else TILE_SIDE
    width = TILE_SIDE if k_runs_down else k_per_tile
    # The matrix is read along its rows, whichever way k runs. Below, `k_tile` counts tiles along k, and `across`
    # counts rows or columns from `first`, along the other axis.
    for tile_row in range(tiles_along_k if k_runs_down else tiles_across_k):
        for tile_column in range(tiles_across_k if k_runs_down else tiles_along_k):
            if k_runs_down:
                k_tile = tile_row
                across = tile_column * TILE_SIDE
                row = k_first + k_tile * k_per_tile
                column = first + across
            else:
                k_tile = tile_column
                across = tile_row * TILE_SIDE
                row = first + across
                column = k_first + k_tile * k_per_tile

            source = view_at(matrix, row, column)
            _prefetch_tile_below(source, height, width)
            if row + height > matrix.rows or column + width > matrix.columns:
                padded = View(edge, FLOAT_BYTES * width)
                copy_padded(padded, source, matrix.rows - row, matrix.columns - column, height, width)
                source = padded

            _pack_tile(
                number_format,
                to=_locate_tile(to, panel_width, packed_row_bytes, k_tile, across),
                source=source,
                # In 16 bits, a number shares its cell with the one that is `TILE_SIDE` places further along k.
                partner_offset=TILE_SIDE * source.row_stride if k_runs_down else TILE_ROW_BYTES,
                # k must run down in a panel, and across in rows. Transpose if it runs the other way in the matrix.
                transpose=k_runs_down != (panel_width != AS_ROWS),
                gains=gains + FLOAT_BYTES * (first + across),
                gain_per_column=k_runs_down,
            )


@helper
def pack_rows_into_panels(
    to: Address, panel_width: int, matrix: Matrix, first: int, stop: int, edge: Address
) -> None:
    """Pack matrix[first:stop] as float32, transposed, so that each of those rows becomes a column of a panel.

    All the matrix's columns are taken as k. Attention packs its queries in this way, and inference its weights.
    """
    pack(
        FLOAT32,
        to,
        panel_width,
        matrix,
        first,
        stop,
        0,
        matrix.columns,
        k_runs_down=False,
        edge=edge,
        gains=0,
    )


@helper
def transpose_tile(to: View, source: View) -> None:
    """Copy 16 × 16 floats, transposed."""
    _pack_tile(FLOAT32, to, source, partner_offset=0, transpose=True, gains=0, gain_per_column=False)


@helper
def _locate_tile(packed: Address, panel_width: int, packed_row_bytes: int, k_tile: int, across: int) -> View:
    """Return where a tile goes that is `k_tile` tiles along k, and `across` rows or columns along the other axis."""
    if panel_width == AS_ROWS:
        return View(packed + packed_row_bytes * across + TILE_ROW_BYTES * k_tile, packed_row_bytes)
    # This is `across % panel_width`, in unsigned 32 bits, where division is faster.
    in_panel = int(np.int64(np.uint32(across) % np.uint32(panel_width)))
    panel = packed + packed_row_bytes * (across - in_panel)
    row_stride = CELL_BYTES * panel_width
    return View(panel + row_stride * TILE_SIDE * k_tile + CELL_BYTES * in_panel, row_stride)


@helper
def _prefetch_tile_below(source: View, height: int, width: int) -> None:
    for i in range(height):
        for offset in range(0, FLOAT_BYTES * width, CACHE_LINE_BYTES):
            last_float = offset + CACHE_LINE_BYTES - FLOAT_BYTES
            prefetch(source.address + (height + i) * source.row_stride + last_float)


@intrinsic
def _pack_tile(
    typing: TypingContext,
    number_format: types.Type,
    to: types.Type,
    source: types.Type,
    partner_offset: types.Type,
    transpose: types.Type,
    gains: types.Type,
    gain_per_column: types.Type,
) -> Definition:
    """Fill the tile at the view `to` from the floats at the view `source`, and transpose it if asked to.

    In a format of 16 bits, each number shares its cell with the one `partner_offset` bytes on. For int16, each is
    first multiplied by one of the 16 floats at `gains`: that of its column, or else that of its row.
    """

    def emit(
        code: Emitter,
        _: ir.Value,
        to: ir.Value,
        source: ir.Value,
        partner_offset: ir.Value,
        transpose: ir.Value,
        gains: ir.Value,
        gain_per_column: ir.Value,
    ) -> None:
        to_address, to_stride = code.unpack(to)
        source_address, source_stride = code.unpack(source)

        def read_cells(i: int) -> ir.Value:
            """Read row i of the source, rounded to the format."""
            row = code.at(source_address, (source_stride, i))
            if number_format == FLOAT32_TYPE:
                return code.read(_ROW_OF_CELLS, row)
            partners = code.at(row, (partner_offset, 1))
            if number_format == INT16_TYPE:
                row_gain = code.broadcast(code.read(F32, code.at(gains, (FLOAT_BYTES, i))), TILE_SIDE)
                gain = code.select(gain_per_column, code.read(_ROW_OF_FLOATS, code.at(gains)), row_gain)
                return _round_to_int16(code, row, partners, gain)
            return _round_to_bfloat16(code, row, partners)

        with code.if_else(transpose) as (if_transposed, otherwise):
            with otherwise:
                for i in range(TILE_SIDE):
                    code.write(read_cells(i), code.at(to_address, (to_stride, i)))
            with if_transposed:
                rows = _transpose(code, [read_cells(i) for i in range(TILE_SIDE)])
                for i, row in enumerate(rows):
                    code.write(row, code.at(to_address, (to_stride, i)))

    signature = types.none(number_format, to, source, types.intp, types.boolean, types.intp, types.boolean)
    return define(signature, emit)


def _round_to_bfloat16(code: Emitter, low: ir.Value, high: ir.Value) -> ir.Value:
    """Round the 16 floats at each of two pointers to bfloat16, and return them as the two halves of 16 cells."""
    # Adding half of the last place that is kept, and then cutting off, rounds to the nearest.
    half_place = _ROW_OF_CELLS(0x8000)  # Calling an LLVM type makes a constant, here in every lane.
    low_bits = code.add(code.read(_ROW_OF_CELLS, low), half_place)
    high_bits = code.add(code.read(_ROW_OF_CELLS, high), half_place)
    # A bfloat16 is a float32's upper 16 bits, and −0x10000 is the mask 0xFFFF0000.
    return code.or_(code.lshr(low_bits, _ROW_OF_CELLS(16)), code.and_(high_bits, _ROW_OF_CELLS(-0x10000)))


def _round_to_int16(code: Emitter, low: ir.Value, high: ir.Value, gain: ir.Value) -> ir.Value:
    """Scale and round the 16 floats at each of two pointers, and return them as the two halves of 16 cells."""

    def rounded(pointer: ir.Value) -> ir.Value:
        shifted = code.multiply_add(
            code.read(_ROW_OF_FLOATS, pointer), gain, _ROW_OF_FLOATS(_ROUNDING_OFFSET)
        )
        return code.bitcast(shifted, _ROW_OF_CELLS)

    return code.or_(
        code.and_(rounded(low), _ROW_OF_CELLS(0xFFFF)), code.shl(rounded(high), _ROW_OF_CELLS(16))
    )


def _transpose(code: Emitter, rows: list[ir.Value]) -> list[ir.Value]:
    """Transpose 16 vectors of 16 lanes, by four perfect shuffles. Each interleaves row i with row i + 8."""
    half = TILE_SIDE // 2
    # A shuffle numbers the lanes of its first vector 0 to 15, and those of its second 16 to 31.
    first_halves = [n // 2 + TILE_SIDE * (n % 2) for n in range(TILE_SIDE)]  # 0, 16, 1, 17, …
    second_halves = [lane + half for lane in first_halves]  # 8, 24, 9, 25, …
    for _ in range(4):
        shuffled = []
        for i in range(half):
            shuffled.append(code.shuffle_vector(rows[i], rows[i + half], _ROW_OF_CELLS(first_halves)))
            shuffled.append(code.shuffle_vector(rows[i], rows[i + half], _ROW_OF_CELLS(second_halves)))
        rows = shuffled
    return rows
