"""This module adds to `Task` what translators and language models share: `whygrad train` and `whygrad evaluate`.

A `Task` is the interface through which the commands handle one kind of model. The requests below carry a command's
flags to it. `UserOps` are operations that the user has written, to run in the place of whygrad's or beside them.
"""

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
    valid: Any = None  # the validation data
    also: Any = ()  # further corpora to train on
    source: str | None = None  # the language, or the column, that --from names
    target: str | None = None  # the same for --to
    columns: str | None = None  # the columns of a table that hold the two sides
    encoding: str | None = None
    sheet: str | None = None  # the sheet of a spreadsheet


@dataclass(frozen=True)
class RunRequest:
    """How to carry a training run out. Unlike the hyperparameters (the *settings*), these may change on resuming."""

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
    int8: bool  # whether to quantise the dense layers
    protect: bool  # whether a translator replaces numbers and the like with placeholders
    beam: int | None
    length_penalty: float | None
    tokenize: str | None  # sacreBLEU's tokenizer
    context: int | None  # a language model's context length, in tokens


class Evaluation(NamedTuple):
    """A model's scores on test data, for a program and for a person."""

    figures: dict[str, Any]  # for --json
    summary: Message
    remarks: Sequence[Message] = ()


class SequenceTask(Task):
    """A task whose model writes text a token at a time."""

    trains_slowly = True
    settings_class: type[SequenceSettings]
    presets: tuple[str, ...]
    own_options: tuple[str, ...] = ()  # the fields of the requests above that no other task takes
    command: str  # the command that runs a trained model
    noun: Message  # what messages call the model, such as "translator"
    input_noun: Message  # what they call its input, such as "sentence"

    def option_names(self) -> list[str]:
        """List this task's settings and its own options."""
        return [*self.own_options, *self.settings_class.model_fields]

    def advise(self, command: str) -> Message:
        """Return the advice for a user who gave `command` an option of this task, with a model of another task."""
        return Message("Leave it out.")

    @abstractmethod
    def train(
        self, data: DataRequest, folder: Path, settings: Mapping[str, Any], request: RunRequest
    ) -> "RunOutcome":
        """Train a model, and leave the best one in `folder`."""

    @abstractmethod
    def describe_validation(self, scores: Mapping[str, Any]) -> Message:
        """Give the scores of one validation as a phrase, such as "loss 1.234"."""

    def is_poor(self, scores: Mapping[str, Any]) -> bool:
        """Tell whether a validation's scores are so low that the user should run `whygrad doctor`."""
        return False

    @abstractmethod
    def evaluate(self, name: str | None, data: DataRequest, request: EvaluateRequest) -> Evaluation:
        """Open a model, and score it on test data."""

    def add_user_ops(self, model: Any, user_ops: UserOps) -> Any:
        """Return a copy of a loaded model, on a device that also has these operations of the user's."""
        device_name, _, _ = model.device.name.partition(":")  # "cuda:0" is opened as "cuda".
        changed = copy.copy(model)
        changed.device = open_device(device_name, ops=model.device.user_ops + user_ops)
        return changed

    def check_explain_request(self, request: ExplainRequest) -> None:
        """Refuse the arguments of `whygrad explain` that suit only a table's model: --lr, or an input of numbers."""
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
        """Refuse what `whygrad why` cannot take: an input that is not text, or a model with its weights on a GPU."""
        if not _are_texts(input, target):
            raise InputError(Message("Give the input, and any target, as text."))
        network = model.model  # `model` is the public class, which holds the tokenizers too.
        if not isinstance(network.parameters.flat, np.ndarray):
            raise InputError(Message('Explanations are made on the CPU. Load the model with device="cpu".'))


def _are_texts(input: object, target: object) -> bool:
    return isinstance(input, str) and isinstance(target, str | None)
