"""This module has the CPU's fast dense layer: y = f(x Wᵀ + b), where x is [T, D], W is [N, D] and y is [T, N].

The bias and a ReLU are fused into the matrix product, and so are applied while the numbers are still in registers.
`gemm(format, c, start, floor, a, …, b, …)` sets c = max(floor, start + a @ b), with the factors rounded to that number
format, and an empty `start` means zero. For inference, `prepacked.py` instead uses a copy of the weights that has been
*packed* once into the order in which they are read.

An operation returns its output and `backward`, which takes dy = ∂loss/∂y, adds into the parameters' gradients, and
returns the inputs'. `ops` is the CPU back end, and the *reference* is the plain NumPy version in `ops.dense`. Numba
compiles each `@kernel`.
"""

import numpy as np
from numba import float32

from whygrad.backends.cpu import prepacked
from whygrad.backends.cpu.compile import kernel
from whygrad.backends.cpu.formats import NumberFormat
from whygrad.backends.cpu.gemm import AS_IS, NO_FLOOR, TRANSPOSED, choose_format, gemm
from whygrad.backends.cpu.memory import equal_block_size
from whygrad.backends.cpu.simd import use_widest_registers
from whygrad.core.arrays import Array, Backward, check_shape
from whygrad.ops import Ops
from whygrad.ops import dense as reference

RELU_FLOOR = np.float32(0)  # ReLU is max(0, z).
# The backward pass through a ReLU takes a block of rows at a time, so that their gradient never leaves the cache.
# A layer with more than `MAX_WEIGHTS_FOR_BLOCKS` weights takes all its rows at once instead.
MAX_WEIGHTS_FOR_BLOCKS = 100_000
BACKWARD_BLOCK_ROWS = 288


def linear(ops: Ops, x: Array, weight: Array, bias: Array) -> tuple[Array, Backward]:
    return dense(ops, x, weight, bias, activation="linear")


def dense(ops: Ops, x: Array, weight: Array, bias: Array, activation: str) -> tuple[Array, Backward]:
    """Apply a dense layer. Any activation other than ReLU is left to the reference, which calls `ops.linear`."""
    if activation not in ("linear", "relu"):
        return reference.dense(ops, x, weight, bias, activation)
    check_shape("inputs", x, (len(x), weight.shape[1]))
    number_format = choose_format(ops, weight)
    has_relu = activation == "relu"
    y = np.empty((len(x), len(weight)), np.float32)
    forward(ops, number_format, y, x, weight, bias, RELU_FLOOR if has_relu else NO_FLOOR)
    # Without a ReLU, `backward` does not hold on to y, which can then be freed as soon as it has been read.
    relu_output = y if has_relu else None

    def backward(dy: Array, dweight: Array, dbias: Array) -> Array:
        dx = np.empty_like(x)
        if relu_output is None:
            linear_backward(number_format, dx, dweight, dbias, dy, x, weight)
        else:
            _relu_layer_backward(number_format, dx, dweight, dbias, dy, relu_output, x, weight)
        return dx

    return y, backward


def forward(
    ops: Ops, number_format: NumberFormat, y: Array, x: Array, weight: Array, bias: Array, floor: np.float32
) -> None:
    """Set y = max(floor, x Wᵀ + b)."""
    x = np.ascontiguousarray(x, np.float32)
    layer = ops.packed_form(weight, bias)  # None while the weights may still change, as in training
    if layer is None:
        gemm(number_format, y, bias[None], floor, x, AS_IS, weight, TRANSPOSED)
    else:
        prepacked.apply_layer(y, x, layer.panels, layer.int8_terms, floor)


@kernel
def linear_backward(
    number_format: NumberFormat, dx: Array, dweight: Array, dbias: Array, dz: Array, x: Array, weight: Array
) -> None:
    """For z = x Wᵀ + b, add into the gradients of the weights and the bias, and overwrite `dx`."""
    use_widest_registers()
    for t in range(dz.shape[0]):
        for n in range(dz.shape[1]):
            dbias[n] += dz[t, n]
    gemm(number_format, dweight, dweight, NO_FLOOR, dz, TRANSPOSED, x, AS_IS)  # dweight += dzᵀ @ x
    gemm(number_format, dx, dx[:0], NO_FLOOR, dz, AS_IS, weight, AS_IS)  # dx = dz @ W


@kernel
def _relu_layer_backward(
    number_format: NumberFormat,
    dx: Array,
    dweight: Array,
    dbias: Array,
    dy: Array,
    y: Array,
    x: Array,
    weight: Array,
) -> None:
    """Do the same as `linear_backward` for y = relu(z), where dz is dy wherever y is positive, and 0 elsewhere."""
    use_widest_registers()
    block_rows = (
        len(y) if weight.size > MAX_WEIGHTS_FOR_BLOCKS else equal_block_size(len(y), BACKWARD_BLOCK_ROWS)
    )
    dz = np.empty((block_rows, y.shape[1]), np.float32)
    for first in range(0, len(y), max(1, block_rows)):
        rows = slice(first, first + block_rows)
        dy_block = dy[rows]
        y_block = y[rows]
        for t in range(len(y_block)):
            for n in range(y.shape[1]):
                gradient = dy_block[t, n]  # It is read either way, so that the loop needs no branch.
                dz[t, n] = gradient if y_block[t, n] > 0 else float32(0)
        linear_backward(number_format, dx[rows], dweight, dbias, dz[: len(y_block)], x[rows], weight)
