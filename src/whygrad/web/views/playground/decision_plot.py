"""This module works out a decision plot: a network's output across a plane, with a table's rows as points.

It is for the Playground, the browser page on which the network learns. The plane runs along two of the inputs, and any
others are held at their mean. With only one input, the y axis is the target, and the output is a curve. Rows that are
images have no plane, and are shown as a gallery. A *shade* is a value from −1 to 1 as a byte, which the script
`static/playground/decision_plot.js` turns into a colour. A column's `form` is "number", "binary" or "one-hot".
"""

import numpy as np

from whygrad.core.operation import Operations
from whygrad.models.mlp import MLP, RowBatch
from whygrad.tasks.tables.columns import UNKNOWN, Column, find_image_side
from whygrad.tasks.tables.dataset import Dataset
from whygrad.tasks.tables.doctor.probes import compute_layer_outputs, group_means
from whygrad.web.server.replies import Json
from whygrad.web.views.playground import network
from whygrad.web.views.table import to_grey_levels

GRID_SIDE = 64  # points along a side of the plane
MAX_POINTS = 400
MAX_IMAGES = 24
MAX_SAMPLED_ROWS = 1500  # the sample of training rows on which inputs are ranked and dead neurons are found

# The plane has a margin on each side, which is this share of the data's range. A logic gate, such as XOR, gets a wider
# margin, since its four points are all at the corners.
MARGIN = 0.08
GATE_MARGIN = 0.3
MAX_CURVE_HEIGHT = 9  # in heights of the plane, beyond which a curve is clipped

QUANTILE_BINS = 6  # into which an input is cut, to see how much it says about the targets
MAX_SECOND_INPUTS_TRIED = 32  # the number of inputs that are tried as the partner of the most informative one


