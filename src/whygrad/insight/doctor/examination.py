"""The doctor, for any task: gather the causes that fit, put their remedies on trial, and apply them in turn."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.backends.user_ops import UserOps
from whygrad.core.language import Language, Text
from whygrad.core.run import Batch, Model
from whygrad.errors import Note
from whygrad.insight.check import fault_finding, fault_verdict
from whygrad.insight.findings import Diagnosis, Finding, Treatment
from whygrad.insight.own_code import OwnCode, check_own_code
from whygrad.insight.render.blocks import Block
from whygrad.ops import BUILT_IN

# Changes of settings. Keys that are no settings are the patient's to understand; every patient takes "without",
# the user's operations that are to give way to ours.
Remedy = dict[str, Any]
MOST_EXAMPLES = 200


@dataclass(frozen=True)
class Suspicion:
    """What a cause has to offer when it fits a patient."""

    evidence: Text
    explanation: Text
    remedies: Sequence[Remedy]  # to be tried one after another
    # Decisive evidence accounts for the failure by itself. Any other is met in healthy runs too, so it
    # counts only if its remedy also makes the model learn.
    decisive: bool = False
    weak: bool = False  # ranks after the others, and is dropped unless it is confirmed
    alone: bool = False  # While it stands, the other causes' evidence means nothing.
    advice: str = ""  # to be shown in the place of a command that trains again


Cause = Callable[[Any], Suspicion | None]


class Patient(ABC):
    """A trained model with its data. Each task has its own kind."""

    settings: Any  # as the user gave them
    user_ops: UserOps
    most_trials = 100  # findings that are tried unasked
    most_remedies = 8

    @property
    @abstractmethod
    def healthy(self) -> bool:
        """Whether it has learned what its data allows."""

    @property
    @abstractmethod
    def state(self) -> Text:
        """How it does, in a phrase."""

    @property
    @abstractmethod
    def verdict(self) -> Text: ...

    @property
    @abstractmethod
    def merit(self) -> tuple[Any, ...]:
        """Of several runs on the same data, the greatest is kept."""

    @abstractmethod
    def exhibits(self) -> list[Block]: ...

    @abstractmethod
    def suspicions(self) -> list[tuple[Cause, Suspicion]]:
        """Likeliest first: a cause stands before those that it can bring about."""

    @abstractmethod
    def sample(self) -> tuple[Model, Batch]:
        """The model and a small batch, to check derivatives on."""

    @abstractmethod
    def is_cheap(self, remedy: Remedy) -> bool: ...

    @abstractmethod
    def retrained(self, remedy: Remedy) -> "Patient":
        """The very run that the user would get with that change."""

    @abstractmethod
    def judge(self, cause: Cause, suspicion: Suspicion, after: Any) -> tuple[bool, float]:
        """Whether a remedy's run confirms the cause, and how good that run is."""

    @abstractmethod
    def command(self, remedy: Remedy, folder: str) -> str: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def examples(self) -> list[dict[str, Any]]:
        """Those of its training data that are most likely wrong, the worst first."""
        return []

    def last_resort(self) -> tuple[str, Remedy] | None:
        """What else to try, when no finding has a remedy left."""
        return None

    @property
    def is_sound(self) -> bool:
        """Whether there is no reason to look for a better remedy than the one that gave this run."""
        return self.healthy

    @cached_property
    def trials(self) -> dict[str, "Patient"]:
        return {}

    def after(self, remedy: Remedy) -> "Patient":
        if (key := repr(remedy)) not in self.trials:
            self.trials[key] = self.retrained(remedy)
        return self.trials[key]

    def of_settings(self, remedy: Remedy) -> dict[str, Any]:
        return {name: value for name, value in remedy.items() if name in type(self.settings).model_fields}

    def changed(self, remedy: Remedy) -> tuple[Any, UserOps]:
        return self.settings.changed(**self.of_settings(remedy)), self.user_ops.without(
            remedy.get("without", ())
        )

    def is_change(self, remedy: Remedy) -> bool:
        return remedy != self.of_settings(remedy) or self.changed(remedy)[0] != self.settings

    @cached_property
    def own_code(self) -> OwnCode:
        return (
            check_own_code(*self.sample(), self.user_ops)
            if self.user_ops.operations or self.user_ops.classes
            else OwnCode()
        )


def wrong_backward(patient: Patient) -> Suspicion | None:
    if not (fault := patient.own_code.fault):
        return None
    place, mismatch, name = fault
    remedies = [{"without": [name]}] if name in BUILT_IN else []
    found = fault_finding(place, mismatch)
    return Suspicion(
        found.evidence, found.explanation, remedies, decisive=True, alone=True, advice=found.remedy
    )


def different_operation(patient: Patient) -> Suspicion | None:
    if patient.healthy or not (differences := patient.own_code.differences):
        return None
    why = Text(
        "Its derivative fits it, but it is not the operation whose name it has. If that is meant, it may not suit "
        "this model; if not, the slip is in its forward pass.",
        "它的导数与它自己相符，但它并不是同名的那个运算。如果是有意的，它可能不适合这个模型；否则就是前向计算写错了。",
    )
    return Suspicion(next(iter(differences.values())), why, [{"without": list(differences)}])


