"""Where the arrays live, and which operations work on them there."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from whygrad.errors import InputError
from whygrad.ops import Ops
from whygrad.ops.arrays import Array


@dataclass(frozen=True)
class Device:
    name: str
    ops: Ops
    move: Callable[[np.ndarray], Array] = np.asarray
    threaded: bool = True  # a share of the work for each core; otherwise the library spreads each operation
    cells: int = 1 << 18  # rows × width that one pass may hold


def open_device(name: str) -> Device:
    if name == "cpu":
        from whygrad.kernels.cpu import CpuKernels

        return Device(name, CpuKernels())
    raise InputError(f"There is no device {name!r}. Give --device cpu, cuda or torch-cpu.")
