"""This module writes the arithmetic behind one number of a model, for a person to read in `whygrad explain`.

A *trace* holds every value and gradient of one forward and backward pass, as named arrays (*stages* and parameters),
and a *cell* is one number in such an array. Take y = w × x, with w = 3 and x = 2, and suppose that ∂L/∂y = 5:

    work_forward, for y:   y = w × x = 3 × 2 = 6
    work_backward, for x:  ∂L/∂x = ∂L/∂y × w = 5 × 3 = 15
    work_onward, for y:    ∂L/∂w += ∂L/∂y × ∂y/∂w = 5 × 2 = 10, and likewise for x

The arrays w and x are the product's *operands*, and the product is a *reader* of each. A *path* leads from x to one
cell of a reader's output, y, and has a *slope*, the local partial derivative ∂y/∂x. A gradient is a sum over paths.

A `Formula` is an expression tree, whose leaves are *atoms*, and a *line* is a formula with a name, like those above
(its operator is "="). A `Notation` gives each cell its symbol, such as w_{2,1}. The formulas come from `ops/terms`, and
`render/equations.py` lays them out.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from whygrad.core.trace import Cell, Trace
from whygrad.insight.render.blocks import Block, Equations, Paragraph
from whygrad.insight.render.equations import line_as_dict, shown_atoms, with_definitions
from whygrad.insight.render.formulas import TextWriter, split_symbol
from whygrad.insight.render.page import Page
from whygrad.insight.render.report import Report
from whygrad.messages import CLAUSE_COMMA, Language, Message, join
from whygrad.ops.terms import Notation, Path, derivative_between, letter_of, local_derivatives, paths, terms
from whygrad.ops.terms.formula import Formula, LazyRow, constant, total, values_of

# `work_onward` follows a gradient to at most this number of cells in each operand, or in the only operand.
MAX_CELLS_PER_OPERAND = 4
MAX_CELLS_OF_ONLY_OPERAND = 12
MAX_TERMS_SEARCHED = 16  # It looks for those cells in only this number of each sum's largest terms.

REMAINDER_NOTE = Message(
    "r is what the paths shown do not account for. Either the model uses this value outside any operation, or a "
    "`backward` is wrong, which `whygrad doctor` would find."
)

# A function that writes out one path's product: the gradient that arrives along it, times its slope.
PathWriter = Callable[[Path], Formula]


@dataclass(repr=False)
class Working:
    """The arithmetic behind one cell, or behind its gradient. Print it, or let Jupyter show it."""

    cell: Cell
    backward: bool  # whether it is the gradient that is worked out
    lines: list[Formula]  # The last line gives the result, and the earlier ones define the symbols in it.
    blocks: list[Block]  # the same lines with their prose, for a report
    language: Language

    @property
    def value(self) -> float:
        """The number that the model itself computed, or NaN for padding."""
        return self.lines[-1].value if self.lines else np.nan

    def as_dict(self) -> dict[str, Any]:
        lines = [line_as_dict(line) for line in self.lines]
        return {"cell": str(self.cell), "backward": self.backward, "value": self.value, "lines": lines}

    def html(self) -> str:
        """Return the blocks as a fragment of HTML, to be put into another page."""
        return Page(self.language).html(self.blocks)

    def __repr__(self) -> str:
        return repr(self._build_report())

    def _repr_html_(self) -> str:
        return self._build_report()._repr_html_()

    def _build_report(self) -> Report:
        title = f"∂L/∂{self.cell}" if self.backward else str(self.cell)
        return Report(title, self.blocks, self.language)


def value_line(trace: Trace, cell: Cell, notation: Notation) -> Formula:
    """Return the line `cell = sum of terms`. Its value is the model's own, and equals that sum up to rounding."""
    record = trace[cell.name]
    cell_terms = terms(trace, cell, notation)
    value = np.asarray(record.value).item(cell.at)
    return _name_sum(cell_terms, value, notation(letter_of(record), cell), cell)


def _name_sum(summands: Sequence[Formula], value: float, symbol: str, cell: Cell) -> Formula:
    """Make the line `symbol = Σ summands = value`, or just `symbol = value` if there is nothing to add up."""
    if summands:
        return Formula(value, operator="=", parts=(total(summands),), symbol=symbol, cell=cell)
    return Formula(value, symbol=symbol, cell=cell)


