"""One training run, for any task: validating, keeping the best model, and saving so that it can resume."""

import math
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from whygrad.backends.devices import Device
from whygrad.backends.user_ops import used_in
from whygrad.core.parameters import Parameters
from whygrad.files.folder import Stored, damage_reported
from whygrad.training.output import OVER, Output
from whygrad.training.progress import Samples, Watcher
from whygrad.training.step import Step, Trainer

ASIDE = 0.06  # A run by the clock skips validations while they and the saves have taken more than this share.
CURVE_POINTS = 100
SUMMARY = ("steps", "loss", "best_step", "ended")  # what a model folder keeps of a history


@dataclass
class History:
    """What a run remembers besides the trainer's arrays. It holds no clock time, so equal runs save equal bytes."""

    steps: int = 0
    loss: float | None = None  # the last step's
    curve: list[tuple[int, float]] = field(default_factory=list)  # step, mean loss since the last point
    recent: list[float] = field(default_factory=list)  # the losses since the last point
    progress: float = 0.0
    # The step, the loss and the task's scores.
    validations: list[dict[str, Any]] = field(default_factory=list)
    best_step: int | None = None
    stale: int = 0  # validations in a row with no gain
    ended: str | None = None  # "finished", "no gain" or "diverged"

    @property
    def best(self) -> dict[str, Any] | None:
        return next((scores for scores in self.validations if scores["step"] == self.best_step), None)


class Validation(NamedTuple):
    scores: dict[str, float]  # with a "loss"
    summary: str
    samples: Samples


class Task(ABC):
    """What a run needs to know of the model and its data."""

    parameters: Parameters
    # The best model has the highest of this score, or the lowest "loss". With none, the last model is kept.
    score: str | None = None
    validations = 10  # in the whole run
    patience: int | None = None  # stop after so many validations in a row that bring no gain
    checkpoint_seconds = 240.0
    worst_loss = math.inf  # A model that validates above this does not replace another run's.

    @abstractmethod
    def steps(self) -> Generator[Step, None, None]:
        """Trains, from wherever it has got to."""

    def gather(self) -> None:  # noqa: B027
        """Every process calls this before the first one validates or saves."""

    def validate(self) -> Validation | None:
        """Of the weights as they are now. None if their loss is not finite."""
        raise NotImplementedError

    @abstractmethod
    def keep(self) -> None:
        """Make the weights as they are now the ones that are saved."""

    @abstractmethod
    def stored(self, history: History) -> Stored:
        """The kept model, for its folder."""

    @abstractmethod
    def state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """With the history, all that is needed to go on as if nothing had happened."""

    @abstractmethod
    def restore(self, arrays: dict[str, np.ndarray], note: dict[str, Any], steps: int) -> None: ...


class TrainerTask(Task):
    """A task whose steps a `Trainer` takes."""

    trainer: Trainer
    device: Device

    @abstractmethod
    def packed(self) -> Stored:
        """The kept model, without the run's history."""

    def gather(self) -> None:
        self.trainer.optimizer.gather()

    def stored(self, history: History) -> Stored:
        stored = self.packed()
        stored.description |= {"validations": history.validations, "curve": history.curve}
        return replace(stored, needs=sorted({*stored.needs, *used_in(self.trainer.ops, self.device.ops)}))

    def state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        return self.trainer.state(), {"seconds": self.trainer.seconds}

    def restore(self, arrays: dict[str, np.ndarray], note: dict[str, Any], steps: int) -> None:
        self.trainer.restore(arrays, steps, note["seconds"])


@dataclass(frozen=True)
class Outcome:
    history: History
    parameters: int
    resumed_from: int | None
    folder: Path  # that the model is in
    rows: int = 0  # or target tokens, in this call's steps
    seconds: float = 0.0  # that those took
    signal: int | None = None  # that stopped it
    adaptation: dict[str, Any] | None = None  # a fine-tuned translator's scores, before and after

    @property
    def ended(self) -> str:
        return self.history.ended or "stopped"

    @property
    def steps(self) -> int:
        return self.history.steps

    @property
    def loss(self) -> float | None:
        """The last step's; None if it was not finite."""
        return self.history.loss

    @property
    def best(self) -> dict[str, Any] | None:
        """The validation scores of the model that was kept."""
        return self.history.best

    def pass_signal_on(self) -> None:
        """Once the run is saved, Ctrl-C does to a Python program what it would have done without us."""
        if self.signal:
            signal.raise_signal(self.signal)


def trouble_with(outcome: Outcome, folder: Path) -> str:
    """What to say of a run that has diverged, or whose model has not replaced the folder's."""
    said = []
    if outcome.ended == "diverged":
        said.append(
            f"The loss stopped being a finite number at step {outcome.steps:,}, most likely because the learning rate "
            "is too high: try a tenth of it with --lr, and --overwrite."
        )
    if outcome.folder != folder and outcome.ended != "stopped":
        said.append(
            f"This run has failed, so the model in {folder} stays as it was. This run's is in {outcome.folder}."
        )
    return " ".join(said)


