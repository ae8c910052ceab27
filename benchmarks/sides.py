"""The contestants of speed.py. Each lives in a process of its own, so that its memory and threads are its own."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import product
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from unittest.mock import patch

import numpy as np
import psutil

from whygrad.layers.architecture import Architecture
from whygrad.tasks.translation.batches import Tokenized


@dataclass(frozen=True)
class Job:
    data: Path  # a pickled Tokenized
    shape: Architecture
    threads: int
    batch_tokens: int = 2048
    device: str = "cpu"

    def corpus(self) -> Tokenized:
        return pickle.loads(self.data.read_bytes())


# Each of these takes a step whenever it is asked, and yields the number of target tokens in it.


def ours(job: Job, optimizer: str = "adam", float32: bool = False) -> Iterator[int]:
    from whygrad.backends import open_device
    from whygrad.models.transformer import Transformer
    from whygrad.training.data_parallel import Team
    from whygrad.training.recipe import Budget, Recipe
    from whygrad.training.step import Trainer

    device, model = open_device(job.device, job.threads), Transformer(job.shape, smoothing=0.1)
    model.parameters.initialise(0)
    device.place(model.parameters)
    recipe = Recipe(optimizer, 1e-4, weight_decay=0.1, clip=1.0, dropout=0.1, betas=(0.9, 0.98))
    threads = job.threads if device.threaded else 1
    team = Team(threads, None, device.rows(job.shape.width), lambda share: share.moved(device.move))
    trainer = Trainer(model, recipe, device.training_ops(float32), team)
    batches = job.corpus().batches(job.batch_tokens, seed=0)
    for step in trainer.train(batches, Budget()):
        yield step.size


def pytorch(job: Job, **how: bool) -> Iterator[int | None]:
    from torch_peer import contestant
    from torch_steps import steps

    return steps(partial(contestant, job), job.threads, job.device.removeprefix("torch-"), **how)


def ways_to_run_pytorch(has_bfloat16: bool, on_cpu: bool = True) -> dict[str, dict[str, bool]]:
    either = False, True
    choices = product(either[: 1 + has_bfloat16], either, either, either[: 1 + on_cpu])
    ways = (dict(zip(("bfloat16", "compiled", "whole", "ranks"), choice, strict=True)) for choice in choices)
    return {
        "+".join(["torch", *filter(how.get, how)]): how for how in ways if how["compiled"] >= how["whole"]
    }


def limit(job: Job, bfloat16: bool) -> Iterator[float]:
    """As if a step were only its dense products, and their innermost loop never had to wait for the memory."""
    from numba import njit

    from whygrad.backends.cpu import processor, products, tiles
    from whygrad.tasks.translation.defaults import flops_per_token
    from whygrad.training.threads import threads

    by_amx = bfloat16 and processor.gains_by_bfloat16() and processor.HAS_AMX
    form, columns, floor = (
        (tiles.BFLOAT16 if bfloat16 else tiles.FLOAT32),
        products.COLUMNS,
        products.NO_FLOOR,
    )
    cells, shapes = np.random.default_rng(0).random((job.threads, 1 << 15), np.float32), products.AMX_SHAPES

    @njit(nogil=True)
    def spin(own: np.ndarray) -> int:
        a = products.aligned(own)
        c, start = (a + 65536, 256), (a, 0)
        if by_amx:
            tiles.configure_amx(shapes.ctypes.data)
        for _ in range(20_000):
            if by_amx:
                tiles.multiply_by_amx(96, c, start, floor, (a, 384, 4), (a + 12288, 128))
            else:
                tiles.multiply(
                    form, columns, 6, 96, c, start, floor, (a, 384, 4), (a + 4096, 4 * len(columns)), ()
                )
        return 20_000 * 2 * 96 * tiles.numbers_in_cell(form) * (32 * 32 if by_amx else 6 * len(columns))

    # Both halves of a cell are ordinary numbers.
    cells.view(np.uint16)[:, ::2] = cells.view(np.uint16)[:, 1::2]
    with threads(job.threads) as each:
        while True:
            yield sum(each(spin, cells)) / flops_per_token(job.shape)


# What holds each library to the instructions of a laptop from 2015.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "TORCHINDUCTOR_CACHE_DIR": f"{gettempdir()}/torchinductor-avx2",  # Its AVX-512 code would be reused, and crash.
    "CT2_FORCE_CPU_ISA": "AVX2",
}


@contextmanager
def vendor_check_lifted() -> Iterator[None]:
    """PyTorch's MKL runs slow code on any processor but Intel's. Sides that start meanwhile say that this is one."""
    if sys.platform != "linux" or not shutil.which("cc"):
        print(
            "MKL's vendor check cannot be lifted without Linux and a C compiler. On AMD, that slows PyTorch."
        )
        yield
        return
    source = "int mkl_serv_intel_cpu_true(void) { return 1; } int mkl_serv_get_cpu_true(void) { return 1; }"
    with TemporaryDirectory() as scratch, patch.dict(os.environ, LD_PRELOAD=f"{scratch}/vendor.so"):
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", os.environ["LD_PRELOAD"]]
        subprocess.run(command, input=source, text=True, check=True, env=os.environ | {"LD_PRELOAD": ""})
        yield


def products(library: str) -> Iterator[int]:
    """Shows whether the two libraries' float32 products are alike in speed. It yields operations, and not tokens."""
    square = import_module(library).asarray(np.ones((1024, 1024), np.float32))
    while True:
        square @ square
        yield 2 * 1024**3


class Side:
    """Starts a contestant, and warms it up while watching its memory."""

    def __init__(self, steps: Callable[[], Iterator[int]], seconds: float) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(steps, theirs), daemon=True)
        self.process.start()
        theirs.close()
        self.seconds, self.peak_bytes, watched = seconds, 0, psutil.Process(self.process.pid)
        self.pipe.send(seconds)
        while not self.pipe.poll(0.02):
            self.peak_bytes = max(self.peak_bytes, watched.memory_info().rss)
        self.pipe.recv()

    def tokens_per_second(self) -> float:
        self.pipe.send(self.seconds)
        return self.pipe.recv()

    def close(self) -> None:
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        self.process.kill()
        self.process.join()


def _serve(make_steps: Callable[[], Iterator[int]], pipe: Connection) -> None:
    steps = make_steps()
    for _ in range(2):  # These compile.
        next(steps)
    while seconds := pipe.recv():
        start, tokens = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            if (count := next(steps)) is None:  # It compiled something, so its turn begins again.
                start, tokens = time.perf_counter(), 0
            tokens += count or 0
        pipe.send(tokens / (time.perf_counter() - start))
