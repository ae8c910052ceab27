"""This module normalises the spellings that change no meaning, but that a translation model has seldom seen.

Those are full-width letters, unusual quotation marks, words in capitals, and the mark of a menu's accelerator key
(the & of "E&xit"). Callers apply these functions to a source text before it is translated. Truecasing (restoring a
word's usual case) asks the model's tokenizer: a spelling that takes fewer tokens is the one that was common in its
training data.
"""

import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import regex

from whygrad.text.tokenizers import UNSPACED, Tokenizer

FULL_WIDTH = regex.compile(
    r"""
      [０-９Ａ-Ｚａ-ｚ％＄＠＿\uff66-\uff9f]+      # letters, digits and signs; also half-width katakana
    | (?<=[０-９\d])[．：](?=\d)                  # the point of ３．５, or the colon of １２：３０
    | (?<=[０-９])，(?=[０-９]{3}(?!\d))          # the comma of １，０００
    """,
    regex.VERBOSE,
)
TO_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
TO_CURLY_QUOTES = str.maketrans("「」『』", "“”‘’")

SHORT_LABEL = regex.compile(r"\p{L}+(?: \p{L}+){0,3}(?::|…|\.\.\.)?")  # up to four words: "Save Draft…"
CAPITALISED_WORD = regex.compile(r"\b\p{Lu}\p{Ll}+\b")  # "Draft"
WORD_IN_CAPITALS = regex.compile(r"(?<![\p{L}\d_])\p{Lu}[\p{Lu}'’]*+(?![\p{L}\d_])")  # "DON'T", but not "MP3"
FOUR_CAPITALS = regex.compile(r"\p{Lu}{4}")
MAX_ACRONYM_LETTERS = 3
UNKNOWN_PIECE_COST = 4  # A piece that the tokenizer lacks counts as this many extra tokens.
# A sentence's first word keeps its capital even if that takes this many more tokens.
FIRST_CAPITAL_ALLOWANCE = 2

MAX_LABEL_CHARACTERS = 120  # A longer text is no menu entry.
# An accelerator in brackets at the end of a label, as in "文件(&F)…".
BRACKETED_ACCELERATOR = regex.compile(r" ?[(（](?P<mark>[_&~])(?P<key>[A-Za-z\d])[)）](?=[.…:：]*$)")
# An accelerator inside a word, as in "_File" or "E&xit".
INLINE_ACCELERATOR = regex.compile(
    r"""
    (?<![^\s("'“„-])                                   # at the start, or after a space, bracket, quote or hyphen
    (?P<left>\p{L}*) (?P<mark>[_&]) (?P<right>\p{L}++) # "E", "&" and "xit"
    (?![\d_;=/@]|\.\w|\()                              # and not as in max_len2, &amp;, a_b@c.org or my_file.txt
    """,
    regex.VERBOSE,
)


def to_half_width(text: str) -> str:
    """Write full-width letters and digits as ASCII: ３ → 3. Chinese punctuation stays as it is."""
    if text.isascii():
        return text
    return FULL_WIDTH.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)


def with_straight_quotes(text: str) -> str:
    """Write apostrophes and quotation marks as a keyboard does: isn’t → isn't."""
    return text.translate(TO_STRAIGHT_QUOTES)


def with_curly_quotes(text: str) -> str:
    """Write corner brackets as the quotation marks of simplified Chinese: 「好」 → “好”."""
    return text.translate(TO_CURLY_QUOTES)


def truecase_label(text: str, tokenizer: Tokenizer) -> str:
    """In a short label, lower the case of each word that is one token in lower case, but several if capitalised.

    The model would take the capitalised word for a name: Draft is cut into D and raft.
    """

    def truecase(word: regex.Match[str]) -> str:
        lowered = word[0].lower()
        is_common_word = _count_tokens(lowered, tokenizer) == 1 and _count_tokens(word[0], tokenizer) > 1
        return lowered if is_common_word else word[0]

    return CAPITALISED_WORD.sub(truecase, text) if SHORT_LABEL.fullmatch(text) else text


