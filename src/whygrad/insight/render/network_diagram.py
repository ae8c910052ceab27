"""This module draws a small network as SVG for Jupyter, with a circle for each neuron and a line for each weight.

The small numbers that are added to coordinates are offsets that centre a label, or keep it clear of what it names.
"""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from whygrad.insight.render.formulas import format_number
from whygrad.messages import Language, Message

# A larger network is not drawn.
MAX_NEURONS_IN_LAYER = 16
MAX_LAYERS = 7
MAX_LABELLED_WEIGHTS = 6  # A layer with at most this number of weights has each one written on its line.

# Distances, in SVG units.
COLUMN_SPACING = 190
ROW_SPACING = 58
RADIUS = 22
SIDE_MARGIN = 130
TOP_MARGIN = 50

BLUE = "#0b5cad"
ORANGE = "#a84a00"
GREY = "#5b6472"

LEGEND = Message(
    "A line is a weight: solid orange above zero, dashed blue below, and thicker when larger. "
    "A neuron shows its bias. Point at either for its number."
)


class LayerWeights(NamedTuple):
    """The numbers of one layer, with a row of weights and a bias for each neuron."""

    weights: Sequence[Sequence[float]]
    biases: Sequence[float]
    activation: str


class Position(NamedTuple):
    """The centre of an input or a neuron."""

    x: float
    y: float


def can_be_drawn(widths: Sequence[int]) -> bool:
    """Return whether a network is small enough. `widths` are the numbers of its inputs and of each layer's neurons."""
    return 1 < len(widths) <= MAX_LAYERS + 1 and all(0 < width <= MAX_NEURONS_IN_LAYER for width in widths)


def name_layer(index: int) -> Message:
    """Return a label such as "Layer 1 (layer.0)". People count layers from 1, and the model's names from 0."""
    return Message("Layer {number} (layer.{index})", number=index + 1, index=index)


def draw_network(
    layers: Sequence[LayerWeights],
    input_names: Sequence[str],
    output_names: Sequence[str],
    language: Language,
) -> str:
    """Return an <svg> element, with the inputs in its first column and a layer in each of the others."""
    diagram = _Diagram(layers)
    diagram.add_inputs(input_names)
    for index in range(len(layers)):
        diagram.add_layer(index, language)
    diagram.add_outputs(output_names)
    return diagram.svg()


