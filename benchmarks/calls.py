"""This module logs every call that reaches PyTorch's kernels, for the tests of the GPU back end.

It needs no GPU. On one, each call that computes something is about one kernel launch.
"""

from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

READ_SCALAR = "_local_scalar_dense"  # the kernel behind `float(tensor)` and `tensor.item()`


class Operand(NamedTuple):
    """This describes a tensor that a kernel was given."""

    device: str
    dtype: torch.dtype
    shape: torch.Size


class Call(NamedTuple):
    """This is one call of a kernel."""

    name: str
    tensors: list[Operand]
    computes: bool  # False if it only makes a view or reserves memory
    is_recorded: bool  # by autograd


class Calls(TorchDispatchMode):
    """Within a `with` block, this appends each call to `log`.

    Tensors on the "meta" device hold no numbers. Reading one gives 1 here, so that a whole step can run on that device.
    """

    def __init__(self) -> None:
        super().__init__()
        self.log: list[Call] = []

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """Log the call, and then make it."""
        kwargs = kwargs or {}
        name = function.overloadpacket.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        operands = [Operand(tensor.device.type, tensor.dtype, tensor.shape) for tensor in tensors]
        is_recorded = any(tensor.requires_grad for tensor in tensors)
        self.log.append(Call(name, operands, _does_compute(function, name), is_recorded))
        if name == READ_SCALAR and tensors[0].is_meta:
            return 1.0
        return function(*args, **kwargs)


def _does_compute(function: Any, name: str) -> bool:
    makes_view = function.is_view or name == "_unsafe_view"
    reserves_memory = "empty" in name
    return function.namespace == "aten" and not makes_view and not reserves_memory
