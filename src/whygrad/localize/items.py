"""This module defines the protected item: a part of a text that a translation must carry over, and not translate.

Numbers, URLs, format placeholders such as %s, and the terms of a user's glossary are protected items. The translation
model reads a stand-in for each, and the item is put back afterwards. `item_finder` finds most items in a source
text, and `ProtectedItem.find_in` finds an item again in a translation.
"""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import regex

from whygrad.localize import numerals
from whygrad.localize.numerals import Date, Span
from whygrad.localize.passages import Code

# These kinds are found by pattern, and a model's config lists the kinds that it needs protected. Here, "address" is a
# URL or an email address, "placeholder" is a program's format placeholder, such as %s, "code" is a path, an identifier
# or the like, and "foreign" is a word in another script than the source language's.
KINDS = ("address", "placeholder", "code", "date", "number", "symbol", "foreign")
# An item's role is the sort of word that a sentence needs in its place. It decides which stand-in the model reads.
ROLES = ("name", "number", "term", "day", "month")

# This is a letter or digit of a script that is written with spaces. (?V1) below enables the set difference, --.
_SPACED_LETTER_OR_DIGIT = r"[\p{L}\d--[\p{Han}\p{Hira}\p{Kana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_INSIDE_WORD = rf"(?<={_SPACED_LETTER_OR_DIGIT}){_SPACED_LETTER_OR_DIGIT}"
_INSIDE_NUMBER = r"(?<=\d)[.,]\d|(?<=\d[.,])\d"  # on either side of the point in 3.5
_NO_BOUNDARY = regex.compile(f"(?V1){_INSIDE_WORD}|{_INSIDE_NUMBER}")


@dataclass(frozen=True)
class ProtectedItem:
    """A protected item is hidden from the model, and put into the translation afterwards."""

    kind: str  # one of KINDS; "name"; "term", of a glossary; or "markup", of a document
    text: str  # as the source has it: 3万
    written: str  # as the translation is to have it: 30,000
    role: str = "name"  # one of ROLES
    # Whether the model is likely to translate the item correctly with no stand-in, as it does a small number like 3.
    familiar: bool = False
    value: Decimal | None = None  # set only for a plain number, with no sign or unit
    date: Date | None = None
    # Whether the item must keep its order among the others that have this flag, as %s and {} must: a program fills
    # those from left to right.
    in_order: bool = False
    # An item of the kind "markup" holds its inline markup here, such as an image. This is unrelated to the kind "code".
    code: Code | None = None

    def find_in(self, translation: str, language: str | None) -> Span | None:
        """Return where a translation has this item. A number or a date may be spelled in any usual way."""
        if self.date:
            return numerals.find_date(self.date, translation, language)
        if self.value is not None:
            span = numerals.find_number(self.value, translation, language)
            if span or self.familiar:  # Only an unfamiliar number is also sought below, as plain text.
                return span
        return find_word(self.written, translation, any_case=self.kind == "term")


class FoundItem(NamedTuple):
    """This is a protected item, with where it starts and stops in a text."""

    start: int
    stop: int
    item: ProtectedItem


def find_word(word: str, text: str, any_case: bool = False) -> Span | None:
    """Return where the text first has the word, other than as a part of a longer word or number."""
    # A few letters change their length in lower case, which would shift the span.
    if any_case and len(text.lower()) == len(text):
        word = word.lower()
        text = text.lower()
    if not word:
        return None
    start = text.find(word)
    while start >= 0:
        stop = start + len(word)
        if is_boundary(text, start) and is_boundary(text, stop):
            return start, stop
        start = text.find(word, start + 1)
    return None


def is_boundary(text: str, offset: int) -> bool:
    """Tell whether a word may start or stop here. In a script that has no spaces, that is true of every offset."""
    return not _NO_BOUNDARY.match(text, offset)
