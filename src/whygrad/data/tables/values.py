"""This module turns Python's values into a table's cells: lists, arrays, tensors, and pandas' frames.

Every cell is a string. Where text and numbers may be mixed, a cell that was not text is marked as a `TypedCell`, so
that its point is known to be a decimal point when the table's decimal marks are guessed.

The module imports neither pandas nor any framework, and recognises their objects by their attributes. That is why
many arguments here are `Any`.
"""

from collections.abc import Sequence, Sized
from typing import Any, Literal

import numpy as np

from whygrad.data.rows import TypedCell
from whygrad.data.tables.numbers import is_digit_identifier
from whygrad.errors import InputError
from whygrad.messages import Message

# The Python type of a column's class labels, which predictions are given back in.
LabelType = Literal["bool", "number", "text"]

MISSING_VALUE_TEXTS = ("None", "nan", "<NA>", "NaT")  # what `str` makes of a missing value
SAMPLE_LABELS = 1000


def is_frame(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 2


def is_series(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 1


def length(value: object) -> int | None:
    """Return the length of a list or an array. A single number or text has none."""
    if not isinstance(value, Sized) or isinstance(value, str | bytes) or getattr(value, "ndim", None) == 0:
        return None
    return len(value)


def is_pairs(items: Sequence[Any]) -> bool:
    """Tell whether the items are [(inputs, target), …].

    The answer is False for exactly two items that could also be read as (all the inputs, all the targets).
    """
    if len(items) == 0 or not all(isinstance(item, list | tuple) and len(item) == 2 for item in items):
        return False
    if all(isinstance(item, list) and length(item[0]) is None for item in items):
        return False  # [[0, 0], [0, 1], …] is rows of two inputs each, with no target.
    if len(items) != 2:
        return True
    # Two items are pairs only if each has a list of inputs, and a target that is not a list of the same length.
    # So [([0, 1], 1), ([1, 1], 0)] is two pairs, but ([[0, 1], [1, 1]], [1, 0]) is the inputs and the targets.
    return all(length(inputs) is not None and length(inputs) != length(target) for inputs, target in items)


def number_columns(rows: Any, are_labels: bool = False) -> list[list[str]] | None:
    """Turn rows into columns of cells if every value converts to a float, and otherwise return None.

    If the rows `are_labels`, a string such as "007" counts as text, since a float would lose its zeros.
    """
    try:
        columns = np.asarray(rows, float).reshape(len(rows), -1).T
    except (ValueError, TypeError, RuntimeError):  # A tensor raises the last if it carries a gradient.
        return None
    if are_labels and any(
        isinstance(value, str) and is_digit_identifier(value) for value in np.asarray(rows, object).flat
    ):
        return None
    return [list(map(repr, column.tolist())) for column in columns]


def cell_columns(rows: Any) -> list[list[str]] | None:
    """Turn rows of any values into columns of cells. Return None if the rows differ in length, or are dicts or sets."""
    if hasattr(rows, "iloc"):
        rows = rows.to_numpy(object)
    if hasattr(rows, "tolist"):
        rows = rows.tolist()
    rows = [_as_row(row) for row in rows]
    if len(set(map(len, rows))) != 1 or any(isinstance(row, dict | set) for row in rows):
        return None
    return [list(map(_to_cell, column)) for column in zip(*rows, strict=True)]


def frame_columns(frame: Any) -> tuple[list[str], list[list[str]]]:
    """Return the header and the columns that a DataFrame's CSV would have, without its index."""
    if not frame.size:
        raise InputError(Message("The DataFrame is empty."))
    header = []
    for number, name in enumerate(frame.columns, 1):
        # The columns of a MultiIndex are named by tuples.
        heading = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
        header.append(heading.strip() or f"column {number}")
    return header, [_series_cells(series) for _, series in frame.items()]


def label_type(labels: Any) -> LabelType:
    """Tell what type a column's class labels have, judging by a sample from its start."""
    sample = np.asarray(labels, object).ravel()[:SAMPLE_LABELS].tolist()
    present = [label for label in sample if _to_cell(label)]
    if all(isinstance(label, bool | np.bool_) for label in present):
        return "bool"
    return "text" if any(isinstance(label, str) for label in present) else "number"


def _as_row(row: Any) -> Any:
    if length(row) is None:
        return [row]  # A lone value is a row of one.
    return row.tolist() if hasattr(row, "tolist") else row


def _series_cells(series: Any) -> list[str]:
    """Return the cells of one column of a DataFrame."""
    may_hold_text = series.dtype.kind == "O"  # the dtype of Python objects
    are_text = [isinstance(value, str) for value in series] if may_hold_text else [False] * len(series)
    cells = []
    for text, is_missing, is_text in zip(
        series.astype(str).tolist(), series.isna().tolist(), are_text, strict=True
    ):
        if is_missing:
            cells.append("")
        elif is_text:
            cells.append(text.strip())
        else:
            cells.append(TypedCell(text))
    return cells


def _to_cell(value: object) -> str:
    """Return a value as a cell, with "" for a missing one."""
    text = str(value).strip()
    if isinstance(value, str):
        return text
    return "" if text in MISSING_VALUE_TEXTS else TypedCell(text)
