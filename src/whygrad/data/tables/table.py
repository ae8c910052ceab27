"""A table: named columns of cells, from a file, from Python, or built in."""

import hashlib
import json
import os
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from whygrad.data.tables import values
from whygrad.data.tables.built_in import BUILT_IN, GATES
from whygrad.data.tables.numbers import is_infinite, is_missing, number
from whygrad.data.tables.reading import Reader, Reading, check_names
from whygrad.errors import InputError
from whygrad.files.archives import File, one_file

# A built-in name, a file, a DataFrame, (inputs, targets), or [(inputs, target), …].
Data = Any


@dataclass(frozen=True)
class Table:
    name: str  # for messages
    source: str | None  # the built-in name or the file's whole path; None for rows from Python
    header: list[str]
    columns: list[list[str]]
    lines: Sequence[int]
    has_header: bool = True
    targets: int = 1  # how many of the last columns are to be predicted, unless another is named
    notes: tuple[str, ...] = ()  # for the user
    answers: Literal["classes", "amounts"] | None = (
        None  # what the target holds, if that is not to be guessed
    )
    label_types: Mapping[str, values.LabelType] = field(default_factory=dict)  # of columns from Python
    hashed_as: "Table | None" = None  # Numbers have one hash, whether or not a DataFrame names them.
    reading: Reading = field(default_factory=Reading)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_gate(self) -> bool:
        return self.source in GATES

    @cached_property
    def sha256(self) -> str:
        """Of the cells, so that saving the file again in another encoding does not change it."""
        table = self.hashed_as or self
        return hashlib.sha256(json.dumps([table.header, table.columns]).encode()).hexdigest()

    @cached_property
    def _places(self) -> tuple[dict[str, int], dict[str, int]]:
        """By name, and by its key."""
        backwards = list(enumerate(self.header))[::-1]
        return {name: n for n, name in backwards}, {key(name): n for n, name in backwards}

    def find(self, name: str) -> int:
        exact, loose = self._places
        if (place := exact.get(name, loose.get(key(name)))) is not None:
            return place
        shown = ", ".join(self.header[:30]) + ", …" * (len(self.header) > 30)
        hint = " If its first row names them, give --header." * bool(self.source and not self.has_header)
        raise InputError(
            f"{self.name} has no column {name!r}. Its columns are: {shown}.{hint}",
            f"{self.name} 没有 {name!r} 这一列。它的列有：{shown}。"
            f"{'如果第一行是列名，请用 --header。' * bool(hint)}",
        )

    def cells(self, name: str) -> list[str]:
        return self.columns[self.find(name)]

    def numbers(self, name: str) -> np.ndarray:
        """A column's numbers, with NaN where one is missing."""
        cells = self.cells(name)
        read = {cell: number(cell) for cell in set(cells)} | {"False": 0.0, "True": 1.0}
        numbers = np.array([read[cell] for cell in cells])
        for row in np.flatnonzero(np.isnan(numbers)).tolist():
            if not is_missing(cells[row]):
                raise InputError(
                    f"{self.name}, line {self.lines[row]}: {cells[row][:40]!r} in the column {name!r} is not "
                    f"a {'finite ' * is_infinite(cells[row])}number. Write it like 1234.5, or leave the cell empty.",
                    f"{self.name} 第 {self.lines[row]} 行："
                    f"{name!r} 列里的 {cells[row][:40]!r} 不是有限的数。请写成 1234.5 这样，"
                    "或者留空。",
                )
        return numbers

    def take(self, rows: Sequence[int] | np.ndarray) -> "Table":
        rows = np.asarray(rows).tolist()
        columns = [[cells[row] for row in rows] for cells in self.columns]
        return replace(self, columns=columns, lines=[self.lines[row] for row in rows], hashed_as=None)


