"""This module trains a small MLP for whole epochs in one compiled call.

For a tiny problem such as XOR, a training step in Python spends nearly all its time outside the arithmetic. So `train`
replaces the whole step: the dense layers, the activations, the loss, and SGD or AdamW. It works in float64, on one row
at a time. That row's inputs, and then each layer's outputs, lie end to end in one array, `y`, and their gradients in
another, `dy`. The weights are the model's own flat buffer.

The network is described by `layers`, a table of unsigned integers with a row for each layer. They are unsigned because
Numba tests every signed index for being negative, and that stops it from vectorising a loop. For a 2-3-1 network, `y`
has 6 numbers: layer 0 reads y[0:2] and writes y[2:5], and layer 1 reads those and writes y[5].

Numba compiles each `@kernel`, and inlines each `@helper`. z is a neuron's weighted sum, before its activation.
"""

import math

import numpy as np

from whygrad.backends.cpu.compile import helper, kernel
from whygrad.core.arrays import Array
from whygrad.ops.activations import LEAK
from whygrad.ops.updates import ADAM_EPSILON

# The columns of `layers`.
INPUTS = 0  # how many inputs the layer has
NEURONS = 1  # how many neurons
WEIGHT_START = 2  # in the flat buffer of weights
BIAS_START = 3
INPUT_START = 4  # in `y`
OUTPUT_START = 5
ACTIVATION = 6  # one of the codes below

LINEAR = 0
RELU = 1
LEAKY_RELU = 2
SIGMOID = 3
TANH = 4
SOFTMAX = 5

# A dead unit's first moment fades for ever, and arithmetic on subnormal numbers is very slow. So a moment that is
# smaller than this is flushed to zero.
MIN_MOMENT = 1e-200


@kernel
def train(
    layers: Array,
    cross_entropy: bool,  # or else squared error
    weights: Array,  # [parameters]
    first: Array,  # [parameters] Adam's first moment
    second: Array,  # [parameters] Adam's second moment
    decays: Array,  # [parameters] the weight decay of each
    adam: bool,  # or else SGD
    betas: tuple[float, float],
    inputs: Array,  # [T, inputs], for T rows of training data
    targets: Array,  # [T, outputs]
    orders: Array,  # [epochs, T] the rows in the order in which each epoch meets them
    batch: int,  # rows in a step
    rates: Array,  # [steps] the learning rate of each
    steps_before: int,  # the steps taken in earlier calls, for Adam's bias correction
) -> Array:
    """Train in place, and return each step's loss. Stop after the first step whose loss is not finite.

    The outer loops are not split into more helpers, because handing an array to a helper can cost as much as a tiny
    layer's arithmetic.
    """
    gradients = np.zeros(weights.size)
    losses = np.empty(rates.size)
    last = len(layers) - 1
    output_start = layers[last, OUTPUT_START]
    outputs = layers[last, NEURONS]
    y = np.zeros(output_start + outputs)
    dy = np.zeros(output_start + outputs)
    step = 0
    for epoch in range(orders.shape[0]):
        for start in range(0, orders.shape[1], batch):
            batch_rows = min(batch, orders.shape[1] - start)
            loss = 0.0
            for place in range(start, start + batch_rows):
                row = orders[epoch, place]

                # The forward pass. With cross-entropy, `_cross_entropy` handles the last activation, in both passes.
                for i in range(layers[0, INPUTS]):
                    y[i] = inputs[row, i]
                for n in range(last + 1):
                    _linear(layers, n, weights, y)
                    if n < last or not cross_entropy:
                        _activate(layers[n, ACTIVATION], y, layers[n, OUTPUT_START], layers[n, NEURONS])

                # The loss, and its gradient.
                if cross_entropy:
                    activation = layers[last, ACTIVATION]
                    loss += _cross_entropy(activation, y, dy, output_start, outputs, targets, row, batch_rows)
                else:
                    for j in range(outputs):
                        error = y[output_start + j] - targets[row, j]
                        loss += error * error
                        dy[output_start + j] = 2 * error / batch_rows

                # The backward pass.
                for n in range(last, -1, -1):
                    if n < last or not cross_entropy:
                        _activation_backward(
                            layers[n, ACTIVATION], y, dy, layers[n, OUTPUT_START], layers[n, NEURONS]
                        )
                    _linear_backward(layers, n, weights, gradients, y, dy)

            # The update.
            rate = rates[step]
            if adam:
                _adam(weights, first, second, gradients, decays, rate, betas, steps_before + step + 1)
            else:
                for i in range(weights.size):
                    weights[i] -= rate * (gradients[i] + decays[i] * weights[i])
                    gradients[i] = 0.0
            losses[step] = loss / batch_rows
            step += 1
            if not math.isfinite(loss):
                return losses[:step]
    return losses


@helper
def _linear(layers: Array, n: int, weights: Array, y: Array) -> None:
    """Write z = W x + b to the outputs of layer n."""
    inputs = layers[n, INPUTS]
    input_start = layers[n, INPUT_START]
    for j in range(layers[n, NEURONS]):
        neuron_start = layers[n, WEIGHT_START] + j * inputs
        z = 0.0
        for i in range(inputs):
            z += weights[neuron_start + i] * y[input_start + i]
        y[layers[n, OUTPUT_START] + j] = z + weights[layers[n, BIAS_START] + j]


