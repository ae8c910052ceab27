"""Which pairs to leave out of training, and why.

Each filter steps aside where what it looks for is the corpus's nature and not a fault in it.
"""

from collections.abc import Callable
from statistics import median

Pair = tuple[str, str]

LONGEST_TEXT = 1000  # characters
LOPSIDED = 4  # times the corpus's median ratio of lengths
SHORT = 35  # characters: a pair with no longer side is never lopsided
FEW_PAIRS = 100


def faults(pairs: list[Pair], languages: tuple[str | None, str | None], one_language: bool) -> dict[int, str]:
    """The place of each pair to skip, and the reason.

    `one_language` says that the user or the file gave both sides the same language.
    """
    found: dict[int, str] = {}

    def where(test: Callable[[str, str], bool]) -> list[int]:
        return [i for i, pair in enumerate(pairs) if i not in found and test(*pair)]

    def skip(places: list[int], reason: str) -> None:
        found.update(dict.fromkeys(places, reason))

    def share(places: list[int]) -> float:
        return len(places) / max(1, len(pairs) - len(found))

    skip(where(lambda source, target: not source or not target), "blank")
    skip(where(lambda source, target: max(len(source), len(target)) > LONGEST_TEXT), "too long")

    copies = where(lambda source, target: source == target)
    if not one_language and _are_faults(share(copies), *languages):
        skip(copies, "untranslated")

    ratio = median([len(t) / len(s) for i, (s, t) in enumerate(pairs) if i not in found] or [1])
    lopsided = where(lambda source, target: _is_lopsided(len(source), len(target), ratio))
    if share(lopsided) <= 1 / 3:  # any more, and the task is one in which the lengths are unrelated
        skip(lopsided, "lopsided")

    first: dict[Pair, int] = {}
    repeats = [i for i, pair in enumerate(pairs) if i not in found and first.setdefault(pair, i) != i]
    if len(first) >= FEW_PAIRS or share(repeats) <= 3 / 4:  # a toy corpus repeats its few rows on purpose
        skip(repeats, "duplicate")
    return found


def _are_faults(copied: float, source: str | None, target: str | None) -> bool:
    """Whether targets that copy their sources are a fault, given the share of pairs that do."""
    if source != target:
        return True
    # Correcting text leaves many sentences as they are, and a toy task may copy all of its symbols.
    # But real sentences that are nearly all copied are an export made before the translating.
    return copied > 0.9 if source else copied < 0.25


def _is_lopsided(source: int, target: int, ratio: float) -> bool:
    shorter, longer = sorted((source * ratio, target))
    return longer > LOPSIDED * shorter and max(source, target) > SHORT
