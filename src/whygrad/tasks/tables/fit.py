"""This module has the entry points that fit a model to a table: `fit` for Python, and `fit_into` for the command.

They read the table, prepare its dataset and hand that to `TableTraining`. `given` holds the settings as the user gave
them, before defaults are filled in. `user_ops` holds any operations and model classes that the user wrote.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.data.tables.reading import TableReader
from whygrad.data.tables.table import TableLike, read_table
from whygrad.errors import in_python
from whygrad.messages import Message
from whygrad.tasks.tables import storage
from whygrad.tasks.tables.dataset import Dataset, prepare_dataset
from whygrad.tasks.tables.notes import warn_of_notes
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.tables.settings import TableSettings
from whygrad.tasks.tables.training import TableTraining
from whygrad.training.history import RunOutcome
from whygrad.training.process_group import ProcessGroup
from whygrad.training.progress import ProgressReporter
from whygrad.training.run import report_ended_run, run_training
from whygrad.training.run_folder import RunFolder


class FitResult(NamedTuple):
    """This is what a run into a folder leaves: how it ended, the model, and the data that it was trained on."""

    outcome: RunOutcome
    predictor: Predictor
    dataset: Dataset


@in_python
def fit(
    data: TableLike,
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
    user_ops = UserOps.load(ops)
    # A setting that is a function or a class moves into `user_ops`, and is replaced by its name.
    user_ops, settings = user_ops.adopt_callables(settings, "activation", "output_activation", "model_class")
    given = TableSettings(**settings)
    if folder is None:
        dataset = prepare_dataset(read_table(data, TableReader(given)), given)
        warn_of_notes(dataset.notes)
        return TableTraining(dataset, given, user_ops, device, threads).finish()

    result = fit_into(
        Path(folder), data, given, user_ops, device, threads, resume, overwrite, ProgressReporter()
    )
    warn_of_notes(result.dataset.notes)
    result.outcome.pass_signal_on()  # If Ctrl-C stopped the run, the caller gets it now that all is saved.
    return result.predictor


def fit_into(
    folder: Path,
    data: TableLike,
    given: TableSettings,
    user_ops: UserOps,
    device: str,
    threads: int,
    resume: bool,
    overwrite: bool,
    reporter: ProgressReporter,
) -> FitResult:
    """Train a model and save it in the folder as it goes, or resume the run that is there.

    The reporter is told of the notes on the data, and of the run's progress.
    """
    with RunFolder.claim(
        folder, storage.KIND, resume, overwrite, ProcessGroup(), can_fine_tune=False
    ) as run_folder:
        if run_folder.stored is None:  # There is no saved run to resume.
            resumed = None
            table = read_table(data, TableReader(given))
        else:
            resumed = Predictor.unpack(run_folder.stored, run_folder.model_path, user_ops)
            start_anew = Message("add {--overwrite} to start anew")
            # This returns the saved run's settings, and refuses any given one that contradicts them. The saved
            # `settings` are those that the user gave then, and the `recipe` is the same with every default filled in.
            given = given.check_resumable(resumed.settings, resumed.recipe.model_dump(), folder, start_anew)
            advice = Message("Give the same one to resume, or start a new run with {--overwrite}.")
            table = resumed.read_training_table(data, advice)

        dataset = prepare_dataset(table, given)
        for note in dataset.notes:
            reporter.say(note)

        if resumed is not None and run_folder.has_ended:
            outcome = report_ended_run(run_folder, resumed.mlp.parameters.size, reporter)
            return FitResult(outcome, resumed, dataset)

        training = TableTraining(dataset, given, user_ops, device, threads)
        outcome = run_training(training, run_folder, reporter)
        return FitResult(outcome, training.predictor, dataset)
