"""This module answers a click on a number in the browser interface: the arithmetic behind it, and heat maps round it.

An *explanation* holds a *trace*, the record of every value and gradient of one forward and backward pass. A *stage* (a
`Record`) is one named array of the trace, such as `logits`, and a *cell* is one number in it, such as `logits[0,5]`. A
*working* is the arithmetic behind a cell or its gradient, as *blocks* of prose and equations. The package `insight`
works that out and draws it; this module only chooses what a page shows. L is the loss.

A click on a dense layer's output, for example, gives the equation z = w₁x₁ + w₂x₂ + b with its numbers filled in. Its
*operands* are the cells on the right. The page gets a heat map of z's array with a cursor on z, and one each of the
weights, the inputs and the biases with those operands marked.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from whygrad.core.trace import Cell
from whygrad.errors import InputError
from whygrad.insight.explain.captions import caption_stage, locate_cell
from whygrad.insight.explain.cells import Working
from whygrad.insight.explain.explanation import Explanation
from whygrad.insight.render.blocks import Block, Equations, Section
from whygrad.insight.render.equations import largest_terms, lay_out, shown_atoms
from whygrad.insight.render.formulas import atoms
from whygrad.insight.render.heatmaps import HeatMap, choose_window
from whygrad.insight.render.page import MAX_UNFOLDED_TERMS, Page
from whygrad.insight.render.values import MAX_DRAWN_COLUMNS, MAX_DRAWN_PICTURES, MAX_DRAWN_ROWS
from whygrad.messages import Message, render
from whygrad.ops.terms.formula import Formula
from whygrad.web.server.labels import for_page
from whygrad.web.server.replies import Json
from whygrad.web.views.model_map import MAX_COLUMNS, choose_first_stage, choose_vocabulary_columns

MAX_HEAT_MAPS = 6  # for one cell, its own included
# A heat map has a picture for each matrix of its array, such as each attention head's. This limit is for an operand's.
MAX_OPERAND_PICTURES = 32
MAX_PARAMETER_ROWS = 12  # the rows of a parameter that are drawn, round the cell
MAX_MARKED_TERMS = 1024  # Of a longer sum, only the largest terms have their cells marked in the heat maps.
# A large model computes a parameter's gradient only when it is read. So if an operand of the clicked stage has more
# numbers than this, no heat map of a parameter's gradient is drawn.
MAX_OPERAND_SIZE_FOR_GRADIENT_MAPS = 5_000_000
MIN_FOLDED_ROWS = 15  # Definitions that take this many rows are folded away.

SOFTMAX_IS_FUSED = Message(
    "Softmax and cross-entropy are differentiated together, so the gradient goes straight to `logits`."
)

# A page may pass a function of this type, to add blocks of its own under a working.
ExtraBlocks = Callable[[Working], Sequence[Block]]


class CellRequest(BaseModel):
    """A request for the working of a cell, or with `backward`, for that of its gradient."""

    cell: Annotated[str, Field(max_length=200)] = ""
    backward: bool = False
    # These unfold a long sum: the symbol of its line, and how many of its terms to show.
    line: Annotated[str, Field(max_length=200)] = ""
    terms: Annotated[int, Field(ge=1, le=MAX_UNFOLDED_TERMS)] = 1


class _Array(NamedTuple):
    """What one heat map shows: a stage or a parameter, or its gradient."""

    name: str
    is_gradient: bool


def show_working(explanation: Explanation, request: CellRequest, extra: ExtraBlocks | None = None) -> Json:
    """Return the working of exactly the requested cell, for a page with no heat maps, such as "Neuron"."""
    working = explanation.work(request.cell, request.backward)
    return _describe_working(explanation, working, _collect_blocks(explanation, working, extra), request)


def show_cell(explanation: Explanation, request: CellRequest, extra: ExtraBlocks | None = None) -> Json:
    """Return the working of the requested cell or the nearest one, with the heat maps of its stage and operands."""
    backward = request.backward and explanation.has_gradients
    working, remarks = _work_nearest_cell(explanation, request.cell, backward)
    blocks = _collect_blocks(explanation, working, extra)

    clicked_array = _Array(working.cell.name, working.backward)
    heat_maps = {}
    for array, cells in _choose_heat_maps(explanation, working, blocks).items():
        heat_map = _make_heat_map(explanation, array, cells, is_clicked_array=(array == clicked_array))
        heat_maps[array] = heat_map.html(explanation.language, np.float32)
    clicked_heat_map = heat_maps.pop(clicked_array, "")
    return {
        **_describe_working(explanation, working, blocks, request),
        "caption": caption_stage(explanation, working.cell.name).to(explanation.language),
        "remarks": [for_page(remark, explanation.language) for remark in remarks],
        "token": _find_token(explanation, working.cell),
        "own": clicked_heat_map,  # of the cell's own stage, as HTML
        "operands": "".join(heat_maps.values()),  # the other heat maps
    }


def cell_operand(explanation: Explanation, letter: str, stage: str, row: int, column: int) -> Formula:
    """Return a cell of a matrix as an operand for a page's `extra` blocks. With "z", `logits[0,5]` is z_{0,5}."""
    value = explanation.trace[stage].value.item(row, column)
    return Formula(value, symbol=f"{letter}_{{{row},{column}}}", cell=Cell(stage, (row, column)))


