"""This is the fourth step of translating real text: putting the protected items and the markup back.

A segment is a source sentence, and a candidate is a translation of it; a "decoded" one was written by the model. Its
text is masked: one character stands for each protected item, which is something to be carried over, such as a number,
a URL or a glossary's term. An item's `written` is its text in the translation.

This step turns a candidate into parts: words, items and inline codes (markup such as <b>), spaced and spelled to suit
each other. `tag_alignment` decides where the codes go, and `assembly` then joins the segments of each text.

    masked translation   This is a □.     (□ is the mask of the item MP3)
    parts                "This is an ", the item MP3, "."
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import regex

from whygrad.localize import inline_markup
from whygrad.localize.datatypes import Part, PlacedCode, Segment, SegmentCandidate
from whygrad.localize.item_finder import ItemFinder
from whygrad.localize.items import ProtectedItem
from whygrad.localize.lexicon import Lexicon
from whygrad.localize.masks import FIRST_MASK, MASK, MASKS
from whygrad.localize.passages import Code
from whygrad.localize.protocols import TokenDecoder
from whygrad.localize.tag_alignment import align_tags
from whygrad.text.folding import convert_script

# This translates the branches of an ICU plural, such as {n, plural, one {# file} other {# files}}. Its first argument
# is the token that tells a multilingual model which language to write.
TranslateBranches = Callable[[str, list[str]], list[str]]

_AT_MASKS = regex.compile(f"([{MASKS}])")  # The group makes `split` keep the masks.
_ENDS_AS_SENTENCE = regex.compile(r"[.!?。！？…;；।؟][\p{Pe}\p{Pf}\"']*$")  # Go! or (Go.)
_ENDS_IN_ABBREVIATION_OR_DOTS = regex.compile(r"\.\w?\.$")  # U.S. or ...
_FINAL_ARTICLE = regex.compile(r"\b([Aa])n? $")  # the "a " of "This is a "
_VOWEL_SOUNDS = (
    r"(?!eu|uni|us[eu]|ut[ei]|one\b)[aeiou]",  # an apple, but a euro and a user
    "hour|honest",
    r"8|1[18]\b",  # an 8, an 11
    r"(?-i:[FHLMNRSX][A-Z\d]{1,2}\b)",  # an MP3
)
_TAKES_AN = regex.compile("(?i)" + "|".join(_VOWEL_SOUNDS))


@dataclass
class Restorer:
    """This finishes one model's candidates."""

    decoder: TokenDecoder
    # The finder knows the target language. With its protection off, labels are left as the model wrote them.
    finder: ItemFinder
    lexicon: Lexicon  # each source word's usual translations

    def restore(
        self, candidates_by_segment: list[list[SegmentCandidate]], translate_branches: TranslateBranches
    ) -> list[list[SegmentCandidate]]:
        """Fill in each candidate's `parts`, in place, and return the same lists."""
        candidates = [candidate for group in candidates_by_segment for candidate in group]
        for candidate in candidates:
            if self.finder.is_protection_on and candidate.is_decoded and candidate.segment.may_be_label:
                candidate.text = _remove_added_stop(candidate.text, candidate.segment)

        tagged = [candidate for candidate in candidates if _needs_tag_alignment(candidate.segment)]
        aligned = iter(align_tags(tagged, self.decoder, self.lexicon))

        script = self.decoder.config.script  # simplified or traditional Chinese, if the config asks for one
        for candidate in candidates:
            if script and candidate.is_decoded:
                _put_into_script(candidate, script)
            codes = next(aligned) if _needs_tag_alignment(candidate.segment) else candidate.segment.codes
            candidate.parts = self._make_parts(candidate, codes, translate_branches)
        return candidates_by_segment

    def _make_parts(
        self, candidate: SegmentCandidate, codes: list[PlacedCode], translate_branches: TranslateBranches
    ) -> list[Part]:
        """Return a candidate's text as words, items and codes."""
        segment = candidate.segment
        if not (segment.codes or segment.items):
            return [candidate.text]
        items = []
        # A candidate that is a user's approved translation has no masks, so its `written` is empty and the lengths
        # differ.
        for item, written in zip(segment.items, candidate.written, strict=False):
            if item.kind == "placeholder":  # a program's format placeholder, which may be an ICU plural
                written = inline_markup.translate_icu_branches(
                    written, partial(translate_branches, segment.tag)
                )
            items.append(replace(item, written=written))
        parts = _split_into_parts(candidate.text, items, codes)
        if candidate.is_decoded:
            return _fit_items_in(parts, segment, self.finder.target)
        return parts


