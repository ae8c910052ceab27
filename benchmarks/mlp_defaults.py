"""`fit` with no flags: XOR over 1,000 seeds, and tables against scikit-learn's MLP on the same ten splits.

python benchmarks/mlp_defaults.py [iris.csv:species penguins.csv:species …]
"""

import sys
import time
import warnings

import numpy as np
from sklearn.neural_network import MLPClassifier
from xor_story import solves

import whygrad
from whygrad.data.tables.table import read_table
from whygrad.tasks.tables.dataset import prepare
from whygrad.tasks.tables.settings import Settings


def compare(path: str, target: str) -> None:
    """scikit-learn is handed standardised, encoded arrays; whygrad's time includes reading and encoding."""
    runs: dict[str, list[tuple[float, float]]] = {}
    for seed in range(10):
        began = time.perf_counter()
        score = whygrad.fit(path, target=target, seed=seed).result["holdout_score"]
        runs.setdefault("whygrad", []).append((score, time.perf_counter() - began))
        task = prepare(read_table(path), Settings(target=target, seed=seed))
        training, holdout = (
            (r.inputs, task.targets[0].nearest(r.targets)) for r in (task.training, task.holdout)
        )
        for name, epochs in ("scikit-learn", 200), ("scikit-learn, to convergence", 2000):
            began = time.perf_counter()
            score = MLPClassifier(max_iter=epochs, random_state=seed).fit(*training).score(*holdout)
            runs.setdefault(name, []).append((score, time.perf_counter() - began))
    for name, results in runs.items():
        score, seconds = np.mean(results, axis=0)
        print(f"{path}  {name}: {score:.1%} in {seconds:.3f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"XOR: {sum(solves(whygrad.fit('xor', seed=seed)) for seed in range(1000))} of 1,000 seeds")
    for table in sys.argv[1:]:
        compare(*table.rsplit(":", 1))