class DecisionPlot:
    """The plot of one dataset along two inputs.

    For an axis that is None, the plot chooses the input that says the most about the targets. Each input here is a
    feature as the network sees it, so a one-hot column is several inputs.
    """

    def __init__(self, dataset: Dataset, x_input: int | None, y_input: int | None) -> None:
        self.dataset = dataset
        self.target = dataset.targets[0]
        self.image_side = find_image_side(dataset.inputs)  # 0 if the rows are not images
        self.training_sample = dataset.training.take(_sample_indices(dataset.training.size, MAX_SAMPLED_ROWS))

        ranked_inputs = _rank_inputs(self.training_sample)
        last_input = dataset.training.inputs.shape[1] - 1
        self.is_curve = last_input == 0  # There is only one input.
        # The page may ask for an input that this table lacks, and then gets the last one.
        default_y_input = 0 if self.is_curve else ranked_inputs[1]
        self.x_input = ranked_inputs[0] if x_input is None else min(x_input, last_input)
        self.y_input = default_y_input if y_input is None else min(y_input, last_input)
        # The network's diagram shows only some inputs: the plot's two, and then the most informative.
        # With no repeats.
        inputs_by_priority = list(dict.fromkeys([self.x_input, self.y_input, *ranked_inputs]))
        self.drawn_inputs = sorted(inputs_by_priority[: network.MAX_DRAWN_NEURONS])

        # These index the training rows followed by the held-out ones.
        self.shown_indices = self._choose_shown_rows()
        self.shown_rows = _concatenate(dataset.training, dataset.holdout).take(self.shown_indices)

        # Each of these is an (x, y): the data's extremes, and the plane's lower left corner and size.
        coordinates = self._coordinates(_concatenate(self.training_sample, self.shown_rows))
        self.low = coordinates.min(axis=0)
        self.high = coordinates.max(axis=0)
        # A constant input needs room too.
        data_range = np.where(self.high > self.low, self.high - self.low, 1)
        margin = (GATE_MARGIN if dataset.table.is_gate else MARGIN) * data_range
        self.origin = self.low - margin
        self.extent = self.high - self.low + 2 * margin

    def describe_layout(self, mlp: MLP) -> Json:
        """Return what stays the same while the network learns: names, axes and points."""
        target = self.target
        layout = {
            "inputs": [name for name, _ in self._input_features()],
            "outputs": target.categories if target.form == "one-hot" else target.names,
            "output": f"{mlp.last}[0,0]",  # the first output's cell, whose arithmetic a click opens
            "side": self.image_side,
        }
        if self.image_side:
            return layout | {"points": self._describe_images()}
        targets = self.dataset.training.targets
        return layout | {
            "classes": target.categories,
            "isOneHot": target.form == "one-hot",
            # These are the least and the greatest target, for the legend of a regression.
            "amounts": [_in_table_units(target, value) for value in (targets.min(), targets.max())],
            "axes": [
                self._describe_axis(axis=0, input_index=self.x_input),
                self._describe_axis(axis=1, input_index=self.y_input),
            ],
            # This is the share of the plane, along x and along y, that lies before the data begins.
            "margins": ((self.low - self.origin) / self.extent).tolist(),
            "points": self._describe_points(),
        }

    @np.errstate(all="ignore")
    def describe_frame(self, mlp: MLP, ops: Operations) -> Json:
        """Return what changes as the network learns: its layers, and its answers across the plane or to the images."""
        plotted_inputs = self.shown_rows.inputs if self.image_side else self._grid_inputs()
        # Each of these two lists has the inputs, and then every layer's outputs. Each array is [points, neurons].
        values_on_plot = [plotted_inputs, *compute_layer_outputs(mlp, plotted_inputs, ops)]
        values_on_sample = [
            self.training_sample.inputs,
            *compute_layer_outputs(mlp, self.training_sample.inputs, ops),
        ]

        # The page draws the network beside the plot. Each drawn neuron holds a *map*: a thumbnail of its output.
        drawn_neurons = network.choose_drawn_neurons(mlp, self.drawn_inputs)
        maps = self._map_neurons(drawn_neurons, values_on_plot, values_on_sample)
        frame = {
            "layers": network.describe_layers(mlp, drawn_neurons, maps, values_on_sample),
            "answers": self._fill_truth_table(values_on_sample[-1]),
        }
        outputs = values_on_plot[-1]
        if self.image_side:
            return frame | {"guesses": self._format_answers(outputs)}
        plane = {"shades": self._shade_outputs(outputs), "classes": outputs.argmax(axis=1).astype(np.uint8)}
        return frame | {"plane": plane, "line": self._curve_heights(outputs) if self.is_curve else None}

    def _choose_shown_rows(self) -> np.ndarray:
        """Sample the rows to draw. Images are taken from the held-out rows, if there are any."""
        training_count = self.dataset.training.size
        holdout_count = self.dataset.holdout.size
        if not self.image_side:
            return _sample_indices(training_count + holdout_count, MAX_POINTS)
        if holdout_count:
            return training_count + _sample_indices(holdout_count, MAX_IMAGES)
        return _sample_indices(training_count, MAX_IMAGES)

    def _shown_row_numbers(self) -> list[int]:
        """Return each shown row's number in the whole table, counting from 1."""
        # A dataset knows its rows by their lines in the table's file.
        row_of_line = {line: row for row, line in enumerate(self.dataset.table.lines, start=1)}
        lines = [*self.dataset.lines, *self.dataset.holdout_lines]
        return [row_of_line[lines[index]] for index in self.shown_indices]

    def _input_features(self) -> list[tuple[str, Column]]:
        """Return each input's name, and the column that it comes from."""
        features = []
        for column in self.dataset.inputs:
            features += [(name, column) for name in column.names]
        return features

    def _coordinates(self, rows: RowBatch) -> np.ndarray:
        """Return each row's (x, y), in the units that the network sees."""
        y = self._heights(rows.targets) if self.is_curve else rows.inputs[:, self.y_input]
        return np.column_stack([rows.inputs[:, self.x_input], y])

    def _heights(self, outputs: np.ndarray) -> np.ndarray:
        """Return how far up outputs or targets lie in a plot of one input. Each class has a height of its own."""
        return self.target.classify(outputs) if self.target.form == "one-hot" else outputs[:, 0]

    def _grid_inputs(self) -> np.ndarray:
        """Return the inputs at each point of the plane, row by row from the top."""
        centres = (
            np.arange(GRID_SIDE) + 0.5
        ) / GRID_SIDE  # of the grid's squares along one side, from 0 to 1
        x_shares = np.tile(centres, GRID_SIDE)  # left to right, again in each row
        y_shares = np.repeat(centres[::-1], GRID_SIDE)  # top to bottom, and the same along a row
        grid = np.tile(self.training_sample.inputs.mean(axis=0), (GRID_SIDE * GRID_SIDE, 1))
        # x is written last, so that it overwrites y if both axes are the same input, as they are for a curve.
        grid[:, self.y_input] = self.origin[1] + self.extent[1] * y_shares
        grid[:, self.x_input] = self.origin[0] + self.extent[0] * x_shares
        return grid

    def _describe_axis(self, axis: int, input_index: int) -> Json:
        """Return the name of axis 0 (x) or 1 (y), and the data's least and greatest value along it."""
        shows_target = axis == 1 and self.is_curve
        if shows_target:
            name = self.target.name
            column = self.target
        else:
            name, column = self._input_features()[input_index]
        ends = [_in_table_units(column, extreme[axis]) for extreme in (self.low, self.high)]
        # The heights are class indices, so name the two classes.
        if shows_target and column.form != "number":
            return {
                "input": input_index,
                "name": name,
                "ends": [column.categories[round(end)] for end in ends],
            }
        return {"input": input_index, "name": name, "ends": ends}

    def _describe_points(self) -> list[Json]:
        """Return a point for each shown row. Its place is from 0 to 1 along each axis."""
        rows = self.shown_rows
        places = ((self._coordinates(rows) - self.origin) / self.extent).tolist()
        classes = self.target.classify(rows.targets).tolist() if self.target.categories else [0] * rows.size
        shades = self._shade_outputs(rows.targets).tolist()
        is_held_out = (self.shown_indices >= self.dataset.training.size).tolist()
        return [
            {
                "row": row,
                "at": places[index],
                "class": classes[index],
                "shade": shades[index],
                "isHeld": is_held_out[index],
            }
            for index, row in enumerate(self._shown_row_numbers())
        ]

    def _describe_images(self) -> list[Json]:
        images = to_grey_levels(self.dataset, self.shown_rows.inputs)
        right_answers = self._format_answers(self.shown_rows.targets)
        return [
            {"row": row, "shades": image, "wanted": answer}
            for row, image, answer in zip(self._shown_row_numbers(), images, right_answers, strict=True)
        ]

    def _map_neurons(
        self,
        drawn_neurons: list[list[int]],
        values_on_plot: list[np.ndarray],
        values_on_sample: list[np.ndarray],
    ) -> list[np.ndarray]:
        """Return the small maps of each layer's drawn neurons: over the plane, or over an image's pixels."""
        if self.image_side:
            pixels = to_grey_levels(self.dataset, self.training_sample.inputs).astype(float)
            return [
                network.map_over_pixels(values_on_sample[depth][:, neurons], pixels)
                for depth, neurons in enumerate(drawn_neurons)
            ]
        maps = []
        for depth, neurons in enumerate(drawn_neurons):
            is_hidden = 0 < depth < len(drawn_neurons) - 1
            maps.append(network.map_over_grid(values_on_plot[depth][:, neurons], is_hidden))
        return maps

    def _curve_heights(self, grid_outputs: np.ndarray) -> list[float]:
        """Return the output's height along one row of the grid, from 0 at the plane's bottom to 1 at its top."""
        heights = (self._heights(grid_outputs[:GRID_SIDE]) - self.origin[1]) / self.extent[1]
        return np.clip(heights, -MAX_CURVE_HEIGHT, MAX_CURVE_HEIGHT).tolist()

    def _format_answers(self, outputs: np.ndarray) -> list[str]:
        """Write outputs or targets as the table would: a class's name, or a number. An unknown class is a dash."""
        target = self.target
        if target.categories:
            return [
                target.categories[index] if index != UNKNOWN else "—" for index in target.classify(outputs)
            ]
        return [f"{value:.3g}" for value in outputs[:, 0] * target.scale + target.mean]

    def _fill_truth_table(self, outputs: np.ndarray) -> list[Json]:
        """Return a logic gate's rows, each with the network's output. For any other table, return no rows."""
        if not self.dataset.table.is_gate or outputs.shape[1] > 1:  # The page has one column for the output.
            return []
        rows = self.dataset.training
        return [
            {
                "inputs": inputs.tolist(),
                "target": targets.item(),
                "output": _in_table_units(self.target, output[0]),
            }
            for inputs, targets, output in zip(rows.inputs, rows.targets, outputs, strict=True)
        ]

    def _shade_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Return a shade for each row of outputs.

        One-hot outputs are shaded by the lead of the largest over the second. A single output is scaled so that the
        least training target is −1 and the greatest is 1.
        """
        if self.target.form == "one-hot":
            ascending = np.sort(outputs, axis=1)
            return network.to_shades(ascending[:, -1] - ascending[:, -2])
        least = self.dataset.training.targets.min()
        target_range = self.dataset.training.targets.max() - least
        # A constant target has a range of 0, which cannot be divided by.
        return network.to_shades(2 * (outputs[:, 0] - least) / (target_range or 1) - 1)


def _in_table_units(column: Column, value: float) -> float:
    """Undo a column's standardisation."""
    return float(value * column.scale + column.mean)


