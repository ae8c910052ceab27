"""This module holds the base class for reading a translator from Hugging Face into whygrad's own `Transformer`.

Each *family*, such as Marian or T5, has a subclass. A *table* is a weight with a row for each token: an embedding or
the output layer. A `Tie` names a setting of the `Architecture` under which one table serves as another (weight tying).
"""

from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from whygrad.errors import InputError
from whygrad.layers.architecture import Architecture
from whygrad.messages import LIST_COMMA, Message, join
from whygrad.models.transformer import Transformer
from whygrad.pretrained.reader import Reader, Tie, Weights
from whygrad.pretrained.traits import Traits
from whygrad.text.published_tokenizers import PublishedSubwords


class TokenizerPair(NamedTuple):
    """A translator's two tokenizers, with the code of each one's language if it has just one."""

    source: PublishedSubwords
    target: PublishedSubwords
    source_language: str | None
    target_language: str | None


class TranslatorReader(Reader[Architecture, Transformer, TokenizerPair]):
    """A family of translators sets these four attributes, and writes the methods that `Reader` leaves abstract."""

    title: ClassVar[Message]  # what an error about damaged files calls the model, such as "T5 model"
    traits: ClassVar[Traits]  # how the family is fine-tuned, prompted and exported
    tokenizer_class: ClassVar[type[PublishedSubwords]]  # opens the tokenizers saved with a fine-tuned copy
    table_names: ClassVar[Sequence[str]]  # the tables' names in the published file

    ties = (
        Tie("shared_embedding", table="source.table", tied_to="target.table"),
        Tie("tied_output", table="output.weight", tied_to="target.table"),
    )

    def build_network(self, shape: Architecture) -> Transformer:
        return Transformer(shape)

    def is_table(self, name: str) -> bool:
        return name in self.table_names

    def refuse_activation(self, activation: str, known: Iterable[str]) -> InputError:
        """Make the error for a model whose activation function is none of the `known` ones."""
        return InputError(
            Message(
                "{name} uses {activation}; we have {known}.",
                name=self.files.name,
                activation=activation,
                known=join(known, LIST_COMMA),
            )
        )


def first_present(tables: Weights, *names: str) -> np.ndarray:
    """Return the first of these tables that the file holds. If it holds none, raise KeyError with the first name."""
    for name in names:
        if name in tables:
            return tables[name]
    raise KeyError(names[0])
