"""This module runs a model for its next-token probabilities, and backward from the probability of one token.

`whygrad why` makes its ablations and its gradient attributions from such passes. They go through the model's `loss`
alone, in which `replace_loss` swaps the last operation for `_from_hidden` or `_from_logits`. A *hook* is a function
that is called in the place of an operation. Like any operation, it returns its result and its backward function.
"""

from collections.abc import Mapping

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import Operations
from whygrad.core.run import Batch, Model, Run
from whygrad.insight.why.hooks import Hook
from whygrad.tasks.sequence.logits import replace_loss


class Prediction:
    """One forward pass, of which only the last `rows` rows are scored, or all if that is None.

    `hooks` may watch or change the model's other operations. With `for_backward`, `run_backward` can be called.
    """

    log_probabilities: np.ndarray  # [rows, vocabulary], in float64

    def __init__(
        self,
        model: Model,
        ops: Operations,
        batch: Batch,
        rows: int | None = 1,
        hooks: Mapping[str, Hook] | None = None,
        for_backward: bool = False,
    ) -> None:
        self._scored_rows = slice(None) if rows is None else slice(-rows, None)
        self._output_weight: np.ndarray | None = None
        self._token = 0  # `run_backward` sets this to the token whose log-probability it differentiates.
        # The backward pass needs a buffer to add the parameters' gradients into, although nothing here reads them.
        gradients = np.zeros_like(model.parameters.flat) if for_backward else None
        run = Run(replace_loss(ops, self._from_hidden, self._from_logits, hooks), gradients)
        _, backward = model.loss(batch, run)
        self._backward = backward if for_backward else None

    def run_backward(self, token: int) -> None:
        """Send back the gradient of a token's log-probability in the last row, for the hooks to watch."""
        assert self._backward
        self._token = token
        backward = self._backward
        self._backward = None  # This lets go of the pass's values, which the closure holds.
        dloss = 1.0  # The backward functions below ignore this, and start from `self._token`.
        backward(dloss)

    def hidden_gradient(self, token: int) -> np.ndarray:
        """Return the gradient of a token's log-probability in the last row, at the output layer's input.

        It is the token's row of the output layer's weights, less the mean of all rows weighted by their probabilities.
        """
        weight = self._output_weight
        assert weight is not None, "The model's loss does not end in `output_loss`."
        return weight[token] - np.exp(self.log_probabilities[-1]).astype(weight.dtype) @ weight

    def _from_hidden(self, x: Array, weight: Array, bias: Array) -> tuple[Array, Backward]:
        """Stand in for a fused output layer and loss. Only the scored rows go through that layer."""
        self._output_weight = weight
        self.log_probabilities = _log_softmax(x[self._scored_rows] @ weight.T + bias)

        def backward(dloss: float, dweight: Array, dbias: Array) -> Array:
            dx = np.zeros_like(x)
            dx[-1] = self.hidden_gradient(self._token)
            return dx

        return self.log_probabilities, backward

    def _from_logits(self, logits: Array) -> tuple[Array, Backward]:
        """Stand in for the loss of a model that has computed its logits itself."""
        self.log_probabilities = _log_softmax(logits[self._scored_rows])

        def backward(dloss: float) -> Array:
            dlogits = np.zeros_like(logits)
            dlogits[-1] = -np.exp(self.log_probabilities[-1])
            dlogits[-1, self._token] += 1
            return dlogits

        return self.log_probabilities, backward


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float64)
    shifted -= shifted.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
