"""This module lays an equation out as on a blackboard: name = formula = the formula in numbers = result.

A person reads these in `whygrad explain`, in a terminal or on a page. In a long sum, only the largest terms are written
out, each in a row of its own:

    y = w₀ × x₀           = 0.5 × 2 = 1
      + w₇ × x₇           = 0.3 × 1 = 0.3
      + 62 smaller terms            = 0.1
        total                       = 1.4

A `Formula` is an expression tree, whose nodes each have a value, an operator and parts. A *line* is a formula with a
name, such as y: its operator is "=", and its one part is its right-hand side. An *atom* is a part that is written as
one symbol, such as x₇, and may stand for a *cell*: one number of a model's forward pass, such as `logits[0,5]`.
"""

import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from whygrad.insight.render.blocks import Equations
from whygrad.insight.render.formulas import Precedence, TextWriter, atoms
from whygrad.messages import Message, in_context
from whygrad.ops.terms.formula import Formula, constant, values_of

# A sum stays in one row if it is within both of these limits.
MAX_TERMS_IN_ONE_ROW = 3
MAX_ATOMS_IN_ONE_ROW = 6
MAX_TERMS = 8  # how many terms of a longer sum are written out


class EquationRow(NamedTuple):
    """One row of the blackboard. A long sum takes one for each term, and then one for its total."""

    name: Formula | None  # the line itself in its first row, where its symbol is written; None in the others
    sign: str  # before the term: "=", "+", or nothing for the total
    term: Formula | Message  # A message stands for the smaller terms together, or for the total.
    value: float


def lay_out(line: Formula, max_terms: int = MAX_TERMS) -> list[EquationRow]:
    """Split a line into rows."""
    right_side = _right_side(line)
    if right_side.operator != "+" or _is_short(right_side):
        return [EquationRow(name=line, sign="=", term=right_side, value=line.value)]

    shown = largest_terms(right_side, max_terms)
    first, *others = shown
    layout = [EquationRow(name=line, sign="=", term=first, value=first.value)]
    layout += [EquationRow(name=None, sign="+", term=term, value=term.value) for term in others]
    hidden_count = len(right_side.parts) - len(shown)
    if hidden_count:
        label = Message("{count:,} smaller terms", count=hidden_count)
        hidden_value = line.value - sum(term.value for term in shown)
        layout.append(EquationRow(name=None, sign="+", term=label, value=hidden_value))
    layout.append(EquationRow(name=None, sign="", term=in_context("of a sum", "total"), value=line.value))
    return layout


def _right_side(line: Formula) -> Formula:
    return line.parts[0] if line.operator == "=" else line


def _is_short(total: Formula) -> bool:
    return len(total.parts) <= MAX_TERMS_IN_ONE_ROW and len(list(atoms(total))) <= MAX_ATOMS_IN_ONE_ROW


def largest_terms(total: Formula, max_terms: int = MAX_TERMS) -> list[Formula]:
    """Return the terms of a sum that are written out, in their own order. Hiding only one or two is not worth it."""
    if total.operator != "+" or len(total.parts) <= max_terms + 2:
        return list(total.parts)
    by_size = np.argsort(-np.abs(values_of(total.parts)), kind="stable")
    return [total.parts[index] for index in sorted(by_size[:max_terms].tolist())]


def write_term(row: EquationRow, writer: type[TextWriter], digits: int) -> tuple[str, str]:
    """Write a row's term in symbols and in numbers. Either is empty where it would only repeat its neighbour."""
    term = row.term
    assert isinstance(term, Formula)
    symbols = ""
    # A line with no right-hand side is its own term, and its symbol is already written as the name.
    if term is not row.name and any(atom.symbol for atom in atoms(term)):
        # Without brackets, the row "+ (a − b)" would read as two terms.
        needs_brackets = row.sign == "+" and term.operator == "−"
        symbols = writer().write(term, Precedence.PRODUCT if needs_brackets else Precedence.SUM)
    numbers = ""
    if term.operator not in ("", "="):  # An atom's number would only repeat the row's value.
        numbers = writer(digits).write(term)
    return symbols, numbers


def shown_atoms(line: Formula) -> Iterator[Formula]:
    """Yield the atoms of those terms of a line that are written out."""
    for row in lay_out(line):
        if isinstance(row.term, Formula) and row.term is not line:
            yield from atoms(row.term)


def with_definitions(line: Formula) -> list[Formula]:
    """Return the lines that define the named formulas in this one, each before its first use, and then the line.

    For softmax's p = exp(x) / S, these are the line that defines the sum S, and then the line for p.
    """
    line_by_symbol: dict[str, Formula] = {}

    def visit(formula: Formula) -> None:
        for atom in shown_atoms(formula):
            if atom.operator == "=" and atom.symbol not in line_by_symbol:
                visit(atom)
        line_by_symbol[formula.symbol] = formula

    visit(line)
    return list(line_by_symbol.values())


def difference_quotient(symbol: str, losses: dict[str, float], step: Formula) -> Equations:
    """Write the finite difference (one loss − another) / step. `losses` maps their symbols to their values.

    The two losses share their leading digits, so they are printed with enough further digits for the difference to
    show. The result is worked out from the printed numbers, so that a reader who checks it by hand gets the same.
    """
    (first_symbol, first), (second_symbol, second) = losses.items()

    def make_line(minuend: float, subtrahend: float) -> Formula:
        return ((constant(first_symbol, minuend) - constant(second_symbol, subtrahend)) / step).named(symbol)

    if not math.isfinite(first - second):  # An infinite or NaN loss has no digits to count.
        return Equations([make_line(first, second)])
    shared_digits = 0.0
    if first != second:
        shared_digits = math.log10(max(abs(first), abs(second)) / abs(first - second))
    # Print 7 digits beyond the shared ones, up to the 15 that a float64 holds.
    digits = min(15, 7 + max(0, math.ceil(shared_digits)))
    printed_first = Decimal(f"{first:.{digits}g}")
    printed_second = Decimal(f"{second:.{digits}g}")
    line = make_line(float(printed_first), float(printed_second))
    # The subtraction is done in `Decimal`, since in floats it would add rounding error that the reader cannot see.
    line.value = float(f"{float(printed_first - printed_second) / step.value:.6g}")
    return Equations([line], digits)


def line_as_dict(line: Formula) -> dict[str, Any]:
    """Return a line for `--json`: every term, with none left out, and the cell that each operand came from."""
    right_side = _right_side(line)
    terms = right_side.parts if right_side.operator == "+" else [right_side]
    return {
        "symbol": TextWriter().write(line),
        "cell": _cell_name(line),
        "result": line.value,
        "terms": [_term_as_dict(term) for term in terms],
    }


def _term_as_dict(term: Formula) -> dict[str, Any]:
    operands = [
        {"symbol": TextWriter().write(atom), "value": atom.value, "cell": _cell_name(atom)}
        for atom in atoms(term)
        if atom.symbol
    ]
    return {
        "formula": TextWriter().write(term),
        "numbers": TextWriter(digits=6).write(term),
        "result": term.value,
        "operands": operands,
    }


def _cell_name(formula: Formula) -> str | None:
    return str(formula.cell) if formula.cell else None
