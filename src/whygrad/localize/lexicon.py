"""This module holds the lexicon: how often a model saw each source word, and what it was usually translated as.

A lexicon is learned from the training corpus (see `word_alignment`), and stored in the model folder. It lets the
translator warn of a rare word, or of one that was left out of a translation. All its words are in lower case.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from types import ModuleType
from typing import NamedTuple

import regex

from whygrad.text.tokenizers import UNSPACED

MAX_CHINESE_WORD_CHARACTERS = 6

# UNSPACED holds the characters of the scripts that are written without spaces, such as Chinese and Thai.
_CHINESE_RUN = r"(?P<chinese>\p{Han}+)"  # It is cut into words afterwards.
_OTHER_UNSPACED_LETTER = rf"[\p{{L}}&&[{UNSPACED}]]\p{{M}}*"
_SPACED_WORD = rf"(?:[\p{{L}}--[{UNSPACED}]]\p{{M}}*)+(?:['’]\p{{Ll}}+)?"  # cat, don't
_WORD = regex.compile(f"(?V1){_CHINESE_RUN}|{_OTHER_UNSPACED_LETTER}|{_SPACED_WORD}")
_ASCII_WORD = re.compile(r"[a-zA-Z]+(?:'[a-z]+)?")  # On ASCII text this matches as _WORD does, but faster.
_RECORD_END = b"}]"  # Each word's entry in the JSON ends with these two brackets.


class Entry(NamedTuple):
    """This is what a lexicon knows of one source word."""

    pairs: int  # how many training pairs hold it
    translations: dict[str, float]  # the likeliest first, each with its probability


UNSEEN = Entry(pairs=0, translations={})


class Lexicon(Mapping[str, Entry]):
    """This maps a word to its entry, or to UNSEEN. It is stored as JSON: {"word":[pairs,{"translation":0.9}],…}

    Parsing a large one whole takes longer than translating a sentence. So its entries stay text, in sorted order, and
    each is found by bisection and parsed when it is first asked for. That is safe because no word holds a character
    that JSON would escape.
    """

    def __init__(self, content: bytes = b"") -> None:
        self._content = content
        self._parsed: dict[str, Entry] = {}

    @classmethod
    def from_entries(cls, entries: Mapping[str, Entry]) -> "Lexicon":
        return cls(json.dumps(entries, ensure_ascii=False, separators=(",", ":")).encode())

    @classmethod
    def from_bytes(cls, content: bytes) -> "Lexicon":
        """Open a stored lexicon. No work is done until it is first used."""
        return cls(content)

    def to_bytes(self) -> bytes:
        """Return the stored form, with the words in order. An empty lexicon gives no bytes."""
        if not self:
            return b""
        return b"{" + b",".join(record + _RECORD_END for record in self._records) + b"}"

    @cached_property
    def _records(self) -> list[bytes]:
        """These are the sorted records. Each is one word's JSON without _RECORD_END, such as "cat":[9,{"猫":0.9"""
        body = self._content[1:-1].removesuffix(_RECORD_END)
        return sorted(body.split(_RECORD_END + b",")) if body else []

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[str]:
        # A record's word stands between its first two quotation marks.
        return (record.split(b'"', maxsplit=2)[1].decode() for record in self._records)

    def __contains__(self, word: object) -> bool:
        return self._find_record(str(word)) is not None

    def __getitem__(self, word: str) -> Entry:
        """Return a word's entry. A word that is not there gives UNSEEN, and no KeyError."""
        if word not in self._parsed:
            record = self._find_record(word)
            if record is None:
                return UNSEEN
            parsed = json.loads(b"{" + record + _RECORD_END + b"}")
            self._parsed[word] = Entry(*parsed[word])
        return self._parsed[word]

    def _find_record(self, word: str) -> bytes | None:
        records = self._records
        prefix = f'"{word}":'.encode(errors="replace")
        index = bisect_left(records, prefix)
        if index < len(records) and records[index].startswith(prefix):
            return records[index]
        return None

    @cached_property
    def most_pairs(self) -> int:
        """This is how many pairs hold the commonest word."""
        # Each count follows ":[" in the JSON, so no entry has to be parsed.
        counts = re.findall(rb":\[(\d+)", self._content)
        return max(map(int, set(counts)), default=0)

    def words(self, text: str) -> Iterator[str]:
        """Yield a text's words in lower case, as they would be looked up."""
        for match in _WORD.finditer(text.lower()):
            if match["chinese"]:
                yield from self._cut_chinese(match[0])
            else:
                yield match[0]

    def _cut_chinese(self, text: str) -> Iterator[str]:
        """Cut Chinese into the longest words that were seen (maximum matching), which needs no other dictionary."""
        start = 0
        while start < len(text):
            stop = min(len(text), start + MAX_CHINESE_WORD_CHARACTERS)
            while stop > start + 1 and text[start:stop] not in self:
                stop -= 1
            yield text[start:stop]
            start = stop

    def plus(self, newer: "Lexicon") -> "Lexicon":
        """Return this lexicon merged with a fine-tuning corpus's lexicon.

        Counts add up, and all translations are kept. A translation that is in both keeps its old probability.
        """
        entries = dict(self)
        for word, new in newer.items():
            old = self[word]
            entries[word] = Entry(old.pairs + new.pairs, new.translations | old.translations)
        return Lexicon.from_entries(entries)


def split_words(text: str) -> list[str]:
    """Return a sentence's words as they are written, with no lexicon. Chinese is cut by the jieba segmenter."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    words = []
    for match in _WORD.finditer(text):
        if match["chinese"]:
            words += _jieba().cut(match[0], hmm=False)
        else:
            words.append(match[0])
    return words


@cache
def _jieba() -> ModuleType:
    import rjieba  # Its dictionary takes a while to load.

    return rjieba


def occurs_loosely(word: str, text: str) -> bool:
    """Tell whether a text has a word, perhaps inflected or in a compound. Both must be in lower case."""
    stem = word[: max(4, len(word) - 3)]  # The last three letters may differ, but not the first four.
    return stem in text
