"""This module finds the rows under a table's header that are not data: units, totals and footnotes.

Spreadsheets that were made for people to read often have them, and a model must not learn from them:

    fruit                 weight
                          kg         units
    apple                 3
    pear                  4
    Total                 7          a total
    Source: our survey               a footnote

A `Row` is a line number and a list of cells. A *word* is any cell that is neither a number nor a missing value.
"""

import re
from collections import Counter
from itertools import pairwise, takewhile

import numpy as np

from whygrad.data.header import count_filled, usual_filled
from whygrad.data.rows import Row, commonest
from whygrad.data.tables.numbers import is_missing, is_mostly_numbers, is_word, parse_number

SAMPLE_DATA_ROWS = 200  # What the data look like is judged from this many rows.
TOTAL_LABEL = re.compile(
    r"(grand |sub-?)?totals?|sum|(zwischen|gesamt)?summe|(ins)?gesamt|totale|totaal|somme|suma|razem|итого|всего"
    r"|[合总總小共][计計]|总和|汇总|합계"
)
MEAN_LABEL = re.compile(r"average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|среднее|平均值?|均值")
FOOTNOTE_START = re.compile(r"[*#]|[^\d:：]+[:：]")  # "* estimated", or "Source: our survey"

# A written total may differ from the true one by the sum of these two tolerances.
ROUNDING_TOLERANCE = 0.51  # in units of the total's last written digit
RELATIVE_TOLERANCE = 1e-3  # as a share of the true total
MIN_ROWS_ABOVE_UNLABELLED_TOTAL = 5
STANDS_OUT_FACTOR = 1.5  # A sum "stands out" if it exceeds the largest number above it by this factor.


def starts_with_units(columns: list[list[str]]) -> bool:
    """Tell whether the first row gives units: each cell that it fills is a word, such as "kg", above numbers."""
    filled_columns = [column for column in columns if not is_missing(column[0])]
    return len(columns) > 1 and bool(filled_columns) and all(map(_starts_with_unit, filled_columns))


def _starts_with_unit(column: list[str]) -> bool:
    first = column[0]
    return is_word(first) and first not in column[1:] and is_mostly_numbers(column[1:SAMPLE_DATA_ROWS])


def count_footnotes(rows: list[Row], is_predicting: bool) -> int:
    """Count the rows at the end of a table that are remarks, such as its source. None of `rows` may be empty.

    `is_predicting` says that the user wants an answer for every row, so dropping a row takes more evidence.
    """
    sample = [cells for _, cells in rows[:SAMPLE_DATA_ROWS]]
    # Rows that fill one cell may be footnotes, so they are left out of the sample, unless all the rows are such.
    sample = [cells for cells in sample if count_filled(cells) > 1] or sample
    usual_filled_count = usual_filled(rows[:SAMPLE_DATA_ROWS])  # how many cells a row of data fills
    width = commonest(map(len, sample))

    # A footnote starts in the table's first column, or to the left of it if the sheet has a margin of empty columns.
    first_column = min(map(_first_filled_position, sample))
    first_column_counts = Counter(cells[first_column] for _, cells in rows if len(cells) > first_column)
    first_column_is_numeric = is_mostly_numbers(cells[first_column] for cells in sample)
    data_look_like_footnotes = bool(FOOTNOTE_START.match(sample[0][first_column]))

    def is_footnote(cells: list[str], follows_gap: bool) -> bool:
        """Judge one row. `follows_gap` says that an empty line stands above it."""
        text = next(filter(None, cells[: first_column + 1]), "")
        if not is_word(text) or first_column_counts[text] > 1:  # A word that recurs is a category.
            return False
        if FOOTNOTE_START.match(text) and not data_look_like_footnotes:
            return True
        stands_alone = count_filled(cells) == 1 and usual_filled_count > 1
        is_ragged = len(cells) != width
        if first_column_is_numeric:
            return stands_alone or is_ragged
        # Under a column of text, a lone word may also be a row of data whose other values are missing.
        # That is likeliest in a table of two columns, so there the word must also follow an empty line.
        # When predicting, the row must also have a different number of cells from the data.
        return stands_alone and (usual_filled_count > 2 or follows_gap) and (is_ragged or not is_predicting)

    # Go up from the last row. The first row has none above it, and so is never counted.
    neighbours = list(pairwise(rows[-SAMPLE_DATA_ROWS:]))
    count = 0
    for (line_above, _), (line, cells) in reversed(neighbours):
        if not is_footnote(cells, follows_gap=line > line_above + 1):
            break
        count += 1
    return count


def _first_filled_position(cells: list[str]) -> int:
    return next(position for position, cell in enumerate(cells) if cell)


