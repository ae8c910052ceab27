"""This module checks the name and the arguments of a user's operation.

An *operation* is a function, such as `relu`, that returns its output and its `backward` function. A user's operation
with the name of a built-in operation replaces it, and so must accept the same arguments. A *chain* is an operation that
calls others through an extra first argument, `ops`.
"""

from whygrad.core.operation import (
    Operation,
    Operations,
    accepts_arguments,
    argument_names,
    is_chain,
    source_location,
)
from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.ops import BUILT_IN

# These operations were added after the first release, so a user's file may already use their names for something
# else. A function with such a name and other arguments is accepted as a new operation.
UNRESERVED_NAMES = (
    "rms_norm",
    "rotate",
    "look_up",
    "gelu_tanh",
    "multiply",
    "gated",
    "repeat_heads",
    "attend_in_groups",
    "attend_by_distance",
    "add_by_distance",
)
# An operation becomes an attribute of the back end, the `Operations` object that a model calls. It must not hide that
# class's methods, or these attributes, which some back ends add.
BACKEND_ATTRIBUTES = ("used", "packed_form", "is_ours")


def check_signature(name: str, operation: Operation) -> None:
    """Refuse an operation whose name is forbidden, or that cannot stand in for the built-in one of its name."""
    if hasattr(Operations, name) or name in BACKEND_ATTRIBUTES:
        raise InputError(
            Message(
                "{place}: an operation cannot be named {name}. Start its name with _.",
                place=source_location(operation),
                name=name,
            )
        )
    if name in BUILT_IN and name not in UNRESERVED_NAMES:
        check_can_replace(name, operation)


def can_replace(name: str, operation: Operation, optional: int = 0) -> bool:
    """Return whether `operation` accepts the arguments of the built-in operation `name`.

    `optional` is how many of the built-in one's optional arguments will be passed as well.
    """
    if name not in BUILT_IN:
        return False
    built_in = BUILT_IN[name]
    argument_count = len(argument_names(built_in, required=True)) + optional
    # Either may be a chain while the other is not, and only a chain is passed `ops`.
    if is_chain(built_in):
        argument_count -= 1
    if is_chain(operation):
        argument_count += 1
    return accepts_arguments(operation, argument_count)


def check_can_replace(name: str, operation: Operation, optional: int = 0) -> None:
    """Raise an error that lists the right arguments, unless `can_replace` holds."""
    if can_replace(name, operation, optional):
        return
    # The message lists the optional arguments only if some of them will be passed.
    arguments = argument_names(BUILT_IN[name], required=not optional)
    raise InputError(
        Message(
            "{place}: {name} replaces whygrad's, so it must take ({arguments}). "
            "To add an operation instead, give it another name.",
            place=source_location(operation),
            name=name,
            arguments=", ".join(arguments),
        )
    )
