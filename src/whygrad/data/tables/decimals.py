"""This module decides, for each column of a table, whether its decimal mark is a point or a comma.

Most columns show their mark in some cell, such as "1,5". But "1,234" is *ambiguous*: it fits both marks, with values
a thousand times apart. A column that does not show its own mark takes the first of these that is known:

1. the mark that the user gave;
2. the *fitted* mark, which the same column had in the model's training table, if these are new rows for that
   model and nothing suggests that they are written differently;
3. the mark that the rest of this table shows.

If none is known, an ambiguous cell is read with a point where that is customary, and is refused elsewhere.

`MarkChooser.choose` also returns *notes*, which are messages that tell the user what was guessed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from whygrad.data.tables import AmbiguousTable
from whygrad.data.tables.numbers import (
    DECIMAL_MARKS,
    DecimalMark,
    distinct_text_cells,
    is_word,
    normalize_numbers,
    possible_marks,
)
from whygrad.messages import Message

SAMPLE_CELLS = 300  # A column is judged by this many of its distinct cells.

# The reasons that a note gives for the way in which an ambiguous cell was read.
AS_FITTED = Message("as in the model's own table")
AS_OTHER_COLUMNS = Message("as the other columns suggest")
BY_CUSTOM = Message("by custom")


class NumberColumn(NamedTuple):
    """A column whose decimal mark is to be chosen."""

    heading: str
    cells: list[str]
    fitted_mark: DecimalMark | None  # its mark in the table that the model was fitted to
    is_used: bool  # False for a column that the model does not read, whose ambiguities do not matter


@dataclass
class MarkChooser:
    """This class holds what is known of a table apart from its cells, and chooses its columns' decimal marks."""

    table_name: str
    lines: Sequence[int]  # each row's line in the file
    separator: str | None  # between the file's cells; None for a workbook, and for values from Python
    given_mark: DecimalMark | None  # by the user
    fitted_separator: str | None  # that of the table that the model was fitted to
    # True for a model that was stored before marks were recorded. An ambiguous cell is then never an error.
    never_refuse: bool

    @property
    def _point_is_usual(self) -> bool:
        """Whether the table is a comma-separated file, or has no separator, as a workbook has none."""
        return self.separator in (",", None)

    def choose(self, columns: list[NumberColumn]) -> tuple[dict[str, DecimalMark], list[Message]]:
        """Return the mark of each column for which one is known or needed, by heading, and notes for the user."""
        votes = [_count_comma_votes(column.cells) for column in columns]  # positive for ",", negative for "."
        own_marks = [_winning_mark(count) for count in votes]  # None where a column shows no mark
        table_mark = _winning_mark(sum(votes))
        # If any column shows another mark than it had in training, the marks from training are not trusted.
        contradicts_fitted = any(
            own_mark and column.fitted_mark and own_mark != column.fitted_mark
            for column, own_mark in zip(columns, own_marks, strict=True)
        )

        marks: dict[str, DecimalMark] = {}
        notes_by_reason: dict[Message, Message] = {}  # One example of each reason is enough.
        for column, own_mark in zip(columns, own_marks, strict=True):
            if certain_mark := own_mark or self.given_mark:
                marks[column.heading] = certain_mark
                continue
            mark, reason = self._infer_mark(column, table_mark, contradicts_fitted)
            ambiguous_cell = _find_ambiguous_cell(column.cells) if column.is_used else None
            if ambiguous_cell:
                if mark is None:
                    self._refuse_unless_point_is_customary(column, ambiguous_cell)
                deserves_note = self._deserves_note(column, ambiguous_cell, mark)
                mark = mark or "."
                if deserves_note:
                    notes_by_reason.setdefault(reason, _note_reading(column, ambiguous_cell, mark, reason))
            if mark:
                marks[column.heading] = mark

        notes = list(notes_by_reason.values())
        if "," in own_marks:
            notes.insert(0, self._note_decimal_comma())
        return marks, notes

    def _infer_mark(
        self, column: NumberColumn, table_mark: DecimalMark | None, contradicts_fitted: bool
    ) -> tuple[DecimalMark | None, Message]:
        """Return the mark that the training table or the other columns suggest, and the reason for a note.

        If neither suggests one, return None, with the reason that applies if the caller then assumes a point.
        """
        if column.fitted_mark and not contradicts_fitted:
            # A workbook or a table from Python has no separator to compare, and counts as the same kind.
            separators = (self.separator, self.fitted_separator)
            is_same_kind_of_file = None in separators or self.separator == self.fitted_separator
            # Spreadsheets separate cells with semicolons in the countries that write a decimal comma.
            customary_mark = "," if self.separator == ";" else "."
            if is_same_kind_of_file or column.fitted_mark == customary_mark:
                return column.fitted_mark, AS_FITTED
        if table_mark:
            return table_mark, AS_OTHER_COLUMNS
        return None, BY_CUSTOM

    def _refuse_unless_point_is_customary(self, column: NumberColumn, cell: str) -> None:
        """Refuse an ambiguous cell for which no mark is known, unless it is safe to assume a point."""
        # A point is customary in comma-separated files and workbooks, and never in semicolon-separated files.
        # In the rest, such as TSV, it is assumed for a cell like "1.234", but not for "1,234".
        is_customary = self._point_is_usual or (self.separator != ";" and "." in cell)
        # If the column has a fitted mark, `_infer_mark` has just distrusted it, so custom is no safe guide either.
        if self.never_refuse or (is_customary and not column.fitted_mark):
            return
        raise AmbiguousTable(
            Message(
                "{name}, line {line}: {cell!r} in the column {heading!r} may be {with_point} or {with_comma}. "
                "Say what stands before decimals: give {--decimal} as point or comma.",
                name=self.table_name,
                line=self.lines[column.cells.index(cell)],
                cell=cell,
                heading=column.heading,
                with_point=_read_with(cell, "."),
                with_comma=_read_with(cell, ","),
            )
        )

    def _deserves_note(self, column: NumberColumn, cell: str, mark: DecimalMark | None) -> bool:
        """Tell whether to say how an ambiguous cell was read. Nobody needs telling that 1.234 in a CSV is 1.234."""
        involves_comma = "," in cell or "," in (mark, column.fitted_mark)
        point_is_expected = self._point_is_usual or (mark == "." and self.separator != ";")
        return involves_comma or not point_is_expected

    def _note_decimal_comma(self) -> Message:
        return Message("The numbers in {name} are read with a decimal comma.", name=self.table_name)


