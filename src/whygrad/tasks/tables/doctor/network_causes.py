"""Causes that lie in the network: what its layers can express, and the state of its neurons."""

from itertools import pairwise

import numpy as np

from whygrad.core.language import Text
from whygrad.insight.doctor import Suspicion
from whygrad.tasks.tables.doctor import baseline, probes
from whygrad.tasks.tables.doctor.measurements import Measurements
from whygrad.tasks.tables.settings import Settings


def not_separable(patient: Measurements) -> Suspicion | None:
    if len(patient.mlp.layers) > 1 or not patient.dataset.targets[0].categories or not _needs_a_bend(patient):
        return None
    rows = patient.rows.size
    return Suspicion(
        Text(
            f"There is no hidden layer, and no straight boundary parts the classes of these {rows:,} rows: "
            "the inequalities that it would have to meet have no solution.",
            f"网络没有隐藏层，而这 {rows:,} 行的类别无法用直线（超平面）分开：所需的不等式组无解。",
        ),
        Text(
            "A neuron only asks which side of a line its inputs lie on. A hidden layer draws several lines, "
            "and the output combines them.",
            "一个神经元只能判断输入落在直线的哪一侧。隐藏层可以画多条直线，再由输出层把它们组合起来。",
        ),
        _bends(patient),
        decisive=True,
    )


def no_nonlinearity(patient: Measurements) -> Suspicion | None:
    hidden = patient.mlp.activations[:-1]
    if set(hidden) - {"linear"} or (not hidden and patient.dataset.targets[0].categories):
        return None
    if not _needs_a_bend(patient):
        return None
    linear, best = (
        patient.scored(patient.dataset.score(o, patient.rows)) for o in (_linear(patient), patient.best)
    )
    return Suspicion(
        Text(
            f"No hidden layer has a non-linear activation. A linear fit of this data reaches {linear.en}, "
            f"where {best.en} is possible.",
            f"没有任何隐藏层使用非线性激活函数。线性拟合只能达到{linear.zh}，而这份数据可以达到{best.zh}。",
        ),
        Text(
            "Linear layers in a chain are one linear layer: W₂(W₁x) = (W₂W₁)x. Only an activation between "
            "them lets the network bend.",
            "多个线性层连起来仍是一个线性层：W₂(W₁x) = (W₂W₁)x。只有层间的激活函数才能让网络“拐弯”。",
        ),
        _bends(patient),
        decisive=True,
    )


def identical_neurons(patient: Measurements) -> Suspicion | None:
    layers = (patient.first if patient.diverged else patient.mlp).layers
    for n, (layer, following) in enumerate(pairwise(layers)):
        neurons = np.column_stack([layer.weight.value, layer.bias.value, following.weight.value.T])
        distinct = len(set(probes.equal_rows(neurons.astype("f4"))))
        if 2 * distinct <= len(neurons):
            return Suspicion(
                Text(
                    f"The {len(neurons)} neurons of {patient.named(n).en} have the same weights coming in and "
                    f"going out, so they act as {distinct}. Their first weight is {neurons[0, 0]:.4g}.",
                    f"{patient.named(n).zh}的 {len(neurons)} 个神经元输入、输出权重都相同，实际只相当于 {distinct} 个。"
                    f"它们的第一个权重是 {neurons[0, 0]:.4g}。",
                ),
                Text(
                    "Neurons that start equal get equal gradients, and so stay equal for ever. Random first "
                    "weights let each find its own job.",
                    "起点相同的神经元得到相同的梯度，于是永远相同。随机的初始权重能让它们各司其职。",
                ),
                [{"init": "he" if "relu" in layer.activation else "xavier"}],
                decisive=True,
            )
    return None


def dead_units(patient: Measurements) -> Suspicion | None:
    found = []
    for n, (activation, outputs) in enumerate(zip(patient.mlp.activations, patient.layers, strict=True)):
        if activation != "relu" or patient.diverged:
            continue
        dead, silent = (outputs == 0).all(axis=0), (outputs == 0).all(axis=1)
        # No gradient passes a layer that is off altogether, so the error of those rows is there to stay.
        stuck = patient.errors[silent].sum() > patient.errors.sum() / 3
        if stuck or dead.mean() >= 1 / 3:
            found.append((not stuck, n, dead, silent))
    if not found:
        return None
    weak, n, dead, silent = min(found, key=lambda layer: layer[:2])
    relus = {"activation": patient.used.activation, "output_activation": patient.used.output_activation}
    layer, share = patient.named(n), patient.errors[silent].sum() / patient.errors.sum()
    facts = [
        Text(
            f"{dead.sum()} of {dead.size} ReLUs give 0 on every row",
            f"{dead.size} 个 ReLU 中有 {dead.sum()} 个在每一行都输出 0",
        ),
        Text(
            f"every ReLU gives 0 on {silent.sum():,} of {silent.size:,} rows, which hold {share:.0%} of the error",
            f"{silent.size:,} 行中有 {silent.sum():,} 行使所有 ReLU 都输出 0，这些行占了误差的 {share:.0%}",
        ),
    ]
    en, zh = zip(
        *(fact for fact, holds in zip(facts, (dead.any(), not weak), strict=True) if holds), strict=True
    )
    return Suspicion(
        Text(f"In {layer.en}, {'; and '.join(en)}.", f"在{layer.zh}中，{'；'.join(zh)}。"),
        Text(
            "Where z ≤ 0 a ReLU's slope is 0, so no gradient gets through and its weights never recover. "
            "A leaky ReLU keeps a small slope there.",
            "z ≤ 0 时 ReLU 的斜率为 0，梯度传不过去，权重就再也改不回来。leaky ReLU 在那里保留了一点斜率。",
        ),
        [{name: "leaky-relu" for name, value in relus.items() if value == "relu"}],
        decisive=not weak or dead.mean() >= 0.5,
        weak=weak,
    )


