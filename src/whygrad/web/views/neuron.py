"""This module serves the browser page "Neuron": one step of gradient descent on a neuron with two inputs.

It also plots the loss against one parameter, and compares the gradient there (the tangent) with a finite difference
(the secant). The neuron is an ordinary MLP of one unit, so a user's own activations (`user_ops`) work here too.

An *explanation* holds a *trace*, the record of every value and gradient of one forward and backward pass, and writes
out the arithmetic behind them. A *stage* is one named array of the trace, and a *cell* is one number in it. The weight
w₂, for example, is the cell `layer.0.weight[0,1]`.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from whygrad.api import explain
from whygrad.backends.user_ops import UserOps, check_activation
from whygrad.core.run import Run
from whygrad.core.trace import Cell
from whygrad.insight.explain.explanation import Explanation
from whygrad.insight.render.blocks import Block, Equations, Paragraph
from whygrad.insight.render.equations import difference_quotient
from whygrad.insight.render.formulas import format_number
from whygrad.insight.render.page import Page
from whygrad.messages import Language, Message
from whygrad.models.mlp import MLP
from whygrad.ops.terms.formula import Formula, constant
from whygrad.tasks.tables.blackboard import ROUNDING_RESIDUE, UPDATED_MARK
from whygrad.tasks.tables.columns import Column
from whygrad.tasks.tables.predictor import Predictor
from whygrad.web.server.api_routes import Route
from whygrad.web.server.replies import Json
from whygrad.web.views.cells import CellRequest, show_working

SliderValue = Annotated[float, Field(ge=-1e6, le=1e6)]

# Each node of the page's diagram is one cell of the trace.
NODE_CELLS = {
    "x1": Cell("inputs", (0, 0)),
    "x2": Cell("inputs", (0, 1)),
    "w1": Cell("layer.0.weight", (0, 0)),
    "w2": Cell("layer.0.weight", (0, 1)),
    "b": Cell("layer.0.bias", (0,)),
    "z": Cell("layer.0.z", (0, 0)),
    "output": Cell("layer.0", (0, 0)),
    "y": Cell("targets", (0, 0)),
    "loss": Cell("losses", (0,)),
}
PARAMETER_SYMBOLS = {"w1": "w_{1}", "w2": "w_{2}", "b": "b"}
# The page shows the gradient-descent step in three phases. A request names one as its `step`, and gets these sections
# of the explanation.
SECTIONS_OF_PHASE = {"forward": ["forward", "loss"], "backward": ["backward"], "update": ["update"]}

# The loss is plotted from −2 to 2, or as far as it takes to have a margin round the marked points.
CURVE_REACH = 2
CURVE_MARGIN = 0.2
CURVE_POINTS = 161


class NeuronRequest(BaseModel):
    """The page's sliders and switches."""

    x1: SliderValue
    x2: SliderValue
    w1: SliderValue
    w2: SliderValue
    b: SliderValue
    y: SliderValue  # the target
    lr: Annotated[SliderValue, Field(ge=0)]
    activation: Annotated[str, Field(max_length=200)]
    step: Literal["forward", "backward", "update"]
    along: Literal["w1", "w2", "b"]  # the parameter against which the loss is plotted
    h: Annotated[float, Field(ge=1e-9, le=10)]  # the step of the finite difference


class NeuronCellRequest(NeuronRequest, CellRequest):
    """A request for one cell of the neuron's trace."""


