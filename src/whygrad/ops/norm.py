"""This module holds layer normalisation and RMSNorm, which rescale each row of x: T rows of D numbers.

Each returns its output and a function `backward`. That takes dy = ∂loss/∂y, adds the parameters' gradients into the
arrays that it is given, and returns ∂loss/∂x. In the code, γ is `gain`, β is `bias` and x̂ is `normal`.
"""

from whygrad.core.arrays import Array, Backward, namespace
from whygrad.core.operation import described
from whygrad.messages import Message

EPSILON = 1e-5  # keeps a row with no spread from being divided by zero


@described(Message("norm: (x − mean) / √(variance + ε), then γ and β"))
def layer_norm(x: Array, gain: Array, bias: Array, epsilon: float = EPSILON) -> tuple[Array, Backward]:
    """y = γ x̂ + β, where x̂ = (x − mean) / √(variance + ε) within each row.

    A number in x affects x̂ in three ways: directly, through the mean and through the variance.
    Those are the three terms of dx.
    """
    xp = namespace(x)
    centred = x - xp.mean(x, axis=-1, keepdims=True)  # [T, D]
    spread = xp.sqrt(xp.mean(centred * centred, axis=-1, keepdims=True) + epsilon)  # [T, 1]
    normal = centred / spread
    y = gain * normal + bias

    def backward(dy: Array, dgain: Array, dbias: Array) -> Array:
        dgain += xp.sum(dy * normal, axis=0)
        dbias += xp.sum(dy, axis=0)
        dnormal = dy * gain
        through_mean = xp.mean(dnormal, axis=-1, keepdims=True)
        through_variance = normal * xp.mean(dnormal * normal, axis=-1, keepdims=True)
        return (dnormal - through_mean - through_variance) / spread

    return y, backward


@described(Message("RMSNorm: x / √(mean of x² + ε), then γ"))
def rms_norm(x: Array, gain: Array, epsilon: float = EPSILON) -> tuple[Array, Backward]:
    """y = γ x̂, where x̂ = x / √(mean of x² + ε) within each row: a layer norm with no mean and no β.

    A number in x affects x̂ in two ways: directly, and through its row's root mean square, `size`.
    """
    xp = namespace(x)
    size = xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + epsilon)  # [T, 1]
    normal = x / size
    y = gain * normal

    def backward(dy: Array, dgain: Array) -> Array:
        dgain += xp.sum(dy * normal, axis=0)
        dnormal = dy * gain
        through_size = normal * xp.mean(dnormal * normal, axis=-1, keepdims=True)
        return (dnormal - through_size) / size

    return y, backward
