"""This module says how to train (`Recipe`) and for how long (`Budget`).

A run's *progress* goes from 0 to 1, by its steps or by the clock, and the schedules of the learning rate and of dropout
are functions of it. A model folder stores both classes, and the bounds in their annotations are checked when it is
opened.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from whygrad.settings import Count, ShareBelowOne

OptimizerName = Literal["sgd", "adam", "muon"]
Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class Recipe:
    """This is an optimiser with its hyperparameters. By default there is no schedule, decay, clipping or dropout."""

    optimizer: OptimizerName  # "adam" is AdamW. "muon" uses AdamW too, for all but the hidden matrices.
    lr: NonNegative  # the learning rate, at its peak
    warmup: Share = 0.0  # the share of the run over which the rate climbs from zero
    cooldown: Share = 0.0  # the share of the run, at its end, over which the rate falls to zero
    weight_decay: NonNegative = 0.0  # of matrices; never of biases or gains
    clip: NonNegative = 0.0  # the largest norm that the whole gradient may have; 0 for no limit
    average: Share = 0.0  # the weights are averaged over about this share of the steps so far; 0 for none
    dropout: ShareBelowOne = 0.0
    betas: tuple[ShareBelowOne, ShareBelowOne] = (0.9, 0.999)  # AdamW's
    momentum: Share = 0.95  # Muon's
    seed: Annotated[int, Field(ge=0)] = 0
    fade: Share = 0.0  # the share of the dropout that is gone by the end of the cooldown
    table_decay: NonNegative | None = None  # the weight decay of embedding tables, if they have their own

    def rate(self, progress: float) -> float:
        """Return the learning rate at this progress: a linear warm-up, a plateau, and a linear cooldown."""
        factor = min(self._warmup_factor(progress), self._cooldown_factor(progress))
        return self.lr * max(0.0, factor)

    def dropout_at(self, progress: float) -> float:
        """Return the dropout rate at this progress. It fades in step with the cooldown."""
        cooled = 1 - self._cooldown_factor(progress)
        return self.dropout * (1 - self.fade * cooled)

    def _warmup_factor(self, progress: float) -> float:
        return progress / self.warmup if self.warmup else 1.0

    def _cooldown_factor(self, progress: float) -> float:
        return min(1.0, (1 - progress) / self.cooldown) if self.cooldown else 1.0


@dataclass(frozen=True)
class Budget:
    """A run ends at whichever of these limits it meets first. None means no limit of that kind."""

    steps: Count | None = None
    seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None

    def progress(self, steps: float, seconds: float) -> float:
        """Return the share of the budget that has been used up after this number of steps and of seconds."""
        if self.steps == 0:  # A budget of no steps is spent from the start.
            return 1.0
        by_steps = 0.0 if self.steps is None else steps / self.steps
        by_clock = 0.0 if self.seconds is None else seconds / self.seconds
        return min(1.0, max(by_steps, by_clock))
