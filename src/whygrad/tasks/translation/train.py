"""This module trains a translator: it takes a corpus to a model folder.

tasks/sequence/train.py has the order of events. This file supplies what is particular to sentence pairs. It gets the
*first* model, new or to be fine-tuned (first_model.py), tokenizes the corpus for each direction that is trained
(training_corpus.py), and chooses the *plan*, which is every hyperparameter, where the user's *settings* leave most open
(defaults.py). It hands them to a `TranslationJob`, which the training loop drives.

A *bundle* is the network with its tokenizers and its config. A *slot augmenter* makes versions of the pairs
with placeholders for numbers and names. *Rehearsal* is training on the model's own earlier translations, so that
fine-tuning does not make it forget.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import reduce
from pathlib import Path
from typing import Any

from whygrad.backends.devices import Device, report_out_of_memory
from whygrad.backends.user_ops import OpsSource, UserOps, check_activation, count_norm_parameters
from whygrad.errors import InputError
from whygrad.insight.render.blocks import command_line
from whygrad.layers.architecture import Architecture
from whygrad.messages import Message
from whygrad.models.pairs import PairBatch
from whygrad.models.transformer import Transformer
from whygrad.pretrained.families import traits_of
from whygrad.tasks.sequence.records import absolute_path
from whygrad.tasks.sequence.train import RunSetup, train_sequence_model
from whygrad.tasks.translation import defaults, first_model, sizing, storage, training_corpus
from whygrad.tasks.translation.back_translation import read_monolingual_text
from whygrad.tasks.translation.batches import TokenizedCorpus
from whygrad.tasks.translation.dataset import PairDataset, PairSources, read_dataset, require_recorded_pairs
from whygrad.tasks.translation.decoder import Decoder
from whygrad.tasks.translation.directions import translates
from whygrad.tasks.translation.job import INITIAL_WEIGHTS_KEY, TranslationJob
from whygrad.tasks.translation.models import origin_record
from whygrad.tasks.translation.plan import TranslationPlan
from whygrad.tasks.translation.presets import DEFAULT_PRESET, choose_preset
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.storage import TranslationModel, TranslatorConfig
from whygrad.text.tokenizers import SPECIALS, Characters
from whygrad.training.context import TrainingContext
from whygrad.training.history import RunOutcome
from whygrad.training.process_group import ProcessGroup
from whygrad.training.progress import ProgressReporter
from whygrad.training.recipe import Budget
from whygrad.training.run_folder import RunFolder
from whygrad.training.trainer import Trainer

PLAIN_TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".rst", ".tex", ".py", ".log", ".gz", ".zip")
MINIATURE_SIZE = 64  # the vocabularies and the feed-forward width of a model that only compiles the kernels


@report_out_of_memory(Message("choose a smaller {--preset}, {--vocab} or {--max-length}"))
def train_translator(
    corpus: str | Sequence[str] | PairSources,
    folder: str | os.PathLike[str],
    settings: TranslationSettings | None = None,
    *,
    device: str | Device = "cpu",
    threads: int | None = None,
    ops: OpsSource | UserOps = None,
    resume: bool = False,
    overwrite: bool = False,
    reporter: ProgressReporter | None = None,
    process_group: ProcessGroup | None = None,
) -> RunOutcome:
    """Train a translator on a corpus, and leave the best one in `folder`."""
    context = TrainingContext.open(device, threads, ops, reporter, process_group)
    if isinstance(corpus, str):
        corpus = [corpus]
    sources = corpus if isinstance(corpus, PairSources) else PairSources(corpus)
    setup = TranslationSetup(sources, settings or TranslationSettings(), context)
    return train_sequence_model(setup, Path(folder), resume, overwrite)


class TranslationSetup(RunSetup[TranslationSettings, PairDataset, TranslationModel, TranslationPlan]):
    """This prepares a translator's run. `train_sequence_model` calls its public methods, in the order below."""

    store = storage.STORE
    plan_class = TranslationPlan

    def __init__(self, sources: PairSources, settings: TranslationSettings, context: TrainingContext) -> None:
        super().__init__(settings, context)
        self.sources = sources

    def check_settings(self) -> None:
        """Refuse an activation or a norm that is neither whygrad's nor among the user's own operations."""
        shape = choose_preset(self.settings).shape
        check_activation(shape.activation.replace("_", "-"), self.context.user_ops, "--activation")
        # The count is not needed, but this refuses an unknown norm.
        count_norm_parameters(shape.norm_operation, self.context.user_ops)

    def list_chosen_settings(self, saved: TranslationModel, plan: TranslationPlan) -> dict[str, Any]:
        """Return what a saved run used for each flag, so that resuming can refuse a flag that contradicts it."""
        shape = saved.model.shape
        return asdict(shape) | {
            "preset": DEFAULT_PRESET,
            "layers": shape.encoder_layers,
            "norm": shape.norm_operation,
            "tokens": saved.source_tokenizer.kind,
        }

    def read_dataset(self) -> PairDataset:
        """Read the pairs. Files that give none may have been meant for a language model, so the error says how."""
        try:
            return read_dataset(self.sources, self.say)
        except InputError as error:
            paths = self.sources.corpus
            if not paths or not all(_may_be_plain_text(Path(path)) for path in paths):
                raise
            raise InputError(
                Message(
                    "{error}\nTo train a language model on plain text: `{command}`",
                    error=error.message,
                    command=command_line("train", *paths, "--preset", "llama", "-o", "DIR"),
                )
            ) from None

    def require_same_data(self, dataset: PairDataset, run_folder: RunFolder) -> PairDataset:
        """Refuse pairs that are not those which the saved run began with."""
        return require_recorded_pairs(dataset, run_folder.training["data"], run_folder.model_path)

    def resume_job(
        self, saved: TranslationModel, plan: TranslationPlan, dataset: PairDataset, run_folder: RunFolder
    ) -> TranslationJob:
        """Tokenize the corpus as the saved run did, and make its job."""
        assert run_folder.checkpoint
        monolingual = self._read_monolingual_text(dataset, run_folder)
        augmenters = training_corpus.make_slot_augmenters(saved, dataset, self.settings)
        directions = training_corpus.tokenize_directions(saved, dataset, augmenters, self.settings, self.say)
        corpus = reduce(TokenizedCorpus.concatenate, directions)
        _compile_kernels(saved.model.shape, plan, self.context.device)
        initial_weights = run_folder.checkpoint.arrays.get(INITIAL_WEIGHTS_KEY)
        return TranslationJob(saved, plan, self.context, corpus, dataset, monolingual, initial_weights)

    def start_job(self, dataset: PairDataset, run_folder: RunFolder) -> TranslationJob:
        """Create or open the first model, tokenize the corpus for it, choose the plan, and make the job."""
        settings = self.settings
        is_fine_tuning = bool(settings.init_from)
        monolingual = self._read_monolingual_text(dataset, run_folder)
        get_first_model = first_model.open_model_to_fine_tune if is_fine_tuning else first_model.create_model
        first_bundle, augmenters = get_first_model(dataset, settings, self.context.user_ops, self.say)

        directions = training_corpus.tokenize_directions(
            first_bundle, dataset, augmenters, settings, self.say
        )
        corpus = reduce(TokenizedCorpus.concatenate, directions)
        # The preset "classic" is the Transformer exactly as tutorials teach it, so it keeps its random embeddings.
        if sizing.is_large(dataset.training) and not is_fine_tuning and settings.preset != "classic":
            self._initialise_from_counts(first_bundle.model, directions[0], corpus)
        plan = self._choose_plan(first_bundle, corpus, dataset)
        _compile_kernels(first_bundle.model.shape, plan, self.context.device)

        origin = origin_record(first_bundle) if is_fine_tuning else None
        initial_weights = first_bundle.model.parameters.flat.copy() if is_fine_tuning else None
        bundle = training_corpus.record_corpus_in_config(first_bundle, dataset, directions, is_fine_tuning)
        bundle = bundle._replace(
            description=self.describe_new_run(first_bundle, plan, dataset.record, origin)
        )
        return TranslationJob(bundle, plan, self.context, corpus, dataset, monolingual, initial_weights)

    def _read_monolingual_text(self, dataset: PairDataset, run_folder: RunFolder) -> list[str]:
        """Read the text of --mono, and record its path and hash so that --resume can tell if it has changed."""
        name = self.settings.mono
        if not name:
            return []
        recorded = run_folder.training.get("data", {})
        # The setting may be a relative path, and a resumed run may be in another working folder.
        if not Path(name).expanduser().exists() and recorded.get("mono"):
            name = str(recorded["mono"][0])
        text = read_monolingual_text(name, dataset, self.say)
        if run_folder.checkpoint and text.sha256 != recorded.get("mono_sha256"):
            raise InputError(
                Message(
                    "{name} has changed since the run in {folder} began. Give the same text to resume.",
                    name=name,
                    folder=run_folder.model_path,
                )
            )
        dataset.record |= {"mono": [absolute_path(name)], "mono_sha256": text.sha256}
        return text.sentences

    def _initialise_from_counts(
        self, model: Transformer, first_direction: TokenizedCorpus, corpus: TokenizedCorpus
    ) -> None:
        """Give a new model for a large corpus a head start, from counts of the corpus's tokens."""
        from whygrad.tasks.translation import word_vectors  # SciPy takes a while to load.

        self.say(Message("Counting which words occur together, for the first embeddings."))
        word_vectors.initialise_embeddings(model, first_direction, self.settings.seed or 0)
        word_vectors.initialise_output_bias(model, corpus)

    def _choose_plan(
        self, first_bundle: TranslationModel, corpus: TokenizedCorpus, dataset: PairDataset
    ) -> TranslationPlan:
        shape = first_bundle.model.shape
        negatives = defaults.choose_negatives(self.settings, shape, corpus)  # for sampled softmax

        def speed_test_batches(batch_tokens: int) -> Iterator[PairBatch]:
            batches = corpus.batches(batch_tokens, seed=0)
            return corpus.add_candidates(batches, negatives, shape.shared_embedding, seed=0)

        return defaults.choose_plan(
            self.settings,
            shape,
            corpus,
            measure_speed=lambda: self.measure_speed(first_bundle, speed_test_batches),
            rehearses=self._needs_rehearsal(first_bundle, dataset),
            traits=traits_of(first_bundle.source_tokenizer),
        )

    def _needs_rehearsal(self, first_bundle: TranslationModel, dataset: PairDataset) -> bool:
        """Return whether fine-tuning could make the model forget something that the new pairs do not teach."""
        if not self.settings.init_from or self.settings.forget:
            return False
        if first_model.was_trained_on(first_bundle, dataset):
            # Its last run had these very pairs, so they are all that it knows. The exceptions are a direction that this
            # run does not train, and older knowledge that the last run had to rehearse.
            has_untrained_direction = bool(first_bundle.config.reverse) and not self.settings.learns_reverse
            rehearsed_before = bool(first_bundle.description["training"]["plan"].get("rehearses"))
            return has_untrained_direction or rehearsed_before
        # Rehearse only if the model already translates these languages. One that is being taught others may forget.
        return translates(first_bundle, dataset.source_language, dataset.target_language)


