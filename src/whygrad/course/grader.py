"""Judging one function: the smallest case that it fails, worked out with numbers, and the likely mistake."""

import copy
import inspect
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from whygrad.backends.user_ops import is_unwritten
from whygrad.core.language import Text
from whygrad.core.operation import Operation, argument_names, every_gradient, is_operand, takes
from whygrad.core.parameters import Parameters
from whygrad.core.tracer import Tracer
from whygrad.course import hints
from whygrad.course.exercise import Case, Exercise, drawn
from whygrad.course.operations import OPERATIONS, bound, fault_in_masks, with_their_mask
from whygrad.errors import InputError
from whygrad.insight.cells import value_line
from whygrad.insight.check import fault_finding
from whygrad.insight.nudges import check_operation
from whygrad.insight.render.blocks import Block, Command, Equations, Paragraph
from whygrad.insight.render.equations import with_definitions
from whygrad.insight.render.formulas import number
from whygrad.ops import Ops
from whygrad.ops.terms import subscripted

LOSSES = ("squared_error", "cross_entropy", "binary_cross_entropy", "mean", "output_loss")
NUDGE, MOST_SHOWN = 0.001, 16
Results = dict[str, Any]  # by the names that a `Slip` has for them


@dataclass(frozen=True)
class Grade:
    name: str
    state: Literal["right", "wrong", "missing", "unchecked"]
    said: Sequence[Block] = ()


class Fault(Exception):
    """Ends the trial of a case, with what to say."""


@contextmanager
def _quietly() -> Iterator[None]:
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


@_quietly()
def grade(name: str, function: Operation | None, exercise: Exercise) -> Grade:
    if function is None or is_unwritten(function):
        return Grade(name, "missing", [Paragraph(hints.STILL_RAISES)] if _has_more(function) else [])
    function, wanted = bound(function), argument_names(exercise.reference, required=True)
    if not takes(function, len(wanted)):
        listed = ", ".join(wanted)
        return Grade(
            name, "wrong", [Paragraph(Text(f"It must take `({listed})`.", f"它的参数必须是 `({listed})`。"))]
        )
    judge = Judge(name, function, with_their_mask(exercise, function) if name == "dropout" else exercise)
    with suppress(Exception, SystemExit):  # The cases report those.
        if name == "dropout" and (fault_said := fault_in_masks(function)):
            return Grade(name, "wrong", [Paragraph(fault_said, "bad")])
    for case in judge.cases:
        try:
            judge.try_case(case)
        except NotImplementedError:
            return Grade(name, "missing")
        except Fault as fault:
            return Grade(name, "wrong", [*judge.shown(case), *fault.args])
        except (Exception, SystemExit) as error:
            return Grade(name, "wrong", [*judge.shown(case), *_crash(error, function)])
    return (
        Grade(name, "missing", [Paragraph(hints.NO_BACKWARD)])
        if judge.lacks_backward
        else Grade(name, "right")
    )


@_quietly()
def grade_by_nudges(name: str, function: Operation) -> Grade:
    """Of a user's own operation, only the derivative can be judged. Its arguments are guessed."""
    function = bound(function)
    x, more = drawn(3, 4), len(argument_names(function, required=True)) - 1
    guesses = [[x, *(drawn(*shape, seed=n + 1) for n in range(more))] for shape in ((4,), (3, 4))]
    guesses += [[x, drawn(5, 4), drawn(5)][: 1 + more], [x, np.array([2, 0, 3])], [np.abs(x)]]
    for arguments in guesses:
        try:
            with _as_a_poor_guess():
                made = function(*copy.deepcopy(arguments))
                if not (isinstance(made, tuple) and len(made) == 2 and np.isfinite(made[0]).all()):
                    raise ValueError
            mismatch = check_operation(function, arguments).mismatch
        except Fault:
            continue
        except NotImplementedError:
            return Grade(name, "missing")
        except (Exception, SystemExit) as error:
            return Grade(name, "wrong", _crash(error, function))
        if not mismatch:
            return Grade(name, "right")
        given = _listing(dict(zip(argument_names(function), arguments, strict=False)))
        return Grade(name, "wrong", [given, Paragraph(fault_finding(Text(name, name), mismatch).evidence)])
    return Grade(name, "unchecked", [Paragraph(hints.UNCHECKED)])


@contextmanager
def _as_a_poor_guess() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, IndexError) as error:
        raise Fault from error


