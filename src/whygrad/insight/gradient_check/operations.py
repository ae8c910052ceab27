"""This module checks the `backward` of one operation by finite differences, in float64.

An operation returns its output and its `backward`. Its *operands* are those of its arguments that are arrays of floats:
x, w and b in `linear(x, w, b)`. Each needs a gradient, unless it is a loss's target or input data. `backward` returns
the gradients of the inputs (dx), and adds those of the parameters into arrays that it is given (dw and db).
`every_gradient` calls it so, and returns both kinds in one list, with None for an operand that got no gradient.

A "slope" mismatch is a gradient that differs from the finite difference, and a "rough" one means that the output jumps
about too much for a finite difference to be taken. `check_here_and_nearby` runs a check at the given arguments. If
those lie on a kink, such as ReLU's at 0, it runs the check again with a little noise (*jitter*) added to them.
"""

import copy
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import (
    Operation,
    accepts_arguments,
    every_gradient,
    is_operand,
    name_of,
    named_operands,
)
from whygrad.errors import InputError
from whygrad.insight.gradient_check.finite_differences import (
    CheckResult,
    Mismatch,
    SkipReason,
    check_array,
    check_here_and_nearby,
    jittered_copy,
)
from whygrad.messages import Message

# One of these in the name of an operation or of its last operand marks a loss, as in `hinge(scores, labels)`.
LOSS_WORDS = re.compile(
    r"loss|error|entropy|cost|mse|bce|nll|hinge|huber|target|label|truth|true|wanted", re.IGNORECASE
)


def check_operation(
    operation: Operation,
    arguments: Sequence[Any],
    data_operands: Collection[int] = (),
    parameter_count: int = 0,
) -> CheckResult:
    """Check the gradient of each operand, up to the first that is wrong.

    `data_operands` are the indices, among the operands, of the arrays that come straight from the data, and so may go
    without a gradient. The last `parameter_count` operands are parameters. If that count is 0, it is read from the
    signature of `backward`.
    """
    check_operands = partial(_check_operands, operation, arguments, data_operands, parameter_count)
    result = check_here_and_nearby(partial(check_operands, dy_is_one=False))
    if result.mismatch and result.mismatch.kind == "slope":
        # If the fault shows with dy = 1 too, report it so: those numbers can be worked out by hand.
        simpler = check_here_and_nearby(partial(check_operands, dy_is_one=True))
        if simpler.mismatch and simpler.mismatch.kind != "rough":
            return simpler
    return result


def _check_operands(
    operation: Operation,
    arguments: Sequence[Any],
    data_operands: Collection[int],
    parameter_count: int,
    jitter: float,
    dy_is_one: bool,
) -> Iterator[CheckResult]:
    """Yield the result for each operand, with noise of size `jitter` added to all of them."""
    values = [
        jittered_copy(argument, jitter, seed) if is_operand(argument) else argument
        for seed, argument in enumerate(arguments)
    ]
    operands = named_operands(operation, values)
    arrays = [array for _, array in operands]

    y, backward = _call_on_copies(operation, values)
    # Some outputs may be infinite, as masked scores are, but none may be NaN and at least one must be finite.
    if np.isnan(y).any() or not np.isfinite(y).any():
        yield CheckResult(Mismatch(name_of(operation), "not a number"))
        return
    dy = _choose_output_gradient(y, dy_is_one)
    gradients = every_gradient(backward, dy.copy(), arrays, parameter_count)
    # Run `backward` again with the parameters' gradients starting at 1, which `every_gradient` then subtracts. The
    # result is the same as before if `backward` adds to them, and differs if it overwrites them.
    _, second_backward = _call_on_copies(operation, values)
    added_gradients = every_gradient(second_backward, dy.copy(), arrays, parameter_count, start=1.0)

    def forward() -> Array:
        output, _ = _call_on_copies(operation, values)
        return output

    for index, (name, array) in enumerate(operands):
        gradient = gradients[index]
        # A loss's target is its last operand, and comes after the prediction.
        may_be_target = index > 0 and index == len(operands) - 1
        if gradient is None and index in data_operands:
            yield CheckResult(skipped={name: "data"})
        elif gradient is None and may_be_target and _is_loss(operation, y, operands):
            yield CheckResult(skipped={name: "target"})
        else:
            result = check_array(name, array, gradient, forward, dy)
            if not result.mismatch and not _are_close(added_gradients[index], gradient):
                result = CheckResult(Mismatch(name, "assigns"))
            yield result


def _are_close(first: Array, second: Array) -> bool:
    return np.allclose(first, second, rtol=1e-6, atol=1e-9, equal_nan=True)


