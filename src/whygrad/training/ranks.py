"""The processes that train one model together. Usually there is one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from whygrad.ops.arrays import Array


class Ranks:
    """A process on its own."""

    rank = 0
    count = 1

    def add_up(self, values: Array) -> None:
        """Replace `values`, in every process, with their sum over all of them."""

    def agree(self, *numbers: float) -> tuple[float, ...]:
        """The first process's numbers."""
        return numbers

    def share(self, thing: Any) -> Any:
        """The first process's object."""
        return thing


@contextmanager
def join_ranks(device: str) -> Iterator[Ranks]:
    """The processes that torchrun started together with this one; or this one alone."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "MASTER_ADDR" not in os.environ:
        yield Ranks()
        return
    from whygrad.training.torch_ranks import TorchRanks

    ranks = TorchRanks(device)
    try:
        yield ranks
    finally:
        ranks.leave()
