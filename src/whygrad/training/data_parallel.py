"""This module computes a batch's gradient with data parallelism and gradient accumulation.

A batch is divided among the processes, and each process's share is cut into *micro-batches*. Each *worker* thread
runs the forward and backward passes of its micro-batches, and adds their gradients into an array of its own. The
arrays are then summed, over the workers and over the processes. The sums are always in the same order, so the same
number of threads gives bit-identical results. A batch's `size` is counted in *rows*: a table's rows, or target tokens.

With 2 processes of 4 threads and a `max_rows` of 500, for example, a batch of 8,000 rows gives each process 4,000, and
each worker 2 micro-batches of 500.
"""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from whygrad.backends import open_device
from whygrad.backends.devices import out_of_memory_errors
from whygrad.core.arrays import Array, namespace
from whygrad.core.run import Batch
from whygrad.training.process_group import ProcessGroup, Shards
from whygrad.training.step import ForwardAndBackward
from whygrad.training.threads import ParallelMap, map_in_order, thread_pool

# With fewer rows than this, a thread's matrix products are too small to pay for its copy of the gradient.
MIN_ROWS_PER_THREAD = 192
MAX_ROWS_PER_PASS = 1 << 20  # The default is in effect no limit.

Result = TypeVar("Result")


class DataParallel:
    """This spreads the work on a batch over `threads` threads in each process of `process_group`.

    A micro-batch has at most about `max_rows` rows, which bounds the memory. If memory runs out all the same,
    `max_rows` is halved. `place` moves a micro-batch to the device that the weights are on.
    """

    def __init__(
        self,
        threads: int = 1,
        process_group: ProcessGroup | None = None,
        max_rows: int = MAX_ROWS_PER_PASS,
        place: Callable[[Any], Batch] = lambda batch: batch,
        min_rows_per_thread: int = MIN_ROWS_PER_THREAD,
    ) -> None:
        self.threads = threads
        self.process_group = process_group or ProcessGroup()
        self.max_rows = max_rows
        self.place = place
        self.min_rows_per_thread = min_rows_per_thread
        self.workers = 1  # how many of the threads the last batch kept busy
        self._gradients: list[Array] = []  # one for each worker, reused from step to step
        self._map: ParallelMap = map_in_order

    @contextmanager
    def start_threads(self) -> Iterator[None]:
        """Keep the threads running during a `with` block. Outside such a block, the workers run one after another."""
        previous_map = self._map
        with thread_pool(self.threads) as parallel_map:
            self._map = parallel_map
            try:
                yield
            finally:
                self._map = previous_map

    def on_each_worker(self, function: Callable[[int], Result]) -> list[Result]:
        """Call the function with each worker's number, in parallel if the threads run, and list the results."""
        # NumPy's warnings are silenced in each thread, since divergence is detected from the loss.
        silenced = np.errstate(all="ignore")(function)
        return self._map(silenced, range(self.workers))

    def accumulate(
        self, forward_and_backward: ForwardAndBackward, batch: Batch, weights: Array, shards: Shards = ()
    ) -> tuple[Array, Array]:
        """Return the loss and the gradient of the whole batch.

        `shards` lists, for each process, the slices of the flat weights that it updates. If it lists several
        processes, each gets the summed gradient only in its own slices. Otherwise each gets all of it.
        """
        losses = self._run_passes(forward_and_backward, batch, weights)
        total_loss = sum(losses[1:], start=losses[0])
        # The loss becomes an array of one number, which `all_reduce` can sum over the processes in place.
        loss = namespace(weights).reshape(total_loss, (1,))
        gradient = self._sum_gradients()
        if len(shards) > 1:
            self.process_group.reduce_scatter(gradient, shards)
        else:
            self.process_group.all_reduce(gradient)
        self.process_group.all_reduce(loss)
        return loss[0], gradient

    def _run_passes(
        self, forward_and_backward: ForwardAndBackward, batch: Batch, weights: Array
    ) -> list[Array]:
        """Fill each worker's gradient array from its micro-batches, and return each worker's loss."""
        xp = namespace(weights)  # NumPy, or its counterpart for the weights' device
        micro_batches = [self.place(micro_batch) for micro_batch in self._split(batch)]
        # A process with no share of the batch still needs one worker, to supply a gradient of zeros to the sum.
        self.workers = max(1, min(self.threads, len(micro_batches)))
        while len(self._gradients) < self.workers:
            self._gradients.append(xp.zeros_like(weights))

        def work(worker: int) -> Array:
            gradient = self._gradients[worker]
            gradient[...] = 0
            loss = xp.zeros_like(weights[0])  # a scalar of the weights' type, on their device
            for micro_batch in micro_batches[worker :: self.workers]:
                loss = loss + forward_and_backward(micro_batch, gradient)
            return loss

        try:
            return self.on_each_worker(work)
        except out_of_memory_errors():
            # Try again with micro-batches of half the size, while that is possible.
            largest = max(micro_batch.size for micro_batch in micro_batches)
            self.max_rows = min(self.max_rows, largest) // 2
            if self.max_rows == 0:
                raise
        # The retry stands outside `except`, whose traceback would keep the failed pass's arrays in memory.
        return self._run_passes(forward_and_backward, batch, weights)

    def _split(self, batch: Batch) -> list[Batch]:
        """Return this process's share of the batch as micro-batches, if possible an equal number for each worker."""
        shares = batch.split(self.process_group.size)
        if self.process_group.rank >= len(shares):  # The batch has fewer examples than there are processes.
            return []
        share = shares[self.process_group.rank]
        workers = max(1, min(self.threads, share.size // self.min_rows_per_thread))
        passes_per_worker = math.ceil(share.size / workers / self.max_rows)
        return list(share.split(workers * passes_per_worker))

    def _sum_gradients(self) -> Array:
        """Add all the workers' gradients into the first one's. Each worker does one slice of the addition."""
        total, *others = self._gradients[: self.workers]

        def add_slice(worker: int) -> None:
            start = len(total) * worker // self.workers
            stop = len(total) * (worker + 1) // self.workers
            target = total[start:stop]
            for other in others:
                target += other[start:stop]

        if others:
            self.on_each_worker(add_slice)
        return total


@contextmanager
def join_process_group(device: str = "cpu") -> Iterator[ProcessGroup]:
    """Join the processes that torchrun started together with this one. Without torchrun, this one is alone."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "MASTER_ADDR" not in os.environ:
        yield ProcessGroup()  # a group of one
        return
    from whygrad.training.torch_process_group import TorchProcessGroup

    open_device(device)  # For "cuda", this selects the process's GPU, or raises an error if there is none.
    process_group = TorchProcessGroup(device)
    try:
        yield process_group
    finally:
        process_group.leave()
