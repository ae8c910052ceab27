"""This module reads a table's file into named columns of cells.

It finds the header, drops the rows that are not data, and normalises the numbers. A *note* is a message that tells
the user what was guessed or left out. The file's format is recorded in a `Reading`, which a model stores so that
`whygrad predict` reads new rows as `whygrad fit` read the training table.

A *decimal mark* is the point or the comma before the decimals. A `Row` is a line number and a list of cells.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import BaseModel

from whygrad.data.header import Start, read_header_and_rows
from whygrad.data.rows import Row, commonest
from whygrad.data.tables.decimals import MarkChooser, NumberColumn, normalize_columns
from whygrad.data.tables.extra_rows import count_footnotes, find_totals, starts_with_units
from whygrad.data.tables.format import TableFormat
from whygrad.data.tables.header import HeaderFinder
from whygrad.data.tables.numbers import DecimalMark, is_word
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.messages import Message

MAX_QUOTED_CHARACTERS = 40  # A message quotes this much of a cell.


class Reading(BaseModel, frozen=True):
    """A record of how a table was read. A model's folder holds this record for its training table."""

    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    header: bool | None = None  # whether the table had one
    decimals: dict[str, DecimalMark] = {}  # each column's decimal mark, by heading
    # The mark to fall back on if nothing tells how to read an ambiguous number such as "1,234". None has the
    # number refused where a guess is unsafe. Only a model from before `decimals` was recorded has a ".".
    otherwise: DecimalMark | None = None

    @property
    def has_fallback_mark(self) -> bool:
        return self.otherwise is not None


class Cells(NamedTuple):
    """A table's cells while it is being read."""

    header: list[str]
    columns: list[list[str]]
    lines: Sequence[int]  # each row's line in the file

    def without_rows(self, positions: set[int]) -> "Cells":
        kept = [row for row in range(len(self.lines)) if row not in positions]
        columns = [[column[row] for row in kept] for column in self.columns]
        return Cells(self.header, columns, [self.lines[row] for row in kept])


@dataclass
class TableReader:
    """This class reads one table. To read rows for a fitted model to predict, give it `fitted` and `inputs` too."""

    given: TableFormat = field(default_factory=TableFormat)  # what the user says of the table
    fitted: Reading = field(default_factory=Reading)  # how the model's training table was read
    inputs: Sequence[str] = ()  # the names of the columns that the model reads
    notes: list[Message] = field(default_factory=list)  # for the user

    @property
    def is_predicting(self) -> bool:
        """Whether the rows are for a fitted model to predict, and not a training table."""
        return bool(self.inputs)

    def read(self, file: File) -> tuple[Cells, Reading]:
        """Return a file's cells, and the record of how they were read."""
        header, rows = self._read_header_and_rows(file)
        rows = self._keep_data_rows(rows, header)
        if not rows:
            raise InputError(Message("{name} has a header and no rows.", name=file.name))
        cells = _to_columns(header or [], rows, file.name)
        if header:
            cells = self._drop_units(cells)
        cells, marks = self.normalize_numbers(
            cells, file.name, has_header=header is not None, separator=file.separator
        )
        cells = self._drop_totals(cells)
        if not cells.lines:
            raise InputError(Message("{name} has no rows but totals.", name=file.name))
        reading = Reading(
            encoding=file.encoding,
            sheet=file.sheet,
            separator=file.separator,
            header=bool(header),
            decimals=marks,
        )
        return cells, reading

    def normalize_numbers(
        self, cells: Cells, table_name: str, has_header: bool, separator: str | None = None
    ) -> tuple[Cells, dict[str, DecimalMark]]:
        """Return the cells with every number written as in 1234.5, and the decimal marks that were found."""
        # Without a header, `cells.header` holds made-up names. If there is one column for each of the model's
        # inputs, the columns are taken to be those inputs, in order.
        is_by_position = not has_header and len(cells.header) == len(self.inputs)
        names = self.inputs if is_by_position else cells.header
        input_names = {name.casefold() for name in self.inputs}
        fitted_marks = {name.casefold(): mark for name, mark in self.fitted.decimals.items()}
        columns = []
        for heading, name, column in zip(cells.header, names, cells.columns, strict=True):
            # Any column of a training table may be used.
            is_used = not self.is_predicting or name.casefold() in input_names
            columns.append(NumberColumn(heading, column, fitted_marks.get(name.casefold()), is_used))

        chooser = MarkChooser(
            table_name,
            cells.lines,
            separator,
            given_mark=self.given.decimal,
            fitted_separator=self.fitted.separator,
            never_refuse=self.fitted.has_fallback_mark,
        )
        marks, notes = chooser.choose(columns)
        self.notes += notes
        return cells._replace(columns=normalize_columns(cells.header, cells.columns, marks)), marks

    def _read_header_and_rows(self, file: File) -> tuple[list[str] | None, list[Row]]:
        """Return the file's header, if it has one, and all the rows below it with their cells stripped."""
        file.encoding = self.given.encoding
        file.sheet = self.given.sheet
        # What the user gave is obeyed. What the training table had only guides a guess.
        file.likely_encoding = self.fitted.encoding
        file.likely_sheet = self.fitted.sheet
        file.notes = self.notes  # They are now one list, so the file's notes become ours.

        def find_start(top: list[Row]) -> Start:
            finder = HeaderFinder(top, [name.casefold() for name in self.inputs])
            return finder.find_start(file, has_header=self.given.header, fitted_has_header=self.fitted.header)

        # Spaces may separate cells, except for a model with one input, where a line such as "New York" is one
        # cell. They still may if they did in that model's training table.
        allow_spaces = len(self.inputs) != 1 or self.fitted.separator == " "
        header, rows = read_header_and_rows(file, find_start, allow_spaces)
        return header, [(line, [cell.strip() for cell in cells]) for line, cells in rows]

    def _keep_data_rows(self, rows: list[Row], header: list[str] | None) -> list[Row]:
        """Leave out the footnotes and the empty rows.

        When predicting, a row of empty cells is kept, so that the answers stay beside their rows.
        """
        filled_rows = [(line, cells) for line, cells in rows if any(cells)]
        if not filled_rows:
            return []
        data_count = len(filled_rows) - count_footnotes(filled_rows, self.is_predicting)
        data_rows = filled_rows[:data_count]
        self.notes += map(_note_footnote, filled_rows[data_count:])

        last_line, _ = data_rows[-1]
        _, first_cells = data_rows[0]
        has_one_column = len(header or first_cells) == 1
        kept_empty = []
        dropped_lines = []
        for line, cells in rows:
            if line >= last_line or any(cells):  # Only the empty rows above the last row of data matter here.
                continue
            # A line such as ",," is a row of missing values. A blank line is too, if the table has one column.
            if self.is_predicting and (len(cells) > 1 or has_one_column):
                kept_empty.append((line, cells))
            else:
                dropped_lines.append(line)
        self._note_empty_rows([line for line, _ in kept_empty], dropped_lines)
        return sorted(data_rows + kept_empty)  # by line number

    def _note_empty_rows(self, kept_lines: list[int], dropped_lines: list[int]) -> None:
        if kept_lines:
            self.notes.append(
                Message(
                    "Empty rows are answered as if every value were missing: {count:,}, from line {line}.",
                    count=len(kept_lines),
                    line=kept_lines[0],
                )
            )
        if dropped_lines:
            self.notes.append(
                Message(
                    "Empty rows are left out: {count:,}, from line {line}.",
                    count=len(dropped_lines),
                    line=dropped_lines[0],
                )
            )

    def _drop_units(self, cells: Cells) -> Cells:
        if not starts_with_units(cells.columns):
            return cells
        self.notes.append(
            Message("Line {line} is taken to give the columns' units, and is left out.", line=cells.lines[0])
        )
        return cells.without_rows({0})

    def _drop_totals(self, cells: Cells) -> Cells:
        totals = find_totals(cells.columns)
        if not totals:
            return cells
        self.notes.append(
            Message(
                "Rows of totals are left out: {count:,}, from line {line}.",
                count=len(totals),
                line=cells.lines[min(totals)],
            )
        )
        return cells.without_rows(totals)


