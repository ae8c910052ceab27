"""Numbers as people type them, and as spreadsheets in any country save them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from whygrad.errors import InputError

MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "none", "missing", "?", "-", "--", "–", "—", ".", "/"}
MISSING |= {"<na>", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "\\n", "缺失", "未知", "无"}
# With a decimal point, then with a decimal comma. The other mark may stand between groups of three digits.
POINT, COMMA = (
    re.compile(rf"[-+]?(([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?")
    for mark, group in (".,", ",.")
)


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def is_number(cell: str) -> bool:
    return bool(POINT.fullmatch(bare := _bare(cell)) or COMMA.fullmatch(bare))


def read_numbers(cells: Sequence[str], lines: Sequence[int], file: str, column: str) -> np.ndarray:
    """A column's numbers, with NaN where one is missing."""
    with suppress(ValueError):
        if not np.isinf(numbers := np.array(cells, float)).any():
            return numbers
    bare = {n: _bare(cell) for n, cell in enumerate(cells) if not is_missing(cell)}
    # "1,234" fits both ways of writing, so it is read as the column's other cells are.
    misfits = [[n for n, cell in bare.items() if not style.fullmatch(cell)] for style in (POINT, COMMA)]
    mark, group = ",." if len(misfits[1]) < len(misfits[0]) else ".,"
    wrong = min(misfits, key=len)
    if not any(misfits) and (unsure := [n for n, cell in bare.items() if "," in cell]):
        if not any(len(cell.lstrip("+-")) <= 3 for cell in bare.values()) and len(bare) < 3:
            wrong = unsure
    numbers = np.full(len(cells), math.nan)
    if not wrong:
        numbers[list(bare)] = [float(re.sub(f"[{group} ']", "", c).replace(mark, ".")) for c in bare.values()]
        wrong = np.flatnonzero(np.isinf(numbers)).tolist()
    if wrong:
        raise InputError(
            f"{file}, line {lines[wrong[0]]}: {cells[wrong[0]][:40]!r} in the column {column!r} cannot be read "
            "as a number. Write it like 1234.5, or leave the cell empty."
        )
    return numbers


def _bare(cell: str) -> str:
    """Without a currency or per cent sign, and with an accountant's (5) as −5."""
    cell = unicodedata.normalize("NFKC", cell).lower().replace("−", "-").replace("’", "'")
    cell = re.sub(r"\s*[$€£¥%元]\s*", "", cell).lstrip("'")
    return re.sub(r"^\((.*)\)$", r"-\1", cell)
