"""This module holds the gated linear unit (GLU): one set of neurons decides how much of another's output passes.

Each function returns its output, and a function `backward` from ∂loss/∂output to ∂loss/∂input.
`ops` is the set of all operations, and `ops.at(name)` only names a step for `whygrad explain`.
"""

from whygrad.core.arrays import Array, Backward, check_shape
from whygrad.core.operation import Operations, described
from whygrad.messages import Message


@described(Message("the gate times what it lets through, cell by cell"))
def multiply(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a b, element by element, so ∂y/∂a = b and ∂y/∂b = a."""
    check_shape("a factor", b, a.shape)
    y = a * b

    def backward(dy: Array) -> tuple[Array, Array]:
        return dy * b, dy * a

    return y, backward


def gated(ops: Operations, z: Array, x: Array, activation: str) -> tuple[Array, Backward]:
    """y = f(z) x. With swish as f, this is SwiGLU."""
    if activation == "linear":
        return ops.at("gated").multiply(z, x)
    # The activation's name picks its operation: "leaky-relu" is `ops.leaky_relu`.
    gate, activation_backward = getattr(ops.at("opened"), activation.replace("-", "_"))(z)
    y, multiply_backward = ops.at("gated").multiply(gate, x)

    def backward(dy: Array) -> tuple[Array, Array]:
        dgate, dx = multiply_backward(dy)
        return activation_backward(dgate), dx

    return y, backward
