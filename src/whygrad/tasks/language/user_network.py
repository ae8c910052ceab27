"""This module makes a language model of a class that a user wrote, which `--model-class` names.

The class is made with `(parameters, vocabulary)` and called with `(ids, sentences, run)`. It returns a row of scores
for each token, and a backward function. `UserLanguageModel` adds the loss, and `UserNetwork` scores and generates.
docs/own-code.md describes it for users, and examples/gru.py is such a class.

The ids of several *windows* (stretches of text) lie end to end, and a `Sentences` says where each begins. `run` carries
the operations and the gradient buffer of one pass. A *trace* is the record of that pass which `whygrad explain` shows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import TypeAdapter

from whygrad.backends import open_device, require_cpu
from whygrad.backends.devices import Device
from whygrad.backends.user_ops import UserOps
from whygrad.core.arrays import Array, Backward
from whygrad.core.parameters import Parameters
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.errors import InputError
from whygrad.messages import Message, Option
from whygrad.models.captions import caption_next_token_scores
from whygrad.models.gpt import TEXT_AXIS, VOCABULARY_AXIS
from whygrad.models.user_class import as_logits, build_user_class, check_scores
from whygrad.models.windows import WindowBatch
from whygrad.settings import Count
from whygrad.tasks.language.network import LanguageNetwork, TokenChooser
from whygrad.tasks.language.presets import default_window
from whygrad.tasks.language.settings import LanguageSettings

# These settings shape our own GPT, and would do nothing to a user's class.
GPT_SETTINGS = ("width", "ffn", "layers", "heads", "kv_heads", "positions", "gated", "activation", "norm")
# A recurrent model loops over positions in Python, so it is faster the more windows it gets at once. So one forward
# pass takes as many tokens as these two limits allow. Its logits number tokens × vocabulary.
MAX_TOKENS_PER_PASS = 8192
MAX_LOGITS_PER_PASS = 2**23


@dataclass(frozen=True)
class UserShape:
    """All that is stored of a user's model besides its weights. Its sizes are in its code."""

    model_class: str
    vocabulary: Count
    context: Count
    # The default learning rate depends on the width. The real one is not known, so our default model's stands in.
    width: ClassVar[int] = 128


class UserLanguageModel:
    """A user's class, with the cross-entropy loss after it."""

    def __init__(self, shape: UserShape, model_class: type) -> None:
        self.shape = shape
        self.parameters = Parameters()
        # This adds the captions that `whygrad explain` shows for the logits and the loss.
        caption_next_token_scores(self.parameters)
        self.body = build_user_class(
            model_class,
            self.parameters,
            sizes={"vocabulary": shape.vocabulary},
            call_arguments="ids, sentences, run",
        )

    def logits(self, ids: Array, windows: Sentences, run: Run) -> tuple[Array, Backward]:
        """Return the scores for the token after each of the packed ids, as [tokens, vocabulary]."""
        result = self.body(ids, windows, run)
        expected_shape = (len(ids), self.shape.vocabulary)
        scores, scores_backward = check_scores(self.body, result, expected_shape, input_name="ids")
        # `ops.at` gives the next operation's output its name, and the names of its axes, in a trace.
        logits, logits_backward = run.ops.at("logits", (TEXT_AXIS, VOCABULARY_AXIS)).apply(as_logits, scores)
        return logits, lambda dlogits: scores_backward(logits_backward(dlogits))

    def loss(self, batch: WindowBatch, run: Run) -> tuple[Array, Backward]:
        """Return the mean cross-entropy of the tokens that come next."""
        logits, logits_backward = self.logits(batch.input_ids, batch.windows, run)
        smoothing = 0.0  # no label smoothing
        losses, losses_backward = run.ops.at("losses").cross_entropy(logits, batch.target_ids, smoothing)
        loss, mean_backward = run.ops.at("loss").mean(losses, run.total)

        def backward(dloss: float) -> None:
            logits_backward(losses_backward(mean_backward(dloss)))

        return loss, backward


class UserNetwork(LanguageNetwork):
    """This makes, runs and describes a `UserLanguageModel`, through the interface that our own GPT has too."""

    model: UserLanguageModel

    @staticmethod
    def choose_shape(
        settings: LanguageSettings, user_ops: UserOps, vocabulary_size: int, text_tokens: int, laptops: float
    ) -> UserShape:
        for name in GPT_SETTINGS:
            if name in settings.given():
                raise InputError(
                    Message(
                        "{option} shapes our own model. With {--model-class}, set the sizes in your class.",
                        option=Option.named(name),
                    )
                )
        assert settings.model_class
        user_ops.model_class(settings.model_class)  # This refuses a name that the user's file lacks.
        context = settings.context or default_window(settings, text_tokens)
        return UserShape(settings.model_class, vocabulary_size, context)

    @staticmethod
    def read_shape(architecture: dict[str, Any], user_ops: UserOps) -> UserShape:
        return TypeAdapter(UserShape).validate_python(architecture)

    @staticmethod
    def build(shape: UserShape, user_ops: UserOps) -> UserLanguageModel:
        return UserLanguageModel(shape, user_ops.model_class(shape.model_class))

    @staticmethod
    def build_another(model: UserLanguageModel) -> UserLanguageModel:
        return UserLanguageModel(model.shape, type(model.body))

    @staticmethod
    def choose_device(device: Device) -> Device:
        """Use the plain NumPy operations, since compiled kernels may not accept the arrays that a user's code makes."""
        require_cpu(device.name, work="user model")
        return open_device("reference", ops=device.user_ops)

    @staticmethod
    def list_needs(shape: UserShape) -> list[str]:
        """Name the user's class, without which the saved model cannot be opened."""
        return [shape.model_class]

    @staticmethod
    def list_settings(shape: UserShape) -> dict[str, Any]:
        return {"model_class": shape.model_class}

    @property
    def tokens_per_pass(self) -> int:
        return min(MAX_TOKENS_PER_PASS, MAX_LOGITS_PER_PASS // self.model.shape.vocabulary)

    def compute_logits(self, ids: Sequence[int], last_only: bool = False) -> np.ndarray:
        window = Sentences.packed([len(ids)])
        logits, _ = self.model.logits(np.array(ids), window, Run(self.device.ops))
        if last_only:
            logits = logits[-1:]
        # This is a copy, as the user's scores may be a view of their weights.
        return np.array(logits)

    def score_targets(self, batch: WindowBatch) -> np.ndarray:
        """Return the log-probability of each of the batch's targets."""
        ops = self.device.ops
        logits, _ = self.model.logits(batch.input_ids, batch.windows, Run(ops))
        smoothing = 0.0  # no label smoothing
        losses, _ = ops.cross_entropy(logits, batch.target_ids, smoothing)
        return -losses

    def generate_ids(
        self, prompt: Sequence[int], count: int, choose: TokenChooser, threads: int
    ) -> Iterator[int]:
        """Yield `count` new tokens. A user's model has no KV cache, so it reads the whole context again for each."""
        text = list(prompt)
        for _ in range(count):
            (logits,) = self.compute_logits(text[-self.model.shape.context :], last_only=True)
            token = choose(logits)
            text.append(token)
            yield token

    def describe_briefly(self) -> Message:
        return Message("your own {name}", name=self.model.shape.model_class)

    def describe(self) -> Message:
        shape = self.model.shape
        return Message(
            "Your own {name}. It knows {vocabulary:,} different tokens, and reads up to {context:,} at once.",
            name=shape.model_class,
            vocabulary=shape.vocabulary,
            context=shape.context,
        )
