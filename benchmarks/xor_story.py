"""This benchmark counts how many failed XOR runs `doctor --fix` repairs, and how many new seeds alone would.

    python benchmarks/xor_story.py [--seeds 200] [--rows 0 1 …]

The *story* is the series of networks that a learner tries on XOR, and each gets a row of a Markdown table. For every
seed with which a network fails, the doctor treats the run. The baselines are one new seed, and as many new runs and
epochs as the doctor spent. docs/doctor.md has the figures.
"""

import argparse
import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

import whygrad
from whygrad.insight.doctor import treat
from whygrad.tasks.tables.doctor.patient import TablePatient, admit_predictor

XOR_TARGETS = [0, 1, 1, 0]
TOLERANCE = 0.1  # of each output

# These are the settings of a network that a learner writes by hand.
BY_HAND: dict[str, Any] = {
    "hidden": (2, 3, 2),
    "activation": "relu",
    "output_activation": "relu",
    "loss": "squared",
    "init": "constant:0.5",
    "optimizer": "sgd",
    "lr": 0.01,
    "batch": 1,
    "epochs": 30_000,
    "shuffle": False,
}
RANDOM_INIT = BY_HAND | {"init": "uniform:0.5"}
MODERN: dict[str, Any] = {
    "activation": "tanh",
    "init": "xavier",
    "loss": "cross-entropy",
    "optimizer": "adam",
}
STORY = {
    "One neuron": RANDOM_INIT | {"hidden": ()},
    "All parameters 0.5": BY_HAND,
    "Uniform(−0.5, 0.5)": RANDOM_INIT,
    "…and a sigmoid output": RANDOM_INIT | {"output_activation": "sigmoid"},
    "…and leaky ReLU": RANDOM_INIT | {"output_activation": "sigmoid", "activation": "leaky-relu"},
    "tanh, Xavier, cross-entropy, Adam": MODERN | {"hidden": (2, 3, 2)},
    "…with one hidden layer of 8": MODERN | {"hidden": (8,)},
}


class Repair(NamedTuple):
    """This is what the doctor and the baselines made of one failed run."""

    solved_by_doctor: bool
    steps: int  # the remedies that led to the doctor's best run
    runs: int  # that the doctor trained, with the trials that it discarded
    epochs: int  # of all those runs
    fell_back_on_defaults: bool
    solved_by_one_seed: bool
    solved_by_equal_effort: bool


def solves(model: whygrad.Predictor) -> bool:
    """Tell whether all four of the model's outputs are close to XOR's."""
    errors = np.abs(np.ravel(model.outputs("xor")) - XOR_TARGETS)
    return bool(errors.max() <= TOLERANCE)


@cache
def seed_solves(row: str, seed: int, epochs: int) -> bool:
    settings: dict[str, Any] = STORY[row] | {"epochs": epochs}
    return solves(whygrad.fit("xor", seed=seed, **settings))


def list_trial_epochs(patient: TablePatient) -> Iterator[int]:
    """Yield the epochs of every run that the doctor made from this one, whether it kept the run or not."""
    for trial in patient.trials.values():
        assert isinstance(trial, TablePatient)
        yield trial.predictor.result["epochs"]
        yield from list_trial_epochs(trial)


def reseeding_solves(row: str, failed_seed: int, epochs: int, trial_epochs: list[int]) -> bool:
    """Tell whether the next seeds solve XOR, given the effort that the doctor spent on its trials.

    They may spend it in either of two ways: as one run for each trial, none shorter than the failed run's `epochs`; or
    as runs of that length, until the trials' epochs are used up.
    """
    run_for_run = [max(epochs, trial) for trial in trial_epochs]
    equal_runs = [epochs] * math.ceil(sum(trial_epochs) / epochs)
    for plan in (run_for_run, equal_runs):
        for seed, run_epochs in enumerate(plan, start=failed_seed + 1):
            if seed_solves(row, seed, run_epochs):
                return True
    return False


def repair_run(model: whygrad.Predictor, row: str, seed: int) -> Repair:
    """Treat a failed model, and try both baselines on it."""
    patient = admit_predictor(model, data=None)
    treatment, best = treat(patient, folder="")
    trial_epochs = list(list_trial_epochs(patient))
    epochs = model.recipe.epochs
    assert epochs is not None
    return Repair(
        solved_by_doctor=solves(best.predictor),
        steps=len(treatment.steps),
        runs=len(trial_epochs),
        epochs=sum(trial_epochs),
        fell_back_on_defaults=any(step.cause == "defaults" for step in treatment.steps),
        solved_by_one_seed=seed_solves(row, seed + 1, epochs),
        solved_by_equal_effort=reseeding_solves(row, seed, epochs, trial_epochs),
    )


def print_row(row: str, seeds: int) -> None:
    """Train one network of the story with each seed, and print its row of the table."""
    repairs = []
    for seed in range(seeds):
        model = whygrad.fit("xor", seed=seed, **STORY[row])
        if not solves(model):
            repairs.append(repair_run(model, row, seed))

    divisor = max(1, len(repairs))  # With no failed run, the means are 0.
    cells = [
        row,
        len(repairs),
        sum(repair.solved_by_doctor for repair in repairs),
        f"{sum(repair.steps for repair in repairs) / divisor:.1f}",
        f"{sum(repair.runs for repair in repairs) / divisor:.1f}",
        f"{sum(repair.epochs for repair in repairs) / divisor:,.0f}",
        sum(repair.fell_back_on_defaults for repair in repairs),
        sum(repair.solved_by_one_seed for repair in repairs),
        sum(repair.solved_by_equal_effort for repair in repairs),
    ]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    """Print the table's heading, and the rows that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--rows", type=int, nargs="+", default=range(len(STORY)), help="counting from 0")
    arguments = parser.parse_args()
    print(
        "| Run | Failed | --fix | Mean steps | Mean runs | Mean epochs | By the defaults | One new seed "
        "| New seeds, with as many runs and epochs |"
    )
    rows = list(STORY)
    for index in arguments.rows:
        print_row(rows[index], arguments.seeds)


if __name__ == "__main__":
    main()