def _work_nearest_cell(explanation: Explanation, cell: str, backward: bool) -> tuple[Working, list[Message]]:
    """Return the working of a cell, or of a substitute for it, with any remarks about the substitution.

    A stage's bare name gets a representative cell of that stage. So does a cell that this example lacks, as when the
    user has typed a shorter sentence. An unknown stage is replaced by the stage that a page opens with. For the
    gradient of `probabilities`, which has none, that of `logits` is shown.
    """
    stage = cell.partition("[")[0].strip()
    remarks = []
    if backward and stage == "probabilities" and stage in explanation.trace:
        cell = cell.replace("probabilities", "logits")
        stage = "logits"
        remarks = [SOFTMAX_IS_FUSED]
    try:
        if "[" not in cell:
            cell = explanation.representative_cell(cell or choose_first_stage(explanation), backward)
        working = explanation.work(cell, backward)
        # A working may also be of something outside the trace, such as an updated weight. That has no heat map.
        if working.cell.name in explanation.trace:
            return working, remarks
    except InputError as error:
        remarks = [error.message]
    if stage not in explanation.trace:
        stage = choose_first_stage(explanation)
    return explanation.work(explanation.representative_cell(stage, backward), backward), remarks


def _collect_blocks(explanation: Explanation, working: Working, extra: ExtraBlocks | None) -> list[Block]:
    """Return a working's blocks, then those on where its gradient goes next, and then the page's `extra` ones."""
    blocks = list(working.blocks)
    if working.backward:
        blocks += explanation.follow_gradient(working.cell)
    if extra:
        blocks += extra(working)
    return blocks


def _describe_working(
    explanation: Explanation, working: Working, blocks: list[Block], request: CellRequest
) -> Json:
    """Return a working as HTML, with its cell's place in words ("where") and its gradient's links ("ways")."""
    location = locate_cell(explanation, working.cell)
    page = Page(explanation.language, unfolded=(request.line, request.terms))
    return {
        "cell": str(working.cell),
        "backward": working.backward,
        "value": working.value,
        "where": location.to(explanation.language) if location else None,
        "ways": _find_gradient_links(explanation, working, blocks),
        "html": page.html(_fold_definitions(blocks, request.line)),
    }


def _find_gradient_links(
    explanation: Explanation, working: Working, blocks: list[Block]
) -> dict[str, list[str]]:
    """For a gradient, name a cell in each stage that it comes "from", and in each that it goes on "to"."""
    if not working.backward:
        return {"from": [], "to": []}
    record = explanation.trace[working.cell.name]
    # Each of these maps a stage's name to one of its cells.
    sources: dict[str, str] = {}
    destinations: dict[str, str] = {}
    for cell in _gradient_cells(blocks):
        if cell.name == record.name:
            continue
        # A gradient flows backward: from the stages that read this one, to the stages that this one reads.
        links = destinations if cell.name in record.operands else sources
        links.setdefault(cell.name, str(cell))
    # The formulas may not name every stage that sent a gradient: those of a small network omit the loss's own, ∂L/∂L.
    # So the missing stages are added from `contributions`, which has an entry for each stage that read this one.
    for reader in record.contributions:
        if reader not in sources:
            sources[reader] = explanation.representative_cell(reader, backward=True)
    return {"from": list(sources.values()), "to": list(destinations.values())}


def _gradient_cells(blocks: list[Block]) -> Iterator[Cell]:
    """Yield the cells whose gradients are written out in these blocks."""
    for equations in _equations_among(blocks):
        formulas = list(equations.lines)
        for line in equations.lines:
            formulas += shown_atoms(line)
        for formula in formulas:
            if formula.cell and formula.symbol.startswith("∂L/∂"):
                yield formula.cell


def _equations_among(blocks: list[Block]) -> list[Equations]:
    return [block for block in blocks if isinstance(block, Equations)]


def _fold_definitions(blocks: list[Block], unfolded_line: str) -> list[Block]:
    """Fold each long run of definitions, such as a norm's mean and variance, under the line that uses them."""
    title = Message("What its other symbols stand for")
    arranged: list[Block] = []
    for block in blocks:
        if isinstance(block, Equations) and _has_long_definitions(block):
            *definitions, result = block.lines
            is_unfolded = any(line.symbol == unfolded_line for line in definitions)
            arranged.append(Equations([result]))
            arranged.append(Section(title, [Equations(definitions)], folded=not is_unfolded))
        else:
            arranged.append(block)
    return arranged


