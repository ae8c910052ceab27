"""This module has the course's exercise on dropout, from lesson 14.

Any random mask is a right one, so a learner's dropout is graded in two steps. Its masks must have the right statistics,
and then its numbers must be the reference's for the cells (array elements) that it has chosen to drop. `Noise` holds
all that decides a mask: the rate, a key to seed the generator with, and where these rows start in the batch.

A learner's function must match whygrad's operation of the same name on each `case` of arguments. A `Mistake` names a
result, computes it as a learner with that mistake would, and has the hint to show if theirs matches. It is given `v`,
which holds the case's arguments by name, the right output (`v.y`), what `backward` is handed (`v.dy`) and the right
gradients (`v.dx` for x).
"""

import math
from dataclasses import replace

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import Operation
from whygrad.core.run import Noise
from whygrad.course.exercise import Exercise, Mistake, case, random_array
from whygrad.course.operations.common import (
    FACTOR_MISSING_IN_BACKWARD,
    built_in_exercise,
)
from whygrad.messages import Message

# A mask's statistics are measured at this dropout rate, on an array of this shape.
TEST_RATE = 0.25
TEST_SHAPE = (100, 100)
RATE_TOLERANCE = 0.03

DROPPED_CELL_HAS_GRADIENT = Message("A dropped cell gets a gradient too.")

# The arguments are x and noise.
DROPOUT = built_in_exercise(
    "dropout",
    lesson=14,
    cases=[
        case([[1, 2, 3, 4]], Noise(rate=0.5, key=1, first_row=0)),
        case(random_array(3, 4), Noise(rate=0.25, key=2, first_row=0)),
        case(random_array(2, 3), Noise(rate=0.0, key=3, first_row=0)),
    ],
    mistakes=[
        Mistake(
            "y",
            lambda v: v.y * (1 - v.noise.rate),
            Message("The cells that stay have not grown to make up for the others."),
        ),
        Mistake("dx", lambda v: v.dy / (1 - v.noise.rate), DROPPED_CELL_HAS_GRADIENT),
        Mistake("dx", lambda v: v.dy, DROPPED_CELL_HAS_GRADIENT),
        Mistake("dx", lambda v: v.dx * (1 - v.noise.rate), FACTOR_MISSING_IN_BACKWARD),
    ],
)


def with_learners_mask(exercise: Exercise, dropout: Operation) -> Exercise:
    """Return the exercise with a reference that drops the same cells as the learner's function does."""

    def reference(x: Array, noise: Noise) -> tuple[Array, Backward]:
        is_kept = ~_find_dropped_cells(dropout, x.shape, noise)
        factor = is_kept / (1 - noise.rate)
        return x * factor, lambda dy: dy * factor

    return replace(exercise, reference=reference)


def find_mask_problem(dropout: Operation) -> Message | None:
    """Say what is wrong if a dropout's masks have the wrong rate, cannot be repeated, or are not random."""
    dropped = _find_dropped_cells(dropout, TEST_SHAPE, Noise(TEST_RATE, key=1, first_row=0))
    with_same_key = _find_dropped_cells(dropout, TEST_SHAPE, Noise(TEST_RATE, key=1, first_row=0))
    with_other_key = _find_dropped_cells(dropout, TEST_SHAPE, Noise(TEST_RATE, key=2, first_row=0))
    if abs(dropped.mean() - TEST_RATE) > RATE_TOLERANCE:
        return Message(
            "At a rate of {rate}, it dropped {share:.0%} of {cells:,} cells. The rate is the share that is dropped.",
            rate=TEST_RATE,
            share=dropped.mean(),
            cells=math.prod(TEST_SHAPE),
        )
    if (dropped != with_same_key).any():
        return Message(
            "The same noise gave two different masks, so no run could be repeated. Seed the generator with it."
        )
    ignores_key = (dropped == with_other_key).all()
    repeats_rows = (dropped == dropped[0]).all()
    repeats_columns = (dropped == dropped[:, :1]).all()
    if ignores_key or repeats_rows or repeats_columns:
        return Message(
            "The same cells are dropped each time, or in each row. Every cell needs a draw of its own, from noise.key."
        )
    return None


def _find_dropped_cells(dropout: Operation, shape: tuple[int, ...], noise: Noise) -> Array:
    """Return which elements a dropout sets to 0, in an array of ones."""
    return np.asarray(dropout(np.ones(shape), noise)[0]) == 0
