"""This module chooses the *plan* of a translator's run, all its hyperparameters, from the corpus and the time given.

The user's flags are the *settings*, and each `_choose` method of `Planner` chooses one thing that they leave open.
Within the plan, the *recipe* holds the optimiser's hyperparameters, and the *budget* the limits on steps and seconds. A
*shape* is the Transformer's architecture, and a *preset* a named shape with its optimiser.

*Synthetic* pairs are those that the model makes itself as it trains: by back-translation (--mono), or for *rehearsal*,
in which a fine-tuned model also trains on its own earlier translations so as not to forget. *Sampling* is subword
sampling, which splits some tokens at random, such as "playing" into "play" and "ing"; sampled softmax is always called
by its full name. `Traits` are what a family of published models needs done differently.

For example, a run that has time for 24 epochs over 10,000 pairs gets a dropout rate of 0.21, which is 0.07 for each
doubling beyond 3 epochs. docs/training.md states the rules in words, and docs/results.md has the experiments behind the
numbers.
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

DEFAULT_TRAITS = Traits()  # those of a model that is not from a published family
# A new model with fewer pairs may get the extra regularisation for low resources.
SMALL_CORPUS_PAIRS = 20_000

# If the user gives no minutes, epochs or steps, a run ends after this number of epochs, or when the default time is up.
ENOUGH_EPOCHS = 100
ENOUGH_FINE_TUNING_EPOCHS = 10
# A tiny corpus is repeated for more epochs, until the run has seen this number of tokens.
MIN_RUN_TOKENS = 50_000
MIN_BATCH_TOKENS = 256
MIN_BATCHES_PER_EPOCH = 8

# These are the shares of a step's tokens that are synthetic. A model that is wider than `REHEARSED_SHARE_WIDTH`
# rehearses proportionally less: it has the capacity for both old and new, and its translations take longer to make.
BACK_TRANSLATED_SHARE = 0.6
REHEARSED_SHARE = 0.5
REHEARSED_SHARE_WIDTH = 192
# This is the time to make and train on a synthetic token, where a token of the corpus takes 1.
SYNTHETIC_TOKEN_COST = 1.6
MAX_RATE_WITH_REHEARSAL = 0.0006  # At a higher AdamW learning rate, a model forgets despite rehearsal.

# Fine-tuning on fewer than `HANDFUL_PAIRS` pairs is meant to memorise them. That takes few steps, at a low learning
# rate, so with much rehearsal the model can keep all else that it knows.
HANDFUL_PAIRS = 50
HANDFUL_REHEARSED_SHARE = 0.85
HANDFUL_REHEARSED_SHARE_WIDTH = 256
HANDFUL_STEPS = 150
HANDFUL_RATE_DIVISOR = 3

EPOCHS_WITHOUT_DROPOUT = 3  # A run of no more epochs gets no dropout.
DROPOUT_PER_DOUBLING = 0.07  # The dropout rate rises by this each time that the number of epochs doubles.
HEAVY_DROPOUT = 0.25  # Dropout above this fades to `FINAL_DROPOUT`.
FINAL_DROPOUT = 0.15
SMALL_CORPUS_FADE = 0.8  # the share of the dropout that is gone by the end of a run on few pairs
DROPOUT_BEFORE_SAMPLING = 0.15  # The share of tokens that are split is the dropout rate less this.
MAX_SAMPLING = 0.1
JOINING_CHANCE = 0.5  # that a short pair is concatenated with the next

MUON_WARMUP_SHARE = 0.05
WARMUP_SHARE = 0.15  # for the other optimisers
GENTLE_RATE_DIVISOR = 3  # Fine-tuning, or a post-norm model, divides the learning rate by this.
WIDE_GENTLE_RATE_DIVISOR = 6  # the same, for a model that is wider than `shared.REFERENCE_WIDTH`
ADAM_WEIGHT_DECAY = 0.1
MUON_DECAY_TIMES_ROOT_STEPS = 20  # Muon's weight decay is this over √steps, within the next two bounds.
MIN_MUON_DECAY = 0.1
MAX_MUON_DECAY = 0.5
# These are for a large corpus, whose vocabulary has many rare tokens: the limit on the weight decay of the embedding
# tables, and AdamW's betas.
RARE_TOKEN_TABLE_DECAY = 0.05
RARE_TOKEN_BETAS = (0.9, 0.999)

# In a smaller vocabulary, a batch's own tokens are a large share of all tokens, so sampled softmax saves little.
MIN_SAMPLED_VOCABULARY = 8000
NEGATIVES = 500  # the random tokens that sampled softmax scores in each step

# The *checked* pairs are those that each validation translates. This is the number of tokens that the run trains on for
# each of their tokens. It keeps the cost of all the validations to a few hundredths of the run.
TRAINED_PER_CHECKED_TOKEN = 300
MIN_CHECKED_PAIRS = 20
MAX_CHECKED_PAIRS = 1000


def choose_plan(
    settings: TranslationSettings,
    shape: Architecture,
    corpus: TokenizedCorpus,
    measure_speed: Callable[[], float],
    rehearses: bool = False,
    traits: Traits = DEFAULT_TRAITS,
) -> TranslationPlan:
    """Choose whatever the user has left open.

    `measure_speed` returns target tokens a second. It is not called if the user gave --steps or --epochs.
    """
    return Planner(settings, shape, corpus, measure_speed, rehearses, traits).make_plan()


def choose_negatives(settings: TranslationSettings, shape: Architecture, corpus: TokenizedCorpus) -> int:
    """Choose how many tokens sampled softmax draws, or 0 for the full softmax.

    A large corpus brings a large vocabulary, whose output layer would take most of each step.
    """
    is_worthwhile = _is_large(settings, corpus) and shape.target_vocabulary >= MIN_SAMPLED_VOCABULARY
    # --float32 asks for exact training, so it turns off this approximation as well as mixed precision.
    return NEGATIVES if is_worthwhile and not settings.float32 else 0


def default_rate(optimizer: OptimizerName, shape: Architecture, fine_tuning: bool, traits: Traits) -> float:
    """Return the learning rate for a model of this shape and family."""
    rate = shared.rate_for_width(optimizer, shape.width)
    # A post-norm model diverges more easily, and a model that is being fine-tuned can lose what it knows.
    if shape.norm == "after" or fine_tuning:  # "after" is post-norm.
        rate /= WIDE_GENTLE_RATE_DIVISOR if shape.width > shared.REFERENCE_WIDTH else GENTLE_RATE_DIVISOR
    return shared.round_rate(rate * traits.learning_rate_factor)


class Planner:
    """This works out one plan. Its `_tokens` attributes count the corpus's target tokens, without synthetic ones."""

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
        # With --mono there is a whole text to learn from, so the run is not just memorising a few pairs.
        self.memorises_few_pairs = rehearses and pair_count < HANDFUL_PAIRS and not settings.mono

        # Each of these choices depends on those above it.
        self.synthetic_share = self._choose_synthetic_share()
        self.run_tokens = self._estimate_run_tokens(measure_speed)
        self.batch_tokens = self._choose_batch_tokens()
        self.dropout = self._choose_dropout()
        self.sampling = self._choose_subword_sampling()
        # The low-resource regularisation is for a new model that repeats a small corpus often enough to need sampling.
        is_small = pair_count < SMALL_CORPUS_PAIRS
        self.is_low_resource = is_small and self.sampling > 0 and not self.is_fine_tuning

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
            made_tokens=self._choose_synthetic_tokens(),  # the stored name of the synthetic tokens
            rehearses=self.rehearses,
            negatives=choose_negatives(self.settings, self.shape, self.corpus),
        )

    def _choose_synthetic_share(self) -> float:
        """Choose the share of each step's tokens that is back-translated or rehearsed."""
        if self.settings.mono:
            return BACK_TRANSLATED_SHARE
        if self.memorises_few_pairs:
            return HANDFUL_REHEARSED_SHARE * min(1, HANDFUL_REHEARSED_SHARE_WIDTH / self.shape.width)
        if self.rehearses:
            return REHEARSED_SHARE * min(1, REHEARSED_SHARE_WIDTH / self.shape.width)
        return 0.0

    def _choose_synthetic_tokens(self) -> int:
        """Choose the number of synthetic target tokens in each step."""
        # The flag gives the whole step, of which `self.batch_tokens` is the corpus's.
        if self.settings.batch_tokens:
            return self.settings.batch_tokens - self.batch_tokens
        return round(self.batch_tokens * self.synthetic_share / (1 - self.synthetic_share))

    @property
    def _given_batch_tokens(self) -> int | None:
        """The corpus's part of --batch-tokens, if that was given. The flag counts the synthetic tokens too."""
        if not self.settings.batch_tokens:
            return None
        return math.ceil(self.settings.batch_tokens * (1 - self.synthetic_share))

    @property
    def _handful_batch_tokens(self) -> int:
        return min(self.corpus_tokens, MIN_BATCH_TOKENS)

    @property
    def _default_token_limit(self) -> int:
        """The number of tokens after which a run ends, if the user gave no minutes, epochs or steps."""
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
        mean_token_cost = corpus_share + SYNTHETIC_TOKEN_COST * self.synthetic_share
        tokens_in_time = shared.allowed_seconds(settings) * measure_speed()
        # This is the number of the corpus's tokens that fit in the time, beside the synthetic ones.
        affordable_count = max(1, round(tokens_in_time * corpus_share / mean_token_cost))
        if settings.minutes:
            return affordable_count
        if self.memorises_few_pairs:
            return min(affordable_count, HANDFUL_STEPS * self._handful_batch_tokens)
        return min(affordable_count, max(self._default_token_limit, MIN_RUN_TOKENS))

    def _choose_batch_tokens(self) -> int:
        """A batch has about the square root of the run's tokens, but an epoch must still have several batches."""
        if self._given_batch_tokens:
            return self._given_batch_tokens
        if self.memorises_few_pairs:
            return self._handful_batch_tokens
        if self.settings.steps:
            return max(MIN_BATCH_TOKENS, self.run_tokens // self.settings.steps)
        wanted = min(round(math.sqrt(self.run_tokens)), self.corpus_tokens // MIN_BATCHES_PER_EPOCH)
        return max(MIN_BATCH_TOKENS, wanted)

    def _choose_dropout(self) -> float:
        if self.settings.dropout is not None:
            return self.settings.dropout
        return 0.0 if self.memorises_few_pairs else self._dropout_for_epochs()

    def _dropout_for_epochs(self) -> float:
        """The more often a run sees its corpus, the more dropout it needs, so as not to learn it by heart."""
        epochs = self.run_tokens / self.corpus_tokens
        doublings = math.log2(epochs / EPOCHS_WITHOUT_DROPOUT)
        return shared.clamp(DROPOUT_PER_DOUBLING * doublings, 0, shared.MAX_DROPOUT)

    def _choose_subword_sampling(self) -> float:
        """Subword sampling pays only over many epochs, and needs a vocabulary that has merged pieces to split."""
        # `halves` has the two tokens that each token was merged from, or zeros.
        if not self.corpus.source.halves.any():
            return 0.0
        # A low --dropout from the user lowers the sampling too, but a high one does not raise it.
        dropout = min(self.dropout, self._dropout_for_epochs())
        return shared.clamp(dropout - DROPOUT_BEFORE_SAMPLING, 0, MAX_SAMPLING)

    def _choose_augmentation(self) -> Augmentation:
        """In a low-resource run, only the sources are sampled, and pairs are joined into longer ones."""
        if self.is_low_resource:
            return Augmentation(self.sampling, splits_targets=False, joining=JOINING_CHANCE)
        return Augmentation(self.sampling)

    def _choose_dropout_fade(self) -> float:
        """Choose the share of the dropout that is gone by the end of the run.

        Heavy dropout keeps a long run from learning by heart. But if it is kept to the end, the model learns less. A
        rate that the user gave does not fade, except in a low-resource run.
        """
        if self.is_low_resource:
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
        if not settings.minutes and self.run_tokens >= self._default_token_limit:
            return Budget(steps=math.ceil(self.run_tokens / self.batch_tokens), seconds=seconds)
        return Budget(steps=None, seconds=seconds)

    def _choose_checked_pairs(self) -> int:
        """Choose the most validation pairs that each validation translates."""
        if self.memorises_few_pairs:
            return HANDFUL_PAIRS  # enough for all of them
        tokens_per_pair = self.corpus_tokens / len(self.corpus.usable)
        affordable_count = self.run_tokens / TRAINED_PER_CHECKED_TOKEN / tokens_per_pair
        return int(np.clip(affordable_count, MIN_CHECKED_PAIRS, MAX_CHECKED_PAIRS))

    def _choose_recipe(self) -> Recipe:
        """Choose the optimiser and its hyperparameters."""
        optimizer = self._choose_optimizer()
        weight_decay = self._choose_weight_decay(optimizer)
        # A large corpus has a large vocabulary, most of whose tokens occur once in many steps. Their embeddings, and
        # AdamW's second moments for them, must not decay away in between. A Muon run updates the embedding tables with
        # AdamW, so it has betas too. A run with any other optimiser keeps the usual values.
        protects_rare_tokens = _is_large(self.settings, self.corpus) and optimizer == "muon"
        return Recipe(
            optimizer,
            self._choose_rate(optimizer),
            warmup=MUON_WARMUP_SHARE if optimizer == "muon" else WARMUP_SHARE,
            cooldown=shared.COOLDOWN_SHARE,
            weight_decay=weight_decay,
            clip=shared.MAX_GRADIENT_NORM,
            average=shared.AVERAGED_SHARE,
            dropout=self.dropout,
            betas=RARE_TOKEN_BETAS if protects_rare_tokens else shared.ADAM_BETAS,
            seed=self.seed,
            fade=self._choose_dropout_fade(),
            table_decay=min(RARE_TOKEN_TABLE_DECAY, weight_decay) if protects_rare_tokens else None,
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
        if self.memorises_few_pairs:
            rate = shared.round_rate(rate / HANDFUL_RATE_DIVISOR)
        return rate

    def _choose_weight_decay(self, optimizer: OptimizerName) -> float:
        """Decay compounds, so under Muon a longer run gets less in each step. Fine-tuning and SGD get none."""
        if self.settings.weight_decay is not None:
            return self.settings.weight_decay
        if self.is_fine_tuning or optimizer == "sgd":
            return 0.0
        if optimizer == "adam":
            return ADAM_WEIGHT_DECAY
        steps = self.run_tokens / self.batch_tokens
        return shared.clamp(MUON_DECAY_TIMES_ROOT_STEPS / math.sqrt(steps), MIN_MUON_DECAY, MAX_MUON_DECAY)


def _count_pairs(settings: TranslationSettings, corpus: TokenizedCorpus) -> float:
    """Count the pairs that are trained on. A corpus for both directions holds each twice, so its length is halved."""
    directions = 2 if settings.learns_reverse else 1
    return len(corpus.usable) / directions


def _is_large(settings: TranslationSettings, corpus: TokenizedCorpus) -> bool:
    return _count_pairs(settings, corpus) >= LARGE_CORPUS_PAIRS
