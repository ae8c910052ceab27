"""This module separates a file's header from its rows of data, for tables and corpora alike.

The caller decides what a header looks like. This module knows where a header may stand, and leaves out any titles
above it and any copies of it below. It reports what it left out in `File.notes`, which the user is shown later.
A `Row` is a line number and a list of cells.
"""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from whygrad.data.rows import SAMPLE_ROWS, Row, commonest, read_rows
from whygrad.files.archives import File
from whygrad.messages import Message

MAX_TITLE_ROWS = 20  # A header is looked for among this many rows that are not empty.


class Start(NamedTuple):
    """Where a table starts, below any titles."""

    position: int  # among the file's rows, from 0
    is_header: bool  # whether the row there is a header, and not the first row of data


def read_header_and_rows(
    file: File, find_start: Callable[[list[Row]], Start], allow_spaces: bool = False
) -> tuple[list[str] | None, Iterator[Row]]:
    """Return a file's header, if it has one, and an iterator over its rows of data.

    `find_start` is given the first rows, and says where the table starts. With `allow_spaces`, spaces may separate
    the cells.
    """
    rows = read_rows(file, allow_spaces)
    first_rows = list(islice(rows, SAMPLE_ROWS))
    start = find_start(first_rows)
    if any(count_filled(cells) for _, cells in first_rows[: start.position]):
        line, _ = first_rows[start.position]
        file.notes.append(_note_titles(file.name, line, start.is_header))
    if not start.is_header:
        return None, chain(first_rows[start.position :], rows)
    _, header = first_rows[start.position]
    below = chain(first_rows[start.position + 1 :], rows)
    return [cell.strip() for cell in header], _skip_repeated_headers(header, below, file)


def header_candidates(first_rows: list[Row], is_data: Callable[[list[str]], bool] = any) -> Iterator[int]:
    """Yield the positions at which a header may stand: each non-empty row, down to the first row of data.

    That row is yielded too, as a header can look like data. A row of data fills at least the usual number of cells,
    does not start with a label such as "Date:", and passes `is_data`, which by default any filled row does.
    """
    usual = usual_filled(first_rows)
    positions = (position for position, (_, cells) in enumerate(first_rows) if count_filled(cells))
    for position in islice(positions, MAX_TITLE_ROWS):
        yield position
        _, cells = first_rows[position]
        starts_with_label = cells[0].strip().endswith((":", "："))
        if count_filled(cells) >= usual and not starts_with_label and is_data(cells):
            return


def count_filled(cells: list[str]) -> int:
    """Count the cells that are not blank."""
    return sum(bool(cell.strip()) for cell in cells)


def usual_filled(rows: list[Row]) -> int:
    """Return how many cells a row of data usually fills.

    Rows that fill one cell are not counted, as titles and footnotes may outnumber a short table's rows.
    """
    counts = [count_filled(cells) for _, cells in rows]
    return commonest(count for count in counts if count > 1) or 1


def _note_titles(name: str, line: int, is_header: bool) -> Message:
    if is_header:
        return Message(
            "The header of {name} is in row {line}; what is above is left out.", name=name, line=line
        )
    return Message(
        "The first data of {name} is in row {line}; what is above is left out.", name=name, line=line
    )


def _skip_repeated_headers(header: list[str], rows: Iterator[Row], file: File) -> Iterator[Row]:
    """Yield the rows that are not copies of the header, which a file has if it was joined from several."""
    repeated_lines = []
    for row in rows:
        line, cells = row
        if cells == header:
            repeated_lines.append(line)
        else:
            yield row
    if repeated_lines:
        file.notes.append(
            Message(
                "Repeats of the header of {name} are left out: {count:,}, from line {line}.",
                name=file.name,
                count=len(repeated_lines),
                line=repeated_lines[0],
            )
        )
