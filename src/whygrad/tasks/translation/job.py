"""This module holds a translator's part in a training run: its batches, its validation, and the weights it keeps.

The training loop drives a *job* by calling its public methods, some of which are in `SequenceJob`. A *bundle* is the
network with its tokenizers and its config, and the *plan* holds the run's hyperparameters. The *context* holds the
device and the processes of the run.

*Synthetic* pairs are made by a model during the run: by back-translation, or for *rehearsal*. In rehearsal, the model
from before fine-tuning (its *initial weights*) translates random text, and training on that prevents forgetting
(rehearsal.py). At the end, the fine-tuned model is compared with the initial one (fine_tuning_report.py).
"""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from warnings import catch_warnings

import numpy as np

from whygrad.core.arrays import to_numpy
from whygrad.localize.quality_estimation import fit_calibration
from whygrad.messages import SENTENCE_SPACE, Message, join
from whygrad.models.pairs import PairBatch
from whygrad.tasks.sequence.job import SequenceJob
from whygrad.tasks.translation import sizing, storage
from whygrad.tasks.translation.back_translation import BackTranslation
from whygrad.tasks.translation.batches import Augmentation, TokenizedCorpus
from whygrad.tasks.translation.dataset import PairDataset
from whygrad.tasks.translation.decoder import Decoder
from whygrad.tasks.translation.directions import reverse_direction
from whygrad.tasks.translation.evaluate import loss_per_token
from whygrad.tasks.translation.fine_tuning_report import FineTuningEvaluation
from whygrad.tasks.translation.metrics import TranslationScorer
from whygrad.tasks.translation.plan import TranslationPlan
from whygrad.tasks.translation.rehearsal import Rehearsal
from whygrad.tasks.translation.storage import TranslationModel, TranslatorConfig
from whygrad.tasks.translation.synthetic_pairs import PairGenerator, SyntheticPairBuffer
from whygrad.tasks.translation.translator import Translator
from whygrad.text.folding import convert_script
from whygrad.training.context import TrainingContext
from whygrad.training.history import FINAL_ENDINGS, RunOutcome
from whygrad.training.job import Sample, Validation

MAX_CALIBRATION_PAIRS = 500
SHOWN_SAMPLES = 2  # translations that the user sees at each validation
# The comparison before and after fine-tuning translates this multiple of the pairs that a validation translates, within
# the two bounds below.
COMPARED_PER_CHECKED_PAIR = 3
MIN_COMPARED_SENTENCES = 50
MAX_COMPARED_SENTENCES = 300
# These are the stored names of a checkpoint's arrays.
INITIAL_WEIGHTS_KEY = "started from"
SYNTHETIC_PAIRS_KEY = "made.{number}"


