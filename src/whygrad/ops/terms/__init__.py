"""This package writes the formulas that a person reads in `whygrad explain`: the arithmetic behind one number.

A *trace* holds every array of one forward and backward pass. Each array is a `Record`, with the `call` that made it,
and a *cell* is one number in it. A cell's *terms* are formulas that add up to its value. Its *paths* are the terms of
the chain rule, one for each later cell that reads it, and they add up to its gradient. A *slope* is a partial
derivative within one operation. For example, the terms of z = w x + b are w x and b, and the path from w through z is
the gradient ∂L/∂z times the slope x.

The formulas of a built-in operation are written by hand, in a function of the same name in one of the files here. That
*formula writer* takes the operation's output and then its arguments, and the names in its signature are the letters
that the formulas show, as in `linear(z, x, w, b)`. For any other operation, `measured.py` finds the formulas
numerically.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from whygrad.core.operation import argument_names, defined_in, is_operand, named_operands
from whygrad.core.trace import Cell, Record, Trace
from whygrad.ops import WITH_BACKWARD
from whygrad.ops.terms import attention, embeddings, losses, neurons, norms
from whygrad.ops.terms.formula import CellFormulas, Derivative, Derivatives, Formula, LazyRow, Operand
from whygrad.ops.terms.measured import MeasuredCall

# This maps each differentiable built-in operation (`WITH_BACKWARD` has them by name) to its formula writer. The key is
# the function itself and not its name, so that a user's replacement of the same name never gets these formulas.
_FORMULA_WRITERS = {
    WITH_BACKWARD[name]: writer
    for name, writer in defined_in(neurons, losses, embeddings, attention, norms).items()
    if name in WITH_BACKWARD
}
# A parameter's letter, by the last word of its name. "table" and "places" are the embeddings of tokens and positions.
PARAMETER_LETTERS = {"weight": "w", "bias": "b", "gain": "γ", "table": "E", "places": "E"}

# A function that chooses a cell's symbol, given the letter that the operation has for it.
Notation = Callable[[str, Cell], str]


def subscripted(letter: str, cell: Cell) -> str:
    """The usual notation: the letter with the cell's indices under it, as in w_{2,1}."""
    if not cell.at:
        return letter
    # `cell.shown` is `cell.at` without the index of a batch that has only one sentence.
    return letter + "_{" + ",".join(map(str, cell.shown)) + "}"


class Path(NamedTuple):
    """One way for a cell x to reach the loss: through the cell y of an operation that reads it."""

    gradient: Formula  # ∂L/∂y, with y as its `cell`
    slope: Formula  # ∂y/∂x

    @property
    def value(self) -> float:
        return self.gradient.value * self.slope.value


def has_written_formulas(record: Record) -> bool:
    """Tell whether this value was made by an operation whose formulas are written out in this package."""
    return record.call is not None and record.call.definition in _FORMULA_WRITERS


def letter_of(record: Record) -> str:
    """Return the letter that formulas show for an operation's output, a parameter or an input."""
    if not record.call:
        last_word = record.name.rpartition(".")[2]
        return PARAMETER_LETTERS.get(last_word, "x")
    if writer := _FORMULA_WRITERS.get(record.call.definition):
        output_letter, *_ = argument_names(writer)
        return output_letter
    return "L" if record.name == "loss" else "y"


def terms(trace: Trace, cell: Cell, notation: Notation = subscripted) -> Sequence[Formula]:
    """Return formulas that add up to the cell. Parameters and inputs were not worked out, and have none."""
    record = trace[cell.name]
    if not record.call:
        return []
    return _cell_formulas(trace, record, notation).terms(*cell.at)


def local_derivatives(trace: Trace, cell: Cell, notation: Notation = subscripted) -> list[Formula]:
    """Return ∂cell/∂a, ∂cell/∂b, … for a cell of a user's operation that is shown only as f(a, b, …).

    Any other cell gets an empty list, since its terms show its arithmetic already.
    """
    record = trace[cell.name]
    if not record.call or has_written_formulas(record):
        return []
    return _measure(trace, record, notation).local_derivatives(*cell.at)


