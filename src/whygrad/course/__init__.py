"""This package holds the course of Jupyter lessons. They call `begin`, `check` and `use`, and the figures in `draw`.

A learner writes functions, each of which is graded against whygrad's own, its *reference*. Most are *operations*,
which return their output and a `backward`.

- `exercise` says what an exercise is. `operations` holds the exercises that a learner writes in the file my_ops.py, and
  `practice` holds the ones that they write in the notebooks.
- `grader` grades one function. It runs test cases with `trial`, compares with `comparison`, guesses the mistake with
  `hints`, and words the result with `feedback`.
- `grades` grades a whole file, which `learner_file` reads.
- `notebooks` makes the learner's folder from the Markdown lessons, with the files that `data` generates.
- `draw` makes figures, out of `axes` and `svg`.
"""

import os
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import Operation, accumulating, name_of
from whygrad.course import draw
from whygrad.course.grader import Grade, grade
from whygrad.course.grades import Grades, grade_file
from whygrad.course.learner_file import LearnerError, read_functions
from whygrad.course.operations import OPERATIONS
from whygrad.course.practice import PRACTICE
from whygrad.messages import Message, in_context
from whygrad.notices import choose_language

__all__ = ["begin", "check", "draw", "use"]

LEARNER_FILE = Path("my_ops.py")  # in the notebook's folder
EXERCISES = OPERATIONS | PRACTICE


def begin(lang: str) -> None:
    """Set up a notebook: choose whygrad's language, silence two warnings, and make arrays print briefly."""
    os.environ["LANGUAGE"] = choose_language(lang)
    warnings.filterwarnings("ignore", "IProgress not found")  # tqdm says so when a library merely imports it.
    warnings.filterwarnings("ignore", "The model found no end")  # Lessons train poor models on purpose.
    np.set_printoptions(precision=3, suppress=True, linewidth=110, legacy="1.25")  # 0.5, not np.float64(0.5)


def check(*exercises: str | Operation) -> Grades:
    """Grade exercises, each given as a name in my_ops.py or as a function. With no arguments, grade the whole file."""
    language = choose_language()
    if not exercises:
        return grade_file(LEARNER_FILE, language)
    grades = [result for result, _ in _grade_each(exercises)]
    if not _needs_file(exercises):
        return Grades(in_context("title of an exercise's grade", "Check"), grades, language)
    # The whole file is graded for the progress bar. Anything that the learner's code prints is hidden this time, since
    # the requested exercises have just been run.
    with redirect_stdout(StringIO()):
        whole_file = grade_file(LEARNER_FILE, language)
    return Grades(LEARNER_FILE.name, grades, language, file_grades=whole_file.grades)


class Parts(dict[str, Operation]):
    """This dict holds those of the learner's functions that passed, to give to a model or a training run as `ops=`.

    Every exercise is also an attribute, as in `my.relu(z)`. The attribute is the learner's function if that is in the
    dict, and otherwise the reference.
    """

    def __getattr__(self, name: str) -> Operation:
        if name not in EXERCISES:
            raise AttributeError(name)
        exercise = EXERCISES[name]
        function = self.get(name, exercise.reference)
        return _standardise_backward(function) if exercise.kind == "operation" else function


def use(*exercises: str | Operation) -> Parts:
    """Return those of these exercises that are right, and print which are the learner's and which are borrowed."""
    language = choose_language()
    parts = Parts()
    graded = _grade_each(exercises)
    for result, function in graded:
        if function is not None and result.state == "right":
            parts[result.name] = function
    if parts:
        print(Message("Your own: {names}", names=", ".join(parts)).to(language))
    borrowed = [result.name for result, _ in graded if result.name not in parts]
    if borrowed:
        notice = Message("Borrowed from whygrad, until yours pass: {names}", names=", ".join(borrowed))
        print(notice.to(language))
    return parts


def _standardise_backward(function: Operation) -> Operation:
    """Wrap an operation so that a notebook can call its `backward` in the standard way, however it was written.

    A training run allows a learner's `backward` to change dy in place, and to return its parameters' gradients instead
    of adding them into the given arrays. So dy is copied, and `accumulating` adds any returned gradients.
    """

    def operation(*arguments: Any) -> tuple[Array, Backward]:
        y, backward = function(*arguments)

        def standard_backward(dy: Array, *dparameters: Array) -> Any:
            return accumulating(backward)(np.array(dy, float), *dparameters)

        return y, standard_backward

    return operation


def _needs_file(exercises: Sequence[str | Operation]) -> bool:
    return any(isinstance(exercise, str) for exercise in exercises)


def _grade_each(exercises: Sequence[str | Operation]) -> list[tuple[Grade, Operation | None]]:
    """Return each exercise's grade and its function. A name is looked up in my_ops.py, which may lack it."""
    language = choose_language()
    in_file = read_functions(LEARNER_FILE, language) if _needs_file(exercises) else {}
    graded = []
    for exercise in exercises:
        if isinstance(exercise, str):
            name = exercise
            function = in_file.get(name)
        else:
            name = name_of(exercise)
            function = exercise
        if name not in EXERCISES:
            raise LearnerError(Message("No exercise is named {name}.", name=name), language)
        graded.append((grade(function, EXERCISES[name]), function))
    return graded
