"""A table that a browser sends."""

import hashlib
import io
import zipfile
from contextlib import suppress
from functools import lru_cache
from pathlib import PureWindowsPath

from whygrad.data.rows import WORKBOOKS, sheet_names
from whygrad.data.tables.format import Format
from whygrad.data.tables.layout import Unsure
from whygrad.data.tables.reading import Reader
from whygrad.data.tables.table import Table, read_table
from whygrad.errors import InputError
from whygrad.files.archives import in_memory

SUFFIXES = [".csv", ".tsv", ".txt", *sorted(WORKBOOKS)]
MOST_ROWS, MOST_COLUMNS, MOST_UNPACKED = 20_000, 200, 50_000_000


class Upload:
    """The file is kept as it came, so that it can be read again with another sheet or decimal mark."""

    def __init__(self, name: str, content: bytes) -> None:
        """The name is only ever a label, and a choice among `SUFFIXES`."""
        self.name, self.content = PureWindowsPath(name).name[-100:], content
        if not self.name.lower().endswith(tuple(SUFFIXES)):
            raise InputError(
                f"Choose a table: {' '.join(SUFFIXES)}.", f"请选择表格文件：{' '.join(SUFFIXES)}。"
            )
        if (unpacked := _unpacked_size(content)) > MOST_UNPACKED:
            raise _too_big()
        self.size = max(15 * len(content), 3 * unpacked)  # about, once each cell is a string
        self.key = f"table-{hashlib.sha256(ascii(self.name).encode() + content).hexdigest()[:12]}"
        self.sheets = sheet_names(in_memory(self.name, content))
        self._read = lru_cache(1)(self._read_anew)
        if len(self.sheets) < 2:
            with suppress(Unsure):  # The form can settle that.
                self.table(Format())

    def table(self, settings: Format) -> Table:
        return self._read(Format(**settings.model_dump(include=set(Format.model_fields))))

    def _read_anew(self, given: Format) -> Table:
        table = read_table(in_memory(self.name, self.content), Reader(given))
        if len(table) > MOST_ROWS or len(table.header) > MOST_COLUMNS:
            raise _too_big()
        return table


def _too_big() -> InputError:
    return InputError(
        f"The Playground takes up to {MOST_ROWS:,} rows and {MOST_COLUMNS} columns. Use whygrad fit for more.",
        f"实验台最多接受 {MOST_ROWS:,} 行、{MOST_COLUMNS} 列。更大的表请用 whygrad fit。",
    )


def _unpacked_size(content: bytes) -> int:
    """A workbook is a zip archive, which can be small and still hold a great deal."""
    try:
        return sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
    except zipfile.BadZipFile:
        return len(content)
