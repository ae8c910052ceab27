"""This is the second step of translating real text: choosing a placeholder for each protected item.

A protected item is a part of a segment (a source sentence) that must be carried over, such as a number or a URL. Its
role is the sort of word that fits in its place: a name, number, term, day or month. The model reads the placeholder in
the item's place, and is expected to write it in its translation. There are three sorts:

- A slot is a token such as ⟦name1⟧, which a model trained here has learned to copy (see `slot_training`).
- A common word with one sure translation, such as Tom or 20, serves for any model.
- The item itself is best where the model knows it well, since the words round a "3" may depend on its value.

A model may lose a placeholder, so each segment gets a series of attempts, each of which is one choice of placeholders.
The next step, decoding, takes as many as it needs.
"""

import random
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import TypeVar

import regex

from whygrad.localize import numerals
from whygrad.localize.datatypes import Placeholder, Segment
from whygrad.localize.item_finder import ItemFinder
from whygrad.localize.items import ProtectedItem, find_word
from whygrad.localize.numerals import Span
from whygrad.localize.protocols import TokenDecoder
from whygrad.text.languages import script_of_language

Value = TypeVar("Value")
Attempt = list[Placeholder]  # one for each of a segment's items

# This is the number of slots for each role, as several items of one role need a slot each.
SLOT_COUNTS = {"name": 6, "number": 4, "term": 3, "day": 2, "month": 1}
SLOTS = {role: [f"⟦{role}{n}⟧" for n in range(1, count + 1)] for role, count in SLOT_COUNTS.items()}
SLOT = regex.compile(r"⟦\w+⟧")
SLOT_ROTATIONS = 12  # Every count above divides this, so a random rotation favours no slot.

# Nearly any corpus has these words, and each has one translation. Names go by script, and nouns by language.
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
NUMBERS = [20, 30, 50, 100, 40, 15, 12, 10]
YEARS = [2013, 1990, 1980]
LIKELY_YEARS = range(1501, 2200)  # A bare number in this range gets a year as its placeholder.
FIRST_SPARE_NUMBER = 101  # When the words run out, numbers from here up are used.
WORD_ROUNDS = 3  # This is the number of attempts with common words for a model that has no slots.
# A published model, which was pretrained elsewhere, usually carries these kinds of item over with no placeholder. A
# "foreign" item is a word in another script than the source's.
KINDS_THAT_PUBLISHED_MODELS_COPY = ("number", "date", "foreign")


def placeholder_attempts(segment: Segment, finder: ItemFinder, decoder: TokenDecoder) -> Iterator[Attempt]:
    """Yield the ways to show a segment to the model, the most promising first. There is always at least one."""
    if not segment.items:
        yield []
        return
    slot_roles = decoder.config.slots  # the roles for which this model has learned slots
    substitutes = _substitute_attempts(segment, finder, slot_roles)
    first_substitutes = next(substitutes)
    themselves = [_as_itself(item, finder.target) for item in segment.items]

    # The first attempt trusts the model with the items that it is likely to get right, such as a familiar 3.
    copied_kinds = KINDS_THAT_PUBLISHED_MODELS_COPY if decoder.source_tokenizer.is_published else ()
    easy = [number for number, item in enumerate(segment.items) if item.familiar or item.kind in copied_kinds]
    if easy:
        mixed = list(first_substitutes)
        for number in easy:
            mixed[number] = themselves[number]
        yield mixed
    yield first_substitutes
    yield from substitutes
    # For a model with no slots, the last resort is to show every item as it is. That is impossible if any item has a
    # `code`, which means that it is markup, such as an image.
    if not slot_roles and not any(item.code for item in segment.items):
        yield themselves


def _substitute_attempts(
    segment: Segment, finder: ItemFinder, slot_roles: Sequence[str]
) -> Iterator[Attempt]:
    """Yield the attempts that hide every item: with slots, if the model has enough, and then with common words."""
    item_count = len(segment.items)
    slots = choose_slots([item.role for item in segment.items], slot_roles)
    if len(slots) == item_count:
        yield [_as_slot(slot) for slot in slots]
        # A name's slot fits in most places, and another order may suit the model better.
        name_slots = choose_slots(["name"] * item_count, slot_roles)
        yield [_as_slot(slot) for slot in reversed(name_slots)]
    for round_number in range(1 if slot_roles else WORD_ROUNDS):
        yield _choose_words(segment, finder.source or "", finder.target or "", round_number)


