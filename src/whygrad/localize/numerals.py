"""This module reads and writes numbers and dates as each language does: 3, three, 三; 30,000, 3万; 3月14日, March 14.

The translator uses it to rewrite a source's numbers for the target language, and to find them in a translation. It
relies on Unicode's locale data (CLDR): Babel for separators, months and words such as "million", and unicode-rbnf
for numbers in words. A language is a code such as "de" or "zh-Hant", or None if it is not known.
"""

import datetime
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import regex
from babel import Locale, UnknownLocaleError

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

Span = tuple[int, int]  # where something starts and stops in a text

MYRIAD = 10**4  # Chinese groups digits by this unit, 万, as English does by the thousand.
MYRIAD_LANGUAGES = ("zh", "ja", "ko", "yue")  # These count in ten thousands, and write dates alike.
# These are the Chinese digits from 0 to 9, then another 0 and two other forms of 2.
HAN_DIGITS = dict(zip("〇一二三四五六七八九零两兩", [*range(10), 0, 2, 2], strict=True))
HAN_UNITS = {"十": 10, "百": 100, "千": 1000, "万": MYRIAD, "萬": MYRIAD, "亿": MYRIAD**2, "億": MYRIAD**2}
HAN = "".join([*HAN_DIGITS, *HAN_UNITS])
# This matches digits with their separators: 1,500.25, or 1 500 with a no-break space.
DIGITS = regex.compile(r"\d+(?:[.,]\d+|[\xa0\u202f]\d{3}(?!\d))*")

MAX_NUMBER_CHARACTERS = 24  # A longer number is only ever copied.
MAX_NUMBER_IN_WORDS = 10**15  # From here up, a number is sought only in digits.
MAX_WORD_CHARACTERS = 30  # The word before a number is sought within this number of characters.
# A date that is found in a text may be twice as long as its month's name, plus this number of characters.
MAX_DATE_EXTRA_CHARACTERS = 16
LEAP_YEAR = 2000  # It stands in for a missing year, so that February 29 exists.

_WORD_BEFORE = re.compile(r"(\w+)[ -]$")  # the "twenty-" of twenty-three
_WORD_AFTER = re.compile(r"[ -](\w+)")  # the " hundred" of three hundred


class Date(NamedTuple):
    """This is a date that may lack its year or its day."""

    year: int | None
    month: int
    day: int | None


def parse_number(text: str, language: str | None) -> Decimal | None:
    """Return the value of digits with any word of scale after them, or of Chinese numerals.

    A word of scale is one such as "million". Text that is not a plain number, such as 1.2.3, gives None.
    """
    if len(text) > MAX_NUMBER_CHARACTERS:
        return None
    digits = DIGITS.match(text)
    if not digits:
        return _parse_han_number(text)
    # Groups of thousands are tried first: in German, 1.500 is not one and a half.
    # `grouped` matches 1,500,000 with any separator but the language's decimal point.
    grouped = rf"[1-9]\d{{0,2}}(?:[^\d{_decimal_point(language)}]\d{{3}})+"
    number = regex.fullmatch(rf"(?P<whole>{grouped}|\d+)(?:[.,](?P<fraction>\d+))?", digits[0])
    if not number:
        return None
    whole = regex.sub(r"\D", "", number["whole"])
    fraction = number["fraction"] or ""
    return Decimal(f"{whole}.{fraction}") * _parse_scale(text[digits.end() :], language)


def _parse_scale(text: str, language: str | None) -> int:
    """Return the factor that words such as "million" or 千万 stand for, or 1 if there are none."""
    text = text.strip().lower()
    # Each Chinese character is a word of its own: 千万 is a thousand times ten thousand.
    words = list(text) if regex.fullmatch(f"[{HAN}]*", text) else [text]
    scale = 1
    for word in words:
        scale *= HAN_UNITS.get(word) or _scale_words(language).get(word, 1)
    return scale


