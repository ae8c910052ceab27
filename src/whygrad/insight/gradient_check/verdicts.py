"""This module words the results of a gradient check as a `Diagnosis`, the report that the user reads.

A *place* says where a check was made, such as "encoder.0.attention.query (linear)". A failed check is reported as a
`Finding` (evidence, explanation and remedy) with the cause `wrong-backward`. The report of a check that passed says
what was checked and what was not. In the messages, a *nudge* is a finite difference, a *slope* a partial derivative, a
*cell* one element of an array, and a *corner* a kink, such as ReLU's at 0.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from whygrad.insight.diagnosis import Diagnosis, Finding
from whygrad.insight.gradient_check.finite_differences import CheckResult, Mismatch, SkipReason
from whygrad.messages import LIST_COMMA, SENTENCE_SPACE, Language, Message, in_context, join, plural

WRONG_BACKWARD = "wrong-backward"
WRONG_BACKWARD_TITLE = in_context("cause", "wrong-backward")

MAX_NAMES_LISTED = 8
SKIP_REASONS: dict[SkipReason, Message] = {
    "target": Message("a loss's target, which gets no gradient"),
    "data": Message("data, which needs no gradient"),
    "whole": Message("whole numbers, which cannot be nudged"),
    "setting": Message("taken as a setting"),
}
FORWARD_ADVICE = Message(
    "Look in the forward pass for an overflow, a division by 0, the logarithm or root of a negative number, or "
    "random numbers that are drawn anew at each call."
)
# Places are checked from the loss backward, so those that come later in the forward pass have already passed.
BACKWARD_ADVICE = Message(
    "Everything after this place is right. The usual slips are a missing factor or sign, a path left out "
    "of a sum, and a weight that is read after it has been updated."
)


class PlacedResult(NamedTuple):
    """The result of a check, and where it was made."""

    place: str  # a plain name, or a `Message` (a string that can be translated)
    result: CheckResult


def diagnose_results(results: Iterable[PlacedResult], language: Language) -> Diagnosis:
    """Report the first mismatch, without consuming the remaining results. If there is none, report what was checked."""
    passed = []
    for placed in results:
        if placed.result.mismatch:
            return diagnose_mismatch(placed.place, placed.result.mismatch, language)
        passed.append(placed)
    return Diagnosis(healthy=True, verdict=_describe_agreement(passed), language=language)


def diagnose_mismatch(place: str, mismatch: Mismatch, language: Language) -> Diagnosis:
    return Diagnosis(
        healthy=False,
        verdict=fault_verdict(place, mismatch),
        findings=[fault_finding(place, mismatch)],
        language=language,
    )


def fault_verdict(place: str, mismatch: Mismatch) -> Message:
    """Say in one sentence where the check failed."""
    if mismatch.is_unmeasurable:
        return Message("The derivative of {place} could not be checked.", place=place)
    return Message("The backward pass is wrong in {place}.", place=place)


def fault_finding(place: str, mismatch: Mismatch) -> Finding:
    """Make the finding for a failed check: the numbers that disagree, and where to look for the mistake."""
    evidence = Message("In {place}, {mismatch}.", place=place, mismatch=_describe_mismatch(mismatch))
    if mismatch.is_unmeasurable:
        explanation = FORWARD_ADVICE
        remedy = Message("# mend the forward pass in {place}, and check again", place=place)
    else:
        explanation = BACKWARD_ADVICE
        remedy = Message("# mend backward in {place}, and check again", place=place)
    return Finding(WRONG_BACKWARD, WRONG_BACKWARD_TITLE, evidence, explanation, remedy)


def _describe_mismatch(mismatch: Mismatch) -> Message:
    """Say what is wrong, as a clause."""
    name = f"{mismatch.name}{list(mismatch.cell)}" if mismatch.cell else mismatch.name
    match mismatch.kind:
        case "slope":
            return Message(
                "backward gives ∂loss/∂{name} = {claimed:.6g}, but a nudge measures {measured:.6g}",
                name=name,
                claimed=mismatch.claimed,
                measured=mismatch.measured,
            )
        case "missing":
            return Message("backward gives no gradient for {name}", name=name)
        case "shape":
            return Message("the gradient of {name} has the wrong shape", name=name)
        case "assigns":
            return Message(
                "backward replaces the gradient of {name}, where it must add to it (= for +=)", name=name
            )
        case "not a number":
            return Message("the output is not a finite number at these inputs, so there is no slope to check")
        case "rough":
            return Message(
                "the output jumps about when {name} is nudged, so there is no slope to check", name=name
            )


def _describe_agreement(passed: list[PlacedResult]) -> Message:
    """Say what was checked, what was skipped, and anything that makes the check less telling."""
    results = [placed.result for placed in passed]
    sentences = [_describe_checked(passed)]

    skipped: dict[str, SkipReason] = {}
    for result in results:
        skipped |= result.skipped
    for name, reason in skipped.items():
        sentences.append(Message("Not checked: {name}, {reason}.", name=name, reason=SKIP_REASONS[reason]))

    if any(result.corners for result in results):
        sentences.append(
            Message(
                "Some cells sit at a corner, where any slope between its two sides passes, "
                "so it was checked nearby too."
            )
        )
    elif all(result.is_flat for result in results):
        sentences.append(Message("But every slope is 0 here, which shows little: try other inputs too."))
    return join(sentences, SENTENCE_SPACE)


def _describe_checked(passed: list[PlacedResult]) -> Message:
    """Name the places that were checked, or if there was only one, its arrays."""
    cell_count = sum(sum(placed.result.cell_counts.values()) for placed in passed)
    cells = plural("{count:,} cell", "{count:,} cells", count=cell_count)
    places = list(dict.fromkeys(placed.place for placed in passed))
    if len(places) > 1:
        return Message(
            "Every derivative checked agrees with a nudge: {places}; {cells}.",
            places=_list_names(places),
            cells=cells,
        )
    return Message(
        "Every derivative checked agrees with a nudge in {place}: {arrays}; {cells}.",
        place=places[0],
        arrays=_list_names(list(passed[0].result.cell_counts)),
        cells=cells,
    )


def _list_names(names: Sequence[str]) -> Message:
    listed = join(names[:MAX_NAMES_LISTED], LIST_COMMA)
    if len(names) <= MAX_NAMES_LISTED:
        return listed
    return in_context(
        "places of a gradient check",
        "{names} and {count:,} more",
        names=listed,
        count=len(names) - MAX_NAMES_LISTED,
    )
