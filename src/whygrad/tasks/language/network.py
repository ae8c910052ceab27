"""This module defines the interface through which a language model is used, whether it is our GPT or a user's class.

The static methods make and describe a model, from its *shape*: the sizes of its architecture. An instance runs one
model on a device. `user_ops` holds the operations and classes that the user wrote. `networks.py` lists the subclasses.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from whygrad.backends.devices import Device
from whygrad.backends.user_ops import UserOps
from whygrad.messages import Message
from whygrad.models.gpt import GPTLayer
from whygrad.models.windows import WindowBatch
from whygrad.tasks.language.settings import LanguageSettings
from whygrad.tasks.sequence.store import SequenceModel

TokenChooser = Callable[[np.ndarray], int]  # picks the next token from its logits


class LanguageShape(Protocol):
    """The sizes that every language model has. A shape is a dataclass, which model.json holds as "architecture"."""

    @property
    def vocabulary(self) -> int:
        """How many different tokens there are."""

    @property
    def context(self) -> int:
        """The most tokens that the model reads at once."""

    @property
    def width(self) -> int:
        """The length of a token's vector. The default learning rate depends on it."""


class LanguageNetwork(ABC):
    """One kind of model that predicts the next token. It runs on the device, and returns NumPy arrays."""

    def __init__(self, model: Any, device: Device) -> None:
        self.model = model
        self.device = device

    @staticmethod
    @abstractmethod
    def choose_shape(
        settings: LanguageSettings, user_ops: UserOps, vocabulary_size: int, text_tokens: int, laptops: float
    ) -> LanguageShape:
        """Choose the sizes that the settings leave open. `laptops` is the machine's speed relative to a laptop."""

    @staticmethod
    @abstractmethod
    def read_shape(architecture: dict[str, Any], user_ops: UserOps) -> LanguageShape:
        """Check a stored shape, and return it."""

    @staticmethod
    @abstractmethod
    def build(shape: Any, user_ops: UserOps) -> SequenceModel:
        """Make a model of this shape, which has no weights yet."""

    @staticmethod
    @abstractmethod
    def build_another(model: Any) -> SequenceModel:
        """Make a model like this one, which has no weights yet."""

    @staticmethod
    def choose_device(device: Device) -> Device:
        """Return the device on which such a model runs, when the user asks for `device`."""
        return device

    @staticmethod
    def shrink(shape: Any) -> LanguageShape:
        """Return the shape of a miniature that calls the same kernels, and so can be run to compile them."""
        return shape

    @staticmethod
    def list_needs(shape: Any) -> list[str]:
        """Name the user's classes without which such a model cannot be opened."""
        return []

    @staticmethod
    @abstractmethod
    def list_settings(shape: Any) -> dict[str, Any]:
        """Return the settings that would give this shape, by their names."""

    @property
    @abstractmethod
    def tokens_per_pass(self) -> int:
        """How many tokens one thread should take through the model at once, unless one sequence has more."""

    @property
    def transformer_layers(self) -> Sequence[GPTLayer]:
        """The Transformer layers, whose attention `whygrad explain` and `whygrad why` show. Other models have none."""
        return ()

    def check_user_ops(self) -> None:  # noqa: B027 (it is optional)
        """Refuse any operation of the user's whose signature does not fit the way that this model calls it."""

    @abstractmethod
    def compute_logits(self, ids: Sequence[int], last_only: bool = False) -> np.ndarray:
        """Return the logits after each token of one text, or after its last alone, as [tokens, vocabulary]."""

    @abstractmethod
    def score_targets(self, batch: WindowBatch) -> np.ndarray:
        """Return the log-probability of each of the batch's targets."""

    @abstractmethod
    def generate_ids(
        self, prompt: Sequence[int], count: int, choose: TokenChooser, threads: int
    ) -> Iterator[int]:
        """Yield the `count` tokens that follow the prompt."""

    @abstractmethod
    def describe_briefly(self) -> Message:
        """Give the model's main figures in a few words, for the notice before a run."""

    @abstractmethod
    def describe(self) -> Message:
        """Say in a sentence or two what kind of network this is."""