def saturated(patient: Measurements) -> Suspicion | None:
    if patient.diverged:
        return None
    now, at_first = _flat_shares(patient, patient.layers), _flat_shares(patient, None)
    n = int(np.argmax(now))
    if now[n] < 0.5:
        return None
    activation, from_the_start = patient.mlp.activations[n], at_first[n] > 0.4
    remedies = [{"init": "xavier"}] if from_the_start else [{"lr": patient.used.lr / 10}]
    return Suspicion(
        Text(
            f"In {patient.named(n).en}, {now[n]:.0%} of the values that matter lie where {activation} is flat, "
            f"with under a twentieth of its steepest slope. Before training, {at_first[n]:.0%} did.",
            f"{patient.named(n).zh}有 {now[n]:.0%} 的相关取值落在 {activation} 的平坦区，斜率不到最大值的二十分之一；"
            f"训练前是 {at_first[n]:.0%}。",
        ),
        Text(
            "The chain rule multiplies by that slope, so almost no gradient passes. Smaller weights keep z "
            "near 0, where the curve is steep.",
            "链式法则要乘上这个斜率，所以几乎没有梯度能通过。较小的权重能让 z 留在曲线陡峭的 0 附近。",
        ),
        remedies,
        decisive=from_the_start and patient.used.init not in ("he", "xavier"),
        weak=not from_the_start,
    )


def merged_rows(patient: Measurements) -> Suspicion | None:
    if patient.diverged or len(patient.layers) == 1:
        return None
    some = slice(None, None, 1 + patient.rows.size // 500)
    inputs, targets, lines = patient.rows.inputs[some], patient.rows.targets[some], patient.lines[some]

    def merging(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        groups = probes.close_rows(values, 0.05)
        return groups, baseline.relative_errors(probes.group_means(groups, targets), targets)

    _, unavoidable = merging(inputs / np.maximum(inputs.std(axis=0), 1e-300))
    for n in range(len(patient.layers)):
        outputs = patient.layers[n]
        groups, errors = merging(outputs[some])
        if errors.mean() - unavoidable.mean() > max(0.01, patient.excess(patient.outputs) / 2):
            break
    else:
        return None
    row = int(np.abs(targets - targets[groups]).sum(axis=1).argmax())
    a, b = (", ".join(f"{v:.3g}" for v in outputs[some][r, :4]) for r in (groups[row], row))
    layer = patient.named(n)
    more, is_hidden = ", …" * (outputs.shape[1] > 4), n < len(patient.layers) - 1
    return Suspicion(
        Text(
            f"Lines {lines[groups[row]]} and {lines[row]} have different targets, yet {layer.en} turns them "
            f"into ({a}{more}) and ({b}{more}). Rows that merge there lose {errors.mean():.0%} of the targets' "
            "variance.",
            f"第 {lines[groups[row]]} 行和第 {lines[row]} 行的目标不同，{layer.zh}却把它们变成了 ({a}{more}) 和 "
            f"({b}{more})。在这里合并的行丢掉了目标方差的 {errors.mean():.0%}。",
        ),
        Text(
            "Nothing after that layer can tell those rows apart, so they get the mean of their targets. "
            "Wider layers give them more ways to stay apart.",
            "此后的层再也分不清这些行，只能给出它们目标的平均值。更宽的层让它们有更多保持区别的途径。",
        ),
        [{"hidden": tuple(max(8, 2 * width) * times for width in patient.used.hidden)} for times in (1, 4)],
        decisive=is_hidden and patient.has_settled,
        weak=not (is_hidden and patient.has_settled),
    )


def _linear(patient: Measurements) -> np.ndarray:
    return baseline.answers(
        patient.dataset, patient.rows, patient.rows.inputs, Settings(hidden=(), lr=0.02), patient.device
    )


def _needs_a_bend(patient: Measurements) -> bool:
    """Whether even a well-trained single layer fails on this data."""
    dataset, rows = patient.dataset, patient.rows
    if not baseline.falls_short(dataset, rows, _linear(patient), patient.best):
        return False
    target = dataset.targets[0]
    return not target.categories or not probes.is_separable(rows.inputs, target.nearest(rows.targets))


def _bends(patient: Measurements) -> list[dict]:
    used = patient.used
    curved = [{"activation": name} for name in ("tanh", "relu")] if used.activation == "linear" else [{}]
    wider = [{}] if used.hidden else [{"hidden": (8,)}, {"hidden": (32,)}]
    return [a | b for a in wider for b in curved]


def _flat_shares(patient: Measurements, layers: list[np.ndarray] | None) -> list[float]:
    """For each layer. An output may be flat where it is right, and cross-entropy cancels its slope."""
    layers = layers or probes.layer_outputs(patient.first, patient.rows.inputs, patient.ops)
    *hidden, last = map(probes.is_flat, patient.mlp.activations, layers)
    errors = (layers[-1] - patient.rows.targets) ** 2
    stuck = errors[last].sum() / (errors.sum() or 1.0) if patient.mlp.loss_name == "squared" else 0.0
    return [*(float(flat.mean()) for flat in hidden), stuck]
