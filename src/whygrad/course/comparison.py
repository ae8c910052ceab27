"""This module compares what a learner's function returned, which may be anything at all, with the right result."""

from typing import Any

import numpy as np

RELATIVE_TOLERANCE = 1e-5
ABSOLUTE_TOLERANCE = 1e-6


def matches(actual: Any, expected: Any) -> bool:
    """Return whether two results are the same, up to rounding. Lists, tuples and arrays count as interchangeable."""
    expected_numbers = as_numbers(expected)
    if expected_numbers is not None:
        actual_numbers = as_numbers(actual)
        if actual_numbers is None or actual_numbers.shape != expected_numbers.shape:
            return False
        return bool(_are_close(actual_numbers, expected_numbers).all())
    if isinstance(expected, list | tuple):
        if not isinstance(actual, list | tuple) or len(actual) != len(expected):
            return False
        return all(map(matches, actual, expected))
    return isinstance(actual, type(expected)) and actual == expected


def find_first_difference(actual: Any, expected: Any) -> tuple[int, ...] | None:
    """Return the index of the first element that differs, or None unless both are arrays of one shape."""
    actual_numbers = as_numbers(actual)
    if actual_numbers is None or not isinstance(expected, np.ndarray | np.floating):
        return None
    if actual_numbers.shape != expected.shape:
        return None
    flat_index = np.argmin(_are_close(actual_numbers, expected))  # the first False, or 0 if there is none
    return tuple(map(int, np.unravel_index(flat_index, actual_numbers.shape)))


def as_numbers(value: Any) -> np.ndarray | None:
    """Return a value as an array of floats, or None if it is not made of numbers or booleans alone."""
    try:
        array = np.asarray(value)
    except ValueError:  # a ragged list
        return None
    return array.astype(float) if array.dtype.kind in "biuf" else None


def _are_close(actual: np.ndarray, expected: np.ndarray | np.floating) -> np.ndarray:
    return np.isclose(actual, expected, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE)
