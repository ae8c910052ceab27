"""TSV, CSV and spreadsheets: what a corpus's header looks like."""

from itertools import chain, islice

from whygrad.data.corpora.formats.grid import Grid
from whygrad.data.corpora.headings import EVERYDAY_WORDS, is_identifier, read_heading
from whygrad.data.grid import Start, filled, header_and_rows, opening
from whygrad.data.rows import SAMPLE_ROWS, Row, commonest
from whygrad.files.archives import File
from whygrad.text.languages import guess_language, language_code


def read_table(file: File, names: list[str]) -> Grid:
    """`names` are what the user called the columns; a row that holds them is the header."""

    def find_start(top: list[Row]) -> Start:
        headers = (place for place in opening(top) if _is_header(top[place][1], top[place + 1 :], names))
        return next(((place, True) for place in headers), (0, False))

    header, rows = header_and_rows(file, find_start)
    header, top = header or [], list(islice(rows, SAMPLE_ROWS))
    width = commonest(len(cells) for cells in [header, *(cells for _, cells in top)] if len(cells) > 1) or 1
    return Grid(header + [""] * (width - len(header)), chain(top, rows))


def _is_header(cells: list[str], below: list[Row], names: list[str]) -> bool:
    cells = [cell.strip() for cell in cells]
    if filled(cells) < 2:
        return False
    if len(names) == 2 and {name.casefold() for name in names} <= {cell.casefold() for cell in cells}:
        return True
    columns: list[list[str]] = [[] for _ in cells]
    for _, row in below:
        for column, cell in zip(columns, map(str.strip, row), strict=False):
            column += [cell] if cell else []
    if _are_words(cells, columns):
        return False
    headings = {
        heading
        for cell, column in zip(cells, columns, strict=True)
        if cell not in column[:1] and (heading := read_heading(cell))  # a tag on every row is no heading
    }
    # Two headings that differ: "English, 英语" is a pair from a word list.
    if len({(heading.role, heading.language, heading.variety) for heading in headings}) > 1:
        return True
    # Or words all along the row, above a column of ids.
    full = filled(cells) >= sum(map(bool, columns)) > 2 and not any(map(is_identifier, cells))
    return full and any(len(column) > 1 and all(map(is_identifier, column)) for column in columns)


def _are_words(cells: list[str], columns: list[list[str]]) -> bool:
    """Whether "no, non" or "it, es" is a pair, and not the codes of two languages. The text below may tell."""
    everyday = [cell.casefold() in EVERYDAY_WORDS for cell in cells if cell]
    if not any(everyday) or any(len(cell) > 3 for cell in cells):
        return False
    guessed = {guess_language(" ".join(column)) for column in columns} - {None}
    return guessed.isdisjoint(map(language_code, cells)) if guessed else all(everyday)
