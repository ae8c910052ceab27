"""This module estimates how well a table can be learned, as the baseline that `whygrad doctor` judges a run against.

For a truth table the baseline is the table itself. For any other it is the cross-validated prediction of `fit`'s
default network. No row is predicted by a network that trained on it, so memorising noise earns the baseline nothing.
"""

from dataclasses import replace

import numpy as np

from whygrad.models.mlp import RowBatch
from whygrad.tasks.tables.dataset import Dataset, r_squared
from whygrad.tasks.tables.doctor.probes import find_equal_rows, group_means
from whygrad.tasks.tables.settings import TableSettings
from whygrad.tasks.tables.training import TableTraining

CROSS_VALIDATION_FOLDS = 3
FEW_ROWS = 8  # Up to this many rows are too few for statistics, and are treated as a truth table.
MAX_TRUTH_TABLE_COLUMNS = 64  # Distinct values are counted in at most this number of columns.
MAX_VALUES_PER_TRUTH_TABLE_COLUMN = 3.0  # distinct values, as the geometric mean over the columns

# A run falls short of the baseline if it is worse by more than these margins.
TRUTH_TABLE_MARGIN = 0.3  # of the distance between the classes, on any one row
R_SQUARED_MARGIN = 0.15
ACCURACY_MARGIN = 0.08
# A row's *shortfall* is how much worse its result is than the one that it is compared with. It is clipped to this,
# or a few outliers would swell the standard error and hide the rest.
MAX_ROW_SHORTFALL = 10


def is_truth_table(rows: RowBatch) -> bool:
    """Return whether the rows are very few, or cover at least half of the combinations of few-valued inputs.

    For example, five inputs of 0 or 1 have 32 combinations, so 16 different rows of them are a truth table.
    """
    distinct_row_count = len(set(find_equal_rows(rows.inputs)))
    if distinct_row_count <= FEW_ROWS:
        return True
    columns = rows.inputs.T
    # The counts are floats, since their product could overflow an integer.
    value_counts = [float(len(set(column))) for column in columns[:MAX_TRUTH_TABLE_COLUMNS]]
    combination_count = np.prod(value_counts)
    if distinct_row_count < combination_count / 2:
        return False
    return bool(combination_count <= MAX_VALUES_PER_TRUTH_TABLE_COLUMN ** len(columns))


def predict_baseline(dataset: Dataset, rows: RowBatch, device: str) -> np.ndarray:
    """Return the baseline's outputs for these rows: a truth table's own targets, or cross-validated predictions."""
    if is_truth_table(rows):  # Rows with equal inputs get the mean of their targets.
        return group_means(find_equal_rows(rows.inputs), rows.targets)
    outputs = np.empty_like(rows.targets)
    fold_of_row = np.random.default_rng(0).permutation(rows.size) % CROSS_VALIDATION_FOLDS
    for fold in range(CROSS_VALIDATION_FOLDS):
        in_fold = fold_of_row == fold
        outputs[in_fold] = fit_and_predict(
            dataset, rows.take(~in_fold), rows.inputs[in_fold], TableSettings(), device
        )
    return outputs


def fit_and_predict(
    dataset: Dataset, rows: RowBatch, inputs: np.ndarray, settings: TableSettings, device: str
) -> np.ndarray:
    """Train a network on `rows`, and return its outputs for `inputs`.

    The rows are standardised here, since the run that is being judged may have been given them unscaled.
    """
    input_mean = rows.inputs.mean(axis=0)
    input_deviation = nonzero_deviations(rows.inputs)
    target_mean: np.ndarray | float = 0.0
    target_deviation: np.ndarray | float = 1.0
    if dataset.targets[0].form == "number":  # Classes stay as 0s and 1s.
        target_mean = rows.targets.mean(axis=0)
        target_deviation = nonzero_deviations(rows.targets)
    standardised = RowBatch(
        (rows.inputs - input_mean) / input_deviation, (rows.targets - target_mean) / target_deviation
    )

    training = TableTraining(replace(dataset, training=standardised), settings, device=device)
    training.advance(training.recipe.epochs)  # the whole run
    outputs = training.predictor.forward((inputs - input_mean) / input_deviation)
    return outputs * target_deviation + target_mean


def nonzero_deviations(values: np.ndarray) -> np.ndarray:
    """Return each column's standard deviation, or 1 for a constant column, so that it can be divided by."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)


@np.errstate(all="ignore")
def falls_short(dataset: Dataset, rows: RowBatch, outputs: np.ndarray, baseline: np.ndarray) -> bool:
    """Return whether the outputs are worse than the baseline's by a margin that matters, and that is not chance."""
    targets = rows.targets
    if not np.isfinite(outputs).all():
        return True

    # If the baseline is exact, as a truth table's is, then every single row has to be near its target. That is asked
    # only of classes, and of a constant target, which has no R². `codes` holds the outputs that stand for each class.
    is_constant = not targets.var(axis=0).any()
    if np.allclose(baseline, targets) and (dataset.has_classes or is_constant):
        class_distance = np.ptp(dataset.targets[0].codes) if dataset.has_classes else 1.0
        return bool(np.abs(outputs - targets).max() > TRUTH_TABLE_MARGIN * class_distance)

    if not dataset.has_classes:
        extra_errors = relative_errors(outputs, targets) - relative_errors(baseline, targets)
        return is_significantly_over(extra_errors, R_SQUARED_MARGIN)

    # Accuracy alone would pass a network that always names the common class, or that is right by a hair.
    # So the outputs must also reach half of the baseline's R², or come within R_SQUARED_MARGIN of the whole of it.
    baseline_r_squared = r_squared(baseline, targets)
    required_r_squared = min(baseline_r_squared / 2, baseline_r_squared - R_SQUARED_MARGIN)
    if r_squared(outputs, targets) < required_r_squared:
        return True
    # This is 1 for a row that only the baseline gets right, and −1 for a row that only the outputs get right.
    extra_misses = dataset.is_correct(baseline, rows).astype(float) - dataset.is_correct(outputs, rows)
    return is_significantly_over(extra_misses, ACCURACY_MARGIN)


def relative_errors(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return each row's squared error, in a unit that makes it 1 on average for always answering the mean."""
    variance = targets.var(axis=0).sum() or 1.0
    return ((outputs - targets) ** 2).sum(axis=1) / variance


def is_significantly_over(shortfalls: np.ndarray, margin: float) -> bool:
    """Return whether the mean shortfall is over the margin, and also two standard errors over zero.

    Very few rows have no useful standard error, so only the margin applies to them.
    """
    shortfalls = np.clip(shortfalls, -MAX_ROW_SHORTFALL, MAX_ROW_SHORTFALL)
    threshold = margin
    if len(shortfalls) > FEW_ROWS:
        standard_error = shortfalls.std() / len(shortfalls) ** 0.5
        threshold = max(margin, 2 * standard_error)
    return bool(shortfalls.mean() > threshold)
