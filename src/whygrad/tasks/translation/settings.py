"""What a user may decide about a translator's training."""

from typing import ClassVar, Literal

from whygrad.settings import Count
from whygrad.training.settings import TransformerSettings

OF_THE_MODEL = (*TransformerSettings.of_the_model, "min_count", "fold")


class Settings(TransformerSettings, frozen=True):
    """The flags of `whygrad train`."""

    of_the_model: ClassVar[tuple[str, ...]] = OF_THE_MODEL

    preset: Literal["tiny", "small", "base", "classic"] | None = None
    min_count: Count | None = None
    max_length: Count | None = None
    fold: bool | None = None
    both_ways: bool | None = None
    mono: str | None = None
    forget: bool | None = None

    @property
    def turns(self) -> bool:
        """Whether the run learns the other direction too, which back-translation needs."""
        return bool(self.both_ways or self.mono)
