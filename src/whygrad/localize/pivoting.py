"""Two models can translate a pair that neither has, through a pivot language. This module joins their work."""

from collections.abc import Iterable

from whygrad.localize import paragraphs
from whygrad.localize.passages import Passage, Translation

Pairs = list[tuple[str, str]]


def as_next_input(given: str | Passage, halfway: Translation) -> str | Passage:
    """A text stays a text for the second model, and a document's passage keeps its codes."""
    return halfway.text if isinstance(given, str) else halfway.parts


def join_assessments(halfway: Translation, final: Translation) -> Translation:
    """A translation has the flags of both steps, and is as sure as the less sure of them."""
    flags = list(dict.fromkeys([*halfway.flags, *final.flags]))
    return final._replace(
        source=halfway.source, confidence=min(halfway.confidence, final.confidence), flags=flags
    )


def kept_as_they_are(approved: Iterable[tuple[str, str]]) -> Pairs:
    """The first model puts in a user's approved translations. These pairs make the second pass them on unchanged."""
    texts = []
    for _, target in approved:
        texts += [target, *paragraphs.split(target, fits=lambda _: True)]
    return [(text, text) for text in dict.fromkeys(texts)]