def _needs_tag_alignment(segment: Segment) -> bool:
    return bool(segment.codes) and segment.is_translatable


def _remove_added_stop(text: str, segment: Segment) -> str:
    """Remove a full stop that the model added to a heading or a label. If the source ends in a colon, use a colon."""
    if not text.endswith((".", "。")):
        return text
    if _ENDS_AS_SENTENCE.search(segment.text) or _ENDS_IN_ABBREVIATION_OR_DOTS.search(text):
        return text
    if segment.text.endswith((":", "：")):
        colon = ":" if text.endswith(".") else "："
        return text[:-1] + colon
    return text[:-1]


def _put_into_script(candidate: SegmentCandidate, script: str) -> None:
    """Convert a Chinese translation, with its numbers and dates but no other items, to simplified or traditional."""
    candidate.text = convert_script(candidate.text, script)
    candidate.written = [
        convert_script(written, script) if item.kind in ("number", "date") else written
        for item, written in zip(candidate.segment.items, candidate.written, strict=False)
    ]


def _split_into_parts(text: str, items: list[ProtectedItem], codes: list[PlacedCode]) -> list[Part]:
    """Cut a masked text at the codes' offsets and put the codes in, with each item in the place of its mask."""
    parts: list[Part] = []
    end = 0
    for offset, code in codes:
        parts += _unmask(text[end:offset], items)
        parts.append(code)
        end = max(end, offset)  # If a code's offset is behind the one before, no text is taken twice.
    return parts + _unmask(text[end:], items)


def _unmask(text: str, items: list[ProtectedItem]) -> list[Part]:
    """Return a masked text as its runs of words and its items."""
    pieces = _AT_MASKS.split(text) if items else [text]
    parts: list[Part] = []
    for piece in filter(None, pieces):
        # Item n's mask is the private-use character FIRST_MASK + n. A mask with no item is the source's own text.
        is_item = MASK.fullmatch(piece) and ord(piece) - FIRST_MASK < len(items)
        parts.append(items[ord(piece) - FIRST_MASK] if is_item else piece)
    return parts


def _fit_items_in(parts: list[Part], segment: Segment, language: str | None) -> list[Part]:
    """Fix the capitals, "a" or "an", and spaces round each item, since the model wrote those for a stand-in."""
    parts = list(parts)
    # These are the indices of the words and items. Codes are skipped in looking for an item's neighbours.
    visible = [index for index, part in enumerate(parts) if not isinstance(part, Code)]
    needs_space_before = {}  # by index in `parts`
    for place, index in enumerate(visible):
        item = parts[index]
        if not isinstance(item, ProtectedItem):
            continue
        is_first = place == 0
        is_last = place == len(visible) - 1
        before = "" if is_first else parts[visible[place - 1]]
        after = "" if is_last else parts[visible[place + 1]]

        # A glossary's term gets a capital at the start of a sentence, unless the source starts in lower case.
        starts_sentence = is_first and not is_last and not segment.original[0].islower()
        if starts_sentence and item.kind == "term" and item.written.islower():
            parts[index] = replace(item, written=item.written[0].upper() + item.written[1:])
        if language == "en" and not is_first and isinstance(before, str) and item.written[:1].isalnum():
            parts[visible[place - 1]] = _correct_article(before, item.written)

        # An item may touch a word, or another item, with no space only if some item does that in the source. So
        # "open□" becomes "open □", unless the source has something like "file□". \p{LC} is a cased letter.
        if isinstance(before, ProtectedItem):
            needs_space_before[index] = not regex.search(f"[{MASKS}]{{2}}", segment.text)
        elif isinstance(before, str) and regex.match(r"\p{LC}", before[-1:]):
            needs_space_before[index] = not regex.search(rf"\p{{LC}}[{MASKS}]", segment.text)
        # A number may touch the letters after it, as in 14th.
        if isinstance(after, str) and regex.match(r"\p{LC}", after) and item.role != "number":
            needs_space_before[visible[place + 1]] = not regex.search(rf"[{MASKS}]\p{{LC}}", segment.text)

    spaced: list[Part] = []
    for index, part in enumerate(parts):
        if needs_space_before.get(index):
            spaced.append(" ")
        spaced.append(part)
    return spaced


def _correct_article(text: str, next_word: str) -> str:
    """Make an "a" or "an" at the end of an English text suit the word that follows."""
    article = r"\1n " if _TAKES_AN.match(next_word) else r"\1 "
    return _FINAL_ARTICLE.sub(article, text)
