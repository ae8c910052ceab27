"""This module reports a training run's progress: in a terminal, in a log, or in a notebook.

A run tells a `ProgressReporter` of each notice, step and validation. Everything goes to standard error, or to a
notebook's cell, so that standard output holds only results.
"""

import math
import sys
import time
from html import escape
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from whygrad.errors import escape_control_characters
from whygrad.messages import Message, for_python
from whygrad.notices import localized
from whygrad.training.job import Validation
from whygrad.training.trainer import StepResult

LONG_RUN_SECONDS = 3600  # If more time than this is left, the user is warned, once.
STEADY_AFTER_SECONDS = 10  # Before this, the estimate of the time left is too rough to warn by.
QUIET_SECONDS = 1  # A terminal or a log shows no progress until the run has lasted this long.
LOG_INTERVAL_SECONDS = 30
NOTEBOOK_INTERVAL_SECONDS = 0.5
NEWEST_LOSS_SHARE = 0.1  # the newest loss's weight in the exponential moving average that is shown
MAX_SAMPLE_CHARACTERS = 100
BAR_COLUMNS = 20


class ProgressReporter:
    """This hears how a run is going, and shows nothing. A subclass overrides what it wants to show."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None: ...

    def say(self, message: Message) -> None:
        """Hear a notice for the user."""

    def on_step(self, step: StepResult) -> None:
        """Hear of a step that has been taken."""

    def on_validation(self, step: int, validation: Validation) -> None:
        """Hear of the validation after this step."""


class ProgressMeter:
    """This keeps the figures of a progress bar up to date: the smoothed loss, the speed and the time left."""

    def __init__(self, first_step: StepResult, now: float) -> None:
        self.smoothed_loss = first_step.loss
        self.elapsed_seconds = 0.0
        self.seconds_left = 0.0
        self._total_size = first_step.size  # the number of rows or target tokens that have been trained on
        # Unlike `elapsed_seconds`, this leaves out validating and saving.
        self._step_seconds = first_step.seconds
        # A resumed run does not start at zero, so the time left is estimated from the first step that is seen.
        self._started_at = now
        self._first_progress = first_step.progress

    @property
    def speed(self) -> float:
        """The rows of a table, or the target tokens of a text, that are trained on in a second."""
        return self._total_size / (self._step_seconds or 1)  # A coarse clock may have measured 0.

    def add_step(self, step: StepResult, now: float) -> None:
        """Count a later step. The time left assumes that the run goes on as fast as it has so far."""
        self._total_size += step.size
        self._step_seconds += step.seconds
        self.smoothed_loss += NEWEST_LOSS_SHARE * (step.loss - self.smoothed_loss)
        self.elapsed_seconds = now - self._started_at
        progress_made = step.progress - self._first_progress  # Progress goes from 0 to 1 over the whole run.
        if progress_made > 0:
            self.seconds_left = self.elapsed_seconds / progress_made * (1 - step.progress)


class ConsoleReporter(ProgressReporter):
    """This draws a progress bar in a terminal. In a log, it writes a plain line now and then.

    With `samples`, each validation shows some of the model's answers. With `counts_epochs`, the bar speaks of epochs
    and rows, and not of steps and tokens. That suits tabular data, where a step's `number` counts epochs.
    """

    def __init__(
        self,
        samples: bool = True,
        counts_epochs: bool = False,
    ) -> None:
        self.shows_samples = samples
        self.counts_epochs = counts_epochs
        self._console = _PipeSafeConsole(
            stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True, force_jupyter=False
        )
        self._bar = Progress(
            BarColumn(BAR_COLUMNS),
            TaskProgressColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=2,
        )
        self._bar_task = self._bar.add_task("", total=1)
        self._meter: ProgressMeter | None = None
        self._last_drawn_at = -math.inf
        self._has_warned = False

    def __exit__(self, *error: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def say(self, message: Message) -> None:
        self._print(self._render(message))

    def on_step(self, step: StepResult) -> None:
        now = time.monotonic()
        if self._meter is None:
            self._meter = ProgressMeter(step, now)
        else:
            self._meter.add_step(step, now)
        self._warn_of_long_run(self._meter)
        self._draw(step, self._meter, now)

    def on_validation(self, step: int, validation: Validation) -> None:
        self.say(Message("Step {step:,}: {summary}", step=step, summary=validation.summary))
        if self.shows_samples:
            for sample in validation.samples:
                self._print(
                    f"    {sample.input[:MAX_SAMPLE_CHARACTERS]}  →  {sample.output[:MAX_SAMPLE_CHARACTERS]}"
                )

    def _render(self, message: Message) -> str:
        """Write a message in the user's language."""
        return localized(message)

    def _print(self, line: str) -> None:
        self._console.print(escape_control_characters(line))

    def _warn_of_long_run(self, meter: ProgressMeter) -> None:
        is_long = meter.elapsed_seconds > STEADY_AFTER_SECONDS and meter.seconds_left > LONG_RUN_SECONDS
        if is_long and not self._has_warned:
            self._has_warned = True
            self.say(
                Message(
                    "This run will take about {hours:.1f} hours. Ctrl-C saves it, and {--resume} goes on.",
                    hours=meter.seconds_left / 3600,
                )
            )

    def _draw(self, step: StepResult, meter: ProgressMeter, now: float) -> None:
        """Bring the bar up to date, or write a line to the log if one is due."""
        if meter.elapsed_seconds < QUIET_SECONDS:
            return
        if self._console.is_terminal:
            self._bar.start()
            self._bar.update(self._bar_task, completed=step.progress, description=self._status(step, meter))
        elif now - self._last_drawn_at > LOG_INTERVAL_SECONDS:
            self._last_drawn_at = now
            self._print(f"{step.progress:4.0%}  {self._status(step, meter)}")

    def _status(self, step: StepResult, meter: ProgressMeter) -> str:
        """Return the words that stand beside the bar."""
        if self.counts_epochs:
            status = Message(
                "epoch {number:,}  loss {loss:.3f}  {speed:,.0f} rows/s  {time} left",
                number=step.number,
                loss=meter.smoothed_loss,
                speed=meter.speed,
                time=_format_duration(meter.seconds_left),
            )
        else:
            status = Message(
                "step {number:,}  loss {loss:.3f}  {speed:,.0f} tokens/s  {time} left",
                number=step.number,
                loss=meter.smoothed_loss,
                speed=meter.speed,
                time=_format_duration(meter.seconds_left),
            )
        return self._render(status)


