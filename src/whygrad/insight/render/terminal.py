"""This module draws a report's blocks (sections, paragraphs, equations, arrays) as plain text, for a terminal."""

import math
from collections.abc import Sequence
from textwrap import indent

from rich.cells import cell_len

from whygrad.insight.render.blocks import (
    Block,
    Command,
    Curves,
    Equations,
    Paragraph,
    Point,
    Section,
    Table,
    Tokens,
)
from whygrad.insight.render.columns import align_columns
from whygrad.insight.render.equations import EquationRow, lay_out, write_term
from whygrad.insight.render.formulas import TextWriter, format_number
from whygrad.insight.render.values import Values
from whygrad.messages import Language, render
from whygrad.ops.terms.formula import Formula

UNDERLINES = "═─┄"  # of a heading, by how deep its section lies
SPARKLINE_BARS = "▁▂▃▄▅▆▇█"
SPARKLINE_LENGTH = 40


def render_text(blocks: Sequence[Block], language: Language, depth: int = 0) -> str:
    """Draw blocks with blank lines between them. `depth` is the number of sections that they lie in."""
    pieces = []
    for index, block in enumerate(blocks):
        if index > 0:
            pieces.append("\n" if _continues_list(blocks[index - 1], block) else "\n\n")
        pieces.append(_draw_block(block, language, depth))
    return "".join(pieces)


def _continues_list(previous: Block, block: Block) -> bool:
    """Return whether no blank line is needed: between two rows of tokens, or between a folded array and the next."""
    if isinstance(previous, Values) and isinstance(block, Values):
        return previous.folded  # A folded array shows only its name, shape and note.
    return isinstance(previous, Tokens) and isinstance(block, Tokens)


def _draw_block(block: Block, language: Language, depth: int) -> str:
    """Draw a block of any kind."""
    match block:
        case Section(title, blocks):
            heading = render(title, language)
            underline = UNDERLINES[min(depth, len(UNDERLINES) - 1)] * cell_len(heading)
            return f"{heading}\n{underline}\n{render_text(blocks, language, depth + 1)}"
        case Paragraph(text):
            return render(text, language)
        case Command(text):
            return indent(render(text, language), "  ")
        case Table(header, rows):
            return align_columns([_write_cells(row, language) for row in (header, *rows)])
        case Tokens(label, pieces, ids):
            tokens = " ".join(f"{piece}({token_id})" for piece, token_id in zip(pieces, ids, strict=True))
            return f"  {render(label, language)}: {tokens}"
        case Equations(lines):
            layout = [row for line in lines for row in lay_out(line)]
            return align_columns([_write_equation_row(block, row, language) for row in layout], gap=" ")
        case Values(name, note, value):
            heading = f"  {name:40} {list(value.shape)!s:14} {render(note, language)}".rstrip()
            return heading if block.folded else f"{heading}\n\n{block.draw_grid(language)}"
        case Curves(_, curves):
            return align_columns(
                [_write_curve(label, points, language) for label, points in curves if points]
            )


def _write_cells(row: Sequence[str | float], language: Language) -> list[str]:
    return [render(cell, language) if isinstance(cell, str) else format_number(cell) for cell in row]


def _write_equation_row(equations: Equations, row: EquationRow, language: Language) -> list[str]:
    """Write four columns: the name, the term in symbols, the term in numbers, and its value."""
    if isinstance(row.term, Formula):
        symbols, numbers = write_term(row, TextWriter, equations.digits)
    else:  # The row has a label in the place of a formula, such as "120 smaller terms" or "total".
        symbols = row.term.to(language)
        numbers = ""
    # Only an equation's first row has a name, which is followed by "=" or "+=". Later rows bring their own sign.
    sign = equations.sign if row.name else row.sign
    return [
        TextWriter().write(row.name) if row.name else "",
        f"{sign:1} {symbols}" if symbols else "",
        f"= {numbers}" if numbers else "",
        f"= {format_number(row.value, equations.digits)}",
    ]


def _write_curve(label: str, points: Sequence[Point], language: Language) -> list[str]:
    """Write three columns: the label, a sparkline, and the first and the last loss."""
    losses = [loss for _, loss in points]
    change = f"{format_number(losses[0])} → {format_number(losses[-1])}"
    return [render(label, language), _draw_sparkline(losses), change]


def _draw_sparkline(losses: list[float]) -> str:
    """Draw a bar for each of some evenly spaced points of the curve, or × where the loss is not finite."""
    last_point = len(losses) - 1
    last_bar = SPARKLINE_LENGTH - 1
    sampled = [losses[bar * last_point // last_bar] for bar in range(SPARKLINE_LENGTH)]
    top = max(filter(math.isfinite, sampled), default=0) or 1
    bars = []
    for loss in sampled:
        if math.isfinite(loss):
            height = max(loss / top, 0)  # from 0 to 1
            bars.append(SPARKLINE_BARS[round(height * (len(SPARKLINE_BARS) - 1))])
        else:
            bars.append("×")
    return "".join(bars)
