"""How to train, and for how long."""

import time
from dataclasses import dataclass
from typing import Literal

PAUSE = 30.0  # seconds


@dataclass(frozen=True)
class Recipe:
    """Left as they are, the settings after `lr` give the textbook algorithm."""

    optimizer: Literal["sgd", "adam", "muon"]
    lr: float
    warmup: float = 0.0  # the share of the run over which the rate climbs from zero
    cooldown: float = 0.0  # the share of the run, at its end, over which the rate falls to zero
    weight_decay: float = 0.0  # of matrices; never of biases or gains
    clip: float = 0.0  # the longest that the whole gradient may be; 0 for no limit
    average: float = 0.0  # keep a running average of the weights over about this share of the steps so far
    dropout: float = 0.0
    betas: tuple[float, float] = (0.9, 0.999)  # AdamW's
    momentum: float = 0.95  # Muon's
    seed: int = 0
    fade: float = 0.0  # the share of the dropout that goes as the rate falls
    table_decay: float | None = (
        None  # the weight decay of embedding tables, if it is not that of other matrices
    )

    def rate(self, progress: float) -> float:
        """The learning rate when this share of the run is done."""
        rising = progress / self.warmup if self.warmup else 1.0
        return self.lr * max(0.0, min(rising, self._falling(progress)))

    def dropout_at(self, progress: float) -> float:
        return self.dropout * (1 - self.fade * (1 - self._falling(progress)))

    def _falling(self, progress: float) -> float:
        return min(1.0, (1 - progress) / self.cooldown) if self.cooldown else 1.0


@dataclass(frozen=True)
class Budget:
    """A run ends at whichever limit it meets first. With no time limit, it does not depend on the clock."""

    steps: int | None = None
    seconds: float | None = None

    def progress(self, steps: float, seconds: float) -> float:
        by_steps = 0.0 if self.steps is None else steps / self.steps if self.steps else 1.0
        by_clock = 0.0 if self.seconds is None else seconds / self.seconds
        return min(1.0, max(by_steps, by_clock))


class Stopwatch:
    """The time that a run has had, without the night for which the laptop slept.

    Read at every step. A long gap between two readings is a pause, and only its beginning counts.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._last, self._longest = seconds, time.perf_counter(), PAUSE

    def read(self) -> float:
        now = time.perf_counter()
        gap, self._last = min(now - self._last, self._longest), now
        self._longest = max(self._longest, 2 * gap)  # Steps that really are this slow soon count in full.
        self._seconds += gap
        return self._seconds