def _parse_han_number(text: str) -> Decimal | None:
    """Return the value of Chinese numerals: 三百六十五, 两万五 or 二〇二五. 三四十, "thirty or forty", has none."""
    if not regex.fullmatch(f"[{HAN}]+", text):
        return None
    if HAN_UNITS.keys().isdisjoint(text):  # With no units, it is read digit by digit: 二〇二五 is 2025.
        return Decimal("".join(str(HAN_DIGITS[character]) for character in text))
    # Two digits in a row are a vague range, and a number does not start with a unit above ten.
    if regex.search("[一二三四五六七八九两兩]{2}|^[百千万萬亿億]", text):
        return None
    total = 0  # the value up to the last 万 (10⁴) or 亿 (10⁸)
    section = 0  # the thousands, hundreds and tens since then
    digit = 0  # a digit that still waits for its unit
    unit = 0  # the last unit that was read
    for character in text:
        if character in HAN_DIGITS:
            digit = HAN_DIGITS[character]
            if digit == 0:  # 三百零五 is 305: after 零 (zero), a last digit counts as ones.
                unit = 0
            continue
        unit = HAN_UNITS[character]
        if unit < MYRIAD:
            section += (digit or 1) * unit
        elif total < unit:  # In 三万亿, the 亿 multiplies all that came before it.
            total = (total + section + digit) * unit
            section = 0
        else:
            total += (section + digit) * unit
            section = 0
        digit = 0
    # A last digit counts in the next lower unit: 两万五 is 25,000.
    last_digit_unit = max(1, unit // 10)
    return Decimal(total + section + digit * last_digit_unit)


def localize_number(text: str, source: str | None, target: str | None) -> str:
    """Rewrite a number for the target language, if its readers would misread it (German 1.500) or not know it (3万).

    Any other number keeps its form, with its digits in ASCII. Between two of MYRIAD_LANGUAGES, nothing changes.
    """
    value = parse_number(text, source)
    if value is None or (_counts_in_myriads(source) and _counts_in_myriads(target)):
        return text
    is_in_digits = DIGITS.fullmatch(text)
    would_be_misread = _locale(target) and _locale(source) and parse_number(text, target) != value
    if is_in_digits and not would_be_misread:
        # Digits of other scripts become ASCII (٣ → 3), and the separators stay.
        return "".join(str(unicodedata.decimal(character, character)) for character in text)

    from babel.numbers import format_decimal

    is_year = all(character in HAN_DIGITS for character in text)  # 二〇二五 is 2025, with no comma.
    written = format_decimal(
        value, locale=_locale(target) or "en", decimal_quantization=False, group_separator=not is_year
    )
    if is_in_digits and value % 1:  # 1.50 keeps its zero.
        source_decimals = regex.split(r"\D", text)[-1]
        _, _, written_decimals = written.rpartition(_decimal_point(target))
        written += "0" * (len(source_decimals) - len(written_decimals))
    return written


def find_number(value: Decimal, text: str, language: str | None) -> Span | None:
    """Return where a text has this number, in digits or in words."""
    for match in _pattern_in_digits(language).finditer(text):
        if parse_number(match[0], language) == value:
            return match.span()
    has_fraction = value % 1 != 0
    if has_fraction or value >= MAX_NUMBER_IN_WORDS:
        return None
    pattern = _pattern_in_words(int(value), language)
    if not pattern:
        return None
    for match in pattern.finditer(text):
        if not _is_part_of_larger_number(text, match.span(), language):
            return match.span()
    return None


def _is_part_of_larger_number(text: str, span: Span, language: str | None) -> bool:
    """Tell whether a number in words has another beside it, as "three" has in twenty-three and in three hundred."""
    start, stop = span
    before = _WORD_BEFORE.search(text[max(0, start - MAX_WORD_CHARACTERS) : start])
    after = _WORD_AFTER.match(text, stop)
    return any(word and word[1].lower() in _number_words(language) for word in (before, after))


def localize_date(date: Date, language: str | None) -> str | None:
    """Write a Chinese date in another language.

    Return None if there is no such day, if the language is unknown, or if it writes dates as Chinese does.
    """
    from babel.dates import format_date, format_skeleton

    locale = _locale(language)
    if not locale or _counts_in_myriads(language):
        return None
    try:
        whole = datetime.date(date.year or LEAP_YEAR, date.month, 1 if date.day is None else date.day)
        if date.year and date.day:
            return format_date(whole, "long", locale)  # March 14, 2025
        if date.day:
            return format_skeleton("MMMMd", whole, locale=locale)  # March 14
        if date.year:
            return format_skeleton("yMMMM", whole, locale=locale)  # March 2025
        return format_date(whole, "LLLL", locale)  # March
    except (ValueError, KeyError):
        return None


def find_date(date: Date, text: str, language: str | None) -> Span | None:
    """Return where a text has this date, from the first of its parts to the last, if they stand close together."""
    month_name = localize_date(Date(year=None, month=date.month, day=None), language) or ""
    # Many languages inflect the month, so its last letter may give way to an ending of up to three. Russian's
    # март (March) is марта in a date.
    stem = month_name[: max(3, len(month_name) - 1)]
    month = regex.search(rf"\b{regex.escape(stem)}\w{{0,3}}", text)
    if not month:
        return None
    start, stop = month.span()
    for number in filter(None, (date.year, date.day)):
        span = find_number(Decimal(number), text, language)
        if not span:
            return None
        number_start, number_stop = span
        start = min(start, number_start)
        stop = max(stop, number_stop)
    stop += len(regex.match(r"\p{Ll}*", text, pos=stop)[0])  # the "th" of 14th
    max_length = MAX_DATE_EXTRA_CHARACTERS + 2 * len(month_name)
    return (start, stop) if stop - start <= max_length else None


def scale_pattern(language: str | None) -> str:
    """Return the pattern of a word of scale after digits: the " million" of 3 million, or the 万 of 3万."""
    # Words of one character, such as 万, are left to the pattern `han`.
    words = [word for word in _scale_words(language) if word.isascii() or len(word) > 1]
    words.sort(key=len, reverse=True)
    # 千 (thousand) and 百 (hundred) do not count where they start a unit: 千米 is a kilometre, and 百分点 a
    # percentage point.
    han = "[百千]?[万萬亿億]{1,2}|[百千](?![米克瓦卡分帕])"  # 万, 千万, 万亿; or 千 alone
    alternatives = [rf"\s?(?:{han})", *(rf"\s(?i:{word})\b" for word in words)]
    return f"(?:{'|'.join(alternatives)})"


@cache
def spelled_numbers(language: str | None) -> dict[str, int]:
    """Return the single words for the numbers from 2 to 100, each with its value."""
    values = {}
    for number in range(2, 101):
        for spelling in sorted(_spell_out(number, language, with_ordinals=False)):
            if spelling.isalpha():
                values[spelling] = number
    return values


@cache
def calendar_words(language: str | None) -> dict[str, list[str]]:
    """Return the names of the weekdays, from Monday, under the key "day", and those of the months under "month"."""
    locale = _locale(language)
    if not locale:
        return {"day": [], "month": []}
    days = locale.days["format"]["wide"]
    months = locale.months["stand-alone"]["wide"]
    return {"day": [days[day] for day in range(7)], "month": [months[month] for month in range(1, 13)]}


@cache
def _scale_words(language: str | None) -> dict[str, int]:
    """Return words such as "million", in each of their forms, with their values."""
    locale = _locale(language)
    if not locale:
        return {}
    values = {}
    # For each plural form, CLDR has a pattern for each size: "00 million" is the one for 10,000,000.
    for patterns in locale.compact_decimal_formats.get("long", {}).values():
        for size, pattern in patterns.items():
            word = regex.sub(r"[0'\s]", "", pattern.pattern).lower()
            zeros = pattern.pattern.count("0")
            if word.isalpha() and zeros:
                values[word] = int(size) // 10 ** (zeros - 1)
    return values


@cache
def _number_words(language: str | None) -> set[str]:
    """Return the words that numbers are built from, such as "twenty", "hundred" and "million"."""
    # The last word of "one hundred" is the word for a hundred.
    hundreds = [spelling.split()[-1] for spelling in _spell_out(100, language, with_ordinals=False)]
    return {*spelled_numbers(language), *_scale_words(language), *hundreds}


@cache
def _pattern_in_digits(language: str | None) -> regex.Pattern[str]:
    return regex.compile(DIGITS.pattern + scale_pattern(language) + "?")


@lru_cache(4096)
def _pattern_in_words(number: int, language: str | None) -> re.Pattern[str] | None:
    """Return the pattern of every spelling of a number, or None if the language has no rules for spelling one."""
    spellings = sorted(_spell_out(number, language, with_ordinals=True), key=len, reverse=True)
    if not spellings:
        return None
    patterns = []
    for spelling in spellings:
        words = [re.escape(word) for word in spelling.split(" ")]
        patterns.append("(?: and | )".join(words))  # "One hundred five" is also "one hundred and five".
    either = "|".join(patterns)
    if _counts_in_myriads(language):
        either = either.replace("二", "[二两兩]")  # the three ways to write a 2
        return re.compile(f"(?<![{HAN}])(?:{either})(?![{HAN}])")
    return re.compile(rf"(?i)\b(?:{either})\b")


def _spell_out(number: int, language: str | None, with_ordinals: bool) -> set[str]:
    """Return the ways to write a number in words, in lower case."""
    from unicode_rbnf import FormatPurpose

    speller = _speller(language)
    if not speller:
        return set()
    purposes = [FormatPurpose.CARDINAL]
    if with_ordinals:
        purposes.append(FormatPurpose.ORDINAL)
    spellings: set[str] = set()
    for purpose in purposes:
        # Some languages have no rules for some of these, and the library's errors share no class.
        with suppress(Exception):
            spellings.update(speller.format_number(number, purpose).text_by_ruleset.values())
    spellings = {spelling.replace("\N{SOFT HYPHEN}", "").lower() for spelling in spellings}
    # "One hundred" is also "a hundred".
    with_article = {
        "a " + spelling.removeprefix("one ") for spelling in spellings if spelling.startswith("one ")
    }
    return spellings | with_article


@cache
def _speller(language: str | None) -> "RbnfEngine | None":
    from unicode_rbnf import RbnfEngine

    try:
        return RbnfEngine.for_language(_without_subtags(language))
    except ValueError:
        return None


@cache
def _decimal_point(language: str | None) -> str:
    locale = _locale(language)
    return locale.number_symbols["latn"]["decimal"] if locale else "."


def _counts_in_myriads(language: str | None) -> bool:
    return _without_subtags(language) in MYRIAD_LANGUAGES


def _without_subtags(language: str | None) -> str:
    """Return a code's language alone: "zh" for "zh-Hant"."""
    return (language or "").partition("-")[0]


@cache
def _locale(language: str | None) -> Locale | None:
    try:
        return Locale.parse(language or "", sep="-")
    except (ValueError, UnknownLocaleError):
        return None
