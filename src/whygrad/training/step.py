"""The training step: forward, backward, update."""

import math
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, check_shape, namespace, to_numpy
from whygrad.core.operation import Operations
from whygrad.core.run import Batch, Model, Run
from whygrad.training.data_parallel import Team
from whygrad.training.optimizers import Optimizer
from whygrad.training.recipe import Budget, Recipe, Stopwatch


@dataclass(frozen=True)
class Step:
    number: int  # from 1
    loss: float  # before the update; not finite if the run has diverged
    size: int  # of the batch
    rate: float
    progress: float  # 1 at the end of the run
    seconds: float  # that this step took


class Trainer:
    """Trains any model that has `parameters` and `loss`."""

    def __init__(self, model: Model, recipe: Recipe, ops: Operations, team: Team | None = None) -> None:
        self.model, self.recipe, self.ops, self.team = model, recipe, ops, team or Team()
        self.optimizer = Optimizer(model.parameters, recipe, ops, self.team.ranks)
        self.steps, self.seconds = 0, 0.0

    def step(self, batch: Batch, rate: float, progress: float = 0.0) -> float:
        """Learn from one batch. Returns its loss before the update."""
        model, recipe, team, optimizer = self.model, self.recipe, self.team, self.optimizer
        self.ops.prepare(model.parameters)

        def forward_and_backward(share: Batch, gradients: Array) -> Array:
            run = Run(self.ops, gradients, batch.size, recipe.dropout_at(progress), recipe.seed, self.steps)
            loss, backward = model.loss(share, run)
            backward(1.0)
            return loss

        loss, gradients = team.add_up(forward_and_backward, batch, model.parameters.flat, optimizer.spans)
        scale = self._clipping(gradients) if recipe.clip else None
        self.steps += 1
        team.each(lambda worker: optimizer.update(gradients, rate, self.steps, worker, team.workers, scale))
        optimizer.ranks.spread(model.parameters.flat, optimizer.spans)
        # A gradient that is not finite stops the run.
        return float(loss[0] if scale is None else loss[0] + 0 / scale[0])

    def _clipping(self, gradients: Array) -> Array:
        """What shortens the whole gradient to the longest that it may be, if it is longer."""
        xp, team, most = namespace(gradients), self.team, self.recipe.clip
        squares = sum(team.each(lambda worker: self.optimizer.squares(gradients, worker, team.workers)))
        self.optimizer.ranks.add_up(squares)
        return most / xp.clip(xp.sqrt(squares), most, None)

    def train(self, batches: Iterable[Batch], budget: Budget) -> Generator[Step, None, None]:
        """Takes a step whenever it is asked, until the budget or the batches end, or the run diverges.

        The time that the caller spends between steps counts against the budget.
        """
        stopwatch, ranks = Stopwatch(self.seconds), self.team.ranks
        with self.team.at_work():
            for batch in batches if budget.progress(self.steps, self.seconds) < 1 else ():
                before = stopwatch.read()
                (self.seconds,) = ranks.agree(before)
                # The middle of the step, so that neither the first nor the last has a rate of zero.
                middle = budget.progress(self.steps + 0.5, self.seconds)
                rate = self.recipe.rate(middle)
                with np.errstate(all="ignore"):
                    loss = self.step(batch, rate, middle)
                after = stopwatch.read()
                (self.seconds,) = ranks.agree(after)
                progress = budget.progress(self.steps, self.seconds)
                yield Step(self.steps, loss, batch.size, rate, progress, after - before)
                if progress >= 1 or not math.isfinite(loss):
                    return

    @property
    def result(self) -> Array:
        """The weights to use: the running average if there is one, or else the live ones."""
        return self._buffers().get("average", self.model.parameters.flat)

    def state(self) -> dict[str, np.ndarray]:
        """With `steps` and `seconds`, all that is needed to go on as if nothing had happened."""
        return {name: to_numpy(buffer) for name, buffer in self._buffers().items()}

    def restore(self, state: Mapping[str, np.ndarray], steps: int, seconds: float) -> None:
        self.steps, self.seconds = steps, seconds
        for name, buffer in self._buffers().items():
            check_shape(name, state[name], buffer.shape)
            buffer[...] = namespace(buffer).asarray(state[name], device=buffer.device)

    def _buffers(self) -> dict[str, Any]:
        return {"weights": self.model.parameters.flat, **self.optimizer.state}
