"""This module defines the one exception that means "the input is wrong", as opposed to "whygrad is wrong"."""

import re
from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar

from whygrad.messages import SENTENCE_SPACE, Language, Message, for_python, join, render

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def Note(en: str, zh: str = "") -> Message:  # BRIDGE
    if isinstance(en, Message) and not zh:
        return en
    return Message(en, zh or en)


def in_chinese(message: str) -> str:  # BRIDGE
    return render(message, "zh")


def one_note(messages: Iterable[str]) -> Message:  # BRIDGE
    return join(map(Note, messages), SENTENCE_SPACE)


with_arguments = for_python  # BRIDGE


class InputError(ValueError):
    """A mistake that the user can mend. The message names the file, the line and the mend.

    The command prints it without a traceback and exits with 2.
    """

    def __init__(self, message: str, zh: str = "") -> None:
        message = Note(message, zh)  # BRIDGE
        super().__init__(message)
        self.message: Message = message

    @property
    def for_command(self) -> Message:  # BRIDGE
        return self.message

    @property
    def zh(self) -> str:  # BRIDGE
        return self.message.zh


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
