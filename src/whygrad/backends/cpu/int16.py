"""This module scales the factors of a matrix product so that they can be rounded to int16, and summed in int32.

Each row of `a` and each column of `b` is brought to one length. Then none of its numbers can pass that length, and
by the Cauchy-Schwarz inequality no sum of their products can pass its square, however long the sum is.
"""

import numpy as np
from numba import float32

from whygrad.backends.cpu.compile import kernel
from whygrad.backends.cpu.shared import floats_at
from whygrad.backends.cpu.vectors import use_widest
from whygrad.core.arrays import Array

LENGTH = 32_000  # It fits into an int16, and its square into an int32, with room to spare for the rounding.
LEAST_SQUARE = 1e-30  # It keeps a row of zeros from being divided by zero.


@kernel
def fit_scales(gains: Array, scales: Array, matrix: tuple[int, int, int], by_column: bool) -> None:
    """Find the gain that brings each row, or each column, to that length, and the scale that undoes it.

    `matrix` is an address, and a count of rows and of columns. `scales` must hold zeros. A number that is not
    finite makes its scale so too, and with it every sum that the number is part of.
    """
    use_widest()
    address, rows, columns = matrix
    for i in range(rows):
        row = floats_at(address + 4 * i * columns)
        if by_column:
            for j in range(columns):
                scales[j] += row[j] * row[j]
        else:
            square = float32(0)
            for j in range(columns):
                square += row[j] * row[j]
            scales[i] = square
    for n in range(columns if by_column else rows):
        scales[n] = np.sqrt(scales[n] + float32(LEAST_SQUARE)) / float32(LENGTH)
        gains[n] = float32(1) / scales[n]
