"""This module writes out any operation, such as a user's own, one cell at a time, without knowing its formula.

Handed a gradient of 1 for a single cell of the output, the operation's `backward` gives away which cells of the
operands that cell reads, and its slope along each. For the other direction, which cells of the output an operand's
cell reaches, that cell is nudged and the operation is run again (finite differences).
"""

from functools import cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from whygrad.core.arrays import Backward
from whygrad.core.operation import every_gradient, is_operand
from whygrad.core.trace import Record
from whygrad.ops.terms.formula import CellFormulas, Formula, Index, Operand, Slope, Slopes, call, constant

MAX_ARGUMENTS_SHOWN = 6  # when a cell is written as f(a, b, …)
MAX_TERMS_SHOWN = 600  # from each operand, when a cell is written as a sum
# This many of a cell's paths get their slope from `backward`, which takes a pass for each. The rest use the nudge's.
MAX_EXACT_PATHS = 24
NUDGE = 1e-6  # for a number of size 1 or less. A larger number is nudged in proportion,
MAX_NUDGE_SCALE = 1e6  # up to this size.
# A cell is a weighted sum if slope × operand adds up to it within this share of the terms' size,
SUM_TOLERANCE = 1e-10
# unless the terms cancel to less than this share of their size, as those of a norm do.
CANCELLATION = 1e-4


class OperandCell(NamedTuple):
    """One cell of one of the call's operands."""

    operand: int  # which of them, counting from 0
    at: Index


