"""This module prints results to standard output, and words what several commands say at their end."""

import json
import math
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whygrad.training.run import Outcome


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(_finite(result), ensure_ascii=False))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity; they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def quoted(path: object) -> str:
    """A path as it must be typed in a command. Double quotes work in PowerShell, cmd and POSIX shells alike."""
    return str(path) if re.fullmatch(r"[\w./:+-]+", str(path)) else f'"{path}"'


def naming(folder: Path, ops: Path | None) -> str:
    """The flags with which another command opens this model."""
    return f"-m {quoted(folder)}" + (f" --ops {quoted(ops)}" if ops else "")


def next_step(outcome: "Outcome", folder: Path, overwrite: bool, ops: Path | None) -> str:
    """What to say of a run that was stopped, or that has failed. Nothing for any other."""
    from whygrad.training.run import trouble_with

    if outcome.ended == "stopped":
        flag = "--resume in place of --overwrite" if overwrite else "--resume"
        return f"Stopped and saved at step {outcome.steps:,}. To go on, run the same command with {flag}."
    trouble = trouble_with(outcome, folder)
    trouble += " One of your own operations may be the cause too." * bool(ops and outcome.ended == "diverged")
    return trouble and f"{trouble} To see why: whygrad doctor {naming(outcome.folder, ops)}"


def finish(outcome: "Outcome", folder: Path) -> None:
    if outcome.signal or outcome.folder != folder:
        sys.exit(128 + outcome.signal if outcome.signal else 1)
