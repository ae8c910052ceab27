"""This module works out the *map* of a model: the diagram of its parts and wires that the browser interface shows.

It needs only a *trace*, the record of every value and gradient of one forward and backward pass, which an *explanation*
holds. So a user's own model has a map too. The script `static/stages/map.js` draws the result.

A translator's map, for example, has two *lanes*, the encoder's and the decoder's. Along each stand its *parts*, such as
"Encoder layer 1: self-attention". A part is a run of *stages* (`Record`s), which are the trace's named arrays, such as
`encoder.0.attention.scores`. A stage's `operands` name the stages that it was computed from. A *wire* joins two parts,
and its *flow* is the norm of the gradient that passes back along it.
"""

import math
from collections import Counter

import numpy as np

from whygrad.core.trace import Record
from whygrad.insight.explain.explanation import Explanation
from whygrad.insight.render.heatmaps import thumbnail
from whygrad.insight.render.values import MAX_DRAWN_ROWS
from whygrad.messages import bilingual, in_context
from whygrad.web.server.replies import Json

MAX_COLUMNS = 24  # of a part's thumbnail, and as a rule of a heat map over a vocabulary
MAX_THUMBNAIL_SIDE = 2 * MAX_DRAWN_ROWS
MIN_RIVAL_COLUMNS = 4  # the high-scoring tokens of a vocabulary that are drawn beside the target tokens
MIN_IMAGE_SIDE = 4  # A row of a square number of values is drawn as an image, if its side is at least this.

LOSS_TITLE = in_context("part of the map", "Loss")
# A part's title may start with its group: "Encoder layer 1: self-attention".
GROUP_SEPARATOR = bilingual(": ", "：")


@np.errstate(all="ignore")
def map_model(explanation: Explanation) -> Json:
    """Return the model's parts, with what each reads and how much gradient it sends back, and their lanes."""
    records_by_title = _group_into_parts(explanation)
    part_index_by_stage = {}
    for index, records in enumerate(records_by_title.values()):
        for record in records:
            part_index_by_stage[record.name] = index
    headings = _split_titles(list(records_by_title), GROUP_SEPARATOR.to(explanation.language))

    parts = []
    lanes: list[Json] = []
    for index, records in enumerate(records_by_title.values()):
        part = _Part(explanation, index, records, part_index_by_stage)
        if not lanes or part.starts_lane:
            lanes.append(_describe_lane(explanation, records[0]))
        parts.append({**headings[index], "lane": len(lanes) - 1, **part.describe()})
    return {
        "parts": parts,
        "lanes": lanes,
        "loss": float(explanation.trace["loss"].value) if explanation.has_gradients else None,
        "hasGradients": explanation.has_gradients,
    }


def choose_first_stage(explanation: Explanation) -> str:
    """Name the stage that a page opens with: the last attention weights, or else the first computed stage."""
    records = [explanation.trace[name] for name in explanation.stages]
    attention_weights = [record for record in records if _is_attention_weights(explanation, record)]
    if attention_weights:
        return attention_weights[-1].name
    # A stage has a `call` if an operation computed it. Inputs have none, and a reshaping computes nothing new.
    computed = [record for record in records if record.call and record.operation != "reshaped"]
    return (computed or records)[0].name


def choose_vocabulary_columns(record: Record) -> list[int]:
    """Choose the tokens worth drawing from scores over a vocabulary, for a thumbnail or a heat map.

    Each row's target comes first. It is the one column where the cross-entropy's gradient is negative. A row with no
    such gradient gives its token of highest score. Then come the rivals: the tokens that get closest to the highest
    score in some row.
    """
    scores = record.value.reshape(-1, record.value.shape[-1])
    token_of_row = scores.argmax(axis=1)
    if record.gradient is not None:
        gradient = record.gradient.reshape(scores.shape)
        token_of_row = np.where(gradient.min(axis=1) < 0, gradient.argmin(axis=1), token_of_row)
    row_tokens = list(dict.fromkeys(token_of_row.tolist()))  # without repeats

    least_gap_to_best = (scores.max(axis=1, keepdims=True) - scores).min(axis=0)  # [vocabulary]
    rivals = np.argsort(least_gap_to_best)[: len(row_tokens) + MAX_COLUMNS].tolist()
    count = max(MAX_COLUMNS, len(row_tokens) + MIN_RIVAL_COLUMNS)
    return list(dict.fromkeys(row_tokens + rivals))[:count]


