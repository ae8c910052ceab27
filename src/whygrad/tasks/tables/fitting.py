"""Fitting a model to a table: all at once, or a few epochs at a time."""

import math
import time
from collections.abc import Generator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from whygrad.backends import require_host
from whygrad.backends.user_ops import UserOps, check_activation, used_in
from whygrad.core.operation import Operations
from whygrad.core.run import Run
from whygrad.errors import InputError
from whygrad.files.folder import Stored
from whygrad.models.mlp import MLP, OwnModel, RowBatch, RowModel
from whygrad.tasks.tables.dataset import TINY, Dataset, split
from whygrad.tasks.tables.defaults import LEAST_EPOCHS, complete, recipe_for
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.tables.settings import Settings, read_init
from whygrad.tasks.tables.trainers import Loop, Shortcut
from whygrad.training.data_parallel import Team
from whygrad.training.run import History, Task
from whygrad.training.step import Step, Trainer

MOST_PARAMETERS = 50_000_000
CURVE_POINTS = 200
ROWS_AT_ONCE = 200_000  # Between such stretches, Ctrl-C is heard.
PATIENCE = 350  # steps that a rehearsal may take to make its first progress
LEAST_SHARE = 16  # rows for a thread: in a user's model, one row may be much work


class Fitting(Task):
    """A run in progress. `advance` trains `predictor` in place; how it is cut up makes no difference."""

    checkpoint_seconds = 5.0

    def __init__(
        self,
        dataset: Dataset,
        given: Settings,
        user_ops: UserOps | None = None,
        device: str = "cpu",
        threads: int = 1,
    ) -> None:
        require_host(device, "A table is fitted")
        self.dataset, self.epoch, self.diverged, user_ops = dataset, 0, False, user_ops or UserOps()
        used: Any = complete(given, dataset)
        model, rows = first_network(dataset, used, user_ops), dataset.training
        if given.epochs is None and given.lr is None and rows.size >= TINY:
            used = used.changed(
                epochs=_epochs_before_overfitting(dataset, given, used.epochs, user_ops, device)
            )
        self.used: Any = used
        self.parameters = model.parameters
        self.predictor = Predictor(model, dataset.inputs, dataset.targets, given, used, user_ops=user_ops)
        self.steps_per_epoch = math.ceil(rows.size / used.batch)
        team = Team(threads, least_share=LEAST_SHARE)
        self.trainer = Trainer(model, recipe_for(given, used.lr, rows.size), self.predictor.ops, team)
        way = Shortcut if device == "cpu" and Shortcut.suits(model, used.batch, user_ops) else Loop
        self._train = way(self.trainer, rows, used.batch, used.epochs * self.steps_per_epoch)
        self._random = np.random.default_rng([used.seed, 2])
        self._losses: list[np.ndarray] = []  # the mean of each epoch's steps

    @property
    def done(self) -> bool:
        return self.diverged or self.epoch >= self.used.epochs

    def advance(self, epochs: int) -> float:
        """Train for this many more epochs, or to the end. Returns the last one's loss."""
        rows, stop = self.dataset.training.size, self.epoch + epochs
        while not self.done and self.epoch < stop:
            count = min(min(stop, self.used.epochs) - self.epoch, max(1, ROWS_AT_ONCE // rows))
            orders = np.tile(np.arange(rows), (count, 1))
            losses = self._train(self._random.permuted(orders, axis=1) if self.used.shuffle else orders)
            with np.errstate(all="ignore"):
                sums = np.add.reduceat(losses, np.arange(0, len(losses), self.steps_per_epoch))
            self._losses.append(sums / self.steps_per_epoch)
            self.epoch, self.diverged = self.epoch + len(sums), not math.isfinite(losses[-1])
        return float(self._losses[-1][-1]) if self._losses else math.nan

    def finish(self) -> Predictor:
        self.advance(self.used.epochs)
        return self.snapshot()

    def steps(self) -> Generator[Step, None, None]:
        """To a run, a few epochs are one step. There is always one, so that a fit of no epochs is saved too."""
        while True:
            before, began = self.epoch, time.perf_counter()
            loss = self.advance(1 + self.used.epochs // 200) if self.used.epochs else 0.0
            rows, progress = (
                (self.epoch - before) * self.dataset.training.size,
                self.epoch / (self.used.epochs or 1),
            )
            loss, seconds = math.nan if self.diverged else loss, time.perf_counter() - began
            yield Step(self.epoch, loss, rows, self.used.lr, 1.0 if self.done else progress, seconds)
            if self.done:
                return

    def keep(self) -> None:
        self.snapshot()

    def stored(self, history: History) -> Stored:
        return self.predictor.stored()

    def state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        arrays = self.trainer.state() | {"losses": np.concatenate(self._losses)}
        return arrays, {"random": self._random.bit_generator.state}

    def restore(self, arrays: dict[str, np.ndarray], note: dict[str, Any], steps: int) -> None:
        self.trainer.restore(arrays, steps * self.steps_per_epoch, 0.0)
        self.epoch, self._losses, self._random.bit_generator.state = steps, [arrays["losses"]], note["random"]

    def snapshot(self) -> Predictor:
        """The predictor, with its scores and its learning curve brought up to date."""
        dataset, predictor = self.dataset, self.predictor
        losses = np.concatenate([[], *self._losses])
        ends = np.unique(np.linspace(0, len(losses), CURVE_POINTS + 1).astype(int))
        with np.errstate(all="ignore"):
            predictor.curve = [(int(b), float(losses[a:b].mean())) for a, b in pairwise(ends)]
        predictor.data = {
            "source": dataset.table.source,
            "sha256": dataset.table.sha256,
            "reading": dataset.table.reading.model_dump(exclude_defaults=True),
            "notes": dataset.notes,
        }
        predictor.result = {
            "rows": dataset.rows,
            "holdout_rows": dataset.holdout.size,
            "epochs": self.epoch,
            **scores_of(predictor, dataset),
        }
        predictor.needs = [*used_in(predictor.ops), *filter(None, [self.used.model_class])]
        return predictor


def scores_of(predictor: Predictor, dataset: Dataset) -> dict[str, Any]:
    training, holdout = (
        dataset.score(predictor.forward(rows.inputs), rows) if rows.size else None
        for rows in (dataset.training, dataset.holdout)
    )
    return {
        "loss": loss_of(predictor.mlp, dataset.training, predictor.ops),
        "metric": "accuracy" if dataset.targets[0].categories else "R²",
        "score": training,
        "holdout_score": holdout,
    }


def first_network(dataset: Dataset, used: Any, user_ops: UserOps) -> RowModel:
    """The network that a run with these complete settings starts from."""
    widths = (dataset.training.inputs.shape[1], *used.hidden, dataset.training.targets.shape[1])
    activations = (*[used.activation] * len(used.hidden), used.output_activation)
    check_activation(used.activation, user_ops, "--activation")
    check_activation(used.output_activation, user_ops, "--output-activation")
    mlp: RowModel = (
        OwnModel(user_ops.model_class(used.model_class), widths, activations, used.loss)
        if used.model_class
        else MLP(widths, activations, used.loss, *read_init(used.init))
    )
    if mlp.parameters.size > MOST_PARAMETERS:
        raise InputError(
            f"That network has {mlp.parameters.size:,} parameters; the limit is {MOST_PARAMETERS:,}. "
            "Give --hidden smaller numbers.",
            f"这个网络有 {mlp.parameters.size:,} 个参数，上限是 {MOST_PARAMETERS:,}。"
            "请把 --hidden 改小一些。",
        )
    mlp.parameters.initialise(used.seed, np.float64)
    return mlp


@np.errstate(all="ignore")
def loss_of(mlp: RowModel, rows: RowBatch, ops: Operations) -> float:
    return float(mlp.loss(rows, Run(ops, total=rows.size))[0])


def set_aside(dataset: Dataset, share: float, seed: int) -> Dataset:
    """The dataset on its training rows alone, with some of them as its holdout."""
    target, rows = dataset.targets[0], dataset.training
    kept, held = split(
        target.nearest(rows.targets) if target.categories else np.zeros(rows.size), share, seed
    )
    return replace(dataset, training=rows.take(kept), holdout=rows.take(held))


def _epochs_before_overfitting(
    dataset: Dataset, given: Settings, most: int, user_ops: UserOps, device: str
) -> int:
    """A rehearsal on some of the training rows, watching the squared error on the others."""
    part = set_aside(dataset, 0.25, given.seed)
    rehearsal = Fitting(part, given.changed(epochs=most), user_ops, device)
    noticeable = 0.003 * part.training.targets.var(axis=0).mean()
    best, least = 1, math.inf
    while not rehearsal.done and rehearsal.epoch < 2 * best + PATIENCE / rehearsal.steps_per_epoch:
        rehearsal.advance(1 + rehearsal.epoch // 8)
        error = ((rehearsal.predictor.forward(part.holdout.inputs) - part.holdout.targets) ** 2).mean()
        if error < least - noticeable:
            best, least = rehearsal.epoch, error
    return min(most, max(LEAST_EPOCHS, 2 * best))  # twice, since the rate falls in the second half
