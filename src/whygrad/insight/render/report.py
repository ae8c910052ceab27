"""This module defines `Report`, which shows blocks in a terminal, in Jupyter, or as one self-contained HTML file.

A *block* is one element of a report, such as a paragraph, a table or an array. The results of `whygrad explain`,
`why` and `doctor` are all shown through this class.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from whygrad.errors import InputError
from whygrad.files.writing import check_writable, replacing
from whygrad.insight.render import read_asset
from whygrad.insight.render.blocks import Block, Section
from whygrad.insight.render.page import HTML_LANG, Page, columns_that_fit, find_anchors
from whygrad.insight.render.terminal import render_text
from whygrad.messages import Language, Message, render

DOCTYPE = "<!doctype html>"


@dataclass(repr=False)
class Report:
    """Blocks under a title. Print it, `save` it as a web page, or let Jupyter show it."""

    title: str
    blocks: Sequence[Block]
    language: Language

    def __repr__(self) -> str:
        return render_text([Section(self.title, self.blocks)], self.language)

    def _repr_html_(self) -> str:
        page = Page(self.language, anchors=find_anchors(self.blocks))
        return f"<style>{read_asset('report.css')}</style>{self._draw_article(page)}"

    def save(self, path: str | Path) -> None:
        """Write the report as a web page that needs no network."""
        page = Page(
            self.language,
            live=True,  # Embed each array's numbers, so that report.js can show the one under the pointer.
            max_columns=columns_that_fit(self.blocks),
            anchors=find_anchors(self.blocks),
        )
        lines = [
            DOCTYPE,
            '<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{self._escaped_title()}</title>",
            '<link rel="icon" href="data:,">',  # or else the browser asks for a favicon
            f"<style>body {{ margin: 0; background: #f4f2ee }}\n{read_asset('report.css')}</style>",
            self._draw_article(page),
            f'<script type="module">{read_asset("report.js")}</script>\n',
        ]
        check_page_path(Path(path))
        with replacing(path) as stream:
            stream.write("\n".join(lines).encode(errors="replace"))

    def _escaped_title(self) -> str:
        return escape(render(self.title, self.language))

    def _draw_article(self, page: Page) -> str:
        heading = f"<h1>{self._escaped_title()}</h1>"
        body = page.html(self.blocks)
        return f'<article class="whygrad" lang="{HTML_LANG[self.language]}">{heading}\n{body}</article>'


def check_page_path(path: Path) -> None:
    """Raise `InputError` unless a page can be written there. It may overwrite only a web page or an empty file."""
    check_writable(path)
    if not path.is_file() or path.suffix.lower() in (".html", ".htm"):
        return
    with path.open("rb") as stream:
        start = stream.read(len(DOCTYPE))
    if start and start.lower() != DOCTYPE.encode():
        raise InputError(
            Message(
                "{path} is not a web page, and would be lost. Name a file such as report.html.", path=path
            )
        )
