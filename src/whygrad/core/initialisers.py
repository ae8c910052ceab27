"""This module holds the ways to choose a model's first weights.

An initialiser is a function that takes a random generator and a shape, which is [neurons, inputs] for a matrix,
and returns an array of that shape.
"""

# Type hints are left unevaluated, because evaluating `np.random.Generator` would import numpy.random, which is slow.
from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

ArrayShape = tuple[int, ...]
Initialiser = Callable[["np.random.Generator", ArrayShape], np.ndarray]


def constant(value: float) -> Initialiser:
    """Return an initialiser that gives every weight this value."""
    return partial(_fill, value)


def uniform(limit: float) -> Initialiser:
    """Return an initialiser that draws evenly between −limit and limit."""
    return partial(_draw_uniform, limit)


def normal(deviation: float) -> Initialiser:
    """Return an initialiser that draws from a normal distribution around 0, with this standard deviation."""
    return partial(_draw_normal, deviation)


def xavier(random: np.random.Generator, shape: ArrayShape) -> np.ndarray:
    """Draw with variance 2 / (inputs + neurons), so that values and gradients both keep their size."""
    neurons = shape[0]
    inputs = math.prod(shape[1:])
    # A uniform distribution's variance is limit² / 3, which turns the 2 into a 6.
    return _draw_uniform(math.sqrt(6 / (inputs + neurons)), random, shape)


def he(random: np.random.Generator, shape: ArrayShape) -> np.ndarray:
    """Draw with variance 2 / inputs, where the 2 makes up for a ReLU turning about half of the inputs to zero."""
    inputs = math.prod(shape[1:])
    return _draw_normal(math.sqrt(2 / inputs), random, shape)


# These are named functions and not lambdas so that a model, which holds its initialisers, can be pickled.
def _fill(value: float, random: np.random.Generator, shape: ArrayShape) -> np.ndarray:
    return np.full(shape, value)


def _draw_uniform(limit: float, random: np.random.Generator, shape: ArrayShape) -> np.ndarray:
    return random.uniform(-limit, limit, shape)


def _draw_normal(deviation: float, random: np.random.Generator, shape: ArrayShape) -> np.ndarray:
    return random.normal(0, deviation, shape)


zeros = constant(0.0)
ones = constant(1.0)
