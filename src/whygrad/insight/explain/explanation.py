"""This module defines `Explanation`, the report of `whygrad explain` on one forward and backward pass of any model.

A *trace* holds a `Record` for each named array of that pass, with its value and its gradient. The arrays are the
model's parameters, and the *stages*: its inputs and what it computed from them, such as `logits`. A *cell* is one
number in an array, such as `logits[0,5]`.

The report lists the stages under the *part* of the model that made them, such as "Embedding". Then it *works out* a few
cells: it shows their arithmetic, such as y = w × x + b = 0.5 × 2 + 1 = 2, as a `Working` from `cells.py`. Any other
cell can be worked out on request.

`Values` is a record arranged for display. If the record's first axis is a batch of one sentence (`hides_batch_axis`),
that axis is dropped, so [1, heads, queries, keys] is shown as [heads, queries, keys]. Likewise `cell.at` has an index
for every axis of the record, and `cell.shown` only those that the user sees.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.core.arrays import HEAD_AXIS, SENTENCE_AXIS
from whygrad.core.trace import Cell, Record, Trace
from whygrad.errors import InputError
from whygrad.insight.explain.cell_names import read_cell
from whygrad.insight.explain.cells import Working, work_backward, work_forward, work_onward, write_legend
from whygrad.insight.render.blocks import Block, Paragraph, Section
from whygrad.insight.render.report import Report
from whygrad.insight.render.values import Values
from whygrad.messages import Language, Message
from whygrad.ops import terms

MAX_REQUESTED_ROWS = 64  # A stage or parameter that the user asks for is cut to this number of rows.
MAX_WORKED_OPERATIONS = 8  # The report works out one sample cell each for up to this number of operations.
MAX_CELLS_SEARCHED = 1_000_000  # A larger parameter is not searched whole for its representative cell.
NEGLIGIBLE_GRADIENT = 1e-12
NEGLIGIBLE_LOSS = 1e-9

FORWARD_TITLE = Message("Forward, worked out")
BACKWARD_TITLE = Message("Backward, worked out")
OTHER_CELLS_HINT = Paragraph(
    Message("To work out any other cell, name it with `--cell`, or click it in `whygrad serve`."),
    "aside",
)


class Explanation:
    """One pass through a model. Print it, `save` it as a web page, or let Jupyter show it.

    A task's subclass adds what it knows of its inputs by overriding `sections` and `as_dict`. It may also give cells
    its own symbols (`_symbol`), label rows (`_row_labels`), or work out gradients its own way (`_work_backward`).
    """

    def __init__(self, title: str, trace: Trace, cells: Sequence[str], language: Language) -> None:
        """`cells` name the cells or whole stages that the user asked to see."""
        self.title = title
        self.trace = trace
        self.language = language
        self.has_gradients = "loss" in trace and trace["loss"].gradient is not None
        # The trace has the raw records of all the arrays. These are the stages alone, arranged for display.
        self.stages = {record.name: self._to_values(record) for record in _list_stages(trace)}
        self._requested_cells = [self._read_cell(text) for text in cells]

    def sections(self) -> dict[str, Section]:
        """Return the report's sections by key: one for each part of the model, then "forward" and "backward"."""
        computed = self._computed_stages()
        sections = self._part_sections(unfolded=computed[:1])

        first_stages = self._first_stage_of_each_operation(computed)
        worked_stages = first_stages[:MAX_WORKED_OPERATIONS]
        forward: list[Block] = []
        for name in self.stages:  # This puts them back in the order in which the report lists them.
            if name in worked_stages:
                forward += self.work(self.representative_cell(name)).blocks
        sections["forward"] = Section(FORWARD_TITLE, [*forward, OTHER_CELLS_HINT])

        if self.has_gradients:
            parameters = self._parameter_records()
            backward: list[Block] = []
            # Show a gradient of the last parameter, of one stage, and of the first parameter.
            for name in dict.fromkeys([parameters[-1].name, first_stages[0], parameters[0].name]):
                backward += self.work(self.representative_cell(name, backward=True), backward=True).blocks
            sections["backward"] = Section(BACKWARD_TITLE, [*self._explain_zero_gradients(), *backward])
        return sections

    def stage(self, name: str, with_gradient: bool = True) -> Values:
        """Return a stage or a parameter, arranged for display.

        A large model computes a parameter's gradient only when it is read, which `with_gradient=False` avoids. A stage
        always comes with its gradient.
        """
        record = self.trace[self._read_cell(name).name]
        if record.name in self.stages:
            return self.stages[record.name]
        if not with_gradient:
            record = replace(record, gradient=None)
        return self._to_values(record)

    def representative_cell(self, name: str, backward: bool = False) -> str:
        """Name a good cell of an array to start from: the largest value, or gradient, in its middle row."""
        stage = self.stage(name, with_gradient=backward)
        record = self.trace[stage.name]
        if np.ndim(record.value) == 0:
            return stage.name
        array = stage.gradient if backward and stage.gradient is not None else stage.value

        is_parameter = stage.name not in self.stages
        if is_parameter and array.ndim == 2 and array.size > MAX_CELLS_SEARCHED:
            # Most rows of a large embedding table get no gradient, so its first four columns are scanned to find a row
            # that does.
            row = int(np.abs(array[:, :4]).max(axis=1).argmax()) if backward else len(array) // 2
            return f"{stage.name}[{row},{np.abs(array[row]).argmax()}]"

        # Where the columns stand for tokens, the numbers are scores for those, such as logits.
        are_scores = not backward and array.ndim == 2 and record.axes[1] in self.trace.labels
        # In `sizes`, −1 rules out the cells that are padding (NaN) or masked (−∞).
        if are_scores:  # Pick the highest score, and not the one that is furthest from 0.
            sizes = np.nan_to_num(array - np.nanmin(array), nan=-1)
        else:
            sizes = np.nan_to_num(np.abs(array), nan=-1, posinf=-1)
        indices = _largest_in_middle_row(sizes, row_count=len(stage.rows))
        return f"{stage.name}[{','.join(map(str, indices))}]"

    @np.errstate(all="ignore")
    def work(self, cell: str, backward: bool = False) -> Working:
        """Work out the arithmetic behind a cell such as "logits[0,5]", or behind its gradient."""
        found = self._read_cell(cell)
        if not self._is_one_number(found):
            raise InputError(
                Message(
                    "{name} holds many numbers. Name one, such as {example}.",
                    name=found.name,
                    example=self.representative_cell(found.name),
                )
            )
        if backward and not self.has_gradients:
            raise InputError(
                Message("There is no gradient without a loss. Give the right answer with {--target}.")
            )
        if self._is_padding(found):
            note = Message(
                "`{cell}` is padding. It is masked, so nothing is worked out for it and no token sees it.",
                cell=str(found),
            )
            return Working(found, backward, lines=[], blocks=[Paragraph(note)], language=self.language)
        if backward:
            return self._work_backward(found)
        return work_forward(self.trace, found, self._symbol, self.language)

    @np.errstate(all="ignore")
    def follow_gradient(self, cell: Cell) -> list[Block]:
        """Show where a cell's gradient goes next, on its way from the loss to the weights.

        This is not part of the report. The browser interface of `whygrad serve` shows it under a cell's gradient.
        """
        if self._is_padding(cell):
            return []
        equations = work_onward(self.trace, cell, self._symbol)
        if not equations.lines:
            return []
        introduction = Message(
            "From here it goes on to the operands. Each gets this gradient times its slope, added to what it gets by "
            "other paths. These weigh most:"
        )
        # Each line is ∂L/∂operand += ∂L/∂cell × slope. The legend must name that first factor too.
        first_product = equations.lines[0].parts[0]
        own_gradient = first_product.parts[0]
        return [Paragraph(introduction), equations, *write_legend([own_gradient, *equations.lines])]

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints: the loss, every stage's shape, and the cells that were asked for."""
        result: dict[str, Any] = {}
        if self.has_gradients:
            result["loss"] = float(self.trace["loss"].value)
        result["stages"] = [
            {"name": name, "shape": list(stage.value.shape)} for name, stage in self.stages.items()
        ]
        result["cells"] = []
        for cell in filter(self._is_one_number, self._requested_cells):
            result["cells"] += [working.as_dict() for working in self._work_both_ways(cell)]
        return result

    def save(self, path: str | Path) -> None:
        """Write one web page that needs no network."""
        self._build_report().save(path)

    def __repr__(self) -> str:
        return repr(self._build_report())

    def _repr_html_(self) -> str:
        return self._build_report()._repr_html_()

    # A task's subclass may override these.

    def _symbol(self, letter: str, cell: Cell) -> str:
        """Return a cell's symbol: the letter, subscripted by its indices, as in w_{2,1}.

        A cell of attention's [heads, queries, keys] gets only its row and its column.
        """
        is_in_head = self.trace[cell.name].axes[:2] == (SENTENCE_AXIS, HEAD_AXIS) and len(cell.shown) == 3
        if is_in_head:
            cell = Cell(cell.name, cell.at[2:])  # without the sentence and the head
        return terms.subscripted(letter, cell)

    def _row_labels(self, record: Record, axis: str) -> Sequence[str] | None:
        """Return what the rows of a record stand for, such as tokens, if the trace knows."""
        return self.trace.labels.get(axis)

    def _work_backward(self, cell: Cell) -> Working:
        """Work out a cell's gradient, as a sum over the paths from it to the loss.

        A path goes through one output of an operation that read the cell. Each such operation has its own letter for
        the cell, so one letter is chosen for all the formulas.
        """
        record = self.trace[cell.name]
        if record.operation == "parameter":
            own_letter = terms.letter_of(record)
        elif cell.name == "loss":
            own_letter = "L"
        else:
            own_letter = "x"

        def notation(letter: str, other: Cell) -> str:
            return self._symbol(own_letter if other.name == cell.name else letter, other)

        return work_backward(
            self.trace, cell, notation, self.language, write_path=lambda path: path.gradient * path.slope
        )

    # These build the sections.

    @np.errstate(all="ignore")
    def _build_report(self) -> Report:
        blocks: list[Block] = list(self.sections().values())
        blocks += [self._requested_section(cell) for cell in self._requested_cells]
        return Report(self.title, blocks, self.language)

    def _part_sections(
        self, unfolded: Sequence[str], remarks: Mapping[str, Message] | None = None
    ) -> dict[str, Section]:
        """List the stages of each part of the model, in a section whose key is the part's English title.

        The stages named in `unfolded` start open, as do their parts. `remarks` maps the name of a stage to a paragraph
        for the end of its part, which then starts open too.
        """
        remarks = remarks or {}
        blocks_by_part: dict[Message, list[Block]] = {}
        for name, stage in self.stages.items():
            part = self.trace[name].part
            blocks_by_part.setdefault(part, []).append(replace(stage, folded=name not in unfolded))
        for name, remark in remarks.items():
            blocks_by_part[self.trace[name].part].append(Paragraph(remark))
        open_parts = {self.trace[name].part for name in (*unfolded, *remarks) if name in self.trace}
        return {
            str(part): Section(part, blocks, folded=part not in open_parts)
            for part, blocks in blocks_by_part.items()
        }

    def _computed_stages(self) -> list[str]:
        """Name the stages that an operation computed, leaving out the inputs and mere changes of shape."""
        records = [self.trace[name] for name in self.stages]
        return [record.name for record in records if record.call and record.operation != "reshaped"]

    def _first_stage_of_each_operation(self, names: Sequence[str]) -> list[str]:
        """Pick the first stage that each operation made. Those of a user's own operations come first."""
        first_by_operation: dict[str, str] = {}
        for name in names:
            first_by_operation.setdefault(self.trace[name].operation, name)

        def is_built_in(name: str) -> bool:
            return terms.has_written_formulas(self.trace[name])

        return sorted(first_by_operation.values(), key=is_built_in)

    def _parameter_records(self) -> list[Record]:
        return [record for record in self.trace.values() if record.operation == "parameter"]

    def _explain_zero_gradients(self) -> list[Block]:
        """If no parameter has a gradient to speak of, return a paragraph that says why."""
        # Start with the smallest parameters, since a large one's gradient may be computed only when it is read.
        parameters = sorted(self._parameter_records(), key=lambda record: np.size(record.value))
        if not all(map(_has_negligible_gradient, parameters)):
            return []

        loss = float(self.trace["loss"].value)
        if abs(loss) < NEGLIGIBLE_LOSS:
            nothing_to_learn = Message(
                "Every gradient below is 0, or nearly, because the loss is only {loss:.2g}: the answer is as right as "
                "these numbers can tell, so there is nothing to learn from it. Give another target to see them flow.",
                loss=loss,
            )
            return [Paragraph(nothing_to_learn, "aside")]

        blocked = Message(
            "Every gradient of a parameter is 0, although the loss is {loss:.4g}. None gets back as far as `{stage}`: "
            "the step after it is flat here, as a ReLU is below zero, or a sigmoid far from it.",
            loss=loss,
            stage=self._last_stage_without_gradient(),
        )
        return [Paragraph(blocked, "bad")]

    def _last_stage_without_gradient(self) -> str:
        """Name the stage nearest to the loss whose gradient is negligible."""
        for record in reversed(self.trace.values()):
            if record.call and record.gradient is not None and _has_negligible_gradient(record):
                return record.name
        return "loss"

    def _requested_section(self, cell: Cell) -> Section:
        """Work out a cell that the user asked for, or draw a whole stage or parameter."""
        if self._is_one_number(cell):
            workings = self._work_both_ways(cell)
            return Section(str(cell), [block for working in workings for block in working.blocks])

        stage = replace(self.stage(cell.name), folded=False)
        row_count = len(stage.value)
        if row_count <= MAX_REQUESTED_ROWS:
            return Section(cell.name, [stage])
        note = Message("The first {shown} of its {count:,} rows.", shown=MAX_REQUESTED_ROWS, count=row_count)
        return Section(cell.name, [Paragraph(note, "aside"), _cut_first_axis(stage, MAX_REQUESTED_ROWS)])

    def _work_both_ways(self, cell: Cell) -> list[Working]:
        workings = [self.work(str(cell))]
        if self.has_gradients:
            workings.append(self.work(str(cell), backward=True))
        return workings

    # These go between the trace's records and the arrays that the user is shown.

    def _to_values(self, record: Record) -> Values:
        """Arrange a record as a textbook draws it: with a row for each token, and NaN for padding."""
        axes = shown_axes(record) or ("",)  # A scalar is shown as a vector of one, whose axis has no name.
        value = self._prepare_array(record, record.value)
        gradient = None if record.gradient is None else self._prepare_array(record, record.gradient)

        row_axis = max(0, len(axes) - 2)  # the last axis but one, or a vector's only axis
        row_count = value.shape[row_axis]
        rows = self._row_labels(record, axes[row_axis])
        if not rows:
            rows = [str(row) for row in range(row_count)] if row_count > 1 else [""]
        is_stack = len(axes) > 2  # It holds several matrices, such as one for each attention head.
        return Values(
            record.name,
            record.note,
            value,
            gradient,
            rows,
            columns=self.trace.labels.get(axes[-1], ()) if is_stack else (),
            stacked=axes[0] if is_stack else "",
            language=self.language,
        )

    def _prepare_array(self, record: Record, array: np.ndarray) -> np.ndarray:
        """Drop the hidden axis of a record's value or gradient, and fill its padding with NaN."""
        axes = shown_axes(record)
        array = np.atleast_1d(array[0] if record.hides_batch_axis else array)
        for axis, unpadded_length in self._unpadded_lengths(record).items():
            padded_length = len(self.trace.labels[axes[axis]])  # Padding tokens have labels too.
            widths = [(0, 0)] * array.ndim
            widths[axis] = (0, padded_length - unpadded_length)
            unpadded = np.take(array, range(unpadded_length), axis)
            array = np.pad(unpadded, widths, constant_values=np.nan)
        return array

    def _unpadded_lengths(self, record: Record) -> dict[int, int]:
        """Map the index of each shown axis that has padding to its unpadded length."""
        axes = shown_axes(record)
        # In attention's [heads, queries, keys], padded keys are not blanked out, so that the mask's −∞ stays visible.
        # The exception is the output of `compare`, which is the scores before the mask.
        if len(axes) >= 3 and record.operation != "compare":
            axes = axes[:-1]
        # Such as {"source": 5}, for a sentence of five tokens before its padding.
        length_by_axis = self.trace.real
        return {index: length_by_axis[axis] for index, axis in enumerate(axes) if axis in length_by_axis}

    def _is_padding(self, cell: Cell) -> bool:
        unpadded_lengths = self._unpadded_lengths(self.trace[cell.name])
        return any(cell.shown[axis] >= length for axis, length in unpadded_lengths.items())

    def _is_one_number(self, cell: Cell) -> bool:
        """Return whether a cell has an index for every axis, and so is not a whole array."""
        return len(cell.at) == np.ndim(self.trace[cell.name].value)

    def _read_cell(self, text: str) -> Cell:
        return read_cell(text, self.trace, self._shown_shape)

    def _shown_shape(self, name: str) -> tuple[int, ...]:
        if name in self.stages:
            return self.stages[name].value.shape
        return np.shape(self.trace[name].value)


