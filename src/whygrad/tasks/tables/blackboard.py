"""This module writes one row's training step through an MLP as equations, for a person to read in `whygrad explain`.

It goes neuron by neuron, as a teacher would on a blackboard: z = w₁x₁ + w₂x₂ + b, then ŷ = σ(z), and so on.

The base class, `RowExplanation`, supplies `self.trace`: the record of every value and gradient of the row's forward and
backward pass. A *stage* is one named array in the trace, such as `layer.0.z`, and a *cell* is one number of a stage,
such as `layer.0.z[0,2]`. There is one row, so the first index of any stage but a parameter is 0. A `Formula` is a
number that remembers its arithmetic, and a `Working` holds the formulas that lead to one cell.

The symbols are a textbook's, which count from 1: w₂₁⁽¹⁾ is `layer.0.weight[1,0]`. They are spelled as in TeX. A
neuron's z is its weighted sum, before the activation.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.trace import Cell
from whygrad.insight.explain.cells import Working, value_line, work_backward
from whygrad.insight.render.blocks import Block, Equations, Paragraph, Section
from whygrad.insight.render.equations import with_definitions
from whygrad.insight.render.formulas import format_number
from whygrad.messages import SENTENCE_SPACE, Language, Message, in_context, join
from whygrad.models.mlp import MLP
from whygrad.ops.terms import Path, paths, subscripted
from whygrad.ops.terms.formula import Formula, constant, total
from whygrad.tasks.tables.explanation import (
    FINITE_DIFFERENCE_TITLE,
    SHOWN_DIGITS,
    RowExplanation,
    find_largest,
)
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.tables.wording import format_widths

MAX_WRITTEN_WHOLE = 8  # Up to this many neurons of a layer, or weights of a neuron, are all written out.
TOP_COUNT_WRITTEN = 4  # If there are more, only this number are written, chosen by importance.
ROUNDING_RESIDUE = 1e-14  # what rounding may leave where terms cancel, as a share of the largest term
NOTICEABLE_RISE = 1.001  # the factor by which an update must raise the loss, to earn a warning
UPDATED_MARK = "′"  # after a parameter's name, for its value after the update: `layer.0.bias′[0]`
LOSS_STAGES = ("loss", "losses")  # With one row, these two hold the same number.
# "layer.2.bias" has the layer 2 and the role "bias". "layer.2" has no role.
LAYER_STAGE = re.compile(r"layer\.(?P<layer>\d+)(?:\.(?P<role>weight|bias|z))?")
LETTER_BY_ROLE = {"bias": "b", "z": "z", None: "a"}  # A stage with no role holds a layer's outputs.


class Subscript(NamedTuple):
    """This is one index of a symbol, counted from 0, with the length of its axis."""

    position: int
    length: int


class Blackboard(RowExplanation):
    """This explanation shows the forward pass, the loss, the backward pass and the update as equations."""

    mlp: MLP

    def _make_title(self) -> Message:
        is_single_neuron = self.mlp.widths[1:] == (1,)  # `widths` starts with the number of inputs.
        if is_single_neuron:
            return Message("One row through a neuron")
        return Message("One row through a {widths} network", widths=format_widths(self.mlp))

    @np.errstate(all="ignore")
    def sections(self) -> dict[str, Section]:
        """Return a section for each part of a training step. Those that use gradients need the row's target."""
        sections = {
            "input": Section(in_context("section of an explanation", "Input"), self._show_input()),
            "forward": Section(in_context("section of an explanation", "Forward"), self._show_forward()),
            "loss": Section(in_context("section of an explanation", "Loss"), self._show_loss()),
        }
        if self.has_gradients:
            backward_title = Message("Backward: the chain rule")
            update_title = in_context("section of an explanation", "Update")
            sections["backward"] = Section(backward_title, self._show_backward())
            sections["update"] = Section(update_title, self._show_update())
            # "nudge" is the report's name for a check of one gradient by finite differences.
            sections["nudge"] = Section(FINITE_DIFFERENCE_TITLE, self._show_finite_difference())
        stages_title = Message("Every stage, by name")
        # `self.stages` has a block of the report for each stage of the trace, except the parameters and the mean loss.
        sections["stages"] = Section(stages_title, list(self.stages.values()), folded=True)
        return sections

    def work(self, cell: str, backward: bool = False) -> Working:
        """Work out a cell or its gradient. A name such as `layer.0.bias′[0]` asks for that parameter's update."""
        unmarked_cell = cell.replace(UPDATED_MARK, "")
        # An updated value has no gradient of its own, so with `backward` the mark is ignored.
        if UPDATED_MARK not in cell or backward:
            return super().work(unmarked_cell, backward)
        gradient = super().work(unmarked_cell, backward=True)
        line = self._write_update(gradient.cell)
        assert line.cell
        blocks = [Equations([line], SHOWN_DIGITS), *gradient.blocks]
        return Working(line.cell, backward=False, lines=[line], blocks=blocks, language=self.language)

    # The forward pass and the loss

    def _show_forward(self) -> list[Block]:
        """Return each layer's equations, and then the answer."""
        blocks: list[Block] = []
        for layer in range(len(self.mlp.layers)):
            lines = self._write_layer_values(layer)
            blocks += [self._introduce_layer(layer), Equations(lines, SHOWN_DIGITS)]
            if any(_is_rounding_residue(line) for line in lines):
                remark = Message(
                    "By hand, a sum above is 0. A computer holds numbers such as 0.1 only nearly, and what is left is "
                    "their rounding."
                )
                blocks.append(Paragraph(remark, "aside"))
        return [*blocks, *self._show_answer()]

    def _write_layer_values(self, layer: int) -> list[Formula]:
        """Return the equations for the neurons' z, and then for their outputs, with no equation twice."""
        line_by_symbol = {}
        for stage in self._list_layer_stages(layer):
            for neuron in self._choose_neurons(layer):
                # `with_definitions` puts before an equation those that define the symbols in it.
                for line in with_definitions(self._write_value(Cell(stage, (0, neuron)))):
                    line_by_symbol[line.symbol] = line
        return list(line_by_symbol.values())

    def _show_loss(self) -> list[Block]:
        if not self.has_gradients:
            hint = Message(
                "Give the right answer as the target (`--target`) to see the loss, the chain rule and the update."
            )
            return [Paragraph(hint, "aside")]
        introduction = Message("L is {loss}.", loss=self.trace["losses"].note)
        lines = with_definitions(self._write_value(Cell("losses", (0,))))
        return [Paragraph(introduction), Equations(lines, SHOWN_DIGITS)]

    def _write_value(self, cell: Cell) -> Formula:
        """Return the equation that computes a cell's value from the cells before it."""
        return value_line(self.trace, cell, self._symbol)

    # The backward pass

    def _show_backward(self) -> list[Block]:
        """Return each neuron's gradients from the last layer to the first, and then those of the inputs."""
        introduction = Message(
            "Each gradient is the one after it times the slope between them. Where a value feeds several neurons, "
            "it has a path through each, and the paths add up."
        )
        blocks: list[Block] = [Paragraph(introduction), *self._explain_zero_gradients()]
        for layer in reversed(range(len(self.mlp.layers))):
            blocks.append(self._introduce_layer(layer))
            for neuron in self._choose_neurons(layer):
                value_cells = [Cell(stage, (0, neuron)) for stage in reversed(self._list_layer_stages(layer))]
                blocks.append(self._write_gradients([*value_cells, *self._choose_parameters(layer, neuron)]))

        input_cells = [
            Cell("inputs", (0, index)) for index in _choose_indices(self.trace["inputs"].gradient[0])
        ]
        caption = Message("And what `backward` would hand on to a layer before:")
        return [*blocks, Paragraph(caption), self._write_gradients(input_cells)]

    def _write_gradients(self, cells: Sequence[Cell]) -> Equations:
        """Return, for each cell, the partial derivative along each of its paths, and then ∂L/∂cell.

        A path is one way for the cell to reach the loss: through one output of an operation that reads the cell.
        A cell with no path is skipped.
        """
        lines = []
        for cell in cells:
            products = []
            for paths_through_reader in paths(self.trace, cell, self._symbol).values():
                products += [self._write_path(cell, path) for path in paths_through_reader]
            if products:
                gradient = total(products).named(f"∂L/∂{self._textbook_symbol(cell)}", cell)
                lines += with_definitions(gradient)
        return Equations(lines, SHOWN_DIGITS)

    def _apply_chain_rule(self, cell: Cell) -> Working:
        """Work out a cell's gradient as the sum over its paths, in the textbook's symbols."""
        return work_backward(self.trace, cell, self._symbol, self.language, partial(self._write_path, cell))

    def _write_path(self, cell: Cell, path: Path) -> Formula:
        """Return the chain rule's product along one path, such as ∂L/∂z × ∂z/∂w, with each factor under its name.

        `path.gradient` is ∂L/∂next_cell, and `path.slope` is the local derivative ∂next_cell/∂cell.
        """
        next_cell = path.gradient.cell
        assert next_cell
        if next_cell.name in LOSS_STAGES:  # ∂L/∂L is 1.
            return path.slope
        derivative_symbol = f"∂{self._textbook_symbol(next_cell)}/∂{self._textbook_symbol(cell)}"
        return path.gradient * path.slope.named(derivative_symbol)

    # The update

    def _show_update(self) -> list[Block]:
        """Return a step of gradient descent for each parameter that is shown, and what it does to the loss."""
        introduction = Message(
            "Each parameter steps against its gradient, at the learning rate η = {lr}.",
            lr=format_number(self.rate, SHOWN_DIGITS),
        )
        lines = []
        for layer in range(len(self.mlp.layers)):
            for neuron in self._choose_neurons(layer):
                lines += [self._write_update(cell) for cell in self._choose_parameters(layer, neuron)]

        blocks: list[Block] = [
            Paragraph(introduction),
            Equations(lines, SHOWN_DIGITS),
            self._report_new_loss(),
        ]
        was_trained_by_whygrad = bool(self.predictor.curve)  # An imported model has no learning curve.
        training_settings = self.predictor.recipe
        if was_trained_by_whygrad and training_settings.optimizer == "adam":
            remark = Message(
                "This is plain gradient descent. The model was trained with Adam, which rescales each step."
            )
            blocks.append(Paragraph(remark, "aside"))
        return blocks

    def _write_update(self, cell: Cell) -> Formula:
        """Return the equation w′ = w − η ∂L/∂w for one parameter."""
        old = self._write_value(cell)
        gradient = Formula(
            self.trace[cell.name].gradient.item(cell.at), symbol=f"∂L/∂{old.symbol}", cell=cell
        )
        new = old - constant("η", self.rate) * gradient
        if abs(new.value) < ROUNDING_RESIDUE * abs(old.value):  # Show 0, as by hand, and not 1e-17.
            new.value = 0.0
        new_symbol = old.symbol[0] + UPDATED_MARK + old.symbol[1:]  # "w_{21}" becomes "w′_{21}".
        return new.named(new_symbol, Cell(cell.name + UPDATED_MARK, cell.at))

    def _report_new_loss(self) -> Paragraph:
        """Say what the loss is once every parameter has been updated, with a warning if it has risen."""
        before = float(self.trace["loss"].value)
        after = self._measure_loss_with(self._update_parameters())
        if after < ROUNDING_RESIDUE**2:  # This is the square of an error that is only rounding.
            after = 0.0
        result = Message(
            "With every parameter updated, L goes {before} → {after}.",
            before=format_number(before, SHOWN_DIGITS),
            after=format_number(after, SHOWN_DIGITS),
        )
        if after > before * NOTICEABLE_RISE:
            warning = Message("It rose: the step was too long.")
            return Paragraph(join([result, warning], SENTENCE_SPACE), "bad")
        return Paragraph(result)

    # What is shown of each layer

    def _introduce_layer(self, layer: int) -> Paragraph:
        """Return the line that stands above a layer's equations."""
        dense = self.mlp.layers[layer]
        width = self.mlp.widths[layer + 1]
        if width <= MAX_WRITTEN_WHOLE:
            heading = Message(
                "Layer {number} (`{name}`), {activation}:",
                number=layer + 1,
                name=dense.name,
                activation=dense.activation,
            )
        else:
            heading = Message(
                "Layer {number} (`{name}`), {activation}; of its {width} neurons, the {shown} that matter most here:",
                number=layer + 1,
                name=dense.name,
                activation=dense.activation,
                width=width,
                shown=TOP_COUNT_WRITTEN,
            )
        return Paragraph(heading)

    def _list_layer_stages(self, layer: int) -> list[str]:
        """Return the trace's names for a layer's z and for its outputs. A linear layer has only the second."""
        return [name for name in (f"layer.{layer}.z", f"layer.{layer}") if name in self.trace]

    def _choose_neurons(self, layer: int) -> list[int]:
        """Return the neurons to write out: those that add most to the next layer, or in the last layer the largest."""
        outputs = self.trace[f"layer.{layer}"].value[0]
        if layer == len(self.mlp.layers) - 1:  # The target counts too, so that the right class is shown.
            return _choose_indices(np.abs(outputs) + np.abs(self.batch.targets[0]))
        next_weights = self.mlp.layers[layer + 1].weight.value
        return _choose_indices(outputs * np.linalg.norm(next_weights, axis=0))

    def _choose_parameters(self, layer: int, neuron: int) -> list[Cell]:
        """Return the cells of a neuron's weights that have the largest gradients, and that of its bias."""
        weights = self.trace[f"layer.{layer}.weight"]
        weight_cells = [
            Cell(weights.name, (neuron, index)) for index in _choose_indices(weights.gradient[neuron])
        ]
        return [*weight_cells, Cell(f"layer.{layer}.bias", (neuron,))]

    def _textbook_symbol(self, cell: Cell) -> str:
        """Return `_symbol` for a cell with no letter to fall back on."""
        return self._symbol(letter="", cell=cell)

    def _symbol(self, letter: str, cell: Cell) -> str:
        """Return a cell's textbook symbol, such as "w_{21}^{(1)}" for `layer.0.weight[1,0]`.

        This is the notation that is handed to `value_line`, `paths` and `work_backward`. They call it with the `letter`
        that they would otherwise use, which is kept only for a stage that textbooks have no symbol for. `cell.at` holds
        the cell's indices.
        """
        widths = self.mlp.widths
        layer_count = len(self.mlp.layers)
        if cell.name in LOSS_STAGES:
            return "L"
        if cell.name == "inputs":
            return "x" + _write_subscripts(Subscript(cell.at[1], widths[0]))
        if cell.name == "targets":
            return "y" + _write_subscripts(Subscript(cell.at[1], widths[-1]))
        if cell.name == f"layer.{layer_count - 1}":
            return "ŷ" + _write_subscripts(Subscript(cell.at[1], widths[-1]))

        match = LAYER_STAGE.fullmatch(cell.name)
        if not match:  # It is an inner step of an operation that the user has supplied.
            return subscripted(letter, cell)
        layer = int(match["layer"])
        superscript = f"^{{({layer + 1})}}" if layer_count > 1 else ""
        if match["role"] == "weight":
            neuron = Subscript(cell.at[0], widths[layer + 1])
            source = Subscript(cell.at[1], widths[layer])
            return "w" + _write_subscripts(neuron, source) + superscript
        neuron = Subscript(cell.at[-1], widths[layer + 1])
        return LETTER_BY_ROLE[match["role"]] + _write_subscripts(neuron) + superscript


