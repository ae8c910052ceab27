"""This module turns a run of a document's text and inline markup into a passage for the translator.

A *passage* is a list of strings and `Code`s. The translator rewrites the strings, and moves each code to its new place.

A format cuts a paragraph into *spans*, each of which is some words or one piece of markup. A list of them is a *run*.
`make_slot` pairs up the run's tags, sets aside the markup and space at its two ends, and makes a passage of the rest,
in which each piece of markup is a `Code`. A code's `origin` is its span, from which the markup is written back.

    <p> <b>Click <a href="x">here</a></b> </p>     gives the passage     "Click ", <a href="x">, "here", </a>
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from whygrad.localize.passages import Code, Passage
from whygrad.text.tokenizers import UNSPACED

# What a span is to its sentence:
#   text          words, or the space between them
#   open, close   markup round some words, as <b> and </b> are
#   whole         markup that stands for a word, as an image does
#   gap           markup that has no meaning in the sentence, as a comment has none
#   break         a gap that also separates two words, as <br> and &nbsp; do
Role = Literal["text", "open", "close", "whole", "gap", "break"]

BLANKS = " \t\n\r\f"
MAX_CODE_CHARACTERS_SHOWN = 60
# UNSPACED holds the characters of the scripts that are written without spaces, such as Chinese. This matches
# the line break in "你\n  好", with its indent.
LINE_WRAP_IN_UNSPACED_TEXT = re.compile(f"(?<=[{UNSPACED}])[ \t]*+\n[ \t]*+(?=[{UNSPACED}])")


class Span(NamedTuple):
    """Some words, or one piece of markup, from `start` to `stop` in the document's text."""

    role: Role
    start: int
    stop: int
    value: str = ""  # a text's decoded words, or the markup's name, by which a close finds its open
    spelling: str | None = None  # if set, the text to write for this markup in the place of its original text

    @property
    def is_blank(self) -> bool:
        return self.role == "text" and not self.value.strip(BLANKS)

    @property
    def has_letters(self) -> bool:
        return self.role == "text" and any(map(str.isalpha, self.value))


class Slot(NamedTuple):
    """A passage and its place in the document. `before` and `after` are codes that the translator does not see."""

    start: int
    stop: int
    before: Passage
    passage: Passage
    after: Passage

    def surround(self, translation: Passage) -> Passage:
        """Return all that is to be written in the slot. An empty translation leaves the passage as it was.

        A document calls this as it writes each translation, to put back the markup that was set aside at the two ends.
        """
        trimmed = _trim_spaces(merge_texts(translation))
        return merge_texts([*self.before, *(trimmed or self.passage), *self.after])


def text_spans(start: int, raw: str, decode: Callable[[str], str]) -> Iterator[Span]:
    """Yield the spans of a text that has no markup. `decode` undoes the format's escapes, such as &amp;.

    The space at each end is a span of its own, so that it can stay as it is written.
    """
    words = raw.strip(BLANKS)
    words_start = len(raw) - len(raw.lstrip(BLANKS))
    words_stop = words_start + len(words)
    for part in (raw[:words_start], words, raw[words_stop:]):
        if part:
            yield Span("text", start, start + len(part), decode(part))
            start += len(part)


def unwrap_lines(text: str) -> str:
    """Put a text on one line with single spaces. A line break within Chinese or Japanese leaves no space."""
    return re.sub(f"[{BLANKS}]+", " ", LINE_WRAP_IN_UNSPACED_TEXT.sub("", text))


def merge_texts(parts: Iterable[str | Code]) -> list[str | Code]:
    """Join the neighbouring texts of a passage, and drop the empty ones."""
    merged: list[str | Code] = []
    for is_text, group in groupby(filter(None, parts), lambda part: isinstance(part, str)):
        if is_text:
            merged.append("".join(map(str, group)))
        else:
            merged += group
    return merged


