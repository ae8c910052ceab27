"""Two ways to train a model of a table for some epochs, with the same results: the loop, and its shortcut."""

from typing import Any

import numpy as np

from whygrad.backends.user_ops import UserOps
from whygrad.models.mlp import MLP, RowBatch, RowModel
from whygrad.training.recipe import Budget
from whygrad.training.step import Trainer

BIG_STEP = 1_000_000  # rows × parameters, from which the loop's matrix products beat the shortcut
ACTIVATIONS = ("linear", "relu", "leaky-relu", "sigmoid", "tanh", "softmax")  # as the kernel numbers them
FUSED = ("dense", "linear", "squared_error", "binary_cross_entropy", "cross_entropy", "mean", "adam")


class Loop:
    """Called with the order of the rows in each of the next epochs, it returns each step's loss."""

    def __init__(self, trainer: Trainer, rows: RowBatch, batch: int, steps: int) -> None:
        self.trainer, self.rows, self.batch, self.budget = trainer, rows, batch, Budget(steps)

    def __call__(self, orders: np.ndarray) -> np.ndarray:
        starts = range(0, self.rows.size, self.batch)
        batches = (self.rows.take(order[start : start + self.batch]) for order in orders for start in starts)
        return np.array([step.loss for step in self.trainer.train(batches, self.budget)])


class Shortcut(Loop):
    """The same for an MLP, with all those steps in one call of a kernel, on the trainer's own arrays."""

    def __init__(self, trainer: Trainer, rows: RowBatch, batch: int, steps: int) -> None:
        super().__init__(trainer, rows, batch, steps)
        assert isinstance(trainer.model, MLP)
        self.mlp = trainer.model
        self.inputs, self.targets = (np.ascontiguousarray(a, float) for a in (rows.inputs, rows.targets))
        self.decays = np.zeros(self.mlp.parameters.size)
        starts, layers = np.cumsum([0, *self.mlp.widths]), []
        for n, layer in enumerate(self.mlp.layers):
            layer.weight.view(self.decays)[...] = trainer.recipe.weight_decay
            places = (layer.weight.start, layer.bias.start, *starts[n : n + 2])
            layers.append([*self.mlp.widths[n : n + 2], *places, ACTIVATIONS.index(layer.activation)])
        self.layers = np.array(layers, np.uint64)

    @staticmethod
    def suits(model: RowModel, batch: int, user_ops: UserOps) -> bool:
        """Not if it would do the work of an operation that the user has replaced."""
        if not isinstance(model, MLP) or batch * model.parameters.size > BIG_STEP:
            return False
        fused = {*FUSED, *(name.replace("-", "_") for name in model.activations)}
        return set(model.activations) <= set(ACTIVATIONS) and fused.isdisjoint(user_ops.operations)

    def __call__(self, orders: np.ndarray) -> np.ndarray:
        from whygrad.backends.cpu.mlp import train  # Importing Numba takes longer than a short run.

        trainer, recipe = self.trainer, self.trainer.recipe
        count = len(orders) * len(range(0, len(self.inputs), self.batch))
        rates = np.full(count, float(recipe.lr))
        if recipe.cooldown:
            left = 1 - (trainer.steps + np.arange(count) + 0.5) / (self.budget.steps or 1)
            rates *= np.minimum(1, left / recipe.cooldown)
        weights = self.mlp.parameters.flat
        moments: Any = trainer.optimizer.state
        first, second = moments.get("first", weights), moments.get("second", weights)  # SGD has none.
        model = (self.layers, self.mlp.loss_name == "cross-entropy", weights, first, second, self.decays)
        data = (self.inputs, self.targets, orders, self.batch)
        losses = train(*model, recipe.optimizer == "adam", recipe.betas, *data, rates, trainer.steps)
        trainer.steps += len(losses)
        return losses