def _call_on_copies(operation: Operation, values: Sequence[Any]) -> tuple[Array, Backward]:
    """Call an operation so that it cannot change its operands."""
    result = operation(*(value.copy() if is_operand(value) else value for value in values))
    if not (isinstance(result, tuple) and len(result) == 2 and callable(result[1])):
        raise InputError(
            Message(
                "{operation} must return two things: its output, and a backward function.",
                operation=name_of(operation),
            )
        )
    return result


def _choose_output_gradient(y: Array, dy_is_one: bool) -> np.ndarray:
    """Return dy, which defines the loss that is checked as Σ dy × y. It is all ones, or random with both signs.

    An output that is not finite, such as a masked score of −∞, has no slope and gets a dy of 0.
    """
    shape = np.shape(y)
    if dy_is_one:
        weights = np.ones(shape)
    else:
        random = np.random.default_rng(0)
        signs = random.permutation(np.resize([-1, 1], np.size(y))).reshape(shape)
        weights = signs * random.uniform(0.5, 1.5, shape)
    return np.asarray(weights * np.isfinite(y))


def _is_loss(operation: Operation, y: Array, operands: list[tuple[str, np.ndarray]]) -> bool:
    """Guess whether an operation is a loss, whose last operand is then a target.

    A loss gives one number, or one for each row. If that is fewer numbers than its first operand has, it is taken for a
    loss. Otherwise it could as well be elementwise, as a product of two scalars is. Then it counts as a loss only if it
    is named as one, or if it is 0 where its two arguments are equal and above 0 on either side.
    """
    _, first = operands[0]
    last_name, last = operands[-1]
    one_per_row = first.shape[:1]  # as the shape (rows,)
    if np.shape(y) not in ((), one_per_row, (*one_per_row, 1)):
        return False
    if np.size(y) < first.size or LOSS_WORDS.search(f"{name_of(operation)} {last_name}"):
        return True
    if not accepts_arguments(operation, 2) or first.shape != last.shape:
        return False
    # An arbitrary point, at which the prediction is made exact, 1 too high and 1 too low.
    target = last + 0.25

    def output_when_off_by(error: int) -> np.ndarray:
        output, _ = operation(target + error, target.copy())
        return np.asarray(output)

    equal = output_when_off_by(0)
    above = output_when_off_by(1)
    below = output_when_off_by(-1)
    return bool(np.allclose(equal, 0) and (above > 0).all() and (below > 0).all())


def check_function(operation: Operation, arguments: Sequence[Any]) -> CheckResult:
    """Check an operation at arguments that a user gave `whygrad.check_gradient`: arrays, lists or plain numbers.

    If no argument is an array of floats, every number is converted to one and checked. Otherwise plain numbers and
    integer arrays may be settings or ids, so they are checked only if `backward` gives gradients for all of them. So
    in `power(x, 3)`, with x an array of floats, the 3 is skipped as a setting unless `backward` gives it a gradient.
    """
    values = [np.array(argument, float) if isinstance(argument, list) else argument for argument in arguments]
    # These are the indices of the plain numbers and integer arrays, which may be operands or settings.
    ambiguous = [
        index for index, value in enumerate(values) if not is_operand(value) and _holds_numbers(value)
    ]
    as_floats = [
        np.array(value, float) if index in ambiguous else value for index, value in enumerate(values)
    ]
    if not any(map(is_operand, as_floats)):
        raise InputError(
            Message("There is nothing to nudge. Give the operation's inputs as arrays of floats.")
        )
    if not ambiguous or not any(map(is_operand, values)):
        return check_operation(operation, as_floats)

    try:
        if _gives_every_gradient(operation, as_floats):
            return check_operation(operation, as_floats)
    except (TypeError, ValueError, IndexError):
        pass  # As floats, ids and sizes may not even be accepted.

    # With an array of floats in every place, all the arguments count as operands, and so all are named.
    argument_names = [name for name, _ in named_operands(operation, [np.zeros(1)] * len(values))]
    skipped: dict[str, SkipReason] = {}
    for index in ambiguous:
        skipped[argument_names[index]] = "whole" if isinstance(values[index], np.ndarray) else "setting"
    result = check_operation(operation, values)
    return replace(result, skipped=skipped | result.skipped)


def _holds_numbers(value: object) -> bool:
    """Return whether a value is an integer or a float, or an array of them. Booleans do not count."""
    return isinstance(value, int | float | np.ndarray | np.integer) and np.asarray(value).dtype.kind in "iuf"


def _gives_every_gradient(operation: Operation, values: Sequence[Any]) -> bool:
    """Return whether `backward` gives a gradient of the right shape for each operand among these values."""
    y, backward = operation(*copy.deepcopy(values))
    operands = [value for value in values if is_operand(value)]
    gradients = every_gradient(backward, np.ones(np.shape(y)), operands)
    shapes = [None if gradient is None else np.shape(gradient) for gradient in gradients]
    return shapes == [operand.shape for operand in operands]
