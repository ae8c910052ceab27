"""This module carries out `doctor --fix`: it applies one remedy after another, and keeps the best of the runs.

A *patient* is a trained model with its data, a *cause* is one known way for its training to fail, and a *remedy* is
a dict of changed settings to retrain with. (Its key "without" instead lists user-written operations that whygrad's own
are to replace.) After each remedy the new run is examined afresh, because one cause can hide another. When no cause has
a remedy left, the task may offer a *last resort*, which has no evidence behind it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from whygrad.insight.diagnosis import Treatment, TreatmentStep
from whygrad.insight.doctor.examination import find_causes
from whygrad.insight.doctor.patient import Patient, Remedy
from whygrad.messages import Message

MAX_LAST_RESORTS = 4  # how many last resorts may still be tried once `Patient.max_remedies` is used up

AnyPatient = TypeVar("AnyPatient", bound=Patient)


class NextRemedy(NamedTuple):
    """A remedy, with the name and the title of the cause that it is for."""

    cause: str
    title: Message
    remedy: Remedy


def treat(
    patient: AnyPatient, folder: str, say: Callable[[Message], None] = lambda message: None
) -> tuple[Treatment, AnyPatient]:
    """Apply remedies until none is left. Return the steps that led to the best run, and that run.

    `folder` is where the suggested command saves its model, and `say` is given a line of progress for each
    retraining.
    """
    history: list[Patient] = [patient]
    steps = []
    while chosen := _choose_remedy(history, folder):
        say(Message("{cause}: training again.", cause=chosen.title))
        before = history[-1]
        after = before.run_trial(chosen.remedy)
        history.append(after)
        changes = _list_changes(before, chosen.remedy)
        steps.append(TreatmentStep(chosen.cause, chosen.title, changes, result=after.state))

    # A run whose user-written derivatives are wrong ranks below every other, however well it scores.
    ranks = [(not run.user_code.fault, run.ranking_key) for run in history]
    best_index = ranks.index(max(ranks))
    best = history[best_index]
    no_change: Remedy = {}
    treatment = Treatment(
        healthy=best.is_healthy_and_correct, steps=steps[:best_index], command=best.command(no_change, folder)
    )
    return treatment, cast(AnyPatient, best)


def _choose_remedy(history: list[Patient], folder: str) -> NextRemedy | None:
    """Return the first remedy for the latest run that does not lead back to an earlier one."""
    patient = history[-1]
    earlier_setups = [(run.settings, run.user_ops) for run in history]

    def is_new(remedy: Remedy) -> bool:
        # A remedy that changes more than settings cannot be compared in this way, so it always counts as new.
        return patient.apply_remedy(remedy) not in earlier_setups or not patient.changes_only_settings(remedy)

    if len(history) <= patient.max_remedies:
        for finding, remedy in find_causes(patient, folder):
            if remedy is not None and is_new(remedy):
                return NextRemedy(finding.cause, finding.title, remedy)

    # A wrong derivative in the user's own code is a `fault`, and no last resort would mend it.
    if patient.user_code.fault or len(history) > patient.max_remedies + MAX_LAST_RESORTS:
        return None
    last_resort = patient.last_resort()
    if last_resort is None:
        return None
    cause, remedy = last_resort
    return NextRemedy(cause.name, cause.title, remedy) if is_new(remedy) else None


def _list_changes(before: Patient, remedy: Remedy) -> dict[str, Any]:
    """Return the settings to which a remedy gives new values, and the user's operations that it replaces."""
    changes = {
        name: value
        for name, value in before.settings_in(remedy).items()
        if value != getattr(before.settings, name)
    }
    if "without" in remedy:
        changes["without"] = ",".join(remedy["without"])
    return changes
