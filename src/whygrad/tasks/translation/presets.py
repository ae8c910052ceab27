"""This module holds a translator's four presets, and applies the user's settings to them.

A preset is what `whygrad train --preset` names. Its *shape* is the Transformer's architecture, where `norm="after"`
means post-norm. For a large corpus and no preset, sizing.py chooses the shape. docs/training.md has a table of the
presets.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from whygrad.layers.architecture import Architecture
from whygrad.tasks.translation import sizing
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.training.recipe import OptimizerName

DEFAULT_PRESET = "tiny"


@dataclass(frozen=True)
class Preset:
    """This is a shape, with the kind of tokens and the optimiser that go with it."""

    shape: Architecture
    tokens: str = "subword"
    min_count: int = 1  # A word or a character that occurs less often gets no token.
    optimizer: OptimizerName = "muon"
    smoothing: float = 0.1  # label smoothing


PRESETS = {
    "tiny": Preset(Architecture()),  # `Architecture`'s defaults: width 128, 3+3 layers, pre-norm
    "small": Preset(Architecture(width=256, ffn=1024, encoder_layers=4, decoder_layers=4)),
    # This is the base model of "Attention Is All You Need".
    "base": Preset(
        Architecture(width=512, ffn=2048, heads=8, encoder_layers=6, decoder_layers=6, norm="after"),
        optimizer="adam",
    ),
    # This is the Transformer as tutorials teach it.
    "classic": Preset(
        Architecture(
            ffn=128,
            heads=8,
            norm="after",
            shared_embedding=False,
            tied_output=False,
            relu_on_qkv=True,
            output_projection=False,
            embedding_init="xavier",
        ),
        tokens="word",
        min_count=20,
        optimizer="adam",
    ),
}


def choose_preset(settings: TranslationSettings, pairs: Sequence[tuple[str, str]] = ()) -> Preset:
    """Return the preset with the user's changes. If they name no shape, a large corpus of `pairs` decides it."""
    preset = PRESETS[settings.preset or DEFAULT_PRESET]
    shape = preset.shape
    # A chosen shape has a width and heads that go together. --ffn and --layers can be applied on top of any shape.
    names_shape = settings.preset or settings.width or settings.heads
    if sizing.is_large(pairs) and not names_shape:
        shape = sizing.choose_shape(settings, pairs)
    return replace(
        preset,
        shape=_change_shape(shape, settings),
        tokens=settings.tokens or preset.tokens,
        min_count=settings.min_count or preset.min_count,
        optimizer=settings.optimizer or preset.optimizer,
    )


def _change_shape(shape: Architecture, settings: TranslationSettings) -> Architecture:
    """Apply the user's settings to a shape. Unless it is given, the feed-forward width keeps its ratio to the width."""
    width = settings.width or shape.width
    return replace(
        shape,
        width=width,
        ffn=settings.ffn or shape.ffn * width // shape.width,
        heads=settings.heads or shape.heads,
        activation=settings.activation or shape.activation,
        norm_operation=settings.norm or shape.norm_operation,
        encoder_layers=settings.layers or shape.encoder_layers,
        decoder_layers=settings.layers or shape.decoder_layers,
    )
