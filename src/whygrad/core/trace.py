"""This module defines `Trace`, the record of one forward and backward pass: every value, by name, with its gradient.

`tracer.py` writes a trace. `whygrad explain`, the gradient checker and the browser interface only read them. An
*operation* is a function that returns its output and a backward function, and a *chain* is one that is made of others.
"""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from whygrad.core.arrays import Array
from whygrad.core.operation import Operation
from whygrad.messages import Message


@dataclass(frozen=True)
class Cell:
    """The address of one number in a named array, such as layer.0.weight[2,1]."""

    name: str
    at: tuple[int, ...] = ()  # its index along each axis
    # Whether the first axis is a batch of just one sentence or row. That index is always 0, and so is not shown.
    hides_batch_axis: bool = field(default=False, compare=False)

    @property
    def shown(self) -> tuple[int, ...]:
        """The indices that a person sees and types."""
        return self.at[1:] if self.hides_batch_axis else self.at

    def __str__(self) -> str:
        if not self.at:
            return self.name
        indices = ",".join(map(str, self.shown))
        return f"{self.name}[{indices}]"


class Call(NamedTuple):
    """An operation as it was called, so that it can be looked at and called again."""

    site: str  # where in the model, such as "encoder.0.attention"
    name: str  # the operation's, such as "softmax"
    definition: Operation  # the function as written, which for a chain takes the set of operations first
    recompute: Operation  # the function in a form that repeats the call: `recompute(*arguments)`
    arguments: tuple[Any, ...]
    parameters: int = 0  # how many of the arguments are parameters


class Deferred:
    """A lazy array, which is computed when NumPy converts it. It spares a large trace from storing gradients.

    All instances share a cache of one entry, which holds the array that was computed last.
    """

    # The cache is a single (owner, array) tuple, so that no thread can see one owner with another owner's array.
    _last: ClassVar["tuple[weakref.ref[Deferred], np.ndarray] | None"] = None

    def __init__(self, compute: Callable[[], np.ndarray]) -> None:
        self.compute = compute

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._cached_array(), dtype, copy=copy)

    def _cached_array(self) -> np.ndarray:
        """Return this instance's array from the cache, or else compute it and replace the cached one."""
        if last := Deferred._last:
            owner, array = last
            if owner() is self:
                return array
        array = self.compute()
        Deferred._last = (weakref.ref(self), array)
        return array


@dataclass
class Record:
    """One named value: how it came about, and where it belongs."""

    name: str  # such as "encoder.0.attention.scores"
    operation: str  # the name of the function that made it, or "parameter" or "input"
    value: Array
    note: Message  # what it is, in a line
    part: Message  # the title of the part of the model that it belongs to, such as "Embedding"
    stem: str  # the prefix of every record's name in that part, such as "encoder.0.attention"
    axes: tuple[str, ...]  # a name for each axis of the value, such as "head" or "source"; "" if it has none
    call: Call | None = None  # the call that made it; None for a parameter or an input
    operands: tuple[str, ...] = ()  # the names of the records that were the call's array arguments, in order
    gradient: Array = None  # ∂loss/∂value, once the backward pass has reached it
    # For each record that was computed from this one, by its name: the gradient that its operation sent back here.
    # These add up to `gradient`, unless the model also did arithmetic on the value outside any operation.
    contributions: dict[str, Array] = field(default_factory=dict)

    @property
    def hides_batch_axis(self) -> bool:
        """Whether the first axis is a batch of one, which is not shown, as in [1, heads, queries, keys].

        Only a value with more than three axes, as attention's are, is taken to have a batch axis.
        """
        return self.operation != "parameter" and np.ndim(self.value) > 3 and len(self.value) == 1

    def cell(self, at: Sequence[int]) -> Cell:
        """Return the cell at these indices, with one for every axis."""
        return Cell(self.name, tuple(map(int, at)), self.hides_batch_axis)


class Trace(dict[str, Record]):
    """Records by name, in the order in which the forward pass made them."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []  # every call in order; a chain's comes after the calls that it made
        self.labels: dict[str, Sequence[str]] = {}  # by axis name: a label for each index, such as its token
        self.real: dict[str, int] = {}  # by axis name: how many of its indices are not padding
