"""This module declares what a user may say about how a table's file is written."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message
from whygrad.settings import BaseSettings

# A sheet or a column may be called 2024, which Python would pass as a number.
Name = Annotated[str, Field(coerce_numbers_to_str=True)]
DECIMAL_MARKS = {"point": ".", "comma": ","}


class TableFormat(BaseSettings, frozen=True):
    """How a table is written. Whatever is left as None is detected."""

    encoding: Annotated[
        str | None,
        FlagSpec(
            Message("The files' encoding. [default: detected]", zh="文件的编码。[默认：自动识别]"),
            metavar="NAME",
        ),
    ] = None
    sheet: Annotated[
        Name | None,
        FlagSpec(
            Message(
                "The workbook's sheet. [default: the longest]", zh="工作簿里的哪张工作表。[默认：行数最多的]"
            ),
            metavar="NAME",
        ),
    ] = None
    header: Annotated[
        bool | None,
        FlagSpec(
            Message(
                "Whether the first row names the columns. [default: detected]",
                zh="第一行是否是表头。[默认：自动识别]",
            )
        ),
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None,
        FlagSpec(
            Message(
                "What stands before decimals. [default: detected]",
                zh="小数点是句点还是逗号。[默认：自动识别]",
            ),
            metavar="point|comma",
        ),
    ] = None

    @field_validator("decimal", mode="before")
    @classmethod
    def _accept_names_of_marks(cls, value: Any) -> Any:
        return DECIMAL_MARKS.get(value, value) if isinstance(value, str) else value
