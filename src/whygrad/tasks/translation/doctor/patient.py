"""This module lets `whygrad doctor` diagnose a translator's training run, and retrain it.

A *patient* is a trained model with its data. A *cause* is one known way to fail (see `causes.py`), and a `Suspicion`
the evidence for it. A *remedy* is a dict of the settings to change, and a *trial* is a retraining with it. The remedy
"realigned" is not a setting: it trains on a misaligned corpus's pairs once they have been matched up again. A patient's
`run` holds its measurements, and its `fitting_causes` are the causes that were detected. One of those is `forgotten`:
catastrophic forgetting. `insight.doctor` calls the patient's public methods, and writes the report.
"""

import warnings
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from whygrad.core.run import Batch, Model
from whygrad.data.corpora.corpus import Corpus
from whygrad.data.corpora.download import CREDITS
from whygrad.data.corpora.summary import write_pairs
from whygrad.errors import InputError
from whygrad.insight.diagnosis import Diagnosis
from whygrad.insight.doctor import MAX_SUSPECT_EXAMPLES, Cause, Remedy, Suspicion
from whygrad.insight.render.blocks import command_line
from whygrad.insight.render.examples import ExampleRow
from whygrad.messages import Language, Message, in_context
from whygrad.models.pairs import PairBatch
from whygrad.tasks.sequence.doctor.patient import SequencePatient, name_data
from whygrad.tasks.sequence.doctor.without_data import diagnose_on_batch
from whygrad.tasks.sequence.records import say_nothing
from whygrad.tasks.translation import storage
from whygrad.tasks.translation.dataset import (
    PairDataset,
    PairSources,
    explain_older_reader,
    read_dataset,
    read_recorded_pairs,
)
from whygrad.tasks.translation.doctor.alignment import realign
from whygrad.tasks.translation.doctor.causes import detect_causes, forgotten
from whygrad.tasks.translation.doctor.measurements import TranslatorMeasurements
from whygrad.tasks.translation.doctor.suspects import find_suspect_pairs
from whygrad.tasks.translation.models import open_model
from whygrad.tasks.translation.sizing import flops_per_token
from whygrad.tasks.translation.train import train_translator
from whygrad.tasks.translation.translator import Translator
from whygrad.text.tokenizers import Tokenizer
from whygrad.training.progress import ProgressReporter

CLEAR_GAIN_CHRF = 5  # A trial that gains more than this has made the model better.
MIN_CHRF_TO_JUDGE_PAIRS = 20  # A model with no higher a score has failed, and cannot judge its pairs.
MAX_STAND_IN_VALIDATION_PAIRS = 1000  # training pairs that are scored when the validation pairs are gone
REALIGNED_FILE = "realigned.tsv"


