"""This module declares the settings of `whygrad generate`, and those of `train` that only a language model has.

A `FlagSpec` holds a flag's help text. `FIXED_BY_MODEL` marks a setting that decides the architecture or the vocabulary,
and so cannot be chosen when fine-tuning a trained model.
"""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message
from whygrad.settings import BaseSettings, Count
from whygrad.tasks.sequence.settings import FIXED_BY_MODEL, SequenceSettings

Preset = Literal["gpt", "llama"]
TokenLimit = Annotated[int, Field(ge=0, le=1_000_000_000)]
Probability = Annotated[float, Field(gt=0, le=1)]
ContextLength = Annotated[int, Field(ge=2, le=131_072)]

DEFAULT_MAX_TOKENS = 200
DEFAULT_TEMPERATURE = 0.8


class LanguageSettings(SequenceSettings, frozen=True):
    """The settings for training a language model."""

    # Translators have flags of these two names too, so `SequenceSettings` has their help text.
    preset: Annotated[Preset | None, FIXED_BY_MODEL] = None
    tokens: Annotated[Literal["subword", "character"] | None, FIXED_BY_MODEL] = None
    context: Annotated[
        ContextLength | None,
        FlagSpec(Message("Tokens that a language model reads at once. [default: 256]")),
    ] = None
    kv_heads: Annotated[
        Count | None,
        FlagSpec(Message("Its heads of keys and values, if fewer than {--heads}: grouped-query attention.")),
        FIXED_BY_MODEL,
    ] = None
    positions: Annotated[
        Literal["learned", "rotary"] | None,
        FlagSpec(
            Message("How it knows their order: learned positions, or RoPE."),
            metavar="learned|rotary",
        ),
        FIXED_BY_MODEL,
    ] = None
    gated: Annotated[
        bool | None,
        FlagSpec(Message("Whether its feed-forward layers have a gate, as in SwiGLU.")),
        FIXED_BY_MODEL,
    ] = None
    model_class: Annotated[
        str | None,
        FlagSpec(Message("Your own language model, a class in {--ops}."), metavar="NAME"),
        FIXED_BY_MODEL,
    ] = None


class GenerationSettings(BaseSettings, frozen=True):
    """The settings for sampling text from a language model."""

    max_tokens: Annotated[TokenLimit, FlagSpec(Message("Stop after this many new tokens."))] = (
        DEFAULT_MAX_TOKENS
    )
    temperature: Annotated[
        NonNegativeFloat,
        FlagSpec(Message("Higher is more daring; 0 always takes the likeliest token.")),
    ] = DEFAULT_TEMPERATURE
    top_k: Annotated[
        Count | None,
        FlagSpec(Message("Draw from only this many of the likeliest tokens.")),
    ] = None
    top_p: Annotated[
        Probability | None,
        FlagSpec(Message("Draw from the fewest that hold this share of probability.")),
    ] = None
    seed: Annotated[
        NonNegativeInt | None,
        FlagSpec(Message("The same seed gives the same text. [default: a new one]")),
    ] = None
    chat: Annotated[
        bool,
        FlagSpec(Message("Put the prompt in the model's own chat template.")),
    ] = False
