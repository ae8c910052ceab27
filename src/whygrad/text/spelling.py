"""These spellings change no meaning: full-width letters, curly quotes, capitals, and an accelerator key's mark."""

import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import regex

from whygrad.text.tokenizers import UNSPACED, Tokenizer

_WIDE = regex.compile(
    r"[０-９Ａ-Ｚａ-ｚ％＄＠＿\uff66-\uff9f]+|(?<=[０-９\d])[．：](?=\d)|(?<=[０-９])，(?=[０-９]{3}(?!\d))"
)
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_CURLY_QUOTES = str.maketrans("「」『』", "“”‘’")
_LABEL = regex.compile(r"\p{L}+(?: \p{L}+){0,3}(?::|…|\.\.\.)?")
_CAPITALISED = regex.compile(r"\b\p{Lu}\p{Ll}+\b")
_IN_CAPITALS = regex.compile(r"(?<![\p{L}\d_])\p{Lu}[\p{Lu}'’]*+(?![\p{L}\d_])")
_SHOUTED = regex.compile(r"\p{Lu}{4}")
_AFTER = regex.compile(r" ?[(（][_&~][A-Za-z\d][)）](?=[.…:：]*$)")
_WITHIN = regex.compile(r"(?<![^\s(\"'“„-])(\p{L}*)([_&])(\p{L}++)(?![\d_;=/@]|\.\w|\()")


def narrowed(text: str) -> str:
    """３ → 3. Chinese punctuation stays as it is."""
    return text if text.isascii() else _WIDE.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text)


def with_straight_quotes(text: str) -> str:
    """Write apostrophes and quotation marks as a keyboard does: isn’t → isn't."""
    return text.translate(_STRAIGHT_QUOTES)


def with_curly_quotes(text: str) -> str:
    """Write corner brackets as the quotation marks of simplified Chinese: 「好」 → “好”."""
    return text.translate(_CURLY_QUOTES)


def truecased_label(text: str, tokens: Tokenizer) -> str:
    """Lower each word of a short label that is one token in small letters, and several with its capital.

    The model would take such a word for a name: Draft is cut into D and raft.
    """

    def count_tokens(word: str) -> int:
        return len(tokens.encode(word)) - 1  # The end token does not count.

    def truecase(word: regex.Match[str]) -> str:
        lowered = word[0].lower()
        is_common_word = count_tokens(lowered) == 1 and count_tokens(word[0]) > 1
        return lowered if is_common_word else word[0]

    return _CAPITALISED.sub(truecase, text) if _LABEL.fullmatch(text) else text


def calmed(sentence: str, tokens: Tokenizer) -> str:
    """DELETE PAGE → Delete page. A word stays as it is if the model spells it better so, as it does URL."""
    is_whole, has_several = sentence.isupper(), " " in sentence
    if not (is_whole or _SHOUTED.search(sentence)):
        return sentence

    def cost(word: str) -> int:
        return 4 * len(tokens.unspelled(word)) + len(tokens.encode(word)) - 1

    def calm(word: regex.Match[str]) -> str:
        ways = word[0].lower(), word[0].capitalize()
        is_first = not any(map(str.isalpha, sentence[: word.start()]))
        best = ways[1] if is_first and cost(ways[1]) <= cost(ways[0]) + 2 else min(ways, key=cost)
        if is_whole:
            return best if word[0] != "I" and cost(best) < cost(word[0]) + has_several else word[0]
        return best if len(word[0]) > 3 and 2 * cost(best) < cost(word[0]) else word[0]

    return _IN_CAPITALS.sub(calm, sentence)


class Accelerator(NamedTuple):
    """The key that chooses a menu's entry: _File, E&xit, 文件(&F)."""

    mark: str
    key: str
    bracketed: str = ""  # as it stood after the label

    def put_into(self, label: str) -> str:
        """Before the same letter if the translation has it, at the start of a word if possible."""
        end = len(label.rstrip(".…:："))
        if self.bracketed or regex.search(f"[{UNSPACED}]", label) or not regex.search(r"\p{L}", label):
            return label[:end] + (self.bracketed or f"({self.mark}{self.key.upper()})") + label[end:]
        places = (
            regex.search(pattern, label) for pattern in (rf"(?i)\b{self.key}", f"(?i){self.key}", r"\p{L}")
        )
        place = next(filter(None, places)).start()
        return label[:place] + self.mark + label[place:]


def without_accelerator(label: str, is_word: Callable[[str], bool]) -> tuple[str, Accelerator | None]:
    """`is_word` tells de_fault from user_id."""
    if len(label) > 120 or not ("_" in label or "&" in label or "~" in label):
        return label, None
    if after := _AFTER.search(label):
        return label[: after.start()] + label[after.end() :], Accelerator(
            after[0][-3], after[0][-2], after[0]
        )
    found = [match for match in _WITHIN.finditer(label) if (match[1] + match[3]).isupper() <= (not match[1])]
    if len(found) == 1:
        left, mark, right = found[0].groups()
        word = left + right
        is_label = word.istitle() or word.isupper() or (mark == "&" and word.islower())
        if is_label or (word.islower() and is_word(word)):
            return label[: found[0].start(2)] + label[found[0].end(2) :], Accelerator(mark, right[0])
    return label, None
