"""This module reads sentence pairs from JSON lines, or from one JSON document.

A *record* is an object such as {"en": …, "zh": …} or {"translation": {"en": …, "zh": …}}, or a list of texts.
Numbers are parsed as text, so that they keep their spelling. The result is a `Grid`: a table with a row for each
record and a column for each key.
"""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from whygrad.data.corpora.grid import Grid, NotACorpus, grid_from_records
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.files.text import iter_lines, iter_raw_lines
from whygrad.messages import LIST_COMMA, Message, join

Json = Any  # whatever `json.loads` returns

MAX_KEYS_SHOWN = 12
MAX_PANDAS_COLUMNS = 100


def read_json(file: File) -> Grid:
    records = ((number, _texts_of(record, file, number)) for number, record in _iter_records(file))
    return grid_from_records(file, records)


def _iter_records(file: File) -> Iterator[tuple[int, Json]]:
    """Yield each record with its line number, or with its position from 1 if the file is one JSON document.

    The suffix is not trusted. A file is JSON lines if its first line is valid JSON and another line follows.
    """
    first_lines = list(islice(_iter_filled_lines(file), 2))
    if len(first_lines) == 2 and _is_json(first_lines[0]):
        for number, line in enumerate(iter_lines(file), 1):
            if line.strip():
                yield number, _parse(line, file, number)
    elif first_lines:
        document = _parse("".join(iter_raw_lines(file)), file, first_line=1)
        yield from enumerate(_find_records(document, file), 1)


def _iter_filled_lines(file: File) -> Iterator[str]:
    """Yield lines that are not blank, whether LF or CR ends them, however long they are.

    The caller needs only the first two, so a text is split at no more than two CRs.
    """
    for raw_line in iter_raw_lines(file):
        yield from filter(str.strip, raw_line.split("\r", maxsplit=2))


def _is_json(line: str) -> bool:
    """Tell whether a line is valid JSON. As in `_parse`, its strings may hold raw tabs (`strict=False`)."""
    try:
        json.loads(line, strict=False, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def _find_records(document: Json, file: File) -> list[Json]:
    """Return the records of a document.

    It may be a list of records, an object with such a list under one key, an object of records by id, or an object
    of columns. Anything else is a single record.
    """
    if not isinstance(document, dict):
        return document if _is_list_of_records(document) else [document]
    if list_keys := [key for key, value in document.items() if _is_list_of_records(value)]:
        return _records_under_key(document, list_keys, file)

    values = list(document.values())
    if len(values) > 1 and all(isinstance(value, dict) for value in values):
        inner_keys = list(values[0])
        if not all(key.isdigit() for key in inner_keys):
            return values  # {"a1": {"en": …, "zh": …}, "a2": …}
        # pandas writes columns as {"en": {"0": …, "1": …}, "zh": …}. Turn them into lists for the next step.
        values = [[column.get(key) for key in inner_keys] for column in values[:MAX_PANDAS_COLUMNS]]
    if len(values) > 1 and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        # {"en": […], "zh": […]}. There are more keys than `values` if the columns were cut short above.
        rows = zip(*values, strict=True)
        return [dict(zip(document.keys(), row, strict=False)) for row in rows]
    return [document]


def _records_under_key(document: dict[str, Json], list_keys: list[str], file: File) -> list[Json]:
    """Return the document's only list of records, or of several lists the one called "data".

    In pandas' {"columns": ["en", "zh"], "data": [["Hi", "嗨"], …]}, the columns become each record's keys.
    """
    if len(list_keys) > 1 and "data" not in list_keys:
        raise InputError(
            Message(
                "{name} holds several lists: {keys}. Save each in a file of its own.",
                name=file.name,
                keys=join(map(repr, list_keys[:MAX_KEYS_SHOWN]), LIST_COMMA),
            )
        )
    key = "data" if "data" in list_keys else list_keys[0]
    records = document[key]
    if not isinstance(document.get("columns"), list):
        return records
    names = [str(name) for name in document["columns"]]
    return [dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in records]


def _is_list_of_records(value: Json) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict | list) for item in value)


def _parse(text: str, file: File, first_line: int) -> Json:
    try:
        return json.loads(text, strict=False, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise InputError(
            Message(
                "{name}, line {line}: not JSON ({cause}). Mend or remove it.",
                name=file.name,
                line=first_line + error.lineno - 1,
                cause=error.msg,
            )
        ) from None
    except RecursionError:
        raise InputError(
            Message("{name}, line {line}: the JSON is nested too deeply.", name=file.name, line=first_line)
        ) from None


def _texts_of(record: Json, file: File, number: int) -> dict[str, str]:
    """Return a record's texts by key, with those of the objects directly inside it. A list's keys are 1, 2, …."""
    if isinstance(record, list):
        record = {str(position): item for position, item in enumerate(record, 1)}
    if not isinstance(record, dict):
        # If even the first record is wrong, the file is no corpus at all. A caller that is reading a whole
        # folder skips a file that raises `NotACorpus`.
        error_type = NotACorpus if number == 1 else InputError
        raise error_type(
            Message(
                '{name}, line {line}: expected an object such as {{"zh": "…", "en": "…"}}.',
                name=file.name,
                line=number,
            )
        )
    items = list(record.items())
    for value in record.values():
        if isinstance(value, dict):
            items += value.items()
    return {_make_encodable(key): _make_encodable(text) for key, text in items if isinstance(text, str)}


def _make_encodable(text: str) -> str:
    """Replace any half of a surrogate pair, which JSON can spell and UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()
