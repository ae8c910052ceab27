"""This module defines the blocks that a report is made of, such as that of `whygrad explain` or `doctor`.

Wherever a block holds text, that may be a `Message`, which is worded in the report's language when it is drawn, or a
plain string, such as a name or a user's own text, which is shown as it is. In a paragraph, backticks mark code.

`terminal.py` draws every kind of block as text, and `page.py` as HTML. `Values`, the block for an array of a model,
is defined in `values.py`.
"""

import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from whygrad.insight.render.values import Values as Values
from whygrad.ops.terms.formula import Formula

Point = tuple[float, float]  # on a learning curve: how far training had come, and the loss there


@dataclass
class Section:
    """A heading with blocks under it."""

    title: str
    blocks: Sequence["Block"]
    folded: bool = False  # whether a page hides the blocks until the heading is clicked
    anchor: str = ""  # the section's id. On a page, a paragraph that has this text in backticks links here.


@dataclass
class Paragraph:
    """Prose. On a page, its tone sets its colour."""

    text: str
    tone: Literal["", "good", "bad", "aside"] = ""


@dataclass
class Command:
    """A line to paste into a shell."""

    text: str


@dataclass
class Table:
    """Rows of text and numbers under a header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | float]]


@dataclass
class Tokens:
    """A labelled row of tokens, each with its text (its "piece") and its id."""

    label: str
    pieces: Sequence[str]
    ids: Sequence[int]


@dataclass
class Equations:
    """Named formulas. Each is shown in symbols, then in numbers, then as its result."""

    lines: Sequence[Formula]
    digits: int = 4  # the number of significant digits
    sign: str = "="  # what follows each formula's name: "=" or "+="


@dataclass
class Curves:
    """Losses as training went on."""

    x_label: str  # what the first number of a point counts, such as steps
    lines: Sequence[tuple[str, Sequence[Point]]]  # each curve's label and its points


Block = Section | Paragraph | Command | Table | Tokens | Equations | Values | Curves


def command_line(*arguments: object) -> str:
    """Write a whygrad command with these arguments, quoted for this system's shell."""
    parts = ["whygrad", *map(str, arguments)]
    if os.name == "nt":
        return subprocess.list2cmdline(parts)
    return shlex.join(parts)
