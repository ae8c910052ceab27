"""This module tells the user what is going on. It writes to standard error, so that results stay apart."""

import os
import sys

from whygrad.core.language import Language, choose_language
from whygrad.errors import in_chinese, plain

_language: Language = "en"


def speak(lang: str | None) -> str | None:
    """Give every later notice in this language, or with None in the system's."""
    global _language
    _language = choose_language(lang)
    return lang


def say(message: str) -> None:
    """Print a notice. If whoever was reading has stopped, as `head` does, the work goes on."""
    try:
        print(plain(in_chinese(message) if _language == "zh" else message), file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
