"""This module defines `Formula`: arithmetic that remembers how it was done.

`whygrad explain` and the browser interface print these, so the formula that a person reads is always the one that gave
the number. The other types here let the files beside this one describe an operation cell by cell. A *trace* holds every
array of one forward and backward pass, a `Record` is one of those arrays, and a *cell* is one number in it.

For example, `w[0, 1] * x[2, 1]` is a formula whose `value` is the product, whose `operator` is "×", and whose `parts`
are the two cells.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from whygrad.core.trace import Cell, Record

Item = TypeVar("Item")
Index = tuple[int, ...]  # of a cell in its array


class LazyRow(Sequence[Item]):
    """A row that may be as long as a vocabulary, whose items are made only when they are looked at.

    `values` holds each item's numerical value, so that the items can be summed or sorted without being made.
    """

    def __init__(self, values: np.ndarray, make: Callable[[int], Item]) -> None:
        self.values = np.asarray(values, float)
        self.make = make

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        # Indexing a range resolves a negative index, and raises the `IndexError` that ends an iteration.
        position = range(len(self))[index]
        return self.make(position)


@dataclass(slots=True)
class Formula:
    """A number, with the operator and the parts that made it.

    With no operator it is a constant, or a `cell` of a trace. With the operator "=", it is its only part under a new
    `symbol`. The other operators are + − × / ^ √, and the names of functions. Symbols have subscripts and superscripts
    as in TeX: w_{2,1}^{(1)}.
    """

    value: float
    operator: str = ""
    parts: Sequence["Formula"] = ()
    symbol: str = ""
    cell: Cell | None = None

    def __add__(self, other: "Formula") -> "Formula":
        return total([self, other])

    def __sub__(self, other: "Formula") -> "Formula":
        return Formula(self.value - other.value, "−", (self, other))

    def __neg__(self) -> "Formula":
        return Formula(-self.value, "−", (self,))

    def __mul__(self, other: "Formula") -> "Formula":
        return Formula(self.value * other.value, "×", (self, other))

    def __truediv__(self, other: "Formula") -> "Formula":
        return Formula(self.value / other.value, "/", (self, other))

    def named(self, symbol: str, cell: Cell | None = None) -> "Formula":
        """Return the same number under a symbol, which a larger formula shows in place of this one's parts."""
        return Formula(self.value, "=", (self,), symbol, cell)


ZERO = Formula(0.0)
ONE = Formula(1.0)
TWO = Formula(2.0)


def constant(symbol: str, value: float) -> Formula:
    """Make a number that is shown by its symbol, such as ε."""
    return Formula(float(value), symbol=symbol)


def total(terms: Iterable[Formula]) -> Formula:
    """Make the sum of these terms. A `LazyRow` is summed without making its items."""
    if isinstance(terms, LazyRow) and len(terms) > 1:  # A shorter row needs no "+", and is handled below.
        return Formula(float(terms.values.sum()), "+", terms)
    parts = tuple(terms)
    if not parts:
        return ZERO
    if len(parts) == 1:
        return parts[0]
    return Formula(sum(part.value for part in parts), "+", parts)


def values_of(items: Sequence[Any]) -> np.ndarray:
    """Return the `value` attribute of each item, such as a formula. A `LazyRow`'s items are not made."""
    if isinstance(items, LazyRow):
        return items.values
    return np.array([item.value for item in items], float)


def call(function: str, value: float, *arguments: Formula) -> Formula:
    """Make the formula function(arguments), whose value the caller has worked out. "^" is a power, and "√" a root."""
    return Formula(float(value), function, arguments)


def square(x: Formula) -> Formula:
    return call("^", x.value * x.value, x, TWO)


def root(x: Formula) -> Formula:
    return call("√", math.sqrt(x.value), x)


def exp(x: Formula) -> Formula:
    e = Formula(math.e, operator="e")  # It is a function with no arguments, which is shown by its name.
    return call("^", math.exp(x.value), e, x)


class Operand:
    """An operation's input, parameter or output in a trace. Indexing it gives a cell as a formula: `x[0, 3]`."""

    def __init__(self, record: Record, symbol: Callable[[Cell], str]) -> None:
        self.record = record
        self.symbol = symbol  # gives a cell its symbol
        self.array = np.asarray(record.value)
        self.shape = self.array.shape

    def __getitem__(self, at: int | Index) -> Formula:
        cell = self.record.cell(at if isinstance(at, tuple) else (at,))
        return Formula(self.array.item(cell.at), symbol=self.symbol(cell), cell=cell)


class Derivative(NamedTuple):
    """The partial derivative of one cell of an operation's output, with respect to one cell of an operand."""

    output_at: Index
    formula: Formula  # ∂output/∂operand


# A `Derivative` for each output cell that one cell of an operand affects. A `LazyRow` here covers one whole output row.
Derivatives = Sequence[Derivative]


class CellFormulas(NamedTuple):
    """The formulas of one call of an operation. Each function takes a cell's indices as its arguments."""

    terms: Callable[..., Sequence[Formula]]  # gives the formulas that add up to a cell of the output
    # For each operand that has a gradient: the output's derivatives with respect to one of its cells.
    derivatives: Sequence[Callable[..., Derivatives]]


def passes_through(*at: int) -> Derivatives:
    """Return the derivatives of an operand that is added unchanged: 1, for the output cell with the same indices."""
    return [Derivative(output_at=at, formula=ONE)]