def work_forward(trace: Trace, cell: Cell, notation: Notation, language: Language) -> Working:
    """Work out a cell's value. For a user's own operation, add the slopes that its `backward` gives."""
    lines = with_definitions(value_line(trace, cell, notation))
    heading = Message("`{cell}`: {note}.", cell=str(cell), note=trace[cell.name].note)
    blocks: list[Block] = [Paragraph(heading), *_show_with_legend(lines)]
    if slopes := local_derivatives(trace, cell, notation):
        introduction = Message("Its `backward` gives these slopes:")
        blocks += [Paragraph(introduction, "aside"), Equations(slopes)]
    return Working(cell, backward=False, lines=lines, blocks=blocks, language=language)


def work_backward(
    trace: Trace, cell: Cell, notation: Notation, language: Language, write_path: PathWriter
) -> Working:
    """Work out a cell's gradient as the sum over its paths. If it has several readers, each gets a sum of its own.

    Any part of the gradient that the paths do not account for is added as one more term, the *remainder*.
    """
    record = trace[cell.name]
    paths_by_reader = {reader: found for reader, found in paths(trace, cell, notation).items() if found}
    sum_by_reader = {reader: _sum_paths(found, write_path) for reader, found in paths_by_reader.items()}
    gradient = 0.0 if record.gradient is None else np.asarray(record.gradient).item(cell.at)
    symbol = f"∂L/∂{notation(letter_of(record), cell)}"
    # The loss's own gradient is 1 by definition, and has no paths to account for it.
    remainder = [] if cell.name == "loss" else _find_remainder(gradient, paths_by_reader.values())

    blocks: list[Block] = []
    # With a remainder and no paths, the sentence "No gradient comes back" would be false, so it is left out.
    if paths_by_reader or not remainder:
        path_count = sum(len(found) for found in paths_by_reader.values())
        blocks.append(Paragraph(_state_chain_rule(cell, path_count, len(paths_by_reader))))
    if remainder:
        blocks.append(Paragraph(REMAINDER_NOTE, "aside"))

    if len(sum_by_reader) <= 1:
        lines = with_definitions(_name_sum([*sum_by_reader.values(), *remainder], gradient, symbol, cell))
        blocks += _show_with_legend(lines)
        return Working(cell, backward=True, lines=lines, blocks=blocks, language=language)

    lines = []
    subtotals = []
    for number, (reader, reader_sum) in enumerate(sum_by_reader.items(), 1):
        subtotal = reader_sum.named(f"g_{{{number}}}")
        subtotals.append(subtotal)
        subtotal_lines = with_definitions(subtotal)
        lines += subtotal_lines
        blocks.append(Paragraph(Message("Through `{reader}`:", reader=reader)))
        blocks += _show_with_legend(subtotal_lines)
    grand_total = _name_sum([*subtotals, *remainder], gradient, symbol, cell)
    blocks.append(Equations([grand_total]))
    return Working(cell, backward=True, lines=[*lines, grand_total], blocks=blocks, language=language)


def _sum_paths(found: Sequence[Path], write_path: PathWriter) -> Formula:
    """Add up the paths' products. There may be thousands, so `LazyRow` writes out only those that are shown."""
    return total(LazyRow(values_of(found), lambda index: write_path(found[index])))


def _find_remainder(gradient: float, path_lists: Iterable[Sequence[Path]]) -> list[Formula]:
    """Return a term r for the part of a gradient that its paths leave out, if that is more than rounding."""
    # The empty list is for a cell with no paths, since `concatenate` needs at least one array.
    products = np.concatenate([[], *map(values_of, path_lists)])
    remainder = gradient - float(products.sum())
    tolerance = 1e-3 * (abs(gradient) + float(np.abs(products).sum())) + 1e-9
    return [constant("r", remainder)] if abs(remainder) > tolerance else []


def _state_chain_rule(cell: Cell, path_count: int, reader_count: int) -> Message:
    """Say how many paths lead from a cell to the loss, and what to do with them."""
    if cell.name == "loss":
        return Message("The backward pass starts here, with ∂L/∂L = 1.")
    if path_count == 0:
        return Message("No gradient comes back to `{cell}`: it is masked, unused or given.", cell=str(cell))
    if path_count == 1:
        return Message(
            "Backward: `{cell}` has one path to the loss. Multiply the gradient that arrives by the slope.",
            cell=str(cell),
        )
    if reader_count == 1:
        return Message(
            "Backward: `{cell}` has {count:,} paths to the loss. On each, multiply the gradient that arrives "
            "by the slope; then add them up.",
            cell=str(cell),
            count=path_count,
        )
    return Message(
        "Backward: `{cell}` has {count:,} paths to the loss, through {readers} operations. On each, multiply the "
        "gradient that arrives by the slope; then add them up.",
        cell=str(cell),
        count=path_count,
        readers=reader_count,
    )


