"""This module chooses a language model's hyperparameters to suit its text and the time given.

Together they are the run's *plan*. In it, the `Recipe` holds the optimiser's settings, the `Budget` limits the steps or
the seconds, and the *window* is the context length in training. `settings.init_from` names a model to fine-tune.

Each function chooses one thing that the user has left open. `shared` holds the defaults that translators have too, and
presets.py chooses the model's shape. docs/language-models.md states the rule in words.
"""

import math
from collections.abc import Callable

import numpy as np

from whygrad.errors import InputError
from whygrad.messages import Message, Option
from whygrad.tasks.language.network import LanguageShape
from whygrad.tasks.language.plan import LanguagePlan
from whygrad.tasks.language.presets import default_window
from whygrad.tasks.language.settings import LanguageSettings
from whygrad.tasks.sequence import defaults as shared
from whygrad.tasks.sequence.store import SequenceModel
from whygrad.training.recipe import Budget, OptimizerName, Recipe

MIN_CHARACTERS_FOR_SUBWORDS = 2_000_000
# A model with more parameters than this is "large": saving it takes as long as training on thousands of tokens.
LARGE_MODEL_PARAMETERS = 10_000_000

# If the user sets no limit, a run ends after this number of epochs, or at the default time if that comes first.
ENOUGH_EPOCHS = 30
ENOUGH_FINE_TUNING_EPOCHS = 3
# A run that is limited by --steps has batches of this size by default.
BATCH_TOKENS = 2048
FINE_TUNING_BATCH_TOKENS = 1024
MIN_BATCH_TOKENS = 1024  # of a run that is limited by epochs or time

EPOCHS_WITHOUT_DROPOUT = 5
DROPOUT_PER_DOUBLING = 0.05  # added each time that the epochs double beyond EPOCHS_WITHOUT_DROPOUT
WEIGHT_DECAY = 0.1
MUON_WARMUP_SHARE = 0.03
WARMUP_SHARE = 0.1  # for the other optimisers
FINE_TUNING_RATE_DIVISOR = 10

MAX_VALIDATIONS = 10  # in a run
MIN_TOKENS_BETWEEN_LARGE_SAVES = 50_000  # the tokens that a large model trains on between two saves
# Checked tokens are the tokens of the validation text that one validation scores. To keep validation cheap, a run
# scores one token for every TRAINED_PER_CHECKED_TOKEN that it trains on, within the limits below.
TRAINED_PER_CHECKED_TOKEN = 50
MIN_CHECKED_TOKENS = 4000
MIN_CHECKED_TOKENS_OF_LARGE_MODEL = 1000
MAX_CHECKED_TOKENS = 200_000


def choose_token_kind(settings: LanguageSettings, text: str) -> str:
    """Choose subwords or characters. Subwords cover more text in a step, but a short text has too few of each."""
    if settings.tokens:
        return settings.tokens
    return "subword" if len(text) >= MIN_CHARACTERS_FOR_SUBWORDS else "character"


def choose_window(settings: LanguageSettings, context_length: int, text_tokens: int) -> int:
    """Choose how many tokens training reads at once, and refuse a number that the model or the text cannot give.

    `settings.context` is the window that the user asked for, and `context_length` is the most that the model can read.
    """
    window = settings.context or min(context_length, default_window(settings, text_tokens))
    if window > context_length:
        raise InputError(
            Message(
                "{--context} cannot be {window:,}: this model reads {limit:,} tokens at most.",
                window=window,
                limit=context_length,
            )
        )
    if window >= text_tokens:
        raise InputError(
            Message(
                "The text is too short for {option}: it has {tokens:,} tokens to train on.",
                option=Option("--context", window),
                tokens=text_tokens,
            )
        )
    if settings.batch_tokens and window > settings.batch_tokens:
        raise InputError(
            Message(
                "A batch must hold a whole window. Raise {--batch-tokens} to {window}, or lower {--context}.",
                window=window,
            )
        )
    return window


def choose_plan(
    settings: LanguageSettings,
    model: SequenceModel,
    text_tokens: int,
    window: int,
    measure_speed: Callable[[], float],
) -> LanguagePlan:
    """Choose whatever the user has left open.

    `measure_speed` returns tokens a second. It is not called if the user gave the number of steps or epochs.
    """
    run_tokens = _estimate_run_tokens(settings, text_tokens, measure_speed)
    batch_tokens = _choose_batch_tokens(settings, text_tokens, run_tokens, window)
    is_large = model.parameters.size > LARGE_MODEL_PARAMETERS
    validations = _choose_validations(run_tokens, is_large)
    return LanguagePlan(
        recipe=_choose_recipe(settings, model.shape, epochs=run_tokens / text_tokens),
        budget=_choose_budget(settings, text_tokens, run_tokens, batch_tokens),
        batch_tokens=batch_tokens,
        window=window,
        validations=validations,
        checked_tokens=_choose_checked_tokens(run_tokens, validations, is_large),
        patience=shared.choose_patience(settings),  # for early stopping
        float32=bool(settings.float32),  # True turns mixed precision off.
    )


