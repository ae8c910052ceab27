"""This module guesses which mistake a learner has made, from how their numbers differ from the right ones.

It tries the exercise's own known mistakes first, and then general mistakes that can happen in any exercise, such as a
wrong sign. One small case fits many mistakes, so a guess must also explain what the function gives on the other
ordinary cases. For example, a gradient of 3 where 6 is right may lack a factor of 2, or may be a mean in the place of a
sum. Only a case of another size can tell the two apart.

A `Trial` runs a function on one test case. A result is known by name: "y" or "loss" for the output, "dx" for the
gradient of x, or an argument's name if it is updated in place. A known `Mistake` has a function that computes the wrong
result, and the hint that the learner reads if theirs matches it.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.operation import Operation
from whygrad.course.comparison import as_numbers, matches
from whygrad.course.exercise import Mistake
from whygrad.course.trial import Trial
from whygrad.insight.render.formulas import format_number
from whygrad.messages import Message

# A result that is wrong, but within these tolerances, is "very close".
CLOSE_RELATIVE_TOLERANCE = 1e-3
CLOSE_ABSOLUTE_TOLERANCE = 1e-4

# Each key is a regular expression that is looked for in the text of an exception, such as NumPy's "operands could not
# be broadcast together".
HINTS_FOR_ERRORS = {
    "truth value of an array|arrays can be converted to Python scalars": Message(
        "`if`, `max` and the module `math` take one number. NumPy's `where`, `maximum` and `exp` take whole arrays."
    ),
    "matmul|not aligned": Message(
        "The shapes of a product do not fit: it takes [a, b] @ [b, c]. Write down each shape. `.T` reverses all the "
        "axes, and `.mT` swaps just the last two."
    ),
    "broadcast": Message(
        "Two shapes do not fit. Look for a wrong axis, or a sum that lost its axis for want of `keepdims=True`."
    ),
    "ellipsis": Message("A `...` is still to be filled in."),
    "is not defined|cannot access local variable": Message(
        "A name is misspelt, or is used before it has a value."
    ),
}
IGNORES_DY = Message(
    "The result stays the same whatever backward is handed. It gives the operation's own slope, and the chain rule "
    "wants that times the gradient that arrives."
)
NO_GRADIENT = Message("backward must return a gradient for each input, in their order.")
NO_RESULT = Message("Nothing was returned.")
NOT_WRITTEN_INTO = Message(
    "The array was left as it was. `a = …` only makes a new one with that name; `+=` and `-=` write into it."
)
NOT_FINITE = Message(
    "Something overflowed, or was divided by 0, on the way. Rewrite the formula so that no step does."
)
VERY_CLOSE = Message(
    "It is very close. A small constant, such as ε, is missing, misplaced, or has too few digits."
)
TRANSPOSED = Message("It is the right matrix, on its side.")
WRONG_SIGN = Message("The size is right, and the sign is wrong.")


class Outcome(NamedTuple):
    """This is one result of the learner's function on one case, beside the right one."""

    trial: Trial
    actual: Any
    expected: Any


def find_hint_for_error(error: BaseException) -> Message | None:
    """Return a hint for an exception that learners often meet."""
    for pattern, hint in HINTS_FOR_ERRORS.items():
        if re.search(pattern, str(error)):
            return hint
    return None


def find_hint(
    function: Operation, result_name: str, failure: Outcome, trials: Sequence[Trial]
) -> Message | None:
    """Return a hint for a result that is wrong, if its mistake can be told. `trials` are all the exercise's cases."""
    others = _run_other_cases(function, result_name, failure.trial, trials)
    for mistake in failure.trial.exercise.mistakes:
        if mistake.result_name == result_name and _explains_all(mistake, failure, others):
            return mistake.hint
    if _ignores_dy(function, result_name, failure):
        return IGNORES_DY
    return _find_general_hint(result_name, failure, others)


def _run_other_cases(
    function: Operation, result_name: str, failed: Trial, trials: Sequence[Trial]
) -> list[Outcome]:
    """Compute the named result on the other cases, except for edge cases and those where the function raises."""
    outcomes = []
    for trial in trials:
        if trial is failed or trial.case.is_edge_case:
            continue
        with suppress(Exception):
            actual = trial.compute_result(function, result_name)
            expected = trial.compute_result(trial.exercise.reference, result_name)
            outcomes.append(Outcome(trial, actual, expected))
    return outcomes


