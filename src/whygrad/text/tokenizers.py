"""This module defines the tokenizers, which turn text into token ids and back.

A *piece* is the text of one token, and its id is its place in the vocabulary. There are three kinds of tokenizer.
Each is learned from a corpus, and is stored in the model's folder. They might cut "Tom reads" like this:

    Characters    T  o  m  (space)  r  e  a  d  s     These two look their pieces up in a plain list.
    Words         Tom  reads
    Subwords      ▁Tom  ▁read  s                      This is byte-pair encoding (BPE), by SentencePiece.
"""

import io
import json
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from whygrad.errors import InputError
from whygrad.messages import Message, Option
from whygrad.text.folding import fold

# Every vocabulary that is learned here starts with these pieces, which have the ids below.
SPECIALS = ["<pad>", "<unk>", "<s>", "</s>"]
PAD, UNKNOWN, START, END = range(len(SPECIALS))
START_BACK = "<s2>"  # A model that translates both ways starts decoding with this for its reverse direction.
SPACE = "▁"  # SentencePiece writes this in place of a space.

# The characters of the scripts that are written without spaces, to go inside a regular expression's [ ].
UNSPACED = (
    "\u0e00-\u0eff"  # Thai and Lao
    "\u1000-\u109f"  # Myanmar
    "\u1780-\u17ff"  # Khmer
    "\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff65\U00020000-\U0003ffff"  # Chinese and Japanese
)
# This matches the byte token of a control character, such as <0x0A>, and any piece that holds a line break or a
# control character other than the tab.
CONTROL_PIECE = re.compile(r"<0x([01].|7F)>$|.*[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]", re.DOTALL)
# The base of the rolling hash in `Tokenizer.hashes`. It is odd, so that multiplying by it modulo 2⁶⁴ loses no bits.
HASH_MULTIPLIER = 0x9E3779B97F4A7C15

BYTE_TOKENS = 256  # <0x00> to <0xFF>, which spell any character that has no piece (byte fallback)
MAX_BPE_SENTENCES = 200_000  # Subwords are learned from a random sample of at most this size.
MAX_BPE_SENTENCE_CHARACTERS = 4000
MAX_CACHED_WORDS = 2**17


class Tokenizer:
    """The interface of all tokenizers.

    A subclass sets `kind`, `suffix` and `pieces`, and implements the methods that raise `NotImplementedError`.
    """

    kind: str  # its name in a model folder's model.json
    suffix: str  # the ending of its file in a model folder
    pieces: list[str]  # the vocabulary, in the order of the ids
    unknown = UNKNOWN
    start = START
    end = END
    folds = False  # whether `encode` first folds traditional Chinese into simplified: 學 → 学
    # The other three are for the subclasses in `published_tokenizers.py`, which come with pretrained models.
    is_published = False  # True if it came with a model such as OPUS-MT, and was not learned here
    tags: Sequence[str] = ()  # what a source may start with to choose the target language, such as >>fra<<
    usual_tag = ""  # the tag that is put before a text that has none

    def __len__(self) -> int:
        return len(self.pieces)

    @property
    def input_pieces(self) -> list[str]:
        """The pieces that a source text can be cut into. Only a published tokenizer's differ from `pieces`."""
        return self.pieces

    def encode(self, text: str) -> list[int]:
        """Return the ids of a text's tokens, followed by the end token."""
        if self.folds:
            text = fold(text)
        return [*self._ids(text), self.end]

    def _ids(self, text: str) -> list[int]:
        """Return the ids of a text's tokens."""
        raise NotImplementedError

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text that these ids spell."""
        raise NotImplementedError

    def out_of_vocabulary(self, text: str) -> list[str]:
        """Return the words or characters of a text that are out of the vocabulary."""
        raise NotImplementedError

    def to_bytes(self) -> bytes:
        """Return the contents of the tokenizer's file, which `from_bytes` reads."""
        raise NotImplementedError

    def piece(self, token: int) -> str:
        return self.pieces[token]

    @cached_property
    def banned(self) -> list[int]:
        """The ids that must never be generated: padding, start tokens, line breaks and control characters."""
        banned = {self.start}
        for token, piece in enumerate(self.pieces):
            # This quick test spares most pieces the slower regular expression below.
            if piece.isprintable() and "<" not in piece:
                continue
            if piece in ("<pad>", "<s>", START_BACK) or CONTROL_PIECE.match(piece):
                banned.add(token)
        return sorted(banned)

    @cached_property
    def hashes(self) -> np.ndarray:
        """A factor and a term for each of the V pieces, as [2, V], which extend a text's rolling hash by that piece.

            hash(text + piece) = hash(text) × factor + term

        The hash depends only on the characters, so beam search can tell when different tokens spell one text.
        """
        width = max(map(len, self.pieces))
        # [V, width] code points, padded with zeros
        code_points = np.array(self.pieces, f"U{width}").view(np.uint32).reshape(-1, width)
        factors = np.ones(len(code_points), np.uint64)
        terms = np.zeros(len(code_points), np.uint64)
        for column in code_points.T:
            # Padding multiplies by 1 and adds 0, and so changes nothing.
            multiplier = np.where(column > 0, np.uint64(HASH_MULTIPLIER), np.uint64(1))
            factors = factors * multiplier
            terms = terms * multiplier + column
        return np.stack([factors, terms])

    def halves(self) -> dict[int, tuple[int, int]]:
        """Map the id of each piece that BPE merged to the ids of its two halves: "▁read" to "▁re" and "ad".

        Training uses this to split some tokens at random. Only `Subwords` has any merged pieces.
        """
        return {}


