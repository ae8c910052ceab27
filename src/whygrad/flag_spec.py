"""This module holds the annotations that say how a field appears on the command line.

    epochs: Annotated[int | None, FlagSpec(Message("Pass over the corpus so many times."))] = None

`cli/parser.py` makes the flag `--epochs` from that line, with the field's type and default. The annotations are plain
data, so a settings class can carry them without importing the command line's library.
"""

from typing import TYPE_CHECKING, NamedTuple

from whygrad.messages import Message

if TYPE_CHECKING:
    from whygrad.settings import BaseSettings


class FlagSpec(NamedTuple):
    """The annotated field is a flag, which is named after the field unless `names` says otherwise."""

    help: Message
    metavar: str | None = None  # what stands for the value in the help
    names: tuple[str, ...] = ()
    # These bounds are for a command's own flags. A setting's bounds are part of its type.
    min: float | None = None
    max: float | None = None


class PositionalSpec(NamedTuple):
    """The annotated field is a positional argument."""

    help: Message
    metavar: str | None = None


class FlagsOf:
    """The annotated field is a dict of the settings that were given. Each field of these classes becomes a flag."""

    def __init__(self, *settings_classes: "type[BaseSettings]") -> None:
        self.settings_classes = settings_classes
