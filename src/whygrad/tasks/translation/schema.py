"""This module says what a translator's model.json must hold. It adds to tasks/sequence/schema.py.

A key that has a default here came with a later format of the model folder, so an older folder may lack it.

An *item* is something that a translation must carry through unchanged, such as a number or an address. A *role*, such
as "name", is a class of items that has placeholder tokens of its own. The *confidence* is an estimate of a
translation's quality.
"""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from whygrad.localize.item_finder import is_script
from whygrad.localize.items import KINDS, ROLES
from whygrad.localize.quality_estimation import QualityFeatures
from whygrad.messages import Message
from whygrad.settings import Count, LayerCount
from whygrad.tasks.sequence.plan import CountFromZero
from whygrad.tasks.sequence.schema import Curve, Schema, TrainingSchema, ValidationSchema
from whygrad.tasks.translation.plan import TranslationPlan
from whygrad.training.recipe import NonNegative, Share


def _check_item_kind(name: str) -> str:
    if name not in KINDS:
        raise ValueError(Message("{name!r} is no kind of item", name=name))
    return name


def _check_script(name: str) -> str:
    if not is_script(name):
        raise ValueError(Message("{name!r} is no script", name=name))
    return name


def _check_role(name: str) -> str:
    if name not in ROLES:
        raise ValueError(Message("{name!r} is no role", name=name))
    return name


def _check_confidence_weights(weights: list[float]) -> list[float]:
    """The regression that gives the confidence needs one weight for each of its features, or none for the defaults."""
    count = len(QualityFeatures._fields)
    if weights and len(weights) != count:
        raise ValueError(Message("there must be {count} weights, or none", count=count))
    return weights


class TransformerShapeSchema(Schema):
    """This checks those fields of an `Architecture` that the class itself does not."""

    encoder_layers: LayerCount
    decoder_layers: LayerCount
    activation: str
    frozen_token: CountFromZero | None = None  # a token whose embedding is not trained
    norm_parameters: Literal[0, 1, 2] = 2  # A norm learns nothing, a gain, or a gain and a bias.
    norm_epsilon: NonNegative = 1e-5
    distances: CountFromZero = 0  # the number of buckets of the relative position bias, or 0 for none


class TranslatorConfigSchema(Schema):
    """This checks the "usage" entry, the config for translating. `TranslatorConfig` in storage.py explains each key."""

    longest_source: Count = 256
    length_ratio: Annotated[float, Field(gt=0, le=10_000)] = 3.0
    length_penalty: Annotated[float, Field(ge=0, le=10)] = 1.0
    carries: list[Annotated[str, AfterValidator(_check_item_kind)]] | None = None
    scripts: list[Annotated[str, AfterValidator(_check_script)]] = Field([])
    slots: list[Annotated[str, AfterValidator(_check_role)]] = Field([])
    calibration: list[float] = Field([1.0, 0.0], min_length=2, max_length=2)
    confidence_weights: Annotated[list[float], AfterValidator(_check_confidence_weights)] = Field([])
    unsure_below: Share = 0.0
    consensus: bool = False
    script: Literal["Hans", "Hant", "HK"] | None = None
    reverse: "TranslatorConfigSchema | None" = None


class PairRecordSchema(Schema):
    """This checks the record of where the pairs were, the flags that they were read with, and their hashes."""

    corpus: list[str]
    also: list[list[str]]  # further corpora
    valid: list[str] | None  # the validation corpus
    source: str | None  # what was given as --from
    target: str | None  # what was given as --to
    columns: str | None
    encoding: str | None
    sheet: str | None = None
    reader: Count = 1  # the version of the corpus reader
    mono: list[str] | None = None  # the monolingual text, for back-translation
    mono_sha256: str | None = None
    sha256: str
    valid_sha256: str | None


class OriginSchema(Schema):
    """This checks the record of the model that fine-tuning started from."""

    sha256: str


class TranslationTrainingSchema(TrainingSchema):
    """This checks the "training" entry."""

    plan_class = TranslationPlan

    data: PairRecordSchema
    origin: OriginSchema | None = None


class TranslationValidationSchema(ValidationSchema):
    """This checks one item of "validations"."""

    bleu: float
    chrf: float


class TranslatorSchema(Schema):
    """This checks what every translator has, even one that whygrad did not train."""

    architecture: TransformerShapeSchema
    usage: TranslatorConfigSchema


class TrainedTranslatorSchema(TranslatorSchema):
    """This also checks the record of the run."""

    training: TranslationTrainingSchema
    validations: list[TranslationValidationSchema]
    curve: Curve  # the training loss over the steps


def check_description(description: dict[str, Any]) -> None:
    """Raise pydantic's `ValidationError` if the contents of model.json do not fit."""
    schema = TrainedTranslatorSchema if "training" in description else TranslatorSchema
    schema.model_validate(description)
