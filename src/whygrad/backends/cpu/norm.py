"""This module has fast CPU versions of layer normalisation and RMSNorm. `ops.norm` derives the formulas.

x is [T, D], for T tokens, and `gain` and `bias` are [D]. Each `@kernel`, which Numba compiles, finishes one row while
it is in the cache. The forward pass keeps only one or two statistics for each row, from which the backward pass works
the normalised row out again.

An operation returns its output and `backward`, which takes dy = ∂loss/∂y, adds into the parameters' gradients, and
returns the inputs'.
"""

import numpy as np
from numba import float32

from whygrad.backends.cpu.compile import kernel
from whygrad.backends.cpu.simd import use_widest_registers
from whygrad.core.arrays import Array, Backward
from whygrad.ops.norm import EPSILON


def layer_norm(x: Array, gain: Array, bias: Array, epsilon: float = EPSILON) -> tuple[Array, Backward]:
    """Return y = (x − mean) / √(variance + ε) × gain + bias, with the mean and the variance of each row."""
    y = np.empty_like(x)
    statistics = np.empty((len(x), 2), np.float32)  # each row's mean and scale
    layer_norm_forward(y, statistics, x, gain, bias, epsilon)

    def backward(dy: Array, dgain: Array, dbias: Array) -> Array:
        dx = np.empty_like(x)
        _layer_norm_backward(dx, dgain, dbias, dy, x, gain, statistics)
        return dx

    return y, backward


def rms_norm(x: Array, gain: Array, epsilon: float = EPSILON) -> tuple[Array, Backward]:
    """Return y = x / √(mean square + ε) × gain, with the mean square of each row."""
    y = np.empty_like(x)
    scales = np.empty(len(x), np.float32)
    rms_norm_forward(y, scales, x, gain, epsilon)

    def backward(dy: Array, dgain: Array) -> Array:
        dx = np.empty_like(x)
        _rms_norm_backward(dx, dgain, dy, x, gain, scales)
        return dx

    return y, backward


@kernel
def layer_norm_forward(
    y: Array, statistics: Array, x: Array, gain: Array, bias: Array, epsilon: float
) -> None:
    """Fill y, and `statistics` [T, 2] with each row's mean and its scale, 1 / √(variance + ε)."""
    use_widest_registers()
    rows, width = x.shape
    for t in range(rows):
        mean = float32(0)
        for c in range(width):
            mean += x[t, c]
        mean /= float32(width)
        squares = float32(0)
        for c in range(width):
            squares += (x[t, c] - mean) * (x[t, c] - mean)
        scale = float32(1) / np.sqrt(squares / float32(width) + float32(epsilon))
        for c in range(width):
            y[t, c] = (x[t, c] - mean) * scale * gain[c] + bias[c]
        statistics[t, 0] = mean
        statistics[t, 1] = scale


@kernel
def _layer_norm_backward(
    dx: Array, dgain: Array, dbias: Array, dy: Array, x: Array, gain: Array, statistics: Array
) -> None:
    """An input reaches the loss by three paths: directly, through its row's mean, and through its row's variance."""
    use_widest_registers()
    rows, width = x.shape
    for t in range(rows):
        mean = statistics[t, 0]
        scale = statistics[t, 1]
        through_mean = through_variance = float32(0)
        for c in range(width):
            through_mean += dy[t, c] * gain[c]
            through_variance += dy[t, c] * gain[c] * (x[t, c] - mean)
        through_mean /= float32(width)
        through_variance *= scale * scale / float32(width)
        for c in range(width):
            dgain[c] += dy[t, c] * (x[t, c] - mean) * scale
            dbias[c] += dy[t, c]
        for c in range(width):
            dx[t, c] = (dy[t, c] * gain[c] - through_mean - (x[t, c] - mean) * through_variance) * scale


@kernel
def rms_norm_forward(y: Array, scales: Array, x: Array, gain: Array, epsilon: float) -> None:
    """Fill y, and `scales` [T] with each row's 1 / √(mean square + ε)."""
    use_widest_registers()
    rows, width = x.shape
    for t in range(rows):
        squares = float32(0)
        for c in range(width):
            squares += x[t, c] * x[t, c]
        scale = float32(1) / np.sqrt(squares / float32(width) + float32(epsilon))
        scales[t] = scale
        for c in range(width):
            y[t, c] = x[t, c] * scale * gain[c]


@kernel
def _rms_norm_backward(dx: Array, dgain: Array, dy: Array, x: Array, gain: Array, scales: Array) -> None:
    """An input reaches the loss by two paths: directly, and through its row's mean square."""
    use_widest_registers()
    rows, width = x.shape
    for t in range(rows):
        scale = scales[t]
        through_mean_square = float32(0)
        for c in range(width):
            through_mean_square += dy[t, c] * gain[c] * x[t, c]
        through_mean_square *= scale * scale / float32(width)
        for c in range(width):
            dgain[c] += dy[t, c] * x[t, c] * scale
        for c in range(width):
            dx[t, c] = (dy[t, c] * gain[c] - x[t, c] * through_mean_square) * scale
