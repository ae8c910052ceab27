"""This module has the course's exercises on layer normalisation and RMSNorm, from lessons 12 and 19.

A learner's function must match whygrad's operation of the same name on each `case` of arguments, and `edge_note` says
what is special about an edge case. A `Mistake` names a result, computes it as a learner with that mistake would, and
has the hint to show if theirs matches. It is given `v`, which holds the case's arguments by name, the right output
(`v.y`), what `backward` is handed (`v.dy`) and the right gradients (`v.dx` for x).
"""

from functools import partial

import numpy as np

from whygrad.core.arrays import Array
from whygrad.course.exercise import Mistake, Values, case, random_array, reference_ops
from whygrad.course.operations.common import built_in_exercise, wrong_axis
from whygrad.messages import Message
from whygrad.ops.norm import EPSILON

NO_SPREAD = Message("The row has almost no spread, so ε matters.")
OTHER_EPSILON = Message("Some published models have another ε.")


def _row_mean(x: Array) -> Array:
    return x.mean(axis=-1, keepdims=True)


def _dx_by_some_paths(
    v: Values, *, centred: bool, through_mean: bool, through_variance: bool, through_gain: bool = True
) -> Array:
    """Return a norm's dx with one term left out for each `through_` flag that is false, as a learner might.

    x reaches the output directly, through its row's mean, and through its row's variance. Layer normalisation is
    `centred`, and RMSNorm is not. For RMSNorm, the variance is the mean square.
    """
    x = v.x - _row_mean(v.x) if centred else v.x
    deviation = np.sqrt(_row_mean(x * x) + EPSILON)
    dnormalised = v.dy * v.gain if through_gain else v.dy
    total = dnormalised
    if through_mean:
        total = total - _row_mean(dnormalised)
    if through_variance:
        total = total - x * _row_mean(dnormalised * x) / deviation**2
    return total / deviation


# The arguments are x, the gain, the bias, and in the last case ε.
LAYER_NORM = built_in_exercise(
    "layer_norm",
    lesson=12,
    cases=[
        case([[1, 2, 6]], [1, 1, 1], [0, 0, 0]),
        case([[1, 2, 6], [0, 4, 2]], [2, 3, -1], [1, 0, 5]),
        case(random_array(3, 4), random_array(4), random_array(4, seed=1)),
        case([[5, 5, 5.001]], [1, 1, 1], [0, 0, 0], edge_note=NO_SPREAD),
        case([[1, 2, 6]], [1, 1, 1], [0, 0, 0], 0.5, edge_note=OTHER_EPSILON),
    ],
    mistakes=[
        Mistake(
            "y",
            lambda v: (v.x - _row_mean(v.x)) / (v.x.var(-1, keepdims=True) + EPSILON) * v.gain + v.bias,
            Message("It is divided by the variance, with no root."),
        ),
        Mistake(
            "y",
            lambda v: (
                (v.x - _row_mean(v.x)) / np.sqrt(v.x.var(-1, ddof=1, keepdims=True) + EPSILON) * v.gain
                + v.bias
            ),
            Message("The variance is a sum over n − 1. Here it is a plain mean."),
        ),
        Mistake(
            "y",
            lambda v: (v.x - _row_mean(v.x)) / (v.x.std(-1, keepdims=True) + EPSILON) * v.gain + v.bias,
            Message("ε belongs under the root."),
        ),
        wrong_axis("y", lambda v: (v.x - v.x.mean(0)) / np.sqrt(v.x.var(0) + EPSILON) * v.gain + v.bias),
        Mistake(
            "dx",
            partial(_dx_by_some_paths, centred=True, through_mean=False, through_variance=False),
            Message("Only the direct path is counted. x also moves its row's mean and variance."),
        ),
        Mistake(
            "dx",
            partial(_dx_by_some_paths, centred=True, through_mean=True, through_variance=False),
            Message("The path through the variance is missing."),
        ),
        Mistake(
            "dx",
            partial(_dx_by_some_paths, centred=True, through_mean=False, through_variance=True),
            Message("The path through the mean is missing."),
        ),
        Mistake(
            "dx",
            partial(
                _dx_by_some_paths, centred=True, through_mean=True, through_variance=True, through_gain=False
            ),
            Message("The gradient did not pass through the gain."),
        ),
        Mistake(
            "dgain",
            lambda v: (v.dy * v.x).sum(axis=0),
            Message("The gain does not multiply x itself. What does it multiply?"),
        ),
    ],
    parameter_count=2,
)


# The arguments are x, the gain, and in the last case ε.
RMS_NORM = built_in_exercise(
    "rms_norm",
    lesson=19,
    cases=[
        case([[3, 4]], [1, 1]),
        case(random_array(3, 4), random_array(4)),
        case([[0, 0.001]], [1, 1], edge_note=NO_SPREAD),
        case([[3, 4]], [1, 1], 0.5, edge_note=OTHER_EPSILON),
    ],
    mistakes=[
        Mistake(
            "y",
            lambda v: reference_ops.layer_norm(v.x, v.gain, bias=0)[0],
            Message("This norm subtracts no mean."),
        ),
        Mistake(
            "dx",
            partial(_dx_by_some_paths, centred=False, through_mean=False, through_variance=False),
            Message("x also moves its row's size, and that path is missing."),
        ),
        Mistake(
            "dx",
            partial(_dx_by_some_paths, centred=False, through_mean=True, through_variance=True),
            Message("No mean was subtracted, so there is no path through it."),
        ),
    ],
    parameter_count=1,
)