def explain_row(
    predictor: Predictor, row: Any, target: Any, lr: float | None, cells: Sequence[str], language: Language
) -> RowExplanation:
    """Explain one row: on the blackboard if the model is our own MLP, and otherwise from its trace alone."""
    explanation_class = Blackboard if isinstance(predictor.mlp, MLP) else RowExplanation
    return explanation_class(predictor, row, target, lr, cells, language)


def _write_subscripts(*subscripts: Subscript) -> str:
    """Return text such as "_{21}", or "_{2,11}" if an index may have two digits. An axis of length 1 needs no index."""
    numbers = [str(subscript.position + 1) for subscript in subscripts if subscript.length > 1]
    if not numbers:
        return ""
    separator = "," if any(subscript.length > 9 for subscript in subscripts) else ""
    return "_{" + separator.join(numbers) + "}"


def _choose_indices(importance: np.ndarray) -> list[int]:
    """Return every index if there are few, and otherwise those of the greatest importance, whatever its sign."""
    if len(importance) <= MAX_WRITTEN_WHOLE:
        return list(range(len(importance)))
    return find_largest(importance, TOP_COUNT_WRITTEN)


def _is_rounding_residue(line: Formula) -> bool:
    """Return whether an equation is a sum whose terms cancel, and yet leave a residue, as 0.1 + 0.2 − 0.3 does."""
    if not line.parts:  # It only states a value.
        return False
    right_hand_side = line.parts[0]
    if right_hand_side.operator != "+":
        return False
    largest_term = max(abs(term.value) for term in right_hand_side.parts)
    return 0 < abs(line.value) < ROUNDING_RESIDUE * largest_term
