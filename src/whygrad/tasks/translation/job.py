"""A translator's part in a run: its steps, its validation, and what it keeps."""

import math
from collections.abc import Generator
from dataclasses import replace
from typing import Any
from warnings import catch_warnings

import numpy as np

from whygrad.backends.devices import Device
from whygrad.core.arrays import to_numpy
from whygrad.files import folder as store
from whygrad.localize.quality_estimation import calibrated
from whygrad.tasks.translation import sizing, storage
from whygrad.tasks.translation.back_translation import BackTranslation
from whygrad.tasks.translation.batches import Tokenized
from whygrad.tasks.translation.dataset import Dataset
from whygrad.tasks.translation.defaults import Hyperparameters
from whygrad.tasks.translation.directions import turned
from whygrad.tasks.translation.evaluate import loss_per_token
from whygrad.tasks.translation.fine_tuning_report import Adapting
from whygrad.tasks.translation.metrics import Judge
from whygrad.tasks.translation.rehearsal import Rehearsal
from whygrad.tasks.translation.storage import TranslationModel, TranslatorConfig
from whygrad.tasks.translation.synthetic_pairs import Maker, Supply
from whygrad.tasks.translation.translator import Translator
from whygrad.text.folding import in_script
from whygrad.training.data_parallel import Team
from whygrad.training.run import TrainerTask, Validation
from whygrad.training.step import Step, Trainer

CALIBRATED_ON = 500  # validation pairs
FIRST = "started from"  # in a checkpoint


class TranslationTask(TrainerTask):
    score = "chrf"

    def __init__(
        self,
        trained: TranslationModel,
        plan: Hyperparameters,
        data: Tokenized,
        dataset: Dataset,
        device: Device,
        team: Team,
        mono: list[str],
        first: np.ndarray | None,
        adapting: Adapting | None,
    ) -> None:
        """`mono` is text to translate backwards, and `first` are the weights that a fine-tuned model started from."""
        self.first, self.adapting, self.share = first, adapting, 1.0
        self.trained, self.plan, self.data, self.device = trained, plan, data, device
        self.patience = plan.patience
        if sizing.is_large(dataset.training):
            # Late in such a run, chrF wavers by more than it gains, while the loss still falls steadily.
            self.score = "loss"
        self.worst_loss = 2 * math.log(len(trained.target_tokenizer))  # twice a guess's
        validation, self.is_held_out = dataset.validation, dataset.is_validated
        self.pairs = validation[:: math.ceil(len(validation) / plan.checked_pairs)]
        self.judge = Judge([in_script(target, trained.usage.script) for _, target in self.pairs])
        self.parameters = trained.model.parameters
        trained.model.smoothing = plan.smoothing
        device.place(trained.model.parameters)
        self.trainer = Trainer(trained.model, plan.recipe, device.training_ops(plan.float32), team)
        self.keep()  # On resuming, the folder's model is the best so far.
        makers: list[Maker] = []
        if mono:
            makers.append(
                BackTranslation(
                    mono,
                    lambda: self._translator(
                        turned(self.trained.with_weights(to_numpy(self.parameters.flat)))
                    ),
                    plan.recipe.seed,
                )
            )
        if plan.rehearses and first is not None:
            old = self.trained.with_weights(first)
            makers.append(
                Rehearsal(self._translator(old), self._translator(turned(old)) if old.usage.reverse else None)
            )
        tokens = plan.made_tokens // max(1, len(makers))
        self.supplies = [Supply(maker, tokens, plan.recipe.seed, team.ranks) for maker in makers if tokens]

    def steps(self) -> Generator[Step, None, None]:
        plan, trainer = self.plan, self.trainer
        batches = self.data.batches(plan.batch_tokens, plan.recipe.seed, trainer.steps, **plan.variety)
        for supply in self.supplies:
            batches = supply.added_to(batches, lambda: plan.budget.progress(trainer.steps, trainer.seconds))
        is_shared = self.trained.model.shape.shared_embedding
        batches = self.data.with_candidates(
            batches, plan.negatives, is_shared, plan.recipe.seed, trainer.steps
        )
        return trainer.train(batches, plan.budget)

    def validate(self) -> Validation | None:
        """A model that has both directions is judged by its first."""
        if self.adapting and self.plan.rehearses:
            self.share = self.adapting.safe_share(lambda share: self._translator(self._snapshot(share)))
        trained = self._snapshot(self.share)
        translator = self._translator(
            trained._replace(usage=replace(trained.usage, calibration=TranslatorConfig().calibration))
        )
        sources = [source for source, _ in self.pairs]
        with np.errstate(all="ignore"), catch_warnings(action="ignore"):
            if not math.isfinite(loss := loss_per_token(translator, self.pairs)):
                return None
            assessed = translator.assess(sources, beam=1)
        translations, usage = [one.text for one in assessed], translator.usage
        if self.is_held_out:
            some = slice(None, None, math.ceil(len(assessed) / CALIBRATED_ON))
            scores = map(self.judge.sentence_chrf, translations[some], self.judge.references[some])
            fitted = calibrated([one.confidence for one in assessed[some]], [s / 100 for s in scores])
            usage = replace(
                usage,
                calibration=fitted,
                reverse=usage.reverse and replace(usage.reverse, calibration=fitted),
            )
        self.trained = self.trained._replace(usage=usage)
        judged = self.judge(translations)
        return Validation(
            {"loss": loss, "bleu": judged.bleu, "chrf": judged.chrf, "exact": judged.exact},
            f"validation loss {loss:.3f}, BLEU {judged.bleu:.1f}, chrF {judged.chrf:.1f}",
            list(zip(sources, translations, strict=True))[:: max(1, len(sources) // 2)][:2],
        )

    def keep(self) -> None:
        self.best = self._snapshot(self.share)

    def packed(self) -> store.Stored:
        return storage.pack(self.best)

    def state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        arrays, note = super().state()
        arrays |= {f"made.{n}": supply.state() for n, supply in enumerate(self.supplies)}
        return arrays | ({} if self.first is None else {FIRST: self.first}), note

    def restore(self, arrays: dict[str, np.ndarray], note: dict[str, Any], steps: int) -> None:
        super().restore(arrays, note, steps)
        for n, supply in enumerate(self.supplies):
            supply.restore(arrays[f"made.{n}"])

    def _translator(self, trained: TranslationModel) -> Translator:
        return Translator(*trained, device=self.device, threads=self.trainer.team.threads)

    def _snapshot(self, share: float) -> TranslationModel:
        """With that share of what fine-tuning has changed."""
        weights = to_numpy(self.trainer.result).copy()
        if share < 1 and self.first is not None:
            weights += (1 - share) * (self.first - weights)
        return self.trained.with_weights(weights)
