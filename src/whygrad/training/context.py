"""This module defines `TrainingContext`: the hardware on which a translator or a language model is trained.

The context holds the device, the threads, the processes and the progress reporter. It can also measure the speed of
training, and shorten a `Budget`, a run's limit in steps or seconds, to the time that is left for training.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from zlib import crc32

import numpy as np

from whygrad.backends import open_device
from whygrad.backends.devices import Device
from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.core.arrays import to_numpy
from whygrad.core.parameters import Parameters
from whygrad.core.run import Batch, Model
from whygrad.training.data_parallel import DataParallel
from whygrad.training.process_group import ProcessGroup, RunIdentity
from whygrad.training.progress import ProgressReporter
from whygrad.training.recipe import Budget, Recipe
from whygrad.training.threads import core_count
from whygrad.training.trainer import Trainer

MAX_TIMED_STEPS = 20  # the most steps that a measurement of the speed takes
PLANNED_SHARE = 0.99  # the share of a time limit that a run plans to use; the rest is a margin
MIN_RUN_SECONDS = 0.1  # the shortest time that a shortened budget may have


@dataclass(frozen=True)
class TrainingContext:
    """This holds all that a run needs besides its model, its data and its settings."""

    device: Device
    threads: int  # in each process
    process_group: ProcessGroup
    reporter: ProgressReporter  # Only the main process has one that shows anything.
    started_at: float  # by `time.monotonic`

    @classmethod
    def open(
        cls,
        device: str | Device,
        threads: int | None = None,
        ops: OpsSource | UserOps = None,
        reporter: ProgressReporter | None = None,
        process_group: ProcessGroup | None = None,
    ) -> "TrainingContext":
        """Open the device, and start the clock. By default, the processes on a machine divide its cores equally."""
        started_at = time.monotonic()
        process_group = process_group or ProcessGroup()
        threads = threads or max(1, core_count() // process_group.local_size)
        if isinstance(device, str):
            device = open_device(device, threads, ops)
        if not device.threaded:  # A device such as a GPU is driven from one thread.
            threads = 1
        if reporter is None or not process_group.is_main:  # The base class of reporters shows nothing.
            reporter = ProgressReporter()
        return cls(device, threads, process_group, reporter, started_at)

    @property
    def user_ops(self) -> UserOps:
        """The operations that the user has supplied with `--ops`."""
        return self.device.user_ops

    def make_data_parallel(self, max_rows: int) -> DataParallel:
        """Make the object that spreads a step over the threads and processes, in micro-batches of `max_rows` tokens."""
        return DataParallel(
            self.threads, self.process_group, max_rows, place=lambda batch: batch.moved(self.device.move)
        )

    def measure_speed(
        self, model: Model, batches: Iterable[Batch], max_rows: int, float32: bool, max_seconds: float
    ) -> float:
        """Return the tokens a second of all the processes together, by timing some steps at a learning rate of zero.

        The model should be a copy that is on the device. Each process times itself alone, and all return the main
        process's speed times the number of processes. `float32` rules out mixed precision.
        """
        alone = replace(self, process_group=ProcessGroup())  # a group of just this process
        parallel = alone.make_data_parallel(max_rows)
        trainer = Trainer(model, Recipe("sgd", lr=0.0), self.device.training_ops(float32), parallel)
        steps = trainer.train(batches, Budget(steps=MAX_TIMED_STEPS))
        tokens = 0
        seconds = 0.0
        for step in islice(steps, 1, None):  # The first step is not timed, since it compiles the kernels.
            tokens += step.size
            seconds += step.seconds
            if seconds > max_seconds:
                break
        return self.process_group.broadcast_number(self.process_group.size * tokens / (seconds or 1))

    def shorten_budget(self, budget: Budget, closing_seconds: float) -> Budget:
        """Take the time spent on getting ready, and the time that ending the run will take, out of a time limit.

        At least half of the limit is left for training.
        """
        if not budget.seconds:  # A limit in steps alone stays as it is.
            return budget
        spent = time.monotonic() - self.started_at
        available = PLANNED_SHARE * budget.seconds - closing_seconds - spent
        left = max(available, budget.seconds / 2, MIN_RUN_SECONDS)
        # Every process takes the main process's figure, so that their schedules agree.
        return replace(budget, seconds=round(self.process_group.broadcast_number(left), 1))

    def begin_run(self, token_ids: Iterable[np.ndarray], settings: object, parameters: Parameters) -> None:
        """Check that every process has the same data, settings, first weights and user operations."""
        identity = RunIdentity(
            corpus=[crc32(ids.data) for ids in token_ids],
            settings=settings,
            model=crc32(to_numpy(parameters.flat).data),
            operations=list(self.user_ops.operations),
        )
        self.process_group.begin_run(identity)
