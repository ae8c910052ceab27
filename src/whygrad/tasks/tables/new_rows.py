"""This module reads the rows that a fitted model is asked about, and matches their columns to the model's inputs.

The rows may be a file, a DataFrame, lists from Python, or one row that a person has typed.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from whygrad.data.tables import values
from whygrad.data.tables.reading import TableReader
from whygrad.data.tables.table import (
    Table,
    TableLike,
    input_names,
    normalize_name,
    read_table,
    table_from_pairs,
    table_from_rows,
)
from whygrad.errors import InputError
from whygrad.messages import LIST_COMMA, Message, join
from whygrad.tasks.tables.column_types import MAX_CELL_CHARACTERS_SHOWN
from whygrad.tasks.tables.columns import UNKNOWN, Column
from whygrad.tasks.tables.wording import list_names

Rows = TableLike  # anything that `fit` takes, or else the inputs alone, with a list for each row

# Each pattern takes the full-width punctuation of a Chinese keyboard too.
IN_BRACKETS = re.compile(r"^[\[(（](.*)[\])）]$")  # In "[1, 0]" or "(1, 0)", it captures "1, 0".
TAB_OR_SEMICOLON = re.compile("[\t;；]")
COMMA = re.compile("[,，、]")


def read_rows(data: Rows, reader: TableReader) -> Table:
    """Return the rows as a table. `reader` knows the file format, and the names of the model's inputs.

    Python values are read by their shape, and may come with targets, as they do for `fit`:

        [[0, 1], [1, 1]]               rows of inputs, as is an array
        [([0, 1], 1), ([1, 1], 0)]     (inputs, target) pairs
        ([[0, 1], [1, 1]], [1, 0])     a tuple of all the inputs and all the targets
    """
    is_dataframe_row = values.is_series(data) and set(reader.inputs) <= {str(name) for name in data.index}
    if is_dataframe_row:
        return read_table(data.to_frame().T, reader)
    if isinstance(data, list | tuple):
        holds_pairs = all(_is_labelled_row(item) for item in data)
        if isinstance(data, list) and data and holds_pairs:
            return table_from_pairs(data)
        is_inputs_and_targets = isinstance(data, tuple) and len(data) == 2
        # What is left of `holds_pairs` is a tuple of pairs, or no items at all. `read_table` deals with both.
        if holds_pairs or is_inputs_and_targets:
            return read_table(data, reader)
        return table_from_rows(data, reader)
    if hasattr(data, "tolist"):  # an array or a tensor
        return table_from_rows(data, reader)
    return read_table(data, reader)


def _is_labelled_row(item: object) -> bool:
    """Return whether a list's item is an (inputs, target) pair, as opposed to a row of two inputs."""
    if not isinstance(item, list | tuple) or len(item) != 2:
        return False
    return bool(values.length(item[0]))  # A single number or text has no length.


def match_columns(table: Table, names: list[str], is_dataframe: bool) -> Table:
    """Return the table with a header in which the model's input `names` can be looked up.

    Columns are found by name. If the table or the model has no names of its own, they are taken in order. A table
    that cannot be matched is returned unchanged, and looking up the missing column raises the error later.
    """
    if set(names) <= set(table.header):
        return table
    if not table.has_header:
        _check_unnamed_width(table, names)
        return replace(table, header=names)
    if table.source:  # The table is from a file, whose own header is never overridden.
        return table

    leading_names = table.header[: len(names)]
    # In a DataFrame, every column counts as an input. Other rows from Python end in `table.targets` targets.
    target_count = 0 if is_dataframe else table.targets
    has_right_width = len(table.header) == len(names) + target_count
    automatic_names = input_names(len(names))  # x1, x2, …, which columns from Python get if they have none
    either_is_unnamed = automatic_names in (names, leading_names)
    share_no_name = {normalize_name(name) for name in names}.isdisjoint(
        normalize_name(name) for name in leading_names
    )
    # A shared name would suggest that the columns are meant to go by name, and may be in another order.
    if has_right_width and either_is_unnamed and share_no_name:
        return replace(table, header=names + table.header[len(names) :])
    return table


def _check_unnamed_width(table: Table, names: list[str]) -> None:
    """Refuse a table without a header, unless it has exactly one column for each input."""
    if len(table.header) == len(names):
        return
    if table.source:  # The table is from a file.
        raise InputError(
            Message(
                "{table} has no header. Give it one that names: {names}.",
                table=table.name,
                names=join(names, LIST_COMMA),
            )
        )
    raise InputError(
        Message(
            "Give a list of rows, each with a value for each of {names}: {expected} in a row, and not {count}.",
            names=list_names(names),
            expected=len(names),
            count=len(table.header),
        )
    )


def note_unseen_categories(table: Table, inputs: Sequence[Column]) -> list[Message]:
    """Return a note for each input column in which the table has a category that training never saw."""
    notes = []
    for column in inputs:
        cells = table.cells(column.name)
        if column.form == "number":
            continue
        unseen_rows = np.flatnonzero(column.find_categories(cells) == UNKNOWN)
        if not unseen_rows.size:
            continue
        notes.append(
            Message(
                "Rows whose {name!r} is new to the model, and counts as none of its categories: "
                "{count:,}, such as {cell!r} on line {line}.",
                name=column.name,
                count=len(unseen_rows),
                cell=cells[unseen_rows[0]][:MAX_CELL_CHARACTERS_SHOWN],
                line=table.lines[unseen_rows[0]],
            )
        )
    return notes


def split_typed_row(row: Any, count: int) -> list[str]:
    """Return the cells of a row that is a list, a number, or text such as "1,0", "1 0" or "[1; 0]".

    Text is split at whichever separator gives `count` cells, or failing that at the one that gives the most.
    """
    if not isinstance(row, str):
        return ["" if cell is None else str(cell) for cell in np.array(row, object).ravel()]
    text = IN_BRACKETS.sub(r"\1", row.strip())
    splits = [[text], TAB_OR_SEMICOLON.split(text), COMMA.split(text), text.split()]
    fitting_splits = [cells for cells in splits if len(cells) == count]
    cells = fitting_splits[0] if fitting_splits else max(splits, key=len)
    return [cell.strip() for cell in cells]


def check_cell_count(cells: Sequence[str], columns: Sequence[Column]) -> None:
    """Refuse a typed row that has not exactly one cell for each column."""
    if len(cells) != len(columns):
        raise InputError(
            Message(
                "Expected a value for each of {names}; but got {count}.",
                names=join([column.name for column in columns], LIST_COMMA),
                count=len(cells),
            )
        )


def tabulate_typed_row(cells: Sequence[str], columns: Sequence[Column]) -> Table:
    """Return a typed row as a table. An unknown category is refused, since it is likely to be a typing error."""
    cells = [cell.strip() for cell in cells]
    for cell, column in zip(cells, columns, strict=True):
        if column.form != "number" and column.find_categories([cell])[0] == UNKNOWN:
            raise InputError(
                Message(
                    "{name} is one of {categories}; not {cell!r}.",
                    name=column.name,
                    categories=join(column.categories, LIST_COMMA),
                    cell=cell,
                )
            )
    return Table(
        name=Message("the input"),
        source=None,
        header=[column.name for column in columns],
        columns=[[cell] for cell in cells],
        lines=[1],
    )
