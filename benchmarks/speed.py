"""This benchmark measures how fast a translator trains, against the same model in PyTorch.

    python benchmarks/speed.py multi30k --from de --to en

Its `training` part races whygrad against every mode of PyTorch, and against the limit that the processor sets. Its
`growth` part measures how the time for a token grows with the sentence length, the vocabulary and the batch. The
contestants take turns, and a ratio is the median over the rounds, with the least and the greatest in brackets.
docs/speed.md has the figures.
"""

import argparse
import os
import pickle
import platform
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import llvmlite.binding as llvm
from race import Contestant, RaceResult, compare_matrix_products, lift_mkl_vendor_check, run_race
from timing import BYTES_PER_MB, format_ratio
from torch_modes import TorchMode, list_torch_modes
from translation_contestants import TrainingJob, train_at_the_limit, train_with_pytorch, train_with_whygrad

from whygrad.data.corpora.corpus import read_corpus
from whygrad.layers.architecture import Architecture
from whygrad.tasks.translation.batches import TokenizedCorpus
from whygrad.tasks.translation.presets import PRESETS
from whygrad.text.tokenizers import Subwords
from whygrad.training.threads import core_count

SHAPES = {
    "reference": Architecture(width=128, ffn=512, heads=4, encoder_layers=3, decoder_layers=3),
    "tiny": PRESETS["tiny"].shape,
    "small": PRESETS["small"].shape,
    "base": PRESETS["base"].shape,
}
PARTS = ("training", "growth")
MAX_PAIRS = 30_000
VOCABULARY_SIZE = 4000
BFLOAT16_FEATURES = ("avx512bf16", "amx-bf16", "bf16")  # as LLVM names them

# These variables hold each library to the instructions of a laptop from 2015.
AVX2_ENVIRONMENT = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    # From its usual cache, torch.compile would reuse AVX-512 code, and crash.
    "TORCHINDUCTOR_CACHE_DIR": f"{tempfile.gettempdir()}/torchinductor-avx2",
    "CT2_FORCE_CPU_ISA": "AVX2",
}


def measure_training(job: TrainingJob, arguments: argparse.Namespace) -> None:
    """Race whygrad and PyTorch on one shape. Print each contestant's speed and memory, and then the ratios."""
    has_bfloat16 = supports_bfloat16(job.device) and not arguments.avx2
    modes = list_torch_modes(has_bfloat16, on_cpu=job.device != "cuda")
    if arguments.only:
        modes = [mode for mode in modes if mode.name in arguments.only]
    if arguments.no_compile:
        modes = [mode for mode in modes if not mode.compiled]

    results = run_race(list_contestants(job, modes, has_bfloat16), arguments.rounds, arguments.seconds)
    for name, result in results.items():
        megabytes = result.peak_bytes / BYTES_PER_MB
        print(f"  {name:<32}{result.median_speed:>10,.0f} tokens/s{megabytes:>8,.0f} MB")
    print_ratios(results, modes)


def supports_bfloat16(device: str) -> bool:
    """Tell whether the device has instructions for bfloat16. Without them it is emulated, and many times slower."""
    if device == "cuda":
        return True
    features = llvm.get_host_cpu_features()
    return any(features.get(name) for name in BFLOAT16_FEATURES)


def list_contestants(job: TrainingJob, modes: list[TorchMode], has_bfloat16: bool) -> dict[str, Contestant]:
    """Return whygrad's variants, the processor's limits and PyTorch's modes, by the names that are printed."""
    contestants: dict[str, Contestant] = {
        "whygrad": partial(train_with_whygrad, job),
        "whygrad, Muon": partial(train_with_whygrad, job, optimizer="muon"),
    }
    if job.device == "cpu":
        contestants["limit"] = partial(train_at_the_limit, job, bfloat16=has_bfloat16)
        contestants["whygrad, float32"] = partial(train_with_whygrad, job, float32=True)
        if has_bfloat16:
            contestants["limit, float32"] = partial(train_at_the_limit, job, bfloat16=False)
    for mode in modes:
        contestants[mode.name] = partial(train_with_pytorch, job, mode)
    return contestants


def print_ratios(results: dict[str, RaceResult], modes: list[TorchMode]) -> None:
    """Print whygrad's speed against PyTorch's fastest mode and against the limit, where those took part."""

    def find_fastest(candidates: list[TorchMode]) -> str | None:
        names = [mode.name for mode in candidates]
        return max(names, key=lambda name: results[name].median_speed, default=None)

    fastest_mode = find_fastest(modes)
    fastest_float32_mode = find_fastest([mode for mode in modes if not mode.bfloat16])
    comparisons = [
        ("whygrad", fastest_mode),
        ("whygrad, float32", fastest_mode),
        ("whygrad, float32", fastest_float32_mode),
        ("whygrad, Muon", "whygrad"),
        ("whygrad", "limit"),
        ("whygrad, float32", "limit, float32"),
    ]
    for name, baseline in comparisons:
        if name in results and baseline in results:
            ratio = format_ratio(results[name].speeds, results[baseline].speeds)
            print(f"  {name} against {baseline}: {ratio}", flush=True)


