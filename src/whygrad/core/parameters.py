"""This module holds a model's parameters, as views into one flat buffer.

The gradients, and an optimiser's running averages, are buffers with the same layout.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from whygrad.core.arrays import Array, check_shape, namespace, to_numpy
from whygrad.core.initialisers import ArrayShape, Initialiser, zeros
from whygrad.messages import Message

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@dataclass(eq=False)
class Parameter:
    """One named array of weights. It has a `value` once its `Parameters` are bound to a buffer."""

    name: str
    shape: ArrayShape
    initialiser: Initialiser
    hidden: bool  # whether it is a matrix between two hidden layers; the Muon optimiser trains only those
    rows: str = ""  # a name for its first axis, such as "vocabulary", which explanations show
    start: int = 0  # its offset in the buffer
    value: Array = None
    prepared: Any = None  # a back end's own form of the value: rounded, packed or quantised

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def view(self, flat: Array) -> Array:
        """Return this parameter's part of any buffer that is laid out like the values, such as the gradient."""
        return flat[self.start : self.start + self.size].reshape(self.shape)


class AbsentBias(Parameter):
    """A stand-in for a bias that a layer lacks. It is in no buffer: it stays zero, and its gradient is dropped."""

    def view(self, flat: Array) -> Array:
        return namespace(flat).zeros(self.shape, dtype=flat.dtype, device=flat.device)


class Parameters:
    """All the parameters of a model. Layers `add` what they need, and then `initialise` or `load` gives them values.

    With everything in one buffer, an optimiser step or a sum over threads is a single pass.
    """

    def __init__(self) -> None:
        self._by_name: dict[str, Parameter] = {}
        self.flat: Array = None
        self.absent_biases: list[Parameter] = []  # the stand-ins that `absent` has made
        # Captions that `whygrad explain` shows, by dotted name. The layers and the models write them.
        self.parts: dict[str, Message] = {}  # the title of a part of the model, such as "encoder.0"
        self.notes: dict[str, Message] = {}  # what the value of this name is for

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Bind a copied or unpickled set again, because its values are no longer views into its buffer."""
        vars(self).update(state)
        if self.flat is not None:
            self.bind(self.flat)

    def add(
        self, name: str, shape: ArrayShape, initialiser: Initialiser, hidden: bool = False, rows: str = ""
    ) -> Parameter:
        """Declare a parameter. It takes no memory yet. `Parameter` explains the last two arguments."""
        if name in self._by_name:
            raise ValueError(Message("Two parameters are named {name!r}.", name=name))
        parameter = Parameter(name, tuple(shape), initialiser, hidden, rows)
        self._by_name[name] = parameter
        return parameter

    def absent(self, name: str, size: int) -> Parameter:
        """Return a bias of zeros that is never learned, for a layer that has none."""
        bias = AbsentBias(name, (size,), zeros, hidden=False)
        self.absent_biases.append(bias)
        return bias

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> Parameter:
        return self._by_name[name]

    @property
    def size(self) -> int:
        return sum(parameter.size for parameter in self)

    def in_buffer_order(self) -> list[Parameter]:
        """Return the parameters in the buffer's order: those marked `hidden`, other matrices, and then vectors.

        Hidden matrices of equal shape lie together, so that an optimiser can treat each such group as one array.
        """
        hidden = [parameter for parameter in self if parameter.hidden]
        others = [parameter for parameter in self if not parameter.hidden]
        # Both sorts put those with the most axes first.
        hidden.sort(key=lambda parameter: (-len(parameter.shape), parameter.shape))
        others.sort(key=lambda parameter: -len(parameter.shape))
        return hidden + others

    def bind(self, flat: Array) -> None:
        """Make each value a view into `flat`, copying nothing. `flat` may have any float dtype, on any device."""
        self.flat = flat
        start = 0
        for parameter in self.in_buffer_order():
            parameter.start = start
            start += parameter.size
        for parameter in (*self, *self.absent_biases):
            parameter.value = parameter.view(flat)
            parameter.prepared = None

    def initialise(self, seed: int, dtype: "DTypeLike" = np.float32) -> None:
        """Give every parameter its first weights, drawn in the order in which they were added."""
        self.bind(np.empty(self.size, dtype))
        random = np.random.default_rng(seed)
        for parameter in self:
            parameter.value[...] = parameter.initialiser(random, parameter.shape)

    def load(self, arrays: Mapping[str, np.ndarray], dtype: "DTypeLike" = np.float32) -> None:
        """Give every parameter the array of its name. The names and the shapes must match exactly."""
        if unmatched := set(arrays) ^ set(self._by_name):
            raise ValueError(
                Message("The weights and the model disagree about {name!r}.", name=min(unmatched))
            )
        for parameter in self:
            check_shape(parameter.name, arrays[parameter.name], parameter.shape)
        self.bind(np.empty(self.size, dtype))
        for parameter in self:
            parameter.value[...] = arrays[parameter.name]

    def arrays(self, flat: Array = None) -> dict[str, np.ndarray]:
        """Return the values by name, in NumPy. With `flat`, return the parts of that buffer instead."""
        flat = to_numpy(self.flat if flat is None else flat)
        return {parameter.name: parameter.view(flat) for parameter in self}
