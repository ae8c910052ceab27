"""What the doctor can tell of any Transformer's run, whatever its task."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from whygrad.backends.devices import Device
from whygrad.backends.user_ops import UserOps
from whygrad.core.language import Language, Text
from whygrad.core.run import Batch, Model, Run
from whygrad.insight.diagnosis import Diagnosis
from whygrad.insight.doctor import Remedy, Suspicion
from whygrad.insight.gradient_check.user_code import UserCodeCheck, check_user_code
from whygrad.insight.gradient_check.verdicts import diagnose_mismatch
from whygrad.ops import Ops

CHEAP = 1e12  # operations, up to which a remedy is tried unasked: about twenty seconds


class RunFacts(ABC):
    """What a model folder says of its run. A task adds its own measurements."""

    def read_run(
        self, description: dict[str, Any], settings: type, shape: Any, usual_rate: Callable[..., float]
    ) -> None:
        self.run: dict[str, Any] = description["training"]
        self.settings, self.recipe = settings(**self.run["settings"]), self.run["plan"]["recipe"]
        self.losses = [loss for _, loss in description["curve"]]
        self.diverged = self.run["ended"] == "diverged"
        self.usual_rate = usual_rate(self.recipe["optimizer"], shape, bool(self.settings.init_from))

    @property
    @abstractmethod
    def falls_short(self) -> bool:
        """Of what a method with no network reaches."""

    @property
    @abstractmethod
    def scores(self) -> Text: ...

    @property
    def state(self) -> Text:
        if not self.diverged:
            return self.scores
        step = self.run["steps"]
        return Text(f"its loss stopped being finite at step {step:,}", f"损失在第 {step:,} 步不再是有限的数")


def lr_too_high(patient: RunFacts) -> Suspicion | None:
    rate, losses = patient.recipe["lr"], patient.losses or [0.0]
    rise = max(loss - min(losses[: n + 1]) for n, loss in enumerate(losses))
    if not patient.diverged and not (patient.falls_short and (rise > 1.5 or rate > 4 * patient.usual_rate)):
        return None
    en, zh = patient.state if patient.diverged else _course(patient)
    evidence = Text(
        f"The rate is {rate:g}, where {patient.usual_rate:g} suits this model, and {en}.",
        f"学习率是 {rate:g}，而适合这个模型的是 {patient.usual_rate:g}；{zh}。",
    )
    why = Text(
        "Each step overshoots, and undoes what the last one learned. Take smaller steps.",
        "每一步都迈过了头，把上一步学到的又毁掉了。请把步子放小。",
    )
    return Suspicion(
        evidence, why, [{"lr": min(patient.usual_rate, float(f"{rate / 4:.2g}"))}], decisive=True
    )


def slow_steps(patient: RunFacts) -> Suspicion:
    """For a run that has learned little even of its training data."""
    rate, steps, (en, zh) = patient.recipe["lr"], patient.run["steps"], _course(patient)
    evidence = Text(
        f"In {steps:,} steps at a rate of {rate:g} ({patient.usual_rate:g} is usual), {en}.",
        f"以 {rate:g} 的学习率（通常是 {patient.usual_rate:g}）走了 {steps:,} 步，{zh}。",
    )
    why = Text(
        "It has not gone far enough: it cannot yet manage even its training data. Take longer steps, or more.",
        "它走得还不够远，连训练数据都还没学会。请加大步子，或者多走几步。",
    )
    remedy = {"lr": patient.usual_rate} if rate < patient.usual_rate / 3 else longer(patient)
    return Suspicion(evidence, why, [remedy], decisive=True)


def longer(patient: RunFacts) -> dict[str, Any]:
    if minutes := patient.settings.minutes:
        return {"minutes": 4 * minutes}
    return {"steps": max(400, 4 * patient.run["steps"]), "epochs": None}


def _course(patient: RunFacts) -> Text:
    losses = patient.losses or [0.0]
    first, top, last = losses[0], max(losses), losses[-1]
    en, zh = (f", by way of {top:.2f}", f"，中途高达 {top:.2f}") if top > first + 0.5 else ("", "")
    return Text(
        f"the loss went from {first:.2f} to {last:.2f}{en}", f"损失从 {first:.2f} 变到 {last:.2f}{zh}"
    )


def without_mask(device: Device) -> Device:
    """On which every token sees its whole sentence."""
    user_ops, peeking = device.ops, copy.copy(device.ops)
    for name in "attend", "attend_in_groups":
        vars(peeking)[name] = lambda *arguments, name=name: getattr(user_ops, name)(*arguments[:-1], False)
    return replace(device, ops=peeking)


def is_cheap(patient: Any, remedy: Remedy, flops_per_token: float, device: Device) -> bool:
    """Whether a remedy is tried unasked."""
    settings, plan = patient.changed(remedy)[0], patient.run["plan"]
    steps = settings.steps or (0 if settings.minutes else plan["budget"]["steps"] or 0)
    slowness = 5 if device.user_ops.operations or device.name == "reference" else 1
    return (
        0
        < steps * plan["batch_tokens"] * flops_per_token * slowness
        <= CHEAP * (1 + 4 * ("without" in remedy))
    )


def verdict_on(healthy: bool, state: Text, more: Text, failure: Text | None = None) -> Text:
    how = (
        Text("learned what its data allows", "已学到数据所允许的程度")
        if healthy
        else failure or Text("failed", "失败了")
    )
    return Text(f"This run has {how.en}: {state.en}. {more.en}", f"这次训练{how.zh}：{state.zh}。{more.zh}")


def examine_numbers(
    model: Model, batch: Batch, user_ops: UserOps, language: Language, more: Text, data: Text
) -> Diagnosis:
    """A published model comes without its `data`. Only its numbers, and a user's operations, can be examined."""
    code = check_user_code(model, batch, user_ops) if user_ops.operations else UserCodeCheck()
    if code.fault:
        return diagnose_mismatch(code.fault.place, code.fault.mismatch, language)
    with np.errstate(all="ignore"):
        if not np.isfinite(model.loss(batch, Run(user_ops.within(Ops())))[0]):
            return Diagnosis(
                False,
                Text("This model's numbers are not finite.", "这个模型的数值不是有限的数。"),
                [],
                language,
            )
    en, zh = " ".join(remark.en for remark in code.remarks), "".join(remark.zh for remark in code.remarks)
    verdict = Text(
        f"This model opens, and its numbers are finite.{more.en} Its training data is not at hand, so nothing else was "
        f"examined; `whygrad evaluate` scores it on {data.en} of your own. {en}".strip(),
        f"这个模型能打开，数值都是有限的。{more.zh}它的训练数据不在手边，所以没有做别的检查；"
        f"可以用 `whygrad evaluate` 在你自己的{data.zh}上给它打分。{zh}",
    )
    return Diagnosis(True, verdict, [], language)
