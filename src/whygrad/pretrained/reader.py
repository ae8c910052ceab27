"""This module defines `Reader`: all that the loader asks of a family of published models.

A *family* is an architecture on the Hugging Face hub, such as GPT-2 or T5. A *shape* is the dataclass of sizes and
options that whygrad builds a network from. A family's reader says which shape a model's config.json describes, how to
read the model's tokenizer, and what each of its weights is called in our network. Checking the weights and copying them
into the network is left to `weights.py`, for every family.

A *table* is a weight with a row for each token: an embedding or the output layer. Tables are treated apart from
the layers' weights, because they can be *tied*: one array may serve as several, and be saved once or many times.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from whygrad.core.run import Model
from whygrad.messages import Message
from whygrad.pretrained.files import PublishedFiles

Weights = dict[str, np.ndarray]  # arrays by their names
ShapeType = TypeVar("ShapeType")
NetworkType = TypeVar("NetworkType", bound=Model)
TokenizersType = TypeVar("TokenizersType")


class Tie(NamedTuple):
    """A setting of our shape that, when it is true, makes one table serve as another."""

    setting: str  # such as "tied_output"
    table: str  # our name for the table that the network then lacks
    tied_to: str  # our name for the table that takes its place


class Reader(ABC, Generic[ShapeType, NetworkType, TokenizersType]):
    """One published model, as its family understands it. `config` is the content of its config.json.

    A method raises `InputError` for what we do not implement. Any `ValueError` or `KeyError` is reported to the
    user as a damaged model.
    """

    ties: ClassVar[Sequence[Tie]]
    unused_weights: ClassVar[Sequence[str]] = ()  # weights in some files that the model never reads

    def __init__(self, files: PublishedFiles, config: dict[str, Any]) -> None:
        self.files = files
        self.config = config

    @abstractmethod
    def read_shape(self) -> ShapeType:
        """Turn config.json into one of our shapes."""

    @abstractmethod
    def build_network(self, shape: ShapeType) -> NetworkType:
        """Make a network of that shape, with no weights yet."""

    @abstractmethod
    def read_tokenizers(self, shape: ShapeType) -> TokenizersType:
        """Read the files that say how text becomes tokens."""

    @abstractmethod
    def convert_weight(self, name: str, array: np.ndarray) -> Weights:
        """Give one of the layers' weights our name and our layout. For an unknown name, return {} or raise.

        One published weight may become several of ours.
        """

    @abstractmethod
    def is_table(self, name: str) -> bool:
        """Tell whether the published weight of this name goes to `choose_tables`, and not to `convert_weight`."""

    @abstractmethod
    def choose_tables(self, published: Weights, shape: ShapeType) -> Weights:
        """From the tables that the file holds, choose the array for each of ours, whether it is tied or not."""

    def scale_table(self, name: str, table: np.ndarray) -> np.ndarray:
        """Rescale a table if the family scales its embeddings differently from us. `name` is our name for it."""
        return table


def unexpected_weight(name: str) -> ValueError:
    """Make the error for a published weight that our network has no parameter for."""
    return ValueError(Message("config.json has no place for {name}", name=name))
