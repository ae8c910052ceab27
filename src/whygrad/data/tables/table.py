"""This module defines `Table`, which is named columns of cells, and makes one from whatever a user passes.

Every cell is a string, and numbers are written as in 1234.5, wherever the table came from. Which columns are
numbers and which are categories is for the training code to decide. Files go through the module `reading`,
and lists, arrays and DataFrames through the module `values`. A *target* is a column that a model is to predict.
"""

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
from whygrad.data.tables.numbers import is_infinite, is_missing, parse_number
from whygrad.data.tables.reading import MAX_QUOTED_CHARACTERS, Cells, Reading, TableReader, check_unique_names
from whygrad.errors import InputError
from whygrad.files.archives import File, unpack_one
from whygrad.messages import LIST_COMMA, SENTENCE_SPACE, Message, in_context, join

# What a user may pass as a table: a built-in name, a file, a DataFrame, (inputs, targets) or [(inputs, target), …].
TableLike = Any

PYTHON_TABLE_NAME = in_context("name of a table from Python", "the data")
MAX_HEADINGS_SHOWN = 30


@dataclass(frozen=True)
class Table:
    """Named columns of cells, with where they came from."""

    name: str  # what messages call it
    source: str | None  # a built-in name such as "xor", or the file's whole path; None for rows from Python
    header: list[str]
    columns: list[list[str]]
    lines: Sequence[int]  # each row's line in the file, or its number from 1
    has_header: bool = True  # False if the headings were made up: "column 1", "column 2", …
    targets: int = 1  # how many of the last columns are targets, unless the user names a target column
    notes: tuple[Message, ...] = ()  # what was guessed or left out in reading it
    # The kind of target: "classes" for classification, "amounts" for regression, or None for the training code to
    # guess. Nothing in this module sets it.
    answers: Literal["classes", "amounts"] | None = None
    # For columns from Python, the type of their values, so that predicted classes can have the same type.
    label_types: Mapping[str, values.LabelType] = field(default_factory=dict)
    # A table for `sha256` to hash in place of this one. It gives a DataFrame of numbers the same hash as the
    # same numbers in an array, whose columns have no names.
    hashed_as: "Table | None" = None
    reading: Reading = field(default_factory=Reading)  # its encoding, separator, decimal marks and so on

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_gate(self) -> bool:
        """Whether this is the truth table of a built-in logic gate."""
        return self.source in GATES

    @cached_property
    def sha256(self) -> str:
        """The hash of the cells, which stays the same if the file is saved again in another encoding."""
        table = self.hashed_as or self
        return hashlib.sha256(json.dumps([table.header, table.columns]).encode()).hexdigest()

    def find(self, name: str) -> int:
        """Return the position of the column with exactly this name, or else with the same `normalize_name`."""
        if name in self._positions:
            return self._positions[name]
        position = self._positions_by_normal_name.get(normalize_name(name))
        if position is None:
            raise InputError(self._describe_missing_column(name))
        return position

    def cells(self, name: str) -> list[str]:
        return self.columns[self.find(name)]

    def numbers(self, name: str) -> np.ndarray:
        """Return a column's numbers, with 0 and 1 for False and True, and NaN where missing. Refuse other text."""
        cells = self.cells(name)
        value_of = {cell: parse_number(cell) for cell in set(cells)} | {"False": 0.0, "True": 1.0}
        numbers = np.array([value_of[cell] for cell in cells])
        for row in np.flatnonzero(np.isnan(numbers)).tolist():
            if not is_missing(cells[row]):
                raise InputError(self._describe_bad_number(name, cells[row], self.lines[row]))
        return numbers

    def take(self, rows: Sequence[int] | np.ndarray) -> "Table":
        """Return a table of the rows at these positions."""
        rows = np.asarray(rows).tolist()
        columns = [[cells[row] for row in rows] for cells in self.columns]
        return replace(self, columns=columns, lines=[self.lines[row] for row in rows], hashed_as=None)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return _first_positions(self.header)

    @cached_property
    def _positions_by_normal_name(self) -> dict[str, int]:
        return _first_positions([normalize_name(heading) for heading in self.header])

    def _describe_missing_column(self, column: str) -> Message:
        """Say that there is no such column, and list those that there are."""
        headings = self.header[:MAX_HEADINGS_SHOWN]
        if len(self.header) > MAX_HEADINGS_SHOWN:
            headings.append("…")
        message = Message(
            "{name} has no column {column!r}. Its columns are: {headings}.",
            name=self.name,
            column=column,
            headings=join(headings, LIST_COMMA),
        )
        if self.has_header or not self.source:  # The hint suits only a file that was read without a header.
            return message
        hint = Message("If its first row names them, give {--header}.")
        return join([message, hint], SENTENCE_SPACE)

    def _describe_bad_number(self, column: str, cell: str, line: int) -> Message:
        if is_infinite(cell):
            return Message(
                "{name}, line {line}: {cell!r} in the column {column!r} is not a finite number. "
                "Write it like 1234.5, or leave the cell empty.",
                name=self.name,
                line=line,
                cell=cell[:MAX_QUOTED_CHARACTERS],
                column=column,
            )
        return Message(
            "{name}, line {line}: {cell!r} in the column {column!r} is not a number. "
            "Write it like 1234.5, or leave the cell empty.",
            name=self.name,
            line=line,
            cell=cell[:MAX_QUOTED_CHARACTERS],
            column=column,
        )


