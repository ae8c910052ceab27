"""This module lets a user's operation, written in NumPy, be called among the fast kernels of a back end.

A *back end* (`ops`) is the set of operations that a model calls, and `Ops` is the plain NumPy one, the reference. A
kernel needs contiguous arrays of its own float type, perhaps on a GPU, and would read past the end of an array of the
wrong shape. So arguments are brought to the *host* (made NumPy arrays), and results are checked, converted and sent
back.

An *operation* returns its output and `backward(dy, *dparameters)`, which adds into its parameters' gradients and
returns its inputs'. Its *operands* are the arguments that have gradients: its inputs, and then its parameters. A
*chain* is an operation that calls others through its first argument, `ops`.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from whygrad.backends.user_ops.signatures import can_replace
from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import (
    Operation,
    Operations,
    accumulating,
    as_tuple,
    is_chain,
    is_operand,
    source_location,
)
from whygrad.errors import InputError
from whygrad.messages import LIST_COMMA, Message, join
from whygrad.ops import BUILT_IN, WITH_BACKWARD, Ops

# The last input of these losses is the targets, which are real numbers and yet get no gradient.
LOSSES_WITH_REAL_TARGETS = ("squared_error", "binary_cross_entropy")


class Adapter:
    """This calls one NumPy operation on behalf of a back end.

    `make_host_ops` returns the NumPy back end with the user's operations in it. A chain is given that as `ops` if its
    arguments had to be moved from the GPU. If `used` is given, the operation's name is added to it when the operation
    is called, so that the caller can tell which of the user's operations a model really uses.
    """

    def __init__(
        self,
        name: str,
        operation: Operation,
        make_host_ops: Callable[[], Operations],
        used: set[str] | None = None,
    ) -> None:
        self.name = name
        self.operation = operation
        self.make_host_ops = make_host_ops
        self.used = used
        self.is_chain = is_chain(operation)
        # An operation with a new name must return a backward function. A replacement need not if the built-in operation
        # does not, as an optimiser's update does not.
        self.has_backward = name in WITH_BACKWARD or name not in BUILT_IN
        # If the operation can stand in for a built-in one, the shapes of their outputs are compared, on the first call.
        self.needs_shape_check = can_replace(name, operation)

    def as_method(self) -> Operation:
        """Return `call` as a function with the operation's own name, docstring and source, for `explain` to show."""

        @wraps(self.operation)
        def method(ops: Operations, *arguments: Any) -> Any:
            return self.call(ops, arguments)

        return method

    def call(self, ops: Operations, arguments: Sequence[Any]) -> Any:
        """Run the operation on the host, and return its result in the form that the back end `ops` works with."""
        if self.used is not None:
            self.used.add(self.name)
        host_arguments = [ops.to_host(argument) for argument in arguments]

        if self.is_chain:
            were_moved = any(
                moved is not given for moved, given in zip(host_arguments, arguments, strict=True)
            )
            inner_ops = self.make_host_ops() if were_moved else ops
            result = self.operation(inner_ops, *host_arguments)
        else:
            result = self.operation(*host_arguments)

        if self.has_backward:
            self._check_result(result, host_arguments)
            output, backward = result
            return self._convert_with_backward(ops, output, backward, host_arguments)
        if result is None:  # An update, such as `adam`, changes its arguments in place.
            _copy_changes_back(ops, arguments, host_arguments)
            return None
        # The other operations with no backward function, such as `best_tokens`, return one array or several.
        if isinstance(result, tuple):
            return tuple(ops.from_host(array) for array in result)
        return ops.from_host(result)

    def _check_result(self, result: Any, host_arguments: Sequence[Any]) -> None:
        """Refuse anything but an output of the right shape and a backward function."""
        if not (isinstance(result, tuple) and len(result) == 2 and callable(result[1])):
            raise InputError(
                Message(
                    "{place}: {name} must return its output and a backward function. If it is only a "
                    "helper, start its name with _.",
                    place=source_location(self.operation),
                    name=self.name,
                )
            )
        if not self.needs_shape_check:
            return
        output, _ = result
        shape = np.shape(output)
        expected_output, _ = getattr(Ops(), self.name)(*host_arguments)
        if shape != np.shape(expected_output):
            raise InputError(
                Message(
                    "{place}: {name} gave the shape {shape}, and not {expected}.",
                    place=source_location(self.operation),
                    name=self.name,
                    shape=list(shape),
                    expected=list(np.shape(expected_output)),
                )
            )
        self.needs_shape_check = False

    def _convert_with_backward(
        self, ops: Operations, output: Any, backward: Backward, host_arguments: Sequence[Any]
    ) -> tuple[Array, Backward]:
        """Return the output as the back end's array, and a backward function that takes and gives such arrays."""
        operands = [argument for argument in host_arguments if is_operand(argument)]
        dtype = _find_dtype(operands, host_arguments)

        def to_backend(array: Any) -> Array:
            return ops.from_host(np.asarray(array, dtype, order="C"))

        def converted_backward(dy: Array, *dparameters: Array) -> Any:
            """Run the NumPy backward function on the host, and send its gradients back."""
            inputs = operands[: len(operands) - len(dparameters)]
            if self.name in LOSSES_WITH_REAL_TARGETS:
                inputs = inputs[:-1]

            # dy may be on its way down another path too, so the operation gets a copy that it is free to change.
            host_dy = np.array(ops.to_host(dy), dtype)
            host_dparameters = [np.zeros(tuple(dparameter.shape), dtype) for dparameter in dparameters]
            # `accumulating` also accepts a `backward` that takes dy alone, and returns its parameters' gradients.
            returned = accumulating(backward)(host_dy, *host_dparameters)
            host_dinputs = as_tuple(returned)[: len(inputs)]  # Any extra, such as the targets', is dropped.
            self._check_gradients(backward, host_dinputs, inputs)

            for dparameter, host_dparameter in zip(dparameters, host_dparameters, strict=True):
                dparameter += to_backend(host_dparameter)
            dinputs = tuple(to_backend(dx) for dx in host_dinputs)
            if not dinputs:
                return None
            return dinputs[0] if len(dinputs) == 1 else dinputs

        return to_backend(output), converted_backward

    def _check_gradients(self, backward: Backward, dinputs: Sequence[Any], inputs: Sequence[Array]) -> None:
        """Refuse what `backward` returned, unless it is one gradient for each input, of that input's shape."""
        shapes = [None if dx is None else np.shape(dx) for dx in dinputs]
        if shapes == [x.shape for x in inputs]:
            return
        raise InputError(
            Message(
                "{place}: the backward of {name} must return a gradient for each input, of that "
                "input's shape: {shapes}.",
                place=source_location(backward),
                name=self.name,
                shapes=join([list(x.shape) for x in inputs], LIST_COMMA),
            )
        )


def _find_dtype(operands: Sequence[Array], arguments: Sequence[Any]) -> np.dtype | None:
    """Return the operands' float type. An operation with no operand, such as `sinusoids`, has a dtype argument."""
    if operands:
        return operands[0].dtype
    for argument in arguments:
        if isinstance(argument, np.dtype):
            return argument
    return None


def _copy_changes_back(ops: Operations, arguments: Sequence[Any], host_arguments: Sequence[Any]) -> None:
    """Overwrite each array that was copied to the host with its copy, which the operation may have changed."""
    for argument, host_argument in zip(arguments, host_arguments, strict=True):
        if is_operand(host_argument) and host_argument is not argument:
            argument[...] = ops.from_host(host_argument)
