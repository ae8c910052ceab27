"""The Neuron view: one step of learning, and the loss as one weight moves."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from whygrad.api import explain
from whygrad.backends.user_ops import UserOps, check_activation
from whygrad.core.language import Language, Text
from whygrad.core.run import Run
from whygrad.core.trace import Cell
from whygrad.insight.explanation import Explanation
from whygrad.insight.render.blocks import Equations, Paragraph
from whygrad.insight.render.equations import quotient
from whygrad.insight.render.formulas import number
from whygrad.insight.render.page import Page
from whygrad.models.mlp import MLP
from whygrad.ops.terms.formula import Formula, constant
from whygrad.tasks.tables.blackboard import RESIDUE, UPDATED
from whygrad.tasks.tables.columns import Column
from whygrad.tasks.tables.predictor import Predictor
from whygrad.web.stages import Clicked, worked

Number = Annotated[float, Field(ge=-1e6, le=1e6)]
SECTIONS = {"forward": ["forward", "loss"], "backward": ["backward"], "update": ["update"]}
SYMBOLS = {"w1": "w_{1}", "w2": "w_{2}", "b": "b"}


class Sliders(BaseModel):
    x1: Number
    x2: Number
    w1: Number
    w2: Number
    b: Number
    y: Number
    lr: Annotated[Number, Field(ge=0)]
    activation: Annotated[str, Field(max_length=200)]
    step: Literal["forward", "backward", "update"]
    along: Literal["w1", "w2", "b"]
    h: Annotated[float, Field(ge=1e-9, le=10)]

    def neuron(self, user_ops: UserOps) -> Predictor:
        check_activation(self.activation, user_ops, "--activation")
        mlp = MLP((2, 1), [self.activation])
        neuron = Predictor(
            mlp, (Column(name="x1"), Column(name="x2")), (Column(name="y"),), user_ops=user_ops
        )
        inputs, weights = np.array([[self.x1, self.x2]]), np.array([[self.w1, self.w2]])
        # By hand, 0.1 + 0.2 − 0.3 is 0, which decides a ReLU's slope. So a bias that cancels the products but for
        # rounding is made to cancel them exactly, and likewise a target that the output meets.
        products = neuron.ops.dense(inputs, weights, np.zeros(1), "linear")[0].item()
        size = np.abs(inputs * weights).sum() + abs(self.b)
        self.b = -products + 0.0 if abs(products + self.b) < RESIDUE * size else self.b
        mlp.parameters.load({"layer.0.weight": weights, "layer.0.bias": np.array([self.b])}, np.float64)
        output = neuron.forward(inputs).item()
        self.y = output if abs(output - self.y) < RESIDUE * size else self.y
        return neuron

    def explained(self, neuron: Predictor, lang: Language) -> Explanation:
        return explain(neuron, [self.x1, self.x2], self.y, lr=self.lr, lang=lang)

    @np.errstate(all="ignore")
    def losses(self, neuron: Predictor, weights: np.ndarray) -> np.ndarray:
        """The loss at each of these values of `along`: a layer with one copy of the neuron for each."""
        copies, ops = np.tile([self.w1, self.w2, self.b], (len(weights), 1)), neuron.ops
        copies[:, list(SYMBOLS).index(self.along)] = weights
        z, _ = ops.dense(np.array([[self.x1, self.x2]]), copies[:, :2], copies[:, 2], "linear")
        outputs, _ = neuron.mlp.activate(z.T, Run(ops))
        return ops.squared_error(outputs, np.full_like(outputs, self.y))[0]


class NeuronCell(Sliders, Clicked):
    pass


def step(user_ops: UserOps, sliders: Sliders, lang: Language = "en") -> dict[str, Any]:
    neuron = sliders.neuron(user_ops)
    explanation, page = sliders.explained(neuron, lang), Page(lang)
    trace, sections = explanation.trace, explanation.sections()
    z = "layer.0.z" if "layer.0.z" in trace else "layer.0"  # With no activation, z is the output.
    places = {
        **{f"x{i + 1}": ("inputs", (0, i)) for i in (0, 1)},
        **{f"w{i + 1}": ("layer.0.weight", (0, i)) for i in (0, 1)},
        **{"b": ("layer.0.bias", (0,)), "z": (z, (0, 0)), "output": ("layer.0", (0, 0))},
        **{"y": ("targets", (0, 0)), "loss": ("losses", (0,))},
    }
    nodes: dict[str, Any] = {
        node: {
            "cell": f"{name}{list(at)}",
            "value": trace[name].value.item(at),
            "gradient": None if node == "y" else trace[name].gradient.item(at),
            "update": f"{name}{UPDATED}{list(at)}",
        }
        for node, (name, at) in places.items()
    }
    updated = {name: float(f"{explanation.work(nodes[name]['update']).value:.10g}") for name in SYMBOLS}
    shown = [block for name in SECTIONS[sliders.step] for block in sections[name].blocks]
    slope = _slope(sliders, neuron, nodes, updated[sliders.along], page)
    return {"nodes": nodes, "updated": updated, "html": page.html(shown), "slope": slope}


def cell(user_ops: UserOps, asked: NeuronCell, lang: Language = "en") -> dict[str, Any]:
    explanation = asked.explained(asked.neuron(user_ops), lang)
    if "layer.0.z" not in explanation.trace:
        asked.cell = asked.cell.replace(".z[", "[")
    return worked(explanation, asked)


def _slope(
    sliders: Sliders, neuron: Predictor, nodes: dict[str, Any], stepped: float, page: Page
) -> dict[str, object]:
    """The loss along one parameter: its curve, and its points here, a little further, and after the update."""
    here, symbol = getattr(sliders, sliders.along), SYMBOLS[sliders.along]
    marked = np.array([here, here + sliders.h, stepped])
    across = np.linspace(min(-2, np.floor(marked.min() - 0.2)), max(2, np.ceil(marked.max() + 0.2)), 161)
    now, further, _ = losses = sliders.losses(neuron, marked)
    secant = quotient(f"ΔL/Δ{symbol}", {"L₊": further, "L": now}, constant("h", sliders.h))
    cell = (
        Cell("layer.0.bias", (0,))
        if sliders.along == "b"
        else Cell("layer.0.weight", (0, int(sliders.along[1]) - 1))
    )
    tangent = Formula(nodes[sliders.along]["gradient"], symbol=f"∂L/∂{symbol}", cell=cell)
    return {
        "curve": np.column_stack([across, sliders.losses(neuron, across)]).tolist(),
        "points": np.column_stack([marked, losses]).tolist(),
        "secant": secant.lines[0].value,
        "html": page.html([secant, Paragraph(_limit(sliders, neuron), "aside"), Equations([tangent], 6)]),
    }


def _limit(sliders: Sliders, neuron: Predictor) -> Text:
    """What the secant closes on. At a corner, the gap between the two sides' slopes does not shrink with h."""
    here = getattr(sliders, sliders.along)
    steps = max(1, abs(here)) * np.array([-1e-7, 1e-7, -1e-6, 1e-6])
    now, *others = sliders.losses(neuron, here + np.array([0, *steps]))
    left, right, far_left, far_right = (np.array(others) - now) / steps
    if not abs(right - left) > max(0.5 * abs(far_right - far_left), 1e-5 * max(1, now)):
        return Text("As h shrinks, the secant closes on the tangent:", "h 越小，割线越接近切线：")
    name, (before, after) = sliders.activation, (number(round(side, 5), 4) for side in (left, right))
    return Text(
        f"This is {name}'s corner, where there is no tangent: the slope is {before} on the left and {after} on the "
        "right. The secant closes on the right one, while `backward` by convention gives:",
        f"这里正好是 {name} 的折点，没有切线：左边的斜率是 {before}，右边是 {after}。"
        "割线接近的是右边的斜率，而 `backward` 按约定给出：",
    )
