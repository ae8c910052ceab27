"""This module applies SGD, AdamW or Muon to a model's weights.

The arithmetic of each rule is in ops/updates.py. This file decides which parameters get which rule and how much
weight decay, and holds the optimiser's state. It relies on all the weights lying in one flat array, with parameters
of one kind side by side, so that a whole group of them is updated as one slice.
"""

import math
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from whygrad.core.arrays import Array, namespace
from whygrad.core.operation import Operations
from whygrad.core.parameters import Parameter, Parameters
from whygrad.training.recipe import OptimizerName, Recipe


class UpdateRule(NamedTuple):
    """This says how a parameter is updated."""

    algorithm: OptimizerName  # "sgd", "muon", or "adam", which means AdamW
    weight_decay: float
    matrix_shape: tuple[int, ...]  # for Muon, which works on whole matrices; () for the others

    @property
    def unit_size(self) -> int:
        """The number of weights that must be updated together: a matrix for Muon, and otherwise one."""
        return math.prod(self.matrix_shape)


class ParameterGroup(NamedTuple):
    """This is a slice of the flat weights, with the one rule that updates all of it."""

    span: slice
    rule: UpdateRule

    @property
    def size(self) -> int:
        return self.span.stop - self.span.start


class Optimizer:
    """This updates a model's weights in place. The `Recipe` names the optimiser and its hyperparameters.

    Each array of `state` is laid out like the weights. "first" and "second" are AdamW's moments, and Muon keeps its
    momentum in "first". "average" is the running average of the weights, if the recipe asks for one.
    """

    def __init__(self, parameters: Parameters, recipe: Recipe, ops: Operations) -> None:
        self.parameters = parameters
        self.recipe = recipe
        self.ops = ops
        self.groups = group_parameters(parameters, recipe)

        xp = namespace(parameters.flat)
        self.state: dict[str, Array] = {}
        if recipe.optimizer != "sgd":  # A Muon run needs both too, since it gives some parameters to AdamW.
            self.state["first"] = xp.zeros_like(parameters.flat)
            self.state["second"] = xp.zeros_like(parameters.flat)
        if recipe.average:
            self.state["average"] = xp.asarray(parameters.flat, copy=True)

    def measure_norm(self, gradient: Array) -> Array:
        """Return the Euclidean norm of the whole gradient."""
        return namespace(gradient).sqrt(sum_squares(gradient, self.groups))[0]

    def update(self, gradient: Array, scale: Array | None, rate: float, step: int) -> None:
        """Update every weight. `rate` is the learning rate, and `step` is the number of this update, from 1.

        `scale` is gradient clipping's factor, or None. The gradient is multiplied by it in place.
        """
        for group in self.groups:
            self.update_group(group, gradient, scale, rate, step)

    def update_group(
        self, group: ParameterGroup, whole_gradient: Array, scale: Array | None, rate: float, step: int
    ) -> None:
        """Update one group's weights, and then their running average."""
        span = group.span
        algorithm, decay, matrix_shape = group.rule
        weights = self.parameters.flat[span]
        gradient = whole_gradient[span]
        if scale is not None:
            gradient *= scale

        if algorithm == "sgd":
            direction = gradient + decay * weights if decay else gradient
            weights -= rate * direction
        elif algorithm == "adam":
            first = self.state["first"][span]
            second = self.state["second"][span]
            self.ops.adam(weights, first, second, gradient, rate, decay, self.recipe.betas, step)
        else:  # Muon
            stacked = (-1, *matrix_shape)  # [matrices, rows, columns]
            matrices = weights.reshape(stacked)
            velocity = self.state["first"][span].reshape(stacked)
            self.ops.muon(matrices, velocity, gradient.reshape(stacked), rate, decay, self.recipe.momentum)

        if self.recipe.average:
            # The average spans about the last `recipe.average` × `step` steps, so it lengthens as the run goes on.
            # With 0.1, at step 1,000 it moves 1/100 of the way to the current weights.
            newest_share = 1 / max(1.0, self.recipe.average * step)
            self.ops.blend(self.state["average"][span], weights, newest_share)


def group_parameters(parameters: Parameters, recipe: Recipe) -> list[ParameterGroup]:
    """Join neighbouring parameters that have the same rule into groups."""
    groups = []
    for rule, neighbours in groupby(parameters.in_buffer_order(), lambda p: choose_rule(p, recipe)):
        members = list(neighbours)
        span = slice(members[0].start, members[-1].start + members[-1].size)
        groups.append(ParameterGroup(span, rule))
    return groups


def choose_rule(parameter: Parameter, recipe: Recipe) -> UpdateRule:
    """Choose a parameter's rule. In a Muon run, only matrices between hidden layers get Muon, and the rest AdamW."""
    decay = _choose_weight_decay(parameter, recipe)
    if recipe.optimizer != "muon":
        return UpdateRule(recipe.optimizer, decay, matrix_shape=())
    if parameter.hidden:
        return UpdateRule("muon", decay, parameter.shape)
    return UpdateRule("adam", decay, matrix_shape=())


def _choose_weight_decay(parameter: Parameter, recipe: Recipe) -> float:
    if len(parameter.shape) < 2:  # a bias or a gain
        return 0.0
    # A matrix that is not between two hidden layers counts as an embedding table, which may have its own decay.
    if not parameter.hidden and recipe.table_decay is not None:
        return recipe.table_decay
    return recipe.weight_decay


def sum_squares(gradient: Array, groups: Iterable[ParameterGroup]) -> Array:
    """Return the sum of the squares of these groups' gradients, as an array of shape [1]."""
    total = namespace(gradient).zeros_like(gradient[:1])
    for group in groups:
        part = gradient[group.span]
        total = total + part @ part
    return total
