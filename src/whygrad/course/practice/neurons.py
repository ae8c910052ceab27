"""This module has the course's exercises on slopes (derivatives), neurons and backpropagation, from lessons 1 to 5.

Each public function is the reference for one that a learner writes in a notebook, with the same name and arguments.

A learner's function must match the reference on each `case` of arguments, and `edge_note` says what is special about an
edge case. A `Mistake` names a result, computes it as a learner with that mistake would, and has the hint to show if
theirs matches. It is given `v`, which holds the case's arguments by name, the right output (`v.y`), what `backward` is
handed (`v.dy`) and the right gradients (`v.dx` for x). An "update" changes its arrays in place, and `v.new_x` is the
right x afterwards.
"""

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.course.exercise import Exercise, Mistake, Values, case, random_array, reference_ops
from whygrad.messages import Message

MERGED_DISTANCE = 0.01  # Two rows of hidden activations are alike if every element differs by less.
# The inputs and the targets, and then the weights and the biases of a 2-3-1 network.
XOR_PROBLEM = (
    [[0, 0], [0, 1], [1, 0], [1, 1]],
    [[0], [1], [1], [0]],
    random_array(3, 2),
    random_array(3),
    random_array(1, 3),
    random_array(1),
)
WALKS_UPHILL = Message("It walks uphill.")


def cube(x: Array) -> tuple[Array, Backward]:
    return x**3, lambda dy: dy * 3 * x**2


CUBE = Exercise(
    "cube",
    lesson=1,
    kind="operation",
    reference=cube,
    cases=[case([2]), case([-1, 0.5])],
    mistakes=[
        Mistake(
            "dx",
            lambda v: v.dy * 3 * v.x,
            Message("Multiply out (x + h)³, and see which terms have just one h."),
        ),
    ],
)


def descend(w: float, rate: float, steps: int) -> float:
    """Return w after gradient descent on (w − 3)². Each step multiplies its distance from 3 by 1 − 2 × rate."""
    return 3 + (w - 3) * (1 - 2 * rate) ** steps


DESCEND = Exercise(
    "descend",
    lesson=1,
    kind="function",
    reference=descend,
    cases=[case(1.0, 0.25, 1), case(0.0, 0.1, 2), case(5.0, 0.3, 7)],
    mistakes=[
        Mistake("y", lambda v: descend(v.w, -v.rate, v.steps), WALKS_UPHILL),
        Mistake(
            "y",
            lambda v: descend(v.w, v.rate / 2, v.steps),
            Message("The slope is half of what it should be."),
        ),
        Mistake(
            "y",
            lambda v: descend(v.w, v.rate * v.steps, 1),
            Message("The slope was worked out once. It changes at every step."),
        ),
        Mistake(
            "y",
            lambda v: descend(v.w, v.rate, 1),
            Message("It stops after one step. Is `return` inside the loop?"),
        ),
    ],
)


def neuron_step(w: Array, b: float, x: Array, target: float, rate: float) -> tuple[Array, float]:
    """Return a sigmoid neuron's weights and bias after one step of gradient descent on its squared error."""
    y, backward = reference_ops.sigmoid(np.asarray(w @ x + b))
    dz = backward(2 * (y - target))
    return w - rate * dz * x, float(b - rate * dz)


def _step_without_sigmoid_slope(v: Values) -> tuple[Array, float]:
    """Return the step of a learner who left out the sigmoid's slope. Dividing the rate by that slope cancels it."""
    _, backward = reference_ops.sigmoid(np.asarray(v.w @ v.x + v.b))
    return neuron_step(v.w, v.b, v.x, v.target, v.rate / backward(1.0))


NEURON_STEP = Exercise(
    "neuron_step",
    lesson=2,
    kind="function",
    reference=neuron_step,
    cases=[case([0, 0], 0.0, [1, 2], 1.0, 1.0), case([0.5, -1, 2], 0.3, [1, 2, 0.5], 0.0, 0.1)],
    mistakes=[
        Mistake("y", lambda v: neuron_step(v.w, v.b, v.x, v.target, -v.rate), WALKS_UPHILL),
        Mistake(
            "y",
            lambda v: neuron_step(v.w, v.b, v.x, v.target, v.rate / 2),
            Message("The loss's slope lacks a factor."),
        ),
        Mistake(
            "y",
            _step_without_sigmoid_slope,
            Message("The chain has three links, and the sigmoid's is missing."),
        ),
    ],
)


def two_neurons(x: Array, w1: Array, w2: Array) -> tuple[Array, Backward]:
    """Return y = tanh(w2 × tanh(w1 × x))."""
    h = np.tanh(w1 * x)
    y = np.tanh(w2 * h)

    def backward(dy: Array) -> tuple[Array, Array, Array]:
        dz2 = dy * (1 - y * y)
        dz1 = dz2 * w2 * (1 - h * h)
        return dz1 * w1, dz1 * x, dz2 * h

    return y, backward


