"""This module gives a Python program the notes on what was guessed or left out in reading a table.

A command prints such notes. In Python they become warnings, and name arguments where the command names flags.
"""

import inspect
import re
import traceback
import warnings
from collections.abc import Iterable

from whygrad.messages import Message, Option, for_python

# A flag such as --no-header, unless it is part of a quoted cell or of a path.
FLAG = re.compile(r"""(?<![\w/'"-]) --[a-z][a-z0-9-]+ (?![\w/])""", re.VERBOSE)


def word_note_for_python(note: str) -> str:
    """Return a note with each flag spelled as an argument: `header=False` for --no-header."""
    if isinstance(note, Message):
        return for_python(note)
    # model.json keeps only a note's English, so the flags of a stored note have to be found in its text.
    return FLAG.sub(lambda match: Option(match[0]).as_argument(), note)


def warn_of_notes(notes: Iterable[Message]) -> None:
    """Issue each note as a warning that points at the user's line of code.

    Python shows a warning only once for each line of code. If every warning pointed at this file, the same note from a
    later call would be hidden.
    """
    for note in notes:
        warnings.warn(for_python(note), stacklevel=_find_user_stack_level())


def _find_user_stack_level() -> int:
    """Return the `stacklevel` with which a warning from our caller points at the nearest frame outside whygrad."""
    for level, (frame, _) in enumerate(traceback.walk_stack(inspect.currentframe())):
        if not frame.f_globals.get("__name__", "").startswith("whygrad."):
            return level
    return 1
