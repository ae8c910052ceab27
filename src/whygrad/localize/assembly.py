"""This module joins the translations of a text's segments (mostly its sentences) into translations of the whole text.

Each segment may have several candidate translations, so this first finds the best combinations. Then it follows each
line's `Layout`, which holds the white space that was taken out, and any accelerator: a menu's shortcut key.

A candidate's `parts` are of three types: strings of words; protected items, such as numbers and URLs, whose `written`
is their text in the translation; and inline codes, which are pieces of markup such as <b>.
"""

from collections.abc import Sequence
from itertools import groupby, islice, product
from typing import NamedTuple

import regex

from whygrad.localize import inline_markup, paragraphs
from whygrad.localize.datatypes import Layout, Part, SegmentCandidate, TextCandidate
from whygrad.localize.items import ProtectedItem
from whygrad.localize.passages import Code
from whygrad.text.spelling import Accelerator


class _Combination(NamedTuple):
    """This is a choice of candidates for the first few segments. It is a linked list, so extending it is cheap."""

    score: float
    last: SegmentCandidate | None = None
    earlier: "_Combination | None" = None

    def extend(self, candidate: SegmentCandidate) -> "_Combination":
        return _Combination(self.score + candidate.hypothesis.score, candidate, self)

    def to_list(self) -> list[SegmentCandidate]:
        candidates = []
        link = self
        while link.last and link.earlier:  # Only the empty combination at the start has neither.
            candidates.append(link.last)
            link = link.earlier
        return candidates[::-1]


def assemble_candidates(
    lines: list[Layout], choices: list[list[SegmentCandidate]], n_best: int
) -> list[TextCandidate]:
    """Return the best translations of a text. `choices` holds the candidates of each segment of its lines."""
    results = []
    for chosen in _best_combinations(choices, n_best):
        remaining = iter(chosen)
        parts: list[str | Code] = []
        for number, line in enumerate(lines):
            if number > 0:
                parts.append("\n")
            parts += _join_line(line, list(islice(remaining, len(line.segments))))
        results.append(TextCandidate(parts, chosen))
    return results


def _best_combinations(choices: list[list[SegmentCandidate]], n_best: int) -> list[list[SegmentCandidate]]:
    """Return the `n_best` ways to take one candidate from each list, by total score, the best first."""
    if len(choices) == 1:  # Each list is already in order, and has at most `n_best` candidates.
        return [[candidate] for candidate in choices[0]]
    best = [_Combination(score=0.0)]
    for candidates in choices:
        extended = [combination.extend(candidate) for combination, candidate in product(best, candidates)]
        best = sorted(extended, key=lambda combination: -combination.score)[:n_best]
    return [combination.to_list() for combination in best]


def _join_line(line: Layout, candidates: list[SegmentCandidate]) -> list[str | Code]:
    """Join the translations of a line's segments into texts and inline codes."""
    if line.approved_translation is not None:  # The user's translation memory holds the whole line.
        return _merge_texts([line.approved_translation])
    if _is_bare_sentence(line, candidates):
        return [candidates[0].text]
    parts: list[Part] = []
    previous_text = ""
    for segment, candidate in zip(line.segments, candidates, strict=True):
        if segment.space_before is None:  # The spacing is left to the target language.
            parts.append(paragraphs.space_after(previous_text))
        else:
            parts.append(segment.space_before)
        parts += candidate.parts
        previous_text = _visible_text(candidate.parts)
    if line.accelerator:
        _put_back_accelerator(line.accelerator, parts)
    return _merge_texts([*_write_parts(parts), line.trailing_space])


def _is_bare_sentence(line: Layout, candidates: list[SegmentCandidate]) -> bool:
    """Tell whether a line is one sentence and nothing else, as most are."""
    if len(candidates) != 1 or line.trailing_space or line.accelerator:
        return False
    segment = candidates[0].segment
    return bool(candidates[0].text) and not (segment.space_before or segment.items or segment.codes)


def _visible_text(parts: Sequence[Part]) -> str:
    """Return the words and items of a translation, without its inline codes."""
    texts = []
    for part in parts:
        if isinstance(part, str):
            texts.append(part)
        elif isinstance(part, ProtectedItem):
            texts.append(part.written)
    return "".join(texts)


def _put_back_accelerator(accelerator: Accelerator, parts: list[Part]) -> None:
    """Mark a menu's shortcut key in a label: on a letter, as in "&Open", or at the end, as in "打开(&O)"."""
    with_letters = {}  # the parts that have letters with case, by index
    for index, part in enumerate(parts):
        # The key may be a letter of a glossary's term or a foreign word, but not of a format placeholder or a URL.
        if isinstance(part, ProtectedItem) and part.kind in ("term", "foreign"):
            part = part.written
        if isinstance(part, str) and regex.search(r"\p{LC}", part):
            with_letters[index] = part

    # The mark goes into the first part that has the key's letter, or else the first that has any letters. If no part
    # has letters, or the source had the key in brackets, `put_into` adds it in brackets at the end.
    if with_letters and not accelerator.bracketed:
        with_key = [index for index, text in with_letters.items() if accelerator.key.lower() in text.lower()]
        index = with_key[0] if with_key else min(with_letters)
        parts[index] = accelerator.put_into(with_letters[index])
    elif isinstance(parts[-1], str):
        parts[-1] = accelerator.put_into(parts[-1])
    else:
        parts.append(accelerator.put_into(""))


def _write_parts(parts: list[Part]) -> list[str | Code]:
    """Turn items, and markup that was typed in plain text, into strings. A document's own codes stay as codes."""
    written: list[str | Code] = []
    for part in parts:
        if isinstance(part, ProtectedItem):
            written.append(part.code or part.written)  # An item has a code if it is markup, such as an image.
        elif isinstance(part, Code) and part.origin is inline_markup.TYPED:
            # This is markup that was typed in plain text, such as <b> or a line break in mid-sentence.
            if part.text.startswith("\n") and isinstance(written[-1], str):
                written[-1] = written[-1].rstrip(" ")  # No line ends in a space.
            written.append(part.text)
        else:
            written.append(part)
    return written


def _merge_texts(parts: list[str | Code]) -> list[str | Code]:
    """Join neighbouring texts, and drop the empty ones."""
    merged: list[str | Code] = []
    for is_text, run in groupby(filter(None, parts), key=lambda part: isinstance(part, str)):
        if is_text:
            merged.append("".join(map(str, run)))
        else:
            merged.extend(run)
    return merged
