"""How often a model saw each source word, and what the word was usually translated as."""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import regex

from whygrad.text.tokenizers import UNSPACED

MOST_CELLS = 4_000_000  # pairs of a source word and a target word, to learn translations from
LONGEST_WORD = 6  # Chinese characters
_WORD = regex.compile(
    rf"(?V1)(\p{{Han}}+)|[\p{{L}}&&[{UNSPACED}]]\p{{M}}*|(?:[\p{{L}}--[{UNSPACED}]]\p{{M}}*)+(?:['’]\p{{Ll}}+)?"
)
_ASCII_WORD = re.compile(r"[a-zA-Z]+(?:'[a-z]+)?")  # the same, and faster


class Entry(NamedTuple):
    pairs: int  # that hold the word
    translations: dict[str, float]  # in lower case, the likeliest first, each with its probability


UNSEEN = Entry(0, {})


class Lexicon(Mapping[str, Entry]):
    """This maps a word to its entry, or to UNSEEN. It is stored as JSON: {"word":[pairs,{"translation":0.9}],…}

    Parsing a large one whole takes longer than translating a sentence. So its entries stay text, in sorted order, and
    each is found by bisection and parsed when it is first asked for. No word holds a sign that JSON would escape.
    """

    def __init__(self, records: Iterable[bytes] = ()) -> None:
        """A record is one word's part of the JSON, without its last two brackets."""
        self._records = sorted(records)
        self._parsed: dict[str, Entry] = {}

    @classmethod
    def of(cls, entries: Mapping[str, Entry]) -> "Lexicon":
        return cls.from_bytes(json.dumps(entries, ensure_ascii=False, separators=(",", ":")).encode())

    @classmethod
    def from_bytes(cls, content: bytes) -> "Lexicon":
        inside = content[1:-1].removesuffix(b"}]")
        return cls(inside.split(b"}],") if inside else ())

    def to_bytes(self) -> bytes:
        return b"{" + b"}],".join(self._records) + b"}]}" if self else b""

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[str]:
        return (record.split(b'"', 2)[1].decode() for record in self._records)

    def __contains__(self, word: object) -> bool:
        return self._record(str(word)) is not None

    def __getitem__(self, word: str) -> Entry:
        if word not in self._parsed:
            record = self._record(word)
            if record is None:
                return UNSEEN
            self._parsed[word] = Entry(*json.loads(b"{" + record + b"}]}")[word])
        return self._parsed[word]

    def _record(self, word: str) -> bytes | None:
        key = f'"{word}":'.encode(errors="replace")
        place = bisect_left(self._records, key)
        is_there = place < len(self._records) and self._records[place].startswith(key)
        return self._records[place] if is_there else None

    @cached_property
    def most_pairs(self) -> int:
        """Count the pairs that hold the commonest word."""
        counts = re.findall(rb":\[(\d+)", b"".join(self._records))
        return max(map(int, set(counts)), default=0)

    def words(self, text: str) -> Iterator[str]:
        """Chinese is cut into the longest words that were seen, which needs no dictionary to be loaded."""
        for match in _WORD.finditer(text.lower()):
            run, start = match[0], 0
            if not match[1]:
                yield run
            while match[1] and start < len(run):
                stop = min(len(run), start + LONGEST_WORD)
                while stop > start + 1 and run[start:stop] not in self:
                    stop -= 1
                yield run[start:stop]
                start = stop

    def plus(self, newer: "Lexicon") -> "Lexicon":
        """After fine-tuning, a word has been seen in both corpora, and may mean what it did in either."""
        merged = {
            word: Entry(self[word].pairs + pairs, translations | self[word].translations)
            for word, (pairs, translations) in newer.items()
        }
        return Lexicon.of({**self, **merged})


def cut(text: str) -> list[str]:
    """The words of a sentence in a corpus, as they are written there."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    found = _WORD.finditer(text)
    return [word for match in found for word in (_jieba().cut(match[1], False) if match[1] else [match[0]])]


@cache
def _jieba() -> Any:
    import rjieba

    return rjieba


def is_in(word: str, text: str) -> bool:
    """Loosely, since words are inflected and compounded. Both are in lower case."""
    return word[: max(4, len(word) - 3)] in text


def counted(sentences: Iterable[Sequence[str]]) -> Counter[str]:
    return Counter(word for words in sentences for word in dict.fromkeys(map(str.lower, words)))


def translations(
    sources: Sequence[Sequence[str]], targets: Sequence[Sequence[str]]
) -> tuple[dict[str, dict[str, float]], dict[str, str]]:
    """For each source word, its likely translations; and the words that are each other's best by far.

    This is IBM model 1 (Brown et al. 1993), both ways: each word shares itself out among the words of the other
    sentence by how likely each is to give it, and the shares, summed over the corpus, are the new likelihoods.
    """
    cells = sum(len(source) * len(target) for source, target in zip(sources, targets, strict=True))
    every = 1 + cells // MOST_CELLS
    (source_words, source_ids, heights), (target_words, target_ids, widths) = (
        _numbered(side[::every]) for side in (sources, targets)
    )
    # A cell for each source token with each target token of the same pair.
    row_widths = np.repeat(widths, heights)
    row = np.repeat(np.arange(len(source_ids)), row_widths)
    first_column = np.repeat(np.cumsum(widths) - widths, heights) - (np.cumsum(row_widths) - row_widths)
    column = np.arange(len(row)) + first_column[row]
    links, link = np.unique(source_ids[row] * len(target_words) + target_ids[column], return_inverse=True)
    source, target = np.divmod(links, len(target_words))

    def counts(given: np.ndarray, token: np.ndarray) -> np.ndarray:
        expected: np.ndarray = np.ones(len(links))
        for _ in range(5):
            likelihood = (expected / (np.bincount(given, expected)[given] + 0.5))[link]  # 0.5 doubts the rare
            expected = np.bincount(link, likelihood / np.bincount(token, likelihood)[token])
        return expected

    agreed = np.minimum(counts(source, column), counts(target, row))
    forward, backward = agreed / np.bincount(source_ids)[source], agreed / np.bincount(target_ids)[target]
    likely: dict[str, dict[str, float]] = {}
    twins = {}
    kept = np.flatnonzero((forward >= 0.04) & (source > 0) & (target > 0))
    for n in kept[np.argsort(-forward[kept], kind="stable")].tolist():
        word, translation = source_words[source[n]], target_words[target[n]]
        if word not in likely and agreed[n] >= 2 and forward[n] >= 0.3 and backward[n] >= 0.15:
            twins[word] = translation
        if len(likely.setdefault(word, {})) < 5:
            likely[word][translation] = round(float(forward[n]), 2)
    return likely, twins


def _numbered(sentences: Sequence[Sequence[str]]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Each sentence gets an empty word too, number 0, for the other language's words that translate nothing."""
    numbers = {"": 0}
    ids = [numbers.setdefault(word.lower(), len(numbers)) for words in sentences for word in ("", *words)]
    return list(numbers), np.array(ids), np.array([1 + len(words) for words in sentences])
