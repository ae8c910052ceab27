"""What the model.json of any task's Transformer must hold of its run. A task's own schema adds the rest."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

Count = Annotated[int, Field(ge=1, le=10**9)]
Step = Annotated[int, Field(ge=0, le=10**9)]
Layers = Annotated[int, Field(ge=1, le=1000)]
Share = Annotated[float, Field(ge=0, le=1)]
Part = Annotated[float, Field(ge=0, lt=1)]  # that cannot be the whole
Amount = Annotated[float, Field(ge=0)]
Paths = list[str]


class Checked(BaseModel, strict=True, allow_inf_nan=False):
    pass


class Recipe(Checked):
    optimizer: Literal["sgd", "adam", "muon"]
    lr: Amount
    warmup: Share
    cooldown: Share
    weight_decay: Amount
    clip: Amount
    average: Share
    dropout: Part
    betas: Annotated[list[Part], Field(min_length=2, max_length=2)]
    momentum: Share
    seed: Annotated[int, Field(ge=0)]
    fade: Share = 0.0
    table_decay: Amount | None = None


class Budget(Checked):
    steps: Count | None
    seconds: Annotated[float, Field(gt=0)] | None

    @model_validator(mode="after")
    def _ends(self) -> Self:
        if not (self.steps or self.seconds):
            raise ValueError("the run would never end")
        return self


class Plan(Checked):
    recipe: Recipe
    budget: Budget
    batch_tokens: Count
    patience: Count | None


class Training(Checked):
    settings: dict[str, Any]
    steps: Step
    loss: float | None
    best_step: Step | None
    ended: Literal["finished", "no gain", "diverged"] | None


class Scores(Checked):
    step: Step
    loss: float


Curve = list[Annotated[list[float], Field(min_length=2, max_length=2)]]
