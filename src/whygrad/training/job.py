"""This module defines `TrainingJob`: what a task must supply so that `run_training` can train its model.

A job holds one model and its data. It takes the steps, validates, and says what to store. When to do each of those
is decided in run.py. The *kept* model is the one that is saved: the best so far, while training goes on from the
current weights.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.parameters import Parameters
from whygrad.files.folder import StoredModel
from whygrad.messages import Message
from whygrad.training.history import History
from whygrad.training.trainer import StepResult


class Sample(NamedTuple):
    """This is an input with the model's answer, which is shown so that the user can watch it learn."""

    input: str
    output: str


class Validation(NamedTuple):
    """This is the result of scoring the model on held-out data."""

    scores: dict[str, float]  # "loss", and any other metrics
    summary: Message  # the same in words
    samples: list[Sample]


class TrainingJob(ABC):
    """A subclass supplies all that a run needs to know of a model and its data."""

    parameters: Parameters
    # The name of the score that picks the kept model: the highest value wins, or for "loss" the lowest. With None,
    # nothing is validated, and the last model is kept.
    metric: str | None = None
    validations = 10  # the number of validations in a whole run, each of which is followed by a save
    patience: int | None = None  # the number of validations in a row with no gain after which the run stops
    checkpoint_seconds = 240.0  # the longest time between two checkpoints
    # Under `--overwrite`, the folder's old model is replaced only by one whose validation loss is below this.
    max_usable_loss = math.inf

    @abstractmethod
    def steps(self) -> Generator[StepResult, None, None]:
        """Train from wherever the job has got to, and yield after each step."""

    def gather(self) -> None:  # noqa: B027
        """Collect any state that is spread over the processes. Every process calls this before a validation or save."""

    def validate(self) -> Validation | None:
        """Score the current weights, or return None if their loss is not finite. Only a job with a metric needs it."""
        raise NotImplementedError

    @abstractmethod
    def keep(self) -> None:
        """Make the current weights the ones that are saved as the model."""

    @abstractmethod
    def stored(self, history: History) -> StoredModel:
        """Return the kept model, in the form that a model folder holds."""

    @abstractmethod
    def state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Return a checkpoint's arrays and its JSON note. With the history, they are all that resuming needs."""

    @abstractmethod
    def restore(self, arrays: dict[str, np.ndarray], note: dict[str, Any], steps: int) -> None:
        """Go back to the arrays and the note that `state` returned. `steps` is the number of steps taken by then."""
