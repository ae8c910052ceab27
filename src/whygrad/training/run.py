"""This module carries out one training run, for any task.

A `TrainingJob` holds a model and its data, and takes the steps. Between them, this file decides when to validate, has
the job *keep* the best weights as the model to save, stops early, and writes checkpoints to a `RunFolder`, so that a
run which is interrupted can resume. With several processes, only the main one validates and saves.
"""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict

from pydantic import TypeAdapter

from whygrad.files.folder import damage_reported
from whygrad.messages import Message
from whygrad.training.history import History, RunOutcome
from whygrad.training.job import TrainingJob, Validation
from whygrad.training.progress import ProgressReporter
from whygrad.training.run_folder import Checkpoint, RunFolder
from whygrad.training.trainer import StepResult

# *Overhead* is the time spent on validating and saving. A run with a time limit skips validations while its overhead
# exceeds this share of the time spent on steps.
MAX_OVERHEAD_SHARE = 0.06
FREE_OVERHEAD_SECONDS = 2  # This much overhead is always allowed, however short the run.


def run_training(job: TrainingJob, run_folder: RunFolder, reporter: ProgressReporter) -> RunOutcome:
    """Train until the job ends or a signal stops it, going on from the folder's checkpoint if it has one."""
    history = History()
    if run_folder.checkpoint:
        arrays, note = run_folder.checkpoint
        # A malformed checkpoint is reported to the user as a damaged folder.
        with damage_reported(run_folder.model_path):
            history = TypeAdapter(History).validate_python(note["history"])
            job.restore(arrays, note, history.steps)
        reporter.say(Message("Resuming from step {step:,}.", step=history.steps))
    return TrainingLoop(job, history, run_folder, reporter).run()


def report_ended_run(run_folder: RunFolder, parameter_count: int, reporter: ProgressReporter) -> RunOutcome:
    """Say that the run which was to be resumed has already ended, and return how it ended."""
    assert run_folder.stored
    reporter.say(Message("The run in {folder} had already ended.", folder=run_folder.path))
    history = History.from_summary(run_folder.training)
    history.validations = run_folder.stored.description.get("validations", [])
    return RunOutcome(history, parameter_count, resumed_from=history.steps, folder=run_folder.model_path)


