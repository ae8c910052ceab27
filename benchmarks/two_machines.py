"""This benchmark trains across two simulated machines, kills one of them, and resumes.

    python benchmarks/two_machines.py

Each machine is a network namespace with one process (rank), so it needs Linux, `ip` and root. It measures how soon
rank 0 stops after rank 1 is killed. It then compares the resumed job's traffic with the formula in docs/scaling.md, and
its last loss with that of one process that never stopped.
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
from timing import BYTES_PER_MB, run_whygrad

NAMESPACES = ("whygrad0", "whygrad1")  # by rank
ADDRESSES = ("10.77.0.1", "10.77.0.2")
INTERFACE = "wire"
TRAIN = ["train", "phrasebook", "--steps", "100", "--batch-tokens", "512", "--threads", "1", "--json"]
POLL_SECONDS = 0.1
BYTES_PER_PARAMETER = 4
COPIES_SENT_ON_RESUMING = 5  # the model, and the checkpoint's four buffers


def run_ip(arguments: str) -> str:
    return subprocess.check_output(["ip", *arguments.split()], text=True)


@contextmanager
def create_linked_namespaces() -> Iterator[None]:
    """Join two new network namespaces by a virtual cable, for the length of a `with` block."""
    first, second = NAMESPACES
    try:
        run_ip(f"netns add {first}")
        run_ip(f"netns add {second}")
        run_ip(f"link add {INTERFACE} netns {first} type veth peer name {INTERFACE} netns {second}")
        for namespace, address in zip(NAMESPACES, ADDRESSES, strict=True):
            run_ip(f"-n {namespace} address add {address}/24 dev {INTERFACE}")
            run_ip(f"-n {namespace} link set {INTERFACE} up")
            run_ip(f"-n {namespace} link set lo up")
        yield
    finally:
        for namespace in NAMESPACES:
            subprocess.run(["ip", "netns", "delete", namespace])


def count_bytes_sent() -> int:
    """Return the bytes that rank 0's machine has sent so far."""
    (link,) = json.loads(run_ip(f"-n {NAMESPACES[0]} -json -statistics link show {INTERFACE}"))
    return link["stats64"]["tx"]["bytes"]


def start_rank(scratch: Path, rank: int) -> psutil.Popen:
    """Start or resume training in the rank's namespace. Each rank has its own model folder, as a machine would."""
    in_namespace = ["ip", "netns", "exec", NAMESPACES[rank], "env", f"GLOO_SOCKET_IFNAME={INTERFACE}"]
    torchrun = [sys.executable, "-m", "torch.distributed.run"]
    torchrun += ["--nnodes=2", f"--node-rank={rank}", f"--master-addr={ADDRESSES[0]}"]
    train = ["-m", "whygrad", *TRAIN, "-o", str(scratch / str(rank)), "--resume"]
    with (scratch / f"{rank}.log").open("wb") as log:
        return psutil.Popen([*in_namespace, *torchrun, *train], stdout=subprocess.PIPE, stderr=log)


def interrupt_job(scratch: Path) -> None:
    """Start both ranks, kill rank 1 after the first checkpoint, and print how soon rank 0 stops."""
    rank_0 = start_rank(scratch, 0)
    rank_1 = start_rank(scratch, 1)
    while not (scratch / "0" / "checkpoint.safetensors").exists():
        if rank_0.poll() is not None:
            sys.exit((scratch / "0.log").read_text("utf-8"))
        time.sleep(POLL_SECONDS)

    for process in [*rank_1.children(recursive=True), rank_1]:
        process.kill()
    killed_at = time.monotonic()
    exit_code = rank_0.wait()
    seconds = time.monotonic() - killed_at
    print(f"Rank 1 was killed. Rank 0 stopped {seconds:.1f} s later, with exit code {exit_code}.")


def resume_job(scratch: Path) -> float:
    """Resume both ranks, print rank 0's traffic against the formula's, and return the last loss."""
    bytes_before = count_bytes_sent()
    rank_0 = start_rank(scratch, 0)
    rank_1 = start_rank(scratch, 1)
    output, _ = rank_0.communicate()
    if rank_0.returncode != 0 or rank_1.wait() != 0:
        sys.exit((scratch / "0.log").read_text("utf-8"))
    result = json.loads(output)
    sent_mb = (count_bytes_sent() - bytes_before) / BYTES_PER_MB

    # With two ranks, each sends as many bytes in a step as the model has.
    steps = result["steps"] - result["resumed_from"]
    model_mb = BYTES_PER_PARAMETER * result["parameters"] / BYTES_PER_MB
    expected_mb = model_mb * (steps + COPIES_SENT_ON_RESUMING)
    print(f"Resumed from step {result['resumed_from']}, and took {steps} more.")
    print(
        f"Rank 0 sent {sent_mb:,.1f} MB: {sent_mb / expected_mb:.3f} times the model's {expected_mb:,.1f} MB."
    )
    return result["loss"]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, create_linked_namespaces():
        interrupt_job(Path(scratch))
        resumed_loss = resume_job(Path(scratch))
        single_run = json.loads(run_whygrad([*TRAIN, "-o", Path(scratch, "alone")]))
    print(f"Last loss {resumed_loss:.4f}; in one process that never stopped, {single_run['loss']:.4f}.")


if __name__ == "__main__":
    main()
