"""This module has the course's exercises on the parts of a Transformer, from lessons 7 to 9 and 12.

Each public function is the reference for one that a learner writes in a notebook, with the same name and arguments.

A learner's function must match the reference on each `case` of arguments. A `Mistake` names a result, computes it as a
learner with that mistake would, and has the hint to show if theirs matches. It is given `v`, which holds the case's
arguments by name, the right output (`v.y`), what `backward` is handed (`v.dy`) and the right gradients (`v.dx` for x).
"""

from collections.abc import Sequence

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.course.exercise import Exercise, Mistake, Values, case, random_array, reference_ops
from whygrad.messages import Message

# These are a block's weights: of the queries, the keys and the values, and then the two of the feed-forward network.
BLOCK_WEIGHTS = (
    random_array(3, 3, seed=1),
    random_array(3, 3, seed=2),
    random_array(3, 3, seed=3),
    random_array(4, 3, seed=4),
    random_array(3, 4),
)


def positions(length: int, width: int) -> Array:
    """Return the sinusoidal position encodings, [length, width], with sines and cosines in turn."""
    encodings, _ = reference_ops.sinusoids(np.arange(length), width, "alternating", np.float64)
    return encodings


POSITIONS = Exercise(
    "positions",
    lesson=7,
    kind="function",
    reference=positions,
    cases=[case(2, 2), case(2, 4), case(5, 8)],
    mistakes=[
        Mistake(
            "y",
            lambda v: np.hstack([v.y[:, ::2], v.y[:, 1::2]]),
            Message("All the sines come first. They should take turns with the cosines."),
        ),
        Mistake(
            "y",
            lambda v: positions(v.length + 1, v.width)[1:],
            Message("Positions count from 0."),
        ),
    ],
)


def attention(q: Array, k: Array, v: Array, allowed: Array) -> tuple[Array, Backward]:
    """Return scaled dot-product attention for one head, where `allowed` is the mask."""
    scores, scores_backward = reference_ops.compare(q, k)
    # A masked score has no weight, and so gets no gradient even without the mask's backward.
    masked, _ = reference_ops.mask(scores, allowed)
    weights, weights_backward = reference_ops.softmax(masked)
    y, mix_backward = reference_ops.mix(weights, v)

    def backward(dy: Array) -> tuple[Array, Array, Array]:
        dweights, dv = mix_backward(dy)
        dq, dk = scores_backward(weights_backward(dweights))
        return dq, dk, dv

    return y, backward


# Attention has an argument named v, so its mistakes call the case's `Values` by the name `values` instead.
def _mask_after_softmax(values: Values) -> Array:
    scores, _ = reference_ops.compare(values.q, values.k)
    weights, _ = reference_ops.softmax(scores)
    return (weights * values.allowed) @ values.v


ATTENTION = Exercise(
    "attention",
    lesson=8,
    kind="operation",
    reference=attention,
    cases=[
        case([[1, 0]], [[2, 0], [0, 1]], [[10], [20]], np.ones((1, 2), bool)),
        case(random_array(3, 2), random_array(3, 2, seed=1), random_array(3, 4), np.tri(3, dtype=bool)),
    ],
    mistakes=[
        Mistake(
            "y",
            lambda values: attention(values.q, values.k, values.v, np.ones_like(values.allowed))[0],
            Message("The mask is not used."),
        ),
        Mistake(
            "y",
            _mask_after_softmax,
            Message("The mask comes after softmax, so the shares no longer add up to 1."),
        ),
    ],
)


def split(x: Array, heads: int) -> Array:
    """Cut [tokens, width] into [heads, tokens, width / heads]."""
    return np.stack(np.split(x, heads, axis=1))


SPLIT = Exercise(
    "split",
    lesson=9,
    kind="function",
    reference=split,
    cases=[case([[1, 2, 3, 4], [5, 6, 7, 8]], 2), case(random_array(5, 6), 3)],
    mistakes=[
        Mistake(
            "y",
            lambda v: v.x.reshape(v.y.shape),
            Message(
                "The shape is right, but a head got whole tokens. It should get some columns of every token."
            ),
        ),
    ],
)


