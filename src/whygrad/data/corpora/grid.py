"""This module defines `Grid`, the rows and columns into which every format of corpus is read."""

from collections.abc import Iterable
from dataclasses import dataclass

from whygrad.data.rows import Row
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.messages import Message

MAX_KEYS = 500  # A file whose records have more distinct keys than this is no corpus.

# A row of a format that names its fields, as JSON does: its line number, and its texts by key.
Record = tuple[int, dict[str, str]]


class NotACorpus(InputError):
    """The file is sound, but holds something other than sentence pairs. In a folder, it is passed over."""


@dataclass
class Grid:
    """A file's texts in rows and columns, before two of the columns are chosen as source and target."""

    header: list[str]  # a heading for each column; "" where the file gives none
    rows: Iterable[Row]  # Each is a line number and its cells. They may be read lazily, and only once.
    is_for_translators: bool = False  # True of PO, MO and XLIFF, where an empty target means "to do"


def grid_from_records(file: File, records: Iterable[Record]) -> Grid:
    """Make a grid with a column for each key that any record has, in the order in which the keys first appear.

    A row has no cells for the keys that first appear after it, so early rows may be shorter than the header.
    """
    keys: dict[str, str] = {}  # This serves as an ordered set. Its values are never read.
    rows = []
    for line, texts in records:
        keys |= texts
        if len(keys) > MAX_KEYS:
            raise NotACorpus(
                Message(
                    "{name} has over {limit} different keys, where a corpus has one for each language.",
                    name=file.name,
                    limit=MAX_KEYS,
                )
            )
        rows.append((line, [texts.get(key, "") for key in keys]))
    return Grid(list(keys), rows)