class MeasuredCall:
    """One recorded call, which is run again in float64 to find its formulas. Here `at` is a cell of its output."""

    def __init__(self, record: Record, output: Operand, operands: list[Operand]) -> None:
        assert record.call
        self.record = record
        self.call = record.call
        self.output = output
        self.operands = operands
        self.arrays = [np.array(operand.array, float) for operand in operands]
        self.y, self.backward = self._run(self.arrays)
        self._gradients_of = cache(self._compute_gradients)

    def cell_formulas(self) -> CellFormulas:
        slope_functions = [partial(self.slopes, operand) for operand in range(len(self.operands))]
        return CellFormulas(self.terms, slope_functions)

    def terms(self, *at: int) -> list[Formula]:
        """Write a cell as a weighted sum if it is one, and otherwise as a call: name(the cells that it reads)."""
        if summed_operands := self._find_summed_operands(at):
            return self._terms_of_sum(at, summed_operands)
        cells = self._cells_read(at)
        arguments = [self._formula_of(cell) for cell in cells[:MAX_ARGUMENTS_SHOWN]]
        if len(cells) > MAX_ARGUMENTS_SHOWN:
            arguments.append(call("…", 0))
        return [call(self.call.name, self.output.array[at], *arguments)]

    def local_slopes(self, *at: int) -> list[Formula]:
        """Return a cell's slope along each argument that `terms` shows. A weighted sum shows its slopes already."""
        if self._find_summed_operands(at):
            return []
        cells = self._cells_read(at)[:MAX_ARGUMENTS_SHOWN]
        return [constant(self._slope_symbol(at, cell), self._slope_value(at, cell)) for cell in cells]

    @np.errstate(all="ignore")
    def slopes(self, operand: int, *index: int) -> Slopes:
        """Return the cells of the output that one cell of an operand reaches, each with its slope."""
        cell = OperandCell(operand, index)
        estimates = self._estimate_slopes(cell)
        reached = {tuple(at) for at in np.argwhere(estimates).tolist()}
        is_elementwise = estimates.shape == self.arrays[operand].shape and reached <= {index}
        if is_elementwise and len(self.operands) == 1:
            derivative = call(f"{self.call.name}′", self._slope_value(index, cell), self._formula_of(cell))
            return [Slope(index, derivative)]
        if is_elementwise:
            reached = {index}  # Its own cell is shown even where the slope happens to be 0.

        path_sizes = np.abs(estimates * self.record.gradient)
        largest_first = sorted(reached, key=lambda at: -path_sizes[at])
        slopes = [Slope(at, self._slope_formula(at, cell)) for at in largest_first[:MAX_EXACT_PATHS]]
        for at in largest_first[MAX_EXACT_PATHS:]:
            slopes.append(Slope(at, constant(self._slope_symbol(at, cell), estimates[at])))
        return sorted(slopes, key=lambda slope: slope.at)

    def _run(self, arrays: list[np.ndarray]) -> tuple[np.ndarray, Backward]:
        """Call the operation with copies of these arrays in place of its operands."""
        remaining = iter(arrays)
        arguments = [
            next(remaining).copy() if is_operand(argument) else argument for argument in self.call.arguments
        ]
        y, backward = self.call.again(*arguments)
        return np.asarray(y, float), backward

    def _estimate_slopes(self, cell: OperandCell) -> np.ndarray:
        """Return ∂y/∂cell for the whole output, by a central difference. What is not finite counts as 0."""
        nudge = NUDGE * np.clip(abs(self.arrays[cell.operand][cell.at]), 1, MAX_NUDGE_SCALE)
        difference = self._nudged_output(cell, nudge) - self._nudged_output(cell, -nudge)
        return np.nan_to_num(difference / (2 * nudge), nan=0, posinf=0, neginf=0)

    def _nudged_output(self, cell: OperandCell, nudge: float) -> np.ndarray:
        arrays = [array.copy() for array in self.arrays]
        arrays[cell.operand][cell.at] += nudge
        y, _ = self._run(arrays)
        return y

    def _compute_gradients(self, at: Index) -> list[np.ndarray]:
        """Return ∂y[at]/∂x for each operand x, with zeros where `backward` gives none, or one of a wrong shape."""
        dy = np.zeros_like(self.y)
        dy[at] = 1
        returned = every_gradient(self.backward, dy, self.arrays, self.call.parameters)
        gradients = []
        for gradient, array in zip(returned, self.arrays, strict=True):
            is_usable = gradient is not None and np.shape(gradient) == array.shape
            gradients.append(np.asarray(gradient) if is_usable else np.zeros_like(array))
        return gradients

    def _steepest_cells(self, at: Index, operand: int, limit: int) -> list[OperandCell]:
        """Return up to `limit` cells of one operand that y[at] reads, choosing the steepest, in the array's order.

        If it reads none, and the operand has the output's shape, return the cell in its own place.
        """
        shape = self.arrays[operand].shape
        steepness = np.abs(self._gradients_of(at)[operand]).ravel()
        count = min(limit, np.count_nonzero(steepness))
        if not count:
            return [OperandCell(operand, at)] if shape == self.y.shape else []
        steepest = np.sort(np.argsort(-steepness, kind="stable")[:count])
        return [OperandCell(operand, tuple(map(int, np.unravel_index(flat, shape)))) for flat in steepest]

    def _cells_read(self, at: Index) -> list[OperandCell]:
        """Return cells that y[at] reads, with those to be shown first. Each operand gets one before any gets two."""
        ranked = []
        for operand in range(len(self.operands)):
            # One more than can be shown tells whether some are left out.
            cells = self._steepest_cells(at, operand, MAX_ARGUMENTS_SHOWN + 1)
            cells.sort(key=lambda cell: -abs(self._slope_value(at, cell)))
            ranked += list(enumerate(cells))
        by_rank = [cell for _, cell in sorted(ranked)]
        return sorted(by_rank[:MAX_ARGUMENTS_SHOWN]) + by_rank[MAX_ARGUMENTS_SHOWN:]

    @np.errstate(all="ignore")
    def _find_summed_operands(self, at: Index) -> tuple[int, ...]:
        """If y[at] is a weighted sum of the first operand's cells, as a convolution is, return the operands in the sum.

        Those are the first, and any that are added to it, such as a bias. Otherwise return none.
        """
        gradients = self._gradients_of(at)
        products = [np.nan_to_num(slopes * x) for slopes, x in zip(gradients, self.arrays, strict=True)]
        if not products or not gradients[0].any():
            return ()
        # An activation is better shown as a call.
        if len(products) == 1 and products[0].shape == self.y.shape:
            return ()
        size = np.abs(products[0]).sum()
        if abs(products[0].sum()) < CANCELLATION * size:
            return ()
        tolerance = SUM_TOLERANCE * (size + abs(self.y[at]))
        for added_count in range(len(products)):
            for added in combinations(range(1, len(products)), added_count):
                operands = (0, *added)
                if abs(sum(products[operand].sum() for operand in operands) - self.y[at]) <= tolerance:
                    return operands
        return ()

    def _terms_of_sum(self, at: Index, operands: tuple[int, ...]) -> list[Formula]:
        """Write y[at] as slope × cell for these operands' cells. If there are too many, "…" stands for the rest."""
        terms = []
        for operand in operands:
            terms += [
                self._weighted_term(at, cell) for cell in self._steepest_cells(at, operand, MAX_TERMS_SHOWN)
            ]
        gradients = self._gradients_of(at)
        if any(np.count_nonzero(gradients[operand]) > MAX_TERMS_SHOWN for operand in operands):
            terms.append(constant("…", self.y[at] - sum(term.value for term in terms)))
        return terms

    def _weighted_term(self, at: Index, cell: OperandCell) -> Formula:
        """Write slope × cell, leaving out a slope of 1."""
        slope = self._slope_formula(at, cell)
        x = self._formula_of(cell)
        if slope.cell:
            return slope * x
        if slope.value == 1:
            return x
        return Formula(slope.value) * x

    def _slope_formula(self, at: Index, cell: OperandCell) -> Formula:
        """Write ∂y[at]/∂cell. If it is just one cell of another operand, as an input's is its weight, write that.

        Two cells are taken to be the factors of one product if each one's slope is the other's value.
        """
        slope = self._slope_value(at, cell)
        value = self.arrays[cell.operand][cell.at]
        for other, array in enumerate(self.arrays):
            if other == cell.operand or not slope:
                continue
            partners = np.argwhere((array == slope) & (self._gradients_of(at)[other] == value))
            if len(partners) == 1:
                return self.operands[other][tuple(partners[0].tolist())]
        return constant(self._slope_symbol(at, cell), slope)

    def _slope_value(self, at: Index, cell: OperandCell) -> float:
        return self._gradients_of(at)[cell.operand][cell.at]

    def _slope_symbol(self, at: Index, cell: OperandCell) -> str:
        return f"∂{self.output[at].symbol}/∂{self._formula_of(cell).symbol}"

    def _formula_of(self, cell: OperandCell) -> Formula:
        return self.operands[cell.operand][cell.at]
