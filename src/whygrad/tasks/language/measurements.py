"""This module measures a trained language model on its text, as evidence for the diagnoses of `whygrad doctor`.

Each loss is taken on an evenly spread sample, and only when it is first wanted. The *baselines* are the losses of a
unigram and a bigram model. The base class reads the stored record of the run: `_training`, and its hyperparameters,
`_plan`.
"""

from functools import cached_property

import numpy as np

from whygrad.messages import Message, in_context
from whygrad.models.windows import WindowBatch
from whygrad.tasks.language.baselines import CountingLosses, counting_losses
from whygrad.tasks.language.batches import sample_evenly
from whygrad.tasks.language.defaults import LARGE_MODEL_PARAMETERS, default_rate
from whygrad.tasks.language.model import LanguageModel
from whygrad.tasks.language.settings import LanguageSettings
from whygrad.tasks.language.texts import MAX_HELD_OUT_CHARACTERS, TextDataset, TextSources
from whygrad.tasks.sequence.doctor.measurements import RunMeasurements
from whygrad.tasks.sequence.logits import compute_logits

LARGE_MODEL_SAMPLE_TOKENS = 1000
BASELINE_MARGIN = 0.98  # A model must get its loss under this share of the best baseline's.
GOOD_ENOUGH_LOSS = 0.1  # A loss under this passes whatever the baselines score.
LEAK_TEST_TOKENS = 8


class TextMeasurements(RunMeasurements):
    """What is known of one run of a language model."""

    settings: LanguageSettings

    def __init__(self, model: LanguageModel, sources: TextSources, dataset: TextDataset) -> None:
        super().__init__(model.description, model.device)
        self.model = model
        self.sources = sources
        self.dataset = dataset
        self.settings = LanguageSettings(**self._training["settings"])
        self.is_transformer = bool(model.network.transformer_layers)  # or else it is a user's own model
        self.window: int = self._plan["window"]  # the tokens that it read at once in training

        self.training_ids = model.vocabulary.encode_long(dataset.training)
        validation_ids = model.vocabulary.encode_long(dataset.validation)
        is_large = model.model.parameters.size > LARGE_MODEL_PARAMETERS
        # A large model is slow, so its sample is short. Any other's has room for the whole of a held-out text.
        sample_tokens = LARGE_MODEL_SAMPLE_TOKENS if is_large else 2 * MAX_HELD_OUT_CHARACTERS
        self.training_sample = sample_evenly(self.training_ids, sample_tokens, self.window)
        self.validation_sample = sample_evenly(validation_ids, sample_tokens, self.window)

    @property
    def best_step(self) -> int:
        """The step with the lowest validation loss, whose model is the one that was saved."""
        return self._training["best_step"]

    @property
    def usual_lr(self) -> float:
        """The learning rate that this model would get by default."""
        return default_rate(self.optimizer, self.model.model.shape, bool(self.settings.init_from))

    @cached_property
    def training_loss(self) -> float:
        return self.model.loss(self.training_sample, self.window)

    @cached_property
    def validation_loss(self) -> float:
        return self.model.loss(self.validation_sample, self.window)

    @cached_property
    def baselines(self) -> CountingLosses:
        return counting_losses(self.training_ids, self.validation_sample, len(self.model.vocabulary))

    @property
    def misses_baseline(self) -> bool:
        """Whether the validation loss fails to be clearly lower than that of the better baseline."""
        if self.diverged:
            return True
        needed = max(BASELINE_MARGIN * min(self.baselines), GOOD_ENOUGH_LOSS)
        return not self.validation_loss < needed  # A loss of NaN misses it too.

    @property
    def token_noun(self) -> Message:
        """What a report calls one of this model's tokens."""
        if self.model.vocabulary.kind == "character":
            return in_context("unit of text", "letter")
        return in_context("unit of text", "token")

    def describe_scores(self) -> Message:
        return Message(
            "a loss of {training:.2f} on its training text and {validation:.2f} on the validation text",
            training=self.training_loss,
            validation=self.validation_loss,
        )


def measure_future_leak(model: LanguageModel) -> float:
    """Return how far the first tokens' logits move when only later tokens change. In a causal model, it is 0."""
    vocabulary_size = len(model.vocabulary)
    length = min(LEAK_TEST_TOKENS, model.model.shape.context)
    prefix_length = length // 2
    # These are two random texts, which are given the same first half.
    first, second = np.random.default_rng(0).integers(vocabulary_size, size=(2, length))
    second[:prefix_length] = first[:prefix_length]
    second[-1] = (first[-1] + 1) % vocabulary_size  # so that the two surely differ

    def early_logits(ids: np.ndarray) -> np.ndarray:
        batch = WindowBatch.of([[*ids, 0]])  # The extra token is only a target, and is not read.
        return compute_logits(model.model, model.device.ops, batch)[:prefix_length]

    return float(np.abs(early_logits(first) - early_logits(second)).max())
