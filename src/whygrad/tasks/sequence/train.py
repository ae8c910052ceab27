"""This module trains a translator or a language model on some data, and saves it in a model folder.

`train_sequence_model` locks the folder, resumes the run in it or begins a new one, and trains. What is particular to a
task comes from its subclass of `RunSetup`, which reads the data and makes the job. Nothing here knows a model's class.

A *job* is the object that the training loop drives. A *bundle* is a model with its tokenizers and its description
(model.json). The *settings* are the flags that the user gave, and the *plan* is every hyperparameter, with the defaults
filled in. The *context* holds the device, the threads and the progress reporter. A folder holds the best model so far,
and while its run is unfinished, also a *checkpoint* of the live weights and the optimiser's state.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, Generic, TypeVar

from whygrad.core.run import Batch
from whygrad.files.folder import damage_reported
from whygrad.messages import SENTENCE_SPACE, Message, join
from whygrad.tasks.sequence.defaults import allowed_seconds
from whygrad.tasks.sequence.job import SequenceJob
from whygrad.tasks.sequence.plan import TaskPlan, read_plan
from whygrad.tasks.sequence.records import DataRecord
from whygrad.tasks.sequence.settings import SequenceSettings
from whygrad.tasks.sequence.store import Bundle, ModelStore
from whygrad.training.context import TrainingContext
from whygrad.training.history import RunOutcome
from whygrad.training.run import report_ended_run, run_training
from whygrad.training.run_folder import RunFolder

# Measuring the speed takes this number of seconds, or this share of the run's time if that is less.
SPEED_TEST_SECONDS = 2
MAX_SPEED_TEST_SHARE = 1 / 300

TaskSettings = TypeVar("TaskSettings", bound=SequenceSettings)
Dataset = TypeVar("Dataset")


def train_sequence_model(setup: "RunSetup", path: Path, resume: bool, overwrite: bool) -> RunOutcome:
    """Train a model, and leave the best one in the folder at `path`."""
    context = setup.context
    kind = setup.store.kind
    setup.check_settings()
    with RunFolder.claim(
        path, kind, resume, overwrite, context.process_group, can_fine_tune=True
    ) as run_folder:
        if run_folder.stored:  # A run is being resumed, so its settings and its data must be the same.
            saved = setup.store.unpack(run_folder.stored, run_folder.model_path, context.user_ops)
            with damage_reported(run_folder.model_path):
                plan = read_plan(setup.plan_class, run_folder.training["plan"])
            setup.adopt_saved_settings(saved, plan, run_folder)
            dataset = setup.require_same_data(setup.read_dataset(), run_folder)
            if run_folder.has_ended:
                return report_ended_run(run_folder, saved.model.parameters.size, context.reporter)
        else:
            dataset = setup.read_dataset()

        if run_folder.checkpoint:  # A folder with a checkpoint also has a stored model, so `saved` is set.
            job = setup.resume_job(saved, plan, dataset, run_folder)
        else:  # This is a new run, or one that was killed before its first checkpoint.
            job = setup.start_job(dataset, run_folder)
            # A time limit covers the setting up, and the last validation and save, as well as the steps. So the plan's
            # limit for the steps alone (its *budget*) is shortened.
            job.set_budget(context.shorten_budget(job.plan.budget, job.closing_seconds))

        context.begin_run(job.token_ids(), job.plan, job.parameters)
        context.reporter.say(join([job.describe_model(), job.describe_plan()], SENTENCE_SPACE))
        outcome = run_training(job, run_folder, context.reporter)
        return job.conclude(outcome)


class RunSetup(ABC, Generic[TaskSettings, Dataset, Bundle, TaskPlan]):
    """This prepares one run of a task. The abstract methods are in the order in which they are called."""

    store: ModelStore[Bundle]
    plan_class: type[TaskPlan]

    def __init__(self, settings: TaskSettings, context: TrainingContext) -> None:
        self.settings = settings
        self.context = context
        self.say = context.reporter.say

    @abstractmethod
    def check_settings(self) -> None:
        """Refuse settings that no model could have, before time is spent on reading the data."""

    @abstractmethod
    def list_chosen_settings(self, saved: Bundle, plan: TaskPlan) -> dict[str, Any]:
        """Return the values that a saved run has for this task's own settings, such as {"width": 128}.

        A user may then give `--width 128` with `--resume`, even though the first command left it to the default.
        """

    @abstractmethod
    def read_dataset(self) -> Dataset:
        """Read the data, and set some aside for validation."""

    @abstractmethod
    def require_same_data(self, dataset: Dataset, run_folder: RunFolder) -> Dataset:
        """Refuse data that is not what the saved run began with. Otherwise return it, as that run read it."""

    @abstractmethod
    def resume_job(
        self, saved: Bundle, plan: TaskPlan, dataset: Dataset, run_folder: RunFolder
    ) -> SequenceJob[Bundle, TaskPlan]:
        """Make the job that goes on with a saved run. The checkpoint is restored into it later."""

    @abstractmethod
    def start_job(self, dataset: Dataset, run_folder: RunFolder) -> SequenceJob[Bundle, TaskPlan]:
        """Make a new run's first model and its plan, and from those its job."""

    def adopt_saved_settings(self, saved: Bundle, plan: TaskPlan, run_folder: RunFolder) -> None:
        """Go on with the settings that the saved run began with. The new command may omit any, but change none."""
        first_flags = type(self.settings)(**run_folder.training["settings"])
        # The plan's `recipe` holds the optimiser's hyperparameters, under the same names as their settings.
        values_in_use = (
            asdict(plan.recipe) | {"batch_tokens": plan.step_tokens} | self.list_chosen_settings(saved, plan)
        )
        advice = Message("start a new run from this model with {--init-from}")
        self.settings = self.settings.check_resumable(
            first_flags, values_in_use, run_folder.model_path, advice
        )

    def measure_speed(self, bundle: Bundle, make_batches: Callable[[int], Iterator[Batch]]) -> float:
        """Return how many tokens a second this model trains at. `make_batches` takes a batch's size in tokens."""
        context = self.context
        micro_batch_tokens = context.device.max_rows_per_pass(bundle.model.shape.width)
        # The real batch size depends on the speed, so unless the user gave one, half a micro-batch stands in for it.
        wanted_tokens = self.settings.batch_tokens or micro_batch_tokens // 2
        batch_tokens = min(
            micro_batch_tokens * context.threads, wanted_tokens
        )  # at most a micro-batch for each thread
        # The test takes training steps, so it runs on a copy of the weights.
        scratch = bundle.with_weights(context.device.move(bundle.model.parameters.flat.copy()))
        seconds = min(SPEED_TEST_SECONDS, MAX_SPEED_TEST_SHARE * allowed_seconds(self.settings))
        float32 = bool(self.settings.float32)
        return context.measure_speed(
            scratch.model, make_batches(batch_tokens), micro_batch_tokens, float32, seconds
        )

    def describe_new_run(
        self, first_model: Bundle, plan: TaskPlan, record: DataRecord, origin: dict[str, str] | None
    ) -> dict[str, Any]:
        """Return the description of a run that starts from the model `first_model`.

        `record` has the data's paths and hashes. `origin` identifies the model that is fine-tuned, if there is one. The
        entry "needs" names the user's own operations that the model cannot run without.
        """
        training = {"settings": self.settings.given(), "plan": asdict(plan), "data": record}
        if origin:
            training["origin"] = origin
        return {"training": training, "needs": first_model.description.get("needs", [])}
