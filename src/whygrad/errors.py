"""This module defines the one exception that means "the input is wrong", as opposed to "whygrad is wrong"."""

import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from whygrad.messages import Language, Message, for_python

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class InputError(ValueError):
    """A mistake that the user can mend. The message names the file, the line and the mend.

    The command prints it without a traceback and exits with 2.
    """

    def __init__(self, message: Message) -> None:
        super().__init__(message)
        self.message = message


def in_python(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a public function, so that its errors name its arguments in the place of the command's flags."""

    @wraps(function)
    def reworded(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **named)
        except InputError as error:
            language: Language = "zh" if str(named.get("lang")).startswith("zh") else "en"
            error.args = (for_python(error.message, language),)
            raise

    return reworded


def plain(text: str) -> str:
    """Make the control characters in users' text visible, so that it cannot drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
