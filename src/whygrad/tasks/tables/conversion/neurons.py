"""This module reads the layers out of a network of plain neurons, and turns an `MLP` back into such a network.

A plain network is one of `whygrad.neuron`, or a learner's own classes of the same shape: a network has `layers`, a
layer has `neurons`, a neuron has `weights` and a `bias`, and each has a `forward` that takes one row. A lone layer or
neuron counts as a network too. These objects can be of any class, so they are typed as `Any`.
"""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from whygrad.errors import InputError
from whygrad.layers import Dense
from whygrad.messages import LIST_COMMA, Message, bilingual, join
from whygrad.models.mlp import MLP, RowModel
from whygrad.neuron import ACTIVATIONS, Layer, Network, Neuron
from whygrad.tasks.tables.conversion.activations import (
    describe_unknown_activation,
    identify_activation,
    make_test_inputs,
)
from whygrad.tasks.tables.conversion.layers import (
    DenseArrays,
    Forward,
    assemble_mlp,
    check_same_outputs,
)
from whygrad.tasks.tables.wording import mention_layer


def read_plain_network(network: Any) -> tuple[list[DenseArrays], Forward]:
    """Return the network's layers as arrays, and a copy's forward pass, against which the conversion is checked."""
    _check_is_network(network)
    network = copy.deepcopy(network)
    plain_layers = getattr(network, "layers", [network])  # A lone layer or neuron is its own only layer.
    layers = [_read_layer(layer, mention_layer(index)) for index, layer in enumerate(plain_layers)]
    if not layers:
        raise InputError(Message("A network needs a layer, and each layer needs a neuron."))
    output_count = len(layers[-1].bias)
    return layers, partial(_run_row_by_row, network, output_count)


def _check_is_network(network: Any) -> None:
    if isinstance(network, type):
        raise InputError(
            Message("{name} is a class. Give a network that is made from it.", name=network.__name__)
        )
    has_parts = any(hasattr(network, name) for name in ("layers", "neurons", "weights"))
    if not (has_parts and hasattr(network, "forward")):
        raise InputError(
            Message(
                "This {name} is not a network. Give one that has `forward`, and `layers` of `neurons` with "
                "`weights` and a `bias`; or a torch.nn.Sequential.",
                name=type(network).__name__,
            )
        )


def _list_neurons(layer: Any) -> list[Any]:
    return list(getattr(layer, "neurons", [layer]))


def _read_layer(layer: Any, layer_name: Message) -> DenseArrays:
    """Return one layer's weights and activation, after checking that they reproduce its `forward`."""
    neurons = _list_neurons(layer)
    _check_neurons(neurons, type(layer).__name__, layer_name)
    weight = np.array([neuron.weights for neuron in neurons], float)
    # The reshape allows for a bias that is an array of one number.
    bias = np.array([neuron.bias for neuron in neurons], float).reshape(len(neurons))
    activation = _find_activation(layer, layer_name)

    arrays = DenseArrays(weight, bias, activation)
    problem = Message(
        "In {layer}, `forward` works out something other than {activation}(Σ wᵢxᵢ + b)",
        layer=layer_name,
        activation=activation,
    )
    original_forward = partial(_run_row_by_row, layer, len(neurons))
    # It raises `problem` if they differ.
    check_same_outputs(assemble_mlp([arrays]), original_forward, problem)
    return arrays


def _check_neurons(neurons: list[Any], class_name: str, layer_name: Message) -> None:
    """Refuse a layer unless it has distinct neurons, each with a bias and equally many weights."""
    if not neurons:
        raise InputError(Message("There is no neuron in {layer}.", layer=layer_name))
    if not all(_is_neuron(neuron) for neuron in neurons):
        raise InputError(
            Message(
                "In {layer}, a {name} needs `neurons`, each with a list of `weights` and a `bias`.",
                layer=layer_name,
                name=class_name,
            )
        )
    if len({len(neuron.weights) for neuron in neurons}) > 1:
        raise InputError(Message("In {layer}, every neuron needs equally many weights.", layer=layer_name))
    if len({id(neuron) for neuron in neurons}) < len(neurons):
        raise InputError(
            Message(
                "In {layer}, one neuron stands twice, as in [neuron] * 2. Make each one anew.",
                layer=layer_name,
            )
        )


def _is_neuron(neuron: Any) -> bool:
    return hasattr(neuron, "bias") and hasattr(neuron, "weights") and np.ndim(neuron.weights) == 1