class PythonReporter(ConsoleReporter):
    """This reports to a caller in Python, so its notices name Python arguments and not command-line flags.

    In a notebook, it redraws a single output of the cell, and so needs no widgets.
    """

    def __init__(self) -> None:
        super().__init__()
        self._is_in_notebook = _is_in_notebook()
        self._display_handle: Any = None  # IPython's, once there is an output to redraw
        self._lines: list[str] = []
        self._shown_progress = 0.0
        self._shown_status = ""

    def _render(self, message: Message) -> str:
        return for_python(message)

    def _print(self, line: str) -> None:
        if self._is_in_notebook:
            self._lines.append(line)
            self._redraw_output()
        else:
            super()._print(line)

    def _draw(self, step: StepResult, meter: ProgressMeter, now: float) -> None:
        """In a notebook, redraw the output now and then, and at the last step."""
        if not self._is_in_notebook:
            super()._draw(step, meter, now)
        elif now - self._last_drawn_at > NOTEBOOK_INTERVAL_SECONDS or step.progress == 1:
            self._last_drawn_at = now
            self._shown_progress = step.progress
            self._shown_status = self._status(step, meter)
            self._redraw_output()

    def _redraw_output(self) -> None:
        """Show the bar in the notebook's cell, with every line so far under it."""
        from IPython.display import display

        progress = self._shown_progress
        log = escape_control_characters("\n".join(self._lines))
        bar = f'<progress value="{progress:.3f}"></progress> {progress:.0%} {escape(self._shown_status)}'
        mime_bundle = {
            "text/html": f"<div>{bar}</div><pre>{escape(log)}</pre>",
            "text/plain": f"{self._shown_status}\n{log}",
        }
        if self._display_handle:
            self._display_handle.update(mime_bundle, raw=True)
        else:
            self._display_handle = display(mime_bundle, raw=True, display_id=True)


class _PipeSafeConsole(Console):
    """This console goes quiet if its reader has stopped, as `head` does. That is no reason to lose the run."""

    def on_broken_pipe(self) -> None:
        self.quiet = True


def _is_in_notebook() -> bool:
    """Tell whether IPython is running this code, other than in a terminal."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell is not None and type(shell).__name__ != "TerminalInteractiveShell"


def _format_duration(seconds: float) -> str:
    """Write a duration as 4:05, or from an hour up as 1:04:05."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}:{minutes:02}:{seconds:02}"
    return f"{minutes}:{seconds:02}"
