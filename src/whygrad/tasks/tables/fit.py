"""From a table to a predictor, and to a model folder."""

import os
from pathlib import Path
from typing import Any

from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.data.tables.reading import Reader
from whygrad.data.tables.table import Data, read_table
from whygrad.errors import in_python
from whygrad.tasks.tables.dataset import Dataset, prepare
from whygrad.tasks.tables.fitting import Fitting
from whygrad.tasks.tables.predictor import Predictor, warn
from whygrad.tasks.tables.settings import Settings
from whygrad.training.output import OVER, Output
from whygrad.training.process_group import Ranks
from whygrad.training.progress import Watcher
from whygrad.training.run import SUMMARY, History, Outcome, run


@in_python
def fit(
    data: Data,
    folder: str | os.PathLike[str] | None = None,
    *,
    ops: OpsSource = None,
    device: str = "cpu",
    threads: int = 1,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> Predictor:
    """Train an MLP, or your own `model_class`, on a built-in table, a file, a DataFrame or `(inputs, targets)`.

    The settings are the flags of `whygrad fit`: `fit("xor", hidden=(2, 3, 2), lr=0.01, shuffle=False)`. An
    activation may be a function. With a `folder`, the run is saved there as it goes, and can be resumed.
    What was guessed or left out in reading the data is given as warnings, and kept as the result's `notes`.
    """
    user_ops, settings = UserOps.of(ops).naming(settings, "activation", "output_activation", "model_class")
    given = Settings(**settings)
    if folder is None:
        dataset = prepare(read_table(data, Reader(given)), given)
        warn(dataset.notes)
        return Fitting(dataset, given, user_ops, device, threads).finish()
    outcome, predictor, dataset = fit_into(
        Path(folder), data, given, user_ops, device, threads, resume, overwrite, Watcher()
    )
    warn(dataset.notes)
    outcome.pass_signal_on()
    return predictor


def fit_into(
    folder: Path,
    data: Data,
    given: Settings,
    user_ops: UserOps,
    device: str,
    threads: int,
    resume: bool,
    overwrite: bool,
    watcher: Watcher,
) -> tuple[Outcome, Predictor, Dataset]:
    with Output.claimed(folder, "mlp", resume, overwrite, Ranks()) as output:
        if began := output.stored and Predictor.unpack(output.stored, output.place, user_ops):
            given = given.resumed(
                began.settings, began.recipe.model_dump(), folder, "add --overwrite to start anew"
            )
        mend = "Give the same one to resume, or start a new run with --overwrite."
        dataset = prepare(began.own_table(data, mend) if began else read_table(data, Reader(given)), given)
        for note in dataset.notes:
            watcher.say(note)
        if began and output.training["ended"] in OVER:
            watcher.say(f"The run in {folder} had already ended.")
            history = History(**{key: output.training[key] for key in SUMMARY})
            return Outcome(history, began.mlp.parameters.size, history.steps, output.place), began, dataset
        fitting = Fitting(dataset, given, user_ops, device, threads)
        return run(fitting, output, watcher), fitting.predictor, dataset
