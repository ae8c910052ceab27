"""This module says what a language model's model.json must hold. It adds to tasks/sequence/schema.py."""

from typing import Any

from whygrad.tasks.language.plan import LanguagePlan
from whygrad.tasks.sequence.schema import Curve, Schema, TrainingSchema, ValidationSchema


class TextRecordSchema(Schema):
    """This checks the record of the training and validation texts: their paths and hashes."""

    corpus: list[str]  # the paths of the training text
    valid: list[str]  # those of the validation text
    encoding: str | None
    sha256: str
    valid_sha256: str | None


class LanguageTrainingSchema(TrainingSchema):
    """This checks the "training" entry."""

    plan_class = LanguagePlan  # The base class checks the stored hyperparameters against this.

    data: TextRecordSchema


class LanguageModelSchema(Schema):
    """This checks what every language model has, even one that whygrad did not train."""

    architecture: dict[str, Any]  # `LanguageNetwork.read_shape` checks what is in it.


class TrainedLanguageModelSchema(LanguageModelSchema):
    """This also checks the record of the run."""

    training: LanguageTrainingSchema
    validations: list[ValidationSchema]
    curve: Curve  # the learning curve


def check_description(description: dict[str, Any]) -> None:
    """Raise pydantic's `ValidationError` if the contents of model.json do not fit."""
    schema = TrainedLanguageModelSchema if "training" in description else LanguageModelSchema
    schema.model_validate(description)
