"""This module declares the settings of `whygrad fit`. Each is a flag of the command and an argument of `fit`.

A `FlagSpec` holds a flag's help text. A "gate" in that text is a built-in truth table, such as XOR.
"""

import math
from numbers import Integral
from typing import Annotated, Any, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, field_validator

from whygrad.core import initialisers
from whygrad.core.initialisers import Initialiser
from whygrad.data.tables.format import Name, TableFormat
from whygrad.errors import InputError
from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message
from whygrad.settings import Count, ShareBelowOne

MAX_INITIAL_WEIGHT = 1e100


class TableSettings(TableFormat, frozen=True, protected_namespaces=()):
    """The settings for fitting a model to a table. Whatever is left as None is chosen to suit the data."""

    target: Annotated[
        Name | None,
        FlagSpec(
            Message("The column to predict. [default: the last]"),
            metavar="COLUMN",
        ),
    ] = None
    hidden: Annotated[
        tuple[Count, ...] | None,
        FlagSpec(
            Message("Each hidden layer's neurons. [default: 64,32; gates 8]"),
            metavar="2,3,2|none",
        ),
    ] = None
    activation: Annotated[
        str | None,
        FlagSpec(
            Message(
                "relu, leaky-relu, sigmoid, tanh, gelu, swish, linear, or one from {--ops}. [default: relu; gates tanh]"
            ),
            metavar="NAME",
        ),
    ] = None
    output_activation: Annotated[
        str | None,
        FlagSpec(
            Message("The same, or softmax. [default: by the target]"),
            metavar="NAME",
        ),
    ] = None
    loss: Annotated[
        Literal["squared", "cross-entropy"] | None,
        FlagSpec(
            Message("squared or cross-entropy. [default: by the target]"),
            metavar="NAME",
        ),
    ] = None
    init: Annotated[
        str | None,
        FlagSpec(
            Message("he, xavier, uniform:A, normal:S or constant:C. [default: by the activation]"),
            metavar="NAME",
        ),
    ] = None
    optimizer: Annotated[Literal["sgd", "adam"], FlagSpec(Message("How to step."), metavar="sgd|adam")] = (
        "adam"
    )
    lr: Annotated[
        NonNegativeFloat | None,
        FlagSpec(
            Message("A constant learning rate. [default: one that falls]"),
            metavar="RATE",
        ),
    ] = None
    batch: Annotated[
        Count | None,
        FlagSpec(
            Message("The rows in each step. [default: 32 to 256]"),
            metavar="ROWS",
        ),
    ] = None
    epochs: Annotated[
        NonNegativeInt | None,
        FlagSpec(
            Message("Passes over the rows. [default: until it would overfit]"),
            metavar="N",
        ),
    ] = None
    # These two are on by default, so their help describes the flags --no-shuffle and --no-scale.
    shuffle: Annotated[bool, FlagSpec(Message("Take the rows in their order."))] = True
    scale: Annotated[bool, FlagSpec(Message("Do not standardise numbers."))] = True
    holdout: Annotated[
        ShareBelowOne | None,
        FlagSpec(
            Message("Rows kept aside for scoring. [default: 0.2]"),
            metavar="SHARE",
        ),
    ] = None
    seed: Annotated[
        NonNegativeInt,
        FlagSpec(Message("Decides the first weights, the data's order and dropout.")),
    ] = 0
    model_class: Annotated[
        str | None,
        FlagSpec(
            Message("Your own model, a class in {--ops}. [default: an MLP]"),
            metavar="NAME",
        ),
    ] = None

    @field_validator("hidden", mode="before")
    @classmethod
    def _read_widths(cls, value: Any) -> Any:
        """Accept "none", "2,3,2" with either kind of comma, or a single number."""
        if isinstance(value, Integral):
            return (value,)
        if not isinstance(value, str):
            return value
        if value.strip().lower() == "none":
            return ()
        return value.replace("，", ",").split(",")

    @field_validator("activation", "output_activation", "loss", "init", "optimizer", mode="before")
    @classmethod
    def _accept_any_spelling(cls, value: Any) -> Any:
        return value.lower().replace("_", "-") if isinstance(value, str) else value

    @field_validator("init")
    @classmethod
    def _check_init(cls, value: str | None) -> str | None:
        if value is not None:
            read_init(value)
        return value


def read_init(text: str) -> tuple[Initialiser, Initialiser]:
    """Return the initialisers of the weights and of the biases for a value of `init`, such as "he" or "normal:0.1".

    In "uniform:A", "normal:S" and "constant:C", the number is the bound, the standard deviation or the value.
    """
    if text in ("he", "xavier"):
        return getattr(initialisers, text), initialisers.zeros
    name, _, size = text.partition(":")
    try:
        number = float(size)
    except ValueError:
        number = math.nan  # This fails both tests below.
    is_random = name in ("uniform", "normal") and 0 <= number < MAX_INITIAL_WEIGHT
    is_constant = name == "constant" and abs(number) < MAX_INITIAL_WEIGHT
    if not (is_random or is_constant):
        raise InputError(Message("Give he, xavier, or one such as uniform:0.5, normal:0.1 or constant:0.5"))
    initialiser = getattr(initialisers, name)(number)
    return initialiser, initialiser
