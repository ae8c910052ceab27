"""This module defines `Device`, which says where arrays live and which operations work on them there.

A *back end* is one implementation of the operations (`linear`, `softmax`, …): plain NumPy, Numba or PyTorch.

The module also turns a shortage of memory, on the host or on a GPU, into a message that says what to do about it.
"""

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
from whygrad.messages import Message

# Each key is an operation that is made of the listed ones. A fast back end's fused kernel for it does their work
# without calling them. Each back end adjusts this table to its own kernels.
FUSED_CHAINS = {
    "residual": ("dropout", "add"),
    "attend": ("split_heads", "compare", "mask", "softmax", "mix", "join_heads"),
    "output_loss": ("linear", "cross_entropy", "mean"),
    "target_scores": ("linear",),
    "best_tokens": ("linear",),
}

# A large batch goes through the model in several passes (micro-batches), and a wider model gets fewer rows in each.
# But every pass fetches all the weights from memory, which is wasteful for only a few rows. So no model gets fewer rows
# than a model of `WIDE_MODEL_WIDTH` would, or than `MAX_ROWS_FOR_WIDE_MODEL` if that is the smaller number.
WIDE_MODEL_WIDTH = 256
MAX_ROWS_FOR_WIDE_MODEL = 1024

BYTES_PER_PARAMETER = 4  # float32
BYTES_PER_GB = 1e9
CONTAINER_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")  # in bytes, or "max" for no limit


@dataclass(frozen=True)
class Device:
    """A device is a back end's operations, together with the way to get arrays to them."""

    name: str
    ops: Operations
    move: Callable[[np.ndarray], Array] = np.asarray  # brings a NumPy array to this device
    # Whether we split a batch among threads. If not, the array library spreads each operation over the hardware.
    threaded: bool = True
    cells: int = 1 << 18  # the most tokens × model width that one forward and backward pass should hold
    # Mixed-precision operations, if the device has any. They are exact enough for training, but not for translating.
    mixed_precision_ops: Operations | None = None
    user_ops: UserOps = field(default_factory=UserOps)  # the user's own, already in the two sets above

    def training_ops(self, float32: bool = False) -> Operations:
        """Return the operations to train with: the mixed-precision ones, unless `float32` asks for full precision."""
        if float32 or self.mixed_precision_ops is None:
            return self.ops
        return self.mixed_precision_ops

    def max_rows_per_pass(self, width: int) -> int:
        """Return how many rows (tokens) one pass through a model of this width should hold."""
        rows_for_wide_model = min(self.cells // WIDE_MODEL_WIDTH, MAX_ROWS_FOR_WIDE_MODEL)
        return max(self.cells // width, rows_for_wide_model)

    def place(self, parameters: Parameters) -> None:
        """Move a model's weights, which are one flat buffer, to this device, and let the back end convert them."""
        parameters.bind(self.move(to_numpy(parameters.flat)))
        self.ops.prepare(parameters)


def require_memory(name: str, parameters: int, copies: float) -> None:
    """Refuse the model `name` unless the free memory holds `copies` copies of its `parameters` float32 numbers.

    An operating system may grant more memory than it has and end the process later, so a MemoryError may never come.
    """
    needed_bytes = BYTES_PER_PARAMETER * parameters * copies
    free_bytes = _count_free_bytes()
    if needed_bytes > free_bytes:
        raise InputError(
            Message(
                "{name} is too large for the memory: its {parameters:,} parameters need about {needed:,.1f} GB for "
                "this, and {free:.1f} GB are free. Choose a smaller model, or close other programs.",
                name=name,
                parameters=parameters,
                needed=needed_bytes / BYTES_PER_GB,
                free=free_bytes / BYTES_PER_GB,
            )
        )


def _count_free_bytes() -> int:
    """Return the free memory and swap space, or the container's limit if that is less."""
    import psutil

    free_bytes = psutil.virtual_memory().available + psutil.swap_memory().free
    with suppress(OSError, ValueError):
        free_bytes = min(free_bytes, int(CONTAINER_MEMORY_LIMIT.read_text()))
    return free_bytes


def out_of_memory_errors() -> tuple[type[Exception], ...]:
    """Return the exceptions that mean "out of memory" in the array libraries that have been imported."""
    torch = sys.modules.get("torch")
    if torch is None:
        return (MemoryError,)
    return (MemoryError, torch.OutOfMemoryError)


@contextmanager
def report_out_of_memory(advice: Message) -> Iterator[None]:
    """Turn running out of memory into an `InputError`. This works as a decorator too.

    `advice` says how to need less, and ends the last sentence: "use a smaller model".
    """
    try:
        yield
    except out_of_memory_errors() as error:
        if isinstance(error, MemoryError):
            message = Message("There is too little memory. Close other programs, or {advice}.", advice=advice)
        else:
            message = Message(
                "The GPU has too little free memory. Close other programs that use it (`nvidia-smi` lists them), "
                "use {--device cpu}, or {advice}.",
                advice=advice,
            )
        raise InputError(message) from error
