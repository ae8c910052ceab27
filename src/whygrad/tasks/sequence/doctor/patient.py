"""This module defines `SequencePatient`, the doctor's patient for a translator or a language model.

Such a run is healthy if it beats its task's baseline and no cause fits it. A trial is a whole training run, so only the
likeliest cause gets one, and only if it is quick. `insight/doctor/patient.py` defines the terms.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Generic, TypeVar

from whygrad.insight.doctor import Cause, Patient, Remedy, Suspicion
from whygrad.insight.render.blocks import Block, command_line
from whygrad.insight.render.model_card import recorded_curves
from whygrad.messages import Message, in_context, join
from whygrad.tasks.sequence.doctor.measurements import RunMeasurements
from whygrad.training.progress import ProgressReporter

# A trial of up to so many operations, about twenty seconds, is run without being asked.
MAX_TRIAL_FLOPS = 1e12
NO_KERNELS_SLOWDOWN = 5  # how many times as long a run takes with a user's operations, or the reference ones

Measured = TypeVar("Measured", bound=RunMeasurements)


class SequencePatient(Patient, Generic[Measured]):
    """A run of a sequence model. A task's subclass supplies its causes, its baseline, and how to train again."""

    max_trials = 1
    max_remedies = 4
    data_argument: str  # what a suggested call of `whygrad.train` names data that was given from Python

    def __init__(self, run: Measured, reporter: ProgressReporter) -> None:
        """`reporter` shows the progress of any retraining."""
        self.run = run
        self.reporter = reporter
        self.settings = run.settings
        self.user_ops = run.device.user_ops

    @abstractmethod
    def _detect_causes(self) -> dict[Cause, Suspicion]:
        """Look for each of the task's causes, and return those that fit, likeliest first."""

    @abstractmethod
    def _describe_baseline(self) -> Message:
        """Say in a sentence what a method with no network scores."""

    @abstractmethod
    def _flops_per_token(self, remedy: Remedy) -> float:
        """Estimate the arithmetic of training on one token, for the model that this remedy would train."""

    @abstractmethod
    def _data_flags(self) -> list[str] | None:
        """Return the words that give a `train` command this run's data, or None if that came from Python."""

    @cached_property
    def fitting_causes(self) -> dict[Cause, Suspicion]:
        return self._detect_causes()

    def suspicions(self) -> list[tuple[Cause, Suspicion]]:
        return list(self.fitting_causes.items())

    @property
    def healthy(self) -> bool:
        return not self.fitting_causes and not self.run.misses_baseline

    @property
    def state(self) -> Message:
        return self.run.describe_state()

    @property
    def verdict(self) -> Message:
        if self.healthy:
            return Message(
                "This run has learned what its data allows: {state}. {baseline}",
                state=self.state,
                baseline=self._describe_baseline(),
            )
        return Message(
            "This run has failed: {state}. {baseline}", state=self.state, baseline=self._describe_baseline()
        )

    def exhibits(self) -> list[Block]:
        return [recorded_curves(self.run.description)]

    def is_cheap(self, remedy: Remedy) -> bool:
        """Estimate a trial's arithmetic. One whose length is given in minutes is never cheap."""
        settings, _ = self.apply_remedy(remedy)
        steps = settings.steps
        if not steps and not settings.minutes:
            steps = self.run.planned_steps
        if not steps:
            return False

        flops = steps * self.run.batch_tokens * self._flops_per_token(remedy)
        if self.user_ops.operations or self.run.device.name == "reference":
            flops *= NO_KERNELS_SLOWDOWN
        limit = MAX_TRIAL_FLOPS
        if "without" in remedy:  # That trial runs whygrad's own operations in the place of the user's.
            limit *= NO_KERNELS_SLOWDOWN
        return flops <= limit

    def command(self, remedy: Remedy, folder: str) -> str:
        settings, user_ops = self.apply_remedy(remedy)
        data_flags = self._data_flags()
        if data_flags is None:
            arguments = [self.data_argument, repr(folder), *settings.arguments()]
            return f"whygrad.train({', '.join(arguments)})"
        return command_line("train", *data_flags, *settings.flags(), *user_ops.to_flags(), "-o", folder)


def name_data(paths: Sequence[str]) -> Message:
    """Name data as the subject of a sentence: by its files, or if it was given from Python, as "That"."""
    if not paths:
        return in_context("data given from Python", "That")
    files = join(paths, in_context("between names", " and "))
    return in_context("files as the subject of a sentence", "{files}", files=files)