class ListTokenizer(Tokenizer):
    """A tokenizer whose vocabulary is a list of whole words or of characters. Anything else becomes <unk>."""

    suffix = ".vocabulary.json"

    def __init__(self, pieces: list[str]) -> None:
        self.pieces = pieces
        self._id_of = {piece: token for token, piece in enumerate(pieces) if token >= len(SPECIALS)}

    @classmethod
    def learn(cls, texts: Iterable[str], size: int | None, min_count: int) -> "ListTokenizer":
        """Make a vocabulary of the commonest pieces that occur at least `min_count` times, up to `size` in all."""
        if size is not None and size <= len(SPECIALS):
            raise InputError(
                Message(
                    "{option} is too small: the least is {least}.",
                    option=Option("--vocab", size),
                    least=len(SPECIALS) + 1,
                )
            )
        counts = Counter(piece for text in texts for piece in cls.cut(text))
        room = None if size is None else size - len(SPECIALS)
        return cls(SPECIALS + [piece for piece, count in counts.most_common(room) if count >= min_count])

    @staticmethod
    def cut(text: str) -> list[str]:
        """Cut a text into pieces, whether or not the vocabulary has them."""
        raise NotImplementedError

    def _pieces_to_encode(self, text: str) -> list[str]:
        """Return the pieces to look up. A subclass may leave some out."""
        return self.cut(text)

    def _ids(self, text: str) -> list[int]:
        return [self._id_of.get(piece, UNKNOWN) for piece in self._pieces_to_encode(text)]

    def out_of_vocabulary(self, text: str) -> list[str]:
        return [piece for piece in self._pieces_to_encode(text) if piece not in self._id_of]

    def to_bytes(self) -> bytes:
        return json.dumps(self.pieces, ensure_ascii=False, indent=0).encode()


class Characters(ListTokenizer):
    """A tokenizer with a token for each character."""

    kind = "character"

    @staticmethod
    def cut(text: str) -> list[str]:
        return list(text)

    def decode(self, ids: Sequence[int]) -> str:
        return "".join(self.pieces[token] for token in ids if token != END)


class Words(ListTokenizer):
    """A tokenizer with a token for each word and punctuation mark. In a script without spaces, it takes characters.

    A mark that touches its neighbour has `JOIN` on that side, so that decoding can leave the space out again:
    "Hi, Tom" is cut into "Hi", "‿," and "Tom".
    """

    kind = "word"
    JOIN = "‿"
    # These ranges go inside a regular expression's [ ]. They hold some Western marks and all of ASCII's, except the
    # apostrophe and the hyphen, which are parts of words such as "isn't" and "e-mail".
    _MARKS = r"""!-&(-,./:-@\[-`{-~¡«»¿„“”…"""
    _PIECE_PATTERN = (
        rf"[{UNSPACED}]"  # a character of a script without spaces
        rf"|(?:\d[.,:](?=\d)|[^\s{_MARKS}{UNSPACED}])+"  # a word, or a number such as 3.14
        rf"|(?P<mark>[{_MARKS}])"  # a punctuation mark
        "|(?P<no_break_space>[\xa0\u2007\u202f])"
    )

    @classmethod
    def cut(cls, text: str) -> list[str]:
        """Cut a text into words and marks, and add `JOIN` to each mark where it touches a neighbour."""
        pieces = []
        for match in re.finditer(cls._PIECE_PATTERN, text):
            piece = match[0]
            if match["mark"] or match["no_break_space"]:
                start, end = match.span()
                before = text[max(0, start - 1) : start]
                after = text[end : end + 1]
                piece = cls._joiner(match, before) + piece + cls._joiner(match, after)
            pieces.append(piece)
        return pieces

    @classmethod
    def _joiner(cls, match: re.Match[str], neighbour: str) -> str:
        """Return `JOIN` if the matched piece touches `neighbour`, the character beside it, and otherwise "".

        A mark touches anything but white space. A no-break space touches anything but an ordinary space.
        """
        touches = neighbour.strip() if match["mark"] else neighbour.strip(" ")
        return cls.JOIN if touches else ""

    def _pieces_to_encode(self, text: str) -> list[str]:
        """Drop any no-break space that has no token. Decoding then puts a plain space there, and not <unk>."""
        return [
            piece for piece in self.cut(text) if piece in self._id_of or not piece.strip(self.JOIN).isspace()
        ]

    def decode(self, ids: Sequence[int]) -> str:
        """Put spaces between the pieces, and take out those that are wrong: "Hi ‿, Tom" and "你 好" lose one each."""
        text = " ".join(self.pieces[token] for token in ids if token != END)
        joins = rf" ?{self.JOIN}+ ?"
        spaces_beside_unspaced = rf" (?=[{UNSPACED}])|(?<=[{UNSPACED}]) "
        return re.sub(f"{joins}|{spaces_beside_unspaced}", "", text)


