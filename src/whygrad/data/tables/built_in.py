"""This module makes the built-in toy tables: logic gates, and two classes of points in a plane.

Each class's points lie near a curve, which is written in complex numbers x + iy: exp(iθ) goes round the unit circle.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

Points = tuple[np.ndarray, np.ndarray]  # the inputs [rows, 2], and each row's class [rows]

GATE_INPUTS = [[1, 1], [0, 1], [1, 0], [0, 0]]
GATES = {"and": [1, 0, 0, 0], "or": [1, 1, 1, 0], "xor": [0, 1, 1, 0]}  # the outputs for GATE_INPUTS
POINTS_PER_CLASS = 150
ALONG_CURVE = np.linspace(0, 1, POINTS_PER_CLASS)  # how far along its curve each point lies


def gate(name: str) -> Points:
    """Return the truth table of a logic gate."""
    return np.array(GATE_INPUTS), np.array(GATES[name])


def moons() -> Points:
    """Return points on two half circles that interlock."""
    arc = np.exp(1j * np.pi * ALONG_CURVE)
    return _scatter(arc, 1 + 0.5j - arc, noise=0.1)


def circles() -> Points:
    """Return points on two circles, one inside the other."""
    ring = np.exp(2j * np.pi * ALONG_CURVE)
    return _scatter(ring, 0.5 * ring, noise=0.07)


def spiral() -> Points:
    """Return points on the two arms of a spiral, which each make one and a half turns."""
    radius = 0.15 + 0.85 * ALONG_CURVE
    arm = radius * np.exp(3j * np.pi * ALONG_CURVE)
    return _scatter(arm, -arm, noise=0.03)


def _scatter(first: np.ndarray, second: np.ndarray, noise: float) -> Points:
    """Interleave the points of two curves as classes 0 and 1, and add Gaussian noise from a fixed seed."""
    points = np.column_stack([first, second]).ravel()
    jitter = np.random.default_rng(0).normal(0, noise, (len(points), 2))
    inputs = np.column_stack([points.real, points.imag]) + jitter
    classes = np.arange(len(points)) % 2
    return inputs.round(4), classes


BUILT_IN: dict[str, Callable[[], Points]] = {
    **{name: partial(gate, name) for name in GATES},
    "moons": moons,
    "circles": circles,
    "spiral": spiral,
}