def make_slot(run: list[Span], document_text: str) -> Slot:
    """Make the passage of a run, and return it with its place in the document."""
    spans, close_of = _pair_tags(_widen_breaks(run))
    start, stop = _find_core(spans, close_of)
    passage: list[str | Code] = []
    for span in spans[start:stop]:
        if span.role == "text":
            passage.append(span.value)
            continue
        if span.role == "break":
            passage.append(" ")  # The translator must see two words. `_trim_spaces` removes this space later.
        passage.append(_make_code(span, document_text))
    before = [_make_code(span, document_text) for span in spans[:start]]
    after = [_make_code(span, document_text) for span in spans[stop:]]
    return Slot(run[0].start, run[-1].stop, before, merge_texts(passage), after)


def _find_core(spans: list[Span], close_of: dict[int, int]) -> tuple[int, int]:
    """Return a run's start and stop after stripping space, gaps and enclosing pairs of tags from its two ends."""
    first = 0
    last = len(spans) - 1
    while first <= last:
        if _is_padding(spans[first]):
            first += 1
        elif _is_padding(spans[last]):
            last -= 1
        elif close_of.get(first) == last:  # One pair of tags encloses all the rest.
            first += 1
            last -= 1
        else:
            break
    return first, last + 1


def _is_padding(span: Span) -> bool:
    return span.is_blank or span.role in ("gap", "break")


def _make_code(span: Span, document_text: str) -> Code:
    """Make the code that stands for a span. Space at a run's end becomes a gap and stays as it was."""
    if span.role == "text" or span.role == "break" or span.role == "gap":
        return Code("gap", text="", origin=span)
    shown_stop = min(span.stop, span.start + MAX_CODE_CHARACTERS_SHOWN)
    shown = unwrap_lines(document_text[span.start : shown_stop])
    if shown_stop < span.stop:
        shown += "…"
    return Code(span.role, text=shown, origin=span)


def _trim_spaces(parts: Passage) -> Passage:
    """Strip the space at a translation's two ends and beside each break, where the source's own space is kept."""
    trimmed = []
    for position, part in enumerate(parts):
        if isinstance(part, str):
            if position == 0 or _is_break(parts[position - 1]):
                part = part.lstrip(BLANKS)
            if position == len(parts) - 1 or _is_break(parts[position + 1]):
                part = part.rstrip(BLANKS)
        trimmed.append(part)
    return merge_texts(trimmed)


def _is_break(part: str | Code) -> bool:
    """Tell whether a part is a break. A `Code` has no such role, and says "gap", so its span is asked."""
    return isinstance(part, Code) and part.origin.role == "break"


def _widen_breaks(run: list[Span]) -> list[Span]:
    """Make each break take in the space on both sides of it."""
    spans: list[Span] = []
    for span in run:
        if spans and spans[-1].role == "break" and span.is_blank:
            spans[-1] = spans[-1]._replace(stop=span.stop)
        elif spans and spans[-1].is_blank and span.role == "break":
            spans[-1] = span._replace(start=spans[-1].start)
        else:
            spans.append(span)
    return spans


def _pair_tags(run: list[Span]) -> tuple[list[Span], dict[int, int]]:
    """Return the run with its tags properly nested, and the position of each open's close.

    A tag that is alone, or that overlaps another pair, becomes a gap. So does a pair round nothing, such as an icon.
    """
    spans: list[Span] = []
    close_of: dict[int, int] = {}
    open_positions: list[int] = []  # a stack
    open_counts: Counter[str] = Counter()  # of the names on that stack

    def pop_open(name: str) -> int:
        """Pop the stack down to the latest open with this name, and return its position."""
        while True:
            position = open_positions.pop()
            open_counts[spans[position].value] -= 1
            if spans[position].value == name:
                return position

    for span in run:
        if span.role == "open":
            open_positions.append(len(spans))
            open_counts[span.value] += 1
        elif span.role == "close" and open_counts[span.value]:
            opened_at = pop_open(span.value)
            if opened_at == len(spans) - 1:  # The pair is empty, so its two tags become one gap.
                span = Span("gap", spans.pop().start, span.stop)
            else:
                close_of[opened_at] = len(spans)
        spans.append(span)

    paired = {*close_of, *close_of.values()}
    for position, span in enumerate(spans):
        if span.role in ("open", "close") and position not in paired:
            spans[position] = span._replace(role="gap")
    return spans, close_of
