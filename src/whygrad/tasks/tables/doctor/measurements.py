"""This module measures how a fitted model does on its table: whether it underfits, overfits or merely guesses.

`whygrad doctor` diagnoses a run from these measurements, and `whygrad fit` uses them to say whether a run went well.
The *baseline* is what the data is known to allow: the default network's cross-validated predictions, or a truth table's
own targets. An *error* here is a relative squared error: 0 is perfect, and 1 is as bad as always answering the mean.
"""

import math
from functools import cached_property
from typing import cast

import numpy as np

from whygrad.core.run import Run
from whygrad.messages import Message
from whygrad.models.mlp import RowModel
from whygrad.tasks.tables.columns import Column
from whygrad.tasks.tables.dataset import Dataset
from whygrad.tasks.tables.defaults import CompleteSettings
from whygrad.tasks.tables.doctor import baseline, probes
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.tables.training import build_model, compute_loss

# This maps the encoding of the targets and the size of the holdout to the baseline's outputs, which depend on them.
BaselineCache = dict[tuple[tuple[Column, ...], int], np.ndarray]

MAX_ROWS_MEASURED = 1500
DIVERGED_ERROR = 1e12  # A mean error from this up counts as divergence.
NEGLIGIBLE_ERROR = 0.05  # A run with a lower error than this passes without a baseline being trained.
OVERCONFIDENT_LOGIT = 16  # Beyond it, a sigmoid is 0 or 1 to seven places.

# A model overfits if it is worse on the holdout than on the training rows by more than these.
OVERFIT_ACCURACY_GAP = 0.15
OVERFIT_ERROR_GAP = 0.3
# Labels conflict if they keep any model's score under these. Repeated measurements are expected to scatter, so
# regression is given more room.
MIN_ACCURACY_CEILING = 0.9
MIN_R_SQUARED_CEILING = 0.6
# Chance alone may lower the error by about 1 / √rows. That estimate is kept within these limits.
MIN_CHANCE_GAIN = 0.03
MAX_CHANCE_GAIN = 0.15
# A run has converged if both of these hold:
CONVERGED_WEIGHT_CHANGE = 0.3  # Its weights have moved by over this share of their initial norm.
CONVERGED_LOSS_FALL = 0.02  # Its loss fell by under this share in the last quarter of the run.


