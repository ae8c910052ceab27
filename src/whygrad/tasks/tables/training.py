"""This module trains a model on a table's dataset: all at once, or a few epochs at a time.

`defaults` chooses the hyperparameters, and `epoch_loops` takes the steps. `TableTraining` is also a job for
`whygrad.training.run`, which adds checkpoints and the progress bar when a run is saved in a folder.
"""

import math
import time
from collections.abc import Generator
from itertools import pairwise
from typing import Any

import numpy as np

from whygrad.backends import require_cpu
from whygrad.backends.user_ops import UserOps, check_activation, list_called_user_ops
from whygrad.core.operation import Operations
from whygrad.core.run import Run
from whygrad.errors import InputError
from whygrad.files.folder import StoredModel
from whygrad.messages import Message
from whygrad.models.mlp import MLP, RowBatch, RowModel, UserModel
from whygrad.tasks.tables import storage
from whygrad.tasks.tables.dataset import MIN_ROWS_FOR_HOLDOUT, Dataset
from whygrad.tasks.tables.defaults import (
    MIN_EPOCHS,
    CompleteSettings,
    choose_optimizer_recipe,
    complete_settings,
)
from whygrad.tasks.tables.epoch_loops import FusedLoop, StepLoop
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.tables.settings import TableSettings, read_init
from whygrad.training.data_parallel import DataParallel
from whygrad.training.history import History
from whygrad.training.job import TrainingJob
from whygrad.training.trainer import StepResult, Trainer

MAX_PARAMETERS = 50_000_000
MAX_CURVE_POINTS = 200
MAX_PROGRESS_REPORTS = 200  # in a run
# One call of the loop is kept to about this number of rows, since Ctrl-C is not noticed inside a compiled kernel.
MAX_ROWS_PER_LOOP_CALL = 200_000
MIN_ROWS_PER_THREAD = 16  # This minimum is low, because in a user's model one row may be much work.
SHUFFLE_STREAM = 2  # Joined to the seed, this keeps the shuffle's random numbers apart from the run's others.

# The number of epochs is chosen by early stopping, in a preliminary "pilot" run:
PILOT_VALIDATION_SHARE = 0.25  # of the training rows
PILOT_PATIENCE_STEPS = 350  # The pilot stops this number of steps after twice its best epoch so far.
PILOT_MIN_GAIN = 0.003  # the least fall in the squared error that counts, as a share of the targets' variance


