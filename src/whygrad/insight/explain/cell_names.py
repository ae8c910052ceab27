"""This module reads the name of a cell as a user types it after `whygrad explain --cell`, such as `logits[0,5]`.

A *trace* holds every named array (*stage* or parameter) of one forward and backward pass, and a *cell* is one number
in such an array.
"""

import difflib
import re
import unicodedata
from collections.abc import Callable

from whygrad.core.trace import Cell, Trace
from whygrad.errors import InputError
from whygrad.messages import Message, in_context, join

# It matches "logits", "logits[0,5]" and "∂L/∂logits[0,5]".
CELL_NAME = re.compile(
    r"""
    (?: [∂d] [lL] / [∂d] )?                             # a gradient's prefix, which is ignored
    (?P<name> [^\[\]]+ )
    (?: \[ (?P<indices> \d{1,9} (?: ,\d{1,9} )* ) \] )?
    """,
    re.VERBOSE,
)
MAX_QUOTED_CHARACTERS = 80  # of what the user typed, in an error


def read_cell(text: str, trace: Trace, shape_of: Callable[[str], tuple[int, ...]]) -> Cell:
    """Find the cell that `name[1,2]` means. A bare name means the whole stage, and gives a `Cell` with no indices.

    `shape_of(name)` is the shape that the user was shown. If its first axis has length 1, that index may be left out.
    """
    typed = _normalise(text).replace("][", ",")
    match = CELL_NAME.fullmatch(typed)
    if not match:
        raise InputError(
            Message(
                "{text!r} is not a cell. Write a name and its indices, such as losses[0].",
                text=text[:MAX_QUOTED_CHARACTERS],
            )
        )
    record = trace[_find_name(match["name"], trace)]
    shape = shape_of(record.name)
    if not match["indices"]:
        return record.cell(at=())

    indices = tuple(int(index) for index in match["indices"].split(","))
    if shape[:1] == (1,) and len(indices) == len(shape) - 1:
        indices = (0, *indices)
    if len(indices) != len(shape) or any(index >= size for index, size in zip(indices, shape, strict=True)):
        raise InputError(
            Message(
                "There is no cell {cell}: the shape is {shape}, and indices count from 0.",
                cell=typed[:MAX_QUOTED_CHARACTERS],
                shape=list(shape),
            )
        )
    # Some records have a batch axis of length 1 in front, which the user never sees or types.
    if record.hides_batch_axis:
        indices = (0, *indices)
    return record.cell(indices)


def _normalise(text: str) -> str:
    """Drop spaces, and turn full-width brackets and digits, as a Chinese keyboard types them, into ASCII."""
    return re.sub(r"\s", "", unicodedata.normalize("NFKC", text))


def _find_name(typed: str, trace: Trace) -> str:
    """Return the name in the trace that was meant, ignoring upper and lower case, or raise `InputError`."""
    if typed in trace:
        return typed
    for name in trace:
        if _normalise(name).lower() == typed.lower():
            return name
    # A translator with tied embeddings has one table for both languages, which is stored under the target's name.
    if typed == "source.table" and "target.table" in trace:
        return "target.table"

    typed = typed[:MAX_QUOTED_CHARACTERS]
    similar = difflib.get_close_matches(typed, trace, n=3, cutoff=0.4)
    if similar:
        names = join(similar, in_context("between names", " or "))
        hint = Message("Did you mean {names}?", names=names)
    else:
        hint = Message("Leave out {--cell} to see the names.")
    raise InputError(Message("Nothing here is named {name!r}. {hint}", name=typed, hint=hint))
