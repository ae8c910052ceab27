"""This module holds the update rules of the AdamW and Muon optimisers.

`value` is the weights, `rate` the learning rate and `decay` the weight decay. The weights and the running averages are
changed in place.
"""

from whygrad.core.arrays import Array, namespace

ADAM_EPSILON = 1e-8  # keeps a step from being divided by zero
# Muon's update is scaled to this root mean square, which is typical of AdamW's, so one learning rate suits both.
MUON_STEP_RMS = 0.2
# The coefficients (a, b, c) of each round of the Newton-Schulz iteration in `_orthogonalise`.
# A round turns each singular value s into a s + b s³ + c s⁵. Its coefficients keep that as close to 1 as possible over
# the range of s that the previous round leaves. These three rounds, in place of the usual five, take every s between
# 0.008 and 1 to between 0.65 and 1.35.
NEWTON_SCHULZ = [(8.0966, -23.248, 16.8506), (3.7141, -2.7236, 0.5201), (2.8264, -2.0753, 0.4498)]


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
    """AdamW: step along the gradient's running mean, divided by its running root mean square.

    `first` and `second` are the running means of the gradient and of its square. `step` is the number of this
    update, from 1.
    """
    beta1, beta2 = betas
    blend(first, gradient, 1 - beta1)
    blend(second, gradient * gradient, 1 - beta2)
    # Bias correction: both averages start at zero, so the early ones are too small by a known factor.
    mean = first / (1 - beta1**step)
    square = second / (1 - beta2**step)
    value -= rate * (mean / (namespace(value).sqrt(square) + ADAM_EPSILON) + decay * value)


def muon(value: Array, velocity: Array, gradient: Array, rate: float, decay: float, momentum: float) -> None:
    """Muon, on a stack of matrices: Nesterov momentum, with every direction of the step made equally long."""
    # The arrays are [matrices, rows, columns], and `velocity` is the running mean of the gradient.
    blend(velocity, gradient, 1 - momentum)
    direction = _orthogonalise(gradient + momentum * (velocity - gradient))
    # The root mean square of an orthogonal matrix is 1 / √(its longer side).
    scale = MUON_STEP_RMS * max(value.shape[1:]) ** 0.5
    value -= rate * (scale * direction + decay * value)


def _orthogonalise(x: Array) -> Array:
    """Bring each matrix's singular values close to 1, with matrix products alone.

    a X + b (X Xᵀ) X + c (X Xᵀ)² X keeps the directions, and turns a singular value s into a s + b s³ + c s⁵.
    """
    # A tall matrix is transposed into a wide one, for which X Xᵀ is smaller. That recurses only once.
    if x.shape[1] > x.shape[2]:
        return _orthogonalise(x.mT).mT
    xp = namespace(x)
    # The iteration needs singular values of at most 1, so x is scaled down twice, first by its Frobenius norm.
    # 1e-12 and 1e-6 prevent a division by zero.
    x = x / (xp.sqrt(xp.sum(x * x, axis=(1, 2), keepdims=True)) + 1e-12)
    gram = x @ x.mT
    # No singular value exceeds (Σ s⁴)^¼, and that bound is much tighter than the Frobenius norm, used above.
    bound = xp.sum(gram * gram, axis=(1, 2), keepdims=True) ** 0.25 + 1e-6
    x = x / bound
    gram = gram / bound**2
    for round_number, (a, b, c) in enumerate(NEWTON_SCHULZ):
        if round_number > 0:  # The first round uses the `gram` from above.
            gram = x @ x.mT
        x = a * x + (b * gram + c * (gram @ gram)) @ x
    return x
