"""This module defines what a document hands to a translator, and what comes back.

A passage is one paragraph, subtitle cue or program message. It is a sequence of texts and inline codes, which is
XLIFF's term for the pieces of markup inside a sentence.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from whygrad.messages import Message, bilingual, join

_COLON = bilingual(": ", "：")  # in English and in Chinese


@dataclass(frozen=True, eq=False)
class Code:
    """An inline code is a piece of a document's markup inside a sentence. Codes are compared by identity.

    An "open" and a "close" stand round some words, as <b> and </b> do, and nest properly. A "whole" stands for a word,
    as an image does. A "gap" has no meaning in the sentence, as a bookmark or a line break has none.
    """

    role: Literal["open", "close", "whole", "gap"]
    text: str = ""  # how to show it to a reader
    origin: Any = None  # whatever its format needs to write it back


# A passage's translation holds the same codes, each once, nested as they were.
Passage = Sequence[str | Code]
Translate = Callable[[list[Passage]], list[Passage]]


def text_of(passage: Passage) -> str:
    """Return a passage as plain text, with each code as a reader would be shown it."""
    return "".join(part if isinstance(part, str) else part.text for part in passage)


class Flag(Message):
    """A flag is a reason to distrust a translation. As a string it is "kind: evidence", in English.

    A `Message` is a subclass of `str` that keeps its template and fields, so that it can be shown in Chinese too.
    """

    kind: Message  # one of the constants in `flags.py`
    evidence: Message

    def __new__(cls, kind: Message, evidence: Message) -> "Flag":
        whole = join([kind, evidence], _COLON)
        flag = super().__new__(cls, whole.template, **whole.fields)
        assert isinstance(flag, Flag)
        flag.kind = kind
        flag.evidence = evidence
        return flag

    def __reduce__(self) -> tuple[type, tuple[Message, Message]]:
        """Let `pickle` and `copy` make the flag again from its two parts."""
        return Flag, (self.kind, self.evidence)


class Translation(NamedTuple):
    """This is a finished translation of one text or passage, with how far it can be trusted."""

    source: str
    text: str
    confidence: float  # its predicted chrF score (character n-gram overlap with a reference), from 0 to 1
    flags: list[Flag]
    parts: Passage  # the text, with a document's codes in their places
