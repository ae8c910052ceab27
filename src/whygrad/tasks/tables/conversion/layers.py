"""This module builds an `MLP` from the layers that were read out of another network, and checks the copy."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from whygrad.core.run import Run
from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.models.mlp import MLP
from whygrad.ops import Ops
from whygrad.tasks.tables.wording import mention_layer

# The original network's forward pass, from [rows, inputs] to [rows, outputs].
Forward = Callable[[np.ndarray], np.ndarray]

# A copy is compared with its original on one random row with each of these standard deviations.
TEST_ROW_DEVIATIONS = (0, 0.1, 1, 1, 1, 1, 3, 10, 100)
RELATIVE_TOLERANCE = 1e-5  # The original may compute in float32.


class DenseArrays(NamedTuple):
    """This is one dense layer as plain arrays."""

    weight: np.ndarray  # [neurons, inputs]
    bias: np.ndarray  # [neurons]
    activation: str = "linear"


def assemble_mlp(layers: Sequence[DenseArrays], loss: str = "squared") -> MLP:
    """Return an MLP with these weights. Refuse a layer that does not fit the one before it."""
    widths = [layers[0].weight.shape[1]] + [len(layer.bias) for layer in layers]
    mlp = MLP(widths, [layer.activation for layer in layers], loss)
    arrays = {}
    for index, layer in enumerate(layers):
        if layer.weight.shape[1] != widths[index]:
            raise InputError(
                Message(
                    "In {layer}, every neuron needs {expected} weights, and has {count}.",
                    layer=mention_layer(index),
                    expected=widths[index],
                    count=layer.weight.shape[1],
                )
            )
        arrays[f"layer.{index}.weight"] = layer.weight
        arrays[f"layer.{index}.bias"] = layer.bias
    mlp.parameters.load(arrays, np.float64)
    return mlp


def check_same_outputs(copy: MLP, original: Forward, problem: Message) -> None:
    """Raise an error that starts with `problem`, unless the copy and the original agree on some random rows.

    Numbers that have overflowed are not compared, since a network that has diverged is still worth a diagnosis.
    """
    deviations = np.array(TEST_ROW_DEVIATIONS)[:, None]
    x = np.random.default_rng(0).normal(size=(len(deviations), copy.widths[0])) * deviations
    copy_outputs, _ = copy(x, Run(Ops()))
    original_outputs = original(x)
    if copy_outputs.shape != original_outputs.shape:
        raise InputError(
            Message(
                "{problem}: it gives {count} outputs, and not {expected}.",
                problem=problem,
                count=original_outputs.shape[1],
                expected=copy_outputs.shape[1],
            )
        )

    # Rounding errors grow with the size of a row's outputs and of its inputs, so the tolerance does too.
    magnitudes = (1 + np.abs(copy_outputs).max(axis=1, keepdims=True)) * (1 + deviations)
    mismatches = np.argwhere(np.abs(copy_outputs - original_outputs) > RELATIVE_TOLERANCE * magnitudes)
    if mismatches.size:
        first = tuple(mismatches[0])
        raise InputError(
            Message(
                "{problem}: it gives {original:.6g} where whygrad's copy gives {copy:.6g}. "
                "whygrad's MLP has nothing but weighted sums and activations.",
                problem=problem,
                original=original_outputs[first],
                copy=copy_outputs[first],
            )
        )
