"""This module lets `whygrad why` read or change what single operations compute, as hooks do in PyTorch.

That command accounts for an answer by ablation: it switches off one neuron or head at a time, which takes many
forward passes. Recording each pass whole, as `whygrad explain` does, would run the slow reference operations. Hooks
keep the fast kernels and store nothing.

A model calls every operation as an attribute of an `Operations` object, and gets its output and its `backward`.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import Axes, Operations

# A hook is called as `hook(site, operation, *arguments)` in the place of `operation(*arguments)`.
# The site is the dotted name of the place in the model, such as "encoder.0.attention".
Hook = Callable[..., tuple[Array, Backward]]


class HookedOps:
    """A set of operations in which those named in `hooks` go through their hook."""

    def __init__(self, inner: Operations, hooks: Mapping[str, Hook], site: str = "") -> None:
        self._inner = inner
        self._hooks = hooks
        self._site = site

    def at(self, name: str, axes: Axes = ()) -> "HookedOps":
        """Return the same operations, for the submodule `name`. A model calls this on entering each submodule."""
        site = f"{self._site}.{name}".strip(".")
        return HookedOps(self._inner.at(name, axes), self._hooks, site)

    def __getattr__(self, name: str) -> Any:
        operation = getattr(self._inner, name)
        if name in self._hooks:
            return partial(self._hooks[name], self._site, operation)
        return operation
