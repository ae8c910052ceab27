"""This module holds what most benchmarks need: a stopwatch, the `whygrad` command, and a way to report a ratio.

A machine's speed drifts, so a benchmark lets the things that it compares take turns, round after round. It divides
their figures within each round, and reports the median of those ratios.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence

BYTES_PER_MB = 1e6


def time_call(function: Callable[..., object], *arguments: object) -> float:
    """Call the function with these arguments, and return the seconds that it took."""
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def format_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    """Return the median of the rounds' ratios, with the least and the greatest, as in "1.65 (1.52–1.85)"."""
    ratios = [above / below for above, below in zip(numerators, denominators, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"


def run_python(arguments: Sequence[object], environment: Mapping[str, str] | None = None) -> str:
    """Run Python in a new process, and return what it printed. If it fails, exit with its error."""
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment)
    if process.returncode:
        sys.exit(process.stderr or f"{command} ended with exit code {process.returncode}.")
    return process.stdout


def run_whygrad(arguments: Sequence[object], environment: Mapping[str, str] | None = None) -> str:
    """Run the `whygrad` command in a new process, and return what it printed."""
    return run_python(["-m", "whygrad", *arguments], environment)
