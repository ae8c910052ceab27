"""A model as Jupyter shows it: a small network by its neurons, and any other by its parts."""

import math
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from itertools import accumulate
from typing import Any, NamedTuple

from whygrad.core.language import Language, Text, choose_language
from whygrad.core.parameters import Parameter, Parameters
from whygrad.insight.render.blocks import Block, Curves, Paragraph, Section, Table, Words
from whygrad.insight.render.formulas import number
from whygrad.insight.render.page import Page

MOST_NEURONS, MOST_LAYERS = 16, 7  # of a network that is drawn
MOST_LABELLED = 6  # weights of a layer, up to which each is written on its line
MOST_OPEN = 12  # parts, up to which their table starts unfolded
ACROSS, DOWN, RADIUS, MARGIN, TOP = 190, 58, 22, 130, 50
BLUE, ORANGE, FAINT = "#0b5cad", "#a84a00", "#5b6472"
PARAMETERS = Text("parameters", "参数量")
KEY = Text(
    "A line is a weight: solid orange above zero, dashed blue below, and thicker when larger. "
    "A neuron shows its bias. Point at either for its number.",
    "每条线是一个权重：橙色实线为正，蓝色虚线为负，越粗绝对值越大。神经元里写的是偏置。把鼠标移上去可以看到数值。",
)


class Neurons(NamedTuple):
    """A layer."""

    weights: Sequence[Sequence[float]]
    biases: Sequence[float]
    activation: str


def card(
    title: Words,
    blocks: Sequence[Block],
    layers: Sequence[Neurons] = (),
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
) -> str:
    """HTML with no script. The `layers`, if any, are drawn above the blocks."""
    language = choose_language()
    page, heading = Page(language), escape(title.to(language) if isinstance(title, Text) else title)
    picture = _svg(layers, inputs, outputs, language) + page.html([Paragraph(KEY, "aside")]) if layers else ""
    style = files("whygrad.insight.render").joinpath("report.css").read_text(encoding="utf-8")
    return (
        f'<style>{style}</style><article class="whygrad" lang="{"zh-Hans" if language == "zh" else "en"}" '
        f'style="margin:0;padding:16px 20px"><h2>{heading}</h2>{picture}{page.html(blocks, 3)}</article>'
    )


def can_be_drawn(widths: Sequence[int]) -> bool:
    return 1 < len(widths) <= MOST_LAYERS + 1 and all(0 < width <= MOST_NEURONS for width in widths)


def plain_card(part: Any) -> str:
    """A `Network`, a `Layer` or a `Neuron`. One whose layers do not fit together is listed, and not drawn."""
    layers = []
    for layer in getattr(part, "layers", [part]):
        neurons = getattr(layer, "neurons", [layer])
        kinds = (getattr(neuron, "activation", "") for neuron in neurons)
        names = ", ".join(dict.fromkeys(str(getattr(kind, "__name__", kind)) for kind in kinds))
        layers.append(Neurons([n.weights for n in neurons], [n.bias for n in neurons], names))
    taken = [sorted({len(weights) for weights in layer.weights}) for layer in layers]
    widths = [*(max(first, default=0) for first in taken[:1]), *(len(layer.biases) for layer in layers)]
    title = f"{type(part).__name__} {'-'.join(map(str, widths))}"
    if can_be_drawn(widths) and taken == [[width] for width in widths[:-1]]:
        return card(title, [], layers)
    header = [Text("layer", "层"), Text("neurons", "神经元数"), Text("weights each", "每个的权重数")]
    rows: list[list[Words]] = [
        [_layer(n), str(len(layer.biases)), ", ".join(map(str, counts)), layer.activation]
        for n, (layer, counts) in enumerate(zip(layers, taken, strict=True))
    ]
    return card(title, [Table([*header, Text("activation", "激活函数")], rows)])


def curves(description: dict[str, Any]) -> Curves:
    """Those that a Transformer's folder keeps of its run."""
    held_out = [(scores["step"], scores["loss"]) for scores in description.get("validations", [])]
    training = Text("training loss", "训练损失"), description.get("curve", [])
    return Curves(Text("steps", "步数"), [training, (Text("validation loss", "验证损失"), held_out)])


