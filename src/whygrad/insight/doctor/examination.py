"""This module makes the diagnosis that `whygrad doctor` prints: why a training run failed, and what helps.

The *patient* is the trained model with its data. It is `healthy` if it has learned what that data allows. Suppose that
its loss has exploded. One *cause* (known way to fail) that fits is `lr-too-high`, and the *suspicion* is the evidence
for it. Its *remedy* is a dict of changed settings, such as {"lr": 0.01}, and a *trial* is a retraining with that, which
confirms the cause or not. Two keys of a remedy are not settings: "without" lists the user's operations that whygrad's
own are to replace, and "again" asks for the same run once more.

A suspicion has three flags. A `decisive` one is reported whatever its trial shows. A `weak` one comes last, and is
dropped if its trial fails or another cause has explained the run. One that is `alone` makes all other evidence
meaningless, as a wrong derivative does, and is the only one reported.

A user may train with their own operations (`--ops`). Two causes concern such code, and are the same for every task, so
they are declared here, and are looked for before the task's own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from whygrad.insight.diagnosis import Diagnosis, Finding
from whygrad.insight.doctor.patient import Cause, Patient, Remedy, Suspicion, cause
from whygrad.insight.gradient_check.verdicts import (
    WRONG_BACKWARD,
    WRONG_BACKWARD_TITLE,
    fault_finding,
    fault_verdict,
)
from whygrad.messages import SENTENCE_SPACE, Language, Message, in_context, join
from whygrad.ops import BUILT_IN

MAX_SUSPECT_EXAMPLES = 200
# The name of a cause that a task may declare: learning is too slow. Its only real evidence is a trial that
# succeeds, so it is never reported after a trial that fails.
TOO_SLOW = "too-slow"


class Prescription(NamedTuple):
    """A finding as the user reads it, with the best remedy of its cause as a dict that `doctor --fix` can apply."""

    finding: Finding
    remedy: Remedy | None


class TrialResult(NamedTuple):
    """The best of a suspicion's remedies, and whether its trial confirmed the cause."""

    remedy: Remedy | None
    confirmed: bool | None  # None if no remedy was tried


@cause(WRONG_BACKWARD, WRONG_BACKWARD_TITLE)
def wrong_backward(patient: Patient) -> Suspicion | None:
    """Detect a derivative in the user's own code that disagrees with finite differences."""
    fault = patient.user_code.fault
    if not fault:
        return None
    # Retraining without the faulty operation is possible only if whygrad has one of that name to use instead.
    remedies = [{"without": [fault.operation]}] if fault.operation in BUILT_IN else []
    finding = fault_finding(fault.place, fault.mismatch)
    return Suspicion(
        finding.evidence, finding.explanation, remedies, decisive=True, alone=True, advice=finding.remedy
    )


@cause(
    "different-operation",
    in_context("cause", "different-operation"),
)
def different_operation(patient: Patient) -> Suspicion | None:
    """Detect a user's operation that has the name of one of whygrad's, and computes something else."""
    if patient.healthy:  # The model has learned, so the difference has done no harm.
        return None
    differences = patient.user_code.differences
    if not differences:
        return None
    evidence = next(iter(differences.values()))  # the sentence on the first operation that differs
    explanation = Message(
        "Its derivative fits it, but it is not the operation whose name it has. If that is meant, it may not suit "
        "this model; if not, the slip is in its forward pass."
    )
    return Suspicion(evidence, explanation, remedies=[{"without": list(differences)}])


def examine(patient: Patient, language: Language, folder: str, with_examples: bool = True) -> Diagnosis:
    """Diagnose a run. The commands that the diagnosis suggests save their model in `folder`."""
    user_code = patient.user_code
    verdict = patient.verdict
    if user_code.fault:
        verdict = Message(
            "{fault} The run as it stands: {state}.",
            fault=fault_verdict(user_code.fault.place, user_code.fault.mismatch),
            state=patient.state,
        )
    verdict = join([verdict, *user_code.remarks], SENTENCE_SPACE)
    findings = [prescription.finding for prescription in find_causes(patient, folder)]
    examples = []
    # These are the training examples that are probably mislabelled. The model is their judge, so none are listed
    # if it was trained with a wrong derivative.
    if with_examples and not user_code.fault:
        examples = patient.suspect_examples()[:MAX_SUSPECT_EXAMPLES]
    return Diagnosis(
        healthy=patient.is_healthy_and_correct,
        verdict=verdict,
        findings=findings,
        language=language,
        exhibits=patient.exhibits(),
        examples=examples,
    )


