"""This module draws a report's blocks (sections, paragraphs, equations, arrays) as HTML, which report.css styles.

Blocks hold users' text, so all text that comes from one is escaped here, or by the module that draws its picture.

The HTML goes into saved pages, into Jupyter, and into the *workbench*, the browser interface of `whygrad serve`.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from whygrad.insight.render.blocks import (
    Block,
    Command,
    Curves,
    Equations,
    Paragraph,
    Section,
    Table,
    Tokens,
)
from whygrad.insight.render.curves import draw_curves
from whygrad.insight.render.equations import MAX_TERMS, EquationRow, lay_out, write_term
from whygrad.insight.render.formulas import MathMLWriter, TextWriter, format_number
from whygrad.insight.render.values import MAX_DRAWN_COLUMNS, Values
from whygrad.messages import Language, render
from whygrad.ops.terms.formula import Formula

HTML_LANG = {"en": "en", "zh": "zh-Hans"}
CODE_SPAN = re.compile("`(?P<code>.+?)`")  # text in backticks, such as `logits[0,5]`

MAX_CELLS_ON_PAGE = 1_700_000  # array elements in all of a page's heat maps, at under four bytes each
# In the workbench, clicking a long sum's "smaller terms" row multiplies the number of terms shown by this factor.
UNFOLD_FACTOR = 8
MAX_UNFOLDED_TERMS = 4096
# Equations with a row over these lengths get the CSS class "long" or "longer", so that report.css can wrap them.
LONG_ROW_CHARACTERS = 58
LONGER_ROW_CHARACTERS = 90


@dataclass
class Page:
    """This class draws blocks as HTML in one language."""

    language: Language
    # A live page runs report.js, and holds every array's heat maps and numbers. A page that is not live holds no
    # numbers, and has heat maps only for the arrays that start unfolded.
    live: bool = False
    max_columns: int = MAX_DRAWN_COLUMNS  # how many columns of each matrix are drawn
    anchors: Collection[str] = ()  # the ids of the sections that can be linked to
    # A long sum shows only its largest terms. This is the symbol of the one sum that the user has asked to see more of,
    # and how many of its terms to write out.
    unfolded: tuple[str, int] = ("", 0)

    def html(self, blocks: Sequence[Block], level: int = 2) -> str:
        """Draw the blocks. `level` is that of their sections' headings, such as 2 for <h2>."""
        return "\n".join(self._draw_block(block, level) for block in blocks)

    def _draw_block(self, block: Block, level: int) -> str:
        """Draw a block of any kind."""
        match block:
            case Section():
                return self._draw_section(block, level)
            case Paragraph(text, tone):
                return f'<p class="{tone}">{CODE_SPAN.sub(self._draw_code, self._write_text(text))}</p>'
            case Command(text):
                return f"<pre>{self._write_text(text)}</pre>"
            case Table():
                return self._draw_table(block)
            case Tokens():
                return self._draw_tokens(block)
            case Equations():
                return self._draw_equations(block)
            case Values():
                return self._draw_values(block)
            case Curves():
                return draw_curves(block, self.language)

    def _write_text(self, content: str | float) -> str:
        """Word text in the page's language and escape it, or write a number."""
        if isinstance(content, str):
            return escape(render(content, self.language))
        return format_number(content)

    def _draw_code(self, match: re.Match[str]) -> str:
        """Draw text that was in backticks as code, and as a link if a section has it as its anchor."""
        code = match["code"]
        if code in self.anchors:
            return f'<a href="#{code}"><code>{code}</code></a>'
        return f"<code>{code}</code>"

    def _draw_section(self, section: Section, level: int) -> str:
        heading = f"<h{level}>{self._write_text(section.title)}</h{level}>"
        body = self.html(section.blocks, level + 1)
        if section.anchor:
            # The id goes inside the <details>, so that following a link to it unfolds the section.
            body = f'<div id="{escape(section.anchor)}">{body}</div>'
        return _details("section", heading, body, section.folded)

    def _draw_table(self, table: Table) -> str:
        rows = ["".join(f"<th>{self._write_text(cell)}</th>" for cell in table.header)]
        for row in table.rows:
            rows.append("".join(f"<td>{self._write_text(cell)}</td>" for cell in row))
        return _scrolling_table("table", rows)

    def _draw_tokens(self, tokens: Tokens) -> str:
        chips = "".join(
            f"<span>{escape(piece)}<small>{token_id}</small></span>"
            for piece, token_id in zip(tokens.pieces, tokens.ids, strict=True)
        )
        return f'<div class="tokens"><b>{self._write_text(tokens.label)}</b>{chips}</div>'

    def _draw_equations(self, equations: Equations) -> str:
        """Draw the lines as one table, so that their equals signs stand under each other."""
        unfolded_symbol, unfolded_terms = self.unfolded
        rows = []
        for line in equations.lines:
            max_terms = unfolded_terms if line.symbol and line.symbol == unfolded_symbol else MAX_TERMS
            for row in lay_out(line, max_terms):
                rows.append(self._draw_equation_row(equations, line, row, max_terms))
        return _scrolling_table(_equations_class(equations), rows)

    def _draw_equation_row(
        self, equations: Equations, line: Formula, row: EquationRow, max_terms: int
    ) -> str:
        """Draw four table cells: the name, the term in symbols, the term in numbers, and its value."""
        if isinstance(row.term, Formula):
            symbols, numbers = write_term(row, MathMLWriter, equations.digits)
        else:
            # The row holds a label: "120 smaller terms", which has a sign, or "total", which has none.
            stands_for_smaller_terms = bool(row.sign)
            next_max_terms = UNFOLD_FACTOR * max_terms
            attributes = ""
            if stands_for_smaller_terms and next_max_terms <= MAX_UNFOLDED_TERMS:
                # With these, a click in the workbench asks for more terms.
                attributes = f' data-line="{escape(line.symbol)}" data-terms="{next_max_terms}"'
            symbols = f"<mtext{attributes}>{self._write_text(row.term)}</mtext>"
            numbers = ""

        name = MathMLWriter().write(row.name) if row.name else ""
        # Only an equation's first row has a name, which is followed by "=" or "+=". Later rows bring their own sign.
        sign = equations.sign if row.name else row.sign
        value = f"<mn>{format_number(row.value, equations.digits)}</mn>"
        value_class = "term"
        # `is` tells the line's own result from a term that happens to equal it.
        if row.value is line.value:
            value = MathMLWriter().mark_cell(value, line)  # This makes the result clickable.
            value_class = "result"
        return (
            f"<td>{_math('', name)}</td><td>{_math(sign, symbols)}</td><td>{_math('=', numbers)}</td>"
            f'<td class="{value_class}">{_math("=", value)}</td>'
        )

    def _draw_values(self, values: Values) -> str:
        """Draw an array's name, shape and note, which unfold to its heat maps."""
        heading = (
            f'<code>{escape(values.name)}</code><code class="shape">{list(values.value.shape)}</code>'
            f"<span>{self._write_text(values.note)}</span>"
        )
        if values.folded and not self.live:
            return f'<div class="stage"><div>{heading}</div></div>'
        embedded_dtype = np.float16 if self.live else None  # None embeds no numbers.
        heat_maps = values.draw_heat_maps(self.language, embedded_dtype, max_columns=self.max_columns)
        return _details("stage", heading, heat_maps, values.folded)


