"""This module prints results to standard output, and composes what several commands say at their end.

Remarks go to standard error, through `say`. A `RunOutcome` tells how a training run ended and where its model was
saved, which for a failed run may not be the `folder` that the user asked for.
"""

import json
import math
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from whygrad.errors import escape_control_characters
from whygrad.messages import SENTENCE_SPACE, Message, join
from whygrad.notices import localized, say

if TYPE_CHECKING:
    from whygrad.training.history import RunOutcome

EXIT_BY_SIGNAL = 128  # A shell reports a program that a signal ended as this plus the signal's number.


class Printable(Protocol):
    """A result that a person reads as its `str`, and a program as a dict."""

    def as_dict(self) -> dict[str, Any]: ...


class Saveable(Protocol):
    """A result that can be saved as a web page."""

    def save(self, path: Path) -> None: ...


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(_replace_non_finite(result), ensure_ascii=False))


def _replace_non_finite(value: Any) -> Any:
    """Put None in the place of each NaN or infinity, which JSON does not have."""
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_non_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def print_message(message: str) -> None:
    """Print a result in the user's language, with any control characters of the user's text made visible."""
    print(escape_control_characters(localized(message)), flush=True)


def print_report(report: Printable, as_json: bool) -> None:
    if as_json:
        print_json(report.as_dict())
    else:
        print_message(str(report))


def save_page(report: Saveable, path: Path) -> None:
    report.save(path)
    say(Message("Wrote {path}. Open it in a browser.", path=path))


def say_saved(folder: Path) -> None:
    say(Message("Saved in {folder}.", folder=folder))


def quoted(path: object) -> str:
    """Return a path as it must be typed in a command. Double quotes work in PowerShell, cmd and POSIX shells alike."""
    if re.fullmatch(r"[\w./:+-]+", str(path)):
        return str(path)
    return f'"{path}"'


def model_flags(folder: Path, ops: Path | None) -> str:
    """Return the flags with which another command opens this model."""
    flags = f"-m {quoted(folder)}"
    if ops:
        flags += f" --ops {quoted(ops)}"
    return flags


def describe_trouble(
    outcome: "RunOutcome", folder: Path, overwrite: bool, ops: Path | None
) -> Message | None:
    """Say what to do after a run that was stopped or that has failed. Return None for any other run."""
    from whygrad.training.history import describe_failure

    if outcome.ended == "stopped":
        return _describe_how_to_resume(outcome.steps, overwrite)
    trouble = describe_failure(outcome, folder)
    if not trouble:
        return None
    sentences = [trouble]
    if ops and outcome.ended == "diverged":
        sentences.append(Message("One of your own operations may be the cause too."))
    flags = model_flags(outcome.folder, ops)
    sentences.append(Message("To see why: whygrad doctor {flags}", flags=flags))
    return join(sentences, SENTENCE_SPACE)


def _describe_how_to_resume(step: int, overwrite: bool) -> Message:
    if overwrite:
        return Message(
            "Stopped and saved at step {step:,}. To go on, run the same command with {--resume} in place of "
            "{--overwrite}.",
            step=step,
        )
    return Message(
        "Stopped and saved at step {step:,}. To go on, run the same command with {--resume}.", step=step
    )


def exit_if_failed(outcome: "RunOutcome", folder: Path) -> None:
    """Exit with an error if a signal stopped the run, or if its model was too bad to replace the one in `folder`."""
    if outcome.signal:
        sys.exit(EXIT_BY_SIGNAL + outcome.signal)
    if outcome.folder != folder:  # The model was saved elsewhere.
        sys.exit(1)
