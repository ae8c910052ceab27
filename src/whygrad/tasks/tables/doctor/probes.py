"""This module measures a network and its rows, as evidence for the diagnoses of `whygrad doctor`.

Several functions here pass round a grouping of rows. That is an array with, for each row, the index of the first row
of its group.
"""

import copy

import numpy as np

from whygrad.core.operation import Operations
from whygrad.core.run import Run
from whygrad.models.mlp import MLP, RowBatch, RowModel
from whygrad.tasks.tables.training import compute_loss
from whygrad.training.recipe import Budget, Recipe
from whygrad.training.trainer import Trainer

SATURATED_SLOPE = 0.05  # An activation is saturated where its derivative is under this share of its greatest.


@np.errstate(all="ignore")
def compute_layer_outputs(model: RowModel, inputs: np.ndarray, ops: Operations) -> list[np.ndarray]:
    """Return each layer's outputs. A user's own model counts as one layer."""
    layers = model.layers if isinstance(model, MLP) else [model]
    outputs = []
    x = inputs
    for layer in layers:
        x, _ = layer(x, Run(ops))
        outputs.append(x)
    return outputs


def find_equal_rows(values: np.ndarray) -> np.ndarray:
    """Group the rows that are exactly equal."""
    values = values + 0.0  # This turns −0.0 into 0.0, whose bytes differ.
    first_index_by_bytes: dict[bytes, int] = {}
    groups = [first_index_by_bytes.setdefault(row.tobytes(), index) for index, row in enumerate(values)]
    return np.array(groups)


def find_close_rows(values: np.ndarray, tolerance: float) -> np.ndarray:
    """Group rows that are near their group's first row: within `tolerance` × the diagonal of the rows' bounding box."""
    radius = tolerance * np.linalg.norm(np.ptp(values, axis=0))
    ungrouped = -1
    groups = np.full(len(values), ungrouped)
    for row in range(len(values)):
        if groups[row] == ungrouped:
            candidates = np.flatnonzero(groups == ungrouped)
            distances = np.linalg.norm(values[candidates] - values[row], axis=1)
            groups[candidates[distances <= radius]] = row
    return groups


def group_means(groups: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the mean target of each row's group. No network that cannot tell a group's rows apart can do better."""
    sums = np.zeros_like(targets)
    np.add.at(sums, groups, targets)
    sizes = np.bincount(groups)
    return sums[groups] / sizes[groups, None]


def is_saturated(activation: str, outputs: np.ndarray) -> np.ndarray:
    """Return, for each output of a squashing activation, whether it lies where the curve is nearly flat."""
    if activation == "tanh":
        return 1 - outputs**2 < SATURATED_SLOPE
    if activation in ("sigmoid", "softmax"):
        return 4 * outputs * (1 - outputs) < SATURATED_SLOPE  # The slope y (1 − y) is ¼ at its steepest.
    return np.zeros(outputs.shape, bool)


def is_linearly_separable(inputs: np.ndarray, classes: np.ndarray) -> bool:
    """Return whether some single layer puts every row in its class.

    This is a linear programme with nothing to minimise. Its unknowns are each class's weights and bias, and it has a
    constraint for each row and each wrong class: the wrong class's score − the right class's score ≤ −1.
    """
    from scipy import optimize, sparse

    x = np.column_stack([inputs, np.ones(len(inputs))])  # The last column multiplies the bias.
    one_hot = np.eye(classes.max() + 1)
    rows, wrong_classes = np.nonzero(1 - one_hot[classes])  # each constraint's row and wrong class
    signs = one_hot[wrong_classes] - one_hot[classes[rows]]  # [constraints, classes]
    constraints = sparse.hstack([sparse.csr_array(sign[:, None] * x[rows]) for sign in signs.T])
    objective = np.zeros(constraints.shape[1])
    return optimize.linprog(
        objective, A_ub=constraints, b_ub=-np.ones(len(rows)), bounds=(None, None)
    ).success


def replay_losses(
    model: RowModel, rows: RowBatch, recipe: Recipe, ops: Operations, batch_size: int, steps: int
) -> np.ndarray:
    """Train a copy of the model for some steps. Return its loss over all the rows at the start and after each step.

    `recipe` holds the optimiser and its learning rate.
    """
    model = copy.deepcopy(model)
    order = np.random.default_rng(0).permutation(rows.size)
    batches = (
        rows.take(order.take(np.arange(batch_size) + step * batch_size, mode="wrap")) for step in range(steps)
    )
    losses = [compute_loss(model, rows, ops)]
    no_limit = Budget()  # Training ends when the batches do.
    for _ in Trainer(model, recipe, ops).train(batches, no_limit):
        losses.append(compute_loss(model, rows, ops))
    return np.array(losses)
