"""A file → named columns of cells. Each guess is made here, said in a note, and kept for `predict` to follow."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from whygrad.data.grid import header_and_rows, left_out
from whygrad.data.rows import Row, commonest
from whygrad.data.tables.format import Format
from whygrad.data.tables.layout import Top, Unsure, notes_under, starts_with_units, totals
from whygrad.data.tables.numbers import Mark, doubtful, is_word, leaning, plain
from whygrad.errors import InputError, Note
from whygrad.files.archives import File
from whygrad.messages import Message


class Reading(BaseModel, frozen=True):
    """How a table was read. A model's folder holds that of its own."""

    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    header: bool | None = None
    decimals: dict[str, Mark] = {}  # by column
    otherwise: Mark | None = None  # for a model that was stored without them


@dataclass
class Reader:
    given: Format = field(default_factory=Format)  # by the user
    like: Reading = field(default_factory=Reading)  # the table that a model was fitted to
    inputs: Sequence[str] = ()  # that model's, if it is to answer these rows
    notes: list[str] = field(default_factory=list)

    def read(self, file: File) -> tuple[list[str], list[list[str]], list[int], Reading]:
        """The header, the columns, each row's line, and how they were read."""
        file.encoding, file.sheet, file.notes = self.given.encoding, self.given.sheet, self.notes
        file.likely_encoding, file.likely_sheet = self.like.encoding, self.like.sheet
        names = [name.casefold() for name in self.inputs]
        first, found = header_and_rows(
            file,
            lambda top: Top(top, names).start(file.name, self.given.header, self.like.header, self.notes),
            spaces=len(names) != 1 or self.like.separator == " ",
        )
        rows = self._data([(line, [cell.strip() for cell in cells]) for line, cells in found], first)
        if not rows:
            raise InputError(f"{file.name} has a header and no rows.", f"{file.name} 只有表头，没有数据。")
        header, columns = _rectangle(first or [], rows, file.name)
        lines = [line for line, _ in rows]
        if first and starts_with_units(columns):
            self.notes.append(
                Note(
                    f"Line {lines[0]} is taken to give the columns' units, and is left out.",
                    f"第 {lines[0]} 行被当作各列的单位，没有使用。",
                )
            )
            columns, lines = [cells[1:] for cells in columns], lines[1:]
        columns, decimals = self.numbers(header, columns, lines, file.name, first is not None, file.separator)
        if sums := totals(columns):
            self.notes += left_out(Note("Rows of totals", "合计行"), [lines[row] for row in sums])
            columns = [[cell for row, cell in enumerate(cells) if row not in sums] for cells in columns]
            lines = [line for row, line in enumerate(lines) if row not in sums]
        if not lines:
            raise InputError(
                f"{file.name} has no rows but totals.", f"{file.name} 除了合计行，没有别的数据。"
            )
        how = {"encoding": file.encoding, "sheet": file.sheet, "separator": file.separator}
        return (
            header,
            columns,
            lines,
            Reading.model_validate(how | {"header": bool(first), "decimals": decimals}),
        )

    def numbers(
        self,
        header: list[str],
        columns: list[list[str]],
        lines: Sequence[int],
        where: str,
        has_header: bool = True,
        separator: str | None = None,
    ) -> tuple[list[list[str]], dict[str, Mark]]:
        """The columns with plain numbers, and their decimal marks.

        "1,234" fits both marks. It is read as the rest of its column is; else as the user says; else as in the
        model's own table, unless this one is plainly written otherwise; else as the rest of its table is.
        """
        names = [
            name.casefold()
            for name in (header if has_header or len(header) != len(self.inputs) else self.inputs)
        ]
        wanted = {name.casefold() for name in self.inputs}
        stored = {name.casefold(): mark for name, mark in self.like.decimals.items()}
        leanings = list(map(leaning, columns))
        shown, overall = list(map(_mark, leanings)), _mark(sum(leanings))
        differs = any(
            mark and stored.get(name, mark) != mark for name, mark in zip(names, shown, strict=True)
        )
        is_alike = separator == self.like.separator or None in (separator, self.like.separator)
        customary = "," if separator == ";" else "."
        decimals: dict[str, Mark] = {}
        said: dict[str, Message] = {}
        for heading, name, column, own in zip(header, names, columns, shown, strict=True):
            before = stored.get(name) if not differs and (is_alike or stored.get(name) == customary) else None
            mark = own or self.given.decimal or before or overall
            if (
                not own
                and not self.given.decimal
                and (name in wanted or not wanted)
                and (cell := doubtful(column))
            ):
                is_usual = separator in (",", None) or (separator != ";" and "." in cell)
                if not mark and not self.like.otherwise and (not is_usual or name in stored):
                    raise Unsure(
                        f"{where}, line {lines[column.index(cell)]}: {cell!r} in the column {heading!r} may be "
                        f"{plain([cell], '.')[0]} or {plain([cell], ',')[0]}. Say what stands before decimals: give "
                        "--decimal as point or comma.",
                        f"{where} 第 {lines[column.index(cell)]} 行："
                        f"{heading!r} 列里的 {cell!r} 可能是 {plain([cell], '.')[0]}，"
                        f"也可能是 {plain([cell], ',')[0]}。"
                        "请用 --decimal 说明小数点是点还是逗号。",
                    )
                is_plain = separator in (",", None) or (mark == "." and separator != ";")
                if "," in (mark, stored.get(name), *cell) or not is_plain:
                    why = (
                        Note("as in the model's own table", "与模型自己的表格一致")
                        if before
                        else Note("as the other columns suggest", "依据是其他各列")
                        if mark
                        else Note("by custom", "依据是惯例")
                    )
                    (read,) = plain([cell], mark or ".")
                    note = Note(
                        f"{cell!r} in the column {heading!r} is read as {read}, {why}; if that is wrong, "
                        "give --decimal.",
                        f"{heading!r} 列里的 {cell!r} 读作 {read}，{why.zh}；如果不对，请用 --decimal 指定。",
                    )
                    said.setdefault(why, note)
                mark = mark or "."
            if mark:
                decimals[heading] = mark
        if "," in shown:
            self.notes.append(
                Note(
                    f"The numbers in {where} are read with a decimal comma.",
                    f"{where} 里的数按逗号作小数点来读。",
                )
            )
        self.notes += said.values()
        return [
            plain(cells, decimals.get(name, ".")) for name, cells in zip(header, columns, strict=True)
        ], decimals

    def _data(self, rows: list[Row], header: list[str] | None) -> list[Row]:
        """A model answers a row of empty cells too, so that its answers stay beside their rows."""
        full = [row for row in rows if any(row[1])]
        if not full:
            return []
        end = len(full) - notes_under(full, bool(self.inputs))
        for line, cells in full[end:]:
            self.notes.append(
                Note(
                    f"Line {line} is taken as a note under the table: {next(filter(None, cells))[:40]!r}.",
                    f"第 {line} 行被当作表格下面的附注：{next(filter(None, cells))[:40]!r}。",
                )
            )
        last, is_narrow = full[end - 1][0], len(header or full[0][1]) == 1
        empty = [(line, cells) for line, cells in rows if line < last and not any(cells)]
        kept = [(line, cells) for line, cells in empty if self.inputs and (len(cells) > 1 or is_narrow)]
        if kept:
            self.notes.append(
                Note(
                    f"Empty rows are answered as if every value were missing: {len(kept):,}, from line {kept[0][0]}.",
                    f"空行按所有值都缺失来回答：共 {len(kept):,} 行，最早的是第 {kept[0][0]} 行。",
                )
            )
        self.notes += left_out(Note("Empty rows", "空行"), list(dict(empty).keys() - dict(kept).keys()))
        return sorted(full[:end] + kept)