def shown_axes(record: Record) -> tuple[str, ...]:
    """Return the names of a record's axes, without the hidden batch axis if it has one."""
    return record.axes[1:] if record.hides_batch_axis else record.axes


def _list_stages(trace: Trace) -> list[Record]:
    """Return the stages grouped by part of the model. The parts are in the order in which the pass finished them."""
    records = [
        record for record in trace.values() if record.operation != "parameter" and record.name != "loss"
    ]
    last_index_by_part = {record.part: index for index, record in enumerate(records)}
    return sorted(records, key=lambda record: last_index_by_part[record.part])


def _has_negligible_gradient(record: Record) -> bool:
    return bool(np.abs(record.gradient).max(initial=0) < NEGLIGIBLE_GRADIENT)


def _largest_in_middle_row(sizes: np.ndarray, row_count: int) -> list[int]:
    """Return the indices of the largest entry in the first matrix's middle row, or overall if that row is all 0.

    `sizes` holds each cell's magnitude, or −1 for padding. Rows of padding are ignored in finding the middle.
    """
    column_count = sizes.shape[-1] if sizes.ndim > 1 else 1
    matrix = sizes.reshape(-1, row_count, column_count)[0]
    unpadded_row_count = int((matrix.max(axis=1) >= 0).sum())
    row = unpadded_row_count // 2
    if matrix[row].max() > 0:
        flat_index = row * column_count + matrix[row].argmax()
    else:
        flat_index = sizes.argmax()
    return [int(index) for index in np.unravel_index(flat_index, sizes.shape)]


def _cut_first_axis(stage: Values, length: int) -> Values:
    """Keep the first `length` rows, or the first `length` matrices of a stack, whose row labels then all stay."""
    return replace(
        stage,
        value=stage.value[:length],
        gradient=None if stage.gradient is None else stage.gradient[:length],
        rows=stage.rows[:length] if stage.value.ndim < 3 else stage.rows,
    )
