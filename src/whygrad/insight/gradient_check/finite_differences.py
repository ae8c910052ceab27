"""This module checks the gradient of one array by finite differences.

It moves (*nudges*) the array's elements (*cells*) up and down by a small step, measures the slope of the loss on each
side (a one-sided finite difference), and compares those with the gradient that `backward` claims. A small array is
checked cell by cell. A large one is nudged all at once along random directions, and only if that disagrees is it
bisected to find a wrong cell.

At a *corner* (a kink), such as ReLU's at 0, the slopes on the two sides differ (0 and 1), and anything between them
counts as right. A function is *rough* if it jumps about so much that no slope can be measured, as a random one does.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MAX_CELLS_ONE_BY_ONE = 48
MAX_CELLS_AFTER_BISECTION = 4  # Bisection stops at groups of this size, which are checked cell by cell.
MAX_BISECTIONS = 120  # If this many splits find no wrong cell, the function is reported as rough.
RANDOM_DIRECTIONS = 2  # A group of cells passes if its gradient is right along this number of directions.
CORNER_RELATIVE_GAP = 0.05  # At a corner, the two one-sided slopes differ by more than this fraction.
JITTER = 1e-3  # the standard deviation of the noise that moves a check off its corners

MismatchKind = Literal[
    "slope",  # The gradient is not the measured slope.
    "missing",  # `backward` gives no gradient for the array.
    "shape",  # The gradient's shape is not the array's.
    "assigns",  # `backward` overwrites a parameter's gradient, where it should add to it.
    "not a number",  # The output is not finite.
    "rough",  # The output jumps about when the array is nudged.
]
# Why an argument has no gradient to check: it is a loss's target, input data, whole numbers, or a setting.
SkipReason = Literal["target", "data", "whole", "setting"]


class Mismatch(NamedTuple):
    """What is wrong with the gradient of an array."""

    name: str  # of the array
    kind: MismatchKind
    cell: tuple[int, ...] = ()
    claimed: float = np.nan  # by `backward`
    measured: float = np.nan

    @property
    def is_unmeasurable(self) -> bool:
        """Whether the trouble is in the forward pass, so that nothing is known about `backward`."""
        return self.kind in ("not a number", "rough")


@dataclass
class CheckResult:
    """What a check looked at, and what it found."""

    mismatch: Mismatch | None = None
    cell_counts: dict[str, int] = field(default_factory=dict)  # cells checked in each array, by its name
    skipped: dict[str, SkipReason] = field(default_factory=dict)  # the arrays that were not checked, by name
    corners: int = 0  # how many nudges met a corner
    is_flat: bool = True  # whether every slope was 0


class Slopes(NamedTuple):
    """The one-sided finite differences along one direction."""

    up: float
    down: float
    noise: float  # a bound on the rounding error in `up` and `down`


class WrongCell(NamedTuple):
    """A cell whose gradient is not its slope."""

    position: int  # in the flattened array
    slope: float


class GradientProbe:
    """This class nudges one array in place, and compares the slopes with its claimed gradient.

    `forward()` must read `array`. The loss is Σ dy × forward(), over those outputs that are finite.
    Cells are known by their positions in the flattened array.
    """

    def __init__(
        self, array: np.ndarray, gradient: np.ndarray, forward: Callable[[], ArrayLike], dy: ArrayLike
    ) -> None:
        self.cells = array.reshape(-1)  # a view, so that writing to it changes `array`
        self.gradient = gradient.reshape(-1)
        self.forward = forward
        self.dy = dy
        self.outputs = np.array(forward())
        # This is the machine epsilon ε of the outputs' type. For a type narrower than float32, it is float32's.
        self.epsilon = float(np.finfo(np.result_type(self.outputs.dtype, np.float32)).eps)
        # The step is a little below ∛ε, the textbook step of a central difference. It is about 1e-6 in float64.
        self.step = self.epsilon**0.38
        # A nudge is in proportion to its cell's size, but a cell below `min_scale` is nudged as if it were that large.
        # `min_scale` is the array's largest magnitude, kept between 0.001 and 1. For an array of zeros it is 1.
        largest = np.abs(array[np.isfinite(array)]).max(initial=0)
        self.min_scale = float(np.clip(largest or 1, 1e-3, 1))
        self.random = np.random.default_rng(0)
        self.corner_count = 0
        self.bisection_count = 0

    def find_wrong_cell(self, positions: np.ndarray) -> WrongCell | None:
        """Return one of these cells whose gradient is wrong, or None if none is or the bisections have run out."""
        # Once a large array is being bisected, go on to small groups: halving finds a wrong cell in fewer passes.
        limit = MAX_CELLS_AFTER_BISECTION if self.bisection_count else MAX_CELLS_ONE_BY_ONE
        if len(positions) <= limit:
            for position in positions.tolist():
                if wrong := self._check_cell(position):
                    return wrong
            return None
        if self.bisection_count > MAX_BISECTIONS:
            return None
        if all(self._agrees_along_random_direction(positions) for _ in range(RANDOM_DIRECTIONS)):
            return None
        self.bisection_count += 1
        middle = len(positions) // 2
        if wrong := self.find_wrong_cell(positions[:middle]):
            return wrong
        return self.find_wrong_cell(positions[middle:])

    def _agrees_along_random_direction(self, positions: np.ndarray) -> bool:
        """Nudge all these cells at once, and compare the central difference with the directional derivative."""
        count = len(positions)
        direction = self.random.choice([-1, 1], count) * self.random.uniform(0.5, 1, count)
        direction *= self._scales(positions)
        up, down, noise = self._measure_slopes(positions, direction)
        claimed_terms = self.gradient[positions] * direction  # They add up to the directional derivative.
        size = np.linalg.norm(claimed_terms)
        # The last term allows for curvature, which makes the one-sided slopes differ in proportion to the step.
        if abs(up - down) > CORNER_RELATIVE_GAP * (size + abs(up)) + noise + self.step * count:
            self.corner_count += 1
        central_difference = (up + down) / 2
        return bool(abs(claimed_terms.sum() - central_difference) <= self.step * size + noise)

    def _check_cell(self, position: int) -> WrongCell | None:
        """Nudge one cell. Its gradient is right if it lies between the slopes on its two sides."""
        positions = np.array([position])
        scale = self._scales(positions)
        # The nudge is `scale` times the step, so dividing by `scale` gives the slopes per unit of the cell.
        up, down, noise = (value / scale[0] for value in self._measure_slopes(positions, scale))
        steepest = max(abs(up), abs(down))
        # The tolerance has three terms: one relative to the slope, the rounding error, and a floor for a slope of 0.
        # The 10 and the 100 are safety factors on the truncation error, which is proportional to the step.
        tolerance = 10 * self.step * steepest + noise + self.step**2
        is_smooth = abs(up - down) <= CORNER_RELATIVE_GAP * steepest + tolerance + 100 * self.step
        if not is_smooth:
            self.corner_count += 1

        claimed = self.gradient[position]
        if not np.isfinite(up + down) and np.isfinite(claimed):
            # One side is outside the function's domain, as for √x at 0, so nothing can be checked.
            return None
        if min(up, down) - tolerance <= claimed <= max(up, down) + tolerance:
            return None
        return WrongCell(position, (up + down) / 2)

    def _scales(self, positions: np.ndarray) -> np.ndarray:
        """Return the size by which the step is multiplied for each of these cells."""
        return np.maximum(self.min_scale, np.abs(self.cells[positions]))

    def _measure_slopes(self, positions: np.ndarray, direction: np.ndarray) -> Slopes:
        """Step these cells along the direction and against it, and then put them back."""
        original = self.cells[positions]
        is_finite = np.isfinite(self.outputs)  # A masked score of −∞ has no slope, and is left out.

        def slope(step: float) -> float:
            self.cells[positions] = original + step * direction
            changes = np.where(is_finite, self.forward() - self.outputs, 0)
            return float((changes * self.dy).sum()) / step

        up = slope(self.step)
        down = slope(-self.step)
        self.cells[positions] = original
        output_size = float(np.linalg.norm(np.where(is_finite, self.outputs, 0)))
        # This is the outputs' rounding error, with a margin of 50 times, as it shows in a difference quotient.
        noise = 50 * (self.epsilon * output_size + np.finfo(float).eps) / self.step
        return Slopes(up, down, noise)


def check_array(
    name: str,
    array: np.ndarray,
    gradient: ArrayLike | None,
    forward: Callable[[], ArrayLike],
    dy: ArrayLike = 1.0,
) -> CheckResult:
    """Check that `gradient` is that of Σ dy × forward() with respect to `array`, which `forward` must read."""
    if gradient is None:
        return CheckResult(Mismatch(name, "missing"))
    if np.shape(gradient) != array.shape:
        return CheckResult(Mismatch(name, "shape"))

    probe = GradientProbe(array, np.array(gradient, float), forward, dy)
    positions = np.flatnonzero(np.isfinite(array))  # A masked score of −∞ cannot be nudged.
    if wrong := probe.find_wrong_cell(positions):
        cell = tuple(map(int, np.unravel_index(wrong.position, array.shape)))
        claimed = float(probe.gradient[wrong.position])
        return CheckResult(Mismatch(name, "slope", cell, claimed, float(wrong.slope)))
    # If groups of cells keep disagreeing and no single cell is wrong, the measurements cannot be trusted.
    is_rough = probe.bisection_count > MAX_BISECTIONS
    return CheckResult(
        Mismatch(name, "rough") if is_rough else None,
        cell_counts={name: len(positions)},
        corners=probe.corner_count,
        is_flat=not probe.gradient.any(),
    )


@np.errstate(all="ignore")
def check_here_and_nearby(check_at: Callable[[float], Iterable[CheckResult]]) -> CheckResult:
    """Combine the checks of several arrays, up to the first mismatch.

    `check_at(jitter)` yields each array's result, with noise of that size added to all the arrays. A corner can hide a
    mistake, and many corners can make a right function look rough. So after a corner or a rough result, the checks are
    repeated at a nearby random point, which is unlikely to be on a corner.
    """
    combined = CheckResult()
    needs_second_look = False
    for result in check_at(0.0):  # at the point itself
        if result.mismatch and result.mismatch.kind != "rough":
            return result
        if result.mismatch or result.corners:
            needs_second_look = True
        combined.corners += result.corners
        _merge_into(combined, result)
    if not needs_second_look:
        return combined

    for result in check_at(JITTER):
        if result.mismatch and result.mismatch.kind == "not a number":
            return combined  # The noise has moved the inputs out of the function's domain.
        if result.mismatch:
            return result
        _merge_into(combined, result)
    return combined


def _merge_into(combined: CheckResult, result: CheckResult) -> None:
    combined.cell_counts |= result.cell_counts
    combined.skipped |= result.skipped
    combined.is_flat = combined.is_flat and result.is_flat


def jittered_copy(array: np.ndarray, jitter: float, seed: int) -> np.ndarray:
    """Copy an array in float64, with normal noise of this standard deviation added."""
    noise = np.random.default_rng(seed).normal(0, jitter, np.shape(array))
    return np.array(array + noise, float, order="C")
