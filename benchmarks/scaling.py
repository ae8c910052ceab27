"""This benchmark measures what data parallelism gains: two one-thread processes (ranks) against one, on one machine.

    python benchmarks/scaling.py CORPUS [train's flags]

Each round runs `whygrad train` alone, then as two ranks under torchrun, and then as two separate runs at once. The last
exchange no gradients, so they show the most that two cores can give. docs/scaling.md has the figures.
"""

import json
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from timing import format_ratio, run_python

ROUNDS = 5
TRAIN_FLAGS = ["--steps", "20", "--batch-tokens", "4096", "--threads", "1", "--json"]
TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]


def measure_speed(train_arguments: list[str], ranks: int) -> float:
    """Train with so many ranks, and return the target tokens a second."""
    launcher = [*TORCHRUN, "--nproc-per-node", str(ranks)] if ranks > 1 else []
    with tempfile.TemporaryDirectory() as folder:
        output = run_python(
            [*launcher, "-m", "whygrad", "train", *TRAIN_FLAGS, *train_arguments, "-o", folder]
        )
    result = json.loads(output)
    return result["target_tokens"] / result["train_seconds"]


def measure_separate_runs(train_arguments: list[str]) -> float:
    """Start two runs of one rank at the same time, and return the sum of their speeds."""
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(measure_speed, train_arguments, ranks=1) for _ in range(2)]
        return sum(run.result() for run in runs)


def main(train_arguments: list[str]) -> None:
    """Print both speeds of two cores as multiples of one rank's."""
    one_rank = []
    two_ranks = []
    separate_runs = []
    for _ in range(ROUNDS):
        one_rank.append(measure_speed(train_arguments, ranks=1))
        two_ranks.append(measure_speed(train_arguments, ranks=2))
        separate_runs.append(measure_separate_runs(train_arguments))
    print(f"Two runs at once, which exchange nothing: {format_ratio(separate_runs, one_rank)}")
    print(
        f"One rank {statistics.median(one_rank):,.0f} tokens/s; "
        f"two {statistics.median(two_ranks):,.0f}: {format_ratio(two_ranks, one_rank)}"
    )


if __name__ == "__main__":
    main(sys.argv[1:])
