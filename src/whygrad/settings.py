"""What a user may decide about a run of any task. Each is the flag, and the Python argument, of the same name."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError

from whygrad.errors import InputError, Note
from whygrad.messages import Message

Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
Size = Annotated[int, Field(ge=1, le=100_000)]
# pydantic's faults, by their type.
REASONS = {
    "float_parsing": "这里要填一个数，写法如 0.5",
    "finite_number": "这里要填一个有限的数",
    "int_parsing": "这里要填整数",
    "bool_parsing": "这里要填 true 或 false",
    "greater_than": "它必须大于 {gt}",
    "greater_than_equal": "它不能小于 {ge}",
    "less_than": "它必须小于 {lt}",
    "less_than_equal": "它不能大于 {le}",
    "literal_error": "它只能是 {expected}",
    "string_too_long": "它最多只能有 {max_length} 个字符",
    "too_long": "它最多只能有 {max_length} 项",
}


class BaseSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Whatever is left as None is chosen to suit the data."""

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            name, reason = str(next(iter(fault["loc"]), "")), reason_for(fault)
            if fault["type"] == "extra_forbidden":
                names = ", ".join(type(self).model_fields)
                reason = Note(
                    f"There is no setting {name!r}. The settings are: {names}",
                    f"没有 {name!r} 这项设置。可用的有：{names}",
                )
            elif name:
                given = values.get(name)
                reason = Note(
                    f"{flag(name)} cannot be {given!r}. {reason}",
                    f"{flag(name)} 不能是 {given!r}。{reason.zh}",
                )
            raise InputError(f"{reason}.", f"{reason.zh}。") from None

    def changed(self, **changes: Any) -> Self:
        return type(self)(**self.model_dump() | changes)

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    def flags(self) -> list[str]:
        """The words of a command that chooses these settings."""
        words = []
        for name, value in self.given().items():
            words += (
                [flag(name if value else f"no_{name}")]
                if isinstance(value, bool)
                else [flag(name), typed(value)]
            )
        return words

    def arguments(self) -> list[str]:
        """The same for a call in Python."""
        return [f"{name}={value!r}" for name, value in self.given().items()]

    def resumed(self, began: Self, chosen: dict[str, Any], folder: object, mend: str) -> Self:
        """On resuming, a flag may be left out, but not changed. `chosen` is what the run took for those left out."""
        chosen = chosen | began.given()
        for name, value in self.given().items():
            if value != chosen.get(name):
                was = f"{flag(name)} {typed(chosen[name])}" if name in chosen else f"no {flag(name)}"
                raise InputError(
                    f"The run in {folder} began with {was}, so it cannot resume with {flag(name)} {typed(value)}. "
                    f"Leave the flag out, or {mend}."
                )
        return began


def reason_for(fault: Mapping[str, Any]) -> Message:
    """Why pydantic refused a value."""
    limits = fault.get("ctx", {})
    if isinstance(own := limits.get("error"), InputError):
        return own.for_command
    zh = REASONS.get(fault["type"], "这个值不能用").format(**limits).replace(" or ", " 或 ")
    return Note(fault["msg"].removeprefix("Value error, "), zh)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def typed(value: Any) -> str:
    """A setting as it is typed after its flag."""
    return ",".join(map(str, value)) or "none" if isinstance(value, tuple) else str(value)
