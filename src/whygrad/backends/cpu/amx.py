"""This module has the GEMM micro-kernel for AMX, Intel's Advanced Matrix Extensions, in bfloat16.

A *micro-kernel* is the innermost loop of a matrix product, which makes one small block of the result in registers. AMX
has eight registers, tmm0 to tmm7, each of which holds a whole *tile*: 16 rows of 16 *cells*, where a cell is four
bytes, or two bfloat16. One instruction multiplies two tiles, and adds the product to a third. Here tmm0 to tmm3 hold
the four quarters of a 32 × 32 block of the result, tmm4 and tmm5 hold tiles of `a`, and tmm6 and tmm7 hold tiles of
`b`. `gemm.py` calls this in the place of `microkernel.multiply`.

An `@intrinsic` is a Numba function that writes LLVM code. Its arguments are types, and its inner `emit` gets their
values and writes the instructions (see `codegen.py`). `code.at(address, (stride, count), …)` points to address + stride
× count + ….
"""

import numpy as np
from llvmlite import ir
from numba import types

from whygrad.backends.cpu.codegen import F32, I64, Definition, Emitter, TypingContext, define
from whygrad.backends.cpu.compile import intrinsic
from whygrad.backends.cpu.packing import TILE_ROW_BYTES, TILE_SIDE

BLOCK_SIDE = 2 * TILE_SIDE  # rows and columns of the result that one call of `multiply` makes

# The 64 bytes that `ldtilecfg` reads. They say that all eight registers are whole tiles.
TILE_CONFIG = np.zeros(64, np.uint8)
TILE_CONFIG[0] = 1  # the palette, where 1 turns the tiles on
TILE_CONFIG[16:32:2] = TILE_ROW_BYTES  # each register's bytes in a row, as 16 bits
TILE_CONFIG[48:56] = TILE_SIDE  # each register's rows

# One step of the sum. $0 and $1 are the upper and the lower tile of `a`, and $2 is their row stride. $3 is the left
# tile of `b`, the right one is 64 bytes on, and $4 is their row stride. `tdpbf16ps b, a, c` does c += a @ b.
_STEP_ASSEMBLY = (
    "tileloadd ($0,$2), %tmm4; tileloadd ($3,$4), %tmm6; tdpbf16ps %tmm6, %tmm4, %tmm0;"
    "tileloadd 64($3,$4), %tmm7; tdpbf16ps %tmm7, %tmm4, %tmm1;"
    "tileloadd ($1,$2), %tmm5; tdpbf16ps %tmm6, %tmm5, %tmm2; tdpbf16ps %tmm7, %tmm5, %tmm3"
)


@intrinsic
def configure(typing: TypingContext, config_address: types.Type) -> Definition:
    """Load `TILE_CONFIG` from that address. Each thread must do so before it multiplies."""

    def emit(code: Emitter, config_address: ir.Value) -> None:
        code.assemble("ldtilecfg ($0)", config_address)

    return define(types.none(types.intp), emit)


@intrinsic
def multiply(
    typing: TypingContext,
    depth: types.Type,
    c: types.Type,
    start: types.Type,
    floor: types.Type,
    a: types.Type,
    b: types.Type,
) -> Definition:
    """Set c = max(floor, start + a @ b), for 32 rows and 32 columns. The sums are over `depth` cells, a multiple of 16.

    `c`, `start` and `b` are each (address, row stride in bytes). `a` also has a third member, the stride between its
    cells, which is ignored, so its cells must lie side by side. A `floor` of 0 applies a ReLU, and one of −∞ does
    nothing.
    """

    def emit(
        code: Emitter,
        depth: ir.Value,
        c: ir.Value,
        start: ir.Value,
        floor: ir.Value,
        a: ir.Value,
        b: ir.Value,
    ) -> None:
        _move_quarters(code, "tileloadd ($0,$1), %tmm{register}", start)
        _add_product(code, depth, a, b)
        _move_quarters(code, "tilestored %tmm{register}, ($0,$1)", c)
        _apply_floor(code, floor, c)

    return define(types.none(types.intp, c, start, types.float32, a, b), emit)


def _move_quarters(code: Emitter, assembly: str, block: ir.Value) -> None:
    """Emit a load or a store for each quarter of a block, between the memory and tmm0 to tmm3."""
    address, row_stride = code.unpack(block)
    for register in range(4):
        tiles_down, tiles_across = divmod(register, 2)
        quarter = code.at(address, (row_stride, TILE_SIDE * tiles_down), (TILE_ROW_BYTES, tiles_across))
        code.assemble(assembly.format(register=register), quarter, row_stride)


def _add_product(code: Emitter, depth: ir.Value, a: ir.Value, b: ir.Value) -> None:
    """Emit the loop that adds a @ b to the four quarters, a tile's depth at a time."""
    a_address, a_stride, _ = code.unpack(a)
    b_address, b_stride = code.unpack(b)
    with code.loop(code.sdiv(depth, I64(TILE_SIDE))) as tile:
        upper_a = code.at(a_address, (TILE_ROW_BYTES, tile))
        left_b = code.at(b_address, (b_stride, code.mul(tile, I64(TILE_SIDE))))
        lower_a = code.at(upper_a, (a_stride, TILE_SIDE))
        code.assemble(_STEP_ASSEMBLY, upper_a, lower_a, a_stride, left_b, b_stride)


def _apply_floor(code: Emitter, floor: ir.Value, block: ir.Value) -> None:
    """Emit block = max(floor, block), which is skipped at run time if the floor is −∞."""
    address, row_stride = code.unpack(block)
    has_floor = code.fcmp_ordered(">", floor, F32(-np.inf))
    with code.if_then(has_floor), code.loop(I64(BLOCK_SIDE)) as i:
        row = code.at(address, (row_stride, i))
        code.write(code.at_least(floor, code.read(ir.VectorType(F32, BLOCK_SIDE), row)), row)
