"""This module writes what a learner of the course reads when their function fails a test case.

It shows the arguments, the numbers that differ, and how the right one is worked out: an output by its formula, and a
gradient by a finite difference, which the course calls a *nudge*. For ReLU at x = [2] with dy = [3], the right dx is
shown by raising x[0] to 2.001, which takes L = Σ dy × y from 6 to 6.003: a slope of 3.

A `Trial` is one case of an exercise, with the *reference* function that gives the right results. A *cell* is one
element of an array. The public functions return pieces of a report (`Block`s) for `grader.py` to put together. A
`Command` is a block that is shown as code.
"""

import copy
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.core.operation import Operation
from whygrad.core.parameters import Parameters
from whygrad.core.tracer import Tracer
from whygrad.course.comparison import find_first_difference
from whygrad.course.hints import find_hint_for_error
from whygrad.course.operations import OPERATIONS
from whygrad.course.trial import Trial
from whygrad.errors import InputError
from whygrad.insight.explain.cells import value_line
from whygrad.insight.render.blocks import Block, Command, Equations, Paragraph
from whygrad.insight.render.equations import with_definitions
from whygrad.insight.render.formulas import format_number
from whygrad.messages import Message
from whygrad.ops import Ops
from whygrad.ops.terms import subscripted

NUDGE = 0.001  # the step of a finite difference
# Losses are rounded to this number of decimals, so that the slope follows from the numbers that are shown.
LOSS_DECIMALS = 7
MAX_SHOWN_CELLS = 16  # A larger array is shown by its shape.
MAX_SHOWN_ITEMS = 32  # of a list or a tuple
MAX_SHOWN_CHARACTERS = 300  # of any other value


def show_case(trial: Trial) -> list[Block]:
    """List the arguments of the case that failed, and say what is special about it if it is an edge case."""
    blocks = [
        Paragraph(Message("The smallest case that fails:")),
        list_values(trial.arguments_by_name),
    ]
    if trial.case.edge_note:
        blocks.append(Paragraph(trial.case.edge_note))
    return blocks


def show_difference(name: str, actual: Any, expected: Any) -> Block:
    """Put a learner's result beside the right one. For a large array, show only the first cell that differs."""
    index = find_first_difference(actual, expected)  # None unless both are arrays of one shape
    if index is not None and np.size(expected) > MAX_SHOWN_CELLS:
        name = f"{name}{list(index)}"
        actual = np.asarray(actual)[index]
        expected = expected[index]
    return Paragraph(
        Message(
            "Your `{name}` is `{actual}`, and it should be `{expected}`.",
            name=name,
            actual=_format_value(actual),
            expected=_format_value(expected),
        )
    )


def show_working(trial: Trial, result_name: str, actual: Any, expected: Any) -> list[Block]:
    """Show the right arithmetic for the first cell that differs, except in an edge case, whose numbers are extreme.

    `result_name` is "y" or "loss" for the output, or such as "dx" for the gradient of the argument x.
    """
    index = None if trial.case.is_edge_case else find_first_difference(actual, expected)
    if trial.is_gradient(result_name):
        blocks = [
            Paragraph(Message("backward was handed:")),
            list_values({f"d{trial.output_name}": trial.output_gradient()}),
        ]
        if index is not None:
            blocks.append(_show_finite_difference(trial, result_name.removeprefix("d"), index))
        return blocks
    # Only whygrad's own operations (`OPERATIONS`) have formulas. Dropout's is left out, since its random mask would
    # not be the learner's.
    operation = trial.exercise.name
    if index is None or operation not in OPERATIONS or operation == "dropout":
        return []
    # A tracer records the call with its inputs and its output, and the formula is written from that record.
    tracer = Tracer(Parameters(), Ops())
    recording_ops = tracer.ops(site="y")  # These record their output under the name "y".
    getattr(recording_ops, operation)(*trial.copy_arguments())
    formula = value_line(tracer.trace, tracer.trace["y"].cell(index), notation=subscripted)
    return [Paragraph(Message("By hand:")), Equations(with_definitions(formula))]