class Subwords(Tokenizer):
    """A byte-pair encoding (BPE) tokenizer, by SentencePiece.

    Text survives exactly: nothing is normalised, and a character that has no piece is spelled in byte tokens.
    """

    kind = "subword"
    suffix = ".spm"
    MIN_SIZE = len(SPECIALS) + BYTE_TOKENS + 2  # The 2 are the space and one character.

    def __init__(self, model: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self._model = model
        self._processor = SentencePieceProcessor(model_proto=model)
        self.pieces = self._processor.id_to_piece(list(range(len(self._processor))))
        self._first_byte_id = self._processor.piece_to_id("<0x00>")

    def __getstate__(self) -> dict[str, object]:
        """Leave out the cache of words, which cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "_encode_word"}

    @classmethod
    def learn(
        cls,
        texts: Sequence[str],
        size: int,
        sentences: bool = True,
        whole: Sequence[str] = (),
        silent: Sequence[str] = (),
    ) -> "Subwords":
        """Learn a vocabulary of `size` pieces, or of fewer if the texts do not hold that many.

        `sentences` says that each text starts with a whole word, and is not cut from the middle of a longer text.
        `whole` lists strings that each become one piece, and are never split (SentencePiece's user-defined symbols).
        `silent` lists its control symbols, such as `START_BACK`, which get an id although no text is encoded to them.
        """
        from sentencepiece import SentencePieceTrainer

        min_size = cls.MIN_SIZE + len(silent)
        if size < min_size:
            raise InputError(
                Message(
                    "{option} is too small for subwords: the least is {least}, "
                    "as every byte needs a token. Raise it, or use {--tokens character}.",
                    option=Option("--vocab", size),
                    least=min_size,
                )
            )
        if len(texts) > MAX_BPE_SENTENCES:
            texts = random.Random(0).sample(texts, MAX_BPE_SENTENCES)
        # SentencePiece gives a piece to each character that it sees. If the vocabulary has no room for them all,
        # the rarest are hidden from it as spaces. The + 1 is the one character that `min_size` already counts.
        room_for_characters = size - len(whole) - min_size + 1
        rare_to_space = {
            ord(character): " " for character in _find_rare_characters(texts, room_for_characters)
        }
        # The language is taken to put spaces between words if over a quarter of the texts have one.
        is_spaced = sum(" " in text for text in texts) > len(texts) / 4
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=(text.translate(rare_to_space)[:MAX_BPE_SENTENCE_CHARACTERS] for text in texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            user_defined_symbols=list(whole),
            control_symbols=list(silent),
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            # The dummy prefix is a space before each text, so that a first word is cut like any other.
            add_dummy_prefix=sentences and is_spaced,
            max_sentence_length=4 * MAX_BPE_SENTENCE_CHARACTERS,  # in bytes, of which a character has up to 4
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=START,
            eos_id=END,
            num_threads=1,
            minloglevel=2,  # errors only
        )
        return cls(model.getvalue())

    def cut(self, text: str) -> list[str]:
        """Cut a text into its pieces."""
        valid_text = text.encode(errors="replace").decode()  # A lone surrogate becomes "?".
        return self._processor.encode(valid_text, out_type=str)

    def _ids(self, text: str) -> list[int]:
        # With the dummy prefix, a word alone gets the same pieces as it does after a space, and no piece spans
        # two words. So the text can be encoded word by word, through a cache.
        if self._has_dummy_prefix:
            words = text.split(" ")
            if all(words):  # An empty word comes from a repeated, leading or trailing space.
                return [token for word in words for token in self._encode_word(word)]
        return self._encode_text(text)

    @cached_property
    def _encode_word(self) -> Callable[[str], list[int]]:
        return lru_cache(MAX_CACHED_WORDS)(self._encode_text)

    def _encode_text(self, text: str) -> list[int]:
        """Encode a text with SentencePiece, and preserve any literal "▁", which it would take for a space.

        Each "▁" is swapped for a NUL, which is always encoded as the byte token <0x00>. Each such token is then
        replaced by the byte tokens of the character that stood there: a "▁", or a NUL of the text's own.
        """
        if SPACE not in text:
            return self._processor.encode(text.encode(errors="replace"))
        originals = iter(re.findall(f"[\0{SPACE}]", text))
        nul_id = self._first_byte_id  # <0x00>
        ids = []
        # With no "▁" left in its text, the recursive call returns at the test above.
        for token in self._encode_text(text.replace(SPACE, "\0")):
            if token == nul_id:
                ids += [self._first_byte_id + byte for byte in next(originals).encode()]
            else:
                ids.append(token)
        return ids

    @cached_property
    def _has_dummy_prefix(self) -> bool:
        """Whether SentencePiece puts a space before every text."""
        return self.cut(".")[0].startswith(SPACE)

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text that these ids spell. Bytes that make no whole character are dropped."""
        text = b"".join(self._bytes_of_pieces[token] for token in ids).decode(errors="ignore")
        return text.removeprefix(" ") if self._has_dummy_prefix else text

    @cached_property
    def _bytes_of_pieces(self) -> list[bytes]:
        """The bytes that each token adds to a text, by id. The special tokens add none."""
        spellings = [piece.replace(SPACE, " ").encode() for piece in self.pieces]
        first = self._first_byte_id
        spellings[first : first + BYTE_TOKENS] = [bytes([byte]) for byte in range(BYTE_TOKENS)]
        spellings[: len(SPECIALS)] = [b""] * len(SPECIALS)
        return spellings

    def out_of_vocabulary(self, text: str) -> list[str]:
        characters = text.replace(" ", "")
        return [character for character in characters if self._processor.piece_to_id(character) == UNKNOWN]

    def to_bytes(self) -> bytes:
        return self._model

    @cached_property
    def banned(self) -> list[int]:
        """The ids that must never be generated. They include <unk>, as byte tokens can spell any character."""
        return [UNKNOWN, *super().banned]

    def halves(self) -> dict[int, tuple[int, int]]:
        """Map the id of each merged piece to the ids of the two pieces that BPE merged it from.

        SentencePiece does not store its merges, but it numbers the pieces in the order in which it made them. So of
        the ways to split a piece, this takes the one whose halves both existed earliest.
        """
        first_learned_id = self._first_byte_id + BYTE_TOKENS
        id_of = {piece: token for token, piece in enumerate(self.pieces) if token >= first_learned_id}

        def id_of_later_half(split: tuple[str, str]) -> int:
            """Return the id of the later-made half. A single character exists from the start, whatever its id."""
            return max(id_of[half] if len(half) > 1 else 0 for half in split)

        halves = {}
        for piece, token in id_of.items():
            splits = [(piece[:position], piece[position:]) for position in range(1, len(piece))]
            splits = [(left, right) for left, right in splits if left in id_of and right in id_of]
            if splits:
                left, right = min(splits, key=id_of_later_half)
                halves[token] = (id_of[left], id_of[right])
        return halves


def _find_rare_characters(texts: Sequence[str], room: int) -> list[str]:
    """Return the characters to leave out of a vocabulary that has `room` places for characters."""
    counts = Counter("".join(texts).replace(" ", ""))
    if len(counts) <= room:
        return []
    kept_count = max(1, room * 4 // 5)  # This leaves a fifth of the room for merged pieces.
    return [character for character, _ in counts.most_common()[kept_count:]]


def from_bytes(kind: str, content: bytes) -> Tokenizer:
    """Make a tokenizer of this kind from the contents of its file."""
    if kind == Subwords.kind:
        return Subwords(content)
    list_tokenizers = {Words.kind: Words, Characters.kind: Characters}
    return list_tokenizers[kind](json.loads(content))
