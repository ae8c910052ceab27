"""The built-in tables: logic gates, and two classes of points in a plane."""

from collections.abc import Callable
from functools import partial

import numpy as np

Points = tuple[np.ndarray, np.ndarray]  # the inputs [T, 2], and each row's class [T]

GATES = {"and": [1, 0, 0, 0], "or": [1, 1, 1, 0], "xor": [0, 1, 1, 0]}
ALONG = np.linspace(0, 1, 150)  # how far along its curve each point of a class lies


def gate(name: str) -> Points:
    return np.array([[1, 1], [0, 1], [1, 0], [0, 0]]), np.array(GATES[name])


def moons() -> Points:
    arc = np.exp(1j * np.pi * ALONG)
    return _scatter(arc, 1 + 0.5j - arc, noise=0.1)


def circles() -> Points:
    ring = np.exp(2j * np.pi * ALONG)
    return _scatter(ring, 0.5 * ring, noise=0.07)


def spiral() -> Points:
    arm = (0.15 + 0.85 * ALONG) * np.exp(3j * np.pi * ALONG)
    return _scatter(arm, -arm, noise=0.03)


def _scatter(first: np.ndarray, second: np.ndarray, noise: float) -> Points:
    """Points near two curves in the complex plane, taken from each in turn. Always the same points."""
    curves = np.column_stack([first, second]).ravel()
    jitter = np.random.default_rng(0).normal(0, noise, (len(curves), 2))
    return (np.column_stack([curves.real, curves.imag]) + jitter).round(4), np.arange(len(curves)) % 2


BUILT_IN: dict[str, Callable[[], Points]] = {
    **{name: partial(gate, name) for name in GATES},
    "moons": moons,
    "circles": circles,
    "spiral": spiral,
}