def _show_finite_difference(trial: Trial, argument: str, index: tuple[int, ...]) -> Block:
    """Find the right gradient of one cell of an argument by nudging that cell, and show the arithmetic."""
    arguments = copy.deepcopy(trial.arguments_by_name)
    dy = trial.output_gradient()

    def compute_loss() -> float:
        y, _ = trial.exercise.reference(*arguments.values())
        finite_y = np.where(np.isfinite(y), y, 0)  # A masked score of −∞ would make the whole sum infinite.
        return round(float(np.sum(finite_y * dy)), LOSS_DECIMALS)

    value = float(arguments[argument][index])
    loss = compute_loss()
    arguments[argument][index] += NUDGE
    nudged_loss = compute_loss()

    loss_text = format_number(loss, digits=12)
    nudged_loss_text = format_number(nudged_loss, digits=12)
    subtracted = f"({loss_text})" if loss < 0 else loss_text
    slope = format_number((nudged_loss - loss) / NUDGE, digits=3)
    return Paragraph(
        Message(
            "By a nudge: let L = Σ d{output} × {output}. Raise `{cell}` from {value} to {nudged_value}, and L goes "
            "from {loss} to {nudged_loss}. So its slope is {quotient}.",
            output=trial.output_name,
            cell=f"{argument}{list(index)}",
            value=format_number(value),
            nudged_value=format_number(value + NUDGE, digits=6),
            loss=loss_text,
            nudged_loss=nudged_loss_text,
            quotient=f"({nudged_loss_text} − {subtracted}) / {NUDGE} ≈ {slope}",
        )
    )


def show_crash(error: BaseException, function: Operation) -> list[Block]:
    """Show the learner's line at which an exception was raised, the exception, and a hint if there is one."""
    blocks: list[Block] = []
    frame = _find_learners_frame(error, function)
    if frame is not None:
        blocks.append(Paragraph(_describe_place(frame)))
        if frame.line:
            blocks.append(Command(frame.line))
    if isinstance(error, InputError):  # This is whygrad's own error, and is already worded for a user.
        blocks.append(Command(error.message))
    else:
        blocks.append(Command(f"{type(error).__name__}: {error}"))
    hint = find_hint_for_error(error)
    if hint:
        blocks.append(Paragraph(hint, "bad"))
    return blocks


def _find_learners_frame(error: BaseException, function: Operation) -> traceback.FrameSummary | None:
    """Return the innermost frame of a traceback that is in the same file as the learner's function."""
    unwrapped = getattr(function, "func", function)  # It may be a `functools.partial`.
    code = getattr(unwrapped, "__code__", None)
    if code is None:
        return None
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == code.co_filename:
            return frame
    return None


def _describe_place(frame: traceback.FrameSummary) -> Message:
    path = Path(frame.filename)
    if not path.is_file():  # a notebook's cell
        return Message("It stopped at line {line}:", line=frame.lineno)
    return Message("It stopped at line {line} of {file}:", line=frame.lineno, file=path.name)


def list_values(values: Mapping[str, Any]) -> Block:
    """Show values as lines of `name = value`."""
    return Command("\n".join(f"{name} = {_format_value(value)}" for name, value in values.items()))


def _format_value(value: Any) -> str:
    """Write a value briefly, much as Python would. An array is written as a list."""
    if isinstance(value, np.ndarray) and value.size > MAX_SHOWN_CELLS:
        return f"[{' × '.join(map(str, value.shape))}]"
    if isinstance(value, np.ndarray | np.generic):
        return _format_value(value.tolist())
    if type(value) in (list, tuple):
        items = ", ".join(map(_format_value, value[:MAX_SHOWN_ITEMS]))
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, float):
        return f"{value + 0.0:.6g}"  # Adding 0.0 turns −0 into 0.
    return repr(value)[:MAX_SHOWN_CHARACTERS]
