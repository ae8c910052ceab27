"""Causes that lie in the size and the number of the steps."""

import math

import numpy as np

from whygrad.core.language import Text
from whygrad.insight.doctor import Suspicion
from whygrad.tasks.tables.doctor import probes
from whygrad.tasks.tables.doctor.measurements import Measurements
from whygrad.tasks.tables.doctor.network_causes import identical_neurons
from whygrad.tasks.tables.fitting import Fitting
from whygrad.training.recipe import Recipe

REPLAYED_STEPS = 60


def training_loop(patient: Measurements) -> Suspicion | None:
    """A learner's own network, which fails where our loop with the same settings learns."""
    is_like_ours = patient.used.loss == "squared" and len(set(patient.mlp.activations[:-1])) < 2
    if patient.predictor.data or not is_like_ours or identical_neurons(patient):
        return None
    used, dataset = patient.used, patient.dataset
    starts = [{"seed": seed} for seed in range(5)] if used.hidden else [{"init": "constant:0.5"}]
    if dataset.training.size * used.epochs * (patient.mlp.parameters.size + 200) * len(starts) > 3e9:
        return None
    runs = (
        Fitting(dataset, patient.settings.changed(**start), patient.user_ops, patient.device).finish()
        for start in starts
    )
    learned = sum(
        not Measurements(run, dataset, patient.yardsticks, patient.device).underfits for run in runs
    )
    if learned < 0.75 * len(starts):
        return None
    en, zh = (
        (f"from {learned} of 5 random starts", f"5 个随机起点中有 {learned} 个")
        if used.hidden
        else ("from weights of 0.5", "从权重 0.5 出发")
    )
    return Suspicion(
        Text(
            f"The same network does learn this in whygrad's own loop, {en}: a row at a time, at rate {used.lr:g}, "
            f"for {used.epochs:,} epochs.",
            f"同样的网络在 whygrad 自己的训练循环里（每次一行，学习率 {used.lr:g}，{used.epochs:,} 轮）{zh}能学会。",
        ),
        Text(
            "So suspect your loop. `backward` wants the loss's gradient, 2 (ŷ − y), and not the label or y − ŷ; and "
            "`forward` must come just before it, on the same row. If those hold, your first weights were unlucky, or "
            "your rate and epochs were not these.",
            "所以该怀疑你的训练循环。`backward` 要的是损失的梯度 2 (ŷ − y)，不是标签，也不是 y − ŷ；"
            "而且在它之前要刚对同一行调用过 `forward`。"
            "如果这些都没错，那就是初始权重运气不好，或者你的学习率和轮数不是这些。",
        ),
        [{**start, "again": True} for start in starts],
        decisive=True,
        alone=True,
        advice="# for each row: y_hat = net.forward(row), then net.backward with 2 * (y_hat - y) for each output",
    )


def lr_too_high(patient: Measurements) -> Suspicion | None:
    used, rows = patient.used, patient.rows
    recipe, batch = Recipe(used.optimizer, used.lr), min(used.batch, rows.size)
    replay = probes.next_losses(patient.first, rows, recipe, patient.ops, batch, REPLAYED_STEPS)
    # The first steps one by one, and then the whole run. A rise has to be large beside where it began.
    whole = [replay[0], *(loss for _, loss in patient.predictor.curve[1:]), patient.loss_of(patient.mlp)]
    low, high = max(_worst_rise(replay), _worst_rise(np.array(whole)), key=lambda rise: rise[1] - rise[0])
    if not patient.diverged and high - low < 0.15 * max(abs(low), replay[0] / 2):
        return None
    peak = f"{high:.3g}" if math.isfinite(high) else "∞"
    return Suspicion(
        Text(
            f"At rate {used.lr:g}, training drove the loss up, from {low:.3g} to {peak}.",
            f"学习率为 {used.lr:g} 时，训练反而把损失从 {low:.3g} 推高到 {peak}。",
        ),
        Text(
            "A gradient is the slope at one point. A step that is too long jumps over the valley and lands "
            "higher up, and may kill or saturate neurons on the way.",
            "梯度只是某一点的斜率。步子太大就会越过谷底、落到更高处，还可能让神经元死亡或饱和。",
        ),
        [{"lr": _rounded(used.lr / 10**power)} for power in (1, 2, 3, 4, 6, 9)],
        decisive=patient.diverged,
    )


def too_slow(patient: Measurements) -> Suspicion | None:
    if patient.diverged:
        return None
    used = patient.used
    if not (used.lr and used.epochs):
        en, zh, name = (
            ("learning rate", "学习率", "lr") if used.epochs else ("number of epochs", "轮数", "epochs")
        )
        return Suspicion(
            Text(f"The {en} is 0, so no weight has ever moved.", f"{zh}是 0，权重从来没有动过。"),
            Text(
                "A step is the rate times the gradient, and it takes steps to learn.",
                "每一步是学习率乘以梯度；不走步子就学不到东西。",
            ),
            [{name: None}, {"lr": None, "epochs": None}],
            decisive=True,
        )
    (en, zh), change = (
        (("fell", "下降") if patient.last_fall >= 0 else ("rose", "上升")),
        abs(patient.last_fall),
    )
    steps = used.epochs * math.ceil(patient.dataset.training.size / used.batch)
    first, last = patient.loss_of(patient.first), patient.loss_of(patient.mlp)
    evidence = Text(
        f"{steps:,} steps at rate {used.lr:g} took the loss from {first:.4g} to {last:.4g}. In the last "
        f"quarter of the run it {en} by {change:.2%}.",
        f"以学习率 {used.lr:g} 走了 {steps:,} 步，损失从 {first:.4g} 变为 {last:.4g}；"
        f"最后四分之一的训练中{zh}了 {change:.2%}。",
    )
    if patient.first is patient.mlp:
        evidence = Text(f"The loss is still {last:.4g}.", f"损失仍有 {last:.4g}。")
    rates = [_rounded(used.lr * 10**power) for power in range(1, 9)]
    longer = [{"epochs": max(1, used.epochs) * times} for times in (10, 100)]
    return Suspicion(
        evidence,
        Text("The steps are too short or too few to arrive.", "步子太小或步数太少，还没有走到。"),
        [
            *(
                {"lr": lr}
                for lr in [r for r in rates if 0 < r <= (0.3 if used.optimizer == "adam" else 3)][-4:]
            ),
            longer[0],
            {"optimizer": "adam", "lr": 0.01},
            longer[1],
        ],
        weak=patient.has_settled or patient.first is patient.mlp,
    )


def _worst_rise(losses: np.ndarray) -> tuple[float, float]:
    """The loss that is furthest above an earlier one, and that earlier one."""
    losses = np.where(np.isnan(losses), np.inf, losses)
    lows = np.minimum.accumulate(losses)
    worst = (losses - lows).argmax()
    return float(lows[worst]), float(losses[worst])


def _rounded(rate: float) -> float:
    return float(f"{rate:.3g}")
