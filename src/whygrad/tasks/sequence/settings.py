"""This module declares the settings of `whygrad train` that translators and language models share.

Each field is a flag of the command, whose help is in its `FlagSpec`, and an argument of `whygrad.train`. None means
that the user has left it to the defaults. The `settings.py` of each kind of model adds the rest. In the help, `--ops`
is the flag for a file of operations that the user has written.
"""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from whygrad.errors import InputError
from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message, Option
from whygrad.settings import BaseSettings, Count, LayerCount, ShareBelowOne, Size

DEFAULT_MINUTES = 10.0  # the longest that a run takes, unless the user gives it a length
# This marks a setting that describes the model itself, so that fine-tuning cannot change it.
FIXED_BY_MODEL = "fixed by the model"

VocabularySize = Annotated[int, Field(ge=1, le=1_000_000)]
Minutes = Annotated[float, Field(gt=0, le=1_000_000)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class SequenceSettings(BaseSettings, frozen=True):
    """The settings that every sequence task has."""

    preset: Annotated[
        str | None,
        FlagSpec(
            Message(
                "A translator: tiny, small, base, classic. A language model: gpt, llama. [default: tiny]"
            ),
            metavar="NAME",
        ),
        FIXED_BY_MODEL,
    ] = None
    width: Annotated[
        Size | None,
        FlagSpec(Message("Numbers in a token's vector.")),
        FIXED_BY_MODEL,
    ] = None
    ffn: Annotated[
        Size | None,
        FlagSpec(Message("Neurons in a feed-forward layer.")),
        FIXED_BY_MODEL,
    ] = None
    layers: Annotated[
        LayerCount | None,
        FlagSpec(Message("Layers in the encoder, and in the decoder.")),
        FIXED_BY_MODEL,
    ] = None
    heads: Annotated[
        Count | None,
        FlagSpec(Message("Attention heads. They must divide the width.")),
        FIXED_BY_MODEL,
    ] = None
    tokens: Annotated[
        Literal["subword", "word", "character"] | None,
        FlagSpec(Message("What a token is."), metavar="subword|word|character"),
        FIXED_BY_MODEL,
    ] = None
    vocab: Annotated[
        VocabularySize | None,
        FlagSpec(Message("The most tokens in a vocabulary.")),
        FIXED_BY_MODEL,
    ] = None
    dropout: Annotated[ShareBelowOne | None, FlagSpec(Message("The share of cells dropped."))] = None
    batch_tokens: Annotated[
        Count | None,
        FlagSpec(Message("The most target tokens in a step.")),
    ] = None
    optimizer: Annotated[
        Literal["sgd", "adam", "muon"] | None,
        FlagSpec(Message("adam is AdamW."), metavar="sgd|adam|muon"),
    ] = None
    lr: Annotated[PositiveFloat | None, FlagSpec(Message("The highest learning rate."))] = None
    weight_decay: Annotated[
        NonNegativeFloat | None,
        FlagSpec(Message("Of matrices, as a multiple of the rate.")),
    ] = None
    minutes: Annotated[
        Minutes | None,
        FlagSpec(Message("Finish in this time. [default: 10 at most]")),
    ] = None
    epochs: Annotated[Size | None, FlagSpec(Message("Or pass over the corpus this many times."))] = None
    steps: Annotated[Count | None, FlagSpec(Message("Or take this many steps."))] = None
    seed: Annotated[
        Seed | None,
        FlagSpec(Message("Decides first weights, order and dropout. [default: 0]")),
    ] = None
    init_from: Annotated[
        str | None,
        FlagSpec(
            Message("Fine-tune: `bundled`, `opus-mt`, a model folder, or a hub name."),
            metavar="MODEL",
        ),
    ] = None
    float32: Annotated[
        bool | None,
        FlagSpec(
            Message("Train exactly: no rounding to 16 bits, and no sampled softmax."),
            names=("--float32",),
        ),
    ] = None
    activation: Annotated[
        str | None,
        FlagSpec(
            Message("Of the feed-forward layers: ours, or from {--ops}. [default: the preset's]"),
            metavar="NAME",
        ),
        FIXED_BY_MODEL,
    ] = None
    norm: Annotated[
        str | None,
        FlagSpec(
            Message("layer_norm, rms_norm, or from {--ops}. [default: the preset's]"),
            metavar="NAME",
        ),
        FIXED_BY_MODEL,
    ] = None

    @classmethod
    def fixed_by_model(cls) -> list[str]:
        """List the settings that describe the model itself."""
        return [name for name, field in cls.model_fields.items() if FIXED_BY_MODEL in field.metadata]

    @field_validator("activation", "norm", mode="before")
    @classmethod
    def _accept_any_spelling(cls, value: Any) -> Any:
        """Turn a name such as "RMS-Norm" into the operation's own, "rms_norm"."""
        return value.lower().replace("-", "_") if isinstance(value, str) else value

    # "mono" is a field of the translator's subclass only.
    @field_validator("init_from", "mono", mode="before", check_fields=False)
    @classmethod
    def _accept_path_objects(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @model_validator(mode="after")
    def _check_one_limit(self) -> Self:
        limits = [limit for limit in (self.minutes, self.epochs, self.steps) if limit is not None]
        if len(limits) > 1:
            raise InputError(Message("Give only one of {--minutes}, {--epochs} and {--steps}"))
        return self

    @model_validator(mode="after")
    def _check_fine_tuning_keeps_the_model(self) -> Self:
        if not self.init_from:
            return self
        for name in self.given():  # the settings that the user gave
            if name in self.fixed_by_model():
                raise InputError(
                    Message(
                        "{--init-from} keeps that model's shape and tokenizers, so leave out {option}",
                        option=Option.named(name),
                    )
                )
        return self