def _concatenate(first: RowBatch, second: RowBatch) -> RowBatch:
    return RowBatch(np.vstack([first.inputs, second.inputs]), np.vstack([first.targets, second.targets]))


def _sample_indices(count: int, limit: int) -> np.ndarray:
    """Return at most `limit` indices below `count`, in order. They are random, but the same every time."""
    return np.sort(np.random.default_rng(0).permutation(count)[:limit])


def _rank_inputs(rows: RowBatch) -> list[int]:
    """Order the inputs by how much each says about the targets, but start with the best pair.

    An input is cut into bins, and judged by the squared error of predicting each bin's mean target. But an input with
    few different values always ranks lower, since it would be plotted as a few dots. The best input's partner is the
    input that gives the least error when the rows are grouped by the bins of both.
    """
    input_count = rows.inputs.shape[1]
    if input_count <= 2:
        return list(range(input_count))
    quantiles = np.arange(1, QUANTILE_BINS) / QUANTILE_BINS
    edges = np.quantile(rows.inputs, quantiles, axis=0)  # [bins − 1, inputs]
    # A value's bin is the number of edges that lie below it.
    bins = (rows.inputs > edges[:, None]).sum(axis=0)  # [rows, inputs]
    coarseness = [_rate_coarseness(values) for values in rows.inputs.T]

    def squared_error(groups: np.ndarray) -> float:
        return float(((rows.targets - group_means(groups, rows.targets)) ** 2).sum())

    def rank_alone(index: int) -> tuple[int, float]:
        return coarseness[index], squared_error(bins[:, index])

    best, *others = sorted(range(input_count), key=rank_alone)

    def rank_with_best(index: int) -> tuple[int, float]:
        bin_pairs = QUANTILE_BINS * bins[:, best] + bins[:, index]  # one number for each pair of bins
        return coarseness[index], squared_error(bin_pairs)

    partner = min(others[:MAX_SECOND_INPUTS_TRIED], key=rank_with_best)
    others.remove(partner)
    return [best, partner, *others]


def _rate_coarseness(values: np.ndarray) -> int:
    """Return 3 for an input that is constant, 2 for one with two values, 1 for a few, and 0 for many."""
    distinct = len(np.unique(values))
    if distinct < 2:
        return 3
    if distinct == 2:
        return 2
    return 1 if distinct < QUANTILE_BINS else 0
