"""The rows of a table that are most likely wrong: those with which a network that has not seen them disagrees."""

from typing import Any

import numpy as np

from whygrad.insight.render.formulas import number
from whygrad.models.mlp import RowBatch
from whygrad.tasks.tables.dataset import TINY, Dataset
from whygrad.tasks.tables.doctor.baseline import attainable, is_truth_table

MOST_ROWS = 20_000
FAR = 0.7  # of the way to another class
OUTLYING = 4  # times the spread of the errors


def suspects(dataset: Dataset, device: str) -> list[dict[str, Any]]:
    parts, lines = (dataset.training, dataset.holdout), np.array([*dataset.lines, *dataset.holdout_lines])
    chosen = np.argsort(lines)[:: 1 + (len(lines) - 1) // MOST_ROWS]
    rows = RowBatch(np.vstack([p.inputs for p in parts]), np.vstack([p.targets for p in parts])).take(chosen)
    if rows.size < TINY or is_truth_table(rows):
        return []
    outputs, target = attainable(dataset, rows, device), dataset.targets[0]
    errors = np.linalg.norm(outputs - rows.targets, axis=1)
    if target.categories:
        is_right = dataset.right(outputs, rows)
        is_doubtful, is_learnable = (
            ~is_right & (errors > FAR * np.linalg.norm(target.codes[0] - target.codes[-1])),
            is_right.mean() > 0.6,
        )
        likelier = [target.categories[n] for n in target.nearest(outputs)]
    else:
        usual, spread = (
            np.median(errors),
            np.median(np.linalg.norm(rows.targets - np.median(rows.targets, axis=0), axis=1)),
        )
        is_doubtful, is_learnable = errors > OUTLYING * 1.48 * usual + 0.1 * spread, usual < 0.8 * spread
        likelier = [number(value, 4) for value in outputs[:, 0] * target.scale + target.mean]
    if not is_learnable:  # Then the fault is not in a few rows.
        return []
    worst = (n for n in np.argsort(-errors, kind="stable").tolist() if is_doubtful[n])
    return [dataset.described(lines[chosen[n]]) | {"likelier": likelier[n]} for n in worst]