def check_unique_names(header: Iterable[str], table_name: str) -> None:
    """Refuse a header in which two columns have the same name."""
    seen = set()
    for heading in header:
        if heading in seen:
            raise InputError(
                Message(
                    "{name} has two columns named {heading!r}. Rename one.", name=table_name, heading=heading
                )
            )
        seen.add(heading)


def _note_footnote(row: Row) -> Message:
    line, cells = row
    return Message(
        "Line {line} is taken as a note under the table: {text!r}.",
        line=line,
        text=next(filter(None, cells))[:MAX_QUOTED_CHARACTERS],
    )


def _to_columns(headings: list[str], rows: list[Row], table_name: str) -> Cells:
    """Turn rows into named columns of equal length. A column with no heading and no cells is left out."""
    _check_widths(headings, rows, table_name)
    all_rows = [headings, *(cells for _, cells in rows)]
    # The positions of the columns in which anything is written.
    positions = sorted({position for cells in all_rows for position, cell in enumerate(cells) if cell})
    columns = [[_cell_at(cells, position) for _, cells in rows] for position in positions]

    # The R language writes no heading above the rows' names, so its header is one cell short: "mpg,cyl" stands
    # above "Valiant,18.1,6".
    width = positions[-1] + 1
    is_one_short = bool(headings) and len(headings) == width - 1
    if is_one_short and _are_row_names(columns[0]):
        headings = ["", *headings]
    header = [
        _cell_at(headings, position) or f"column {number}" for number, position in enumerate(positions, 1)
    ]
    check_unique_names(header, table_name)
    return Cells(header, columns, [line for line, _ in rows])


def _check_widths(headings: list[str], rows: list[Row], table_name: str) -> None:
    """Refuse a row that has a filled cell beyond both the header and the usual width of a row."""
    width = max(len(headings), commonest(len(cells) for _, cells in rows if any(cells)))
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                Message(
                    "{name}, line {line}: {count} cells, where the table has {width}. "
                    "Put a cell that holds the separator in quotes.",
                    name=table_name,
                    line=line,
                    count=len(cells),
                    width=width,
                )
            )


def _cell_at(cells: list[str], position: int) -> str:
    return cells[position] if position < len(cells) else ""


def _are_row_names(column: list[str]) -> bool:
    """Tell whether a column counts 1, 2, 3, …, or holds a different word in each row."""
    if len(column) <= 2:  # Two cells are too few to tell.
        return False
    if all(cell == str(number) for number, cell in enumerate(column, 1)):
        return True
    return len(set(column)) == len(column) and all(map(is_word, column))
