"""This module stores a matrix as int8, with a scale for each row, in a quarter of the room of float32.

It is for files alone. What is read back is float32 again.
"""

from collections.abc import Mapping

import numpy as np

SCALES = ".scales"  # This follows a matrix's name, for the array of its rows' scales.


def quantize(name: str, matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Give the two arrays that stand for this matrix."""
    largest = np.abs(matrix).max(axis=1, keepdims=True)
    scales = np.where(largest > 0, largest / 127, 1).astype(np.float32)
    return {name: np.rint(matrix / scales).astype(np.int8), name + SCALES: scales}


def dequantize(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Multiply each int8 matrix by its scales. Any other array stays as it is."""
    restored = dict(arrays)
    for name, array in arrays.items():
        if array.dtype == np.int8 and name + SCALES in arrays:
            restored[name] = array * restored.pop(name + SCALES)
    return restored
