"""The gradient check: nudge numbers, see how the result moves, and compare that with the derivative."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.arrays import Backward
from whygrad.core.operation import Operation, every_gradient, is_operand, name_of, named_operands, takes
from whygrad.errors import InputError

ONE_BY_ONE = 48  # cells; a larger array is nudged all at once, along random directions
DIRECTIONS, MOST_SPLITS = 2, 120
LOSS_NAME = re.compile(
    r"loss|error|entropy|cost|mse|bce|nll|hinge|huber|target|label|truth|true|wanted", re.I
)


class Mismatch(NamedTuple):
    name: str  # of the array
    kind: str  # "slope", "missing", "shape", "assigns" (rather than adds), "not a number" or "rough"
    cell: tuple[int, ...] = ()
    claimed: float = np.nan  # by `backward`
    measured: float = np.nan


@dataclass
class Checked:
    """What a check looked at, and what it found."""

    mismatch: Mismatch | None = None
    arrays: dict[str, int] = field(default_factory=dict)  # that agree, and how many cells each has
    left_out: dict[str, str] = field(default_factory=dict)  # and why: "target", "data", "whole" or "setting"
    corners: int = 0  # cells at which the slopes on the two sides differ
    is_flat: bool = True  # every slope was 0


class Nudger:
    """`outputs()` must read `array`. The loss is Σ dy × outputs, over those that are finite."""

    def __init__(self, array: np.ndarray, gradient: np.ndarray, outputs: Callable[[], Any], dy: Any) -> None:
        self.array, self.cells, self.gradient = array, array.reshape(-1), gradient.reshape(-1)
        self.outputs, self.dy, self.here = outputs, dy, np.array(outputs())
        self.rounding = float(np.finfo(np.result_type(self.here.dtype, np.float32)).eps)
        self.step = self.rounding**0.38  # 1e-6 in float64
        self.unit = float(np.clip(np.abs(array[np.isfinite(array)]).max(initial=0) or 1, 1e-3, 1))
        self.random = np.random.default_rng(0)
        self.corners = self.splits = 0

    def first_wrong(self, places: np.ndarray) -> tuple[int, float] | None:
        """A place where the gradient is not the slope, and that slope. Many places are tried all at once; if
        they disagree, then each half of them, and so on."""
        if len(places) <= (4 if self.splits else ONE_BY_ONE):
            return next(filter(None, map(self._wrong, places.tolist())), None)
        if self.splits > MOST_SPLITS or all(self._agree(places) for _ in range(DIRECTIONS)):
            return None
        self.splits += 1
        return self.first_wrong(places[: len(places) // 2]) or self.first_wrong(places[len(places) // 2 :])

    def _agree(self, places: np.ndarray) -> bool:
        direction = self.random.choice([-1, 1], len(places)) * self.random.uniform(0.5, 1, len(places))
        direction *= self._scales(places)
        up, down, noise = self._slopes(places, direction)
        claims = self.gradient[places] * direction
        self.corners += abs(up - down) > 0.05 * (np.linalg.norm(claims) + abs(up)) + noise + self.step * len(
            places
        )
        return bool(abs(claims.sum() - (up + down) / 2) <= self.step * np.linalg.norm(claims) + noise)

    def _wrong(self, place: int) -> tuple[int, float] | None:
        scale = self._scales(np.array([place]))
        up, down, noise = (value / scale[0] for value in self._slopes(np.array([place]), scale))
        # At a corner, such as ReLU's at 0, the two sides differ and anything between them is right.
        steepest = max(abs(up), abs(down))
        room = 10 * self.step * steepest + noise + self.step**2
        self.corners += not abs(up - down) <= 0.05 * steepest + room + 100 * self.step
        if not np.isfinite(up + down) and np.isfinite(self.gradient[place]):
            return None  # at the edge of where it is defined, as a root is at 0
        is_right = min(up, down) - room <= self.gradient[place] <= max(up, down) + room
        return None if is_right else (place, (up + down) / 2)

    def _scales(self, places: np.ndarray) -> np.ndarray:
        return np.maximum(self.unit, np.abs(self.cells[places]))

    def _slopes(self, places: np.ndarray, direction: np.ndarray) -> tuple[float, float, float]:
        """On each side; and how far rounding may have moved them."""
        kept, counts, slopes = self.cells[places], np.isfinite(self.here), []
        for step in self.step, -self.step:
            self.cells[places] = kept + step * direction
            slopes.append(float((np.where(counts, self.outputs() - self.here, 0) * self.dy).sum()) / step)
        self.cells[places] = kept
        size = float(np.linalg.norm(np.where(counts, self.here, 0)))
        return slopes[0], slopes[1], 50 * (self.rounding * size + np.finfo(float).eps) / self.step


def check_array(
    name: str, array: np.ndarray, gradient: Any, outputs: Callable[[], Any], dy: Any = 1.0
) -> Checked:
    if gradient is None or np.shape(gradient) != array.shape:
        return Checked(Mismatch(name, "missing" if gradient is None else "shape"))
    nudger, places = Nudger(array, np.array(gradient, float), outputs, dy), np.flatnonzero(np.isfinite(array))
    if wrong := nudger.first_wrong(places):
        cell = tuple(map(int, np.unravel_index(wrong[0], array.shape)))
        return Checked(Mismatch(name, "slope", cell, float(nudger.gradient[wrong[0]]), float(wrong[1])))
    gave_up = Mismatch(name, "rough") if nudger.splits > MOST_SPLITS else None
    return Checked(
        gave_up, {name: len(places)}, corners=int(nudger.corners), is_flat=not nudger.gradient.any()
    )


@np.errstate(all="ignore")
def check_arrays(check: Callable[[float], Sequence[Callable[[], Checked]]]) -> Checked:
    """`check(shake)` lists the arrays' checks, at a point that is moved by about that much.

    A corner hides a slip, and many corners defeat a nudge of all cells at once. So then the check is repeated
    a little way off, where there are none.
    """
    whole = Checked()
    for shake in 0.0, 1e-3:
        is_rough = False
        for one in (array_check() for array_check in check(shake)):
            if one.mismatch and (one.mismatch.kind != "rough" or shake):
                return one if not shake or one.mismatch.kind != "not a number" else whole
            is_rough |= bool(one.mismatch or one.corners)
            whole.arrays, whole.left_out = whole.arrays | one.arrays, whole.left_out | one.left_out
            whole.corners, whole.is_flat = (
                whole.corners + one.corners * (not shake),
                whole.is_flat and one.is_flat,
            )
        if not is_rough:
            break
    return whole


def shaken(array: Any, shake: float, seed: int) -> np.ndarray:
    """A copy in float64."""
    return np.array(array + np.random.default_rng(seed).normal(0, shake, np.shape(array)), float, order="C")


def check_operation(
    operation: Operation, arguments: Sequence[Any], data: Collection[int] = (), parameters: int = 0
) -> Checked:
    """In float64. `data` are the places among the operands of those that nothing learned comes before."""
    found = check_arrays(partial(_checks, operation, arguments, data, parameters, False))
    if found.mismatch and found.mismatch.kind == "slope":
        # If the fault shows with dy = 1 too, report it so: those numbers can be worked out by hand.
        simple = check_arrays(partial(_checks, operation, arguments, data, parameters, True))
        return simple if simple.mismatch and simple.mismatch.kind != "rough" else found
    return found


def _checks(
    operation: Operation,
    arguments: Sequence[Any],
    data: Collection[int],
    parameters: int,
    ones: bool,
    shake: float,
) -> list[Callable[[], Checked]]:
    values = [shaken(a, shake, n) if is_operand(a) else a for n, a in enumerate(arguments)]
    operands = named_operands(operation, values)
    arrays = [array for _, array in operands]

    def call() -> tuple[Any, Backward]:
        made = operation(*(value.copy() if is_operand(value) else value for value in values))
        if not (isinstance(made, tuple) and len(made) == 2 and callable(made[1])):
            raise InputError(
                f"{name_of(operation)} must return two things: its output, and a backward function."
            )
        return made

    y, backward = call()
    if np.isnan(y).any() or not np.isfinite(y).any():
        return [lambda: Checked(Mismatch(name_of(operation), "not a number"))]
    # Random weights of both signs make one loss of all the outputs. A masked score of −∞ has no slope.
    random, shape = np.random.default_rng(0), np.shape(y)
    signs = random.permutation(np.resize([-1, 1], np.size(y))).reshape(shape)
    dy = np.asarray((np.ones(shape) if ones else signs * random.uniform(0.5, 1.5, shape)) * np.isfinite(y))
    gradients = every_gradient(backward, dy.copy(), arrays, parameters)
    added = every_gradient(call()[1], dy.copy(), arrays, parameters, start=1.0)

    def check(n: int) -> Checked:
        name, gradient = operands[n][0], gradients[n]
        if gradient is None and (
            n in data or (n == len(arrays) - 1 > 0 and _is_loss(operation, y, operands))
        ):
            return Checked(left_out={name: "data" if n in data else "target"})
        found = check_array(name, arrays[n], gradient, lambda: call()[0], dy)
        if not found.mismatch and not np.allclose(added[n], gradient, 1e-6, 1e-9, equal_nan=True):
            return Checked(Mismatch(name, "assigns"))
        return found

    return [partial(check, n) for n in range(len(arrays))]


def _is_loss(operation: Operation, y: Any, operands: list[tuple[str, np.ndarray]]) -> bool:
    """A loss gives one number, or one for each row. So does a product of plain numbers; there, it counts as a
    loss only if it is named as one, or if it is 0 where its two arguments are equal."""
    (_, first), (last_name, last) = operands[0], operands[-1]
    if np.shape(y) not in ((), first.shape[:1], (*first.shape[:1], 1)):
        return False
    if np.size(y) < first.size or LOSS_NAME.search(f"{name_of(operation)} {last_name}"):
        return True
    if not takes(operation, 2) or first.shape != last.shape:
        return False
    equal, above, below = (np.asarray(operation(last + 0.25 + step, last + 0.25)[0]) for step in (0, 1, -1))
    return bool(np.allclose(equal, 0) and (above > 0).all() and (below > 0).all())
