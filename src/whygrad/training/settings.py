"""What a user may decide about a run of any task. Each is the flag, and the Python argument, of the same name."""

import os
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from whygrad.settings import BaseSettings, Count, Size, flag

MINUTES = 10.0  # the longest that a Transformer is trained for, unless the user says


class TransformerSettings(BaseSettings, frozen=True):
    """The flags of `whygrad train` that all its tasks have."""

    # These describe the model itself, so a run that starts from another model cannot change them.
    of_the_model: ClassVar[tuple[str, ...]] = (
        "preset", "width", "ffn", "layers", "heads", "tokens", "vocab", "activation", "norm",
    )  # fmt: skip

    preset: str | None = None
    width: Size | None = None
    ffn: Size | None = None
    layers: Annotated[int, Field(ge=1, le=1000)] | None = None
    heads: Count | None = None
    tokens: Literal["subword", "word", "character"] | None = None
    vocab: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    batch_tokens: Count | None = None
    optimizer: Literal["sgd", "adam", "muon"] | None = None
    lr: Annotated[float, Field(gt=0)] | None = None
    weight_decay: Annotated[float, Field(ge=0)] | None = None
    minutes: Annotated[float, Field(gt=0, le=1_000_000)] | None = None
    epochs: Annotated[int, Field(ge=1, le=100_000)] | None = None
    steps: Count | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    init_from: str | None = None
    float32: bool | None = None
    activation: str | None = None
    norm: str | None = None

    @field_validator("activation", "norm", mode="before")
    @classmethod
    def _any_spelling(cls, value: Any) -> Any:
        return value.lower().replace("-", "_") if isinstance(value, str) else value

    @field_validator("init_from", "mono", mode="before", check_fields=False)
    @classmethod
    def _any_path(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if sum(limit is not None for limit in (self.minutes, self.epochs, self.steps)) > 1:
            raise ValueError("Give only one of --minutes, --epochs and --steps")
        if self.init_from and (fixed := [name for name in self.of_the_model if name in self.given()]):
            raise ValueError(
                f"--init-from keeps that model's shape and tokenizers, so leave out {flag(fixed[0])}"
            )
        return self
