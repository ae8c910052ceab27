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
# A pair is lopsided if its ratio of target length to source length is off the corpus's median by over this factor.
MAX_LENGTH_RATIO = 4
SHORT_TEXT_CHARACTERS = 35  # A pair is never lopsided if neither side is longer than this.
# If a larger share of the pairs is lopsided, the two sides' lengths are just unrelated, and those pairs are kept.
MAX_LOPSIDED_SHARE = 1 / 3
# A toy corpus keeps its duplicates. It is one with fewer than MIN_DISTINCT_PAIRS distinct pairs, in which more than
# MAX_REPEATED_SHARE of the pairs are duplicates.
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

    The two languages may be guesses, and are None if unknown. `is_monolingual` says that the user or the file
    stated the same language for both sides, in which case copies are always kept.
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

    duplicates = _find_duplicates(pairs, faults)
    distinct_count = len(pairs) - len(faults) - len(duplicates)
    if distinct_count >= MIN_DISTINCT_PAIRS or share_of_kept(duplicates) <= MAX_REPEATED_SHARE:
        skip(duplicates, DUPLICATE)
    return faults


def _are_copies_faults(copied_share: float, source_language: str | None, target_language: str | None) -> bool:
    """Tell whether to skip the pairs whose target equals their source. They make up `copied_share` of the pairs."""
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


def _find_duplicates(pairs: list[Pair], faults: dict[int, Message]) -> list[int]:
    """Return the positions of the pairs that equal an earlier one, among those that have no fault."""
    seen = set()
    duplicates = []
    for position, pair in enumerate(pairs):
        if position in faults:
            continue
        if pair in seen:
            duplicates.append(position)
        seen.add(pair)
    return duplicates
