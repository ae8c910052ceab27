"""This module checks the settings that name an operation: the activation and the norm.

An *operation* is a function, such as `relu`, that returns its output and its `backward` function. Either setting may
name a built-in one, or one of the user's (`user_ops`, from `--ops`). A setting spells an activation in lower case and
with dashes, as in `leaky-relu`, while the function's name has underscores.
"""

from collections.abc import Iterable

import numpy as np

from whygrad.backends.user_ops.collection import UserOps
from whygrad.core.operation import accepts_arguments, argument_names, source_location
from whygrad.errors import InputError
from whygrad.messages import LIST_COMMA, Message, Option, join
from whygrad.ops import BUILT_IN, WITH_BACKWARD, Ops

BUILT_IN_NORMS = ("layer_norm", "rms_norm")
MAX_NORM_PARAMETERS = 2  # a gain and a bias
# An operation is tried on a small matrix of this shape, to check that its output has the same shape.
PROBE_ROWS = 3
PROBE_COLUMNS = 4


def list_activations(user_ops: UserOps) -> list[str]:
    """Return the names that an activation may have: that of each operation of one argument, and "linear" for none."""
    # `WITH_BACKWARD` holds the differentiable built-in operations, by name.
    operations = WITH_BACKWARD | user_ops.operations
    names = [name for name, operation in operations.items() if accepts_arguments(operation, 1)]
    return [name.lower().replace("_", "-") for name in names] + ["linear"]


def check_activation(name: str, user_ops: UserOps, flag: str) -> None:
    """Refuse an activation that is unknown or changes its input's shape. `flag` names the setting, for the error."""
    choices = list_activations(user_ops)
    if name not in choices:
        raise InputError(_describe_unknown_activation(name, choices, user_ops, Option(flag)))
    if name != "linear":
        _check_keeps_shape(name.replace("-", "_"), user_ops, parameter_count=0)


def _describe_unknown_activation(name: str, choices: list[str], user_ops: UserOps, option: Option) -> Message:
    if user_ops.operations:
        return Message(
            "{option} cannot be {name!r}. Choose from {choices}.",
            option=option,
            name=name,
            choices=join(choices, LIST_COMMA),
        )
    return Message(
        "{option} cannot be {name!r}. Choose from {choices}, or name a file of your own with {--ops}.",
        option=option,
        name=name,
        choices=join(choices, LIST_COMMA),
    )


def count_norm_parameters(name: str, user_ops: UserOps) -> int:
    """Return how many parameters the named norm takes after its input. Refuse an operation that cannot be a norm."""
    operations = {norm: BUILT_IN[norm] for norm in BUILT_IN_NORMS} | user_ops.operations
    norms = {norm.lower(): operation for norm, operation in operations.items()}
    if name in norms:
        count = len(argument_names(norms[name], required=True)) - 1  # The first is the input.
        if 0 <= count <= MAX_NORM_PARAMETERS:
            _check_keeps_shape(name, user_ops, count)
            return count
    raise InputError(
        Message(
            "{--norm} cannot be {name!r}. Give layer_norm or rms_norm, or an operation from {--ops} that takes "
            "(x, gain, bias), (x, gain) or (x).",
            name=name,
        )
    )


def check_stored_operations(names: Iterable[str], user_ops: UserOps) -> None:
    """Raise a ValueError if a stored model names an unknown operation. The caller reports the folder as damaged."""
    known = {name.lower() for name in WITH_BACKWARD | user_ops.operations}
    for name in names:
        if str(name).replace("-", "_") not in known:
            raise ValueError(Message("it names an unknown operation, {name!r}", name=name))


def _check_keeps_shape(name: str, user_ops: UserOps, parameter_count: int) -> None:
    """Call the operation on a small matrix, and refuse it if its output has another shape."""
    operation = getattr(user_ops.put_over(Ops()), name)  # the user's, or else the built-in one
    x = np.linspace(0.1, 1, PROBE_ROWS * PROBE_COLUMNS).reshape(PROBE_ROWS, PROBE_COLUMNS)
    parameters = np.ones((parameter_count, PROBE_COLUMNS))
    y, _ = operation(x, *parameters)
    if y.shape != x.shape:
        raise InputError(
            Message(
                "{place}: {name} must keep its input's shape, but {before} became {after}.",
                place=source_location(operation),
                name=name,
                before=list(x.shape),
                after=list(y.shape),
            )
        )
