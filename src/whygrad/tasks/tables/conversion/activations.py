"""This module identifies another network's activation function by its outputs at some test points.

For example, a function that turns −1.5, 0 and 1.5 into 0, 0 and 1.5, and so on at the other points, is "relu".
So it does not matter what the function is called, or where in the other network's code it is applied.
"""

import numpy as np

from whygrad.messages import LIST_COMMA, Message, join
from whygrad.ops import Ops

KNOWN_ACTIVATIONS = ("linear", "relu", "leaky-relu", "sigmoid", "tanh", "gelu", "swish", "softmax")
# The values of z, an activation's input, that are tried. They stop at 200, so that the e²ᶻ of a hand-written tanh
# does not overflow.
TEST_POINTS = np.array([-200, -9, -3, -1.5, -0.7, -0.1, 0, 0.1, 0.7, 1.5, 3, 9, 200])
QUOTED_POINTS = (3, 6, 9)  # the indices of −1.5, 0 and 1.5, at which an error message quotes the function
TOLERANCE = 1e-6


def make_test_inputs(width: int) -> np.ndarray:
    """Return values of z for a layer, as [points, width]. They vary along a row, to which a softmax responds."""
    return TEST_POINTS[:, None] * np.linspace(1, 0.5, width)


def identify_activation(z: np.ndarray, y: np.ndarray) -> str | None:
    """Return the name of the activation that turns `z` into `y`, or None if whygrad has no such activation."""
    for name in KNOWN_ACTIVATIONS:
        # The softmax of a single number is always 1, so it would match any neuron that is stuck at 1.
        if name == "softmax" and z.shape[1] == 1:
            continue
        if np.allclose(y, _activate(name, z), rtol=TOLERANCE, atol=TOLERANCE):
            return name
    return None


def _activate(name: str, z: np.ndarray) -> np.ndarray:
    if name == "linear":
        return z
    y, _ = getattr(Ops(), name.replace("-", "_"))(z)
    return y


def describe_unknown_activation(subject: Message, z: np.ndarray, y: np.ndarray) -> Message:
    """Return the error for a neuron or module, `subject`, whose outputs `y` for `z` match no known activation.

    Both arrays are one neuron's, with a value for each test point. The error says that the function is a leaky ReLU
    with another slope, or that it is constant, or else quotes three of its values.
    """
    leak = y[0] / z[0]  # The first test point is negative, so this is a leaky ReLU's slope below 0.
    if np.allclose(y, np.where(z > 0, z, leak * z)):
        return Message(
            "{subject} has a leak of {leak:.6g}, and whygrad's leaky-relu has 0.01.",
            subject=subject,
            leak=leak,
        )
    # The message speaks of the bias because that is how a hand-written neuron is tested: the caller sets its weights
    # to 0 and its bias to each test point in turn, so that its weighted sum is z.
    if np.ptp(y) == 0:
        return Message(
            "{subject} gives {value:.6g} whatever its bias is, and whygrad's neurons give f(Σ wᵢxᵢ + b).",
            subject=subject,
            value=y[0],
        )
    return Message(
        "{subject} has an activation with {values}. That is none of whygrad's: {names}.",
        subject=subject,
        values=join([f"f({z[point]:.3g}) = {y[point]:.6g}" for point in QUOTED_POINTS], LIST_COMMA),
        names=join(KNOWN_ACTIVATIONS, LIST_COMMA),
    )