TWO_NEURONS = Exercise(
    "two_neurons",
    lesson=3,
    kind="operation",
    reference=two_neurons,
    cases=[case([1], [0.5], [2]), case(random_array(3), random_array(3, seed=1), random_array(3, seed=2))],
    mistakes=[
        Mistake(
            "dx",
            lambda v: v.dx / v.w2,
            Message("The gradient did not pass through w2."),
        ),
        Mistake(
            "dx",
            lambda v: v.dx / (1 - np.tanh(v.w1 * v.x) ** 2),
            Message("The gradient did not pass through the first tanh."),
        ),
    ],
)


def fork(x: Array) -> tuple[Array, Backward]:
    """Return y = x tanh x, which x reaches by two paths."""
    t = np.tanh(x)
    return x * t, lambda dy: dy * (t + x * (1 - t * t))


FORK = Exercise(
    "fork",
    lesson=3,
    kind="operation",
    reference=fork,
    cases=[case([1]), case([-2, 0.5])],
    mistakes=[
        Mistake(
            "dx",
            lambda v: v.dy * np.tanh(v.x),
            Message("The path through the tanh is missing."),
        ),
        Mistake(
            "dx",
            lambda v: v.dx - v.dy * np.tanh(v.x),
            Message("The direct path is missing."),
        ),
    ],
)


def dead(z: Array) -> Array:
    """Return whether each neuron's ReLU is off on every row. z is [rows, neurons]."""
    return (z <= 0).all(axis=0)


DEAD = Exercise(
    "dead",
    lesson=4,
    kind="function",
    reference=dead,
    cases=[
        case([[1, -1], [-2, -3]]),
        case([[-1, 2, -1], [-1, 1, 3]]),
        case([[0, 1], [-1, 0]], edge_note=Message("At 0 a ReLU is off.")),
    ],
    mistakes=[
        Mistake(
            "y",
            lambda v: (v.z <= 0).all(axis=1),
            Message("A wrong axis: a neuron is a column."),
        ),
        Mistake(
            "y",
            lambda v: (v.z <= 0).any(axis=0),
            Message("A neuron that is off on only some rows is alive."),
        ),
    ],
)


def merged(hidden: Array, targets: Array) -> bool:
    """Return whether a hidden layer gives the same values to two rows whose targets differ."""
    are_alike = np.abs(hidden[:, None] - hidden).max(axis=2) < MERGED_DISTANCE
    return bool((are_alike & (targets[:, None] != targets)).any())


MERGED = Exercise(
    "merged",
    lesson=4,
    kind="function",
    reference=merged,
    cases=[
        case([[1], [1]], [0, 1]),
        case([[1], [1]], [1, 1]),
        case([[1, 2], [1, 5]], [0, 1]),
        case([[1, 2], [3, 3], [1.001, 2]], [0, 0, 1]),
    ],
)


def training_loop(
    x: Array, targets: Array, w1: Array, b1: Array, w2: Array, b2: Array, rate: float, steps: int
) -> list[float]:
    """Train a network of a tanh layer and a sigmoid layer in place, and return each step's mean squared error."""
    return _train_xor(x, targets, [w1, b1, w2, b2], rate, steps)


def _train_xor(
    x: Array, targets: Array, parameters: list[Array], rate: float, steps: int, zero_gradients: bool = True
) -> list[float]:
    """Do the work of `training_loop`, or without `zero_gradients`, make the mistake of letting them pile up."""
    w1, b1, w2, b2 = parameters
    gradients = [np.zeros_like(parameter) for parameter in parameters]
    dw1, db1, dw2, db2 = gradients
    history = []
    for _ in range(steps):
        hidden, hidden_backward = reference_ops.dense(x, w1, b1, "tanh")
        y, output_backward = reference_ops.dense(hidden, w2, b2, "sigmoid")
        losses, losses_backward = reference_ops.squared_error(y, targets)
        loss, mean_backward = reference_ops.mean(losses, len(x))
        dy = losses_backward(mean_backward(1.0))
        dhidden = output_backward(dy, dw2, db2)
        hidden_backward(dhidden, dw1, db1)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter -= rate * gradient
            if zero_gradients:
                gradient.fill(0)
        history.append(float(loss))
    return history


TRAINING_LOOP = Exercise(
    "training_loop",
    lesson=5,
    kind="update",
    reference=training_loop,
    cases=[case(*XOR_PROBLEM, 1.0, steps) for steps in (1, 4)],
    mistakes=[
        Mistake(
            "y",
            lambda v: _train_xor(
                v.x, v.targets, [v.w1, v.b1, v.w2, v.b2], v.rate, v.steps, zero_gradients=False
            ),
            Message("The gradients pile up from step to step. They must start from 0 each time."),
        ),
        # This is w1 − (new_w1 − w1): the right step, taken in the opposite direction.
        Mistake("w1", lambda v: 2 * v.w1 - v.new_w1, WALKS_UPHILL),
    ],
)


EXERCISES = [CUBE, DESCEND, NEURON_STEP, TWO_NEURONS, FORK, DEAD, MERGED, TRAINING_LOOP]
