"""A document's text, and the same bytes again with some stretches replaced."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.files.text import exact_text

BOM = "\ufeff"


class Edit(NamedTuple):
    start: int
    stop: int
    text: str


class Source:
    """`text` has no byte order mark, and LF ends its lines. Edits are given in those terms too."""

    def __init__(self, file: File) -> None:
        self.name = file.name
        exact, self.codec = exact_text(file)
        self.mark, self._exact = BOM * exact.startswith(BOM), exact.removeprefix(BOM)
        lines = re.split(r"(\r{0,2}\n)" if "\n" in exact else r"(\r)", self._exact)
        self.text, ends = "\n".join(lines[::2]), lines[1::2]
        self._newline = ends[0] if ends else "\n"
        self._breaks = [found.start() for found in re.finditer("\n", self.text)]
        self._shifts = [0, *accumulate(len(end) - 1 for end in ends)]

    def edited(self, edits: Iterable[Edit]) -> str:
        parts, done = [], 0
        for start, stop, text in sorted(edits, key=lambda edit: edit[:2]):
            parts += [self._exact[done : self._place(start)], text.replace("\n", self._newline)]
            done = self._place(stop)
        return "".join([*parts, self._exact[done:]])

    def can_hold(self, text: str) -> bool:
        return text.encode(self.codec, "replace").decode(self.codec) == text

    def at(self, offset: int) -> str:
        return f"{self.name}, line {bisect_left(self._breaks, offset) + 1}"

    def refusal(self, offset: int, reason: str) -> InputError:
        return InputError(f"{self.at(offset)}: {reason}")

    def _place(self, offset: int) -> int:
        return offset + self._shifts[bisect_left(self._breaks, offset)]