def key(text: str) -> str:
    """The same for spellings that differ only in case, width, or spaces and underscores."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def read_table(data: Data | Table, reader: Reader | None = None) -> Table:
    reader = reader or Reader()
    if isinstance(data, Table):
        return data
    if isinstance(data, File):
        header, columns, lines, how = reader.read(data)
        notes = tuple(reader.notes)
        return Table(data.name, data.name, header, columns, lines, bool(how.header), notes=notes, reading=how)
    if not isinstance(data, str | os.PathLike):
        return _from_python(data, reader)
    if isinstance(data, str) and data.lower() in BUILT_IN:
        return table_of(*BUILT_IN[data.lower()](), source=data.lower())
    if not Path(data).exists():
        raise InputError(
            f"There is no file {data}. Give a table file, or one of: {', '.join(BUILT_IN)}.",
            f"没有 {data} 这个文件。请给出一个表格文件，或者 {'、'.join(BUILT_IN)} 之一。",
        )
    return replace(read_table(one_file(os.fspath(data)), reader), source=str(Path(data).resolve()))


def _from_python(data: Any, reader: Reader) -> Table:
    if values.is_frame(data):
        return _from_frame(data, reader)
    is_listed = not isinstance(data, Mapping) and np.iterable(data) and not hasattr(data, "shape")
    items = list(data) if is_listed else []
    if values.is_pairs(items):
        return table_of_pairs(items)
    if len(items) != 2:
        raise InputError(
            f"This {type(data).__name__} is not a table. Give a file, a DataFrame, (inputs, targets), "
            "or a list of pairs such as [([0, 1], 1), ([1, 1], 0), …]."
        )
    return table_of(items[0], items[1], reader=reader)


def _from_frame(frame: Any, reader: Reader) -> Table:
    header, columns = values.frame_cells(frame)
    check_names(header, "The DataFrame")
    types = {name: values.label_type(frame.iloc[:, n]) for n, name in enumerate(header)}
    return _plain(
        Table("the data", None, header, columns, range(1, len(frame) + 1), label_types=types), reader
    )


def _plain(table: Table, reader: Reader) -> Table:
    """Text from Python may hold "1.234,5" as a file does."""
    columns, decimals = reader.numbers(table.header, table.columns, table.lines, table.name, table.has_header)
    return replace(table, columns=columns, notes=tuple(reader.notes), reading=Reading(decimals=decimals))


def table_of(inputs: Any, targets: Any, source: str | None = None, reader: Reader | None = None) -> Table:
    """Rows as a table with the columns x1, x2, …, and y or y1, y2, …. A DataFrame keeps its own names."""
    if not values.length(inputs) or values.length(inputs) != values.length(targets):
        raise InputError("Give some rows as the inputs, and a target for each row.")
    x_numbers, y_numbers = values.as_numbers(inputs), values.as_numbers(targets, labels=True)
    x, y = x_numbers or values.as_cells(inputs), y_numbers or values.as_cells(targets)
    if not x or not y:
        raise InputError("Give rows of equally many values as the inputs, and a target for each row.")
    if len(y) > 1 and not y_numbers:
        raise InputError(
            "Several targets in a row must all be numbers. Give classes as one label for each row."
        )
    header = [*input_names(len(x)), *target_names(len(y))]
    table = Table(source or "the data", source, header, [*x, *y], range(1, len(inputs) + 1), targets=len(y))
    if values.is_frame(inputs):
        named = _from_frame(inputs, reader or Reader())
        given = targets.to_frame() if values.is_series(targets) and targets.name is not None else targets
        names, cells = header[len(x) :], y
        if values.is_frame(given):
            answers = _from_frame(given, Reader())
            names, cells = answers.header, answers.columns
        for n, name in enumerate(names):
            if name in named.header and named.cells(name) == cells[n]:
                raise InputError(f"The target {name!r} is among the inputs too. Drop it from them.")
            names[n] = f"{name} (target)" if name in named.header else name
        numbers = table if x_numbers and y_numbers else None
        table = replace(table, header=named.header + names, columns=named.columns + y, hashed_as=numbers)
        table = replace(table, notes=named.notes, reading=named.reading)
    if source or len(y) > 1:
        return table
    kind = values.label_type(targets)
    return replace(table, label_types={table.header[-1]: "number" if y_numbers and kind == "text" else kind})


def table_of_pairs(pairs: Sequence[Any]) -> Table:
    return table_of([inputs for inputs, _ in pairs], [target for _, target in pairs])


def table_of_cells(rows: Any, reader: Reader) -> Table:
    """Rows of numbers or text, with no header."""
    if not (columns := values.length(rows) and values.as_cells(rows)):
        raise InputError("Give a list of rows, each a list of equally many values.")
    header = [f"column {n + 1}" for n in range(len(columns))]
    return _plain(Table("the data", None, header, columns, range(1, len(rows) + 1), has_header=False), reader)


def input_names(count: int) -> list[str]:
    return [f"x{n + 1}" for n in range(count)]


def target_names(count: int) -> list[str]:
    return [f"y{n + 1}" for n in range(count)] if count > 1 else ["y"]
