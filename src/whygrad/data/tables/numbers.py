"""This module recognises numbers as people type them, and as spreadsheets in any country save them.

A *decimal mark* is the point or the comma before the decimals. Some cells can be read as a number under only one
of the two marks ("1,5"), and some under either ("1,234", or "12"). A *normalised* number is one that Python can parse,
such as "1234.5". The ways of grouping digits and of writing currencies come from the Unicode CLDR, through Babel.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Literal

from whygrad.data.rows import TypedCell

if TYPE_CHECKING:
    from babel import Locale

DecimalMark = Literal[".", ","]
DECIMAL_MARKS: tuple[DecimalMark, DecimalMark] = (".", ",")

# These are in lower case, so "\\n" is \N, which database exports write for NULL.
MISSING_VALUES = {
    *("", "?", "-", "--", "–", "—", ".", "/"),
    *("na", "n/a", "n.a.", "nan", "null", "none", "missing", "<na>", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!"),
    *("缺失", "未知", "无"),
}
# These locales supply the ways of grouping digits that are recognised, and the currencies written in letters.
LOCALES = "en_US en_GB en_IN zh_CN ja_JP de_DE de_CH fr_FR sv_SE pl_PL cs_CZ pt_BR"
# A number with no currency and no grouping: "-12", "1,5" or "3.1416". Three decimals could be a group, as in "1,234".
SIMPLE_NUMBER = re.compile(r"-?[0-9]+((?P<mark>[.,])([0-9]{1,2}|[0-9]{4,}))?")
MAX_NUMBER_CHARACTERS = 400
CURRENCY_SIGNS_END = 0x2100  # Unicode's block of currency signs ends before this code point.


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING_VALUES


def is_infinite(cell: str) -> bool:
    return cell.casefold().lstrip("+-") in ("inf", "infinity", "∞")


def is_digit_identifier(cell: str) -> bool:
    """Tell whether a cell is an identifier whose digits a float might not keep: 007, or sixteen digits or more."""
    return bool(re.fullmatch(r"0[0-9]+|[0-9]{16,}", cell))


def looks_like_number(cell: str) -> bool:
    return bool(possible_marks(cell))


def is_word(cell: str) -> bool:
    """Tell whether a cell holds text, and neither a number nor a missing value."""
    return not (is_missing(cell) or looks_like_number(cell))


def is_mostly_numbers(cells: Iterable[str]) -> bool:
    """Tell whether at least half of the cells that are not missing are numbers."""
    counts = Counter(cells)
    numbers = sum(count for cell, count in counts.items() if looks_like_number(cell))
    present = sum(count for cell, count in counts.items() if not is_missing(cell))
    return present > 0 and 2 * numbers >= present


def parse_number(cell: str) -> float:
    """Return the value of a normalised cell, or NaN for anything but a finite number."""
    try:
        value = float(cell)
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and "_" not in cell else math.nan  # `float` accepts "1_000".


def normalize_numbers(column: list[str], mark: DecimalMark) -> list[str]:
    """Rewrite "1.234,5", "$1,234.50" and the like as "1234.5". Cells that are not numbers stay as they are."""
    normalized = {}
    for cell in distinct_text_cells(column):
        is_already_normal = mark == "." and not math.isnan(parse_number(cell))
        if not is_already_normal and mark in possible_marks(cell):
            normalized[cell] = _normalize_number(cell, mark)
    if not normalized:
        return column
    return [cell if isinstance(cell, TypedCell) else normalized.get(cell, cell) for cell in column]


def distinct_text_cells(column: list[str]) -> list[str]:
    """Return each different cell that was written as text, in order. Only those can have a decimal comma.

    That leaves out each `TypedCell`, which was stored as a value, such as a spreadsheet's number.
    """
    return list(dict.fromkeys(cell for cell in column if not isinstance(cell, TypedCell)))


def possible_marks(cell: str) -> tuple[DecimalMark, ...]:
    """Return the decimal marks under which a cell can be read as a number. There are none if it is no number."""
    if simple := SIMPLE_NUMBER.fullmatch(cell):  # This spares most cells the locales, which are slow to load.
        # "12" has no mark, and fits both. "1,5" fits only its own.
        return tuple(mark for mark in DECIMAL_MARKS if simple["mark"] in (None, mark))
    if len(cell) > MAX_NUMBER_CHARACTERS or not re.search(r"\d", cell):
        return ()
    amount = _strip_currency_and_fix_sign(cell)
    return tuple(mark for mark in DECIMAL_MARKS if _number_pattern(mark).fullmatch(amount))


def _normalize_number(cell: str, mark: DecimalMark) -> str:
    """Drop a number's currency and group separators, and write its mark as a point and "%" as "e-2"."""
    amount = cell if SIMPLE_NUMBER.fullmatch(cell) else _strip_currency_and_fix_sign(cell)
    # Keep only the signs, digits, "e", "%" and the mark: with a decimal comma, "1.234,5" becomes "1234,5".
    ungrouped = re.sub(rf"[^-+\de%{mark}]", "", amount)
    return ungrouped.replace(mark, ".").replace("%", "e-2")


