"""This module defines what `whygrad doctor`, which diagnoses a training run, needs from a task such as translation.

- A *patient* is a trained model with its data, which can be trained again with other settings.
- A *cause* is a known reason for failure, such as `lr-too-high`, with a function that looks for its evidence.
- A *suspicion* is what that function returns when the cause fits: the evidence, an explanation and remedies.
- A *remedy* is a change to the run, such as {"lr": 0.01}, and a *trial* is the run that is made with it.
- A *treatment* is what `doctor --fix` does: it applies one remedy after another.

Each task subclasses `Patient`. Its methods are called by `examination.py`, which makes the diagnosis, and by
`treatment.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from whygrad.backends.user_ops import UserOps
from whygrad.core.run import Batch, Model
from whygrad.insight.gradient_check.user_code import UserCodeCheck, check_user_code
from whygrad.insight.render.blocks import Block
from whygrad.insight.render.examples import ExampleRow
from whygrad.messages import Message

# A remedy maps the names of settings to their new values. Three kinds of key are not settings: "without" lists the
# user's operations that whygrad's own are to replace, "again" asks for the same run once more, and any other is for
# the task's own `retrain` to understand.
Remedy = dict[str, Any]


@dataclass(frozen=True)
class Suspicion:
    """The evidence that one cause fits one run, and what to try against it."""

    evidence: Message  # in the run's own numbers
    explanation: Message  # why that stops learning, and what helps
    remedies: Sequence[Remedy]  # to be tried one after another
    # The next two flags say what becomes of the cause if retraining with its remedy does not help. By default, it is
    # then reported only if no other cause explains the failure.
    # Decisive evidence, such as a loss of NaN, accounts for the failure by itself, so its cause is reported anyway.
    decisive: bool = False
    # Weak evidence is common in healthy runs too. Its cause is tried last, and unless it is also decisive, is dropped.
    weak: bool = False
    alone: bool = False  # whether it makes all other evidence meaningless, and so is reported alone
    advice: str = ""  # a message to show in the place of a command that trains again


# A detector takes its own task's kind of patient, and returns None if the cause does not fit.
Detector = Callable[[Any], Suspicion | None]


@dataclass(frozen=True)
class Cause:
    """A known reason for failure. Call it with a patient to look for its evidence."""

    name: str  # its value in JSON, which is the same in every language
    title: Message  # its heading in a report
    detect: Detector | None = None  # None for a cause that is only ever returned by `Patient.last_resort`

    def __call__(self, patient: object) -> Suspicion | None:
        return self.detect(patient) if self.detect else None


def cause(name: str, title: Message) -> Callable[[Detector], Cause]:
    """Make a decorator that turns a detector into the `Cause` with this name and title."""

    def declare(detect: Detector) -> Cause:
        return Cause(name, title, detect)

    return declare


class Patient(ABC):
    """A trained model with its data. Each task has its own subclass."""

    settings: Any  # the task's own `Settings`, as the user gave them
    user_ops: UserOps  # the operations and the model class in the user's `--ops` file, if any
    # How many of the likeliest causes a diagnosis tests by retraining; by default, in effect all.
    max_trials = 100
    max_remedies = 8  # how many remedies a treatment applies before it turns to `last_resort`

    @property
    @abstractmethod
    def healthy(self) -> bool:
        """Whether the model has learned what its data allows."""

    @property
    def is_good_enough(self) -> bool:
        """Whether this run is good enough to stop trying other remedies. A task may require more than `healthy`."""
        return self.healthy

    @property
    @abstractmethod
    def state(self) -> Message:
        """The model's scores, as a phrase that can follow a colon."""

    @property
    @abstractmethod
    def verdict(self) -> Message:
        """The sentences that open a diagnosis: whether the run succeeded, and the numbers that say so."""

    @property
    @abstractmethod
    def ranking_key(self) -> tuple[float, ...]:
        """The key by which runs on the same data are compared. The greatest is the best."""

    @abstractmethod
    def exhibits(self) -> list[Block]:
        """Return the figures and tables that the HTML report shows under the verdict, such as the learning curve."""

    @abstractmethod
    def suspicions(self) -> list[tuple[Cause, Suspicion]]:
        """Return the causes that fit, likeliest first. A cause stands before those that it can bring about."""

    def suspect_examples(self) -> list[ExampleRow]:
        """Return the training examples that are most likely to be wrong, the worst first."""
        return []

    def last_resort(self) -> tuple[Cause, Remedy] | None:
        """Return something else for a treatment to try, when no cause that fits has a remedy left."""
        return None

    @abstractmethod
    def gradient_check_sample(self) -> tuple[Model, Batch]:
        """Return the model and a small batch, to check derivatives on."""

    @abstractmethod
    def is_cheap(self, remedy: Remedy) -> bool:
        """Return whether a trial of this remedy is quick enough to run during an ordinary diagnosis."""

    @abstractmethod
    def retrain(self, remedy: Remedy) -> "Patient":
        """Train again with this remedy, exactly as the user's own command would, and return the new run."""

    @abstractmethod
    def judge_trial(self, cause: Cause, suspicion: Suspicion, after: Any) -> tuple[bool, float]:
        """Return whether the retrained patient `after` confirms the cause, and a score to rank such trials by."""

    @abstractmethod
    def command(self, remedy: Remedy, folder: str) -> str:
        """Return the command that trains with this remedy, and saves the model in `folder`."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the model to a folder."""

    @cached_property
    def trials(self) -> dict[str, "Patient"]:
        """The runs that have been made from this one, by the `repr` of their remedy."""
        return {}

    def run_trial(self, remedy: Remedy) -> "Patient":
        """Retrain with a remedy, unless that has been done already."""
        key = repr(remedy)
        if key not in self.trials:
            self.trials[key] = self.retrain(remedy)
        return self.trials[key]

    def settings_in(self, remedy: Remedy) -> dict[str, Any]:
        """Return the part of a remedy that changes settings."""
        setting_names = type(self.settings).model_fields  # The settings are a pydantic model.
        return {name: value for name, value in remedy.items() if name in setting_names}

    def changes_only_settings(self, remedy: Remedy) -> bool:
        """Return whether every key of a remedy is the name of a setting."""
        return remedy == self.settings_in(remedy)

    def apply_remedy(self, remedy: Remedy) -> tuple[Any, UserOps]:
        """Return the settings and the user's operations with which a trial of this remedy would train."""
        settings = self.settings.changed(**self.settings_in(remedy))
        user_ops = self.user_ops.without(remedy.get("without", ()))
        return settings, user_ops

    def would_change(self, remedy: Remedy) -> bool:
        """Return whether a trial of this remedy would be any different from this run."""
        if not self.changes_only_settings(remedy):
            return True
        settings, _ = self.apply_remedy(remedy)
        return bool(settings != self.settings)

    @cached_property
    def user_code(self) -> UserCodeCheck:
        """The result of a gradient check of the user's own operations and model class, if there are any."""
        if not (self.user_ops.operations or self.user_ops.classes):
            return UserCodeCheck()
        model, batch = self.gradient_check_sample()
        return check_user_code(model, batch, self.user_ops)

    @property
    def is_healthy_and_correct(self) -> bool:
        """Whether the model has learned, and the user's own derivatives are right too."""
        return self.healthy and not self.user_code.fault
