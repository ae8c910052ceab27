"""This module reads delimited text (CSV, TSV and the like) and spreadsheets as rows of strings.

It guesses a text file's separator, and whether its quotation marks are syntax or text. It chooses a workbook's
sheet, and reads it with calamine. It also writes rows as CSV that is safe to open in a spreadsheet.
It records the separator and the sheet on the `File`, and adds to `File.notes` what the user should be told.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, repeat

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from whygrad.errors import InputError
from whygrad.files.archives import File, check_zip
from whygrad.files.text import MAX_LINE_CHARACTERS, detect_line_end, iter_lines, iter_raw_lines
from whygrad.messages import LIST_COMMA, Message, join

# A row's line number, from 1, and its cells. It is a plain tuple because a corpus has millions of them.
Row = tuple[int, list[str]]

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
SAMPLE_ROWS = 1000  # Every guess about a file is made from this many of its first rows.
SEPARATORS = ["\t", "|||", ";", "|", ","]  # Of two that fit equally well, the earlier is chosen.
NO_SEPARATOR = "\t"  # A file of one column is read as if it were tab-separated.

DECIMAL_COMMA_NUMBER = re.compile(r"[-+]?\d+(\.\d{3})*(,\d+)?")  # 1.234,5
ANY_SEPARATOR = re.compile(r"[\t;|]|(?<!\d),|,(?!\d)")  # A comma between two digits does not count.
# A whole cell of a tab-separated file in quotes, in which a quote is doubled: "say ""hi"""
# The look-arounds ask for a tab, a line break or the text's end on each side. The group is the text between the quotes.
QUOTED_CELL = re.compile(r'(?<![^\t\n])"((?:[^"]|"")*+)"(?![^\t\n])')
LETTER = re.compile(r"[^\W\d]")  # a letter of any script, or "_"
FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠](?![\d.]+$)")  # "=SUM(…)" and "-x", but not the number "-1.5"


class TypedCell(str):
    """The text of a cell that was stored as a value, such as a spreadsheet's number, and not as text.

    "Typed" means that it had a data type. A point in it is always a decimal point, however the rest of the
    table writes its numbers.
    """

    def strip(self, characters: str | None = None, /) -> str:
        """Return the cell itself. It has no space to strip, and `str.strip` would lose its type."""
        return self


def read_rows(file: File, allow_spaces: bool = False) -> Iterator[Row]:
    """Return every row of a file, titles and empty rows included. With `allow_spaces`, spaces may separate cells."""
    if file.suffix in WORKBOOK_SUFFIXES:
        return _read_sheet(file)
    sample = list(islice(filter(str.strip, iter_lines(file)), SAMPLE_ROWS))
    separator = _guess_separator(sample, file.suffix, allow_spaces)
    file.separator = separator if any(separator in line for line in sample) else None
    # CSV and its variants quote their cells, files with "|" or "|||" do not, and TSV may do either.
    has_quoting = separator in (",", ";", " ") or (separator == "\t" and _tsv_has_quoting(file, sample))
    if has_quoting:
        return _read_csv(file, separator)
    # Quotes are ordinary text here, so each line is simply split at the separator.
    return enumerate(map(str.split, iter_lines(file), repeat(separator)), 1)


