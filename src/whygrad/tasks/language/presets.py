"""This module holds two architectures, the presets "gpt" and "llama", and chooses the sizes (the shape) of a new model.

The sizes suit the length of the text and the minutes that training may take. The machine is never timed, so equal flags
give equal shapes. A *window* is the context length in training. docs/language-models.md states the rule in words.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from whygrad.backends.user_ops import UserOps, check_activation, count_norm_parameters
from whygrad.models.gpt import GPTShape
from whygrad.tasks.language.settings import LanguageSettings
from whygrad.tasks.sequence.defaults import suited_parameter_count
from whygrad.tasks.sequence.settings import DEFAULT_MINUTES

ROTARY_BASE = 10000.0  # of RoPE's frequencies
PRESETS = {
    "gpt": GPTShape(),
    "llama": GPTShape(
        rotary_base=ROTARY_BASE,
        norm_operation="rms_norm",
        norm_parameters=1,  # a gain, and no bias
        activation="swish",
        gated=True,
        biases=False,
        key_heads=2,  # This only marks grouped-query attention. `_choose_key_heads` chooses the number.
    ),
}
DEFAULT_WINDOW_TOKENS = 256
SHORT_WINDOW_TOKENS = 32  # However short the text, the default window does not shrink below this.
MIN_WINDOWS_IN_TEXT = 8

PREFERRED_HEAD_WIDTH = 32
MAX_PARAMETERS_PER_TOKEN = 2  # A model with more for each token of the text would learn the text by heart.
MAX_UNTIED_VOCABULARY = 1000  # With more tokens, the output layer shares the embedding's weights.


class Size(NamedTuple):
    """This is one of the sizes that a model is chosen from."""

    width: int
    layers: int

    @property
    def parameter_count(self) -> int:
        """A layer has about 4 width² parameters in its attention, and 8 width² in its feed-forward network."""
        return 12 * self.width**2 * self.layers


SIZES = [
    Size(width=64, layers=2),
    Size(width=96, layers=3),
    Size(width=128, layers=4),
    Size(width=192, layers=4),
    Size(width=256, layers=6),
    Size(width=384, layers=6),
    Size(width=512, layers=8),
    Size(width=768, layers=12),
]


def choose_shape(
    settings: LanguageSettings,
    user_ops: UserOps,
    vocabulary_size: int,
    text_tokens: int,
    laptops: float = 1.0,
) -> GPTShape:
    """Choose the sizes that the settings leave open. `laptops` is the machine's speed, as a multiple of a laptop's."""
    preset = PRESETS[settings.preset or "llama"]
    size = _choose_size(settings, text_tokens, laptops)
    width = settings.width or size.width
    is_rotary = settings.positions == "rotary" if settings.positions else bool(preset.rotary_base)
    heads = settings.heads or _choose_heads(width, is_rotary)
    is_gated = preset.gated if settings.gated is None else settings.gated
    # A gated feed-forward network has a third matrix, so it is narrower for about the same parameters.
    ffn_factor = 3 if is_gated else 4
    activation = settings.activation or preset.activation
    check_activation(activation.replace("_", "-"), user_ops, "--activation")
    norm = settings.norm or preset.norm_operation
    return replace(
        preset,
        vocabulary=vocabulary_size,
        context=settings.context or default_window(settings, text_tokens),
        width=width,
        ffn=settings.ffn or ffn_factor * width,
        heads=heads,
        layers=settings.layers or size.layers,
        key_heads=settings.kv_heads or _choose_key_heads(preset, heads),
        rotary_base=ROTARY_BASE if is_rotary else None,
        norm_operation=norm,
        norm_parameters=count_norm_parameters(norm, user_ops),
        activation=activation,
        gated=is_gated,
        # GPT-2 always shares its embedding with its output layer.
        tied_output=settings.preset == "gpt" or vocabulary_size > MAX_UNTIED_VOCABULARY,
    )


def default_window(settings: LanguageSettings, text_tokens: int) -> int:
    """Return the usual window, or a smaller power of two if the text would give too few windows.

    The window is never longer than a batch size that the user gave.
    """
    longest = max(SHORT_WINDOW_TOKENS, text_tokens // MIN_WINDOWS_IN_TEXT)
    power_of_two = 2 ** (longest.bit_length() - 1)
    window = min(DEFAULT_WINDOW_TOKENS, power_of_two, settings.batch_tokens or DEFAULT_WINDOW_TOKENS)
    return max(2, window)


def _choose_size(settings: LanguageSettings, text_tokens: int, laptops: float) -> Size:
    """Choose the size whose parameter count is nearest, by ratio, to the most that both time and text allow."""
    by_time = suited_parameter_count(laptops * (settings.minutes or DEFAULT_MINUTES))
    suited = min(by_time, MAX_PARAMETERS_PER_TOKEN * text_tokens)
    return min(SIZES, key=lambda size: abs(math.log(size.parameter_count / suited)))


def _choose_heads(width: int, is_rotary: bool) -> int:
    """Choose the number of heads that divides the width into pieces nearest to the preferred size."""
    # Rotary positions (RoPE) turn pairs of numbers, so a head's width must be even.
    multiple = 2 if is_rotary else 1
    possible = [heads for heads in range(1, width + 1) if width % (heads * multiple) == 0]
    return min(possible, key=lambda heads: abs(math.log(width / heads / PREFERRED_HEAD_WIDTH)), default=1)


def _choose_key_heads(preset: GPTShape, heads: int) -> int | None:
    """For grouped-query attention, choose the largest divisor of `heads` that is less than it."""
    if not preset.key_heads:  # Every query head has its own keys and values.
        return None
    return max((divisor for divisor in range(1, heads) if heads % divisor == 0), default=1)