class Judge:
    def __init__(self, name: str, function: Operation, exercise: Exercise) -> None:
        self.name, self.function, self.exercise = name, function, exercise
        self.names, self.output = argument_names(exercise.reference), "loss" if name in LOSSES else "y"
        self.cases = [case for case in exercise.cases if takes(function, len(case.arguments))]
        self.lacks_backward = False

    def try_case(self, case: Case) -> None:
        theirs = self._values(self.function, case)
        self._compare(case, theirs, self._values(self.exercise.reference, case))
        if self.exercise.kind != "operation":
            return
        try:
            theirs = self._gradients(self.function, case)
        except NotImplementedError:
            self.lacks_backward = True
            return
        wanted = self._gradients(self.exercise.reference, case)
        self._compare(case, theirs, wanted)
        for hint, twist in (hints.ASSIGNS, {"start": 1.0}), (hints.SHARED, {"called_between": True}):
            again = self._gradients(self.function, case, **twist)
            if odd := [label for label in wanted if not hints.same(again.get(label), wanted[label])]:
                start, label = twist.get("start", 0), odd[0]
                raise Fault(
                    _difference(label, again[label] + start, wanted[label] + start), Paragraph(hint, "bad")
                )

    def shown(self, case: Case) -> list[Block]:
        heading = Paragraph(Text("The smallest case that fails:", "出错的最小例子："))
        return [heading, _listing(self._named(case)), *([Paragraph(case.edge)] if case.edge else [])]

    def _named(self, case: Case) -> Results:
        return dict(zip(self.names, case.arguments, strict=False))

    def _values(self, function: Operation, case: Case) -> Results:
        given, kind = copy.deepcopy(case.arguments), self.exercise.kind
        made, after = function(*given), dict(zip(self.names, given, strict=False))
        if kind == "update":
            return {"y": made} | {name: value for name, value in after.items() if is_operand(value)}
        if kind == "operation":
            if not (isinstance(made, tuple) and len(made) == 2 and callable(made[1])):
                raise Fault(Paragraph(hints.TWO_THINGS, "bad"))
            made = made[0]
        for name, before in self._named(case).items():
            if isinstance(before, np.ndarray | list) and not hints.same(after[name], before):
                raise Fault(Paragraph(hints.changed(name), "bad"))
        return {self.output: made}

    def _dy(self, case: Case) -> np.ndarray:
        """Small, whole and all different, so that each can be told in a sum."""
        y = self.exercise.reference(*copy.deepcopy(case.arguments))[0]
        return np.resize([3.0, -2.0, 5.0, 1.0, -4.0, 7.0, 2.0], np.shape(y))

    def _gradients(
        self,
        function: Operation,
        case: Case,
        start: float = 0.0,
        called_between: bool = False,
        dy: Any = None,
    ) -> Results:
        operands = {name: value for name, value in self._named(case).items() if is_operand(value)}
        backward = function(*copy.deepcopy(case.arguments))[1]
        if called_between:
            function(*(0.25 - a if is_operand(a) else copy.deepcopy(a) for a in case.arguments))
        dy = self._dy(case) if dy is None else dy
        found = every_gradient(backward, dy, list(operands.values()), self.exercise.parameters, start)
        return {f"d{name}": d for name, d in zip(operands, found, strict=True) if d is not None}

    def _compare(self, case: Case, theirs: Results, wanted: Results) -> None:
        for label, right in wanted.items():
            if right is not None and not hints.same(theirs.get(label), right):
                hint = self._hint(label, case, theirs.get(label), right)
                said = [
                    _difference(label, theirs.get(label), right),
                    *self._working(label, case, theirs.get(label), right),
                ]
                raise Fault(*said, *([Paragraph(hint, "bad")] if hint else []))

    def _is_gradient(self, label: str) -> bool:
        return self.exercise.kind == "operation" and label != self.output

    def _working(self, label: str, case: Case, yours: Any, right: Any) -> list[Block]:
        at = hints.first_difference(yours, right)
        if self._is_gradient(label):
            given = _listing({f"d{self.output}": self._dy(case)})
            handed = Paragraph(Text("backward was handed:", "传给 backward 的是："))
            return [handed, given, *([] if at is None or case.edge else [self._nudge(label[1:], at, case)])]
        if at is None or case.edge or self.name not in OPERATIONS or self.name == "dropout":
            return []
        tracer = Tracer(Parameters(), Ops())
        getattr(tracer.ops("y"), self.name)(*copy.deepcopy(case.arguments))
        line = value_line(tracer.trace, tracer.trace["y"].cell(at), subscripted)
        return [Paragraph(Text("By hand:", "手算一遍：")), Equations(with_definitions(line))]

    def _nudge(self, name: str, at: tuple[int, ...], case: Case) -> Block:
        moved, dy = copy.deepcopy(self._named(case)), self._dy(case)

        def loss() -> float:
            y = self.exercise.reference(*moved.values())[0]
            return float(np.sum(np.where(np.isfinite(y), y, 0) * dy))

        before, old = loss(), float(moved[name][at])
        moved[name][at] += NUDGE
        cell, out, (a, b) = f"{name}{list(at)}", self.output, (round(before, 7), round(loss(), 7))
        start, end, first, second = number(old), number(old + NUDGE, 6), number(a, 12), number(b, 12)
        slope = f"({second} − {f'({first})' if a < 0 else first}) / {NUDGE} ≈ {number((b - a) / NUDGE, 3)}"
        return Paragraph(
            Text(
                f"By a nudge: let L = Σ d{out} × {out}. Raise `{cell}` from {start} to {end}, and L goes from {first} "
                f"to {second}. So its slope is {slope}.",
                f"用扰动验算：令 L = Σ d{out} × {out}。把 `{cell}` 从 {start} 调到 {end}，"
                f"L 就从 {first} 变成 {second}，所以斜率是 {slope}。",
            )
        )

    def _hint(self, label: str, case: Case, yours: Any, right: Any) -> Text | None:
        """One small case fits many mistakes. So a mistake must also explain the other ordinary cases."""
        seen = [(case, yours, right)]
        for other in (other for other in self.cases if other is not case and not other.edge):
            with suppress(Exception):
                look = self._gradients if self._is_gradient(label) else self._values
                seen.append(
                    (other, look(self.function, other)[label], look(self.exercise.reference, other)[label])
                )
        for slip in (slip for slip in self.exercise.slips if slip.of == label):
            fits = [self._gives(slip.gives, one, theirs) for one, theirs, _ in seen]
            if fits[0] and False not in fits:
                return slip.hint
        if self._is_gradient(label) and yours is not None:
            with suppress(Exception):
                if hints.same(
                    self._gradients(self.function, case, dy=1 - 2 * self._dy(case))[label], yours
                ) and np.any(yours):
                    return hints.NO_DY
        is_changed = self.exercise.kind == "update" and label != "y"
        untouched = (
            self._named(case)[label] if is_changed else 0 * right if self._is_parameter(label, case) else None
        )
        return hints.general(
            [(theirs, wanted) for _, theirs, wanted in seen], untouched, self._is_gradient(label)
        )

    def _is_parameter(self, label: str, case: Case) -> bool:
        operands = [f"d{name}" for name, value in self._named(case).items() if is_operand(value)]
        return label in operands[len(operands) - self.exercise.parameters :]

    def _gives(self, slip: Any, case: Case, theirs: Any) -> bool | None:
        """None if that slip could not even be made in this case."""
        reference = self.exercise.reference
        right = self._values(reference, case)
        if self.exercise.kind == "update":
            right = {f"new_{name}": value for name, value in right.items()}
        elif self.exercise.kind == "operation":
            right |= self._gradients(reference, case) | {f"d{self.output}": self._dy(case)}
        try:
            return hints.same(theirs, slip(SimpleNamespace(**right | copy.deepcopy(self._named(case)))))
        except ValueError:
            return None


