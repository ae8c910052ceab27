"""This module reads the layers out of a torch.nn.Sequential of Linear layers and activations.

PyTorch is optional and slow to import, so it is imported only once one of its modules has been given.
"""

import copy
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.tasks.tables.conversion.activations import (
    describe_unknown_activation,
    identify_activation,
    make_test_inputs,
)
from whygrad.tasks.tables.conversion.layers import DenseArrays, Forward
from whygrad.tasks.tables.wording import mention_layer

if TYPE_CHECKING:
    from torch.nn import Linear, Module

# A module that comes before any Linear has no known width, so it is tested on inputs of this width.
WIDTH_BEFORE_FIRST_LINEAR = 2


def is_torch(network: object) -> bool:
    """Return whether this is a torch.nn.Module, without importing PyTorch."""
    return any(base.__module__ == "torch.nn.modules.module" for base in type(network).__mro__)


def read_torch_network(network: "Module") -> tuple[list[DenseArrays], Forward]:
    """Return the network's layers as arrays, and a forward pass against which the conversion is checked.

    Both come from a float64 copy of the network in evaluation mode. For example, Sequential(Linear(2, 8), ReLU(),
    Dropout(), Linear(8, 1)) gives two layers, with the activations "relu" and "linear".
    """
    from torch import nn

    if not isinstance(network, nn.Sequential | nn.Linear):
        raise InputError(
            Message(
                "{name} has a `forward` of its own, which cannot be read. "
                "Put its Linear layers and activations in a torch.nn.Sequential.",
                name=type(network).__name__,
            )
        )
    network = copy.deepcopy(network).cpu().double().eval()

    layers: list[DenseArrays] = []
    linears: list[Linear] = []
    for path, module in _flatten(network, path="model"):
        if isinstance(module, nn.Linear):
            _check_weights_are_unshared(path, module, linears)
            linears.append(module)
            layers.append(_read_linear(module))
        else:
            _add_activation(path, module, layers)
    if not layers:
        raise InputError(Message("This Sequential has no Linear layer."))
    return layers, partial(_run, network)


def _flatten(module: "Module", path: str) -> Iterator[tuple[str, "Module"]]:
    """Yield the modules in any nest of Sequentials in order, each with its path, such as "model[1][0]"."""
    from torch import nn

    if isinstance(module, nn.Sequential):
        for index, child in enumerate(module):
            yield from _flatten(child, f"{path}[{index}]")
    else:
        yield path, module


def _run(module: "Module", x: np.ndarray) -> np.ndarray:
    import torch

    return module(torch.tensor(x)).detach().numpy().reshape(len(x), -1)


def _read_linear(linear: "Linear") -> DenseArrays:
    weight = linear.weight.detach().numpy()
    if linear.bias is None:
        return DenseArrays(weight, np.zeros(len(weight)))
    return DenseArrays(weight, linear.bias.detach().numpy())


def _check_weights_are_unshared(path: str, linear: "Linear", earlier: list["Linear"]) -> None:
    if any(linear.weight is other.weight for other in earlier):
        raise InputError(
            Message(
                "{module} shares its weights with another. Each of whygrad's has its own.",
                module=_name_module(path, linear, layers_before=0),
            )
        )


def _add_activation(path: str, module: "Module", layers: list[DenseArrays]) -> None:
    """Make the module the activation of the last layer so far.

    A module that changes nothing, such as Dropout in evaluation mode, is skipped.
    """
    name = _name_module(path, module, len(layers))
    # The module is recognised by its outputs `y` for some test inputs `z`, whatever its class is.
    width = len(layers[-1].bias) if layers else WIDTH_BEFORE_FIRST_LINEAR
    z = make_test_inputs(width)
    y = _try_as_activation(module, z)
    if y is None:
        raise InputError(
            Message(
                "{module} cannot be converted. whygrad's MLP has only Linear layers and activations.",
                module=name,
            )
        )
    activation = identify_activation(z, y)
    if activation is None:
        raise InputError(describe_unknown_activation(name, z[:, 0], y[:, 0]))
    if activation == "linear":
        return
    if not layers or layers[-1].activation != "linear":  # "linear" means that the layer has none yet.
        raise InputError(
            Message("{module} follows no Linear. whygrad has one activation after each Linear.", module=name)
        )
    layers[-1] = layers[-1]._replace(activation=activation)


def _try_as_activation(module: "Module", z: np.ndarray) -> np.ndarray | None:
    """Return the module's outputs for `z`, or None if it has weights, fails on a matrix or changes its shape."""
    try:
        if module.state_dict():
            return None
        y = _run(module, z)
    except (RuntimeError, ValueError, IndexError):  # It wants images or sequences.
        return None
    return y if y.shape == z.shape else None


def _name_module(path: str, module: "Module", layers_before: int) -> Message:
    """Return a module's name as the subject of a sentence, with the layer that it follows if there is one."""
    description = f"{type(module).__name__}({module.extra_repr()})"
    if not layers_before:
        return Message("`{path}`, a {module},", path=path, module=description)
    return Message(
        "`{path}`, a {module}, after {layer},",
        path=path,
        module=description,
        layer=mention_layer(layers_before - 1),
    )
