"""This module finds the placeholders again in what a translation model wrote, and repairs a faulty translation.

A segment is a source sentence, and a candidate is a translation of it. Its protected items, such as numbers and URLs,
must be carried over, so the model reads a placeholder for each: a slot (a token such as ⟦name1⟧), a common word, or the
item itself. Each placeholder that is found in the output becomes `mask(n)`, the one character that stands for item n.

There are three kinds of fault. An item may be missing, or out of order where a program fills the items from left to
right; or the model may write a stray, which is a placeholder or a number that the source does not have.

    the model reads    Open ⟦name1⟧ on ⟦name2⟧.
    and writes         在⟦name3⟧上打开⟦name1⟧。     ⟦name2⟧ is missing, and ⟦name3⟧ is a stray.
    the repair gives   在⟦name2⟧上打开⟦name1⟧。
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import regex

from whygrad.decoding.beam_search import Hypothesis
from whygrad.localize import numerals
from whygrad.localize.datatypes import Placeholder, Segment, SegmentCandidate
from whygrad.localize.item_finder import ItemFinder
from whygrad.localize.item_patterns import FORMAT_PLACEHOLDER
from whygrad.localize.items import find_word
from whygrad.localize.masks import MASKS, fill_masks, mask, word_spans
from whygrad.localize.numerals import Span
from whygrad.localize.protect import SLOT
from whygrad.localize.protocols import TokenDecoder

MAX_SCORED_WORDS = 600  # To insert one missing item, texts of about this number of words in all are scored.
_MAY_HOLD_STRAY = regex.compile(r"[⟦%{}<$&\\]")  # Every slot, and every %s or the like, has one of these.


def read_hypothesis(
    hypothesis: Hypothesis,
    segment: Segment,
    placeholders: Sequence[Placeholder],
    decoder: TokenDecoder,
    finder: ItemFinder,
) -> SegmentCandidate:
    """Turn the model's output into a candidate, with a mask for each placeholder found and a note of each fault."""
    text = decoder.target_tokenizer.decode(hypothesis.ids).strip()
    items = segment.items
    if not items and not _MAY_HOLD_STRAY.search(text):
        return SegmentCandidate(segment, text, hypothesis=hypothesis)

    written = [item.written for item in items]  # each item's text in the final translation
    missing = []
    # Slots and common words are sought before the items that were shown as themselves, and longer items before shorter,
    # so that no placeholder is found inside another.
    order = sorted(
        range(len(items)), key=lambda number: (placeholders[number].is_itself, -len(items[number].text))
    )
    for number in order:
        span = placeholders[number].find_in(text)
        if not span:
            missing.append(number)
            continue
        start, stop = span
        if placeholders[number].is_itself and items[number].kind in ("number", "date"):
            written[number] = text[start:stop]  # The model's own wording, such as "three", is kept.
        text = text[:start] + mask(number) + text[stop:]

    strays = _find_strays(text, segment, placeholders, finder, has_slots=bool(decoder.config.slots))
    return SegmentCandidate(
        segment,
        text,
        written,
        placeholders,
        hypothesis,
        missing=sorted(missing),
        strays=strays,
        misplaced=_find_misplaced(text, segment, missing),
    )


def _find_misplaced(text: str, segment: Segment, missing: list[int]) -> list[int]:
    """Return the indices of all the items that must keep their order if any is out of order, and else an empty list."""
    ordered = [number for number, item in enumerate(segment.items) if item.in_order and number not in missing]
    offsets = [text.index(mask(number)) for number in ordered]
    return [] if offsets == sorted(offsets) else ordered


def _find_strays(
    text: str, segment: Segment, placeholders: Sequence[Placeholder], finder: ItemFinder, has_slots: bool
) -> list[Span]:
    """Return the spans of the strays in a masked translation, in order and with no overlaps."""
    kinds_in_segment = {item.kind for item in segment.items}
    spans: list[Span] = []
    if has_slots:
        spans += [match.span() for match in SLOT.finditer(text)]
    if "placeholder" in finder.kinds:  # This kind of item is a program's format placeholder, such as %s.
        # A lone % or brace, left over from a format placeholder, is a stray too.
        if "placeholder" in kinds_in_segment:
            pieces = "[%{}]"
        else:  # The source has no format placeholder, so the % of "50%", or one after a mask, is a percent sign.
            pieces = rf"(?<![\d{MASKS}] ?)%|[{{}}]"
        matches = regex.finditer(f"{FORMAT_PLACEHOLDER}|{pieces}", text)
        spans += [match.span() for match in matches if match[0] not in segment.text]
    # The first copy of each placeholder is already a mask, so a copy that is found now is a duplicate.
    for placeholder in placeholders:
        second_copy = None if placeholder.is_itself else placeholder.find_in(text)
        if second_copy:
            spans.append(second_copy)
    if "number" in kinds_in_segment or "date" in kinds_in_segment:
        spans += _find_stray_numbers(text, segment, finder)
    return _remove_overlaps(spans)


