"""This module presents a table's model to `whygrad doctor`, which diagnoses a training run.

The *patient* is the trained model with its data. A *cause* is one known way to fail, and a *suspicion* is the evidence
for one in this run. A *remedy* is a change of settings, and a *trial* is a retraining with it. For example, a loss
that rose is a suspicion of the cause "lr-too-high", whose remedy is `{"lr": 0.1}`. If the trial at that rate learns
the table, the cause is confirmed.

The base class `Measurements` supplies the numbers, such as `underfits`, `score` and `excess_error`. They are judged
against a *baseline*, which is what the data is known to allow. `settings` are as the user gave them, and `recipe` is
the same with every default filled in.
"""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.core.run import Batch, Model
from whygrad.data.tables.built_in import BUILT_IN
from whygrad.data.tables.format import TableFormat
from whygrad.data.tables.table import TableLike
from whygrad.errors import InputError
from whygrad.insight.doctor import Cause, Patient, Remedy, Suspicion
from whygrad.insight.render.blocks import Block, command_line
from whygrad.messages import Message, in_context
from whygrad.models.mlp import MLP, RowModel
from whygrad.tasks.tables.dataset import Dataset, prepare_dataset
from whygrad.tasks.tables.defaults import complete_settings
from whygrad.tasks.tables.doctor import data_causes, network_causes, rate_causes
from whygrad.tasks.tables.doctor.baseline import FEW_ROWS
from whygrad.tasks.tables.doctor.measurements import Measurements
from whygrad.tasks.tables.doctor.network_causes import SAFE_WIDTH
from whygrad.tasks.tables.doctor.rate_causes import MAX_TRIAL_WORK, ROW_OVERHEAD_WORK
from whygrad.tasks.tables.doctor.suspects import find_suspect_rows
from whygrad.tasks.tables.epoch_loops import FUSED_ACTIVATIONS, STEP_OVERHEAD_WORK
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.tables.settings import TableSettings
from whygrad.tasks.tables.training import TableTraining

# A cause stands before those that it can bring about: too high a rate kills ReLUs, and dead ReLUs merge rows.
MLP_UNDERFITTING_CAUSES = (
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
)
# These need no knowledge of the layers, so they apply to a user's own model class.
ANY_MODEL_UNDERFITTING_CAUSES = (
    data_causes.conflicting_labels,
    data_causes.output_range,
    data_causes.unscaled_inputs,
    rate_causes.lr_too_high,
    rate_causes.too_slow,
)
# These apply to a run that has fitted its training rows as well as the baseline does.
CAUSES_WITHOUT_UNDERFITTING = (
    data_causes.conflicting_labels,
    data_causes.overfit,
    data_causes.uninformative_inputs,
)
# The next two causes have no detector. They are only headings for the remedies of `last_resort`.
TOO_NARROW = Cause("too-narrow", in_context("cause", "too-narrow"))
DEFAULTS = Cause("defaults", in_context("cause", "defaults"))

# A network that a learner trained in their own loop has no recorded settings, so these are assumed: a row at a time,
# in order, on the numbers as they are.
LEARNER_LOOP_SETTINGS = TableSettings(
    loss="squared", init="uniform:0.5", optimizer="sgd", batch=1, shuffle=False, scale=False, holdout=0
)
SETTINGS_THAT_CHANGE_THE_DATASET = {"scale", "holdout", "output_activation", "loss"}
# When a remedy puts the settings back to their defaults, it leaves these as the user gave them.
SETTINGS_KEPT_WITH_DEFAULTS = {"target", "holdout", "seed", "model_class", *TableFormat.model_fields}
GRADIENT_CHECK_ROWS = 4
# A table of classes with up to this many rows is a learner's exercise. A remedy should leave every output within
# the tolerance of its target, but not so saturated that `whygrad explain` would show only gradients of 0.
MAX_EXERCISE_ROWS = 32
EXERCISE_TOLERANCE = 0.1


