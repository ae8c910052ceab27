"""This module chooses the user's language, English or Chinese, and prints *notices*, such as that a download has begun.

Notices go to standard error, so that a command's results can be piped without them.
"""

import locale
import os
import sys

from whygrad.errors import InputError, escape_control_characters
from whygrad.messages import Language, Message, render

LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
# How a Chinese locale's name may start. Windows has "Chinese (Simplified)_China", or the same in Chinese characters.
CHINESE_LOCALES = ("zh", "chinese", "\u4e2d\u6587")

_language: Language = "en"


def choose_language(wanted: str | None = None) -> Language:
    """Return the language asked for, or else the system's. A system in any other language gets English."""
    name = (wanted or _system_locale()).lower()
    if name.startswith(CHINESE_LOCALES):
        return "zh"
    if wanted and not name.startswith("en"):
        raise InputError(Message("{--lang} must be en or zh, not {wanted!r}.", wanted=wanted))
    return "en"


def _system_locale() -> str:
    for variable in LOCALE_VARIABLES:
        if os.environ.get(variable):
            return os.environ[variable]
    return locale.setlocale(locale.LC_CTYPE)


def set_language(wanted: str | None) -> None:
    """Set the language of later notices. None means the system's. Only the `whygrad` command calls this."""
    global _language
    _language = choose_language(wanted)


def current_language() -> Language:
    return _language


def localized(message: str) -> str:
    """Word a message in the language that `set_language` chose, or in English if it was never called."""
    return render(message, _language)


def say(message: Message) -> None:
    """Print a notice, with control characters escaped. If the pipe is closed, as by `head`, the work goes on."""
    try:
        print(escape_control_characters(localized(message)), file=sys.stderr, flush=True)
    except OSError:
        # Send all later output to the null device, so that no other write fails on the closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
