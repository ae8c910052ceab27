"""This module runs a function on one test case of a course exercise, and collects its results for the grader.

The function is the learner's, or the *reference* that it must match. It always gets a copy of the arguments, since it
may change them. An exercise is of one of three kinds: an "operation" returns its output and a `backward`, a "function"
returns only a result, and an "update" changes its arguments in place, as an optimiser's step does.
"""

import copy
from typing import Any

import numpy as np

from whygrad.core.operation import Operation, argument_names, every_gradient, is_operand
from whygrad.course.comparison import matches
from whygrad.course.exercise import Case, Exercise, Values
from whygrad.insight.render.blocks import Block, Paragraph
from whygrad.messages import Message

# The output of these operations is called "loss", and that of any other "y".
LOSSES = ("squared_error", "cross_entropy", "binary_cross_entropy", "mean", "output_loss")
# The dy that is passed to `backward` repeats these numbers. They are small, whole and all different, so that a learner
# can recognise each of them in a sum.
OUTPUT_GRADIENTS = (3.0, -2.0, 5.0, 1.0, -4.0, 7.0, 2.0)

# A function's results by name: "y" or "loss" for the output, "dx" for the gradient of x, or an argument that was
# updated.
Results = dict[str, Any]

NOT_A_PAIR = Message(
    "An operation returns two things: its output, and the function `backward` itself, with no brackets after it."
)


class WrongAnswer(Exception):
    """A learner's function has failed a case. `feedback` says how."""

    def __init__(self, *feedback: Block) -> None:
        super().__init__()
        self.feedback = feedback


class Trial:
    """A trial is one case of an exercise, ready to be run forward and backward."""

    def __init__(self, exercise: Exercise, case: Case) -> None:
        self.exercise = exercise
        self.case = case
        self.output_name = "loss" if exercise.name in LOSSES else "y"
        self.arguments_by_name = dict(zip(argument_names(exercise.reference), case.arguments, strict=False))
        # The arrays of floats, which are the arguments that have gradients.
        self.operands = {name: value for name, value in self.arguments_by_name.items() if is_operand(value)}

    def copy_arguments(self) -> tuple[Any, ...]:
        """Return a deep copy of the case's arguments, in order, for a call that may change them."""
        return copy.deepcopy(self.case.arguments)

    def run_forward(self, function: Operation) -> Results:
        """Return a function's output. For an update, return the new values of its arrays too.

        Raise `WrongAnswer` if an operation returns no `backward`, or if anything but an update changes an argument.
        """
        arguments = self.copy_arguments()
        result = function(*arguments)
        afterwards = dict(zip(self.arguments_by_name, arguments, strict=True))
        if self.exercise.kind == "update":
            return {"y": result} | {name: value for name, value in afterwards.items() if is_operand(value)}
        if self.exercise.kind == "operation":
            if not (isinstance(result, tuple) and len(result) == 2 and callable(result[1])):
                raise WrongAnswer(Paragraph(NOT_A_PAIR, "bad"))
            result = result[0]
        for name, before in self.arguments_by_name.items():
            if isinstance(before, np.ndarray | list) and not matches(afterwards[name], before):
                raise WrongAnswer(Paragraph(_describe_changed_argument(name), "bad"))
        return {self.output_name: result}

    def run_backward(
        self,
        function: Operation,
        dy: np.ndarray | None = None,
        initial_gradient: float = 0.0,
        call_between: bool = False,
    ) -> Results:
        """Return the gradients that an operation's `backward` gives for `dy`, or for `output_gradient()`.

        Two options expose mistakes. The arrays that `backward` adds the parameters' gradients into are first filled
        with `initial_gradient`, which is subtracted afterwards, so `=` for `+=` gives a wrong result. With
        `call_between`, the operation is called on other numbers before `backward` runs, so any state that calls share
        is overwritten.
        """
        _, backward = function(*self.copy_arguments())
        if call_between:
            # Any other numbers would do as well as 0.25 − value.
            other_arguments = [
                0.25 - value if is_operand(value) else value for value in self.copy_arguments()
            ]
            function(*other_arguments)
        if dy is None:
            dy = self.output_gradient()
        operands = list(self.operands.values())
        gradients = every_gradient(
            backward, dy, operands, self.exercise.parameter_count, start=initial_gradient
        )
        named = zip(self.operands, gradients, strict=True)
        return {f"d{name}": gradient for name, gradient in named if gradient is not None}

    def compute_result(self, function: Operation, result_name: str) -> Any:
        """Return one result of a function, from whichever pass makes it."""
        run = self.run_backward if self.is_gradient(result_name) else self.run_forward
        return run(function)[result_name]

    def output_gradient(self) -> np.ndarray:
        """Return the ∂loss/∂output that `backward` is handed."""
        y, _ = self.exercise.reference(*self.copy_arguments())
        return np.resize(OUTPUT_GRADIENTS, np.shape(y))

    def collect_values(self) -> Values:
        """Return the arguments and all the right results as attributes, such as `x`, `y`, `dy` and `dx` for ReLU.

        `hints.py` computes from them what a learner with a known mistake would get.
        """
        reference = self.exercise.reference
        results = self.run_forward(reference)
        if self.exercise.kind == "update":
            results = {f"new_{name}": value for name, value in results.items()}
        elif self.exercise.kind == "operation":
            results |= self.run_backward(reference)
            results[f"d{self.output_name}"] = self.output_gradient()
        return Values(**results | copy.deepcopy(self.arguments_by_name))

    def is_gradient(self, result_name: str) -> bool:
        """Return whether a result is a gradient, as every result of an operation is except its output."""
        return self.exercise.kind == "operation" and result_name != self.output_name

    def is_parameter_gradient(self, result_name: str) -> bool:
        """Return whether a result is the gradient of a parameter. Those are the last of an operation's arrays."""
        gradient_names = [f"d{name}" for name in self.operands]
        first_parameter = len(gradient_names) - self.exercise.parameter_count
        return result_name in gradient_names[first_parameter:]


def _describe_changed_argument(name: str) -> Message:
    return Message(
        "It changed `{name}`, which others still need. `-=`, `*=` and `{name}[…] =` write into the array itself.",
        name=name,
    )
