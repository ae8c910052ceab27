"""A file's rows → its header and its data, for tables and corpora alike.

What a header looks like is the task's to say. Where one may stand, and what becomes of the titles above it and
of its repeats below, is decided here.
"""

from collections.abc import Callable, Iterator
from itertools import chain, islice

from whygrad.data.rows import SAMPLE_ROWS, Row, all_rows, commonest
from whygrad.errors import Note
from whygrad.files.archives import File
from whygrad.messages import Message

MOST_TITLE_ROWS = 20
Start = tuple[int, bool]  # the place of the first row that is no title, and whether it is a header


def header_and_rows(
    file: File, find_start: Callable[[list[Row]], Start], spaces: bool = False
) -> tuple[list[str] | None, Iterator[Row]]:
    """The header, if there is one, and the rows as they are read. Whatever is left out is noted on the file."""
    rows = all_rows(file, spaces)
    top = list(islice(rows, SAMPLE_ROWS))
    start, has_header = find_start(top)
    if any(filled(cells) for _, cells in top[:start]):
        first = "header" if has_header else "first data"
        file.notes.append(
            Note(
                f"The {first} of {file.name} is in row {top[start][0]}; what is above is left out.",
                f"{file.name} 的{'表头' if has_header else '第一行数据'}在第 {top[start][0]} 行；"
                "它上面的内容没有使用。",
            )
        )
    if not has_header:
        return None, chain(top[start:], rows)
    header = top[start][1]
    return [cell.strip() for cell in header], _without(header, chain(top[start + 1 :], rows), file)


def opening(top: list[Row], is_data: Callable[[list[str]], bool] = any) -> Iterator[int]:
    """The places where a header may stand: down to the first full row of data, past the empty rows."""
    usual = usual_cells(top)
    for place in islice((n for n, (_, cells) in enumerate(top) if filled(cells)), MOST_TITLE_ROWS):
        yield place
        cells = top[place][1]
        if filled(cells) >= usual and not cells[0].strip().endswith((":", "：")) and is_data(cells):
            return


def filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def usual_cells(rows: list[Row]) -> int:
    """How many cells a row of data fills. Titles and notes fill one, and may outnumber a short table's rows."""
    return commonest(count for _, cells in rows if (count := filled(cells)) > 1) or 1


def left_out(what: Message, lines: list[int]) -> list[str]:
    """A note, if there are any such lines."""
    if not lines:
        return []
    count, first = f"{len(lines):,}", min(lines)
    return [
        Note(
            f"{what} are left out: {count}, from line {first}.",
            f"{what.zh}没有使用：共 {count} 行，最早的是第 {first} 行。",
        )
    ]


def _without(header: list[str], rows: Iterator[Row], file: File) -> Iterator[Row]:
    """Files that were joined repeat their header."""
    repeats = []
    for row in rows:
        if row[1] == header:
            repeats.append(row[0])
        else:
            yield row
    file.notes += left_out(
        Note(f"Repeats of the header of {file.name}", f"{file.name} 里重复的表头"), repeats
    )
