"""Where the arithmetic is done: by the reference operations, or by kernels that stand in for them."""

from dataclasses import replace
from importlib.util import find_spec

from whygrad.backends.devices import Device
from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.errors import InputError
from whygrad.ops import Ops


def open_device(
    name: str = "cpu", threads: int | None = None, ops: OpsSource | UserOps = None, int8: bool = False
) -> Device:
    """`ops` are the user's own, which take the place of any of ours."""
    if int8 and name != "cpu":
        raise InputError(f"--int8 is for --device cpu, and not {name}. Leave one of them out.")
    user_ops, device = UserOps.of(ops), _plain_device(name, threads, int8)
    if int8 and (
        replaced := sorted(
            user_ops.operations.keys() & {"linear", "dense", "relu", "best_tokens", "target_scores"}
        )
    ):
        raise InputError(
            f"--int8 has its own dense layers, which would not call your {replaced[0]}. Leave it out."
        )
    rough_ops = device.rough_ops and user_ops.within(device.rough_ops)
    return replace(device, ops=user_ops.within(device.ops), rough_ops=rough_ops, user_ops=user_ops)


def require_host(name: str, what: str) -> None:
    if name not in ("cpu", "reference"):
        raise InputError(f"{what} on the processor: --device must be cpu or reference, not {name!r}.")


def _plain_device(name: str, threads: int | None, int8: bool) -> Device:
    if name == "reference":
        return Device(name, Ops())
    if name == "cpu":
        from whygrad.backends.cpu import CpuKernels, processor, tiles

        exact_ops = CpuKernels(int8=int8)
        if processor.gains_by_bfloat16():
            return Device(name, exact_ops, rough_ops=CpuKernels(tiles.BFLOAT16))
        if processor.GAINS_BY_INT16:
            return Device(name, exact_ops, rough_ops=CpuKernels(tiles.INT16))
        return Device(name, exact_ops)
    if name not in ("cuda", "torch-cpu"):
        raise InputError(f"There is no device {name!r}. Give --device reference, cpu, cuda or torch-cpu.")
    if not find_spec("torch"):
        raise InputError(
            f"--device {name} needs PyTorch, which is not installed. In whygrad's folder, run "
            '`pip install ".[torch]"`. Or leave out --device.'
        )
    from whygrad.backends.gpu.device import open_torch

    return open_torch(name, threads)
