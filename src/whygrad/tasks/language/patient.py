"""This module presents a language model to `whygrad doctor`, which diagnoses a training run.

The *patient* is the trained model with its text, and `self.run` holds its measurements. A *cause* is one known way to
fail, and `causes.py` detects them. A *remedy* is a change of settings, and a *trial* is a retraining with it.
`run.model` is a `LanguageModel`, and its own `model` is the bare network with the weights.
"""

import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from whygrad.core.run import Batch, Model
from whygrad.errors import InputError
from whygrad.insight.diagnosis import Diagnosis, Finding
from whygrad.insight.doctor import Cause, Remedy, Suspicion
from whygrad.messages import Language, Message, in_context
from whygrad.models.windows import WindowBatch
from whygrad.tasks.language import storage
from whygrad.tasks.language.causes import (
    LEAK_EXPLANATION,
    detect_causes,
    find_leak,
    future_leak,
    unknown_words,
)
from whygrad.tasks.language.measurements import TextMeasurements
from whygrad.tasks.language.model import LanguageModel
from whygrad.tasks.language.texts import read_recorded_dataset
from whygrad.tasks.language.train import train_language_model
from whygrad.tasks.sequence.doctor.patient import SequencePatient, name_data
from whygrad.tasks.sequence.doctor.without_data import diagnose_on_batch
from whygrad.training.progress import ProgressReporter

CLEAR_GAIN_NATS = 0.1  # the fall in validation loss by which a trial counts as better
FLOPS_PER_PARAMETER = 6  # for one token: a multiplication and an addition forward, and twice that backward


class LanguagePatient(SequencePatient[TextMeasurements]):
    """A trained language model with its text."""

    data_argument = "text"  # what stands for the data in a suggested Python call

    @property
    def ranking_key(self) -> tuple[float, ...]:
        """The key by which trials are compared, where greater is better.

        A healthy run ranks first, then one that does not cheat by seeing later tokens, then the lower validation loss.
        """
        return self.healthy, future_leak not in self.fitting_causes, self._score

    @property
    def _score(self) -> float:
        """The negated validation loss, so that greater is better."""
        loss = self.run.validation_loss
        return -loss if math.isfinite(loss) else -math.inf

    def gradient_check_sample(self) -> tuple[Model, Batch]:
        """Return the model and a batch, on which the user's own operations are checked by finite differences."""
        return self.run.model.model, _random_batch(self.run.model)

    def retrain(self, remedy: Remedy) -> "LanguagePatient":
        """Run a trial of the remedy in a scratch folder, and return it as a patient that is held in memory."""
        settings, user_ops = self.apply_remedy(remedy)
        device = self.run.device.name
        with TemporaryDirectory() as scratch:
            outcome = train_language_model(
                self.run.sources, scratch, settings, device=device, ops=user_ops, reporter=self.reporter
            )
            outcome.pass_signal_on()  # If Ctrl-C stopped the trial, it stops the doctor too.
            model = LanguageModel.load(scratch, device=device, ops=user_ops)
        return LanguagePatient(TextMeasurements(model, self.run.sources, self.run.dataset), self.reporter)

    def judge_trial(self, cause: Cause, suspicion: Suspicion, after: "LanguagePatient") -> tuple[bool, float]:
        """Return whether the trial `after` confirms the cause, and a score by which to rank it among other trials.

        The cause must be gone, and the run must be better too, since a cause can vanish while the run stays bad.
        """
        # These two causes make the loss misleadingly low, so curing them may rightly raise it.
        had_flattered_loss = cause in (future_leak, unknown_words)
        is_better = after.healthy or after._score - self._score > CLEAR_GAIN_NATS
        is_gone = cause not in after.fitting_causes  # the causes that are detected in the trial
        return is_gone and (is_better or had_flattered_loss), after._score

    def save(self, folder: Path) -> None:
        model = self.run.model
        storage.save(folder, storage.TextModel(model.model, model.vocabulary, model.description))

    def _detect_causes(self) -> dict[Cause, Suspicion]:
        return detect_causes(self.run)

    def _describe_baseline(self) -> Message:
        return Message(
            "Counting {token}s and their pairs gives {loss:.2f}.",
            token=self.run.token_noun,
            loss=min(self.run.baselines),
        )

    def _flops_per_token(self, remedy: Remedy) -> float:
        return FLOPS_PER_PARAMETER * self.run.model.model.parameters.size

    def _data_flags(self) -> list[str] | None:
        """Return the command-line arguments that name the text's files, or None if it was given from Python."""
        sources = self.run.sources
        return sources.flags() if sources.text is None else None


def admit(model: LanguageModel, data: Any, reporter: ProgressReporter) -> LanguagePatient:
    """Make a patient of a model, with the text that it was trained on. `data` is that text, or where it is now."""
    sources, dataset, is_unchanged = read_recorded_dataset(model.description, data)
    if not is_unchanged:
        raise InputError(
            Message(
                "{data} is not the text that this model was trained on, or has changed since. "
                "Give the original with {--data}, or train again.",
                data=name_data([*sources.corpus, *sources.valid]),
            )
        )
    return LanguagePatient(TextMeasurements(model, sources, dataset), reporter)


def examine_without_data(model: LanguageModel, language: Language) -> Diagnosis:
    """Diagnose a model that comes without its text, by checking its causal mask, weights and any user's code."""
    if evidence := find_leak(model):
        advice = Message("# mend the mask in your {--ops}")
        finding = Finding(future_leak.name, future_leak.title, evidence, LEAK_EXPLANATION, advice)
        verdict = Message("This model sees the future.")
        return Diagnosis(healthy=False, verdict=verdict, findings=[finding], language=language)
    return diagnose_on_batch(
        model.model,
        _random_batch(model),
        model.device.user_ops,
        language,
        remarks=[Message("No token sees those after it.")],
        data_noun=in_context("kind of data", "a text"),
    )


def _random_batch(model: LanguageModel) -> WindowBatch:
    """Make a batch of two sequences, of 3 and 2 tokens. Any tokens will do for checking derivatives."""
    random = np.random.default_rng(0)
    lengths = [min(length, model.model.shape.context) for length in (3, 2)]
    return WindowBatch.of([random.integers(len(model.vocabulary), size=length + 1) for length in lengths])
