"""This module writes the folder that `whygrad course` gives a learner: notebooks, data, and my_ops.py to fill in.

Each notebook is made from a lesson in Markdown. There, a fenced block of Python is a cell to run, an image is the
figure that the cell above it draws, and an HTML `<details>` element is an exercise's answer, folded away.
"""

import json
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt

from whygrad.course import data
from whygrad.errors import InputError
from whygrad.files.writing import replacing
from whygrad.messages import Language, Message

START = "00-start.ipynb"  # the notebook that is made from the course's README

# A wheel carries the lessons. In a checkout they are among the docs.
_LESSONS_IN_CHECKOUT = Path(__file__).parents[3] / "docs" / "course"
_IS_CHECKOUT = (_LESSONS_IN_CHECKOUT / "zh" / "my_ops.py").exists()
LESSONS = _LESSONS_IN_CHECKOUT if _IS_CHECKOUT else Path(__file__).with_name("lessons")

FIGURE = re.compile(r"^!\[.*\]\((?P<path>.+)\)$", re.MULTILINE)  # ![A curve](../figures/en/01-rates.svg)
# It matches the lines from "<details>" to "</details>".
ANSWER = re.compile(r"^<details>.*?^</details>$", re.MULTILINE | re.DOTALL)
# It matches " · [English](../en/01-slopes.md)".
_LINK_TO_OTHER_LANGUAGE = re.compile(r" · \[[^\]]+\]\(\.\./(?:en|zh)/[^)]+\)")
_LINK_TO_LESSON = re.compile(r"\]\((?P<stem>\d\d-[\w-]+)\.md\)")  # ](02-a-neuron.md)
_LINK_OUT_OF_COURSE = re.compile(r"\[(?P<text>[^\[\]]+)\]\(\.\./[^)]+\)")  # [the manual](../../speed.md)


class Cell(NamedTuple):
    """This is one cell of a notebook."""

    kind: Literal["markdown", "code"]
    source: str


def lessons(language: Language) -> dict[str, Path]:
    """Return the lessons' Markdown files in order, by the names of their notebooks."""
    folder = LESSONS / language
    paths = {START: folder / "README.md"}
    for path in sorted(folder.glob("[0-9]*.md")):
        paths[f"{path.stem}.ipynb"] = path
    return paths


def split_into_cells(lesson: str) -> list[Cell]:
    """Cut a lesson's Markdown into cells.

    A block of Python is a cell to run, unless it is folded away in an answer or nested in a list. A heading starts a
    new cell of prose, and so does the end of an answer.
    """
    lines = lesson.splitlines()
    cells = []
    prose_start = 0  # the first line that is in no cell yet
    is_in_answer = False

    def add_prose_up_to(stop: int) -> None:
        cells.append(Cell("markdown", "\n".join(lines[prose_start:stop]).strip()))

    for token in MarkdownIt().parse(lesson):
        if not token.map:  # `map` is the range of lines that a token covers. A closing tag has none.
            continue
        first_line, stop_line = token.map
        if token.type == "heading_open":
            add_prose_up_to(first_line)
            prose_start = first_line
        elif token.type == "html_block":
            # An answer is open if this piece of HTML opens a <details> and does not close it.
            is_in_answer = token.content.rfind("<details") > token.content.rfind("</details")
            if not is_in_answer:
                add_prose_up_to(stop_line)
                prose_start = stop_line
        elif token.type == "fence" and token.info == "python" and not is_in_answer and token.level == 0:
            add_prose_up_to(first_line)
            cells.append(Cell("code", token.content.rstrip()))
            prose_start = stop_line
    add_prose_up_to(len(lines))
    return [cell for cell in cells if cell.source]


def make_notebook(lesson: Path, answers: bool = True) -> bytes:
    """Return a lesson as the JSON of a notebook that has not been run, with or without its answers."""
    cells: list[dict[str, object]] = []
    for kind, source in split_into_cells(lesson.read_text("utf-8")):
        if kind == "markdown":
            source = _adapt_prose(source, answers)
        if not source:
            continue
        cell: dict[str, object] = {
            "id": f"cell-{len(cells)}",
            "cell_type": kind,
            "metadata": {},
            "source": source.splitlines(keepends=True),
        }
        if kind == "code":
            cell |= {"execution_count": None, "outputs": []}
        cells.append(cell)
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells}
    return json.dumps(notebook, ensure_ascii=False, indent=1).encode()


def _adapt_prose(markdown: str, answers: bool) -> str:
    """Fit a lesson's prose to the learner's folder, which holds the notebooks and nothing else of the project."""
    if not answers:
        markdown = ANSWER.sub("", markdown)
    markdown = FIGURE.sub("", markdown)  # The notebook's own cells draw them.
    markdown = _LINK_TO_OTHER_LANGUAGE.sub("", markdown)
    markdown = markdown.replace("](README.md)", f"]({START})")
    markdown = _LINK_TO_LESSON.sub(r"](\g<stem>.ipynb)", markdown)
    markdown = _LINK_OUT_OF_COURSE.sub(r"\g<text>", markdown)
    return markdown.strip()


def write_course(folder: Path, language: Language, answers: bool = True) -> tuple[list[str], list[str]]:
    """Write the course's files, except for any that are there already, which may hold a learner's work.

    Return the names of those that were written, and of those that were kept.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(Message("{folder} is a file. Name a folder for the course.", folder=folder))
    generators: dict[str, Callable[[], bytes]] = {}
    for name, lesson in lessons(language).items():
        generators[name] = partial(make_notebook, lesson, answers)
    generators["my_ops.py"] = (LESSONS / language / "my_ops.py").read_bytes
    generators |= data.FILES

    kept = [name for name in generators if os.path.lexists(folder / name)]
    written = [name for name in generators if name not in kept]
    for name in written:
        with replacing(folder / name) as stream:
            stream.write(generators[name]())
    return written, kept
