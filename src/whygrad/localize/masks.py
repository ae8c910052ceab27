"""This module works with masked text, in which one character stands for each protected item.

A protected item is something that must survive translation, such as a number or a URL. The mask of a sentence's
item number n is the private-use character `mask(n)`. As it is one character, no search or cut can land inside an item.
"""

from collections.abc import Sequence

import regex

from whygrad.localize.numerals import Span
from whygrad.text.tokenizers import UNSPACED

FIRST_MASK = 0xF0000  # Unicode leaves this plane for private use.
LAST_MASK = 0xFFFFD
MASKS = f"{chr(FIRST_MASK)}-{chr(LAST_MASK)}"  # for use inside a character class
MASK = regex.compile(f"[{MASKS}]")
MAX_ITEMS_PER_SEGMENT = 8  # A sentence with more is cut at its clauses, and translated in parts.

# UNSPACED holds the characters of the scripts that are written without spaces, such as Chinese and Thai.
_SPACED_WORD = rf"[\w--[{UNSPACED}]]+(?:['’]\p{{Ll}}+)?"  # cat, don't
_WORD_OR_CHARACTER = regex.compile(rf"(?V1){_SPACED_WORD}|(?!\s)\X")
_SPACE_BESIDE_MASK = regex.compile(f"(?<=[{UNSPACED}]) (?=[{MASKS}])|(?<=[{MASKS}]) (?=[{UNSPACED}])")


def mask(number: int) -> str:
    """Return the character that stands for the item with this index in its sentence."""
    return chr(FIRST_MASK + number)


def fill_masks(text: str, words: Sequence[str]) -> str:
    """Put `words[n]` in the place of `mask(n)`, for each n."""
    if not words:
        return text
    return text.translate(dict(enumerate(words, FIRST_MASK)))


def remove_spaces_beside_masks(text: str) -> str:
    """Remove any space between a mask and Chinese text, as writers differ on whether to put one round a number."""
    return _SPACE_BESIDE_MASK.sub("", text)


def word_spans(text: str) -> list[Span]:
    """Return the spans of a text's words, masks and punctuation. In a script with no spaces, each character is one."""
    return [match.span() for match in _WORD_OR_CHARACTER.finditer(text)]
