"""This module gives a language model one interface to its tokens, wherever they came from.

A `LearnedVocabulary` wraps one of whygrad's tokenizers, learned from the training text. A `PublishedVocabulary`
wraps the tokenizer that came with a published model.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.pretrained.text_tokenizer import TextTokenizer
from whygrad.text import tokenizers
from whygrad.text.tokenizers import SPACE, SPECIALS, Characters, Subwords, Tokenizer

Conversation = Sequence[dict[str, str]]  # Each turn has a "role" and a "content".

# A long text is encoded in chunks of this many characters, or up to twice as many.
CHUNK_CHARACTERS = 200_000
# A token is sure to begin at a single space between two words, and just after a single line break between two words.
# The boundaries are marked here with a bar: "one| two\n|three". There is none in "one  two", which has two spaces.
TOKEN_BOUNDARY = re.compile(r"(?<=\S) (?=\S)|(?<=\S\n)(?=\S)")
REPLACEMENT_CHARACTER = "\ufffd"  # what the first bytes of a character decode to, until the rest have come
MAX_CHARACTER_TOKENS = 4  # A character has at most four bytes, each of which may be a token.
VISIBLE_WHITESPACE = str.maketrans({" ": SPACE, "\n": "↵", "\t": "⇥"})

# Subwords are learned from about this many passages, of this length, spread evenly over the text.
SAMPLE_PASSAGES = 2500
PASSAGE_CHARACTERS = 2000
MAX_DEFAULT_MERGES = 8000  # Unless a size is given, a text of n characters gets √n merged pieces, up to this.


class Vocabulary(ABC):
    """The tokens of a language model, with the way from text to their ids and back."""

    kind: str  # as model.json names it
    file: str  # its file's name in a model folder
    stops: Sequence[int] = ()  # ids that end a text
    banned: Sequence[int] = ()  # ids that are never generated
    unknown: int | None = None  # the id of any character that has none of its own

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def encode(self, text: str, begins: bool = True) -> list[int]:
        """Return the text's ids. If the text `begins` a document, it gets the model's start token, if there is one."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def to_bytes(self) -> bytes:
        """Return the content of this vocabulary's file in a model folder."""

    @abstractmethod
    def _token_texts(self) -> Iterable[str]:
        """Yield the text of each token, in the order of their ids."""

    @cached_property
    def pieces(self) -> list[str]:
        """Each token as it is shown to a person, with whitespace and control characters made visible."""
        return [_make_visible(text) for text in self._token_texts()]

    def encode_long(self, text: str) -> np.ndarray:
        """Encode a text of any length in bounded memory. Chunks end at a token's boundary, if one can be found."""
        chunks = [np.zeros(0, np.int32)]  # An empty text then gives an empty array.
        start = 0
        while start < len(text):
            latest_end = start + 2 * CHUNK_CHARACTERS
            boundary = TOKEN_BOUNDARY.search(text, start + CHUNK_CHARACTERS, latest_end)
            end = boundary.start() if boundary else latest_end
            chunks.append(np.array(self.encode(text[start:end], begins=start == 0), np.int32))
            start = end
        return np.concatenate(chunks)

    def chat(self, messages: Conversation) -> str:
        """Turn a conversation into the prompt that asks for the assistant's next turn."""
        raise InputError(
            Message(
                "This model has no chat template, so it can only continue a text. Leave out {--chat}, or choose a "
                "model that was taught to chat, such as HuggingFaceTB/SmolLM2-135M-Instruct."
            )
        )

    def decode_stream(self, prompt: Sequence[int], ids: Iterable[int]) -> Iterator[str]:
        """Yield the text of the ids that follow a prompt, as they come.

        A character that takes several tokens is held back until it is whole.
        """
        previous = list(prompt[-MAX_CHARACTER_TOKENS:])
        held_back: list[int] = []
        for token in ids:
            held_back.append(token)
            text = self._decode_after(previous, held_back)
            if text and not text.endswith(REPLACEMENT_CHARACTER):
                yield text
                previous = held_back
                held_back = []
        if held_back and (text := self._decode_after(previous, held_back)):
            yield text

    def _decode_after(self, previous: list[int], ids: list[int]) -> str:
        """Decode ids together with those before them, on which a leading space may depend."""
        return self.decode(previous + ids)[len(self.decode(previous)) :]


