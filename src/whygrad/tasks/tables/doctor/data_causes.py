"""Causes that lie in the data, or in how it meets the network."""

from typing import Any

import numpy as np

from whygrad.core.language import Text
from whygrad.insight.doctor import Suspicion
from whygrad.tasks.tables.doctor import baseline, probes
from whygrad.tasks.tables.doctor.measurements import Measurements


def conflicting_labels(patient: Measurements) -> Suspicion | None:
    if not patient.conflicted:
        return None
    twins, targets, lines = patient.twins, patient.dataset.training.targets, patient.dataset.lines
    differing = np.flatnonzero((targets != targets[twins]).any(axis=1))
    count, ceiling = np.isin(twins, twins[differing]).sum(), patient.scored(patient.ceiling)
    a, b = lines[twins[differing[0]]], lines[differing[0]]
    return Suspicion(
        Text(
            f"{count:,} of {len(twins):,} rows share their inputs with a row that has another target, such as "
            f"lines {a} and {b}. No model can do better than {ceiling.en}.",
            f"{len(twins):,} 行中有 {count:,} 行与别的行输入相同而目标不同，例如第 {a} 行和第 {b} 行。"
            f"任何模型至多达到{ceiling.zh}。",
        ),
        Text(
            "Equal inputs give equal outputs, so no setting helps. Correct those rows, or add the column that "
            "tells them apart, and then fit again.",
            "相同的输入必然得到相同的输出，改任何设置都没有用。请改正这些行，或补上能区分它们的列，再重新训练。",
        ),
        [],
        decisive=True,
        weak=patient.underfits and patient.score < patient.ceiling - 0.1,
    )


def output_range(patient: Measurements) -> Suspicion | None:
    activation, targets = patient.mlp.activations[-1], patient.rows.targets
    low, high = probes.RANGES.get(activation, (-np.inf, np.inf))
    reachable = np.clip(targets, low, high)
    if baseline.relative_errors(reachable, targets).mean() < 0.1:
        return None
    share, span = (reachable != targets).mean(), f"{targets.min():.3g} … {targets.max():.3g}"
    linear = {"output_activation": "linear", "loss": "squared"}
    return Suspicion(
        Text(
            f"A {activation} output stays within {low:g} … {high:g}. The targets span {span}, and "
            f"{share:.0%} of them are out of its reach.",
            f"{activation} 的输出只能在 {low:g} … {high:g} 之内，而目标的范围是 {span}，其中 {share:.0%} 够不着。",
        ),
        Text(
            "No weights can produce those targets. A linear output can give any number.",
            "无论权重是多少都得不到这些目标。线性输出可以给出任何数。",
        ),
        [linear, linear | {"scale": True}],
        decisive=True,
    )


def unscaled_inputs(patient: Measurements) -> Suspicion | None:
    inputs = patient.rows.inputs
    sizes, spreads = np.sqrt((inputs**2).mean(axis=0)), inputs.std(axis=0)
    varies = np.ptp(inputs, axis=0) > 0
    # How many times too big a column is, or too nearly constant.
    oddness = np.where(
        varies, np.maximum(sizes, np.maximum(sizes, 0.5) / np.where(varies, spreads, 1)), sizes
    )
    if patient.used.scale or oddness.max() < 8:
        return None
    worst = int(oddness.argmax())
    name = [name for column in patient.dataset.inputs for name in column.names][worst]
    span = f"{inputs[:, worst].min():.6g} … {inputs[:, worst].max():.6g}"
    return Suspicion(
        Text(
            f"The input {name!r} spans {span}, and goes into the network as it is.",
            f"输入列“{name}”的范围是 {span}，未经缩放就送进了网络。",
        ),
        Text(
            "First weights and learning rates suit inputs near 0 that vary by about 1. Large ones saturate "
            "neurons and make steps overshoot; tiny differences go unseen. Standardising each column mends both.",
            "初始权重和学习率是按“均值约为 0、波动约为 1”的输入设计的。输入太大会使神经元饱和、步子过头；"
            "差别太小则难以察觉。把每一列标准化即可。",
        ),
        [{"scale": True}],
    )


