"""What the Playground draws of a network: a plane of inputs, and every neuron's answer across it."""

from typing import Any

import numpy as np

from whygrad.core.operation import Operations
from whygrad.models.mlp import MLP, RowBatch
from whygrad.tasks.tables.columns import image_side
from whygrad.tasks.tables.dataset import Dataset
from whygrad.tasks.tables.doctor.probes import equal_rows, group_means, layer_outputs
from whygrad.web.rows import inked

GRID = 64  # points along a side of the plane; a neuron's small map has every second one
DRAWN, OUTPUTS = 8, 10  # neurons of a layer, and of the last
POINTS, IMAGES, PROBED_ROWS = 400, 24, 1500
BINS = 6  # into which an input is cut, to see how much it tells


class Scene:
    """The plane runs along two of the inputs, and any others are held at their mean. With only one input, the
    target runs up it. Images have no plane."""

    def __init__(self, dataset: Dataset, across: int | None, up: int | None) -> None:
        self.dataset, self.target, self.side = dataset, dataset.targets[0], image_side(dataset.inputs)
        self.probed = dataset.training.take(_some(dataset.training.size, PROBED_ROWS))
        ranked, inputs = _telling(self.probed), dataset.training.inputs
        self.is_curve = inputs.shape[1] == 1
        wanted = zip((across, up), (*ranked, 0), strict=False)
        self.axes = [usual if axis is None else min(axis, inputs.shape[1] - 1) for axis, usual in wanted]
        self.inputs = sorted(list(dict.fromkeys([*self.axes, *ranked]))[:DRAWN])
        self.rows, self.shown, self.held = self._points()
        places = self._places(
            RowBatch(
                *(
                    np.vstack(pair)
                    for pair in zip(vars(self.probed).values(), vars(self.shown).values(), strict=True)
                )
            )
        )
        self.low, self.high = places.min(axis=0), places.max(axis=0)
        margin = (0.3 if dataset.table.is_gate else 0.08) * np.where(
            self.high > self.low, self.high - self.low, 1
        )
        self.start, self.span = self.low - margin, self.high - self.low + 2 * margin

    def _points(self) -> tuple[list[int], RowBatch, list[bool]]:
        """The rows that are drawn, counted from 1 in the whole table, and whether each is held out."""
        dataset = self.dataset
        training, holdout = dataset.training, dataset.holdout
        both = RowBatch(
            np.vstack([training.inputs, holdout.inputs]), np.vstack([training.targets, holdout.targets])
        )
        chosen = _some(both.size, POINTS)
        if self.side:
            chosen = _some(holdout.size or training.size, IMAGES) + training.size * bool(holdout.size)
        row_of = {line: n for n, line in enumerate(dataset.table.lines, 1)}
        lines = [*dataset.lines, *dataset.holdout_lines]
        return [row_of[lines[n]] for n in chosen], both.take(chosen), (chosen >= training.size).tolist()

    def _places(self, rows: RowBatch) -> np.ndarray:
        up = self._heights(rows.targets) if self.is_curve else rows.inputs[:, self.axes[1]]
        return np.column_stack([rows.inputs[:, self.axes[0]], up])

    def _heights(self, outputs: np.ndarray) -> np.ndarray:
        return self.target.nearest(outputs) if self.target.form == "one-hot" else outputs[:, 0]

    def _grid(self) -> np.ndarray:
        shares = (np.arange(GRID) + 0.5) / GRID
        grid = np.tile(self.probed.inputs.mean(axis=0), (GRID * GRID, 1))
        grid[:, self.axes[1]] = self.start[1] + self.span[1] * np.repeat(shares[::-1], GRID)
        grid[:, self.axes[0]] = self.start[0] + self.span[0] * np.tile(shares, GRID)
        return grid

    def layout(self, mlp: Any) -> dict[str, Any]:
        """What stays the same while the network learns."""
        dataset, target, shown = self.dataset, self.target, self.shown
        columns = [(name, column) for column in dataset.inputs for name in column.names]
        common = {
            "inputs": [name for name, _ in columns],
            "outputs": target.categories if target.form == "one-hot" else target.names,
            "output": f"{mlp.last}[0,0]",
            "side": self.side,
        }
        if self.side:
            images = zip(self.rows, inked(dataset, shown.inputs), self._said(shown.targets), strict=True)
            return common | {
                "points": [{"row": row, "shades": shades, "wanted": said} for row, shades, said in images]
            }
        places = ((self._places(shown) - self.start) / self.span).tolist()
        classes = target.nearest(shown.targets).tolist() if target.categories else [0] * shown.size
        points = zip(self.rows, places, classes, self._shades(shown.targets).tolist(), self.held, strict=True)
        axes = []
        for n, axis in enumerate(self.axes):
            name, column = (target.name, target) if n and self.is_curve else columns[axis]
            ends: list[Any] = [float(end[n] * column.scale + column.mean) for end in (self.low, self.high)]
            if column is target and target.form != "number":
                ends = [target.categories[round(end)] for end in ends]
            axes.append({"input": axis, "name": name, "ends": ends})
        amounts = dataset.training.targets.min(), dataset.training.targets.max()
        return common | {
            "classes": target.categories,
            "isOneHot": target.form == "one-hot",
            "amounts": [float(amount * target.scale + target.mean) for amount in amounts],
            "axes": axes,
            "margins": ((self.low - self.start) / self.span).tolist(),
            "points": [
                dict(zip(("row", "at", "class", "shade", "isHeld"), point, strict=True)) for point in points
            ],
        }

    @np.errstate(all="ignore")
    def frame(self, mlp: Any, ops: Operations) -> dict[str, Any]:
        """A shade is a byte: 1 to 255 from the most negative to the most positive, and 0 for not a number."""
        on_rows = [self.probed.inputs, *layer_outputs(mlp, self.probed.inputs, ops)]
        spread = self.shown.inputs if self.side else self._grid()
        on_grid, layers = [spread, *layer_outputs(mlp, spread, ops)], list[dict[str, Any]]()
        for n, width in enumerate(mlp.widths):
            is_last = n == len(mlp.layers)
            drawn = list(range(min(width, OUTPUTS if is_last else DRAWN))) if n else self.inputs
            maps = (
                self._liking(on_rows[n][:, drawn])
                if self.side
                else _maps(on_grid[n][:, drawn], is_last or not n)
            )
            layers.append({"width": width, "drawn": drawn, "maps": maps})
            if n:
                dense = mlp.layers[n - 1]
                layers[n] |= {
                    "weights": dense.weight.value[np.ix_(drawn, layers[n - 1]["drawn"])].tolist(),
                    "dead": np.flatnonzero(
                        (on_rows[n] == 0).all(axis=0) & (dense.activation == "relu")
                    ).tolist(),
                    "twins": [] if is_last else _twins(mlp, n - 1),
                }
        outputs, frame = on_grid[-1], {"layers": layers, "answers": self._answers(on_rows[-1])}
        if self.side:
            return frame | {"guesses": self._said(outputs)}
        line = (
            np.clip((self._heights(outputs[:GRID]) - self.start[1]) / self.span[1], -9, 9).tolist()
            if self.is_curve
            else None
        )
        plane = {"shades": self._shades(outputs), "classes": outputs.argmax(axis=1).astype(np.uint8)}
        return frame | {"plane": plane, "line": line}

    def _liking(self, outputs: np.ndarray) -> np.ndarray:
        """For each neuron, how the images that excite it differ from the others."""
        pixels = inked(self.dataset, self.probed.inputs).astype(float)
        together = (outputs - outputs.mean(axis=0)).T @ (pixels - pixels.mean(axis=0))
        return _bytes(together / (np.abs(together).max(axis=1, keepdims=True) + 1e-9))

    def _said(self, outputs: np.ndarray) -> list[str]:
        target = self.target
        if target.categories:
            return [(*target.categories, "—")[n] for n in target.nearest(outputs)]
        return [f"{amount:.3g}" for amount in outputs[:, 0] * target.scale + target.mean]

    def _answers(self, outputs: np.ndarray) -> list[dict[str, Any]]:
        """A truth table's rows, with what the network makes of each."""
        rows = self.dataset.training
        if not self.dataset.table.is_gate or outputs.shape[1] > 1:
            return []
        answers = (outputs[:, 0] * self.target.scale + self.target.mean).tolist()
        return [
            {"inputs": inputs, "target": wanted, "output": output}
            for inputs, (wanted,), output in zip(
                rows.inputs.tolist(), rows.targets.tolist(), answers, strict=True
            )
        ]

    def _shades(self, outputs: np.ndarray) -> np.ndarray:
        """From the least of the targets to the greatest; among several classes, how far the first is ahead."""
        if self.target.form != "one-hot":
            least, greatest = self.dataset.training.targets.min(), self.dataset.training.targets.max()
            return _bytes(2 * (outputs[:, 0] - least) / (greatest - least or 1) - 1)
        ranked = np.sort(outputs, axis=1)
        return _bytes(ranked[:, -1] - ranked[:, -2])


