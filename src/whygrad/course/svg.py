"""This module has the SVG elements that the course's figures are made of, and `Figure`, which holds them.

All lengths are in pixels, and y runs down. Text stays text, which the browser sets, so Chinese needs no font to be
found or installed. The price is that its width can only be estimated.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
from rich.cells import cell_len

from whygrad.insight.render.heatmaps import SHADE_COUNT, png_url

SERIES_COLOURS = ["#0b5cad", "#c25400", "#2e7d4f", "#7b3fa0", "#5b6472", "#b0306a"]
SERIES_DASHES = ["none", "7 4", "2 3", "10 3 2 3"]  # so that colour is never the only difference
INK = "#1d2430"
FAINT_INK = "#5b6472"
GRID_COLOUR = "#e2dfd8"
BOX_COLOUR = "#eaf3fb"
NO_NUMBER_COLOUR = "#d5d5d5"
WHITE = "#fff"
FONTS = "system-ui,'Segoe UI','PingFang SC','Microsoft YaHei','Noto Sans CJK SC',sans-serif"

MAX_ROW_WIDTH = 810  # of figures that stand side by side
FIGURE_GAP = 18
MARGIN = 8
TITLE_HEIGHT = 20
CENTRE_TO_BASELINE = 4  # Text is placed by its baseline, which is this far under its middle.

LETTER_WIDTH = 7.2  # A Chinese character is twice as wide.
WIDE_LETTERS = "mw<>%▁"  # These characters and the capitals are wider than the rest,
WIDE_LETTER_EXTRA = 0.4  # by this fraction of LETTER_WIDTH.
BOLD_WIDTH_RATIO = 1.1


@dataclass(repr=False)
class Figure:
    """A figure is some SVG elements and the room that they take. Jupyter draws it, and `a + b` joins two."""

    width: float
    height: float
    body: str

    def __add__(self, other: "Figure") -> "Figure":
        return together([self, other])

    def __repr__(self) -> str:
        return f"<Figure {self.width:.0f} × {self.height:.0f}>"

    def _repr_svg_(self) -> str:
        width = math.ceil(self.width) + 2 * MARGIN
        height = math.ceil(self.height) + 2 * MARGIN
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="{-MARGIN} {-MARGIN} {width} {height}" font-family="{FONTS}" font-size="12.5">'
            f"{box(-MARGIN, -MARGIN, width, height, WHITE)}{self.body}</svg>\n"
        )


def together(figures: Sequence[Figure]) -> Figure:
    """Put figures side by side, and start a new row when one is full."""
    elements = []
    x = y = width = height = 0.0
    for figure in figures:
        if x > 0 and x + figure.width > MAX_ROW_WIDTH:
            x = 0
            y = height + FIGURE_GAP
        elements.append(f'<g transform="translate({x:.0f} {y:.0f})">{figure.body}</g>')
        width = max(width, x + figure.width)
        height = max(height, y + figure.height)
        x = x + figure.width + FIGURE_GAP
    return Figure(width, height, "".join(elements))


def series_colour(series: int) -> str:
    return SERIES_COLOURS[series % len(SERIES_COLOURS)]


def series_stroke(series: int) -> str:
    """Return the attributes of a line that belongs to the series with this index."""
    dashes = SERIES_DASHES[series % len(SERIES_DASHES)]
    return f'fill="none" stroke="{series_colour(series)}" stroke-width="1.8" stroke-dasharray="{dashes}"'


def box(x: float, y: float, width: float, height: float, fill: str, stroke: str = "none") -> str:
    size = f'width="{width:.1f}" height="{height:.0f}"'
    return f'<rect x="{x:.0f}" y="{y:.0f}" {size} rx="2" fill="{fill}" stroke="{stroke}"/>'


def text(x: float, y: float, label: object, anchor: str = "middle", colour: str = INK) -> str:
    """Return a label whose baseline is at y, and whose "start", "middle" or "end" is at x. An empty one is left out."""
    content = escape(str(label).strip())
    if not content:
        return ""
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{content}</text>'


def title(label: str) -> str:
    """Return a figure's title, at its top left."""
    if not label:
        return ""
    return f'<g font-weight="600">{text(0, 12, label, "start")}</g>'


def title_height(label: str) -> int:
    return TITLE_HEIGHT if label else 0


def title_width(label: str) -> float:
    return BOLD_WIDTH_RATIO * text_width(label)


def text_width(label: object) -> float:
    """Estimate the width of a label. The font is the reader's, so it cannot be measured."""
    letters = 0.0
    for character in str(label).strip():
        is_wide = character.isupper() or character in WIDE_LETTERS
        letters += cell_len(character) + (WIDE_LETTER_EXTRA if is_wide else 0)
    return LETTER_WIDTH * letters


def heat_map(
    values: np.ndarray,
    x: float,
    y: float,
    width: float,
    height: float,
    saturation: float,
    min_range: float = 0.0,
    rendering: str = "pixelated",
) -> str:
    """Return a matrix as an image: blue below zero, orange above it, and grey where a number is not finite.

    The largest absolute value, or `min_range` if that is larger, is drawn at `saturation` (from 0 to 1) of the full
    colour. `rendering` is the CSS `image-rendering`: "pixelated" for sharp cells, or "auto" to smooth them.
    """
    is_finite = np.isfinite(values)
    largest = max(np.abs(values[is_finite]).max(initial=0), min_range) or 1
    from_zero_to_one = (saturation * values / largest + 1) / 2
    # A shade is an index into the palette of `png_url`. Shade 0 is transparent, and lets the grey box show.
    shades = np.where(is_finite, 1 + np.round(from_zero_to_one * (SHADE_COUNT - 1)), 0)
    return (
        f'{box(x, y, width, height, NO_NUMBER_COLOUR, GRID_COLOUR)}<image x="{x:.0f}" y="{y:.0f}" '
        f'width="{width:.0f}" height="{height:.0f}" preserveAspectRatio="none" style="image-rendering:{rendering}" '
        f'href="{png_url(shades.astype(np.uint8))}"/>'
    )
