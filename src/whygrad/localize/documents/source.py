"""This module holds a document's text, and writes it back with some stretches replaced and all else unchanged.

The stretches are the translated paragraphs of an HTML page, a subtitle file or the like. The parsers of those formats
work on a normalised text, which has no byte order mark and whose lines end in LF. Their edits are given as offsets in
that text, and are mapped back onto the exact one, whatever its line ends are.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.files.text import BYTE_ORDER_MARK, read_exact_text
from whygrad.messages import Message


class Edit(NamedTuple):
    """A replacement for the normalised text from `start` to `stop`. If those are equal, it is an insertion."""

    start: int
    stop: int
    text: str


class SourceText:
    """This holds a document's normalised `text`, with what is needed to restore its bytes."""

    def __init__(self, file: File) -> None:
        self.name = file.name
        exact, self.codec = read_exact_text(file)
        self.byte_order_mark = BYTE_ORDER_MARK if exact.startswith(BYTE_ORDER_MARK) else ""
        self._exact = exact.removeprefix(BYTE_ORDER_MARK)

        # A lone CR ends a line only in a file that has no LF.
        # Otherwise a line ends in LF, CR LF, or the CR CR LF of a file that was converted twice.
        line_end_pattern = r"(\r{0,2}\n)" if "\n" in exact else r"(\r)"
        lines_and_ends = re.split(line_end_pattern, self._exact)  # a line, its end, a line, its end, …
        line_ends = lines_and_ends[1::2]
        self.text = "\n".join(lines_and_ends[::2])
        self._usual_line_end = line_ends[0] if line_ends else "\n"
        self._newline_offsets = [match.start() for match in re.finditer("\n", self.text)]
        # This has, for each line, how many more characters come before it in the exact text than in the normalised one.
        self._shifts = [0, *accumulate(len(line_end) - 1 for line_end in line_ends)]

    def apply(self, edits: Iterable[Edit]) -> str:
        """Return the exact text, without its byte order mark, with these edits made. They must not overlap."""
        parts = []
        position = 0
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.stop)):
            parts.append(self._exact[position : self._exact_offset(edit.start)])
            parts.append(edit.text.replace("\n", self._usual_line_end))
            position = self._exact_offset(edit.stop)
        parts.append(self._exact[position:])
        return "".join(parts)

    def can_encode(self, text: str) -> bool:
        """Tell whether the document's encoding has every character of a text."""
        return text.encode(self.codec, "replace").decode(self.codec) == text

    def message_at(self, offset: int, problem: Message) -> Message:
        """Put the file's name and the line of this offset before a message."""
        return Message(
            "{name}, line {line}: {problem}",
            name=self.name,
            line=self._line_index(offset) + 1,
            problem=problem,
        )

    def error_at(self, offset: int, problem: Message) -> InputError:
        return InputError(self.message_at(offset, problem))

    def _line_index(self, offset: int) -> int:
        return bisect_left(self._newline_offsets, offset)

    def _exact_offset(self, offset: int) -> int:
        return offset + self._shifts[self._line_index(offset)]


def line_starts(text: str) -> list[int]:
    """Return the offset at which each line of a text starts, and one more for a line after the last."""
    return [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