def find_causes(patient: Patient, folder: str) -> Iterator[Prescription]:
    """Yield the findings, likeliest first. A cause's trials are run only when the caller gets that far.

    Unless its suspicion is decisive, a cause whose trial failed is held back, and is reported only if nothing else
    explains the failure.
    """
    unconfirmed = []
    is_explained = False
    for position, (suspected_cause, suspicion) in enumerate(_gather_suspicions(patient)):
        if is_explained and suspicion.weak and not suspicion.decisive:
            continue
        trial = _try_remedies(patient, suspected_cause, suspicion, may_retrain=position < patient.max_trials)
        finding = _make_finding(patient, suspected_cause, suspicion, trial, folder)
        # A cause that was not tried (`confirmed` is None) is reported on its evidence alone.
        if trial.confirmed is not False or suspicion.decisive:
            is_explained = True
            yield Prescription(finding, trial.remedy)
        elif not suspicion.weak and finding.cause != TOO_SLOW:
            unconfirmed.append(Prescription(finding, trial.remedy))
    if not is_explained:
        yield from unconfirmed


@np.errstate(all="ignore")
def _gather_suspicions(patient: Patient) -> list[tuple[Cause, Suspicion]]:
    """Return the causes that fit: those in the user's own code, then the task's, and the weak ones last."""
    found = []
    for candidate in (wrong_backward, different_operation):
        if suspicion := candidate(patient):
            found.append((candidate, suspicion))
    # With a wrong derivative the task's evidence means nothing, and a healthy run has no failure to explain.
    if not patient.user_code.fault and not patient.healthy:
        found += sorted(patient.suspicions(), key=lambda pair: pair[1].weak)
    for candidate, suspicion in found:
        if suspicion.alone:
            return [(candidate, suspicion)]
    return found


@np.errstate(all="ignore")
def _try_remedies(
    patient: Patient, suspected_cause: Cause, suspicion: Suspicion, may_retrain: bool
) -> TrialResult:
    """Retrain with each remedy that is quick to try, until one cures the run. Failing that, return the best."""
    remedies = [remedy for remedy in suspicion.remedies if patient.would_change(remedy)]
    best = TrialResult(remedies[0] if remedies else None, confirmed=None)
    if not may_retrain:
        return best
    best_rank = None
    for remedy in filter(patient.is_cheap, remedies):
        retrained = patient.run_trial(remedy)
        confirmed, score = patient.judge_trial(suspected_cause, suspicion, retrained)
        # `is_good_enough` means healthy, and past any further test of the task's, so no better remedy is needed.
        if confirmed and retrained.is_good_enough:
            return TrialResult(remedy, confirmed=True)
        rank = (confirmed, retrained.healthy, score)
        if best_rank is None or rank > best_rank:
            best_rank = rank
            best = TrialResult(remedy, bool(confirmed))
    return best


def _make_finding(
    patient: Patient, suspected_cause: Cause, suspicion: Suspicion, trial: TrialResult, folder: str
) -> Finding:
    """Put a cause, its evidence and the result of its trial into the form that the user reads."""
    remedy = trial.remedy or {}
    outcome = None
    if trial.confirmed is not None:  # `run_trial` returns the cached run here, and does not train again.
        outcome = _describe_trial(patient.run_trial(remedy), remedy, trial.confirmed)
    return Finding(
        cause=suspected_cause.name,
        title=suspected_cause.title,
        evidence=suspicion.evidence,
        explanation=suspicion.explanation,
        remedy=suspicion.advice or patient.command(remedy, folder),
        changes=patient.settings_in(remedy),
        confirmed=trial.confirmed,
        trial=outcome,
    )


def _describe_trial(retrained: Patient, remedy: Remedy, confirmed: bool) -> Message:
    """Say what came of retraining with a remedy."""
    change = _describe_change(remedy)
    if confirmed and retrained.healthy:
        return Message("Confirmed. With {change} it learns: {state}.", change=change, state=retrained.state)
    if confirmed:
        return Message(
            "Confirmed: {change} removes this cause. Another lies behind it: {state}.",
            change=change,
            state=retrained.state,
        )
    if remedy.get("without"):
        return Message(
            "Not confirmed. With {change} it does no better: {state}.", change=change, state=retrained.state
        )
    return Message("Not confirmed. That change alone is not enough: {state}.", state=retrained.state)


def _describe_change(remedy: Remedy) -> Message:
    if "again" in remedy:
        return Message("a new run")
    if remedy.get("without"):
        names = ", ".join(remedy["without"])
        return Message("whygrad's own {names}", names=names)
    return Message("that change")
