"""What all formats share. A document is never serialised again: translations are spliced into its own text."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence

from whygrad.files.archives import File
from whygrad.localize.documents.pieces import Piece, Slot, merged, slot_of, text_pieces, unwrapped
from whygrad.localize.documents.source import BOM, Edit, Source
from whygrad.localize.passages import Code, Passage

Spell = Callable[[Code], str]
Write = Callable[[Passage, Spell], str]  # a translation, in its format's syntax


class Document:
    """`passages` are to be translated, and `filled` gives the file with the translations in their places."""

    has_references = False  # such as &#20320;, for what its encoding lacks

    def __init__(self, file: File, target_language: str | None = None) -> None:
        self.passages: list[Passage] = []
        self.notes = file.notes  # for the user; `filled` may add some
        self.languages: tuple[str | None, str | None] = None, None  # source and target, as the file declares
        self.target_language = target_language
        self._slots: list[tuple[Slot, Write]] = []
        self._prepare(file)
        self.source = Source(file)
        self._read()
        self._slots.sort(key=lambda entry: (entry[0].start, -entry[0].stop))
        self.passages += [slot.passage for slot, _ in self._slots]

    def filled(self, translations: Sequence[Passage]) -> bytes:
        text = self.source.edited(self._edits(translations))
        if self.has_references or self.source.can_hold(text):
            return (self.source.mark + text).encode(self.source.codec, "xmlcharrefreplace")
        self._note_utf8()
        return (BOM + text).encode(errors="replace")  # Without the mark, Windows assumes its code page.

    def add(self, run: list[Piece], write: Write) -> None:
        """Make a passage of a run that has words."""
        if any(piece.has_letters for piece in run):
            self._slots.append((slot_of(run, self.source.text), write))

    def _prepare(self, file: File) -> None:
        """Settle the encoding, where the format has a way to declare it."""

    def _read(self) -> None:
        raise NotImplementedError

    def _edits(self, translations: Sequence[Passage]) -> Iterable[Edit]:
        return Changes(self.source.text, self._slots, translations).within(0, len(self.source.text))

    def _note_utf8(self) -> None:
        self.notes.append(f"The translation of {self.source.name} is in UTF-8, not in {self.source.codec}.")


class Changes:
    """The passages that a translator has changed. One may lie in a code of another, as an image's text does."""

    def __init__(self, text: str, slots: list[tuple[Slot, Write]], translations: Sequence[Passage]) -> None:
        self.text = text
        self.changed = [
            (slot, write, translation)
            for (slot, write), translation in zip(slots, translations, strict=True)
            if merged(translation) != slot.passage
        ]
        self.starts = [slot.start for slot, _, _ in self.changed]

    def within(self, start: int, stop: int) -> Iterator[Edit]:
        for i in range(bisect_left(self.starts, start), bisect_left(self.starts, stop)):
            slot, write, translation = self.changed[i]
            if start <= slot.start and slot.stop <= stop:
                yield Edit(slot.start, slot.stop, write(slot.holding(translation), self._spell))
                start = slot.stop

    def applied(self, start: int, stop: int) -> str:
        parts = []
        for edit in self.within(start, stop):
            parts += [self.text[start : edit.start], edit.text]
            start = edit.stop
        return "".join([*parts, self.text[start:stop]])

    def _spell(self, code: Code) -> str:
        return code.origin.spelling or self.applied(code.origin.start, code.origin.stop)


def escaping(escape: Callable[[str], str]) -> Write:
    """For a format in which text needs no more than to be escaped."""
    return lambda parts, spell: "".join(escape(p) if isinstance(p, str) else spell(p) for p in parts)


class Lines(Document):
    """Plain text, for a server that is sent it whole. The command streams it instead."""

    def _read(self) -> None:
        for line in re.finditer(".+", self.source.text):
            self.add(list(text_pieces(line.start(), line[0], str)), escaping(unwrapped))
