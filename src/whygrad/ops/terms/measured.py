"""This module writes the formulas that `whygrad explain` shows for an operation whose formula is unknown: a user's.

It works one *cell* (one number of an array) at a time, and has two ways to find partial derivatives. The *operands*
are the operation's inputs and parameters.

- For one output cell, the operation's `backward` is handed a gradient of 1 there and 0 elsewhere. That gives the cell's
  derivative with respect to every operand cell, and so shows which of them it reads.
- For one operand cell, finite differences show which output cells it *reaches* (affects).

For example, a cell of a user's convolution is written as w₁ x₁ + w₂ x₂ + … + b, because its derivatives times the cells
that it reads add up to it. A cell of a user's `mish` is no such sum, and is written as mish(x).

A `Formula` is a number that remembers its arithmetic. Indexing an `Operand` gives one cell as a formula, and the
function `call(name, value, *arguments)` makes one that is shown as name(arguments).
"""

from functools import cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from whygrad.core.arrays import Backward
from whygrad.core.operation import every_gradient, is_operand
from whygrad.core.trace import Record
from whygrad.ops.terms.formula import (
    CellFormulas,
    Derivative,
    Derivatives,
    Formula,
    Index,
    Operand,
    call,
    constant,
)

MAX_ARGUMENTS_SHOWN = 6  # when a cell is written as f(a, b, …)
MAX_TERMS_SHOWN = 600  # from each operand, when a cell is written as a sum
# An operand cell may reach many output cells. At most this number of them get their derivative from `backward`, which
# costs one backward pass each. The rest keep the finite difference's estimate.
MAX_EXACT_DERIVATIVES = 24
# The step of a finite difference is STEP × the number's size, with that size held between 1 and MAX_STEP_SCALE.
STEP = 1e-6
MAX_STEP_SCALE = 1e6
# An output cell counts as a weighted sum if the products derivative × operand cell add up to it, within this
# relative tolerance.
SUM_TOLERANCE = 1e-10
# It does not count as one if the products cancel to less than this share of their absolute sum, as a layer norm's do.
MIN_UNCANCELLED_SHARE = 1e-4


class OperandCell(NamedTuple):
    """One cell of one of the call's operands."""

    operand: int  # which of them, counting from 0
    at: Index


