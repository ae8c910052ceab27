"""This module is `whygrad why --fix`: it fine-tunes a copy of the model until an error is gone, and saves it.

Merely leaving out the examples that taught the error does not undo what the model has learned. So every batch holds
some of the examples that teach against it, and the case with its right answer if that is known. The rest of the batch
is drawn at random from the other examples, and this replay keeps the model from forgetting anything else.

A `Case` is one input with the model's wrong answer, and `Examples` is the training data. The *harmful* examples are
those that taught the error, and the *helpful* ones teach against it. Both are given as indices.
"""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from whygrad.core.run import Batch
from whygrad.data.rows import to_spreadsheet_csv
from whygrad.errors import InputError
from whygrad.files.writing import replacing
from whygrad.insight.render.examples import ExampleRow
from whygrad.insight.why.case import Case, Examples, Outcome
from whygrad.messages import Message
from whygrad.training.data_parallel import DataParallel
from whygrad.training.recipe import Budget, Recipe
from whygrad.training.threads import core_count
from whygrad.training.trainer import Trainer

DROPPED_FILE = "dropped.csv"  # This file in the new model's folder lists the examples that were left out.
STEPS_PER_ROUND = 40  # The model is evaluated after each round.
MAX_STEPS = 120
HELPFUL_PER_BATCH = 8


class Fix(NamedTuple):
    """What unlearning did."""

    folder: Path
    dropped: list[ExampleRow]  # the examples that were left out
    trained_on_correction: bool  # whether the case itself was trained on, with its right answer
    steps: int
    before: Outcome  # how the model did on the case, on similar cases and on held-out data
    after: Outcome


def unlearn(case: Case, examples: Examples, harmful: np.ndarray, helpful: np.ndarray, folder: Path) -> Fix:
    """Fine-tune without the `harmful` examples and with more of the `helpful` ones, and save the result."""
    has_correction = case.choice.wanted is not None  # The user gave a right answer, and it differs.
    # Without a right answer to train on, there must be both examples to drop and examples to learn from.
    if not has_correction and not (len(harmful) and len(helpful)):
        raise InputError(_nothing_to_learn_from(case))

    model = copy.deepcopy(case.model)
    before = examples.evaluate(case.model, harmful)
    # These are the optimiser's settings. The warm-up and the cool-down are fractions of each round.
    recipe = Recipe("adam", lr=examples.learning_rate, warmup=0.1, cooldown=0.6, clip=1.0, betas=(0.9, 0.98))
    kept = np.setdiff1d(np.arange(examples.count), harmful)
    random = np.random.default_rng(0)

    def draw(indices: np.ndarray, count: int) -> np.ndarray:
        return random.choice(indices, min(count, len(indices)), replace=False)

    def round_of_batches() -> Iterator[Batch]:
        for _ in range(STEPS_PER_ROUND):
            indices = np.concatenate([draw(kept, examples.replay_size), draw(helpful, HELPFUL_PER_BATCH)])
            yield examples.make_batch(indices, corrections=int(has_correction))

    steps = 0
    while steps < MAX_STEPS:
        trainer = Trainer(model, recipe, case.ops, DataParallel(core_count()))
        for _ in trainer.train(round_of_batches(), Budget(steps=STEPS_PER_ROUND)):
            pass  # `train` is a generator, and trains only as it is read.
        steps += STEPS_PER_ROUND
        after = examples.evaluate(model, harmful)
        if _is_good_enough(after):
            break

    dropped = [examples.describe(index) for index in harmful.tolist()]
    examples.save(model, folder)
    _write_dropped(examples, dropped, folder / DROPPED_FILE)
    return Fix(folder, dropped, has_correction, steps, before, after)


def _is_good_enough(outcome: Outcome) -> bool:
    """Return whether the error is gone from the case, and from nine in ten of the similar cases."""
    has_error = outcome.similar_has_error  # a flag for each similar case
    return outcome.is_fixed and sum(has_error) <= len(has_error) / 10


def _write_dropped(examples: Examples, dropped: list[ExampleRow], path: Path) -> None:
    """Write the examples that were left out as a CSV file, but never over a file of the training data."""
    header = list(examples.describe(0))  # Every example has the same keys, and `dropped` may be empty.
    rows = [list(example.values()) for example in dropped]
    with replacing(path, inputs=examples.files) as stream:
        stream.write(to_spreadsheet_csv([header, *rows]))


def _nothing_to_learn_from(case: Case) -> Message:
    """Say why there is nothing to fine-tune on. If the user gave a target, it is the model's own answer."""
    if case.target:
        return Message(
            "It is the right answer already, so {--fix} has nothing to learn from. "
            "Give another answer with {--target}."
        )
    return Message(
        "Nothing in the data speaks against this answer, so {--fix} has nothing to learn from. "
        "Give another answer with {--target}."
    )
