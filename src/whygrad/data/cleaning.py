"""Which pairs to leave out of training, and why."""

from collections.abc import Callable
from statistics import median

Pair = tuple[str, str]

LONGEST_TEXT = 1000  # characters
LOPSIDED = 4  # times the corpus's median ratio of lengths
SHORT = 40  # characters, counted in the wordier of the two languages
FEW_PAIRS = 100


def faults(pairs: list[Pair], copies_are_faults: Callable[[float], bool]) -> dict[int, str]:
    """The place of each pair to skip, and the reason. `copies_are_faults` is told the share of copies."""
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
    if copies_are_faults(share(copies)):
        skip(copies, "untranslated")

    ratio = median([len(t) / len(s) for i, (s, t) in enumerate(pairs) if i not in found] or [1])
    lopsided = where(lambda source, target: _is_lopsided(len(source), len(target), ratio))
    if share(lopsided) <= 1 / 3:  # any more, and the task is one in which the lengths are unrelated
        skip(lopsided, "lopsided")

    seen: set[Pair] = set()
    repeats = [i for i, pair in enumerate(pairs) if i not in found and (pair in seen or seen.add(pair))]  # type: ignore[func-returns-value]
    if len(seen) >= FEW_PAIRS or share(repeats) <= 3 / 4:  # a toy corpus repeats its few rows on purpose
        skip(repeats, "duplicate")
    return found


def _is_lopsided(source: int, target: int, ratio: float) -> bool:
    shorter, longer = sorted((source * ratio, target))
    return longer > LOPSIDED * shorter and longer / min(ratio, 1) > SHORT