def block(x: Array, wq: Array, wk: Array, wv: Array, w1: Array, w2: Array) -> tuple[Array, Backward]:
    """Apply a pre-norm Transformer block, with one causal head, no biases, and norms that learn nothing."""
    return _block(x, (wq, wk, wv, w1, w2))


def _block(
    x: Array,
    weights: Sequence[Array],
    attention_skip: bool = True,
    feed_forward_skip: bool = True,
    through_queries_and_keys: bool = True,
) -> tuple[Array, Backward]:
    """Do the work of `block`. Each flag that is false leaves one path out of the backward pass, as a learner might.

    A "skip" is the residual connection around that sublayer.
    """
    wq, wk, wv, w1, w2 = weights
    normed_x, first_norm_backward = _normalise(x)
    causal = np.tri(len(x), dtype=bool)
    attended, attention_backward = attention(normed_x @ wq.T, normed_x @ wk.T, normed_x @ wv.T, causal)
    middle = x + attended
    normed_middle, second_norm_backward = _normalise(middle)
    hidden, relu_backward = reference_ops.relu(normed_middle @ w1.T)
    y = middle + hidden @ w2.T

    def backward(dy: Array, dwq: Array, dwk: Array, dwv: Array, dw1: Array, dw2: Array) -> Array:
        dz = relu_backward(dy @ w2)
        dw2 += dy.T @ hidden
        dw1 += dz.T @ normed_middle
        dmiddle = second_norm_backward(dz @ w1)
        if feed_forward_skip:
            dmiddle = dy + dmiddle

        dq, dk, dv = attention_backward(dmiddle)
        dwq += dq.T @ normed_x
        dwk += dk.T @ normed_x
        dwv += dv.T @ normed_x
        dnormed_x = dv @ wv
        if through_queries_and_keys:
            dnormed_x = dq @ wq + dk @ wk + dnormed_x
        dx = first_norm_backward(dnormed_x)
        return dmiddle + dx if attention_skip else dx

    return y, backward


def _normalise(x: Array) -> tuple[Array, Backward]:
    """Apply layer normalisation with a gain of 1 and a bias of 0, whose gradients are thrown away."""
    width = x.shape[1]
    y, backward = reference_ops.layer_norm(x, np.ones(width), np.zeros(width))
    return y, lambda dy: backward(dy, np.zeros(width), np.zeros(width))


def _faulty_block_dx(v: Values, **paths: bool) -> Array:
    """Return the dx of a block whose backward pass lacks some paths. `paths` are the flags of `_block`."""
    weights = (v.wq, v.wk, v.wv, v.w1, v.w2)
    _, backward = _block(v.x, weights, **paths)
    return backward(v.dy, *map(np.zeros_like, weights))


BLOCK = Exercise(
    "block",
    lesson=12,
    kind="operation",
    reference=block,
    cases=[case(random_array(rows, 3), *BLOCK_WEIGHTS) for rows in (2, 5)],
    mistakes=[
        Mistake(
            "dx",
            lambda v: _faulty_block_dx(v, attention_skip=False),
            Message(
                "A value that forks gets the sum of what comes back. The way round attention is missing."
            ),
        ),
        Mistake(
            "dx",
            lambda v: _faulty_block_dx(v, feed_forward_skip=False),
            Message(
                "A value that forks gets the sum of what comes back. The way round feed-forward is missing."
            ),
        ),
        Mistake(
            "dx",
            lambda v: _faulty_block_dx(v, attention_skip=False, feed_forward_skip=False),
            Message(
                "A value that forks gets the sum of what comes back. The way round each branch is missing."
            ),
        ),
        Mistake(
            "dx",
            lambda v: _faulty_block_dx(v, through_queries_and_keys=False),
            Message("Q, K and V all read the same rows, and only V's gradient comes back to them."),
        ),
    ],
    parameter_count=5,
)


EXERCISES = [POSITIONS, ATTENTION, SPLIT, BLOCK]
