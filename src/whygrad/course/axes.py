"""This module draws what surrounds a chart in the course's figures: its title, legend, grid lines and ticks.

It writes SVG with `svg.py`. Lengths are in pixels, and y runs down. The small numbers that are added to coordinates
are offsets that place a label beside what it names.
"""

import math
from collections.abc import Sequence

import numpy as np

from whygrad.course import svg
from whygrad.course.svg import CENTRE_TO_BASELINE, FAINT_INK, Figure
from whygrad.insight.render.formulas import format_number

LEFT_MARGIN = 50  # for the labels of the y axis
TIGHT_LEFT_MARGIN = 26
RIGHT_MARGIN = 12
TICK_LABELS_HEIGHT = 20
AXIS_LABEL_HEIGHT = 17
Y_PADDING = 0.05  # The y axis reaches this share of its range beyond the points, at each end.
MAX_TICK_INTERVALS = 6

LEGEND_ROW_HEIGHT = 18
LEGEND_SAMPLE_WIDTH = 27  # from the start of an entry, where its line or its square is, to its name
LEGEND_GAP = 15


class Axes:
    """This class draws a plot of width × height, with axes that span the given [x, y] points, a title and a legend.

    With `log`, the points' heights are already base-10 logarithms. With `tight`, the axes end exactly at the outermost
    points, and the left margin is narrower.
    """

    def __init__(
        self,
        points: np.ndarray,
        width: int,
        height: int,
        title: str,
        series_names: Sequence[str],
        log: bool = False,
        tight: bool = False,
    ) -> None:
        self.width = width
        self.height = height
        self.title = title
        self.log = log
        self.left = TIGHT_LEFT_MARGIN if tight else LEFT_MARGIN
        self.heading, self.top = draw_heading(title, series_names, self.left + width, as_lines=True)

        if not len(points):
            points = np.array([[0.0, 0.0], [1.0, 1.0]])
        low = points.min(axis=0)
        high = points.max(axis=0)
        y_share = 0 if tight else Y_PADDING
        padding = (high - low) * (0, y_share)  # The x axis gets none.
        padding = np.where(high > low, padding, 1)  # An axis with only one value still needs a range.
        self.low = low - padding
        self.high = high + padding

    def to_pixels(self, x: float, y: float) -> tuple[float, float]:
        """Return where a point is drawn. One that is outside the axes is moved to their edge."""
        across, up = np.clip((np.array([x, y]) - self.low) / (self.high - self.low), 0, 1)
        return round(self.left + across * self.width, 1), round(self.top + (1 - up) * self.height, 1)

    def draw_series(self, points: np.ndarray, series: int, with_dots: bool) -> str:
        """Return a line through the points, in the style of the series with this index."""
        pixels = [self.to_pixels(*point) for point in points]
        coordinates = " ".join(f"{x},{y}" for x, y in pixels)
        elements = [f'<polyline points="{coordinates}" {svg.series_stroke(series)}/>']
        if with_dots:
            colour = svg.series_colour(series)
            elements += [f'<circle cx="{x}" cy="{y}" r="2.8" fill="{colour}"/>' for x, y in pixels]
        return "".join(elements)

    def make_figure(self, contents: Sequence[str], x_label: str = "") -> Figure:
        """Draw the axes, and these elements over them."""
        elements = list(self.heading)
        bottom = self.top + self.height
        for tick in _choose_ticks(self.low[1], self.high[1], self.log):
            _, y = self.to_pixels(0, tick)
            label = f"{10.0**tick:g}" if self.log else format_number(tick)
            elements.append(f'<path d="M{self.left} {y}h{self.width}" stroke="{svg.GRID_COLOUR}"/>')
            elements.append(svg.text(self.left - 5, y + CENTRE_TO_BASELINE, label, "end", FAINT_INK))
        for tick in _choose_ticks(self.low[0], self.high[0]):
            x, _ = self.to_pixels(tick, 0)
            elements.append(svg.text(x, bottom + 16, format_number(tick), colour=FAINT_INK))
        height = bottom + TICK_LABELS_HEIGHT
        if x_label:
            elements.append(svg.text(self.left + self.width / 2, bottom + 33, x_label, colour=FAINT_INK))
            height += AXIS_LABEL_HEIGHT
        width = max(self.left + self.width + RIGHT_MARGIN, svg.title_width(self.title))
        return Figure(width, height, "".join([*elements, *contents]))


def draw_heading(
    title: str, series_names: Sequence[str], width: float, as_lines: bool = False
) -> tuple[list[str], float]:
    """Return the elements of a title and a legend, and how far down they reach.

    The legend marks each series with a square, or with a line if `as_lines`. It is left out if no series has a name.
    """
    elements = [svg.title(title)]
    x = 0.0
    y = float(svg.title_height(title))
    if not any(series_names):
        return elements, y + 4
    for series, name in enumerate(series_names):
        entry_width = LEGEND_SAMPLE_WIDTH + svg.text_width(name)
        if x > 0 and x + entry_width + 1 > width:
            x = 0
            y += LEGEND_ROW_HEIGHT
        if as_lines:
            elements.append(f'<path d="M{x:.0f} {y + 8:.0f}h22" {svg.series_stroke(series)}/>')
        else:
            elements.append(svg.box(x + 10, y + 2, 12, 12, svg.series_colour(series)))
        elements.append(svg.text(x + LEGEND_SAMPLE_WIDTH, y + 12, name, "start"))
        x += entry_width + LEGEND_GAP
    return elements, y + LEGEND_ROW_HEIGHT + 6


def _choose_ticks(low: float, high: float, log: bool = False) -> list[float]:
    """Return a few round numbers in a range. With `log`, the range and the ticks are base-10 logarithms."""
    span = high - low
    if log and span < 2:  # A range of under two decades gets ticks at 1, 2 and 5 times each power of ten.
        ticks = []
        for power in range(math.floor(low), math.ceil(high)):
            ticks += [power + math.log10(digit) for digit in (1, 2, 5)]
        return [tick for tick in ticks if low <= tick <= high]

    # Take the smallest round step that covers the range in MAX_TICK_INTERVALS. `unit` is the largest power of ten that
    # fits five times in the range. For 0 to 23, `unit` is 1 and the step is 5.
    unit = 10.0 ** math.floor(math.log10(span / 5))
    step = next(unit * digit for digit in (1, 2, 5, 10) if unit * digit * MAX_TICK_INTERVALS >= span)
    if log:
        step = max(1, step)  # The ticks fall on whole powers of ten.
    last = math.floor(high / step + 1e-9)  # Rounding must not lose a tick that is at the very end.
    return [step * n for n in range(math.ceil(low / step), last + 1)]
