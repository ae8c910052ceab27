"""This module holds the simplest layers: dense layers, norms and embeddings.

A layer is an operation together with the parameters that it learns. Making one adds those to the model's
`Parameters`. Calling it returns its output and a function `backward`, which takes ∂loss/∂output, adds the
parameters' gradients into the `Run`, and returns ∂loss/∂input.

A `Run` is the context of one pass. `run.ops` supplies the operations, and `ops.at(name, axes)` only names a step for a
*trace*, the record of a pass that `whygrad explain` shows. A batch is *packed*: its T tokens lie in one array with no
padding, and `Sentences` gives each one's position.
"""

from collections.abc import Callable, Sequence

from whygrad.core.arrays import Array, Backward
from whygrad.core.initialisers import Initialiser, ones, xavier, zeros
from whygrad.core.operation import Operations
from whygrad.core.parameters import Parameter, Parameters
from whygrad.core.run import Noise, Run
from whygrad.core.sentences import Sentences
from whygrad.ops.norm import EPSILON


class Dense:
    """y = f(x Wᵀ + b): a layer of neurons that all see the same inputs.

    `weights` and `biases` are initialisers, and `biases=None` gives a bias that stays zero. `hidden` marks the weights
    as lying between two hidden layers, which is the only kind of matrix that the Muon optimiser trains.
    """

    def __init__(
        self,
        parameters: Parameters,
        name: str,
        inputs: int,
        neurons: int,
        activation: str = "linear",
        weights: Initialiser = xavier,
        biases: Initialiser | None = zeros,
        hidden: bool = True,
    ) -> None:
        self.name = name
        self.activation = activation
        self.weight = parameters.add(f"{name}.weight", (neurons, inputs), weights, hidden)
        if biases:
            self.bias = parameters.add(f"{name}.bias", (neurons,), biases)
        else:
            self.bias = parameters.absent(f"{name}.bias", neurons)

    def __call__(self, x: Array, run: Run) -> tuple[Array, Backward]:
        ops = run.ops.at(self.name)
        # `ops.weights` gives a parameter in the form that the back end's matrix products take.
        y, dense_backward = ops.dense(x, ops.weights(self.weight), ops.weights(self.bias), self.activation)

        def backward(dy: Array) -> Array:
            return dense_backward(dy, run.gradient(self.weight), run.gradient(self.bias))

        return y, backward


class LayerNorm:
    """A layer norm, or the other norm that `operation` names.

    `learned` is how many parameters that norm has: a gain and a bias (2), a gain (1), or none (0).
    """

    def __init__(
        self,
        parameters: Parameters,
        name: str,
        width: int,
        operation: str = "layer_norm",
        learned: int = 2,
        epsilon: float = EPSILON,
    ) -> None:
        self.name = name
        self.operation = operation
        # The epsilon is passed only if it is not the default, because a user's norm need not take one.
        self.extra_arguments = () if epsilon == EPSILON else (epsilon,)
        self.learned: list[Parameter] = []  # the parameters themselves, which the argument only counts
        if learned >= 1:
            self.learned.append(parameters.add(f"{name}.gain", (width,), ones))
        if learned >= 2:
            self.learned.append(parameters.add(f"{name}.bias", (width,), zeros))

    def __call__(self, x: Array, run: Run) -> tuple[Array, Backward]:
        norm = getattr(run.ops.at(self.name), self.operation)
        values = [parameter.value for parameter in self.learned]
        y, norm_backward = norm(x, *values, *self.extra_arguments)

        def backward(dy: Array) -> Array:
            return norm_backward(dy, *map(run.gradient, self.learned))

        return y, backward


class Embedding:
    """A translator's input: each token's learned vector times √D, with dropout, plus the sinusoids of its position.

    `layout` orders the sines and cosines: "alternating" or "halves". "none" leaves them out, for a model whose
    attention handles positions.
    """

    def __init__(self, name: str, table: Parameter, layout: str) -> None:
        self.name = name
        self.table = table
        self.layout = layout

    def __call__(self, ids: Array, sentences: Sentences, run: Run) -> tuple[Array, Backward]:
        """Turn the packed ids, [T], into vectors, [T, D]."""
        ops = run.ops.at(self.name)
        noise = run.noise(self.name, sentences.first_row)  # the dropout rate, and what decides its mask
        tokens, embed_backward = ops.at("embedding", axes=(self.name,)).embed(ids, self.table.value)
        if self.layout == "none":
            y, input_backward = _dropout(ops, tokens, noise)
        else:
            y, input_backward = self._add_positions(ops, tokens, sentences, noise)

        def backward(dy: Array) -> None:
            embed_backward(input_backward(dy), run.gradient(self.table))

        return y, backward

    def _add_positions(
        self, ops: Operations, tokens: Array, sentences: Sentences, noise: Noise
    ) -> tuple[Array, Backward]:
        """Return positions + dropout(tokens)."""
        table = self.table.value
        positions, positions_backward = ops.at("positions", axes=(self.name,)).sinusoids(
            sentences.positions, table.shape[1], self.layout, table.dtype
        )
        # `residual(a, b, noise)` is a + dropout(b), which is just what is needed here.
        y, sum_backward = ops.at("input").residual(positions, tokens, noise)

        def backward(dy: Array) -> Array:
            dpositions, dtokens = sum_backward(dy)
            positions_backward(dpositions)  # Nothing is learned there, but a trace shows this gradient.
            return dtokens

        return y, backward


class TextEmbedding:
    """A language model's input: each token's learned vector, plus its position's if there is a `position_table`."""

    def __init__(self, name: str, table: Parameter, position_table: Parameter | None) -> None:
        self.name = name
        self.table = table
        self.position_table = position_table

    def __call__(self, ids: Array, text: Sentences, run: Run) -> tuple[Array, Backward]:
        """Turn the packed ids, [T], into vectors, [T, D]."""
        ops = run.ops.at(self.name)
        axes = (self.name,)
        x, tokens_backward = ops.at("embedding", axes).look_up(ids, self.table.value)  # [T, D]
        if self.position_table:
            positions, positions_backward = ops.at("positions", axes).look_up(
                text.positions, self.position_table.value
            )
            x, sum_backward = ops.at("input").add(x, positions)
        y, dropout_backward = _dropout(ops, x, run.noise(self.name, text.first_row))

        def backward(dy: Array) -> None:
            dx = dropout_backward(dy)
            if self.position_table:
                dx, dpositions = sum_backward(dx)
                positions_backward(dpositions, run.gradient(self.position_table))
            tokens_backward(dx, run.gradient(self.table))

        return y, backward


def _dropout(ops: Operations, x: Array, noise: Noise) -> tuple[Array, Backward]:
    """Apply dropout. At a rate of 0 no operation is called, so that a trace shows no such step."""
    if not noise.rate:
        return x, lambda dy: dy
    return ops.at("dropout").dropout(x, noise)


def unchanged(x: Array, run: Run) -> tuple[Array, Backward]:
    """Pass x through as it is. This stands where an architecture leaves a layer out."""
    return x, lambda dy: dy


def in_turn(
    steps: Sequence[Callable[..., tuple[Array, Backward]]], x: Array, run: Run
) -> tuple[Array, Backward]:
    """Call layers in a chain: x goes forward through them, and its gradient comes back."""
    backwards = []
    for layer in steps:
        x, layer_backward = layer(x, run)
        backwards.append(layer_backward)

    def backward(dx: Array) -> Array:
        for layer_backward in reversed(backwards):
            dx = layer_backward(dx)
        return dx

    return x, backward
