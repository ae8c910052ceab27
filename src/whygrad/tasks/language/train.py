"""This module trains a language model: it takes a text to a model folder.

`train_sequence_model` runs the steps that translators have too, and calls `LanguageSetup` for what is particular to
text. A *bundle* (`TextModel`) is a model with its vocabulary. The *plan* holds the run's hyperparameters, the *job*
supplies the training loop with batches and validation, and the *context* holds the device, the threads and the user's
operations. A *window* is a stretch of tokens that the model reads at once.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.backends.devices import Device, report_out_of_memory, require_memory
from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.errors import InputError
from whygrad.messages import Message, in_context
from whygrad.models.windows import WindowBatch
from whygrad.tasks.language import defaults, storage
from whygrad.tasks.language.batches import window_batches
from whygrad.tasks.language.job import LanguageJob
from whygrad.tasks.language.model import LanguageModel, open_language_model
from whygrad.tasks.language.networks import network_class_for, network_class_of, open_network
from whygrad.tasks.language.plan import LanguagePlan
from whygrad.tasks.language.settings import LanguageSettings
from whygrad.tasks.language.storage import TextModel
from whygrad.tasks.language.texts import TextDataset, TextSources, read_dataset
from whygrad.tasks.language.vocabulary import LearnedVocabulary
from whygrad.tasks.sequence.records import find_changed_part
from whygrad.tasks.sequence.train import RunSetup, train_sequence_model
from whygrad.training.context import TrainingContext
from whygrad.training.history import RunOutcome
from whygrad.training.process_group import ProcessGroup
from whygrad.training.progress import ProgressReporter
from whygrad.training.recipe import Budget
from whygrad.training.run_folder import RunFolder
from whygrad.training.trainer import Trainer

SHORT_TEXT_CHARACTERS = 50_000  # A shorter text cannot teach a new model a language.
LAPTOPS_PER_GPU = 30  # the speed of one GPU, as a multiple of a laptop's
# Training needs about this multiple of the weights' memory. It holds the weights, the best weights so far, the
# optimiser's two moments, the gradients, and a copy of its state while a checkpoint is being written.
WEIGHT_COPIES_IN_TRAINING = 12

PART_LABELS = {
    "training": in_context("part of a language model's data", "text"),
    "validation": in_context("part of a language model's data", "validation text"),
}


@report_out_of_memory(Message("choose a smaller {--width}, {--layers}, {--context} or {--batch-tokens}"))
def train_language_model(
    text: str | TextSources,
    folder: str | os.PathLike[str],
    settings: LanguageSettings,
    *,
    device: str | Device = "cpu",
    threads: int | None = None,
    ops: OpsSource | UserOps = None,
    resume: bool = False,
    overwrite: bool = False,
    reporter: ProgressReporter | None = None,
    process_group: ProcessGroup | None = None,
) -> RunOutcome:
    """Train a language model on a text, and leave the best one in `folder`."""
    context = TrainingContext.open(device, threads, ops, reporter, process_group)
    sources = text if isinstance(text, TextSources) else TextSources.of(text)
    return train_sequence_model(LanguageSetup(sources, settings, context), Path(folder), resume, overwrite)


class LanguageSetup(RunSetup[LanguageSettings, TextDataset, TextModel, LanguagePlan]):
    """This prepares a language model's run, whether it is new or resumed."""

    store = storage.STORE
    plan_class = LanguagePlan

    def __init__(self, sources: TextSources, settings: LanguageSettings, context: TrainingContext) -> None:
        super().__init__(settings, context)
        self.sources = sources

    def check_settings(self) -> None:
        """Refuse impossible settings early, by choosing a model's shape from them and discarding it."""
        # The text has not been read yet, so these sizes stand in for its own.
        network_class = network_class_for(self.settings.given())
        network_class.choose_shape(
            self.settings, self.context.user_ops, vocabulary_size=1, text_tokens=10**6, laptops=1
        )

    def list_chosen_settings(self, saved: TextModel, plan: LanguagePlan) -> dict[str, Any]:
        """Return the settings that a saved run has in effect, so that `--resume` can refuse flags that differ."""
        return network_class_of(saved.model).list_settings(saved.model.shape) | {
            "context": plan.window,
            "tokens": saved.vocabulary.kind,
            "preset": self.settings.preset,  # The preset cannot be told from the model, so any is accepted.
        }

    def read_dataset(self) -> TextDataset:
        return read_dataset(self.sources, self.say)

    def require_same_data(self, dataset: TextDataset, run_folder: RunFolder) -> TextDataset:
        """Return the dataset, unless it differs from the one that the resumed run began with."""
        changed_part = find_changed_part(dataset.record, run_folder.training["data"])
        if changed_part:
            raise InputError(
                Message(
                    "The run in {folder} began with another {part}. Give the one that it began with, or start a "
                    "new run from this model with {--init-from}.",
                    folder=run_folder.model_path,
                    part=PART_LABELS[changed_part],
                )
            )
        return dataset

    def resume_job(
        self, saved: TextModel, plan: LanguagePlan, dataset: TextDataset, run_folder: RunFolder
    ) -> LanguageJob:
        """Make the job that continues a saved run."""
        self._choose_device_for(saved)
        ids = saved.vocabulary.encode_long(dataset.training)
        _compile_kernels(saved, plan, self.context.device)
        return LanguageJob(saved, plan, self.context, ids, dataset.validation)

    def start_job(self, dataset: TextDataset, run_folder: RunFolder) -> LanguageJob:
        """Open or create the first model, tokenize the text for it, choose the plan, and make the job."""
        if self.settings.init_from:  # This names a trained model to fine-tune.
            initial = open_language_model(
                self.settings.init_from, self.context.user_ops, WEIGHT_COPIES_IN_TRAINING
            )
            ids = initial.vocabulary.encode_long(dataset.training)
        else:
            initial, ids = self._create_model(dataset.training)
        self._choose_device_for(initial)
        open_network(initial.model, self.context.device).check_user_ops()
        self._report_unknown_characters(initial, ids)
        plan = self._choose_plan(initial, ids)
        _compile_kernels(initial, plan, self.context.device)
        description = self.describe_new_run(initial, plan, dataset.record, _published_origin(initial))
        return LanguageJob(
            initial._replace(description=description), plan, self.context, ids, dataset.validation
        )

    def _choose_device_for(self, bundle: TextModel) -> None:
        """Switch the context to the device that this kind of model runs on. A user's model class needs plain NumPy."""
        device = network_class_of(bundle.model).choose_device(self.context.device)
        self.context = replace(self.context, device=device)

    def _create_model(self, text: str) -> tuple[TextModel, np.ndarray]:
        """Learn a vocabulary from the text, and return a new model for it, with the text's token ids."""
        settings = self.settings
        context = self.context
        if len(text) < SHORT_TEXT_CHARACTERS:
            self.say(
                Message(
                    "So short a text cannot teach a language: expect scraps of words, or these lines by heart. To "
                    "adapt a model that knows the language already, use {--init-from}."
                )
            )
        vocabulary = LearnedVocabulary.learn(text, defaults.choose_token_kind(settings, text), settings.vocab)
        ids = vocabulary.encode_long(text)
        # A faster machine gets a larger model. Each process of the group has one GPU.
        laptops = LAPTOPS_PER_GPU * context.process_group.size if "cuda" in context.device.name else 1
        network_class = network_class_for(settings.given())
        shape = network_class.choose_shape(settings, context.user_ops, len(vocabulary), len(ids), laptops)
        model = network_class.build(shape, context.user_ops)
        subject = in_context("model too large to train", "That model")
        require_memory(subject, model.parameters.size, WEIGHT_COPIES_IN_TRAINING)
        model.parameters.initialise(settings.seed or 0)
        description = {"needs": network_class.list_needs(shape)}  # any user's class that loading will require
        return TextModel(model, vocabulary, description), ids

    def _report_unknown_characters(self, initial: TextModel, ids: np.ndarray) -> None:
        count = int((ids == initial.vocabulary.unknown).sum())
        if count:
            self.say(
                Message("{count:,} of the text's characters have no token, and become <unk>.", count=count)
            )

    def _choose_plan(self, initial: TextModel, ids: np.ndarray) -> LanguagePlan:
        """Choose the hyperparameters. A run with a time limit first has its speed measured on a few batches."""
        window = defaults.choose_window(self.settings, initial.model.shape.context, len(ids))

        def timing_batches(batch_tokens: int) -> Iterator[WindowBatch]:
            min_batch_tokens = window * self.context.threads  # a window for each thread
            return window_batches(ids, window, max(batch_tokens, min_batch_tokens), seed=0)

        return defaults.choose_plan(
            self.settings,
            initial.model,
            len(ids),
            window,
            lambda: self.measure_speed(initial, timing_batches),
        )


def _published_origin(initial: TextModel) -> dict[str, str] | None:
    """Return the name and the revision of the published model that a run starts from, or else None."""
    if "revision" not in initial.description:
        return None
    return {"published": initial.description["published"], "revision": initial.description["revision"]}


def _compile_kernels(bundle: TextModel, plan: LanguagePlan, device: Device) -> None:
    """Train, score and generate with a miniature model, so that compiling is done before the run's clock starts."""
    network_class = network_class_of(bundle.model)
    model = network_class.build(network_class.shrink(bundle.model.shape), device.user_ops)
    model.parameters.initialise(seed=0)
    any_vocabulary = LearnedVocabulary.learn(text="a", kind="character", size=None)
    language_model = LanguageModel(model, any_vocabulary, device=device)
    ids = np.zeros(plan.window + 1, int)
    batch = WindowBatch.of([ids]).moved(device.move)
    trainer = Trainer(model, replace(plan.recipe, lr=0), device.training_ops(plan.float32))
    list(trainer.train([batch], Budget(steps=1)))
    language_model.loss(ids, plan.window)
    language_model.warm_up()