class Measurements:
    """These are the measurements of one run. The costly ones are made when they are first asked for.

    Most are made on `rows`, a sample of the training rows. `baseline_cache` may be shared among runs on one table.
    """

    def __init__(
        self,
        predictor: Predictor,
        dataset: Dataset,
        baseline_cache: BaselineCache | None = None,
        device: str = "cpu",
    ) -> None:
        self.predictor = predictor
        self.dataset = dataset
        self.baseline_cache = {} if baseline_cache is None else baseline_cache
        self.device = device

        self.mlp = predictor.mlp
        self.ops = predictor.ops
        self.user_ops = predictor.user_ops
        self.settings = predictor.settings  # as the user gave them
        self.recipe = cast(CompleteSettings, predictor.recipe)  # with every default filled in

        shuffled_indices = np.random.default_rng(0).permutation(dataset.training.size)
        sample = np.sort(shuffled_indices[:MAX_ROWS_MEASURED])
        self.rows = dataset.training.take(sample)
        self.lines = np.array(dataset.lines)[sample]  # each sampled row's line in the file
        self.layer_outputs = probes.compute_layer_outputs(self.mlp, self.rows.inputs, self.ops)
        self.outputs = self.layer_outputs[-1]
        with np.errstate(all="ignore"):
            self.errors = baseline.relative_errors(self.outputs, self.rows.targets)
        self.diverged = not self.errors.mean() < DIVERGED_ERROR  # NaN counts as diverged.

    # Scores

    @cached_property
    def score(self) -> float:
        """The accuracy or R² on all the training rows."""
        training = self.dataset.training
        return self.dataset.score(self.predictor.forward(training.inputs), training)

    @cached_property
    def holdout_score(self) -> float:
        """The accuracy or R² on the holdout."""
        holdout = self.dataset.holdout
        return self.dataset.score(self.predictor.forward(holdout.inputs), holdout)

    @property
    def baseline_outputs(self) -> np.ndarray:
        """The baseline's predictions for the sampled rows."""
        key = (self.dataset.targets, self.dataset.holdout.size)
        if key not in self.baseline_cache:
            self.baseline_cache[key] = baseline.predict_baseline(self.dataset, self.rows, self.device)
        return self.baseline_cache[key]

    @property
    def excess_error(self) -> float:
        """The share of the targets' variance that the model misses and the baseline does not.

        A model cannot miss more than all of it, so an error over 1 counts as 1. An error that is not finite gives 1.
        """
        error = self.errors.mean()
        baseline_error = baseline.relative_errors(self.baseline_outputs, self.rows.targets).mean()
        if not math.isfinite(error):
            return 1.0
        return float(min(error, 1.0) - baseline_error)

    @cached_property
    def input_groups(self) -> np.ndarray:
        """For each training row, the index of the first one that has the same inputs: rows a, b, a give 0, 1, 0."""
        return probes.find_equal_rows(self.dataset.training.inputs)

    @cached_property
    def score_ceiling(self) -> float:
        """The best score that any model can have on the training rows, given that equal inputs get equal answers."""
        training = self.dataset.training
        return self.dataset.score(probes.group_means(self.input_groups, training.targets), training)

    def measure_loss(self, model: RowModel) -> float:
        """Return the loss of this or another model on the sampled rows."""
        return compute_loss(model, self.rows, self.ops)

    # Verdicts, which `TablePatient` and the detectors of each cause of failure read

    @property
    def healthy(self) -> bool:
        return not (self.underfits or self.overfits or self.has_conflicting_labels or self.is_guessing)

    @cached_property
    def underfits(self) -> bool:
        """Whether the model does clearly worse than the baseline, even on its training rows."""
        # A truth table must be right on every row, which a low mean error does not show.
        if self.errors.mean() < NEGLIGIBLE_ERROR and not baseline.is_truth_table(self.rows):
            return False
        return baseline.falls_short(self.dataset, self.rows, self.outputs, self.baseline_outputs)

    @cached_property
    def overfits(self) -> bool:
        """Whether the model fits its training rows, but does clearly worse on the holdout."""
        holdout = self.dataset.holdout
        # A holdout of very few rows proves nothing.
        if holdout.size <= baseline.FEW_ROWS or self.underfits:
            return False
        outputs = self.predictor.forward(holdout.inputs)
        if self.dataset.has_classes:
            is_miss = ~self.dataset.is_correct(outputs, holdout)
            training_miss_rate = 1 - self.score
            return baseline.is_significantly_over(is_miss - training_miss_rate, OVERFIT_ACCURACY_GAP)
        variance = self.dataset.training.targets.var(axis=0).sum() or 1.0
        holdout_errors = ((outputs - holdout.targets) ** 2).sum(axis=1) / variance
        return baseline.is_significantly_over(holdout_errors - self.errors.mean(), OVERFIT_ERROR_GAP)

    @property
    def has_conflicting_labels(self) -> bool:
        """Whether rows with equal inputs and different targets keep any model from scoring well."""
        min_ceiling = MIN_ACCURACY_CEILING if self.dataset.has_classes else MIN_R_SQUARED_CEILING
        return self.score_ceiling < min_ceiling

    @cached_property
    def is_guessing(self) -> bool:
        """Whether the model is no better than one answer for every row, or better only by chance."""
        # If every target is the same, one answer for every row is right, and is no guess.
        targets_vary = self.rows.targets.var(axis=0).any()
        if self.diverged or not targets_vary:
            return False
        chance_gain = max(MIN_CHANCE_GAIN, min(MAX_CHANCE_GAIN, 1 / self.rows.size**0.5))
        return self.errors.mean() > 1 - chance_gain

    @property
    def is_overconfident(self) -> bool:
        """Whether some logit is so large that its probability is all but exactly 0 or 1."""
        if self.mlp.loss_name == "squared" or self.diverged:  # Only cross-entropy has logits.
            return False
        logits, _ = self.mlp.scores(self.rows.inputs, Run(self.ops))
        return bool(np.abs(logits).max() > OVERCONFIDENT_LOGIT)

    # The course of the run

    @property
    def was_trained_elsewhere(self) -> bool:
        """Whether this is a network that the user trained in their own loop, so that its past is unknown."""
        return not self.predictor.data  # Only `fit` leaves a record of the training table.

    @cached_property
    def initial_model(self) -> RowModel:
        """The model before training, rebuilt from the run's seed.

        A network that was trained elsewhere has no known start, so it stands in for its own. If it has diverged, its
        weights are of no use, and a newly initialised network stands in.
        """
        if self.was_trained_elsewhere and not self.diverged:
            return self.mlp
        return build_model(self.dataset, self.recipe, self.user_ops)

    @property
    def late_loss_fall(self) -> float:
        """The share by which the loss fell in the last quarter of the run. It is negative if the loss rose."""
        losses = [loss for _, loss in self.predictor.curve]
        three_quarter_point = (3 * len(losses) - 1) // 4  # Of 100 losses, this is the 75th.
        last_quarter = losses[three_quarter_point:]
        if not last_quarter or last_quarter[0] == 0:
            return 0.0
        return 1 - last_quarter[-1] / last_quarter[0]

    @property
    def has_converged(self) -> bool:
        """Whether the weights have moved well away from their start, and the loss has stopped falling."""
        is_start_known = self.initial_model is not self.mlp
        has_moved = True  # This is assumed if the start is unknown.
        if is_start_known:
            initial_weights = self.initial_model.parameters.flat
            change = np.linalg.norm(self.mlp.parameters.flat - initial_weights)
            has_moved = bool(change > CONVERGED_WEIGHT_CHANGE * np.linalg.norm(initial_weights))
        return has_moved and self.late_loss_fall < CONVERGED_LOSS_FALL

    # Wording

    def name_score(self, score: float) -> str:
        """Return a score with the name of its metric, such as "accuracy 75%"."""
        if self.dataset.has_classes:
            return Message("accuracy {score:.0%}", score=score)
        return f"R² {score:.3g}"

    @property
    def state(self) -> Message:
        """How the model does, as a phrase for the doctor's verdict, such as "accuracy 75% on the training rows"."""
        if self.diverged:
            return Message("its numbers have blown up")
        if self.rows.size <= baseline.FEW_ROWS and self.outputs.shape[1] == 1:
            return Message(
                "outputs {outputs} for targets {targets}",
                outputs=self._list_values(self.outputs),
                targets=self._list_values(self.rows.targets),
            )
        if not self.dataset.holdout.size:
            return Message("{score} on the training rows", score=self.name_score(self.score))
        return Message(
            "{score} on the training rows and {holdout_score} on the holdout",
            score=self.name_score(self.score),
            holdout_score=self.name_score(self.holdout_score),
        )

    def _list_values(self, outputs: np.ndarray) -> str:
        """List a single column of outputs in the target's own units. Adding 0 keeps a "-0" from being printed."""
        target = self.dataset.targets[0]
        values = outputs[:, 0] * target.scale + target.mean
        return ", ".join(f"{round(value, 3) + 0:g}" for value in values)
