"""JSON lines, or one JSON document, of objects such as {"translation": {"en": …, "zh": …}}."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from whygrad.data.corpora.formats.grid import Grid, NoPairs, from_records
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.files.text import lines, pieces


def read_json(file: File) -> Grid:
    return from_records(file, ((number, _record(value, file, number)) for number, value in _values(file)))


def _values(file: File) -> Iterator[tuple[int, Any]]:
    """Each record with its line, or in a document with its place. Many a .json file holds JSON lines."""
    top = list(islice((line for piece in pieces(file) for line in piece.split("\r", 2) if line.strip()), 2))
    if len(top) == 2 and _is_whole(top[0]):
        for number, line in enumerate(lines(file), 1):
            if line.strip():
                yield number, _parse(line, file, number)
    elif top:
        yield from enumerate(_records(_parse("".join(pieces(file)), file, 1), file), 1)


def _is_whole(line: str) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(line, strict=False, parse_int=str)
        return True
    return False


def _records(document: Any, file: File) -> list[Any]:
    """They may lie under a key, as in {"data": […]}, or by their ids, or a column at a time."""
    if not isinstance(document, dict):
        return document if _is_list_of_records(document) else [document]
    if lists := [key for key, value in document.items() if _is_list_of_records(value)]:
        if len(lists) > 1 and "data" not in lists:
            raise InputError(
                f"{file.name} holds several lists: {', '.join(map(repr, lists[:12]))}. Save each in a file of its own."
            )
        records, names = document["data" if "data" in lists else lists[0]], document.get("columns")
        if not isinstance(names, list):
            return records
        return [dict(zip(map(str, names), r, strict=False)) if isinstance(r, list) else r for r in records]
    values = list(document.values())
    if len(values) > 1 and all(isinstance(value, dict) for value in values):
        if not all(key.isdigit() for key in values[0]):
            return values
        values = [[value.get(key) for key in values[0]] for value in values[:100]]  # as pandas writes them
    if len(values) > 1 and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, row, strict=False)) for row in zip(*values, strict=True)]
    return [document]


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict | list) for item in value)


def _parse(text: str, file: File, number: int) -> Any:
    try:
        return json.loads(text, strict=False, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        number += error.lineno - 1
        raise InputError(f"{file.name}, line {number}: not JSON ({error.msg}). Mend or remove it.") from None
    except RecursionError:
        raise InputError(f"{file.name}, line {number}: the JSON is nested too deeply.") from None


def _record(value: Any, file: File, number: int) -> dict[str, str]:
    if isinstance(value, list):
        value = {str(place): item for place, item in enumerate(value, 1)}
    if not isinstance(value, dict):
        problem = InputError if number > 1 else NoPairs
        raise problem(f'{file.name}, line {number}: expected an object such as {{"zh": "…", "en": "…"}}.')
    nested = [item for inner in value.values() if isinstance(inner, dict) for item in inner.items()]
    # JSON can spell half of a surrogate pair, which UTF-8 cannot hold.
    return {
        key.encode(errors="replace").decode(): text.encode(errors="replace").decode()
        for key, text in [*value.items(), *nested]
        if isinstance(text, str)
    }
