"""This module has the course's exercises on training, from lessons 11, 13, 14 and 17.

They cover initialisation, optimisers, label smoothing and the influence of a training example.

Each public function is the reference for one that a learner writes in a notebook, with the same name and arguments.

A learner's function must match the reference on each `case` of arguments, and `edge_note` says what is special about an
edge case. A `Mistake` names a result, computes it as a learner with that mistake would, and has the hint to show if
theirs matches. It is given `v`, which holds the case's arguments by name and the right result (`v.y`). An "update"
changes its arrays in place, and `v.new_x` is the right x afterwards.
"""

import math

import numpy as np

from whygrad.core.arrays import Array
from whygrad.course.exercise import Exercise, Mistake, Values, case, random_array, reference_ops
from whygrad.messages import Message
from whygrad.ops.updates import ADAM_EPSILON, adam

VARIANCE_FOR_SCALE = Message("Multiplying by s multiplies the variance by s².")


def he(noise: Array) -> Array:
    """Scale standard normal noise, [neurons, inputs], to He initialisation: a variance of 2 / inputs."""
    return noise * math.sqrt(2 / noise.shape[1])


HE = Exercise(
    "he",
    lesson=11,
    kind="function",
    reference=he,
    cases=[case([[1, -2, 1, 3, 0, 1, 2, 1]]), case(random_array(3, 5))],
    mistakes=[
        Mistake(
            "y",
            lambda v: he(v.noise.T).T,
            Message("It counts the neurons, and not their inputs."),
        ),
        Mistake("y", lambda v: v.noise * 2 / v.noise.shape[1], VARIANCE_FOR_SCALE),
    ],
)


def xavier(noise: Array) -> Array:
    """Scale standard normal noise, [neurons, inputs], to Xavier initialisation: a variance of 2 / their sum."""
    return noise * math.sqrt(2 / sum(noise.shape))


XAVIER = Exercise(
    "xavier",
    lesson=11,
    kind="function",
    reference=xavier,
    cases=[case([[1, -2, 1, 3, 0, 1, 2]]), case(random_array(3, 5))],
    mistakes=[
        Mistake("y", lambda v: v.noise * 2 / sum(v.noise.shape), VARIANCE_FOR_SCALE),
    ],
)


def momentum(value: Array, velocity: Array, gradient: Array, rate: float, beta: float) -> None:
    """Take one step of SGD with momentum, in place. The velocity is a moving average of the gradients."""
    reference_ops.blend(velocity, gradient, 1 - beta)
    value -= rate * velocity


MOMENTUM = Exercise(
    "momentum",
    lesson=13,
    kind="update",
    reference=momentum,
    cases=[case([1], [0], [10], 0.5, 0.9), case([1, 2], [4, -2], [2, 2], 0.1, 0.75)],
    mistakes=[
        Mistake(
            "value",
            lambda v: v.value - v.rate * v.gradient,
            Message("The step follows the gradient, and not the velocity."),
        ),
        Mistake(
            "value",
            lambda v: v.value - v.rate * (v.beta * v.velocity + v.gradient),
            Message("The velocity is a mean: its two shares add up to 1."),
        ),
    ],
)


def _faulty_adam(
    v: Values, bias_correction: bool = True, root: bool = True, weight_decay: bool = True
) -> Array:
    """Return the value after a step of AdamW that lacks each part whose flag is false."""
    first_beta, second_beta = v.betas
    mean = first_beta * v.first + (1 - first_beta) * v.gradient
    square = second_beta * v.second + (1 - second_beta) * v.gradient**2
    if bias_correction:
        mean = mean / (1 - first_beta**v.step)
        square = square / (1 - second_beta**v.step)
    size = np.sqrt(square) if root else square
    step = mean / (size + ADAM_EPSILON)
    if weight_decay:
        step = step + v.decay * v.value
    return v.value - v.rate * step


# The reference is whygrad's own AdamW. Its arguments are value, first and second (the two moments), gradient, rate,
# decay, betas and step.
ADAM = Exercise(
    "adam",
    lesson=13,
    kind="update",
    reference=adam,
    cases=[
        case([1], [0], [0], [10], 0.1, 0.0, (0.9, 0.99), 1),
        case([1, 2], [1, -1], [1, 4], [2, 3], 0.1, 0.0, (0.9, 0.99), 3),
        case([1, 2], [1, -1], [1, 4], [2, 3], 0.1, 0.5, (0.9, 0.99), 3),
        case([1], [0], [0], [4], 0.1, 0.0, (0.5, 0.99), 1),
        case(
            [1],
            [0],
            [0],
            [0],
            0.1,
            0.0,
            (0.9, 0.99),
            1,
            edge_note=Message("A token that is not in the batch has a gradient of 0."),
        ),
    ],
    mistakes=[
        Mistake(
            "value",
            lambda v: _faulty_adam(v, bias_correction=False),
            Message("The two means are not corrected for having started at 0."),
        ),
        Mistake(
            "value",
            lambda v: _faulty_adam(v, root=False),
            Message("It is divided by the mean square, with no root."),
        ),
        Mistake(
            "value",
            lambda v: _faulty_adam(v, weight_decay=False),
            Message("decay is not used."),
        ),
        Mistake(
            "first",
            lambda v: v.new_first / (1 - v.betas[0] ** v.step),
            Message("The corrected mean was stored. The correction is for this step alone."),
        ),
    ],
)


def smoothed(target: int, classes: int, smoothing: float) -> Array:
    """Return the target of label smoothing: an even share for every class, and the rest for the right one."""
    wanted = np.full(classes, smoothing / classes)
    wanted[target] += 1 - smoothing
    return wanted


SMOOTHED = Exercise(
    "smoothed",
    lesson=14,
    kind="function",
    reference=smoothed,
    cases=[case(0, 2, 0.2), case(2, 5, 0.1)],
    mistakes=[
        Mistake(
            "y",
            lambda v: np.where(
                np.arange(v.classes) == v.target, 1 - v.smoothing, v.smoothing / (v.classes - 1)
            ),
            Message("The right class gets its part of the spread share too."),
        ),
    ],
)


def influence(gradients: Array, gradient: Array, rate: float) -> Array:
    """Return, to first order, how a step along each row of `gradients` changes the loss whose gradient is given."""
    return -rate * gradients @ gradient


INFLUENCE = Exercise(
    "influence",
    lesson=17,
    kind="function",
    reference=influence,
    cases=[case([[1, 2]], [3, 1], 0.1), case(random_array(4, 3), random_array(3), 0.5)],
)


EXERCISES = [HE, XAVIER, MOMENTUM, ADAM, SMOOTHED, INFLUENCE]
