"""Showing a run as it goes: in a terminal, in a log, or in a notebook."""

import math
import sys
import time
from html import escape
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from whygrad.errors import plain, with_arguments
from whygrad.training.step import Step

LONG_RUN = 3600  # seconds
Samples = list[tuple[str, str]]  # inputs, and what the model makes of them


class Watcher:
    """Hears how a run is going. Override what you want to show."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None: ...

    def say(self, message: str) -> None: ...

    def stepped(self, step: Step) -> None: ...

    def validated(self, step: int, summary: str, samples: Samples) -> None: ...


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Whoever was reading has stopped, as `head` does. That is no reason to lose the run."""
        self.quiet = True


class Display(Watcher):
    """On standard error: a progress bar in a terminal; in a log, a plain line now and then."""

    def __init__(self, samples: bool = True, steps: str = "step", rows: str = "tokens") -> None:
        self.shows_samples, self.units = samples, (steps, rows)
        self.console = _Console(
            stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True, force_jupyter=False
        )
        columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        self.bar = Progress(*columns, console=self.console, transient=True, refresh_per_second=2)
        self.task = self.bar.add_task("", total=1)
        self.first: tuple[float, float] | None = None  # the clock and the progress after the first step
        self.drawn = -math.inf
        self.rows = self.seconds = self.loss = 0.0
        self.warned = False

    def __exit__(self, *error: object) -> None:
        if self.bar.live.is_started:
            self.bar.stop()

    def say(self, message: str) -> None:
        self.console.print(plain(message))

    def stepped(self, step: Step) -> None:
        now = time.monotonic()
        self.rows, self.seconds = self.rows + step.size, self.seconds + step.seconds
        self.loss = 0.9 * self.loss + 0.1 * step.loss if self.first else step.loss
        self.first = began, progress = self.first or (now, step.progress)
        left = (
            (now - began) / (step.progress - progress) * (1 - step.progress)
            if step.progress > progress
            else 0
        )
        (steps, rows), speed = self.units, self.rows / (self.seconds or 1)
        status = f"{steps} {step.number:,}  loss {self.loss:.3f}  {speed:,.0f} {rows}/s  {_clock(left)} left"
        if now - began > 10 and left > LONG_RUN and not self.warned:
            self.warned = True
            self.say(
                f"This run will take about {left / 3600:.1f} hours. Ctrl-C saves it, and --resume goes on."
            )
        self._draw(step.progress, status, now, now - began)

    def validated(self, step: int, summary: str, samples: Samples) -> None:
        self.say(f"Step {step:,}: {summary}")
        for given, answer in samples if self.shows_samples else ():
            self.say(f"    {given[:100]}  →  {answer[:100]}")

    def _draw(self, progress: float, status: str, now: float, elapsed: float) -> None:
        if elapsed >= 1 and self.console.is_terminal:
            self.bar.start()
            self.bar.update(self.task, completed=progress, description=status)
        elif elapsed >= 1 and now - self.drawn > 30:
            self.drawn = now
            self.say(f"{progress:4.0%}  {status}")


class PythonDisplay(Display):
    """The same for a caller in Python. In a notebook it is one output that is redrawn, and needs no widgets."""

    def __init__(self) -> None:
        super().__init__()
        shell = (ipython := sys.modules.get("IPython")) and ipython.get_ipython()
        self.in_notebook = bool(shell) and type(shell).__name__ != "TerminalInteractiveShell"
        self.handle: Any = None
        self.said: list[str] = []
        self.shown = 0.0, ""

    def say(self, message: str) -> None:
        if not self.in_notebook:
            return super().say(with_arguments(message))
        self.said.append(with_arguments(message))
        self._redraw()

    def _draw(self, progress: float, status: str, now: float, elapsed: float) -> None:
        if not self.in_notebook:
            return super()._draw(progress, status, now, elapsed)
        if now - self.drawn > 0.5 or progress == 1:
            self.drawn, self.shown = now, (progress, status)
            self._redraw()

    def _redraw(self) -> None:
        from IPython.display import display

        (progress, status), log = self.shown, plain("\n".join(self.said))
        bar = f'<progress value="{progress:.3f}"></progress> {progress:.0%} {escape(status)}'
        bundle = {"text/html": f"<div>{bar}</div><pre>{escape(log)}</pre>", "text/plain": f"{status}\n{log}"}
        if self.handle:
            self.handle.update(bundle, raw=True)
        else:
            self.handle = display(bundle, raw=True, display_id=True)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
