"""This module holds what a training run remembers as it goes (`History`), and what it returns (`RunOutcome`).

A history is stored in every checkpoint, and its summary in the model's *description*, model.json, so its fields' names
are part of the model folder's format. The *kept* model is the one that is saved: the best by validation, or the last.
"""

import signal
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.messages import SENTENCE_SPACE, Message, join
from whygrad.training.trainer import StepResult

CURVE_POINTS = 100  # the most points in the training-loss curve of a whole run
DECIMALS = 4  # The curve's losses and the validation scores are rounded to this number of decimals.
SUMMARY_FIELDS = ("steps", "loss", "best_step", "ended")  # what a model's description keeps of a history
# After these endings there is nothing to resume. "diverged" is not among them: such a run may still have a checkpoint.
FINAL_ENDINGS = ("finished", "no gain")


@dataclass
class History:
    """This is what a run remembers besides its arrays. It has no timestamp, so equal runs save identical files."""

    steps: int = 0
    loss: float | None = None  # the last step's
    curve: list[tuple[int, float]] = field(default_factory=list)  # step, mean loss since the last point
    recent: list[float] = field(default_factory=list)  # the losses since the last point
    progress: float = 0.0  # from 0 to 1 over the run
    # Each validation is a dictionary of its "step", its "loss" and any other metrics.
    validations: list[dict[str, Any]] = field(default_factory=list)
    best_step: int | None = None  # the step of the best validation, whose model is kept
    stale: int = 0  # validations in a row with no gain
    ended: str | None = None  # "finished", "no gain" (early stopping) or "diverged"

    @classmethod
    def from_summary(cls, summary: dict[str, Any]) -> "History":
        """Make as much of a history as a model's description holds."""
        return cls(**{name: summary[name] for name in SUMMARY_FIELDS})

    def summary(self) -> dict[str, Any]:
        """Return the fields that go into a model's description."""
        return {name: getattr(self, name) for name in SUMMARY_FIELDS}

    @property
    def best(self) -> dict[str, Any] | None:
        """The validation scores of the model that is kept."""
        return next((scores for scores in self.validations if scores["step"] == self.best_step), None)

    def add_step(self, step: StepResult) -> None:
        """Record a step whose loss is finite, and add a point to the curve if one is due."""
        # With 100 points, one is due each time that the progress passes a whole per cent.
        is_point_due = int(step.progress * CURVE_POINTS) > int(self.progress * CURVE_POINTS)
        self.steps = step.number
        self.progress = step.progress
        self.loss = step.loss
        self.recent.append(step.loss)
        if is_point_due:
            self.curve.append((step.number, round(float(np.mean(self.recent)), DECIMALS)))
            self.recent.clear()

    def add_divergence(self, step: StepResult) -> None:
        """Record the step at which the loss stopped being finite, which ends the run."""
        self.steps = step.number
        self.progress = step.progress
        self.loss = None
        self.ended = "diverged"

    def add_validation(self, scores: dict[str, float], metric: str) -> bool:
        """Record the last step's validation, and return whether it is the best so far.

        Validations are compared by `metric`, such as "chrf". A tie goes to the lower loss, and then to the later step.
        For early stopping, a new record in either the metric or the loss resets `stale`, since the loss alone would
        stop a run whose answers still improve.
        """
        rounded = {name: round(value, DECIMALS) for name, value in scores.items()}
        current = {"step": self.steps, **rounded}
        is_best = all(
            _sort_key(current, metric) >= _sort_key(earlier, metric) for earlier in self.validations
        )
        if self._beats_all(current, metric) or self._beats_all(current, "loss"):
            self.stale = 0
        else:
            self.stale += 1
        self.validations.append(current)
        if is_best:
            self.best_step = self.steps
        return is_best

    def _beats_all(self, scores: dict[str, Any], metric: str) -> bool:
        """Tell whether the scores set a new record in this one metric. Equalling the record is not enough."""
        return all(
            _signed_score(scores, metric) > _signed_score(earlier, metric) for earlier in self.validations
        )


def _signed_score(scores: dict[str, Any], metric: str) -> float:
    """Return a metric with the sign that makes higher better."""
    return -scores["loss"] if metric == "loss" else scores[metric]


def _sort_key(scores: dict[str, Any], metric: str) -> tuple[float, float]:
    """Return a key that orders validations by the metric, and then by the loss. Higher is better."""
    return _signed_score(scores, metric), _signed_score(scores, "loss")


@dataclass(frozen=True)
class RunOutcome:
    """This says how a call of `train` or `fit` ended, and where its model is."""

    history: History
    parameters: int  # how many the model has
    resumed_from: int | None  # the checkpoint's step, or None for a new run
    folder: Path  # where the model was saved
    rows: int = 0  # the number of rows or target tokens trained on in this call, not before a resume
    seconds: float = 0.0  # the time that this call's steps took
    signal: int | None = None  # the number of the signal, such as Ctrl-C's, that stopped the run
    adaptation: dict[str, Any] | None = None  # a fine-tuned translator's scores, before and after

    @property
    def ended(self) -> str:
        """The history's ending, or "stopped" for a run that was interrupted."""
        return self.history.ended or "stopped"

    @property
    def steps(self) -> int:
        return self.history.steps

    @property
    def loss(self) -> float | None:
        """The last step's loss, or None if it was not finite."""
        return self.history.loss

    @property
    def best(self) -> dict[str, Any] | None:
        """The validation scores of the model that was kept."""
        return self.history.best

    def pass_signal_on(self) -> None:
        """Raise the signal that stopped the run, so that Ctrl-C does to a Python program what it usually does."""
        if self.signal:
            signal.raise_signal(self.signal)


def describe_failure(outcome: RunOutcome, folder: Path) -> Message:
    """Say that a run has diverged, or that its model has not replaced the one in `folder`. Otherwise say nothing.

    A run that is to overwrite a model saves elsewhere until its own model is usable, so `outcome.folder` may differ.
    """
    sentences = []
    if outcome.ended == "diverged":
        sentences.append(
            Message(
                "The loss stopped being a finite number at step {step:,}, most likely because the learning rate "
                "is too high: try a tenth of it with {--lr}, and {--overwrite}.",
                step=outcome.steps,
            )
        )
    # A run that was only interrupted has not failed: it can resume, and may still replace the old model.
    if outcome.folder != folder and outcome.ended != "stopped":
        sentences.append(
            Message(
                "This run has failed, so the model in {folder} stays as it was. This run's is in {other}.",
                folder=folder,
                other=outcome.folder,
            )
        )
    return join(sentences, SENTENCE_SPACE)
