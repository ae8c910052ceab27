"""Processes started by torchrun, talking through torch.distributed: Gloo between CPUs, NCCL between GPUs."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from torch import distributed

from whygrad.core.arrays import Array
from whygrad.errors import InputError
from whygrad.training.process_group import Ranks

# Seconds: between heartbeats; without one before a process counts as lost; and then for this one to stop itself.
BEAT, SILENCE, GRACE = 0.5, 30.0, 10.0
LOST = (
    "Another process of this run has stopped, or cannot be reached. If it gave no reason of its own, run the "
    "command again with --resume, which goes on from the last checkpoint with any number of processes."
)
UNJOINED = (
    "The processes of this run could not reach each other. On each machine, set GLOO_SOCKET_IFNAME to the name "
    "of the network interface that leads to the others, and let the firewall pass their connections."
)
NCCL = (
    "The GPUs of this run could not exchange their numbers. Unless another process gave a reason, run the command "
    "with NCCL_DEBUG=INFO for NCCL's own account. Across machines, set NCCL_SOCKET_IFNAME to the name of the "
    "network interface that leads to the others."
)


class TorchRanks(Ranks):
    def __init__(self, device: str) -> None:
        # Each tensor goes by the back end of the device that it is on. Windows has no NCCL, and Gloo does both.
        nccl = device == "cuda" and distributed.is_nccl_available()
        with _reported(UNJOINED):
            distributed.init_process_group("cpu:gloo,cuda:nccl" if nccl else "gloo")
            beats = distributed.new_group(backend="gloo", timeout=timedelta(seconds=SILENCE))
        self.rank, self.count = distributed.get_rank(), distributed.get_world_size()
        self.on_this_machine = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        self.shares_updates = device == "cpu"  # A GPU's update costs less than a second exchange would.
        self._leaving = threading.Event()
        self._watch = threading.Thread(target=self._listen, args=[beats], daemon=True)

    def begin(self, facts: dict[str, Any]) -> None:
        everyones: list[Any] = [None] * self.count
        with _reported(LOST):
            distributed.all_gather_object(everyones, facts)
        for name in facts:
            if odd := [rank for rank, theirs in enumerate(everyones) if theirs[name] != everyones[0][name]]:
                raise InputError(
                    f"Process {odd[0]} and process 0 do not have the same {name}. Every machine needs the same "
                    "command, the same files and the same version of whygrad."
                )
        if not self._watch.is_alive():
            self._watch.start()

    def add_up(self, values: Array) -> None:
        with _reported(LOST):
            # A NumPy array shares its memory with the tensor.
            distributed.all_reduce(torch.as_tensor(values))

    def add_up_parts(self, values: Array, parts: Sequence[Sequence[slice]]) -> None:
        mine = [(rank, span) for rank in self._others for span in parts[self.rank]]
        arrived = [(rank, np.empty_like(values[span])) for rank, span in mine]
        self._exchange([(rank, values[span]) for rank in self._others for span in parts[rank]], arrived)
        for (_, span), (_, theirs) in zip(mine, arrived, strict=True):
            values[span] += theirs

    def spread(self, values: Array, parts: Sequence[Sequence[slice]]) -> None:
        mine = [(rank, values[span]) for rank in self._others for span in parts[self.rank]]
        self._exchange(mine, [(rank, values[span]) for rank in self._others for span in parts[rank]])

    @property
    def _others(self) -> list[int]:
        return [rank for rank in range(self.count) if rank != self.rank]

    def _exchange(self, sent: list[tuple[int, Array]], received: list[tuple[int, Array]]) -> None:
        with _reported(LOST):
            requests = [distributed.irecv(torch.from_numpy(array), rank) for rank, array in received]
            requests += [distributed.isend(torch.from_numpy(array), rank) for rank, array in sent]
            for request in filter(None, requests):
                request.wait()

    def agree(self, *numbers: float) -> tuple[float, ...]:
        first = torch.tensor(numbers, dtype=torch.float64)
        with _reported(LOST):
            distributed.broadcast(first, src=0)
        return tuple(first.tolist())

    def any(self, wish: bool) -> bool:
        wishes = torch.tensor([int(wish)])
        self.add_up(wishes)
        return bool(wishes)

    def share(self, thing: Any) -> Any:
        box = [thing]
        with _reported(LOST):
            distributed.broadcast_object_list(box, src=0, device=torch.device("cpu"))
        return box[0]

    def leave(self) -> None:
        self._leaving.set()
        if self._watch.is_alive():
            self._watch.join()
        with suppress(RuntimeError):  # A group that has failed may fail again here, and hide the first cause.
            distributed.destroy_process_group()

    def _listen(self, beats: Any) -> None:
        """Exchange heartbeats until a process leaves or is lost.

        A process that dies closes its connections, and Gloo raises an error in the others. But a machine that
        loses its power or its cable closes nothing, and a wait for it cannot be broken off. Nor can that wait be
        given a short limit, since the first process may be validating. So this thread ends the process.
        """
        leaving, message = torch.zeros(1), LOST
        try:
            while not leaving:
                leaving += self._leaving.wait(BEAT)
                distributed.all_reduce(leaving, group=beats)
        except RuntimeError as error:
            message = _with_cause(LOST, error)
        if not self._leaving.wait(GRACE):
            print(f"Error: {message}", file=sys.stderr, flush=True)
            os._exit(2)


@contextmanager
def _reported(message: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError(_with_cause(message, error)) from error


def _with_cause(message: str, error: Exception) -> str:
    cause = str(error).partition("\nException raised from")[0].strip()  # Its C++ stack follows.
    return f"{NCCL if 'nccl' in cause.lower() else message}\nPyTorch said: {cause}"
