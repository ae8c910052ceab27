"""This module holds the rule that fits a translator's recipe to its corpus and to the time given.

docs/training.md states the rule in words, and docs/results.md has the comparisons behind it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from whygrad.layers.architecture import Architecture
from whygrad.tasks.translation.batches import Tokenized
from whygrad.tasks.translation.presets import preset_of
from whygrad.tasks.translation.settings import Settings
from whygrad.tasks.translation.sizing import LARGE_CORPUS_PAIRS, TOKENS_PER_STEP
from whygrad.training.recipe import Budget, Recipe
from whygrad.training.settings import MINUTES

RATES = {"muon": 0.005, "adam": 0.003, "sgd": 0.5}  # at width 128, with the norm first
SMALL_CORPUS_PAIRS = 20_000
# These are the shares of a step's tokens that the model makes itself.
BACK_TRANSLATED_SHARE = 0.6
REHEARSED_SHARE = 0.5
COST_OF_MAKING = 1.6  # A token that the model makes itself costs so many of the corpus.
KEEPING_RATE = 0.0006  # Above this rate of AdamW's, rehearsal cannot keep up.
# A handful of pairs is meant to be learned by heart, which takes so little change that the rest can be kept.
HANDFUL_PAIRS = 50
HANDFUL_REHEARSED_SHARE = 0.85
HANDFUL_STEPS = 150
HANDFUL_RATE_DIVISOR = 3
MIN_BATCH_TOKENS = 256
MIN_RUN_TOKENS = 50_000
MIN_SAMPLED_VOCABULARY = 8000  # Of fewer tokens, a batch's own are so many that sampled softmax saves little.
NEGATIVES = 500
TABLE_DECAY = 0.05
HEAVY_DROPOUT = 0.25
FINAL_DROPOUT = 0.15


@dataclass(frozen=True)
class Hyperparameters:
    recipe: Recipe
    budget: Budget
    batch_tokens: int
    smoothing: float
    checked_pairs: int  # how many validation pairs are translated at each tenth of the run
    patience: int | None  # stop after so many validations in a row that bring no gain
    float32: bool = False
    sampling: float = 0.0  # the share of merged pieces that each epoch splits
    splits_targets: bool = True  # or only the sources
    joining: float = 0.0  # the chance that a pair is joined to the next
    made_tokens: int = 0  # in each step besides `batch_tokens`, of pairs that the model makes itself
    rehearses: bool = False  # whether some of those are its own old translations
    negatives: int = 0  # tokens that sampled softmax draws for each step; with 0, every token is scored

    @property
    def variety(self) -> dict[str, Any]:
        return {"sampling": self.sampling, "joining": self.joining, "splits_targets": self.splits_targets}


def choose_hyperparameters(
    settings: Settings,
    shape: Architecture,
    data: Tokenized,
    speed: Callable[[], float],
    rehearses: bool = False,
) -> Hyperparameters:
    """Choose whatever the user has left open.

    `speed` measures target tokens a second. A run of so many steps or epochs does not depend on it.
    """
    return _Rule(settings, shape, data, speed, rehearses).hyperparameters()


def choose_negatives(settings: Settings, shape: Architecture, data: Tokenized) -> int:
    """A large corpus brings a large vocabulary, whose output layer would take most of each step."""
    is_worthwhile = _is_large(settings, data) and shape.target_vocabulary >= MIN_SAMPLED_VOCABULARY
    return NEGATIVES if is_worthwhile and not settings.float32 else 0


class _Rule:
    """Its counts are of the corpus's target tokens. Those that the model makes itself come on top."""

    def __init__(
        self,
        settings: Settings,
        shape: Architecture,
        data: Tokenized,
        speed: Callable[[], float],
        rehearses: bool,
    ) -> None:
        self.settings = settings
        self.shape = shape
        self.data = data
        self.rehearses = rehearses
        self.seed = settings.seed or 0
        self.seconds = 60 * (settings.minutes or MINUTES)
        self.corpus_tokens = int(data.target.lengths[data.usable].sum())
        self.enough_tokens = (10 if settings.init_from else 100) * self.corpus_tokens
        self.is_handful = rehearses and _count_pairs(settings, data) < HANDFUL_PAIRS and not settings.mono
        self.made_share = self._made_share()
        self.given_batch = settings.batch_tokens and math.ceil(settings.batch_tokens * (1 - self.made_share))
        self.run_tokens = self._run_tokens(speed)
        self.batch_tokens = self.given_batch or self._batch_tokens()
        self.dropout = self._dropout()
        self.sampling = self._sampling()
        is_small = _count_pairs(settings, data) < SMALL_CORPUS_PAIRS
        self.has_few_pairs = is_small and bool(self.sampling) and not settings.init_from

    def hyperparameters(self) -> Hyperparameters:
        settings = self.settings
        is_by_clock = not (settings.steps or settings.epochs)
        # T5 learned without smoothing, and would have to unlearn much.
        smoothing = 0.0 if self.shape.distances else preset_of(settings).smoothing
        return Hyperparameters(
            recipe=self._recipe(),
            budget=self._budget(),
            batch_tokens=self.batch_tokens,
            smoothing=smoothing,
            checked_pairs=self._checked_pairs(),
            patience=4 if is_by_clock else None,
            float32=bool(settings.float32),
            sampling=self.sampling,
            splits_targets=not self.has_few_pairs,
            joining=0.5 if self.has_few_pairs else 0.0,
            made_tokens=self._made_tokens(),
            rehearses=self.rehearses,
            negatives=choose_negatives(settings, self.shape, self.data),
        )

    def _made_share(self) -> float:
        if self.settings.mono:
            return BACK_TRANSLATED_SHARE
        if self.is_handful:
            return HANDFUL_REHEARSED_SHARE * min(1, 256 / self.shape.width)
        if self.rehearses:  # A wide model has room for both old and new, and its translations are dear.
            return REHEARSED_SHARE * min(1, 192 / self.shape.width)
        return 0.0

    def _made_tokens(self) -> int:
        if self.settings.batch_tokens and self.given_batch:
            return self.settings.batch_tokens - self.given_batch
        return round(self.batch_tokens * self.made_share / (1 - self.made_share))

    def _run_tokens(self, speed: Callable[[], float]) -> int:
        """Estimate how many tokens the whole run will see."""
        settings = self.settings
        if settings.steps:
            usual_batch = min(TOKENS_PER_STEP, max(MIN_BATCH_TOKENS, self.corpus_tokens // 8))
            return settings.steps * (self.given_batch or usual_batch)
        if settings.epochs:
            return settings.epochs * self.corpus_tokens
        own_share = 1 - self.made_share
        cost = own_share + COST_OF_MAKING * self.made_share
        affordable = max(1, round(self.seconds * speed() * own_share / cost))
        if settings.minutes:
            return affordable
        if self.is_handful:
            return min(affordable, HANDFUL_STEPS * self._handful_batch_tokens())
        return min(affordable, max(self.enough_tokens, MIN_RUN_TOKENS))

    def _handful_batch_tokens(self) -> int:
        return min(self.corpus_tokens, MIN_BATCH_TOKENS)

    def _batch_tokens(self) -> int:
        if self.is_handful:
            return self._handful_batch_tokens()
        if self.settings.steps:
            return max(MIN_BATCH_TOKENS, self.run_tokens // self.settings.steps)
        return max(MIN_BATCH_TOKENS, min(round(math.sqrt(self.run_tokens)), self.corpus_tokens // 8))

    def _dropout(self) -> float:
        if self.settings.dropout is not None:
            return self.settings.dropout
        return 0.0 if self.is_handful else self._dropout_for_epochs()

    def _dropout_for_epochs(self) -> float:
        epochs = self.run_tokens / self.corpus_tokens
        return _clipped(0.07 * math.log2(epochs / 3), 0, 0.3)

    def _sampling(self) -> float:
        """Splitting pieces pays only over many epochs. A list of single words is read letter by letter as it is."""
        if not self.data.source.halves.any():
            return 0.0
        return _clipped(min(self.dropout, self._dropout_for_epochs()) - 0.15, 0, 0.1)

    def _fade(self) -> float:
        """Heavy dropout keeps a long run from learning by heart. Kept to the end, it also holds the run back."""
        if self.has_few_pairs:
            return 0.8
        is_ours = self.settings.dropout is None
        if is_ours and self.sampling and self.dropout > HEAVY_DROPOUT:
            return round(1 - FINAL_DROPOUT / self.dropout, 2)
        return 0.0

    def _budget(self) -> Budget:
        settings = self.settings
        if settings.steps:
            return Budget(settings.steps)
        if settings.epochs:
            splits_targets = not self.has_few_pairs
            epochs = self.data.epochs(
                self.batch_tokens, self.seed, self.sampling, splits_targets=splits_targets
            )
            return Budget(sum(len(batches) for _, batches in islice(epochs, settings.epochs)))
        # With no limit given, a small corpus need not take the whole ten minutes.
        if not settings.minutes and self.run_tokens >= self.enough_tokens:
            return Budget(math.ceil(self.run_tokens / self.batch_tokens), self.seconds)
        return Budget(None, self.seconds)

    def _checked_pairs(self) -> int:
        """Validation may cost a few hundredths of the run."""
        if self.is_handful:
            return HANDFUL_PAIRS
        tokens_per_pair = self.corpus_tokens / len(self.data.usable)
        return int(np.clip(self.run_tokens / 300 / tokens_per_pair, 20, 1000))

    def _recipe(self) -> Recipe:
        settings = self.settings
        optimizer: Any = settings.optimizer or (
            "adam" if settings.init_from else preset_of(settings).optimizer
        )
        weight_decay = self._weight_decay(optimizer)
        # In a large vocabulary, most tokens are met once in many steps. Their vectors, and AdamW's memory of the size
        # of their gradients, must last from one time to the next.
        has_rare_tokens = _is_large(settings, self.data) and optimizer == "muon"
        return Recipe(
            optimizer,
            settings.lr or self._rate(optimizer),
            warmup=0.05 if optimizer == "muon" else 0.15,
            cooldown=0.7,
            weight_decay=weight_decay,
            clip=1.0,
            average=0.03,
            dropout=self.dropout,
            betas=(0.9, 0.999 if has_rare_tokens else 0.98),
            seed=self.seed,
            fade=self._fade(),
            table_decay=min(TABLE_DECAY, weight_decay) if has_rare_tokens else None,
        )

    def _rate(self, optimizer: str) -> float:
        rate = usual_rate(optimizer, self.shape, bool(self.settings.init_from))
        if self.rehearses and optimizer == "adam":
            rate = min(rate, KEEPING_RATE)
        if self.is_handful:
            rate = float(f"{rate / HANDFUL_RATE_DIVISOR:.2g}")
        return rate

    def _weight_decay(self, optimizer: str) -> float:
        if self.settings.weight_decay is not None:
            return self.settings.weight_decay
        if self.settings.init_from or optimizer == "sgd":
            return 0.0
        if optimizer == "adam":
            return 0.1
        steps = self.run_tokens / self.batch_tokens
        return _clipped(
            20 / math.sqrt(steps), 0.1, 0.5
        )  # Decay compounds, so a longer run needs less in each step.


def usual_rate(optimizer: str, shape: Architecture, fine_tuning: bool) -> float:
    rate = RATES[optimizer] * math.sqrt(128 / shape.width)
    if shape.norm == "after" or fine_tuning:  # The first is touchier; the second has something to lose.
        rate /= 3 if shape.width <= 128 else 6
    return float(f"{rate * (3 if shape.distances else 1):.2g}")  # T5's weights are several times as large.


def flops_per_token(shape: Architecture) -> float:
    """Count the matrix products' arithmetic, forward and backward, for one target token and one source token."""
    square = shape.width**2
    feed_forward = 2 * shape.width * shape.ffn
    attention = (4 if shape.output_projection else 3) * square
    source = shape.encoder_layers * (attention + feed_forward) + shape.decoder_layers * 2 * square
    target = (
        shape.decoder_layers * (2 * attention - 2 * square + feed_forward)
        + shape.target_vocabulary * shape.width
    )
    return 6 * (source + target)


def _count_pairs(settings: Settings, data: Tokenized) -> float:
    """A model of both directions has each pair twice."""
    return len(data.usable) / (2 if settings.turns else 1)


def _is_large(settings: Settings, data: Tokenized) -> bool:
    return _count_pairs(settings, data) >= LARGE_CORPUS_PAIRS


def _clipped(value: float, least: float, most: float) -> float:
    return round(float(np.clip(value, least, most)), 2)
