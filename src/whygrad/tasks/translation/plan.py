"""This module defines the plan of a translator's run: its hyperparameters, as defaults.py chose them.

*Synthetic* pairs are those that the model makes itself during the run, by back-translation or for *rehearsal*: training
on its own translations from before fine-tuning, so that it does not forget.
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
    batch_tokens: Count  # the number of the corpus's target tokens in each step
    smoothing: Share  # label smoothing
    checked_pairs: Count  # the most validation pairs that are translated each time
    # For early stopping: the number of validations in a row with no gain that ends the run.
    patience: Count | None
    float32: bool = False  # whether to train exactly, with no mixed precision
    sampling: Share = 0.0  # for subword sampling: the share of merged pieces that each epoch splits
    splits_targets: bool = True  # whether the targets are sampled too, and not only the sources
    joining: Share = 0.0  # the chance that a pair is joined to the next
    # The number of synthetic target tokens in each step, on top of `batch_tokens`. "Made" is the stored word for that.
    made_tokens: CountFromZero = 0
    # Whether some of the synthetic pairs are for rehearsal.
    rehearses: bool = False
    # The number of random tokens that sampled softmax draws for each step, or 0 for the full softmax.
    negatives: CountFromZero = 0

    @property
    def step_tokens(self) -> int:
        """The number of target tokens in a step, real and synthetic."""
        return self.batch_tokens + self.made_tokens