def parts(parameters: Parameters) -> Section:
    """Each part of a model, with the shapes of what it learns."""
    grouped: dict[str, list[Parameter]] = {}
    for parameter in parameters:
        stems = [stem for stem in _stems(parameter.name) if stem in parameters.parts]
        grouped.setdefault(stems[-1] if stems else _stems(parameter.name)[0], []).append(parameter)
    rows: list[list[Words]] = []
    for stem, members in grouped.items():
        titles = [parameters.parts[s] for s in _stems(stem) if s in parameters.parts] or [Text(stem, stem)]
        shapes = (f"{p.name.removeprefix(stem + '.')} {'×'.join(map(str, p.shape))}" for p in members)
        title = Text(": ".join(t.en for t in titles), "：".join(t.zh for t in titles))
        rows.append([title, ", ".join(shapes), f"{sum(p.size for p in members):,}"])
    table = Table([Text("part", "部分"), Text("shapes", "形状"), PARAMETERS], rows)
    total = Text(f"{parameters.size:,} parameters", f"{parameters.size:,} 个参数")
    return Section(total, [table], folded=len(rows) > MOST_OPEN)


def _stems(name: str) -> list[str]:
    return list(accumulate(name.split("."), "{}.{}".format))


def _layer(n: int) -> Text:
    return Text(f"Layer {n + 1} (layer.{n})", f"第 {n + 1} 层（layer.{n}）")


def _svg(layers: Sequence[Neurons], inputs: Sequence[str], outputs: Sequence[str], language: Language) -> str:
    widths = [len(layers[0].weights[0]), *(len(layer.biases) for layer in layers)]
    down = DOWN * 1.6 if max(widths) <= 3 else DOWN if max(widths) <= 8 else 2 * RADIUS + 4
    width, height = 2 * MARGIN + ACROSS * len(layers), TOP + down * max(widths)
    sizes = [abs(w) for layer in layers for row in layer.weights for w in row if math.isfinite(w)]
    largest = max(sizes, default=0) or 1

    def place(column: int, n: int) -> tuple[float, float]:
        return MARGIN + ACROSS * column, round((TOP + height) / 2 + down * (n - (widths[column] - 1) / 2), 1)

    lines, marks = [], []
    for i in range(widths[0]):
        x, y = place(0, i)
        marks.append(f'<circle cx="{x}" cy="{y}" r="5" fill="{FAINT}"/>')
        marks.append(_text(x - 12, y + 4, inputs[i] if inputs else f"x{i + 1}", "end"))
    for n, layer in enumerate(layers):
        x = place(n + 1, 0)[0]
        marks += [_text(x, 16, _layer(n).to(language), most=30), _text(x, 34, layer.activation, most=26)]
        for j, (weights, bias) in enumerate(zip(layer.weights, layer.biases, strict=True)):
            x, y = place(n + 1, j)
            for i, weight in enumerate(weights):
                x0, y0 = place(n, i)
                colour = ORANGE if weight > 0 else BLUE if weight < 0 else FAINT
                share = abs(weight) / largest if math.isfinite(weight) else 0
                dashes = ' stroke-dasharray="7 3"' if weight < 0 else ""
                lines.append(
                    f'<line x1="{x0}" y1="{y0}" x2="{x}" y2="{y}" stroke="{colour}" opacity="{0.3 + 0.6 * share:.2f}" '
                    f'stroke-width="{0.7 + 3 * share:.1f}"{dashes}>'
                    f"<title>layer.{n}.weight[{j},{i}] = {number(weight)}</title></line>"
                )
                if widths[n] * widths[n + 1] <= MOST_LABELLED:
                    along = 0.7 if widths[n] < widths[n + 1] else 0.3  # where the lines are furthest apart
                    x1, y1 = x0 + along * (x - x0), y0 + along * (y - y0)
                    marks.append(f'<rect x="{x1 - 19:g}" y="{y1 - 7:g}" width="38" height="15" fill="#fff"/>')
                    marks.append(_text(x1, y1 + 4, _short(weight)))
            marks.append(
                f'<g><title>layer.{n}.bias[{j}] = {number(bias)}</title><circle cx="{x}" cy="{y}" r="{RADIUS}" '
                f'fill="#fff" stroke="{FAINT}"/>{_text(x, y + 4, _short(bias))}</g>'
            )
    for j, name in enumerate(outputs):
        x, y = place(len(layers), j)
        marks.append(_text(x + RADIUS + 8, y + 4, name, "start"))
    return (
        f'<svg viewBox="0 0 {width} {height:g}" role="img" aria-label="{"-".join(map(str, widths))}" font-size="12" '
        f'style="display:block;width:100%;max-width:{width}px;margin-top:12px">{"".join(lines + marks)}</svg>'
    )


def _short(value: float) -> str:
    return (f"{value:.2f}" if abs(value) < 10 else f"{value:.3g}").replace("-", "−")


def _text(x: float, y: float, text: str, anchor: str = "middle", most: int = 17) -> str:
    """A long name loses its middle: the inputs of one column differ only at the end."""
    shown = text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) :]}"
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" fill="currentColor">{escape(shown)}</text>'
