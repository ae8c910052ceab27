"""The ways in which languages write a number or a date: 3, three, 三; 30,000, 3万; 3月14日, March 14."""

import re
import unicodedata
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

import regex
from babel import Locale, UnknownLocaleError

Span = tuple[int, int]
HAN_DIGITS = dict(zip("〇一二三四五六七八九零两兩", [*range(10), 0, 2, 2], strict=True))
HAN_UNITS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
HAN = "".join([*HAN_DIGITS, *HAN_UNITS])
DIGITS = regex.compile(r"\d+(?:[.,]\d+|[\xa0\u202f]\d{3}(?!\d))*")
_BEFORE, _AFTER = re.compile(r"(\w+)[ -]$"), re.compile(r"[ -](\w+)")
COUNT_IN_MYRIADS = ("zh", "ja", "ko", "yue")
LONGEST = 24  # characters; a longer number is only ever copied


def value_of(text: str, language: str | None) -> Decimal | None:
    """Of digits with any word of scale after them, or of Chinese numerals. None if it is no plain number: 1.2.3."""
    if len(text) > LONGEST:
        return None
    if not (digits := DIGITS.match(text)):
        return _han_value(text)
    point = _point(language)
    # Thousands are tried first: in German, 1.500 is not one and a half.
    found = regex.fullmatch(rf"([1-9]\d{{0,2}}(?:[^\d{point}]\d{{3}})+|\d+)(?:[.,](\d+))?", digits[0])
    if not found:
        return None
    scale, words = 1, text[digits.end() :].strip().lower()
    for word in words if regex.fullmatch(f"[{HAN}]*", words) else [words]:
        scale *= HAN_UNITS.get(word) or scales(language).get(word, 1)
    return Decimal(regex.sub(r"\D", "", found[1]) + "." + (found[2] or "")) * scale


def written(text: str, source: str | None, target: str | None) -> str:
    """As it stands, unless a reader of the target language would take that for another number, or for none."""
    value, locale = value_of(text, source), _locale(target)
    if value is None or (_base(source) in COUNT_IN_MYRIADS and _base(target) in COUNT_IN_MYRIADS):
        return text
    is_misread = locale and _locale(source) and value_of(text, target) != value
    if DIGITS.fullmatch(text) and not is_misread:
        return text if text.isascii() else "".join(str(unicodedata.decimal(c, c)) for c in text)
    from babel.numbers import format_decimal

    is_year = not regex.search(rf"[^{''.join(HAN_DIGITS)}]", text)
    shown = format_decimal(
        value, locale=locale or "en", decimal_quantization=False, group_separator=not is_year
    )
    places = len(regex.split(r"\D", text)[-1]) if DIGITS.fullmatch(text) and value % 1 else 0
    return shown + "0" * (places - len(shown.rpartition(_point(target))[2]))  # 1.50 keeps its zero


def find(value: Decimal, text: str, language: str | None) -> Span | None:
    """Where a text has this number, in digits or in words."""
    for match in _in_digits(language).finditer(text):
        if value_of(match[0], language) == value:
            return match.span()
    pattern = _in_words(int(value), language) if value % 1 == 0 and value < 10**15 else None
    for match in pattern.finditer(text) if pattern else ():
        start, stop = match.span()
        beside = _BEFORE.search(text[max(0, start - 30) : start]), _AFTER.match(text, stop)
        # Three is in neither twenty-three nor three hundred.
        if not any(word and word[1].lower() in _number_words(language) for word in beside):
            return start, stop
    return None


def written_date(year: int | None, month: int, day: int | None, language: str | None) -> str | None:
    """None if there is no such day, or if the language writes dates as Chinese does."""
    from babel.dates import format_date, format_skeleton

    if not (locale := _locale(language)) or _base(language) in COUNT_IN_MYRIADS:
        return None
    with suppress(ValueError, KeyError):
        when = date(year or 2000, month, 1 if day is None else day)
        if year and day:
            return format_date(when, "long", locale)
        if year or day:
            return format_skeleton("MMMMd" if day else "yMMMM", when, locale=locale)
        return format_date(when, "LLLL", locale)
    return None


def find_date(year: int | None, month: int, day: int | None, text: str, language: str | None) -> Span | None:
    """From the first of its parts to the last, if they stand close together."""
    name = written_date(None, month, None, language) or ""
    stem = name[: max(3, len(name) - 1)]  # Many languages decline the month.
    named = regex.search(rf"\b{regex.escape(stem)}\w{{0,3}}", text)
    spans = [named and named.span(), *(find(Decimal(n), text, language) for n in (year, day) if n)]
    if not all(spans):
        return None
    start, stop = min(span[0] for span in spans if span), max(span[1] for span in spans if span)
    stop += len(regex.match(r"\p{Ll}*", text, pos=stop)[0])  # 14th
    return (start, stop) if stop - start <= 16 + len(name) * 2 else None


