"""This module recognises a copied PyTorch network whose outputs are logits, and gives it its output activation.

PyTorch's cross-entropy losses apply the sigmoid or the softmax themselves, so a classifier ends in a bare Linear.
Only the training data can tell such a network from a regression model.
"""

from typing import NamedTuple

import numpy as np

from whygrad.core.run import Run
from whygrad.data.tables.table import Table
from whygrad.models.mlp import MLP
from whygrad.ops import Ops
from whygrad.tasks.tables.columns import Column
from whygrad.tasks.tables.conversion.layers import DenseArrays, assemble_mlp
from whygrad.tasks.tables.dataset import Dataset, prepare_dataset, r_squared
from whygrad.tasks.tables.settings import TableSettings


class Classifier(NamedTuple):
    """This is an MLP that gives probabilities, with the encoding of its table's columns."""

    mlp: MLP
    inputs: tuple[Column, ...]
    targets: tuple[Column, ...]


@np.errstate(all="ignore")
def complete_classifier(mlp: MLP, table: Table) -> Classifier | None:
    """Return the MLP with a sigmoid or softmax added, or None if its outputs are not logits of the table's classes."""
    output_count = mlp.widths[-1]
    class_count = len(set(table.columns[-1]))  # The last column is the target.
    # Logits come from a linear layer, for one target column: a logit for each class, or just one for two classes.
    if mlp.activations[-1] != "linear" or table.targets > 1 or class_count != max(2, output_count):
        return None

    activation = "softmax" if output_count > 1 else "sigmoid"
    settings = TableSettings(output_activation=activation, loss="cross-entropy", scale=False, holdout=0)
    dataset = prepare_dataset(table, settings)
    rows = dataset.training
    if rows.inputs.shape[1] != mlp.widths[0] or rows.targets.shape[1] != output_count:
        return None

    layers = [DenseArrays(layer.weight.value, layer.bias.value, layer.activation) for layer in mlp.layers]
    layers[-1] = layers[-1]._replace(activation=activation)
    classifier = assemble_mlp(layers, loss="cross-entropy")
    if activation == "sigmoid" and _fits_better_as_regression(mlp, classifier, dataset):
        return None
    return Classifier(classifier, dataset.inputs, dataset.targets)


def _fits_better_as_regression(mlp: MLP, classifier: MLP, dataset: Dataset) -> bool:
    """Return whether a lone output seems to have been trained towards the two labels themselves, with no sigmoid."""
    rows = dataset.training
    labels = np.array(dataset.targets[0].labels)
    are_numbers = labels.dtype.kind in "if"  # integers or floats
    # `rows.targets` holds 0 or 1, but a regression would have aimed at the table's own numbers, such as −1 and 1.
    regression_targets = labels[rows.targets.astype(int)] if are_numbers else rows.targets
    raw_outputs, _ = mlp(rows.inputs, Run(Ops()))
    probabilities, _ = classifier(rows.inputs, Run(Ops()))
    return r_squared(raw_outputs, regression_targets) > r_squared(probabilities, rows.targets)
