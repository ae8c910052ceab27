"""This module calls the float32 matrix product of SciPy's BLAS, SGEMM, from inside a Numba kernel.

`gemm.py` falls back on it where there is no AVX2. Unlike NumPy's `@`, it can add into its result.

An `@intrinsic` is a Numba function that writes LLVM code. Its arguments are types, and its inner `emit` gets their
values and writes the instructions (see `codegen.py`).
"""

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address

from whygrad.backends.cpu.codegen import Definition, Emitter, TypingContext, define
from whygrad.backends.cpu.compile import intrinsic, kernel
from whygrad.core.arrays import Array

# Kernels know the function by name and not by address, so that cached machine code stays valid in the next process.
_SYMBOL = "whygrad_sgemm"
binding.add_symbol(_SYMBOL, get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))


@kernel
def gemm(
    c: Array, start: Array, floor: np.float32, a: Array, transpose_a: bool, b: Array, transpose_b: bool
) -> None:
    """Set c = max(floor, start + a @ b). A `floor` of 0 applies a ReLU, and one of −∞ does nothing.

    `start` may be c itself, to add into it. It may be one row, such as a bias, which is added to every row. Or it may
    have no rows, to start from zero.
    """
    rows = np.int32(c.shape[0])
    columns = np.int32(c.shape[1])
    if len(start) == 1:
        for t in range(rows):
            for n in range(columns):
                c[t, n] = start[0, n]
    inner = np.int32(a.shape[0 if transpose_a else 1])
    a_stride = np.int32(a.shape[1])
    b_stride = np.int32(b.shape[1])
    a_flag = np.uint8(ord("T") if transpose_a else ord("N"))
    b_flag = np.uint8(ord("T") if transpose_b else ord("N"))
    # SGEMM sets c = alpha × a @ b + beta × c. It stores columns where NumPy stores rows, so it is asked for bᵀ @ aᵀ.
    alpha = np.float32(1)
    beta = np.float32(len(start) > 0)
    _call_sgemm((b_flag, a_flag, columns, rows, inner, alpha, b, b_stride, a, a_stride, beta, c, columns))
    if floor > -np.inf:
        for t in range(rows):
            for n in range(columns):
                c[t, n] = floor if c[t, n] < floor else c[t, n]


@intrinsic
def _call_sgemm(typing: TypingContext, argument_types: types.Tuple) -> Definition:
    """Call SGEMM with a tuple of its arguments. As a Fortran function, it takes every one of them by address."""

    def emit(code: Emitter, arguments: ir.Value) -> None:
        pointers = []
        for argument_type, argument in zip(argument_types, code.unpack(arguments), strict=True):
            if isinstance(argument_type, types.Array):
                pointer = code.array(argument_type, argument).data
            else:
                pointer = cgutils.alloca_once_value(code.builder, argument)
            pointers.append(code.bitcast(pointer, cgutils.voidptr_t))
        code.call_named(_SYMBOL, ir.VoidType(), *pointers)

    return define(types.none(argument_types), emit)
