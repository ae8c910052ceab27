"""What every format is read into."""

from collections.abc import Iterable
from dataclasses import dataclass

from whygrad.data.rows import Row
from whygrad.errors import InputError
from whygrad.files.archives import File

MOST_KEYS = 500


class NoPairs(InputError):
    """The file is sound, but is something other than a corpus. In a folder, it is passed over."""


@dataclass
class Grid:
    header: list[str]  # a heading for each column; "" where the file gives none
    rows: Iterable[Row]
    for_translators: bool = False  # an empty target is work not yet done, and not a gap in the data


def from_records(file: File, records: Iterable[tuple[int, dict[str, str]]]) -> Grid:
    """A column for each key that any record has."""
    keys: dict[str, str] = {}
    rows = []
    for number, record in records:
        keys |= record
        if len(keys) > MOST_KEYS:
            raise NoPairs(
                f"{file.name} has over {MOST_KEYS} different keys, where a corpus has one for each language."
            )
        rows.append((number, [record.get(key, "") for key in keys]))
    return Grid(list(keys), rows)