@helper
def _linear_backward(layers: Array, n: int, weights: Array, gradients: Array, y: Array, dy: Array) -> None:
    """From ∂loss/∂z at the outputs of layer n, add into its parameters' gradients, and write those of its inputs."""
    inputs = layers[n, INPUTS]
    input_start = layers[n, INPUT_START]
    for i in range(inputs):
        dy[input_start + i] = 0.0
    for j in range(layers[n, NEURONS]):
        neuron_start = layers[n, WEIGHT_START] + j * inputs
        dz = dy[layers[n, OUTPUT_START] + j]
        if dz != 0:  # It is 0 for about half of a layer of ReLUs.
            gradients[layers[n, BIAS_START] + j] += dz
            for i in range(inputs):
                gradients[neuron_start + i] += dz * y[input_start + i]
            if n > 0:  # The data needs no gradient.
                for i in range(inputs):
                    dy[input_start + i] += dz * weights[neuron_start + i]


@helper
def _activate(activation: int, y: Array, start: int, count: int) -> None:
    """Apply an activation to `count` values of y, in place."""
    if activation == SOFTMAX:
        _softmax(y, start, count)
    for j in range(start, start + count):
        z = y[j]
        if activation in (RELU, LEAKY_RELU) and z <= 0:
            y[j] = 0.0 if activation == RELU else LEAK * z
        elif activation == SIGMOID:
            y[j] = _sigmoid(z)
        elif activation == TANH:
            y[j] = math.tanh(z)


@helper
def _activation_backward(activation: int, y: Array, dy: Array, start: int, count: int) -> None:
    """Turn ∂loss/∂y into ∂loss/∂z, in place."""
    mean = 0.0  # of dy, weighted by a softmax's outputs
    if activation == SOFTMAX:
        for j in range(start, start + count):
            mean += dy[j] * y[j]
    for j in range(start, start + count):
        if activation in (RELU, LEAKY_RELU) and not y[j] > 0:  # Unlike y ≤ 0, this holds for NaN too.
            dy[j] = 0.0 if activation == RELU else LEAK * dy[j]
        elif activation == SIGMOID:
            dy[j] *= y[j] * (1 - y[j])
        elif activation == TANH:
            dy[j] *= 1 - y[j] * y[j]
        elif activation == SOFTMAX:
            dy[j] = y[j] * (dy[j] - mean)


@helper
def _cross_entropy(
    activation: int, y: Array, dy: Array, start: int, count: int, targets: Array, row: int, batch_rows: int
) -> float:
    """Return a row's loss from its logits z, which a sigmoid or a softmax follows. Write ∂loss/∂z to `dy`.

    For targets t, the loss is Σ ln(1 + eᶻ) − Σ t z after a sigmoid, and ln Σ eᶻ − Σ t z after a softmax. Either way,
    its gradient is the probability minus t. The probabilities replace the logits in `y`.
    """
    loss = 0.0
    for j in range(count):
        z = y[start + j]
        loss -= targets[row, j] * z
        if activation == SIGMOID:
            loss += max(z, 0.0) + math.log1p(math.exp(-abs(z)))  # ln(1 + eᶻ), with no overflow
            y[start + j] = _sigmoid(z)
    if activation == SOFTMAX:
        loss += _softmax(y, start, count)
    for j in range(count):
        dy[start + j] = (y[start + j] - targets[row, j]) / batch_rows
    return loss


@helper
def _sigmoid(z: float) -> float:
    """Return 1 / (1 + e⁻ᶻ), from an exponential that cannot overflow."""
    small = math.exp(-abs(z))
    return (1.0 if z >= 0 else small) / (1 + small)


@helper
def _softmax(y: Array, start: int, count: int) -> float:
    """Replace `count` logits z in y with their softmax, and return ln Σ eᶻ."""
    largest = -math.inf
    total = 0.0
    for j in range(start, start + count):
        largest = max(largest, y[j])
    for j in range(start, start + count):
        y[j] = math.exp(y[j] - largest)
        total += y[j]
    for j in range(start, start + count):
        y[j] /= total
    return largest + math.log(total)


@helper
def _adam(
    weights: Array,
    first: Array,
    second: Array,
    gradients: Array,
    decays: Array,
    rate: float,
    betas: tuple[float, float],
    step: int,
) -> None:
    """Take one step of AdamW, and zero the gradients. `step` counts from 1."""
    first_correction = 1 / (1 - betas[0] ** float(step))
    second_correction = 1 / (1 - betas[1] ** float(step))
    for i in range(weights.size):
        gradient = gradients[i]
        gradients[i] = 0.0
        mean = first[i] + (1 - betas[0]) * (gradient - first[i])
        first[i] = 0.0 if abs(mean) < MIN_MOMENT else mean
        second[i] += (1 - betas[1]) * (gradient * gradient - second[i])
        direction = mean * first_correction / (math.sqrt(second[i] * second_correction) + ADAM_EPSILON)
        weights[i] -= rate * (direction + decays[i] * weights[i])