def overfit(patient: Measurements) -> Suspicion | None:
    if not patient.overfits:
        return None
    dataset, used, size = patient.dataset, patient.used, patient.mlp.parameters.size
    seen, unseen = patient.scored(patient.score), patient.scored(patient.holdout_score)
    remedies: list[dict[str, Any]] = [{"holdout": 0.2}] if used.holdout > 0.4 else []
    remedies += [{"init": None}] if used.init not in ("he", "xavier") else []
    remedies += [{"epochs": max(1, used.epochs // 10)}]
    remedies += (
        [{"hidden": tuple(max(2, n // 8) for n in used.hidden)}, {"hidden": ()}] if used.hidden else []
    )
    return Suspicion(
        Text(
            f"{size:,} parameters reach {seen.en} on the {dataset.training.size:,} training rows, but {unseen.en} "
            f"on the {dataset.holdout.size:,} held out.",
            f"{size:,} 个参数在 {dataset.training.size:,} 个训练行上{seen.zh}，"
            f"在 {dataset.holdout.size:,} 个留出行上却只有{unseen.zh}。",
        ),
        Text(
            "The network has memorised its rows rather than found their rule. More rows help most; then "
            "smaller first weights, fewer epochs or fewer neurons.",
            "网络背下了训练数据，却没有找到规律。最有效的是更多的数据，其次是更小的初始权重、更少的轮数或更少的神经元。",
        ),
        remedies,
        decisive=True,
    )


def uninformative_inputs(patient: Measurements) -> Suspicion | None:
    """A network gives like rows like answers. So see whether like rows have like targets."""
    if not patient.guesses or patient.conflicted:
        return None
    from scipy.spatial import KDTree

    inputs, targets, lines = patient.rows.inputs, patient.rows.targets, patient.lines
    scaled = inputs / np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), 1)
    pairs = KDTree(scaled).query(scaled, 2)[1]
    nearest = np.where(pairs[:, 0] == np.arange(len(pairs)), pairs[:, 1], pairs[:, 0])
    gaps = ((targets - targets[nearest]) ** 2).sum(axis=1)
    ratio, row = gaps.mean() / (2 * targets.var(axis=0).sum()), int(gaps.argmax())
    names = ", ".join(repr(column.name) for column in patient.dataset.inputs[:5]) + ", …" * (
        len(patient.dataset.inputs) > 5
    )
    evidence = Text(
        f"Rows that are nearest in {names}, such as lines {lines[row]} and {lines[nearest[row]]}, differ in their "
        f"targets {ratio:.1f} times as much as two rows taken at random. The default network does no better.",
        f"在 {names} 上最接近的行（例如第 {lines[row]} 行和第 {lines[nearest[row]]} 行），目标的差别是随机两行的 "
        f"{ratio:.1f} 倍。默认的网络也不比它好。",
    )
    if ratio > 1.25:
        why = Text(
            "The target flips from each value of the inputs to the next, as odd and even do. A network draws smooth "
            "curves, so it cannot follow that. Add a column that shows the pattern, such as a last digit or a "
            "remainder.",
            "输入每变一点，目标就翻转一次，就像奇数和偶数。网络画的是平滑的曲线，跟不上这种变化。"
            "请补上一列能显出规律的数，例如末位数字或余数。",
        )
    else:
        left_out = " ".join(note for note in patient.dataset.notes if "left out" in note)
        why = Text(
            "Like rows do not have like targets, so these columns say too little about the target. Add columns that "
            f"bear on it, check --target, and check that no column was sorted by itself. {left_out}".strip(),
            "相似的行并没有相似的目标，可见这些列几乎不含目标的信息。请补上与目标有关的列，"
            "检查 --target，并确认没有哪一列被单独排过序。",
        )
    return Suspicion(evidence, why, [], decisive=True, advice="# change the table's columns, and fit again")
