"""Where the arrays live, and which operations work on them there."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from whygrad.backends.user_ops import UserOps
from whygrad.core.arrays import Array, to_numpy
from whygrad.core.operation import Operations
from whygrad.core.parameters import Parameters
from whygrad.errors import InputError

# The chains that every fast back end does in one go, each with the operations that it thereby skips.
FUSED_CHAINS = {
    "residual": ("dropout", "add"),
    "attend": ("split_heads", "compare", "mask", "softmax", "mix", "join_heads"),
    "output_loss": ("linear", "cross_entropy", "mean"),
    "target_scores": ("linear",),
    "best_tokens": ("linear",),
}


@dataclass(frozen=True)
class Device:
    name: str
    ops: Operations
    move: Callable[[np.ndarray], Array] = np.asarray
    threaded: bool = True  # a share of the work for each core; otherwise the library spreads each operation
    cells: int = 1 << 18  # rows × width that one pass may hold
    rough_ops: Operations | None = None  # faster, and exact enough for training, but not for translating
    user_ops: UserOps = field(default_factory=UserOps)  # the user's operations, which are among `ops`

    def training_ops(self, float32: bool = False) -> Operations:
        return self.ops if float32 else self.rough_ops or self.ops

    def rows(self, width: int) -> int:
        """That one pass may hold. A wide model's weights take so long to fetch that fewer would not repay it."""
        return max(self.cells // width, min(self.cells // 256, 1 << 10))

    def place(self, parameters: Parameters) -> None:
        """Move a model's weights here."""
        parameters.bind(self.move(to_numpy(parameters.flat)))
        self.ops.prepare(parameters)


def require_memory(name: str, parameters: int, copies: float) -> None:
    """A system may promise more memory than it has, and end the process later. So it is asked first."""
    import psutil

    free, needed = psutil.virtual_memory().available + psutil.swap_memory().free, 4 * parameters * copies
    with suppress(OSError, ValueError):  # A container may have less than its machine.
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if needed > free:
        raise InputError(
            f"{name} is too large for the memory: its {parameters:,} parameters need about {needed / 1e9:,.1f} GB for "
            f"this, and {free / 1e9:.1f} GB are free. Choose a smaller model, or close other programs."
        )


def memory_errors() -> tuple[type[Exception], ...]:
    """What running out of memory raises, in the array libraries that are loaded."""
    torch = sys.modules.get("torch")
    return (MemoryError, torch.OutOfMemoryError) if torch else (MemoryError,)


@contextmanager
def memory_reported(mend: str) -> Iterator[None]:
    try:
        yield
    except memory_errors() as error:
        if isinstance(error, MemoryError):
            raise InputError(f"There is too little memory. Close other programs, or {mend}.") from error
        raise InputError(
            "The GPU has too little free memory. Close other programs that use it (`nvidia-smi` lists them), "
            f"use --device cpu, or {mend}."
        ) from error