def work_onward(trace: Trace, cell: Cell, notation: Notation) -> Equations:
    """Work out what a cell's gradient adds to its operands' gradients, for the cells in its largest terms."""
    record = trace[cell.name]
    if record.gradient is None or not record.call:  # An input or a parameter has no call, and so no operands.
        return Equations([])
    own_symbol = notation(letter_of(record), cell)
    symbols_by_operand = _choose_operand_cells(trace, cell, notation)
    arriving = Formula(np.asarray(record.gradient).item(cell.at), symbol=f"∂L/∂{own_symbol}", cell=cell)
    lines = []
    for operand in dict.fromkeys(record.operands):
        for operand_cell, symbol in symbols_by_operand.get(operand, {}).items():
            slope = constant(f"∂{own_symbol}/∂{symbol}", derivative_between(trace, cell, operand_cell))
            lines.append((arriving * slope).named(f"∂L/∂{symbol}", operand_cell))
    return Equations(lines, sign="+=")


def _choose_operand_cells(trace: Trace, cell: Cell, notation: Notation) -> dict[str, dict[Cell, str]]:
    """For each operand that gets a gradient from this cell, map the cells in the largest terms to symbols."""
    has_one_operand = len(trace[cell.name].operands) == 1
    limit = MAX_CELLS_OF_ONLY_OPERAND if has_one_operand else MAX_CELLS_PER_OPERAND
    chosen: dict[str, dict[Cell, str]] = {}
    for atom in _atoms_largest_first(value_line(trace, cell, notation), seen_symbols=set()):
        # Skip a constant, and an array to which this operation sent no gradient back.
        if not atom.cell or trace[atom.cell.name].contributions.get(cell.name) is None:
            continue
        symbols = chosen.setdefault(atom.cell.name, {})
        if len(symbols) < limit:
            symbols[atom.cell] = atom.symbol
    return chosen


def _atoms_largest_first(formula: Formula, seen_symbols: set[str]) -> Iterator[Formula]:
    """Yield the leaves of a formula and of its named subformulas, with the largest terms of each sum first."""
    if not formula.operator:
        yield formula
    if formula.operator == "=" and formula.symbol in seen_symbols:
        return  # A named subformula, such as softmax's denominator, is searched only once.
    seen_symbols.add(formula.symbol)

    parts = formula.parts
    if formula.operator == "+":
        order = np.argsort(-np.abs(values_of(parts)), kind="stable").tolist()
    else:
        order = list(range(len(parts)))
    if len(parts) > MAX_TERMS_SEARCHED:
        order = [*order[:MAX_TERMS_SEARCHED], len(parts) - 1]  # The last term may be a bias.
    for index in order:
        yield from _atoms_largest_first(parts[index], seen_symbols)


def _show_with_legend(lines: list[Formula]) -> list[Block]:
    """Return the lines as equations, and a legend for every symbol except the cell that is being worked out."""
    own_cell = lines[-1].cell
    atoms = [atom for line in lines for atom in shown_atoms(line)]
    return [Equations(lines), *write_legend([atom for atom in atoms if atom.cell != own_cell])]


def write_legend(atoms: Iterable[Formula]) -> list[Block]:
    """Return a paragraph that says which stage each letter stands for, or nothing if none stands for one."""
    pairs = dict.fromkeys((_strip_indices(atom.symbol), atom.cell.name) for atom in atoms if atom.cell)
    if not pairs:
        return []
    meanings = [Message("{letter} is `{stage}`", letter=letter, stage=stage) for letter, stage in pairs]
    legend = Message("Here {meanings}.", meanings=join(meanings, CLAUSE_COMMA))
    return [Paragraph(legend, "aside")]


def _strip_indices(symbol: str) -> str:
    """Return a symbol without its indices, and without ∂L/∂: "w" for "∂L/∂w_{2,1}"."""
    parts = split_symbol(symbol.removeprefix("∂L/∂"))
    return TextWriter().scripted(parts.base, "", parts.superscript)