def _has_long_definitions(equations: Equations) -> bool:
    """Tell whether the lines before the last, which define its symbols, take enough rows to be folded away."""
    if equations.sign != "=":  # With a sign such as "+=", each line is an update and none is a definition.
        return False
    # A long sum has a row for each term.
    row_count = sum(len(lay_out(line)) for line in equations.lines[:-1])
    return row_count >= MIN_FOLDED_ROWS


def _find_token(explanation: Explanation, cell: Cell) -> tuple[str, int] | None:
    """Return the token that a cell belongs to, such as ("source", 2), if the cell has an axis of tokens."""
    for axis, index in zip(explanation.trace[cell.name].axes, cell.at, strict=True):
        if axis in explanation.trace.labels:  # `labels` has the tokens along each axis that runs over tokens.
            return axis, index
    return None


def _choose_heat_maps(
    explanation: Explanation, working: Working, blocks: list[Block]
) -> dict[_Array, list[Cell]]:
    """Return the arrays to draw, each with its cells that the working uses. The cell's own array comes first."""
    trace = explanation.trace
    cells_by_array = {}
    if working.cell.at:  # `at` has the indices. A single number, such as the loss, has none, and no heat map.
        cells_by_array[_Array(working.cell.name, working.backward)] = [working.cell]
    for operand in _operands(blocks):
        if operand.cell and operand.cell.at:
            is_gradient = operand.symbol.startswith("∂")  # as in "∂L/∂z"
            array = _Array(operand.cell.name, is_gradient)
            cells_by_array.setdefault(array, []).append(operand.cell)

    arrays = list(cells_by_array)
    operand_sizes = [trace[name].value.size for name in trace[working.cell.name].operands]
    if max(operand_sizes, default=0) > MAX_OPERAND_SIZE_FOR_GRADIENT_MAPS:
        arrays = [array for array in arrays if not _is_parameter_gradient(explanation, array)]
    return {array: cells_by_array[array] for array in arrays[:MAX_HEAT_MAPS]}


def _is_parameter_gradient(explanation: Explanation, array: _Array) -> bool:
    return array.is_gradient and explanation.trace[array.name].operation == "parameter"


def _operands(blocks: list[Block]) -> Iterator[Formula]:
    """Yield the operands of every line. The left side counts as one if the line adds to it, as in `dx += ...`."""
    for equations in _equations_among(blocks):
        for line in equations.lines:
            if equations.sign != "=":
                yield line
            for part in line.parts:
                terms = largest_terms(part, MAX_MARKED_TERMS) if part.operator == "+" else [part]
                for term in terms:
                    yield from atoms(term)  # its single symbols, such as w₁ and x₁ in w₁x₁


def _make_heat_map(
    explanation: Explanation, array: _Array, cells: list[Cell], is_clicked_array: bool
) -> HeatMap:
    """Draw the part of an array that holds these cells.

    In the clicked array, the first cell is the clicked one, which gets a cursor. In any other, the cells get marks.
    """
    record = explanation.trace[array.name]
    stage = explanation.stage(array.name, with_gradient=array.is_gradient)  # the record, arranged for display
    is_parameter = record.operation == "parameter"
    has_vocabulary_columns = record.axes[-1].endswith("vocabulary")
    if is_clicked_array:
        cells = cells[:1]
    # A stage that `hides_batch_axis` has a batch axis of length 1, which is not drawn.
    indices = [cell.at[1:] if record.hides_batch_axis else cell.at for cell in cells]

    # The window has, for each axis, the indices to draw.
    window = choose_window(
        stage.value.shape,
        max_pictures=MAX_DRAWN_PICTURES if is_clicked_array else MAX_OPERAND_PICTURES,
        max_rows=MAX_PARAMETER_ROWS if is_parameter else MAX_DRAWN_ROWS,
        max_columns=MAX_COLUMNS if has_vocabulary_columns else MAX_DRAWN_COLUMNS,
        wanted=indices,
    )
    if has_vocabulary_columns and not is_parameter:
        wanted_column = indices[0][-1]
        # Neighbouring ids mean nothing in a vocabulary, so the columns are the targets and the likeliest tokens.
        window[-1] = list(dict.fromkeys([*choose_vocabulary_columns(record), wanted_column]))

    heat_map = stage.heat_map(array.is_gradient, window)
    column_names = heat_map.columns or explanation.trace.labels.get(record.axes[-1], ())
    heat_map = replace(heat_map, columns=column_names, note=render(stage.note, explanation.language))
    return replace(heat_map, cursor=indices[0]) if is_clicked_array else replace(heat_map, marked=indices)