class TablePatient(Measurements, Patient):
    """This is a fitted model with its dataset, which the doctor can examine and train again.

    The doctor, in `insight.doctor`, calls the public methods. `Patient` supplies `apply_remedy`, which returns the
    settings and the user's operations (`user_ops`) as a remedy would change them.
    """

    @property
    def verdict(self) -> Message:
        """The sentence that opens a diagnosis: whether the run succeeded, and the scores that say so."""
        state = self.state
        if self.healthy:
            return Message("This run has learned what its data allows: {state}.", state=state)
        if self.is_guessing and not self.underfits:
            return Message("This run is no better than guessing: {state}.", state=state)
        # The baseline's score is quoted only if the run fell short of it, on enough rows for a score to mean much.
        if not self.underfits or self.rows.size <= FEW_ROWS:
            return Message("This run has failed: {state}.", state=state)
        return Message(
            "This run has failed: {state}, where the data allows {baseline_score}.",
            state=state,
            baseline_score=self.name_score(self.dataset.score(self.baseline_outputs, self.rows)),
        )

    @property
    def ranking_key(self) -> tuple[float, ...]:
        """The key by which trials are compared, where greater is better.

        A run that fits ranks first. Next comes one that solves an exercise neither barely nor with saturated outputs,
        and then the better score. A score of NaN is the worst.
        """
        score = self.holdout_score if self.dataset.holdout.size else self.score
        fits = not (self.underfits or self.overfits)
        return (
            fits,
            not self._is_barely_right,
            not self._is_right_but_saturated,
            np.nan_to_num(score, nan=-np.inf),
        )

    @property
    def is_good_enough(self) -> bool:
        """Whether the run is healthy, and has not solved an exercise by saturating its outputs."""
        return self.healthy and not self._is_right_but_saturated

    @property
    def _is_solved_exercise(self) -> bool:
        return self.healthy and self.dataset.has_classes and self.rows.size <= MAX_EXERCISE_ROWS

    @property
    def _is_barely_right(self) -> bool:
        """Whether the model is right on every row of an exercise, but not by much."""
        if not self._is_solved_exercise or self.score < 1:
            return False
        return np.abs(self.outputs - self.rows.targets).max() > EXERCISE_TOLERANCE

    @property
    def _is_right_but_saturated(self) -> bool:
        """Whether an exercise is solved, but with logits so large that gradients vanish.

        This counts only if the user chose the learning rate, since the cure is to go back to the defaults.
        """
        return self._is_solved_exercise and self.is_overconfident and self.settings.lr is not None

    def exhibits(self) -> list[Block]:
        """Return what the report shows under the verdict: the learning curve."""
        return [self.predictor.curves()]

    def suspicions(self) -> list[tuple[Cause, Suspicion]]:
        """Return each cause that fits this run with its evidence, the likeliest first."""
        found = []
        for cause in self._list_possible_causes():
            if suspicion := cause(self):
                found.append((cause, suspicion))
        return found

    def _list_possible_causes(self) -> tuple[Cause, ...]:
        """Return the causes that are worth looking for in this run, likeliest first."""
        if not self.underfits:
            return CAUSES_WITHOUT_UNDERFITTING
        if self.recipe.lr == 0 or self.recipe.epochs == 0:  # No weight has ever moved.
            return (rate_causes.too_slow,)
        if isinstance(self.mlp, MLP):
            return MLP_UNDERFITTING_CAUSES
        return ANY_MODEL_UNDERFITTING_CAUSES

    def suspect_examples(self) -> list[dict[str, Any]]:
        """Return the rows that are likely to be mislabelled, the worst first."""
        return self._suspect_rows

    @cached_property
    def _suspect_rows(self) -> list[dict[str, Any]]:
        return find_suspect_rows(self.dataset, self.device)

    def gradient_check_sample(self) -> tuple[Model, Batch]:
        """Return the model and a few rows, on which the user's own operations are checked by finite differences."""
        return self.mlp, self.rows.take(np.arange(min(GRADIENT_CHECK_ROWS, self.rows.size)))

    def is_cheap(self, remedy: Remedy) -> bool:
        """Return whether a trial is quick enough to run unasked. Its work is about rows × epochs × parameters."""
        settings, user_ops = self.apply_remedy(remedy)
        recipe = complete_settings(settings, self.dataset)
        if recipe.model_class:  # No remedy resizes a model of the user's own class.
            weight_count = self.mlp.parameters.size
        else:
            widths = np.array([self.mlp.widths[0], *recipe.hidden, self.mlp.widths[-1]], float)
            weight_count = widths[:-1] @ widths[1:]  # the sum of each layer's inputs × neurons

        work_per_row: float = weight_count + ROW_OVERHEAD_WORK
        has_user_code = user_ops.operations or recipe.model_class
        if has_user_code or self.device != "cpu" or recipe.activation not in FUSED_ACTIVATIONS:
            # The compiled training loop cannot be used, so each step has Python's overhead too.
            work_per_row += STEP_OVERHEAD_WORK / recipe.batch
        return self.dataset.training.size * recipe.epochs * work_per_row <= MAX_TRIAL_WORK

    def retrain(self, remedy: Remedy) -> "TablePatient":
        """Train from scratch with the remedy, and return that trial as a patient."""
        settings, user_ops = self.apply_remedy(remedy)
        dataset = self.dataset
        if SETTINGS_THAT_CHANGE_THE_DATASET.intersection(remedy):
            dataset = prepare_dataset(dataset.table, settings)
        predictor = TableTraining(dataset, settings, user_ops, self.device).finish()
        return TablePatient(predictor, dataset, self.baseline_cache, self.device)

    def judge_trial(self, cause: Cause, suspicion: Suspicion, after: "TablePatient") -> tuple[bool, float]:
        """Return whether the trial `after` confirms the cause, and a score by which to rank it among other trials."""
        if cause is data_causes.overfit:  # A third of the gap between the two scores has to close.
            gap = self.score - self.holdout_score
            return after.holdout_score > self.holdout_score + gap / 3, after.holdout_score

        # A `weak` suspicion rests on the trial alone. If huge steps have solved the table by luck, that proves nothing.
        if suspicion.weak and after._is_right_but_saturated:
            is_confirmed = False
        # `decisive` evidence accounts for the failure by itself, so it is enough that the trial no longer shows it.
        # A suspicion that stands `alone` blames the user's own training loop or derivative. Its trial does without
        # that code, so the evidence always vanishes, and the stricter test below applies.
        elif suspicion.decisive and not suspicion.alone:
            is_confirmed = not after.underfits or cause(after) is None
        else:  # The trial must fit, or at least halve the error that lies beyond the baseline's.
            is_confirmed = self.underfits and (
                not after.underfits or after.excess_error < self.excess_error / 2
            )
        return is_confirmed, -after.excess_error

    def last_resort(self) -> tuple[Cause, Remedy] | None:
        """Return a remedy to try when no cause has led to a cure, with the cause to report it under.

        A narrow network that is stuck is widened. Any other failed run goes back to the defaults. An exercise that is
        only just solved trains four times as long.
        """
        hidden = self.recipe.hidden
        if self.underfits and any(width < SAFE_WIDTH for width in hidden) and self.has_converged:
            return TOO_NARROW, {"hidden": tuple(max(SAFE_WIDTH, width) for width in hidden)}
        if self.underfits or self.overfits or self._is_right_but_saturated:
            defaults = TableSettings()
            names = [name for name in self.settings.given() if name not in SETTINGS_KEPT_WITH_DEFAULTS]
            return DEFAULTS, {name: getattr(defaults, name) for name in names}
        if self._is_barely_right:
            return rate_causes.too_slow, {"epochs": 4 * self.recipe.epochs}
        return None

    def command(self, remedy: Remedy, folder: str) -> str:
        """Return the `whygrad fit` command that applies the remedy, or a Python call if data or code is in no file."""
        settings, user_ops = self.apply_remedy(remedy)
        source = self.dataset.table.source  # a path or a built-in name, or None for data from Python
        user_names = [*user_ops.operations, *user_ops.classes]
        is_code_in_a_file = user_ops.file or not user_names  # This also holds if the user wrote no code.
        if source and is_code_in_a_file:
            flags = [*settings.flags(), *user_ops.to_flags()]
            if self.device != "cpu":
                flags += ["--device", self.device]
            return command_line("fit", source, *flags, "-o", folder)

        arguments = ["data", *settings.arguments()]
        if user_names:
            arguments.append(f"ops=[{', '.join(user_names)}]")
        return f"whygrad.fit({', '.join(arguments)})"

    def save(self, folder: Path) -> None:
        self.predictor.save(folder)


