"""This module runs `whygrad serve` in a process of its own, on a free port, for benchmarks and tests."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil

# The space shows that all of "http://127.0.0.1:41234" has been written.
ADDRESS = re.compile(r"(http://\S+) ")
POLL_SECONDS = 0.05


@contextmanager
def served(
    *flags: object, program: Sequence[str] = ("-m", "whygrad")
) -> Iterator[tuple[str, psutil.Process]]:
    """Yield the server's address and its process. `program` is what Python runs as the `whygrad` command."""
    command = [sys.executable, *program, "serve", "--port", "0", *map(str, flags)]
    with tempfile.TemporaryDirectory() as scratch:
        log_path = Path(scratch, "log")
        with log_path.open("wb") as log:
            process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        try:
            yield _wait_for_address(process, log_path), process
        finally:
            process.kill()
            process.wait()


def _wait_for_address(process: psutil.Popen, log_path: Path) -> str:
    """Return the address that the server prints. If it ends first, raise an error with all that it printed."""
    while True:
        match = ADDRESS.search(log_path.read_text("utf-8"))
        if match:
            return match[1]
        if process.poll() is not None:
            raise RuntimeError(log_path.read_text("utf-8"))
        time.sleep(POLL_SECONDS)
