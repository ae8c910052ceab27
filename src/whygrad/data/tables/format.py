"""x"""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from whygrad.settings import BaseSettings


class Format(BaseSettings, frozen=True):
    """What a user may say of how a table is written. Whatever is left as None is guessed."""

    encoding: str | None = None
    sheet: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None

    @field_validator("decimal", mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        return {"point": ".", "comma": ","}.get(value, value) if isinstance(value, str) else value