class NeuronView:
    """This view keeps nothing between requests: each one describes its neuron in full."""

    def __init__(self, user_ops: UserOps) -> None:
        self.user_ops = user_ops

    def routes(self) -> list[Route]:
        return [Route("neuron/step", self.step), Route("neuron/cell", self.cell)]

    def step(self, request: NeuronRequest, lang: Language = "en") -> Json:
        """Return the diagram's numbers, the parameters after the update, the phase's formulas and the loss curve."""
        neuron = _SliderNeuron(request, self.user_ops)
        explanation = neuron.explain(lang)
        nodes = {node: _describe_node(explanation, node) for node in NODE_CELLS}
        updated = {}
        for name in PARAMETER_SYMBOLS:
            cell_after_update = nodes[name]["update"]  # such as "layer.0.bias′[0]"
            value = explanation.work(cell_after_update).value
            # It goes back into a slider's box, so 0.4 must not be 0.39999….
            updated[name] = float(f"{value:.10g}")

        sections = explanation.sections()
        blocks: list[Block] = []
        for key in SECTIONS_OF_PHASE[request.step]:
            blocks += sections[key].blocks
        loss_curve = _describe_loss_curve(
            neuron,
            gradient=nodes[request.along]["gradient"],
            updated=updated[request.along],
            h=request.h,
            language=lang,
        )
        # The script knows the loss curve, with its secant and tangent, as "slope".
        return {"nodes": nodes, "updated": updated, "html": Page(lang).html(blocks), "slope": loss_curve}

    def cell(self, request: NeuronCellRequest, lang: Language = "en") -> Json:
        """Return the arithmetic behind one cell, or behind its gradient."""
        explanation = _SliderNeuron(request, self.user_ops).explain(lang)
        if not _has_z(explanation):
            request.cell = request.cell.replace(".z[", "[")  # "layer.0.z[0,0]" becomes "layer.0[0,0]".
        return show_working(explanation, request)


class _SliderNeuron:
    """The neuron that a request describes, with its one example.

    By hand, 0.1 + 0.2 − 0.3 is 0, which decides a ReLU's derivative; in floating point it is not. So if the bias
    cancels w₁x₁ + w₂x₂ but for rounding error, it is adjusted to cancel it exactly. Likewise, a target that equals the
    output but for rounding error is set to the output.
    """

    def __init__(self, request: NeuronRequest, user_ops: UserOps) -> None:
        check_activation(request.activation, user_ops, "--activation")
        self.request = request
        mlp = MLP((2, 1), [request.activation])  # two inputs, and one unit
        input_columns = (Column(name="x1"), Column(name="x2"))
        self.predictor = Predictor(mlp, input_columns, (Column(name="y"),), user_ops=user_ops)
        self.inputs = np.array([[request.x1, request.x2]])
        weights = np.array([[request.w1, request.w2]])

        # `ROUNDING_RESIDUE` is the relative error that rounding may leave where terms cancel.
        rounding_error = ROUNDING_RESIDUE * (np.abs(self.inputs * weights).sum() + abs(request.b))
        weighted_sum, _ = self.predictor.ops.dense(self.inputs, weights, np.zeros(1), "linear")
        bias = request.b
        if abs(weighted_sum.item() + bias) < rounding_error:
            bias = 0.0 - weighted_sum.item()  # A plain minus sign would turn 0.0 into −0.0.
        mlp.parameters.load({"layer.0.weight": weights, "layer.0.bias": np.array([bias])}, np.float64)
        self.parameters = {"w1": request.w1, "w2": request.w2, "b": bias}

        output = self.predictor.forward(self.inputs).item()
        self.target = output if abs(output - request.y) < rounding_error else request.y

    @property
    def plotted_value(self) -> float:
        """Return the present value of the parameter against which the loss is plotted."""
        return self.parameters[self.request.along]

    def explain(self, language: Language) -> Explanation:
        row = [self.request.x1, self.request.x2]
        return explain(self.predictor, row, self.target, lr=self.request.lr, lang=language)

    @np.errstate(all="ignore")
    def losses_at(self, values: np.ndarray) -> np.ndarray:
        """Return the loss at each of these values of the plotted parameter.

        They are computed at once, by a layer that has one copy of the neuron for each value.
        """
        ops = self.predictor.ops
        copies = np.tile(list(self.parameters.values()), (len(values), 1))  # [values, (w1, w2, b)]
        plotted_column = list(self.parameters).index(self.request.along)
        copies[:, plotted_column] = values
        weights = copies[:, :2]
        biases = copies[:, 2]
        z, _ = ops.dense(self.inputs, weights, biases, "linear")  # [1, values]
        # Transposed, each copy is one row of a batch. `Run(ops)` is the context of a plain forward pass.
        outputs, _ = self.predictor.mlp.activate(z.T, Run(ops))
        losses, _ = ops.squared_error(outputs, np.full_like(outputs, self.target))
        return losses