def check_names(header: list[str], where: object) -> None:
    seen = set()
    for name in header:
        if name in seen:
            raise InputError(
                f"{where} has two columns named {name!r}. Rename one.",
                f"{where} 有两列都叫 {name!r}。请给其中一列改名。",
            )
        seen.add(name)


def _mark(leaning: int) -> Mark | None:
    return "," if leaning > 0 else "." if leaning < 0 else None


def _rectangle(first: list[str], rows: list[Row], where: str) -> tuple[list[str], list[list[str]]]:
    """A name and equally many cells for each column that is not empty."""
    width = max(len(first), commonest(len(cells) for _, cells in rows if any(cells)))
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"{where}, line {line}: {len(cells)} cells, where the table has {width}. "
                "Put a cell that holds the separator in quotes.",
                f"{where} 第 {line} 行：有 {len(cells)} 个单元格，而表格是 {width} 列。"
                "含有分隔符的单元格要加引号。",
            )
    used = sorted(
        {n for cells in [first, *(cells for _, cells in rows)] for n, cell in enumerate(cells) if cell}
    )
    columns = [[cells[n] if n < len(cells) else "" for _, cells in rows] for n in used]
    if first and len(first) == used[-1] and _names_rows(columns[0]):
        first = ["", *first]  # as R writes it
    header = [(first[n] if n < len(first) else "") or f"column {place}" for place, n in enumerate(used, 1)]
    check_names(header, where)
    return header, columns


def _names_rows(cells: list[str]) -> bool:
    is_counted = all(cell == str(n) for n, cell in enumerate(cells, 1))
    return len(cells) > 2 and (is_counted or (len(set(cells)) == len(cells) and all(map(is_word, cells))))
