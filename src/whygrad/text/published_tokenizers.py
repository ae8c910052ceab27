"""This module holds the tokenizers that come with published translation models: OPUS-MT (Marian) and T5.

In each, a SentencePiece model cuts the text into pieces, and the translation model's own vocabulary gives the pieces
their ids. A *tag* such as >>fra<<, at the start of a source, tells a model that writes several languages which to
write. The *usual tag* is the one that is used for a text that has none.
"""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from whygrad.text.tags import TAG
from whygrad.text.tokenizers import SPACE, Subwords, Tokenizer

BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")  # for example <0xC3>, one byte of a rare character


class PublishedSubwords(Tokenizer):
    """This is the base class of both tokenizers. A subclass says how it treats tags, and how it is stored."""

    is_published = True

    def __init__(self, model: bytes, pieces: list[str], start: int, usual_tag: str = "") -> None:
        """`model` is the bytes of the SentencePiece model, and `pieces` is the translation model's vocabulary.

        `start` is the id that the decoder begins with.
        """
        self.sentencepiece = Subwords(model)  # our wrapper of SentencePiece
        self.pieces = pieces
        self.start = start
        self.unknown = pieces.index("<unk>")
        self.end = pieces.index("</s>")
        self.usual_tag = usual_tag
        self._id_of_piece = {piece: token for token, piece in enumerate(pieces)}

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Open a tokenizer that `to_bytes` stored."""
        raise NotImplementedError

    def _stored_fields(self) -> dict[str, Any]:
        """Return what the subclass stores besides the SentencePiece model, the start token and the usual tag."""
        raise NotImplementedError

    def _cut(self, text: str) -> list[str]:
        """Cut a text, which may start with a tag, into pieces."""
        raise NotImplementedError

    @property
    def input_pieces(self) -> list[str]:
        """The pieces that SentencePiece can cut a source text into, which need not be the model's vocabulary."""
        return self.sentencepiece.pieces

    def _ids(self, text: str) -> list[int]:
        return [self._id_of_piece.get(piece, self.unknown) for piece in self._cut(text)]

    def out_of_vocabulary(self, text: str) -> list[str]:
        """Return the pieces of a text that are out of the vocabulary."""
        return [piece for piece in self._cut(text) if piece not in self._id_of_piece]

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of these ids. Bytes that make no whole character are dropped."""
        pieces = [self.pieces[token] for token in ids if token not in (self.unknown, self.end)]
        return b"".join(map(_bytes_of_piece, pieces)).decode(errors="ignore").strip()

    def to_bytes(self) -> bytes:
        model = b64encode(self.sentencepiece.to_bytes()).decode()
        stored = {"model": model, **self._stored_fields(), "start": self.start, "tag": self.usual_tag}
        return json.dumps(stored).encode()


class MarianSubwords(PublishedSubwords):
    """The tokenizer of an OPUS-MT model, in which each tag is a token."""

    kind = "marian"
    suffix = ".marian.json"

    def __init__(self, model: bytes, pieces: list[str], start: int, usual_tag: str = "") -> None:
        super().__init__(model, pieces, start, usual_tag)
        tags = sorted(filter(TAG.fullmatch, pieces))
        self.tags = tags if len(tags) > 1 else ()  # A single tag leaves no language to choose.

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = json.loads(content)
        return cls(b64decode(stored["model"]), stored["pieces"], stored["start"], stored.get("tag", ""))

    def _stored_fields(self) -> dict[str, Any]:
        return {"pieces": self.pieces}

    def _cut(self, text: str) -> list[str]:
        if self.usual_tag and not TAG.match(text):
            text = f"{self.usual_tag} {text}"
        tag = TAG.match(text)
        if not tag:
            return self.sentencepiece.cut(text)
        return [tag[0], *self.sentencepiece.cut(text[tag.end() :])]


class T5Subwords(PublishedSubwords):
    """The tokenizer of a T5, which is told its task in words. Each tag stands for one such prompt."""

    kind = "t5"
    suffix = ".t5.json"

    def __init__(
        self, model: bytes, size: int, start: int, prompts: dict[str, str] | None = None, usual_tag: str = ""
    ) -> None:
        """T5's embedding table has `size` rows. Any rows beyond SentencePiece's pieces get placeholder names."""
        pieces = Subwords(model).pieces
        spare_pieces = [f"<extra_{number}>" for number in range(size - len(pieces))]
        super().__init__(model, [*pieces, *spare_pieces], start, usual_tag)
        self.prompts = prompts or {}  # such as {">>de<<": "translate English to German: "}
        self.tags = list(self.prompts)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = json.loads(content)
        model = b64decode(stored["model"])
        return cls(model, stored["size"], stored["start"], stored["prompts"], stored.get("tag", ""))

    def _stored_fields(self) -> dict[str, Any]:
        return {"size": len(self), "prompts": self.prompts}

    @cached_property
    def banned(self) -> list[int]:
        """The ids that must never be generated, which here include the rows beyond SentencePiece's pieces."""
        return [*super().banned, *range(len(self.sentencepiece), len(self))]

    def _cut(self, text: str) -> list[str]:
        """Put the tag's prompt in place of the tag, unless the text already starts with a prompt."""
        tag = self.usual_tag
        if match := TAG.match(text):
            tag = match[0]
            text = text[match.end() :]
        if not text.startswith(tuple(self.prompts.values())):
            text = self.prompts.get(tag, "") + text.lstrip()
        return self.sentencepiece.cut(text)


def _bytes_of_piece(piece: str) -> bytes:
    """Return the UTF-8 that a piece adds to a text. `SPACE` is "▁", which SentencePiece writes for a space."""
    if byte := BYTE_PIECE.fullmatch(piece):
        return bytes.fromhex(byte[1])
    return piece.replace(SPACE, " ").encode()
