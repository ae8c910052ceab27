"""A job across two network namespaces, in which one rank is killed: python benchmarks/two_machines.py

It needs Linux, `ip` and root. It compares the resumed job's traffic with the model in docs/scaling.md, and its
last loss with that of one process that never stopped.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

NAMES = ("whygrad0", "whygrad1")
TRAIN = ["-m", "whygrad", "train", "phrasebook", "--steps", "100", "--batch-tokens", "512", "--threads", "1"]


def ip(words: str) -> str:
    return subprocess.check_output(["ip", *words.split()], text=True)


@contextmanager
def linked_namespaces() -> Iterator[None]:
    try:
        for name in NAMES:
            ip(f"netns add {name}")
        ip(f"link add wire netns {NAMES[0]} type veth peer name wire netns {NAMES[1]}")
        for number, name in enumerate(NAMES, 1):
            for words in (f"address add 10.77.0.{number}/24 dev wire", "link set wire up", "link set lo up"):
                ip(f"-n {name} {words}")
        yield
    finally:
        for name in NAMES:
            subprocess.run(["ip", "netns", "delete", name])


def bytes_sent() -> int:
    return json.loads(ip(f"-n {NAMES[0]} -json -statistics link show wire"))[0]["stats64"]["tx"]["bytes"]


def start(folder: Path, rank: int) -> psutil.Popen:
    """Each has a folder of its own, as two machines would."""
    command = ["ip", "netns", "exec", NAMES[rank], "env", "GLOO_SOCKET_IFNAME=wire", sys.executable]
    command += ["-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={rank}", "--master-addr=10.77.0.1"]
    command += [*TRAIN, "-o", str(folder / str(rank)), "--resume", "--json"]
    with (folder / f"{rank}.log").open("wb") as log:
        return psutil.Popen(command, stdout=subprocess.PIPE, stderr=log)


def main(folder: Path) -> None:
    first, second = (start(folder, rank) for rank in (0, 1))
    while not (folder / "0" / "checkpoint.safetensors").exists():
        if first.poll() is not None:
            sys.exit((folder / "0.log").read_text("utf-8"))
        time.sleep(0.1)
    for process in [*second.children(recursive=True), second]:
        process.kill()
    killed = time.monotonic()
    code = first.wait()
    print(
        f"Rank 1 was killed. Rank 0 stopped {time.monotonic() - killed:.1f} s later, with exit code {code}."
    )

    before = bytes_sent()
    first, second = (start(folder, rank) for rank in (0, 1))
    output = first.communicate()[0]
    if first.returncode or second.wait():
        sys.exit((folder / "0.log").read_text("utf-8"))
    result, sent = json.loads(output), bytes_sent() - before
    steps, size = result["steps"] - result["resumed_from"], 4 * result["parameters"]
    expected = size * (steps + 5)  # On resuming, the model and the checkpoint's four buffers are sent once.
    print(f"Resumed from step {result['resumed_from']}, and took {steps} more.")
    print(
        f"Rank 0 sent {sent / 1e6:,.1f} MB: {sent / expected:.3f} times the model's {expected / 1e6:,.1f} MB."
    )
    alone = subprocess.run([sys.executable, *TRAIN, "-o", folder / "alone", "--json"], capture_output=True)
    print(
        f"Last loss {result['loss']:.4f}; in one process that never stopped, {json.loads(alone.stdout)['loss']:.4f}."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, linked_namespaces():
        main(Path(scratch))
