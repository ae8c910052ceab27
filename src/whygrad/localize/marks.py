"""A sentence in which one character stands for each protected item, and the tokens that a model learns for them."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import regex

from whygrad.localize.protected import ROLES, Item
from whygrad.text.tokenizers import UNSPACED

FIRST = 0xF0000  # of a plane that Unicode leaves for private use
MARKS = f"{chr(FIRST)}-{chr(FIRST + 0xFFFD)}"
MARK = regex.compile(f"[{MARKS}]")
# A token for each thing that a sentence may need in an item's place. Several items of one role take one each.
SLOTS = {
    role: [f"⟦{role}{n}⟧" for n in range(1, count + 1)]
    for role, count in zip(ROLES, (6, 4, 3, 2, 1), strict=True)
}
SLOT = regex.compile(r"⟦\w+⟧")
MOST_ITEMS = 8  # in a sentence; one with more is cut at its clauses
_WORD = regex.compile(rf"(?V1)[\w--[{UNSPACED}]]+(?:['’]\p{{Ll}}+)?|(?!\s)\X")
_BESIDE = regex.compile(f"(?<=[{UNSPACED}]) (?=[{MARKS}])|(?<=[{MARKS}]) (?=[{UNSPACED}])")


class Sentence(NamedTuple):
    text: str  # with mark(n) in the place of items[n]
    items: tuple[Item, ...] = ()
    tag: str = ""  # of the language to write

    @property
    def original(self) -> str:
        return filled(self.text, [item.text for item in self.items])


def mark(number: int) -> str:
    return chr(FIRST + number)


def filled(text: str, words: Sequence[str]) -> str:
    return text.translate(dict(enumerate(words, FIRST))) if words else text


def beside_marks(text: str) -> str:
    """Some writers of Chinese put spaces round a number or a Latin word, and others do not."""
    return _BESIDE.sub("", text)


def words_of(text: str) -> list[tuple[int, int]]:
    """The spans of its words, marks and punctuation; in a script that has no spaces, of its characters."""
    return [match.span() for match in _WORD.finditer(text)]


def slots_for(roles: Sequence[str], taught: Sequence[str], draw: random.Random | None = None) -> list[str]:
    """A different slot for each role: one of its own while they last, and else of another that was taught.

    There may be too few. With a `draw`, each role's slots start anywhere.
    """
    turn = draw.randrange(12) if draw else 0
    free = {
        role: SLOTS[role][turn % len(SLOTS[role]) :] + SLOTS[role][: turn % len(SLOTS[role])]
        for role in taught
    }
    chosen = [free[role].pop(0) if free.get(role) else "" for role in roles]
    spare = (slot for role in taught for slot in free[role])
    return [slot for own in chosen if (slot := own or next(spare, ""))]
