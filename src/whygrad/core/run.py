"""This module defines `Run`, the context of one forward and backward pass, and the `Model` and `Batch` protocols.

It also makes dropout's random numbers, by hashing and with no generator, so that they never depend on earlier draws.
An *operation* is a function that returns its output and a `backward`. A *trace* is a record of every value and gradient
in a pass, for `whygrad explain`.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, Protocol, Self

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import Operation, Operations, accumulating, is_operand
from whygrad.core.parameters import Parameter, Parameters
from whygrad.errors import InputError
from whygrad.messages import Message

MAX_UINT32 = 0xFFFFFFFF  # `n & MAX_UINT32` keeps the low 32 bits


class Noise(NamedTuple):
    """All that decides a dropout mask.

    Whether a number is dropped depends only on the key and on its place in the whole batch, so any split of the batch
    over threads or machines drops the same numbers. A *share* is one thread's part of the batch.
    """

    rate: float
    key: int  # differs for each seed, step and place in the model
    first_row: int  # of this share, in the whole batch


def scramble(n: Array) -> Array:
    """Return 32 random-looking bits for each whole number. This is Chris Wellons's lowbias32 hash."""
    n = n & MAX_UINT32
    n = ((n ^ (n >> 16)) * 0x7FEB352D) & MAX_UINT32
    n = ((n ^ (n >> 15)) * 0x846CA68B) & MAX_UINT32
    return n ^ (n >> 16)


@dataclass
class Run:
    """One thread's context for one pass.

    Everything that varies comes in here, so a model never asks whether it is being trained, traced or run on a GPU.
    """

    ops: Operations  # the back end's implementation of each operation
    gradients: Array = None  # the flat buffer that the backward pass adds into
    total: int = 1  # the whole batch's rows or target tokens, which the loss is divided by
    dropout: float = 0.0
    seed: int = 0
    step: int = 0

    def gradient(self, parameter: Parameter) -> Array:
        """Return the array that this parameter's gradient is added into."""
        return parameter.view(self.gradients)

    def apply(self, name: str, operation: Operation | str, *arguments: Any) -> tuple[Array, Backward]:
        """Call an operation, or the one of that name, and name its output `name` in a trace.

        Pass each `Parameter` itself, and not its value. The returned `backward` adds their gradients into `gradients`.
        """
        _require_inputs_first(name, arguments)
        parameters = [argument for argument in arguments if isinstance(argument, Parameter)]
        values = [argument.value if isinstance(argument, Parameter) else argument for argument in arguments]
        ops = self.ops.at(name)
        if isinstance(operation, str):
            y, operation_backward = getattr(ops, operation)(*values)
        else:
            y, operation_backward = ops.apply(operation, *values)

        def backward(dy: Array) -> Any:
            return accumulating(operation_backward)(dy, *map(self.gradient, parameters))

        return y, backward

    def noise(self, site: str, first_row: int = 0) -> Noise:
        """Return this step's dropout for the place in the model that is named `site`."""
        if not self.dropout:
            return Noise(rate=0.0, key=0, first_row=first_row)
        step_key = scramble(scramble(self.seed) + self.step)
        key = scramble(step_key + zlib.crc32(site.encode()))
        return Noise(self.dropout, key, first_row)

    def remember(self, name: str, rows: Array) -> Array:
        """Return all the rows that have been made under this name. In a single pass, that is just these.

        The KV cache, in `whygrad.decoding`, overrides this to return earlier tokens' keys and values too.
        """
        return rows


def _require_inputs_first(name: str, arguments: Sequence[object]) -> None:
    for earlier, later in combinations(arguments, 2):
        if isinstance(earlier, Parameter) and is_operand(later):
            raise InputError(
                Message(
                    "In {name}, an input comes after a parameter. An operation takes its inputs first.",
                    name=name,
                )
            )


class Batch(Protocol):
    """What training needs of a batch of examples."""

    @property
    def size(self) -> int:
        """How many rows or target tokens the loss is a mean over."""

    def split(self, count: int) -> Sequence[Self]:
        """Divide the batch into at most `count` shares, none empty, of about equal work."""


class Model(Protocol):
    """What training and tracing need of a model."""

    parameters: Parameters

    def loss(self, batch: Any, run: Run) -> tuple[Array, Backward]:
        """Return the summed loss, divided by `run.total`. `backward(1.0)` adds the gradients into `run.gradients`."""
