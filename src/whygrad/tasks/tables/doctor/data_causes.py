"""This module detects faults in a table's data, or in how the data meets the network, for `whygrad doctor` to report.

A *cause* is one known way for training to fail. Each function under `@cause` looks at a run's `Measurements`, and if
its cause fits, returns a `Suspicion`: the evidence, an explanation, and *remedies*, which are changes of settings for
the doctor to retrain with. A `decisive` suspicion accounts for the failure by itself, and a `weak` one is dropped
unless retraining confirms it. For example, `unscaled_inputs` finds that prices in the thousands go into the network as
they are, and offers the remedy `{"scale": True}`, which standardises them.

`run.recipe` holds the run's settings, with every default filled in.
"""

import math

import numpy as np

from whygrad.insight.doctor import Remedy, Suspicion, cause
from whygrad.messages import SENTENCE_SPACE, Message, in_context, join
from whygrad.tasks.tables.dataset import DEFAULT_HOLDOUT_SHARE
from whygrad.tasks.tables.defaults import SCALED_INITS
from whygrad.tasks.tables.doctor import baseline
from whygrad.tasks.tables.doctor.measurements import Measurements
from whygrad.tasks.tables.wording import list_names

RANGE_BY_ACTIVATION = {"sigmoid": (0, 1), "softmax": (0, 1), "tanh": (-1, 1), "relu": (0, math.inf)}
# An output's range is blamed if it forces a squared error of this share of the targets' variance.
MIN_RANGE_ERROR = 0.1
# The ceiling is the best score that conflicting labels allow. A score more than this under it has a second cause.
CEILING_MARGIN = 0.1
MIN_SCALE_FACTOR = 8  # An input is blamed if it is too large, or varies too little, by this factor.
LARGE_HOLDOUT_SHARE = 0.4  # If more rows than this are held out, training on more of them is a remedy.
# The target alternates if nearest neighbours' targets differ by this factor more than those of random rows do.
ALTERNATING_RATIO = 1.25
MAX_INPUTS_NAMED = 5


@cause("conflicting-labels", in_context("cause", "conflicting-labels"))
def conflicting_labels(run: Measurements) -> Suspicion | None:
    """Detect rows that have the same inputs and different targets."""
    if not run.has_conflicting_labels:
        return None
    groups = run.input_groups  # for each row, the index of the first row with the same inputs
    targets = run.dataset.training.targets
    dissenting_rows = np.flatnonzero((targets != targets[groups]).any(axis=1))
    example = dissenting_rows[0]
    evidence = Message(
        "{count:,} of {rows:,} rows share their inputs with a row that has another target, such as "
        "lines {first_line} and {second_line}. No model can do better than {ceiling}.",
        count=np.isin(groups, groups[dissenting_rows]).sum(),
        rows=len(groups),
        first_line=run.dataset.lines[groups[example]],
        second_line=run.dataset.lines[example],
        ceiling=run.name_score(run.score_ceiling),
    )
    explanation = Message(
        "Equal inputs give equal outputs, so no setting helps. Correct those rows, or add the column that "
        "tells them apart, and then fit again."
    )
    has_another_cause = run.underfits and run.score < run.score_ceiling - CEILING_MARGIN
    return Suspicion(evidence, explanation, remedies=[], decisive=True, weak=has_another_cause)


@cause("output-range", in_context("cause", "output-range"))
def output_range(run: Measurements) -> Suspicion | None:
    """Detect targets that the output activation cannot produce, such as 5 from a sigmoid."""
    activation = run.mlp.activations[-1]
    targets = run.rows.targets
    low, high = RANGE_BY_ACTIVATION.get(activation, (-math.inf, math.inf))
    reachable = np.clip(targets, low, high)
    if baseline.relative_errors(reachable, targets).mean() < MIN_RANGE_ERROR:
        return None
    evidence = Message(
        "A {activation} output stays within {low:g} … {high:g}. The targets span {least:.3g} … {greatest:.3g}, and "
        "{share:.0%} of them are out of its reach.",
        activation=activation,
        low=low,
        high=high,
        least=targets.min(),
        greatest=targets.max(),
        share=(reachable != targets).mean(),
    )
    explanation = Message("No weights can produce those targets. A linear output can give any number.")
    linear_output: Remedy = {"output_activation": "linear", "loss": "squared"}
    # The second remedy also standardises the inputs and the targets.
    return Suspicion(evidence, explanation, [linear_output, linear_output | {"scale": True}], decisive=True)


@cause("unscaled-inputs", in_context("cause", "unscaled-inputs"))
def unscaled_inputs(run: Measurements) -> Suspicion | None:
    """Detect an input that was not standardised, and is far from a mean of 0 and a deviation of 1."""
    inputs = run.rows.inputs
    factors = _measure_scale_factors(inputs)
    # `scale` is the setting that standardises the columns.
    if run.recipe.scale or factors.max() < MIN_SCALE_FACTOR:
        return None
    worst = int(factors.argmax())
    feature_names = [name for column in run.dataset.inputs for name in column.names]
    evidence = Message(
        "The input {name!r} spans {least:.6g} … {greatest:.6g}, and goes into the network as it is.",
        name=feature_names[worst],
        least=inputs[:, worst].min(),
        greatest=inputs[:, worst].max(),
    )
    explanation = Message(
        "First weights and learning rates suit inputs near 0 that vary by about 1. Large ones saturate "
        "neurons and make steps overshoot; tiny differences go unseen. Standardising each column mends both."
    )
    return Suspicion(evidence, explanation, [{"scale": True}])


