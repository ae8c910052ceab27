"""This module infers each column's type from its cells: numeric, categorical, or of no use as an input.

For the target it thereby chooses between classification and regression. The result is a `Column`, which encodes cells.
A cell is one entry of the table, as text. Its *key* is a normalised form that all spellings of one category share:
"Male", "male" and "male." all have the key "male".
"""

import math
import re
from collections import Counter

import numpy as np

from whygrad.data.tables.numbers import is_digit_identifier, is_infinite, is_missing, parse_number
from whygrad.data.tables.table import Table, normalize_name
from whygrad.errors import InputError
from whygrad.messages import Message, plural
from whygrad.tasks.tables.columns import Column, category_key, is_number
from whygrad.tasks.tables.settings import TableSettings

# Up to this many distinct values are taken for categories, and not for quantities or free text.
FEW_VALUES = 20
MAX_INPUT_CATEGORIES = 100  # An input keeps its commonest categories. Any others are encoded as all zeros.
MAX_CLASSES = 1000
# A column with words is numeric only if it has over this many numbers for each word.
MIN_NUMBERS_PER_WORD = 4
# A note to the user lists at most this number of categories, and this number of spellings of each.
MAX_SPELLINGS_SHOWN = 3
# A target's whole numbers are taken for class labels only if each value has this number of rows on average.
MIN_ROWS_PER_CLASS = 3
# If the user chose cross-entropy, over FEW_VALUES classes are allowed, given this number of rows for each on average.
MIN_ROWS_PER_EXPECTED_CLASS = 10
MAX_CELL_CHARACTERS_SHOWN = 40

# The name of a column of row numbers, in lower case and with spaces for underscores.
ID_COLUMN_NAME = re.compile(
    r"""
    (.*\W)? (id | index | idx | row | rownames | no\.? | number | \#)   # "id", "passenger id", "serial no."
    | unnamed.*                                                         # pandas' "unnamed: 0"
    | .* [序编編学學] [号號]                                              # "序号" (serial no.), "学号" (student no.)
    """,
    re.VERBOSE,
)
BEFORE_CAMEL_CASE_ID = re.compile(r"(?<=[a-z])(?=I[dD])")  # between the two words of "PassengerId"


def holds_numbers(cells: list[str]) -> bool:
    """Return whether a column is numeric.

    A *word* is any cell that is neither a finite number nor missing. A lone word, or a few among many different
    numbers, is a typing error, like "17O" among heights: the column is numeric, and reading its numbers will raise an
    error that names the cell. Several words among few different numbers are categories, as in "1", "2", "3+".
    """
    counts = Counter(cells)
    numbers = [cell for cell in counts if is_number(cell)]
    words = [cell for cell in counts if not is_number(cell) and not is_missing(cell)]
    if all(is_infinite(word) for word in words):  # There are no words, or only the likes of "inf".
        return bool(numbers or words)
    number_count = sum(counts[cell] for cell in numbers)
    word_count = sum(counts[cell] for cell in words)
    if number_count <= MIN_NUMBERS_PER_WORD * word_count:
        return False
    has_many_different_numbers = len(numbers) > FEW_VALUES / 2
    return word_count == 1 or has_many_different_numbers


def infer_input(table: Table, training: Table, name: str, standardise: bool) -> Column:
    """Return the encoding of an input. Its statistics come from the training rows, so that the holdout cannot leak."""
    if holds_numbers(table.cells(name)):
        return _fit_numeric_column(name, training.numbers(name), standardise)
    categories = _list_categories(training.cells(name), MAX_INPUT_CATEGORIES)
    return Column(name=name, form="one-hot", categories=categories)


def find_reason_to_drop(table: Table, name: str) -> Message | None:
    """Return why a column is of no use as an input, or None if it may be of use.

    A column that only identifies the rows lets a network memorise them, or read the answers off a sorted table.
    """
    cells = [cell for cell in table.cells(name) if not is_missing(cell)]
    if not cells:
        return Message("it is empty")
    distinct_count = len(set(cells))
    if not holds_numbers(cells):
        if distinct_count > max(FEW_VALUES, len(cells) / 2):
            return Message("most rows have a text of their own")
        return None
    is_unique = distinct_count == len(table) and len(table) > 2  # Two rows may differ by mere chance.
    if is_unique and _has_id_name(table, name) and all(parse_number(cell).is_integer() for cell in cells):
        return Message("it only numbers the rows")
    return None


def _has_id_name(table: Table, name: str) -> bool:
    # "column 1" is the name given to a blank first heading, such as pandas writes above its index.
    if table.has_header and name == "column 1":
        return True
    spaced_name = BEFORE_CAMEL_CASE_ID.sub(" ", name)  # "PassengerId" becomes "Passenger Id".
    return bool(ID_COLUMN_NAME.fullmatch(normalize_name(spaced_name)))


def infer_target(table: Table, name: str, settings: TableSettings) -> Column:
    """Return the encoding of a target: classes, or else a number that is not yet standardised.

    Usually the cells decide, together with any loss and output activation that the user chose: 0, 1, 2 over many rows
    are classes, and 0.5, 1.7, 2.2 are numbers. A `Column` with no `form` is a number.
    """
    # Only the scikit-learn estimators declare the task: "classes" for a classifier, and "amounts" for a regressor.
    declared_task = table.answers
    if declared_task == "amounts":
        return Column(name=name)
    cells = table.cells(name)
    classes = _list_categories(cells, limit=len(cells))
    label_type = table.label_types.get(name)  # the values' Python type, which predictions are to have too

    if not declared_task:
        if holds_numbers(cells) and not _are_numbers_classes(table, name, len(classes), settings):
            # A target with two values is fitted as a number here, but keeps them so that it has an accuracy.
            is_only_target = table.targets == 1
            if len(classes) == 2 and is_only_target:
                return Column(name=name, categories=classes, label_type=label_type)
            return Column(name=name)
        _check_class_count(name, len(classes), len(cells))

    # Two classes need only one output, except under a softmax, which has an output for each.
    if len(classes) == 2 and settings.output_activation != "softmax":
        return Column(name=name, form="binary", categories=classes, label_type=label_type)
    return Column(name=name, form="one-hot", categories=classes, label_type=label_type)


