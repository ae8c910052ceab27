"""What a user may decide about a language model's training."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from whygrad.settings import Count
from whygrad.training.settings import TransformerSettings

PRESETS = ("gpt", "llama")


class Settings(TransformerSettings, frozen=True):
    """The flags of `whygrad train --preset gpt` and `--preset llama`."""

    of_the_model: ClassVar[tuple[str, ...]] = (
        *TransformerSettings.of_the_model,
        "kv_heads",
        "positions",
        "gated",
    )

    preset: Literal["gpt", "llama"] | None = None
    tokens: Literal["subword", "character"] | None = None
    context: Annotated[int, Field(ge=2, le=131_072)] | None = None
    kv_heads: Count | None = None
    positions: Literal["learned", "rotary"] | None = None
    gated: bool | None = None
