"""This module is behind `whygrad.check_gradient`, which compares a user's derivatives with finite differences.

It tells what kind of thing it was given, and picks the check. An *operation* is a function that returns its output
and a `backward`. A *model* has `parameters` and a `loss`. A *plain network* is a `Neuron`, `Layer` or `Network` that
works on lists of floats. A `PlacedResult` is the result of one check, with the place where it was made.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from whygrad.core.operation import name_of
from whygrad.core.parameters import Parameters
from whygrad.errors import InputError
from whygrad.insight.diagnosis import Diagnosis
from whygrad.insight.gradient_check.models import check_model
from whygrad.insight.gradient_check.operations import check_function
from whygrad.insight.gradient_check.plain_networks import check_plain_network, is_plain_network
from whygrad.insight.gradient_check.verdicts import PlacedResult, diagnose_results
from whygrad.messages import Language, Message


def check_derivatives(subject: Any, arguments: Sequence[Any], language: Language) -> Diagnosis:
    """Find the first place, going backward, where a derivative disagrees with finite differences.

    The subject is a plain network with lists of inputs, a model with a batch, or an operation with its arguments.
    """
    if not arguments:
        raise InputError(Message("Give some inputs too: a gradient is checked at a point."))
    return diagnose_results(_run_checks(subject, arguments), language)


def _run_checks(subject: Any, arguments: Sequence[Any]) -> Iterator[PlacedResult]:
    """Yield results one at a time, so that the work stops at the first mismatch."""
    if is_plain_network(subject):
        for inputs in arguments:
            yield from check_plain_network(subject, inputs)
    elif isinstance(getattr(subject, "parameters", None), Parameters):
        yield from check_model(subject, *arguments)
    elif callable(subject):
        yield PlacedResult(name_of(subject), check_function(subject, arguments))
    else:
        raise InputError(
            Message(
                "A {kind} cannot be checked. Give an operation, a network or a model.",
                kind=type(subject).__name__,
            )
        )
