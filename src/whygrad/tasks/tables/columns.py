"""This module encodes a table's cells as a network's numbers, and decodes its outputs into answers.

A numeric column is standardised, and a categorical one is one-hot encoded. `column_types` decides which a column is.
"""

import math
import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from whygrad.data.tables.numbers import (
    DECIMAL_MARKS,
    is_digit_identifier,
    is_missing,
    normalize_numbers,
    parse_number,
)
from whygrad.data.tables.table import Table, normalize_name
from whygrad.data.tables.values import LabelType

UNKNOWN = -1  # stands for a category's index, where a cell is in none of the categories
# In a column of numbers these mean a missing value, but in a column of words they are answers.
ANSWERS_THAT_LOOK_MISSING = ("none", "无", "-")
MIN_IMAGE_SIDE = 6  # in pixels


class Column(BaseModel, frozen=True):
    """This says how one column is encoded. It is stored in model.json, under these field names.

    Each form turns a cell into one or more features, which are the numbers that the network sees:

    - "number": the one feature (value − mean) / scale.
    - "one-hot": a feature for each category, which is 1 for the cell's category and 0 for the others.
    - "binary": one feature, which is 0 for the first of two categories and 1 for the second.
    """

    name: str
    form: Literal["number", "one-hot", "binary"] = "number"
    categories: tuple[str, ...] = ()  # A "number" has them only if it is a target with just two values.
    fill: float = 0.0  # the value that is imputed for a missing number
    mean: float = 0.0
    scale: float = 1.0
    # The type of a target's classes, if they came from Python: "bool", "number" or "text".
    label_type: LabelType | None = None

    @property
    def labels(self) -> list[Any]:
        """Return the categories with the type that the user gave them.

        Categories from a file have no `label_type`. They become integers if all are whole numbers, as "1" and "2" are,
        but stay text if any has a leading zero, as the postcode "02134" has.
        """
        categories = self.categories
        if self.label_type == "bool":
            return [category in ("True", "1") for category in categories]
        # `is_digit_identifier` accepts digits that a float would not preserve, such as "007".
        has_leading_zero = any(
            category.startswith("0") and is_digit_identifier(category) for category in categories
        )
        if has_leading_zero and self.label_type != "number":
            return list(categories)
        are_integers = all(category.removeprefix("-").isdecimal() for category in categories)
        if are_integers and self.label_type != "text":
            return [int(category) for category in categories]
        if self.label_type == "number" and all(is_number(category) for category in categories):
            return [float(category) for category in categories]
        return list(categories)

    @property
    def is_standardised(self) -> bool:
        return self.mean != 0 or self.scale != 1

    @property
    def names(self) -> list[str]:
        """Return a name for each of the column's features, such as "colour=red"."""
        if self.form == "one-hot":
            return [f"{self.name}={category}" for category in self.categories]
        return [self.name]

    @property
    def codes(self) -> np.ndarray:
        """Return each category's *code*, which is the features that encode it, as [categories, features]."""
        if self.form == "number":
            return (np.array(self.categories, float)[:, None] - self.mean) / self.scale
        one_hot = np.eye(len(self.categories))
        return one_hot[:, 1:] if self.form == "binary" else one_hot  # A binary column's are [[0], [1]].

    def encode(self, table: Table) -> np.ndarray:
        """Return this column of the table as [rows, features]. A category that training never saw is all zeros."""
        if self.form == "number":
            numbers = table.numbers(self.name)
            filled = np.where(np.isnan(numbers), self.fill, numbers)
            return (filled[:, None] - self.mean) / self.scale
        # UNKNOWN is −1, so it picks the row of zeros at the end.
        codes = np.vstack([self.codes, np.zeros(len(self.names))])
        return codes[self.find_categories(table.cells(self.name))]

    def find_categories(self, cells: list[str]) -> np.ndarray:
        """Return the index of each cell's category, or UNKNOWN."""
        # An older model may have stored a category as text, such as "₹500", which the table reader now turns into
        # "500". So each category is also looked up as a plain number, with either "." or "," as its decimal mark.
        plain_forms = [normalize_numbers(list(self.categories), mark) for mark in DECIMAL_MARKS]
        index_by_key = {}
        for categories in (*plain_forms, self.categories):
            for index, category in enumerate(categories):
                index_by_key[category_key(category)] = index
        if self.label_type == "bool":  # New rows may spell False and True either way.
            index_by_key |= {"false": 0, "0": 0, "true": 1, "1": 1}

        index_by_cell = {cell: index_by_key.get(category_key(cell), UNKNOWN) for cell in set(cells)}
        return np.array([index_by_cell[cell] for cell in cells], int)

    def classify(self, outputs: np.ndarray) -> np.ndarray:
        """Return the index of the category whose code is nearest to each row, or UNKNOWN if the row is not finite."""
        codes = self.codes
        # |y − c|² = |y|² − 2 (y·c − |c|²/2), so the nearest code c has the largest value of the bracket.
        with np.errstate(all="ignore"):
            closeness = outputs @ codes.T - (codes**2).sum(axis=1) / 2
        is_finite = np.isfinite(outputs).all(axis=1)
        return np.where(is_finite, closeness.argmax(axis=1), UNKNOWN)


def is_number(cell: str) -> bool:
    """Return whether the cell holds a finite number."""
    return not math.isnan(parse_number(cell))


def category_key(cell: str) -> str:
    """Return a key that is equal for spellings of one category, such as "Male" and "male.", or "1" and "1.0".

    Every way of leaving a cell empty has the key "".
    """
    normalised = normalize_name(cell)
    if is_missing(cell) and normalised not in ANSWERS_THAT_LOOK_MISSING:
        return ""
    if cell.isascii() and cell.isdigit():  # A float would round a long code.
        return cell.lstrip("0") or "0"
    if is_number(cell):
        value = parse_number(cell) + 0.0  # The addition turns −0.0 into 0.0.
        return repr(value).removesuffix(".0")
    return normalised.rstrip(".。") or normalised  # A cell of nothing but full stops keeps them.


def encode_columns(columns: Sequence[Column], table: Table) -> np.ndarray:
    """Return the features of all these columns side by side, as [rows, features]."""
    return np.hstack([column.encode(table) for column in columns])


def undo_standardisation(columns: Sequence[Column], features: np.ndarray) -> np.ndarray:
    """Return [rows, features] in the table's own units. Either each column has one feature, or there is one column."""
    return features * [column.scale for column in columns] + [column.mean for column in columns]


def find_image_side(columns: Sequence[Column]) -> int:
    """Return the side of the square image whose pixels these columns are, such as 8 for p0 to p63, or else 0."""
    side = math.isqrt(len(columns))
    is_square = side >= MIN_IMAGE_SIDE and side * side == len(columns)
    names_without_digits = {re.sub(r"\d+", "", column.name) for column in columns}
    are_numeric = all(column.form == "number" for column in columns)
    # Pixels' names differ only in their digits.
    if is_square and are_numeric and len(names_without_digits) == 1:
        return side
    return 0
