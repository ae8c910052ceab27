"""This module serves the browser page "Your model", which follows one row of a table through the model fitted to it.

The model may be whygrad's MLP, or of a user's own class. To *trace* a row is to record every value and gradient of its
forward and backward pass, and an *explanation* holds that record. A *cell* of a trace is one of its numbers. The
Playground, the page that trains small networks, traces its rows with the same functions.
"""

from functools import partial
from typing import Annotated, cast

import numpy as np
from pydantic import BaseModel, Field

from whygrad.api import explain
from whygrad.errors import InputError
from whygrad.insight.render.curves import draw_curves
from whygrad.messages import Language, Message
from whygrad.tasks.tables.columns import category_key, find_image_side, undo_standardisation
from whygrad.tasks.tables.dataset import Dataset
from whygrad.tasks.tables.explanation import RowExplanation
from whygrad.tasks.tables.predictor import Predictor
from whygrad.web.server.api_routes import Route
from whygrad.web.server.replies import Json
from whygrad.web.views.cells import CellRequest, show_cell
from whygrad.web.views.model_map import map_model
from whygrad.web.views.traces import TraceCache, Traced

MAX_LISTED_INPUTS = 200


class RowRequest(BaseModel):
    """A request about one row of the whole table, held-out rows included. Rows count from 1."""

    row: Annotated[int, Field(ge=1)] = 1


class RowCellRequest(RowRequest, CellRequest):
    """A request for one cell of a row's trace."""


class TableView:
    """This class has the routes of the page, for the served model and the table that it was fitted to."""

    def __init__(self, predictor: Predictor, dataset: Dataset) -> None:
        self.predictor = predictor
        self.dataset = dataset
        self.traces: TraceCache[RowExplanation] = TraceCache()

    def routes(self) -> list[Route]:
        return [Route("table/trace", self.trace, pool="traces"), Route("table/cell", self.cell)]

    def trace(self, request: RowRequest, lang: Language = "en") -> Json:
        """Return the diagram of the model's parts for a row, and what the model answers to the row."""
        predictor = self.predictor
        explanation, summary = self._trace_row(request.row, lang)
        return {
            **map_model(explanation),
            **summary,
            # `recipe` has the settings that the model was trained with. A plain MLP is named by its widths: "2-3-1".
            "name": predictor.recipe.model_class or "-".join(map(str, predictor.mlp.widths)),
            "rows": len(self.dataset.table),
            "parameters": predictor.mlp.parameters.size,  # `mlp` is the model, whatever its class.
            "curves": draw_curves(predictor.curves(), lang) if len(predictor.curve) > 1 else None,
        }

    def cell(self, request: RowCellRequest, lang: Language = "en") -> Json:
        """Return the arithmetic behind one cell of a row's trace, with its heat maps."""
        return show_cell(self._trace_row(request.row, lang).explanation, request)

    def _trace_row(self, row: int, language: Language) -> Traced[RowExplanation]:
        return self.traces.get(
            (row, language), partial(trace_row, self.predictor, self.dataset, row, language)
        )


def trace_row(predictor: Predictor, dataset: Dataset, row: int, language: Language) -> Traced[RowExplanation]:
    """Explain a row. The summary has the row's values as the table has them, and the model's prediction.

    A row may lack its targets, and then has no loss.
    """
    table = dataset.table
    if row > len(table):
        raise InputError(Message("The table has {rows:,} rows.", rows=len(table)))
    # These `cells` are the table's own: the texts in one column.
    inputs = [table.cells(column.name)[row - 1] for column in dataset.inputs]
    targets = [table.cells(column.name)[row - 1] for column in dataset.targets]
    has_targets = all(category_key(value) for value in targets)  # A missing value's key is empty.
    explanation = cast(
        RowExplanation, explain(predictor, inputs, targets if has_targets else None, lang=language)
    )

    named_inputs = [(column.name, value) for column, value in zip(dataset.inputs, inputs, strict=True)]
    largest_output_index = np.nan_to_num(explanation.output.value).argmax()  # for a classifier, its answer
    summary = {
        "inputs": named_inputs[:MAX_LISTED_INPUTS],
        "image": _describe_image(dataset, explanation.batch.inputs),
        "target": ", ".join(column.name for column in dataset.targets),
        "answer": predictor.predict([inputs])[0],
        "output": f"{explanation.output.name}[0,{largest_output_index}]",  # the cell that the answer links to
        "wanted": ", ".join(targets) if has_targets else None,  # the right answer
        # This says whether it is a training row. `dataset.lines` has those rows' line numbers in the table's file.
        "wasLearned": table.lines[row - 1] in dataset.lines,
        "loss": float(explanation.trace["loss"].value) if has_targets else None,
    }
    return Traced(explanation, summary)


def to_grey_levels(dataset: Dataset, inputs: np.ndarray) -> np.ndarray:
    """Turn rows whose inputs are pixels into bytes, scaled so that each row runs from 0 to 255, for a page to draw."""
    pixels = undo_standardisation(dataset.inputs, inputs)
    pixels -= pixels.min(axis=1, keepdims=True)
    levels = 255 * pixels / (pixels.max(axis=1, keepdims=True) + 1e-9)  # A blank image's maximum is 0.
    return levels.round().astype(np.uint8)


def _describe_image(dataset: Dataset, inputs: np.ndarray) -> Json | None:
    """Return a batch of one row as an image, or None if the table's columns are not pixels."""
    side = find_image_side(dataset.inputs)
    if not side:
        return None
    return {"side": side, "shades": to_grey_levels(dataset, inputs)[0]}