def _explains_all(mistake: Mistake, failure: Outcome, others: Sequence[Outcome]) -> bool:
    """Return whether a mistake gives the learner's numbers on the failed case, and no other case contradicts it."""
    if not _explains(mistake, failure):
        return False
    # A case that gives None says nothing either way.
    return all(_explains(mistake, outcome) is not False for outcome in others)


def _explains(mistake: Mistake, outcome: Outcome) -> bool | None:
    """Return whether a mistake gives the learner's numbers, or None if the case's shapes do not allow that mistake."""
    values = outcome.trial.collect_values()
    try:
        return bool(matches(outcome.actual, mistake.wrong_result(values)))
    except ValueError:  # NumPy raises this when shapes do not fit.
        return None


def _ignores_dy(function: Operation, result_name: str, failure: Outcome) -> bool:
    """Return whether a gradient that is not zero stays the same when `backward` is handed other numbers."""
    trial = failure.trial
    if not trial.is_gradient(result_name) or failure.actual is None:
        return False
    with suppress(Exception):
        other_dy = 1 - 2 * trial.output_gradient()  # Any other numbers would do.
        gradients = trial.run_backward(function, dy=other_dy)
        return matches(gradients[result_name], failure.actual) and bool(np.any(failure.actual))
    return False


def _find_general_hint(result_name: str, failure: Outcome, others: Sequence[Outcome]) -> Message | None:
    """Look for the mistakes that can happen in any exercise, from the most glaring to the most subtle."""
    if failure.actual is None or failure.actual is Ellipsis:  # `...` is a blank that was not filled in.
        return NO_GRADIENT if failure.trial.is_gradient(result_name) else NO_RESULT
    actual = as_numbers(failure.actual)
    expected = as_numbers(failure.expected)
    if actual is None or expected is None:
        return None
    if _was_not_written_into(result_name, failure):
        return NOT_WRITTEN_INTO
    if actual.shape != expected.shape:
        return Message(
            "Its shape is {actual}, and should be {expected}. Look at the axis of each sum, and each transpose.",
            actual=list(actual.shape),
            expected=list(expected.shape),
        )
    if (np.isfinite(expected) & ~np.isfinite(actual)).any():
        return NOT_FINITE
    if np.allclose(actual, expected, CLOSE_RELATIVE_TOLERANCE, CLOSE_ABSOLUTE_TOLERANCE):
        return VERY_CLOSE
    if expected.ndim > 1 and matches(actual, expected.mT):
        return TRANSPOSED
    return _find_wrong_factor([failure, *others])


def _was_not_written_into(result_name: str, failure: Outcome) -> bool:
    """Return whether an array that the function should have changed in place is still as it was given."""
    trial = failure.trial
    # An update's results are the arguments that it changes in place, and "y", which is whatever it returns.
    if trial.exercise.kind == "update" and result_name != "y":
        return matches(failure.actual, trial.arguments_by_name[result_name])
    # A parameter's gradient is added into an array that starts as zeros.
    return trial.is_parameter_gradient(result_name) and matches(failure.actual, 0 * failure.expected)


def _find_wrong_factor(outcomes: Sequence[Outcome]) -> Message | None:
    """Return a hint if, in each case, the learner's result is the right one times some factor."""
    wrong_factors = []
    has_several_cells = False
    for actual, expected in _select_comparable(outcomes):
        factor = float((actual * expected).sum() / (expected * expected).sum())  # by least squares
        if factor == 0 or not matches(actual, factor * expected):
            return None
        if not matches(factor, 1):
            wrong_factors.append(factor)
        has_several_cells = has_several_cells or expected.size > 1

    if not wrong_factors:
        return None
    if all(matches(factor, -1) for factor in wrong_factors):
        return WRONG_SIGN
    if all(matches(factor, wrong_factors[0]) for factor in wrong_factors):
        return Message(
            "Every number is {factor} times the right one, so a factor is missing, or is one too many.",
            factor=format_number(wrong_factors[0]),
        )
    if not has_several_cells:  # One number is always some multiple of another.
        return None
    return Message(
        "Every number is {factor} times the right one here, and the factor changes with the case. So it is a size or a "
        "setting: look for a mean in the place of a sum, or a division that is missing.",
        factor=format_number(wrong_factors[0]),
    )


def _select_comparable(outcomes: Sequence[Outcome]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the pairs of actual and expected arrays that have one shape, where the expected is finite and not zero."""
    pairs = []
    for outcome in outcomes:
        actual = as_numbers(outcome.actual)
        expected = as_numbers(outcome.expected)
        if actual is None or expected is None or actual.shape != expected.shape:
            continue
        if np.isfinite(expected).all() and expected.any():
            pairs.append((actual, expected))
    return pairs
