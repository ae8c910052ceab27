"""`whygrad serve` in a process of its own, on a free port."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil


@contextmanager
def served(
    *flags: object, program: Sequence[str] = ("-m", "whygrad")
) -> Iterator[tuple[str, psutil.Process]]:
    """Yield the server's address and its process. `program` is what Python runs as the `whygrad` command."""
    command = [sys.executable, *program, "serve", "--port", "0", *map(str, flags)]
    with tempfile.TemporaryDirectory() as scratch, (log := Path(scratch, "log")).open("wb") as file:
        process = psutil.Popen(command, stdout=file, stderr=subprocess.STDOUT)
        try:
            while not (found := re.search(r"(http://\S+) ", log.read_text("utf-8"))):
                if process.poll() is not None:
                    raise RuntimeError(log.read_text("utf-8"))
                time.sleep(0.05)
            yield found[1], process
        finally:
            process.kill()
            process.wait()
