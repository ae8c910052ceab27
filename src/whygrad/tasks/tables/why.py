"""This module lets `whygrad why` account for a table model's answer on one row, which is called a *case*.

`RowCase` attributes the answer to the row's columns and to hidden neurons, and tests that by ablation. `RowExamples`
supplies the training rows, so that `why` can find those that taught the answer (by influence), and so that `--fix` can
fine-tune a copy of the model until the error is gone.

For example, a model answers "versicolor" for an iris, with probability 0.9, and the user says that "virginica" is
right. The answer's *value* is 0.9; for regression it would be the predicted number. If giving the petal length its
median lowers the value to 0.4, that column accounts for 0.5.

A *cell*, such as "inputs[0,3]", names one number of the forward pass, which the user can look up in `whygrad explain`.
A *hook* wraps each call of an operation, and is told the call's `site`: its name, such as "layer.0".
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import Operation, Operations
from whygrad.core.run import Model, Run
from whygrad.data.tables.table import TableLike
from whygrad.errors import InputError
from whygrad.insight.why.case import Alternative, Attribution, Case, Choice, Contrast, Examples, Outcome
from whygrad.insight.why.hooks import Hook, HookedOps
from whygrad.messages import Language, Message, in_context
from whygrad.models.mlp import RowBatch, RowModel
from whygrad.tasks.tables.blackboard import explain_row
from whygrad.tasks.tables.columns import Column
from whygrad.tasks.tables.dataset import Dataset
from whygrad.tasks.tables.defaults import PROBABILITY_ACTIVATIONS
from whygrad.tasks.tables.doctor.patient import TablePatient, admit_predictor
from whygrad.tasks.tables.explanation import RowExplanation
from whygrad.tasks.tables.new_rows import split_typed_row
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.tables.training import evaluate_predictor
from whygrad.tasks.tables.wording import format_answers

MAX_RIVALS = 3  # the likeliest other classes, which are shown beside the answer
NEIGHBOUR_COUNT = 20  # The same error is looked for on this number of training rows, the nearest to the case.
MAX_HARMFUL_ROWS = 20  # A harmful training row teaches the model's answer, and looks mislabelled.
MAX_HELPFUL_ROWS = 20  # A helpful one teaches against that answer, and looks sound.


class NeuronKey(NamedTuple):
    """This names a hidden neuron by its layer's name and its position there."""

    layer: str
    position: int


