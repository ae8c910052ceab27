"""This module works out the diagram of a network for the Playground, the browser page on which it learns a table.

The diagram has each layer's weights, and for each neuron a *map*: a small heat map of its output. A map is made of
*shades*. A shade is a byte, from 1 for the most negative value to 255 for the most positive, and 0 for not a number.
The script `static/playground/network.js` draws the result.
"""

import math
from collections.abc import Sequence

import numpy as np

from whygrad.models.mlp import MLP
from whygrad.tasks.tables.doctor.probes import find_equal_rows
from whygrad.web.server.replies import Json

MAX_DRAWN_NEURONS = 8  # of the inputs, and of a hidden layer
MAX_DRAWN_OUTPUTS = 10
TINY = 1e-9  # This keeps a divisor from being 0.


def to_shades(values: np.ndarray) -> np.ndarray:
    """Turn values from −1 to 1 into shades. Those beyond are clipped."""
    return np.nan_to_num(128 + 127 * np.clip(values, -1, 1)).round().astype(np.uint8)


def choose_drawn_neurons(mlp: MLP, drawn_inputs: list[int]) -> list[list[int]]:
    """Return the indices of the neurons to draw in each layer, starting with the inputs."""
    _, *hidden_widths, output_width = mlp.widths
    hidden = [list(range(min(width, MAX_DRAWN_NEURONS))) for width in hidden_widths]
    return [drawn_inputs, *hidden, list(range(min(output_width, MAX_DRAWN_OUTPUTS)))]


def map_over_grid(outputs: np.ndarray, is_hidden: bool) -> np.ndarray:
    """Turn neurons' outputs on a square grid, [points, neurons], into maps of every second point along each side.

    Each map is divided by its largest absolute value. The map of an input or an output is divided by at least 1, so
    that small values stay pale.
    """
    side = math.isqrt(len(outputs))
    maps = outputs.T.reshape(-1, side, side)[:, ::2, ::2]  # [neurons, side / 2, side / 2]
    largest = np.abs(maps).max(axis=(1, 2), keepdims=True)
    return to_shades(maps / np.maximum(largest, TINY if is_hidden else 1))


def map_over_pixels(outputs: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """For rows that are images, return each neuron's map: the covariance of its output with each pixel.

    That shows how the images that excite the neuron differ from the others.
    """
    covariance = (outputs - outputs.mean(axis=0)).T @ (pixels - pixels.mean(axis=0))  # [neurons, pixels]
    return to_shades(covariance / (np.abs(covariance).max(axis=1, keepdims=True) + TINY))


def describe_layers(
    mlp: MLP, drawn: Sequence[list[int]], maps: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
) -> list[Json]:
    """Return what the diagram shows of each layer.

    `drawn`, `maps` and `outputs` each have an entry for the inputs and then one for each layer. The outputs are
    [rows, neurons], on a sample of the training rows. A ReLU that is 0 on all those rows is dead.
    """
    layers = [{"width": mlp.widths[0], "drawn": drawn[0], "maps": maps[0]}]
    for depth, layer in enumerate(mlp.layers, start=1):
        is_dead = (outputs[depth] == 0).all(axis=0) & (layer.activation == "relu")
        is_hidden = depth < len(mlp.layers)
        layers.append(
            {
                "width": mlp.widths[depth],
                "drawn": drawn[depth],
                "maps": maps[depth],
                "weights": layer.weight.value[np.ix_(drawn[depth], drawn[depth - 1])].tolist(),
                "dead": np.flatnonzero(is_dead).tolist(),
                "twins": _find_twins(mlp, depth - 1) if is_hidden else [],
            }
        )
    return layers


def _find_twins(mlp: MLP, index: int) -> list[int]:
    """Return the neurons of a hidden layer that have the same weights, in and out, as another of that layer."""
    layer = mlp.layers[index]
    following = mlp.layers[index + 1]
    weights = np.column_stack([layer.weight.value, layer.bias.value, following.weight.value.T])
    weights = weights.astype(np.float32)  # [neurons, weights in + bias + weights out]
    groups = find_equal_rows(weights)  # a number for each neuron, which equal neurons share
    has_twin = np.bincount(groups)[groups] > 1
    return np.flatnonzero(has_twin & np.isfinite(weights).all(axis=1)).tolist()