def choose_slots(
    roles: Sequence[str], slot_roles: Sequence[str], generator: random.Random | None = None
) -> list[str]:
    """Return a different slot for each of `roles`: a slot of that role if one is free, or else any free slot.

    The model knows only the slots of `slot_roles`, so the list may come out too short. With a `generator`, each
    role's slots are handed out from a random starting point, and not from number 1.
    """
    rotation = generator.randrange(SLOT_ROTATIONS) if generator else 0
    free = {role: _rotate(SLOTS[role], rotation % len(SLOTS[role])) for role in slot_roles}
    # Every item first takes a slot of its own role. Only then do the items that got none share out what is left.
    of_own_role = [free[role].pop(0) if free.get(role) else None for role in roles]
    spare = chain.from_iterable(free.values())
    slots = [slot or next(spare, None) for slot in of_own_role]
    return [slot for slot in slots if slot]


def _rotate(values: Sequence[Value], steps: int) -> list[Value]:
    return [*values[steps:], *values[:steps]]


def _as_itself(item: ProtectedItem, target: str | None) -> Placeholder:
    find_item = partial(item.find_in, language=target)
    return Placeholder(shown=item.text, expected=item.written, find_in=find_item, is_itself=True)


def _as_slot(slot: str) -> Placeholder:
    return Placeholder(shown=slot, expected=slot, find_in=partial(_find_slot, slot))


def _find_slot(slot: str, text: str) -> Span | None:
    start = text.find(slot)
    return (start, start + len(slot)) if start >= 0 else None


def _choose_words(segment: Segment, source: str, target: str, round_number: int) -> Attempt:
    """Choose a common word for each item, in the `source` language and with its translation in the `target` one.

    Each round starts at a different place in the lists of words. A word that the text already has is never chosen.
    """

    def words(source_words: Sequence[str], target_words: Sequence[str]) -> Iterator[Placeholder]:
        # The model may translate the word, or else copy it, so both spellings are sought in its output.
        pairs = list(zip(source_words, target_words, strict=False))
        for shown, expected in _rotate(pairs, round_number):
            if shown.lower() not in segment.text.lower():
                yield Placeholder(shown, expected, find_in=partial(_find_any_word, [expected, shown]))

    def numbers(values: Sequence[int]) -> Iterator[Placeholder]:
        for value in map(Decimal, _rotate(values, round_number)):
            if not numerals.find_number(value, segment.text, source):
                find_value = partial(numerals.find_number, value, language=target)
                yield Placeholder(shown=str(value), expected=str(value), find_in=find_value)

    # The last round tries names in Latin letters whatever the source's script, and uses those for terms too: its supply
    # of terms is empty, and an item whose supply has run out takes a name.
    is_last_round = round_number == WORD_ROUNDS - 1
    supplies = {
        "name": words(NAMES["LATIN"] if is_last_round else _names_in(source), _names_in(target)),
        "number": numbers(NUMBERS),
        "year": numbers(YEARS),
        "term": words(NOUNS.get(source, ()), () if is_last_round else NOUNS.get(target, ())),
    }
    for role in "day", "month":
        source_words = numerals.calendar_words(source)[role]
        target_words = numerals.calendar_words(target)[role]
        # The names are taken from the end: Sunday and December come first.
        supplies[role] = words(source_words[::-1], target_words[::-1])
    spare_count = 2 * len(segment.items) + len(segment.text)  # more than the text can rule out
    spare_numbers = numbers(range(FIRST_SPARE_NUMBER, FIRST_SPARE_NUMBER + spare_count))

    placeholders = []
    for item in segment.items:
        role = "year" if _looks_like_year(item) else item.role
        # The supplies are iterators, so no word is handed out twice.
        available = chain(supplies[role], supplies["name"], spare_numbers)
        placeholders.append(next(available))
    return placeholders


def _names_in(language: str) -> list[str]:
    return NAMES.get(script_of_language(language) or "", NAMES["LATIN"])


def _looks_like_year(item: ProtectedItem) -> bool:
    if item.value is None or item.value % 1:
        return False
    return int(item.value) in LIKELY_YEARS and item.written.isdigit()


def _find_any_word(words: list[str], text: str) -> Span | None:
    """Try each word in turn, alone and with a plural's "s", and return the span of the first that the text has."""
    for word in words:
        for form in word, word + "s":
            span = find_word(form, text, any_case=True)
            if span:
                return span
    return None
