"""This module finds the sentence pairs to leave out of training, and gives the reason for each.

A filter is switched off if what it looks for is normal in this corpus. In a corpus for correcting text, for example,
many targets are *copies* of their sources, and a toy corpus repeats its few pairs on purpose.
"""

from collections.abc import Callable
from statistics import median

from whygrad.messages import Message, in_context

Pair = tuple[str, str]  # a source and its target

# The reasons to skip a pair. Their English is also their key in JSON output.
BLANK = in_context("reason to skip a pair", "blank")
TOO_LONG = in_context("reason to skip a pair", "too long")
UNTRANSLATED = in_context("reason to skip a pair", "untranslated")
LOPSIDED = in_context("reason to skip a pair", "lopsided")
DUPLICATE = in_context("reason to skip a pair", "duplicate")
EXTRA_CELLS = in_context("reason to skip a pair", "extra cells")  # `corpus.py` finds these as it reads rows.

MAX_TEXT_CHARACTERS = 1000
MAX_LENGTH_RATIO = 4  # A pair is lopsided if its ratio of lengths is this many times off the corpus's median.
SHORT_TEXT_CHARACTERS = 35  # A pair is never lopsided if neither side is longer than this.
MAX_LOPSIDED_SHARE = 1 / 3  # If more pairs are lopsided, the lengths are just unrelated, and all stay.
# A corpus with fewer distinct pairs than this, and a larger share of repeats, is a toy, and keeps them.
MIN_DISTINCT_PAIRS = 100
MAX_REPEATED_SHARE = 3 / 4
# If both sides seem to be in one language, a larger share of copies than this means that the file was exported
# before it was translated. The copies are then skipped.
UNTRANSLATED_EXPORT_SHARE = 0.9
# If neither side's language is known, this share of copies or more means a toy task of copying. They are kept.
COPYING_TASK_SHARE = 0.25


def find_faults(
    pairs: list[Pair], source_language: str | None, target_language: str | None, is_monolingual: bool
) -> dict[int, Message]:
    """Map the position of each pair to skip to the reason. Each filter sees only what the earlier ones kept.

    `is_monolingual` says that the user or the file stated the same language for both sides.
    """
    faults: dict[int, Message] = {}

    def find(is_faulty: Callable[[str, str], bool]) -> list[int]:
        return [
            position for position, pair in enumerate(pairs) if position not in faults and is_faulty(*pair)
        ]

    def skip(positions: list[int], reason: Message) -> None:
        faults.update(dict.fromkeys(positions, reason))

    def share_of_kept(positions: list[int]) -> float:
        return len(positions) / max(1, len(pairs) - len(faults))

    skip(find(lambda source, target: not source or not target), BLANK)
    skip(find(lambda source, target: max(len(source), len(target)) > MAX_TEXT_CHARACTERS), TOO_LONG)

    copies = find(lambda source, target: source == target)
    if not is_monolingual and _are_copies_faults(share_of_kept(copies), source_language, target_language):
        skip(copies, UNTRANSLATED)

    usual_ratio = _median_length_ratio(pairs, faults)
    lopsided = find(lambda source, target: _is_lopsided(len(source), len(target), usual_ratio))
    if share_of_kept(lopsided) <= MAX_LOPSIDED_SHARE:
        skip(lopsided, LOPSIDED)

    repeats = _find_repeats(pairs, faults)
    distinct_count = len(pairs) - len(faults) - len(repeats)
    if distinct_count >= MIN_DISTINCT_PAIRS or share_of_kept(repeats) <= MAX_REPEATED_SHARE:
        skip(repeats, DUPLICATE)
    return faults


def _are_copies_faults(copied_share: float, source_language: str | None, target_language: str | None) -> bool:
    """Tell whether targets that equal their sources are a fault, given the share of pairs in which they do."""
    if source_language != target_language:
        return True
    if source_language:
        return copied_share > UNTRANSLATED_EXPORT_SHARE
    return copied_share < COPYING_TASK_SHARE


def _median_length_ratio(pairs: list[Pair], faults: dict[int, Message]) -> float:
    ratios = [
        len(target) / len(source) for position, (source, target) in enumerate(pairs) if position not in faults
    ]
    return median(ratios) if ratios else 1


def _is_lopsided(source_length: int, target_length: int, usual_ratio: float) -> bool:
    expected_length = source_length * usual_ratio
    shorter, longer = sorted((expected_length, target_length))
    return longer > MAX_LENGTH_RATIO * shorter and max(source_length, target_length) > SHORT_TEXT_CHARACTERS


def _find_repeats(pairs: list[Pair], faults: dict[int, Message]) -> list[int]:
    """Return the positions of the pairs that equal an earlier one, among those that have no fault."""
    seen = set()
    repeats = []
    for position, pair in enumerate(pairs):
        if position in faults:
            continue
        if pair in seen:
            repeats.append(position)
        seen.add(pair)
    return repeats
