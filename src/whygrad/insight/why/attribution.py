"""Gradients name the suspects, and taking each away confirms them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from whygrad.insight.why.case import Case, Push

TRIED = 6  # inputs, and parts. Each costs a forward pass.
NAMED_PARTS = 3


class Evidence(NamedTuple):
    inputs: list[Push]  # those that were tried, the strongest first
    parts: list[Push]
    together: float | None  # the choice's level with the first few parts all switched off


def gathered(case: Case) -> Evidence:
    inputs, parts = case.gradients()
    inputs = _confirmed(case, inputs, lambda key: case.level(without=key))
    parts = _confirmed(case, parts, lambda key: case.level(off=[key]))
    strong = [part.key for part in parts[:NAMED_PARTS] if effect(case, part) > 0]
    return Evidence(inputs, parts, case.level(off=strong) if len(strong) > 1 else None)


def effect(case: Case, push: Push) -> float:
    """How far the choice falls without it. An amount may move either way."""
    fall = case.choice.made.level - (push.without or 0.0)
    return abs(fall) if case.is_amount else fall


def _confirmed(case: Case, pushes: Sequence[Push], level: Callable[[object], float]) -> list[Push]:
    likeliest = sorted(pushes, key=lambda push: -abs(push.estimate) if case.is_amount else -push.estimate)[
        :TRIED
    ]
    tried = [push._replace(without=level(push.key)) for push in likeliest]
    return sorted(tried, key=lambda push: -effect(case, push))
