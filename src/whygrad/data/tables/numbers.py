"""Numbers as people type them, and as spreadsheets in any country save them."""

import math
import re
import unicodedata
from functools import cache
from itertools import islice
from typing import Literal

from whygrad.data.rows import Exact

Mark = Literal[".", ","]  # before the decimals
MARKS: tuple[Mark, Mark] = (".", ",")
MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "none", "missing", "?", "-", "--", "–", "—", ".", "/"}
MISSING |= {"<na>", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "\\n", "缺失", "未知", "无"}
# Between them, these have the ways of grouping digits, and the currencies that are written in letters.
LOCALES = "en_US en_GB en_IN zh_CN ja_JP de_DE de_CH fr_FR sv_SE pl_PL cs_CZ pt_BR"
UNGROUPED = re.compile(r"-?[0-9]+(([.,])([0-9]{1,2}|[0-9]{4,}))?")
SAMPLE_CELLS = 300


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def is_infinite(cell: str) -> bool:
    return cell.casefold().lstrip("+-") in ("inf", "infinity", "∞")


def is_code(cell: str) -> bool:
    """Digits that would not come back the same from a number, such as 007."""
    return bool(re.fullmatch(r"0[0-9]+|[0-9]{16,}", cell))


def looks_like_number(cell: str) -> bool:
    return bool(_marks(cell))


def is_word(cell: str) -> bool:
    return not (is_missing(cell) or looks_like_number(cell))


def number(cell: str) -> float:
    """The value of a plain cell; NaN for anything but a finite number."""
    try:
        value = float(cell)
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and "_" not in cell else math.nan


def leaning(column: list[str]) -> int:
    """The cells that only a decimal comma makes sense of, less those that need a decimal point."""
    telling = (
        marks for cell in _written(column) if ("," in cell or "." in cell) and len(marks := _marks(cell)) == 1
    )
    return sum(1 if mark == "," else -1 for (mark,) in islice(telling, SAMPLE_CELLS))


def doubtful(column: list[str]) -> str | None:
    """In a column of numbers, one such as "1,234", whose value depends on the decimal mark."""
    cells = _written(column)
    if 2 * sum(map(is_word, islice(cells, SAMPLE_CELLS))) > min(len(cells), SAMPLE_CELLS):
        return None
    return next((cell for cell in cells if ("," in cell or "." in cell) and _marks(cell) == MARKS), None)


def plain(column: list[str], mark: Mark) -> list[str]:
    """With "1.234,5", "$1,234.50" and the like written as 1234.5."""
    odd = [cell for cell in _written(column) if mark == "," or math.isnan(number(cell))]
    rewritten = {cell: _rewrite(cell, mark) for cell in odd if mark in _marks(cell)}
    return [c if isinstance(c, Exact) else rewritten.get(c, c) for c in column] if rewritten else column


def _written(column: list[str]) -> dict[str, None]:
    return dict.fromkeys(cell for cell in column if not isinstance(cell, Exact))


def _marks(cell: str) -> tuple[Mark, ...]:
    """The decimal marks with which it is a number."""
    if simple := UNGROUPED.fullmatch(cell):  # Most cells need no locale, and those are slow to load.
        return tuple(mark for mark in MARKS if simple[2] in (None, mark))
    if len(cell) > 400 or not re.search(r"\d", cell):
        return ()
    bare = _bare(cell)
    return tuple(mark for mark in MARKS if _locales()[mark].fullmatch(bare))


def _rewrite(cell: str, mark: Mark) -> str:
    bare = cell if UNGROUPED.fullmatch(cell) else _bare(cell)
    return re.sub(rf"[^-+\de%{mark}]", "", bare).replace(mark, ".").replace("%", "e-2")


def _bare(cell: str) -> str:
    """Without its currency, and with an accountant's (5) or 5- as −5."""
    cell = _locales()["currency"].sub("", _folded(cell))
    if cell.endswith("-"):
        return f"-{cell[:-1]}"
    return f"-{cell[1:-1]}" if cell.startswith("(") and cell.endswith(")") else cell


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("−", "-").replace("’", "'")


@cache
def _locales() -> dict[str, re.Pattern[str]]:
    """From the Unicode CLDR: the pattern of a number for each decimal mark, and that of a currency."""
    from babel import Locale, numbers

    locales = list(map(Locale.parse, LOCALES.split()))
    between = {_folded(numbers.get_group_symbol(locale)) for locale in locales}
    patterns = {}
    for mark in MARKS:
        group = f"[{''.join(between - {mark})}]"
        sizes = {x.decimal_formats[None].grouping for x in locales if numbers.get_decimal_symbol(x) == mark}
        whole = "|".join(rf"[1-9]\d{{0,{n - 1}}}({group}\d{{{n}}})*{group}\d{{{last}}}" for last, n in sizes)
        patterns[str(mark)] = rf"[-+]?(({whole}|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+|%)?"
    codes = {code: x for x in locales for code in numbers.get_territory_currencies(x.territory or "")}
    symbols = {_folded(numbers.get_currency_symbol(code, locale)) for code, locale in codes.items()}
    iso, words = "|".join(codes).lower(), "|".join(filter(str.isalpha, symbols))
    signs = "".join(chr(code) for code in range(0x2100) if unicodedata.category(chr(code)) == "Sc")
    named = rf"(?<![^-(])(({iso}) ?|({words}) )| ({iso}|{words})$"
    patterns["currency"] = rf" ?([a-z]{{1,2}}[$¥]|[{signs}元円]) ?|{named}| (?=%)|^'"
    return {name: re.compile(pattern) for name, pattern in patterns.items()}
