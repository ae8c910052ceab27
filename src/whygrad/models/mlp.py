"""This module holds the models of tabular data: the multi-layer perceptron (MLP), and a wrapper for a user's class.

Both give a row of scores (logits) for each row of the table. `RowModel` adds the output's activation and the loss.

Each forward method returns its output and a function `backward`, from ∂loss/∂output to ∂loss/∂input. `run` is the
context of one pass, with the operations and the gradients' buffer. `run.ops.at(name)` only names a step for a *trace*,
the record of a pass that `whygrad explain` shows.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whygrad.core.arrays import Array, Backward, check_shape
from whygrad.core.initialisers import Initialiser, xavier, zeros
from whygrad.core.parameters import Parameters
from whygrad.core.run import Run
from whygrad.layers.basic import Dense, in_turn, unchanged
from whygrad.models.captions import caption_layers, caption_table_model, caption_user_model
from whygrad.models.user_class import build_user_class, check_scores


@dataclass(frozen=True)
class RowBatch:
    """Some rows of a table, as numbers."""

    inputs: np.ndarray  # [T, D]
    targets: np.ndarray  # [T, N] the outputs wanted; under a softmax, 1 for the right class and 0 elsewhere

    @property
    def size(self) -> int:
        return len(self.inputs)

    def take(self, rows: Array) -> "RowBatch":
        """Return the batch of just these rows."""
        return RowBatch(self.inputs[rows], self.targets[rows])

    def split(self, count: int) -> list["RowBatch"]:
        """Divide the rows into at most `count` shares of about equal size."""
        shares = np.array_split(np.arange(self.size), min(count, self.size))
        return [self.take(rows) for rows in shares]


class RowModel(ABC):
    """A model of a table: a subclass gives each row's scores, and this adds the output's activation and the loss.

    Call `parameters.initialise` or `parameters.load` before using it.
    """

    widths: tuple[int, ...]  # from the inputs to the outputs
    activations: tuple[str, ...]  # the last is the output's
    last: str  # the name of the last layer, under which a trace lists the outputs

    def __init__(self, loss: str) -> None:
        self.loss_name = loss  # "squared" or "cross-entropy"
        self.parameters = Parameters()
        caption_table_model(self.parameters)

    @abstractmethod
    def scores(self, x: Array, run: Run) -> tuple[Array, Backward]:
        """Return the last layer's z for each row: its output before the activation."""

    def activate(self, z: Array, run: Run) -> tuple[Array, Backward]:
        """Apply the output's activation."""
        activation = self.activations[-1].replace("-", "_")  # The setting leaky-relu names `leaky_relu`.
        if activation == "linear":
            return unchanged(z, run)
        return getattr(run.ops.at(self.last), activation)(z)

    def __call__(self, x: Array, run: Run) -> tuple[Array, Backward]:
        return in_turn([self.scores, self.activate], x, run)

    def loss(self, batch: RowBatch, run: Run) -> tuple[Array, Backward]:
        """Return the mean loss of the batch's rows."""
        if self.loss_name == "squared":
            y, layers_backward = self(batch.inputs, run)  # the outputs, after the last activation
        else:  # A cross-entropy operation applies the last sigmoid or softmax itself.
            y, layers_backward = self.scores(batch.inputs, run)
        check_shape("targets", batch.targets, y.shape)
        losses, losses_backward = self._row_losses(y, batch.targets, run)  # [T]
        loss, mean_backward = run.ops.at("loss").mean(losses, run.total)

        def backward(dloss: float) -> Array:
            return layers_backward(losses_backward(mean_backward(dloss)))

        return loss, backward

    def _row_losses(self, y: Array, targets: Array, run: Run) -> tuple[Array, Backward]:
        """Apply the loss that suits the output. `y` is the outputs for squared error, and otherwise the scores."""
        ops = run.ops.at("losses")
        if self.loss_name == "squared":
            return ops.squared_error(y, targets)
        if self.activations[-1] == "softmax":
            smoothing = 0.0  # no label smoothing
            return ops.cross_entropy(y, targets.argmax(1), smoothing)
        return ops.binary_cross_entropy(y, targets)


class MLP(RowModel):
    """Dense layers in a chain. `widths` starts with the inputs, so it has one more entry than `activations`.

    `weights` and `biases` are initialisers.
    """

    def __init__(
        self,
        widths: Sequence[int],
        activations: Sequence[str],
        loss: str = "squared",
        weights: Initialiser = xavier,
        biases: Initialiser = zeros,
    ) -> None:
        super().__init__(loss)
        self.widths = tuple(widths)
        self.activations = tuple(activations)
        self.layers: list[Dense] = []
        for inputs, neurons, activation in zip(widths[:-1], widths[1:], activations, strict=True):
            name = f"layer.{len(self.layers)}"
            # `hidden` would mark the weights for the Muon optimiser. Without it, even a Muon run gives them to AdamW.
            layer = Dense(self.parameters, name, inputs, neurons, activation, weights, biases, hidden=False)
            self.layers.append(layer)
            self.last = name
        caption_layers(self.parameters, len(self.layers))

    def scores(self, x: Array, run: Run) -> tuple[Array, Backward]:
        """Run the layers, but leave out the last one's activation."""
        *hidden_layers, last_layer = self.layers
        weight = last_layer.weight
        bias = last_layer.bias
        x, hidden_backward = in_turn(hidden_layers, x, run)
        # Give z the name that it would have in a trace if the whole layer were called.
        name = last_layer.name if last_layer.activation == "linear" else f"{last_layer.name}.z"
        z, dense_backward = run.ops.at(name).dense(x, weight.value, bias.value, "linear")

        def backward(dz: Array) -> Array:
            dx = dense_backward(dz, run.gradient(weight), run.gradient(bias))
            return hidden_backward(dx)

        return z, backward


class UserModel(RowModel):
    """A user's class in the place of the layers: `model_class(parameters, inputs, outputs)`, called with `x, run`."""

    last = "outputs"

    def __init__(
        self, model_class: type, widths: Sequence[int], activations: Sequence[str], loss: str
    ) -> None:
        super().__init__(loss)
        input_width = widths[0]
        output_width = widths[-1]
        self.widths = (input_width, output_width)
        self.activations = (activations[-1],)
        caption_user_model(self.parameters)
        sizes = {"inputs": input_width, "outputs": output_width}
        self.body = build_user_class(model_class, self.parameters, sizes, call_arguments="x, run")

    def scores(self, x: Array, run: Run) -> tuple[Array, Backward]:
        result = self.body(x, run)
        return check_scores(self.body, result, expected_shape=(len(x), self.widths[-1]), input_name="x")
