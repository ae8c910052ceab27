"""This module has the course's exercises on the ideas behind fast kernels, from lesson 18.

Each public function is the reference for one that a learner writes in a notebook, with the same name and arguments.

A learner's function must match the reference on each `case` of arguments, and `edge_note` says what is special about an
edge case. A `Mistake` names a result, computes it as a learner with that mistake would, and has the hint to show if
theirs matches. It is given `v`, which holds the case's arguments by name and the right result (`v.y`).
"""

import math

import numpy as np

from whygrad.core.arrays import Array
from whygrad.course.exercise import Exercise, Mistake, case
from whygrad.messages import Message


def joined(top_a: float, total_a: float, top_b: float, total_b: float) -> tuple[float, float]:
    """Join two blocks of an online softmax. Each is its largest score, and the sum of exp(score − largest)."""
    top = max(top_a, top_b)
    return top, total_a * math.exp(top_a - top) + total_b * math.exp(top_b - top)


JOINED = Exercise(
    "joined",
    lesson=18,
    kind="function",
    reference=joined,
    cases=[
        case(1.0, 2.0, 1.0, 3.0),
        case(0.0, 2.0, 1.0, 3.0),
        case(2.0, 1.5, -1.0, 4.0),
        case(
            1000.0,
            1.0,
            1001.0,
            1.0,
            edge_note=Message("e¹⁰⁰⁰ does not fit in a float."),
        ),
    ],
    mistakes=[
        Mistake(
            "y",
            lambda v: (v.y[0], v.total_a + v.total_b),
            Message("The two totals are measured from different tops."),
        ),
    ],
)


def rounded(x: Array, bits: int) -> Array:
    """Round each number to so many significant bits. bfloat16 has 8."""
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.round(fraction * 2**bits) / 2**bits, exponent)


ROUNDED = Exercise(
    "rounded",
    lesson=18,
    kind="function",
    reference=rounded,
    cases=[case([5.3], 3), case([0.1, -1000, 257.5], 8)],
    mistakes=[
        Mistake(
            "y",
            lambda v: np.round(v.x * 2**v.bits) / 2**v.bits,
            Message("This keeps so many bits after the point. A float counts them from its first 1."),
        ),
    ],
)


EXERCISES = [JOINED, ROUNDED]
