"""This module chooses the *plan* of a translator's run, all its hyperparameters, from the corpus and the time given.

Each method of `Planner` chooses one thing that the user has left open. *Synthetic* pairs are those that the model makes
itself as it trains: by back-translation (--mono), or for *rehearsal*, in which a fine-tuned model also trains on its
own earlier translations so as not to forget. *Sampling* is subword sampling, which splits some tokens at random.
`Traits` are what a family of published models needs done differently. docs/training.md states the rules in words, and
docs/results.md has the experiments behind the numbers.
"""

import math
from collections.abc import Callable
from itertools import islice

import numpy as np

from whygrad.layers.architecture import Architecture
from whygrad.pretrained.traits import Traits
from whygrad.tasks.sequence import defaults as shared
from whygrad.tasks.translation.batches import Augmentation, TokenizedCorpus
from whygrad.tasks.translation.plan import TranslationPlan
from whygrad.tasks.translation.presets import choose_preset
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.sizing import LARGE_CORPUS_PAIRS, TOKENS_PER_STEP
from whygrad.training.recipe import Budget, OptimizerName, Recipe

OWN_TRAITS = Traits()  # those of a model that is not from a published family
SMALL_CORPUS_PAIRS = 20_000

# With no limit given, a run ends after so many epochs if they take less than the default time.
ENOUGH_EPOCHS = 100
ENOUGH_FINE_TUNING_EPOCHS = 10
MIN_RUN_TOKENS = 50_000
MIN_BATCH_TOKENS = 256
MIN_BATCHES_PER_EPOCH = 8

# These are the shares of a step's tokens that are synthetic. A model that is wider than a `_SHARE_WIDTH` rehearses
# proportionally less: it has the capacity for both old and new, and its translations take longer to make.
BACK_TRANSLATED_SHARE = 0.6
REHEARSED_SHARE = 0.5
REHEARSED_SHARE_WIDTH = 192
SYNTHETIC_TOKEN_COST = 1.6  # A synthetic token takes as long as so many of the corpus.
MAX_RATE_WITH_REHEARSAL = 0.0006  # Above this learning rate of AdamW's, a model forgets despite rehearsal.

# Fine-tuning on under `HANDFUL_PAIRS` is meant to memorise them. That takes few steps, at a low rate, so with much
# rehearsal the model can keep all else that it knows.
HANDFUL_PAIRS = 50
HANDFUL_REHEARSED_SHARE = 0.85
HANDFUL_REHEARSED_SHARE_WIDTH = 256
HANDFUL_STEPS = 150
HANDFUL_RATE_DIVISOR = 3

EPOCHS_WITHOUT_DROPOUT = 3
DROPOUT_PER_DOUBLING = 0.07  # of the epochs, beyond those
HEAVY_DROPOUT = 0.25  # Dropout above this fades to `FINAL_DROPOUT`.
FINAL_DROPOUT = 0.15
SMALL_CORPUS_FADE = 0.8  # the share of the dropout that is gone by the end of a run on few pairs
DROPOUT_BEFORE_SAMPLING = 0.15  # The share of tokens that are split is the dropout rate less this.
MAX_SAMPLING = 0.1
JOINING_CHANCE = 0.5  # that a short pair is concatenated with the next

MUON_WARMUP_SHARE = 0.05
WARMUP_SHARE = 0.15  # for the other optimisers
GENTLE_RATE_DIVISOR = 3  # of the learning rate, for fine-tuning or a post-norm model
WIDE_GENTLE_RATE_DIVISOR = 6  # for a model that is wider than the reference
ADAM_WEIGHT_DECAY = 0.1
MUON_DECAY_TIMES_ROOT_STEPS = 20  # Muon's weight decay is this over √steps, within the next two bounds.
MIN_MUON_DECAY = 0.1
MAX_MUON_DECAY = 0.5
# For a large vocabulary: the most weight decay of the embedding tables, and AdamW's betas.
RARE_TOKEN_TABLE_DECAY = 0.05
RARE_TOKEN_BETAS = (0.9, 0.999)

MIN_SAMPLED_VOCABULARY = 8000  # Of fewer tokens, a batch's own are so many that sampled softmax saves little.
NEGATIVES = 500  # the random tokens that sampled softmax scores in each step

