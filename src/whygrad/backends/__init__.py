"""This package decides what does the arithmetic: the reference operations in `whygrad.ops`, or faster kernels.

A *back end* is one implementation of all the operations (`linear`, `softmax`, …). `open_device` turns the name that
`--device` gives into a `Device` that holds a back end: "reference" is plain NumPy, "cpu" is Numba kernels, and "cuda"
and "torch-cpu" use PyTorch's tensors. Numba and PyTorch are slow to import, so each is imported only when a device
needs it.
"""

from dataclasses import replace
from importlib.util import find_spec
from typing import Literal

from whygrad.backends.devices import Device
from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.errors import InputError
from whygrad.messages import Message, Option
from whygrad.ops import Ops

NUMPY_DEVICES = ("cpu", "reference")
TORCH_DEVICES = ("cuda", "torch-cpu")
# The int8 kernels do the work of these operations themselves, so a user's version would never be called.
FUSED_BY_INT8 = {"linear", "dense", "relu", "best_tokens", "target_scores"}

# The kinds of work that need NumPy's arrays, and so cannot be done on one of PyTorch's devices. All but the last are
# named after commands. "user model" is running a model class that the user has written.
CpuOnlyWork = Literal["explain", "doctor", "fit", "predict", "serve", "user model"]


def open_device(
    name: str = "cpu", threads: int | None = None, ops: OpsSource | UserOps = None, int8: bool = False
) -> Device:
    """Open the named device, with the user's operations `ops` in the place of any built-in ones of the same names.

    `threads` is used only by PyTorch's devices. `int8` quantises the dense layers, for inference.
    """
    if int8 and name != "cpu":
        raise InputError(
            Message("{--int8} is for {--device cpu}, and not {name}. Leave one of them out.", name=name)
        )
    user_ops = UserOps.load(ops)
    device = _open_built_in_device(name, threads, int8)
    if int8:
        _check_int8_allows(user_ops)

    # A device may have a second set of operations, which only training uses. The user's go over both sets.
    mixed_precision_ops = None
    if device.mixed_precision_ops is not None:
        mixed_precision_ops = user_ops.put_over(device.mixed_precision_ops)
    return replace(
        device, ops=user_ops.put_over(device.ops), mixed_precision_ops=mixed_precision_ops, user_ops=user_ops
    )


def require_cpu(device: str, work: CpuOnlyWork) -> None:
    """Refuse any device but "cpu" and "reference", with a message that names the work."""
    if device in NUMPY_DEVICES:
        return
    reasons = {
        "explain": Message("Explanations are made on the processor"),
        "doctor": Message("The doctor works on the processor"),
        "fit": Message("A table is fitted on the processor"),
        "predict": Message("A table's model runs on the processor"),
        "serve": Message("The workbench runs on the processor"),
        "user model": Message("Your own model class runs on the processor"),
    }
    raise InputError(
        Message(
            "{reason}: {--device} must be cpu or reference, not {device!r}.",
            reason=reasons[work],
            device=device,
        )
    )


def _check_int8_allows(user_ops: UserOps) -> None:
    """Refuse a user's operation that the int8 kernels would never call."""
    skipped = sorted(FUSED_BY_INT8.intersection(user_ops.operations))
    if skipped:
        raise InputError(
            Message(
                "{--int8} has its own dense layers, which would not call your {name}. Leave it out.",
                name=skipped[0],
            )
        )


def _open_built_in_device(name: str, threads: int | None, int8: bool) -> Device:
    """Open the named device with whygrad's own operations alone."""
    if name == "reference":
        return Device(name, Ops())
    if name == "cpu":
        return _open_cpu(int8)
    if name in TORCH_DEVICES:
        return _open_torch(name, threads)
    raise InputError(
        Message("There is no device {name!r}. Give {--device} reference, cpu, cuda or torch-cpu.", name=name)
    )


def _open_cpu(int8: bool) -> Device:
    """Open the Numba kernels. Training gets 16-bit matrix products, if those are faster on this processor."""
    from whygrad.backends.cpu import CpuKernels, formats, processor

    ops = CpuKernels(int8=int8)
    if processor.enable_bfloat16_if_faster():
        return Device("cpu", ops, mixed_precision_ops=CpuKernels(formats.BFLOAT16))
    if processor.INT16_IS_FASTER:
        return Device("cpu", ops, mixed_precision_ops=CpuKernels(formats.INT16))
    return Device("cpu", ops)


def _open_torch(name: str, threads: int | None) -> Device:
    if not find_spec("torch"):
        raise InputError(
            Message(
                "{option} needs PyTorch, which is not installed. In whygrad's folder, run "
                '`pip install ".[torch]"`. Or leave out {--device}.',
                option=Option("--device", name),
            )
        )
    from whygrad.backends.gpu.device import open_torch

    return open_torch(name, threads)
