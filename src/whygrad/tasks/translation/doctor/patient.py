"""A translator as the doctor's patient."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from whygrad.core.language import Language, Text
from whygrad.core.run import Batch, Model
from whygrad.data.corpora.corpus import Corpus
from whygrad.data.corpora.download import CREDITS
from whygrad.data.corpora.summary import write_pairs
from whygrad.errors import InputError
from whygrad.insight.doctor import MAX_SUSPECT_EXAMPLES, Cause, Patient, Remedy, Suspicion
from whygrad.insight.diagnosis import Diagnosis
from whygrad.insight.render.blocks import command_line
from whygrad.insight.render.blocks import Block
from whygrad.tasks.sequence.causes import examine_numbers, is_cheap, verdict_on
from whygrad.models.pairs import PairBatch
from whygrad.tasks.translation import storage
from whygrad.tasks.translation.dataset import Sources, or_read_otherwise, read_dataset, recorded_dataset
from whygrad.tasks.translation.defaults import flops_per_token
from whygrad.tasks.translation.doctor import causes
from whygrad.tasks.translation.doctor.alignment import realigned
from whygrad.tasks.translation.doctor.measurements import Measurements
from whygrad.tasks.translation.doctor.suspects import suspects
from whygrad.tasks.translation.models import open_model
from whygrad.tasks.translation.train import train_translator
from whygrad.tasks.translation.translator import Translator
from whygrad.training.progress import Watcher

CLEAR_GAIN, LEAST_TO_JUDGE = 5, 20  # of chrF


@dataclass
class TranslatorPatient(Measurements, Patient):
    name: str = "MODEL"  # as a command is to call it
    keep: Path | None = None  # the folder for pairs that have been matched up again
    watcher: Watcher = field(default_factory=Watcher)  # of its retraining

    most_trials, most_remedies = 1, 4

    @cached_property
    def _suspicions(self) -> list[tuple[Cause, Suspicion]]:
        return causes.suspicions(self)

    def suspicions(self) -> list[tuple[Cause, Suspicion]]:
        return self._suspicions

    @property
    def healthy(self) -> bool:
        return not self._suspicions and not self.falls_short

    @property
    def verdict(self) -> Text:
        is_forgetful = causes.forgotten in dict(self._suspicions)
        failure = Text("forgotten its language", "忘了原来会的语言") if is_forgetful else None
        more = Text(
            "So nothing shows that it can translate anything else.", "所以无从知道它能否翻译别的句子。"
        )
        if self.dataset.is_validated:
            more = Text(
                f"Copying the translation of the most similar training sentence scores {self.yardstick:.0f}.",
                f"照抄最相似的训练句的译文可得 {self.yardstick:.0f}。",
            )
        return verdict_on(self.healthy, self.state, more, failure)

    @property
    def merit(self) -> tuple[Any, ...]:
        return self.healthy, causes.forgotten not in dict(self._suspicions), self.chrf

    def exhibits(self) -> list[Block]:
        return [self.translator.curves()]

    def sample(self) -> tuple[Model, Batch]:
        return sample_of(self.translator)

    def is_cheap(self, remedy: Remedy) -> bool:
        if self.settings.init_from and not self.origin:
            return False  # A trial would start from other weights, and so say nothing of the remedy.
        shape = (
            open_model(remedy["init_from"]).model.shape
            if remedy.get("init_from")
            else self.translator.model.shape
        )
        return is_cheap(self, remedy, flops_per_token(shape), self.translator.device)

    def retrained(self, remedy: Remedy) -> "TranslatorPatient":
        (settings, user_ops), sources, device = (
            self.changed(remedy),
            self.sources,
            self.translator.device.name,
        )
        if remedy.get("realigned"):
            pairs, dataset = realigned(self.rows, self.stretches), self.dataset
            sources = replace(sources, corpus=[], pairs=pairs, columns=None, encoding=None)
            sources = replace(sources, source=dataset.source_language, target=dataset.target_language)
            if self.keep:
                write_pairs(Corpus("", [], pairs=pairs), path := self.keep / "realigned.tsv")
                sources = replace(sources, corpus=[str(path)], pairs=None)
        with TemporaryDirectory() as scratch:
            train_translator(
                sources, scratch, settings, device=device, ops=user_ops, watcher=self.watcher
            ).pass_signal_on()
            translator = Translator.load(scratch, device=device, ops=user_ops)
        dataset = read_dataset(sources, lambda message: None) if remedy.get("realigned") else self.dataset
        return replace(self, translator=translator, sources=sources, dataset=dataset)

    def judge(self, cause: Cause, suspicion: Suspicion, after: "TranslatorPatient") -> tuple[bool, float]:
        """A cause can vanish from a run that is as bad as ever, so the score has to rise too."""
        gain, is_gone = after.chrf - self.chrf, cause not in dict(after.suspicions())
        if cause is causes.forgotten:
            return is_gone, gain
        is_better = gain > CLEAR_GAIN or (after.healthy and not self.healthy)
        return (is_gone and is_better) or gain > 2 * CLEAR_GAIN, gain

    def command(self, remedy: Remedy, folder: str) -> str:
        settings, user_ops = self.changed(remedy)
        if remedy.get("realigned"):
            return command_line("doctor", "-m", self.name, *user_ops.flags(), "--fix", folder)
        if self.sources.pairs:
            return f"whygrad.train({', '.join(['pairs', repr(folder), *settings.arguments()])})"
        return command_line(
            "train", *self.sources.flags(), *settings.flags(), *user_ops.flags(), "-o", folder
        )

    def save(self, folder: Path) -> None:
        storage.save(folder, self.translator.trained)

    def examples(self) -> list[dict[str, Any]]:
        """A model that has failed is no judge of its pairs."""
        pairs = self.dataset.training
        found = suspects(self.translator, pairs)[:MAX_SUSPECT_EXAMPLES] if self.chrf > LEAST_TO_JUDGE else []
        return [self.dataset.described(pairs[place]) | {"agreement": score} for place, score in found]


def sample_of(translator: Translator) -> tuple[Model, Batch]:
    """Any tokens will do for checking derivatives."""
    reader, writer, random = (
        translator.source_tokenizer,
        translator.target_tokenizer,
        np.random.default_rng(0),
    )
    sources, targets = (
        [[*random.integers(len(side), size=n).tolist(), side.end] for n in lengths]
        for side, lengths in ((reader, (3, 2)), (writer, (2, 3)))
    )
    return translator.model, PairBatch.of(sources, targets, writer.start)


def admit(translator: Translator, data: Any = None, **more: Any) -> TranslatorPatient:
    """`data` says where the corpus is now, or holds its pairs."""
    record = translator.description["training"]["data"]
    dataset, is_same = recorded_dataset(translator.description, data)
    sources = dataset.sources or Sources([])
    translator = translator.towards(dataset.source_language, dataset.target_language, strict=False)
    if not is_same:
        raise InputError(
            f"{' and '.join(sources.corpus) or 'That'} is not the corpus that this model was trained on, or has "
            f"changed since. {or_read_otherwise(record)}Give the original with --data, or train again."
        )
    for note in dataset.notes:
        if note not in CREDITS.values():
            warnings.warn(note, stacklevel=2)
    # They were given from Python, and none of these was held out.
    if record["valid_sha256"] and not sources.valid:
        pairs = [*dataset.training, *dataset.validation[: len(dataset.validation) * dataset.is_validated]]
        dataset = replace(dataset, training=pairs, validation=pairs[:1000])
    return TranslatorPatient(translator, sources, dataset, **more)


def examine_without_data(translator: Translator, language: Language) -> Diagnosis:
    best = max((scores["chrf"] for scores in translator.description.get("validations", [])), default=None)
    more = Text("", "")
    if best is not None:
        more = Text(
            f" Its run recorded a validation chrF of {best:.0f}.", f"它训练时记录的验证 chrF 是 {best:.0f}。"
        )
    found = examine_numbers(
        *sample_of(translator), translator.device.user_ops, language, more, Text("pairs", "句对")
    )
    return replace(found, exhibits=[translator.curves()]) if found.healthy and best is not None else found
