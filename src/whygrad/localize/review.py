"""This module writes the file of `whygrad translate --review`: every translation, with the least trusted first.

The file is a spreadsheet (.xlsx, .csv or .tsv) or a web page. Each row has a translation's confidence, which is its
predicted quality from 0 to 1, and its flags, which are the reasons for a person to look at it. Headings and flags are
`Message`s, which `.to(language)` puts into English or Chinese.
"""

import io
import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import NamedTuple

from whygrad.data.rows import to_spreadsheet_csv
from whygrad.errors import InputError, escape_control_characters
from whygrad.files.writing import check_writable, replacing
from whygrad.localize.flags import BROKEN
from whygrad.localize.passages import Translation
from whygrad.messages import Language, Message, in_context

Paths = Iterable[str | os.PathLike[str] | None]

TITLE = Message("Translations to review")
HEADINGS = [
    in_context("review column", "number"),
    in_context("review column", "confidence"),
    in_context("review column", "source"),
    in_context("review column", "translation"),
    in_context("review column", "flags"),
]
MAX_EXCEL_ROWS = 2**20
HTML_LANGUAGES = {"en": "en", "zh": "zh-Hans"}
METER_RANGES = 'low="0.4" high="0.6" optimum="1"'  # A <meter> is red below low, and green above high.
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


class ReviewRow(NamedTuple):
    """This is one translation, as the review shows it."""

    number: int  # of the line or the passage in the input, from 1
    confidence: float
    source: str
    translation: str
    flags: str  # one on each line


def check_review(path: str | Path, inputs: Paths = ()) -> None:
    """Refuse a path that a review cannot be written to. Call this early, so that a refusal comes before the work.

    `inputs` are the other files that the command reads or writes, which the review must not overwrite.
    """
    if Path(path).suffix.lower() not in WRITERS:
        raise InputError(
            Message(
                "{--review} writes a .xlsx, .csv, .tsv or .html file, and {path} is none of those.", path=path
            )
        )
    inputs = list(inputs)
    check_writable(Path(path), inputs)
    if any(other and Path(other).resolve() == Path(path).resolve() for other in inputs):
        raise InputError(
            Message("{path} is another of this run's files. Give {--review} a name of its own.", path=path)
        )


def write_review(
    path: str | Path, translations: Sequence[Translation], inputs: Paths = (), language: Language = "en"
) -> None:
    """Write the review, in the format that the path's extension names. Blank lines are left out."""
    check_review(path, inputs)
    numbered = sorted(enumerate(translations, 1), key=lambda entry: _review_order(entry[1]))
    rows = [
        _make_row(number, translation, language)
        for number, translation in numbered
        if translation.source.strip()
    ]
    write = WRITERS[Path(path).suffix.lower()]
    content = write(rows, language)
    with replacing(path) as stream:
        stream.write(content)


def _review_order(translation: Translation) -> tuple[bool, float]:
    """Return a sort key that puts definite faults, such as a loop, first, and then goes by rising confidence."""
    is_broken = any(flag.kind in BROKEN for flag in translation.flags)
    return not is_broken, translation.confidence


def _make_row(number: int, translation: Translation, language: Language) -> ReviewRow:
    return ReviewRow(
        number=number,
        confidence=round(float(translation.confidence), 3),
        source=_printable(translation.source),
        translation=_printable(translation.text),
        flags=_printable("\n".join(flag.to(language) for flag in translation.flags)),
    )


def _printable(text: str) -> str:
    """Write a text's control characters as escapes, and replace its lone surrogates, which UTF-8 cannot encode."""
    return re.sub("[\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", escape_control_characters(text))


def _headings(language: Language) -> list[str]:
    return [heading.to(language) for heading in HEADINGS]


def _as_delimited_text(rows: list[ReviewRow], language: Language, delimiter: str) -> bytes:
    body = [list(row._replace(flags=row.flags.replace("\n", " | "))) for row in rows]
    return to_spreadsheet_csv([_headings(language), *body], delimiter)


def _as_workbook(rows: list[ReviewRow], language: Language) -> bytes:
    """Return an Excel workbook, in which every text is a string, even if it looks like a formula or a number."""
    from xlsxwriter import Workbook

    rows = rows[: MAX_EXCEL_ROWS - 1]  # The headings take one row. Any rows that do not fit are dropped.
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet(TITLE.to(language))
        text_format = book.add_format({"text_wrap": True, "valign": "top", "num_format": "@"})  # @ is text.
        # The columns are those of HEADINGS, with their widths in characters.
        sheet.set_column("A:A", 11, book.add_format({"valign": "top"}))
        sheet.set_column("B:B", 14, book.add_format({"valign": "top", "num_format": "0.00"}))
        sheet.set_column("C:E", 52, text_format)
        sheet.write_row(0, 0, _headings(language), book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)  # The row of headings stays in view.
        sheet.autofilter(0, 0, len(rows), len(HEADINGS) - 1)  # from the first cell to the last
        for line, row in enumerate(rows, 1):
            sheet.write_row(line, 0, [row.number, row.confidence])
            for column, text in enumerate([row.source, row.translation, row.flags], start=2):
                if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for raw XML.
                    text += " "
                sheet.write_string(line, column, text, text_format)
    return content.getvalue()


def _as_page(rows: list[ReviewRow], language: Language) -> bytes:
    """Return a web page that needs no other file."""
    title = TITLE.to(language)
    summary = Message(
        "{flagged:,} of {count:,} flagged. The least trusted come first; confidence runs from 0 to 1.",
        flagged=sum(bool(row.flags) for row in rows),
        count=len(rows),
    )
    headings = "".join(f"<th>{heading}" for heading in _headings(language))
    lines = [
        "<!doctype html>",
        f'<html lang="{HTML_LANGUAGES[language]}">',
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title>",
        '<link rel="icon" href="data:,">',
        f"<style>{STYLE}</style>",
        f"<h1>{title}</h1>",
        f"<p>{summary.to(language)}</p>",
        "<table>",
        f"<thead><tr>{headings}</thead>",
        "<tbody>",
        *map(_as_table_row, rows),
        "</tbody>",
        "</table>",
    ]
    return "".join(line + "\n" for line in lines).encode()


def _as_table_row(row: ReviewRow) -> str:
    return (
        f"<tr><td>{row.number}"
        f'<td>{row.confidence:.2f}<meter value="{row.confidence}" {METER_RANGES}></meter>'
        f'<td dir="auto" translate="no">{escape(row.source)}'
        f'<td dir="auto" translate="no">{escape(row.translation)}'
        f"<td>{escape(row.flags)}</td></tr>"
    )


WRITERS: dict[str, Callable[[list[ReviewRow], Language], bytes]] = {
    ".csv": partial(_as_delimited_text, delimiter=","),
    ".tsv": partial(_as_delimited_text, delimiter="\t"),
    ".xlsx": _as_workbook,
    ".html": _as_page,
    ".htm": _as_page,
}
