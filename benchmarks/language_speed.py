"""A language model's speed: training against PyTorch, and writing against transformers and the memory's bandwidth.

python benchmarks/language_speed.py train default
python benchmarks/language_speed.py train gpt2 --seconds 6
python benchmarks/language_speed.py write openai-community/gpt2
"""

import argparse
import statistics
from collections.abc import Iterator
from functools import partial

import numpy as np
from sides import products, vendor_check_lifted, ways_to_run_pytorch
from speed import Contestants, race, ratio

from whygrad.backends.user_ops import UserOps
from whygrad.models.gpt import GPT, Shape
from whygrad.tasks.language.defaults import choose_shape
from whygrad.tasks.language.model import ROWS, LanguageModel
from whygrad.tasks.language.settings import Settings
from whygrad.training.threads import core_count, threads

# The shape, the window, the tokens in a batch, and the dropout.
JOBS = {
    "default": (choose_shape(Settings(preset="llama"), UserOps(), 69, 10**6), 256, 4096, 0.1),
    "gpt2": (Shape(50257, 1024, 768, 3072, 12, 12), 256, 1024, 0.0),
}
PROMPT, WRITTEN = "Once upon a time, in a small village by the sea,", 40


def train(
    shape: Shape, window: int, tokens: int, dropout: float, float32: bool = False, optimizer: str = "adam"
) -> Iterator[int]:
    from whygrad.backends import open_device
    from whygrad.tasks.language.batches import windows
    from whygrad.training.data_parallel import Team
    from whygrad.training.recipe import Budget, Recipe
    from whygrad.training.step import Trainer

    model, ids = GPT(shape), np.random.default_rng(0).integers(shape.vocabulary, size=10**6)
    model.parameters.initialise(0)
    recipe = Recipe(optimizer, 1e-4, weight_decay=0.1, clip=1.0, dropout=dropout, betas=(0.9, 0.98))
    trainer = Trainer(model, recipe, open_device().training_ops(float32), Team(core_count(), None, ROWS))
    for step in trainer.train(windows(ids, window, tokens, 0), Budget()):
        yield step.size


def train_theirs(*job: object, **how: bool) -> Iterator[int]:
    from language_peer import contestant
    from torch_steps import steps

    return steps(partial(contestant, *job), core_count(), **how)


def write(name: str) -> Iterator[int]:
    model = LanguageModel.load(name)
    model.vocabulary.stops = ()
    while True:
        model.generate(PROMPT, WRITTEN, temperature=0)
        yield WRITTEN


def write_theirs(name: str) -> Iterator[int]:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model, cutter = (
        AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32),
        AutoTokenizer.from_pretrained(name),
    )
    how = {"max_new_tokens": WRITTEN, "min_new_tokens": WRITTEN, "do_sample": False, "pad_token_id": 0}
    while True:
        with torch.inference_mode():
            cutter.decode(model.generate(**cutter(PROMPT, return_tensors="pt"), **how)[0])
        yield WRITTEN


def read_weights(name: str) -> Iterator[int]:
    """Every token needs every weight once. This only reads them, as one matrix, with a part on each core."""
    flat = LanguageModel.load(name).model.parameters.flat
    parts = np.array_split(flat[: len(flat) // 1024 * 1024].reshape(-1, 1024), core_count())
    with threads(core_count()) as each:
        while True:
            each(lambda part: part @ part[0], parts)
            yield 1


def trainers(job: str, only: list[str]) -> Contestants:
    sides: Contestants = {
        "whygrad": partial(train, *JOBS[job]),
        "whygrad float32": partial(train, *JOBS[job], True),
        "whygrad Muon": partial(train, *JOBS[job], optimizer="muon"),
    }
    sides |= {
        name: partial(train_theirs, *JOBS[job], **how) for name, how in ways_to_run_pytorch(True).items()
    }
    return {name: side for name, side in sides.items() if not only or name in ("whygrad", *only)}


def writers(name: str) -> Contestants:
    sides = {"whygrad": write, "transformers": write_theirs, "bandwidth": read_weights}
    return {label: partial(side, name) for label, side in sides.items()}


def report(sides: Contestants, rounds: int, seconds: float) -> None:
    speeds, memory = race(sides, rounds, seconds)
    for name, figures in speeds.items():
        speed = f"{statistics.median(figures):>10,.1f} tokens/s{memory[name] / 1e6:>8,.0f} MB"
        print(f"{name:<32}{speed}   whygrad against it: {ratio(speeds['whygrad'], figures)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["train", "write"])
    parser.add_argument("subject", help=f"to train: {' or '.join(JOBS)}; to write: a model's name")
    parser.add_argument(
        "--only", nargs="*", default=[], help="the other sides, such as torch+bfloat16+compiled"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2)
    given = parser.parse_args()
    chosen = trainers(given.subject, given.only) if given.work == "train" else writers(given.subject)
    with vendor_check_lifted():
        if given.work == "train":
            rates, _ = race({name: partial(products, name) for name in ("numpy", "torch")}, 3, 0.2)
            print(f"PyTorch's float32 product against NumPy's: {ratio(rates['torch'], rates['numpy'])}")
        report(chosen, given.rounds, given.seconds)