def _strip_currency_and_fix_sign(cell: str) -> str:
    """Remove a cell's currency, and write an accountant's (5) or 5- as -5."""
    amount = _currency_pattern().sub("", _normalize_characters(cell))
    if amount.endswith("-"):
        return f"-{amount[:-1]}"
    if amount.startswith("(") and amount.endswith(")"):
        return f"-{amount[1:-1]}"
    return amount


def _normalize_characters(text: str) -> str:
    """Write a text in lower case, with plain digits, spaces, minus signs and apostrophes: "−１’０００" → "-1'000"."""
    return unicodedata.normalize("NFKC", text).lower().replace("−", "-").replace("’", "'")


@cache
def _locales() -> list["Locale"]:
    from babel import Locale

    return [Locale.parse(name) for name in LOCALES.split()]


@cache
def _number_pattern(mark: DecimalMark) -> re.Pattern[str]:
    """Build the pattern of a number with this decimal mark, such as -1'234.5e3 or 12,34,567.8%."""
    from babel import numbers

    group_symbols = {_normalize_characters(numbers.get_group_symbol(locale)) for locale in _locales()}
    separator = f"[{''.join(group_symbols - {mark})}]"
    # A grouping is the size of the last group of digits and that of the others: (3, 3), or India's (3, 2).
    groupings = {
        locale.decimal_formats[None].grouping
        for locale in _locales()
        if numbers.get_decimal_symbol(locale) == mark
    }
    # For (3, 3) and commas, this is [1-9]\d{0,2}([,]\d{3})*[,]\d{3}, which matches "1,234" and "12,345,678".
    grouped = "|".join(
        rf"[1-9]\d{{0,{size - 1}}}({separator}\d{{{size}}})*{separator}\d{{{last_size}}}"
        for last_size, size in groupings
    )
    mantissa = rf"({grouped}|\d+)([{mark}]\d*)?|[{mark}]\d+"  # "1,234.5", "12", "12." or ".5"
    return re.compile(rf"[-+]?({mantissa})(e[-+]?\d+|%)?")


@cache
def _currency_pattern() -> re.Pattern[str]:
    """Build the pattern of what to strip from around a number in lower-case text: mainly its currency."""
    from babel import numbers

    locale_of_currency = {}
    for locale in _locales():
        for code in numbers.get_territory_currencies(locale.territory or ""):
            locale_of_currency[code] = locale
    symbols = {
        _normalize_characters(numbers.get_currency_symbol(code, locale))
        for code, locale in locale_of_currency.items()
    }
    iso_codes = "|".join(locale_of_currency).lower()
    words = "|".join(filter(str.isalpha, symbols))  # the symbols that are all letters, such as "kr"
    characters = map(chr, range(CURRENCY_SIGNS_END))
    # "Sc" is Unicode's category of currency symbols.
    signs = "".join(character for character in characters if unicodedata.category(character) == "Sc")
    alternatives = [
        rf" ?([a-z]{{1,2}}[$¥]|[{signs}元円]) ?",  # "us$5", "5 €"
        rf"(?<![^-(])(({iso_codes}) ?|({words}) )",  # at the start, or after "-" or "(": "usd5", "-kr 5"
        rf" ({iso_codes}|{words})$",  # "5 chf"
        r" (?=%)",  # the space in "5 %"
        r"^'",  # a spreadsheet's sign that the cell is text
    ]
    return re.compile("|".join(alternatives))
