"""This module takes in a table that a browser uploads, within the limits of a shared server.

The table is for the Playground, the page on which a small network is trained while the user watches.
"""

import hashlib
import io
import zipfile
from contextlib import suppress
from functools import lru_cache
from pathlib import PureWindowsPath

from whygrad.data.rows import WORKBOOK_SUFFIXES, sheet_names
from whygrad.data.tables import AmbiguousTable
from whygrad.data.tables.format import TableFormat
from whygrad.data.tables.reading import TableReader
from whygrad.data.tables.table import Table, read_table
from whygrad.errors import InputError
from whygrad.files.archives import in_memory
from whygrad.messages import Message

SUFFIXES = (".csv", ".tsv", ".txt", *sorted(WORKBOOK_SUFFIXES))
MAX_ROWS = 20_000
MAX_COLUMNS = 200
MAX_UNPACKED_BYTES = 50_000_000
MAX_NAME_CHARACTERS = 100
# These estimate the bytes of memory that a table takes once each cell is a string: for each byte of its file, and for
# each byte of its unpacked workbook.
MEMORY_PER_FILE_BYTE = 15
MEMORY_PER_UNPACKED_BYTE = 3

TOO_LARGE = Message(
    "The Playground takes up to {rows:,} rows and {columns} columns. Use whygrad fit for more.",
    rows=MAX_ROWS,
    columns=MAX_COLUMNS,
)


class UploadedTable:
    """A table's file, kept as it came, so that it can be read again with another sheet or decimal mark.

    Its name is never used as a path. It is only a label, and its suffix says what kind of file this is.
    """

    def __init__(self, name: str, content: bytes) -> None:
        # A Windows path is split at either kind of slash, so this drops any folder.
        self.name = PureWindowsPath(name).name[-MAX_NAME_CHARACTERS:]
        self.content = content
        if not self.name.lower().endswith(SUFFIXES):
            raise InputError(Message("Choose a table: {suffixes}.", suffixes=" ".join(SUFFIXES)))
        unpacked_bytes = _count_unpacked_bytes(content)
        if unpacked_bytes > MAX_UNPACKED_BYTES:
            raise InputError(TOO_LARGE)
        self.estimated_bytes = max(
            MEMORY_PER_FILE_BYTE * len(content), MEMORY_PER_UNPACKED_BYTE * unpacked_bytes
        )

        # The same file always gets the same key, so students who all upload one table share one copy.
        digest = hashlib.sha256(ascii(self.name).encode() + content).hexdigest()
        self.key = f"table-{digest[:12]}"
        self.sheets = sheet_names(in_memory(self.name, content))
        self._read_cached = lru_cache(maxsize=1)(self._read_anew)
        # A file that cannot be read is refused now, unless a choice on the page could settle what is wrong: another
        # sheet, or the answer to an ambiguity such as the decimal mark.
        if len(self.sheets) < 2:
            with suppress(AmbiguousTable):
                self.read(TableFormat())

    def read(self, settings: TableFormat) -> Table:
        """Return the table in this format.

        `settings` may be a subclass with training settings too. Those are dropped, so that the table is not read again
        when only a training setting has changed.
        """
        format_fields = settings.model_dump(include=set(TableFormat.model_fields))
        return self._read_cached(TableFormat(**format_fields))

    def _read_anew(self, table_format: TableFormat) -> Table:
        table = read_table(in_memory(self.name, self.content), TableReader(table_format))
        if len(table) > MAX_ROWS or len(table.header) > MAX_COLUMNS:
            raise InputError(TOO_LARGE)
        return table


def _count_unpacked_bytes(content: bytes) -> int:
    """Return a file's size once unpacked. A workbook is a zip archive, which can be small and hold a great deal."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except zipfile.BadZipFile:
        return len(content)
    return sum(member.file_size for member in archive.infolist())
