"""This package runs a user's own operations and model classes, which `--ops FILE.py` or `ops=` supplies.

An *operation* is a function, such as `relu`, that returns its output and its `backward` function. A *back end* is a set
of operations: plain NumPy, or fast kernels. `docs/own-code.md` says what a user's code looks like. Each file here has
one job:

- `loading` runs the user's file, and finds what it defines.
- `signatures` checks that an operation can take the place of the built-in one of the same name.
- `collection` defines `UserOps`, which holds the operations and classes by name.
- `overlay` puts the operations over a back end, and `adapter` converts and checks what goes in and out of each.
- `choices` checks the settings that name an operation, such as the activation.
- `tracebacks` reports an exception at the line of the user's file that raised it.
"""

from whygrad.backends.user_ops.choices import (
    check_activation,
    check_stored_operations,
    count_norm_parameters,
    list_activations,
)
from whygrad.backends.user_ops.collection import OpsSource, UserOps
from whygrad.backends.user_ops.loading import is_unwritten, run_file
from whygrad.backends.user_ops.overlay import list_called_user_ops
from whygrad.backends.user_ops.signatures import UNRESERVED_NAMES, can_replace, check_can_replace
from whygrad.backends.user_ops.tracebacks import blame_user_file

__all__ = [
    "UNRESERVED_NAMES",
    "OpsSource",
    "UserOps",
    "blame_user_file",
    "can_replace",
    "check_activation",
    "check_can_replace",
    "check_stored_operations",
    "count_norm_parameters",
    "is_unwritten",
    "list_activations",
    "list_called_user_ops",
    "run_file",
]
