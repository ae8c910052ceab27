"""This module defines `SequenceJob`: the part of a training job that translators and language models share.

A *job* is what the training loop drives: it takes the steps, keeps the best model so far, and says what goes into the
model folder and the checkpoint. A subclass supplies the batches and the validation. A *bundle* is a model with its
tokenizers and its description (model.json). A *plan* holds every hyperparameter of the run, among them the *recipe*
(the optimiser's settings) and the *budget* (the limits on steps and seconds). The *context* holds the device and the
processes of the run.
"""

import math
from abc import abstractmethod
from collections.abc import Generator, Iterator
from dataclasses import asdict, replace
from typing import Any, Generic

import numpy as np

from whygrad.backends.user_ops import list_called_user_ops
from whygrad.core.arrays import to_numpy
from whygrad.core.run import Batch
from whygrad.files.folder import StoredModel
from whygrad.messages import Message, in_context
from whygrad.tasks.sequence.plan import TaskPlan
from whygrad.tasks.sequence.store import Bundle, ModelStore
from whygrad.training.context import TrainingContext
from whygrad.training.history import History, RunOutcome
from whygrad.training.job import TrainingJob
from whygrad.training.recipe import Budget
from whygrad.training.trainer import StepResult, Trainer

# A new model may replace an earlier run's in the folder only if its loss is under this multiple of a uniform guess's.
USABLE_LOSS_FACTOR = 2


class SequenceJob(TrainingJob, Generic[Bundle, TaskPlan]):
    """This trains the model of `bundle` in place, as `plan` says. A micro-batch has at most `max_rows` tokens."""

    store: ModelStore[Bundle]
    closing_seconds = 1.0  # the time that a run with a time limit leaves for its last validation and save

    def __init__(
        self, bundle: Bundle, plan: TaskPlan, context: TrainingContext, vocabulary_size: int, max_rows: int
    ) -> None:
        self.bundle = bundle
        self.plan = plan
        self.context = context
        self.patience = plan.patience
        self.max_usable_loss = USABLE_LOSS_FACTOR * math.log(vocabulary_size)
        self.parameters = bundle.model.parameters
        context.device.place(self.parameters)
        ops = context.device.training_ops(plan.float32)
        self.trainer = Trainer(bundle.model, plan.recipe, ops, context.make_data_parallel(max_rows))
        # The starting weights are the best so far. On resuming, they are those of the best model in the folder.
        self.best = bundle.with_weights(self.copy_weights())

    @abstractmethod
    def batches(self, first_step: int) -> Iterator[Batch]:
        """Yield the batches from this step on, without end. A resumed run must get the same ones."""

    @abstractmethod
    def token_ids(self) -> list[np.ndarray]:
        """Return the training data's ids, by which several processes check that they have the same data."""

    @abstractmethod
    def describe_model(self) -> Message:
        """Give the model's size and shape in a sentence."""

    def describe_plan(self) -> Message:
        """Say for how long the model will be trained, and how."""
        plan = self.plan
        if plan.budget.steps:
            length = in_context("length of a run", "{steps:,} steps", steps=plan.budget.steps)
        else:
            length = in_context(
                "length of a run", "{seconds:,} seconds", seconds=math.ceil(plan.budget.seconds or 0)
            )
        return Message(
            "Training for {length} with {optimizer} at {rate:g}, dropout {dropout:g}, {tokens:,} tokens a batch.",
            length=length,
            optimizer=plan.recipe.optimizer,
            rate=plan.recipe.lr,
            dropout=plan.recipe.dropout,
            tokens=plan.step_tokens,
        )

    def conclude(self, outcome: RunOutcome) -> RunOutcome:
        """Do whatever the task does once the run is saved, and return the outcome."""
        return outcome

    def set_budget(self, budget: Budget) -> None:
        """Change a new run's budget, in its plan and in the description that will be stored."""
        self.plan = replace(self.plan, budget=budget)
        self.bundle.description["training"]["plan"] = asdict(self.plan)

    def copy_weights(self) -> np.ndarray:
        """Return a copy of the weights, or of their running average if the recipe keeps one."""
        return to_numpy(self.trainer.final_weights).copy()

    def steps(self) -> Generator[StepResult, None, None]:
        return self.trainer.train(self.batches(self.trainer.steps), self.plan.budget)

    def gather(self) -> None:
        """Collect the optimiser's state, which is sharded over the processes, before a validation or a save."""
        self.trainer.optimizer.gather_state()

    def keep(self) -> None:
        """Make a copy of the current weights the best model so far. This writes nothing to the folder."""
        self.best = self.bundle.with_weights(self.copy_weights())

    def stored(self, history: History) -> StoredModel:
        """Return the best model as a folder holds it. Its `needs` name the user's own operations that it ran with."""
        stored = self.store.pack(self.best)
        stored.description |= {"validations": history.validations, "curve": history.curve}
        # Add those of the user's operations that were called, in training or on the device in validation.
        needs = {*stored.needs, *list_called_user_ops(self.trainer.ops, self.context.device.ops)}
        return replace(stored, needs=sorted(needs))

    def state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Return a checkpoint's arrays and its JSON note, which `restore` takes back."""
        return self.trainer.state(), {"seconds": self.trainer.seconds}

    def restore(self, arrays: dict[str, np.ndarray], note: dict[str, Any], steps: int) -> None:
        self.trainer.restore(arrays, steps, note["seconds"])
