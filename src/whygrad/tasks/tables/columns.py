"""How a table's cells become a network's numbers, and its outputs become answers again."""

import math
import re
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from whygrad.data.tables.numbers import MARKS, is_code, is_missing, number, plain
from whygrad.data.tables.table import Table, key
from whygrad.data.tables.values import LabelType


class Column(BaseModel, frozen=True):
    """A number becomes (number − mean) / scale. Text becomes a 1 for its category among 0s for the others."""

    name: str
    form: Literal["number", "one-hot", "binary"] = "number"  # binary: a single 0 or 1 for two categories
    categories: tuple[str, ...] = ()  # of a number, only if it is a target that takes two values
    fill: float = 0.0  # stands in for a missing number
    mean: float = 0.0
    scale: float = 1.0
    label_type: LabelType | None = None  # of a target's classes, if Python gave them

    @property
    def labels(self) -> list[Any]:
        """The categories as they were given. A file's are whole numbers if they all are, and otherwise text."""
        if self.label_type == "bool":
            return [name in ("True", "1") for name in self.categories]
        if self.label_type != "number" and any(n.startswith("0") and is_code(n) for n in self.categories):
            return list(self.categories)
        if self.label_type != "text" and all(n.removeprefix("-").isdecimal() for n in self.categories):
            return list(map(int, self.categories))
        if self.label_type == "number" and not any(math.isnan(number(name)) for name in self.categories):
            return list(map(float, self.categories))
        return list(self.categories)

    @property
    def names(self) -> list[str]:
        """One for each number that this column becomes."""
        return [f"{self.name}={c}" for c in self.categories] if self.form == "one-hot" else [self.name]

    @property
    def codes(self) -> np.ndarray:
        """[categories, numbers] What each category becomes."""
        if self.form == "number":
            return (np.array(self.categories, float)[:, None] - self.mean) / self.scale
        return np.eye(len(self.categories))[:, int(self.form == "binary") :]

    def encode(self, table: Table) -> np.ndarray:
        """[T, numbers] A category that training never saw becomes all zeros."""
        if self.form == "number":
            numbers = table.numbers(self.name)
            return (np.where(np.isnan(numbers), self.fill, numbers)[:, None] - self.mean) / self.scale
        return np.vstack([self.codes, np.zeros(len(self.names))])[self.places(table.cells(self.name))]

    def places(self, cells: list[str]) -> np.ndarray:
        """Each cell's place among the categories, or −1."""
        # A stored category may be text, such as "₹500", that is now read as a number.
        spellings = [*(plain([*self.categories], mark) for mark in MARKS), self.categories]
        known = {category_key(name): n for names in spellings for n, name in enumerate(names)}
        if self.label_type == "bool":
            known |= {"false": 0, "0": 0, "true": 1, "1": 1}
        place = {cell: known.get(category_key(cell), -1) for cell in set(cells)}
        return np.array([place[cell] for cell in cells], int)

    def nearest(self, outputs: np.ndarray) -> np.ndarray:
        """The place of the category that each row of outputs is closest to, or −1 if they are not finite."""
        with np.errstate(all="ignore"):
            closeness = outputs @ self.codes.T - (self.codes**2).sum(axis=1) / 2
        return np.where(np.isfinite(outputs).all(axis=1), closeness.argmax(axis=1), -1)


def category_key(cell: str) -> str:
    """The same for "Male" and "male.", for "1" and "1.0", and for every way of leaving a cell empty."""
    if is_missing(cell) and key(cell) not in ("none", "无", "-"):  # Among words, these are answers.
        return ""
    if cell.isascii() and cell.isdigit():  # A float would round a long code.
        return cell.lstrip("0") or "0"
    word = key(cell).rstrip(".。") or key(cell)
    return word if math.isnan(number(cell)) else repr(number(cell) + 0.0).removesuffix(".0")


def encode(columns: tuple[Column, ...], table: Table) -> np.ndarray:
    return np.hstack([column.encode(table) for column in columns])


def image_side(columns: tuple[Column, ...]) -> int:
    """If these are the pixels of a square image, as p0 to p63 are, how many lie along its side; or else 0."""
    side, stems = math.isqrt(len(columns)), {re.sub(r"\d+", "", column.name) for column in columns}
    is_square = side >= 6 and side * side == len(columns)
    return side if is_square and len(stems) == 1 and all(c.form == "number" for c in columns) else 0


def unscaled(columns: tuple[Column, ...], encoded: np.ndarray) -> np.ndarray:
    """Rows of numbers, in the table's own units again."""
    return encoded * [column.scale for column in columns] + [column.mean for column in columns]