def normalize_columns(
    header: list[str], columns: list[list[str]], marks: Mapping[str, DecimalMark]
) -> list[list[str]]:
    """Write the numbers in every column as in 1234.5. A column that has no mark is read with a point."""
    return [
        normalize_numbers(cells, marks.get(heading, "."))
        for heading, cells in zip(header, columns, strict=True)
    ]


def _count_comma_votes(cells: list[str]) -> int:
    """Return the number of distinct cells that need a decimal comma, minus the number that need a point."""
    marks_of_cells = map(possible_marks, filter(_has_point_or_comma, distinct_text_cells(cells)))
    decisive = (marks[0] for marks in marks_of_cells if len(marks) == 1)  # "1,5" is, and "1,234" is not.
    return sum(1 if mark == "," else -1 for mark in islice(decisive, SAMPLE_CELLS))


def _winning_mark(comma_votes: int) -> DecimalMark | None:
    """Return a comma for a positive count of votes, a point for a negative one, and None for a tie."""
    if comma_votes == 0:
        return None
    return "," if comma_votes > 0 else "."


def _find_ambiguous_cell(cells: list[str]) -> str | None:
    """Return the first cell whose value depends on the decimal mark, unless the column is mostly words."""
    distinct = distinct_text_cells(cells)
    sample = distinct[:SAMPLE_CELLS]
    if 2 * sum(map(is_word, sample)) > len(sample):
        return None
    return next(
        (cell for cell in distinct if _has_point_or_comma(cell) and possible_marks(cell) == DECIMAL_MARKS),
        None,
    )


def _has_point_or_comma(cell: str) -> bool:
    return "," in cell or "." in cell


def _read_with(cell: str, mark: DecimalMark) -> str:
    return normalize_numbers([cell], mark)[0]


def _note_reading(column: NumberColumn, cell: str, mark: DecimalMark, reason: Message) -> Message:
    return Message(
        "{cell!r} in the column {heading!r} is read as {value}, {reason}; if that is wrong, give {--decimal}.",
        cell=cell,
        heading=column.heading,
        value=_read_with(cell, mark),
        reason=reason,
    )
