"""This benchmark measures the time and the peak memory from a large corpus to the first training step.

    python benchmarks/million_pairs.py CORPUS [--pairs 100000 1000000]

Each generated pair joins two of CORPUS's pairs, so the text is real, hardly any pair repeats, and the sentences are
twice as long as CORPUS's. The figures cover all of `whygrad train --steps 1`, with its validation and its save.
docs/corpora.md has the figures.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from timing import BYTES_PER_MB

from whygrad.data.corpora.corpus import read_corpus

MEMORY_POLL_SECONDS = 0.02
WARM_UP_PAIRS = 100


class Cost(NamedTuple):
    """This is what one run of the command took."""

    seconds: float
    peak_bytes: int  # of resident memory


def write_corpus(path: Path, pairs: list[tuple[str, str]], count: int) -> None:
    """Write a TSV file of `count` pairs, each of which is two random ones of `pairs`, joined."""
    rng = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(count):
            sources, targets = zip(*rng.sample(pairs, 2), strict=True)
            source = " ".join(sources).replace("\t", " ")
            target = " ".join(targets).replace("\t", " ")
            file.write(f"{source}\t{target}\n")


def measure_first_step(corpus: Path) -> Cost:
    """Train on the corpus for one step, in a new process whose memory is read again and again."""
    model_folder = corpus.with_suffix("")
    log_path = corpus.with_suffix(".log")
    command = [sys.executable, "-m", "whygrad", "train", corpus, "-o", model_folder, "--steps", "1"]

    start = time.perf_counter()
    with log_path.open("wb") as log:
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)
    peak_bytes = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak_bytes = max(peak_bytes, process.memory_info().rss)
        time.sleep(MEMORY_POLL_SECONDS)
    if process.returncode:
        sys.exit(log_path.read_text("utf-8"))
    return Cost(time.perf_counter() - start, peak_bytes)


def main() -> None:
    """Print a line for each size of corpus."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", nargs="+")
    parser.add_argument("--pairs", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    pairs = read_corpus(arguments.corpus).pairs

    with tempfile.TemporaryDirectory() as scratch:
        # This run compiles the kernels, if it is their first use.
        warm_up_corpus = Path(scratch, "warm-up.tsv")
        write_corpus(warm_up_corpus, pairs, WARM_UP_PAIRS)
        measure_first_step(warm_up_corpus)

        for count in arguments.pairs:
            corpus = Path(scratch, f"{count}.tsv")
            write_corpus(corpus, pairs, count)
            cost = measure_first_step(corpus)
            disk_mb = corpus.stat().st_size / BYTES_PER_MB
            peak_mb = cost.peak_bytes / BYTES_PER_MB
            print(f"{count:>9,} pairs  {disk_mb:4.0f} MB on disk  {cost.seconds:5.1f} s  {peak_mb:5,.0f} MB")


if __name__ == "__main__":
    main()
