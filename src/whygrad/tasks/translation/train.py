"""From a corpus to a model folder."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from whygrad.backends.devices import Device, memory_reported
from whygrad.backends.user_ops import OpsSource, UserOps, check_activation, norm_parameters
from whygrad.errors import InputError, Note
from whygrad.files import folder as store
from whygrad.insight.findings import command_line
from whygrad.layers.architecture import Architecture
from whygrad.models.pairs import PairBatch
from whygrad.models.transformer import Transformer
from whygrad.tasks.translation import first_model, sizing, storage
from whygrad.tasks.translation.back_translation import read_mono
from whygrad.tasks.translation.batches import Tokenized
from whygrad.tasks.translation.dataset import Dataset, Sources, as_recorded, read_dataset
from whygrad.tasks.translation.defaults import Hyperparameters, choose_hyperparameters, choose_negatives
from whygrad.tasks.translation.directions import translates
from whygrad.tasks.translation.fine_tuning_report import Adapting
from whygrad.tasks.translation.job import FIRST, TranslationTask
from whygrad.tasks.translation.models import origin_record
from whygrad.tasks.translation.presets import preset_of
from whygrad.tasks.translation.settings import Settings
from whygrad.tasks.translation.storage import TranslationModel, TranslatorConfig
from whygrad.tasks.translation.translator import Translator
from whygrad.text.tokenizers import SPECIALS, Characters
from whygrad.training.context import Workplace, announced
from whygrad.training.output import OVER, Output
from whygrad.training.process_group import Ranks
from whygrad.training.progress import Watcher
from whygrad.training.recipe import Budget
from whygrad.training.run import Outcome, already_over, run
from whygrad.training.step import Trainer

PLAIN_TEXT = ("", ".txt", ".text", ".md", ".rst", ".tex", ".py", ".log", ".gz", ".zip")


@memory_reported("choose a smaller --preset, --vocab or --max-length")
def train_translator(
    corpus: str | Sequence[str] | Sources,
    folder: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    device: str | Device = "cpu",
    threads: int | None = None,
    ops: OpsSource | UserOps = None,
    resume: bool = False,
    overwrite: bool = False,
    watcher: Watcher | None = None,
    ranks: Ranks | None = None,
) -> Outcome:
    """Train on a corpus, and leave the best model in `folder`."""
    settings, workplace = settings or Settings(), Workplace.of(device, threads, ops, watcher, ranks)
    device, watcher, ranks = workplace.device, workplace.watcher, workplace.ranks
    sources = (
        corpus if isinstance(corpus, Sources) else Sources([corpus] if isinstance(corpus, str) else corpus)
    )
    shape = preset_of(settings).shape  # A shape that cannot be is refused before the corpus is read.
    check_activation(shape.activation.replace("_", "-"), device.user_ops, "--activation")
    norm_parameters(shape.norm_operation, device.user_ops)

    with Output.claimed(Path(folder), "translator", resume, overwrite, ranks) as output:
        if trained := output.stored and storage.unpack(output.stored, output.place, device.user_ops):
            settings = _same_settings(settings, trained, output)
        with _text_suspected(sources.corpus):
            dataset = read_dataset(sources, watcher.say)
        if trained:
            dataset = as_recorded(dataset, output.training["data"], str(output.place))
            if outcome := already_over(output, trained.model.parameters, watcher):
                return outcome
        mono = _mono(settings, dataset, output, watcher)
        if trained and output.checkpoint:
            with store.damage_reported(output.place):
                plan = TypeAdapter(Hyperparameters).validate_python(output.training["plan"])
            taught = first_model.lessons_for(trained, dataset, settings)
            data = reduce(
                Tokenized.plus, first_model.tokenize(dataset, trained, taught, settings, watcher.say)
            )
            _compile(trained.model.shape, device, plan)
            first = output.checkpoint[0].get(FIRST)
        else:
            trained, plan, data = _new_run(dataset, settings, workplace)
            first = trained.model.parameters.flat.copy() if settings.init_from else None

        began = time.monotonic()
        adapting = _adapting(trained, first, dataset, plan, workplace)
        if not output.checkpoint:  # The second exam takes as long as the first.
            plan = replace(plan, budget=workplace.left_of(plan.budget, 1 + time.monotonic() - began))
            trained.description["training"]["plan"] = asdict(plan)
        workplace.begin([data.source.ids, data.target.ids], plan, trained.model.parameters)
        team = workplace.team(trained.model.shape.width)
        task = TranslationTask(trained, plan, data, dataset, device, team, mono, first, adapting)
        watcher.say(_summary(trained.model, plan))
        outcome = run(task, output, watcher)
        if adapting and outcome.ended in OVER:
            figures, said = adapting.report(Translator(*task.best, device=device, threads=workplace.threads))
            watcher.say("\n".join(said))
            outcome = replace(outcome, adaptation=figures)
        return outcome


def _mono(settings: Settings, dataset: Dataset, output: Output, watcher: Watcher) -> list[str]:
    """Its place and its hash join the dataset's record."""
    if not settings.mono:
        return []
    recorded = output.training.get("data", {})
    name = (
        settings.mono
        if Path(settings.mono).expanduser().exists()
        else (recorded.get("mono") or [settings.mono])[0]
    )
    sentences, sha256 = read_mono(name, dataset, watcher.say)
    if output.checkpoint and sha256 != recorded.get("mono_sha256"):
        raise InputError(
            f"{name} has changed since the run in {output.place} began. Give the same text to resume."
        )
    dataset.record |= {"mono": [str(Path(name).expanduser().absolute())], "mono_sha256": sha256}
    return sentences


