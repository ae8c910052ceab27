"""This module defines `Task`, the interface through which the commands and the browser interface treat all models.

A task is a kind of model with the data that it learns from: tables, translation or language modelling. Each has a
subclass of `Task` in its package's `task.py`, and `registry.py` lists them. A subclass imports the rest of its package
inside its methods, so that a command on a small model does not load the translator's libraries.

The methods serve three commands:

- `whygrad explain` shows the arithmetic of one forward and backward pass. A *cell* is one number of that pass.
- `whygrad why` attributes one answer (a *case*) to the inputs, the model's parts and the training examples.
- `whygrad doctor` diagnoses a training run. Its *patient* is the trained model with its data, and a *remedy* is a
  change of settings to retrain with.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whygrad.errors import InputError
from whygrad.messages import Language, Message

if TYPE_CHECKING:
    from whygrad.backends.user_ops import UserOps
    from whygrad.insight.diagnosis import Diagnosis
    from whygrad.insight.doctor import Patient
    from whygrad.insight.explain.explanation import Explanation
    from whygrad.insight.why.case import Case
    from whygrad.training.progress import ProgressReporter


@dataclass(frozen=True)
class ExplainRequest:
    """The arguments of `explain`. The input and the target are a row and its answer, or two texts."""

    input: Any
    target: Any
    cells: Sequence[str]  # the numbers whose arithmetic is shown, such as "logits[0,5]"
    lr: float | None  # the learning rate of the weight update that is shown, for a table's model
    max_length: int | None  # the length to pad to, for a translator
    language: Language  # of the report

    def refuse_max_length(self) -> None:
        """Raise an error if `max_length` was given. A task calls this if it has no sentences to pad."""
        if self.max_length is not None:
            raise InputError(Message("{--max-length} pads a sentence, and this model is not a translator."))


@dataclass(frozen=True)
class DoctorRequest:
    """What the doctor is given besides the model."""

    data: Any  # the training data, or None to read it from the path that the model's folder records
    model_name: str  # what to call the model in the commands that the doctor suggests
    device: str
    fix: Path | None  # where to save a model that has been trained again, if the user wants one
    reporter: "ProgressReporter"  # shows the progress of any retraining
    # The settings to retrain with, for a network that was trained outside whygrad and so has none recorded.
    lr: float
    epochs: int


class Task(ABC):
    """One kind of model: how to load it, explain it, ask it why, diagnose it and view it."""

    kind: str  # as a model folder records it
    view: str  # the page of `whygrad serve` that shows such a model
    model_class: str  # the full name of the class that `load` returns
    trains_slowly = False  # whether a run takes long enough for its progress to be shown

    def owns(self, model: object) -> bool:
        """Tell whether a loaded model is this task's. No model can be of a class that was never imported."""
        module_name, _, class_name = self.model_class.rpartition(".")
        module = sys.modules.get(module_name)
        return module is not None and isinstance(model, getattr(module, class_name))

    @abstractmethod
    def load(self, name: Any, user_ops: "UserOps", device: str, threads: int | None = None) -> Any:
        """Open a model by its folder or its published name."""

    def load_for_languages(
        self, name: Any, user_ops: "UserOps", device: str, source: str | None, target: str | None
    ) -> Any:
        """Open a model to translate between these languages. Only the translation task overrides this refusal."""
        raise InputError(Message("{--from} and {--to} are for a translator. Leave them out."))

    @abstractmethod
    def add_user_ops(self, model: Any, user_ops: "UserOps") -> Any:
        """Return a copy of a loaded model that also runs with these operations, which the user has written."""

    @abstractmethod
    def explain(self, model: Any, request: ExplainRequest) -> "Explanation":
        """Follow one input through the model."""

    @abstractmethod
    def make_case(self, model: Any, input: Any, target: Any, token: int | None) -> "Case":
        """Return the model's answer to one input, in the form that `why` investigates.

        `target` is the right answer, and `token` the position in a written answer to ask about. Either may be None.
        """

    def flags_to_open(self, model: Any, name: str | None) -> list[str]:
        """Return the flags with which a command opens this model, given the `name` that the user called it by."""
        return ["-m", name or "MODEL"]

    @abstractmethod
    def admit_patient(self, model: Any, request: DoctorRequest) -> "Patient | None":
        """Return the model with its training data, for the doctor; or None if that data is not available."""

    def diagnose_without_data(self, model: Any, language: Language) -> "Diagnosis":
        """Diagnose a model without its training data. Only a task whose `admit_patient` may return None needs this."""
        raise NotImplementedError
