"""This module defines a neuron, a layer and a network on plain floats, with backpropagation written out.

It is for learners, and needs no NumPy. The rest of whygrad does the same with matrices.
"""

import math
from collections.abc import Callable, Sequence

from whygrad.errors import InputError
from whygrad.messages import LIST_COMMA, Message, join

WEIGHTS_SHOWN = 8  # A printed neuron shows at most this number of its weights.


def _sigmoid(z: float) -> float:
    """Return 1 / (1 + e⁻ᶻ). Below zero, use the equal eᶻ / (1 + eᶻ), because e⁻ᶻ could overflow there."""
    small = math.exp(-abs(z))
    return (1 if z >= 0 else small) / (1 + small)


# Each activation f(z), and its derivative f′(z).
ACTIVATIONS: dict[str, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "relu": (lambda z: 0.0 if z <= 0 else z, lambda z: 1.0 if z > 0 else 0.0),
    "leaky-relu": (lambda z: z if z > 0 else 0.01 * z, lambda z: 1.0 if z > 0 else 0.01),
    "sigmoid": (_sigmoid, lambda z: _sigmoid(z) * (1 - _sigmoid(z))),
    "tanh": (math.tanh, lambda z: 1 - math.tanh(z) ** 2),
    "linear": (lambda z: z, lambda z: 1.0),
}


class _Drawn:
    """A subclass of this class is shown as a picture in Jupyter."""

    def _repr_html_(self) -> str:
        """Draw the picture. The drawing code is imported only now, so that the rest of this file needs no NumPy."""
        from whygrad.insight.render.model_card import draw_plain_network_card

        return draw_plain_network_card(self)


class Neuron(_Drawn):
    """z = Σ wᵢxᵢ + b, and output = f(z). It remembers its last `inputs`, `z` and `output`."""

    def __init__(self, weights: Sequence[float], bias: float, activation: str = "relu") -> None:
        if activation not in ACTIVATIONS:
            raise InputError(
                Message(
                    "There is no activation {activation!r}. Choose from {choices}.",
                    activation=activation,
                    choices=join(ACTIVATIONS, LIST_COMMA),
                )
            )
        self.weights = list(weights)
        self.bias = bias
        self.activation = activation
        self.inputs: list[float] = []
        self.z = 0.0
        self.output = 0.0

    def __repr__(self) -> str:
        weights = ", ".join(f"{w:.4g}" for w in self.weights[:WEIGHTS_SHOWN])
        if len(self.weights) > WEIGHTS_SHOWN:
            weights += ", …"
        return f"{type(self).__name__}([{weights}], {self.bias:.4g}, {self.activation!r})"

    @property
    def haty(self) -> float:
        """The last output, under the name that textbooks give it: ŷ, or "y hat"."""
        return self.output

    def forward(self, inputs: Sequence[float]) -> float:
        """Return the output for these inputs, and remember the inputs and z for `backward`."""
        if len(inputs) != len(self.weights):
            raise InputError(
                Message(
                    "A neuron with {weights} weights was given {inputs} inputs.",
                    weights=len(self.weights),
                    inputs=len(inputs),
                )
            )
        f, _ = ACTIVATIONS[self.activation]
        self.inputs = list(inputs)
        self.z = sum(w * x for w, x in zip(self.weights, inputs, strict=True)) + self.bias
        self.output = f(self.z)
        return self.output

    def backward(self, output_gradient: float, learning_rate: float) -> list[float]:
        """Take one step of gradient descent, and return ∂loss/∂inputs.

        `output_gradient` is ∂loss/∂output, such as 2 (ŷ − y), and never the label y.
        """
        if len(self.inputs) != len(self.weights):  # `inputs` is empty until `forward` has been called.
            raise InputError(Message("Call forward before backward: the slopes depend on the inputs."))
        _, derivative = ACTIVATIONS[self.activation]
        dz = output_gradient * derivative(self.z)
        input_gradients = [dz * w for w in self.weights]  # ∂z/∂xᵢ = wᵢ, before the step changes it
        for i, x in enumerate(self.inputs):
            self.weights[i] -= learning_rate * dz * x  # ∂z/∂wᵢ = xᵢ
        self.bias -= learning_rate * dz  # ∂z/∂b = 1
        return input_gradients


class Layer(_Drawn):
    """Neurons that all see the same inputs."""

    def __init__(self, neurons: Sequence[Neuron]) -> None:
        self.neurons = list(neurons)
        if len(set(map(id, self.neurons))) < len(self.neurons):
            raise InputError(
                Message("This layer holds one neuron twice, as [neuron] * 2 does. Make each one anew.")
            )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of width {len(self.neurons)}>"

    def forward(self, inputs: Sequence[float]) -> list[float]:
        return [neuron.forward(inputs) for neuron in self.neurons]

    def backward(self, output_gradient: Sequence[float], learning_rate: float) -> list[float]:
        """Let each neuron learn, and return ∂loss/∂inputs.

        Every input fed every neuron, so its gradient is the sum of what they all send back.
        """
        if len(output_gradient) != len(self.neurons):
            raise InputError(
                Message(
                    "A layer of {neurons} neurons was given {gradients} gradients.",
                    neurons=len(self.neurons),
                    gradients=len(output_gradient),
                )
            )
        from_each_neuron = [
            neuron.backward(dy, learning_rate)
            for neuron, dy in zip(self.neurons, output_gradient, strict=True)
        ]
        return [sum(paths) for paths in zip(*from_each_neuron, strict=True)]


class Network(_Drawn):
    """Layers in a chain: values go forward through it, and gradients come back."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = list(layers)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of widths {[len(layer.neurons) for layer in self.layers]}>"

    def forward(self, inputs: Sequence[float]) -> list[float]:
        values = list(inputs)
        for index, layer in enumerate(self.layers):
            try:
                values = layer.forward(values)
            except InputError as error:
                raise InputError(
                    Message(
                        "In layer {number} (`layers[{index}]`): {problem}",
                        number=index + 1,
                        index=index,
                        problem=error.message,
                    )
                ) from None
        return values

    def backward(self, output_gradient: Sequence[float], learning_rate: float) -> list[float]:
        gradient = list(output_gradient)
        for layer in reversed(self.layers):
            gradient = layer.backward(gradient, learning_rate)
        return gradient
