"""This module draws the card, a summary in HTML, that Jupyter shows for a model.

A small network is drawn neuron by neuron, by `network_diagram.py`. Any other model gets a table of its parts.
"""

from collections.abc import Sequence
from html import escape
from itertools import accumulate
from typing import Any

from whygrad.core.parameters import Parameter, Parameters
from whygrad.insight.render import read_asset
from whygrad.insight.render.blocks import Block, Curves, Paragraph, Section, Table
from whygrad.insight.render.network_diagram import (
    LEGEND,
    LayerWeights,
    can_be_drawn,
    draw_network,
    name_layer,
)
from whygrad.insight.render.page import HTML_LANG, Page
from whygrad.messages import Message, bilingual, in_context, join, render
from whygrad.notices import choose_language

MAX_UNFOLDED_PARTS = 12  # A longer table of parts starts folded.
COLON = bilingual(": ", "：")


def draw_card(
    title: str,
    blocks: Sequence[Block],
    layers: Sequence[LayerWeights] = (),
    input_names: Sequence[str] = (),
    output_names: Sequence[str] = (),
) -> str:
    """Return a card as HTML with no script, in the system's language. Any `layers` are drawn above the blocks."""
    language = choose_language()
    page = Page(language)
    diagram = ""
    if layers:
        diagram = draw_network(layers, input_names, output_names, language)
        diagram += page.html([Paragraph(LEGEND, "aside")])
    heading = f"<h2>{escape(render(title, language))}</h2>"
    return (
        f"<style>{read_asset('report.css')}</style>"
        f'<article class="whygrad" lang="{HTML_LANG[language]}" style="margin:0;padding:16px 20px">'
        f"{heading}{diagram}{page.html(blocks, level=3)}</article>"
    )


def draw_plain_network_card(network: Any) -> str:
    """Return the card of a `Network`, a `Layer` or a `Neuron`, or of a learner's own class of that shape.

    A network that is too large, or whose layers do not fit together, is listed in a table and not drawn.
    """
    layers = [_read_plain_layer(layer) for layer in getattr(network, "layers", [network])]
    # For each layer, the different numbers of weights that its neurons have. A well-formed layer has only one.
    weight_counts = [sorted({len(weights) for weights in layer.weights}) for layer in layers]
    widths = [len(layer.biases) for layer in layers]
    if layers:
        widths.insert(0, max(weight_counts[0], default=0))  # the number of inputs
    title = f"{type(network).__name__} {'-'.join(map(str, widths))}"

    layers_fit_together = weight_counts == [[width] for width in widths[:-1]]
    if can_be_drawn(widths) and layers_fit_together:
        return draw_card(title, blocks=[], layers=layers)
    header = [
        in_context("table of layers", "layer"),
        in_context("table of layers", "neurons"),
        in_context("table of layers", "weights each"),
        in_context("table of layers", "activation"),
    ]
    rows = [
        [name_layer(index), str(len(layer.biases)), ", ".join(map(str, counts)), layer.activation]
        for index, (layer, counts) in enumerate(zip(layers, weight_counts, strict=True))
    ]
    return draw_card(title, [Table(header, rows)])


def _read_plain_layer(layer: Any) -> LayerWeights:
    """Copy the numbers of a `Layer`, or of a lone `Neuron`. An activation may be a name or a function."""
    neurons = getattr(layer, "neurons", [layer])
    activations = [getattr(neuron, "activation", "") for neuron in neurons]
    names = dict.fromkeys(str(getattr(activation, "__name__", activation)) for activation in activations)
    weights = [neuron.weights for neuron in neurons]
    biases = [neuron.bias for neuron in neurons]
    return LayerWeights(weights, biases, ", ".join(names))


def recorded_curves(description: dict[str, Any]) -> Curves:
    """Return the learning curves in `description`, the JSON that is saved with a translator or a language model."""
    training = description.get("curve", [])
    validation = [(scores["step"], scores["loss"]) for scores in description.get("validations", [])]
    lines = [
        (in_context("learning curve", "training loss"), training),
        (in_context("learning curve", "validation loss"), validation),
    ]
    return Curves(in_context("learning curve", "steps"), lines)


def list_parts(parameters: Parameters) -> Section:
    """Make a table with a row for each part of a model, and the shapes of its parameters."""
    rows = []
    # `parameters.parts` maps a prefix of dotted names, such as "encoder.0", to a title for people.
    for part, members in _group_by_part(parameters).items():
        titles = [parameters.parts[prefix] for prefix in _prefixes(part) if prefix in parameters.parts]
        shapes = [
            f"{parameter.name.removeprefix(part + '.')} {'×'.join(map(str, parameter.shape))}"
            for parameter in members
        ]
        size = sum(parameter.size for parameter in members)
        rows.append([join(titles or [part], COLON), ", ".join(shapes), f"{size:,}"])
    header = [
        in_context("table of parts", "part"),
        in_context("table of parts", "shapes"),
        in_context("table of parts", "parameters"),
    ]
    title = Message("{count:,} parameters", count=parameters.size)
    return Section(title, [Table(header, rows)], folded=len(rows) > MAX_UNFOLDED_PARTS)


def _group_by_part(parameters: Parameters) -> dict[str, list[Parameter]]:
    """Put each parameter under the longest prefix of its name that has a title, or else under the shortest."""
    groups: dict[str, list[Parameter]] = {}
    for parameter in parameters:
        prefixes = _prefixes(parameter.name)
        titled = [prefix for prefix in prefixes if prefix in parameters.parts]
        part = titled[-1] if titled else prefixes[0]
        groups.setdefault(part, []).append(parameter)
    return groups


def _prefixes(name: str) -> list[str]:
    """Return "a", "a.b" and "a.b.c" for "a.b.c"."""
    return list(accumulate(name.split("."), lambda prefix, word: f"{prefix}.{word}"))
