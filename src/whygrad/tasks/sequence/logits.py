"""This module gets at a sequence model's logits through nothing but its `loss`, by hooks on its operations.

That way the commands `explain`, `why` and `doctor` need to know nothing of the model's layers. The model's `loss` must
end in one of two ways:

- with the fused operation `output_loss`, which applies the output layer too, as in whygrad's Transformers;
- with `cross_entropy` on the logits under the name "losses", and then `mean` under the name "loss".

An operation returns its result and its backward function. A *hook* is called in an operation's place, with its *site*
(the name of that place in the model), the operation itself, and its arguments.
"""

from collections.abc import Callable, Mapping
from typing import Any, cast

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import Operation, Operations
from whygrad.core.run import Batch, Model, Run
from whygrad.insight.why.hooks import Hook, HookedOps

# A function of this type replaces `output_loss`. It gets the output layer's input, weight and bias. Its backward
# function takes the result's gradient, and two arrays to add the weight's and the bias's gradients to. It returns the
# input's gradient.
FromHidden = Callable[[Array, Array, Array], tuple[Array, Backward]]
# A function of this type replaces `cross_entropy`. It gets the logits, and its backward function returns their
# gradient.
FromLogits = Callable[[Array], tuple[Array, Backward]]


def replace_loss(
    ops: Operations,
    from_hidden: FromHidden,
    from_logits: FromLogits,
    other_hooks: Mapping[str, Hook] | None = None,
) -> Operations:
    """Return operations with which a model's `loss` gives the result of one of these two functions instead."""

    def output_loss(
        site: str, operation: Operation, x: Array, weight: Array, bias: Array, *others: Any
    ) -> tuple[Array, Backward]:
        return from_hidden(x, weight, bias)

    def cross_entropy(site: str, operation: Operation, logits: Array, *others: Any) -> tuple[Array, Backward]:
        return from_logits(logits) if site == "losses" else operation(logits, *others)

    # After `from_logits` there are no losses to average, so the final mean hands its result on unchanged.
    def mean(site: str, operation: Operation, x: Array, *others: Any) -> tuple[Array, Backward]:
        return _pass_through(x) if site == "loss" else operation(x, *others)

    hooks: dict[str, Hook] = {"output_loss": output_loss, "cross_entropy": cross_entropy, "mean": mean}
    return cast(Operations, HookedOps(ops, {**hooks, **(other_hooks or {})}))


def compute_logits(model: Model, ops: Operations, batch: Batch) -> Array:
    """Return the model's scores for the next token after each of a batch's tokens: [tokens, vocabulary]."""
    logits, _ = model.loss(batch, Run(replace_loss(ops, from_hidden=ops.linear, from_logits=_pass_through)))
    return logits


def _pass_through(x: Array) -> tuple[Array, Backward]:
    return x, lambda dy: dy
