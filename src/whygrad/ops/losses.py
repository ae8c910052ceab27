"""This module holds the losses. Each gives one number for each of the T rows, and `mean` makes one number of those.

A row has N outputs, or a logit for each of V classes. Each operation returns its output, and a function `backward` from
∂loss/∂output to ∂loss/∂input. `ops.at(name)` only names a step for `whygrad explain`.
"""

from whygrad.core.arrays import Array, Backward, check_shape, namespace
from whygrad.core.operation import Operations, described
from whygrad.messages import Message
from whygrad.ops.activations import sigmoid


@described(Message("the squared error"))
def squared_error(y: Array, targets: Array) -> tuple[Array, Backward]:
    """loss = Σ (ŷ − y)² over a row's outputs, so ∂loss/∂ŷ = 2 (ŷ − y)."""
    check_shape("targets", targets, y.shape)
    error = y - targets  # [T, N]
    losses = namespace(y).sum(error * error, axis=1)  # [T]

    def backward(dlosses: Array) -> Array:
        return dlosses[:, None] * 2 * error

    return losses, backward


@described(Message("cross-entropy: −ln of the right answer's probability"))
def binary_cross_entropy(z: Array, targets: Array) -> tuple[Array, Backward]:
    """loss = −Σ [y ln σ(z) + (1 − y) ln(1 − σ(z))], so ∂loss/∂z = σ(z) − y.

    It starts from z rather than σ(z), whose logarithm is −∞ once it has rounded to 0.
    """
    check_shape("targets", targets, z.shape)
    xp = namespace(z)
    losses = xp.sum(xp.logaddexp(xp.zeros_like(z), z) - targets * z, axis=1)  # [T]

    def backward(dlosses: Array) -> Array:
        return dlosses[:, None] * (sigmoid(z)[0] - targets)  # [0] is σ(z), without its `backward`.

    return losses, backward


@described(Message("cross-entropy: −ln of the right answer's probability"))
def cross_entropy(logits: Array, targets: Array, smoothing: float) -> tuple[Array, Backward]:
    """loss = −Σ wanted × ln p, with p = softmax(logits), so ∂loss/∂logits = p − wanted.

    `wanted` is 1 for the target's id and 0 for the others, with the share `smoothing` spread over all
    (label smoothing).
    """
    check_shape("target ids", targets, logits.shape[:1])
    xp = namespace(logits)
    classes = logits.shape[1]
    right = xp.arange(classes, device=logits.device) == targets[:, None]  # [T, V]
    wanted = xp.astype(right, logits.dtype) * (1 - smoothing) + smoothing / classes
    log_p = _log_softmax(logits)
    losses = -xp.sum(wanted * log_p, axis=1)  # [T]

    def backward(dlosses: Array) -> Array:
        return dlosses[:, None] * (xp.exp(log_p) - wanted)

    return losses, backward


@described(Message("the mean of the losses"))
def mean(losses: Array, total: int) -> tuple[Array, Backward]:
    """loss = Σ losses / total. `total` counts the whole batch, so the threads' losses and gradients add up."""
    xp = namespace(losses)
    loss = xp.sum(losses) / total

    def backward(dloss: Array) -> Array:
        return xp.ones_like(losses) * dloss / total

    return loss, backward


def output_loss(
    ops: Operations, x: Array, weight: Array, bias: Array, targets: Array, smoothing: float, total: int
) -> tuple[Array, Backward]:
    """Give every token of the vocabulary a score, and take the mean cross-entropy against the targets."""
    logits, linear_backward = ops.at("logits", (x, weight)).linear(x, weight, bias)  # [T, V]
    losses, entropy_backward = ops.at("losses").cross_entropy(logits, targets, smoothing)  # [T]
    loss, mean_backward = ops.at("loss").mean(losses, total)

    def backward(dloss: Array, dweight: Array, dbias: Array) -> Array:
        return linear_backward(entropy_backward(mean_backward(dloss)), dweight, dbias)

    return loss, backward


def _log_softmax(logits: Array) -> Array:
    """Return ln softmax(logits). Subtracting each row's largest changes nothing, and prevents overflow."""
    xp = namespace(logits)
    shifted = logits - xp.max(logits, axis=1, keepdims=True)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis=1, keepdims=True))