class _Part:
    """One part of the model, and how it is wired to the earlier ones."""

    def __init__(
        self, explanation: Explanation, index: int, records: list[Record], part_index_by_stage: dict[str, int]
    ) -> None:
        self.explanation = explanation
        self.index = index
        self.records = records
        self.part_index_by_stage = part_index_by_stage
        self.operands: dict[str, Record] = {}
        for record in records:
            for name in record.operands:
                self.operands[name] = explanation.trace[name]

        # Its inputs are the stages that it reads from earlier parts, the latest first. The main one comes from the
        # part just before it.
        self.inputs = [record for record in self.operands.values() if self._count_parts_back(record) > 0]
        self.inputs.sort(key=self._count_parts_back)
        self.main_input = next(
            (record for record in self.inputs if self._count_parts_back(record) == 1), None
        )
        # Input data is an array that no operation computed, such as a table's row or the targets.
        self.has_input_data = any(record.operation == "input" for record in records)

    @property
    def starts_lane(self) -> bool:
        """A part starts a lane if it has no input data and reads no earlier part. A token embedding is such a part."""
        return not self.inputs and not self.has_input_data

    def describe(self) -> Json:
        """Return what the map needs to draw the part, and to open its stages."""
        output = self.records[-1]
        # The loss is computed straight from the logits, so the probabilities have no gradient to show.
        if output.name == "probabilities":
            output = self.explanation.trace["logits"]
        pictured = self._choose_pictured_stage()
        parameters = [record for record in self.operands.values() if record.operation == "parameter"]
        side_inputs = [record for record in self.inputs if record is not self.main_input]
        # A later part that reads only input data is still drawn as joined to the part before it.
        continues_with_data = self.index > 0 and self.has_input_data and not self.inputs
        # With no main input, the wire that leads into the part shows the gradient of the part's own output.
        passed_back = self._gradient_sent_to(self.main_input) if self.main_input else output.gradient
        return {
            "start": "loss" if output.name == "loss" else pictured.name,  # the stage that a click opens
            "stages": [_name_and_label(record) for record in self.records],
            "parameters": [_name_and_label(record) for record in parameters],
            # This says whether a wire joins it to the part before.
            "follows": bool(self.main_input) or continues_with_data,
            # These are its other inputs, such as the encoder's output for cross-attention.
            "sides": [self._describe_side_wire(record) for record in side_inputs],
            "skip": self._describe_skip_connection(),
            # A stage that `hides_batch_axis` has a batch axis of length 1, which is left out.
            "shape": list(output.value.shape[1:] if output.hides_batch_axis else output.value.shape),
            "flow": _norm(output.gradient),  # the flow that reaches its output
            "flows": _row_norms(passed_back),  # the flow of each token, back along its main input
            # These are the thumbnails of its values and of their gradients.
            "pictures": [
                _draw_thumbnail(self.explanation, pictured, is_gradient) for is_gradient in (False, True)
            ],
        }

    def _count_parts_back(self, record: Record) -> int:
        """Return how many parts before this one a stage lies. A parameter belongs to no part, and counts as 0."""
        return self.index - self.part_index_by_stage.get(record.name, self.index)

    def _gradient_sent_to(self, record: Record) -> np.ndarray | float:
        """Return the share of an input's gradient that comes from this part."""
        shares = record.contributions.items()  # by each stage that read the input, what it sent back
        return sum(
            gradient for reader, gradient in shares if self.part_index_by_stage.get(reader) == self.index
        )

    def _describe_side_wire(self, record: Record) -> Json:
        return {"from": self.part_index_by_stage[record.name], "flow": _norm(self._gradient_sent_to(record))}

    def _describe_skip_connection(self) -> Json | None:
        """Return the flow along the part's skip (residual) connection, if it adds its main input to something."""
        if self.main_input is None:
            return None
        for record in self.records:
            if record.operation == "add" and self.main_input.name in record.operands:
                return {"flow": _norm(self.main_input.contributions.get(record.name))}
        return None

    def _choose_pictured_stage(self) -> Record:
        """Choose the stage that stands for the part: its attention weights, or else its largest (the last in a tie)."""
        # A reshaping only repeats another stage, and the probabilities have no gradient. Inputs, which have no `call`,
        # and the loss, which is one number, say little too. So each of these is chosen only if there is nothing else.
        candidates = [
            record
            for record in self.records
            if record.name != "probabilities" and record.operation != "reshaped"
        ]
        candidates = candidates or self.records
        computed = [record for record in candidates if record.call] or candidates
        arrays = [record for record in computed if record.name != "loss"]
        if not arrays:
            return computed[-1]
        attention_weights = [record for record in arrays if _is_attention_weights(self.explanation, record)]
        if attention_weights:
            return attention_weights[-1]
        return max(reversed(arrays), key=lambda record: record.value.size)


def _group_into_parts(explanation: Explanation) -> dict[str, list[Record]]:
    """Return each part's stages, by its title in the page's language. The loss comes last."""
    names = list(explanation.stages)
    if explanation.has_gradients:
        names.append("loss")
    loss_title = LOSS_TITLE.to(explanation.language)
    records_by_title: dict[str, list[Record]] = {}
    for name in names:
        record = explanation.trace[name]
        is_loss = name.partition(".")[0] in ("losses", "loss")  # each row's loss, and the overall one
        title = loss_title if is_loss else record.part.to(explanation.language)
        records_by_title.setdefault(title, []).append(record)
    if loss_title in records_by_title:  # Putting a key back moves it to the end.
        records_by_title[loss_title] = records_by_title.pop(loss_title)
    return records_by_title