def _has_z(explanation: Explanation) -> bool:
    """Tell whether z, the weighted sum plus the bias, is a stage of its own. With no activation, z is the output."""
    return "layer.0.z" in explanation.trace


def _describe_node(explanation: Explanation, node: str) -> Json:
    """Return a node's value and gradient, and the names of its cell before and after the update."""
    cell = NODE_CELLS["output"] if node == "z" and not _has_z(explanation) else NODE_CELLS[node]
    record = explanation.trace[cell.name]
    return {
        "cell": f"{cell.name}{list(cell.at)}",
        "value": record.value.item(cell.at),
        # The target is given, and has no gradient.
        "gradient": None if node == "y" else record.gradient.item(cell.at),
        "update": f"{cell.name}{UPDATED_MARK}{list(cell.at)}",
    }


def _describe_loss_curve(
    neuron: _SliderNeuron, gradient: float, updated: float, h: float, language: Language
) -> Json:
    """Return the loss's curve along one parameter, with three points: here, `h` further, and after the update."""
    marked = np.array([neuron.plotted_value, neuron.plotted_value + h, updated])
    marked_losses = neuron.losses_at(marked)
    left = min(-CURVE_REACH, np.floor(marked.min() - CURVE_MARGIN))
    right = max(CURVE_REACH, np.ceil(marked.max() + CURVE_MARGIN))
    values = np.linspace(left, right, CURVE_POINTS)

    parameter = neuron.request.along
    symbol = PARAMETER_SYMBOLS[parameter]
    loss_here, loss_further, _ = marked_losses
    secant = difference_quotient(f"ΔL/Δ{symbol}", {"L₊": loss_further, "L": loss_here}, constant("h", h))
    tangent = Formula(gradient, symbol=f"∂L/∂{symbol}", cell=NODE_CELLS[parameter])
    blocks: list[Block] = [
        secant,
        Paragraph(_describe_secant_limit(neuron), "aside"),
        Equations([tangent], digits=6),
    ]
    return {
        "curve": np.column_stack([values, neuron.losses_at(values)]).tolist(),
        "points": np.column_stack([marked, marked_losses]).tolist(),
        "secant": secant.lines[0].value,
        "html": Page(language).html(blocks),
    }


def _describe_secant_limit(neuron: _SliderNeuron) -> Message:
    """Say what the secant closes on as h shrinks: the tangent, or at a corner, the slope on the right.

    The slopes on the two sides are measured with two sizes of step. On a smooth curve their gap shrinks with the step,
    and at a corner it does not.
    """
    here = neuron.plotted_value
    steps = max(1, abs(here)) * np.array([-1e-7, 1e-7, -1e-6, 1e-6])  # two near ones, and two far ones
    losses = neuron.losses_at(here + np.array([0, *steps]))
    loss_here = losses[0]
    left_slope, right_slope, far_left_slope, far_right_slope = (losses[1:] - loss_here) / steps
    near_gap = abs(right_slope - left_slope)
    far_gap = abs(far_right_slope - far_left_slope)
    rounding_noise = 1e-5 * max(1, loss_here)
    # On a smooth curve the near gap is a tenth of the far one, which is well under a half.
    is_corner = near_gap > max(0.5 * far_gap, rounding_noise)
    if not is_corner:
        return Message("As h shrinks, the secant closes on the tangent:")
    return Message(
        "This is {activation}'s corner, where there is no tangent: the slope is {left} on the left and {right} on the "
        "right. The secant closes on the right one, while `backward` by convention gives:",
        activation=neuron.request.activation,
        left=format_number(round(left_slope, 5)),
        right=format_number(round(right_slope, 5)),
    )
