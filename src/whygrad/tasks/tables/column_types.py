"""Deciding what each column is: a number, a category, or of no use."""

import math
import re
from collections import Counter

import numpy as np

from whygrad.data.tables.numbers import is_code, is_infinite, is_missing, number
from whygrad.data.tables.table import Table, key
from whygrad.errors import InputError, Note
from whygrad.messages import Message
from whygrad.tasks.tables.columns import Column, category_key
from whygrad.tasks.tables.settings import Settings

FEW = 20  # values, up to which whole numbers are classes rather than amounts
MOST_CATEGORIES = 100  # of an input; rarer ones become all zeros
MOST_CLASSES = 1000
ID_NAME = re.compile(r"(.*\W)?(id|index|idx|row|rownames|no\.?|number|#)|unnamed.*|.*([序编編学學][号號])")


def survey_input(table: Table, training: Table, name: str, scale: bool) -> Column:
    """Only the training rows give it their mean, spread or categories."""
    if holds_numbers(table.cells(name)):
        return _number_column(name, training.numbers(name), scale)
    return Column(name=name, form="one-hot", categories=_categories(training.cells(name), MOST_CATEGORIES))


def why_useless(table: Table, name: str) -> Message | None:
    """A column that only names the rows lets a network memorise them, or read a sorted table's answers."""
    cells = [cell for cell in table.cells(name) if not is_missing(cell)]
    if not cells:
        return Note("it is empty", "它是空的")
    distinct = set(cells)
    if not holds_numbers(cells):
        is_free_text = len(distinct) > max(FEW, len(cells) / 2)
        return Note("most rows have a text of their own", "几乎每行的文字都不一样") if is_free_text else None
    unnamed = table.has_header and name == "column 1"
    named_so = unnamed or ID_NAME.fullmatch(key(re.sub(r"(?<=[a-z])(?=I[dD])", " ", name)))
    if named_so and len(distinct) == len(table) > 2 and all(number(cell).is_integer() for cell in cells):
        return Note("it only numbers the rows", "它只是行的编号")
    return None


def survey_target(table: Table, name: str, settings: Settings) -> Column:
    """Classes, or else a number as it stands. The output activation and the loss, if given, decide."""
    cells, output = table.cells(name), settings.output_activation
    if table.answers == "amounts":
        return Column(name=name)
    classes, label_type = _categories(cells, len(cells)), table.label_types.get(name)
    if not table.answers and holds_numbers(cells):
        whole = bool((table.numbers(name) % 1 == 0).all())
        if output == "softmax" or table.targets > 1:
            is_class = table.targets == 1
        elif settings.loss == "cross-entropy":
            is_class = len(classes) == 2 or (whole and 1 < len(classes) <= max(FEW, len(cells) / 10))
        else:
            few = len(classes) == 2 or (whole and 1 < len(classes) <= min(FEW, len(cells) / 3))
            is_class = few and output is None and (settings.loss is None or len(classes) == 2)
        if not is_class:
            is_two = len(classes) == 2 and table.targets == 1
            return (
                Column(name=name, categories=classes, label_type=label_type) if is_two else Column(name=name)
            )
    if not table.answers and not 1 < len(classes) <= min(MOST_CLASSES, max(FEW, len(cells) / 2)):
        raise InputError(
            f"The target {name!r} has {len(classes):,} different value{'s' * (len(classes) > 1)} in "
            f"{len(cells):,} rows, so it cannot be learned as classes. Name the column to predict with --target.",
            f"要预测的列 {name!r} 在 {len(cells):,} 行里有 {len(classes):,} 种不同的值，"
            "没法当作类别来学。请用 --target 指定要预测的列。",
        )
    binary = len(classes) == 2 and output != "softmax"
    return Column(
        name=name, form="binary" if binary else "one-hot", categories=classes, label_type=label_type
    )


def merged_spellings(table: Table, column: Column) -> list[str]:
    """A note, if cells that differ count as one category. 1 beside 1.0 needs none."""
    spellings: dict[str, dict[str, None]] = {}
    for cell in dict.fromkeys(table.cells(column.name) if column.categories else []):
        if name := category_key(cell):
            spelled = cell if is_code(cell) or math.isnan(number(cell)) else name
            spellings.setdefault(name, {})[spelled] = None
    merged = [
        " = ".join(repr(c[:40]) for c in list(cells)[:3]) for cells in spellings.values() if len(cells) > 1
    ]
    shown = "; ".join(merged[:3]) + "; …" * (len(merged) > 3)
    said = Note(
        f"In the column {column.name!r}, these count as the same: {shown}.",
        f"{column.name!r} 列里，这些写法算作同一个值：{shown}。",
    )
    return [said] if merged else []


def standardised(table: Table, column: Column) -> Column:
    scaled = _number_column(column.name, table.numbers(column.name), True)
    return column.model_copy(update=scaled.model_dump(include={"fill", "mean", "scale"}))


def _number_column(name: str, numbers: np.ndarray, scale: bool) -> Column:
    known = numbers[~np.isnan(numbers)]
    if not known.size:
        return Column(name=name)
    with np.errstate(over="ignore"):
        spread = float(known.std()) if known.min() < known.max() else 1.0
    if not math.isfinite(spread):
        raise InputError(
            f"The numbers in the column {name!r} are too large. Keep them under 1e150.",
            f"{name!r} 列里的数太大了。请不要超过 1e150。",
        )
    mean, spread = (float(known.mean()), spread or 1.0) if scale else (0.0, 1.0)
    return Column(name=name, fill=float(np.median(known)), mean=mean, scale=spread)


def holds_numbers(cells: list[str]) -> bool:
    """A few words among many numbers are slips, which `Table.numbers` reports. "1", "2", "3+" are categories."""
    counts = Counter(cells)
    words = [cell for cell in counts if math.isnan(number(cell)) and not is_missing(cell)]
    numbers = [cell for cell in counts if not math.isnan(number(cell))]
    if all(map(is_infinite, words)):
        return bool(numbers or words)
    wordy = sum(counts[cell] for cell in words)
    return sum(counts[cell] for cell in numbers) > 4 * wordy and (wordy == 1 or len(numbers) > FEW / 2)


def _categories(cells: list[str], most: int) -> tuple[str, ...]:
    """The commonest ones in order, each in its commonest spelling."""
    spellings: dict[str, str] = {}
    for cell, _ in Counter(cells).most_common():
        name = category_key(cell)
        spellings.setdefault(
            name, str(cell) if is_code(cell) or (name and math.isnan(number(cell))) else name
        )
    kept = list(spellings)[:most]
    numeric = not any(math.isnan(number(name)) for name in kept)
    return tuple(spellings[name] for name in (sorted(kept, key=float) if numeric else sorted(kept)))
