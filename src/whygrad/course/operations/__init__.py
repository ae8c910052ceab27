"""This package holds the course's exercises that a learner writes in my_ops.py, and the milestones that they reach.

In each exercise the learner writes one of the built-in operations of `whygrad.ops`, a function that returns its output
and a `backward`. The learner's version is graded against the built-in one.
"""

from typing import NamedTuple

from whygrad.course.operations import attention, dropout, losses, neurons, norms, others
from whygrad.messages import Message

_IN_LESSON_ORDER = [
    neurons.MULTIPLY,
    neurons.RELU,
    neurons.SIGMOID,
    neurons.TANH,
    neurons.ADD,
    neurons.LINEAR,
    losses.SQUARED_ERROR,
    losses.MEAN,
    losses.SOFTMAX,
    losses.CROSS_ENTROPY,
    losses.BINARY_CROSS_ENTROPY,
    attention.EMBED,
    attention.COMPARE,
    attention.MASK,
    attention.MIX,
    norms.LAYER_NORM,
    dropout.DROPOUT,
    attention.LOOK_UP,
    neurons.GELU_TANH,
    norms.RMS_NORM,
]
OPERATIONS = {exercise.name: exercise for exercise in _IN_LESSON_ORDER}
OTHER_OPERATIONS = {exercise.name: exercise for exercise in others.EXERCISES}  # which are in no lesson


class Milestone(NamedTuple):
    """A milestone is a goal that the learner's own code can reach, once all of its `operations` are right."""

    goal: Message  # a phrase that fits the blank in "To …, you still need"
    operations: set[str]


_TRANSFORMER_BLOCK = {"linear", "add", "layer_norm", "compare", "mask", "softmax", "mix"}
MILESTONES = [
    Milestone(Message("solve XOR"), {"tanh", "sigmoid", "linear", "squared_error", "mean"}),
    Milestone(Message("read digits"), {"relu", "linear", "softmax", "cross_entropy", "mean"}),
    Milestone(
        Message("train a translator"),
        _TRANSFORMER_BLOCK | {"embed", "relu", "dropout", "cross_entropy", "mean"},
    ),
    Milestone(Message("run GPT-2"), _TRANSFORMER_BLOCK | {"look_up", "gelu_tanh"}),
]