# The *checked* pairs are those that each validation translates. They have one token for so many that the run trains on,
# so that all the validations together cost a few hundredths of the run.
TRAINED_PER_CHECKED_TOKEN = 300
MIN_CHECKED_PAIRS = 20
MAX_CHECKED_PAIRS = 1000


def choose_plan(
    settings: TranslationSettings,
    shape: Architecture,
    corpus: TokenizedCorpus,
    measure_speed: Callable[[], float],
    rehearses: bool = False,
    traits: Traits = OWN_TRAITS,
) -> TranslationPlan:
    """Choose whatever the user has left open.

    `measure_speed` returns target tokens a second. A run of so many steps or epochs does not call it.
    """
    return Planner(settings, shape, corpus, measure_speed, rehearses, traits).make_plan()


def choose_negatives(settings: TranslationSettings, shape: Architecture, corpus: TokenizedCorpus) -> int:
    """Choose how many tokens sampled softmax draws, or 0 for the full softmax.

    A large corpus brings a large vocabulary, whose output layer would take most of each step.
    """
    is_worthwhile = _is_large(settings, corpus) and shape.target_vocabulary >= MIN_SAMPLED_VOCABULARY
    return NEGATIVES if is_worthwhile and not settings.float32 else 0


def default_rate(optimizer: OptimizerName, shape: Architecture, fine_tuning: bool, traits: Traits) -> float:
    """Return the learning rate for a model of this shape and family."""
    rate = shared.rate_for_width(optimizer, shape.width)
    # A post-norm model diverges more easily, and one that is fine-tuned has something to lose.
    if shape.norm == "after" or fine_tuning:
        rate /= WIDE_GENTLE_RATE_DIVISOR if shape.width > shared.REFERENCE_WIDTH else GENTLE_RATE_DIVISOR
    return shared.round_rate(rate * traits.learning_rate_factor)


