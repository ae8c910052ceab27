"""This benchmark measures how fast a language model trains and generates.

    python benchmarks/language_speed.py train default
    python benchmarks/language_speed.py train gpt2 --seconds 6
    python benchmarks/language_speed.py write openai-community/gpt2

`train` races whygrad against every mode of PyTorch, on random tokens. `write` races greedy generation against
`transformers`, and against the limit that the memory's bandwidth sets. The contestants take turns, each in a process
of its own (see `race.py`), where it imports only the libraries that it needs. docs/language-models.md has the figures.
"""

import argparse
from functools import partial
from typing import NamedTuple

import numpy as np
from race import Contestant, Steps, compare_matrix_products, lift_mkl_vendor_check, run_race
from timing import BYTES_PER_MB, format_ratio
from torch_modes import TorchMode, list_torch_modes

from whygrad.backends.user_ops import UserOps
from whygrad.models.gpt import GPT, GPTShape
from whygrad.tasks.language.gpt_network import TOKENS_PER_PASS
from whygrad.tasks.language.model import LanguageModel
from whygrad.tasks.language.presets import choose_shape
from whygrad.tasks.language.settings import LanguageSettings
from whygrad.training.recipe import Budget, OptimizerName, Recipe
from whygrad.training.threads import core_count, thread_pool

TEXT_TOKENS = 10**6
PROMPT = "Once upon a time, in a small village by the sea,"
NEW_TOKENS = 40
WEIGHT_MATRIX_COLUMNS = 1024


class LanguageJob(NamedTuple):
    """This is what every contestant is to train."""

    shape: GPTShape
    window: int  # tokens
    batch_tokens: int
    dropout: float


# This is the shape that `whygrad train` chooses for a text of a million characters, of 69 kinds.
DEFAULT_SHAPE = choose_shape(
    LanguageSettings(preset="llama"), UserOps(), vocabulary_size=69, text_tokens=TEXT_TOKENS
)
GPT2_SHAPE = GPTShape(vocabulary=50257, context=1024, width=768, ffn=3072, heads=12, layers=12)
JOBS = {
    "default": LanguageJob(DEFAULT_SHAPE, window=256, batch_tokens=4096, dropout=0.1),
    "gpt2": LanguageJob(GPT2_SHAPE, window=256, batch_tokens=1024, dropout=0.0),
}


def train_with_whygrad(job: LanguageJob, optimizer: OptimizerName = "adam", float32: bool = False) -> Steps:
    """Train as `whygrad train` does, with the hyperparameters of `torch_training.py`."""
    from whygrad.backends import open_device
    from whygrad.tasks.language.batches import window_batches
    from whygrad.training.data_parallel import DataParallel
    from whygrad.training.trainer import Trainer

    model = GPT(job.shape)
    model.parameters.initialise(0)
    recipe = Recipe(optimizer, lr=1e-4, weight_decay=0.1, clip=1.0, dropout=job.dropout, betas=(0.9, 0.98))
    parallel = DataParallel(core_count(), max_rows=TOKENS_PER_PASS)
    trainer = Trainer(model, recipe, open_device().training_ops(float32), parallel)
    ids = np.random.default_rng(0).integers(job.shape.vocabulary, size=TEXT_TOKENS)
    batches = window_batches(ids, job.window, job.batch_tokens, seed=0)
    for step in trainer.train(batches, Budget()):
        yield step.size


def train_with_pytorch(job: LanguageJob, mode: TorchMode) -> Steps:
    from torch_gpt import build_baseline
    from torch_training import train_baseline

    build = partial(build_baseline, job.shape, job.window, job.batch_tokens, job.dropout)
    return train_baseline(build, core_count(), mode)


def generate_with_whygrad(model_name: str) -> Steps:
    model = LanguageModel.load(model_name)
    model.vocabulary.stops = ()  # No token ends the text early.
    while True:
        model.generate(PROMPT, NEW_TOKENS, temperature=0)
        yield NEW_TOKENS


def generate_with_transformers(model_name: str) -> Steps:
    """Go from text to text, as whygrad does, in float32."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(model_name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    while True:
        with torch.inference_mode():
            inputs = tokenizer(PROMPT, return_tensors="pt")
            ids = model.generate(
                **inputs,
                max_new_tokens=NEW_TOKENS,
                min_new_tokens=NEW_TOKENS,
                do_sample=False,
                pad_token_id=0,
            )
            tokenizer.decode(ids[0])
        yield NEW_TOKENS


def read_weights(model_name: str) -> Steps:
    """Read every weight once, which is the least that generating one token can cost.

    The weights are taken as one matrix, and each core multiplies its share of the rows by a vector.
    """
    weights = LanguageModel.load(model_name).model.parameters.flat
    rows = len(weights) // WEIGHT_MATRIX_COLUMNS
    matrix = weights[: rows * WEIGHT_MATRIX_COLUMNS].reshape(rows, WEIGHT_MATRIX_COLUMNS)
    shares = np.array_split(matrix, core_count())
    with thread_pool(core_count()) as parallel_map:
        while True:
            parallel_map(lambda share: share @ share[0], shares)
            yield 1


def list_training_contestants(job: LanguageJob, only: list[str]) -> dict[str, Contestant]:
    """Return whygrad, and its rivals: those that `only` names, or all if it is empty."""
    rivals: dict[str, Contestant] = {
        "whygrad float32": partial(train_with_whygrad, job, float32=True),
        "whygrad Muon": partial(train_with_whygrad, job, optimizer="muon"),
    }
    for mode in list_torch_modes(has_bfloat16=True, on_cpu=True):
        rivals[mode.name] = partial(train_with_pytorch, job, mode)
    if only:
        rivals = {name: rival for name, rival in rivals.items() if name in only}
    return {"whygrad": partial(train_with_whygrad, job), **rivals}


def list_generating_contestants(model_name: str) -> dict[str, Contestant]:
    return {
        "whygrad": partial(generate_with_whygrad, model_name),
        "transformers": partial(generate_with_transformers, model_name),
        "bandwidth": partial(read_weights, model_name),
    }


def parse_arguments() -> argparse.Namespace:
    """Read what is to be measured, and for how long."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["train", "write"])
    parser.add_argument("subject", help=f"to train: {' or '.join(JOBS)}; to write: a model's name")
    parser.add_argument("--only", nargs="*", default=[], help="the rivals, such as torch+bfloat16+compiled")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="of each turn")
    return parser.parse_args()


def main() -> None:
    """Run the race, and print each contestant's speed, its memory, and whygrad's speed as a multiple of its own."""
    arguments = parse_arguments()
    with lift_mkl_vendor_check():
        if arguments.work == "train":
            contestants = list_training_contestants(JOBS[arguments.subject], arguments.only)
            compare_matrix_products()
        else:
            contestants = list_generating_contestants(arguments.subject)
        results = run_race(contestants, arguments.rounds, arguments.seconds)

    for name, result in results.items():
        figures = f"{result.median_speed:>10,.1f} tokens/s{result.peak_bytes / BYTES_PER_MB:>8,.0f} MB"
        ratio = format_ratio(results["whygrad"].speeds, result.speeds)
        print(f"{name:<32}{figures}   whygrad against it: {ratio}")


if __name__ == "__main__":
    main()
