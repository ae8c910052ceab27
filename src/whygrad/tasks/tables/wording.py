"""This module formats the parts that messages about a table's model share: layers, lists of names, and answers."""

from collections.abc import Sequence

import numpy as np

from whygrad.insight.render.formulas import format_number
from whygrad.messages import LIST_COMMA, Message, join
from whygrad.models.mlp import RowModel
from whygrad.tasks.tables.columns import Column

MAX_NAMES_LISTED = 12
REGRESSION_DIGITS = 4


def mention_layer(index: int) -> Message:
    """Return how prose names a layer: by its number from 1, and by its name in the code, which counts from 0."""
    return Message("layer {number} (`layer.{index}`)", number=index + 1, index=index)


def list_names(names: Sequence[str], limit: int = MAX_NAMES_LISTED) -> Message:
    """Join the names with commas. Any beyond the limit become an ellipsis."""
    if len(names) > limit:
        names = [*names[:limit], "…"]
    return join(names, LIST_COMMA)


def format_widths(model: RowModel) -> str:
    """Return a model's widths from its inputs to its outputs, such as "2-8-1"."""
    return "-".join(str(width) for width in model.widths)


def format_answers(target: Column, outputs: np.ndarray) -> list[str]:
    """Return the class or the number that each row of outputs stands for, as text."""
    if target.categories:
        return [target.categories[index] for index in target.classify(outputs)]
    values = outputs[:, 0] * target.scale + target.mean
    return [format_number(value, REGRESSION_DIGITS) for value in values]
