"""This module declares what a user may say about how a table's file is written.

`FlagSpec` makes each field a flag of `whygrad fit` and `whygrad predict`, and holds its help text.
"""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message
from whygrad.settings import BaseSettings

# A sheet or a column may be called 2024, which a caller in Python may pass as a number.
Name = Annotated[str, Field(coerce_numbers_to_str=True)]
DECIMAL_MARK_OF_NAME = {"point": ".", "comma": ","}


class TableFormat(BaseSettings, frozen=True):
    """How a table is written. Whatever is left as None is detected."""

    encoding: Annotated[
        str | None,
        FlagSpec(
            Message("The files' encoding. [default: detected]"),
            metavar="NAME",
        ),
    ] = None
    sheet: Annotated[
        Name | None,
        FlagSpec(
            Message("The workbook's sheet. [default: the longest]"),
            metavar="NAME",
        ),
    ] = None
    header: Annotated[
        bool | None,
        FlagSpec(Message("Whether the first row names the columns. [default: detected]")),
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None,
        FlagSpec(
            Message("What stands before decimals. [default: detected]"),
            metavar="point|comma",
        ),
    ] = None

    @field_validator("decimal", mode="before")
    @classmethod
    def _accept_names_of_marks(cls, value: Any) -> Any:
        return DECIMAL_MARK_OF_NAME.get(value, value) if isinstance(value, str) else value
