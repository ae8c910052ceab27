"""This module defines `RunMeasurements`: the numbers from which `whygrad doctor` tells why a training run failed.

The numbers in this base class come from the model's *description*, which is the model.json in its folder. The
subclasses for translators and for language models add what they measure by running the model on its data.
"""

from abc import ABC, abstractmethod
from typing import Any

from whygrad.backends.devices import Device
from whygrad.messages import Message
from whygrad.training.recipe import OptimizerName


class RunMeasurements(ABC):
    """What is known of one run of a sequence model."""

    settings: Any  # the task's own settings, as the user gave them

    def __init__(self, description: dict[str, Any], device: Device) -> None:
        self.description = description
        self.device = device
        self._training: dict[str, Any] = description["training"]
        self._plan: dict[str, Any] = self._training["plan"]  # what the run used, with the defaults filled in
        self.steps: int = self._training["steps"]
        self.diverged: bool = self._training["ended"] == "diverged"
        # The plan's "recipe" holds the optimiser and its hyperparameters.
        self.optimizer: OptimizerName = self._plan["recipe"]["optimizer"]
        self.lr: float = self._plan["recipe"]["lr"]
        self.training_losses: list[float] = [loss for _step, loss in description["curve"]]

    @property
    def validation_losses(self) -> list[float]:
        return [scores["loss"] for scores in self.description["validations"]]

    @property
    def dropout(self) -> float:
        return self._plan["recipe"]["dropout"]

    @property
    def batch_tokens(self) -> int:
        return self._plan["batch_tokens"]

    @property
    def planned_steps(self) -> int | None:
        """The number of steps that was planned, or None if only time limited the run."""
        return self._plan["budget"]["steps"]

    @property
    @abstractmethod
    def usual_lr(self) -> float:
        """The learning rate that `train` would choose for this model and optimiser."""

    @property
    @abstractmethod
    def misses_baseline(self) -> bool:
        """Whether the model falls short of its baseline, which is the score of a method with no network."""

    @abstractmethod
    def describe_scores(self) -> Message:
        """Give the model's scores on training and validation data, as a phrase."""

    def describe_state(self) -> Message:
        """Give the model's scores, or say that its run diverged, as a phrase."""
        if self.diverged:
            return Message("its loss stopped being finite at step {step:,}", step=self.steps)
        return self.describe_scores()
