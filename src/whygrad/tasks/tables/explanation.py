"""This module builds the report of `whygrad explain` for one row of a table, whatever the model.

It runs the row under the tracer, which makes a *trace*: every value and gradient of one forward and backward pass. A
*record* is one named array of the trace, and a *cell* is one number of it, such as `layer.0.z[0,2]`. The base class,
`Explanation`, presents the trace. This module adds the row, the answer, and a check of one gradient by finite
differences, which the report's text and JSON call a nudge. `blackboard` has a fuller account for our own MLP.

A `Formula` is a number that remembers its arithmetic, and a `Working` holds the formulas that lead to one cell.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from whygrad.core.run import Run
from whygrad.core.trace import Cell, Trace
from whygrad.core.tracer import Tracer
from whygrad.data.tables.built_in import GATES, gate
from whygrad.errors import InputError
from whygrad.insight.explain.cells import Working
from whygrad.insight.explain.explanation import Explanation
from whygrad.insight.render.blocks import Block, Equations, Paragraph, Section, Table
from whygrad.insight.render.equations import difference_quotient
from whygrad.insight.render.formulas import TextWriter, format_number
from whygrad.insight.render.values import Values
from whygrad.messages import Language, Message, in_context
from whygrad.ops.terms import letter_of
from whygrad.ops.terms.formula import ONE, TWO, Formula, constant, total
from whygrad.tasks.tables.columns import find_image_side, undo_standardisation
from whygrad.tasks.tables.new_rows import split_typed_row
from whygrad.tasks.tables.predictor import Predictor

SHOWN_DIGITS = 6
DEFAULT_LR = 0.1  # for the update that is shown, if neither the user nor the model has a rate
MAX_INPUTS_LISTED_WHOLE = 24
TOP_INPUTS_LISTED = 12  # If there are more inputs than that, only this number are listed.

DIFFERENCE_STEP = 1e-6  # the step h of the central difference
DIFFERENCE_RELATIVE_TOLERANCE = 1e-4
DIFFERENCE_ABSOLUTE_TOLERANCE = 1e-8  # for a loss of up to 1, and in proportion for a greater one
FINITE_DIFFERENCE_TITLE = Message("Check: nudge a weight")


class RowExplanation(Explanation):
    """This explains one row. Given a target, it also shows the loss, the gradients and a step of gradient descent."""

    @np.errstate(all="ignore")
    def __init__(
        self,
        predictor: Predictor,
        row: Any,
        target: Any,
        lr: float | None,
        cells: Sequence[str],
        language: Language,
    ) -> None:
        """`lr` is the rate of the update that is shown. `cells` names any cells that the user wants worked out."""
        self.predictor = predictor
        self.mlp = predictor.mlp  # our MLP, or else a model of the user's own class
        self.rate = _choose_learning_rate(lr, predictor)  # the learning rate of the update that is shown
        self.typed = split_typed_row(row, len(predictor.inputs))  # the row as text, before encoding
        if target is None:
            target_values = self._look_up_gate_answer()
        else:
            target_values = split_typed_row(target, len(predictor.targets))
        self.batch = predictor.typed(self.typed, target_values)  # the encoded row, as a batch of one
        # Cross-entropy is fused with the output's activation, and so starts from the logits z.
        self.has_fused_loss = self.mlp.loss_name != "squared"
        trace = self._trace_row(has_target=target_values is not None)
        super().__init__(self._make_title(), trace, cells, language)

    def _look_up_gate_answer(self) -> list[str] | None:
        """Return the row's right answer if the model was fitted to a built-in logic gate such as XOR, or else None."""
        name = self.predictor.data.get("source")
        if name not in GATES:
            return None
        for inputs, answer in zip(*gate(name), strict=True):
            if [str(value) for value in inputs] == self.typed:
                return [str(answer)]
        return None

    def _trace_row(self, has_target: bool) -> Trace:
        """Run the row forward, and backward too if it has a target. This sets `output` to the outputs' record."""
        tracer = Tracer(self.mlp.parameters, self.predictor.ops)
        tracer.add_input("inputs", self.batch.inputs, Message("the row, as the network sees it"))
        tracer.add_input("targets", self.batch.targets, Message("the outputs that are wanted"))
        run_backward = tracer.forward(self.mlp, self.batch)
        trace = tracer.trace

        # The record "losses" is the loss of each row, and its first operand is the last layer's result.
        last_layer_name = trace["losses"].operands[0]
        self.output = trace[last_layer_name]
        if self.has_fused_loss:  # That record holds the logits, so the outputs have still to be made.
            self.mlp.activate(self.output.value, Run(tracer.ops()))
            self.output = next(reversed(trace.values()))  # the record that `activate` has just added

        # A trace is shown in order, so the loss's records are taken out here and put back after the outputs. With no
        # target they mean nothing, and stay out.
        loss_records = {name: trace.pop(name) for name in ("targets", "losses", "loss")}
        if has_target:
            trace.update(loss_records)
            run_backward()
            if self.has_fused_loss:  # The backward pass skipped the outputs, so fill in their gradient.
                derivatives = [
                    self._differentiate_cross_entropy(index).value for index in range(self.mlp.widths[-1])
                ]
                self.output.gradient = np.array([derivatives])
        return trace

    def _make_title(self) -> Message:
        """Name the user's model class. `Blackboard` overrides this for our own MLP."""
        return Message("One row through {name}", name=self.predictor.recipe.model_class)

    @np.errstate(all="ignore")
    def sections(self) -> dict[str, Section]:
        """Return the row and its answer, the walk through the model, and the finite-difference check."""
        title = in_context("section of an explanation", "The row")
        sections = {"input": Section(title, [*self._show_input(), *self._show_answer()])}
        sections |= super().sections()
        if self.has_gradients:
            sections["nudge"] = Section(FINITE_DIFFERENCE_TITLE, self._show_finite_difference())
        return sections

    @np.errstate(all="ignore")
    def as_dict(self) -> dict[str, Any]:
        """Return what `whygrad explain --json` prints."""
        result: dict[str, Any] = {"outputs": self.output.value[0].tolist()}
        if self.has_gradients:
            updated = self._update_parameters()
            weight = self._choose_weight_to_check()
            loss_above = self._measure_perturbed_loss(weight, DIFFERENCE_STEP)
            loss_below = self._measure_perturbed_loss(weight, -DIFFERENCE_STEP)
            result |= {
                "gradients": {name: self.trace[name].gradient.tolist() for name in updated},
                "lr": self.rate,
                "updated": {name: value.tolist() for name, value in updated.items()},
                "loss_after": self._measure_loss_with(updated),
                "nudge": {"cell": str(weight), "slope": (loss_above - loss_below) / (2 * DIFFERENCE_STEP)},
            }
        return result | super().as_dict()

    # Gradients

    def _work_backward(self, cell: Cell) -> Working:
        """Work out a cell's gradient, when the base class is asked for it.

        A fused loss bypasses the outputs, so their gradient is a special case.
        """
        if not (self.has_fused_loss and cell.name == self.output.name):
            return self._apply_chain_rule(cell)
        output_index = cell.at[1]
        lines = [self._differentiate_cross_entropy(output_index)]
        introduction = Message(
            "Backward: this is the slope of cross-entropy along `{cell}`. Training never works it out, because "
            "{activation} and cross-entropy are differentiated together: the gradient of `{logits}` is simply ŷ − y.",
            cell=str(cell),
            activation=self.mlp.activations[-1],
            logits=self.output.operands[0],
        )
        blocks: list[Block] = [Paragraph(introduction), Equations(lines)]
        return Working(cell, backward=True, lines=lines, blocks=blocks, language=self.language)

    def _apply_chain_rule(self, cell: Cell) -> Working:
        """Work out the gradient of an ordinary cell. `Blackboard` overrides this to use its own symbols."""
        return super()._work_backward(cell)

    def _differentiate_cross_entropy(self, index: int) -> Formula:
        """Return ∂L/∂ŷ for one output: −y / ŷ, and under a sigmoid also + (1 − y) / (1 − ŷ). Zero terms are omitted."""
        cell = self.output.cell((0, index))  # `cell.at` holds these indices: the one row, and the output.
        y = Formula(self.batch.targets.item(index), symbol="y", cell=Cell("targets", cell.at))
        # This stays a NumPy number, so that dividing by an output of 0 gives infinity and no exception.
        y_hat = Formula(self.output.value[cell.at], symbol="ŷ", cell=cell)
        terms = []
        if y.value != 0:
            terms.append(-(y / y_hat))
        if y.value != 1 and self.mlp.activations[-1] != "softmax":
            terms.append((ONE - y) / (ONE - y_hat))
        return total(terms).named("∂L/∂ŷ", cell)

    def _update_parameters(self) -> dict[str, np.ndarray]:
        """Return each parameter's value after one step of gradient descent. The model is left as it is."""
        return {
            parameter.name: parameter.value - self.rate * self.trace[parameter.name].gradient
            for parameter in self.mlp.parameters
        }

    def _measure_loss_with(self, changed: Mapping[str, np.ndarray]) -> float:
        """Return the row's loss under a copy of the model that has these values for some of its parameters."""
        model = copy.deepcopy(self.mlp)
        model.parameters.load({**self.mlp.parameters.arrays(), **changed}, np.float64)
        loss, _ = model.loss(self.batch, Run(self.predictor.ops))
        return float(loss)

    # The row and the answer

    def _show_input(self) -> list[Block]:
        """Return a table of the row's features, after its picture if it is an image."""
        blocks: list[Block] = []
        if side := find_image_side(self.predictor.inputs):
            blocks.append(self._draw_image(side))

        listed_indices = self._choose_inputs_to_list()
        input_count = self.batch.inputs.shape[1]
        if len(listed_indices) < input_count:
            caption = Message(
                "Of its {inputs:,} inputs, the {shown} that matter most here:",
                inputs=input_count,
                shown=len(listed_indices),
            )
            blocks.append(Paragraph(caption))
        blocks.append(self._tabulate_inputs(listed_indices))

        if any(column.is_standardised for column in (*self.predictor.inputs, *self.predictor.targets)):
            remark = Message(
                "As in training, a number has its column's mean taken off, and is divided by its spread."
            )
            blocks.append(Paragraph(remark, "aside"))
        return blocks

    def _draw_image(self, side: int) -> Values:
        pixels = undo_standardisation(self.predictor.inputs, self.batch.inputs[0])
        image = pixels.round(9).reshape(side, side)  # Rounding makes a pixel of 0 exactly 0 again.
        labels = [str(index) for index in range(side)]
        caption = Message("the row, as an image")
        return Values("image", caption, image, gradient=None, rows=labels, columns=labels, folded=False)

    def _choose_inputs_to_list(self) -> list[int]:
        """Return the indices of all the inputs, or if they are many, of those with the largest input × gradient."""
        inputs = self.batch.inputs[0]
        if len(inputs) <= MAX_INPUTS_LISTED_WHOLE:
            return list(range(len(inputs)))
        gradient = self.trace["inputs"].gradient
        # With no gradient to rank by, the largest inputs are listed.
        if gradient is None or not gradient.any():
            return find_largest(inputs, TOP_INPUTS_LISTED)
        return find_largest(inputs * gradient[0], TOP_INPUTS_LISTED)

    def _tabulate_inputs(self, indices: list[int]) -> Table:
        """Return a table with each of these inputs' symbol, name, value as typed, and encoded value."""
        names = []
        typed_values = []
        for column, typed_value in zip(self.predictor.inputs, self.typed, strict=True):
            names += column.names
            typed_values += [typed_value] * len(column.names)

        header = [
            "",
            in_context("table of a row's inputs", "column"),
            in_context("table of a row's inputs", "as given"),
            in_context("table of a row's inputs", "as the network sees it"),
        ]
        rows = []
        for index in indices:
            symbol = self._write_symbol(Cell("inputs", (0, index)))
            rows.append([symbol, names[index], typed_values[index], self.batch.inputs.item(index)])
        return Table(header, rows)

    def _show_answer(self) -> list[Block]:
        """Return a sentence with the prediction, unless that is simply the output."""
        target = self.predictor.targets[0]
        if not target.categories and not target.is_standardised:  # The output needs no decoding.
            return []
        answer = self.predictor.predict([self.typed])[0]
        if isinstance(answer, float):
            answer = format_number(answer, SHOWN_DIGITS)
        sentence = Message("So it answers {name} = {answer}.", name=target.name, answer=answer)
        return [Paragraph(sentence)]

    def _write_symbol(self, cell: Cell) -> str:
        """Return a cell's symbol as plain text, with Unicode subscripts, such as "x₂"."""
        tex_symbol = self._symbol(letter_of(self.trace[cell.name]), cell)
        return TextWriter().symbol(tex_symbol)

    # The finite-difference check

    def _show_finite_difference(self) -> list[Block]:
        """Return the central difference (L₊ − L₋) / 2h for one weight, and whether it agrees with the gradient."""
        weight = self._choose_weight_to_check()
        record = self.trace[weight.name]
        losses = {
            "L₊": self._measure_perturbed_loss(weight, DIFFERENCE_STEP),
            "L₋": self._measure_perturbed_loss(weight, -DIFFERENCE_STEP),
        }
        quotient_symbol = f"ΔL/Δ{self._symbol(letter_of(record), weight)}"
        equation = difference_quotient(quotient_symbol, losses, TWO * constant("h", DIFFERENCE_STEP))
        numerical_gradient = equation.lines[0].value  # The equation's first line is the quotient.
        gradient = record.gradient.item(weight.at)

        weight_symbol = self._write_symbol(weight)
        introduction = Message(
            "Move {weight} up and down by h = {step}, and run forward again for the losses L₊ and L₋.",
            weight=weight_symbol,
            step=format_number(DIFFERENCE_STEP),
        )
        gradient_equation = f"∂L/∂{weight_symbol} = {format_number(gradient, SHOWN_DIGITS)}"
        tolerance = DIFFERENCE_ABSOLUTE_TOLERANCE * max(1, abs(losses["L₊"]))
        if math.isclose(
            numerical_gradient, gradient, rel_tol=DIFFERENCE_RELATIVE_TOLERANCE, abs_tol=tolerance
        ):
            agreement = Message("The chain rule gave {gradient}: they agree.", gradient=gradient_equation)
            verdict = Paragraph(agreement, "good")
        else:
            is_finite = math.isfinite(numerical_gradient + gradient)
            verdict = Paragraph(self._explain_mismatch(gradient_equation, is_finite), "bad")
        return [Paragraph(introduction), equation, verdict]

    def _explain_mismatch(self, gradient_equation: str, is_finite: bool) -> Message:
        """Say why the finite difference and the gradient differ. Only a user's own code is suspected of an error."""
        if not is_finite:
            return Message(
                "These numbers have overflowed, so there is no slope to check. `whygrad doctor` says why."
            )
        # `needs` names the user's own operations and model class.
        uses_user_code = bool(self.predictor.needs)
        if uses_user_code:
            return Message(
                "The chain rule gave {gradient}. Unless this is a corner, a `backward` is wrong. "
                "`whygrad doctor` says which.",
                gradient=gradient_equation,
            )
        return Message(
            "The chain rule gave {gradient}. They differ because the loss bends within the nudge, as at a ReLU's "
            "corner, where z = 0 and the two sides have different slopes.",
            gradient=gradient_equation,
        )

    def _choose_weight_to_check(self) -> Cell:
        """Return the weight with the largest gradient, in the first weight matrix that has any gradient.

        An early matrix is far from the loss, so the check covers the whole chain. A vector, such as a bias, is chosen
        only if no matrix has a gradient.
        """
        matrices_first = sorted(self.mlp.parameters, key=lambda parameter: len(parameter.shape) < 2)
        records = [self.trace[parameter.name] for parameter in matrices_first]
        records_with_gradient = [record for record in records if record.gradient.any()]
        record = records_with_gradient[0] if records_with_gradient else records[0]
        flat_index = np.abs(record.gradient).argmax()
        return record.cell(np.unravel_index(flat_index, record.value.shape))

    def _measure_perturbed_loss(self, weight: Cell, step: float) -> float:
        perturbed = self.trace[weight.name].value.copy()
        perturbed[weight.at] += step
        return self._measure_loss_with({weight.name: perturbed})


def find_largest(numbers: np.ndarray, count: int) -> list[int]:
    """Return, in increasing order, the indices of the `count` numbers that are largest in magnitude."""
    largest_first = np.argsort(-np.abs(numbers), kind="stable")
    return sorted(largest_first[:count].tolist())


def _choose_learning_rate(lr: float | None, predictor: Predictor) -> float:
    """Return the rate that the user gave, or else the one in the model's training settings (its `recipe`)."""
    if lr is None:
        return DEFAULT_LR if predictor.recipe.lr is None else predictor.recipe.lr
    if not 0 <= lr < math.inf:
        raise InputError(Message("{--lr} must be 0 or more, not {lr}.", lr=lr))
    return lr
