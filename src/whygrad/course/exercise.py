"""This module says what an exercise of the course is: a function for a learner to write, and how it is graded.

The learner's function must match a *reference* (whygrad's own) on some test cases. A list of known *mistakes* lets
the grader give a hint. This module also has the few helpers that `operations/` and `practice/` write their exercises
with.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np

from whygrad.core.operation import Operation, is_chain
from whygrad.messages import Message
from whygrad.ops import Ops

reference_ops = Ops()  # whygrad's plain NumPy operations, as attributes

# An operation returns its output and a `backward`. A function returns only a result. An update changes its arguments.
Kind = Literal["operation", "function", "update"]

# `Values` holds everything about one case as attributes, for a `Mistake` to compute its wrong result from:
# - each argument, by its name in the reference;
# - the right result, as `y`, or as `loss` for a loss;
# - for an operation, what `backward` is handed (`dy` or `dloss`), and each right gradient (`dx` for x);
# - for an update, each array's right value afterwards (`new_value` for value).
Values = SimpleNamespace


class Case(NamedTuple):
    """A case is one set of arguments to call a learner's function with."""

    arguments: tuple[Any, ...]
    edge_note: Message | None = None  # For an edge case, this tells the learner what is special about it.

    @property
    def is_edge_case(self) -> bool:
        """Whether the arguments are unusual on purpose, as inputs of ±1000 are for a sigmoid."""
        return self.edge_note is not None


class Mistake(NamedTuple):
    """This is a mistake that learners make. Its hint is shown when a learner's numbers are the ones that it gives."""

    # It is "y" or "loss" for the result, "dx" for the gradient of x, or an argument that is updated.
    result_name: str
    wrong_result: Callable[[Values], Any]  # It computes that result as a learner with this mistake would.
    hint: Message  # It points at the mistake, and never states the fix in code.


@dataclass(frozen=True)
class Exercise:
    """A learner's function passes an exercise if it gives what the reference gives on every case."""

    name: str
    lesson: int  # the number of the lesson that sets it, or 0 if none does
    kind: Kind
    reference: Operation
    cases: Sequence[Case]  # the smallest first, and the edge cases last
    mistakes: Sequence[Mistake] = ()
    parameter_count: int = 0  # the number of an operation's arrays that are parameters, which come last


def case(*arguments: Any, edge_note: Message | None = None) -> Case:
    """Make a case, in which each list of numbers becomes an array of floats."""
    converted = [np.array(value, float) if _is_list_of_numbers(value) else value for value in arguments]
    return Case(tuple(converted), edge_note)


def random_array(*shape: int, seed: int = 0) -> np.ndarray:
    """Return random numbers that are easy to read: they have one decimal place, and none is 0."""
    random = np.random.default_rng([seed, *shape])
    return random.integers(1, 20, shape) * random.choice([-0.1, 0.1], shape)


def bind_reference_ops(operation: Operation) -> Operation:
    """If a function calls other operations through a first argument `ops`, bind that to whygrad's own.

    The function's grade then does not depend on the learner's other operations.
    """
    return partial(operation, reference_ops) if is_chain(operation) else operation


def _is_list_of_numbers(value: object) -> bool:
    """Return whether this is a list of numbers, or of such lists. An empty list is neither."""
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(item, int | float) or _is_list_of_numbers(item) for item in value)
