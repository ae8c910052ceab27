"""Where a Transformer is trained, whatever its task: the device, the threads and the processes, and their speed."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any
from zlib import crc32

import numpy as np

from whygrad.backends import open_device
from whygrad.backends.devices import Device
from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.core.parameters import Parameters
from whygrad.core.run import Batch
from whygrad.training.data_parallel import Team
from whygrad.training.process_group import Ranks
from whygrad.training.progress import Watcher
from whygrad.training.recipe import Budget, Recipe
from whygrad.training.settings import MINUTES, TransformerSettings
from whygrad.training.step import Trainer
from whygrad.training.threads import core_count


@dataclass(frozen=True)
class Workplace:
    device: Device
    threads: int
    ranks: Ranks
    watcher: Watcher  # Only the first process has one that shows anything.
    began: float

    @classmethod
    def of(
        cls,
        device: str | Device,
        threads: int | None,
        ops: OpsSource | UserOps,
        watcher: Watcher | None,
        ranks: Ranks | None,
    ) -> "Workplace":
        began, ranks = time.monotonic(), ranks or Ranks()
        threads = threads or max(1, core_count() // ranks.on_this_machine)
        device = open_device(device, threads, ops) if isinstance(device, str) else device
        watcher = watcher if watcher and ranks.rank == 0 else Watcher()
        return cls(device, threads if device.threaded else 1, ranks, watcher, began)

    def team(self, width: int, alone: bool = False) -> Team:
        """For a model of this width; `alone`, without the other processes."""
        move = self.device.move
        ranks = None if alone else self.ranks
        return Team(self.threads, ranks, self.device.rows(width), lambda share: share.moved(move))

    def speed(
        self, model: Any, batches: Callable[..., Iterator[Batch]], settings: TransformerSettings
    ) -> float:
        """Tokens a second, in a rehearsal of two seconds or so, which learns nothing."""
        stand_in, team = type(model)(model.shape), self.team(model.shape.width, alone=True)
        stand_in.parameters.bind(self.device.move(model.parameters.flat.copy()))
        trainer = Trainer(
            stand_in, Recipe("sgd", 0.0), self.device.training_ops(bool(settings.float32)), team
        )
        size = min(team.most_rows * self.threads, settings.batch_tokens or team.most_rows // 2)
        steps = trainer.train(batches(size, seed=0), Budget(20))
        tokens, seconds = 0, 0.0
        for step in islice(steps, 1, None):  # The first step compiles the kernels.
            tokens, seconds = tokens + step.size, seconds + step.seconds
            if seconds > min(2, (settings.minutes or MINUTES) / 5):
                break
        return self.ranks.agree(self.ranks.count * tokens / (seconds or 1))[0]

    def left_of(self, budget: Budget, ending: float = 1.0) -> Budget:
        """The time given covers getting ready and the `ending` too, unless that would leave too little."""
        if not (seconds := budget.seconds):
            return budget
        spent = time.monotonic() - self.began
        (left,) = self.ranks.agree(max(0.99 * seconds - ending - spent, seconds / 2, 0.1))
        return replace(budget, seconds=round(left, 1))

    def begin(self, ids: Iterable[np.ndarray], plan: object, parameters: Parameters) -> None:
        """Every process must have the same data, plan, first weights and operations."""
        facts = {"corpus": [crc32(array.data) for array in ids], "settings": plan}
        self.ranks.begin(
            facts | {"model": crc32(parameters.flat), "operations": [*self.device.user_ops.operations]}
        )


def announced(recipe: Recipe, budget: Budget, batch_tokens: int) -> str:
    length = f"{budget.steps:,} steps" if budget.steps else f"{math.ceil(budget.seconds or 0):,} seconds"
    return (
        f"Training for {length} with {recipe.optimizer} at {recipe.lr:g}, dropout {recipe.dropout:g}, "
        f"{batch_tokens:,} tokens a batch."
    )
