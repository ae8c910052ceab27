"""This module defines the plan of a language model's run: its hyperparameters, as defaults.py chose them."""

from dataclasses import dataclass

from whygrad.settings import Count
from whygrad.tasks.sequence.plan import Plan
from whygrad.training.recipe import Budget, Recipe


@dataclass(frozen=True)
class LanguagePlan(Plan):
    """The fields' names are the keys of "plan" in model.json. `Plan` explains those that have no comment."""

    recipe: Recipe
    budget: Budget
    batch_tokens: Count
    window: Count  # the tokens that are read at once, which is the context length in training
    validations: Count  # in the whole run
    checked_tokens: Count  # how many of the validation text's are scored each time
    patience: Count | None
    float32: bool = False
