"""This module holds the base class of every group of settings, such as those of `train` or `fit`.

A setting is declared once, as a field of a subclass. Pydantic checks its type and bounds, a `FlagSpec` annotation gives
it a flag and help, Python takes it as a keyword argument of the same name, and a saved model stores those that differ
from their defaults.

A *fault* is one entry of pydantic's `ValidationError.errors()`. It is reworded as a `Message`, which can be shown in
English or Chinese, and in which an `Option` is a setting's name, spelled as a flag or as an argument to suit the
reader. `in_context(label, text)` is a `Message` whose label only tells apart translations of the same English.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError

from whygrad.errors import InputError
from whygrad.messages import LIST_COMMA, Message, Option, in_context, join, plural

Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
Size = Annotated[int, Field(ge=1, le=100_000)]
LayerCount = Annotated[int, Field(ge=1, le=1000)]
ShareBelowOne = Annotated[float, Field(ge=0, lt=1, allow_inf_nan=False)]


class BaseSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """This holds the settings that a user gave. A setting that is left as None is chosen later, to suit the data."""

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(self._describe_invalid_setting(error.errors()[0], values)) from None

    @classmethod
    def _describe_invalid_setting(cls, fault: Mapping[str, Any], values: Mapping[str, Any]) -> Message:
        """Turn one of pydantic's faults into a message that names the setting."""
        reason = describe_fault(fault)
        if not fault["loc"]:  # The fault lies in a combination of settings.
            return in_context("sentence", "{reason}.", reason=reason)
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            return Message(
                "There is no setting {name!r}. The settings are: {names}.",
                name=name,
                names=join(cls.model_fields, LIST_COMMA),
            )
        return Message(
            "{option} cannot be {value!r}. {reason}.",
            option=Option.named(name),
            value=values.get(name),
            reason=reason,
        )

    def changed(self, **changes: Any) -> Self:
        """Return a copy with these changes, which are validated like the original values."""
        return type(self)(**self.model_dump() | changes)

    def given(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults."""
        return self.model_dump(exclude_defaults=True)

    def flags(self) -> list[str]:
        """Return the words of a command that gives these settings."""
        words = []
        for name, value in self.given().items():
            if value is True:
                words.append(flag_for(name))
            elif value is False:
                words.append(flag_for(f"no_{name}"))
            else:
                words += [flag_for(name), as_typed(value)]
        return words

    def arguments(self) -> list[str]:
        """Return the arguments of a Python call that gives these settings."""
        return [f"{name}={value!r}" for name, value in self.given().items()]

    def check_resumable(self, began: Self, chosen: dict[str, Any], folder: object, advice: Message) -> Self:
        """Return `began`, the settings that a training run started with, or raise an error if `self` contradicts them.

        `self` holds the settings given on resuming, when a flag may be left out, but not changed. `chosen` holds the
        values that the run chose for the settings that were left out at its start. `advice` ends the refusal, after
        "Leave the flag out, or".
        """
        in_use = chosen | began.given()
        for name, value in self.given().items():
            if value == in_use.get(name):
                continue
            before: Option | Message
            if name in in_use:
                before = Option.named(name, as_typed(in_use[name]))
            else:
                before = Message("no {option}", option=Option.named(name))
            raise InputError(
                Message(
                    "The run in {folder} began with {before}, so it cannot resume with {now}. "
                    "Leave the flag out, or {advice}.",
                    folder=folder,
                    before=before,
                    now=Option.named(name, as_typed(value)),
                    advice=advice,
                )
            )
        return began


def describe_fault(fault: Mapping[str, Any]) -> Message:
    """Say why pydantic refused a value, without a full stop.

    The English is pydantic's own wording. It is repeated here so that the catalogue of translations can hold it. A
    fault that is not listed keeps pydantic's English as the field `reason`.
    """
    context = fault.get("ctx", {})
    if isinstance(context.get("error"), InputError):  # One of our own validators raised it.
        return context["error"].message
    match fault["type"]:
        case "float_parsing":
            return Message("Input should be a valid number, unable to parse string as a number")
        case "finite_number":
            return Message("Input should be a finite number")
        case "int_parsing":
            return Message("Input should be a valid integer, unable to parse string as an integer")
        case "bool_parsing":
            return Message("Input should be a valid boolean, unable to interpret input")
        case "greater_than":
            return Message("Input should be greater than {bound}", bound=_int_if_whole(context["gt"]))
        case "greater_than_equal":
            return Message(
                "Input should be greater than or equal to {bound}", bound=_int_if_whole(context["ge"])
            )
        case "less_than":
            return Message("Input should be less than {bound}", bound=_int_if_whole(context["lt"]))
        case "less_than_equal":
            return Message(
                "Input should be less than or equal to {bound}", bound=_int_if_whole(context["le"])
            )
        case "literal_error" if " or " in context["expected"]:  # several choices, as in "'a', 'b' or 'c'"
            others, _, last = context["expected"].rpartition(" or ")
            return Message("Input should be {others} or {last}", others=others, last=last)
        case "string_too_long":
            return plural(
                "String should have at most {count} character",
                "String should have at most {count} characters",
                count=context["max_length"],
            )
        case "too_long":
            return in_context("too many items", "{reason}", reason=fault["msg"])
    reason = fault["msg"].removeprefix("Value error, ")
    return in_context("unusable value", "{reason}", reason=reason)


def _int_if_whole(number: float) -> float:
    """Drop the ".0" of a whole number, as pydantic's messages do."""
    return int(number) if number == int(number) else number


def flag_for(name: str) -> str:
    """Return a setting's flag: `batch_tokens` has --batch-tokens."""
    return Option.named(name).flag


def as_typed(value: object) -> str:
    """Return a setting's value as it is typed after its flag."""
    if value == ():
        return "none"
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return str(value)