def normalize_name(text: str) -> str:
    """Give one spelling to names such as "Unit_Price", "unit  price" and "ｕｎｉｔ price"."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def _first_positions(names: list[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        positions.setdefault(name, position)
    return positions


def read_table(data: TableLike | Table, reader: TableReader | None = None) -> Table:
    """Make a table of anything that a user may pass as one. The reader carries what is known of its format."""
    reader = reader or TableReader()
    if isinstance(data, Table):
        return data
    if isinstance(data, File):
        return _read_file(data, reader, source=data.name)
    if not isinstance(data, str | os.PathLike):
        return _read_python_values(data, reader)
    if isinstance(data, str) and data.lower() in BUILT_IN:
        inputs, targets = BUILT_IN[data.lower()]()
        return table_from_arrays(inputs, targets, source=data.lower())
    if not Path(data).exists():
        raise InputError(
            Message(
                "There is no file {path}. Give a table file, or one of: {built_in}.",
                path=str(data),
                built_in=join(BUILT_IN, LIST_COMMA),
            )
        )
    return _read_file(unpack_one(os.fspath(data)), reader, source=str(Path(data).resolve()))


def _read_file(file: File, reader: TableReader, source: str) -> Table:
    cells, reading = reader.read(file)
    return Table(
        file.name,
        source,
        cells.header,
        cells.columns,
        cells.lines,
        has_header=bool(reading.header),
        notes=tuple(reader.notes),
        reading=reading,
    )


def _read_python_values(data: TableLike, reader: TableReader) -> Table:
    """Make a table of a DataFrame, of (inputs, targets), or of a list of (inputs, target) pairs."""
    if values.is_frame(data):
        return _read_frame(data, reader)
    # A dict or a single array gives no items, and so is refused below.
    is_plain_sequence = not isinstance(data, Mapping) and np.iterable(data) and not hasattr(data, "shape")
    items = list(data) if is_plain_sequence else []
    if values.is_pairs(items):
        return table_from_pairs(items)
    if len(items) != 2:
        raise InputError(
            Message(
                "This {type} is not a table. Give a file, a DataFrame, (inputs, targets), "
                "or a list of pairs such as [([0, 1], 1), ([1, 1], 0), …].",
                type=type(data).__name__,
            )
        )
    inputs, targets = items
    return table_from_arrays(inputs, targets, reader=reader)


def _read_frame(frame: Any, reader: TableReader) -> Table:
    header, columns = values.frame_columns(frame)
    check_unique_names(header, Message("The DataFrame"))
    label_types = {name: values.label_type(frame.iloc[:, position]) for position, name in enumerate(header)}
    table = _table_from_cells(Cells(header, columns, range(1, len(frame) + 1)), reader, has_header=True)
    return replace(table, label_types=label_types)


def _table_from_cells(cells: Cells, reader: TableReader, has_header: bool) -> Table:
    """Make a table of cells from Python, whose text may hold numbers such as "1.234,5", as a file's does."""
    cells, marks = reader.normalize_numbers(cells, PYTHON_TABLE_NAME, has_header)
    return Table(
        name=PYTHON_TABLE_NAME,
        source=None,
        header=cells.header,
        columns=cells.columns,
        lines=cells.lines,
        has_header=has_header,
        notes=tuple(reader.notes),
        reading=Reading(decimals=marks),
    )


