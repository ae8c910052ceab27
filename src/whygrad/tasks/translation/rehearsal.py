"""Keeping what a model knew while it is fine-tuned, without its old data: it rehearses its own old translations.

The old model is given random words, and the new one must go on answering as that did. A model that has both
directions first turns those words into sentences, by translating them there and back.
"""

import numpy as np

from whygrad.localize import paragraphs
from whygrad.localize.lexicon import Lexicon
from whygrad.tasks.translation.decoding import Decoder
from whygrad.tasks.translation.synthetic_pairs import Made, Maker, translated
from whygrad.text.tokenizers import SPACE, Tokenizer

SHORTEST, LONGEST = 2, 12  # words


class Rehearsal(Maker):
    def __init__(self, old: Decoder, turned: Decoder | None) -> None:
        self.old, self.turned = old, turned
        lexicon = Lexicon.from_bytes(old.usage.lexicon)
        counts = {word: float(entry.pairs) for word, entry in lexicon.items()} or _by_rank(
            old.source_tokenizer
        )
        self.words, self.chances = (
            np.array([*counts], object),
            np.array([*counts.values()]) / sum(counts.values()),
        )

    def make(self, tokens: int, done: int, draw: np.random.Generator) -> list[Made]:
        made: list[Made] = []
        mean_length = 10.0
        for _ in range(3):
            if (lacking := tokens - sum(len(one.target) for one in made)) > tokens / 4:
                made += self.pairs(int(lacking / mean_length) + 1, draw)
                mean_length = max(2.0, sum(len(one.target) for one in made) / max(1, len(made)))
        return made

    def pairs(self, count: int, draw: np.random.Generator) -> list[Made]:
        reader = self.old.source_tokenizer
        sources = [reader.encode(text) for text in self.texts(count // 2 + 1 if self.turned else count, draw)]
        if not self.turned:
            return translated(self.old, sources, drawn=True)
        back = translated(self.turned, [one.target for one in translated(self.old, sources, True)], True)
        return back + translated(self.old, [one.target for one in back])

    def texts(self, count: int, draw: np.random.Generator) -> list[str]:
        reader, lengths = self.old.source_tokenizer, draw.integers(SHORTEST, LONGEST + 1, count)
        words = np.split(draw.choice(self.words, lengths.sum(), p=self.chances), np.cumsum(lengths)[:-1])
        texts = map(paragraphs.join, words) if self.old.usage.carries != () else map("".join, words)
        tags = draw.choice([f"{tag} " for tag in reader.tags] or [""], count)
        return [tag + self._as_sentence(text) for tag, text in zip(tags, texts, strict=True)]

    def _as_sentence(self, text: str) -> str:
        if self.old.usage.carries == ():
            return text
        return text[:1].upper() + text[1:] + ("." if paragraphs.space_after(text) else "。")


def _by_rank(tokens: Tokenizer) -> dict[str, float]:
    """A vocabulary lists its characters, and its longer pieces, from the commonest down. Zipf's law gives the rest."""
    pieces = [piece for piece in tokens.pieces if piece.lstrip(SPACE).isalpha()]
    whole = [
        piece.lstrip(SPACE) for piece in pieces if piece[0] == SPACE or not paragraphs.space_after(piece)
    ]
    groups = (
        [p for p in (whole if len(whole) > 50 else pieces) if (len(p) > 1) == is_long]
        for is_long in (False, True)
    )
    kept = (group for group in groups if len(group) > 200 or len(pieces) < 500)
    return {piece: 1 / (rank + 10) for group in kept for rank, piece in enumerate(group)} or dict.fromkeys(
        tokens.pieces[4:], 1.0
    )
