"""This module grades one function that a learner of the course has written, for `whygrad check` and the notebooks.

An exercise's test cases are tried from the smallest up, against its *reference*, which is whygrad's own function. A
`Trial` runs a function on one case. The grade of a wrong function shows the first case that fails, worked out with
numbers (`feedback.py`), and the likely mistake (`hints.py`).

An *operation* is a function that returns its output and a `backward`. An operation that is not an exercise has no
reference, so only its derivative is checked, by finite differences.
"""

import copy
import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from whygrad.backends.user_ops import is_unwritten
from whygrad.core.operation import Operation, accepts_arguments, argument_names
from whygrad.core.sentences import Sentences
from whygrad.course import feedback, hints
from whygrad.course.comparison import matches
from whygrad.course.exercise import Exercise, bind_reference_ops, random_array
from whygrad.course.operations.dropout import find_mask_problem, with_learners_mask
from whygrad.course.trial import Results, Trial, WrongAnswer
from whygrad.insight.gradient_check.operations import check_operation
from whygrad.insight.gradient_check.verdicts import fault_finding
from whygrad.insight.render.blocks import Block, Paragraph
from whygrad.messages import Message

# A function is "missing" if it is absent or unfinished, and "unchecked" if no arguments could be found to call it with.
State = Literal["right", "wrong", "missing", "unchecked"]

# A learner's code may raise anything, or call exit().
CRASHES = (Exception, SystemExit)

STILL_RAISES = Message("Delete the line `raise NotImplementedError`.")
NO_BACKWARD = Message("Its values are right. Now write its backward.")
OVERWRITES_GRADIENT = Message(
    "The array already held 1s, from another use of the parameter, and they were lost: `=` for `+=`."
)
SHARES_STATE = Message(
    "This happens when it is called again before backward runs, as in the next layer. So backward reads something "
    "that the calls share, such as a global variable."
)
UNCHECKED = Message(
    "Its arguments could not be guessed. Give them to `whygrad.check_gradient`; or if it is only a helper, start "
    "its name with _."
)


@dataclass(frozen=True)
class Grade:
    """A grade says whether one function is right, and if there is more to say, why not."""

    name: str
    state: State
    feedback: Sequence[Block] = ()


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Silence NumPy's warnings, since some test cases are designed to make a naive answer overflow."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


@_without_warnings()
def grade(function: Operation | None, exercise: Exercise) -> Grade:
    """Grade a learner's function, or None if there is none, against an exercise."""
    name = exercise.name
    if function is None:
        return Grade(name, "missing")
    if is_unwritten(function):  # It still starts with `raise NotImplementedError`.
        if _has_code_after_raise(function):
            return Grade(name, "missing", [Paragraph(STILL_RAISES)])
        return Grade(name, "missing")

    function = bind_reference_ops(function)  # If it takes `ops` first, it is given whygrad's own.
    required = argument_names(exercise.reference, required=True)
    if not accepts_arguments(function, len(required)):
        wrong_signature = Message("It must take `({arguments})`.", arguments=", ".join(required))
        return Grade(name, "wrong", [Paragraph(wrong_signature)])

    # Dropout's mask is random. So the reference is made to use the learner's mask, whose statistics are checked here.
    if name == "dropout":
        exercise = with_learners_mask(exercise, function)
        with suppress(*CRASHES):  # A crash is reported below, with the case on which it happens.
            problem = find_mask_problem(function)
            if problem:
                return Grade(name, "wrong", [Paragraph(problem, "bad")])
    return _Grader(function, exercise).grade()


def _has_code_after_raise(function: Operation) -> bool:
    """Return whether the learner wrote an answer, but left `raise NotImplementedError` above it."""
    try:
        source = inspect.getsource(function)
    except (OSError, TypeError):
        return False
    _, _, after_raise = source.partition("NotImplementedError")
    return "return" in after_raise


