"""This module has the course's exercises on embeddings and on the three steps of attention, from lessons 7, 8 and 19.

A learner's function must match whygrad's operation of the same name on each `case` of arguments, and `edge_note` says
what is special about an edge case. A `Mistake` names a result, computes it as a learner with that mistake would, and
has the hint to show if theirs matches. It is given `v`, which holds the case's arguments by name, the right output
(`v.y`), what `backward` is handed (`v.dy`) and the right gradients (`v.dx` for x).

The operations are `embed(ids, table)` (the table's rows, times the root of their width D), `look_up(ids, table)` (the
rows alone), `compare(q, k)` (q kᵀ / √d), `mask(scores, allowed)` (−∞ where a score is not allowed) and `mix(weights,
v)` (the attention weights times the values, so the result "dv" is the values' gradient).
"""

import math

import numpy as np

from whygrad.core.arrays import Array
from whygrad.course.exercise import Mistake, Values, case, random_array, reference_ops
from whygrad.course.operations.common import (
    FACTOR_MISSING_IN_BACKWARD,
    built_in_exercise,
)
from whygrad.messages import Message

TABLE_CASES = [
    case(np.array([1]), [[1, 2, 3, 4], [5, 6, 7, 8]]),
    case(np.array([1, 0, 1]), [[1, 2], [3, 4], [5, 6]]),
    case(np.array([4, 0, 4, 2, 4, 0]), random_array(5, 3)),
]
REPEATED_ID = Message(
    "An id occurs twice, and only its last use was counted. Indexing with a list writes each row just once."
)
STACKED_MATRICES = Message("In a model there is a matrix for each sentence and head.")


def _count_last_use_only(v: Values) -> Array:
    """Return the table's gradient as `+=` makes it, where `np.add.at` is needed."""
    dtable = np.zeros_like(v.table)
    dtable[v.ids] += v.dy
    return dtable


EMBED = built_in_exercise(
    "embed",
    lesson=7,
    cases=TABLE_CASES,
    mistakes=[
        Mistake("y", lambda v: v.table[v.ids], Message("The factor √D is missing.")),
        Mistake(
            "y",
            lambda v: v.table[v.ids] * len(v.table) ** 0.5,
            Message("D is the width of a row, and not the number of rows."),
        ),
        Mistake("dtable", lambda v: v.dtable / v.table.shape[1] ** 0.5, FACTOR_MISSING_IN_BACKWARD),
        Mistake("dtable", lambda v: _count_last_use_only(v) * v.table.shape[1] ** 0.5, REPEATED_ID),
    ],
    parameter_count=1,
)


LOOK_UP = built_in_exercise(
    "look_up",
    lesson=19,
    cases=TABLE_CASES,
    mistakes=[
        Mistake(
            "y",
            lambda v: reference_ops.embed(v.ids, v.table)[0],
            Message("Unlike embed, this has no √D."),
        ),
        Mistake("dtable", _count_last_use_only, REPEATED_ID),
    ],
    parameter_count=1,
)


COMPARE = built_in_exercise(
    "compare",
    lesson=8,
    cases=[
        case([[1, 2]], [[3, 4]]),
        case([[1, 2], [0, 1]], [[3, 4], [1, -1]]),
        case(random_array(2, 4), random_array(3, 4)),
        case(random_array(2, 2, 3, 4), random_array(2, 2, 5, 4), edge_note=STACKED_MATRICES),
    ],
    mistakes=[
        Mistake("y", lambda v: v.q @ v.k.mT, Message("The division by √d is missing.")),
        Mistake(
            "y",
            lambda v: v.q @ v.k.mT / v.q.shape[-1],
            Message("It is divided by d, and not by its root."),
        ),
        Mistake(
            "y",
            lambda v: v.q @ v.k.mT / v.q.shape[1] ** 0.5,
            Message("d is the length of the last axis, however many there are."),
        ),
        Mistake("dq", lambda v: v.dy @ v.k, FACTOR_MISSING_IN_BACKWARD),
        Mistake(
            "dk",
            lambda v: v.dy @ v.q / v.q.shape[-1] ** 0.5,
            Message("A key's scores are a column of dy, and you have used a row."),
        ),
    ],
)


MASK = built_in_exercise(
    "mask",
    lesson=8,
    cases=[
        case([[1, 2]], np.array([[True, False]])),
        case(random_array(2, 2, 3, 3), np.tri(3, dtype=bool)[None, None]),
    ],
    mistakes=[
        Mistake(
            "y",
            lambda v: v.scores * v.allowed,
            Message("A score of 0 still gets a share, since e⁰ = 1."),
        ),
        Mistake(
            "y",
            lambda v: np.where(v.allowed, -math.inf, v.scores),
            Message("The allowed scores were hidden, and the others kept."),
        ),
        Mistake(
            "dscores",
            lambda v: v.dy,
            Message("A hidden score cannot move the output. So what is its slope?"),
        ),
    ],
)


MIX = built_in_exercise(
    "mix",
    lesson=8,
    cases=[
        case([[0.75, 0.25]], [[10], [20]]),
        case([[0.75, 0.25], [0, 1]], [[1, 2], [3, 5]]),
        case(random_array(2, 2, 3, 5), random_array(2, 2, 5, 4), edge_note=STACKED_MATRICES),
    ],
    mistakes=[
        Mistake(
            "dv",
            lambda v: v.weights @ v.dy,
            Message("A value's shares are a column of the weights, and you have used a row."),
        ),
    ],
)
