"""This module says what a language model's model.json must hold. It adds to tasks/sequence/schema.py."""

from typing import Annotated, Any, Literal

from pydantic import Field

from whygrad.settings import Count
from whygrad.tasks.language.plan import LanguagePlan
from whygrad.tasks.sequence.schema import Curve, LayerCount, Schema, TrainingSchema, ValidationSchema
from whygrad.training.recipe import NonNegative


class GPTShapeSchema(Schema):
    """This checks the sizes of a GPT, whether they come from model.json or from a published config.json."""

    vocabulary: Count
    context: Count
    width: Count
    ffn: Count
    heads: Count
    layers: LayerCount
    key_heads: Count | None
    head_width: Count | None
    rotary_base: Annotated[float, Field(gt=0)] | None
    norm_parameters: Literal[0, 1, 2]
    norm_epsilon: NonNegative


class TextRecordSchema(Schema):
    """This checks the record of where the text was, and of its hashes."""

    corpus: list[str]
    valid: list[str]
    encoding: str | None
    sha256: str
    valid_sha256: str | None


class LanguageTrainingSchema(TrainingSchema):
    """This checks the "training" entry."""

    plan_class = LanguagePlan

    data: TextRecordSchema


class LanguageModelSchema(Schema):
    """This checks what every language model has, even one that whygrad did not train."""

    architecture: GPTShapeSchema


class TrainedLanguageModelSchema(LanguageModelSchema):
    """This also checks the record of the run."""

    training: LanguageTrainingSchema
    validations: list[ValidationSchema]
    curve: Curve


def check_description(description: dict[str, Any]) -> None:
    """Raise pydantic's `ValidationError` if the contents of model.json do not fit."""
    schema = TrainedLanguageModelSchema if "training" in description else LanguageModelSchema
    schema.model_validate(description)