class RowCase(Case):
    """This is one row with the model's answer. `insight.why` calls its public methods to make the report.

    A column is ablated by giving it its typical value: its median, or an even mix of its categories. A *feature* is one
    input of the network. A numeric column has one, and a categorical column has one for each category.
    """

    def __init__(self, predictor: Predictor, row: Any, target: Any) -> None:
        """`row` and `target` are as typed, such as "1,0" and "1". `target`, the right answer, is optional."""
        self.predictor = predictor
        self.model = predictor.mlp
        self.ops = predictor.ops
        self.target_column = predictor.targets[0]  # Of several targets, only the first is accounted for.

        self.input_values = split_typed_row(row, len(predictor.inputs))
        target_values = None if target is None else split_typed_row(target, len(predictor.targets))
        # This is the encoded row, as a batch of one. Its targets are the right answer, or zeros if none was given.
        self.row = predictor.typed(self.input_values, target_values)
        # The report quotes these two: the row, and the right answer.
        self.question = ",".join(self.input_values)
        self.target = ",".join(target_values) if target_values else None

        outputs = predictor.forward(self.row.inputs)
        if not np.isfinite(outputs).all():
            raise InputError(Message("This model's numbers are not finite. `whygrad doctor` says why."))
        categories = self.target_column.categories
        self.answer = format_answers(self.target_column, outputs)[0]
        # A classifier whose outputs are not probabilities is treated as regression too: its value is its raw output.
        self.is_regression = not (categories and predictor.mlp.activations[-1] in PROBABILITY_ACTIVATIONS)
        self.class_index = int(self.target_column.classify(outputs)[0]) if categories else 0
        # This is the output that gives the answer's value: the chosen class's own, if each class has one.
        self.output_index = self.class_index if outputs.shape[1] == len(categories) else 0
        # `codes` holds the outputs that stand for each class, such as [0, 1, 0].
        answer_code = self.target_column.codes[[self.class_index]] if categories else outputs
        self.row_with_own_answer = RowBatch(self.row.inputs, answer_code)

        # The explanation has gradients only if it has a target, so the model's own answer stands in for a missing one.
        self._explained_target = target_values or [self.answer] * len(predictor.targets)
        self._explanation = self.explain(language="en")  # It is used only for the names of cells.
        # `choice.wanted` is the right answer, but is None unless the user gave a target and the model missed it.
        self.choice = self._describe_choice(outputs, has_target=target_values is not None)

    @property
    def is_wrong(self) -> bool:
        """Whether the user gave a right answer, and the model's answer differs from it."""
        return self.choice.wanted is not None

    def _describe_choice(self, outputs: np.ndarray, has_target: bool) -> Choice:
        """Return the answer with its value, its closest rivals, and the right answer (`wanted`) if that differs."""
        cell = f"{self._explanation.output.name}[0,{self.output_index}]"
        right_answer = format_answers(self.target_column, self.row.targets)[0]
        is_wrong = has_target and right_answer != self.answer
        if self.is_regression:
            chosen = Alternative(self.answer, self._read_predicted_number(outputs))
            wanted = (
                Alternative(right_answer, self._read_predicted_number(self.row.targets)) if is_wrong else None
            )
            return Choice(chosen, rivals=[], wanted=wanted, cell=cell)

        alternatives = [
            Alternative(category, _read_probability(outputs, index))
            for index, category in enumerate(self.target_column.categories)
        ]
        chosen = alternatives[self.class_index]
        wanted = alternatives[self.target_column.classify(self.row.targets)[0]] if is_wrong else None
        rivals = [alternative for alternative in alternatives if alternative not in (chosen, wanted)]
        rivals.sort(key=lambda rival: -rival.value)
        return Choice(chosen, rivals[:MAX_RIVALS], wanted, cell)

    def _read_predicted_number(self, outputs: np.ndarray) -> float:
        """Return a regression's answer in the target's own units, undoing the standardisation."""
        return float(outputs[0, self.output_index] * self.target_column.scale + self.target_column.mean)

    def ablate(self, features: slice | None = None, neurons: Sequence[NeuronKey] = ()) -> float:
        """Return the answer's value with one column's features made typical, or with some neurons giving 0."""

        def silence_neurons(site: str, dense: Operation, *arguments: Any) -> tuple[Array, Backward]:
            y, backward = dense(*arguments)
            is_kept = [NeuronKey(site, position) not in neurons for position in range(y.shape[1])]
            return y * is_kept, backward

        inputs = self.row.inputs.copy()
        if features is not None:
            inputs[0, features] = self._encode_typical_row()[features]
        outputs, _ = self.predictor.mlp(inputs, Run(_hook(self.ops, "dense", silence_neurons)))
        if self.is_regression:
            return self._read_predicted_number(outputs)
        return _read_probability(outputs, self.class_index)

    def attribute(self) -> tuple[list[Attribution], list[Attribution]]:
        """Return the attributions to the columns and to the hidden neurons.

        Each is a first-order estimate of an ablation's effect: a number's gradient, times its distance from the value
        that ablation would give it.
        """
        mlp = self.predictor.mlp
        neurons: list[Attribution] = []

        def watch_gradients(site: str, dense: Operation, *arguments: Any) -> tuple[Array, Backward]:
            """Run a dense layer, and rate its neurons when the backward pass reaches them."""
            y, backward = dense(*arguments)

            def watched_backward(dy: Array, *dparameters: Array) -> Any:
                is_hidden_layer = not site.startswith(mlp.last)  # `mlp.last` names the output layer.
                # A user's model may turn the one row into several, and a neuron then has no single value to rate.
                has_one_row = len(y) == 1
                has_cells = site in self._explanation.trace  # Each attribution has to name a cell.
                if is_hidden_layer and has_one_row and has_cells:
                    neurons.extend(_attribute_to_neurons(site, (y * dy)[0]))
                return backward(dy, *dparameters)

            return y, watched_backward

        run = Run(_hook(self.ops, "dense", watch_gradients), gradients=np.zeros_like(mlp.parameters.flat))
        outputs, backward = mlp(self.row.inputs, run)
        dinputs = backward(self._differentiate_value(outputs))
        estimates = (dinputs * (self.row.inputs - self._encode_typical_row()))[0]
        return self._attribute_to_columns(estimates), neurons

    def _differentiate_value(self, outputs: np.ndarray) -> np.ndarray:
        """Return the gradient of the answer's value with respect to the outputs."""
        gradient = np.zeros_like(outputs)
        if self.is_regression:
            gradient[0, self.output_index] = self.target_column.scale
        # The first of two classes has the probability 1 − ŷ.
        elif outputs.shape[1] == 1 and self.class_index == 0:
            gradient[0, self.output_index] = -1
        else:
            gradient[0, self.output_index] = 1
        return gradient

    def _attribute_to_columns(self, feature_estimates: np.ndarray) -> list[Attribution]:
        """Add up the estimates of each column's features. The feature with the largest gives the column its cell."""
        attributions = []
        start = 0
        for column, typed_value in zip(self.predictor.inputs, self.input_values, strict=True):
            features = slice(start, start + len(column.names))
            estimates = feature_estimates[features]
            cell = f"inputs[0,{start + np.abs(estimates).argmax()}]"
            attributions.append(
                Attribution(f"{column.name} = {typed_value}", float(estimates.sum()), cell, key=features)
            )
            start = features.stop
        return attributions

    def _encode_typical_row(self) -> np.ndarray:
        return np.concatenate([_encode_typical_value(column) for column in self.predictor.inputs])

    def contrast_batches(self) -> Contrast:
        """Return the two batches whose difference in loss measures how much the model likes its answer.

        The first has the model's own answer as its target. The second has the right answer, if that is known and
        differs. Otherwise a class needs no second batch, and a regression's answer is compared with the targets' mean.
        """
        if self.is_wrong:
            return self.row_with_own_answer, self.row
        if self.target_column.categories:
            return self.row_with_own_answer, None
        # The first batch alone would have no gradient, since its squared error is 0. A standardised mean is 0.
        row_with_mean = replace(self.row_with_own_answer, targets=0 * self.row_with_own_answer.targets)
        return self.row_with_own_answer, row_with_mean

    def load_examples(self, data: TableLike) -> "RowExamples":
        """Read the training table again. `data` says where it is, if it has moved."""
        return RowExamples(self, admit_predictor(self.predictor, data))

    def explain(self, language: Language) -> RowExplanation:
        return explain_row(
            self.predictor, self.input_values, self._explained_target, lr=None, cells=(), language=language
        )

    def explain_arguments(self) -> list[str]:
        """Return the arguments with which `whygrad explain` shows this row."""
        return [self.question, "--target", ",".join(self._explained_target)]


