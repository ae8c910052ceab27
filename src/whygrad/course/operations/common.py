"""This module has the test cases, hints and helpers that the course's exercises on several operations share.

A learner's function must match a *reference* (whygrad's own) on each case, which is one set of arguments. An
"operation" returns its output and a `backward`, a "function" only a result, and an "update" changes its arguments in
place. A `Mistake` computes a known wrong result from a case's `Values` (its arguments and right results), and has the
hint to show if the learner's matches it.
"""

from collections.abc import Callable, Sequence

from whygrad.core.arrays import Array
from whygrad.core.operation import is_chain
from whygrad.course.exercise import (
    Case,
    Exercise,
    Kind,
    Mistake,
    Values,
    bind_reference_ops,
    case,
    random_array,
)
from whygrad.messages import Message
from whygrad.ops import BUILT_IN, WITH_BACKWARD

ELEMENTWISE_CASES = [case([2]), case([-1, 0.5]), case(random_array(2, 3))]

HUGE_INPUTS = Message("Training can make numbers this large, and e¹⁰⁰⁰ does not fit in a float.")
FACTOR_MISSING_IN_BACKWARD = Message("A factor of the forward pass is a factor of the backward pass too.")


def built_in_exercise(
    name: str, lesson: int, cases: Sequence[Case], mistakes: Sequence[Mistake] = (), parameter_count: int = 0
) -> Exercise:
    """Make an exercise whose reference is the operation of that name in `whygrad.ops`."""
    operation = BUILT_IN[name]
    kind: Kind
    if name in WITH_BACKWARD:
        kind = "operation"
    # The built-ins with no backward are of two sorts. Those that score tokens call other operations through a first
    # argument `ops` (`is_chain`), and return a result. The rest are the optimisers' in-place updates.
    elif is_chain(operation):
        kind = "function"
    else:
        kind = "update"
    return Exercise(name, lesson, kind, bind_reference_ops(operation), cases, mistakes, parameter_count)


def wrong_axis(result_name: str, wrong_result: Callable[[Values], Array]) -> Mistake:
    """Describe the mistake of working down the columns, where each row should be taken by itself."""
    hint = Message("A wrong axis: this went down the columns, and each row should be taken by itself.")
    return Mistake(result_name, wrong_result, hint)
