"""What a translator's model.json must hold. People edit it, so it is checked once, whole, when it is opened."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from whygrad.localize.confidence_signs import Signs
from whygrad.localize.protected import KINDS, ROLES, is_script
from whygrad.training import schema
from whygrad.training.schema import Amount, Checked, Count, Curve, Layers, Paths, Share, Step


def _one_of(is_known: Callable[[str], bool], what: str) -> AfterValidator:
    def known(name: str) -> str:
        if not is_known(name):
            raise ValueError(f"{name!r} is no {what}")
        return name

    return AfterValidator(known)


def _one_for_each_sign(weights: list[float]) -> list[float]:
    if len(weights) not in (0, len(Signs._fields)):
        raise ValueError(f"there must be {len(Signs._fields)} weights, or none")
    return weights


class Shape(Checked):
    encoder_layers: Layers
    decoder_layers: Layers
    activation: str
    frozen_token: Step | None = None
    norm_parameters: Literal[0, 1, 2] = 2
    norm_epsilon: Amount = 1e-5
    distances: Step = 0


class Usage(Checked):
    longest_source: Count = 256
    length_ratio: Annotated[float, Field(gt=0, le=10_000)] = 3.0
    length_penalty: Annotated[float, Field(ge=0, le=10)] = 1.0
    carries: list[Annotated[str, _one_of(KINDS.__contains__, "kind of item")]] | None = None
    scripts: list[Annotated[str, _one_of(is_script, "script")]] = Field([])
    slots: list[Annotated[str, _one_of(ROLES.__contains__, "role")]] = Field([])
    calibration: list[float] = Field([1.0, 0.0], min_length=2, max_length=2)
    confidence_weights: Annotated[list[float], AfterValidator(_one_for_each_sign)] = Field([])
    unsure_below: Share = 0.0
    consensus: bool = False
    script: Literal["Hans", "Hant", "HK"] | None = None
    reverse: "Usage | None" = None


class Plan(schema.Plan):
    smoothing: Share
    checked_pairs: Count
    sampling: Share = 0.0
    joining: Share = 0.0
    splits_targets: bool = True
    made_tokens: Step = 0
    rehearses: bool = False
    negatives: Step = 0


class Data(Checked):
    corpus: Paths
    also: list[Paths]
    valid: Paths | None
    source: str | None
    target: str | None
    columns: str | None
    encoding: str | None
    sheet: str | None = None
    reader: Count = 1
    mono: Paths | None = None
    mono_sha256: str | None = None
    sha256: str
    valid_sha256: str | None


class Origin(Checked):
    sha256: str


class Training(schema.Training):
    plan: Plan
    data: Data
    origin: Origin | None = None


class Scores(schema.Scores):
    bleu: float
    chrf: float


class Description(Checked):
    architecture: Shape
    usage: Usage


class TrainedDescription(Description):
    training: Training
    validations: list[Scores]
    curve: Curve


def check(description: dict[str, Any]) -> None:
    (TrainedDescription if "training" in description else Description).model_validate(description)
