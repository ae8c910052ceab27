"""This module defines the one exception that means "the input is wrong", as opposed to "whygrad is wrong".

It carries a `Message`: text that can be worded in English or Chinese, and for a command or for a Python caller.
"""

import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from whygrad.messages import Language, Message, bilingual, for_python

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class InputError(ValueError):
    """A mistake that the user can correct. The message says where it is, and what to do about it.

    The command prints it without a traceback and exits with status 2.
    """

    def __init__(self, message: Message) -> None:
        super().__init__(message)
        self.message = message


def message_of(error: BaseException) -> str:
    """Return an error's text. If that is a `Message`, it stays one, whereas `str` would lose its Chinese."""
    if isinstance(error, InputError):
        return error.message
    if error.args and isinstance(error.args[0], Message):
        return error.args[0]
    return str(error)


def as_clause(text: str) -> str:
    """Drop a sentence's full stop, in each language, so that it can stand inside another sentence."""
    if isinstance(text, Message):
        return bilingual(text.en.rstrip("."), text.zh.rstrip("。"))
    return text.rstrip(".")


def in_python(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a public function, so that its errors name arguments (`lr`) in the place of flags (--lr).

    The errors are also put into Chinese if the function is called with `lang="zh"`.
    """

    @wraps(function)
    def reworded(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **named)
        except InputError as error:
            language: Language = "zh" if str(named.get("lang")).startswith("zh") else "en"
            error.args = (for_python(error.message, language),)
            raise

    return reworded


def escape_control_characters(text: str) -> str:
    """Escape control characters, except tabs and newlines, so that printing a user's text cannot drive a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