class TrainingLoop:
    """This asks a job for one step after another, and does what is due after each."""

    def __init__(
        self, job: TrainingJob, history: History, run_folder: RunFolder, reporter: ProgressReporter
    ) -> None:
        self.job = job
        self.history = history
        self.run_folder = run_folder
        self.reporter = reporter
        self.process_group = run_folder.process_group
        self.trained_size = 0  # the number of table rows, or of target tokens, that have been trained on
        self.step_seconds = 0.0
        self.overhead_seconds = 0.0  # spent on validating and saving
        self.last_saved_at = time.monotonic()

    def run(self) -> RunOutcome:
        """Take the steps, and return the outcome. Every process gets the main process's history and folder."""
        resumed_from = self.history.steps or None  # A new run has taken no steps.
        with _catch_stop_signals() as signals, closing(self.job.steps()) as steps:
            for step in steps:
                # `any` is True in every process if its argument is True in at least one.
                is_interrupted = self.process_group.any(bool(signals))
                self._after_step(step, is_interrupted)
                # Only the main process keeps the history, so `any` tells the others when the run has ended.
                if is_interrupted or self.process_group.any(bool(self.history.ended)):
                    break
        history, folder = self.process_group.broadcast((self.history, self.run_folder.model_path))
        # A signal that came during the run's very last step has stopped nothing.
        stopped_by = signals[0] if signals and not history.ended else None
        parameter_count = self.job.parameters.size
        return RunOutcome(
            history,
            parameter_count,
            resumed_from,
            folder,
            self.trained_size,
            self.step_seconds,
            signal=stopped_by,
        )

    def _after_step(self, step: StepResult, is_interrupted: bool) -> None:
        """Validate, save and report, as far as each is due."""
        self.trained_size += step.size
        self.step_seconds += step.seconds
        is_main = self.process_group.is_main
        is_validation_due = is_main and self._is_validation_due(step)
        is_save_due = is_interrupted or (is_main and self._is_checkpoint_overdue())
        if self.process_group.any(is_validation_due or is_save_due):
            self.job.gather()  # Every process must take part in collecting the sharded state.
        if not is_main:
            return

        started = time.monotonic()
        validation = self._validate_and_record(step, is_validation_due)
        if validation or is_save_due or self.history.ended:
            self._save()
            self.last_saved_at = time.monotonic()
            self.overhead_seconds += self.last_saved_at - started
        # Reporting comes last, because the Ctrl-C that stops a run may also have closed the pipe that it reports to.
        if self.history.ended != "diverged":  # A diverged step has no usable loss to show.
            self.reporter.on_step(step)
        if validation:
            self.reporter.on_validation(step.number, validation)

    def _is_validation_due(self, step: StepResult) -> bool:
        """Tell whether to validate after this step. Validations are evenly spaced as progress goes from 0 to 1."""
        validation_count = self.job.validations
        previous_progress = self.history.progress  # This step has not been added to the history yet.
        # With 10 validations, a step from 0.29 to 0.31 passes the third point, and one from 0.31 to 0.33 passes none.
        if int(step.progress * validation_count) <= int(previous_progress * validation_count):
            return False
        # A job has `patience`, for early stopping, unless it is to run a set number of steps. Such a run must be
        # reproducible, so it never skips a validation to save time. No run skips its final validation.
        has_set_length = not self.job.patience
        if has_set_length or step.progress >= 1:
            return True
        return self.overhead_seconds <= max(FREE_OVERHEAD_SECONDS, MAX_OVERHEAD_SHARE * self.step_seconds)

    def _is_checkpoint_overdue(self) -> bool:
        return time.monotonic() - self.last_saved_at > self.job.checkpoint_seconds

    def _validate_and_record(self, step: StepResult, is_validation_due: bool) -> Validation | None:
        """Add the step to the history, with its validation if one is due, and note whether the run has ended."""
        job = self.job
        history = self.history
        validation = None
        has_diverged = not math.isfinite(step.loss)
        # A job with no `metric` does not validate.
        if is_validation_due and job.metric and not has_diverged:
            validation = job.validate()
            has_diverged = validation is None  # Its loss was not finite.
        if has_diverged:
            history.add_divergence(step)
            return None

        history.add_step(step)
        if validation and job.metric:
            is_best = history.add_validation(validation.scores, job.metric)
            if is_best:
                job.keep()
        if step.progress >= 1:
            history.ended = "finished"
        elif history.stale == job.patience:  # `stale` counts the validations in a row with no gain.
            history.ended = "no gain"
        return validation

    def _save(self) -> None:
        """Write the kept model, and a checkpoint unless the run has ended."""
        job = self.job
        history = self.history
        # Until a validation has chosen the best weights, each save keeps the current ones. The exception is a job that
        # validates but has diverged first: its current weights are broken, so the model that it already holds stays.
        keeps_earlier_model = job.metric and history.ended == "diverged"
        if history.best_step is None and not keeps_earlier_model:
            job.keep()
        model = job.stored(history)
        model.description["training"] = model.description.get("training", {}) | history.summary()
        checkpoint = None
        if not history.ended:
            arrays, note = job.state()
            checkpoint = Checkpoint(arrays, {"history": asdict(history), **note})
        self.run_folder.save(model, checkpoint, self._is_model_usable())

    def _is_model_usable(self) -> bool:
        """Return whether the kept model is good enough to replace the folder's old one, under `--overwrite`."""
        if self.history.best:  # the scores of the best validation
            return self.history.best["loss"] < self.job.max_usable_loss
        # With no validation to judge by, only a job that never validates can qualify, by finishing.
        return not self.job.metric and self.history.ended == "finished"


@contextmanager
def _catch_stop_signals() -> Iterator[list[int]]:
    """Yield a list to which Ctrl-C and SIGTERM add their numbers, so that a run can finish its step and save."""
    received: list[int] = []
    previous_handlers = {}
    if threading.current_thread() is threading.main_thread():  # Python lets no other thread handle signals.
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) is not None:  # A handler that was not Python's could not be put back.
                previous_handlers[number] = signal.signal(number, lambda caught, _: received.append(caught))
    try:
        yield received
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
