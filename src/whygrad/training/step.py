"""This module is the training step: forward, backward, clip, update. Every model is trained by this one function.

It relies on a model's `loss`, which returns the loss and a function that runs the backward pass. The gradient is one
flat array, laid out like the model's weights.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from whygrad.core.arrays import Array, namespace
from whygrad.core.run import Batch, Model, Run
from whygrad.training.optimizers import Optimizer

# A function that adds some examples' gradient into an array, and returns their part of the batch's loss.
ForwardAndBackward = Callable[[Batch, Array], Array]
# A function like `accumulate_at_once`. It may cut the batch up, since the gradients of its pieces simply add.
Accumulate = Callable[[ForwardAndBackward, Batch, Array], tuple[Array, Array]]


def accumulate_at_once(
    forward_and_backward: ForwardAndBackward, batch: Batch, weights: Array
) -> tuple[Array, Array]:
    """Return the batch's loss and its gradient, from one pass over all of it."""
    gradient = namespace(weights).zeros_like(weights)
    loss = forward_and_backward(batch, gradient)
    return loss, gradient


def train_step(
    model: Model,
    batch: Batch,
    run: Run,
    optimizer: Optimizer,
    rate: float,
    accumulate: Accumulate = accumulate_at_once,
) -> float:
    """Learn from one batch, and return its loss from before the update.

    `run` is the context of one pass: the operations, the dropout and the number of steps so far. `rate` is the learning
    rate. If clipping is on and the gradient's norm is not finite, the loss is returned as NaN, so the caller stops.
    """
    xp = namespace(model.parameters.flat)
    max_norm = optimizer.recipe.clip  # 0 for no clipping

    def forward_and_backward(examples: Batch, gradient: Array) -> Array:
        loss, backward = model.loss(examples, replace(run, gradients=gradient))
        backward(1.0)  # ∂loss/∂loss is 1.
        return loss

    loss, gradient = accumulate(forward_and_backward, batch, model.parameters.flat)
    scale = None
    if max_norm:  # Gradient clipping: a gradient whose norm is above the limit is scaled down to it.
        norm = optimizer.measure_norm(gradient)
        scale = max_norm / xp.clip(norm, max_norm, None)
        # A norm that is not finite means divergence. Testing it with `if` would make a GPU wait before the update.
        loss = xp.where(xp.isfinite(norm), loss, xp.full_like(loss, math.nan))
    optimizer.update(gradient, scale, rate, step=run.step + 1)
    return float(loss)
