"""This module has test cases for the built-in operations that no lesson sets, but that a user's file may replace.

`whygrad check` compares such a replacement with the built-in operation of that name, as it does for an exercise of
the course, though it has no hints for particular mistakes. A `case` lists the arguments of one call, in order, and a
comment names any that are not obvious.
"""

from collections.abc import Sequence

import numpy as np

from whygrad.core.run import Noise
from whygrad.core.sentences import Sentences
from whygrad.course.exercise import Case, Exercise, case, random_array, reference_ops
from whygrad.course.operations.common import (
    ELEMENTWISE_CASES,
    built_in_exercise,
)

NO_LESSON = 0

SENTENCES = Sentences.packed([1, 2])  # It says that the three ROWS are two sentences, of 1 and 2 tokens.
ROWS = random_array(3, 4)
OTHER_ROWS = random_array(3, 4, seed=1)
LAYER = (ROWS, random_array(5, 4), random_array(5))  # x, the weights and the bias
TARGETS = np.array([4, 0, 1])  # for each row, one of the layer's five outputs
HEADS = 2


def _exercise(name: str, cases: Sequence[Case], parameter_count: int = 0) -> Exercise:
    return built_in_exercise(name, NO_LESSON, cases, parameter_count=parameter_count)


def _attention_case(causal: bool) -> Case:
    """Give queries, keys, values, the sentences of the queries and of the keys, the number of heads, and `causal`."""
    return case(ROWS, OTHER_ROWS, random_array(3, 4, seed=2), SENTENCES, SENTENCES, HEADS, causal)


EXERCISES = [
    _exercise("leaky_relu", ELEMENTWISE_CASES),
    _exercise("gelu", ELEMENTWISE_CASES),
    _exercise("swish", ELEMENTWISE_CASES),
    # positions, width, the order of sines and cosines, dtype
    _exercise(
        "sinusoids", [case(np.arange(3), 4, layout, np.dtype(float)) for layout in ("alternating", "halves")]
    ),
    # RoPE: x, positions, head width, base
    _exercise("rotate", [case(random_array(3, 8), np.arange(3), 4, 100.0)]),
    _exercise("split_heads", [case(ROWS, SENTENCES, HEADS)]),
    _exercise("join_heads", [case(reference_ops.split_heads(ROWS, SENTENCES, HEADS)[0], SENTENCES)]),
    # x, head width, how many times each head is repeated
    _exercise("repeat_heads", [case(ROWS, 2, 3)]),
    # x, the branch to add to it, and the settings of that branch's dropout
    _exercise("residual", [case(ROWS, OTHER_ROWS, Noise(rate=0.0, key=0, first_row=0))]),
    # A gated linear unit: its two inputs, and the gate's activation
    _exercise("gated", [case(ROWS, OTHER_ROWS, "swish")]),
    _exercise("attend", [_attention_case(causal=False), _attention_case(causal=True)]),
    # Grouped-query attention: queries, narrower keys and values, the sentences of each, heads, causal
    _exercise(
        "attend_in_groups",
        [case(ROWS, random_array(3, 2), random_array(3, 2, seed=1), SENTENCES, SENTENCES, HEADS, True)],
    ),
    # the output layer, and the token to score in each row
    _exercise("target_scores", [case(*LAYER, TARGETS)]),
    # the layer, banned ids, how many tokens to return
    _exercise("best_tokens", [case(*LAYER, np.array([1]), 2)]),
    # a moving average, new values, the weight of the new values
    _exercise("blend", [case([1, 2], [3, 6], 0.25)]),
    # value, velocity, gradient, rate, decay, momentum
    _exercise("muon", [case(*(random_array(1, 2, 3, seed=seed) for seed in range(3)), 0.1, 0.1, 0.9)]),
    _exercise("dense", [case(*LAYER, "linear"), case(*LAYER, "relu")], parameter_count=2),
    # the layer, targets, label smoothing, the total that the loss is divided by
    _exercise("output_loss", [case(*LAYER, TARGETS, 0.1, 4)], parameter_count=2),
]
