"""This module names the number formats that the factors of a matrix product may be rounded to.

Whatever the format, a factor is stored as *cells* of four bytes. A cell holds one float32, two bfloat16 (the upper
half of a float32 each), two int16, or four int8: numbers from the axis that the product sums over.
For each format, a processor may have an instruction that takes the dot product of two cells in each SIMD lane. So
more numbers to a cell means more arithmetic for each instruction. Results are always float32.

An `@intrinsic` is a Numba function that writes LLVM code. Its arguments are types, and its inner `emit` gets their
values and writes the instructions (see `codegen.py`).
"""

import numpy as np
from llvmlite import ir
from numba import types

from whygrad.backends.cpu.codegen import I1, I64, Definition, Emitter, TypingContext, define
from whygrad.backends.cpu.compile import intrinsic

CELL_BYTES = 4

# A format is passed as a NumPy scalar whose value means nothing. Its *type* tells the formats apart, so Numba
# compiles a kernel once for each, with no test of the format at run time. Compare them in Python with `is`.
NumberFormat = np.generic
FLOAT32 = np.float32(0)
BFLOAT16 = np.uint16(0)
INT16 = np.int16(0)
INT8 = np.int8(0)
# In this format, each row of `a` in a @ b is two rows of int8, of which the second holds the rounding error of the
# first.
INT8_TWO_TERMS = np.uint8(0)

# The same formats as an intrinsic sees them.
FLOAT32_TYPE = types.float32
BFLOAT16_TYPE = types.uint16
INT16_TYPE = types.int16
INT8_TYPE = types.int8
INT8_TWO_TERMS_TYPE = types.uint8

_NUMBERS_PER_CELL: dict[types.Type, int] = {
    FLOAT32_TYPE: 1,
    BFLOAT16_TYPE: 2,
    INT16_TYPE: 2,
    INT8_TYPE: 4,
    INT8_TWO_TERMS_TYPE: 4,
}


@intrinsic
def numbers_per_cell(typing: TypingContext, number_format: types.Type) -> Definition:
    """Return how many numbers of a format fit into a cell, as a compile-time constant."""

    def emit(code: Emitter, _: ir.Value) -> ir.Value:
        return I64(_NUMBERS_PER_CELL[number_format])

    return define(types.intp(number_format), emit)


@intrinsic
def is_format(typing: TypingContext, number_format: types.Type, other: types.Type) -> Definition:
    """Return whether two formats are the same, as a compile-time constant. In a kernel, `==` would compare zeros."""

    def emit(code: Emitter, *_: ir.Value) -> ir.Value:
        return I1(number_format == other)

    return define(types.boolean(number_format, other), emit)