class LearnedVocabulary(Vocabulary):
    """Characters or subwords that were learned from the model's training text."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.kind = tokenizer.kind
        self.file = "text" + tokenizer.suffix  # Each kind of tokenizer has its own file extension.
        self.banned = range(len(SPECIALS))  # The special tokens, such as <unk>, have the first ids.
        self.unknown = tokenizer.unknown

    @classmethod
    def learn(cls, text: str, kind: str, size: int | None) -> "LearnedVocabulary":
        """Learn at most `size` tokens from a text. `kind` is "character" or "subword"."""
        if kind == "character":
            return cls(Characters.learn([text], size, min_count=1))
        stride = max(PASSAGE_CHARACTERS, len(text) // SAMPLE_PASSAGES)
        passages = [text[start : start + PASSAGE_CHARACTERS] for start in range(0, len(text), stride)]
        if not size:
            merges = min(round(math.sqrt(len(text))), MAX_DEFAULT_MERGES)
            # Count the tokens that every subword vocabulary has, one for each character, and one for each BPE merge.
            size = Subwords.MIN_SIZE + len(set(text)) + merges
        # `sentences=False` says that a passage may start in the middle of a word.
        return cls(Subwords.learn(passages, size, sentences=False))

    def __len__(self) -> int:
        return len(self.tokenizer)

    def encode(self, text: str, begins: bool = True) -> list[int]:
        # There is no start token, so `begins` changes nothing. The end token is dropped: only a translator needs it.
        return self.tokenizer.encode(text)[:-1]

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids)

    def to_bytes(self) -> bytes:
        return self.tokenizer.to_bytes()

    def _token_texts(self) -> Iterable[str]:
        # "<0x0A>" is the byte token for a new line.
        return ("\n" if piece == "<0x0A>" else piece for piece in self.tokenizer.pieces)


class PublishedVocabulary(Vocabulary):
    """The tokens that a published model came with."""

    kind = "published"
    file = "text.published.json"

    def __init__(self, tokenizer: TextTokenizer) -> None:
        self.tokenizer = tokenizer
        self.stops = tokenizer.stop_ids

    def __len__(self) -> int:
        return self.tokenizer.size

    def encode(self, text: str, begins: bool = True) -> list[int]:
        # `engine` is Hugging Face's tokenizer, which refuses lone surrogates.
        valid_text = text.encode(errors="replace").decode()
        return self.tokenizer.engine.encode(valid_text, add_special_tokens=begins).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.engine.decode(ids, skip_special_tokens=False)

    def to_bytes(self) -> bytes:
        return self.tokenizer.to_bytes()

    def chat(self, messages: Conversation) -> str:
        if not self.tokenizer.chat_template:
            return super().chat(messages)  # This raises the error that says so.
        from whygrad.pretrained.chat_template import render_chat

        try:
            return render_chat(self.tokenizer.chat_template, messages, self.tokenizer.special_tokens)
        except Exception as error:  # A template can raise anything.
            raise InputError(
                Message("This model's chat template failed: {cause}. Leave out {--chat}.", cause=str(error))
            ) from error

    def _token_texts(self) -> Iterable[str]:
        """Yield each token's text. A token that is only a part of a character is shown as its bytes."""
        engine = self.tokenizer.engine
        is_byte_level = "ByteLevel" in str(engine.decoder)
        byte_of_letter = _byte_level_alphabet()
        for token in range(len(self)):
            piece = engine.id_to_token(token) or f"<{token}>"
            if is_byte_level and set(piece) <= byte_of_letter.keys():
                piece = bytes(byte_of_letter[letter] for letter in piece).decode(errors="backslashreplace")
            yield piece


def from_bytes(kind: str, content: bytes) -> Vocabulary:
    """Open the vocabulary of a model folder, from its `kind` and the content of its file."""
    if kind == PublishedVocabulary.kind:
        return PublishedVocabulary(TextTokenizer.from_bytes(content))
    return LearnedVocabulary(tokenizers.from_bytes(kind, content))


def _make_visible(text: str) -> str:
    """Write whitespace as symbols, such as ↵, and any other unprintable character as its Python escape."""
    characters = text.translate(VISIBLE_WHITESPACE)
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in characters
    )


def _byte_level_alphabet() -> dict[str, int]:
    """Return the byte that each letter of a byte-level BPE's pieces stands for.

    As in GPT-2, a printable byte is written as itself, and the others, in order, as the letters from U+0100 on. So a
    space is "Ġ", and the piece "Ġcat" is " cat".
    """
    printable = {*range(33, 127), *range(161, 173), *range(174, 256)}
    others = [byte for byte in range(256) if byte not in printable]
    byte_of_letter = {chr(byte): byte for byte in printable}
    for code_point, byte in enumerate(others, 256):
        byte_of_letter[chr(code_point)] = byte
    return byte_of_letter
