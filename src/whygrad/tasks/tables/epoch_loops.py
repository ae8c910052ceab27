"""This module has two loops that train a table's model for some epochs, with the same results.

`StepLoop` calls the trainer once for each batch, and works for any model. A small MLP's step is so short that Python's
overhead would be most of it, so `FusedLoop` does all the steps in one call of a compiled kernel.
"""

import math
from collections.abc import Iterator

import numpy as np

from whygrad.backends.user_ops import UserOps
from whygrad.models.mlp import MLP, RowBatch, RowModel
from whygrad.training.recipe import Budget
from whygrad.training.trainer import Trainer

# A step's work is its rows × the model's parameters. Above this, the matrix products of `StepLoop` are faster.
MAX_FUSED_STEP_WORK = 1_000_000
# The cost of Python's overhead in one step of `StepLoop`, in the same unit. Other modules estimate run times by it.
STEP_OVERHEAD_WORK = 200_000
# The kernel knows an activation by its index here.
FUSED_ACTIVATIONS = ("linear", "relu", "leaky-relu", "sigmoid", "tanh", "softmax")
# The kernel has its own code for these operations too, so it would ignore a user's replacement for any of them.
FUSED_OPERATIONS = (
    "dense",
    "linear",
    "squared_error",
    "binary_cross_entropy",
    "cross_entropy",
    "mean",
    "adam",
)


class StepLoop:
    """This loop hands the trainer one batch at a time. `total_steps` is the length of the whole run."""

    def __init__(self, trainer: Trainer, rows: RowBatch, batch_size: int, total_steps: int) -> None:
        self.trainer = trainer
        self.rows = rows
        self.batch_size = batch_size
        self.total_steps = total_steps

    def run_epochs(self, orders: np.ndarray) -> np.ndarray:
        """Train, and return each step's loss. `orders` is [epochs, rows]: the order of the rows in each epoch.

        Training stops after the first loss that is not finite.
        """
        steps = self.trainer.train(self._cut_batches(orders), Budget(self.total_steps))
        return np.array([step.loss for step in steps])

    def _cut_batches(self, orders: np.ndarray) -> Iterator[RowBatch]:
        for order in orders:
            for start in range(0, self.rows.size, self.batch_size):
                yield self.rows.take(order[start : start + self.batch_size])


class FusedLoop(StepLoop):
    """This loop trains an MLP in the kernel `backends.cpu.mlp`, which updates the trainer's own arrays in place."""

    def __init__(self, trainer: Trainer, rows: RowBatch, batch_size: int, total_steps: int) -> None:
        super().__init__(trainer, rows, batch_size, total_steps)
        assert isinstance(trainer.model, MLP)
        self.mlp = trainer.model
        self.inputs = np.ascontiguousarray(rows.inputs, float)
        self.targets = np.ascontiguousarray(rows.targets, float)
        self.layer_table = _tabulate_layers(self.mlp)
        # All the parameters lie end to end in one flat array, and `weight_decays` has a rate for each of its numbers.
        # `view` picks one weight matrix's part, so a bias's rate stays 0. `trainer.recipe` is the optimiser's settings.
        self.weight_decays = np.zeros(self.mlp.parameters.size)
        for layer in self.mlp.layers:
            layer.weight.view(self.weight_decays)[...] = trainer.recipe.weight_decay

    @staticmethod
    def suits(model: RowModel, batch_size: int, user_ops: UserOps) -> bool:
        """Return whether the kernel can train this model, and is the faster way.

        `user_ops` holds the user's replacements for built-in operations. The kernel would bypass them.
        """
        if not isinstance(model, MLP) or batch_size * model.parameters.size > MAX_FUSED_STEP_WORK:
            return False
        if any(activation not in FUSED_ACTIVATIONS for activation in model.activations):
            return False
        activations = [activation.replace("-", "_") for activation in model.activations]
        return not any(name in user_ops.operations for name in (*FUSED_OPERATIONS, *activations))

    def run_epochs(self, orders: np.ndarray) -> np.ndarray:
        """Do as `StepLoop.run_epochs` does, in one call of the kernel."""
        from whygrad.backends.cpu.mlp import train  # Importing Numba takes longer than a short run.

        recipe = self.trainer.recipe
        weights = self.mlp.parameters.flat
        # SGD keeps no moments. The kernel then ignores these two arrays, but needs something of the right type.
        first_moments = self.trainer.optimizer.state.get("first", weights)
        second_moments = self.trainer.optimizer.state.get("second", weights)
        steps_per_epoch = math.ceil(self.rows.size / self.batch_size)

        uses_cross_entropy = self.mlp.loss_name == "cross-entropy"  # or else squared error
        uses_adam = recipe.optimizer == "adam"  # or else SGD

        losses = train(
            self.layer_table,
            uses_cross_entropy,
            weights,
            first_moments,
            second_moments,
            self.weight_decays,
            uses_adam,
            recipe.betas,
            self.inputs,
            self.targets,
            orders,
            self.batch_size,
            self._schedule_rates(len(orders) * steps_per_epoch),
            self.trainer.steps,
        )
        self.trainer.steps += len(losses)
        return losses

    def _schedule_rates(self, step_count: int) -> np.ndarray:
        """Return the learning rates of the next steps. As in the trainer, each is the rate at its step's middle."""
        recipe = self.trainer.recipe
        rates = np.full(step_count, float(recipe.lr))
        if recipe.cooldown:  # This is the last share of the run, over which the rate falls linearly to 0.
            step_middles = self.trainer.steps + np.arange(step_count) + 0.5
            progress = step_middles / (self.total_steps or 1)  # from 0 to 1 over the whole run
            rates *= np.minimum(1, (1 - progress) / recipe.cooldown)
        return rates


def _tabulate_layers(mlp: MLP) -> np.ndarray:
    """Describe the layers as the kernel reads them, with one row of integers for each."""
    # The kernel keeps a row's inputs and then each layer's outputs end to end, in one array. For the widths 2, 8 and
    # 1, they start at 0, 2 and 10.
    value_starts = np.cumsum([0, *mlp.widths])
    table = [
        [
            mlp.widths[index],  # the number of inputs
            mlp.widths[index + 1],  # the number of neurons
            layer.weight.start,  # in the flat parameters
            layer.bias.start,
            value_starts[index],  # where its inputs start
            value_starts[index + 1],  # where its outputs start
            FUSED_ACTIVATIONS.index(layer.activation),
        ]
        for index, layer in enumerate(mlp.layers)
    ]
    return np.array(table, np.uint64)