def _some(count: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _telling(rows: RowBatch) -> list[int]:
    """The inputs, with the pair that tells most of the targets first. One with few values would be a few dots."""
    if rows.inputs.shape[1] <= 2:
        return list(range(rows.inputs.shape[1]))
    edges = np.quantile(rows.inputs, np.arange(1, BINS) / BINS, axis=0)
    bins = (rows.inputs > edges[:, None]).sum(axis=0)
    is_poor = [
        (count < 2) + (count <= 2) + (count < BINS) for count in (len(np.unique(c)) for c in rows.inputs.T)
    ]

    def left(groups: np.ndarray) -> float:
        return float(((rows.targets - group_means(groups, rows.targets)) ** 2).sum())

    first, *others = sorted(range(len(is_poor)), key=lambda n: (is_poor[n], left(bins[:, n])))
    second = min(others[:32], key=lambda n: (is_poor[n], left(BINS * bins[:, first] + bins[:, n])))
    return list(dict.fromkeys([first, second, *others]))


def _maps(values: np.ndarray, is_outer: bool) -> np.ndarray:
    """[neurons, GRID / 2, GRID / 2]. Darkest at a neuron's largest value, or at 1 for a small input or output."""
    maps = values.T.reshape(-1, GRID, GRID)[:, ::2, ::2]
    return _bytes(maps / np.maximum(np.abs(maps).max(axis=(1, 2), keepdims=True), 1 if is_outer else 1e-9))


def _bytes(signed: np.ndarray) -> np.ndarray:
    return np.nan_to_num(128 + 127 * np.clip(signed, -1, 1)).round().astype(np.uint8)


def _twins(mlp: MLP, n: int) -> list[int]:
    """The neurons that have the same weights, in and out, as another of their layer."""
    layer, following = mlp.layers[n : n + 2]
    weights = np.column_stack([layer.weight.value, layer.bias.value, following.weight.value.T]).astype("f4")
    firsts = equal_rows(weights)
    return np.flatnonzero((np.bincount(firsts)[firsts] > 1) & np.isfinite(weights).all(axis=1)).tolist()