def _find_activation(layer: Any, layer_name: Message) -> str:
    """Return the name of the activation that all the layer's neurons share, or say why there is none."""
    z = make_test_inputs(len(_list_neurons(layer)))  # [points, neurons]: values before the activation
    scratch_layer = copy.deepcopy(layer)
    y = np.array([_activate_through_biases(scratch_layer, row) for row in z])
    if y.shape != z.shape:
        raise InputError(
            Message(
                "In {layer}, {name}.forward must give one number for each neuron.",
                layer=layer_name,
                name=type(layer).__name__,
            )
        )
    activation = identify_activation(z, y)
    if activation is None:
        raise InputError(_describe_unconvertible_activations(z, y, layer_name))
    return activation


def _describe_unconvertible_activations(z: np.ndarray, y: np.ndarray, layer_name: Message) -> Message:
    """Say which neuron has an unknown activation, or else which activations the layer mixes."""
    activations = []
    for index in range(z.shape[1]):
        activation = identify_activation(z[:, [index]], y[:, [index]])
        if activation is None:
            neuron = Message("In {layer}, neuron {number}", layer=layer_name, number=index + 1)
            return describe_unknown_activation(neuron, z[:, index], y[:, index])
        activations.append(activation)
    return Message(
        "In {layer}, the neurons mix {activations}. whygrad gives a layer one activation.",
        layer=layer_name,
        activations=join(dict.fromkeys(activations), bilingual(" and ", "、")),
    )


def _activate_through_biases(layer: Any, z: np.ndarray) -> np.ndarray:
    """Return f(z) for the layer's own activation f, which may be buried anywhere in its `forward`.

    This overwrites the layer: with weights of 0 and `z` as the biases, f(Σ wᵢxᵢ + b) is f(z).
    """
    neurons = _list_neurons(layer)
    input_count = len(neurons[0].weights)
    for neuron, bias in zip(neurons, z.tolist(), strict=True):
        # The neuron's own code may rely on having a list or an array, so each value keeps its type.
        neuron.weights = (
            np.zeros(input_count) if isinstance(neuron.weights, np.ndarray) else [0.0] * input_count
        )
        neuron.bias = np.full(np.shape(neuron.bias), bias) if np.ndim(neuron.bias) else bias
    return np.ravel(layer.forward([0.0] * input_count)).astype(float)


def _run_row_by_row(network: Any, output_count: int, x: np.ndarray) -> np.ndarray:
    """Return the outputs of a plain network or layer for each row of `x`, with NaN for a row that overflows."""
    outputs = []
    for row in x.tolist():
        try:
            outputs.append(np.ravel(network.forward(row)))
        except OverflowError:  # as from `math.exp` in 1 / (1 + exp(−z))
            outputs.append(np.full(output_count, np.nan))
    return np.array(outputs, float)


def to_network(mlp: RowModel, user_operations: Sequence[str] = ()) -> Network:
    """Return the MLP as plain neurons. `user_operations` names the operations that the user has supplied."""
    if not isinstance(mlp, MLP):
        raise InputError(Message("This model is of your own class, which is not made of plain neurons."))
    layers = []
    for index, dense in enumerate(mlp.layers):
        _check_layer_is_convertible(dense, mention_layer(index), user_operations)
        neurons = [
            Neuron(weights, bias, dense.activation)
            for weights, bias in zip(dense.weight.value.tolist(), dense.bias.value.tolist(), strict=True)
        ]
        layers.append(Layer(neurons))
    return Network(layers)


def _check_layer_is_convertible(dense: Dense, layer_name: Message, user_operations: Sequence[str]) -> None:
    """Refuse a layer with an activation that `Neuron` lacks, or that calls an operation of the user's."""
    if dense.activation == "softmax":
        raise InputError(
            Message(
                "The softmax of {layer} mixes a whole layer, which no Neuron can do. Use a sigmoid there.",
                layer=layer_name,
            )
        )
    # These are the operations that the layer calls. The activation "leaky-relu" is the operation `leaky_relu`.
    layer_operations = ("dense", "linear", dense.activation.replace("-", "_"))
    replaced = [name for name in user_operations if name in layer_operations]
    if replaced:
        raise InputError(
            Message(
                "A Neuron cannot do your own {name}, as {layer} does. It has only its own {activations}.",
                name=replaced[0],
                layer=layer_name,
                activations=join(ACTIVATIONS, LIST_COMMA),
            )
        )
    if dense.activation not in ACTIVATIONS:
        raise InputError(
            Message(
                "A Neuron cannot do {name}, as {layer} does. It has only its own {activations}.",
                name=dense.activation,
                layer=layer_name,
                activations=join(ACTIVATIONS, LIST_COMMA),
            )
        )
