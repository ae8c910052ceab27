"""This module compares the speeds of several programs, called *contestants*, by letting them take turns.

A contestant is a generator function. It does one step of its work whenever it is asked, and yields the amount of work
in that step, usually in tokens. Each runs in a process of its own, so that its memory and its threads are its own.
"""

import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import psutil
from timing import format_ratio

# A step yields None if it compiled something. Its turn then begins again, so that compiling is never timed.
Steps = Iterator[float | None]
Contestant = Callable[[], Steps]

WARM_UP_STEPS = 2  # These compile the kernels.
MEMORY_POLL_SECONDS = 0.02
MATRIX_SIDE = 1024

# MKL calls these two functions to ask whether the processor is Intel's.
ALWAYS_INTEL_SOURCE = """
int mkl_serv_intel_cpu_true(void) { return 1; }
int mkl_serv_get_cpu_true(void) { return 1; }
"""


class RaceResult(NamedTuple):
    """This is what was measured of one contestant."""

    speeds: list[float]  # its work per second, in each round
    peak_bytes: int  # its resident memory, while it warmed up

    @property
    def median_speed(self) -> float:
        return statistics.median(self.speeds)


def run_race(
    contestants: Mapping[str, Contestant], rounds: int, turn_seconds: float
) -> dict[str, RaceResult]:
    """Warm up each contestant, give each one turn in each round, and return the results by name."""
    with ExitStack() as stack:
        processes = {}
        peak_bytes = {}
        for name, contestant in contestants.items():
            process = ContestantProcess(contestant)
            stack.callback(process.kill)
            processes[name] = process
            peak_bytes[name] = process.warm_up(turn_seconds)

        speeds: dict[str, list[float]] = {name: [] for name in contestants}
        for _ in range(rounds):
            for name, process in processes.items():
                speeds[name].append(process.take_turn(turn_seconds))
    return {name: RaceResult(speeds[name], peak_bytes[name]) for name in contestants}


class ContestantProcess:
    """This starts a contestant in a new process, where it is idle between its turns."""

    def __init__(self, contestant: Contestant) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, child_pipe = context.Pipe()
        self.process = context.Process(target=_serve_turns, args=(contestant, child_pipe), daemon=True)
        self.process.start()
        child_pipe.close()

    def warm_up(self, seconds: float) -> int:
        """Give the contestant a turn that does not count, and return its peak resident memory in bytes."""
        monitor = psutil.Process(self.process.pid)
        peak_bytes = 0
        self.pipe.send(seconds)
        while not self.pipe.poll(MEMORY_POLL_SECONDS):
            peak_bytes = max(peak_bytes, monitor.memory_info().rss)
        self.pipe.recv()
        return peak_bytes

    def take_turn(self, seconds: float) -> float:
        """Let the contestant work for so long, and return its work per second."""
        self.pipe.send(seconds)
        return self.pipe.recv()

    def kill(self) -> None:
        """End the process, and any that it has started."""
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        self.process.kill()
        self.process.join()


def _serve_turns(contestant: Contestant, pipe: Connection) -> None:
    """Answer each turn's length that comes down the pipe with the speed in that turn. This runs in the child."""
    steps = contestant()
    for _ in range(WARM_UP_STEPS):
        next(steps)
    while seconds := pipe.recv():
        pipe.send(_measure_speed(steps, seconds))


def _measure_speed(steps: Steps, seconds: float) -> float:
    """Take steps until so many seconds have passed with no compiling, and return the work per second."""
    start = time.perf_counter()
    total_work = 0.0
    while time.perf_counter() - start < seconds:
        work = next(steps)
        if work is None:
            start = time.perf_counter()
            total_work = 0.0
        else:
            total_work += work
    return total_work / (time.perf_counter() - start)


@contextmanager
def lift_mkl_vendor_check() -> Iterator[None]:
    """Make the processes that start within this block tell MKL that their processor is Intel's.

    MKL is PyTorch's matrix library, and runs slower code on any other processor, which would flatter whygrad.
    """
    if sys.platform != "linux" or not shutil.which("cc"):
        print(
            "MKL's vendor check cannot be lifted without Linux and a C compiler. On AMD, that slows PyTorch."
        )
        yield
        return
    with TemporaryDirectory() as scratch:
        library = str(Path(scratch, "vendor.so"))
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(command, input=ALWAYS_INTEL_SOURCE, text=True, check=True)
        with patch.dict(os.environ, LD_PRELOAD=library):
            yield


def compare_matrix_products() -> None:
    """Print whether PyTorch multiplies float32 matrices as fast as NumPy. If not, a race against it is unfair."""
    contestants = {library: partial(_multiply_matrices, library) for library in ("numpy", "torch")}
    results = run_race(contestants, rounds=3, turn_seconds=0.2)
    ratio = format_ratio(results["torch"].speeds, results["numpy"].speeds)
    print(f"PyTorch's float32 product against NumPy's: {ratio}")


def _multiply_matrices(library: str) -> Steps:
    """Square a matrix again and again, and yield the floating-point operations of each product."""
    matrix = import_module(library).asarray(np.ones((MATRIX_SIDE, MATRIX_SIDE), np.float32))
    while True:
        matrix @ matrix
        yield 2 * MATRIX_SIDE**3
