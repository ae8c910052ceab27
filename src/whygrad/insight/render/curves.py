"""This module draws learning curves as an SVG line chart, whose colours and fonts come from report.css."""

import math
from collections.abc import Sequence
from html import escape

from whygrad.insight.render.blocks import Curves, Point
from whygrad.insight.render.formulas import format_number
from whygrad.messages import Language, Message, render

# The picture's size and the edges of the plot within it, in SVG units.
WIDTH = 640
HEIGHT = 276
LEFT = 56
RIGHT = 620
TOP = 34
BOTTOM = 234
LEGEND_ENTRY_WIDTH = 190

MAX_POINTS = 400  # A longer curve is thinned out to at most this number of points.
MAX_LOSS = 1e300  # A loss beyond this has overflowed, or is about to, and is not drawn.


def draw_curves(curves: Curves, language: Language) -> str:
    """Return an <svg> element with the curves, their axes and a legend."""
    lines = [(label, _drawable_points(points)) for label, points in curves.lines if points]
    all_points = [point for _, points in lines for point in points]
    x_ticks = _choose_ticks(max((x for x, _ in all_points), default=1))
    y_ticks = _choose_ticks(max((y for _, y in all_points), default=1))

    def screen_x(x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * x / x_ticks[-1], 1)

    def screen_y(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * y / y_ticks[-1], 1)

    # The small numbers below are offsets that keep the labels clear of the lines.
    elements = [_svg_text(RIGHT, BOTTOM + 36, render(curves.x_label, language), "end")]
    for x in x_ticks:
        elements.append(_svg_text(screen_x(x), BOTTOM + 18, format_number(x), "middle"))
    for y in y_ticks:
        elements.append(f'<path d="M{LEFT} {screen_y(y)}H{RIGHT}"/>')
        elements.append(_svg_text(LEFT - 8, screen_y(y) + 4, format_number(y), "end"))
    for index, (label, points) in enumerate(lines):
        # The first point is given twice, so that a curve of one point is still drawn.
        path = " ".join(f"{screen_x(x)},{screen_y(y)}" for x, y in [*points[:1], *points])
        legend_x = LEFT + LEGEND_ENTRY_WIDTH * index
        elements.append(
            f'<g class="line{index}"><polyline points="{path}"/><path d="M{legend_x} 12h26"/></g>'
        )
        elements.append(_svg_text(legend_x + 34, 16, render(label, language), "start"))

    title = Message("Learning curve").to(language)
    body = "".join(elements)
    return f'<svg class="curves" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">{body}</svg>'


def _drawable_points(points: Sequence[Point]) -> list[Point]:
    stride = len(points) // MAX_POINTS + 1
    return [(x, y) for x, y in points[::stride] if abs(y) < MAX_LOSS]


def _choose_ticks(top: float) -> list[float]:
    """Return up to seven round numbers, evenly spaced from zero to at least `top`."""
    top = max(top, 1e-12)
    unit = 10.0 ** math.floor(math.log10(top / 5))
    # Take the smallest round step that reaches the top in six intervals.
    step = next(unit * multiple for multiple in (1, 2, 5, 10) if unit * multiple * 6 >= top)
    return [step * index for index in range(math.ceil(top / step) + 1)]


def _svg_text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