def columns_that_fit(blocks: Sequence[Block]) -> int:
    """Return how many columns of each matrix can be drawn, if the page is to stay within `MAX_CELLS_ON_PAGE`."""
    arrays = list(_find_arrays(blocks))
    for columns in (1024, 512, 256, 128, 64, 32):
        # The limit on columns applies only to matrices.
        cell_count = sum((array[:, :columns] if array.ndim == 2 else array).size for array in arrays)
        if cell_count <= MAX_CELLS_ON_PAGE:
            return columns
    return 16


def _find_arrays(blocks: Sequence[Block]) -> Iterator[np.ndarray]:
    """Yield every value and gradient among these blocks, at any depth."""
    for block in blocks:
        if isinstance(block, Section):
            yield from _find_arrays(block.blocks)
        elif isinstance(block, Values):
            yield block.value
            if block.gradient is not None:
                yield block.gradient


def find_anchors(blocks: Sequence[Block]) -> set[str]:
    """Return the anchors of all the sections among these blocks, at any depth."""
    anchors = set()
    for block in blocks:
        if isinstance(block, Section):
            anchors |= find_anchors(block.blocks)
            if block.anchor:
                anchors.add(block.anchor)
    return anchors


def _equations_class(equations: Equations) -> str:
    """Return the CSS classes for a table of equations, which say how long its longest row is."""
    longest = 0
    for line in equations.lines:
        for row in lay_out(line):
            if isinstance(row.term, Formula):
                name = TextWriter().write(row.name) if row.name else ""
                symbols, numbers = write_term(row, TextWriter, equations.digits)
                longest = max(longest, len(name + symbols + numbers))
    if longest > LONGER_ROW_CHARACTERS:
        return "equations longer"
    if longest > LONG_ROW_CHARACTERS:
        return "equations long"
    return "equations"


def _math(sign: str, content: str) -> str:
    if not content:
        return ""
    operator = f"<mo>{sign}</mo>" if sign else ""
    return f'<math displaystyle="true">{operator}{content}</math>'


def _details(css_class: str, summary: str, body: str, folded: bool) -> str:
    state = "" if folded else " open"
    return f'<details class="{css_class}"{state}><summary>{summary}</summary>{body}</details>'


def _scrolling_table(css_class: str, rows: Sequence[str]) -> str:
    """Wrap rows in a box that scrolls sideways, and that the keyboard can reach."""
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="{css_class}" tabindex="0"><table>{body}</table></div>'