def _adapting(
    trained: TranslationModel,
    first: np.ndarray | None,
    dataset: Dataset,
    plan: Hyperparameters,
    workplace: Workplace,
) -> Adapting | None:
    if first is None or workplace.ranks.rank:
        return None
    old = Translator(*trained.with_weights(first), device=workplace.device, threads=workplace.threads)
    return Adapting(old, dataset, int(np.clip(3 * plan.checked_pairs, 50, 300)))


@contextmanager
def _text_suspected(corpus: Sequence[str]) -> Iterator[None]:
    """Files that give no pairs may have been meant for the other task."""
    try:
        yield
    except InputError as error:
        paths = [Path(path) for path in corpus]
        if paths and all(p.is_dir() or (p.exists() and p.suffix.lower() in PLAIN_TEXT) for p in paths):
            command = command_line("train", *corpus, "--preset", "llama", "-o", "DIR")
            error.args = (f"{error}\nTo train a language model on plain text: `{command}`",)
        raise


def _same_settings(given: Settings, trained: TranslationModel, output: Output) -> Settings:
    shape, plan = trained.model.shape, output.training["plan"]
    chosen = {**asdict(shape), **plan["recipe"], "preset": "tiny"}
    chosen["batch_tokens"] = plan["batch_tokens"] + plan.get("made_tokens", 0)
    chosen |= {"layers": shape.encoder_layers, "norm": shape.norm_operation}
    chosen["tokens"] = trained.source_tokenizer.kind
    mend = "start a new run from this model with --init-from"
    return given.resumed(Settings(**output.training["settings"]), chosen, output.place, mend)


def _new_run(
    dataset: Dataset, settings: Settings, workplace: Workplace
) -> tuple[TranslationModel, Hyperparameters, Tokenized]:
    device, watcher = workplace.device, workplace.watcher
    begin = first_model.from_model if settings.init_from else first_model.from_nothing
    trained, taught = begin(dataset, settings, device.user_ops, watcher.say)
    ways = first_model.tokenize(dataset, trained, taught, settings, watcher.say)
    data, rehearses = reduce(Tokenized.plus, ways), _has_something_to_lose(trained, dataset, settings)
    if sizing.is_large(dataset.training) and not (settings.init_from or settings.preset == "classic"):
        from whygrad.tasks.translation import word_vectors  # SciPy takes a while to load.

        watcher.say(
            Note(
                "Counting which words occur together, for the first embeddings.",
                "正在统计哪些词一起出现，用来初始化词嵌入。",
            )
        )
        word_vectors.initialise_embeddings(trained.model, ways[0], settings.seed or 0)
        word_vectors.initialise_output_bias(trained.model, data)
    negatives = choose_negatives(settings, trained.model.shape, data)

    def batches(tokens: int, seed: int) -> Iterator[PairBatch]:
        return data.with_candidates(
            data.batches(tokens, seed), negatives, trained.model.shape.shared_embedding, seed
        )

    speed = partial(workplace.speed, trained.model, batches, settings)
    plan = choose_hyperparameters(settings, trained.model.shape, data, speed, rehearses)
    _compile(trained.model.shape, device, plan)
    training = {"settings": settings.given(), "plan": {}, "data": dataset.record}
    if settings.init_from:
        training["origin"] = origin_record(trained)
    description = {"training": training, "needs": trained.description.get("needs", [])}
    trained = first_model.measured(trained, dataset, ways, fine_tuned=bool(settings.init_from))
    return trained._replace(description=description), plan, data


def _has_something_to_lose(trained: TranslationModel, dataset: Dataset, settings: Settings) -> bool:
    """Not if these pairs are all that it knows, or it is being taught other languages."""
    if not settings.init_from or settings.forget:
        return False
    if first_model.is_own_corpus(trained, dataset):
        has_idle_direction = bool(trained.usage.reverse) and not settings.turns
        return has_idle_direction or bool(trained.description["training"]["plan"].get("rehearses"))
    return translates(trained, dataset.source_language, dataset.target_language)


def _compile(shape: Architecture, device: Device, plan: Hyperparameters) -> None:
    """One step and one search on a miniature, so that compiling the kernels takes nothing from the schedule."""
    tokens = Characters([*SPECIALS, "a"])
    sizes: dict[str, Any] = {
        "source_vocabulary": 64,
        "target_vocabulary": 64,
        "ffn": 64,
        "frozen_token": None,
    }
    model = Transformer(replace(shape, encoder_layers=1, decoder_layers=1, **sizes))
    model.parameters.initialise(0)
    device.place(model.parameters)
    batch = PairBatch.of([tokens.encode("a")], [tokens.encode("a")], tokens.start).moved(device.move)
    for _ in Trainer(model, plan.recipe, device.training_ops(plan.float32)).train([batch], Budget(1)):
        Translator(model, tokens, tokens, TranslatorConfig(), device=device).hypotheses(
            [tokens.encode("a")], [2], 1
        )


def _summary(model: Transformer, plan: Hyperparameters) -> str:
    shape = model.shape
    return (
        (
            f"{model.parameters.size:,} parameters: width {shape.width}, {shape.encoder_layers}+{shape.decoder_layers} "
            f"layers, {shape.source_vocabulary:,} and {shape.target_vocabulary:,} tokens. "
        )
        + announced(plan.recipe, plan.budget, plan.batch_tokens + plan.made_tokens)
        + (" Some of those rehearse what it knew, unless you give --forget." * plan.rehearses)
    )
