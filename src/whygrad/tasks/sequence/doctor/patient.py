"""This module defines `SequencePatient`, through which `whygrad doctor` diagnoses a translator or a language model.

A *patient* is a trained model with its data. A *cause* is one known way to fail, and a `Suspicion` the evidence for it.
A *remedy* is a dict of the settings to change, and a *trial* is a retraining with it.

A run is healthy if no cause fits it and it beats its *baseline*, a method with no network. A trial is a whole training
run, so only the likeliest cause gets one, and only if it is quick. The *settings* are the flags that the user gave to
`whygrad train`.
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

# A trial of at most this number of FLOPs, about twenty seconds, is run without being asked.
MAX_TRIAL_FLOPS = 1e12
# This is how many times slower a run is without the compiled kernels: with a user's operations, or on the device
# "reference", which has the plain NumPy ones.
NO_KERNELS_SLOWDOWN = 5

Measured = TypeVar("Measured", bound=RunMeasurements)


class SequencePatient(Patient, Generic[Measured]):
    """A run of a sequence model. A task's subclass supplies its causes, its baseline, and how to train again."""

    max_trials = 1  # how many causes are tested by retraining, without being asked
    max_remedies = 4  # how many remedies `--fix` applies, one after another
    data_argument: str  # the variable that stands for the data in a suggested call of `whygrad.train`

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
        """The causes that were detected in this run, likeliest first."""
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
        """Return what a report shows under its verdict: the learning curves."""
        return [recorded_curves(self.run.description)]

    def is_cheap(self, remedy: Remedy) -> bool:
        """Return whether a trial is quick, by its estimated FLOPs. One with no known number of steps never is."""
        settings, _ = self.apply_remedy(remedy)
        steps = settings.steps
        # The remedy keeps the run's length, so its plan has the steps.
        if not steps and not settings.minutes:
            steps = self.run.planned_steps
        if not steps:
            return False

        flops = steps * self.run.batch_tokens * self._flops_per_token(remedy)
        if self.user_ops.operations or self.run.device.name == "reference":
            flops *= NO_KERNELS_SLOWDOWN
        limit = MAX_TRIAL_FLOPS
        # A remedy's key "without" lists operations of the user's that the trial replaces with whygrad's fast ones. Such
        # a trial has a higher limit, which cancels the slowdown if that was counted above.
        if "without" in remedy:
            limit *= NO_KERNELS_SLOWDOWN
        return flops <= limit

    def command(self, remedy: Remedy, folder: str) -> str:
        """Return the shell command, or the Python call, that retrains with this remedy into `folder`."""
        settings, user_ops = self.apply_remedy(remedy)
        data_flags = self._data_flags()
        if data_flags is None:
            arguments = [self.data_argument, repr(folder), *settings.arguments()]
            return f"whygrad.train({', '.join(arguments)})"
        return command_line("train", *data_flags, *settings.flags(), *user_ops.to_flags(), "-o", folder)


def name_data(paths: Sequence[str]) -> Message:
    """Name the data as the subject of a sentence: by its files, or as "That" if it was given from Python."""
    if not paths:
        return in_context("data given from Python", "That")
    files = join(paths, in_context("between names", " and "))
    return in_context("files as the subject of a sentence", "{files}", files=files)
