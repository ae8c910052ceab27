"""From text to token ids and back."""

import io
import json
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from whygrad.errors import InputError
from whygrad.text.folding import fold

PAD, UNKNOWN, START, END = range(4)
SPECIALS = ["<pad>", "<unk>", "<s>", "</s>"]
START_BACK = "<s2>"  # what a model that translates both ways starts its second direction from
SPACE = "▁"  # as SentencePiece writes it
# Scripts that are written without spaces: Thai and Lao, Myanmar, Khmer, and Chinese and Japanese.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
UNSPACED += "\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff65\U00020000-\U0003ffff"
SAMPLE = 200_000  # sentences are enough to learn subwords from
_ODD = 0x9E3779B97F4A7C15


class Tokenizer:
    """Subclasses give `kind`, `pieces`, `_ids`, `decode` and `to_bytes`."""

    kind: str
    suffix: str  # of its file in a model folder
    pieces: list[str]
    unknown, start, end = UNKNOWN, START, END
    folds = False  # traditional Chinese into simplified, before anything else
    tags: Sequence[str] = ()  # of the languages that its model writes, if there are several
    usual_tag = ""  # for a text that has none
    is_published = False  # True of a tokenizer that came with a published model

    def __len__(self) -> int:
        return len(self.pieces)

    @property
    def input_pieces(self) -> list[str]:
        """The pieces that this tokenizer can cut a source text into."""
        return self.pieces

    def encode(self, text: str) -> list[int]:
        """The text's ids, and then the end token."""
        return [*self._ids(fold(text) if self.folds else text), self.end]

    def piece(self, token: int) -> str:
        return self.pieces[token]

    @cached_property
    def banned(self) -> list[int]:
        """Ids that must never be generated: padding, the start token, and whatever would break a line."""
        breaks = re.compile(r"<0x([01].|7F)>$|.*[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]", re.DOTALL)
        return [
            n
            for n, piece in enumerate(self.pieces)
            if piece in ("<pad>", "<s>", START_BACK) or n == self.start or breaks.match(piece)
        ]

    @cached_property
    def hashes(self) -> np.ndarray:
        """[2, V]: a text's hash, times a piece's first number, plus its second, is the hash of the two together."""
        width = max(map(len, self.pieces))
        codes = np.array(self.pieces, f"U{width}").view(np.uint32).reshape(-1, width)
        factors, terms = np.ones(len(codes), np.uint64), np.zeros(len(codes), np.uint64)
        for column in codes.T:
            step = np.where(column > 0, np.uint64(_ODD), np.uint64(1))
            factors, terms = factors * step, terms * step + column
        return np.stack([factors, terms])

    def halves(self) -> dict[int, tuple[int, int]]:
        """For each merged piece, two shorter ones that spell it."""
        return {}

    def unspelled(self, text: str) -> list[str]:
        """The words or characters of the text that have no token of their own."""
        raise NotImplementedError

    def _ids(self, text: str) -> list[int]:
        raise NotImplementedError

    def decode(self, ids: Sequence[int]) -> str:
        raise NotImplementedError

    def to_bytes(self) -> bytes:
        raise NotImplementedError


class Listed(Tokenizer):
    """A list of whole words or of characters. Anything else becomes <unk>."""

    suffix = ".vocabulary.json"

    def __init__(self, pieces: list[str]) -> None:
        self.pieces = pieces
        self._index = {piece: n for n, piece in enumerate(pieces) if n >= len(SPECIALS)}

    @classmethod
    def learn(cls, texts: Iterable[str], size: int | None, min_count: int) -> "Listed":
        if size is not None and size <= len(SPECIALS):
            raise InputError(f"--vocab {size} is too small: the least is {len(SPECIALS) + 1}.")
        counts = Counter(piece for text in texts for piece in cls.cut(text))
        common = counts.most_common(size and size - len(SPECIALS))
        return cls(SPECIALS + [piece for piece, count in common if count >= min_count])

    @staticmethod
    def cut(text: str) -> list[str]:
        raise NotImplementedError

    def _kept(self, text: str) -> list[str]:
        return self.cut(text)

    def _ids(self, text: str) -> list[int]:
        return [self._index.get(piece, UNKNOWN) for piece in self._kept(text)]

    def unspelled(self, text: str) -> list[str]:
        return [piece for piece in self._kept(text) if piece not in self._index]

    def to_bytes(self) -> bytes:
        return json.dumps(self.pieces, ensure_ascii=False, indent=0).encode()


class Characters(Listed):
    kind = "character"

    @staticmethod
    def cut(text: str) -> list[str]:
        return list(text)

    def decode(self, ids: Sequence[int]) -> str:
        return "".join(self.pieces[n] for n in ids if n != END)


class Words(Listed):
    """Words and punctuation marks; in a script that has no spaces, characters."""

    kind = "word"
    # A mark that touches its neighbour says so with JOIN on that side, so that it can be put back.
    JOIN = "‿"
    _MARKS = r"""!-&(-,./:-@\[-`{-~¡«»¿„“”…"""
    _NO_BREAK = "\xa0\u2007\u202f"  # These spaces are marks too.
    _TOKEN = rf"[{UNSPACED}]|(?:\d[.,:](?=\d)|[^\s{_MARKS}{UNSPACED}])+|([{_MARKS}])|([{_NO_BREAK}])"

    @classmethod
    def cut(cls, text: str) -> list[str]:
        pieces = []
        for match in re.finditer(cls._TOKEN, text):
            before, after = (
                text[max(0, match.start() - 1) : match.start()],
                text[match.end() : match.end() + 1],
            )
            left, right = (
                cls.JOIN if (match[1] and side.strip()) or (match[2] and side.strip(" ")) else ""
                for side in (before, after)
            )
            pieces.append(left + match[0] + right)
        return pieces

    def _kept(self, text: str) -> list[str]:
        """A no-break space that has no token is a plain space, which is nearer than <unk>."""
        return [p for p in self.cut(text) if p in self._index or not p.strip(self.JOIN).isspace()]

    def decode(self, ids: Sequence[int]) -> str:
        text = " ".join(self.pieces[n] for n in ids if n != END)
        return re.sub(rf" ?{self.JOIN}+ ?| (?=[{UNSPACED}])|(?<=[{UNSPACED}]) ", "", text)