def _are_numbers_classes(table: Table, name: str, value_count: int, settings: TableSettings) -> bool:
    """Return whether a numeric target holds class labels. `value_count` is its number of distinct values."""
    are_whole = bool((table.numbers(name) % 1 == 0).all())
    if table.targets > 1:  # Several target columns are always fitted as numbers.
        return False
    if settings.output_activation == "softmax":
        return True
    if settings.loss == "cross-entropy":  # The user expects classes, so more of them are allowed.
        max_classes = max(FEW_VALUES, len(table) / MIN_ROWS_PER_EXPECTED_CLASS)
        return value_count == 2 or (are_whole and 1 < value_count <= max_classes)
    if settings.output_activation is not None:  # The user's activation is fitted to the numbers as they are.
        return False
    if value_count == 2:
        return True
    max_classes = min(FEW_VALUES, len(table) / MIN_ROWS_PER_CLASS)
    if settings.loss is not None:  # The user chose the squared error, which asks for regression.
        return False
    return are_whole and 1 < value_count <= max_classes


def _check_class_count(name: str, class_count: int, row_count: int) -> None:
    """Refuse a target that has only one class, or too many: over MAX_CLASSES, or under two rows for each."""
    max_classes = min(MAX_CLASSES, max(FEW_VALUES, row_count / 2))
    if 1 < class_count <= max_classes:
        return
    raise InputError(
        plural(
            "The target {name!r} has {count:,} different value in {rows:,} rows, so it cannot be learned as classes. "
            "Name the column to predict with {--target}.",
            "The target {name!r} has {count:,} different values in {rows:,} rows, so it cannot be learned as classes. "
            "Name the column to predict with {--target}.",
            count=class_count,
            name=name,
            rows=row_count,
        )
    )


def note_merged_spellings(table: Table, column: Column) -> Message | None:
    """Return a note on the cells that differ and yet count as one category, if there are any."""
    if not column.categories:
        return None
    spellings_by_key: dict[str, list[str]] = {}
    for cell in dict.fromkeys(table.cells(column.name)):
        cell_key = category_key(cell)
        if not cell_key:  # The cell is empty.
            continue
        spellings = spellings_by_key.setdefault(cell_key, [])
        spelling = _spell_category(cell, cell_key)  # "1" beside "1.0" needs no note.
        if spelling not in spellings:
            spellings.append(spelling)

    groups = [_show_as_equal(spellings) for spellings in spellings_by_key.values() if len(spellings) > 1]
    if not groups:
        return None
    if len(groups) > MAX_SPELLINGS_SHOWN:
        groups = [*groups[:MAX_SPELLINGS_SHOWN], "…"]
    return Message(
        "In the column {name!r}, these count as the same: {groups}.",
        name=column.name,
        groups="; ".join(groups),
    )


def _show_as_equal(spellings: list[str]) -> str:
    shown = spellings[:MAX_SPELLINGS_SHOWN]
    return " = ".join(repr(spelling[:MAX_CELL_CHARACTERS_SHOWN]) for spelling in shown)


def standardise_target(training: Table, column: Column) -> Column:
    """Return a numeric target's column with the mean and the standard deviation of the training rows."""
    fitted = _fit_numeric_column(column.name, training.numbers(column.name), standardise=True)
    return column.model_copy(update={"fill": fitted.fill, "mean": fitted.mean, "scale": fitted.scale})


def _fit_numeric_column(name: str, numbers: np.ndarray, standardise: bool) -> Column:
    """Return the column for these numbers. Their median will stand in for a missing one."""
    known = numbers[~np.isnan(numbers)]
    if not known.size:
        return Column(name=name)
    with np.errstate(over="ignore"):
        deviation = float(known.std()) if known.min() < known.max() else 1.0
    if not math.isfinite(deviation):
        raise InputError(
            Message("The numbers in the column {name!r} are too large. Keep them under 1e150.", name=name)
        )
    median = float(np.median(known))
    if not standardise:
        return Column(name=name, fill=median)
    # The deviation of very tiny numbers can underflow to 0.
    return Column(name=name, fill=median, mean=float(known.mean()), scale=deviation or 1.0)


def _list_categories(cells: list[str], limit: int) -> tuple[str, ...]:
    """Return up to `limit` of the commonest categories, sorted, and each in its commonest spelling."""
    spelling_by_key: dict[str, str] = {}
    for cell, _ in Counter(cells).most_common():
        cell_key = category_key(cell)
        spelling_by_key.setdefault(cell_key, _spell_category(cell, cell_key))

    keys = list(spelling_by_key)[:limit]
    if all(is_number(cell_key) for cell_key in keys):
        keys.sort(key=float)
    else:
        keys.sort()
    return tuple(spelling_by_key[cell_key] for cell_key in keys)


def _spell_category(cell: str, cell_key: str) -> str:
    """Return a word, or a code such as "007", as written. A number or a blank becomes its key: "1.0" gives "1"."""
    is_word = bool(cell_key) and not is_number(cell)
    return str(cell) if is_word or is_digit_identifier(cell) else cell_key
