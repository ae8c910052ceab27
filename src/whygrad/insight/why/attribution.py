"""This module finds, for `whygrad why`, the inputs and the parts (neurons, heads) that a model's answer depends on.

A *case* is one input with the model's answer, and its *choice* is the step of that answer to account for: a class, a
token, or a regression's prediction (an *amount*). The choice's *value* is its probability, or the amount itself. An
`Attribution` is one input or part, with its `estimate` from gradients and, once it has been ablated, the choice's value
`without` it.

One backward pass rates them all, but a gradient is only a local estimate. So the best rated are then ablated (taken
away, or switched off) one at a time, and ranked by what that does to the choice.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from whygrad.insight.why.case import Attribution, Case

MAX_ABLATIONS = 6  # This number of inputs are ablated, and as many parts. Each costs a forward pass.
MAX_PARTS_TOGETHER = 3


class Ablations(NamedTuple):
    """The inputs and the parts that were ablated, each with the strongest first."""

    inputs: list[Attribution]
    parts: list[Attribution]
    together_count: int  # how many of the strongest parts were then switched off at once
    together_value: float | None  # the choice's value without them; None if there were fewer than two


def run_ablations(case: Case) -> Ablations:
    """Ablate the best rated inputs and parts one at a time, and then the strongest parts together."""

    def ablate_parts(keys: Sequence[object]) -> float:
        return case.ablate(None, keys)  # No input is taken away.

    inputs, parts = case.attribute()
    inputs = _ablate_best_rated(case, inputs, lambda key: case.ablate(key))
    parts = _ablate_best_rated(case, parts, lambda key: ablate_parts([key]))
    strongest = [part.key for part in parts[:MAX_PARTS_TOGETHER] if ablation_effect(case, part) > 0]
    together_value = ablate_parts(strongest) if len(strongest) > 1 else None
    return Ablations(inputs, parts, len(strongest), together_value)


def ablation_effect(case: Case, attribution: Attribution) -> float:
    """Return how far the choice's probability fell by an ablation, or how far its amount moved either way."""
    fall = case.choice.chosen.value - (attribution.ablated_value or 0.0)  # None only before ablation
    return abs(fall) if case.is_regression else fall


def _ablate_best_rated(
    case: Case, attributions: Sequence[Attribution], ablate: Callable[[object], float]
) -> list[Attribution]:
    """Ablate those with the highest estimates, and return them with `ablated_value` set, the strongest first."""

    def rating(attribution: Attribution) -> float:
        return abs(attribution.estimate) if case.is_regression else attribution.estimate

    best_rated = sorted(attributions, key=lambda attribution: -rating(attribution))[:MAX_ABLATIONS]
    ablated = [attribution._replace(ablated_value=ablate(attribution.key)) for attribution in best_rated]
    return sorted(ablated, key=lambda attribution: -ablation_effect(case, attribution))
