"""This module splits a paragraph into sentences, and joins sentences again.

A translation model learns from single sentences, so longer text is translated a sentence at a time. The rules are the
same for every language, and need no data. UNSPACED holds the characters of scripts that have no spaces, like Chinese.
"""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise

import regex

from whygrad.text.tokenizers import UNSPACED

_CLOSING_MARKS = "”’」』）)»\"'"
# The look-behinds let a match start only at the first mark of a run such as "!!!". That avoids quadratic time.
_SENTENCE_ENDS = (
    r"[。！？；।؟]+[”’」』）)]*\s*",  # marks that need no space after them
    rf"(?<![!?])[!?]++(?=[{UNSPACED}])",  # ASCII marks in Chinese text
    rf"(?P<word>[\w.]{{0,12}}?)(?<![.!?…])[.!?…]++[{_CLOSING_MARKS}]*\s+",  # the last word, a mark and a space
)
_SENTENCE_END = re.compile("|".join(_SENTENCE_ENDS))
# A full stop after one of these seldom ends a sentence.
_ABBREVIATIONS = (
    r"\w",  # an initial
    r"\d{1,2}",  # an ordinal, as German writes it
    r"[^\W\d]+(\.\w+)+",  # e.g., U.S.
    "Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Nr|No|Fig|Mme|Hr|Fr|vs|ca|bzw|etc",
)
_ABBREVIATION = re.compile("|".join(_ABBREVIATIONS))
_CLAUSE_END = re.compile(r"[，、：]\s*|[,;:.!?]\s+")
_WORD_END = re.compile(r"\s+")
_ENDS_IN_UNSPACED_SCRIPT = regex.compile(f"[{UNSPACED}][”’]?$")


def split(line: str, fits: Callable[[str], bool]) -> list[str]:
    """Return a line's sentences. A sentence for which `fits` is false is cut at clauses, or failing that at words."""
    cuts = [match.end() for match in _SENTENCE_END.finditer(line) if _is_true_end(match)]
    sentences = []
    for start, stop in pairwise([0, *cuts, len(line)]):
        sentences += _cut_to_fit(line[start:stop].strip(), fits)
    return sentences


def join(sentences: Iterable[str]) -> str:
    """Join sentences, with a space after each unless it ends in a script that has none."""
    parts = []
    ending = ""
    for sentence in sentences:
        part = space_after(ending) + sentence
        parts.append(part)
        ending = (ending + part)[-2:]  # A last character and a closing quotation mark are all that matter.
    return "".join(parts)


def space_after(text: str) -> str:
    """Return what parts this text from a next sentence: a space, or nothing after Chinese and the like."""
    if not text or _ENDS_IN_UNSPACED_SCRIPT.search(text[-2:]):
        return ""
    return " "


def _is_true_end(match: re.Match[str]) -> bool:
    """Tell whether a mark ends its sentence. It does not after an abbreviation, or before a small letter."""
    word = match["word"]
    # Only the last pattern of _SENTENCE_ENDS has this group. The others always end a sentence.
    if word is None:
        return True
    mark = match[0][len(word)]
    if mark == "." and _ABBREVIATION.fullmatch(word):
        return False
    next_character = match.string[match.end() : match.end() + 1]
    return not next_character.islower()


def _cut_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halve a text again and again, until each part fits."""
    if not text:
        return []
    if len(text) == 1 or fits(text):
        return [text]
    middle = _best_cut(text)
    return _cut_to_fit(text[:middle].strip(), fits) + _cut_to_fit(text[middle:].strip(), fits)


def _best_cut(text: str) -> int:
    """Return the end of the clause, or else of the word, that is nearest to the middle of a text."""
    for pattern in _CLAUSE_END, _WORD_END:
        # Only the middle half is searched, so that both parts are much shorter.
        ends = [match.end() for match in pattern.finditer(text, len(text) // 4, len(text) * 3 // 4)]
        if ends:
            return min(ends, key=lambda end: abs(2 * end - len(text)))
    return len(text) // 2
