"""This module defines `Document`, the base class of the file formats that can be translated, such as HTML and PO.

A format cuts each paragraph into a *run*: a list of *spans*, each of which is some words or one piece of markup. A run
becomes a *passage*, which is what the translator gets: a list of strings and *codes*, which stand for the markup.

A document is never serialised again. Each passage has a *slot*, which is its place in the text, and a *writer*,
which puts a translation into the format's syntax. Only the slots whose translations differ from their passages are
written anew.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from whygrad.files.archives import File
from whygrad.files.text import BYTE_ORDER_MARK
from whygrad.localize.documents.source import Edit, SourceText
from whygrad.localize.documents.spans import Slot, Span, make_slot, merge_texts, text_spans, unwrap_lines
from whygrad.localize.passages import Code, Passage
from whygrad.messages import Message

# This gives the markup that a code stands for.
CodeSpeller = Callable[[Code], str]
# This writes a translated passage in its format's syntax, and asks the speller for each code's markup.
PassageWriter = Callable[[Passage, CodeSpeller], str]


class WritableSlot(NamedTuple):
    """A passage's place, with the function that writes a translation for that place."""

    slot: Slot
    write: PassageWriter


class Document:
    """A file to translate. `passages` are its texts, and `fill` returns the file with their translations.

    A format implements `_find_passages`, and calls `add_run` for each paragraph that it finds.
    """

    has_character_references = False  # whether the format can write &#20320; for what its encoding lacks

    def __init__(self, file: File, target_language: str | None = None) -> None:
        self.passages: list[Passage] = []
        self.notes = file.notes  # for the user; `fill` may add some
        # These are the source and target languages that the file itself declares, if any.
        self.languages: tuple[str | None, str | None] = (None, None)
        self.target_language = target_language  # the language that the translations will be in
        self._slots: list[WritableSlot] = []
        self._read_declarations(file)
        self.source = SourceText(file)
        self._find_passages()
        # A slot comes before any that lie inside it.
        self._slots.sort(key=lambda writable: (writable.slot.start, -writable.slot.stop))
        # A format with no slots, such as PO, has put its passages straight into `self.passages`.
        self.passages += [writable.slot.passage for writable in self._slots]

    def fill(self, translations: Sequence[Passage]) -> bytes:
        """Return the file with these translations, one for each passage, in its own encoding if that can hold them."""
        text = self.source.apply(self._make_edits(translations))
        if self.has_character_references or self.source.can_encode(text):
            return (self.source.byte_order_mark + text).encode(self.source.codec, "xmlcharrefreplace")
        self._note_change_to_utf8()
        # Without a byte order mark, Windows would assume its own code page, and not UTF-8.
        return (BYTE_ORDER_MARK + text).encode(errors="replace")

    def add_run(self, run: list[Span], write: PassageWriter) -> None:
        """Make a passage of a run of text and inline markup, if it has any words."""
        if any(span.has_letters for span in run):
            self._slots.append(WritableSlot(make_slot(run, self.source.text), write))

    def _read_declarations(self, file: File) -> None:
        """Read what the file says of itself, such as its encoding. This comes before its text is decoded."""

    def _find_passages(self) -> None:
        """Parse `self.source.text`, and add its passages."""
        raise NotImplementedError

    def _make_edits(self, translations: Sequence[Passage]) -> Iterable[Edit]:
        splicer = Splicer(self.source.text, self._slots, translations)
        return splicer.edits_within(0, len(self.source.text))

    def _note_change_to_utf8(self) -> None:
        self.notes.append(
            Message(
                "The translation of {name} is in UTF-8, not in {encoding}.",
                name=self.source.name,
                encoding=self.source.codec,
            )
        )


class Splicer:
    """This class puts translations into their slots.

    One slot may lie inside a code of another, as an image's alt text does. The inner slot is filled when that code is
    written: `edits_within`, `_spell` and `translated_text` call each other, on ever smaller stretches of the text.
    """

    def __init__(self, text: str, slots: list[WritableSlot], translations: Sequence[Passage]) -> None:
        self.text = text
        self.changed = [
            (slot, write, translation)
            for (slot, write), translation in zip(slots, translations, strict=True)
            if merge_texts(translation) != slot.passage
        ]
        self.starts = [slot.start for slot, _, _ in self.changed]

    def edits_within(self, start: int, stop: int) -> Iterator[Edit]:
        """Yield an edit for each outermost changed slot that lies between two offsets."""
        position = start
        for index in range(bisect_left(self.starts, start), bisect_left(self.starts, stop)):
            slot, write, translation = self.changed[index]
            if position <= slot.start and slot.stop <= stop:
                yield Edit(slot.start, slot.stop, write(slot.surround(translation), self._spell))
                position = slot.stop

    def translated_text(self, start: int, stop: int) -> str:
        """Return the text between two offsets, with the translations that lie there."""
        parts = []
        position = start
        for edit in self.edits_within(start, stop):
            parts += [self.text[position : edit.start], edit.text]
            position = edit.stop
        parts.append(self.text[position:stop])
        return "".join(parts)

    def _spell(self, code: Code) -> str:
        """Return a code's markup: its span's text with any translations in it, unless a `spelling` overrides that."""
        span: Span = code.origin
        return span.spelling or self.translated_text(span.start, span.stop)


def escaping_writer(escape: Callable[[str], str]) -> PassageWriter:
    """Make the writer for a format in which text needs no more than to be escaped."""

    def write(parts: Passage, spell: CodeSpeller) -> str:
        return "".join(escape(part) if isinstance(part, str) else spell(part) for part in parts)

    return write


class PlainTextDocument(Document):
    """Plain text with a passage on each line. Only the web server uses this; `whygrad translate` streams such files."""

    def _find_passages(self) -> None:
        write = escaping_writer(unwrap_lines)
        for line in re.finditer(".+", self.source.text):
            spans = text_spans(line.start(), line[0], decode=str)  # Plain text has no escapes to decode.
            self.add_run(list(spans), write)
