"""This module scales the factors of a matrix product so that they can be rounded to int16, and summed in int32.

In a @ b, each row of `a` and each column of `b` is brought to one Euclidean length. Then no number exceeds that length.
By the Cauchy-Schwarz inequality, no dot product of a row and a column exceeds the length's square, however many terms
it has. A *gain* is what a row or column is multiplied by before it is rounded (in `packing.py`), and its *scale* is the
inverse, which turns the integer sums back into floats (in `microkernel.py`). Numba compiles each `@kernel`.
"""

import numpy as np
from numba import float32

from whygrad.backends.cpu.compile import kernel
from whygrad.backends.cpu.memory import FLOAT_BYTES, Matrix, floats_at
from whygrad.backends.cpu.simd import use_widest_registers
from whygrad.core.arrays import Array

LENGTH = 32_000  # It fits into an int16, and its square into an int32, with room to spare for the rounding.
MIN_SQUARED_LENGTH = 1e-30  # It keeps a row of zeros from being divided by zero.


@kernel
def fit_scales(gains: Array, scales: Array, matrix: Matrix, by_column: bool) -> None:
    """Find the gain that brings each row, or each column, to `LENGTH`, and the scale that undoes it.

    `scales` must start as zeros, because the squared lengths are summed in it. A NaN or ∞ in a row or column makes its
    scale NaN or ∞ too, so that it still shows in the product, although int16 cannot hold it.
    """
    use_widest_registers()
    address, rows, columns = matrix  # of float32, stored row after row
    for i in range(rows):
        row = floats_at(address + FLOAT_BYTES * i * columns)
        if by_column:
            for j in range(columns):
                scales[j] += row[j] * row[j]
        else:
            squared_length = float32(0)
            for j in range(columns):
                squared_length += row[j] * row[j]
            scales[i] = squared_length
    for n in range(columns if by_column else rows):
        scales[n] = np.sqrt(scales[n] + float32(MIN_SQUARED_LENGTH)) / float32(LENGTH)
        gains[n] = float32(1) / scales[n]
