"""This benchmark measures how well `whygrad fit` does with no flags.

    python benchmarks/mlp_defaults.py [iris.csv:species penguins.csv:species …]

It counts the seeds, of 1,000, with which the defaults solve XOR. Then, for each TABLE:TARGET, it compares the holdout
accuracy and the time with those of scikit-learn's MLP, on the same ten splits. scikit-learn is handed standardised,
encoded arrays, while whygrad's time includes reading and encoding. docs/networks.md has the figures.
"""

import sys
import time
import warnings
from collections import defaultdict
from statistics import mean
from typing import NamedTuple

from sklearn.neural_network import MLPClassifier
from xor_story import solves

import whygrad
from whygrad.data.tables.table import read_table
from whygrad.tasks.tables.dataset import prepare_dataset
from whygrad.tasks.tables.settings import TableSettings

XOR_SEEDS = 1000
SPLITS = 10
SKLEARN_MAX_EPOCHS = {"scikit-learn": 200, "scikit-learn, to convergence": 2000}  # 200 is its default.


class FitResult(NamedTuple):
    """This is how one model did on one split."""

    accuracy: float  # on the holdout
    seconds: float


def fit_with_whygrad(path: str, target: str, seed: int) -> FitResult:
    start = time.perf_counter()
    model = whygrad.fit(path, target=target, seed=seed)
    return FitResult(model.result["holdout_score"], time.perf_counter() - start)


def fit_with_sklearn(path: str, target: str, seed: int, max_epochs: int) -> FitResult:
    """Fit scikit-learn's MLP to the arrays that whygrad trains on with this seed."""
    dataset = prepare_dataset(read_table(path), TableSettings(target=target, seed=seed))
    target_column = dataset.targets[0]
    training_classes = target_column.classify(dataset.training.targets)
    holdout_classes = target_column.classify(dataset.holdout.targets)

    start = time.perf_counter()
    model = MLPClassifier(max_iter=max_epochs, random_state=seed)
    model.fit(dataset.training.inputs, training_classes)
    accuracy = model.score(dataset.holdout.inputs, holdout_classes)
    return FitResult(accuracy, time.perf_counter() - start)


def compare_on_table(path: str, target: str) -> None:
    """Print each model's mean accuracy and mean time over the splits."""
    results_by_model = defaultdict(list)
    for seed in range(SPLITS):
        results_by_model["whygrad"].append(fit_with_whygrad(path, target, seed))
        for name, max_epochs in SKLEARN_MAX_EPOCHS.items():
            results_by_model[name].append(fit_with_sklearn(path, target, seed, max_epochs))
    for name, results in results_by_model.items():
        accuracy = mean(result.accuracy for result in results)
        seconds = mean(result.seconds for result in results)
        print(f"{path}  {name}: {accuracy:.1%} in {seconds:.3f} s", flush=True)


def main() -> None:
    warnings.simplefilter("ignore")
    solved_count = sum(solves(whygrad.fit("xor", seed=seed)) for seed in range(XOR_SEEDS))
    print(f"XOR: {solved_count} of {XOR_SEEDS:,} seeds")
    for argument in sys.argv[1:]:
        path, target = argument.rsplit(":", 1)
        compare_on_table(path, target)


if __name__ == "__main__":
    main()
