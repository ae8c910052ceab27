"""This module has the doctor's causes that lie in the data, or in how the data meets the network.

Each function looks at a run's `Measurements`. If its cause fits, it returns a `Suspicion` with the evidence, an
explanation, and remedies to try, each of which is a change of settings.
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
MIN_RANGE_ERROR = 0.1  # the relative error that an output's range must force, for that to be blamed
CEILING_MARGIN = 0.1  # A score that is further than this under the ceiling has another cause as well.
MIN_SCALE_FACTOR = 8  # how many times too large or too narrow an input must be, for that to be blamed
LARGE_HOLDOUT_SHARE = 0.4
# If neighbouring rows differ this many times as much as random ones do, the target alternates.
ALTERNATING_RATIO = 1.25
MAX_INPUTS_NAMED = 5


@cause(
    "conflicting-labels", in_context("cause", "conflicting-labels", zh="标签互相矛盾（conflicting-labels）")
)
def conflicting_labels(run: Measurements) -> Suspicion | None:
    """Detect rows that have the same inputs and different targets."""
    if not run.has_conflicting_labels:
        return None
    groups = run.input_groups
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
        zh="{rows:,} 行中有 {count:,} 行与别的行输入相同而目标不同，例如第 {first_line} 行和第 {second_line} 行。任何模型至多达到{ceiling}。",
    )
    explanation = Message(
        "Equal inputs give equal outputs, so no setting helps. Correct those rows, or add the column that "
        "tells them apart, and then fit again.",
        zh="相同的输入必然得到相同的输出，改任何设置都没有用。请改正这些行，或补上能区分它们的列，再重新训练。",
    )
    has_another_cause = run.underfits and run.score < run.score_ceiling - CEILING_MARGIN
    return Suspicion(evidence, explanation, remedies=[], decisive=True, weak=has_another_cause)


@cause("output-range", in_context("cause", "output-range", zh="目标超出输出范围（output-range）"))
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
        zh="{activation} 的输出只能在 {low:g} … {high:g} 之内，而目标的范围是 {least:.3g} … {greatest:.3g}，其中 {share:.0%} 超出了输出范围。",
    )
    explanation = Message(
        "No weights can produce those targets. A linear output can give any number.",
        zh="无论权重是多少都得不到这些目标。线性输出可以给出任何数。",
    )
    linear_output: Remedy = {"output_activation": "linear", "loss": "squared"}
    return Suspicion(evidence, explanation, [linear_output, linear_output | {"scale": True}], decisive=True)


@cause("unscaled-inputs", in_context("cause", "unscaled-inputs", zh="输入没有标准化（unscaled-inputs）"))
def unscaled_inputs(run: Measurements) -> Suspicion | None:
    """Detect an input that was not standardised, and is far from a mean of 0 and a deviation of 1."""
    inputs = run.rows.inputs
    factors = _measure_scale_factors(inputs)
    if run.recipe.scale or factors.max() < MIN_SCALE_FACTOR:
        return None
    worst = int(factors.argmax())
    feature_names = [name for column in run.dataset.inputs for name in column.names]
    evidence = Message(
        "The input {name!r} spans {least:.6g} … {greatest:.6g}, and goes into the network as it is.",
        name=feature_names[worst],
        least=inputs[:, worst].min(),
        greatest=inputs[:, worst].max(),
        zh="输入列“{name}”的范围是 {least:.6g} … {greatest:.6g}，未经缩放就送进了网络。",
    )
    explanation = Message(
        "First weights and learning rates suit inputs near 0 that vary by about 1. Large ones saturate "
        "neurons and make steps overshoot; tiny differences go unseen. Standardising each column mends both.",
        zh="初始权重和学习率是按“均值约为 0、波动约为 1”的输入设计的。输入太大会使神经元饱和、步子过头；差别太小则难以察觉。把每一列标准化即可。",
    )
    return Suspicion(evidence, explanation, [{"scale": True}])


def _measure_scale_factors(inputs: np.ndarray) -> np.ndarray:
    """Return how many times each input is too large, or else too nearly constant for its size."""
    sizes = np.sqrt((inputs**2).mean(axis=0))  # the root mean square
    # An input that is small as well as narrow is measured against 0.5, the deviation of an even mix of 0 and 1.
    narrowness = np.maximum(sizes, 0.5) / baseline.nonzero_deviations(inputs)
    varies = np.ptp(inputs, axis=0) > 0
    return np.where(varies, np.maximum(sizes, narrowness), sizes)


@cause("overfit", in_context("cause", "overfit", zh="过拟合（overfit）"))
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
        zh="这个模型有 {parameters:,} 个参数，在 {training_rows:,} 行的训练集上达到{score}，在 {holdout_rows:,} 行的留出集上却只有{holdout_score}。",
    )
    explanation = Message(
        "The network has memorised its rows rather than found their rule. More rows help most; then "
        "smaller first weights, fewer epochs or fewer neurons.",
        zh="网络背下了训练数据，却没有找到规律。最有效的是更多的数据，其次是更小的初始权重、更少的轮数或更少的神经元。",
    )

    recipe = run.recipe
    remedies: list[Remedy] = []
    if recipe.holdout > LARGE_HOLDOUT_SHARE:
        remedies.append({"holdout": DEFAULT_HOLDOUT_SHARE})
    if recipe.init not in SCALED_INITS:
        remedies.append({"init": None})  # None asks for the default.
    remedies.append({"epochs": max(1, recipe.epochs // 10)})
    if recipe.hidden:
        remedies.append({"hidden": tuple(max(2, width // 8) for width in recipe.hidden)})
        remedies.append({"hidden": ()})
    return Suspicion(evidence, explanation, remedies, decisive=True)


@cause(
    "uninformative-inputs",
    in_context("cause", "uninformative-inputs", zh="输入不含所需的信息（uninformative-inputs）"),
)
def uninformative_inputs(run: Measurements) -> Suspicion | None:
    """Detect inputs that say too little about the target.

    A network gives similar rows similar answers, so the evidence is how much nearest neighbours' targets differ.
    """
    if not run.is_guessing or run.has_conflicting_labels:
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
        zh="在 {names} 上最接近的行（例如第 {first_line} 行和第 {second_line} 行），目标的差别是随机两行的 {ratio:.1f} 倍。默认的网络也不比它好。",
    )

    if ratio > ALTERNATING_RATIO:
        explanation = Message(
            "The target flips from each value of the inputs to the next, as odd and even do. A network draws smooth "
            "curves, so it cannot follow that. Add a column that shows the pattern, such as a last digit or a "
            "remainder.",
            zh="输入每变一点，目标就翻转一次，就像奇数和偶数。网络画的是平滑的曲线，跟不上这种变化。请补上一列能显出规律的数，例如末位数字或余数。",
        )
    else:
        explanation = Message(
            "Like rows do not have like targets, so these columns say too little about the target. Add columns that "
            "bear on it, check {--target}, and check that no column was sorted by itself.",
            zh="相似的行并没有相似的目标，可见这些列几乎不含目标的信息。请补上与目标有关的列，检查 {--target}，并确认没有哪一列被单独排过序。",
        )
        explanation = join([explanation, *run.dataset.omissions], SENTENCE_SPACE)
    advice = Message("# change the table's columns, and fit again", zh="# 修改表格的列，再重新训练")
    return Suspicion(evidence, explanation, remedies=[], decisive=True, advice=advice)


def _find_nearest_neighbours(inputs: np.ndarray) -> np.ndarray:
    """Return the index of each row's nearest other row, with every input scaled to a deviation of 1."""
    from scipy.spatial import KDTree

    scaled = inputs / baseline.nonzero_deviations(inputs)
    _, nearest_two = KDTree(scaled).query(scaled, 2)
    # One of the two is the row itself. It comes first, unless the row has a duplicate.
    itself_is_first = nearest_two[:, 0] == np.arange(len(inputs))
    return np.where(itself_is_first, nearest_two[:, 1], nearest_two[:, 0])