class Planner:
    """This works out one plan. Its counts are of the corpus's target tokens, and synthetic ones come on top."""

    def __init__(
        self,
        settings: TranslationSettings,
        shape: Architecture,
        corpus: TokenizedCorpus,
        measure_speed: Callable[[], float],
        rehearses: bool,
        traits: Traits,
    ) -> None:
        self.settings = settings
        self.shape = shape
        self.corpus = corpus
        self.rehearses = rehearses
        self.traits = traits
        self.is_fine_tuning = bool(settings.init_from)
        self.seed = settings.seed or 0
        self.corpus_tokens = int(corpus.target.lengths[corpus.usable].sum())
        pair_count = _count_pairs(settings, corpus)
        self.is_handful = rehearses and pair_count < HANDFUL_PAIRS and not settings.mono

        # Each of these choices depends on those above it.
        self.synthetic_share = self._choose_synthetic_share()
        self.run_tokens = self._estimate_run_tokens(measure_speed)
        self.batch_tokens = self._choose_batch_tokens()
        self.dropout = self._choose_dropout()
        self.sampling = self._choose_sampling()
        # Only a new model that sees a small corpus often enough to need sampling gets the extra regularisation.
        self.has_few_pairs = pair_count < SMALL_CORPUS_PAIRS and self.sampling > 0 and not self.is_fine_tuning

    def make_plan(self) -> TranslationPlan:
        augmentation = self._choose_augmentation()
        return TranslationPlan(
            recipe=self._choose_recipe(),
            budget=self._choose_budget(augmentation),
            batch_tokens=self.batch_tokens,
            smoothing=choose_preset(self.settings).smoothing if self.traits.uses_label_smoothing else 0.0,
            checked_pairs=self._choose_checked_pairs(),
            patience=shared.choose_patience(self.settings),
            float32=bool(self.settings.float32),
            sampling=augmentation.sampling,
            splits_targets=augmentation.splits_targets,
            joining=augmentation.joining,
            made_tokens=self._choose_synthetic_tokens(),
            rehearses=self.rehearses,
            negatives=choose_negatives(self.settings, self.shape, self.corpus),
        )

    def _choose_synthetic_share(self) -> float:
        """Choose the share of each step's tokens that is back-translated or rehearsed."""
        if self.settings.mono:
            return BACK_TRANSLATED_SHARE
        if self.is_handful:
            return HANDFUL_REHEARSED_SHARE * min(1, HANDFUL_REHEARSED_SHARE_WIDTH / self.shape.width)
        if self.rehearses:
            return REHEARSED_SHARE * min(1, REHEARSED_SHARE_WIDTH / self.shape.width)
        return 0.0

    def _choose_synthetic_tokens(self) -> int:
        if self.settings.batch_tokens:
            return self.settings.batch_tokens - self.batch_tokens
        return round(self.batch_tokens * self.synthetic_share / (1 - self.synthetic_share))

    @property
    def _given_batch_tokens(self) -> int | None:
        """The corpus's part of --batch-tokens, which also covers the synthetic tokens."""
        if not self.settings.batch_tokens:
            return None
        return math.ceil(self.settings.batch_tokens * (1 - self.synthetic_share))

    @property
    def _handful_batch_tokens(self) -> int:
        return min(self.corpus_tokens, MIN_BATCH_TOKENS)

    @property
    def _enough_tokens(self) -> int:
        """The tokens after which a run with no limit given has trained enough."""
        epochs = ENOUGH_FINE_TUNING_EPOCHS if self.is_fine_tuning else ENOUGH_EPOCHS
        return epochs * self.corpus_tokens

    def _estimate_run_tokens(self, measure_speed: Callable[[], float]) -> int:
        """Estimate how many tokens the whole run will see."""
        settings = self.settings
        if settings.steps:
            largest_batch = max(MIN_BATCH_TOKENS, self.corpus_tokens // MIN_BATCHES_PER_EPOCH)
            return settings.steps * (self._given_batch_tokens or min(TOKENS_PER_STEP, largest_batch))
        if settings.epochs:
            return settings.epochs * self.corpus_tokens
        corpus_share = 1 - self.synthetic_share
        cost = corpus_share + SYNTHETIC_TOKEN_COST * self.synthetic_share
        affordable = max(1, round(shared.allowed_seconds(settings) * measure_speed() * corpus_share / cost))
        if settings.minutes:
            return affordable
        if self.is_handful:
            return min(affordable, HANDFUL_STEPS * self._handful_batch_tokens)
        return min(affordable, max(self._enough_tokens, MIN_RUN_TOKENS))

    def _choose_batch_tokens(self) -> int:
        """A batch has about the square root of the run's tokens, but an epoch must still have several batches."""
        if self._given_batch_tokens:
            return self._given_batch_tokens
        if self.is_handful:
            return self._handful_batch_tokens
        if self.settings.steps:
            return max(MIN_BATCH_TOKENS, self.run_tokens // self.settings.steps)
        wanted = min(round(math.sqrt(self.run_tokens)), self.corpus_tokens // MIN_BATCHES_PER_EPOCH)
        return max(MIN_BATCH_TOKENS, wanted)

    def _choose_dropout(self) -> float:
        if self.settings.dropout is not None:
            return self.settings.dropout
        return 0.0 if self.is_handful else self._dropout_for_epochs()

    def _dropout_for_epochs(self) -> float:
        """The more often a run sees its corpus, the more dropout it needs, so as not to learn it by heart."""
        epochs = self.run_tokens / self.corpus_tokens
        doublings = math.log2(epochs / EPOCHS_WITHOUT_DROPOUT)
        return shared.clamp(DROPOUT_PER_DOUBLING * doublings, 0, shared.MAX_DROPOUT)

    def _choose_sampling(self) -> float:
        """Subword sampling pays only over many epochs, and needs a vocabulary that has merged pieces to split."""
        if not self.corpus.source.halves.any():  # the two tokens that each was merged from
            return 0.0
        dropout = min(self.dropout, self._dropout_for_epochs())
        return shared.clamp(dropout - DROPOUT_BEFORE_SAMPLING, 0, MAX_SAMPLING)

    def _choose_augmentation(self) -> Augmentation:
        """With few pairs, only the sources are sampled, and pairs are joined into longer ones."""
        if self.has_few_pairs:
            return Augmentation(self.sampling, splits_targets=False, joining=JOINING_CHANCE)
        return Augmentation(self.sampling)

    def _choose_fade(self) -> float:
        """Choose the share of the dropout that is gone by the end of the run.

        Heavy dropout keeps a long run from learning by heart. Kept to the end, it also holds the run back.
        """
        if self.has_few_pairs:
            return SMALL_CORPUS_FADE
        is_default = self.settings.dropout is None
        if is_default and self.sampling and self.dropout > HEAVY_DROPOUT:
            return round(1 - FINAL_DROPOUT / self.dropout, 2)
        return 0.0

    def _choose_budget(self, augmentation: Augmentation) -> Budget:
        """Limit the run by steps, by the clock, or by both."""
        settings = self.settings
        if settings.steps:
            return Budget(steps=settings.steps)
        # Subword sampling gives each epoch its own number of batches, so they are counted.
        if settings.epochs:
            epochs = self.corpus.epochs(self.batch_tokens, self.seed, augmentation)
            return Budget(steps=sum(len(epoch.batches) for epoch in islice(epochs, settings.epochs)))
        seconds = shared.allowed_seconds(settings)
        # With no limit given, a small corpus need not take the whole of the default time.
        if not settings.minutes and self.run_tokens >= self._enough_tokens:
            return Budget(steps=math.ceil(self.run_tokens / self.batch_tokens), seconds=seconds)
        return Budget(steps=None, seconds=seconds)

    def _choose_checked_pairs(self) -> int:
        if self.is_handful:
            return HANDFUL_PAIRS
        tokens_per_pair = self.corpus_tokens / len(self.corpus.usable)
        affordable = self.run_tokens / TRAINED_PER_CHECKED_TOKEN / tokens_per_pair
        return int(np.clip(affordable, MIN_CHECKED_PAIRS, MAX_CHECKED_PAIRS))

    def _choose_recipe(self) -> Recipe:
        """Choose the optimiser and its hyperparameters."""
        optimizer = self._choose_optimizer()
        weight_decay = self._choose_weight_decay(optimizer)
        # In a large vocabulary, most tokens are met once in many steps. Their vectors, and AdamW's memory of the size
        # of their gradients, must last from one time to the next.
        has_rare_tokens = _is_large(self.settings, self.corpus) and optimizer == "muon"
        return Recipe(
            optimizer,
            self._choose_rate(optimizer),
            warmup=MUON_WARMUP_SHARE if optimizer == "muon" else WARMUP_SHARE,
            cooldown=shared.COOLDOWN_SHARE,
            weight_decay=weight_decay,
            clip=shared.MAX_GRADIENT_NORM,
            average=shared.AVERAGED_SHARE,
            dropout=self.dropout,
            betas=RARE_TOKEN_BETAS if has_rare_tokens else shared.ADAM_BETAS,
            seed=self.seed,
            fade=self._choose_fade(),
            table_decay=min(RARE_TOKEN_TABLE_DECAY, weight_decay) if has_rare_tokens else None,
        )

    def _choose_optimizer(self) -> OptimizerName:
        if self.settings.optimizer:
            return self.settings.optimizer
        return "adam" if self.is_fine_tuning else choose_preset(self.settings).optimizer

    def _choose_rate(self, optimizer: OptimizerName) -> float:
        """Take the usual rate, or a lower one where the model has to keep what it knows."""
        if self.settings.lr:
            return self.settings.lr
        rate = default_rate(optimizer, self.shape, self.is_fine_tuning, self.traits)
        if self.rehearses and optimizer == "adam":
            rate = min(rate, MAX_RATE_WITH_REHEARSAL)
        if self.is_handful:
            rate = shared.round_rate(rate / HANDFUL_RATE_DIVISOR)
        return rate

    def _choose_weight_decay(self, optimizer: OptimizerName) -> float:
        """Decay compounds, so under Muon a longer run gets less in each step. Fine-tuning gets none."""
        if self.settings.weight_decay is not None:
            return self.settings.weight_decay
        if self.is_fine_tuning or optimizer == "sgd":
            return 0.0
        if optimizer == "adam":
            return ADAM_WEIGHT_DECAY
        steps = self.run_tokens / self.batch_tokens
        return shared.clamp(MUON_DECAY_TIMES_ROOT_STEPS / math.sqrt(steps), MIN_MUON_DECAY, MAX_MUON_DECAY)


def _count_pairs(settings: TranslationSettings, corpus: TokenizedCorpus) -> float:
    """A corpus for both directions holds each pair twice, and it is counted once."""
    directions = 2 if settings.learns_reverse else 1
    return len(corpus.usable) / directions


def _is_large(settings: TranslationSettings, corpus: TokenizedCorpus) -> bool:
    return _count_pairs(settings, corpus) >= LARGE_CORPUS_PAIRS