class TableTraining(TrainingJob):
    """This is a training run in progress. It trains `predictor` in place, and can pause after any epoch.

    `given` holds the settings as the user gave them, and `recipe` holds them with every default filled in.
    `user_ops` holds any operations and model classes that the user wrote.
    """

    checkpoint_seconds = 5.0

    def __init__(
        self,
        dataset: Dataset,
        given: TableSettings,
        user_ops: UserOps | None = None,
        device: str = "cpu",
        threads: int = 1,
    ) -> None:
        require_cpu(device, work="fit")
        user_ops = user_ops or UserOps()
        rows = dataset.training
        recipe = complete_settings(given, dataset)
        model = build_model(dataset, recipe, user_ops)
        # Early stopping assumes the default learning rate schedule, which a rate of the user's replaces, and needs rows
        # to spare for validation. Its pilot run is a `TableTraining` too, but is given its epochs, and so has no pilot.
        if given.epochs is None and given.lr is None and rows.size >= MIN_ROWS_FOR_HOLDOUT:
            epochs = _find_epochs_by_early_stopping(dataset, given, recipe.epochs, user_ops, device)
            recipe = recipe.changed(epochs=epochs)

        self.dataset = dataset
        self.recipe = recipe
        self.parameters = model.parameters
        self.predictor = Predictor(model, dataset.inputs, dataset.targets, given, recipe, user_ops=user_ops)
        self.steps_per_epoch = math.ceil(rows.size / recipe.batch)
        self.epoch = 0  # how many are complete
        self.diverged = False

        parallel = DataParallel(threads, min_rows_per_thread=MIN_ROWS_PER_THREAD)
        optimizer_recipe = choose_optimizer_recipe(given, recipe.lr, rows.size)
        self.trainer = Trainer(model, optimizer_recipe, self.predictor.ops, parallel)
        # The fused loop runs many steps in one call of a compiled kernel. The other calls the trainer for each.
        can_fuse = device == "cpu" and FusedLoop.suits(model, recipe.batch, user_ops)
        loop_class = FusedLoop if can_fuse else StepLoop
        self._loop = loop_class(self.trainer, rows, recipe.batch, recipe.epochs * self.steps_per_epoch)
        self._random = np.random.default_rng([recipe.seed, SHUFFLE_STREAM])
        # Each epoch's mean loss, in one array for each call of the loop.
        self._epoch_losses: list[np.ndarray] = []

    @property
    def done(self) -> bool:
        return self.diverged or self.epoch >= self.recipe.epochs

    def advance(self, epochs: int) -> float:
        """Train for this many more epochs, or to the end of the run. Return the latest epoch's loss."""
        last_epoch = min(self.epoch + epochs, self.recipe.epochs)
        max_epochs_per_call = max(1, MAX_ROWS_PER_LOOP_CALL // self.dataset.training.size)
        while not self.diverged and self.epoch < last_epoch:
            self._run_epochs(min(last_epoch - self.epoch, max_epochs_per_call))
        if not self._epoch_losses:
            return math.nan
        return float(self._epoch_losses[-1][-1])

    def _run_epochs(self, count: int) -> None:
        """Train for `count` epochs in one call of the loop, and record each one's mean loss."""
        orders = np.tile(np.arange(self.dataset.training.size), (count, 1))  # [epochs, rows]
        if self.recipe.shuffle:
            orders = self._random.permuted(orders, axis=1)
        step_losses = self._loop.run_epochs(orders)

        # The loop stops at the first loss that is not finite, so the last epoch may be short. `reduceat` sums the
        # losses from each start to the next.
        epoch_starts = np.arange(0, len(step_losses), self.steps_per_epoch)
        with np.errstate(all="ignore"):
            epoch_sums = np.add.reduceat(step_losses, epoch_starts)
        self._epoch_losses.append(epoch_sums / self.steps_per_epoch)
        self.epoch += len(epoch_sums)
        self.diverged = not math.isfinite(step_losses[-1])

    def finish(self) -> Predictor:
        """Train to the end of the run, and return the predictor."""
        self.advance(self.recipe.epochs)
        return self.update_predictor()

    def update_predictor(self) -> Predictor:
        """Bring the predictor's learning curve, scores and record of its data up to date, and return it.

        Nothing is copied: further training goes on changing the weights of the predictor that is returned.
        """
        dataset = self.dataset
        predictor = self.predictor
        # The empty list lets `concatenate` work before the first epoch.
        predictor.curve = _summarise_curve(np.concatenate([[], *self._epoch_losses]))
        predictor.data = {
            "source": dataset.table.source,
            "sha256": dataset.table.sha256,
            "reading": dataset.table.reading.model_dump(exclude_defaults=True),
            "notes": dataset.notes,
        }
        predictor.result = {
            "rows": dataset.row_count,
            "holdout_rows": dataset.holdout.size,
            "epochs": self.epoch,
            **evaluate_predictor(predictor, dataset),
        }
        # These are the operations and the class, written by the user, without which the model cannot be loaded.
        predictor.needs = list_called_user_ops(predictor.ops)
        if self.recipe.model_class:
            predictor.needs.append(self.recipe.model_class)
        return predictor

    # The methods below are those that `whygrad.training.run` calls.

    def steps(self) -> Generator[StepResult, None, None]:
        """Train, and report a few epochs at a time as one step of the run, numbered by its last epoch.

        At least one step is always reported, so that a fit of no epochs is saved too.
        """
        total_epochs = self.recipe.epochs
        epochs_per_report = 1 + total_epochs // MAX_PROGRESS_REPORTS
        while True:
            first_epoch = self.epoch
            start_time = time.perf_counter()
            # A fit of no epochs has no loss. It reports 0, since NaN would say that it had diverged.
            loss = self.advance(epochs_per_report) if total_epochs else 0.0
            yield StepResult(
                number=self.epoch,
                loss=math.nan if self.diverged else loss,
                size=(self.epoch - first_epoch) * self.dataset.training.size,
                rate=self.recipe.lr,
                progress=1.0 if self.done else self.epoch / total_epochs,
                seconds=time.perf_counter() - start_time,
            )
            if self.done:
                return

    def keep(self) -> None:
        """Update the predictor's scores before a save. The weights that are saved are always the latest."""
        self.update_predictor()

    def stored(self, history: History) -> StoredModel:
        """Return the model in the form that a model folder holds."""
        return storage.pack(self.predictor)

    def state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Return a checkpoint's arrays, and its note, which is stored as JSON."""
        arrays = self.trainer.state() | {"losses": np.concatenate(self._epoch_losses)}
        return arrays, {"random": self._random.bit_generator.state}

    def restore(self, arrays: dict[str, np.ndarray], note: dict[str, Any], steps: int) -> None:
        """Go back to the checkpoint that `state` returned."""
        self.epoch = steps  # The run counts in epochs.
        self.trainer.restore(arrays, steps=self.epoch * self.steps_per_epoch, seconds=0.0)
        self._epoch_losses = [arrays["losses"]]
        self._random.bit_generator.state = note["random"]


def build_model(dataset: Dataset, recipe: CompleteSettings, user_ops: UserOps) -> RowModel:
    """Return the model that a run with this recipe starts from, with its initial weights."""
    check_activation(recipe.activation, user_ops, "--activation")
    check_activation(recipe.output_activation, user_ops, "--output-activation")
    widths = (dataset.training.inputs.shape[1], *recipe.hidden, dataset.training.targets.shape[1])
    activations = [recipe.activation] * len(recipe.hidden) + [recipe.output_activation]

    model: RowModel
    if recipe.model_class:
        model = UserModel(user_ops.model_class(recipe.model_class), widths, activations, recipe.loss)
    else:
        weight_init, bias_init = read_init(recipe.init)
        model = MLP(widths, activations, recipe.loss, weight_init, bias_init)
    if model.parameters.size > MAX_PARAMETERS:
        raise InputError(
            Message(
                "That network has {count:,} parameters; the limit is {limit:,}. Give {--hidden} smaller numbers.",
                count=model.parameters.size,
                limit=MAX_PARAMETERS,
            )
        )
    model.parameters.initialise(recipe.seed, np.float64)
    return model


@np.errstate(all="ignore")
def compute_loss(model: RowModel, rows: RowBatch, ops: Operations) -> float:
    """Return the model's mean loss over the rows."""
    loss, _ = model.loss(rows, Run(ops, total=rows.size))
    return float(loss)


def evaluate_predictor(predictor: Predictor, dataset: Dataset) -> dict[str, Any]:
    """Return the loss and the scores, under the keys that they have in `Predictor.result`."""

    def score(rows: RowBatch) -> float | None:
        return dataset.score(predictor.forward(rows.inputs), rows) if rows.size else None

    return {
        "loss": compute_loss(predictor.mlp, dataset.training, predictor.ops),
        "metric": "accuracy" if dataset.has_classes else "R²",
        "score": score(dataset.training),
        "holdout_score": score(dataset.holdout),
    }


@np.errstate(all="ignore")
def _summarise_curve(epoch_losses: np.ndarray) -> list[tuple[int, float]]:
    """Cut the epochs into equal spans, and return each span's last epoch and mean loss."""
    # A run with fewer epochs than MAX_CURVE_POINTS has repeated bounds, which `unique` drops.
    bounds = np.unique(np.linspace(0, len(epoch_losses), MAX_CURVE_POINTS + 1).astype(int))
    return [(int(end), float(epoch_losses[start:end].mean())) for start, end in pairwise(bounds)]


def _find_epochs_by_early_stopping(
    dataset: Dataset, given: TableSettings, max_epochs: int, user_ops: UserOps, device: str
) -> int:
    """Return how many epochs to train for before the model would overfit.

    A pilot run trains on most of the training rows, and measures its squared error on the others. It stops after
    twice as many epochs as its lowest error took, plus the patience. For example, if the error is lowest at epoch 30
    and an epoch has 10 steps, the pilot stops at about epoch 60 + 35, and the result is 60.
    """
    pilot_data = dataset.split_off_validation(PILOT_VALIDATION_SHARE, given.seed)
    validation = pilot_data.holdout
    pilot = TableTraining(pilot_data, given.changed(epochs=max_epochs), user_ops, device)
    min_gain = PILOT_MIN_GAIN * pilot_data.training.targets.var(axis=0).mean()
    patience_epochs = PILOT_PATIENCE_STEPS / pilot.steps_per_epoch

    best_epoch = 1
    best_error = math.inf
    while not pilot.done and pilot.epoch < 2 * best_epoch + patience_epochs:
        pilot.advance(1 + pilot.epoch // 8)  # Validate each time that the run has grown by an eighth.
        error = ((pilot.predictor.forward(validation.inputs) - validation.targets) ** 2).mean()
        if error < best_error - min_gain:
            best_epoch = pilot.epoch
            best_error = error
    # The real run is twice as long, because its learning rate falls in the second half.
    return min(max_epochs, max(MIN_EPOCHS, 2 * best_epoch))
