"""This module has the course's exercises on sums, products, activations and dense layers, in lessons 1 to 5 and 19.

A learner's function must match whygrad's operation of the same name on each `case` of arguments, and `edge_note` says
what is special about an edge case. A `Mistake` names a result, computes it as a learner with that mistake would, and
has the hint to show if theirs matches. It is given `v`, which holds the case's arguments by name, the right output
(`v.y`), what `backward` is handed (`v.dy`) and the right gradients (`v.dx` for x).

The arguments of `multiply` and `add` are named a and b, and the input of an activation z. A *slope* is a derivative.
"""

from collections.abc import Callable

import numpy as np

from whygrad.core.arrays import Array
from whygrad.course.exercise import Mistake, case, random_array
from whygrad.course.operations.common import ELEMENTWISE_CASES, HUGE_INPUTS, built_in_exercise
from whygrad.messages import Message
from whygrad.ops.activations import CUBIC, SQRT_2_OVER_PI

TWO_INPUT_CASES = [case([2], [5]), case(random_array(2, 3), random_array(2, 3, seed=1))]
CORNER_AT_ZERO = Message("At exactly 0 there is a corner. We take the slope there to be 0.")
SLOPE_LACKS_FACTOR = Message("The slope has two factors, and one is missing.")


def _slope_from_input(name: str, slope: Callable[[Array], Array]) -> Mistake:
    """Describe the mistake of putting z into a formula for the slope that is meant for the output y."""
    return Mistake(
        "dz",
        lambda v: v.dy * slope(v.z),
        Message(
            "The slope's formula is in terms of the output of {name}, and you have put the input into it.",
            name=name,
        ),
    )


MULTIPLY = built_in_exercise(
    "multiply",
    lesson=1,
    cases=TWO_INPUT_CASES,
    mistakes=[
        Mistake(
            "da",
            lambda v: v.dy * v.a,
            Message("The two gradients have changed places. When a moves, what is it multiplied by?"),
        ),
    ],
)


RELU = built_in_exercise(
    "relu",
    lesson=2,
    cases=[*ELEMENTWISE_CASES, case([0], edge_note=CORNER_AT_ZERO)],
    mistakes=[
        Mistake(
            "dz",
            lambda v: v.dy,
            Message("The gradient also passes where the ReLU is off. What is the slope there?"),
        ),
        Mistake(
            "dz",
            lambda v: np.maximum(v.dy, 0),
            Message("The gate is opened by the sign of dy. It is z that decides."),
        ),
        Mistake(
            "dz",
            lambda v: v.dy * v.y,
            Message("dy is multiplied by the output, and not by the slope."),
        ),
    ],
)


SIGMOID = built_in_exercise(
    "sigmoid",
    lesson=2,
    cases=[*ELEMENTWISE_CASES, case([-1000, 1000], edge_note=HUGE_INPUTS)],
    mistakes=[
        Mistake(
            "y",
            lambda v: 1 - v.y,
            Message("The curve is mirrored. Look at the sign in the exponent."),
        ),
        _slope_from_input("sigmoid", lambda z: z * (1 - z)),
        Mistake("dz", lambda v: v.dy * (1 - v.y), SLOPE_LACKS_FACTOR),
        Mistake("dz", lambda v: v.dy * v.y, SLOPE_LACKS_FACTOR),
    ],
)


TANH = built_in_exercise(
    "tanh",
    lesson=2,
    cases=[*ELEMENTWISE_CASES, case([-1000, 1000], edge_note=HUGE_INPUTS)],
    mistakes=[
        _slope_from_input("tanh", lambda z: 1 - z * z),
        Mistake(
            "dz",
            lambda v: v.dy * v.y * (1 - v.y),
            Message("That is the sigmoid's slope."),
        ),
        Mistake(
            "dz",
            lambda v: v.dy * (1 - v.y),
            Message("A square is missing from the slope."),
        ),
    ],
)


ADD = built_in_exercise(
    "add",
    lesson=3,
    cases=TWO_INPUT_CASES,
    mistakes=[
        Mistake(
            "da",
            lambda v: v.dy / 2,
            Message("A gradient is not shared out. If a rises by 1, how far does the sum rise?"),
        ),
    ],
)


# The arguments are x, weight (W in the hints, as [neurons, inputs]) and bias.
LINEAR = built_in_exercise(
    "linear",
    lesson=5,
    cases=[
        case([[2]], [[3]], [1]),
        case([[1, 2], [3, 4]], [[5, 6], [7, 8]], [1, -1]),
        case(random_array(4, 2), random_array(3, 2), random_array(3)),
    ],
    mistakes=[
        Mistake(
            "y",
            lambda v: v.x @ v.weight + v.bias,
            Message("A neuron's weights are a row of W, and you have used a column."),
        ),
        Mistake("y", lambda v: v.y - v.bias, Message("The bias is missing.")),
        Mistake(
            "y",
            lambda v: v.x * v.weight.T + v.bias,
            Message("`*` multiplies cell by cell, and adds nothing up."),
        ),
        Mistake(
            "dx",
            lambda v: v.dy @ v.weight.T,
            Message("W is turned the wrong way. Which of its axes runs over the neurons?"),
        ),
        Mistake(
            "dbias",
            lambda v: v.dy.sum(axis=1),
            Message("A wrong axis. Each neuron has a bias, which meets every example."),
        ),
        Mistake(
            "dbias",
            lambda v: v.dy.sum() + 0 * v.bias,  # Adding zeros gives the one sum the bias's shape.
            Message("All the cells were added into one number. Each neuron needs its own."),
        ),
    ],
    parameter_count=2,
)


def _gelu_slope(z: Array, inner_slope: Array | float) -> Array:
    """Return the slope of z (1 + tanh u) / 2, if u's own slope is taken to be `inner_slope`."""
    # u = √(2/π) (z + 0.044715 z³), as in the tanh approximation of GELU.
    t = np.tanh(SQRT_2_OVER_PI * (z + CUBIC * z**3))
    return (1 + t + z * (1 - t * t) * inner_slope) / 2


GELU_TANH = built_in_exercise(
    "gelu_tanh",
    lesson=19,
    cases=[case([1]), case([-1, 0.5]), case(random_array(2, 3)), case([-1000, 1000], edge_note=HUGE_INPUTS)],
    mistakes=[
        Mistake(
            "dz",
            lambda v: v.dy * _gelu_slope(v.z, inner_slope=0),
            Message("z comes into the product twice, and its path through the tanh is missing."),
        ),
        Mistake(
            "dz",
            lambda v: v.dy * _gelu_slope(v.z, inner_slope=1),
            Message("The chain stops at the tanh. What is inside it has a slope too."),
        ),
        Mistake(
            "dz",
            lambda v: v.dy * _gelu_slope(v.z, SQRT_2_OVER_PI * (1 + CUBIC * v.z**2)),
            Message("Look again at the slope of z³."),
        ),
    ],
)
