"""Which of a table's rows are data: not its titles, its header, its totals, or the notes under it."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise, zip_longest

import numpy as np

from whygrad.data.grid import Start, filled, opening, usual_cells
from whygrad.data.rows import Row, commonest
from whygrad.data.tables.numbers import is_missing, is_word, looks_like_number, number
from whygrad.errors import InputError, Note

SAMPLE = 200  # rows
TOTAL = re.compile(
    r"(grand |sub-?)?totals?|sum|(zwischen|gesamt)?summe|(ins)?gesamt|totale|totaal|somme|suma|razem|итого|всего"
    r"|[合总總小共][计計]|总和|汇总|합계"
)
MEAN = re.compile(r"average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|среднее|平均值?|均值")
REMARK = re.compile(r"[*#]|[^\d:：]+[:：]")  # "Source: our survey"


class Unsure(InputError):
    """Two readings are both likely. The message names the flag that settles it."""


class Top:
    """The first rows of a table, and what they say of its header."""

    def __init__(self, rows: list[Row], names: Collection[str]) -> None:
        self.rows = [(line, [cell.strip() for cell in cells]) for line, cells in rows]
        self.names = set(names)  # that a model asks for
        self.usual = usual_cells(self.rows)
        data = [cells for _, cells in self.rows if filled(cells) >= min(2, self.usual)][:SAMPLE]
        self.width = commonest(max(n for n, cell in enumerate(cells, 1) if cell) for cells in data)
        self.data = [cells for cells in data if len(cells) >= self.width]
        columns = list(zip_longest(*self.data, fillvalue=""))
        self.counts = [Counter(filter(None, column)) for column in columns]
        distinct = zip_longest(*set(map(tuple, self.data)), fillvalue="")  # A repeated header counts once.
        self.numeric = [_mostly_numbers(Counter(column)) for column in distinct]

    def start(self, name: str, header: bool | None, expected: bool | None, notes: list[str]) -> Start:
        """`header` is what the user says, and `expected` what holds if the table leaves it open."""
        places = list(opening(self.rows, lambda cells: not any(self.numeric) or not self._heads(cells)))
        if not places:
            raise InputError(f"{name} is empty.", f"{name} 是空的。")
        broad = [place for place in places if self._is_broad(self.rows[place][1])] or places
        best = max(broad, key=lambda place: (*self._merit(self.rows[place][1]), place))
        line, cells = self.rows[best]
        if header is None:
            header = self._heads(cells)
            if header is None and expected is None and self._is_torn(cells):
                raise Unsure(
                    f"{name}, line {line}: this may be a header or a row of data, since its words come again "
                    "further down. Give --header or --no-header.",
                    f"{name} 第 {line} 行：这些词在下面又出现了，所以它既可能是表头，"
                    "也可能是数据。请用 --header 或 --no-header 说明。",
                )
            if header is None and expected is not False:
                header = True
                notes.append(
                    Note(
                        f"Line {line} of {name} is taken as a header; if it is data, give --no-header.",
                        f"{name} 的第 {line} 行被当作表头；如果它是数据，请用 --no-header。",
                    )
                )
            elif not header:
                notes.append(
                    Note(
                        f"{name} is taken to have no header; if line {line} is one, give --header.",
                        f"{name} 被当作没有表头；如果第 {line} 行是表头，请用 --header。",
                    )
                )
        if header:
            return best, True
        return next((place for place in places if not self._is_title(self.rows[place][1])), best), False

    def _heads(self, cells: list[str]) -> bool | None:
        """Whether a row is a header, or None where that cannot be told."""
        if self._names(cells):
            return True
        tops = [c for c, numeric in zip(cells, self.numeric, strict=False) if numeric and not is_missing(c)]
        again = self._recurring(cells)
        if not tops:
            return False if again and all(again) else True if again and not self._is_torn(cells) else None
        if not any(map(is_word, tops)):
            return self._counts_columns(cells, tops)
        return all(map(is_word, tops)) or (False if again and all(again) else None)

    def _names(self, cells: list[str]) -> bool:
        named = self.names & {cell.casefold() for cell in cells}
        return 2 * len(named) > len(self.names) and any(map(is_word, named))

    def _counts_columns(self, cells: list[str], tops: list[str]) -> bool:
        """As pandas names columns that have no names, or as years do."""
        if len(cells) > 3 and len(tops) > 2 and tops == list(map(str, range(len(tops)))):
            return True
        years = [int(top) for top in tops if re.fullmatch(r"(19|20)\d\d", top)]
        below = [c for c in self.data[-1] if re.fullmatch(r"(19|20)\d\d", c)] if self.data else []
        return len(years) == len(tops) > max(1, len(below)) and all(a < b for a, b in pairwise(years))

    def _recurring(self, cells: list[str]) -> list[bool]:
        """For each column of text that can tell, whether other rows hold this row's word."""
        same, votes = self.data.count(cells), []
        for cell, counts, numeric in zip(cells, self.counts, self.numeric, strict=False):
            if cell and not numeric and (counts[cell] > same or 2 * len(counts) <= counts.total()):
                votes.append(counts[cell] > same)
        return votes

    def _is_torn(self, cells: list[str]) -> bool:
        again = self._recurring(cells)
        return not any(self.numeric) and (self.data.count(cells) > 1 or 2 * sum(again) >= len(again) > 0)

    def _merit(self, cells: list[str]) -> tuple[bool, bool, int, bool]:
        words, is_new = sum(map(is_word, cells)), not any(self._recurring(cells))
        return self._names(cells), self._heads(cells) is not False, words, is_new

    def _is_broad(self, cells: list[str]) -> bool:
        """A header may leave cells empty, and R leaves out the one above the rows' names. A title fills one."""
        is_lone = filled(cells) == 1 and self.usual > 1 and not (self.width == 2 and not cells[0])
        return not is_lone and len(cells) >= self.width - 1

    def _is_title(self, cells: list[str]) -> bool:
        is_short = filled(cells) == 1 < self.usual or len(cells) < self.width
        first = next(filter(None, cells))
        return is_short and is_word(first) and not any(self._recurring(cells))


