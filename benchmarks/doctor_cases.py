"""Runs with a planted fault, and healthy ones, on generated tables. The fair causes are model-labelled."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np

Rows = tuple[np.ndarray, np.ndarray]


def _points(rows: int, columns: int, rule: Callable[..., np.ndarray], noise: float = 0.0) -> Rows:
    """Inputs from −2 to 2, and what the rule makes of them and of some noise."""
    random = np.random.default_rng(rows + columns)
    x = random.uniform(-2, 2, (rows, columns)).round(3)
    return x, rule(x.T, random.normal(0, noise, rows))


def _bits(count: int, rule: Callable[[np.ndarray], np.ndarray]) -> Rows:
    x = np.array(list(product([0, 1], repeat=count)))
    return x, rule(x.sum(axis=1))


def _tables() -> dict[str, Rows]:
    ring = x, y = _points(240, 2, lambda x, _: np.hypot(*x) < 1.5)
    sectors = _points(240, 2, lambda x, _: np.arctan2(*x) % (2 * np.pi) // (np.pi / 2))
    plane = _points(160, 3, lambda x, noise: x[0] - 2 * x[1] + x[2] / 2 + noise, 0.1)
    return {
        "ring": ring,
        "ring-raw": (x * [300, 4000] + [2000, 50_000], y),
        "ring-offset": (x + 500, y),
        "ring-tiny": (x / 1000, y),
        "ring-twice": (np.vstack([x[:80], x[:80]]), np.hstack([y[:80], y[:80] ^ (np.arange(80) < 50)])),
        "quadrants": _points(200, 2, lambda x, _: x[0] * x[1] > 0),
        "sectors": sectors,
        "sectors-raw": (sectors[0] * [1, 900] + [0, 3000], sectors[1]),
        "halves": _points(200, 4, lambda x, _: x[0] + x[1] > 0),
        "noisy": _points(600, 2, lambda x, noise: x[0] + noise > 0, 1.2),
        "noisy-wide": _points(200, 30, lambda x, noise: x[0] + noise > 0, 1.2),
        "rare": _points(600, 3, lambda x, noise: x[0] + x[1] + noise > 2.2, 0.3),
        "wave": _points(160, 1, lambda x, noise: np.sin(2.5 * x[0]) + noise, 0.05),
        "saddle": _points(200, 2, lambda x, noise: x[0] * x[1] + noise, 0.1),
        "plane": plane,
        "plane-noisy": _points(400, 3, lambda x, noise: x[0] - x[1] + noise, 1.6),
        "plane-wide": _points(90, 40, lambda x, noise: x[0] - x[1] + noise, 1.2),
        "prices": (plane[0] * [30, 2, 10] + [100, 5, 1990], plane[1] * 20_000 + 300_000),
        "below-zero": (plane[0], plane[1] - 8),
        "survey": (x.round() // 2, (y ^ (np.arange(240) % 2 > 0))),
        "parity": _bits(4, lambda ones: ones % 2),
        "majority": _bits(5, lambda ones: ones > 2),
        "xnor": _bits(2, lambda ones: ones != 1),
        "nand": _bits(2, lambda ones: ones != 2),
    }


def write_tables(folder: Path) -> None:
    for name, (x, y) in _tables().items():
        header = ",".join([*(f"x{n}" for n in range(x.shape[1])), "y"])
        np.savetxt(folder / name, np.column_stack([x, y]), "%.8g", ",", header=header, comments="")


# Fair causes, or "-" for a healthy run | table | hidden, activation, output, init, optimizer, rate, batch,
# epochs | other flags. The loss is cross-entropy under a sigmoid or softmax, unless it is named.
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


def cases() -> list[dict]:
    """Each with a `name`, its `data`, the `args` of `whygrad fit`, and its fair `causes`."""
    listed = []
    for line in CASES.strip().splitlines():
        causes, data, values, more = (part.split() for part in [*line.split("|"), ""][:4])
        loss = "cross-entropy" if values[2] in ("sigmoid", "softmax") else "squared"
        args = [*(word for pair in zip(FLAGS, values, strict=True) for word in pair), "--loss", loss, *more]
        fair = [cause for cause in causes if cause != "-"]
        listed.append({"name": " ".join([*data, *values]), "data": data[0], "args": args, "causes": fair})
    return listed