def measure_growth(job: TrainingJob, long_corpus_path: Path, arguments: argparse.Namespace) -> None:
    """Change one thing about the job at a time, and print the time for a token as a multiple of the job's own."""
    jobs = {
        "as it is": job,
        "ten times the sentence length": replace(job, corpus_path=long_corpus_path),
        "ten times the vocabulary": replace(job, shape=with_vocabulary(job.shape, 10 * VOCABULARY_SIZE)),
        "ten times the batch": replace(job, batch_tokens=10 * job.batch_tokens),
        f"one core instead of {job.threads}": replace(job, threads=1),
    }
    contestants = {name: partial(train_with_whygrad, variant) for name, variant in jobs.items()}
    results = run_race(contestants, arguments.rounds, arguments.seconds)
    for name, result in results.items():
        slowdown = format_ratio(results["as it is"].speeds, result.speeds)
        print(f"  {name:<32}{slowdown}{result.peak_bytes / BYTES_PER_MB:>8,.0f} MB")


def with_vocabulary(shape: Architecture, size: int) -> Architecture:
    return replace(shape, source_vocabulary=size, target_vocabulary=size)


def join_pairs(pairs: list[tuple[str, str]], group_size: int) -> list[tuple[str, str]]:
    """Join each group of consecutive pairs into one long pair. Pairs that do not fill a last group are left out."""
    joined = []
    for start in range(0, len(pairs) - group_size + 1, group_size):
        sources, targets = zip(*pairs[start : start + group_size], strict=True)
        joined.append((" ".join(sources), " ".join(targets)))
    return joined


def save_corpus(pairs: list[tuple[str, str]], tokenizer: Subwords, path: Path) -> Path:
    """Tokenize the pairs once, into a file that every contestant's process reads."""
    path.write_bytes(pickle.dumps(TokenizedCorpus(pairs, tokenizer, tokenizer)))
    return path


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of this benchmark's flags, which `gpu.py` takes too."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="+", help="to train on")
    parser.add_argument("--from", dest="source")
    parser.add_argument("--to", dest="target")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument(
        "--no-compile", action="store_true", help="torch.compile takes minutes for each shape"
    )
    parser.add_argument("--only", nargs="+", metavar="MODE", help="of PyTorch, such as torch+compiled+ranks")
    parser.add_argument("--avx2", action="store_true", help="hold both sides' training to AVX2")
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda", "torch-cpu"))
    parser.add_argument("--batch-tokens", type=int, default=2048)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="of each turn")
    return parser


def main(arguments: argparse.Namespace) -> None:
    """Learn a vocabulary from the corpus, and run the parts that were asked for."""
    pairs = read_corpus(arguments.corpus, source=arguments.source, target=arguments.target).pairs[:MAX_PAIRS]
    tokenizer = Subwords.learn([text for pair in pairs for text in pair], VOCABULARY_SIZE)
    print(f"{platform.system()}, {llvm.get_host_cpu_name()}, {core_count()} cores; on {arguments.device}")

    environment = AVX2_ENVIRONMENT if arguments.avx2 else {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        lift_mkl_vendor_check(),
        patch.dict(os.environ, environment),
    ):
        reference_job = TrainingJob(
            corpus_path=save_corpus(pairs, tokenizer, Path(scratch, "corpus")),
            shape=with_vocabulary(SHAPES["reference"], len(tokenizer)),
            threads=core_count(),
            batch_tokens=arguments.batch_tokens,
            device=arguments.device,
        )
        if "training" in arguments.parts:
            if arguments.device == "cpu":
                compare_matrix_products()
            for name in arguments.shapes:
                print(f"Training {name}", flush=True)
                shape = with_vocabulary(SHAPES[name], len(tokenizer))
                measure_training(replace(reference_job, shape=shape), arguments)
        if "growth" in arguments.parts and arguments.device == "cpu":
            print("The time for a token of the reference shape, with", flush=True)
            long_corpus_path = save_corpus(join_pairs(pairs, 10), tokenizer, Path(scratch, "long corpus"))
            measure_growth(reference_job, long_corpus_path, arguments)


if __name__ == "__main__":
    main(build_parser().parse_args())
