"""This module defines a run's *plan*: every hyperparameter, as it was chosen before the first step.

The user's settings leave most things open, and a task's `defaults` fill them in. The model folder stores the plan, so
that a resumed run follows the same one. Its stored form is the dataclass itself: a task's new field needs only a
default, for the folders that were saved without it.
"""

import json
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from whygrad.messages import Message
from whygrad.training.recipe import Budget, Recipe

CountFromZero = Annotated[int, Field(ge=0, le=10**9)]

# Every version of whygrad has saved these keys. So a missing one is an error, although its field has a default.
REQUIRED_KEYS = {
    "recipe": (
        "warmup",
        "cooldown",
        "weight_decay",
        "clip",
        "average",
        "dropout",
        "betas",
        "momentum",
        "seed",
    ),
    "budget": ("steps", "seconds"),
}


class Plan:
    """This is what shared code reads of a plan. Each task's subclass is a dataclass with these fields and its own."""

    # This tells the type checker that every plan is a dataclass.
    __dataclass_fields__: ClassVar[dict[str, Any]]

    recipe: Recipe  # the optimiser and its hyperparameters
    budget: Budget  # the limits on steps and seconds
    batch_tokens: int  # the number of the training data's target tokens in each step
    # For early stopping: the number of validations in a row with no gain that ends the run.
    patience: int | None
    float32: bool = False  # whether to turn mixed precision off

    @property
    def step_tokens(self) -> int:
        """All the target tokens in a step, with any that a task generates as it trains. --batch-tokens sets this."""
        return self.batch_tokens


TaskPlan = TypeVar("TaskPlan", bound=Plan)


def read_plan(plan_class: type[TaskPlan], stored: dict[str, Any]) -> TaskPlan:
    """Make a plan from its stored form, and check it. People edit model.json, so it may hold anything."""
    # The plan is validated as JSON text. Strict validation then accepts a dict for a dataclass and a list for a tuple,
    # but still refuses the string "1" for a number.
    plan = TypeAdapter(plan_class).validate_json(json.dumps(stored), strict=True)
    for part, keys in REQUIRED_KEYS.items():
        for key in keys:
            if key not in stored[part]:
                raise _validation_error("missing", (part, key))
    if not (plan.budget.steps or plan.budget.seconds):
        cause = ValueError(Message("the run would never end"))
        raise _validation_error("value_error", ("budget",), error=cause)
    return plan


def _validation_error(kind: str, location: tuple[str, ...], **context: Exception) -> ValidationError:
    """Make an error like pydantic's own, so that the user is told which key is at fault."""
    return ValidationError.from_exception_data(
        "plan", [{"type": kind, "loc": location, "input": None, "ctx": context}]
    )
