"""This module decides where a table starts, and whether its first row is a header.

Three things show a row to be a header. From the strongest: it holds the names of the columns that a trained model
reads; it has words above columns of numbers; its words do not recur further down, as the values of a category would.

    Fruit sales        a *title*, which is a line of text above the table
    fruit, price       the header: "price" stands above numbers, and "fruit" does not recur
    apple, 3           data: 3 stands above numbers, and "apple" recurs
    apple, 4

A *word* is any cell that is neither a number nor a missing value. A `Row` is a line number and a list of cells.
Guesses go into `File.notes`, which the user is shown later.
"""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise, zip_longest

from whygrad.data.header import Start, count_filled, header_candidates, usual_filled
from whygrad.data.rows import Row, commonest
from whygrad.data.tables import AmbiguousTable
from whygrad.data.tables.numbers import is_missing, is_mostly_numbers, is_word
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.messages import Message

SAMPLE_DATA_ROWS = 200  # The columns' types are judged from this many rows.
YEAR = re.compile(r"(19|20)\d\d")


class HeaderFinder:
    """This class measures the first rows of a table, and judges each of them as a header."""

    def __init__(self, first_rows: list[Row], input_names: Collection[str]) -> None:
        """`input_names` are the columns that a fitted model reads, in lower case. A training table has none."""
        self.lines = [line for line, _ in first_rows]
        self.rows = [[cell.strip() for cell in cells] for _, cells in first_rows]
        self.input_names = set(input_names)
        self.first_rows = first_rows
        self.usual_filled = usual_filled(first_rows)  # how many cells a row of data usually fills

        # The sample leaves out titles and blank rows. It keeps the header, which is as wide as the data.
        min_filled = min(2, self.usual_filled)
        sample = [cells for cells in self.rows if count_filled(cells) >= min_filled][:SAMPLE_DATA_ROWS]
        # Unlike `usual_filled`, the width counts the empty cells before a row's last filled one.
        self.width = commonest(map(_width_in_use, sample))
        self.sample = [cells for cells in sample if len(cells) >= self.width]

        columns = zip_longest(*self.sample, fillvalue="")
        self.column_counts = [Counter(filter(None, column)) for column in columns]
        distinct_rows = set(map(tuple, self.sample))  # A header that is repeated counts once.
        self.is_numeric = [is_mostly_numbers(column) for column in zip_longest(*distinct_rows, fillvalue="")]

    def find_start(self, file: File, has_header: bool | None, fitted_has_header: bool | None) -> Start:
        """Return where the table starts, and note any guess on the file.

        `has_header` is the user's --header or --no-header. `fitted_has_header` says whether the model's training
        table had a header, and decides if this table's own evidence does not. Each is None if it is not known.
        """
        # These are the positions of the rows that are not empty, down to and including the first row of data.
        candidates = list(header_candidates(self.first_rows, self._is_data))
        if not candidates:
            raise InputError(Message("{name} is empty.", name=file.name))
        wide_enough = [position for position in candidates if self._is_wide_enough(self.rows[position])]
        best = max(wide_enough or candidates, key=self._rank_as_header)
        if has_header is None:
            has_header = self._guess_has_header(file, best, fitted_has_header)
        if has_header:
            return Start(best, is_header=True)
        not_titles = (position for position in candidates if not self._is_title(self.rows[position]))
        return Start(next(not_titles, best), is_header=False)

    def _guess_has_header(self, file: File, position: int, fitted_has_header: bool | None) -> bool:
        """Decide whether the best candidate is a header. Tell the user of the decision, unless it clearly is one."""
        cells = self.rows[position]
        line = self.lines[position]
        verdict = self._judge(cells)  # True for a header, False for data, and None if it is unclear
        if verdict:
            return True
        if verdict is None and fitted_has_header is None and self._is_ambiguous(cells):
            raise AmbiguousTable(
                Message(
                    "{name}, line {line}: this may be a header or a row of data, since its words come again "
                    "further down. Give {--header} or {--no-header}.",
                    name=file.name,
                    line=line,
                )
            )
        # An unclear row is taken as a header, unless the training table is known to have had none.
        if verdict is None and fitted_has_header is not False:
            file.notes.append(
                Message(
                    "Line {line} of {name} is taken as a header; if it is data, give {--no-header}.",
                    name=file.name,
                    line=line,
                )
            )
            return True
        file.notes.append(
            Message(
                "{name} is taken to have no header; if line {line} is one, give {--header}.",
                name=file.name,
                line=line,
            )
        )
        return False

    def _judge(self, cells: list[str]) -> bool | None:
        """Tell whether a row is a header. Return None if the evidence does not settle it."""
        if self._has_input_names(cells):
            return True
        above_numbers = [
            cell
            for cell, is_numeric in zip(cells, self.is_numeric, strict=False)
            if is_numeric and not is_missing(cell)
        ]
        # Numbers above numbers are data, unless they are column numbers or years. Words above numbers are headings.
        if above_numbers and not any(map(is_word, above_numbers)):
            return self._is_numbered_header(cells, above_numbers)
        if above_numbers and all(map(is_word, above_numbers)):
            return True

        # The row has both words and numbers above the numeric columns, or has neither. So judge it by the columns
        # of text: it is data if all of its words recur, and a header if fewer than half do.
        recurrences = self._find_recurrences(cells)
        if recurrences and all(recurrences):
            return False
        if recurrences and not above_numbers and not self._is_ambiguous(cells):
            return True
        return None

    def _is_data(self, cells: list[str]) -> bool:
        """Tell whether a row may be data, which ends the search for a header.

        In a table with a column of numbers, that is any row that is not clearly a header. In others, it is any row.
        """
        return not any(self.is_numeric) or not self._judge(cells)

    def _rank_as_header(self, position: int) -> tuple[bool, bool, int, bool, int]:
        """Return a key by which the likeliest header is the greatest. Of equals, the later row wins."""
        cells = self.rows[position]
        could_be_header = self._judge(cells) is not False
        word_count = sum(map(is_word, cells))
        has_only_new_words = not any(self._find_recurrences(cells))
        return self._has_input_names(cells), could_be_header, word_count, has_only_new_words, position

    def _has_input_names(self, cells: list[str]) -> bool:
        """Tell whether a row holds most of the model's input names. Names that are all numbers could be data."""
        found = self.input_names & {cell.casefold() for cell in cells}
        return 2 * len(found) > len(self.input_names) and any(map(is_word, found))

    def _is_numbered_header(self, cells: list[str], numbers: list[str]) -> bool:
        """Tell whether a row's numbers name the columns: 0, 1, 2, … as pandas writes them, or years in order."""
        counts_from_zero = numbers == [str(number) for number in range(len(numbers))]
        # A row as short as 0, 1 or 0, 1, 2 could well be data.
        if counts_from_zero and len(numbers) > 2 and len(cells) > 3:
            return True
        if len(numbers) < 2 or not all(map(YEAR.fullmatch, numbers)):
            return False
        # Rising years are headings only if they outnumber the years in a row of data.
        last_row = self.sample[-1] if self.sample else []
        years_in_data = sum(bool(YEAR.fullmatch(cell)) for cell in last_row)
        are_rising = all(int(left) < int(right) for left, right in pairwise(numbers))
        return are_rising and len(numbers) > years_in_data

    def _find_recurrences(self, cells: list[str]) -> list[bool]:
        """For each column of text that gives evidence, say whether other rows hold this row's word.

        A word that recurs is always evidence. A word that does not recur is evidence only in a column of
        categories, where words usually do. Other columns get no entry in the result.
        """
        copies_of_row = self.sample.count(cells)  # The row itself, or a repeat of it, is no recurrence.
        recurrences = []
        for cell, counts, is_numeric in zip(cells, self.column_counts, self.is_numeric, strict=False):
            if not cell or is_numeric:
                continue
            recurs = counts[cell] > copies_of_row
            holds_categories = 2 * len(counts) <= counts.total()  # On average, a word comes twice or more.
            if recurs or holds_categories:
                recurrences.append(recurs)
        return recurrences

    def _is_ambiguous(self, cells: list[str]) -> bool:
        """Tell whether the table has no numeric column, and this whole row or half of its words recur."""
        if any(self.is_numeric):
            return False
        recurrences = self._find_recurrences(cells)
        half_recur = bool(recurrences) and 2 * sum(recurrences) >= len(recurrences)
        return half_recur or self.sample.count(cells) > 1

    def _is_wide_enough(self, cells: list[str]) -> bool:
        """Tell whether a row could head every column.

        It may be one cell short, as the R language writes no heading above the column of the rows' names.
        """
        # A row with one filled cell is a title, except in a header such as ",price", above names and values.
        is_header_of_two_columns = self.width == 2 and not cells[0]
        if self._fills_one_of_several(cells) and not is_header_of_two_columns:
            return False
        return len(cells) >= self.width - 1

    def _is_title(self, cells: list[str]) -> bool:
        """Tell whether a row is shorter than the data, starts with a word, and has no word that recurs below."""
        is_short = self._fills_one_of_several(cells) or len(cells) < self.width
        first_text = next(filter(None, cells))
        return is_short and is_word(first_text) and not any(self._find_recurrences(cells))

    def _fills_one_of_several(self, cells: list[str]) -> bool:
        """Tell whether a row fills only one cell, although a row of data usually fills several."""
        return count_filled(cells) == 1 and self.usual_filled > 1


def _width_in_use(cells: list[str]) -> int:
    """Return the number of a row's cells up to the last one that is filled."""
    return max(number for number, cell in enumerate(cells, 1) if cell)
