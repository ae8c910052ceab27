"""The matrix product that the kernels share, in either precision."""

from typing import Any, Literal

import numpy as np

from whygrad.kernels import bfloat16, blas
from whygrad.kernels.compile import kernel

# True for bfloat16. None, rather than False, lets the compiler leave that code out altogether.
Rough = Literal[True] | None
AS_IS, TRANSPOSED = np.bool_(False), np.bool_(True)
NO_FLOOR = np.float32(-np.inf)


@kernel
def product(rough: Rough, c: Any, start: Any, floor: Any, a: Any, a_form: Any, b: Any, b_form: Any) -> None:
    """c = max(floor, start + a @ b), where a and b are each taken AS_IS or TRANSPOSED.

    `start` is c itself, or one row for all of c's, or has no rows. So a bias, a ReLU, or the sum into a
    gradient, costs no pass over memory of its own.
    """
    if rough is None:
        blas.product(c, start, floor, a, a_form, b, b_form)
    else:
        bfloat16.product(c, start, floor, a, a_form, b, b_form)


def rough_for(ops: Any, matrix: np.ndarray) -> Rough:
    """A narrow matrix does not repay the rounding."""
    return True if ops.bfloat16 and min(matrix.shape[-2:]) > 32 else None