@cache
def scales(language: str | None) -> dict[str, int]:
    """Words such as million, in each of their forms."""
    locale = _locale(language)
    forms = locale.compact_decimal_formats.get("long", {}).values() if locale else ()
    patterns = ((int(size), pattern.pattern) for form in forms for size, pattern in form.items())
    return {
        word: size // 10 ** (pattern.count("0") - 1)
        for size, pattern in patterns
        if (word := regex.sub(r"[0'\s]", "", pattern).lower()).isalpha() and "0" in pattern
    }


def scale_pattern(language: str | None) -> str:
    words = sorted(
        (word for word in scales(language) if word.isascii() or len(word) > 1), key=len, reverse=True
    )
    # 3千米 is three kilometres, and 3百分点 three points.
    han = "[百千]?[万萬亿億]{1,2}|[百千](?![米克瓦卡分帕])"
    return rf"(?:\s?(?:{han})" + "".join(rf"|\s(?i:{word})\b" for word in words) + ")"


@cache
def spelled_numbers(language: str | None) -> dict[str, int]:
    """The single words for the numbers from 2 to 100."""
    words = ((word, n) for n in range(2, 101) for word in sorted(_spellings(n, language, ordinal=False)))
    return {word: n for word, n in words if word.isalpha()}


@cache
def calendar_words(language: str | None) -> dict[str, list[str]]:
    """The names of each "day" of the week, from Monday, and of each "month"."""
    if not (locale := _locale(language)):
        return {"day": [], "month": []}
    days, months = locale.days["format"]["wide"], locale.months["stand-alone"]["wide"]
    return {"day": [days[n] for n in range(7)], "month": [months[n] for n in range(1, 13)]}


def _han_value(text: str) -> Decimal | None:
    """三百六十五, 两万五 and 二〇二五 have one; 三四十, "thirty or forty", has none."""
    if not regex.fullmatch(f"[{HAN}]+", text):
        return None
    if not set(text) & HAN_UNITS.keys():
        return Decimal("".join(str(HAN_DIGITS[c]) for c in text))
    if regex.search("[一二三四五六七八九两兩]{2}|^[百千万萬亿億]", text):
        return None
    total = section = digit = unit = 0
    for character in text:
        if character in HAN_DIGITS:
            digit, unit = HAN_DIGITS[character], unit if HAN_DIGITS[character] else 0
        elif (unit := HAN_UNITS[character]) < 10**4:
            section, digit = section + (digit or 1) * unit, 0
        else:
            total = (total + section + digit) * unit if total < unit else total + (section + digit) * unit
            section = digit = 0
    # A last digit counts in the next lower unit.
    return Decimal(total + section + digit * max(1, unit // 10))


@cache
def _in_digits(language: str | None) -> regex.Pattern[str]:
    return regex.compile(DIGITS.pattern + scale_pattern(language) + "?")


@lru_cache(4096)
def _in_words(number: int, language: str | None) -> re.Pattern[str] | None:
    if not (forms := sorted(_spellings(number, language, ordinal=True), key=len, reverse=True)):
        return None
    either = "|".join("(?: and | )".join(map(re.escape, form.split(" "))) for form in forms)
    if _base(language) in COUNT_IN_MYRIADS:
        return re.compile(f"(?<![{HAN}])(?:{either.replace('二', '[二两兩]')})(?![{HAN}])")
    return re.compile(rf"(?i)\b(?:{either})\b")


@cache
def _number_words(language: str | None) -> set[str]:
    hundreds = (form.split()[-1] for form in _spellings(100, language, ordinal=False))
    return {*spelled_numbers(language), *scales(language), *hundreds}


def _spellings(number: int, language: str | None, ordinal: bool) -> set[str]:
    from unicode_rbnf import FormatPurpose

    forms: set[str] = set()
    for purpose in (
        [FormatPurpose.CARDINAL, FormatPurpose.ORDINAL][: 1 + ordinal] if _speller(language) else ()
    ):
        # Some languages have no rules for some of these, and its errors share no class.
        with suppress(Exception):
            forms.update(_speller(language).format_number(number, purpose).text_by_ruleset.values())
    forms = {form.replace("\xad", "").lower() for form in forms}
    return forms | {"a " + form[4:] for form in forms if form.startswith("one ")}


@cache
def _speller(language: str | None) -> Any:
    from unicode_rbnf import RbnfEngine

    with suppress(ValueError):
        return RbnfEngine.for_language(_base(language))
    return None


@cache
def _point(language: str | None) -> str:
    locale = _locale(language)
    return locale.number_symbols["latn"]["decimal"] if locale else "."


def _base(language: str | None) -> str:
    return (language or "").partition("-")[0]


@cache
def _locale(language: str | None) -> Locale | None:
    with suppress(ValueError, UnknownLocaleError):
        return Locale.parse(language or "", sep="-")
    return None
