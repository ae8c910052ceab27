"""This module defines the collective operations between the processes that train one model together.

Usually there is one process, and they do nothing. `TorchProcessGroup` implements them for several. A process's
*rank* is its number, from 0. Rank 0, the *main* process, validates, saves and reports. A process's *shard* is the part
of a flat array, such as the weights, that it is responsible for.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from whygrad.core.arrays import Array

# For each rank, the slices of a flat array that it is responsible for.
Shards = Sequence[Sequence[slice]]
Value = TypeVar("Value")


class RunIdentity(NamedTuple):
    """This is what every process must have in common before the first step."""

    corpus: list[int]  # a checksum of each array of token ids
    settings: object
    model: int  # a checksum of the first weights
    operations: list[str]  # the names of the user's own functions, from `--ops`, that the model may call


class ProcessGroup:
    """This is a group of one process. In a larger group, all must make the same calls in the same order."""

    rank = 0
    size = 1
    local_size = 1  # how many of the processes are on this machine
    shards_optimizer = False  # whether each process updates only its own shard of the weights

    @property
    def is_main(self) -> bool:
        """Whether this is the process that validates, saves and reports."""
        return self.rank == 0

    def begin_run(self, identity: RunIdentity) -> None:
        """Refuse to go on unless every process is about to do the same run."""

    def all_reduce(self, values: Array) -> None:
        """Replace `values`, in every process, with their sum over all the processes."""

    def reduce_scatter(self, values: Array, shards: Shards) -> None:
        """Replace this process's shard of `values` with its sum over all the processes."""

    def all_gather(self, values: Array, shards: Shards) -> None:
        """Fill in the other processes' shards of `values`, from those processes."""

    def broadcast_number(self, number: float) -> float:
        """Return the main process's number. In a larger group this is faster than `broadcast`, which pickles."""
        return number

    def broadcast(self, value: Value) -> Value:
        """Return the main process's value."""
        return value

    def any(self, condition: bool) -> bool:
        """Return whether the condition holds in any process."""
        return condition
