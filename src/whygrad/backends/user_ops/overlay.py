"""This module makes a back end call a user's own operations, in the place of any built-in ones of the same names.

An *operation* is a function, such as `relu`, that returns its output and its `backward` function. A *back end* is an
object that has them all as methods: plain NumPy (`Ops`, the reference), or fast kernels. An `Adapter` converts arrays
between a back end and NumPy code.

A fused kernel does the work of several operations without calling them, so it would skip a user's version of one. If
the user has replaced any of them, the kernel gives way to its reference version, which does call them. All other
kernels stay.
"""

from collections.abc import Mapping
from functools import partial

from whygrad.backends.user_ops.adapter import Adapter
from whygrad.core.operation import Operation, Operations
from whygrad.ops import BUILT_IN, Ops


def overlay_operations(backend: Operations, operations: Mapping[str, Operation]) -> Operations:
    """Return a copy of the back end that calls the user's operations, and lists those called in its set `used`."""
    return _overlay(backend, operations, used=set())


def list_called_user_ops(*backends: Operations) -> list[str]:
    """Return the sorted names of the user's operations that any of these back ends has called so far."""
    names: set[str] = set()
    for backend in backends:
        names.update(getattr(backend, "used", ()))
    return sorted(names)


def _overlay(backend: Operations, operations: Mapping[str, Operation], used: set[str]) -> Operations:
    """Do the work of `overlay_operations`, with the names of the called operations going into `used`."""
    # On a GPU, an operation that calls others has its arguments moved to NumPy, and so needs a NumPy back end too.
    make_host_ops = partial(_overlay, Ops(), operations, used)

    adapters = {}
    for kernel, fused_names in backend.fuses.items():
        if any(name in operations for name in fused_names):
            reference = BUILT_IN[kernel]
            adapters[kernel] = Adapter(kernel, reference, make_host_ops)
    for name, operation in operations.items():
        adapters[name] = Adapter(name, operation, make_host_ops, used)
        adapters[name.lower()] = adapters[name]  # A setting such as the activation is read in lower case.

    overlaid = backend.override({name: adapter.as_method() for name, adapter in adapters.items()})
    vars(overlaid)["used"] = used
    return overlaid
