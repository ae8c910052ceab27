"""A language model in a model folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, TypeAdapter

from whygrad.backends.user_ops import NEWER, UserOps, check_known, check_replaces
from whygrad.errors import InputError
from whygrad.files import folder
from whygrad.models.gpt import GPT, Shape
from whygrad.ops.norm import EPSILON
from whygrad.tasks.language import vocabulary
from whygrad.tasks.language.vocabulary import Vocabulary
from whygrad.training import schema
from whygrad.training.schema import Checked, Count, Curve, Layers, Paths

KIND = "language"


class TextModel(NamedTuple):
    """All that a `LanguageModel` is made from."""

    model: GPT
    vocabulary: Vocabulary
    description: dict[str, Any]  # how it was trained, and under "needs", with which operations of a user's


class Sizes(Checked):
    """People edit model.json and config.json, so what they hold is checked once, when they are opened."""

    vocabulary: Count
    context: Count
    width: Count
    ffn: Count
    heads: Count
    layers: Layers
    key_heads: Count | None
    head_width: Count | None
    rotary_base: Annotated[float, Field(gt=0)] | None
    norm_parameters: Literal[0, 1, 2]
    norm_epsilon: Annotated[float, Field(ge=0)]


class Plan(schema.Plan):
    window: Count
    validations: Count
    checked_tokens: Count


class Data(Checked):
    corpus: Paths
    valid: Paths
    encoding: str | None
    sha256: str
    valid_sha256: str | None


class Training(schema.Training):
    plan: Plan
    data: Data


class Description(Checked):
    architecture: Sizes


class TrainedDescription(Description):
    training: Training
    validations: list[schema.Scores]
    curve: Curve


def pack(trained: TextModel) -> folder.Stored:
    model, tokens, description = trained
    entry = {"kind": tokens.kind, "file": tokens.file}
    description = {"architecture": asdict(model.shape), "tokenizer": entry, **description}
    needs = description.pop("needs", ())
    return folder.Stored(
        KIND, description, model.parameters.arrays(), {tokens.file: tokens.to_bytes()}, needs
    )


def unpack(stored: folder.Stored, path: Path, user_ops: UserOps) -> TextModel:
    user_ops.require(stored.needs, path)
    description: dict[str, Any] = stored.description | ({"needs": stored.needs} if stored.needs else {})
    with folder.damage_reported(path):
        (TrainedDescription if "training" in description else Description).model_validate(description)
        try:
            model = GPT(TypeAdapter(Shape).validate_python(description.pop("architecture")))
        except InputError as error:
            raise ValueError("its shape cannot be") from error
        model.parameters.load(stored.weights)
        check_known([model.shape.activation, model.shape.norm_operation], user_ops)
        entry = description.pop("tokenizer")
        tokens = vocabulary.from_bytes(entry["kind"], stored.files[entry["file"]])
        if len(tokens) != model.shape.vocabulary:
            raise ValueError("its tokenizer does not fit its weights")
    return TextModel(model, tokens, description)


def check_own(shape: Shape, user_ops: UserOps) -> None:
    """A user's function that has the name of an operation which this model calls must take its arguments."""
    for name, operation in user_ops.operations.items():
        if name != shape.norm_operation and name in NEWER:
            check_replaces(name, operation)
        elif name == shape.norm_operation and shape.norm_epsilon != EPSILON:
            check_replaces(name, operation, optional=1)