def truecase_capitals(sentence: str, tokenizer: Tokenizer) -> str:
    """Give words in capitals their usual case: DELETE PAGE → Delete page.

    A word such as URL stays in capitals, because it takes fewer tokens that way.
    """
    is_all_capitals = sentence.isupper()
    # In mixed text, only a word longer than MAX_ACRONYM_LETTERS is recased, so most sentences need no work.
    if not (is_all_capitals or FOUR_CAPITALS.search(sentence)):
        return sentence

    def cost(word: str) -> int:
        """Count a word's tokens, with a penalty for each piece that is out of the vocabulary."""
        return UNKNOWN_PIECE_COST * len(tokenizer.out_of_vocabulary(word)) + _count_tokens(word, tokenizer)

    def cheapest_case(word: str, starts_sentence: bool) -> str:
        if starts_sentence and cost(word.capitalize()) <= cost(word.lower()) + FIRST_CAPITAL_ALLOWANCE:
            return word.capitalize()
        return min(word.lower(), word.capitalize(), key=cost)

    def is_better(recased: str, word: str) -> bool:
        """Tell whether the recased word costs little enough to replace the word in capitals."""
        # Among lower-case words, a word in capitals may well be an acronym. So it must be long, and recasing it
        # must more than halve its cost.
        if not is_all_capitals:
            return len(word) > MAX_ACRONYM_LETTERS and 2 * cost(recased) < cost(word)
        if word == "I":  # English always writes this word as a capital.
            return False
        if " " in sentence:  # A tie is enough in a sentence of several words, but not for a lone word.
            return cost(recased) <= cost(word)
        return cost(recased) < cost(word)

    def truecase(match: regex.Match[str]) -> str:
        word = match[0]
        starts_sentence = not any(map(str.isalpha, sentence[: match.start()]))
        recased = cheapest_case(word, starts_sentence)
        return recased if is_better(recased, word) else word

    return WORD_IN_CAPITALS.sub(truecase, sentence)


def _count_tokens(word: str, tokenizer: Tokenizer) -> int:
    return len(tokenizer.encode(word)) - 1  # The end token does not count.


class Accelerator(NamedTuple):
    """The key that chooses a menu's entry, as in _File, E&xit and 文件(&F)."""

    mark: str  # "_", "&" or "~"
    key: str
    bracketed: str = ""  # the whole of "(&F)", if it stood in brackets after the label

    def put_into(self, label: str) -> str:
        """Mark the accelerator in a translated label.

        The accelerator goes in brackets at the end if it came in brackets, or if the label has no letters or is in
        a script without spaces. Otherwise the mark goes before the key's letter at the start of a word, or else
        before that letter anywhere, or else before the label's first letter.
        """
        first_letter = regex.search(r"\p{L}", label)
        if self.bracketed or not first_letter or regex.search(f"[{UNSPACED}]", label):
            brackets = self.bracketed or f"({self.mark}{self.key.upper()})"
            end = len(label.rstrip(".…:："))
            return label[:end] + brackets + label[end:]
        at_word_start = regex.search(rf"(?i)\b{self.key}", label)
        anywhere = regex.search(f"(?i){self.key}", label)
        position = (at_word_start or anywhere or first_letter).start()
        return label[:position] + self.mark + label[position:]


def split_accelerator(label: str, is_word: Callable[[str], bool]) -> tuple[str, Accelerator | None]:
    """Return a label without its accelerator's mark, and the accelerator if it has one.

    `is_word` tells a marked word, such as de_fault, from an identifier, such as user_id.
    """
    has_mark = "_" in label or "&" in label or "~" in label
    if len(label) > MAX_LABEL_CHARACTERS or not has_mark:
        return label, None
    if match := BRACKETED_ACCELERATOR.search(label):
        bare_label = label[: match.start()] + label[match.end() :]
        return bare_label, Accelerator(match["mark"], match["key"], bracketed=match[0])

    matches = [match for match in INLINE_ACCELERATOR.finditer(label) if not _is_name_in_capitals(match)]
    if len(matches) != 1:
        return label, None
    match = matches[0]
    word = match["left"] + match["right"]
    # In lower case, an underscore could belong to an identifier, so there `is_word` decides.
    is_lower_case_word = word.islower() and (match["mark"] == "&" or is_word(word))
    # A word in mixed case, such as get_Value, is an identifier.
    if word.istitle() or word.isupper() or is_lower_case_word:
        bare_label = label[: match.start("mark")] + label[match.end("mark") :]
        return bare_label, Accelerator(match["mark"], match["right"][0])
    return label, None


def _is_name_in_capitals(match: regex.Match[str]) -> bool:
    """Tell whether what looks like an accelerator is a name such as AT&T or MAX_SIZE."""
    return bool(match["left"]) and (match["left"] + match["right"]).isupper()
