"""What a document hands to a translator, and what comes back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from whygrad.core.language import Text


@dataclass(frozen=True, eq=False)
class Code:
    """A piece of a document's markup inside a sentence.

    "open" and "close" stand round some words, as <b> and </b> do, and nest properly. "whole" stands for a word, as
    an image or a stretch of code does. "gap" has no meaning in the sentence, as a bookmark or a line break has none.
    """

    role: Literal["open", "close", "whole", "gap"]
    text: str = ""  # how to show it to a reader
    origin: Any = None  # whatever its format needs to write it back


# A paragraph, a cue or a message. Its translation holds the same codes, each once, nested as they were.
Passage = Sequence[str | Code]
Translate = Callable[[list[Passage]], list[Passage]]


def text_of(passage: Passage) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in passage)


class Flag(str):
    """A reason to distrust a translation: its kind, a colon, and the evidence."""

    kind: Text
    evidence: Text

    def __new__(cls, kind: Text, evidence: Text) -> "Flag":
        flag = super().__new__(cls, f"{kind.en}: {evidence.en}")
        flag.kind, flag.evidence = kind, evidence
        return flag

    def __reduce__(self) -> tuple[type, tuple[Text, Text]]:
        return Flag, (self.kind, self.evidence)


class Translation(NamedTuple):
    source: str
    text: str
    confidence: float  # from 0 to 1: the chrF, over 100, that such a translation has on average
    flags: list[Flag]
    parts: Passage  # the text, with a document's codes in their places
