"""This module lists the runs on which `doctor_accuracy.py` and the tests try the doctor, and generates their tables.

Most runs have a planted fault, and the rest are healthy. A run's *fair causes* are the findings that count as right.
They are model-labelled.
"""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np


class DoctorCase(TypedDict):
    """This is one run, in the form that an entry of a cases.json has."""

    name: str
    data: str  # a table's file name, or a built-in table's name
    args: list[str]  # the flags of `whygrad fit`
    causes: list[str]  # the fair causes; none for a healthy run


class Rows(NamedTuple):
    """These are a table's numbers."""

    inputs: np.ndarray  # [rows, columns]
    targets: np.ndarray  # [rows]


# A rule gives the targets. Its arguments are the inputs, with x[0] as the first column, and each row's noise.
Rule = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _sample_rows(rows: int, columns: int, rule: Rule, noise: float = 0.0) -> Rows:
    """Draw inputs from −2 to 2, and apply the rule to them. `noise` is a standard deviation."""
    rng = np.random.default_rng(rows + columns)
    inputs = rng.uniform(-2, 2, (rows, columns)).round(3)
    return Rows(inputs, rule(inputs.T, rng.normal(0, noise, rows)))


def _truth_table(bits: int, rule: Callable[[np.ndarray], np.ndarray]) -> Rows:
    """List every combination of so many bits, and apply the rule to the number of ones in each."""
    inputs = np.array(list(product([0, 1], repeat=bits)))
    return Rows(inputs, rule(inputs.sum(axis=1)))


def _repeat_with_conflicts(table: Rows, rows: int, conflicts: int) -> Rows:
    """Return a table's first rows twice over. In the second copy, the first `conflicts` labels are flipped."""
    inputs = table.inputs[:rows]
    labels = table.targets[:rows]
    is_flipped = np.arange(rows) < conflicts
    return Rows(np.vstack([inputs, inputs]), np.hstack([labels, labels ^ is_flipped]))


