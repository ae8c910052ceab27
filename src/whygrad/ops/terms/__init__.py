"""This package writes out the arithmetic behind one *cell* of a trace, which is one number of one of its values.

A cell's *terms* are formulas that add up to its value. Its *paths* are the ways by which it reaches the loss, and
their products add up to its gradient.

Each of our operations is *worded*: one of the files here has a function of the same name, which takes the operation's
output and then its arguments, and returns its `CellFormulas`. The names of that function's arguments are the letters
that the formulas show. For any other operation, `measured.py` finds the formulas from its `backward`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from whygrad.core.operation import argument_names, defined_in, is_operand, named_operands
from whygrad.core.trace import Cell, Record, Trace
from whygrad.ops import WITH_BACKWARD
from whygrad.ops.terms import attention, embeddings, losses, neurons, norms
from whygrad.ops.terms.formula import CellFormulas, Formula, LazyRow, Operand, Slope, Slopes
from whygrad.ops.terms.measured import MeasuredCall

# The key is the operation itself and not its name, so that our formulas are never shown for a user's replacement.
_WORDINGS = {
    WITH_BACKWARD[name]: wording
    for name, wording in defined_in(neurons, losses, embeddings, attention, norms).items()
    if name in WITH_BACKWARD
}
# A parameter's letter, by the last word of its name.
PARAMETER_LETTERS = {"weight": "w", "bias": "b", "gain": "γ", "table": "E", "places": "E"}

# A function that chooses a cell's symbol, given the letter that the operation has for it.
Notation = Callable[[str, Cell], str]


def subscripted(letter: str, cell: Cell) -> str:
    """The usual notation: the letter with the cell's indices under it, as in w_{2,1}."""
    if not cell.at:
        return letter
    return letter + "_{" + ",".join(map(str, cell.shown)) + "}"


class Path(NamedTuple):
    """One way for a cell x to reach the loss: through the cell y of an operation that reads it."""

    gradient: Formula  # ∂L/∂y, with y as its `cell`
    slope: Formula  # ∂y/∂x

    @property
    def value(self) -> float:
        return self.gradient.value * self.slope.value


def is_worded(record: Record) -> bool:
    """Tell whether this value was made by an operation whose formulas are written out in this package."""
    return record.call is not None and record.call.definition in _WORDINGS


def letter_of(record: Record) -> str:
    """Return the letter that formulas have for an operation's output, a parameter or an input."""
    if not record.call:
        last_word = record.name.rpartition(".")[2]
        return PARAMETER_LETTERS.get(last_word, "x")
    if wording := _WORDINGS.get(record.call.definition):
        return argument_names(wording)[0]
    return "L" if record.name == "loss" else "y"


def terms(trace: Trace, cell: Cell, notation: Notation = subscripted) -> Sequence[Formula]:
    """Return formulas that add up to the cell. Parameters and inputs were not worked out, and have none."""
    record = trace[cell.name]
    if not record.call:
        return []
    return _cell_formulas(trace, record, notation).terms(*cell.at)


def local_slopes(trace: Trace, cell: Cell, notation: Notation = subscripted) -> list[Formula]:
    """Return how the cell moves with its operands, if its terms do not show that."""
    record = trace[cell.name]
    if not record.call or is_worded(record):
        return []
    return _measure(trace, record, notation).local_slopes(*cell.at)


def paths(trace: Trace, cell: Cell, notation: Notation = subscripted) -> dict[str, Sequence[Path]]:
    """Return the cell's paths through each operation that read it, in the order of the forward pass."""
    readers = sorted(trace[cell.name].contributions, key=list(trace).index)
    return {name: _paths_through(trace, trace[name], cell, notation) for name in readers}


def slope_between(trace: Trace, cell: Cell, operand: Cell) -> float:
    """Return ∂cell/∂operand, within the one operation that made the cell."""
    values = []
    for slopes in _slopes_from(trace, trace[cell.name], operand, subscripted):
        if isinstance(slopes, LazyRow):  # It is a whole row, of which only one item need be made.
            slopes = [slopes[cell.at[-1]]]
        values += [slope.formula.value for slope in slopes if slope.at == cell.at]
    return sum(values)


def _paths_through(trace: Trace, reader: Record, cell: Cell, notation: Notation) -> Sequence[Path]:
    """Return the cell's paths through one operation that read it."""
    gradient = np.asarray(reader.gradient)
    letter = letter_of(reader)

    def make_path(slope: Slope) -> Path:
        reached = reader.cell(slope.at)
        symbol = f"∂L/∂{notation(letter, reached)}"
        return Path(Formula(gradient.item(slope.at), symbol=symbol, cell=reached), slope.formula)

    slopes_of_each_use = _slopes_from(trace, reader, cell, notation)
    if len(slopes_of_each_use) == 1 and isinstance(slopes_of_each_use[0], LazyRow):
        row = slopes_of_each_use[0]
        row_gradient = gradient[row[0].at[:-1]]
        return LazyRow(row_gradient * row.values, lambda column: make_path(row[column]))
    found: list[Path] = []
    for slopes in slopes_of_each_use:
        found += map(make_path, slopes)
    return found


def _slopes_from(trace: Trace, reader: Record, cell: Cell, notation: Notation) -> list[Slopes]:
    """Return what the cell reaches in the reader's output, once for each time that the reader has it as an operand."""
    slope_functions = _cell_formulas(trace, reader, notation).slopes
    # A loss's targets come last, and have no slopes.
    pairs = zip(reader.operands, slope_functions, strict=False)
    return [slopes_of(*cell.at) for operand, slopes_of in pairs if operand == cell.name]


def _cell_formulas(trace: Trace, record: Record, notation: Notation) -> CellFormulas:
    """Return the formulas of the call that made this value: worded if it is ours, and otherwise measured."""
    assert record.call
    wording = _WORDINGS.get(record.call.definition)
    if not wording:
        return _measure(trace, record, notation).cell_formulas()
    output_letter, *letters = argument_names(wording)
    operand_names = iter(record.operands)
    arguments = []
    # The call may have left out a last argument that has a default.
    for letter, argument in zip(letters, record.call.arguments, strict=False):
        if is_operand(argument):
            argument = Operand(trace[next(operand_names)], partial(notation, letter))
        arguments.append(argument)
    return wording(Operand(record, partial(notation, output_letter)), *arguments)


def _measure(trace: Trace, record: Record, notation: Notation) -> MeasuredCall:
    """Prepare to measure a user's operation. Its operands' letters are the names in its own signature."""
    assert record.call
    letters = [name for name, _ in named_operands(record.call.again, record.call.arguments)]
    operands = [
        Operand(trace[name], partial(notation, letter))
        for name, letter in zip(record.operands, letters, strict=True)
    ]
    output = Operand(record, partial(notation, letter_of(record)))
    return MeasuredCall(record, output, operands)
