"""This module lets the formulas take arrays of any library that follows the array API standard, such as NumPy.

It also supplies the two functions that the standard lacks, `scatter_add` and `erf`.

Throughout whygrad, comments write shapes with these letters:

    T  rows: the tokens of a batch, or the rows of a table     S  sentences
    D  width: the numbers in a row                             L  length of the longest sentence
    N  neurons in a layer                                      H  attention heads
    V  vocabulary size                                         d  width of one head, D / H

`dx` is always ∂loss/∂x.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_torch_array, to_device

from whygrad.messages import Message

Array = Any  # The libraries' arrays have no type in common.
Backward = Callable[..., Any]  # a function from ∂loss/∂output to ∂loss/∂input

# The names under which `whygrad explain` shows the axes S and H.
SENTENCE_AXIS = "sentence"
HEAD_AXIS = "head"


def namespace(x: Array) -> Any:
    """Return the library that x belongs to. The formulas call it `xp`, as the standard does."""
    return np if isinstance(x, np.ndarray | np.generic) else array_namespace(x)


def to_numpy(x: Array) -> np.ndarray:
    """Return x as a NumPy array, fetching it from its device if need be."""
    return np.asarray(to_device(x, "cpu"))


def scatter_add(table: Array, rows: Array, values: Array) -> None:
    """Do table[rows] += values. If an index is repeated in `rows`, all of its values are added to that row."""
    if is_torch_array(table):
        table.index_put_((rows,), values, accumulate=True)
    else:
        np.add.at(table, rows, values)


def erf(x: Array) -> Array:
    """Return the error function of each number. SciPy is slow to import, so it is imported only when needed."""
    if is_torch_array(x):
        return x.erf()
    from scipy import special

    return special.erf(x)


def check_shape(what: str, x: Array, expected: tuple[int, ...]) -> None:
    """Refuse an array of another shape. Broadcasting would hide the mistake, and give a wrong gradient."""
    if tuple(x.shape) != tuple(expected):
        raise ValueError(
            Message(
                "Expected {what} of shape {expected}, but got {found}.",
                what=what,
                expected=list(expected),
                found=list(x.shape),
            )
        )
