"""Several processes on loopback, started by torchrun."""

import json
import subprocess
import sys

import pytest
from short_runs import SETTINGS, stop_at, train, write_corpus

pytest.importorskip("torch")


def test_two_ranks_go_on_from_one_process_and_follow_its_loss(tmp_path):
    corpus = write_corpus(tmp_path / "pairs.tsv")
    alone = train(corpus, tmp_path / "alone")
    train(corpus, tmp_path / "together", watcher=stop_at(4))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [
        "-m",
        "whygrad",
        "train",
        corpus,
        "-o",
        tmp_path / "together",
        *SETTINGS.flags(),
        "--resume",
        "--json",
    ]
    done = subprocess.run([*torchrun, "--nproc-per-node", "2", *command], capture_output=True, timeout=200)
    assert done.returncode == 0, done.stderr.decode()
    together = json.loads(done.stdout)  # One object: only the first rank reports.
    assert (together["resumed_from"], together["steps"]) == (4, alone.steps)
    assert together["loss"] == pytest.approx(alone.loss, rel=1e-3)
