"""This module keeps a language model in a model folder. It adds the vocabulary to what `ModelStore` does."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from whygrad.backends.user_ops import UNRESERVED_NAMES, UserOps, check_can_replace, check_stored_operations
from whygrad.core.arrays import Array
from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.models.gpt import GPT, GPTShape
from whygrad.ops.norm import EPSILON
from whygrad.tasks.language import schema, vocabulary
from whygrad.tasks.language.schema import GPTShapeSchema as Sizes  # noqa: F401  # BRIDGE
from whygrad.tasks.language.vocabulary import Vocabulary
from whygrad.tasks.sequence.store import ModelStore, PackedParts

KIND = "language"


class TextModel(NamedTuple):
    """This is a language model's bundle: all that a `LanguageModel` is made from."""

    model: GPT
    vocabulary: Vocabulary
    description: dict[str, Any]  # how it was trained, and under "needs", with which operations of a user's

    def with_weights(self, flat: Array) -> "TextModel":
        """Return the same bundle with a model of its own, which is bound to these weights."""
        model = type(self.model)(self.model.shape)
        model.parameters.bind(flat)
        return self._replace(model=model)


class LanguageModelStore(ModelStore[TextModel]):
    """This stores a language model, with its vocabulary in a file of its own."""

    kind = KIND

    def pack_parts(self, bundle: TextModel) -> PackedParts:
        tokenizer = bundle.vocabulary
        entry = {"kind": tokenizer.kind, "file": tokenizer.file}
        return PackedParts({"tokenizer": entry}, {tokenizer.file: tokenizer.to_bytes()})

    def check_description(self, description: dict[str, Any]) -> None:
        schema.check_description(description)

    def build_model(self, architecture: dict[str, Any], user_ops: UserOps) -> GPT:
        try:
            shape = TypeAdapter(GPTShape).validate_python(architecture)
            model = GPT(shape)
        except InputError as error:  # Its advice about flags would not help with a stored model.
            raise ValueError(Message("its shape cannot be", zh="模型的结构不合法")) from error
        check_stored_operations([shape.activation, shape.norm_operation], user_ops)
        return model

    def unpack_parts(self, model: GPT, description: dict[str, Any], files: Mapping[str, bytes]) -> TextModel:
        entry = description.pop("tokenizer")
        tokenizer = vocabulary.from_bytes(entry["kind"], files[entry["file"]])
        if len(tokenizer) != model.shape.vocabulary:
            raise ValueError(Message("its tokenizer does not fit its weights", zh="分词器与权重不匹配"))
        return TextModel(model, tokenizer, description)


STORE = LanguageModelStore()
pack = STORE.pack
unpack = STORE.unpack
save = STORE.save
load = STORE.load


def check_user_ops(shape: GPTShape, user_ops: UserOps) -> None:
    """Refuse a user's function that is named like an operation which this GPT calls, but takes other arguments."""
    for name, operation in user_ops.operations.items():
        if name == shape.norm_operation:
            if shape.norm_epsilon != EPSILON:  # The norm is then given its epsilon as one more argument.
                check_can_replace(name, operation, optional=1)
        elif name in UNRESERVED_NAMES:
            check_can_replace(name, operation)


check_own = check_user_ops  # BRIDGE
