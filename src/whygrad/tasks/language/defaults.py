"""The two presets, and the rule that fits a model and its recipe to the text and to the time given.

docs/language-models.md states it in words.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whygrad.backends.user_ops import UserOps, check_activation, norm_parameters
from whygrad.errors import InputError
from whygrad.models.gpt import Shape, parameter_count
from whygrad.tasks.language.settings import Settings
from whygrad.training.recipe import Budget, Recipe
from whygrad.training.settings import MINUTES

PRESETS = {
    "gpt": Shape(),
    "llama": Shape(
        rotary_base=10000.0,
        norm_operation="rms_norm",
        norm_parameters=1,
        activation="swish",
        gated=True,
        biases=False,
        key_heads=2,
    ),
}
SIZES = [(64, 2), (96, 3), (128, 4), (192, 4), (256, 6), (384, 6), (512, 8), (768, 12)]  # width and layers
CONTEXT, HEAD_WIDTH = 256, 32
TIED_FROM = 1000  # different tokens, whose second table would cost more than it gives
SUBWORDS_FROM = 2_000_000  # characters
RATES = {"muon": 0.005, "adam": 0.003, "sgd": 0.5}  # at width 128
LARGE = 10_000_000  # parameters, from which a save takes as long as thousands of tokens do


@dataclass(frozen=True)
class Hyperparameters:
    recipe: Recipe
    budget: Budget
    batch_tokens: int
    window: int  # tokens that are read at once
    validations: int
    checked_tokens: int  # of the validation text, each time
    patience: int | None  # stop after so many validations in a row that bring no gain
    float32: bool = False


def kind_of_tokens(settings: Settings, text: str) -> str:
    """Subwords take a model further through a long text, but a short one has too few uses of each."""
    return settings.tokens or ("subword" if len(text) >= SUBWORDS_FROM else "character")


def choose_shape(
    settings: Settings, user_ops: UserOps, vocabulary: int, tokens: int, laptops: float = 1.0
) -> Shape:
    """The run is worth about so many `laptops`. The clock is not read, so equal flags give equal shapes."""
    # Ten minutes suit a million parameters, and four times as long, twice as many. A small text suits fewer.
    suited = min(1e6 * math.sqrt(laptops * (settings.minutes or MINUTES) / MINUTES), 2 * tokens)
    width, layers = min(SIZES, key=lambda size: abs(math.log(12 * size[0] ** 2 * size[1] / suited)))
    preset, width = PRESETS[settings.preset or "llama"], settings.width or width
    is_rotary = settings.positions == "rotary" if settings.positions else bool(preset.rotary_base)
    fitting = [n for n in range(1, width + 1) if width % (n * (1 + is_rotary)) == 0] or [1]
    heads = settings.heads or min(fitting, key=lambda n: abs(math.log(width / n / HEAD_WIDTH)))
    groups = max(n for n in range(1, max(2, heads)) if heads % n == 0) if preset.key_heads else None
    gated = preset.gated if settings.gated is None else settings.gated
    activation, norm = settings.activation or preset.activation, settings.norm or preset.norm_operation
    check_activation(activation.replace("_", "-"), user_ops, "--activation")
    return replace(
        preset,
        vocabulary=vocabulary,
        context=settings.context or _usual_window(settings, tokens),
        width=width,
        ffn=settings.ffn or (3 if gated else 4) * width,
        heads=heads,
        layers=settings.layers or layers,
        key_heads=settings.kv_heads or groups,
        rotary_base=PRESETS["llama"].rotary_base if is_rotary else None,
        norm_operation=norm,
        norm_parameters=norm_parameters(norm, user_ops),
        activation=activation,
        gated=gated,
        tied_output=settings.preset == "gpt" or vocabulary > TIED_FROM,
    )


def choose_window(settings: Settings, shape: Shape, tokens: int) -> int:
    window = settings.context or min(shape.context, _usual_window(settings, tokens))
    if window > shape.context:
        raise InputError(
            f"--context cannot be {window:,}: this model reads {shape.context:,} tokens at most."
        )
    if window >= tokens:
        raise InputError(
            f"The text is too short for --context {window}: it has {tokens:,} tokens to train on."
        )
    if window > (settings.batch_tokens or window):
        raise InputError(
            f"A batch must hold a whole window. Raise --batch-tokens to {window}, or lower --context."
        )
    return window


def choose_hyperparameters(
    settings: Settings, shape: Shape, tokens: int, window: int, speed: Callable[[], float]
) -> Hyperparameters:
    """`speed` measures tokens a second. A run of so many steps or epochs does not depend on it."""
    tuning, seconds = bool(settings.init_from), 60 * (settings.minutes or MINUTES)
    by_clock, enough = not (settings.steps or settings.epochs), (3 if tuning else 30) * tokens
    if settings.steps:
        expected = settings.steps * (settings.batch_tokens or min(1024 if tuning else 2048, tokens // 2))
    elif settings.epochs:
        expected = settings.epochs * tokens
    else:
        expected = max(1, round(seconds * speed()))
        expected = expected if settings.minutes else min(expected, enough)
    fitting = (
        expected // settings.steps if settings.steps else min(max(1024, math.sqrt(expected)), tokens // 2)
    )
    # An even number of windows, for two cores.
    windows = (
        settings.batch_tokens // window if settings.batch_tokens else max(2, 2 * round(fitting / window / 2))
    )
    batch_tokens = window * windows
    steps = settings.steps or math.ceil(expected / batch_tokens)
    # With no limit given, a short text need not take the whole ten minutes.
    is_counted = not by_clock or (not settings.minutes and expected == enough)
    budget = Budget(steps if is_counted else None, seconds if by_clock else None)

    optimizer: Any = settings.optimizer or ("adam" if tuning else "muon")
    dropout = round(float(np.clip(0.05 * math.log2(expected / tokens / 5), 0, 0.3)), 2)
    decay = 0.0 if tuning or optimizer == "sgd" else 0.1
    recipe = Recipe(
        optimizer,
        settings.lr or usual_rate(optimizer, shape, tuning),
        warmup=0.03 if optimizer == "muon" else 0.1,
        cooldown=0.7,
        weight_decay=decay if settings.weight_decay is None else settings.weight_decay,
        clip=1.0,
        average=0.0 if tuning else 0.03,
        dropout=dropout if settings.dropout is None else settings.dropout,
        betas=(0.9, 0.98),
        seed=settings.seed or 0,
    )
    is_large = parameter_count(shape) > LARGE
    validations = int(np.clip(expected // 50_000, 1, 10)) if is_large else 10
    checked = int(np.clip(expected / 50 / validations, 1000 if is_large else 4000, 200_000))
    patience = 4 if by_clock else None
    return Hyperparameters(
        recipe, budget, batch_tokens, window, validations, checked, patience, bool(settings.float32)
    )


def usual_rate(optimizer: str, shape: Shape, fine_tuning: bool) -> float:
    """A model that is fine-tuned has something to lose."""
    return float(f"{RATES[optimizer] * math.sqrt(128 / shape.width) / (10 if fine_tuning else 1):.2g}")


def _usual_window(settings: Settings, tokens: int) -> int:
    """A short text still has to give several."""
    return max(
        2, min(CONTEXT, 1 << (max(32, tokens // 8).bit_length() - 1), settings.batch_tokens or CONTEXT)
    )