class _Diagram:
    """This class places the neurons, and collects the SVG elements."""

    def __init__(self, layers: Sequence[LayerWeights]) -> None:
        self.layers = layers
        self.widths = [len(layers[0].weights[0]), *(len(layer.biases) for layer in layers)]
        self.row_spacing = _choose_row_spacing(max(self.widths))
        self.width = 2 * SIDE_MARGIN + COLUMN_SPACING * len(layers)
        self.height = TOP_MARGIN + self.row_spacing * max(self.widths)
        self.largest_weight = max(map(_largest_finite_weight, layers)) or 1
        self.lines: list[str] = []
        self.foreground: list[str] = []  # circles and labels, which are drawn over all the lines

    def position(self, column: int, row: int) -> Position:
        """Return where a neuron stands. Each column is centred."""
        rows_below_middle = row - (self.widths[column] - 1) / 2
        y = (TOP_MARGIN + self.height) / 2 + self.row_spacing * rows_below_middle
        return Position(SIDE_MARGIN + COLUMN_SPACING * column, round(y, 1))

    def add_inputs(self, names: Sequence[str]) -> None:
        for row in range(self.widths[0]):
            x, y = self.position(0, row)
            name = names[row] if names else f"x{row + 1}"
            self.foreground.append(f'<circle cx="{x}" cy="{y}" r="5" fill="{GREY}"/>')
            self.foreground.append(_svg_text(x - 12, y + 4, name, "end"))

    def add_layer(self, index: int, language: Language) -> None:
        """Add a layer's heading, its weights and its neurons."""
        layer = self.layers[index]
        x = self.position(index + 1, 0).x
        self.foreground.append(_svg_text(x, 16, name_layer(index).to(language), max_characters=30))
        self.foreground.append(_svg_text(x, 34, layer.activation, max_characters=26))
        for neuron, (weights, bias) in enumerate(zip(layer.weights, layer.biases, strict=True)):
            for source, weight in enumerate(weights):
                self._add_weight(index, neuron, source, weight)
            self._add_neuron(index, neuron, bias)

    def add_outputs(self, names: Sequence[str]) -> None:
        for row, name in enumerate(names):
            x, y = self.position(len(self.layers), row)
            self.foreground.append(_svg_text(x + RADIUS + 8, y + 4, name, "start"))

    def svg(self) -> str:
        label = "-".join(map(str, self.widths))
        elements = "".join(self.lines + self.foreground)
        return (
            f'<svg viewBox="0 0 {self.width} {self.height:g}" role="img" aria-label="{label}" font-size="12" '
            f'style="display:block;width:100%;max-width:{self.width}px;margin-top:12px">{elements}</svg>'
        )

    def _add_weight(self, layer: int, neuron: int, source: int, weight: float) -> None:
        """Add the line from one of a layer's inputs to one of its neurons, with a label if there is room."""
        start = self.position(layer, source)
        end = self.position(layer + 1, neuron)
        strength = abs(weight) / self.largest_weight if math.isfinite(weight) else 0
        dashes = ' stroke-dasharray="7 3"' if weight < 0 else ""
        self.lines.append(
            f'<line x1="{start.x}" y1="{start.y}" x2="{end.x}" y2="{end.y}" stroke="{_choose_colour(weight)}" '
            f'opacity="{0.3 + 0.6 * strength:.2f}" stroke-width="{0.7 + 3 * strength:.1f}"{dashes}>'
            f"<title>layer.{layer}.weight[{neuron},{source}] = {format_number(weight)}</title></line>"
        )
        if self.widths[layer] * self.widths[layer + 1] > MAX_LABELLED_WEIGHTS:
            return
        # The label stands nearer to the column with more neurons, where the lines are furthest apart.
        along = 0.7 if self.widths[layer] < self.widths[layer + 1] else 0.3
        x = start.x + along * (end.x - start.x)
        y = start.y + along * (end.y - start.y)
        self.foreground.append(f'<rect x="{x - 19:g}" y="{y - 7:g}" width="38" height="15" fill="#fff"/>')
        self.foreground.append(_svg_text(x, y + 4, _format_briefly(weight)))

    def _add_neuron(self, layer: int, neuron: int, bias: float) -> None:
        x, y = self.position(layer + 1, neuron)
        tooltip = f"<title>layer.{layer}.bias[{neuron}] = {format_number(bias)}</title>"
        circle = f'<circle cx="{x}" cy="{y}" r="{RADIUS}" fill="#fff" stroke="{GREY}"/>'
        self.foreground.append(f"<g>{tooltip}{circle}{_svg_text(x, y + 4, _format_briefly(bias))}</g>")


def _choose_row_spacing(row_count: int) -> float:
    """Return the distance between a column's neurons: wide for a few, and just clear of each other for many."""
    if row_count <= 3:
        return ROW_SPACING * 1.6
    if row_count <= 8:
        return ROW_SPACING
    return 2 * RADIUS + 4


def _largest_finite_weight(layer: LayerWeights) -> float:
    sizes = [abs(weight) for row in layer.weights for weight in row]
    return max(filter(math.isfinite, sizes), default=0)


def _choose_colour(weight: float) -> str:
    if weight > 0:
        return ORANGE
    if weight < 0:
        return BLUE
    return GREY


def _format_briefly(value: float) -> str:
    text = f"{value:.2f}" if abs(value) < 10 else f"{value:.3g}"
    return text.replace("-", "−")


def _svg_text(x: float, y: float, text: str, anchor: str = "middle", max_characters: int = 17) -> str:
    """Write a label. A long one loses its middle, since names such as "colour=red" often differ only at the end."""
    if len(text) > max_characters:
        half = max_characters // 2
        text = f"{text[:half]}…{text[-half:]}"
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" fill="currentColor">{escape(text)}</text>'