def already_over(output: Output, parameters: Parameters, watcher: Watcher) -> Outcome | None:
    """How the run that is to be resumed ended, if it has."""
    if not output.stored or output.training["ended"] not in OVER:
        return None
    watcher.say(f"The run in {output.folder} had already ended.")
    history = History(**{key: output.training[key] for key in SUMMARY})
    history.validations = output.stored.description["validations"]
    return Outcome(history, parameters.size, history.steps, output.place)


def run(task: Task, output: Output, watcher: Watcher) -> Outcome:
    history = History()
    if output.checkpoint:
        arrays, note = output.checkpoint
        with damage_reported(output.place):
            history = TypeAdapter(History).validate_python(note["history"])
            task.restore(arrays, note, history.steps)
        watcher.say(f"Resuming from step {history.steps:,}.")
    ranks, resumed_from, rows, seconds = output.ranks, history.steps or None, 0, 0.0
    saved_at, aside = time.monotonic(), 0.0
    with _stop_requests() as requests, closing(task.steps()) as steps:
        for step in steps:
            rows, seconds, stopping = rows + step.size, seconds + step.seconds, ranks.any(bool(requests))
            is_late = ranks.rank == 0 and time.monotonic() - saved_at > task.checkpoint_seconds
            can_afford = not task.patience or step.progress >= 1 or aside <= max(2, ASIDE * seconds)
            is_due = ranks.rank == 0 and can_afford and _is_due(step, task, history)
            if ranks.any(stopping or is_late or is_due):
                task.gather()
            if ranks.rank == 0:
                began = time.monotonic()
                validation = _note(step, task, history, is_due and bool(task.score))
                if validation or history.ended or stopping or is_late:
                    _save(task, output, history)
                    saved_at = time.monotonic()
                    aside += saved_at - began
                # After saving, because the Ctrl-C that stops a run may also have closed the pipe that it reports to.
                if history.ended != "diverged":
                    watcher.stepped(step)
                if validation:
                    watcher.validated(step.number, validation.summary, validation.samples)
            if stopping or ranks.any(bool(history.ended)):
                break
    history, folder = ranks.share((history, output.place))
    stopped_by = requests[0] if requests and not history.ended else None
    return Outcome(history, task.parameters.size, resumed_from, folder, rows, seconds, stopped_by)


def _is_due(step: Step, task: Task, history: History) -> bool:
    """Validation follows the run's progress, so under a limit in steps it falls on the same steps every time."""
    return int(step.progress * task.validations) > int(history.progress * task.validations)


def _note(step: Step, task: Task, history: History, is_due: bool) -> Validation | None:
    before, history.steps, history.progress = history.progress, step.number, step.progress
    validation = task.validate() if is_due and math.isfinite(step.loss) else None
    if not math.isfinite(step.loss) or (is_due and not validation):
        history.loss, history.ended = None, "diverged"
        return None
    if validation:
        _compare(validation, task, history)
    history.loss = step.loss
    history.recent.append(step.loss)
    if int(step.progress * CURVE_POINTS) > int(before * CURVE_POINTS):
        history.curve.append((step.number, round(float(np.mean(history.recent)), 4)))
        history.recent.clear()
    if step.progress >= 1:
        history.ended = "finished"
    elif history.stale == task.patience:
        history.ended = "no gain"
    return validation


def _compare(validation: Validation, task: Task, history: History) -> None:
    """A gain in the score or in the loss counts. The loss alone would stop a run whose answers still improve."""
    scores = {"step": history.steps, **{name: round(value, 4) for name, value in validation.scores.items()}}
    sign = -1 if task.score == "loss" else 1
    now, *earlier = ((sign * one[str(task.score)], -one["loss"]) for one in (scores, *history.validations))
    gained = any(all(now[n] > then[n] for then in earlier) for n in (0, 1))
    history.stale = 0 if gained else history.stale + 1
    history.validations.append(scores)
    if all(now >= then for then in earlier):
        history.best_step = history.steps
        task.keep()


def _save(task: Task, output: Output, history: History) -> None:
    """The model goes first. If the process dies between the two, resuming redoes the same steps."""
    if history.best_step is None and not (task.score and history.ended == "diverged"):
        task.keep()
    best = history.best
    has_passed = best["loss"] < task.worst_loss if best else not task.score and history.ended == "finished"
    stored, facts = task.stored(history), asdict(history)
    progress = {key: facts[key] for key in SUMMARY}
    stored.description["training"] = stored.description.get("training", {}) | progress
    arrays, note = ({}, {}) if history.ended else task.state()
    output.save(stored, has_passed, arrays, {"history": facts, **note})


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """A list that Ctrl-C and SIGTERM add their number to, so that a run can finish its step and save."""
    requests: list[int] = []
    # Python lets only the main thread handle signals, and cannot put back a handler that was not its own.
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if is_main and signal.getsignal(n) is not None]
    previous = {n: signal.signal(n, lambda number, frame: requests.append(number)) for n in numbers}
    try:
        yield requests
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