def commonest(counts: Iterable[int]) -> int:
    """Return the most frequent of these counts, or the largest of several that tie. Return 0 for none."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)


def _guess_separator(sample: list[str], suffix: str, allow_spaces: bool) -> str:
    """Choose a tab if most lines have one, or else the separator that gives the most lines equally many cells.

    A separator needs more than half of the lines, unless the file's suffix names its format, when one is enough.
    If none fits, the file has one column, and `NO_SEPARATOR` is returned.
    """
    half = len(sample) / 2
    lines_with_tab = sum("\t" in line for line in sample)
    if lines_with_tab > half or (suffix == ".tsv" and lines_with_tab > 0):
        return "\t"

    unquoted = [re.sub(r'"[^"]*"', "_", line) for line in sample]  # A separator in quotes does not count.
    # For each separator, count the lines that have it the same number of times as each other.
    agreeing_lines = {
        separator: _count_agreeing([line.count(separator) for line in unquoted if separator in line])
        for separator in SEPARATORS
    }
    best = max(SEPARATORS, key=agreeing_lines.__getitem__)
    if best == "," and _is_column_of_decimal_commas(sample):
        return NO_SEPARATOR
    if allow_spaces:
        word_counts = [len(line.split()) for line in unquoted if not ANY_SEPARATOR.search(line)]
        agreeing_on_spaces = _count_agreeing([count for count in word_counts if count > 1])
        # Spaces must beat the best separator, and fit about half of the lines or more.
        if agreeing_on_spaces > max(agreeing_lines[best], half - 1):
            return " "
    if agreeing_lines[best] > half or (suffix == ".csv" and agreeing_lines[best] > 0):
        return best
    return NO_SEPARATOR


def _count_agreeing(counts: list[int]) -> int:
    """Return how many of these counts equal the commonest of them."""
    return counts.count(commonest(counts))


def _is_column_of_decimal_commas(sample: list[str]) -> bool:
    """Tell whether the lines are a heading and then one number each, such as 1,5."""
    return len(sample) > 1 and "," not in sample[0] and all(map(DECIMAL_COMMA_NUMBER.fullmatch, sample[1:]))


def _tsv_has_quoting(file: File, sample: list[str]) -> bool:
    """Tell whether a tab-separated file quotes its cells as spreadsheets do. In most, a quote is just text."""
    raw_lines = iter_raw_lines(file, detect_line_end(file))
    text = "\n".join(line.rstrip("\r\n") for line in raw_lines if '"' in line)
    quoted_cells = QUOTED_CELL.findall(text)
    rest = QUOTED_CELL.sub("", text)  # the lines that had a quote, with their quoted cells removed

    # With quoting, every quote would belong to a quoted cell, and every row would keep its number of cells.
    usual_tabs = commonest(line.count("\t") for line in sample if "\t" in line)
    if '"' in rest or any(line.count("\t") != usual_tabs for line in rest.split("\n")):
        return False
    if any("\n" in cell and "\t" in cell for cell in quoted_cells):
        return False  # Such a "cell" is really a quotation that opens in one row and closes in a later one.
    if any(re.search('["\n\t]', cell) for cell in quoted_cells):
        return True  # A cell that holds a quote, a line break or a tab could not have been left unquoted.

    # Otherwise the quotes must follow a rule that a program would have: it quotes either every cell of
    # text, or exactly the cells that hold a comma.
    unquoted = [QUOTED_CELL.sub("", line) for line in sample]
    quotes_all_text = len(sample) > 1 and not any(map(LETTER.search, unquoted))
    quotes_commas = all("," in cell for cell in quoted_cells) and not any("," in line for line in unquoted)
    return len(quoted_cells) > 1 and (quotes_all_text or quotes_commas)


def _read_csv(file: File, separator: str) -> Iterator[Row]:
    """Yield the rows of a file whose cells may be quoted. A row that spans lines has the number of its first."""
    # `csv` would take a stray CR for the end of a row, and spaces at a line's end for part of a cell, or for one more.
    lines = (line.replace("\r", " ").rstrip(" ") + "\n" for line in iter_lines(file))
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(_describe_csv_error(error, file.name, line)) from None


def _describe_csv_error(error: csv.Error, name: str, line: int) -> Message:
    if "field limit" in str(error):
        return Message(
            "{name}, line {line}: a cell may have {limit:,} characters at most. "
            "Shorten it, or close the quote that opens it.",
            name=name,
            line=line,
            limit=MAX_LINE_CHARACTERS,
        )
    return Message(
        "{name}, line {line}: {cause}. A cell that opens with a quote must close with one, "
        'and a quote inside it is written twice ("").',
        name=name,
        line=line,
        cause=str(error),
    )


def sheet_names(file: File) -> list[str]:
    """Return the names of a workbook's visible sheets. Other files have none."""
    if file.suffix not in WORKBOOK_SUFFIXES:
        return []
    with _open_workbook(file) as workbook:
        return _visible_sheets(workbook)