def _difference(label: str, yours: Any, right: Any) -> Block:
    if (at := hints.first_difference(yours, right)) and np.size(right) > MOST_SHOWN:
        yours, right, label = np.asarray(yours)[at], right[at], f"{label}{list(at)}"
    yours, right = _shown(yours), _shown(right)
    return Paragraph(
        Text(
            f"Your `{label}` is `{yours}`, and it should be `{right}`.",
            f"你算出的 `{label}` 是 `{yours}`，应当是 `{right}`。",
        )
    )


def _has_more(function: Operation | None) -> bool:
    """Whether something was written under the line that raises."""
    with suppress(OSError, TypeError):
        return "return" in inspect.getsource(function).partition("NotImplementedError")[2]  # type: ignore[arg-type]
    return False


def _crash(error: BaseException, function: Operation) -> list[Block]:
    file = getattr(getattr(getattr(function, "func", function), "__code__", None), "co_filename", "")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    what = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    said: list[Block] = [Command(what)]
    if frames:
        line, name = frames[-1].lineno, Path(file).name if Path(file).is_file() else ""
        where = Text(
            f"It stopped at line {line}{name and f' of {name}'}:",
            f"运行到{name and f' {name} 的'}第 {line} 行时出错：",
        )
        said = [Paragraph(where), *([Command(frames[-1].line)] if frames[-1].line else []), *said]
    return [*said, *([Paragraph(hint, "bad")] if (hint := hints.for_error(error)) else [])]


def _listing(named: Results) -> Block:
    return Command("\n".join(f"{name} = {_shown(value)}" for name, value in named.items()))


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size > MOST_SHOWN:
        return f"[{' × '.join(map(str, value.shape))}]"
    if isinstance(value, np.ndarray | np.generic):
        return _shown(value.tolist())
    if type(value) in (list, tuple):
        inside = ", ".join(map(_shown, value[: 2 * MOST_SHOWN]))
        return f"[{inside}]" if isinstance(value, list) else f"({inside})"
    return f"{value + 0.0:.6g}" if isinstance(value, float) else repr(value)[:300]
