"""This module has the helpers that translators and language models use for a run's *data record*.

The record is the entry "data" in a model's model.json: where the training data was, how it was read, and its hashes.
From it, `--resume` can tell whether the data has changed, and the commands `doctor` and `why` can find the data again.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

from whygrad.messages import Message, Option

DataRecord = dict[str, Any]
Say = Callable[[Message], None]  # a function that shows a notice to the user

DATA_NOT_AT_HAND = Message(
    "This model's training data is not at hand. If you have it, give it with {--data}."
)


def say_nothing(message: Message) -> None:
    """Drop a notice, for data that is being read a second time."""


def find_changed_part(current: DataRecord, saved: DataRecord) -> Literal["training", "validation"] | None:
    """Compare the hashes of two records, and return the first part of the data in which they differ."""
    if current["sha256"] != saved["sha256"]:
        return "training"
    if current["valid_sha256"] != saved["valid_sha256"]:
        return "validation"
    return None


def absolute_path(path: str) -> str:
    """Spell a path so that it can be found again from any folder."""
    return str(Path(path).expanduser().absolute())


def paths_beside(neighbour: str, paths: Iterable[str]) -> list[str]:
    """Return where these files would be if they had been moved into the same folder as `neighbour`."""
    return [str(Path(neighbour).with_name(Path(path).name)) for path in paths]


def command_words(paths: Iterable[str], options: Iterable[Option]) -> list[str]:
    """Return the words of a `train` command that names these files, with these options for reading them."""
    words = list(paths)
    for option in options:
        words += [option.flag, str(option.value)]
    return words
