"""A language model's tokens: learned from its text, or published with it."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from whygrad.errors import InputError
from whygrad.text import tokenizers
from whygrad.text.tokenizers import SPACE, SPECIALS, Characters, Subwords, Tokenizer

CHUNK = 200_000  # characters that are cut into tokens at a time
BROKEN = "\ufffd"  # what the first bytes of a character are read as
Messages = Sequence[dict[str, str]]


class Vocabulary(ABC):
    kind: str
    file: str  # in a model folder
    stops: Sequence[int] = ()  # ids that end a text
    banned: Sequence[int] = ()  # ids that are never written
    unknown: int | None = None  # the id of any character that has none of its own

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def encode(self, text: str, begins: bool = True) -> list[int]:
        """A text that `begins` gets whatever token this model has for a beginning."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    @abstractmethod
    def _pieces(self) -> Iterable[str]: ...

    @cached_property
    def pieces(self) -> list[str]:
        """Each token, as it is shown."""
        visible = str.maketrans({" ": SPACE, "\n": "↵", "\t": "⇥"})
        return [
            "".join(c if c.isprintable() else ascii(c)[1:-1] for c in piece.translate(visible))
            for piece in self._pieces()
        ]

    def encode_long(self, text: str) -> np.ndarray:
        """In bounded memory. It is cut where a token is sure to begin, if there is such a place."""
        chunks, start = [np.zeros(0, np.int32)], 0
        while start < len(text):
            gap = re.compile(r"(?<=\S) (?=\S)|(?<=\S\n)(?=\S)").search(text, start + CHUNK, start + 2 * CHUNK)
            end = gap.start() if gap else start + 2 * CHUNK
            chunks.append(np.array(self.encode(text[start:end], begins=not start), np.int32))
            start = end
        return np.concatenate(chunks)

    def chat(self, messages: Messages) -> str:
        raise InputError(
            "This model has no chat template, so it can only continue a text. Leave out --chat, or choose a model "
            "that was taught to chat, such as HuggingFaceTB/SmolLM2-135M-Instruct.",
            "这个模型没有对话模板，只能续写文本。请去掉 --chat，或者换一个学过对话的模型。",
        )

    def spelled(self, prompt: Sequence[int], ids: Iterable[int]) -> Iterator[str]:
        """The text of these ids as they come. A character that takes several tokens is held back until it is whole.

        Each is read together with the one before it, on which a leading space may depend.
        """
        before, waiting = list(prompt[-4:]), list[int]()

        def new_text() -> str:
            return self.decode(before + waiting)[len(self.decode(before)) :]

        for token in ids:
            waiting.append(token)
            if (text := new_text()) and not text.endswith(BROKEN):
                yield text
                before, waiting = waiting, []
        if waiting and (text := new_text()):
            yield text


class Learned(Vocabulary):
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer, self.kind, self.file = tokenizer, tokenizer.kind, "text" + tokenizer.suffix
        self.banned, self.unknown = range(len(SPECIALS)), tokenizer.unknown

    @classmethod
    def of(cls, text: str, kind: str, size: int | None) -> "Learned":
        if kind == "character":
            return cls(Characters.learn([text], size, 1))
        sample = [text[start : start + 2000] for start in range(0, len(text), max(2000, len(text) // 2500))]
        merged = min(round(math.sqrt(len(text))), 8000)
        return cls(Subwords.learn(sample, size or Subwords.LEAST + len(set(text)) + merged, sentences=False))

    def __len__(self) -> int:
        return len(self.tokenizer)

    def encode(self, text: str, begins: bool = True) -> list[int]:
        return self.tokenizer.encode(text)[:-1]

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids)

    def to_bytes(self) -> bytes:
        return self.tokenizer.to_bytes()

    def _pieces(self) -> Iterable[str]:
        return ("\n" if piece == "<0x0A>" else piece for piece in self.tokenizer.pieces)


class Imported(Vocabulary):
    """The `tokenizers` library does the cutting, from the model's own description of it."""

    kind, file = "published", "text.published.json"

    def __init__(
        self, tokenizer: str, size: int, stops: list[int], template: str, special: dict[str, str]
    ) -> None:
        """`size` is the model's, which may have rows to spare. `special` tokens are those that a template names."""
        import tokenizers as library

        try:
            self.cutter = library.Tokenizer.from_str(tokenizer)
        except Exception as error:  # The library has no class of its own.
            raise ValueError(f"its tokenizer cannot be read ({error})") from error
        self.cutter.no_padding()
        self.cutter.no_truncation()
        if self.cutter.get_vocab_size() > size:
            raise ValueError("its tokenizer has more tokens than its weights have rows")
        self.source, self.size, self.stops, self.template, self.special = (
            tokenizer,
            size,
            stops,
            template,
            special,
        )

    def __len__(self) -> int:
        return self.size

    def encode(self, text: str, begins: bool = True) -> list[int]:
        return self.cutter.encode(text.encode(errors="replace").decode(), add_special_tokens=begins).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self.cutter.decode(ids, skip_special_tokens=False)

    def to_bytes(self) -> bytes:
        stored = {"size": self.size, "stops": self.stops, "template": self.template, "special": self.special}
        return json.dumps(stored | {"tokenizer": self.source}).encode()

    def chat(self, messages: Messages) -> str:
        if not self.template:
            return super().chat(messages)
        from whygrad.pretrained.chat_template import render_chat

        try:
            return render_chat(self.template, messages, self.special)
        except Exception as error:  # A template can raise anything.
            raise InputError(f"This model's chat template failed: {error}. Leave out --chat.") from error

    def _pieces(self) -> Iterable[str]:
        """A token that is only a part of a character is shown as its bytes."""
        # GPT-2 writes other bytes as later letters.
        plain = [
            *range(33, 127),
            *range(161, 173),
            *range(174, 256),
        ]
        others = enumerate(sorted(set(range(256)) - set(plain)), 256)
        byte_of = {chr(byte): byte for byte in plain} | {chr(letter): byte for letter, byte in others}
        is_bytes = "ByteLevel" in str(self.cutter.decoder)
        for n in range(self.size):
            piece = self.cutter.id_to_token(n) or f"<{n}>"
            if is_bytes and set(piece) <= byte_of.keys():
                piece = bytes(map(byte_of.__getitem__, piece)).decode(errors="backslashreplace")
            yield piece


def from_bytes(kind: str, content: bytes) -> Vocabulary:
    return (
        Imported(**json.loads(content))
        if kind == Imported.kind
        else Learned(tokenizers.from_bytes(kind, content))
    )