# Pairing a model with its data


def admit_predictor(
    predictor: Predictor, data: TableLike | None, lr: float = 0.01, epochs: int = 10_000, device: str = "cpu"
) -> TablePatient:
    """Return the model as a patient, with the same training rows and holdout as it had.

    `data` is needed only if the table has moved, or was never in a file. `lr` and `epochs` say how a network was
    trained elsewhere, since such a network has no record of that.
    """
    if data is None:
        data = _locate_training_table(predictor)
    advice = Message("Give the original with {--data}, or fit again.")
    table = predictor.read_training_table(data, advice)
    was_trained_by_fit = bool(predictor.data)  # Only `fit` leaves this record of the training table.
    if was_trained_by_fit:
        _check_recipe_matches(predictor.recipe, predictor.mlp)
    else:
        settings = _guess_settings(predictor.mlp, lr, epochs)
        predictor = replace(predictor, settings=settings, recipe=settings)
    dataset = prepare_dataset(table, predictor.settings)
    _check_data_fits(dataset, predictor.mlp)
    return TablePatient(predictor, dataset, device=device)


def _locate_training_table(predictor: Predictor) -> str:
    """Return the built-in name or the path of the table that the model was fitted to, or say why there is none."""
    if not predictor.data:  # The network was trained elsewhere.
        raise InputError(Message('Give the data too: a name such as "xor", a file, or (inputs, targets).'))
    source = predictor.data.get("source")
    if not source:
        raise InputError(Message("The model's data was given from Python. Give it with {--data}."))
    if source not in BUILT_IN and not Path(source).exists():
        raise InputError(
            Message("The model's data is no longer at {path}. Give it with {--data}.", path=source)
        )
    return source