def notes_under(rows: list[Row], every_row: bool) -> int:
    """How many of the last rows are remarks, such as the table's source. None of the rows is empty."""
    top = [cells for _, cells in rows[:SAMPLE]]
    top = [cells for cells in top if filled(cells) > 1] or top
    left = min(next(n for n, cell in enumerate(cells) if cell) for cells in top)
    firsts = Counter(cells[left] for _, cells in rows if len(cells) > left)
    is_numeric = _mostly_numbers(Counter(cells[left] for cells in top))
    usual, width = usual_cells(rows[:SAMPLE]), commonest(map(len, top))
    for count, ((above, _), (line, cells)) in enumerate(reversed(list(pairwise(rows[-SAMPLE:])))):
        first = next(filter(None, cells[: left + 1]), "")
        is_lone, is_ragged = filled(cells) == 1 < usual, len(cells) != width
        is_remark = REMARK.match(first) and not REMARK.match(top[0][left])
        stands_apart = is_numeric or ((usual > 2 or line > above + 1) and (is_ragged or not every_row))
        is_note = is_remark or (is_lone and stands_apart) or (is_numeric and is_ragged)
        if not (is_note and is_word(first) and firsts[first] <= 1):
            return count
    return len(rows[-SAMPLE:]) - 1


def starts_with_units(columns: list[list[str]]) -> bool:
    """Whether the first row has nothing but a word, such as "kg", above some of the columns of numbers."""
    tops = [column for column in columns if not is_missing(column[0])]
    is_unit = (is_word(c[0]) and c[0] not in c[1:] and _mostly_numbers(Counter(c[1:SAMPLE])) for c in tops)
    return len(columns) > 1 and bool(tops) and all(is_unit)


@np.errstate(all="ignore")
def totals(columns: list[list[str]]) -> set[int]:
    """The places of the rows that sum others up. Numbers are plain."""
    labelled: dict[str, list[int]] = {}
    for column in columns:
        labels = {cell for cell in set(column) if cell[:1].isalpha() and _label(cell)}
        for row, cell in enumerate(column if labels else []):
            if cell in labels:
                labelled.setdefault(cell, []).append(row)
    marked = sorted({row for rows in labelled.values() for row in rows})
    if not marked:
        return {len(columns[0]) - 1} if _ends_in_sums(columns) else set()
    values = np.array([list(map(number, column)) for column in columns]).T
    whole, found = np.delete(values, marked, axis=0), set()
    groups = {row: values[before + 1 : row] for before, row in pairwise([-1, *marked])}
    edges = {0, *(row for n, row in enumerate(marked) if len(values) - row == len(marked) - n)}

    def sums_up(row: int, is_mean: bool, is_alone: bool) -> bool:
        cells, parts = [column[row] for column in columns], [groups[row], *[whole] * (row in edges)]
        fits = [_adds_up(cells, part, is_mean) for part in parts if len(part)]
        is_plain = is_alone and row in edges and not is_mean and len(whole) > 0
        return any(fit and all(fit) for fit in fits) or (is_plain and (any(map(any, fits)) or "" in cells))

    for label, rows in labelled.items():  # "Total" or "Average" may also be a class like any other.
        if all(sums_up(row, _label(label) is MEAN, len(rows) == 1) for row in rows):
            found.update(rows)
    return found


def _label(cell: str) -> re.Pattern[str] | None:
    return next((kind for kind in (TOTAL, MEAN) if kind.fullmatch(cell.casefold().rstrip(" :：."))), None)


def _ends_in_sums(columns: list[list[str]]) -> bool:
    """With no label that is known, only its numbers give the last row away."""
    evidence = int(any(not column[-1] for column in columns))
    for *cells, last in columns:
        if not np.isnan(number(last)):
            above = np.array(list(map(number, cells)))[:, None]
            if len(cells) < 5 or not all(_adds_up([last], above, False)):
                return False
            evidence += abs(number(last)) > 1.5 * np.abs(np.nan_to_num(above)).max()
    return evidence >= 2


def _adds_up(cells: list[str], rows: np.ndarray, as_mean: bool) -> list[bool]:
    """For each number among the cells, whether it is its column's sum or mean, as far as it is written."""
    known = (~np.isnan(rows)).sum(axis=0)
    wanted = np.nansum(rows, axis=0) / (known if as_mean else 1)
    return [
        bool(abs(value - total) <= 0.51 * 0.1 ** len(cell.partition(".")[2]) + 1e-3 * abs(total))
        for cell, total in zip(cells, wanted, strict=True)
        if not np.isnan(value := number(cell))
    ]


def _mostly_numbers(counts: Counter[str]) -> bool:
    numbers = sum(count for cell, count in counts.items() if looks_like_number(cell))
    return 2 * numbers >= sum(count for cell, count in counts.items() if not is_missing(cell)) > 0
