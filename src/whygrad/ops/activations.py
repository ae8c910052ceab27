"""This module holds the activation functions.

Each returns its output, and a function `backward` from ∂loss/∂output to ∂loss/∂input.
`xp` is the array's library, such as NumPy, and `@described` gives the caption that `whygrad explain` shows.
"""

import math

from whygrad.core.arrays import Array, Backward, erf, namespace
from whygrad.core.operation import described
from whygrad.messages import Message

LEAK = 0.01  # the slope of `leaky_relu` below zero
# The published constants of GELU's approximation by tanh(c (z + k z³)), in `gelu_tanh`.
SQRT_2_OVER_PI = math.sqrt(2 / math.pi)  # c
CUBIC = 0.044715  # k


@described(Message("ReLU: below zero becomes zero"))
def relu(z: Array) -> tuple[Array, Backward]:
    """y = max(z, 0), so ∂y/∂z is 1 above zero, and 0 at and below it."""
    xp = namespace(z)
    y = xp.where(z <= 0, 0.0, z)

    def backward(dy: Array) -> Array:
        return xp.where(y > 0, dy, 0.0)

    return y, backward


@described(Message("leaky ReLU: below zero, a hundredth"))
def leaky_relu(z: Array) -> tuple[Array, Backward]:
    """y = z above zero and 0.01 z elsewhere, so ∂y/∂z is 1 or 0.01."""
    xp = namespace(z)
    y = xp.where(z > 0, z, LEAK * z)

    def backward(dy: Array) -> Array:
        return xp.where(z > 0, dy, LEAK * dy)

    return y, backward


@described(Message("sigmoid: squeezed between 0 and 1"))
def sigmoid(z: Array) -> tuple[Array, Backward]:
    """y = 1 / (1 + e⁻ᶻ), so ∂y/∂z = y (1 − y)."""
    xp = namespace(z)
    # Below zero, the equal form eᶻ / (1 + eᶻ) is used, because e⁻ᶻ could overflow there.
    small = xp.exp(-xp.abs(z))
    y = xp.where(z >= 0, 1.0, small) / (1 + small)

    def backward(dy: Array) -> Array:
        return dy * y * (1 - y)

    return y, backward


@described(Message("tanh: squeezed between −1 and 1"))
def tanh(z: Array) -> tuple[Array, Backward]:
    """y = tanh z, so ∂y/∂z = 1 − y²."""
    y = namespace(z).tanh(z)

    def backward(dy: Array) -> Array:
        return dy * (1 - y * y)

    return y, backward


@described(Message("GELU: a smooth ReLU"))
def gelu(z: Array) -> tuple[Array, Backward]:
    """y = z Φ(z), with Φ the normal distribution's cumulative curve, so ∂y/∂z = Φ(z) + z Φ′(z)."""
    below = (1 + erf(z / math.sqrt(2))) / 2  # Φ(z)
    y = z * below

    def backward(dy: Array) -> Array:
        density = namespace(z).exp(-z * z / 2) / math.sqrt(2 * math.pi)
        return dy * (below + z * density)

    return y, backward


@described(Message("GELU, as GPT-2 works it out: a smooth ReLU"))
def gelu_tanh(z: Array) -> tuple[Array, Backward]:
    """y = z (1 + t) / 2 with t = tanh(c (z + k z³)), so ∂y/∂z = (1 + t + z (1 − t²) c (1 + 3 k z²)) / 2."""
    t = namespace(z).tanh(SQRT_2_OVER_PI * (z + CUBIC * z * z * z))
    y = z * (1 + t) / 2

    def backward(dy: Array) -> Array:
        return dy * (1 + t + z * (1 - t * t) * SQRT_2_OVER_PI * (1 + 3 * CUBIC * z * z)) / 2

    return y, backward


@described(Message("swish: a smooth ReLU"))
def swish(z: Array) -> tuple[Array, Backward]:
    """y = z σ(z), so ∂y/∂z = σ(z) + y (1 − σ(z))."""
    gate, _ = sigmoid(z)
    y = z * gate

    def backward(dy: Array) -> Array:
        return dy * (gate + y * (1 - gate))

    return y, backward


@described(Message("softmax: each row's shares, which add up to 1"))
def softmax(z: Array) -> tuple[Array, Backward]:
    """yᵢ = e^zᵢ / Σⱼ e^zⱼ along the last axis, so dzᵢ = yᵢ (dyᵢ − Σⱼ dyⱼ yⱼ).

    A row that is entirely masked (all −∞) gives zeros. The two calls of `where` keep it from giving NaN.
    """
    xp = namespace(z)
    top = xp.max(z, axis=-1, keepdims=True)  # subtracting it changes nothing, and prevents overflow
    powers = xp.exp(z - xp.where(top == -math.inf, 0.0, top))
    total = xp.sum(powers, axis=-1, keepdims=True)
    y = powers / xp.where(total == 0, 1.0, total)

    def backward(dy: Array) -> Array:
        return y * (dy - xp.sum(dy * y, axis=-1, keepdims=True))

    return y, backward
