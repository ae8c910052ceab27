"""The tokenizers that come with published translators."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from whygrad.text.tags import TAG
from whygrad.text.tokenizers import SPACE, Subwords, Tokenizer


class MarianSubwords(Tokenizer):
    """An OPUS-MT model's. SentencePiece cuts the text, but a list of the model's own gives the pieces their ids."""

    kind, suffix = "marian", ".marian.json"
    is_published = True
    _BYTE = re.compile(rb"<0x([0-9A-F]{2})>")

    def __init__(self, model: bytes, pieces: list[str], start: int, usual_tag: str = "") -> None:
        self.cutter, self.pieces, self.start, self.usual_tag = Subwords(model), pieces, start, usual_tag
        tags = sorted(filter(TAG.fullmatch, pieces))
        self.tags = tags if len(tags) > 1 else ()
        self._index = {piece: n for n, piece in enumerate(pieces)}
        self.unknown, self.end = pieces.index("<unk>"), pieces.index("</s>")

    @property
    def input_pieces(self) -> list[str]:
        return self.cutter.pieces

    def _cut(self, text: str) -> list[str]:
        if self.usual_tag and not TAG.match(text):
            text = f"{self.usual_tag} {text}"
        tag = TAG.match(text)
        return [tag[0], *self.cutter.cut(text[tag.end() :])] if tag else self.cutter.cut(text)

    def _ids(self, text: str) -> list[int]:
        return [self._index.get(piece, self.unknown) for piece in self._cut(text)]

    def unspelled(self, text: str) -> list[str]:
        return [piece for piece in self._cut(text) if piece not in self._index]

    def decode(self, ids: Sequence[int]) -> str:
        """Bytes that make no whole character are dropped."""
        pieces = (
            self.pieces[n].replace(SPACE, " ").encode() for n in ids if n not in (self.unknown, self.end)
        )
        spelled = (bytes([int(byte[1], 16)]) if (byte := self._BYTE.fullmatch(p)) else p for p in pieces)
        return b"".join(spelled).decode(errors="ignore").strip()

    def to_bytes(self) -> bytes:
        model = b64encode(self.cutter.to_bytes()).decode()
        return json.dumps(
            {"model": model, **self._listed(), "start": self.start, "tag": self.usual_tag}
        ).encode()

    def _listed(self) -> dict[str, Any]:
        return {"pieces": self.pieces}


class T5Subwords(MarianSubwords):
    """T5 is told its task in words. Each tag stands for one such prompt."""

    kind, suffix = "t5", ".t5.json"

    def __init__(
        self, model: bytes, size: int, start: int, prompts: dict[str, str] | None = None, usual_tag: str = ""
    ) -> None:
        pieces = Subwords(model).pieces
        super().__init__(
            model, [*pieces, *(f"<extra_{n}>" for n in range(size - len(pieces)))], start, usual_tag
        )
        self.prompts, self.tags = prompts or {}, [*(prompts or ())]

    @cached_property
    def banned(self) -> list[int]:
        return [*super().banned, *range(len(self.cutter), len(self))]

    def _cut(self, text: str) -> list[str]:
        tag = TAG.match(text)
        prompt, text = (
            self.prompts.get(tag[0] if tag else self.usual_tag, ""),
            text[tag.end() :] if tag else text,
        )
        return self.cutter.cut(
            text if text.startswith(tuple(self.prompts.values())) else prompt + text.lstrip()
        )

    def _listed(self) -> dict[str, Any]:
        return {"size": len(self), "prompts": self.prompts}


def from_bytes(kind: str, content: bytes) -> MarianSubwords:
    stored = json.loads(content)
    model, start, tag = b64decode(stored["model"]), stored["start"], stored.get("tag", "")
    if kind == "t5":
        return T5Subwords(model, stored["size"], start, stored["prompts"], tag)
    return MarianSubwords(model, stored["pieces"], start, tag)