class TranslatorPatient(SequencePatient[TranslatorMeasurements]):
    """A trained translator with its corpus."""

    data_argument = "pairs"  # the variable that stands for the data in a suggested call of `whygrad.train`

    def __init__(
        self,
        run: TranslatorMeasurements,
        reporter: ProgressReporter,
        model_name: str,
        fix_folder: Path | None,
    ) -> None:
        """A suggested command calls the model `model_name`. Any realigned pairs are saved in `fix_folder`."""
        super().__init__(run, reporter)
        self.dataset = run.dataset
        self.model_name = model_name
        self.fix_folder = fix_folder

    @property
    def verdict(self) -> Message:
        if forgotten not in self.fitting_causes:
            return super().verdict
        return Message(
            "This run has forgotten its language: {state}. {baseline}",
            state=self.state,
            baseline=self._describe_baseline(),
        )

    @property
    def ranking_key(self) -> tuple[float, ...]:
        """Runs rank by health, then by not having forgotten their language, and then by their validation chrF."""
        return self.healthy, forgotten not in self.fitting_causes, self.run.validation_chrf

    def suspect_examples(self) -> list[ExampleRow]:
        """Return the training pairs whose two sides agree least, by the model's pointwise mutual information."""
        if self.run.validation_chrf <= MIN_CHRF_TO_JUDGE_PAIRS:
            return []
        pairs = self.dataset.training
        suspects = find_suspect_pairs(self.run.translator, pairs)[:MAX_SUSPECT_EXAMPLES]
        return [
            self.dataset.describe_pair(pairs[suspect.position]) | {"agreement": suspect.agreement}
            for suspect in suspects
        ]

    def gradient_check_sample(self) -> tuple[Model, Batch]:
        """Return the network and a batch on which to check the derivatives of a user's own operations."""
        return self.run.translator.model, _random_batch(self.run.translator)

    def is_cheap(self, remedy: Remedy) -> bool:
        """Return whether a trial should be run without being asked: it must be quick, and must be a fair test."""
        if self.settings.init_from and not self.run.origin:  # The model that it was fine-tuned from is gone.
            return False  # A trial would start from other weights, and so say nothing of the remedy.
        return super().is_cheap(remedy)

    def retrain(self, remedy: Remedy) -> "TranslatorPatient":
        """Train in a scratch folder, and keep the model in memory."""
        settings, user_ops = self.apply_remedy(remedy)
        device = self.run.device.name
        sources = self._realign_sources() if remedy.get("realigned") else self.run.sources
        with TemporaryDirectory() as scratch:
            outcome = train_translator(
                sources, scratch, settings, device=device, ops=user_ops, reporter=self.reporter
            )
            outcome.pass_signal_on()  # If Ctrl-C stopped the training, it stops the doctor too.
            translator = Translator.load(scratch, device=device, ops=user_ops)
        dataset = read_dataset(sources, say_nothing) if remedy.get("realigned") else self.dataset
        run = TranslatorMeasurements(translator, sources, dataset)
        return TranslatorPatient(run, self.reporter, self.model_name, self.fix_folder)

    def judge_trial(
        self, cause: Cause, suspicion: Suspicion, after: "TranslatorPatient"
    ) -> tuple[bool, float]:
        """Return whether the retrained patient `after` confirms the cause, and its gain in validation chrF.

        The cause must be gone and the score must improve, since a cause can vanish from a run that is as bad as ever. A
        gain of over twice the clear one confirms the cause by itself.
        """
        gain = after.run.validation_chrf - self.run.validation_chrf
        is_gone = cause not in after.fitting_causes
        if cause is forgotten:  # The validation pairs do not test what was forgotten, so the gain is ignored.
            return is_gone, gain
        is_better = gain > CLEAR_GAIN_CHRF or (after.healthy and not self.healthy)
        is_far_better = gain > 2 * CLEAR_GAIN_CHRF
        return (is_gone and is_better) or is_far_better, gain

    def command(self, remedy: Remedy, folder: str) -> str:
        """Return the command that retrains with this remedy into `folder`."""
        if remedy.get("realigned"):  # No flag of `train` realigns a corpus, so `doctor --fix` must.
            return command_line("doctor", "-m", self.model_name, *self.user_ops.to_flags(), "--fix", folder)
        return super().command(remedy, folder)

    def save(self, folder: Path) -> None:
        storage.save(folder, self.run.translator.trained)

    def _detect_causes(self) -> dict[Cause, Suspicion]:
        return detect_causes(self.run)

    def _describe_baseline(self) -> Message:
        if not self.dataset.has_holdout:
            return Message("So nothing shows that it can translate anything else.")
        return Message(
            "Copying the translation of the most similar training sentence scores {chrf:.0f}.",
            chrf=self.run.baseline_chrf,
        )

    def _flops_per_token(self, remedy: Remedy) -> float:
        if remedy.get("init_from"):  # The trial would fine-tune that model, which has its own shape.
            return flops_per_token(open_model(remedy["init_from"]).model.shape)
        return flops_per_token(self.run.translator.model.shape)

    def _data_flags(self) -> list[str] | None:
        """Return the words that give a `train` command this corpus, or None if the pairs came from Python."""
        sources = self.run.sources
        return None if sources.pairs else sources.flags()

    def _realign_sources(self) -> PairSources:
        """Replace the main corpus by its realigned pairs: in a file if there is a folder for one, or in memory."""
        pairs = realign(self.run.raw_pairs, self.run.aligned_spans)
        in_memory = replace(
            self.run.sources,
            corpus=[],
            pairs=pairs,
            columns=None,
            encoding=None,
            source=self.dataset.source_language,
            target=self.dataset.target_language,
        )
        if not self.fix_folder:
            return in_memory
        path = self.fix_folder / REALIGNED_FILE
        write_pairs(Corpus(name="", location=[], pairs=pairs), path)
        return replace(in_memory, corpus=[str(path)], pairs=None)


