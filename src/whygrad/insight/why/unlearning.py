"""Unteaching an error, and measuring what that did."""

import copy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from whygrad.data.rows import as_sheet
from whygrad.errors import InputError
from whygrad.files.writing import replacing
from whygrad.insight.why.case import Case, Examples, Outcome
from whygrad.training.data_parallel import Team
from whygrad.training.recipe import Budget, Recipe
from whygrad.training.step import Trainer
from whygrad.training.threads import core_count

LIST = "dropped.csv"
STEPS, MOST_STEPS = 40, 120
ALLIES = 8  # in each batch


class Fix(NamedTuple):
    folder: Path
    dropped: list[dict[str, Any]]
    is_corrected: bool  # whether the right answer was trained on
    steps: int
    before: Outcome
    after: Outcome


def fixed(case: Case, examples: Examples, dropped: np.ndarray, allies: np.ndarray, folder: Path) -> Fix:
    """Leaving examples out takes nothing back by itself. So those that teach against the error are seen in every
    batch, among others at random, which keep the rest of the model where it was."""
    is_corrected = case.choice.wanted is not None
    if not (is_corrected or (len(dropped) and len(allies))):
        reason = (
            "It is the right answer already"
            if case.target
            else "Nothing in the data speaks against this answer"
        )
        raise InputError(f"{reason}, so --fix has nothing to learn from. Give another answer with --target.")
    kept, draw = np.setdiff1d(np.arange(examples.count), dropped), np.random.default_rng(0)
    model, before = copy.deepcopy(case.model), examples.outcome(case.model, dropped)
    recipe = Recipe("adam", examples.rate, warmup=0.1, cooldown=0.6, clip=1.0, betas=(0.9, 0.98))

    def some(places: np.ndarray, count: int) -> np.ndarray:
        return draw.choice(places, min(count, len(places)), replace=False)

    steps = 0
    while steps < MOST_STEPS:
        chosen = (np.concatenate([some(kept, examples.replayed), some(allies, ALLIES)]) for _ in range(STEPS))
        batches = (examples.batch(places, int(is_corrected)) for places in chosen)
        for _ in Trainer(model, recipe, case.ops, Team(core_count())).train(batches, Budget(STEPS)):
            pass
        steps, after = steps + STEPS, examples.outcome(model, dropped)
        if after.is_mended and sum(after.others) <= len(after.others) / 10:
            break
    rows = [examples.described(place) for place in dropped.tolist()]
    examples.save(model, folder)
    with replacing(folder / LIST, examples.files) as stream:
        stream.write(as_sheet([[*examples.described(0)], *([*row.values()] for row in rows)]))
    return Fix(folder, rows, is_corrected, steps, before, after)
