"""This module connects the processes that torchrun starts, through torch.distributed.

It uses Gloo between CPUs, and NCCL between GPUs. PyTorch only carries the numbers, and computes no gradient.
`ProcessGroup` says what each collective operation does. A process's *rank* is its number, and its *shard* is the slices
of a flat array that it is responsible for. Rank 0 is the *main* process, from which every broadcast comes.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import distributed

from whygrad.core.arrays import Array
from whygrad.errors import InputError
from whygrad.messages import Message, in_context
from whygrad.notices import localized
from whygrad.training.process_group import ProcessGroup, RunIdentity, Shards, Value

HEARTBEAT_SECONDS = 0.5
MAX_SILENCE_SECONDS = 30.0  # A process counts as lost after this time with no heartbeat.
GRACE_SECONDS = 10.0  # the time that this process gets to stop by itself, once another is lost or has left
FAILURE_EXIT_STATUS = 2  # the exit status of a process that is ended by force after that time

PROCESS_LOST = Message(
    "Another process of this run has stopped, or cannot be reached. If it gave no reason of its own, run the "
    "command again with {--resume}, which goes on from the last checkpoint with any number of processes."
)
CANNOT_CONNECT = Message(
    "The processes of this run could not reach each other. On each machine, set GLOO_SOCKET_IFNAME to the name "
    "of the network interface that leads to the others, and let the firewall pass their connections."
)
NCCL_FAILED = Message(
    "The GPUs of this run could not exchange their numbers. Unless another process gave a reason, run the command "
    "with NCCL_DEBUG=INFO for NCCL's own account. Across machines, set NCCL_SOCKET_IFNAME to the name of the "
    "network interface that leads to the others."
)
# An error message uses these translatable words for the fields of a `RunIdentity`.
IDENTITY_LABELS = {
    "corpus": in_context("what processes must share", "corpus"),
    "settings": in_context("what processes must share", "settings"),
    "model": in_context("what processes must share", "model"),
    "operations": in_context("what processes must share", "operations"),
}


class Transfer(NamedTuple):
    """This is an array to send to another process, or to fill from it."""

    rank: int
    array: np.ndarray


class TorchProcessGroup(ProcessGroup):
    """This is a group of several processes. Making it waits until all of them have joined."""

    def __init__(self, device: str) -> None:
        # CPU tensors go by Gloo, and GPU tensors by NCCL. Where there is no NCCL, as on Windows, Gloo carries both.
        uses_nccl = device == "cuda" and distributed.is_nccl_available()
        with _report_failure(CANNOT_CONNECT):
            distributed.init_process_group("cpu:gloo,cuda:nccl" if uses_nccl else "gloo")
            # Heartbeats get their own connections, whose timeout is short.
            heartbeat_group = distributed.new_group(
                backend="gloo", timeout=timedelta(seconds=MAX_SILENCE_SECONDS)
            )
        self.rank = distributed.get_rank()
        self.size = distributed.get_world_size()
        self.local_size = int(os.environ.get("LOCAL_WORLD_SIZE", 1))  # the processes on this machine
        # Sharding the optimiser's update needs a second exchange, of the new weights. On a GPU, that would cost more
        # than updating all the weights in every process.
        self.shards_optimizer = device == "cpu"
        self._leaving = threading.Event()
        self._watchdog = threading.Thread(
            target=self._exchange_heartbeats, args=[heartbeat_group], daemon=True
        )

    def begin_run(self, identity: RunIdentity) -> None:
        """Check that all processes have the same data, settings and weights, and start to watch for a lost one."""
        identities: list[Any] = [None] * self.size
        with _report_failure(PROCESS_LOST):
            distributed.all_gather_object(identities, identity)
        _require_same(identities)
        if not self._watchdog.is_alive():
            self._watchdog.start()

    def all_reduce(self, values: Array) -> None:
        """Replace `values`, in place, with their sum over all the processes."""
        with _report_failure(PROCESS_LOST):
            # A NumPy array shares its memory with the tensor.
            distributed.all_reduce(torch.as_tensor(values))

    def reduce_scatter(self, values: Array, shards: Shards) -> None:
        """Send each other process its shard of `values`, and add what they send into this process's shard."""
        own_slices = self._transfers_of_own_shard(values, shards)
        # Every other process sends its numbers for each of those slices, into a temporary array.
        received = [Transfer(rank, np.empty_like(array)) for rank, array in own_slices]
        self._exchange(sent=self._transfers_of_other_shards(values, shards), received=received)
        for (_, total), (_, addend) in zip(own_slices, received, strict=True):
            total += addend

    def all_gather(self, values: Array, shards: Shards) -> None:
        """Send this process's shard of `values` to all the others, and fill in the rest from theirs."""
        self._exchange(
            sent=self._transfers_of_own_shard(values, shards),
            received=self._transfers_of_other_shards(values, shards),
        )

    def broadcast_number(self, number: float) -> float:
        tensor = torch.tensor([number], dtype=torch.float64)
        with _report_failure(PROCESS_LOST):
            distributed.broadcast(tensor, src=0)
        return tensor.item()

    def broadcast(self, value: Value) -> Value:
        holder = [value]
        with _report_failure(PROCESS_LOST):
            distributed.broadcast_object_list(holder, src=0, device=torch.device("cpu"))
        return holder[0]

    def any(self, condition: bool) -> bool:
        votes = torch.tensor([int(condition)])
        self.all_reduce(votes)
        return bool(votes)

    def leave(self) -> None:
        """Stop the heartbeats, and close the connections."""
        self._leaving.set()
        if self._watchdog.is_alive():
            self._watchdog.join()
        with suppress(RuntimeError):  # A group that has failed may fail again here, and hide the first cause.
            distributed.destroy_process_group()

    @property
    def _other_ranks(self) -> list[int]:
        return [rank for rank in range(self.size) if rank != self.rank]

    def _transfers_of_own_shard(self, values: np.ndarray, shards: Shards) -> list[Transfer]:
        """Pair every other process with views of this process's shard."""
        transfers = []
        for rank in self._other_ranks:
            transfers += [Transfer(rank, values[span]) for span in shards[self.rank]]
        return transfers

    def _transfers_of_other_shards(self, values: np.ndarray, shards: Shards) -> list[Transfer]:
        """Pair every other process with views of that process's shard."""
        transfers = []
        for rank in self._other_ranks:
            transfers += [Transfer(rank, values[span]) for span in shards[rank]]
        return transfers

    def _exchange(self, sent: list[Transfer], received: list[Transfer]) -> None:
        """Start all the transfers at once, and wait until they are done."""
        with _report_failure(PROCESS_LOST):
            requests = [distributed.irecv(torch.from_numpy(array), rank) for rank, array in received]
            requests += [distributed.isend(torch.from_numpy(array), rank) for rank, array in sent]
            for request in requests:
                if request is not None:  # PyTorch gives None only to a process outside the group.
                    request.wait()

    def _exchange_heartbeats(self, heartbeat_group: "distributed.ProcessGroup") -> None:
        """Exchange heartbeats until a process leaves or is lost. Then end this process, unless it leaves by itself.

        A process that dies closes its connections, and Gloo raises an error in the others. But a machine that loses its
        power or its cable closes nothing, so the training thread would go on waiting for it, and cannot be interrupted.
        That wait cannot have a short timeout either, since the main process may just be busy validating. So this
        watchdog thread ends the whole process.
        """
        reason = PROCESS_LOST
        leavers = torch.zeros(1)  # Each heartbeat counts the processes that are leaving.
        try:
            while not leavers:
                # `wait` returns True, which adds 1, if this process has called `leave`.
                leavers += self._leaving.wait(HEARTBEAT_SECONDS)
                distributed.all_reduce(leavers, group=heartbeat_group)
        except RuntimeError as error:
            reason = _add_cause(PROCESS_LOST, error)
        has_left_in_time = self._leaving.wait(GRACE_SECONDS)
        if not has_left_in_time:
            message = Message("Error: {message}", message=reason)
            print(localized(message), file=sys.stderr, flush=True)
            os._exit(FAILURE_EXIT_STATUS)


def _require_same(identities: list[RunIdentity]) -> None:
    """Name the first thing in which a process differs from the main one, if there is any."""
    for field, label in IDENTITY_LABELS.items():
        for rank, identity in enumerate(identities):
            if getattr(identity, field) != getattr(identities[0], field):
                raise InputError(
                    Message(
                        "Process {rank} and process 0 do not have the same {what}. Every machine needs the same "
                        "command, the same files and the same version of whygrad.",
                        rank=rank,
                        what=label,
                    )
                )


@contextmanager
def _report_failure(advice: Message) -> Iterator[None]:
    """Turn an error of torch.distributed into a `ConnectionError` that says what to do."""
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError(_add_cause(advice, error)) from error


def _add_cause(advice: Message, error: Exception) -> Message:
    """Append PyTorch's own words to the advice. If they mention NCCL, the advice about NCCL is given instead."""
    cause = str(error).partition("\nException raised from")[0].strip()  # This drops the C++ stack trace.
    if "nccl" in cause.lower():
        advice = NCCL_FAILED
    return Message("{advice}\nPyTorch said: {cause}", advice=advice, cause=cause)
