"""Time and peak memory from a large corpus to the first training step, through the real command.

    python benchmarks/million_pairs.py CORPUS [--pairs 100000 1000000]

Each generated pair joins two of CORPUS's pairs, so the text is real, hardly any pair repeats, and sentences
are twice as long as CORPUS's. The figures cover all of `whygrad train --steps 1`, its validation and save too.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from whygrad.data.corpora.corpus import read_corpus


def write_corpus(path: Path, pairs: list[tuple[str, str]], count: int) -> None:
    draw = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(count):
            sides = zip(*draw.sample(pairs, 2), strict=True)
            file.write("\t".join(" ".join(side).replace("\t", " ") for side in sides) + "\n")


def first_step(corpus: Path) -> tuple[float, int]:
    """Seconds, and the most resident bytes that were seen."""
    command = [sys.executable, "-m", "whygrad", "train", corpus, "-o", corpus.with_suffix(""), "--steps", "1"]
    began, peak = time.perf_counter(), 0
    with corpus.with_suffix(".log").open("w+", encoding="utf-8") as log:
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return time.perf_counter() - began, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", nargs="+")
    parser.add_argument("--pairs", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    pairs = read_corpus(arguments.corpus).pairs
    with tempfile.TemporaryDirectory() as scratch:
        write_corpus(Path(scratch, "warm.tsv"), pairs, 100)
        first_step(Path(scratch, "warm.tsv"))  # compiles the kernels, if this is their first use
        for count in arguments.pairs:
            write_corpus(corpus := Path(scratch, f"{count}.tsv"), pairs, count)
            seconds, peak = first_step(corpus)
            size = corpus.stat().st_size
            print(f"{count:>9,} pairs  {size / 1e6:4.0f} MB on disk  {seconds:5.1f} s  {peak / 1e6:5,.0f} MB")


if __name__ == "__main__":
    main()
