"""This module grades the file of operations that a learner of the course writes, for `whygrad check` to report on.

An *operation* is a function that returns its output and a `backward`. The report says which are right, which are
wrong and why, and which *milestones* (such as "solve XOR") the right ones already reach. `grader.py` grades each
function.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from whygrad.backends.user_ops import UNRESERVED_NAMES, can_replace
from whygrad.core.operation import Operation
from whygrad.course.grader import Grade, State, grade, grade_by_finite_differences
from whygrad.course.learner_file import read_functions
from whygrad.course.operations import MILESTONES, OPERATIONS, OTHER_OPERATIONS
from whygrad.course.practice import PRACTICE
from whygrad.insight.render import read_asset
from whygrad.insight.render.blocks import Block, Paragraph, Section, Table
from whygrad.insight.render.page import Page
from whygrad.insight.render.report import Report
from whygrad.insight.render.terminal import render_text
from whygrad.messages import LIST_COMMA, SENTENCE_SPACE, Language, Message, in_context, join

# These are the exercises that a function in a file can be graded by: the operations that the lessons set, the other
# built-in ones, and `adam`, which is the one exercise of the notebooks (`PRACTICE`) that is a built-in operation too.
FILE_EXERCISES = OPERATIONS | OTHER_OPERATIONS | {"adam": PRACTICE["adam"]}


@dataclass(repr=False)
class Grades:
    """These are the grades of some functions. Print them, or let Jupyter show them."""

    title: str
    grades: Sequence[Grade]
    language: Language
    # The progress bar counts the learner's whole file, even if `grades` reports on only a few of its functions.
    file_grades: Sequence[Grade] = ()
    shows_milestones: bool = False

    def named(self, state: State) -> list[str]:
        """Return the names of the functions that are in this state."""
        return [result.name for result in self.grades if result.state == state]

    def as_dict(self) -> dict[str, Any]:
        """Return what `whygrad check --json` prints."""
        finished = self._finished_operations()
        return {
            "operations": {
                result.name: result.state for result in self.grades if result.state != "unchecked"
            },
            "unchecked": self.named("unchecked"),
            "right": len(finished),
            "total": len(OPERATIONS),
            # These are the milestones that have been reached: what the learner's operations can already do.
            "can": [milestone.goal.to("en") for milestone in MILESTONES if milestone.operations <= finished],
            "reasons": {
                result.name: render_text(result.feedback, self.language)
                for result in self.grades
                if result.feedback
            },
        }

    def __repr__(self) -> str:
        return repr(self._make_report())

    def _repr_html_(self) -> str:
        body = Page(self.language).html(self._make_report().blocks, level=3)
        return f'<style>{read_asset("report.css")}</style><div class="whygrad alone">{body}</div>'

    def _finished_operations(self) -> set[str]:
        """Return the names of the course's operations that are right in the learner's file."""
        return {result.name for result in self.file_grades if result.state == "right"} & OPERATIONS.keys()

    def _make_report(self) -> Report:
        """Give each function with feedback a section, and list the remaining functions on one line for each state."""
        blocks: list[Block] = []
        for state in get_args(State):
            names = [result.name for result in self.grades if result.state == state and not result.feedback]
            if names:
                blocks.append(Paragraph(_make_headline(state, names), "good" if state == "right" else ""))
        for result in self.grades:
            if result.feedback:
                blocks.append(Section(_make_headline(result.state, [result.name]), result.feedback))
        if self.shows_milestones:
            blocks += [Paragraph(self._describe_progress()), self._tabulate_milestones()]
        elif self.file_grades:
            blocks.append(Paragraph(self._describe_progress(), "aside"))
        return Report(self.title, blocks, self.language)

    def _describe_progress(self) -> Message:
        """Say how many of the course's operations are right, and which is the first that is not."""
        finished = self._finished_operations()
        remaining = [name for name in OPERATIONS if name not in finished]
        progress = Message(
            "{bar} {finished} of the course's {total} operations.",
            bar="■" * len(finished) + "□" * len(remaining),
            finished=len(finished),
            total=len(OPERATIONS),
        )
        if not remaining:
            return progress
        next_step = Message(
            "Next: `{name}`, in lesson {lesson}.", name=remaining[0], lesson=OPERATIONS[remaining[0]].lesson
        )
        return join([progress, next_step], SENTENCE_SPACE)

    def _tabulate_milestones(self) -> Table:
        """List, for each milestone, the operations that it still lacks."""
        finished = self._finished_operations()
        rows = []
        for milestone in MILESTONES:
            lacking = [name for name in OPERATIONS if name in milestone.operations - finished]
            rows.append([milestone.goal, ", ".join(lacking) if lacking else "✓"])
        header = [
            in_context("heading over the course's milestones", "To"),
            Message("you still need"),
        ]
        return Table(header, rows)


def _make_headline(state: State, names: Sequence[str]) -> Message:
    """Say that these functions are in this state."""
    listed = join(names, LIST_COMMA)
    if state == "right":
        return Message("✓ {names}: right", names=listed)
    if state == "wrong":
        return Message("✗ {names}: wrong", names=listed)
    if state == "missing":
        return Message("○ {names}: not written yet", names=listed)
    return Message("? {names}: not checked", names=listed)


def grade_file(path: Path, language: Language) -> Grades:
    """Grade the course's operations, whether the file has them or not, and then whatever else it defines."""
    functions = read_functions(path, language)
    names = dict.fromkeys([*OPERATIONS, *functions])
    grades = [_grade_function(name, functions.get(name)) for name in names]
    return Grades(path.name, grades, language, file_grades=grades, shows_milestones=True)


def _grade_function(name: str, function: Operation | None) -> Grade:
    """Compare a function with the built-in operation that it replaces, or else check only its derivative."""
    if function is not None and (name not in FILE_EXERCISES or _only_shares_name(name, function)):
        return grade_by_finite_differences(name, function)
    return grade(function, FILE_EXERCISES[name])


def _only_shares_name(name: str, function: Operation) -> bool:
    """Return whether a function has a built-in operation's name by chance, and is not meant to replace it.

    A user may reuse only the `UNRESERVED_NAMES`, such as `rotate`, for something else. They are taken to have done so
    if the function's signature does not fit the built-in one.
    """
    return name in UNRESERVED_NAMES and not can_replace(name, function)
