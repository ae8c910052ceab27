"""This module holds the annotations that say how a field appears on the command line.

    epochs: Annotated[int | None, FlagSpec(Message("The number of passes over the data."))] = None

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
    # Bounds on the value, for a flag that is not a field of a settings class. Such a field has its bounds in its type.
    min: float | None = None
    max: float | None = None


class PositionalSpec(NamedTuple):
    """The annotated field is a positional argument."""

    help: Message
    metavar: str | None = None


class FlagsOf:
    """Each field of `settings_classes` becomes a flag, and the annotated field is a dict of the flags given."""

    def __init__(self, *settings_classes: "type[BaseSettings]") -> None:
        self.settings_classes = settings_classes