def _read_sheet(file: File) -> Iterator[Row]:
    """Yield the rows of one sheet of a workbook, and record the sheet's name on the file."""
    with _open_workbook(file) as workbook:
        if file.sheet is None:
            file.sheet = _choose_sheet(file, workbook)
        file.sheet = _find_sheet(file.sheet, workbook, file.name)
        rows = workbook.get_sheet_by_name(file.sheet).to_python(skip_empty_area=False)
    for line, values in enumerate(rows, 1):
        yield line, [_cell_text(value) for value in values]


def _cell_text(value: object) -> str:
    """Return a workbook's value as a cell. A whole number may come as a float, and is written without its ".0"."""
    if isinstance(value, float):
        return TypedCell(str(value).removesuffix(".0"))
    return str(value)


def _choose_sheet(file: File, workbook: CalamineWorkbook) -> str:
    """Choose the sheet named `file.likely_sheet`, or else the longest, as shorter ones are often covers or notes.

    `likely_sheet` is the sheet that was read from a similar file before, such as a model's training table.
    """
    heights = {name: workbook.get_sheet_by_name(name).height for name in _visible_sheets(workbook)}
    in_use = [name for name, height in heights.items() if height]
    if file.likely_sheet is not None and file.likely_sheet in in_use:
        sheet = file.likely_sheet
    else:
        sheet = max(heights, key=heights.__getitem__, default="")
    if len(in_use) > 1:
        others = join([name for name in in_use if name != sheet], LIST_COMMA)
        file.notes.append(_note_sheet(file, sheet, others))
    return sheet


def _note_sheet(file: File, sheet: str, others: Message) -> Message:
    if sheet == file.likely_sheet:
        return Message(
            "Of the sheets in {name}, only the one named as before is read: {sheet}. "
            "Give {--sheet} for another: {others}.",
            name=file.name,
            sheet=sheet,
            others=others,
        )
    return Message(
        "Of the sheets in {name}, only the longest is read: {sheet}. Give {--sheet} for another: {others}.",
        name=file.name,
        sheet=sheet,
        others=others,
    )


def _find_sheet(wanted: str, workbook: CalamineWorkbook, name: str) -> str:
    """Return the workbook's own spelling of a sheet's name, which the user may give in any case."""
    for sheet in workbook.sheet_names:
        if sheet.casefold() == str(wanted).casefold():
            return sheet
    raise InputError(
        Message(
            "{name} has no sheet {sheet!r}. Give {--sheet} one of: {sheets}.",
            name=name,
            sheet=wanted,
            sheets=join(workbook.sheet_names, LIST_COMMA),
        )
    )


def _visible_sheets(workbook: CalamineWorkbook) -> list[str]:
    """Return the names of the visible sheets, or of all the sheets if every one is hidden."""
    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    return visible or workbook.sheet_names


@contextmanager
def _open_workbook(file: File) -> Iterator[CalamineWorkbook]:
    content = file.read_bytes()
    if content.startswith(b"PK"):  # Most workbooks are zip archives, which could unpack to any size.
        check_zip(io.BytesIO(content), file.name)
    try:
        yield CalamineWorkbook.from_filelike(io.BytesIO(content))
    except CalamineError as error:
        raise InputError(
            Message(
                "{name} cannot be read as a workbook ({cause}). Save it again as .xlsx, with no password.",
                name=file.name,
                cause=str(error),
            )
        ) from None


def to_spreadsheet_csv(rows: Iterable[Sequence[object]], separator: str = ",") -> bytes:
    """Write rows as CSV for a spreadsheet, which assumes UTF-8 only if the file has a byte order mark."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", "replace")


def _escape_formula(cell: object) -> object:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and FORMULA_START.match(cell):
        return f"'{cell}"
    return cell
