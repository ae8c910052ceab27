"""The matrix product of SciPy's BLAS, called from inside a kernel.

Unlike `@`, it can add into its result, which saves a pass over memory for every bias and every gradient.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address

from whygrad.kernels.compile import intrinsic, kernel

# Known by name and not by address, so that cached machine code stays valid in the next process.
binding.add_symbol("whygrad_sgemm", get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))

AS_IS, TRANSPOSED = np.uint8(ord("N")), np.uint8(ord("T"))


@kernel
def product(c: np.ndarray, keep: float, a: np.ndarray, a_form: Any, b: np.ndarray, b_form: Any) -> None:
    """c = keep × c + a @ b, where a and b are each taken AS_IS or TRANSPOSED."""
    rows, columns = np.int32(c.shape[0]), np.int32(c.shape[1])
    inner = np.int32(a.shape[1] if a_form == AS_IS else a.shape[0])
    a_step, b_step = np.int32(a.shape[1]), np.int32(b.shape[1])
    # BLAS stores columns where NumPy stores rows, so it is asked for cᵀ = bᵀ @ aᵀ.
    one, kept = np.float32(1), np.float32(keep)
    _sgemm((b_form, a_form, columns, rows, inner, one, b, b_step, a, a_step, kept, c, columns))


@intrinsic
def _sgemm(typing: Any, values: Any) -> Any:
    """Fortran takes every argument by address."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = []
        for kind, value in zip(values, cgutils.unpack_tuple(builder, arguments[0]), strict=True):
            if isinstance(kind, types.Array):
                address = context.make_array(kind)(context, builder, value).data
            else:
                address = cgutils.alloca_once_value(builder, value)
            addresses.append(builder.bitcast(address, cgutils.voidptr_t))
        function = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(addresses))
        builder.call(cgutils.get_or_insert_function(builder.module, function, "whygrad_sgemm"), addresses)

    return types.none(values), emit
