"""A run of text and inline markup → a passage, and its translation → the parts to write in its place."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from whygrad.localize.passages import Code, Passage
from whygrad.text.tokenizers import UNSPACED

# Those of a Code; words; and a "break", which is a gap that also parts two words, as <br> and &nbsp; do.
Role = Literal["open", "close", "whole", "gap", "break", "text"]

BLANK = " \t\n\r\f"
LONGEST_SHOWN = 60  # characters of a code
_WRAPPED = re.compile(f"(?<=[{UNSPACED}])[ \t]*+\n[ \t]*+(?=[{UNSPACED}])")


class Piece(NamedTuple):
    role: Role
    start: int
    stop: int
    value: str = ""  # a text's words, or the name by which a close finds its open
    spelling: str | None = None  # for a code that is not written back as it stands

    @property
    def is_blank(self) -> bool:
        return self.role == "text" and not self.value.strip(BLANK)

    @property
    def has_letters(self) -> bool:
        return self.role == "text" and any(map(str.isalpha, self.value))


class Slot(NamedTuple):
    """A passage's place. Markup and space that only stand round it are kept from the translator."""

    start: int
    stop: int
    before: Passage
    passage: Passage
    after: Passage

    def holding(self, translation: Passage) -> Passage:
        parts = merged(translation)
        for i, part in enumerate(parts):
            if isinstance(part, str):
                part = part.lstrip(BLANK) if i == 0 or _is_break(parts[i - 1]) else part
                parts[i] = part.rstrip(BLANK) if i == len(parts) - 1 or _is_break(parts[i + 1]) else part
        return merged([*self.before, *(merged(parts) or self.passage), *self.after])


def text_pieces(start: int, raw: str, decode: Callable[[str], str]) -> Iterator[Piece]:
    """The space at each end is a piece of its own, so that it can stay as it is written."""
    core = raw.strip(BLANK)
    lead = len(raw) - len(raw.lstrip(BLANK))
    for part in raw[:lead], core, raw[lead + len(core) :]:
        if part:
            yield Piece("text", start, start := start + len(part), decode(part))


def unwrapped(text: str) -> str:
    """On one line. Chinese and Japanese are wrapped where there is no space."""
    return re.sub(f"[{BLANK}]+", " ", _WRAPPED.sub("", text))


def merged(parts: Iterable[str | Code]) -> list[str | Code]:
    """With neighbouring texts joined, and no empty one."""
    result: list[str | Code] = []
    for is_text, group in groupby(filter(None, parts), lambda part: isinstance(part, str)):
        alike = list(group)
        result += ["".join(map(str, alike))] if is_text else alike
    return result


def slot_of(run: list[Piece], text: str) -> Slot:
    pieces, partners = _paired(_with_wide_breaks(run))
    first, last = 0, len(pieces) - 1
    while first <= last:
        if pieces[first].is_blank or pieces[first].role in ("gap", "break"):
            first += 1
        elif pieces[last].is_blank or pieces[last].role in ("gap", "break"):
            last -= 1
        elif partners.get(first) == last:
            first, last = first + 1, last - 1
        else:
            break

    def code(piece: Piece) -> Code:
        if piece.role == "text" or piece.role == "break" or piece.role == "gap":
            return Code("gap", "", piece)
        shown = unwrapped(text[piece.start : min(piece.stop, piece.start + LONGEST_SHOWN)])
        return Code(piece.role, shown + "…" * (piece.stop - piece.start > LONGEST_SHOWN), piece)

    passage: list[str | Code] = []
    for piece in pieces[first : last + 1]:
        passage += [piece.value] if piece.role == "text" else [" " * (piece.role == "break"), code(piece)]
    before, after = [*map(code, pieces[:first])], [*map(code, pieces[last + 1 :])]
    return Slot(run[0].start, run[-1].stop, before, merged(passage), after)


def _is_break(part: str | Code) -> bool:
    return isinstance(part, Code) and part.origin.role == "break"


def _with_wide_breaks(run: list[Piece]) -> list[Piece]:
    """A break takes in the space on both sides of it."""
    pieces: list[Piece] = []
    for piece in run:
        if pieces and piece.is_blank and pieces[-1].role == "break":
            piece = pieces.pop()._replace(stop=piece.stop)
        elif pieces and piece.role == "break" and pieces[-1].is_blank:
            piece = piece._replace(start=pieces.pop().start)
        pieces.append(piece)
    return pieces


def _paired(run: list[Piece]) -> tuple[list[Piece], dict[int, int]]:
    """And the place of each open's close. A tag that is alone, or overlaps another pair, is only a gap."""
    pieces: list[Piece] = []
    partners: dict[int, int] = {}
    opened: list[int] = []
    names: Counter[str] = Counter()
    for piece in run:
        if piece.role == "open":
            opened.append(len(pieces))
            names[piece.value] += 1
        elif piece.role == "close" and names[piece.value]:
            while pieces[start := opened.pop()].value != piece.value:
                names[pieces[start].value] -= 1
            names[piece.value] -= 1
            if start == len(pieces) - 1:  # round nothing, as an anchor or an icon is
                piece = Piece("gap", pieces.pop().start, piece.stop)
            else:
                partners[start] = len(pieces)
        pieces.append(piece)
    matched = {*partners, *partners.values()}
    return [
        piece._replace(role="gap") if piece.role in ("open", "close") and i not in matched else piece
        for i, piece in enumerate(pieces)
    ], partners
