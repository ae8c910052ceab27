"""This module has the figures that the course's notebooks draw: line and bar charts, heat maps and diagrams.

Each function returns a `Figure`, which Jupyter shows as SVG. They are made of the elements in `svg.py`, inside the axes
of `axes.py`. Lengths are in pixels, and y runs down. The small numbers that are added to coordinates are offsets
that place a label beside what it names.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from whygrad.course import svg
from whygrad.course.axes import Axes, draw_heading
from whygrad.course.svg import CENTRE_TO_BASELINE, FAINT_INK, Figure, text_width, together
from whygrad.insight.render.formulas import format_number

__all__ = ["Figure", "bars", "flow", "heat", "lines", "plane", "together", "tokens"]

LABEL_GAP = 10  # between the longest row label and the bars or tokens to its right
PALE = 0.7  # the saturation of a heat map that has text or lines over it

LINE_CHART_HEIGHT = 190
MAX_LINE_POINTS = 300  # A longer series is thinned out.

BAR_CHART_WIDTH = 260
BAR_LABEL_WIDTH = 50  # for the number at a bar's end
BAR_THICKNESS = 13
BAR_PITCH = 15
BAR_GROUP_GAP = 6

MAX_SIDE_WITH_NUMBERS = 8  # A heat map of more rows or columns does not show its numbers.
NUMBER_CELL_WIDTH = 44
NUMBER_CELL_HEIGHT = 26
# A cell with no number in it is "labelled" if its row or column has a label, and "plain" otherwise.
LABELLED_CELL_SIDE = 17
MAX_PLAIN_CELL_SIDE = 9
MAX_PLAIN_MAP_HEIGHT = 200
MAX_PLAIN_MAP_WIDTH = 320
MAX_MAP_WIDTH_BESIDE_LABELS = 192

PLANE_SIZE = (170, 170)
PLANE_SIZE_WITH_PATHS = (420, 220)
PLANE_SAMPLES = 60  # along each axis

BOX_LINE_HEIGHT = 16
MIN_ARROW_LENGTH = 26
FLOW_ROW_GAP = 22
ARROW_LABEL_OFFSETS = (-6, 15)  # the baselines of the label over an arrow, and of the one under it

TOKEN_HEIGHT = 24
TOKEN_ROW_GAP = 6


def lines(
    series: Mapping[str, Any],
    across: str = "",
    title: str = "",
    *,
    log: bool = False,
    dots: Sequence[str] = (),
    width: int = 300,
) -> Figure:
    """Draw a line chart. Each series is a list of heights, or a tuple `(xs, ys)`.

    `across` labels the x axis, `log` makes the y axis logarithmic, and the series named in `dots` have their points
    marked.
    """
    points = {name: _to_points(values, log) for name, values in series.items()}
    axes = Axes(np.vstack(list(points.values())), width, LINE_CHART_HEIGHT, title, list(series), log)
    elements = [axes.draw_series(points[name], n, with_dots=name in dots) for n, name in enumerate(series)]
    return axes.make_figure(elements, across)


def _to_points(values: Any, log: bool) -> np.ndarray:
    """Return a series as [points, 2], without any whose height is not finite, and thinned out if it is long."""
    if not isinstance(values, tuple):
        values = (range(len(values)), values)
    xs, ys = np.array(values, float)
    if log:
        with np.errstate(all="ignore"):
            ys = np.log10(ys)
    points = np.column_stack([xs, ys])[np.isfinite(ys)]
    stride = len(ys) // MAX_LINE_POINTS + 1
    return points[::stride]


def bars(series: Mapping[str, Sequence[float]], names: Sequence[object], title: str = "") -> Figure:
    """Draw a horizontal bar chart, with a group of bars for each name, and in it a bar for each series."""
    values = np.array(list(series.values()), float)  # [series, names]
    low = min(0, values.min())
    high = max(0, values.max())
    left = max(map(text_width, names)) + LABEL_GAP
    # The numbers stand beyond the bars' ends: on the right, and on the left too if any is negative.
    left_label_width = BAR_LABEL_WIDTH if low < 0 else 0
    room_for_bars = BAR_CHART_WIDTH - BAR_LABEL_WIDTH - left_label_width
    pixels_per_unit = room_for_bars / ((high - low) or 1)
    zero_x = left + left_label_width - low * pixels_per_unit

    elements, y = draw_heading(title, list(series), left + BAR_CHART_WIDTH)
    for name, group in zip(names, values.T, strict=True):
        elements.append(svg.text(left - 8, y + BAR_PITCH / 2 * len(group) + 3, name, "end"))
        for n, value in enumerate(group):
            end = zero_x + value * pixels_per_unit
            length = max(abs(end - zero_x), 0.5)  # A bar of 0 still shows.
            anchor = "end" if value < 0 else "start"
            elements.append(svg.box(min(zero_x, end), y, length, BAR_THICKNESS, svg.series_colour(n)))
            elements.append(
                svg.text(end + math.copysign(4, value), y + 11, _format_briefly(value), anchor, FAINT_INK)
            )
            y += BAR_PITCH
        y += BAR_GROUP_GAP
    return Figure(max(left + BAR_CHART_WIDTH, svg.title_width(title)), y, "".join(elements))


def heat(
    matrix: ArrayLike, title: str = "", rows: Sequence[object] = (), columns: Sequence[object] = ()
) -> Figure:
    """Draw a heat map: blue below zero, orange above it, and grey where there is no number.

    `rows` and `columns` are the labels of its rows and columns. A small matrix shows its numbers.
    """
    values = np.atleast_2d(np.asarray(matrix, float))
    row_count, column_count = values.shape
    # An 8 × 8 matrix with no column labels is taken for the image of a handwritten digit, so it shows no numbers.
    is_picture = values.shape == (MAX_SIDE_WITH_NUMBERS, MAX_SIDE_WITH_NUMBERS) and not len(columns)
    shows_numbers = max(values.shape) <= MAX_SIDE_WITH_NUMBERS and not is_picture
    if shows_numbers:
        cell_width = float(NUMBER_CELL_WIDTH)
        cell_height = float(NUMBER_CELL_HEIGHT)
    else:
        cell_width, cell_height = _choose_cell_size(
            row_count, column_count, has_row_labels=len(rows) > 0, has_column_labels=len(columns) > 0
        )
    width = cell_width * column_count
    height = cell_height * row_count

    left = max(map(text_width, rows)) + 6 if len(rows) else 0
    column_labels, top = _label_columns(columns, left, svg.title_height(title), cell_width)
    elements = [
        svg.title(title),
        svg.heat_map(values, left, top, width, height, saturation=PALE if shows_numbers else 1),
    ]
    line_count = max(row_count, len(rows))  # A caller may give more labels than the matrix has rows.
    baselines = [top + cell_height * (row + 0.5) + CENTRE_TO_BASELINE for row in range(line_count)]
    elements += [svg.text(left - 5, baselines[row], label, "end") for row, label in enumerate(rows)]
    elements += column_labels
    if shows_numbers:
        for (row, column), value in np.ndenumerate(values):
            elements.append(
                svg.text(left + cell_width * (column + 0.5), baselines[row], _format_briefly(value))
            )
    return Figure(max(left + width, svg.title_width(title)), top + height, "".join(elements))


def _choose_cell_size(
    row_count: int, column_count: int, has_row_labels: bool, has_column_labels: bool
) -> tuple[float, float]:
    """Return the width and the height of a cell that shows no number: room for its label, or else what fits."""
    height = (
        LABELLED_CELL_SIDE if has_row_labels else min(MAX_PLAIN_CELL_SIDE, MAX_PLAIN_MAP_HEIGHT / row_count)
    )
    if has_column_labels:
        return LABELLED_CELL_SIDE, height
    max_width = MAX_MAP_WIDTH_BESIDE_LABELS if has_row_labels else MAX_PLAIN_MAP_WIDTH
    return min(height, max_width / column_count), height


def _label_columns(
    labels: Sequence[object], left: float, top: float, cell_width: float
) -> tuple[list[str], float]:
    """Return the labels over a heat map, and how far down they reach. They are turned 90° if any is too wide."""
    if not len(labels):
        return [], top
    widest = max(map(text_width, labels))
    is_rotated = widest > cell_width
    bottom = top + (widest + 4 if is_rotated else LABELLED_CELL_SIDE)
    elements = []
    for column, label in enumerate(labels):
        x = left + cell_width * (column + 0.5)
        if is_rotated:
            transform = f"translate({x + CENTRE_TO_BASELINE:.0f} {bottom - 4:.0f}) rotate(-90)"
            elements.append(f'<g transform="{transform}">{svg.text(0, 0, label, "start")}</g>')
        else:
            elements.append(svg.text(x, bottom - 5, label))
    return elements, bottom


def plane(
    f: Callable[[float, float], float],
    box: Sequence[float],
    title: str = "",
    *,
    marks: Mapping[Any, object] | None = None,
    paths: Mapping[str, ArrayLike] | None = None,
    middle: float = 0.0,
) -> Figure:
    """Plot f(x, y) over the region `box` (left, right, bottom, top): orange above `middle`, and blue below it.

    `marks` holds labels by their (x, y), and `paths` holds lists of points by their names.
    """
    marks = marks or {}
    paths = paths or {}
    left, right, bottom, top = box
    width, height = PLANE_SIZE_WITH_PATHS if paths else PLANE_SIZE
    axes = Axes(np.array([[left, bottom], [right, top]]), width, height, title, list(paths), tight=True)

    xs = np.linspace(left, right, PLANE_SAMPLES).tolist()
    ys = np.linspace(top, bottom, PLANE_SAMPLES).tolist()
    values = np.array([[f(x, y) for x in xs] for y in ys], float) - middle
    # With `min_range`, values that all lie close to `middle` stay pale. "auto" smooths the samples into one another.
    background = svg.heat_map(
        values, axes.left, axes.top, width, height, saturation=PALE, min_range=abs(middle), rendering="auto"
    )
    elements = [background]
    for n, path in enumerate(paths.values()):
        elements.append(axes.draw_series(np.array(path), n, with_dots=True))
    for point, label in marks.items():
        x, y = axes.to_pixels(*point)
        elements.append(f'<circle cx="{x}" cy="{y}" r="10" fill="{svg.WHITE}" stroke="{svg.INK}"/>')
        elements.append(svg.text(x, y + CENTRE_TO_BASELINE, label))
    return axes.make_figure(elements)


class _Node(NamedTuple):
    """This is one box of a flow diagram."""

    lines: list[str]
    centre: np.ndarray  # [x, y]
    half_size: tuple[float, float]


def flow(boxes: Mapping[str, tuple[float, float]], arrows: Sequence[Sequence[str]]) -> Figure:
    """Draw a diagram of boxes and arrows. `boxes` maps each box's text to its (column, row).

    An arrow is (from, to), optionally followed by a blue label to go over it and an orange label to go under it. It
    names a box by the box's text, or by just the first line. Trailing spaces are not drawn, so they can tell apart
    boxes with the same words. This draws x → square, with "2" over the arrow and "4" under it:

        flow({"x": (0, 0), "square": (1, 0)}, [("x", "square", "2", "4")])
    """
    half_sizes = {text: _measure_box(text.split("\n")) for text in boxes}
    max_half_width = max(half_width for half_width, _ in half_sizes.values())
    max_half_height = max(half_height for _, half_height in half_sizes.values())
    arrow_length: float = MIN_ARROW_LENGTH
    for _, _, *labels in arrows:
        for label in labels:
            arrow_length = max(arrow_length, text_width(label) + 16)
    column_pitch = 2 * max_half_width + arrow_length
    row_pitch = 2 * max_half_height + FLOW_ROW_GAP

    nodes = []
    nodes_by_name = {}
    for text, (column, row) in boxes.items():
        centre = np.array([max_half_width + column_pitch * column, row_pitch * (row + 0.5)])
        node = _Node(text.split("\n"), centre, half_sizes[text])
        nodes.append(node)
        nodes_by_name[node.lines[0]] = node
        nodes_by_name[text] = node

    elements = []
    for start, end, *labels in arrows:
        elements += _draw_arrow(nodes_by_name[start], nodes_by_name[end], labels)
    for node in nodes:
        elements += _draw_node(node)
    right, bottom = np.max([node.centre for node in nodes], axis=0)
    return Figure(right + max_half_width, bottom + row_pitch / 2, "".join(elements))


def _measure_box(text_lines: Sequence[str]) -> tuple[float, float]:
    """Return half the width and half the height of a box around these lines."""
    return max(map(text_width, text_lines)) / 2 + 9, BOX_LINE_HEIGHT / 2 * len(text_lines) + 5


def _draw_arrow(start: _Node, end: _Node, labels: Sequence[str]) -> list[str]:
    """Draw an arrow from the edge of one box to the edge of another, with its labels on a white ground."""
    direction = (end.centre - start.centre) / np.linalg.norm(end.centre - start.centre)
    x0, y0 = start.centre + direction * _distance_to_edge(start, direction)
    x1, y1 = end.centre - direction * _distance_to_edge(end, direction)
    angle = math.degrees(math.atan2(direction[1], direction[0]))
    elements = [
        f'<path d="M{x0:.0f} {y0:.0f}L{x1:.0f} {y1:.0f}" stroke="{FAINT_INK}"/>',
        # The arrowhead is a triangle with its tip at the origin, moved to the line's end and turned along it.
        f'<path d="M0 0l-8 -4v8z" fill="{FAINT_INK}" transform="translate({x1:.0f} {y1:.0f}) rotate({angle:.0f})"/>',
    ]
    # The first two series colours are blue and orange.
    for label, offset, colour in zip(labels, ARROW_LABEL_OFFSETS, svg.SERIES_COLOURS, strict=False):
        x = (x0 + x1) / 2
        y = (y0 + y1) / 2 + offset
        elements.append(svg.box(x - text_width(label) / 2, y - 11, text_width(label), 14, svg.WHITE))
        elements.append(svg.text(x, y, label, colour=colour))
    return elements


def _distance_to_edge(node: _Node, direction: np.ndarray) -> float:
    """Return how far it is from a box's centre to its edge, along a unit vector."""
    components = np.maximum(np.abs(direction), 1e-9)  # A level or vertical arrow would divide by 0.
    return float(np.min(node.half_size / components))


