"""This module repeats the training step: it follows the learning-rate schedule, and stops when the budget is spent.

It wraps data parallelism around `train_step`, by handing it a `DataParallel` to accumulate the gradient and a
`ShardedOptimizer`. It knows nothing of validation or of files, which are in run.py.

A `Recipe` is an optimiser with its hyperparameters, and a `Budget` is a limit in steps or seconds. *Progress* is the
share of the budget that has been spent.
"""

import math
import time
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from whygrad.core.arrays import Array, check_shape, namespace, to_numpy
from whygrad.core.operation import Operations
from whygrad.core.run import Batch, Model, Run
from whygrad.training.data_parallel import DataParallel
from whygrad.training.recipe import Budget, Recipe
from whygrad.training.sharded_optimizer import ShardedOptimizer
from whygrad.training.step import train_step

PAUSE_SECONDS = 30.0  # the first cap on the time that `Stopwatch` counts between two readings


@dataclass(frozen=True)
class StepResult:
    """This describes a step that has just been taken."""

    number: int  # from 1
    loss: float  # before the update; not finite if the run has diverged
    size: int  # the number of rows, or of target tokens, in the batch
    rate: float  # the learning rate
    progress: float  # 1 at the end of the run
    seconds: float  # the time that this step took


class Trainer:
    """This trains any model that has `parameters` and `loss`, and counts the steps and the seconds so far."""

    def __init__(
        self, model: Model, recipe: Recipe, ops: Operations, parallel: DataParallel | None = None
    ) -> None:
        self.model = model
        self.recipe = recipe
        self.ops = ops
        self.parallel = parallel or DataParallel()
        self.optimizer = ShardedOptimizer(model.parameters, recipe, ops, self.parallel)
        self.steps = 0
        self.seconds = 0.0
        self.last_rate = 0.0
        self._accumulate = partial(self.parallel.accumulate, shards=self.optimizer.shards)

    def step(self, batch: Batch, rate: float, progress: float = 0.0) -> float:
        """Learn from one batch at this learning rate, and return its loss from before the update."""
        # `ops`, the operations for this device, may keep a converted copy of the weights, which must be refreshed.
        self.ops.prepare(self.model.parameters)
        dropout = self.recipe.dropout_at(progress)
        run = Run(self.ops, total=batch.size, dropout=dropout, seed=self.recipe.seed, step=self.steps)
        loss = train_step(self.model, batch, run, self.optimizer, rate, self._accumulate)
        self.steps += 1
        self.last_rate = rate
        return loss

    def step_on_schedule(self, batch: Batch, budget: Budget) -> float:
        """Take a step with the learning rate and the dropout that the schedule gives at this point of the budget."""
        # The schedule is read half a step ahead, so that neither the first step nor the last has a rate of zero.
        midstep_progress = budget.progress(self.steps + 0.5, self.seconds)
        with np.errstate(all="ignore"):  # Divergence is detected from the loss, and needs no warnings.
            return self.step(batch, self.recipe.rate(midstep_progress), midstep_progress)

    def train(self, batches: Iterable[Batch], budget: Budget) -> Generator[StepResult, None, None]:
        """Take a step each time that one is asked for, until the budget or the batches end, or the run diverges.

        The time that the caller spends between steps counts against the budget.
        """
        if budget.progress(self.steps, self.seconds) >= 1:
            return
        stopwatch = Stopwatch(self.seconds)
        with self.parallel.start_threads():
            for batch in batches:
                result = self._timed_step(batch, budget, stopwatch)
                yield result
                if result.progress >= 1 or not math.isfinite(result.loss):
                    return

    def _timed_step(self, batch: Batch, budget: Budget, stopwatch: "Stopwatch") -> StepResult:
        """Take a step and time it. Every process uses the main process's clock, so their learning rates agree."""
        process_group = self.parallel.process_group
        started = stopwatch.read()
        self.seconds = process_group.broadcast_number(started)
        loss = self.step_on_schedule(batch, budget)
        finished = stopwatch.read()
        self.seconds = process_group.broadcast_number(finished)
        progress = budget.progress(self.steps, self.seconds)
        return StepResult(self.steps, loss, batch.size, self.last_rate, progress, finished - started)

    @property
    def final_weights(self) -> Array:
        """The trained weights, as one flat array: their running average if the recipe keeps one, or the live ones."""
        return self.optimizer.state.get("average", self.model.parameters.flat)

    def state(self) -> dict[str, np.ndarray]:
        """Return the arrays for a checkpoint. With `steps` and `seconds`, they are all that resuming needs."""
        return {name: to_numpy(array) for name, array in self._arrays().items()}

    def restore(self, state: Mapping[str, np.ndarray], steps: int, seconds: float) -> None:
        """Go back to a checkpoint's state."""
        self.steps = steps
        self.seconds = seconds
        for name, array in self._arrays().items():
            check_shape(name, state[name], array.shape)
            array[...] = namespace(array).asarray(state[name], device=array.device)

    def _arrays(self) -> dict[str, Array]:
        return {"weights": self.model.parameters.flat, **self.optimizer.state}


class Stopwatch:
    """This measures a run's elapsed time, leaving out most of any long pause, such as a night that a laptop slept.

    It is read at every step. A long gap between two readings is taken for a pause, and is counted only up to a cap.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last_reading = time.perf_counter()
        self._gap_cap = PAUSE_SECONDS

    def read(self) -> float:
        """Return the run's seconds so far."""
        now = time.perf_counter()
        gap = min(now - self._last_reading, self._gap_cap)
        self._last_reading = now
        # The cap grows to twice the longest gap counted, so steps that really are slow soon count in full. Gaps of
        # 100 seconds each are counted as 30, 60, 100, 100 and so on.
        self._gap_cap = max(self._gap_cap, 2 * gap)
        self._seconds += gap
        return self._seconds
