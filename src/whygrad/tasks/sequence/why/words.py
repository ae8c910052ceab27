"""This module finds words: among a model's tokens, and in a plain text.

The reports of `whygrad why` speak of words, since a token may be half of one. In a script with no spaces (`UNSPACED`),
such as Chinese, a token is never joined to the next unless it is only part of a character.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from whygrad.text.tokenizers import UNSPACED

LETTER = rf"[^\W{UNSPACED}]"  # a letter or a digit, of a script that has spaces
# It matches at a place inside a word, as in "ca|t", "don|'t" and "don'|t".
INSIDE_WORD = re.compile(f"(?<={LETTER})['’]?{LETTER}|(?<={LETTER}['’]){LETTER}")
INCOMPLETE_CHARACTER = "\ufffd"  # what the first bytes of a character decode to, without the rest
MAX_ENDING_LETTERS = 2  # as in "cats" and "boxes"
# Two words count as the same if they begin alike. The comparison ignores a word's last `IGNORED_LAST_LETTERS` letters,
# but always covers its first `MIN_STEM_LETTERS`.
IGNORED_LAST_LETTERS = 3
MIN_STEM_LETTERS = 4


class Word(NamedTuple):
    """A word, and the slice of the tokens that spell it."""

    text: str
    start: int
    stop: int


def split_into_words(ids: Sequence[int], decode: Callable[[Sequence[int]], str]) -> list[Word]:
    """Group the tokens that spell one word, or one character."""
    # `prefixes[n]` is the text of the first n tokens, so its length tells where each token ends in the whole text.
    prefixes = [decode(ids[:count]).rstrip(INCOMPLETE_CHARACTER) for count in range(len(ids) + 1)]
    whole_text = prefixes[-1]
    words = []
    start = 0
    for stop in range(1, len(ids) + 1):
        end = len(prefixes[stop])
        text = whole_text[len(prefixes[start]) : end].strip(" ")
        ends_word = text and not INSIDE_WORD.match(whole_text, end)
        if ends_word or stop == len(ids):
            words.append(Word(text, start, stop))
            start = stop
    return words


def word_containing(words: Iterable[Word], position: int) -> Word | None:
    """Return the word to which the token at this position belongs."""
    return next((word for word in words if word.start <= position < word.stop), None)


def find_word(text: str, word: str) -> int | None:
    """Return where a text has a word, perhaps with an ending, but not inside another. Both are in lower case."""
    if not word or word not in text:
        return None
    match = _word_pattern(word).search(text)
    return match.start() if match else None


@cache
def _word_pattern(word: str) -> re.Pattern[str]:
    """Compile a pattern that for "cat" matches "cat" and "cats", but not "bobcat" or "catalogue"."""
    pattern = re.escape(word)
    if re.match(LETTER, word[0]):
        pattern = f"(?<!{LETTER}){pattern}"
    if re.match(LETTER, word[-1]):
        # A word of one or two letters gets no ending, or "a" would be found in "and".
        ending_letters = MAX_ENDING_LETTERS if len(word) > 2 else 0
        pattern += f"{LETTER}{{0,{ending_letters}}}(?!{LETTER})"
    return re.compile(pattern)


def distinct_words(texts: Iterable[str]) -> list[str]:
    """Return the texts in lower case, each once, without those that are only punctuation."""
    lowered = dict.fromkeys(text.lower() for text in texts)
    return [text for text in lowered if any(character.isalnum() for character in text)]


def without_stem_matches(words: Iterable[str], others: Sequence[str]) -> list[str]:
    """Return the words whose stem none of the others has. Of ["drinks", "tea"], ["drink"] leaves only "tea"."""
    missing = []
    for word in dict.fromkeys(words):
        stem_length = max(MIN_STEM_LETTERS, len(word) - IGNORED_LAST_LETTERS)
        if not any(other[:stem_length] == word[:stem_length] for other in others):
            missing.append(word)
    return missing