@np.errstate(all="ignore")  # The mean of a column of text is 0 / 0.
def find_totals(columns: list[list[str]]) -> set[int]:
    """Return the positions of the rows that are sums or means of others. Numbers must be written as in 1234.5.

    A *label* is a cell such as "Total" or "Average". That may also be an ordinary category, so a labelled row counts
    only if its numbers confirm the label, or if it is a single grand total at the top or the bottom.
    """
    rows_by_label = _find_labelled_rows(columns)
    labelled = sorted({row for rows in rows_by_label.values() for row in rows})
    if not labelled:
        last_row = len(columns[0]) - 1
        return {last_row} if _ends_in_unlabelled_total(columns) else set()

    values = np.array([list(map(parse_number, column)) for column in columns]).T  # [rows, columns]
    all_data = np.delete(values, labelled, axis=0)
    # A subtotal covers the rows since the labelled row before it.
    group_above = {row: values[previous + 1 : row] for previous, row in pairwise([-1, *labelled])}
    # A grand total is the first row, or is among the labelled rows that end the table.
    edge_rows = {0, *_find_trailing_rows(set(labelled), row_count=len(values))}

    def is_total(row: int, is_mean: bool, is_only_use_of_label: bool) -> bool:
        """Tell whether a labelled row adds up its own group, or at an edge of the table all the data."""
        cells = [column[row] for column in columns]
        scopes = [group_above[row], all_data] if row in edge_rows else [group_above[row]]
        # A scope is a set of rows that this row might add up. `matches` has a list for each scope, which says
        # of each number in this row whether it is the scope's total.
        matches = [_match_totals(cells, scope, is_mean) for scope in scopes if len(scope)]
        # A row with no numbers gives empty lists, which must not count as matching.
        if any(match and all(match) for match in matches):
            return True
        # A single "Total" at the table's edge needs less evidence: one column that adds up, or one empty cell.
        is_single_grand_total = (
            is_only_use_of_label and row in edge_rows and not is_mean and len(all_data) > 0
        )
        some_column_adds_up = any(any(match) for match in matches)
        return is_single_grand_total and (some_column_adds_up or "" in cells)

    totals = set()
    for label, rows in rows_by_label.items():
        is_mean = _is_label(MEAN_LABEL, label)
        if all(is_total(row, is_mean, is_only_use_of_label=len(rows) == 1) for row in rows):
            totals.update(rows)
    return totals


def _find_trailing_rows(labelled: set[int], row_count: int) -> list[int]:
    """Return the labelled rows that have no unlabelled row below them."""
    rows_from_last = reversed(range(row_count))
    return list(takewhile(lambda row: row in labelled, rows_from_last))


def _find_labelled_rows(columns: list[list[str]]) -> dict[str, list[int]]:
    """Map each cell that says "total" or "mean", in one of the known languages, to the rows that hold it."""
    rows_by_label: dict[str, list[int]] = {}
    for column in columns:
        words = [cell for cell in set(column) if cell[:1].isalpha()]
        labels = {word for word in words if _is_label(TOTAL_LABEL, word) or _is_label(MEAN_LABEL, word)}
        if not labels:
            continue
        for row, cell in enumerate(column):
            if cell in labels:
                rows_by_label.setdefault(cell, []).append(row)
    return rows_by_label


def _is_label(pattern: re.Pattern[str], cell: str) -> bool:
    return bool(pattern.fullmatch(cell.casefold().rstrip(" :：.")))


def _ends_in_unlabelled_total(columns: list[list[str]]) -> bool:
    """Tell whether every number in the last row is its column's sum, with two clues that this is no accident.

    An empty cell in the row is one clue. Each sum that stands out above the rest of its column is another.
    """
    has_empty_cell = any(not column[-1] for column in columns)
    clues = 1 if has_empty_cell else 0
    for *cells_above, last_cell in columns:
        last_value = parse_number(last_cell)
        if np.isnan(last_value):
            continue
        if len(cells_above) < MIN_ROWS_ABOVE_UNLABELLED_TOTAL:
            return False
        above = np.array(list(map(parse_number, cells_above)))[:, None]  # [rows, 1]
        if not all(_match_totals([last_cell], above, is_mean=False)):
            return False
        if abs(last_value) > STANDS_OUT_FACTOR * np.abs(np.nan_to_num(above)).max():
            clues += 1
    return clues >= 2


def _match_totals(cells: list[str], rows: np.ndarray, is_mean: bool) -> list[bool]:
    """For each number among the cells, tell whether it is the sum, or the mean, of its column of `rows`."""
    totals = np.nansum(rows, axis=0)
    if is_mean:
        totals = totals / (~np.isnan(rows)).sum(axis=0)
    matches = []
    for cell, total in zip(cells, totals, strict=True):
        value = parse_number(cell)
        if not np.isnan(value):
            decimals = len(cell.partition(".")[2])
            tolerance = ROUNDING_TOLERANCE * 0.1**decimals + RELATIVE_TOLERANCE * abs(total)
            matches.append(bool(abs(value - total) <= tolerance))
    return matches