def _draw_node(node: _Node) -> list[str]:
    """Draw a box, with its first line in ink and any others fainter."""
    x, y = node.centre
    half_width, half_height = node.half_size
    top = y - half_height
    elements = [svg.box(x - half_width, top, 2 * half_width, 2 * half_height, svg.BOX_COLOUR, FAINT_INK)]
    for n, line in enumerate(node.lines):
        elements.append(svg.text(x, top + 17 + BOX_LINE_HEIGHT * n, line, colour=FAINT_INK if n else svg.INK))
    return elements


def tokens(rows: Mapping[str, Sequence[str]]) -> Figure:
    """Draw rows of tokens, each token in a box, with the row's name at its left."""
    left = max(map(text_width, rows)) + LABEL_GAP
    row_pitch = TOKEN_HEIGHT + TOKEN_ROW_GAP
    elements = []
    width = 0.0
    for n, (name, pieces) in enumerate(rows.items()):
        top = row_pitch * n
        baseline = top + 17
        elements.append(svg.text(left - 8, baseline, name, "end", FAINT_INK))
        x = left
        for piece in pieces:
            box_width = text_width(piece) + 8
            elements.append(svg.box(x, top, box_width, TOKEN_HEIGHT, svg.BOX_COLOUR, svg.GRID_COLOUR))
            elements.append(svg.text(x + box_width / 2, baseline, piece))
            x += box_width + 3
        width = max(width, x)
    return Figure(width, row_pitch * len(rows) - TOKEN_ROW_GAP, "".join(elements))


def _format_briefly(value: float) -> str:
    """Write a number with at most three significant digits, and at most two decimal places."""
    decimals = 2 if abs(value) < 100 else 0
    return format_number(round(float(value), decimals), digits=3)