def _measure_scale_factors(inputs: np.ndarray) -> np.ndarray:
    """Return, for each input, the factor by which it is badly scaled. A standardised input has a factor of 1.

    The factor is the input's size, or its size divided by its standard deviation if that is greater. So 500 ± 300 has a
    factor of about 580, for being large, and 1 ± 0.01 has a factor of 100, for varying little.
    """
    sizes = np.sqrt((inputs**2).mean(axis=0))  # the root mean square
    # The size counts as at least 0.5, the deviation of an even mix of 0 and 1, so that tiny inputs are caught too.
    sizes_in_deviations = np.maximum(sizes, 0.5) / baseline.nonzero_deviations(inputs)
    varies = np.ptp(inputs, axis=0) > 0  # A constant input has no deviation, so only its size counts.
    return np.where(varies, np.maximum(sizes, sizes_in_deviations), sizes)


@cause("overfit", in_context("cause", "overfit"))
def overfit(run: Measurements) -> Suspicion | None:
    """Detect a model that does much better on its training rows than on the holdout."""
    if not run.overfits:
        return None
    evidence = Message(
        "{parameters:,} parameters reach {score} on the {training_rows:,} training rows, but {holdout_score} "
        "on the {holdout_rows:,} held out.",
        parameters=run.mlp.parameters.size,
        score=run.name_score(run.score),
        training_rows=run.dataset.training.size,
        holdout_score=run.name_score(run.holdout_score),
        holdout_rows=run.dataset.holdout.size,
    )
    explanation = Message(
        "The network has memorised its rows rather than found their rule. More rows help most; then "
        "smaller first weights, fewer epochs or fewer neurons."
    )

    recipe = run.recipe
    remedies: list[Remedy] = []
    if recipe.holdout > LARGE_HOLDOUT_SHARE:
        remedies.append({"holdout": DEFAULT_HOLDOUT_SHARE})
    if recipe.init not in SCALED_INITS:  # It is neither He's nor Xavier's.
        remedies.append({"init": None})  # None asks for the default.
    # Then try a tenth of the epochs, layers an eighth as wide, and no hidden layer at all.
    remedies.append({"epochs": max(1, recipe.epochs // 10)})
    if recipe.hidden:
        remedies.append({"hidden": tuple(max(2, width // 8) for width in recipe.hidden)})
        remedies.append({"hidden": ()})
    return Suspicion(evidence, explanation, remedies, decisive=True)


@cause("uninformative-inputs", in_context("cause", "uninformative-inputs"))
def uninformative_inputs(run: Measurements) -> Suspicion | None:
    """Detect inputs that say too little about the target.

    A network gives similar rows similar answers, so the evidence is how much nearest neighbours' targets differ.
    """
    if not run.is_guessing or run.has_conflicting_labels:  # Conflicting labels are a cause of their own.
        return None
    targets = run.rows.targets
    neighbours = _find_nearest_neighbours(run.rows.inputs)
    squared_differences = ((targets - targets[neighbours]) ** 2).sum(axis=1)
    # For two rows taken at random, the squared difference is twice the variance on average.
    ratio = squared_differences.mean() / (2 * targets.var(axis=0).sum())
    example = int(squared_differences.argmax())
    evidence = Message(
        "Rows that are nearest in {names}, such as lines {first_line} and {second_line}, differ in their "
        "targets {ratio:.1f} times as much as two rows taken at random. The default network does no better.",
        names=list_names([repr(column.name) for column in run.dataset.inputs], MAX_INPUTS_NAMED),
        first_line=run.lines[example],
        second_line=run.lines[neighbours[example]],
        ratio=ratio,
    )

    if ratio > ALTERNATING_RATIO:
        explanation = Message(
            "The target flips from each value of the inputs to the next, as odd and even do. A network draws smooth "
            "curves, so it cannot follow that. Add a column that shows the pattern, such as a last digit or a "
            "remainder."
        )
    else:
        explanation = Message(
            "Like rows do not have like targets, so these columns say too little about the target. Add columns that "
            "bear on it, check {--target}, and check that no column was sorted by itself."
        )
        # A column that was left out of training may be the one that bears on the target.
        explanation = join([explanation, *run.dataset.left_out_notes], SENTENCE_SPACE)
    advice = Message("# change the table's columns, and fit again")
    return Suspicion(evidence, explanation, remedies=[], decisive=True, advice=advice)


def _find_nearest_neighbours(inputs: np.ndarray) -> np.ndarray:
    """Return the index of each row's nearest other row, with every input scaled to a deviation of 1."""
    from scipy.spatial import KDTree

    scaled = inputs / baseline.nonzero_deviations(inputs)
    _, nearest_two = KDTree(scaled).query(scaled, k=2)
    # One of the two is the row itself. It comes first, unless the row has a duplicate.
    itself_is_first = nearest_two[:, 0] == np.arange(len(inputs))
    return np.where(itself_is_first, nearest_two[:, 1], nearest_two[:, 0])
