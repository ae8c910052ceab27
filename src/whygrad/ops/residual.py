"""This module holds dropout, and the residual sum that lets a value go round a sub-layer as well as through it.

Each function returns its output, and a function `backward` from ∂loss/∂output to ∂loss/∂input.
`Noise` holds the dropout rate, a key that seeds the mask, and `first_row`. When a batch is divided among threads, x is
one part of it, and `first_row` is where that part starts. `ops.at(name)` only names a step for `whygrad explain`.
"""

from whygrad.core.arrays import Array, Backward, check_shape, namespace
from whygrad.core.operation import Operations, described
from whygrad.core.run import MAX_UINT32, Noise, scramble
from whygrad.messages import Message


@described(Message("dropout: some cells become zero, and the others grow"))
def dropout(x: Array, noise: Noise) -> tuple[Array, Backward]:
    """y = m x, where m is 0 for a dropped element and 1 / (1 − rate) for a kept one, so ∂y/∂x = m."""
    xp = namespace(x)
    rows, width = x.shape
    # A 32-bit hash of each element's index in the whole batch serves as its random number.
    places = xp.arange(rows * width, dtype=xp.int64, device=x.device) + noise.first_row * width
    kept = scramble(places + noise.key) >= int(noise.rate * MAX_UINT32)
    factor = xp.astype(xp.reshape(kept, x.shape), x.dtype) / (1 - noise.rate)
    y = x * factor

    def backward(dy: Array) -> Array:
        return dy * factor

    return y, backward


@described(Message("add: the sub-layer's input plus its result"))
def add(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a + b, so each gets the whole of dy."""
    check_shape("a summand", b, a.shape)
    y = a + b

    def backward(dy: Array) -> tuple[Array, Array]:
        return dy, dy

    return y, backward


def residual(ops: Operations, skip: Array, branch: Array, noise: Noise) -> tuple[Array, Backward]:
    """y = skip + dropout(branch)."""
    if not noise.rate:
        return ops.at("sum").add(skip, branch)
    dropped, dropout_backward = ops.at("dropout").dropout(branch, noise)
    y, add_backward = ops.at("sum").add(skip, dropped)

    def backward(dy: Array) -> tuple[Array, Array]:
        dskip, ddropped = add_backward(dy)
        return dskip, dropout_backward(ddropped)

    return y, backward
