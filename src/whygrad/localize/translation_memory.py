"""This module holds the translation memory: a user's approved translations, which are reused and never retranslated.

A match must be exact, apart from white space and Unicode variants of one character, such as a full-width ３ for 3.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable

from whygrad.text.spelling import to_half_width


class TranslationMemory:
    """This maps whole texts, lines or sentences to their approved translations."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        """Take (source, target) pairs. A text's most frequent translation wins, and in a tie the latest."""
        latest_first = reversed(list(pairs))
        counts = Counter((normalise(source), target) for source, target in latest_first)
        self._targets: dict[str, str] = {}
        for (source, target), _ in counts.most_common():
            self._targets.setdefault(source, target)

    def __len__(self) -> int:
        return len(self._targets)

    def look_up(self, text: str) -> str | None:
        """Return a text's translation, if there is one, with the white space that stood round the text."""
        if not self._targets:
            return None
        target = self._targets.get(normalise(text))
        if target is None:
            return None
        if "\n" not in text.strip():  # One line in gives one line out.
            target = target.replace("\n", " ")
        leading_space = text[: len(text) - len(text.lstrip())]
        trailing_space = text[len(text.rstrip()) :]
        return leading_space + target + trailing_space


def normalise(text: str) -> str:
    """Return a text with single spaces, composed accents, and full-width letters and digits (３) as ASCII."""
    return " ".join(unicodedata.normalize("NFC", to_half_width(text)).split())
