"""Several processes on loopback, started by torchrun."""

import json
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
from language_models import FLAGS, story
from short_runs import SETTINGS, stop_at, train, write_corpus

from whygrad.training.data_parallel import join_process_group

pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("call", "cause", "advice"),
    [
        (
            "all_reduce",
            "NCCL error in: NCCLUtils.cpp:77\nBootstrap : no socket interface found",
            "NCCL_SOCKET_IFNAME",
        ),
        ("all_reduce", "[gloo/transport/tcp/pair.cc:534] Connection closed by peer", "--resume"),
        ("init_process_group", "Gloo connectFullMesh failed", "GLOO_SOCKET_IFNAME"),
    ],
)
def test_a_failure_between_processes_shows_its_cause(monkeypatch, call, cause, advice):
    distributed = Mock()
    getattr(distributed, call).side_effect = RuntimeError(
        f"{cause}\nException raised from run\nframe #0: c10"
    )
    distributed.destroy_process_group.side_effect = RuntimeError("The group was aborted")
    monkeypatch.setattr("whygrad.training.torch_process_group.distributed", distributed)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    with pytest.raises(ConnectionError) as failure, join_process_group() as ranks:
        ranks.any(True)
    assert str(failure.value).endswith(cause)
    assert advice in str(failure.value)
    assert ("--resume" in str(failure.value)) == (advice == "--resume")


def in_two_ranks(*arguments):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*torchrun, "--nproc-per-node", "2", "-m", "whygrad", "train", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, timeout=200)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)  # One object: only the first rank reports.


def test_two_ranks_go_on_from_one_process_and_follow_its_loss(tmp_path):
    corpus = write_corpus(tmp_path / "pairs.tsv")
    alone = train(corpus, tmp_path / "alone")
    train(corpus, tmp_path / "together", reporter=stop_at(4))
    together = in_two_ranks(corpus, "-o", tmp_path / "together", *SETTINGS.flags(), "--resume")
    assert (together["resumed_from"], together["steps"]) == (4, alone.steps)
    assert together["loss"] == pytest.approx(alone.loss, rel=1e-3)


@pytest.mark.skipif(
    not os.environ.get("CI"), reason="it starts PyTorch three times, so it runs only with CI=1"
)
def test_two_ranks_train_the_language_model_that_one_process_does(whygrad, tmp_path, save):
    run = save("story.txt", story()), "--preset", "llama", *FLAGS, "--steps", 20, "--dropout", 0.1, "-o"
    alone = json.loads(whygrad("train", *run, tmp_path / "alone", "--json")[1])
    assert in_two_ranks(*run, tmp_path / "together")["best"] == pytest.approx(alone["best"], rel=1e-3)