def _guess_settings(model: RowModel, lr: float, epochs: int) -> TableSettings:
    """Return the settings with which `fit` would train this network as a learner's own loop does."""
    return LEARNER_LOOP_SETTINGS.changed(
        hidden=model.widths[1:-1],
        activation=model.activations[0],
        output_activation=model.activations[-1],
        loss=model.loss_name,
        lr=lr,
        epochs=epochs,
    )


def _check_recipe_matches(recipe: TableSettings, model: RowModel) -> None:
    """Refuse a stored recipe that is incomplete or describes another network, since trials are made from it."""
    is_complete = None not in (
        recipe.activation,
        recipe.init,
        recipe.lr,
        recipe.batch,
        recipe.epochs,
        recipe.holdout,
    )
    describes_model = (
        recipe.hidden == model.widths[1:-1]
        and recipe.output_activation == model.activations[-1]
        and recipe.loss == model.loss_name
    )
    if not (is_complete and describes_model):
        raise InputError(
            Message(
                "The model is damaged: its recipe does not match its weights. Copy it again, or fit again."
            )
        )


def _check_data_fits(dataset: Dataset, model: RowModel) -> None:
    data_inputs = dataset.training.inputs.shape[1]
    data_outputs = dataset.training.targets.shape[1]
    if data_inputs != model.widths[0] or data_outputs != model.widths[-1]:
        raise InputError(
            Message(
                "The network has {inputs} inputs and {outputs} outputs; the data has {data_inputs} and {data_outputs}.",
                inputs=model.widths[0],
                outputs=model.widths[-1],
                data_inputs=data_inputs,
                data_outputs=data_outputs,
            )
        )
