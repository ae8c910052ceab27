"""A language model as the doctor's patient."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from whygrad.core.language import Language, Text
from whygrad.core.run import Batch, Model
from whygrad.errors import InputError
from whygrad.files import folder as store
from whygrad.insight.doctor import Cause, Patient, Remedy, Suspicion
from whygrad.insight.diagnosis import Diagnosis, Finding
from whygrad.insight.render.blocks import command_line
from whygrad.insight.render.blocks import Block
from whygrad.tasks.sequence.causes import examine_numbers, is_cheap, verdict_on
from whygrad.models.windows import WindowBatch
from whygrad.tasks.language import causes, storage
from whygrad.tasks.language.causes import Measurements
from whygrad.tasks.language.model import LanguageModel
from whygrad.tasks.language.texts import recorded_dataset
from whygrad.tasks.language.train import train_language_model
from whygrad.training.progress import Watcher


@dataclass
class LanguagePatient(Measurements, Patient):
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
        (en, zh), loss = self.unit, min(self.yardsticks)
        counting = Text(
            f"Counting {en}s and their pairs gives {loss:.2f}.",
            f"只数{zh}和相邻两{zh}的次数可得 {loss:.2f}。",
        )
        return verdict_on(self.healthy, self.state, counting)

    @property
    def merit(self) -> tuple[Any, ...]:
        is_honest = causes.future_leak not in dict(self._suspicions)
        return self.healthy, is_honest, -self.loss if math.isfinite(self.loss) else -math.inf

    def exhibits(self) -> list[Block]:
        return [self.model.curves()]

    def sample(self) -> tuple[Model, Batch]:
        return sample_of(self.model)

    def is_cheap(self, remedy: Remedy) -> bool:
        return is_cheap(self, remedy, 6 * self.model.model.parameters.size, self.model.device)

    def retrained(self, remedy: Remedy) -> "LanguagePatient":
        (settings, user_ops), device = self.changed(remedy), self.model.device.name
        with TemporaryDirectory() as scratch:
            train_language_model(
                self.sources, scratch, settings, device=device, ops=user_ops, watcher=self.watcher
            ).pass_signal_on()
            return replace(self, model=LanguageModel.load(scratch, device=device, ops=user_ops))

    def judge(self, cause: Cause, suspicion: Suspicion, after: "LanguagePatient") -> tuple[bool, float]:
        """A cause can vanish from a run that is as bad as ever. But a leak and <unk> had flattered the loss."""
        gain, is_gone = after.merit[-1] - self.merit[-1], cause not in dict(after.suspicions())
        is_better = after.healthy or gain > 0.1 or cause in (causes.future_leak, causes.unknown_words)
        return is_gone and is_better, after.merit[-1]

    def command(self, remedy: Remedy, folder: str) -> str:
        settings, user_ops = self.changed(remedy)
        if self.sources.text is not None:
            return f"whygrad.train({', '.join(['text', repr(folder), *settings.arguments()])})"
        return command_line(
            "train", *self.sources.flags(), *settings.flags(), *user_ops.flags(), "-o", folder
        )

    def save(self, folder: Path) -> None:
        model = self.model
        store.save(folder, storage.pack(storage.TextModel(model.model, model.vocabulary, model.description)))


def sample_of(model: LanguageModel) -> tuple[Model, Batch]:
    """Any tokens will do for checking derivatives."""
    random, most = np.random.default_rng(0), model.model.shape.context
    return model.model, WindowBatch.of(
        [random.integers(len(model.vocabulary), size=min(n, most) + 1) for n in (3, 2)]
    )


def admit(model: LanguageModel, data: Any, watcher: Watcher) -> LanguagePatient:
    """`data` says where the text is now, or is the text."""
    sources, dataset, is_same = recorded_dataset(model.description, data)
    if not is_same:
        raise InputError(
            f"{' and '.join([*sources.corpus, *sources.valid]) or 'That'} is not the text that this model was trained "
            "on, or has changed since. Give the original with --data, or train again."
        )
    return LanguagePatient(model, sources, dataset, watcher)


def examine_without_data(model: LanguageModel, language: Language) -> Diagnosis:
    """A published model comes without its text. Only its numbers, its mask and a user's operations can be examined."""
    if (moved := causes.sight_of_future(model)) > 1e-4:
        finding = Finding(
            "future-leak",
            Text("future-leak", "偷看了后面的词元（future-leak）"),
            causes.leak_evidence(moved),
            causes.LEAK,
            "# mend the mask in your --ops",
        )
        return Diagnosis(
            False, Text("This model sees the future.", "这个模型看得到后文。"), [finding], language
        )
    masked = Text(" No token sees those after it.", "没有哪个词元看得到它后面的词元。")
    return examine_numbers(*sample_of(model), model.device.user_ops, language, masked, Text("a text", "文本"))