def _split_titles(titles: list[str], separator: str) -> list[Json]:
    """Split each title into a group and a label, such as "Encoder layer 1" and "self-attention".

    A part that would be alone in its group gets no group.
    """
    group_sizes = Counter(title.partition(separator)[0] for title in titles)
    headings: list[Json] = []
    for title in titles:
        group, _, label = title.partition(separator)
        if label and group_sizes[group] > 1:
            headings.append({"title": title, "group": group, "label": label})
        else:
            headings.append({"title": title, "group": None, "label": title})
    return headings


def _describe_lane(explanation: Explanation, first_stage: Record) -> Json:
    """Return a lane's axis of tokens, such as "source", and the tokens along it. A table's model has no tokens."""
    axis = first_stage.axes[0] if first_stage.axes else ""
    return {"axis": axis, "tokens": explanation.trace.labels.get(axis, ())}


def _name_and_label(record: Record) -> Json:
    """Return a stage's full name, such as "encoder.0.attention.scores", and its label within its part: "scores"."""
    return {"name": record.name, "label": record.name.removeprefix(f"{record.stem}.")}


def _is_attention_weights(explanation: Explanation, record: Record) -> bool:
    """Tell whether a stage is a softmax with one matrix for each attention head."""
    return record.operation == "softmax" and explanation.stages[record.name].stacked == "head"


def _norm(gradient: np.ndarray | float | None) -> float:
    """Return a gradient's norm. It is always finite, even for a diverged model, because it sets a wire's width."""
    if gradient is None:
        return 0.0
    return float(np.nan_to_num(np.linalg.norm(np.ravel(gradient))))


def _row_norms(gradient: np.ndarray | float | None) -> list[float]:
    rows = np.atleast_1d(0.0 if gradient is None else gradient)
    norms = np.linalg.norm(rows.reshape(len(rows), -1), axis=1)
    return np.nan_to_num(norms).tolist()


def _draw_thumbnail(explanation: Explanation, record: Record, is_gradient: bool) -> str:
    """Return the URL of a small picture of a stage, or of its gradient."""
    matrix = _reduce_to_matrix(explanation, record, is_gradient)
    # A thumbnail's colours are scaled to its own numbers. A loss's scale reaches at least 1, so a small loss is pale.
    min_scale = 1.0 if record.name.startswith("loss") else 0.0
    return thumbnail(matrix[:MAX_THUMBNAIL_SIDE, :MAX_THUMBNAIL_SIDE], least=min_scale)


def _reduce_to_matrix(explanation: Explanation, record: Record, is_gradient: bool) -> np.ndarray:
    """Reduce a stage of any shape, or its gradient, to one small matrix that gives an idea of it."""
    stage = explanation.stage(record.name)
    labels = explanation.trace.labels  # the tokens along each axis that runs over tokens
    array = stage.value
    if is_gradient:
        array = np.zeros_like(stage.value) if stage.gradient is None else stage.gradient

    if stage.stacked == "head":  # It has a matrix for each attention head.
        return array.mean(axis=0)
    if array.ndim > 2:
        return _tile_first_matrices(array)
    if array.ndim == 1:
        return array.reshape(-1, 1)
    is_table_row = len(array) == 1 and record.axes[0] not in labels  # as opposed to a text of one token
    if is_table_row:
        return _reshape_table_row(array)
    # Columns that are tokens, and too many to draw, are taken to be a vocabulary.
    if len(labels.get(record.axes[-1], ())) > MAX_DRAWN_ROWS:
        if not is_gradient:  # Only the differences within a row of logits matter, so each row is centred.
            array = array - np.nanmean(array, axis=1, keepdims=True)
        return array[:, choose_vocabulary_columns(record)[:MAX_COLUMNS]]
    most_varied_columns = np.argsort(-np.nanstd(stage.value, axis=0))[:MAX_COLUMNS]
    return array[:, np.sort(most_varied_columns)]


def _tile_first_matrices(stack: np.ndarray) -> np.ndarray:
    """Put a stack's first four matrices in a square, or return its first if it has fewer."""
    matrices = stack.reshape(-1, *stack.shape[-2:])
    if len(matrices) < 4:
        return matrices[0]
    return np.block([[matrices[0], matrices[1]], [matrices[2], matrices[3]]])


def _reshape_table_row(row: np.ndarray) -> np.ndarray:
    """Show a row as a square image if it could be one, and otherwise its first values as a column."""
    side = math.isqrt(row.size)
    if side >= MIN_IMAGE_SIDE and side * side == row.size:
        return row.reshape(side, side)
    return row.reshape(-1, 1)[:MAX_COLUMNS]
