"""This module has the course's exercises on softmax and the losses, from lessons 5 and 6.

A learner's function must match whygrad's operation of the same name on each `case` of arguments, and `edge_note` says
what is special about an edge case. A `Mistake` names a result, computes it as a learner with that mistake would, and
has the hint to show if theirs matches. It is given `v`, which holds the case's arguments by name, the right output
(`v.y`), what `backward` is handed (`v.dy`) and the right gradients (`v.dx` for x). For a loss, the output is instead
`v.loss`, and `backward` is handed `v.dloss`.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from whygrad.core.arrays import Array
from whygrad.course.exercise import Mistake, Values, case, random_array, reference_ops
from whygrad.course.operations.common import HUGE_INPUTS, built_in_exercise, wrong_axis
from whygrad.messages import Message

MASKED_SCORES = Message("Attention's mask puts −∞ among the scores.")

# The arguments are y (the predictions) and targets. So here `v.y` is an input, and "dy" is its gradient.
SQUARED_ERROR = built_in_exercise(
    "squared_error",
    lesson=5,
    cases=[
        case([[4]], [[1]]),
        case([[1, 2], [3, 5]], [[0, 0], [1, 1]]),
        case(random_array(3, 2), random_array(3, 2, seed=1)),
    ],
    mistakes=[
        wrong_axis("loss", lambda v: ((v.y - v.targets) ** 2).sum(axis=0)),
        Mistake(
            "dy",
            lambda v: v.dloss * 2 * (v.y - v.targets),
            Message(
                "dlosses has a number for each row, but NumPy has laid it along the columns. Make it a column first."
            ),
        ),
    ],
)


# The arguments are the rows' losses, and the total that their sum is divided by.
MEAN = built_in_exercise(
    "mean",
    lesson=5,
    cases=[
        case([1, 5], 2),
        case(
            [1, 2, 6],
            4,
            edge_note=Message("These rows are only a share of the batch, so total is not their number."),
        ),
    ],
    mistakes=[
        Mistake(
            "loss",
            lambda v: v.losses.mean(),
            Message("It is divided by the number of rows."),
        ),
    ],
)


def _softmax(z: Array) -> Array:
    y, _ = reference_ops.softmax(z)
    return y


def _list_wrong_sums(exponentiate: Callable[[Array], Array]) -> list[Mistake]:
    """List the mistakes of dividing softmax's exponentials by the wrong sums.

    The wrong numbers depend on whether the learner subtracts each row's maximum, so `exponentiate` is a parameter.
    """

    def normalise(v: Values, axis: int | None, keepdims: bool = False) -> Array:
        powers = exponentiate(v.z)
        return powers / powers.sum(axis=axis, keepdims=keepdims)

    return [
        wrong_axis("y", partial(normalise, axis=0)),
        Mistake(
            "y",
            partial(normalise, axis=None),
            Message("The whole array adds up to 1. Each row should."),
        ),
        Mistake(
            "y",
            partial(normalise, axis=-1),
            Message("The rows' totals were laid along the columns. See `keepdims`."),
        ),
        Mistake(
            "y",
            partial(normalise, axis=1, keepdims=True),
            Message("Axis 1 is the last only in a matrix, and attention gives softmax four axes."),
        ),
    ]


# The argument is z, the scores.
SOFTMAX = built_in_exercise(
    "softmax",
    lesson=6,
    cases=[
        case([[0, 1]]),
        case([[0, 1], [2, 0]]),
        case(random_array(2, 3)),
        case(random_array(2, 2, 3, 4)),
        case([[1000, 1001]], edge_note=HUGE_INPUTS),
        case(
            [[1000, 1001], [-1000, -1002]],
            edge_note=Message("One row is huge and the other tiny, so each needs its own largest number."),
        ),
        case([[1, -math.inf, 2]], edge_note=MASKED_SCORES),
    ],
    mistakes=[
        *_list_wrong_sums(np.exp),
        *_list_wrong_sums(lambda z: np.exp(z - z.max(axis=-1, keepdims=True))),
        wrong_axis("y", lambda v: _softmax(v.z.swapaxes(0, -1)).swapaxes(0, -1)),
        Mistake(
            "dz",
            lambda v: v.dy * v.y * (1 - v.y),
            Message(
                "Only the path from a score to its own share is counted. A score also lowers every other share in its "
                "row."
            ),
        ),
        Mistake(
            "dz",
            lambda v: v.y * (v.dy - (v.dy * v.y).sum()),
            Message("The sum runs over the whole array, and rows do not affect each other."),
        ),
        Mistake(
            "dz",
            lambda v: v.y * (v.dy - v.dy.sum(axis=-1, keepdims=True)),
            Message("In the sum, each dy should count by its share."),
        ),
    ],
)


def _dlogits_without_smoothing(v: Values) -> Array:
    _, backward = reference_ops.cross_entropy(v.logits, v.targets, smoothing=0.0)
    return backward(v.dloss)


# The arguments are the logits, the right classes, and the label smoothing.
CROSS_ENTROPY = built_in_exercise(
    "cross_entropy",
    lesson=6,
    cases=[
        case([[0, 1]], np.array([0]), 0.0),
        case([[0, 1], [2, 0]], np.array([1, 1]), 0.0),
        case(random_array(3, 4), np.array([2, 0, 2]), 0.0),
        case([[0, 1]], np.array([0]), 0.2),
        case(random_array(3, 4), np.array([2, 0, 2]), 0.1),
        case(
            [[1000, 0]],
            np.array([1]),
            0.0,
            edge_note=Message(
                "The right answer's probability rounds to 0, and ln 0 is −∞. Work out ln p without p."
            ),
        ),
    ],
    mistakes=[
        Mistake(
            "loss",
            lambda v: reference_ops.cross_entropy(v.logits, v.targets, smoothing=0.0)[0],
            Message("smoothing is not used."),
        ),
        Mistake(
            "dlogits",
            _dlogits_without_smoothing,
            Message("backward does not use smoothing."),
        ),
        Mistake(
            "dlogits",
            lambda v: v.dloss[:, None] * _softmax(v.logits),
            Message("Every score is pushed down, and none up: the wanted shares are missing."),
        ),
    ],
)


# The arguments are z (the logits) and targets.
BINARY_CROSS_ENTROPY = built_in_exercise(
    "binary_cross_entropy",
    lesson=6,
    cases=[
        case([[2]], [[1]]),
        case([[2]], [[0]]),
        case(random_array(3, 2), [[0, 1], [1, 1], [0, 0]]),
        case([[-1000], [1000]], [[1], [0]], edge_note=HUGE_INPUTS),
    ],
    mistakes=[
        Mistake(
            "dz",
            lambda v: v.dloss[:, None] * (v.z - v.targets),
            Message("z is a score. What is compared with the target is a probability."),
        ),
    ],
)
