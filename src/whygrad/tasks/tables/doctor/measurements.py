"""A fitted model with its table: the measurements that its causes are judged by."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from whygrad.core.language import Text
from whygrad.core.run import Run
from whygrad.models.mlp import RowBatch, RowModel
from whygrad.tasks.tables.dataset import Dataset
from whygrad.tasks.tables.doctor import baseline, probes
from whygrad.tasks.tables.fitting import first_network, loss_of
from whygrad.tasks.tables.predictor import Predictor

MOST_ROWS = 1500  # that are looked at
OVERDRIVEN = 16  # a last z beyond which a sigmoid is 0 or 1 to seven places


@dataclass
class Measurements:
    predictor: Predictor
    dataset: Dataset
    yardsticks: dict[Any, np.ndarray] = field(default_factory=dict)  # shared with its retrained selves
    device: str = "cpu"

    def __post_init__(self) -> None:
        self.mlp: Any = self.predictor.mlp
        self.settings, self.user_ops, self.ops = (
            self.predictor.settings,
            self.predictor.user_ops,
            self.predictor.ops,
        )
        self.used: Any = self.predictor.recipe
        size = self.dataset.training.size
        sample = np.sort(np.random.default_rng(0).permutation(size)[:MOST_ROWS])
        self.rows: RowBatch = self.dataset.training.take(sample)
        self.lines = np.array(self.dataset.lines)[sample]
        self.layers = probes.layer_outputs(self.mlp, self.rows.inputs, self.ops)
        self.outputs = self.layers[-1]
        with np.errstate(all="ignore"):
            self.errors = baseline.relative_errors(self.outputs, self.rows.targets)
        self.diverged = not self.errors.mean() < 1e12

    @cached_property
    def first(self) -> Any:
        """The network before training. A learner's own has no known past, and stands for itself."""
        return (
            first_network(self.dataset, self.used, self.user_ops)
            if self.predictor.data or self.diverged
            else self.mlp
        )

    @property
    def best(self) -> np.ndarray:
        key = (self.dataset.targets, self.dataset.holdout.size)
        if key not in self.yardsticks:
            self.yardsticks[key] = baseline.attainable(self.dataset, self.rows, self.device)
        return self.yardsticks[key]

    def excess(self, outputs: np.ndarray) -> float:
        """The share of the targets' variance that these outputs miss and the attainable ones do not."""
        errors, least = (baseline.relative_errors(o, self.rows.targets).mean() for o in (outputs, self.best))
        return float(min(errors, 1.0) - least) if math.isfinite(errors) else 1.0

    @cached_property
    def underfits(self) -> bool:
        if self.errors.mean() < 0.05 and not baseline.is_truth_table(self.rows):
            return False  # No yardstick could be far enough ahead, so none is trained.
        return baseline.falls_short(self.dataset, self.rows, self.outputs, self.best)

    @cached_property
    def overfits(self) -> bool:
        dataset, holdout = self.dataset, self.dataset.holdout
        if not holdout.size or self.underfits:
            return False
        outputs = self.predictor.forward(holdout.inputs)
        if dataset.targets[0].categories:
            misses, margin = ~dataset.right(outputs, holdout) - (1 - self.score), 0.15
        else:
            variance = dataset.training.targets.var(axis=0).sum() or 1.0
            misses, margin = (
                ((outputs - holdout.targets) ** 2).sum(axis=1) / variance - self.errors.mean(),
                0.3,
            )
        return holdout.size > 8 and baseline.clearly_over(misses, margin)

    @cached_property
    def twins(self) -> np.ndarray:
        """For each training row, the first with the same inputs."""
        return probes.equal_rows(self.dataset.training.inputs)

    @cached_property
    def ceiling(self) -> float:
        """The best score that anything can have on the training rows, given that twins get one answer."""
        return self.dataset.score(
            probes.group_means(self.twins, self.dataset.training.targets), self.dataset.training
        )

    @property
    def conflicted(self) -> bool:
        """Measurements at the same inputs are expected to scatter, so numbers are given more room."""
        return self.ceiling < (0.9 if self.dataset.targets[0].categories else 0.6)

    @cached_property
    def guesses(self) -> bool:
        """Whether it does no better than one answer for every row, or by no more than chance."""
        if self.diverged or not self.rows.targets.var(axis=0).any():
            return False
        return self.errors.mean() > 1 - max(0.03, min(0.15, 1 / self.rows.size**0.5))

    @property
    def healthy(self) -> bool:
        return not (self.underfits or self.overfits or self.conflicted or self.guesses)

    @property
    def is_overdriven(self) -> bool:
        """Whether its outputs are so sure that no gradient is left to look at."""
        if self.mlp.loss_name == "squared" or self.diverged:
            return False
        return bool(np.abs(self.mlp.scores(self.rows.inputs, Run(self.ops))[0]).max() > OVERDRIVEN)

    @property
    def last_fall(self) -> float:
        """The share by which the loss fell in the last quarter of the run."""
        losses = [loss for _, loss in self.predictor.curve]
        late = losses[(3 * len(losses) - 1) // 4 :]
        return 1 - late[-1] / late[0] if late and late[0] else 0.0

    @property
    def has_settled(self) -> bool:
        """Whether training went somewhere and stopped there, as opposed to being on its way."""
        now, first = self.mlp.parameters.flat, self.first.parameters.flat
        moved = self.first is self.mlp or np.linalg.norm(now - first) > 0.3 * np.linalg.norm(first)
        return bool(moved and self.last_fall < 0.02)

    @cached_property
    def score(self) -> float:
        return self.dataset.score(self.predictor.forward(self.dataset.training.inputs), self.dataset.training)

    @cached_property
    def holdout_score(self) -> float:
        return self.dataset.score(self.predictor.forward(self.dataset.holdout.inputs), self.dataset.holdout)

    def named(self, layer: int) -> Text:
        return Text(f"layer {layer + 1} (`layer.{layer}`)", f"第 {layer + 1} 层（`layer.{layer}`）")

    def loss_of(self, model: RowModel) -> float:
        return loss_of(model, self.rows, self.ops)

    def scored(self, score: float) -> Text:
        if self.dataset.targets[0].categories:
            return Text(f"accuracy {score:.0%}", f"准确率 {score:.0%}")
        return Text(f"R² {score:.3g}", f"R² {score:.3g}")

    @property
    def state(self) -> Text:
        """How it does, in a phrase."""
        if self.diverged:
            return Text("its numbers have blown up", "数值已经发散")
        if self.rows.size <= 8 and self.outputs.shape[1] == 1:
            target = self.dataset.targets[0]
            got, wanted = (
                ", ".join(f"{round(v * target.scale + target.mean, 3) + 0:g}" for v in values[:, 0])
                for values in (self.outputs, self.rows.targets)
            )
            return Text(f"outputs {got} for targets {wanted}", f"输出为 {got}，目标为 {wanted}")
        seen = self.scored(self.score)
        if not self.dataset.holdout.size:
            return Text(f"{seen.en} on the training rows", f"训练行上{seen.zh}")
        unseen = self.scored(self.holdout_score)
        return Text(
            f"{seen.en} on the training rows and {unseen.en} on the holdout",
            f"训练行上{seen.zh}，留出行上{unseen.zh}",
        )
