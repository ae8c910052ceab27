"""This module reads a corpus from TSV, CSV or a spreadsheet, and decides whether it has a header.

Most such corpora have none, and a header taken wrongly would cost a pair. So a row is a header only on good evidence.
The result is a `Grid`, which is a heading for each column and the rows. A `Row` is a line number and its cells.
"""

from itertools import chain, islice

from whygrad.data.corpora.grid import Grid
from whygrad.data.corpora.headings import is_identifier, parse_heading
from whygrad.data.header import Start, count_filled, header_candidates, read_header_and_rows
from whygrad.data.rows import SAMPLE_ROWS, Row, commonest
from whygrad.files.archives import File
from whygrad.text.languages import guess_language, language_code

# Each of these everyday words is also the code of a language.
WORDS_THAT_ARE_CODES = {
    *("am", "an", "as", "be", "he", "hi", "is", "it", "my", "no", "or", "so", "to"),
    *("car", "cat", "her", "new", "non", "run", "sun", "war"),
}
MAX_CODE_LETTERS = 3


def read_delimited(file: File, column_names: list[str]) -> Grid:
    """Read a file of rows. `column_names` come from --columns, and a row that has both of them is the header."""

    def find_start(first_rows: list[Row]) -> Start:
        for position in header_candidates(first_rows):
            _, cells = first_rows[position]
            if _is_header(cells, first_rows[position + 1 :], column_names):
                return Start(position, is_header=True)
        return Start(0, is_header=False)

    header, rows = read_header_and_rows(file, find_start)
    header = header or []
    sample = list(islice(rows, SAMPLE_ROWS))
    widths = [len(header), *(len(cells) for _, cells in sample)]
    usual_width = commonest(width for width in widths if width > 1) or 1
    # A column that has no heading gets an empty one.
    return Grid(header + [""] * (usual_width - len(header)), chain(sample, rows))


def _is_header(cells: list[str], rows_below: list[Row], column_names: list[str]) -> bool:
    """Tell whether a row holds the names in --columns, headings such as "source" and "zh", or words above ids."""
    cells = [cell.strip() for cell in cells]
    if count_filled(cells) < 2:
        return False
    wanted = {name.casefold() for name in column_names}
    if len(column_names) == 2 and wanted <= {cell.casefold() for cell in cells}:
        return True
    columns = _filled_columns(rows_below, len(cells))
    if _is_pair_of_short_words(cells, columns):
        return False
    return _has_different_headings(cells, columns) or _is_words_above_identifiers(cells, columns)


def _filled_columns(rows: list[Row], width: int) -> list[list[str]]:
    """Return the first `width` columns of some rows, without their empty cells."""
    columns: list[list[str]] = [[] for _ in range(width)]
    for _, cells in rows:
        for column, cell in zip(columns, map(str.strip, cells), strict=False):
            if cell:
                column.append(cell)
    return columns


def _is_pair_of_short_words(cells: list[str], columns: list[list[str]]) -> bool:
    """Tell whether a row such as "no, non" or "it, es" is a pair of words, and not the codes of two languages.

    The cells are taken for codes if one of them names the language of a column below. If no column's language can
    be guessed, the cells are taken for words only if all are in `WORDS_THAT_ARE_CODES`.
    """
    are_words = [cell.casefold() in WORDS_THAT_ARE_CODES for cell in cells if cell]
    if not any(are_words) or any(len(cell) > MAX_CODE_LETTERS for cell in cells):
        return False
    languages_below = {guess_language(" ".join(column)) for column in columns} - {None}
    if languages_below:
        return languages_below.isdisjoint(map(language_code, cells))
    return all(are_words)


def _has_different_headings(cells: list[str], columns: list[list[str]]) -> bool:
    """Tell whether at least two cells parse as headings, and differ in meaning.

    Two that mean the same, such as "English" and "英语", are a word and its translation, and not a header.
    """
    headings = set()
    for cell, column in zip(cells, columns, strict=True):
        is_repeated_below = cell in column[:1]  # A language's tag on every row is no heading.
        if not is_repeated_below and (heading := parse_heading(cell)):
            headings.add(heading)
    return len(headings) > 1


def _is_words_above_identifiers(cells: list[str], columns: list[list[str]]) -> bool:
    """Tell whether a row has a word above each of three or more columns, of which one holds only ids.

    An example is "nr, Satz, Entwurf" above "17, Guten Tag, Good day".
    """
    columns_in_use = sum(map(bool, columns))
    if columns_in_use < 3 or count_filled(cells) < columns_in_use or any(map(is_identifier, cells)):
        return False
    return any(len(column) > 1 and all(map(is_identifier, column)) for column in columns)