def _may_be_plain_text(path: Path) -> bool:
    return path.is_dir() or (path.exists() and path.suffix.lower() in PLAIN_TEXT_SUFFIXES)


def _compile_kernels(shape: Architecture, plan: TranslationPlan, device: Device) -> None:
    """Train and search once with a tiny model, so that just-in-time compilation takes no time from the run."""
    miniature_shape = replace(
        shape,
        source_vocabulary=MINIATURE_SIZE,
        target_vocabulary=MINIATURE_SIZE,
        ffn=MINIATURE_SIZE,
        encoder_layers=1,
        decoder_layers=1,
        frozen_token=None,
    )
    model = Transformer(miniature_shape)
    model.parameters.initialise(seed=0)
    device.place(model.parameters)
    tokenizer = Characters([*SPECIALS, "a"])
    sentence = tokenizer.encode("a")
    batch = PairBatch.of([sentence], [sentence], tokenizer.start).moved(device.move)
    trainer = Trainer(model, plan.recipe, device.training_ops(plan.float32))
    # The loop runs once. The search is inside it, so that it runs with the trainer's threads, as a validation does.
    for _ in trainer.train([batch], Budget(steps=1)):
        decoder = Decoder(model, tokenizer, tokenizer, TranslatorConfig(), device=device)
        decoder.search_batch([sentence], max_lengths=[2], beam=1)
