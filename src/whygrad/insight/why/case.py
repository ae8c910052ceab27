"""This module defines what `whygrad why` needs from a task, such as translation: a `Case` and its `Examples`.

That command attributes one answer of a model to its inputs and parts (by ablation) and to training examples (by
influence). With `--fix` it *unlearns* an error, by fine-tuning a copy of the model. The other modules of this package
do that work, by calling the methods that are declared here.

A *case* is one input with the model's answer, and its *choice* is the one step of that answer to account for: a class,
a token, or a regression's prediction (an *amount*). Suppose that a translator answers "She is busy", and the user gives
"He is busy" as the `target`, the whole right answer. The choice is then the first token that differs: its `chosen` is
"She", and its `wanted` is "He". The choice's *value* is the probability of "She" (for a regression, the amount itself).

A *cell* is the name of one number in the forward pass, such as "logits[0,5]", whose arithmetic `whygrad explain` can
show.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from whygrad.core.operation import Operations
from whygrad.core.run import Batch, Model
from whygrad.insight.explain.explanation import Explanation
from whygrad.insight.render.examples import ExampleRow
from whygrad.messages import Language, Message


class Alternative(NamedTuple):
    """Something that the model chose, or could have chosen."""

    name: str
    value: float  # its probability; for an amount, the amount


class Choice(NamedTuple):
    """The step of an answer that is to be accounted for."""

    chosen: Alternative
    rivals: Sequence[Alternative]  # the likeliest of the alternatives that were not chosen
    wanted: Alternative | None  # what the right answer has in its place, if that differs
    cell: str  # the cell that holds the chosen alternative's score
    after: str | None = None  # the text of the answer that the choice comes after; None unless it is a token


class Attribution(NamedTuple):
    """How much the choice owes to one input, or to one part of the model, such as a neuron or a head."""

    name: str  # an input's own text, or a message that names the part
    estimate: float  # its effect on the choice, to first order, from gradients
    cell: str  # a cell that belongs to this input or part
    key: Any  # the value to pass to `Case.ablate` to remove it
    ablated_value: float | None = None  # the choice's value without this; None until that has been tried


class LensReading(NamedTuple):
    """What the model would choose if it stopped after one of its layers, as the logit lens shows."""

    name: Message  # of the layer
    probability: float  # of the choice
    leader: str  # the likeliest token there
    leads: bool  # whether that token is the choice
    cell: str  # a cell of that layer


class Fault(NamedTuple):
    """Whether the model prefers the wrong answer, or beam search failed to find the one that it prefers."""

    culprit: Literal["model", "search"]
    evidence: Message


class Outcome(NamedTuple):
    """How a model does on a case and around it, before or after the error is unlearned."""

    answer: str  # to the case's input
    is_fixed: bool  # whether that answer is free of the error
    similar_has_error: Sequence[bool]  # for each of some similar cases, whether it has the same error
    score: float  # on held-out data, by `Examples.metric`


# A batch with the model's own answer, and optionally a batch with a rival answer, such as the right one. The first loss
# minus the second is lower the more the model prefers its own answer.
Contrast = tuple[Batch, Batch | None]


class Case(ABC):
    """One answer of a model, and the means to probe it. Each task has its own subclass."""

    model: Model
    ops: Operations
    question: str  # the input, as the report's title shows it
    answer: str
    target: str | None  # the whole right answer, if the user gave one
    choice: Choice
    is_regression = False  # whether the choice's value is an amount, and not a probability
    has_named_position = False  # whether the user picked the token to account for, by its position

    @abstractmethod
    def ablate(self, input_key: Any = None, part_keys: Sequence[Any] = (), /) -> float:
        """Return the choice's value with one input taken away, or with some parts switched off."""

    @abstractmethod
    def attribute(self) -> tuple[list[Attribution], list[Attribution]]:
        """Return the attributions of the inputs, and those of the model's parts, from one backward pass."""

    @abstractmethod
    def contrast_batches(self) -> Contrast:
        """Return a batch with the model's own answer, and a batch with a rival answer if there is one."""

    @abstractmethod
    def load_examples(self, data: Any) -> "Examples":
        """Read the training data, or raise `InputError`. `data` is its new location, if it has moved."""

    @abstractmethod
    def explain(self, language: Language) -> Explanation:
        """Record the forward and backward pass that the cells belong to, so that they can be worked out."""

    @abstractmethod
    def explain_arguments(self) -> list[str]:
        """Return the input and the flags with which `whygrad explain` shows that pass."""

    def read_logit_lens(self) -> list[LensReading]:
        """Return what the model would choose after each layer, if it has layers that can be read so."""
        return []

    def locate_fault(self) -> Fault | None:
        """Say whether the model or the search is at fault, if the answer came from beam search."""
        return None

    def note_rare_input(self, inputs: Sequence[Attribution]) -> Message | None:
        """Return a warning if the saved model's records show that one of these inputs was rare in training."""
        return None


class Examples(ABC):
    """The training data of a case's model. An example is known by its index."""

    count: int
    unit: Message  # what the examples are called in a report, in the plural
    metric: Message  # what an `Outcome`'s score is called
    is_unchanged = True  # whether they are exactly what the model was trained on
    files: Sequence[Path] = ()  # the data's files, which must not be overwritten
    learning_rate: float  # for unlearning, with Adam
    replay_size: int  # how many random examples go in each batch of unlearning, to prevent forgetting

    @abstractmethod
    def shortlist(self, inputs: Sequence[Attribution]) -> np.ndarray:
        """Return the indices of the examples that may have to do with the answer."""

    def contrast_batches(self, case: Case) -> Contrast:
        """Return the case's two batches. A subclass may narrow them to the part that the data shows to be wrong."""
        return case.contrast_batches()

    def is_suspected(self, indices: np.ndarray) -> np.ndarray:
        """Return, for each of these examples, whether anything besides its influence suggests that it is wrong."""
        return np.zeros(len(indices), bool)

    @abstractmethod
    def losses(self, model: Model, indices: np.ndarray) -> np.ndarray:
        """Return the model's loss on each of these examples."""

    @abstractmethod
    def describe(self, index: int) -> ExampleRow:
        """Return an example as a dict, with the keys "file" and "line" first and then its content."""

    @abstractmethod
    def split_by_effect(self, ranked: np.ndarray, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the examples that teach the error, and of those that teach against it.

        `ranked` is the shortlist, most influential first, and `influence` holds the score of each.
        """

    def describe_error(self, harmful: np.ndarray) -> list[Message]:
        """Say what the examples that teach the error have in common."""
        return []

    @abstractmethod
    def make_batch(self, indices: np.ndarray, corrections: int) -> Batch:
        """Make a batch of these examples, and `corrections` copies of the case with its right answer."""

    @abstractmethod
    def evaluate(self, model: Model, harmful: np.ndarray) -> Outcome:
        """Measure a model on the case, on similar cases and on held-out data. `harmful` examples teach the error."""

    @abstractmethod
    def save(self, model: Model, folder: Path) -> None:
        """Write a folder like that of the case's model, with these weights."""
