"""This module holds the losses. The first three give a loss for each of the T rows, and `mean` averages those.

`output_loss` joins an output layer, the cross-entropy and the mean, as a model that predicts tokens needs.

A row has N outputs, or a logit for each of V classes. Each operation returns its output, and a function `backward` from
∂loss/∂output to ∂loss/∂input. `ops.at(name)` only names a step for `whygrad explain`.
"""

from whygrad.core.arrays import Array, Backward, check_shape, namespace
from whygrad.core.operation import Operations, described
from whygrad.messages import Message
from whygrad.ops.activations import sigmoid


@described(Message("the squared error"))
def squared_error(y: Array, targets: Array) -> tuple[Array, Backward]:
    """loss = Σ (y − target)² over a row's predictions y, so ∂loss/∂y = 2 (y − target)."""
    check_shape("targets", targets, y.shape)
    error = y - targets  # [T, N]
    losses = namespace(y).sum(error * error, axis=1)  # [T]

    def backward(dlosses: Array) -> Array:
        return dlosses[:, None] * 2 * error

    return losses, backward


@described(Message("cross-entropy: −ln of the right answer's probability"))
def binary_cross_entropy(z: Array, targets: Array) -> tuple[Array, Backward]:
    """loss = −Σ [target ln σ(z) + (1 − target) ln(1 − σ(z))], so ∂loss/∂z = σ(z) − target.

    The code uses the equal form Σ [ln(1 + eᶻ) − target z], because ln σ(z) is −∞ once σ(z) has rounded to 0.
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

    `wanted` is the target distribution. It gives 1 − `smoothing` to the target's id, and spreads the remaining
    `smoothing` evenly over all the classes (label smoothing).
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
    """loss = Σ losses / total. `total` is the number of rows in the whole batch.

    `losses` may be just one thread's part of the batch. The threads' results then add up to the batch's mean.
    """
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
