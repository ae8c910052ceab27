"""This module says what a translator's or a language model's model.json must hold about its training run.

People edit model.json, so it is checked once, whole, when it is opened. The schemas only check: the rest of the code
reads the plain JSON. Each task's schema adds its own entries. The user's settings and the run's *plan* (every
hyperparameter, with the defaults filled in) have no schemas here, since their own classes check them.
"""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, field_validator

from whygrad.tasks.sequence.plan import CountFromZero, Plan, read_plan

Curve = list[Annotated[list[float], Field(min_length=2, max_length=2)]]  # a list of [step, loss]


class Schema(BaseModel, strict=True, allow_inf_nan=False):
    """This is the base of every schema. It converts nothing, and ignores keys that it does not know."""


class TrainingSchema(Schema):
    """This checks the "training" entry. A task's subclass names its `plan_class`, and adds its "data"."""

    plan_class: ClassVar[type[Plan]]

    settings: dict[str, Any]  # the flags that were given
    steps: CountFromZero
    loss: float | None
    best_step: CountFromZero | None
    # "no gain" is early stopping. None means that the run has not ended, and can be resumed.
    ended: Literal["finished", "no gain", "diverged"] | None
    plan: dict[str, Any]

    @field_validator("plan")
    @classmethod
    def _check_plan(cls, stored: dict[str, Any]) -> dict[str, Any]:
        read_plan(cls.plan_class, stored)
        return stored


class ValidationSchema(Schema):
    """This checks one item of "validations"."""

    step: CountFromZero
    loss: float
