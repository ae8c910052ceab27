"""The arithmetic of the optimisers. These change their first arguments in place."""

from whygrad.ops.arrays import Array, namespace

ADAM_EPSILON = 1e-8


def blend(average: Array, new: Array, share: float) -> None:
    """Move a running average this share of the way to the new values."""
    average += share * (new - average)


def adam(
    value: Array,
    first: Array,
    second: Array,
    gradient: Array,
    rate: float,
    decay: float,
    betas: tuple[float, float],
    step: int,
) -> None:
    """AdamW: step along the gradient's running mean, divided by its running root mean square."""
    blend(first, gradient, 1 - betas[0])
    blend(second, gradient * gradient, 1 - betas[1])
    # Both averages start at zero, so the early ones are too small by a known factor.
    mean, square = first / (1 - betas[0] ** step), second / (1 - betas[1] ** step)
    value -= rate * (mean / (namespace(value).sqrt(square) + ADAM_EPSILON) + decay * value)


def muon(value: Array, velocity: Array, gradient: Array, rate: float, decay: float, momentum: float) -> None:
    """Muon, on a stack of matrices: Nesterov momentum, with every direction of the step made equally long."""
    blend(velocity, gradient, 1 - momentum)
    direction = orthogonalise(gradient + momentum * (velocity - gradient))
    size = (
        0.2 * max(value.shape[1:]) ** 0.5
    )  # as long as a typical step of AdamW, so that one rate suits both
    value -= rate * (size * direction + decay * value)


NEWTON_SCHULZ = [(3.4445, -4.7750, 2.0315)] * 5


def orthogonalise(x: Array) -> Array:
    """Bring each matrix's singular values close to 1, with matrix products alone.

    a X + b (X Xᵀ) X + c (X Xᵀ)² X keeps the directions, and turns a singular value s into a s + b s³ + c s⁵.
    """
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.mT).mT
    xp = namespace(x)
    x = x / (xp.sqrt(xp.sum(x * x, axis=(1, 2), keepdims=True)) + 1e-12)
    for a, b, c in NEWTON_SCHULZ:
        gram = x @ x.mT
        x = a * x + (b * gram + c * (gram @ gram)) @ x
    return x
