"""This module saves and loads a language model's folder.

`ModelStore` writes the weights, and the description in model.json. This module adds the vocabulary.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from whygrad.backends.user_ops import UserOps
from whygrad.core.arrays import Array
from whygrad.messages import Message
from whygrad.models.user_class import check_class_is_unchanged
from whygrad.tasks.language import schema, vocabulary
from whygrad.tasks.language.networks import network_class_for, network_class_of
from whygrad.tasks.language.vocabulary import Vocabulary
from whygrad.tasks.sequence.store import ModelStore, PackedParts, SequenceModel

KIND = "language"


class TextModel(NamedTuple):
    """This bundles all that a `LanguageModel` is made from: the network, its vocabulary and its description."""

    model: SequenceModel
    vocabulary: Vocabulary
    description: dict[str, Any]  # the content of model.json, such as how the model was trained

    def with_weights(self, flat: Array) -> "TextModel":
        """Return a copy whose network uses these weights, which are all its parameters in one flat array."""
        model = network_class_of(self.model).build_another(self.model)
        model.parameters.bind(flat)
        return self._replace(model=model)


class LanguageModelStore(ModelStore[TextModel]):
    """This stores a language model, with its vocabulary in a file of its own."""

    kind = KIND

    def pack_parts(self, bundle: TextModel) -> PackedParts:
        """Return the vocabulary's entry for model.json, and its file's name and content."""
        tokenizer = bundle.vocabulary  # model.json calls the vocabulary "tokenizer".
        entry = {"kind": tokenizer.kind, "file": tokenizer.file}
        return PackedParts({"tokenizer": entry}, {tokenizer.file: tokenizer.to_bytes()})

    def check_description(self, description: dict[str, Any]) -> None:
        schema.check_description(description)

    def build_model(self, architecture: dict[str, Any], user_ops: UserOps) -> SequenceModel:
        network_class = network_class_for(architecture)
        return network_class.build(network_class.read_shape(architecture, user_ops), user_ops)

    def check_weights(self, model: SequenceModel, weights: Mapping[str, Array], path: Path) -> None:
        """Blame a user's class, if the model has one, since it may have been edited after training."""
        for class_name in network_class_of(model).list_needs(model.shape):
            check_class_is_unchanged(model.parameters, class_name, weights, path)

    def unpack_parts(
        self, model: SequenceModel, description: dict[str, Any], files: Mapping[str, bytes]
    ) -> TextModel:
        """Read the vocabulary back from the folder's files, and bundle it with the loaded network."""
        entry = description.pop("tokenizer")
        tokenizer = vocabulary.from_bytes(entry["kind"], files[entry["file"]])
        if len(tokenizer) != model.shape.vocabulary:
            raise ValueError(Message("its tokenizer does not fit its weights"))
        return TextModel(model, tokenizer, description)


STORE = LanguageModelStore()
pack = STORE.pack
unpack = STORE.unpack
save = STORE.save
load = STORE.load
