"""The file that --review writes: every translation, the least trusted first, as a spreadsheet or a page."""

import io
import os
import re
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from whygrad.core.language import Language, Text
from whygrad.data.rows import as_sheet
from whygrad.errors import InputError, plain
from whygrad.files.writing import check_writable, replacing
from whygrad.localize.flags import BROKEN
from whygrad.localize.passages import Translation

Inputs = Iterable[str | os.PathLike[str] | None]

TITLE = Text("Translations to review", "待审校的译文")
HEADINGS = [
    Text("number", "序号"),
    Text("confidence", "置信度"),
    Text("source", "原文"),
    Text("translation", "译文"),
    Text("flags", "疑点"),
]
SHEET_ROWS = 2**20  # the most that Excel holds
SCALE = 'low="0.4" high="0.6" optimum="1"'  # where a confidence is drawn red, amber and green
STYLE = """
body { margin: 0 auto; max-width: 1280px; padding: 24px clamp(10px, 3vw, 40px); color: #1d2430; background: #fff;
  font: 16px/1.5 system-ui, "Segoe UI", "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", sans-serif }
h1 { margin: 0; font-size: 1.6em }
p, td:first-child { color: #5b6472 }
table { width: 100%; border-collapse: collapse; table-layout: fixed }
th { position: sticky; top: 0; background: #f7f5f1; text-align: start }
th::first-letter { text-transform: uppercase }
th:nth-child(1) { width: 4.2em }
th:nth-child(2) { width: 6.2em }
th, td { padding: .45em .6em; border-bottom: 1px solid #e2dfd8; vertical-align: top }
td { white-space: pre-wrap; overflow-wrap: anywhere; font-variant-numeric: tabular-nums }
td:last-child { color: #a84a00; font-size: .92em }
meter { width: 3.2em; margin-inline-start: .4em }
tr { break-inside: avoid }
@media (max-width: 640px) {
  thead, td:empty { display: none }
  tr { display: block; padding: .5em 0; border-bottom: 1px solid #e2dfd8 }
  td { display: block; padding: .1em 0; border: 0 }
  td:nth-child(-n+2) { display: inline-block; margin-inline-end: 1em }
}
"""


class Row(NamedTuple):
    number: int  # of the line or the passage in the input
    confidence: float
    source: str
    translation: str
    flags: str


def check_review(path: str | Path, inputs: Inputs = ()) -> None:
    """So that a refusal can come before the work."""
    if Path(path).suffix.lower() not in WRITERS:
        raise InputError(f"--review writes a .xlsx, .csv, .tsv or .html file, and {path} is none of those.")
    inputs = list(inputs)
    check_writable(Path(path), inputs)
    if any(other and Path(other).resolve() == Path(path).resolve() for other in inputs):
        raise InputError(f"{path} is another of this run's files. Give --review a name of its own.")


def write_review(
    path: str | Path, translations: Sequence[Translation], inputs: Inputs = (), language: Language = "en"
) -> None:
    check_review(path, inputs)
    rows = [
        _row(number, translation, language)
        for number, translation in sorted(enumerate(translations, 1), key=lambda entry: _urgency(entry[1]))
        if translation.source.strip()
    ]
    content = WRITERS[Path(path).suffix.lower()](rows, language)
    with replacing(path) as stream:
        stream.write(content)


def _row(number: int, translation: Translation, language: Language) -> Row:
    colon = Text(": ", "：").to(language)
    flags = "\n".join(f.kind.to(language) + colon + f.evidence.to(language) for f in translation.flags)
    texts = (
        re.sub("[\ud800-\udfff]", "\ufffd", plain(t)) for t in (translation.source, translation.text, flags)
    )
    return Row(number, round(float(translation.confidence), 3), *texts)


def _separated(rows: list[Row], language: Language, separator: str) -> bytes:
    body = ([*row[:-1], row.flags.replace("\n", " | ")] for row in rows)
    return as_sheet([[heading.to(language) for heading in HEADINGS], *body], separator)


def _workbook(rows: list[Row], language: Language) -> bytes:
    from xlsxwriter import Workbook

    rows, content = rows[: SHEET_ROWS - 1], io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet(TITLE.to(language))
        words = book.add_format({"text_wrap": True, "valign": "top", "num_format": "@"})
        sheet.set_column(0, 0, 11, book.add_format({"valign": "top"}))
        sheet.set_column(1, 1, 14, book.add_format({"valign": "top", "num_format": "0.00"}))
        sheet.set_column(2, 4, 52, words)
        sheet.write_row(0, 0, [heading.to(language) for heading in HEADINGS], book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(rows), len(HEADINGS) - 1)
        for line, row in enumerate(rows, 1):
            sheet.write_row(line, 0, row[:2])
            for column, text in enumerate(row[2:], 2):
                if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter's sign for raw XML
                    text += " "
                sheet.write_string(line, column, text, words)
    return content.getvalue()


def _page(rows: list[Row], language: Language) -> bytes:
    count, flagged = len(rows), sum(bool(row.flags) for row in rows)
    summary = Text(
        f"{flagged:,} of {count:,} flagged. The least trusted come first; confidence runs from 0 to 1.",
        f"共 {count:,} 条，其中 {flagged:,} 条有疑点。置信度介于 0 和 1 之间，最低的排在最前。",
    )
    body = "".join(
        f'<tr><td>{row.number}<td>{row.confidence:.2f}<meter value="{row.confidence}" {SCALE}></meter>'
        f'<td dir="auto" translate="no">{escape(row.source)}<td dir="auto" translate="no">{escape(row.translation)}'
        f"<td>{escape(row.flags)}</td></tr>\n"
        for row in rows
    )
    return (
        f'<!doctype html>\n<html lang="{Text("en", "zh-Hans").to(language)}">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<title>{TITLE.to(language)}</title>\n<link rel="icon" href="data:,">\n<style>{STYLE}</style>\n'
        f"<h1>{TITLE.to(language)}</h1>\n<p>{summary.to(language)}</p>\n"
        f"<table>\n<thead><tr>{''.join(f'<th>{heading.to(language)}' for heading in HEADINGS)}</thead>\n"
        f"<tbody>\n{body}</tbody>\n</table>\n"
    ).encode()


WRITERS: dict[str, Callable[[list[Row], Language], bytes]] = {
    ".csv": lambda rows, language: _separated(rows, language, ","),
    ".tsv": lambda rows, language: _separated(rows, language, "\t"),
    ".xlsx": _workbook,
    ".html": _page,
    ".htm": _page,
}


def _urgency(translation: Translation) -> tuple[bool, float]:
    """Sort what is broken for certain first, and then the least confident."""
    is_broken = any(flag.kind in BROKEN for flag in translation.flags)
    return not is_broken, translation.confidence
