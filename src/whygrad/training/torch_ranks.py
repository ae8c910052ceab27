"""Processes started by torchrun, talking through torch.distributed: Gloo between CPUs, NCCL between GPUs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import distributed

from whygrad.ops.arrays import Array
from whygrad.training.ranks import Ranks


class TorchRanks(Ranks):
    def __init__(self, device: str) -> None:
        # Each tensor goes by the back end of the device that it is on.
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device.startswith("cuda") else "gloo")
        self.rank, self.count = distributed.get_rank(), distributed.get_world_size()

    def add_up(self, values: Array) -> None:
        with _loss_reported():
            distributed.all_reduce(
                torch.as_tensor(values)
            )  # A NumPy array shares its memory with the tensor.

    def agree(self, *numbers: float) -> tuple[float, ...]:
        first = torch.tensor(numbers, dtype=torch.float64)
        with _loss_reported():
            distributed.broadcast(first, src=0)
        return tuple(first.tolist())

    def share(self, thing: Any) -> Any:
        box = [thing]
        with _loss_reported():
            distributed.broadcast_object_list(box, src=0, device=torch.device("cpu"))
        return box[0]

    def leave(self) -> None:
        distributed.destroy_process_group()


@contextmanager
def _loss_reported() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError(
            "Another process of this run has stopped, or cannot be reached. To go on from the last checkpoint, "
            "with any number of processes, run the command again with --resume."
        ) from error
