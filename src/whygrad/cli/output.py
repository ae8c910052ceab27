"""Results go to standard output; progress, warnings and errors go to standard error."""

import json
import math
import re
import sys
from typing import Any


def plain(text: str) -> str:
    """Users' text with its control characters made visible, so that it cannot drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(plain(message), file=sys.stderr, flush=True)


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
