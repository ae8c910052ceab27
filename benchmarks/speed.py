"""Training against PyTorch: python benchmarks/speed.py multi30k --from de --to en

The sides take turns, round after round. A ratio is the median over the rounds, with the least and the greatest.
"""

import argparse
import math
import os
import pickle
import platform
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import llvmlite.binding as llvm
from sides import AVX2, Job, Side, limit, ours, products, pytorch, vendor_check_lifted, ways_to_run_pytorch

from whygrad.data.corpora.corpus import read_corpus
from whygrad.layers.architecture import Architecture
from whygrad.tasks.translation.batches import Tokenized
from whygrad.tasks.translation.presets import PRESETS
from whygrad.text.tokenizers import Subwords
from whygrad.training.threads import core_count

SHAPES = {
    "reference": Architecture(width=128, ffn=512, heads=4, encoder_layers=3, decoder_layers=3),
    **{name: PRESETS[name].shape for name in ("tiny", "small", "base")},
}
VOCABULARY = 4000
PARTS = ("training", "growth")
Contestants = dict[str, Callable[[], Iterator[int]]]


def race(
    contestants: Contestants, rounds: int, seconds: float
) -> tuple[dict[str, list[float]], dict[str, int]]:
    """Each one's tokens a second in each round, and its peak memory in bytes."""
    with ExitStack() as stack:
        sides = {}
        for name, steps in contestants.items():
            sides[name] = Side(steps, seconds)
            stack.callback(sides[name].close)
        turns = [{name: side.tokens_per_second() for name, side in sides.items()} for _ in range(rounds)]
    return {name: [turn[name] for turn in turns] for name in sides}, {
        n: s.peak_bytes for n, s in sides.items()
    }


def training(job: Job, given: argparse.Namespace) -> None:
    on_cpu, features = job.device != "cuda", llvm.get_host_cpu_features()
    # Without instructions for it, bfloat16 is emulated, and many times slower.
    has_bfloat16 = not on_cpu or any(features.get(name) for name in ("avx512bf16", "amx-bf16", "bf16"))
    has_bfloat16 &= not given.avx2
    ways = {
        name: how
        for name, how in ways_to_run_pytorch(has_bfloat16, on_cpu).items()
        if name in (given.only or [name]) and not (given.no_compile and how["compiled"])
    }
    ours_too: Contestants = {"whygrad": partial(ours, job), "whygrad, Muon": partial(ours, job, "muon")}
    if job.device == "cpu":
        ours_too["limit"] = partial(limit, job, has_bfloat16)
        ours_too["whygrad, float32"] = partial(ours, job, float32=True)
        if has_bfloat16:
            ours_too["limit, float32"] = partial(limit, job, False)
    peers = {name: partial(pytorch, job, **how) for name, how in ways.items()}
    speeds, memory = race(ours_too | peers, given.rounds, given.seconds)
    for name, figures in speeds.items():
        print(f"  {name:<32}{statistics.median(figures):>10,.0f} tokens/s{memory[name] / 1e6:>8,.0f} MB")

    def best(names: list[str]) -> str | None:
        return max(names, key=lambda name: statistics.median(speeds[name]), default=None)

    for this, that in (
        ("whygrad", best([*ways])),
        ("whygrad, float32", best([*ways])),
        ("whygrad, float32", best([name for name in ways if not ways[name]["bfloat16"]])),
        ("whygrad, Muon", "whygrad"),
        ("whygrad", "limit"),
        ("whygrad, float32", "limit, float32"),
    ):
        if this in speeds and that in speeds:
            print(f"  {this} against {that}: {ratio(speeds[this], speeds[that])}", flush=True)


def growth(job: Job, longer: Path, rounds: int, seconds: float) -> None:
    wide = dict.fromkeys(("source_vocabulary", "target_vocabulary"), 10 * VOCABULARY)
    jobs = {
        "as it is": job,
        "ten times the sentence length": replace(job, data=longer),
        "ten times the vocabulary": replace(job, shape=replace(job.shape, **wide)),
        "ten times the batch": replace(job, batch_tokens=10 * job.batch_tokens),
        f"one core instead of {job.threads}": replace(job, threads=1),
    }
    speeds, memory = race({name: partial(ours, changed) for name, changed in jobs.items()}, rounds, seconds)
    for name in jobs:
        print(f"  {name:<32}{ratio(speeds['as it is'], speeds[name])}{memory[name] / 1e6:>8,.0f} MB")


def ratio(these: list[float], those: list[float]) -> str:
    figures = [this / that for this, that in zip(these, those, strict=True)]
    return f"{statistics.median(figures):.2f} ({min(figures):.2f}–{max(figures):.2f})"


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="+", help="to train on")
    parser.add_argument("--from", dest="source")
    parser.add_argument("--to", dest="target")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument(
        "--no-compile", action="store_true", help="torch.compile takes minutes for each shape"
    )
    parser.add_argument(
        "--only", nargs="+", metavar="WAY", help="of running PyTorch, such as torch+compiled+ranks"
    )
    parser.add_argument("--avx2", action="store_true", help="hold both sides' training to AVX2")
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda", "torch-cpu"))
    parser.add_argument("--batch-tokens", type=int, default=2048)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="of each turn")
    return parser


def main(given: argparse.Namespace) -> None:
    pairs = read_corpus(given.corpus, source=given.source, target=given.target).pairs[:30_000]
    tokenizer = Subwords.learn([text for pair in pairs for text in pair], VOCABULARY)
    sizes = dict.fromkeys(("source_vocabulary", "target_vocabulary"), len(tokenizer))
    print(f"{platform.system()}, {llvm.get_host_cpu_name()}, {core_count()} cores; on {given.device}")
    held = patch.dict(os.environ, AVX2 if given.avx2 else {})
    with tempfile.TemporaryDirectory() as scratch, vendor_check_lifted(), held:
        if "training" in given.parts and given.device == "cpu":
            rates, _ = race({name: partial(products, name) for name in ("numpy", "torch")}, 3, 0.2)
            print(f"PyTorch's float32 product against NumPy's: {ratio(rates['torch'], rates['numpy'])}")

        def stored(joined: int) -> Path:
            groups = (pairs[joined * n : joined * (n + 1)] for n in range(math.floor(len(pairs) / joined)))
            texts = [tuple(map(" ".join, zip(*group, strict=True))) for group in groups]
            path = Path(scratch, str(joined))
            path.write_bytes(pickle.dumps(Tokenized(texts, tokenizer, tokenizer)))
            return path

        job = Job(
            stored(1), replace(SHAPES["reference"], **sizes), core_count(), given.batch_tokens, given.device
        )
        for name in given.shapes if "training" in given.parts else ():
            print(f"Training {name}", flush=True)
            shaped = replace(job, shape=replace(SHAPES[name], **sizes))
            training(shaped, given)
        if "growth" in given.parts and given.device == "cpu":
            print("The time for a token of the reference shape, with", flush=True)
            growth(job, stored(10), given.rounds, given.seconds)


if __name__ == "__main__":
    main(parser().parse_args())