class Subwords(Tokenizer):
    """SentencePiece. Text survives exactly: nothing is normalised, and a rare character is spelled in bytes."""

    kind, suffix = "subword", ".spm"
    LEAST = len(SPECIALS) + 256 + 2  # the bytes, the space, and one character

    def __init__(self, model: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self._model, self._processor = model, SentencePieceProcessor(model_proto=model)
        self.pieces = self._processor.id_to_piece(list(range(len(self._processor))))
        self._bytes = self._processor.piece_to_id("<0x00>")  # the first of the 256 byte tokens

    def __getstate__(self) -> dict[str, object]:
        """Leave out the cache of words, which cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "_remembered"}

    @classmethod
    def learn(
        cls,
        texts: Sequence[str],
        size: int,
        sentences: bool = True,
        whole: Sequence[str] = (),
        silent: Sequence[str] = (),
    ) -> "Subwords":
        """At most `size` pieces; fewer if the texts do not hold that many. Each of `whole` is one of them,
        and so is each of `silent`, which no text gives.

        `sentences` begin with a whole word.
        """
        from sentencepiece import SentencePieceTrainer

        if size < cls.LEAST + len(silent):
            raise InputError(
                f"--vocab {size} is too small for subwords: the least is {cls.LEAST + len(silent)}, "
                "as every byte needs a token. Raise it, or use --tokens character."
            )
        if len(texts) > SAMPLE:
            texts = random.Random(0).sample(texts, SAMPLE)
        # SentencePiece gives each character that it sees a piece, so those that don't fit are hidden from it.
        counts = Counter("".join(texts).replace(" ", ""))
        room = size - len(whole) - len(silent) - cls.LEAST + 1
        room = room if len(counts) <= room else max(1, room * 4 // 5)
        rare = {ord(character): " " for character, _ in counts.most_common()[room:]}
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=(text.translate(rare)[:4000] for text in texts),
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
            add_dummy_prefix=sentences and sum(" " in text for text in texts) > len(texts) / 4,
            max_sentence_length=16000,
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=START,
            eos_id=END,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    @cached_property
    def banned(self) -> list[int]:
        return [UNKNOWN, *super().banned]

    def halves(self) -> dict[int, tuple[int, int]]:
        index = {piece: n for n, piece in enumerate(self.pieces) if n >= self._bytes + 256}
        halves = {}
        for piece, n in index.items():
            cuts = ((piece[:k], piece[k:]) for k in range(1, len(piece)))
            if ways := [cut for cut in cuts if cut[0] in index and cut[1] in index]:
                # Pieces are numbered as they were merged, so the halves that were ready first made this one.
                left, right = min(ways, key=lambda cut: max(index[half] * (len(half) > 1) for half in cut))
                halves[n] = index[left], index[right]
        return halves

    def cut(self, text: str) -> list[str]:
        return self._processor.encode(text.encode(errors="replace").decode(), out_type=str)

    def _ids(self, text: str) -> list[int]:
        # No piece spans a space, and most words come again and again.
        if self._leading_space and all(words := text.split(" ")):
            return [token for word in words for token in self._remembered(word)]
        return self._spell(text)

    def _spell(self, text: str) -> list[int]:
        if SPACE not in text:
            return self._processor.encode(text.encode(errors="replace"))
        # SentencePiece would take the mark for a space. NUL, which is never a piece, keeps its place.
        hidden = iter(re.findall(f"[\0{SPACE}]", text))
        ids = []
        for token in self._spell(text.replace(SPACE, "\0")):
            ids += [self._bytes + byte for byte in next(hidden).encode()] if token == self._bytes else [token]
        return ids

    @cached_property
    def _remembered(self) -> Callable[[str], list[int]]:
        return lru_cache(2**17)(self._spell)

    @cached_property
    def _leading_space(self) -> bool:
        return self.cut(".")[0].startswith(SPACE)

    def unspelled(self, text: str) -> list[str]:
        return [c for c in text if c != " " and self._processor.piece_to_id(c) == UNKNOWN]

    def decode(self, ids: Sequence[int]) -> str:
        """Bytes that make no whole character are dropped."""
        spelled = b"".join(map(self._spelled.__getitem__, ids))
        return spelled.decode(errors="ignore").removeprefix(" " * self._leading_space)

    @cached_property
    def _spelled(self) -> list[bytes]:
        spelled = [piece.replace(SPACE, " ").encode() for piece in self.pieces]
        spelled[self._bytes : self._bytes + 256] = (bytes([byte]) for byte in range(256))
        return [b""] * len(SPECIALS) + spelled[len(SPECIALS) :]

    def to_bytes(self) -> bytes:
        return self._model


def from_bytes(kind: str, content: bytes) -> Tokenizer:
    if kind == "subword":
        return Subwords(content)
    return {"word": Words, "character": Characters}[kind](json.loads(content))