def paths(trace: Trace, cell: Cell, notation: Notation = subscripted) -> dict[str, Sequence[Path]]:
    """Return the cell's paths through each operation that read it, in the order of the forward pass."""
    # A record's `contributions` are keyed by the names of the records that were computed from it.
    readers = sorted(trace[cell.name].contributions, key=list(trace).index)
    return {name: _paths_through(trace, trace[name], cell, notation) for name in readers}


def derivative_between(trace: Trace, cell: Cell, operand: Cell) -> float:
    """Return ∂cell/∂operand, within the one operation that made the cell."""
    values = []
    for derivatives in _derivatives_from(trace, trace[cell.name], operand, subscripted):
        # A `LazyRow` covers a whole output row and makes its items on demand, so make only this column's item.
        if isinstance(derivatives, LazyRow):
            derivatives = [derivatives[cell.at[-1]]]
        values += [derivative.formula.value for derivative in derivatives if derivative.output_at == cell.at]
    return sum(values)


def _paths_through(trace: Trace, reader: Record, cell: Cell, notation: Notation) -> Sequence[Path]:
    """Return the cell's paths through `reader`, the output of one operation that read it."""
    gradient = np.asarray(reader.gradient)
    letter = letter_of(reader)

    def make_path(derivative: Derivative) -> Path:
        reached = reader.cell(derivative.output_at)
        symbol = f"∂L/∂{notation(letter, reached)}"
        upstream = Formula(gradient.item(derivative.output_at), symbol=symbol, cell=reached)
        return Path(gradient=upstream, slope=derivative.formula)

    derivatives_of_each_use = _derivatives_from(trace, reader, cell, notation)
    # A lazy row of derivatives may be as long as a vocabulary, so its paths are made on demand too.
    if len(derivatives_of_each_use) == 1 and isinstance(derivatives_of_each_use[0], LazyRow):
        row = derivatives_of_each_use[0]
        row_at = row[0].output_at[:-1]  # The row's output cells differ only in their last index.
        row_gradient = gradient[row_at]
        return LazyRow(values=row_gradient * row.values, make=lambda column: make_path(row[column]))
    found: list[Path] = []
    for derivatives in derivatives_of_each_use:
        found += map(make_path, derivatives)
    return found


def _derivatives_from(trace: Trace, reader: Record, cell: Cell, notation: Notation) -> list[Derivatives]:
    """Return the derivatives of the reader's cells with respect to the cell, as one list for each use of its array.

    There is usually one use, but an operation may be given an array twice, as in `add(x, x)`.
    """
    derivative_functions = _cell_formulas(trace, reader, notation).derivatives
    # The zip is not strict, because a loss's targets, the last of its operands, have no derivatives.
    pairs = zip(reader.operands, derivative_functions, strict=False)
    return [derivatives_of(*cell.at) for operand, derivatives_of in pairs if operand == cell.name]


def _cell_formulas(trace: Trace, record: Record, notation: Notation) -> CellFormulas:
    """Return the formulas of the call that made this value: from its formula writer, or else by measuring."""
    assert record.call
    writer = _FORMULA_WRITERS.get(record.call.definition)
    if not writer:
        return _measure(trace, record, notation).cell_formulas()
    output_letter, *letters = argument_names(writer)
    operand_names = iter(record.operands)
    arguments = []
    # The call may have left out a last argument that has a default.
    for letter, argument in zip(letters, record.call.arguments, strict=False):
        if is_operand(argument):  # It is an array of floats, and not a setting.
            argument = Operand(trace[next(operand_names)], partial(notation, letter))
        arguments.append(argument)
    return writer(Operand(record, partial(notation, output_letter)), *arguments)


def _measure(trace: Trace, record: Record, notation: Notation) -> MeasuredCall:
    """Prepare to measure a user's operation. Its operands' letters are the names in its own signature."""
    assert record.call
    letters = [name for name, _ in named_operands(record.call.recompute, record.call.arguments)]
    operands = [
        Operand(trace[name], partial(notation, letter))
        for name, letter in zip(record.operands, letters, strict=True)
    ]
    output = Operand(record, partial(notation, letter_of(record)))
    return MeasuredCall(record, output, operands)
