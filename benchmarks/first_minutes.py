"""This benchmark times what a new user waits for.

    python benchmarks/first_minutes.py

With the kernels compiled, it times 30,000 epochs of XOR, `whygrad --help` and `whygrad doctor`. Then it times
`whygrad demo` with an empty cache of kernels, as on a first run. docs/speed.md has the figures.
"""

import os
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from timing import run_whygrad
from xor_story import BY_HAND

import whygrad


def time_command(arguments: list[str], environment: Mapping[str, str] | None = None) -> str:
    """Run the `whygrad` command, print how long it took, and return its output."""
    start = time.perf_counter()
    output = run_whygrad(arguments, environment)
    print(f"whygrad {arguments[0]}: {time.perf_counter() - start:.2f} s")
    return output


def time_xor() -> whygrad.Predictor:
    whygrad.fit("xor", **BY_HAND)  # This compiles the kernels, or loads them.
    start = time.perf_counter()
    model = whygrad.fit("xor", **BY_HAND)
    print(f"30,000 epochs of XOR: {time.perf_counter() - start:.3f} s")
    return model


def main() -> None:
    """Print the four times, and the demo's score."""
    model = time_xor()
    with tempfile.TemporaryDirectory() as scratch:
        model_folder = str(Path(scratch, "xor"))
        model.save(model_folder)
        time_command(["--help"])
        time_command(["doctor", "-m", model_folder])

        print("With nothing compiled:")
        environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(scratch, "empty cache"))}
        output = time_command(["demo", "--lang", "en"], environment)
        score_line = next(line for line in output.splitlines() if "exactly right" in line)
        print(score_line)


if __name__ == "__main__":
    main()