def default_rate(optimizer: OptimizerName, shape: LanguageShape, fine_tuning: bool) -> float:
    """Return the learning rate for a model of this width. It is lower in fine-tuning, to limit forgetting."""
    rate = shared.rate_for_width(optimizer, shape.width)
    if fine_tuning:
        rate /= FINE_TUNING_RATE_DIVISOR
    return shared.round_rate(rate)


def _default_token_limit(settings: LanguageSettings, text_tokens: int) -> int:
    """Return the most tokens that a run trains on if the user set no limit."""
    epochs = ENOUGH_FINE_TUNING_EPOCHS if settings.init_from else ENOUGH_EPOCHS
    return epochs * text_tokens


def _estimate_run_tokens(
    settings: LanguageSettings, text_tokens: int, measure_speed: Callable[[], float]
) -> int:
    """Estimate how many tokens the whole run will see."""
    if settings.steps:
        usual_batch = FINE_TUNING_BATCH_TOKENS if settings.init_from else BATCH_TOKENS
        return settings.steps * (settings.batch_tokens or min(usual_batch, text_tokens // 2))
    if settings.epochs:
        return settings.epochs * text_tokens
    affordable = max(1, round(shared.allowed_seconds(settings) * measure_speed()))
    if settings.minutes:
        return affordable
    return min(affordable, _default_token_limit(settings, text_tokens))


def _choose_batch_tokens(settings: LanguageSettings, text_tokens: int, run_tokens: int, window: int) -> int:
    """Choose the tokens in a batch, as a whole number of windows.

    Unless the user gave the batch size or the steps, it is near √run_tokens, and at most about half of the text.
    """
    if settings.batch_tokens:
        return window * (settings.batch_tokens // window)
    wanted: float
    if settings.steps:
        wanted = run_tokens // settings.steps
    else:
        wanted = min(max(MIN_BATCH_TOKENS, math.sqrt(run_tokens)), text_tokens // 2)
    window_pairs = max(1, round(wanted / window / 2))  # An even number of windows divides between two cores.
    return 2 * window_pairs * window


def _choose_budget(
    settings: LanguageSettings, text_tokens: int, run_tokens: int, batch_tokens: int
) -> Budget:
    """Limit the run by steps, by the clock, or by both."""
    steps = settings.steps or math.ceil(run_tokens / batch_tokens)
    if not shared.is_by_clock(settings):  # The user gave --steps or --epochs.
        return Budget(steps=steps)
    seconds = shared.allowed_seconds(settings)
    # If the user set no limit and the default epochs fit in the default time, the run ends after those epochs.
    if not settings.minutes and run_tokens == _default_token_limit(settings, text_tokens):
        return Budget(steps=steps, seconds=seconds)
    return Budget(steps=None, seconds=seconds)


def _choose_recipe(settings: LanguageSettings, shape: LanguageShape, epochs: float) -> Recipe:
    fine_tuning = bool(settings.init_from)
    default_optimizer: OptimizerName = "adam" if fine_tuning else "muon"
    optimizer = settings.optimizer or default_optimizer
    return Recipe(
        optimizer,
        settings.lr or default_rate(optimizer, shape, fine_tuning),
        warmup=MUON_WARMUP_SHARE if optimizer == "muon" else WARMUP_SHARE,
        cooldown=shared.COOLDOWN_SHARE,
        weight_decay=_choose_weight_decay(settings, optimizer),
        clip=shared.MAX_GRADIENT_NORM,
        average=0.0 if fine_tuning else shared.AVERAGED_SHARE,  # weight averaging
        dropout=_choose_dropout(settings, epochs),
        betas=shared.ADAM_BETAS,
        seed=settings.seed or 0,
    )


def _choose_weight_decay(settings: LanguageSettings, optimizer: OptimizerName) -> float:
    if settings.weight_decay is not None:
        return settings.weight_decay
    if settings.init_from or optimizer == "sgd":
        return 0.0
    return WEIGHT_DECAY


def _choose_dropout(settings: LanguageSettings, epochs: float) -> float:
    """Choose the dropout rate. More epochs over the same text need more dropout, against overfitting."""
    if settings.dropout is not None:
        return settings.dropout
    doublings = math.log2(epochs / EPOCHS_WITHOUT_DROPOUT)
    return shared.clamp(DROPOUT_PER_DOUBLING * doublings, 0, shared.MAX_DROPOUT)


def _choose_validations(run_tokens: int, is_large: bool) -> int:
    """Choose how many times to validate. Each is followed by a save, so a short run of a large model gets fewer."""
    if not is_large:
        return MAX_VALIDATIONS
    return int(np.clip(run_tokens // MIN_TOKENS_BETWEEN_LARGE_SAVES, 1, MAX_VALIDATIONS))


def _choose_checked_tokens(run_tokens: int, validations: int, is_large: bool) -> int:
    """Choose how many tokens of the validation text each validation scores."""
    fewest = MIN_CHECKED_TOKENS_OF_LARGE_MODEL if is_large else MIN_CHECKED_TOKENS
    return int(np.clip(run_tokens / TRAINED_PER_CHECKED_TOKEN / validations, fewest, MAX_CHECKED_TOKENS))