class _Grader:
    """This class tries a learner's function on each case of an exercise, and stops at the first that fails."""

    def __init__(self, function: Operation, exercise: Exercise) -> None:
        self.function = function
        self.exercise = exercise
        # A case that gives an optional argument, such as ε, is skipped if the function has none.
        self.trials = [
            Trial(exercise, case)
            for case in exercise.cases
            if accepts_arguments(function, len(case.arguments))
        ]
        self.lacks_backward = False

    def grade(self) -> Grade:
        """Return the function's grade. A right forward pass with no `backward` yet is graded "missing"."""
        name = self.exercise.name
        for trial in self.trials:
            try:
                self._check_case(trial)
            except NotImplementedError:
                return Grade(name, "missing")
            except WrongAnswer as wrong:
                return Grade(name, "wrong", [*feedback.show_case(trial), *wrong.feedback])
            except CRASHES as error:
                return Grade(
                    name, "wrong", [*feedback.show_case(trial), *feedback.show_crash(error, self.function)]
                )
        if self.lacks_backward:
            return Grade(name, "missing", [Paragraph(NO_BACKWARD)])
        return Grade(name, "right")

    def _check_case(self, trial: Trial) -> None:
        """Raise `WrongAnswer` unless the function's results, and an operation's gradients, are the reference's."""
        reference = self.exercise.reference
        self._compare(trial, trial.run_forward(self.function), trial.run_forward(reference))
        if self.exercise.kind != "operation":  # Only an operation has a `backward`.
            return
        try:
            gradients = trial.run_backward(self.function)
        except NotImplementedError:
            self.lacks_backward = True
            return
        expected = trial.run_backward(reference)
        self._compare(trial, gradients, expected)

        # Two mistakes show only when an operation is used more than once. The first is `dw[...] = …` for `dw += …`. To
        # find it, the parameters' gradient arrays start as 1s, which `run_backward` subtracts again afterwards.
        added_to_ones = trial.run_backward(self.function, initial_gradient=1.0)
        _require_same_gradients(added_to_ones, expected, OVERWRITES_GRADIENT, initial_gradient=1.0)
        # The second is state that calls share. To find it, the function is called again before `backward` runs.
        after_another_call = trial.run_backward(self.function, call_between=True)
        _require_same_gradients(after_another_call, expected, SHARES_STATE)

    def _compare(self, trial: Trial, actual_results: Results, expected_results: Results) -> None:
        """Raise `WrongAnswer` at the first result that differs, with the right arithmetic and a hint."""
        for name, expected in expected_results.items():
            actual = actual_results.get(name)
            # `expected` is None where the reference returns nothing, as one that works in place may.
            if expected is None or matches(actual, expected):
                continue
            failure = hints.Outcome(trial, actual, expected)
            hint = hints.find_hint(self.function, name, failure, self.trials)
            blocks = [feedback.show_difference(name, actual, expected)]
            blocks += feedback.show_working(trial, name, actual, expected)
            if hint:
                blocks.append(Paragraph(hint, "bad"))
            raise WrongAnswer(*blocks)


def _require_same_gradients(
    actual: Results, expected: Results, hint: Message, initial_gradient: float = 0
) -> None:
    """Raise `WrongAnswer` with this hint if a gradient differs. `initial_gradient` is added back for display."""
    for name in expected:
        if not matches(actual.get(name), expected[name]):
            difference = feedback.show_difference(
                name, actual[name] + initial_gradient, expected[name] + initial_gradient
            )
            raise WrongAnswer(difference, Paragraph(hint, "bad"))


@_without_warnings()
def grade_by_finite_differences(name: str, function: Operation) -> Grade:
    """Check the derivative of an operation that is not an exercise, on the first guessed arguments that it accepts."""
    function = bind_reference_ops(function)
    for arguments in _guess_arguments(len(argument_names(function, required=True))):
        try:
            if not _works_as_operation(function, arguments):
                continue
            mismatch = check_operation(function, arguments).mismatch
        except NotImplementedError:
            return Grade(name, "missing")
        except CRASHES as error:
            return Grade(name, "wrong", feedback.show_crash(error, function))
        if not mismatch:
            return Grade(name, "right")
        listing = feedback.list_values(dict(zip(argument_names(function), arguments, strict=False)))
        return Grade(name, "wrong", [listing, Paragraph(fault_finding(name, mismatch).evidence)])
    return Grade(name, "unchecked", [Paragraph(UNCHECKED)])


def _guess_arguments(count: int) -> list[list[np.ndarray]]:
    """Return the usual kinds of arguments for an operation that takes `count`. Some guesses may not fit it."""
    x = random_array(3, 4)
    vectors = [random_array(4, seed=seed) for seed in range(1, count)]
    matrices = [random_array(3, 4, seed=seed) for seed in range(1, count)]
    return [
        [x, *vectors],  # a norm's: x, and vectors such as its gain
        [x, *matrices],  # an elementwise operation's
        [x, random_array(5, 4), random_array(5)][:count],  # a dense layer's
        [x, np.array([2, 0, 3])],  # a loss's: logits and targets
        [np.abs(x)],  # a logarithm's or a root's
    ]


def _works_as_operation(function: Operation, arguments: list[np.ndarray]) -> bool:
    """Return whether a function gives a finite output and a `backward` for these arguments."""
    try:
        result = function(*copy.deepcopy(arguments))
        return isinstance(result, tuple) and len(result) == 2 and bool(np.isfinite(result[0]).all())
    except (ValueError, TypeError, IndexError):
        # These are what arguments of the wrong shape or number raise.
        return False
    except AttributeError as error:
        # An operation on sequences takes a `Sentences` (the layout of a batch), but every guess passes an array.
        if isinstance(error.obj, np.ndarray) and error.name in Sentences._fields:
            return False
        raise