def examine(patient: Patient, language: Language, folder: str, with_examples: bool = True) -> Diagnosis:
    """The remedies' commands save their model in `folder`."""
    code, (en, zh) = patient.own_code, patient.verdict
    if code.fault:
        fault, state = fault_verdict(*code.fault[:2]), patient.state
        en, zh = f"{fault.en} The run as it stands: {state.en}.", f"{fault.zh}这次训练的现状：{state.zh}。"
    for remark in code.remarks:
        en, zh = f"{en} {remark.en}", zh + remark.zh
    found = [finding for finding, _ in findings(patient, folder)]
    examples = patient.examples()[:MOST_EXAMPLES] if with_examples and not code.fault else []
    return Diagnosis(_is_well(patient), Text(en, zh), found, language, patient.exhibits(), examples=examples)


def findings(patient: Patient, folder: str) -> Iterator[tuple[Finding, Remedy | None]]:
    """Likeliest first, each with its best remedy. Each is tried only when it is asked for."""
    doubtful, explained = [], False
    for number, (cause, suspicion) in enumerate(_suspicions(patient)):
        if explained and suspicion.weak and not suspicion.decisive:
            continue
        remedy, confirmed = _try(patient, cause, suspicion, number < patient.most_trials)
        finding = Finding(
            cause.__name__.replace("_", "-"),
            suspicion.evidence,
            suspicion.explanation,
            suspicion.advice or patient.command(remedy or {}, folder),
            patient.of_settings(remedy or {}),
            confirmed,
            None if remedy is None or confirmed is None else _trial(patient.after(remedy), remedy, confirmed),
        )
        if confirmed is not False or suspicion.decisive:
            explained = True
            yield finding, remedy
        elif not suspicion.weak and finding.cause != "too-slow":  # whose only evidence is its trial
            doubtful.append((finding, remedy))
    if not explained:
        yield from doubtful


def treat(
    patient: Patient, folder: str, say: Callable[[str], None] = lambda message: None
) -> tuple[Treatment, Any]:
    """What came of one remedy after another, and the best of the runs."""
    history, steps = [patient], []
    while step := _next_remedy(history, folder):
        (cause, remedy), last = step, history[-1]
        say(Note(f"{cause}: training again.", f"{cause}：正在重新训练。"))
        history.append(last.after(remedy))
        stated = {k: v for k, v in last.of_settings(remedy).items() if v != getattr(last.settings, k)}
        steps.append(
            (cause, stated | {k: ",".join(v) for k, v in remedy.items() if k == "without"}, history[-1].state)
        )
    best = max(range(len(history)), key=lambda n: (not history[n].own_code.fault, history[n].merit))
    return Treatment(_is_well(history[best]), steps[:best], history[best].command({}, folder)), history[best]


def _next_remedy(history: list[Patient], folder: str) -> tuple[str, Remedy] | None:
    patient, seen = history[-1], [(past.settings, past.user_ops) for past in history]

    def is_new(remedy: Remedy) -> bool:
        return patient.changed(remedy) not in seen or remedy != patient.of_settings(remedy)

    if len(history) <= patient.most_remedies:
        for finding, remedy in findings(patient, folder):
            if remedy is not None and is_new(remedy):
                return finding.cause, remedy
    last = (
        None if patient.own_code.fault or len(history) > patient.most_remedies + 4 else patient.last_resort()
    )
    return last if last and is_new(last[1]) else None


def _is_well(patient: Patient) -> bool:
    return patient.healthy and not patient.own_code.fault


@np.errstate(all="ignore")
def _suspicions(patient: Patient) -> list[tuple[Cause, Suspicion]]:
    """A user's own code comes first."""
    found: list[tuple[Cause, Suspicion]] = [
        (c, s) for c in (wrong_backward, different_operation) if (s := c(patient))
    ]
    if not patient.own_code.fault and not patient.healthy:
        found += sorted(patient.suspicions(), key=lambda pair: pair[1].weak)
    return [pair for pair in found if pair[1].alone][:1] or found


@np.errstate(all="ignore")
def _try(
    patient: Patient, cause: Cause, suspicion: Suspicion, may: bool
) -> tuple[Remedy | None, bool | None]:
    """The best of the remedies, and whether it confirms the cause; None if none was tried."""
    remedies, tried = list(filter(patient.is_change, suspicion.remedies)), []
    for remedy in filter(patient.is_cheap, remedies if may else ()):
        after = patient.after(remedy)
        confirmed, merit = patient.judge(cause, suspicion, after)
        if confirmed and after.is_sound:
            return remedy, True
        tried.append((confirmed, after.healthy, merit, remedy))
    if not tried:
        return next(iter(remedies), None), None
    confirmed, *_, remedy = max(tried, key=lambda trial: trial[:3])
    return remedy, bool(confirmed)


def _trial(after: Patient, remedy: Remedy, confirmed: bool) -> Text:
    (en, zh), ours = after.state, ", ".join(remedy.get("without", ()))
    how = (
        Text(f"whygrad's own {ours}", f"换回 whygrad 自带的 {ours} ")
        if ours
        else Text("that change", "这样改")
    )
    how = Text("a new run", "重新训练") if "again" in remedy else how
    if confirmed and after.healthy:
        return Text(f"Confirmed. With {how.en} it learns: {en}.", f"已证实。{how.zh}后就学会了：{zh}。")
    if confirmed:
        return Text(
            f"Confirmed: {how.en} removes this cause. Another lies behind it: {en}.",
            f"已证实：{how.zh}消除了这个原因。但背后还有别的原因：{zh}。",
        )
    if ours:
        return Text(
            f"Not confirmed. With {how.en} it does no better: {en}.", f"未证实。{how.zh}也不见更好：{zh}。"
        )
    return Text(f"Not confirmed. That change alone is not enough: {en}.", f"未证实。只改这一处还不够：{zh}。")
