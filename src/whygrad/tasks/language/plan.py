"""This module defines the plan of a language model's run: its hyperparameters, as defaults.py chose them."""

from dataclasses import dataclass

from whygrad.settings import Count
from whygrad.tasks.sequence.plan import Plan
from whygrad.training.recipe import Budget, Recipe


@dataclass(frozen=True)
class LanguagePlan(Plan):
    """These are a run's hyperparameters. The fields' names are the keys of "plan" in model.json."""

    recipe: Recipe  # the optimiser, the learning rate schedule and the regularisation
    budget: Budget  # the limit on the run's steps or seconds
    batch_tokens: Count  # in each step
    window: Count  # the tokens that are read at once, which is the context length in training
    validations: Count  # the number of validations in the whole run
    checked_tokens: Count  # how many tokens of the validation text are scored each time
    patience: Count | None  # Early stopping ends the run after this number of validations with no gain.
    float32: bool = False  # whether to turn mixed precision off
