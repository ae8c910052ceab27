"""This module declares the settings of `whygrad train` that only a translator has.

Each field is a flag, whose help is in its `FlagSpec`. None means that the user has not given the flag, so a default
applies. `FIXED_BY_MODEL` marks a setting that fine-tuning cannot change. A switch with `names` has only that spelling,
and no --no- form.
"""

from typing import Annotated, Literal

from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message
from whygrad.settings import Count
from whygrad.tasks.sequence.settings import FIXED_BY_MODEL, SequenceSettings

Preset = Literal["tiny", "small", "base", "classic"]


class TranslationSettings(SequenceSettings, frozen=True):
    """The settings for training a translator."""

    preset: Annotated[Preset | None, FIXED_BY_MODEL] = None
    min_count: Annotated[
        Count | None,
        FlagSpec(Message("Rarer words become <unk>. [default: 20 for classic]")),
        FIXED_BY_MODEL,
    ] = None
    max_length: Annotated[
        Count | None,
        FlagSpec(Message("Skip pairs with more tokens a side. [default: 256]")),
    ] = None
    fold: Annotated[
        bool | None,
        FlagSpec(Message("Learn traditional Chinese as simplified. [default: on]")),
        FIXED_BY_MODEL,
    ] = None
    both_ways: Annotated[
        bool | None,
        FlagSpec(
            Message("Train one model for the two directions."),
            names=("--both-ways",),
        ),
    ] = None
    mono: Annotated[
        str | None,
        FlagSpec(
            Message("Learn from this plain text in the target language too."),
            metavar="FILE",
        ),
    ] = None
    forget: Annotated[
        bool | None,
        FlagSpec(
            Message("With {--init-from}, do nothing to keep what the model knew."),
            names=("--forget",),
        ),
    ] = None

    @property
    def learns_reverse(self) -> bool:
        """Whether the run learns the reverse direction too, which back-translation of the --mono text needs."""
        return bool(self.both_ways or self.mono)
