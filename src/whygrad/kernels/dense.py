"""A dense layer, with its bias and its ReLU done while the numbers are still in the cache."""

import numpy as np
from numba import float32

from whygrad.kernels.blas import AS_IS, TRANSPOSED, product
from whygrad.kernels.compile import kernel
from whygrad.ops import Ops
from whygrad.ops import dense as reference
from whygrad.ops.arrays import Array, Backward, check_shape


def linear(x: Array, weight: Array, bias: Array) -> tuple[Array, Backward]:
    return _dense(x, weight, bias, False)


def dense(ops: Ops, x: Array, weight: Array, bias: Array, activation: str) -> tuple[Array, Backward]:
    if activation in ("linear", "relu"):
        return _dense(x, weight, bias, activation == "relu")
    return reference.dense(ops, x, weight, bias, activation)


def _dense(x: Array, weight: Array, bias: Array, relu: bool) -> tuple[Array, Backward]:
    check_shape("inputs", x, (len(x), weight.shape[1]))
    y = np.empty((len(x), len(weight)), np.float32)
    forward(y, x, weight, bias, relu)
    rectified = y if relu else None  # Otherwise y may be freed as soon as its reader is done with it.

    def backward(dy: Array, dweight: Array, dbias: Array) -> Array:
        if rectified is not None:
            dy = _relu_backward(np.empty_like(dy), dy, rectified)
        dx = np.empty_like(x)
        add_gradients(dx, dweight, dbias, dy, x, weight)
        return dx

    return y, backward


@kernel
def forward(y: Array, x: Array, weight: Array, bias: Array, relu: bool) -> None:
    rows, neurons = y.shape
    for t in range(rows):
        for n in range(neurons):
            y[t, n] = bias[n]
    product(y, 1.0, x, AS_IS, weight, TRANSPOSED)
    if relu:
        for t in range(rows):
            for n in range(neurons):
                y[t, n] = float32(0) if y[t, n] <= 0 else y[t, n]


@kernel
def add_gradients(dx: Array, dweight: Array, dbias: Array, dz: Array, x: Array, weight: Array) -> None:
    for t in range(dz.shape[0]):
        for n in range(dz.shape[1]):
            dbias[n] += dz[t, n]
    product(dweight, 1.0, dz, TRANSPOSED, x, AS_IS)
    product(dx, 0.0, dz, AS_IS, weight, AS_IS)


@kernel
def _relu_backward(dz: Array, dy: Array, y: Array) -> Array:
    for t in range(y.shape[0]):
        for n in range(y.shape[1]):
            passed = dy[t, n]
            dz[t, n] = passed if y[t, n] > 0 else float32(0)
    return dz