def table_from_arrays(
    inputs: Any, targets: Any, source: str | None = None, reader: TableReader | None = None
) -> Table:
    """Make a table with the columns x1, x2, …, and y or y1, y2, …. If `inputs` is a DataFrame, names are kept.

    `source` is given only for a built-in table, and is its name.
    """
    if not values.length(inputs) or values.length(inputs) != values.length(targets):
        raise InputError(Message("Give some rows as the inputs, and a target for each row."))
    # `number_columns` gives None unless all the values are numbers. `cell_columns` takes any values.
    input_numbers = values.number_columns(inputs)
    target_numbers = values.number_columns(targets, are_labels=True)
    input_columns = input_numbers or values.cell_columns(inputs)
    target_columns = target_numbers or values.cell_columns(targets)
    if not input_columns or not target_columns:
        raise InputError(
            Message("Give rows of equally many values as the inputs, and a target for each row.")
        )
    if len(target_columns) > 1 and not target_numbers:
        raise InputError(
            Message("Several targets in a row must all be numbers. Give classes as one label for each row.")
        )
    table = Table(
        source or PYTHON_TABLE_NAME,
        source,
        header=[*input_names(len(input_columns)), *target_names(len(target_columns))],
        columns=[*input_columns, *target_columns],
        lines=range(1, len(inputs) + 1),
        targets=len(target_columns),
    )
    if values.is_frame(inputs):
        named = _name_after_frame(table, _read_frame(inputs, reader or TableReader()), targets)
        is_all_numbers = bool(input_numbers and target_numbers)
        table = replace(named, hashed_as=table if is_all_numbers else None)
    # A label type is recorded only for a user's single target, whose predicted classes are returned in that type.
    is_built_in = bool(source)
    if is_built_in or table.targets > 1:
        return table
    label_type = values.label_type(targets)
    if target_numbers and label_type == "text":  # The targets are numbers in strings, such as "1.5".
        label_type = "number"
    return replace(table, label_types={table.header[-1]: label_type})


def _name_after_frame(table: Table, frame_table: Table, targets: Any) -> Table:
    """Replace a table's inputs with those read from a DataFrame, and use the targets' own names if they have any."""
    target_columns = table.columns[-table.targets :]
    names = table.header[-table.targets :]
    # The targets as `_read_frame` spells them ("1", where `table` has "1.0"), to compare with an input's column.
    comparable_columns = target_columns
    if values.is_series(targets) and targets.name is not None:
        targets = targets.to_frame()
    if values.is_frame(targets):
        target_table = _read_frame(targets, TableReader())
        names = target_table.header
        comparable_columns = target_table.columns

    header = list(frame_table.header)
    for name, column in zip(names, comparable_columns, strict=True):
        if name not in frame_table.header:
            header.append(name)
        elif frame_table.cells(name) != column:  # An input has the target's name, but other values.
            header.append(f"{name} (target)")
        else:
            raise InputError(
                Message("The target {name!r} is among the inputs too. Drop it from them.", name=name)
            )
    columns = frame_table.columns + target_columns
    return replace(
        table, header=header, columns=columns, notes=frame_table.notes, reading=frame_table.reading
    )


def table_from_pairs(pairs: Sequence[Any]) -> Table:
    """Make a table of [(inputs, target), …]."""
    return table_from_arrays([inputs for inputs, _ in pairs], [target for _, target in pairs])


def table_from_rows(rows: Any, reader: TableReader) -> Table:
    """Make a table of rows that have no header and no targets, such as those that a model is to predict for."""
    columns = values.cell_columns(rows) if values.length(rows) else None
    if not columns:
        raise InputError(Message("Give a list of rows, each a list of equally many values."))
    header = [f"column {number}" for number in range(1, len(columns) + 1)]
    return _table_from_cells(Cells(header, columns, range(1, len(rows) + 1)), reader, has_header=False)


def input_names(count: int) -> list[str]:
    """Return the names of input columns that have none of their own: x1, x2, …."""
    return [f"x{number}" for number in range(1, count + 1)]


def target_names(count: int) -> list[str]:
    """Return the names of target columns that have none of their own: y, or y1, y2, …."""
    if count <= 1:
        return ["y"]
    return [f"y{number}" for number in range(1, count + 1)]