def admit(
    translator: Translator,
    data: Any = None,
    model_name: str = "MODEL",
    fix_folder: Path | None = None,
    reporter: ProgressReporter | None = None,
) -> TranslatorPatient:
    """Make a patient of a translator, with the corpus that it was trained on.

    `data` holds its pairs, or says where they are now. A suggested command calls the model `model_name`. Any realigned
    pairs are saved in `fix_folder`, and `reporter` shows the progress of retraining.
    """
    record = translator.description["training"]["data"]
    dataset, is_unchanged = read_recorded_pairs(translator.description, data)
    sources = dataset.sources or PairSources(corpus=[])
    # A model of both directions is turned to that of the corpus.
    translator = translator.towards(dataset.source_language, dataset.target_language, strict=False)
    if not is_unchanged:
        raise InputError(
            Message(
                "{data} is not the corpus that this model was trained on, or has changed since. "
                "{older_reader}Give the original with {--data}, or train again.",
                data=name_data(sources.corpus),
                older_reader=explain_older_reader(record),
            )
        )
    for note in dataset.notes:
        if note not in CREDITS.values():  # A note that credits a downloaded corpus is no warning.
            warnings.warn(note, stacklevel=2)
    if record["valid_sha256"] and not sources.valid:
        # The run had separate validation pairs, which are gone, such as ones given from Python. So it trained on the
        # whole corpus, and the pairs that reading it again has held out are training pairs too.
        dataset = _without_holdout(dataset)
    run = TranslatorMeasurements(translator, sources, dataset)
    return TranslatorPatient(run, reporter or ProgressReporter(), model_name, fix_folder)


def _without_holdout(dataset: PairDataset) -> PairDataset:
    """Count every pair as a training pair, and let the first ones stand in for validation pairs."""
    pairs = list(dataset.training)
    if dataset.has_holdout:
        pairs += dataset.validation
    return replace(dataset, training=pairs, validation=pairs[:MAX_STAND_IN_VALIDATION_PAIRS])


def examine_without_data(translator: Translator, language: Language) -> Diagnosis:
    """Diagnose a translator that comes without its corpus, from one batch and its saved validation scores."""
    validations = translator.description.get("validations", [])
    remarks = []
    if validations:
        remarks.append(
            Message(
                "Its run recorded a validation chrF of {chrf:.0f}.",
                chrf=max(scores["chrf"] for scores in validations),
            )
        )
    diagnosis = diagnose_on_batch(
        translator.model,
        _random_batch(translator),
        translator.device.user_ops,
        language,
        remarks,
        data_noun=in_context("kind of data", "pairs"),
    )
    if diagnosis.healthy and validations:
        return replace(diagnosis, exhibits=[translator.curves()])
    return diagnosis


def _random_batch(translator: Translator) -> PairBatch:
    """Make a batch of two short pairs. Any tokens will do for checking derivatives."""
    random = np.random.default_rng(0)

    def sentence(tokenizer: Tokenizer, length: int) -> list[int]:
        return [*random.integers(len(tokenizer), size=length).tolist(), tokenizer.end]

    sources = [sentence(translator.source_tokenizer, length) for length in (3, 2)]
    targets = [sentence(translator.target_tokenizer, length) for length in (2, 3)]
    return PairBatch.of(sources, targets, translator.target_tokenizer.start)
