"""This module defines the plan of a translator's run: its hyperparameters, as defaults.py chose them.

*Synthetic* pairs are those that the model makes itself during the run, by back-translation or for rehearsal.
"""

from dataclasses import dataclass

from whygrad.settings import Count
from whygrad.tasks.sequence.plan import CountFromZero, Plan
from whygrad.training.recipe import Budget, Recipe, Share


@dataclass(frozen=True)
class TranslationPlan(Plan):
    """The fields' names are the keys of "plan" in model.json."""

    recipe: Recipe  # the optimiser and its hyperparameters
    budget: Budget  # the limits on steps and seconds
    batch_tokens: Count  # target tokens of the corpus, in each step
    smoothing: Share  # label smoothing
    checked_pairs: Count  # how many validation pairs are translated each time
    patience: Count | None  # for early stopping: so many validations in a row with no gain end the run
    float32: bool = False  # whether to turn mixed precision off
    sampling: Share = 0.0  # for subword sampling: the share of merged pieces that each epoch splits
    splits_targets: bool = True  # whether the targets are sampled too, and not only the sources
    joining: Share = 0.0  # the chance that a pair is joined to the next
    # The target tokens of synthetic pairs in each step, on top of `batch_tokens`.
    made_tokens: CountFromZero = 0
    # Whether some synthetic pairs are the model's own translations from before fine-tuning, against forgetting.
    rehearses: bool = False
    # The tokens that sampled softmax draws for each step; with 0, all are scored.
    negatives: CountFromZero = 0

    @property
    def step_tokens(self) -> int:
        return self.batch_tokens + self.made_tokens