def _find_stray_numbers(text: str, segment: Segment, finder: ItemFinder) -> Iterator[Span]:
    """Yield the digits that the model made up, and any word such as "million" that it added to an item."""
    for digits in numerals.DIGITS.finditer(text):
        if is_made_up(digits, segment, finder):
            yield digits.span()
    # If the source itself has a word such as "million", the one in the translation may be right.
    if not regex.search(numerals.scale_pattern(finder.source), segment.text):
        for scale in regex.finditer(f"(?<=[{MASKS}]){numerals.scale_pattern(finder.target)}", text):
            yield scale.span()


def is_made_up(digits: regex.Match[str], segment: Segment, finder: ItemFinder) -> bool:
    """Tell whether these digits of a masked translation stand for nothing in the source."""
    before = digits.string[: digits.start()]
    if regex.search(f"[{MASKS}][.,]?$", before):  # They would run on from an item: 3 and ".5" read as 3.5.
        return True
    if before.endswith(":") and digits[0] in ("00", "15", "30", "45"):  # as from "half past eight"
        return False
    value = numerals.parse_number(digits[0], finder.target)
    if value is None:
        return True
    month_names = numerals.calendar_words(finder.source)["month"]
    months = [month for month, name in enumerate(month_names, 1) if find_word(name, segment.text)]
    if value in months:  # A month's name may become a number: April is 4月 in Chinese.
        return False
    return not numerals.find_number(value, segment.text, finder.source)


def _remove_overlaps(spans: list[Span]) -> list[Span]:
    """Return the spans in order, with no overlaps. The one that starts first is kept, and in a tie the longest."""
    kept: list[Span] = []
    end = 0
    for start, stop in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= end:
            kept.append((start, stop))
            end = stop
    return kept


@dataclass
class _Repair:
    """This is a faulty candidate that is being repaired."""

    candidate: SegmentCandidate
    text: str
    missing: list[int]  # the items that are still to be put in


def repair_candidates(candidates: list[SegmentCandidate], decoder: TokenDecoder) -> list[SegmentCandidate]:
    """Return repaired copies: strays are removed, missing items are inserted, and misplaced items are reordered."""
    repairs = [_replace_strays(candidate) for candidate in candidates]
    while incomplete := [repair for repair in repairs if repair.missing]:
        _insert_one_item_each(incomplete, decoder)
    repaired = []
    for repair in repairs:
        text = _put_in_order(repair.text, repair.candidate.segment)
        repaired.append(replace(repair.candidate, text=text.strip()))
    return repaired


def _replace_strays(candidate: SegmentCandidate) -> _Repair:
    """Start a repair. Each stray is replaced by a missing item, or is deleted if no missing item is left."""
    text = candidate.text
    # Going from the end keeps the earlier offsets true.
    for index in reversed(range(len(candidate.strays))):
        start, stop = candidate.strays[index]
        if index < len(candidate.missing):
            text = text[:start] + mask(candidate.missing[index]) + text[stop:]
        else:
            text = text[:start].rstrip(" ") + text[stop:]
    still_missing = list(candidate.missing[len(candidate.strays) :])
    return _Repair(candidate, text, still_missing)


def _insert_one_item_each(repairs: list[_Repair], decoder: TokenDecoder) -> None:
    """Put each text's next missing item where the model finds it likeliest. All are scored in one batch."""
    options = [_possible_insertions(repair.text, repair.missing.pop(0)) for repair in repairs]
    sources = []
    targets = []
    for repair, texts in zip(repairs, options, strict=True):
        source = decoder.source_tokenizer.encode(repair.candidate.model_input)
        expected = [placeholder.expected for placeholder in repair.candidate.placeholders]
        for text in texts:
            sources.append(source)
            targets.append(decoder.target_tokenizer.encode(fill_masks(text, expected)))
    token_scores = iter(decoder.score_targets(sources, targets))
    for repair, texts in zip(repairs, options, strict=True):
        totals = [scores.sum() for scores in islice(token_scores, len(texts))]
        best = max(range(len(texts)), key=totals.__getitem__)
        repair.text = texts[best]


def _possible_insertions(text: str, item_number: int) -> list[str]:
    """Return the text with the item's mask before each word in turn, and at its end. A long text skips some places."""
    offsets = [start for start, _ in word_spans(text)] + [len(text)]
    # There are n texts of about n words each, so the words to score grow as n².
    stride = 1 + len(offsets) ** 2 // MAX_SCORED_WORDS
    return [_insert_word(text, offset, mask(item_number)) for offset in offsets[::stride]]


def _insert_word(text: str, offset: int, word: str) -> str:
    """Put a word into a text, with spaces round it if the text is written with spaces."""
    before = text[:offset].rstrip(" ")
    after = text[offset:]
    if " " in text or text.isascii():
        if before:
            before += " "
        if after[:1].isalnum():
            after = " " + after
    return before + word + after


def _put_in_order(text: str, segment: Segment) -> str:
    """Swap the masks of the items that must keep their order, so that they stand as they do in the source."""
    wanted = [mask(number) for number, item in enumerate(segment.items) if item.in_order]
    actual = sorted(wanted, key=text.index)
    return text.translate(str.maketrans("".join(actual), "".join(wanted)))
