"""A fitted model, or a learner's own network, as the doctor's patient."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.core.language import Text
from whygrad.core.run import Batch, Model
from whygrad.data.tables.built_in import BUILT_IN
from whygrad.data.tables.format import Format
from whygrad.data.tables.table import Data
from whygrad.errors import InputError, Note
from whygrad.insight.doctor import Cause, Patient, Remedy, Suspicion
from whygrad.insight.findings import command_line
from whygrad.insight.render.blocks import Block
from whygrad.models.mlp import MLP, RowModel
from whygrad.tasks.tables.dataset import prepare
from whygrad.tasks.tables.defaults import complete
from whygrad.tasks.tables.doctor import data_causes, network_causes, rate_causes
from whygrad.tasks.tables.doctor.measurements import Measurements
from whygrad.tasks.tables.doctor.suspects import suspects
from whygrad.tasks.tables.fitting import Fitting
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.tables.settings import Settings
from whygrad.tasks.tables.trainers import ACTIVATIONS

CHEAP = 3e9  # rows × epochs × parameters, up to which a remedy is tried: a few seconds
LOOP_STEP = 200_000  # what Python's overhead costs in those units, in a step that takes no shortcut
ROOMY = 8  # neurons, among which some are nearly sure to start well
SURE = 0.1  # A mended truth table's outputs are all this close to their targets.
# How a learner's loop trains: a row at a time, in order, on the numbers as they are.
BY_HAND = Settings(
    loss="squared", init="uniform:0.5", optimizer="sgd", batch=1, shuffle=False, scale=False, holdout=0
)

# A cause stands before those that it can bring about: too high a rate kills ReLUs, and dead ReLUs merge rows.
CAUSES: list[Cause] = [
    rate_causes.training_loop,
    data_causes.conflicting_labels,
    data_causes.output_range,
    network_causes.not_separable,
    network_causes.no_nonlinearity,
    network_causes.identical_neurons,
    data_causes.unscaled_inputs,
    rate_causes.lr_too_high,
    network_causes.dead_units,
    network_causes.saturated,
    network_causes.merged_rows,
    rate_causes.too_slow,
]
OF_ANY_MODEL = [
    data_causes.conflicting_labels, data_causes.output_range, data_causes.unscaled_inputs, rate_causes.lr_too_high,
    rate_causes.too_slow,
]  # fmt: skip


class TablePatient(Measurements, Patient):
    @property
    def verdict(self) -> Text:
        en, zh = self.state
        if self.healthy:
            return Text(
                f"This run has learned what its data allows: {en}.", f"这次训练已学到数据所允许的程度：{zh}。"
            )
        if self.guesses and not self.underfits:
            return Text(f"This run is no better than guessing: {en}.", f"这次训练不比瞎猜好：{zh}。")
        if not self.underfits or self.rows.size <= 8:
            return Text(f"This run has failed: {en}.", f"这次训练失败了：{zh}。")
        best = self.scored(self.dataset.score(self.best, self.rows))
        return Text(
            f"This run has failed: {en}, where the data allows {best.en}.",
            f"这次训练失败了：{zh}，而这份数据可以达到{best.zh}。",
        )

    @property
    def merit(self) -> tuple[Any, ...]:
        score = self.holdout_score if self.dataset.holdout.size else self.score
        is_fit = not (self.underfits or self.overfits)
        return is_fit, not self._is_unsure, not self._is_too_sure, np.nan_to_num(score, nan=-np.inf)

    @property
    def is_sound(self) -> bool:
        return self.healthy and not self._is_too_sure

    def exhibits(self) -> list[Block]:
        return [self.predictor.curves()]

    def suspicions(self) -> list[tuple[Cause, Suspicion]]:
        causes: list[Cause] = [
            data_causes.conflicting_labels,
            data_causes.overfit,
            data_causes.uninformative_inputs,
        ]
        if self.underfits:
            causes = CAUSES if isinstance(self.mlp, MLP) else [*OF_ANY_MODEL]
            causes = causes if self.used.lr and self.used.epochs else [rate_causes.too_slow]
        return [(cause, suspicion) for cause in causes if (suspicion := cause(self))]

    def examples(self) -> list[dict[str, Any]]:
        return self._suspects

    @cached_property
    def _suspects(self) -> list[dict[str, Any]]:
        return suspects(self.dataset, self.device)

    def sample(self) -> tuple[Model, Batch]:
        return self.mlp, self.rows.take(np.arange(min(4, self.rows.size)))

    def is_cheap(self, remedy: Remedy) -> bool:
        settings, own = self.changed(remedy)
        used: Any = complete(settings, self.dataset)
        widths = np.array([self.mlp.widths[0], *used.hidden, self.mlp.widths[-1]], float)
        work = (self.mlp.parameters.size if used.model_class else widths[:-1] @ widths[1:]) + 200
        if own.operations or used.model_class or self.device != "cpu" or used.activation not in ACTIVATIONS:
            work += LOOP_STEP / used.batch
        return self.dataset.training.size * used.epochs * work <= CHEAP

    def retrained(self, remedy: Remedy) -> "TablePatient":
        settings, own = self.changed(remedy)
        same_rows = not remedy.keys() & {"scale", "holdout", "output_activation", "loss"}
        dataset = self.dataset if same_rows else prepare(self.dataset.table, settings)
        return TablePatient(
            Fitting(dataset, settings, own, self.device).finish(), dataset, self.yardsticks, self.device
        )

    def judge(self, cause: Cause, suspicion: Suspicion, after: "TablePatient") -> tuple[bool, float]:
        if cause is data_causes.overfit:
            merit = after.holdout_score
            return merit > self.holdout_score + (self.score - self.holdout_score) / 3, merit
        excess = after.excess(after.outputs)
        if suspicion.weak and after._is_too_sure:  # Wild steps have thrown it out of its rut by luck.
            return False, -excess
        if suspicion.decisive and not suspicion.alone:
            return not (after.underfits and cause(after)), -excess
        return self.underfits and (not after.underfits or excess < self.excess(self.outputs) / 2), -excess

    def last_resort(self) -> tuple[str, Remedy] | None:
        if self.underfits and min(self.used.hidden, default=ROOMY) < ROOMY and self.has_settled:
            return "too-narrow", {"hidden": tuple(max(ROOMY, width) for width in self.used.hidden)}
        if self.underfits or self.overfits or self._is_too_sure:
            kept = {"target", "holdout", "seed", "model_class", *Format.model_fields}
            return "defaults", {
                name: getattr(Settings(), name) for name in self.settings.given() if name not in kept
            }
        return ("too-slow", {"epochs": 4 * self.used.epochs}) if self._is_unsure else None

    def command(self, remedy: Remedy, folder: str) -> str:
        (settings, own), source = self.changed(remedy), self.dataset.table.source
        if source and (own.flags() or not (own.operations or own.classes)):
            return command_line(
                "fit",
                source,
                *settings.flags(),
                *own.flags(),
                *["--device", self.device] * (self.device != "cpu"),
                "-o",
                folder,
            )
        ops = [f"ops=[{', '.join([*own.operations, *own.classes])}]"] * bool(own.operations or own.classes)
        return f"whygrad.fit({', '.join(['data', *settings.arguments(), *ops])})"

    def save(self, folder: Path) -> None:
        self.predictor.save(folder)

    @property
    def _is_small(self) -> bool:
        return bool(self.healthy and self.dataset.targets[0].categories and self.rows.size <= 32)

    @property
    def _is_unsure(self) -> bool:
        """Right on every row of a small table, but not by much."""
        return self._is_small and self.score == 1 and np.abs(self.outputs - self.rows.targets).max() > SURE

    @property
    def _is_too_sure(self) -> bool:
        """A remedy that leaves a learner nothing but zeros to look at is not the one to give."""
        return self._is_small and self.is_overdriven and self.settings.lr is not None


def _describes(recipe: Settings, model: RowModel) -> bool:
    chosen = (recipe.activation, recipe.init, recipe.lr, recipe.batch, recipe.epochs, recipe.holdout)
    return None not in chosen and (recipe.hidden, recipe.output_activation, recipe.loss) == (
        model.widths[1:-1],
        model.activations[-1],
        model.loss_name,
    )


def admit(
    predictor: Predictor, data: Data | None, lr: float = 0.01, epochs: int = 10_000, device: str = "cpu"
) -> TablePatient:
    """The model, with the same training rows and holdout as it had."""
    source = predictor.data.get("source")
    if data is None and not predictor.data:
        raise InputError(
            'Give the data too: a name such as "xor", a file, or (inputs, targets).',
            '请同时给出数据：名称（如 "xor"）、文件，或者 (inputs, targets)。',
        )
    if data is None and not (source and (source in BUILT_IN or Path(source).exists())):
        gone = (
            Note(f"is no longer at {source}", f"已经不在 {source} 了")
            if source
            else Note("was given from Python", "是从 Python 传入的")
        )
        raise InputError(
            f"The model's data {gone}. Give it with --data.", f"模型的数据{gone.zh}。请用 --data 给出。"
        )
    mend = "Give the original with --data, or fit again."
    table = predictor.own_table(str(source) if data is None else data, mend)
    if not predictor.data:
        widths, (first, *_), last = (
            predictor.mlp.widths,
            predictor.mlp.activations,
            predictor.mlp.activations[-1],
        )
        settings = BY_HAND.changed(
            hidden=widths[1:-1],
            activation=first,
            output_activation=last,
            loss=predictor.mlp.loss_name,
            lr=lr,
            epochs=epochs,
        )
        predictor = replace(predictor, settings=settings, recipe=settings)
    elif not _describes(predictor.recipe, predictor.mlp):
        raise InputError(
            "The model is damaged: its recipe does not match its weights. Copy it again, or fit again.",
            "模型已损坏：它的设置与权重对不上。请重新复制，或者重新训练。",
        )
    dataset = prepare(table, predictor.settings)
    given = (dataset.training.inputs.shape[1], dataset.training.targets.shape[1])
    if given != (shape := (predictor.mlp.widths[0], predictor.mlp.widths[-1])):
        raise InputError(
            "The network has {} inputs and {} outputs; the data has {} and {}.".format(*shape, *given)
        )
    return TablePatient(predictor, dataset, device=device)
