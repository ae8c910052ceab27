"""What a user may choose about a fit. Whatever is left as None is chosen to suit the data."""

import math
from numbers import Integral
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from whygrad.core import initialisers
from whygrad.core.initialisers import Initialiser
from whygrad.data.tables.format import Format
from whygrad.errors import InputError
from whygrad.settings import Count


class Settings(Format, frozen=True, protected_namespaces=()):
    """The flags of `whygrad fit`."""

    target: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    hidden: tuple[Count, ...] | None = None
    activation: str | None = None
    output_activation: str | None = None
    loss: Literal["squared", "cross-entropy"] | None = None
    init: str | None = None
    optimizer: Literal["sgd", "adam"] = "adam"
    lr: Annotated[float, Field(ge=0)] | None = None
    batch: Count | None = None
    epochs: Annotated[int, Field(ge=0)] | None = None
    shuffle: bool = True
    scale: bool = True
    holdout: Annotated[float, Field(ge=0, lt=1)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    model_class: str | None = None  # a user's own, in the place of the hidden layers

    @field_validator("hidden", mode="before")
    @classmethod
    def _widths(cls, value: Any) -> Any:
        if isinstance(value, str):
            return () if value.strip().lower() == "none" else value.replace("，", ",").split(",")
        return (value,) if isinstance(value, Integral) else value

    @field_validator("activation", "output_activation", "loss", "init", "optimizer", mode="before")
    @classmethod
    def _any_spelling(cls, value: Any) -> Any:
        return value.lower().replace("_", "-") if isinstance(value, str) else value

    @field_validator("init")
    @classmethod
    def _known(cls, value: str | None) -> str | None:
        if value is not None:
            read_init(value)
        return value


def read_init(text: str) -> tuple[Initialiser, Initialiser]:
    """The initialisers of the weights and of the biases."""
    name, _, size = text.partition(":")
    if text in ("he", "xavier"):
        return getattr(initialisers, name), initialisers.zeros
    try:
        number = float(size)
    except ValueError:
        number = math.nan
    if not (abs(number) < 1e100 and (name == "constant" or (name in ("uniform", "normal") and number >= 0))):
        raise InputError(
            "Give he, xavier, or one such as uniform:0.5, normal:0.1 or constant:0.5",
            "请填 he、xavier，或者 uniform:0.5、normal:0.1、constant:0.5 这样的写法",
        )
    return (getattr(initialisers, name)(number),) * 2
