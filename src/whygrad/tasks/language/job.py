"""This module supplies the training loop with what is particular to a language model: its batches and its validation.

`SequenceJob` does the rest. The `bundle` is the model with its vocabulary, the `plan` holds the run's hyperparameters,
and the `context` holds its device and threads. A *window* is a stretch of tokens that the model reads at once.
"""

import math
from collections.abc import Iterator

import numpy as np

from whygrad.messages import Message
from whygrad.models.windows import WindowBatch
from whygrad.tasks.language import storage
from whygrad.tasks.language.batches import sample_evenly, window_batches
from whygrad.tasks.language.defaults import LARGE_MODEL_PARAMETERS
from whygrad.tasks.language.model import LanguageModel
from whygrad.tasks.language.networks import open_network
from whygrad.tasks.language.plan import LanguagePlan
from whygrad.tasks.language.settings import GenerationSettings
from whygrad.tasks.language.storage import TextModel
from whygrad.tasks.sequence.job import SequenceJob
from whygrad.training.context import TrainingContext
from whygrad.training.job import Sample, Validation

PARAMETERS_SAVED_PER_SECOND = 15e6  # This estimate allows for the validation that comes before a save.
# Each validation shows a sample of about one line: a prompt, continued by some characters or some subwords.
SAMPLE_PROMPT_TOKENS = 12
SAMPLE_CHARACTERS = 70
SAMPLE_SUBWORDS = 20


class LanguageJob(SequenceJob[TextModel, LanguagePlan]):
    """This trains a language model on the token ids of a text, and keeps the one with the lowest validation loss."""

    store = storage.STORE
    metric = "loss"

    def __init__(
        self,
        bundle: TextModel,
        plan: LanguagePlan,
        context: TrainingContext,
        training_ids: np.ndarray,
        validation_text: str,
    ) -> None:
        device = context.device
        self.network = open_network(bundle.model, device)
        # `max_rows` is the most tokens that go through the model at once. A larger batch is split.
        if device.threaded:  # A CPU's batch is shared among threads, and this limit is for each of them.
            max_rows = self.network.tokens_per_pass
        else:
            max_rows = device.max_rows_per_pass(bundle.model.shape.width)
        super().__init__(bundle, plan, context, len(bundle.vocabulary), max_rows)
        self.validations = plan.validations  # their number in the whole run
        self.training_ids = training_ids
        validation_ids = bundle.vocabulary.encode_long(validation_text)
        self.validation_ids = sample_evenly(validation_ids, plan.checked_tokens, plan.window)
        if self.parameters.size > LARGE_MODEL_PARAMETERS:
            # A run with a time limit sets this time aside for its last validation and save.
            self.closing_seconds += self.parameters.size / PARAMETERS_SAVED_PER_SECOND

    def batches(self, first_step: int) -> Iterator[WindowBatch]:
        plan = self.plan
        return window_batches(self.training_ids, plan.window, plan.batch_tokens, plan.recipe.seed, first_step)

    def token_ids(self) -> list[np.ndarray]:
        return [self.training_ids]

    def describe_model(self) -> Message:
        return Message(
            "{parameters:,} parameters: {shape}, {vocabulary:,} different tokens, windows of {window:,}.",
            parameters=self.parameters.size,
            shape=self.network.describe_briefly(),
            vocabulary=len(self.bundle.vocabulary),
            window=self.plan.window,
        )

    def validate(self) -> Validation | None:
        """Measure the loss on the validation windows, and generate a sample. Return None if the loss is not finite."""
        # `final_weights` are those that the run would end with now: a running average, if the plan asks for one.
        current = self.bundle.with_weights(self.trainer.final_weights)
        language_model = LanguageModel(
            current.model, current.vocabulary, device=self.context.device, threads=self.context.threads
        )
        loss = language_model.loss(self.validation_ids, self.plan.window)
        if not math.isfinite(loss):
            return None
        summary = Message("validation loss {loss:.3f}", loss=loss)
        return Validation({"loss": loss}, summary, [self._write_sample(language_model)])

    def _write_sample(self, language_model: LanguageModel) -> Sample:
        """Let the model go on from the first tokens of the validation text."""
        vocabulary = language_model.vocabulary
        prompt = self.validation_ids[: min(SAMPLE_PROMPT_TOKENS, self.plan.window)].tolist()
        length = SAMPLE_CHARACTERS if vocabulary.kind == "character" else SAMPLE_SUBWORDS
        continuation = list(language_model.following(prompt, GenerationSettings(max_tokens=length, seed=0)))
        return Sample(_on_one_line(vocabulary.decode(prompt)), _on_one_line(vocabulary.decode(continuation)))


def _on_one_line(text: str) -> str:
    return text.replace("\n", "↵")