class MeasuredCall:
    """One recorded call of an operation, which is run again in float64 to find its formulas.

    `record` holds the call, its output y and y's gradient. In the methods, `at` is the index of a cell of y.
    """

    def __init__(self, record: Record, output: Operand, operands: list[Operand]) -> None:
        assert record.call
        self.record = record
        self.recorded_call = record.call
        self.output = output
        self.operands = operands
        self.arrays = [np.array(operand.array, float) for operand in operands]
        self.y, self.backward = self._run(self.arrays)
        self._gradients_of = cache(self._compute_gradients)

    def cell_formulas(self) -> CellFormulas:
        """Return `terms` and `derivatives` in the form that a built-in operation's hand-written formulas have."""
        derivative_functions = [partial(self.derivatives, operand) for operand in range(len(self.operands))]
        return CellFormulas(terms=self.terms, derivatives=derivative_functions)

    def terms(self, *at: int) -> list[Formula]:
        """Write a cell as a weighted sum if it is one, and otherwise as a call: name(the cells that it reads)."""
        if summed_operands := self._find_summed_operands(at):
            return self._terms_of_sum(at, summed_operands)
        cells = self._cells_read(at)
        arguments = [self._formula_of(cell) for cell in cells[:MAX_ARGUMENTS_SHOWN]]
        if len(cells) > MAX_ARGUMENTS_SHOWN:
            arguments.append(call("…", value=0))  # It stands for the rest, and only its name is shown.
        return [call(self.recorded_call.name, self.output.array[at], *arguments)]

    def local_derivatives(self, *at: int) -> list[Formula]:
        """For a cell that `terms` writes as f(a, b, …), return ∂f/∂a, ∂f/∂b, …, for `explain` to list beside it.

        A weighted sum gets an empty list, because its weights are its derivatives.
        """
        if self._find_summed_operands(at):
            return []
        cells = self._cells_read(at)[:MAX_ARGUMENTS_SHOWN]
        return [
            constant(self._derivative_symbol(at, cell), self._derivative_value(at, cell)) for cell in cells
        ]

    @np.errstate(all="ignore")
    def derivatives(self, operand: int, *index: int) -> Derivatives:
        """Return the output cells that the cell at `index` of an operand reaches, each with its derivative."""
        cell = OperandCell(operand, at=index)
        estimates = self._estimate_derivatives(cell)
        reached = {tuple(at) for at in np.argwhere(estimates).tolist()}
        # An elementwise operation keeps the shape, and a cell reaches at most the output cell with the same index.
        is_elementwise = estimates.shape == self.arrays[operand].shape and reached <= {index}
        if is_elementwise and len(self.operands) == 1:  # An activation's derivative is written as f′(x).
            derivative = call(
                f"{self.recorded_call.name}′", self._derivative_value(index, cell), self._formula_of(cell)
            )
            return [Derivative(output_at=index, formula=derivative)]
        if is_elementwise:
            reached = {index}  # The output cell at the same index is shown even if its derivative is 0.

        # The output cells that contribute most to the operand cell's gradient get exact derivatives.
        contributions = np.abs(estimates * self.record.gradient)
        largest_first = sorted(reached, key=lambda at: -contributions[at])
        derivatives = [
            Derivative(output_at=at, formula=self._derivative_formula(at, cell))
            for at in largest_first[:MAX_EXACT_DERIVATIVES]
        ]
        for at in largest_first[MAX_EXACT_DERIVATIVES:]:
            derivatives.append(
                Derivative(output_at=at, formula=constant(self._derivative_symbol(at, cell), estimates[at]))
            )
        return sorted(derivatives, key=lambda derivative: derivative.output_at)

    def _run(self, arrays: list[np.ndarray]) -> tuple[np.ndarray, Backward]:
        """Call the operation with copies of these arrays in place of its operands."""
        remaining = iter(arrays)
        arguments = [
            next(remaining).copy() if is_operand(argument) else argument
            for argument in self.recorded_call.arguments
        ]
        y, backward = self.recorded_call.recompute(*arguments)
        return np.asarray(y, float), backward

    def _estimate_derivatives(self, cell: OperandCell) -> np.ndarray:
        """Return ∂y/∂cell for the whole output, by a central difference. What is not finite counts as 0."""
        step = STEP * np.clip(abs(self.arrays[cell.operand][cell.at]), 1, MAX_STEP_SCALE)
        difference = self._perturbed_output(cell, step) - self._perturbed_output(cell, -step)
        return np.nan_to_num(difference / (2 * step), nan=0, posinf=0, neginf=0)

    def _perturbed_output(self, cell: OperandCell, step: float) -> np.ndarray:
        arrays = [array.copy() for array in self.arrays]
        arrays[cell.operand][cell.at] += step
        y, _ = self._run(arrays)
        return y

    def _compute_gradients(self, at: Index) -> list[np.ndarray]:
        """Return ∂y[at]/∂x for each operand x, with zeros where `backward` gives none, or one of a wrong shape."""
        dy = np.zeros_like(self.y)
        dy[at] = 1
        returned = every_gradient(self.backward, dy, self.arrays, self.recorded_call.parameters)
        gradients = []
        for gradient, array in zip(returned, self.arrays, strict=True):
            is_usable = gradient is not None and np.shape(gradient) == array.shape
            gradients.append(np.asarray(gradient) if is_usable else np.zeros_like(array))
        return gradients

    def _most_influential_cells(self, at: Index, operand: int, limit: int) -> list[OperandCell]:
        """Return up to `limit` cells of one operand, those with y[at]'s largest derivatives, in the array's order.

        If every derivative is 0 and the operand has the output's shape, return the operand's cell at `at`. That is
        the cell that an activation has read, even where its derivative is 0, as ReLU's is for a negative input.
        """
        shape = self.arrays[operand].shape
        derivative_sizes = np.abs(self._gradients_of(at)[operand]).ravel()
        count = min(limit, np.count_nonzero(derivative_sizes))
        if not count:
            return [OperandCell(operand, at)] if shape == self.y.shape else []
        largest_first = np.argsort(-derivative_sizes, kind="stable")
        flat_indices = np.sort(largest_first[:count])
        return [OperandCell(operand, tuple(map(int, np.unravel_index(flat, shape)))) for flat in flat_indices]

    def _cells_read(self, at: Index) -> list[OperandCell]:
        """Return some cells that y[at] reads. The first MAX_ARGUMENTS_SHOWN are to be shown, in the operands' order.

        They are chosen in turns: each operand's cell with the largest derivative, then each one's second, and so on.
        """
        ranked: list[tuple[int, OperandCell]] = []  # each cell, after its rank within its own operand
        for operand in range(len(self.operands)):
            # Asking for one extra cell lets `terms` tell whether any are left out.
            cells = self._most_influential_cells(at, operand, MAX_ARGUMENTS_SHOWN + 1)
            cells.sort(key=lambda cell: -abs(self._derivative_value(at, cell)))
            ranked += list(enumerate(cells))
        by_rank = [cell for _, cell in sorted(ranked)]
        shown = sorted(by_rank[:MAX_ARGUMENTS_SHOWN])  # by operand, and then by index
        left_out = by_rank[MAX_ARGUMENTS_SHOWN:]
        return shown + left_out

    @np.errstate(all="ignore")
    def _find_summed_operands(self, at: Index) -> tuple[int, ...]:
        """If y[at] is a weighted sum of the first operand's cells, as a convolution is, return the operands in the sum.

        Those are the first operand, and any whose own products complete the sum, such as a bias. Otherwise return ().
        """
        gradients = self._gradients_of(at)
        # A masked score of −∞ times its derivative of 0 is NaN, which counts as 0 here.
        products = [
            np.nan_to_num(derivatives * x) for derivatives, x in zip(gradients, self.arrays, strict=True)
        ]
        if not products or not gradients[0].any():  # There is no first operand, or y[at] does not read it.
            return ()
        # A lone operand of the output's shape suggests an activation, which is better shown as f(x).
        if len(products) == 1 and products[0].shape == self.y.shape:
            return ()
        absolute_sum = np.abs(products[0]).sum()
        if abs(products[0].sum()) < MIN_UNCANCELLED_SHARE * absolute_sum:
            return ()
        tolerance = SUM_TOLERANCE * (absolute_sum + abs(self.y[at]))
        # Try the first operand alone, and then with ever larger sets of the others.
        for added_count in range(len(products)):
            for added in combinations(range(1, len(products)), added_count):
                operands = (0, *added)
                if abs(sum(products[operand].sum() for operand in operands) - self.y[at]) <= tolerance:
                    return operands
        return ()

    def _terms_of_sum(self, at: Index, operands: tuple[int, ...]) -> list[Formula]:
        """Write y[at] as a sum of derivative × cell over these operands. Beyond a limit, "…" stands for the rest."""
        terms = []
        for operand in operands:
            terms += [
                self._weighted_term(at, cell)
                for cell in self._most_influential_cells(at, operand, MAX_TERMS_SHOWN)
            ]
        gradients = self._gradients_of(at)
        if any(np.count_nonzero(gradients[operand]) > MAX_TERMS_SHOWN for operand in operands):
            terms.append(constant("…", self.y[at] - sum(term.value for term in terms)))
        return terms

    def _weighted_term(self, at: Index, cell: OperandCell) -> Formula:
        """Write derivative × cell, leaving out a derivative of 1."""
        derivative = self._derivative_formula(at, cell)
        x = self._formula_of(cell)
        if derivative.cell:  # It is a cell of another operand, such as a weight.
            return derivative * x
        if derivative.value == 1:
            return x
        return Formula(derivative.value) * x

    def _derivative_formula(self, at: Index, cell: OperandCell) -> Formula:
        """Write ∂y[at]/∂cell. If that equals one cell of another operand, as ∂(w x)/∂x equals w, write that cell.

        Two cells are taken to be the factors of one product if each one's derivative is the other's value.
        """
        derivative = self._derivative_value(at, cell)
        value = self.arrays[cell.operand][cell.at]
        for other, array in enumerate(self.arrays):
            if other == cell.operand or not derivative:  # A derivative of 0 could match any unrelated zero.
                continue
            partners = np.argwhere((array == derivative) & (self._gradients_of(at)[other] == value))
            if len(partners) == 1:
                return self.operands[other][tuple(partners[0].tolist())]
        return constant(self._derivative_symbol(at, cell), derivative)

    def _derivative_value(self, at: Index, cell: OperandCell) -> float:
        return self._gradients_of(at)[cell.operand][cell.at]

    def _derivative_symbol(self, at: Index, cell: OperandCell) -> str:
        return f"∂{self.output[at].symbol}/∂{self._formula_of(cell).symbol}"

    def _formula_of(self, cell: OperandCell) -> Formula:
        return self.operands[cell.operand][cell.at]
