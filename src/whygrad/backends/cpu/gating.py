"""This module has fast CPU versions of language models' activations: `gelu_tanh`, and `gated` with swish (SwiGLU).

Both are z times a sigmoid, σ. Each is fused into one pass over its flattened arrays, and the backward pass works the
sigmoid out again, so nothing but the inputs is kept.

An operation returns its output and `backward`, which turns dy = ∂loss/∂y into the inputs' gradients. The *reference* is
its plain NumPy version, and `ops` is the set of all operations. Numba compiles each `@kernel`, and inlines each
`@helper`.
"""

import numpy as np
from numba import float32

from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.fast_math import exp
from whygrad.backends.cpu.simd import use_widest_registers
from whygrad.core.arrays import Array, Backward, check_shape
from whygrad.ops import Ops
from whygrad.ops import gating as reference
from whygrad.ops.activations import CUBIC, SQRT_2_OVER_PI


def gelu_tanh(z: Array) -> tuple[Array, Backward]:
    """Return y = z (1 + tanh u) / 2 for u = √(2/π) (z + 0.044715 z³). That is the same as z σ(2u)."""
    y = np.empty_like(z)
    gelu_forward(y.reshape(-1), z.reshape(-1))

    def backward(dy: Array) -> Array:
        dz = np.empty_like(z)
        _gelu_backward(dz.reshape(-1), dy.reshape(-1), z.reshape(-1))
        return dz

    return y, backward


def gated(ops: Ops, z: Array, x: Array, activation: str) -> tuple[Array, Backward]:
    """Return y = f(z) × x. Only swish, f(z) = z σ(z), has a kernel. Any other is left to the reference."""
    if activation != "swish":
        return reference.gated(ops, z, x, activation)
    check_shape("a factor", x, z.shape)
    y = np.empty_like(z)
    swiglu_forward(y.reshape(-1), z.reshape(-1), x.reshape(-1))

    def backward(dy: Array) -> tuple[Array, Array]:
        dz = np.empty_like(z)
        dx = np.empty_like(x)
        _swiglu_backward(dz.reshape(-1), dx.reshape(-1), dy.reshape(-1), z.reshape(-1), x.reshape(-1))
        return dz, dx

    return y, backward


@helper
def _sigmoid(z: np.float32) -> np.float32:
    """Return 1 / (1 + e⁻ᶻ), from an exponential that cannot overflow."""
    small = exp(-abs(z))
    return (float32(1) if z >= 0 else small) / (float32(1) + small)


@kernel
def gelu_forward(y: Array, z: Array) -> None:
    """Set y = z σ(2u), where u = √(2/π) (z + `CUBIC` z³), and `CUBIC` is 0.044715."""
    use_widest_registers()
    for i in range(len(z)):
        y[i] = z[i] * _sigmoid(
            float32(2 * SQRT_2_OVER_PI) * z[i] * (float32(1) + float32(CUBIC) * z[i] * z[i])
        )


@kernel
def _gelu_backward(dz: Array, dy: Array, z: Array) -> None:
    """With 2u = linear × (1 + bend) and gate = σ(2u), ∂y/∂z = gate × (1 + (1 − gate) × linear × (1 + 3 bend))."""
    use_widest_registers()
    for i in range(len(z)):
        linear = float32(2 * SQRT_2_OVER_PI) * z[i]
        bend = float32(CUBIC) * z[i] * z[i]
        gate = _sigmoid(linear * (float32(1) + bend))
        dz[i] = dy[i] * gate * (float32(1) + (float32(1) - gate) * linear * (float32(1) + float32(3) * bend))


@kernel
def swiglu_forward(y: Array, z: Array, x: Array) -> None:
    use_widest_registers()
    for i in range(len(z)):
        y[i] = z[i] * _sigmoid(z[i]) * x[i]


@kernel
def _swiglu_backward(dz: Array, dx: Array, dy: Array, z: Array, x: Array) -> None:
    """The derivative of swish is σ(z) + swish(z) × (1 − σ(z))."""
    use_widest_registers()
    for i in range(len(z)):
        gate = _sigmoid(z[i])
        swish = z[i] * gate
        dz[i] = dy[i] * x[i] * (gate + swish * (float32(1) - gate))
        dx[i] = dy[i] * swish
