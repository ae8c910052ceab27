"""CSV, TSV and spreadsheets → rows of strings."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, repeat

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from whygrad.errors import InputError, Note
from whygrad.files.archives import File, zip_members
from whygrad.files.text import LONGEST_LINE, line_end, lines, pieces

Row = tuple[int, list[str]]  # the line or row number, from 1, and the cells

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
SAMPLE_ROWS = 1000
DECIMAL_COMMA = re.compile(r"[-+]?\d+(\.\d{3})*(,\d+)?")
QUOTED_CELL = re.compile(r'(?<![^\t\n])"((?:[^"]|"")*+)"(?![^\t\n])')


class Exact(str):
    """A cell that was stored as a number and not as text, so that its point is a decimal point anywhere."""

    def strip(self, characters: str | None = None, /) -> str:
        return self


def all_rows(file: File, spaces: bool = False) -> Iterator[Row]:
    """Every row as it was saved, titles and empty rows included. With `spaces`, those too may part the cells."""
    if file.suffix in WORKBOOKS:
        return _sheet(file)
    sample = list(islice(filter(str.strip, lines(file)), SAMPLE_ROWS))
    separator = _separator(sample, file.suffix, spaces)
    file.separator = separator if any(separator in line for line in sample) else None
    if separator in (",", ";", " ") or (separator == "\t" and _quotes_cells(file, sample)):
        return _quoted(file, separator)
    return enumerate(map(str.split, lines(file), repeat(separator)), 1)


def sheet_names(file: File) -> list[str]:
    """A workbook's visible sheets. Other files have none."""
    if file.suffix not in WORKBOOKS:
        return []
    with _workbook(file) as book:
        return _visible(book)


def commonest(counts: Iterable[int]) -> int:
    """The most frequent count, and of equally frequent ones the largest."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)


def _separator(sample: list[str], suffix: str, spaces: bool) -> str:
    """A tab if most lines have one; else what cuts the most lines into the same number of cells."""
    if sum("\t" in line for line in sample) > (0 if suffix == ".tsv" else len(sample) / 2):
        return "\t"
    bare = [re.sub(r'"[^"]*"', "_", line) for line in sample]

    def agreement(separator: str) -> int:
        counts = [line.count(separator) for line in bare if separator in line]
        return counts.count(commonest(counts))

    best = max(["\t", "|||", ";", "|", ","], key=agreement)
    if (
        best == ","
        and len(sample) > 1
        and "," not in sample[0]
        and all(map(DECIMAL_COMMA.fullmatch, sample[1:]))
    ):
        return "\t"  # one column, under its heading
    if spaces:
        unparted = (line for line in bare if not re.search(r"[\t;|]|(?<!\d),|,(?!\d)", line))
        counts = [count for line in unparted if (count := len(line.split())) > 1]
        if counts.count(commonest(counts)) > max(agreement(best), len(sample) / 2 - 1):
            return " "
    return best if agreement(best) > (0 if suffix == ".csv" else len(sample) / 2) else "\t"


def _quotes_cells(file: File, sample: list[str]) -> bool:
    """Whether a tab-separated file quotes its cells as spreadsheets do. In most, a quote is just text."""
    text = "\n".join(line.rstrip("\r\n") for line in pieces(file, line_end(file)) if '"' in line)
    cells, rest = QUOTED_CELL.findall(text), QUOTED_CELL.sub("", text)
    tabs = commonest(line.count("\t") for line in sample if "\t" in line)
    if '"' in rest or any(line.count("\t") != tabs for line in rest.split("\n")):
        return False
    if any("\n" in cell and "\t" in cell for cell in cells):
        return False  # a quotation that opens in one row and closes in a later one
    if any(re.search('["\n\t]', cell) for cell in cells):
        return True
    unquoted = [QUOTED_CELL.sub("", line) for line in sample]
    every_cell = len(sample) > 1 and not any(re.search(r"[^\W\d]", line) for line in unquoted)
    every_comma = all("," in cell for cell in cells) and not any("," in line for line in unquoted)
    return len(cells) > 1 and (every_cell or every_comma)


def _quoted(file: File, separator: str) -> Iterator[Row]:
    text = (line.replace("\r", " ").rstrip(" ") + "\n" for line in lines(file))
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"{file.name}, line {number}: a cell may have {LONGEST_LINE:,} characters at most. "
                "Shorten it, or close the quote that opens it.",
                f"{file.name} 第 {number} 行：一个单元格最多 {LONGEST_LINE:,} 个字符。请缩短它，"
                "或者补上结尾的引号。",
            ) from None
        raise InputError(
            f"{file.name}, line {number}: {error}. A cell that opens with a quote must close with one, "
            'and a quote inside it is written twice ("").',
            f"{file.name} 第 {number} 行：引号不成对。以引号开头的单元格必须以引号结束，"
            '里面的引号要写两遍（""）。',
        ) from None


def _sheet(file: File) -> Iterator[Row]:
    """Unless one is named, the visible sheet with the most rows: the others are often covers or notes."""
    with _workbook(file) as book:
        if file.sheet is None:
            heights = {name: book.get_sheet_by_name(name).height for name in _visible(book)}
            used = [name for name, height in heights.items() if height]
            is_known = file.likely_sheet in used
            file.sheet = file.likely_sheet if is_known else max(heights, key=heights.__getitem__, default="")
            if len(used) > 1:
                which = "the one named as before" if is_known else "the longest"
                file.notes.append(
                    Note(
                        f"Of the sheets in {file.name}, only {which} is read: {file.sheet}. "
                        f"Give --sheet for another: {', '.join(name for name in used if name != file.sheet)}.",
                        f"{file.name} 有多个工作表，"
                        f"只读了{'与之前同名的' if is_known else '最长的'}那个：{file.sheet}。"
                        "可以用 --sheet 换成："
                        f"{'、'.join(name for name in used if name != file.sheet)}。",
                    )
                )
        names = [name for name in book.sheet_names if name.casefold() == str(file.sheet).casefold()]
        if not names:
            raise InputError(
                f"{file.name} has no sheet {file.sheet!r}. Give --sheet one of: {', '.join(book.sheet_names)}.",
                f"{file.name} 没有 {file.sheet!r} 这个工作表。--sheet 可以是："
                f"{'、'.join(book.sheet_names)}。",
            )
        file.sheet = names[0]
        rows = book.get_sheet_by_name(file.sheet).to_python(skip_empty_area=False)
    for number, values in enumerate(rows, 1):
        yield number, [Exact(str(v).removesuffix(".0")) if isinstance(v, float) else str(v) for v in values]


def _visible(book: CalamineWorkbook) -> list[str]:
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    return visible or book.sheet_names


@contextmanager
def _workbook(file: File) -> Iterator[CalamineWorkbook]:
    with file.open() as stream:
        data = io.BytesIO(stream.read())
    if data.getvalue().startswith(b"PK"):
        zip_members(data, file.name)
        data.seek(0)
    try:
        yield CalamineWorkbook.from_filelike(data)
    except CalamineError as error:
        raise InputError(
            f"{file.name} cannot be read as a workbook ({error}). Save it again as .xlsx, with no password.",
            f"{file.name} 无法作为工作簿读取（{error}）。请另存为不带密码的 .xlsx。",
        ) from None


def as_sheet(rows: Iterable[Sequence[object]], separator: str = ",") -> bytes:
    """For a spreadsheet, which would run some texts as formulas, and without a mark would not assume UTF-8."""

    def inert(cell: object) -> object:
        return (
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@＝＋－＠](?![\d.]+$)", cell) else cell
        )

    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(map(inert, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", "replace")
