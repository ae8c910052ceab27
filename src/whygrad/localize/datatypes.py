"""This module defines the types that a text passes through on its way to a translation, in that order.

A line is cut into `Segment`s, which its `Layout` holds. The model sees a `Placeholder` in the place of each protected
item, such as a number. Each translation of a segment is a `SegmentCandidate`, and a `TextCandidate` joins one such
candidate for each of the text's segments.

A protected item is a part of the source that is carried over, and not translated. In a "masked" text, one private-use
character, its mask, stands for each. An inline code is a piece of markup in a sentence, such as <b>. The translation
memory holds a user's approved translations, which are reused without the model.

    source          Open a.txt now
    masked          Open □ now           (□ is the mask of the item a.txt)
    model's input   Open ⟦name1⟧ now     (⟦name1⟧ is its placeholder)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from whygrad.decoding.beam_search import Hypothesis
from whygrad.localize.items import ProtectedItem
from whygrad.localize.masks import fill_masks, remove_spaces_beside_masks
from whygrad.localize.numerals import Span
from whygrad.localize.passages import Code, text_of
from whygrad.text.spelling import Accelerator

Part = str | Code | ProtectedItem  # a piece of a translation that is still being put together
# A hypothesis is one output of beam search. This empty one marks a candidate that the model did not write.
NO_HYPOTHESIS = Hypothesis(ids=[], log_probability=0.0, score=0.0)


class SearchSettings(NamedTuple):
    """These settings are for beam search. `n_best` is the number of candidates to return."""

    n_best: int
    beam: int
    length_penalty: float
    batch: int | None  # the most sentences at a time, if the user has set a limit


class PlacedCode(NamedTuple):
    """This is an inline code, such as <b>, with its offset in a masked text."""

    offset: int
    code: Code


@dataclass
class Segment:
    """A segment is a sentence, or something that stands between sentences, such as a bullet."""

    text: str  # masked
    items: tuple[ProtectedItem, ...] = ()  # one for each mask
    tag: str = ""  # the token that tells a multilingual model which language to write
    is_translatable: bool = True  # Whether it has any word of the source language.
    # This is the white space before the segment. None means whatever the target language puts between sentences: a
    # space, or nothing.
    space_before: str | None = None
    codes: list[PlacedCode] = field(default_factory=list)
    may_be_label: bool = False  # Whether it may be a heading or a button, which must not gain a full stop.

    @property
    def original(self) -> str:
        """This is the text with its items in their places."""
        return fill_masks(self.text, [item.text for item in self.items])

    @property
    def key(self) -> tuple[str, tuple[ProtectedItem, ...], str]:
        """Segments with the same key look the same to the model, so only one of them need be decoded."""
        return self.text, self.items, self.tag

    def with_placeholders(self, placeholders: Sequence["Placeholder"]) -> str:
        """Return the text as the model is to read it."""
        if not placeholders:
            return self.tag + self.text
        shown = [placeholder.shown for placeholder in placeholders]
        return self.tag + fill_masks(remove_spaces_beside_masks(self.text), shown)


class Layout(NamedTuple):
    """A layout is one line or passage as its segments, and what is needed to put it together again."""

    segments: list[Segment]
    trailing_space: str = ""  # the white space after the last segment
    accelerator: Accelerator | None = None  # a menu's shortcut key, as in "&Open"
    # A line that the translation memory holds has no segments, and only this.
    approved_translation: str | None = None


class Placeholder(NamedTuple):
    """A placeholder is what the model reads in the place of one protected item."""

    shown: str  # what the model reads: ⟦name1⟧, or a common word such as 汤姆
    expected: str  # one way in which the model may write that: ⟦name1⟧, or Tom
    find_in: Callable[[str], Span | None]  # This finds it in a translation, however it is written.
    is_itself: bool = False  # Whether the model is shown the item itself, and no stand-in.


@dataclass
class SegmentCandidate:
    """This is one translation of one segment."""

    segment: Segment
    text: str  # masked, with the segment's own masks
    written: Sequence[str] = ()  # the final text that takes each mask's place
    placeholders: Sequence[Placeholder] = ()
    hypothesis: Hypothesis = NO_HYPOTHESIS
    # The next four fields say what the model got wrong. A faulty `text` is later repaired, and these stay as they were,
    # so the offsets in `strays` are those of the unrepaired text.
    looped: bool = False  # It ran into the length limit, with no end token.
    missing: Sequence[int] = ()  # the indices of the items that it left out
    strays: Sequence[Span] = ()  # where it wrote placeholders and numbers that the source lacks
    misplaced: Sequence[int] = ()  # the indices of the items that it put out of order
    # `restore.py` fills this in: the text, with items and inline codes in their places.
    parts: Sequence[Part] = ()

    @property
    def is_decoded(self) -> bool:
        """This tells whether the model wrote it. If not, it was copied, or taken from the translation memory."""
        return self.hypothesis is not NO_HYPOTHESIS

    @property
    def fault_count(self) -> int:
        """This counts the missing items and the strays, and one more if any items are out of order."""
        return len(self.missing) + len(self.strays) + bool(self.misplaced)

    @property
    def model_input(self) -> str:
        """This is the segment as the model read it, with placeholders."""
        return self.segment.with_placeholders(self.placeholders)

    @property
    def model_output(self) -> str:
        """This is the translation, after any repair, with placeholders in the place of its masks."""
        return fill_masks(self.text, self.written_placeholders)

    @property
    def written_placeholders(self) -> list[str]:
        """This lists each item's text in `model_output`: its placeholder, or its final text if it had no stand-in."""
        pairs = zip(self.placeholders, self.written, strict=True)
        return [written if placeholder.is_itself else placeholder.expected for placeholder, written in pairs]

    def protect_reference(self, reference: str, language: str | None) -> str:
        """Return a reference translation of the segment as the model would have to write it, with placeholders.

        The tools that explain a translation use this, to score a user's own translation under the model.
        """
        for item, placeholder in zip(self.segment.items, self.placeholders, strict=True):
            span = None if placeholder.is_itself else item.find_in(reference, language)
            if span:
                start, stop = span
                reference = reference[:start] + placeholder.expected + reference[stop:]
        return reference


class TextCandidate(NamedTuple):
    """This is one translation of a whole text or passage."""

    parts: list[str | Code]
    segment_candidates: list[SegmentCandidate]  # the one chosen for each segment

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def decoded(self) -> list[SegmentCandidate]:
        """This lists the translations of those segments that the model translated."""
        return [candidate for candidate in self.segment_candidates if candidate.is_decoded]
