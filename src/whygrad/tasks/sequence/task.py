"""This module adds to `Task` what translators and language models share: `whygrad train` and `whygrad evaluate`."""

import copy
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from whygrad.backends import open_device
from whygrad.backends.user_ops import UserOps
from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.tasks.sequence.settings import SequenceSettings
from whygrad.tasks.task import ExplainRequest, Task

if TYPE_CHECKING:
    from whygrad.training.history import RunOutcome
    from whygrad.training.process_group import ProcessGroup
    from whygrad.training.progress import ProgressReporter


@dataclass(frozen=True)
class DataRequest:
    """Where the data is, and how to read it. From Python, the data itself may stand in the place of its files."""

    corpus: Any
    valid: Any = None
    also: Any = ()
    source: str | None = None
    target: str | None = None
    columns: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class RunRequest:
    """How to carry a training run out. Unlike the settings, these may change when it is resumed."""

    device: str
    threads: int | None
    ops: UserOps
    resume: bool
    overwrite: bool
    reporter: "ProgressReporter"
    process_group: "ProcessGroup | None" = None


@dataclass(frozen=True)
class EvaluateRequest:
    """The flags of `whygrad evaluate`, other than those of the data."""

    device: str
    threads: int | None
    ops: UserOps
    int8: bool
    protect: bool
    beam: int | None
    length_penalty: float | None
    tokenize: str | None
    context: int | None


class Evaluation(NamedTuple):
    """A model's scores on test data, for a program and for a person."""

    figures: dict[str, Any]
    summary: Message
    remarks: Sequence[Message] = ()


class SequenceTask(Task):
    """A task whose model writes text a token at a time."""

    trains_slowly = True
    settings_class: type[SequenceSettings]
    presets: tuple[str, ...]
    own_options: tuple[str, ...] = ()  # the fields of the requests above that no other task takes
    command: str  # the command that runs a trained model
    noun: Message  # "translator"
    input_noun: Message  # "sentence"

    def option_names(self) -> list[str]:
        """List this task's settings and its own options."""
        return [*self.own_options, *self.settings_class.model_fields]

    def advise(self, command: str) -> Message:
        """Tell a user who gave `command` one of this task's options, for another task's model, what to do."""
        return Message("Leave it out.")

    @abstractmethod
    def train(
        self, data: DataRequest, folder: Path, settings: Mapping[str, Any], request: RunRequest
    ) -> "RunOutcome":
        """Train a model, and leave the best one in `folder`."""

    @abstractmethod
    def describe_validation(self, scores: Mapping[str, Any]) -> Message:
        """Word the scores of one validation, such as "loss 1.234"."""

    def is_poor(self, scores: Mapping[str, Any]) -> bool:
        """Tell whether a validation's scores are so low that the user should ask the doctor."""
        return False

    @abstractmethod
    def evaluate(self, name: str | None, data: DataRequest, request: EvaluateRequest) -> Evaluation:
        """Open a model, and score it on test data."""

    def add_user_ops(self, model: Any, user_ops: UserOps) -> Any:
        device_name = model.device.name.partition(":")[0]  # "cuda:0" is opened as "cuda".
        changed = copy.copy(model)
        changed.device = open_device(device_name, ops=model.device.user_ops + user_ops)
        return changed

    def check_explain_request(self, request: ExplainRequest) -> None:
        """Refuse what only a table's model can be asked."""
        if request.lr is not None:
            raise InputError(
                Message(
                    "{--lr} is for the update of a neuron or an MLP, and this model is a {noun}.",
                    noun=self.noun,
                )
            )
        if not _are_texts(request.input, request.target):
            raise InputError(
                Message(
                    "A {noun} explains one {input}: give it, and any target, as text.",
                    noun=self.noun,
                    input=self.input_noun,
                )
            )

    def check_why_request(self, model: Any, input: Any, target: Any) -> None:
        """Refuse an input that is not text, and a model whose weights are on a GPU."""
        if not _are_texts(input, target):
            raise InputError(Message("Give the input, and any target, as text."))
        if not isinstance(model.model.parameters.flat, np.ndarray):
            raise InputError(Message('Explanations are made on the CPU. Load the model with device="cpu".'))


def _are_texts(input: object, target: object) -> bool:
    return isinstance(input, str) and isinstance(target, str | None)
