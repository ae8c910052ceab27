"""This module finds the rows of a table that are most likely to be mislabelled, for `doctor` and `why` to list.

A row is suspect if a network that was trained without it disagrees strongly with its target. `baseline` supplies those
cross-validated predictions.
"""

from typing import Any

import numpy as np

from whygrad.models.mlp import RowBatch
from whygrad.tasks.tables.dataset import MIN_ROWS_FOR_HOLDOUT, Dataset
from whygrad.tasks.tables.doctor.baseline import is_truth_table, predict_baseline
from whygrad.tasks.tables.wording import format_answers

MAX_ROWS_CHECKED = 20_000

# For classes:
MIN_ACCURACY = 0.6  # If the predictions are less accurate, the fault does not lie in a few rows.
MIN_CLASS_ERROR = 0.7  # a suspect row's least error, as a share of the distance between two classes' targets

# For regression. The spread is the targets' median absolute deviation (MAD).
MAX_MEDIAN_ERROR = 0.8  # as a share of the spread. With more, the fault does not lie in a few rows.
OUTLIER_DEVIATIONS = 4  # A suspect row's error is over this number of the errors' standard deviations.
DEVIATION_PER_MAD = 1.48  # the standard deviation of a normal distribution, divided by its MAD
MIN_REGRESSION_ERROR = 0.1  # as a share of the spread, on top of those deviations


def find_suspect_rows(dataset: Dataset, device: str) -> list[dict[str, Any]]:
    """Return the suspect rows, the worst first, as they were written. "likelier" holds the predicted target."""
    rows, lines = _sample_all_rows(dataset)
    # In a tiny table or a truth table, the other rows say too little about one that is left out.
    if rows.size < MIN_ROWS_FOR_HOLDOUT or is_truth_table(rows):
        return []
    outputs = predict_baseline(dataset, rows, device)
    errors = np.linalg.norm(outputs - rows.targets, axis=1)
    if dataset.has_classes:
        is_suspect = _flag_wrong_classes(dataset, rows, outputs, errors)
    else:
        is_suspect = _flag_outliers(rows.targets, errors)

    likelier = format_answers(dataset.targets[0], outputs)
    worst_first = np.argsort(-errors, kind="stable").tolist()
    return [
        dataset.describe_row(lines[row]) | {"likelier": likelier[row]}
        for row in worst_first
        if is_suspect[row]
    ]


def _sample_all_rows(dataset: Dataset) -> tuple[RowBatch, np.ndarray]:
    """Return the training and holdout rows in the file's order, evenly thinned if they are many, with their lines."""
    lines = np.array([*dataset.lines, *dataset.holdout_lines])
    rows = RowBatch(
        np.vstack([dataset.training.inputs, dataset.holdout.inputs]),
        np.vstack([dataset.training.targets, dataset.holdout.targets]),
    )
    stride = 1 + (len(lines) - 1) // MAX_ROWS_CHECKED
    chosen = np.argsort(lines)[::stride]
    return rows.take(chosen), lines[chosen]


def _flag_wrong_classes(
    dataset: Dataset, rows: RowBatch, outputs: np.ndarray, errors: np.ndarray
) -> np.ndarray:
    """Return, for each row, whether the outputs confidently give it another class than its own."""
    is_correct = dataset.is_correct(outputs, rows)
    if is_correct.mean() <= MIN_ACCURACY:
        return np.zeros(rows.size, bool)
    codes = dataset.targets[0].codes  # each class's target vector; any two are equally far apart
    class_distance = np.linalg.norm(codes[0] - codes[-1])
    return ~is_correct & (errors > MIN_CLASS_ERROR * class_distance)


def _flag_outliers(targets: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return, for each row, whether its error is an outlier. Medians are used, since outliers hardly move those."""
    median_error = np.median(errors)
    spread = np.median(np.linalg.norm(targets - np.median(targets, axis=0), axis=1))
    if median_error >= MAX_MEDIAN_ERROR * spread:
        return np.zeros(len(errors), bool)
    return errors > OUTLIER_DEVIATIONS * DEVIATION_PER_MAD * median_error + MIN_REGRESSION_ERROR * spread