def _coarsen_with_conflicts(table: Rows) -> Rows:
    """Round the inputs to three levels, as a survey's answers are, and flip every other label."""
    is_flipped = np.arange(len(table.targets)) % 2 == 1
    return Rows(table.inputs.round() // 2, table.targets ^ is_flipped)


def _generate_tables() -> dict[str, Rows]:
    ring = _sample_rows(240, 2, lambda x, _: np.hypot(x[0], x[1]) < 1.5)
    sectors = _sample_rows(240, 2, lambda x, _: np.arctan2(x[0], x[1]) % (2 * np.pi) // (np.pi / 2))
    plane = _sample_rows(160, 3, lambda x, noise: x[0] - 2 * x[1] + x[2] / 2 + noise, noise=0.1)
    return {
        # Classes
        "ring": ring,
        "sectors": sectors,
        "quadrants": _sample_rows(200, 2, lambda x, _: x[0] * x[1] > 0),
        "halves": _sample_rows(200, 4, lambda x, _: x[0] + x[1] > 0),
        "noisy": _sample_rows(600, 2, lambda x, noise: x[0] + noise > 0, noise=1.2),
        "noisy-wide": _sample_rows(200, 30, lambda x, noise: x[0] + noise > 0, noise=1.2),
        "rare": _sample_rows(600, 3, lambda x, noise: x[0] + x[1] + noise > 2.2, noise=0.3),
        # Amounts
        "plane": plane,
        "wave": _sample_rows(160, 1, lambda x, noise: np.sin(2.5 * x[0]) + noise, noise=0.05),
        "saddle": _sample_rows(200, 2, lambda x, noise: x[0] * x[1] + noise, noise=0.1),
        "plane-noisy": _sample_rows(400, 3, lambda x, noise: x[0] - x[1] + noise, noise=1.6),
        "plane-wide": _sample_rows(90, 40, lambda x, noise: x[0] - x[1] + noise, noise=1.2),
        # Inputs or targets on an awkward scale
        "ring-raw": Rows(ring.inputs * [300, 4000] + [2000, 50_000], ring.targets),
        "ring-offset": Rows(ring.inputs + 500, ring.targets),
        "ring-tiny": Rows(ring.inputs / 1000, ring.targets),
        "sectors-raw": Rows(sectors.inputs * [1, 900] + [0, 3000], sectors.targets),
        "prices": Rows(plane.inputs * [30, 2, 10] + [100, 5, 1990], plane.targets * 20_000 + 300_000),
        "below-zero": Rows(plane.inputs, plane.targets - 8),
        # The same inputs with different labels
        "ring-twice": _repeat_with_conflicts(ring, rows=80, conflicts=50),
        "survey": _coarsen_with_conflicts(ring),
        # Logic
        "parity": _truth_table(4, lambda ones: ones % 2),
        "majority": _truth_table(5, lambda ones: ones > 2),
        "xnor": _truth_table(2, lambda ones: ones != 1),
        "nand": _truth_table(2, lambda ones: ones != 2),
    }


def write_tables(folder: Path) -> None:
    """Write each generated table as CSV, in a file that has the table's name."""
    for name, (inputs, targets) in _generate_tables().items():
        column_names = [f"x{column}" for column in range(inputs.shape[1])]
        header = ",".join([*column_names, "y"])
        numbers = np.column_stack([inputs, targets])
        np.savetxt(folder / name, numbers, fmt="%.8g", delimiter=",", header=header, comments="")


HEALTHY = "-"
FLAGS = (
    "--hidden",
    "--activation",
    "--output-activation",
    "--init",
    "--optimizer",
    "--lr",
    "--batch",
    "--epochs",
)

# A line has: the fair causes, or HEALTHY | the table | a value for each of FLAGS | any other flags.
# Unless those name a loss, it is cross-entropy under a sigmoid or a softmax, and otherwise squared.
CASES = """
identical-neurons            | quadrants   | 8 sigmoid sigmoid constant:0 sgd 0.5 10 200
identical-neurons            | wave        | 16 tanh linear constant:0.1 adam 0.01 10 150
identical-neurons            | sectors     | 8,8 tanh softmax constant:1 sgd 0.05 10 60
identical-neurons            | parity      | 16 leaky-relu sigmoid constant:0.2 adam 0.02 4 600
identical-neurons dead-units | ring        | 12 relu sigmoid constant:0 adam 0.01 16 80
identical-neurons            | xnor        | 4 sigmoid sigmoid constant:0.5 sgd 0.5 4 4000 | --loss squared
dead-units                   | nand        | none relu relu constant:-0.2 sgd 0.05 1 1000
dead-units identical-neurons | majority    | 8 relu sigmoid constant:-0.3 adam 0.02 8 200 | --no-scale
dead-units not-separable     | xnor        | none relu relu constant:0 sgd 0.05 1 1000 | --no-scale
dead-units lr-too-high       | ring        | 16,16 relu sigmoid he adam 2 4 40
dead-units lr-too-high       | saddle      | 8,8 relu linear he adam 1 4 60
merged-rows                  | quadrants   | 1 tanh sigmoid xavier adam 0.03 20 200
merged-rows                  | ring        | 1,8 leaky-relu sigmoid he adam 0.01 20 200
merged-rows                  | saddle      | 1,16 tanh linear xavier adam 0.01 20 200
merged-rows                  | xor         | 1 tanh sigmoid xavier adam 0.03 4 2000
not-separable                | quadrants   | none relu sigmoid xavier adam 0.03 20 100
not-separable                | parity      | none relu sigmoid xavier sgd 0.2 1 500
not-separable                | xnor        | none relu relu constant:0.5 sgd 0.01 1 5000 | --no-scale
not-separable                | spiral      | none relu softmax xavier sgd 0.1 10 100
not-separable                | xor         | none relu linear xavier sgd 0.05 4 1000
no-nonlinearity              | ring        | 16,16 linear sigmoid xavier adam 0.01 20 100
no-nonlinearity              | wave        | 32 linear linear xavier sgd 0.02 10 150
no-nonlinearity not-separable | saddle     | none relu linear xavier sgd 0.02 10 100
no-nonlinearity              | parity      | 8,8 linear sigmoid xavier adam 0.02 4 500
lr-too-high                  | plane       | 16 relu linear he sgd 2 10 30
lr-too-high                  | plane       | none relu linear xavier sgd 1.2 160 40
lr-too-high saturated        | ring        | 16 tanh sigmoid xavier sgd 50 10 50
lr-too-high saturated        | sectors     | 16 sigmoid softmax xavier adam 10 5 40
lr-too-high                  | wave        | 16 tanh linear xavier sgd 0.5 10 100
lr-too-high dead-units       | xor         | 8 relu linear he sgd 2 1 500
lr-too-high saturated        | xor         | 8 tanh sigmoid xavier sgd 100 1 500 | --loss squared
lr-too-high                  | saddle      | 32 leaky-relu linear he adam 1 8 60
too-slow                     | ring        | 16 relu sigmoid he adam 0.00001 20 60
too-slow                     | sectors     | 16 tanh softmax xavier sgd 0.01 240 5
too-slow                     | wave        | 16 tanh linear xavier sgd 0.0005 20 60
too-slow                     | and         | none relu sigmoid xavier sgd 0.001 4 200
too-slow                     | xor         | 8 tanh sigmoid xavier sgd 0.01 4 200
too-slow                     | quadrants   | 8 sigmoid sigmoid xavier sgd 0.01 20 30 | --loss squared
too-slow                     | plane       | 16 relu linear he sgd 0.000001 10 50
too-slow                     | parity      | 32 relu sigmoid he adam 0.001 16 20
too-slow saturated           | ring        | 8,8,8,8 sigmoid sigmoid xavier sgd 0.05 20 60
too-slow                     | quadrants   | 8,8 tanh sigmoid normal:0.001 sgd 0.05 20 40
saturated                    | ring        | 8 sigmoid sigmoid normal:100 sgd 0.05 10 30
saturated                    | wave        | 16,16 tanh linear uniform:50 sgd 0.001 10 40
saturated                    | sectors     | 8,8 tanh softmax normal:20 sgd 0.02 10 20
saturated                    | or          | none relu sigmoid constant:-20 sgd 0.5 1 1000 | --loss squared
saturated                    | and         | none relu sigmoid constant:10 sgd 0.1 1 1000 | --loss squared
unscaled-inputs saturated    | ring-raw    | 16 sigmoid sigmoid xavier sgd 0.1 10 100 | --no-scale
unscaled-inputs lr-too-high dead-units | ring-raw | 16 relu sigmoid he adam 0.01 10 100 | --no-scale
unscaled-inputs saturated    | ring-offset | 16 tanh sigmoid xavier adam 0.01 10 100 | --no-scale
unscaled-inputs too-slow     | ring-tiny   | 16 tanh sigmoid xavier sgd 0.1 10 100 | --no-scale
unscaled-inputs saturated    | sectors-raw | 16 tanh softmax xavier adam 0.01 10 100 | --no-scale
unscaled-inputs lr-too-high  | prices      | 16 relu linear he sgd 0.01 10 50 | --no-scale
output-range                 | plane       | 16 tanh tanh xavier adam 0.01 10 100 | --no-scale
output-range dead-units      | below-zero  | 16 tanh relu xavier adam 0.01 10 100 | --no-scale
output-range                 | wave        | 16 tanh sigmoid xavier adam 0.03 10 200 | --loss squared
output-range                 | prices      | 16 relu sigmoid he adam 0.01 10 50 | --loss squared
output-range                 | saddle      | 32 tanh relu xavier adam 0.01 10 150
conflicting-labels           | ring-twice  | 16 tanh sigmoid xavier adam 0.03 20 200
conflicting-labels           | survey      | 8 relu sigmoid he adam 0.01 20 100
overfit                      | noisy-wide  | 64 relu sigmoid he adam 0.01 10 100 | --holdout 0.3
overfit                      | plane-wide  | 64,64 relu linear he adam 0.003 10 200 | --holdout 0.3
overfit                      | quadrants   | 32,32 relu sigmoid he adam 0.01 8 300 | --holdout 0.96
overfit                      | noisy       | 64,64 relu sigmoid he adam 0.01 20 1000 | --holdout 0.9
-                            | nand        | none relu sigmoid constant:0 sgd 0.5 1 1000
-                            | or          | none relu relu constant:0.5 sgd 0.01 1 5000
-                            | and         | 2,3,2 relu relu constant:0.5 sgd 0.01 1 20000
-                            | and         | none relu linear xavier sgd 0.02 4 2000
-                            | majority    | none relu sigmoid xavier sgd 0.3 4 200
-                            | parity      | 32 tanh sigmoid normal:1 adam 0.03 16 1500
-                            | halves      | 8 linear sigmoid xavier adam 0.01 10 50 | --holdout 0.25
-                            | halves      | 8 tanh sigmoid constant:0.3 sgd 0.1 10 100
-                            | ring        | 64 relu sigmoid he adam 0.1 20 100 | --holdout 0.2
-                            | sectors     | 16 sigmoid softmax normal:5 adam 0.05 10 100
-                            | noisy       | none relu sigmoid xavier sgd 0.05 20 30 | --holdout 0.25
-                            | noisy       | 8 relu sigmoid he adam 0.01 20 40 | --holdout 0.1
-                            | noisy-wide  | none relu sigmoid xavier sgd 0.02 20 30
-                            | rare        | 8 tanh sigmoid xavier adam 0.01 20 40 | --holdout 0.2
-                            | plane       | 8 linear linear xavier sgd 0.01 10 50 | --holdout 0.2
-                            | plane-noisy | 8 tanh linear xavier adam 0.01 20 40 | --holdout 0.2
-                            | prices      | none relu linear xavier sgd 0.05 10 30
-                            | below-zero  | 16 relu linear he adam 0.01 10 100 | --no-scale
-                            | wave        | 16 tanh linear xavier adam 0.03 10 200 | --holdout 0.2
-                            | saddle      | 32 relu linear he sgd 0.03 10 100 | --holdout 0.3
"""


def cases() -> list[DoctorCase]:
    """Return every case, in the order of `CASES`."""
    return [_parse_case(line) for line in CASES.strip().splitlines()]


def _parse_case(line: str) -> DoctorCase:
    """Read one line of `CASES`."""
    columns = [column.split() for column in line.split("|")]
    causes = [cause for cause in columns[0] if cause != HEALTHY]
    (table,) = columns[1]
    values = columns[2]
    other_flags = columns[3] if len(columns) > 3 else []

    settings = dict(zip(FLAGS, values, strict=True))
    gives_probabilities = settings["--output-activation"] in ("sigmoid", "softmax")
    settings["--loss"] = "cross-entropy" if gives_probabilities else "squared"
    flags = []
    for flag, value in settings.items():
        flags += [flag, value]
    return DoctorCase(name=" ".join([table, *values]), data=table, args=flags + other_flags, causes=causes)
