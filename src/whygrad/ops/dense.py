"""This module works out a layer of neurons as one matrix product: T rows of D inputs each, and N neurons.

Each function returns its output and a function `backward`. That takes ∂loss/∂output, adds the parameters' gradients
into the arrays that it is given, and returns ∂loss/∂x. `ops` is the set of all operations, and `ops.at(name)` only
names a step for `whygrad explain`.
"""

from whygrad.core.arrays import Array, Backward, check_shape, namespace
from whygrad.core.operation import Operations, described
from whygrad.messages import Message


@described(Message("a dense layer: weights × inputs, plus a bias"))
def linear(x: Array, weight: Array, bias: Array) -> tuple[Array, Backward]:
    """z = x Wᵀ + b. Each row of W holds one neuron's weights.

    An input feeds every neuron and a weight meets every row, so each gradient is a sum over those paths.
    """
    check_shape("inputs", x, (x.shape[0], weight.shape[1]))
    z = x @ weight.T + bias  # [T, D] @ [D, N] → [T, N]

    def backward(dz: Array, dweight: Array, dbias: Array) -> Array:
        dweight += dz.T @ x  # [N, D]
        dbias += namespace(dz).sum(dz, axis=0)  # [N]
        return dz @ weight  # [T, D]

    return z, backward


def dense(ops: Operations, x: Array, weight: Array, bias: Array, activation: str) -> tuple[Array, Backward]:
    """y = f(x Wᵀ + b)."""
    if activation == "linear":
        return ops.linear(x, weight, bias)
    z, linear_backward = ops.at("z").linear(x, weight, bias)
    # The activation's name picks its operation: "leaky-relu" is `ops.leaky_relu`.
    y, activation_backward = getattr(ops, activation.replace("-", "_"))(z)

    def backward(dy: Array, dweight: Array, dbias: Array) -> Array:
        return linear_backward(activation_backward(dy), dweight, dbias)

    return y, backward
