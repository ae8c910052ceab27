"""Python's values as a table's cells: lists, arrays, and pandas' frames, without importing pandas."""

from collections.abc import Sized
from typing import Any, Literal

import numpy as np

from whygrad.data.rows import Exact
from whygrad.data.tables.numbers import is_code
from whygrad.errors import InputError

LabelType = Literal["bool", "number", "text"]


def is_frame(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 2


def is_series(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 1


def length(value: Any) -> int | None:
    """Of a row. A single number or text has none."""
    is_row = (
        isinstance(value, Sized) and not isinstance(value, str | bytes) and getattr(value, "ndim", None) != 0
    )
    return len(value) if is_row else None


def is_pairs(data: Any) -> bool:
    """Whether it is [(inputs, target), …]. Two items that could be (inputs, targets) instead are that."""
    if not len(data) or not all(isinstance(item, list | tuple) and len(item) == 2 for item in data):
        return False
    if all(isinstance(item, list) and length(item[0]) is None for item in data):
        return False  # [[0, 0], [0, 1], …] is two inputs with no target.
    return len(data) != 2 or all(length(x) is not None and length(x) != length(y) for x, y in data)


def as_numbers(rows: Any, labels: bool = False) -> list[list[str]] | None:
    """The columns, if the rows hold nothing but numbers."""
    try:
        columns = np.asarray(rows, float).reshape(len(rows), -1).T
    except (ValueError, TypeError, RuntimeError):  # The last is a tensor's, if it carries a gradient.
        return None
    if labels and any(isinstance(value, str) and is_code(value) for value in np.asarray(rows, object).flat):
        return None
    return [list(map(repr, column.tolist())) for column in columns]


def as_cells(rows: Any) -> list[list[str]] | None:
    """The columns of rows of any values, if the rows are equally long. A lone value is a row of one."""
    rows = rows.to_numpy(object) if hasattr(rows, "iloc") else rows
    rows = rows.tolist() if hasattr(rows, "tolist") else rows
    rows = [[row] if length(row) is None else row.tolist() if hasattr(row, "tolist") else row for row in rows]
    if len(set(map(len, rows))) != 1 or any(isinstance(row, dict | set) for row in rows):
        return None
    return [list(map(_cell, column)) for column in zip(*rows, strict=True)]


def frame_cells(frame: Any) -> tuple[list[str], list[list[str]]]:
    """The header and the columns that its CSV would have, without the index."""
    if not frame.size:
        raise InputError("The DataFrame is empty.")
    names = (" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns)
    header = [name.strip() or f"column {n}" for n, name in enumerate(names, 1)]
    columns = []
    for _, series in frame.items():
        is_text = [isinstance(v, str) for v in series] if series.dtype.kind == "O" else [False] * len(series)
        cells = zip(series.astype(str).tolist(), series.isna().tolist(), is_text, strict=True)
        columns.append(["" if gap else cell.strip() if text else Exact(cell) for cell, gap, text in cells])
    return header, columns


def label_type(values: Any) -> LabelType:
    """What to hand a column's classes back as."""
    known = [value for value in np.asarray(values, object).ravel()[:1000].tolist() if _cell(value)]
    if all(isinstance(value, bool | np.bool_) for value in known):
        return "bool"
    return "text" if any(isinstance(value, str) for value in known) else "number"


def _cell(value: Any) -> str:
    text = str(value).strip()
    return text if isinstance(value, str) else "" if text in ("None", "nan", "<NA>", "NaT") else Exact(text)
