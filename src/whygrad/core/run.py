"""This module defines `Run`, the context of one forward and backward pass, and the `Model` and `Batch` protocols.

It also makes the keys for dropout's masks, by hashing and with no generator, so that no mask depends on earlier draws.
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
    first_row: int  # the index in the whole batch of this share's first row


def scramble(n: Array) -> Array:
    """Return 32 random-looking bits for each whole number. This is Chris Wellons's lowbias32 hash."""
    n = n & MAX_UINT32
    n = ((n ^ (n >> 16)) * 0x7FEB352D) & MAX_UINT32
    n = ((n ^ (n >> 15)) * 0x846CA68B) & MAX_UINT32
    return n ^ (n >> 16)


@dataclass
class Run:
    """One thread's context for one pass through a model. (It is not a whole training run.)

    Everything that varies comes in here, so a model never asks whether it is being trained, traced or run on a GPU.
    """

    ops: Operations  # each operation, as implemented for the CPU, a GPU or a tracer
    gradients: Array = None  # the flat buffer that the backward pass adds into
    total: int = 1  # the number of rows or target tokens in the whole batch, which divides the loss
    dropout: float = 0.0  # the dropout rate
    seed: int = 0
    step: int = 0  # the number of training steps so far, which with the seed decides the dropout masks

    def gradient(self, parameter: Parameter) -> Array:
        """Return the array that this parameter's gradient is added into."""
        return parameter.view(self.gradients)

    def apply(self, name: str, operation: Operation | str, *arguments: Any) -> tuple[Array, Backward]:
        """Call an operation, given as a function or as its name in `ops`. A trace lists its output under `name`.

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
        """Return `rows` unchanged. Attention passes its keys and values through this hook, under its layer's name.

        The KV cache, a subclass in `whygrad.decoding`, overrides it to store them and to add those of earlier tokens.
        """
        return rows


def _require_inputs_first(name: str, arguments: Sequence[object]) -> None:
    """Refuse an input array that follows a `Parameter`, since gradients are matched to arguments by position."""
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
