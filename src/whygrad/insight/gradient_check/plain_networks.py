"""This module checks by finite differences the derivatives of a *plain* network, for `whygrad.check_gradient`.

A plain network is the beginner's `Neuron`, `Layer` or `Network` of `neuron.py`, or a learner's own version. These work
on lists of floats, and their `backward(gradient, learning_rate)` updates the weights at once. So each is wrapped as an
*operation* (a function that returns its output and a `backward`), whose parameters' gradients are read from how far
they stepped.
"""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.insight.gradient_check.finite_differences import CheckResult
from whygrad.insight.gradient_check.operations import check_operation
from whygrad.insight.gradient_check.verdicts import PlacedResult
from whygrad.messages import Message

LEARNING_RATE = 0.5  # A large step exposes a `backward` that reads weights after it has updated them.


def is_plain_network(subject: object) -> bool:
    """Return whether an object is shaped like a `Neuron`, a `Layer` or a `Network`."""
    if isinstance(subject, type):
        return False
    has_parts = any(hasattr(subject, name) for name in ("layers", "neurons", "weights"))
    return has_parts and hasattr(subject, "forward") and hasattr(subject, "backward")


def check_plain_network(network: Any, inputs: list[float]) -> Iterator[PlacedResult]:
    """Check the layers from last to first (each neuron alone, then the whole layer), and finally the network."""
    network = copy.deepcopy(network)
    network.forward(list(inputs))  # If the inputs do not fit, let the network raise its own error now.
    layers = _layers_of(network)
    layer_inputs = [list(inputs)]
    for layer in layers[:-1]:
        layer_inputs.append(list(layer.forward(layer_inputs[-1])))

    for index, layer in reversed(list(enumerate(layers))):
        layer_name = Message("layer {number} (`layer.{index}`)", number=index + 1, index=index)
        for number, neuron in enumerate(getattr(layer, "neurons", ()), 1):
            place = Message(
                "{layer}, neuron {number} ({kind})",
                layer=layer_name,
                number=number,
                kind=type(neuron).__name__,
            )
            yield PlacedResult(place, _check_part(neuron, layer_inputs[index]))
        if layer is not network:  # A lone layer or neuron is checked as a whole after the loop.
            place = Message("{layer} as a whole ({kind})", layer=layer_name, kind=type(layer).__name__)
            yield PlacedResult(place, _check_part(layer, layer_inputs[index]))
    yield PlacedResult(type(network).__name__, _check_part(network, layer_inputs[0]))


def _layers_of(part: Any) -> list[Any]:
    """Return a network's layers. A lone layer or neuron is its own only layer."""
    return list(getattr(part, "layers", [part]))


def _check_part(part: Any, inputs: list[float]) -> CheckResult:
    """Check a neuron, a layer or a network as one operation of its inputs, all its weights and all its biases."""
    part = copy.deepcopy(part)
    neurons: list[Any] = []
    for layer in _layers_of(part):
        neurons += getattr(layer, "neurons", [layer])

    def operation(inputs: Array, weights: Array, bias: Array) -> tuple[Array, Backward]:
        """Run the part with these parameters. A check's messages call the three arrays by these names."""
        _write_parameters(neurons, weights, bias)
        outputs = np.array(part.forward(inputs.tolist()), float)

        def backward(dy: Array, dweights: Array, dbias: Array) -> Array:
            dinputs = part.backward(dy.tolist(), LEARNING_RATE)
            new_weights, new_bias = _read_parameters(neurons)
            dweights += (weights - new_weights) / LEARNING_RATE
            dbias += (bias - new_bias) / LEARNING_RATE
            return None if dinputs is None else np.array(dinputs, float)

        return outputs, backward

    # A whole network has nothing before it to hand a gradient to, so its inputs (operand 0) may go without one.
    data_operands = [0] if hasattr(part, "layers") else []
    return check_operation(operation, [np.array(inputs, float), *_read_parameters(neurons)], data_operands)


def _read_parameters(neurons: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return the neurons' weights, end to end in one vector, and their biases."""
    weights = [weight for neuron in neurons for weight in neuron.weights]
    biases = [neuron.bias for neuron in neurons]
    return np.array(weights, float), np.array(biases, float)


def _write_parameters(neurons: list[Any], weights: np.ndarray, biases: np.ndarray) -> None:
    """Undo `_read_parameters`. Each neuron keeps its own type of weights, a list or an array."""
    start = 0
    for neuron, bias in zip(neurons, biases.tolist(), strict=True):
        own_weights = weights[start : start + len(neuron.weights)]
        start += len(own_weights)
        neuron.weights = (
            own_weights.copy() if isinstance(neuron.weights, np.ndarray) else own_weights.tolist()
        )
        neuron.bias = bias