class RowExamples(Examples):
    """These are the training rows of a case's model, which `insight.why` ranks by influence and fine-tunes on.

    They come from `patient`: the model with its data, as `whygrad doctor` sees it. That also finds mislabelled rows.
    """

    unit = in_context("unit of examples", "training rows")
    learning_rate = 0.005  # of the fine-tuning that `--fix` does
    replay_size = 128  # the number of random training rows in each fine-tuning batch, against forgetting

    def __init__(self, case: RowCase, patient: TablePatient) -> None:
        self.case = case
        self.patient = patient
        self.dataset = patient.dataset
        self.rows = self.dataset.training
        self.count = self.rows.size
        self.scored_rows = self.dataset.holdout if self.dataset.holdout.size else self.rows
        self.metric = _name_metric(self.dataset)
        source = self.dataset.table.source
        self.files = [Path(source)] if source else []

    def shortlist(self, inputs: Sequence[Attribution]) -> np.ndarray:
        """Return every row, since a table's model is small enough to try them all."""
        return np.arange(self.count)

    def losses(self, model: Model, indices: np.ndarray) -> np.ndarray:
        """Return each row's loss. The model returns only their mean, so a hook on `mean` captures its input."""
        caught: list[Array] = []

        def catch_losses(site: str, mean: Operation, losses: Array, total: int) -> tuple[Array, Backward]:
            caught.append(losses)
            return mean(losses, total)

        model.loss(self.rows.take(indices), Run(_hook(self.case.ops, "mean", catch_losses)))
        return caught[-1]  # The mean of the losses is the forward pass's last operation.

    def describe(self, index: int) -> dict[str, Any]:
        return self.dataset.describe_row(self.dataset.lines[index])

    def split_by_effect(self, ranked: np.ndarray, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the harmful rows, which teach the answer and look mislabelled, and the helpful rows, which oppose it.

        `ranked` holds the rows' indices, the most influential first, and `influence` holds their scores in that order.
        A positive score means that the row teaches the model's answer.
        """
        is_doubtful = self._flag_doubtful_rows()
        least_influence = max(0, influence[0]) / 10  # a tenth of the greatest
        supporting = ranked[influence > least_influence][:MAX_HARMFUL_ROWS]
        opposing = ranked[influence < 0][-MAX_HELPFUL_ROWS:]  # The most negative come last.
        return supporting[is_doubtful[supporting]], opposing[~is_doubtful[opposing]]

    def _flag_doubtful_rows(self) -> np.ndarray:
        """Return, for each row, whether the rest of the table contradicts it, or the user's right answer does.

        For the second test, let d be the distance from the case to the nearest row that has the right answer. Any row
        nearer than d / 2 is very like the case and yet has another label, so it is doubtful.
        """
        case = self.case
        suspect_lines = [row["line"] for row in self.patient.suspect_examples()]
        is_doubtful = np.isin(self.dataset.lines, suspect_lines)
        right_answer = case.choice.wanted
        if right_answer and case.target_column.categories:
            distances = np.linalg.norm(self.rows.inputs - case.row.inputs, axis=1)
            labels = np.array(format_answers(case.target_column, self.rows.targets))
            # If no row has the right answer, this is infinite, and every row is doubtful.
            distance_to_right_answer = distances[labels == right_answer.name].min(initial=np.inf)
            is_doubtful |= distances < distance_to_right_answer / 2
        return is_doubtful

    def describe_error(self, harmful: np.ndarray) -> list[Message]:
        if not len(harmful):
            return []
        sentence = Message(
            "{count} of the rows to blame are at odds with the rest of the table, or with the right answer.",
            count=len(harmful),
        )
        return [sentence]

    def make_batch(self, indices: np.ndarray, corrections: int) -> RowBatch:
        """Return a batch of these training rows, and `corrections` copies of the case's row with its right answer."""
        rows = self.rows.take(indices)
        copies = self.case.row.take(np.zeros(corrections, int))
        return RowBatch(np.vstack([rows.inputs, copies.inputs]), np.vstack([rows.targets, copies.targets]))

    def evaluate(self, model: Model, harmful: np.ndarray) -> Outcome:
        """Measure a model, before or after the fix: on the case, on the rows near it, and by its overall score."""
        predictor = self._make_predictor(model)
        outputs = predictor.forward(self.case.row.inputs)
        answer = format_answers(self.case.target_column, outputs)[0]
        score = self.dataset.score(predictor.forward(self.scored_rows.inputs), self.scored_rows)
        return Outcome(answer, self._is_fixed(answer, outputs), self._flag_similar_errors(predictor), score)

    def _is_fixed(self, answer: str, outputs: np.ndarray) -> bool:
        """Return whether a new answer is the right class, or halves a regression's error.

        If the case has no right answer that differs from the model's, any change of answer counts.
        """
        case = self.case
        right_answer = case.choice.wanted
        if right_answer is None:
            return answer != case.answer
        if case.target_column.categories:
            return answer == right_answer.name
        error_before = np.abs(case.row_with_own_answer.targets - case.row.targets).max()
        error_now = np.abs(outputs - case.row.targets).max()
        return bool(error_now < error_before / 2)

    def _flag_similar_errors(self, predictor: Predictor) -> list[bool]:
        """Return, for each nearby training row, whether it wrongly gets the same answer as the case did.

        Rows for which that answer is right are left out.
        """
        case = self.case
        if not case.target_column.categories:
            return []
        squared_distances = ((self.rows.inputs - case.row.inputs) ** 2).sum(axis=1)
        neighbours = self.rows.take(np.argsort(squared_distances)[:NEIGHBOUR_COUNT])
        labels = format_answers(case.target_column, neighbours.targets)
        answers = format_answers(case.target_column, predictor.forward(neighbours.inputs))
        return [
            answer == case.answer
            for label, answer in zip(labels, answers, strict=True)
            if label != case.answer
        ]

    def save(self, model: Model, folder: Path) -> None:
        predictor = self._make_predictor(model)
        predictor.result = predictor.result | evaluate_predictor(predictor, self.dataset)
        predictor.save(folder)

    def _make_predictor(self, model: Model) -> Predictor:
        """Return a copy of the case's predictor that uses this model, such as the fine-tuned one."""
        return replace(self.case.predictor, mlp=cast(RowModel, model))


def _hook(ops: Operations, name: str, hook: Hook) -> Operations:
    """Return the operations, with the named one going through the hook."""
    return cast(Operations, HookedOps(ops, {name: hook}))


def _read_probability(outputs: np.ndarray, class_index: int) -> float:
    """Return a class's probability from one row of outputs. A lone output is that of the second of two classes."""
    if outputs.shape[1] > 1:
        return float(outputs[0, class_index])
    return float(outputs[0, 0] if class_index == 1 else 1 - outputs[0, 0])


def _encode_typical_value(column: Column) -> list[float]:
    """Return the features of a numeric column's median, or of an even mix of a column's categories."""
    if column.form == "number":
        return [(column.fill - column.mean) / column.scale]
    return [1 / len(column.categories)] * len(column.names)


def _attribute_to_neurons(layer: str, estimates: np.ndarray) -> list[Attribution]:
    attributions = []
    for position, estimate in enumerate(estimates.tolist()):
        name = Message("neuron {number} of {layer}", number=position + 1, layer=layer)
        attributions.append(Attribution(name, estimate, f"{layer}[0,{position}]", NeuronKey(layer, position)))
    return attributions


def _name_metric(dataset: Dataset) -> Message:
    """Return the name of the score that shows whether a fix did harm: on the holdout, if there is one."""
    if dataset.holdout.size:
        if dataset.has_classes:
            return Message("accuracy on the holdout")
        return Message("R² on the holdout")
    if dataset.has_classes:
        return Message("accuracy on the training rows")
    return Message("R² on the training rows")