class TranslationJob(SequenceJob[TranslationModel, TranslationPlan]):
    """This trains a translator on `corpus`, which is the dataset's training pairs in the model's tokens.

    `monolingual` are sentences for back-translation. `initial_weights` are given only for fine-tuning.
    """

    store = storage.STORE

    def __init__(
        self,
        bundle: TranslationModel,
        plan: TranslationPlan,
        context: TrainingContext,
        corpus: TokenizedCorpus,
        dataset: PairDataset,
        monolingual: Sequence[str] = (),
        initial_weights: np.ndarray | None = None,
    ) -> None:
        max_rows = context.device.max_rows_per_pass(bundle.model.shape.width)
        super().__init__(bundle, plan, context, len(bundle.target_tokenizer), max_rows)
        bundle.model.smoothing = plan.smoothing
        self.corpus = corpus
        # This score chooses the best weights. Late in a run on a large corpus, the noise in chrF is greater than its
        # gains, while the loss still falls steadily.
        self.metric = "loss" if sizing.is_large(dataset.training) else "chrf"
        self.is_held_out = dataset.has_holdout
        # Each validation translates at most `checked_pairs`, which are evenly spaced.
        stride = math.ceil(len(dataset.validation) / plan.checked_pairs)
        self.validation_pairs = dataset.validation[::stride]
        # Chinese references are put into the script, simplified or traditional, that the model writes.
        self.scorer = TranslationScorer(
            [convert_script(target, bundle.config.script) for _, target in self.validation_pairs]
        )

        self.initial_weights = initial_weights
        # The saved weights lie this share of the way from the initial weights to the fine-tuned ones.
        self.kept_share = 1.0
        started = time.monotonic()
        self.fine_tuning_evaluation = self._evaluate_initial_model(dataset)
        # Leave time for the final evaluation, which takes as long as the initial one.
        self.closing_seconds += time.monotonic() - started
        self.synthetic_buffers = self._make_synthetic_buffers(monolingual)

    def _evaluate_initial_model(self, dataset: PairDataset) -> FineTuningEvaluation | None:
        """Translate some sentences with the model from before fine-tuning. Only the main process reports on that."""
        if self.initial_weights is None or not self.context.process_group.is_main:
            return None
        original = self._make_translator(self.bundle.with_weights(self.initial_weights))
        wanted = COMPARED_PER_CHECKED_PAIR * self.plan.checked_pairs
        max_sentences = int(np.clip(wanted, MIN_COMPARED_SENTENCES, MAX_COMPARED_SENTENCES))
        return FineTuningEvaluation(original, dataset, max_sentences)

    def _make_synthetic_buffers(self, monolingual: Sequence[str]) -> list[SyntheticPairBuffer]:
        """Divide the plan's synthetic tokens equally between back-translation and rehearsal, where the run has them."""
        seed = self.plan.recipe.seed
        generators: list[PairGenerator] = []
        if monolingual:
            generators.append(BackTranslation(monolingual, self._make_backward_decoder, seed))
        if self.plan.rehearses and self.initial_weights is not None:
            original = self.bundle.with_weights(self.initial_weights)
            forward = self._make_decoder(original)
            backward = self._make_decoder(reverse_direction(original)) if original.config.reverse else None
            generators.append(Rehearsal(forward, backward))
        synthetic_tokens_per_step = self.plan.made_tokens
        tokens_each = synthetic_tokens_per_step // max(1, len(generators))
        if tokens_each == 0:
            return []
        return [
            SyntheticPairBuffer(generator, tokens_each, seed, self.context.process_group)
            for generator in generators
        ]

    def batches(self, first_step: int) -> Iterator[PairBatch]:
        """Yield the corpus's batches, with any synthetic pairs, and any candidates for sampled softmax."""
        plan = self.plan
        seed = plan.recipe.seed
        augmentation = Augmentation(plan.sampling, plan.splits_targets, plan.joining)
        batches = self.corpus.batches(plan.batch_tokens, seed, first_step, augmentation)
        for buffer in self.synthetic_buffers:
            batches = buffer.add_to(batches, self._progress)
        is_shared = self.bundle.model.shape.shared_embedding
        return self.corpus.add_candidates(batches, plan.negatives, is_shared, seed, first_step)

    def token_ids(self) -> list[np.ndarray]:
        return [self.corpus.source.ids, self.corpus.target.ids]

    def describe_model(self) -> Message:
        shape = self.bundle.model.shape
        return Message(
            "{parameters:,} parameters: width {width}, {encoder_layers}+{decoder_layers} layers, "
            "{source_vocabulary:,} and {target_vocabulary:,} tokens.",
            parameters=self.parameters.size,
            width=shape.width,
            encoder_layers=shape.encoder_layers,
            decoder_layers=shape.decoder_layers,
            source_vocabulary=shape.source_vocabulary,
            target_vocabulary=shape.target_vocabulary,
        )

    def describe_plan(self) -> Message:
        if not self.plan.rehearses:
            return super().describe_plan()
        rehearsal = Message("Some of those rehearse what it knew, unless you give {--forget}.")
        return join([super().describe_plan(), rehearsal], SENTENCE_SPACE)

    def validate(self) -> Validation | None:
        """Score the weights that `keep` would keep, or return None if their loss is not finite.

        This also updates `kept_share`, and the calibration in the bundle's config. A model that has both directions is
        scored in the first only.
        """
        if self.fine_tuning_evaluation and self.plan.rehearses:
            # Move the weights part of the way back to the initial ones, if general text has suffered.
            self.kept_share = self.fine_tuning_evaluation.choose_kept_share(
                lambda share: self._make_translator(self._snapshot(share))
            )
        snapshot = self._snapshot(self.kept_share)
        # A translation's *confidence* estimates its quality, and the *calibration* is a scale and an offset for it. A
        # new calibration is fitted below to the raw confidences, so the translator gets the default, the identity.
        uncalibrated = replace(snapshot.config, calibration=TranslatorConfig().calibration)
        translator = self._make_translator(snapshot._replace(config=uncalibrated))
        sources = [source for source, _ in self.validation_pairs]
        with np.errstate(all="ignore"), catch_warnings(action="ignore"):
            loss = loss_per_token(translator, self.validation_pairs)
            if not math.isfinite(loss):
                return None
            results = translator.assess(sources, beam=1)
        translations = [result.text for result in results]

        config = translator.config
        if self.is_held_out:  # On pairs that were trained on, the confidence would be fitted too high.
            config = self._calibrate(config, translations, [result.confidence for result in results])
        self.bundle = self.bundle._replace(config=config)
        return self._summarise_validation(loss, sources, translations)

    def _calibrate(
        self, config: TranslatorConfig, translations: list[str], confidences: Sequence[float]
    ) -> TranslatorConfig:
        """Fit the confidence, of both directions, so that it predicts a validation sentence's chrF."""
        chosen = range(0, len(translations), math.ceil(len(translations) / MAX_CALIBRATION_PAIRS))
        # chrF runs from 0 to 100, and a confidence from 0 to 1.
        qualities = [
            self.scorer.sentence_chrf(translations[n], self.scorer.references[n]) / 100 for n in chosen
        ]
        calibration = fit_calibration([confidences[n] for n in chosen], qualities)
        reverse = replace(config.reverse, calibration=calibration) if config.reverse else None
        return replace(config, calibration=calibration, reverse=reverse)

    def _summarise_validation(self, loss: float, sources: list[str], translations: list[str]) -> Validation:
        scores = self.scorer(translations)
        summary = Message(
            "validation loss {loss:.3f}, BLEU {bleu:.1f}, chrF {chrf:.1f}",
            loss=loss,
            bleu=scores.bleu,
            chrf=scores.chrf,
        )
        stride = max(1, len(sources) // SHOWN_SAMPLES)
        sample_indices = range(0, len(sources), stride)[:SHOWN_SAMPLES]
        samples = [Sample(sources[n], translations[n]) for n in sample_indices]
        figures = {"loss": loss, "bleu": scores.bleu, "chrf": scores.chrf, "exact": scores.exact}
        return Validation(figures, summary, samples)

    def keep(self) -> None:
        """Make a copy of the current weights, moved back towards the initial ones by `kept_share`, the best model."""
        self.best = self._snapshot(self.kept_share)

    def conclude(self, outcome: RunOutcome) -> RunOutcome:
        """Report what fine-tuning has done, unless the run diverged, or was interrupted and can be resumed."""
        if not self.fine_tuning_evaluation or outcome.ended not in FINAL_ENDINGS:
            return outcome
        report = self.fine_tuning_evaluation.report(self._make_translator(self.best))
        self.context.reporter.say(report.message)
        return replace(outcome, adaptation=report.figures)

    def state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Return a checkpoint's arrays and its JSON note, with the unused synthetic pairs and any initial weights."""
        arrays, note = super().state()
        for number, buffer in enumerate(self.synthetic_buffers):
            arrays[SYNTHETIC_PAIRS_KEY.format(number=number)] = buffer.state()
        if self.initial_weights is not None:
            arrays[INITIAL_WEIGHTS_KEY] = self.initial_weights
        return arrays, note

    def restore(self, arrays: dict[str, np.ndarray], note: dict[str, Any], steps: int) -> None:
        super().restore(arrays, note, steps)
        for number, buffer in enumerate(self.synthetic_buffers):
            buffer.restore(arrays[SYNTHETIC_PAIRS_KEY.format(number=number)])

    def _progress(self) -> float:
        """Return the share of the run that is done."""
        return self.plan.budget.progress(self.trainer.steps, self.trainer.seconds)

    def _make_translator(self, bundle: TranslationModel) -> Translator:
        return Translator(*bundle, device=self.context.device, threads=self.context.threads)

    def _make_decoder(self, bundle: TranslationModel) -> Decoder:
        return Decoder(*bundle, device=self.context.device, threads=self.context.threads)

    def _make_backward_decoder(self) -> Decoder:
        """Return the other direction of the model that is being trained, with its live weights."""
        live = self.bundle.with_weights(to_numpy(self.parameters.flat))
        return self._make_decoder(reverse_direction(live))

    def _snapshot(self, kept_share: float) -> TranslationModel:
        """Return a copy of the model, with only this share of what fine-tuning has changed in its weights."""
        weights = self.copy_weights()
        if kept_share < 1 and self.initial_weights is not None:
            weights += (1 - kept_share) * (self.initial_weights - weights)
        return self.bundle.with_weights(weights)
