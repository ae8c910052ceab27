"""What a model is shown in an item's place, and how to find that again in what it writes."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import NamedTuple

from whygrad.localize import numerals
from whygrad.localize.marks import SLOTS, Sentence, slots_for
from whygrad.localize.numerals import Span
from whygrad.localize.protected import Finder, Item, find_word
from whygrad.text.languages import script_of_language

# For a model that has learned no slots: words that nearly any corpus has, and that have one translation.
NAMES = {
    "LATIN": ["Tom", "Mary", "John", "Boston", "London", "Paris", "Alice", "Bob"],
    "CJK": ["汤姆", "玛丽", "约翰", "波士顿", "伦敦", "巴黎", "爱丽丝", "鲍勃"],
    "CYRILLIC": ["Том", "Мэри", "Джон", "Бостон", "Лондон", "Париж", "Алиса", "Боб"],
}
NOUNS = {
    "en": ["dictionary", "camera", "computer"],
    "zh": ["字典", "相机", "电脑"],
    "de": ["Wörterbuch", "Kamera", "Computer"],
    "fr": ["dictionnaire", "caméra", "ordinateur"],
    "es": ["diccionario", "cámara", "ordenador"],
}
NUMBERS, YEARS = [20, 30, 50, 100, 40, 15, 12, 10], [2013, 1990, 1980]


class StandIn(NamedTuple):
    shown: str
    expected: str  # one way in which the model may write it
    find: Callable[[str], Span | None]
    is_itself: bool = False


def attempts(
    sentence: Sentence, finder: Finder, taught: Sequence[str], copies: bool
) -> Iterator[list[StandIn]]:
    """Ways to show a sentence, the most promising first. `copies` says that the model can copy what it never saw."""
    items, roles = sentence.items, [item.role for item in sentence.items]
    own = [
        StandIn(item.text, item.written, partial(item.found_in, language=finder.target), True)
        for item in items
    ]

    def ways() -> Iterator[list[StandIn]]:
        if len(slots := slots_for(roles, taught)) == len(items):
            yield [_slot(slot) for slot in slots]
            yield [_slot(slot) for slot in reversed(slots_for([*SLOTS][:1] * len(items), taught))]
        for turn in range(1 if taught else 3):
            yield _words(sentence, finder, turn)

    others = ways()
    first = next(others)
    is_easy = [item.familiar or (copies and item.kind in ("number", "date", "foreign")) for item in items]
    if any(is_easy):
        yield [itself if easy else other for itself, other, easy in zip(own, first, is_easy, strict=True)]
    yield from chain([first], others)
    if not taught and not any(item.code for item in items):
        yield own


def _slot(slot: str) -> StandIn:
    return StandIn(slot, slot, lambda text: (at, at + len(slot)) if (at := text.find(slot)) >= 0 else None)


def _words(sentence: Sentence, finder: Finder, turn: int) -> list[StandIn]:
    """Each turn takes other words, and none takes one that the sentence has already."""
    source, target = finder.source or "", finder.target or ""

    def words(shown: Sequence[str], written: Sequence[str]) -> Iterator[StandIn]:
        pairs = list(zip(shown, written, strict=False))
        for own, other in pairs[turn:] + pairs[:turn]:
            if own.lower() not in sentence.text.lower():
                yield StandIn(own, other, partial(_find_any, [other, own]))

    def numbers(values: Sequence[int]) -> Iterator[StandIn]:
        for value in map(Decimal, [*values[turn:], *values[:turn]]):
            if not numerals.find(value, sentence.text, source):
                yield StandIn(str(value), str(value), partial(numerals.find, value, language=target))

    source_names, target_names = (
        NAMES.get(script_of_language(code) or "", NAMES["LATIN"]) for code in (source, target)
    )
    supply = {
        "name": words(NAMES["LATIN"] if turn == 2 else source_names, target_names),
        "number": numbers(NUMBERS),
        "year": numbers(YEARS),
        "term": words(NOUNS.get(source, ()), NOUNS.get(target, ()) if turn < 2 else ()),
    }
    for role in "day", "month":
        supply[role] = words(*(numerals.calendar_words(code)[role][::-1] for code in (source, target)))
    spare = numbers(range(101, 101 + 2 * len(sentence.items) + len(sentence.text)))

    def role_of(item: Item) -> str:
        is_year = item.value and item.value % 1 == 0 and 1500 < item.value < 2200 and item.written.isdigit()
        return "year" if is_year else item.role

    return [next(chain(supply[role_of(item)], supply["name"], spare)) for item in sentence.items]


def _find_any(words: list[str], text: str) -> Span | None:
    for word in words:
        if span := find_word(word, text, any_case=True):
            return span
        if span := find_word(word + "s", text, any_case=True):  # The item takes the place of the plural too.
            return span
    return None
