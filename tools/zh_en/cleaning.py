"""This module turns the raw pairs of any source into clean pairs of sentences, and drops those that are unfit.

A slot is a placeholder token between ⟦ and ⟧, which the model learns to copy. In documentation, each piece of code that
both sides share becomes one.
"""

from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import NamedTuple

import regex

from whygrad.localize import paragraphs
from whygrad.localize.protect import SLOTS
from whygrad.text.folding import fold
from whygrad.text.spelling import to_half_width, with_curly_quotes, with_straight_quotes


class Pair(NamedTuple):
    """This is a text in Chinese with its counterpart in English."""

    chinese: str
    english: str


MAX_ENGLISH_WORDS = 60
# A sentence has about 1.7 Chinese characters for each English word. The bounds leave room for either style.
USUAL_LENGTH_RATIO = 1.7
MIN_LENGTH_RATIO = 0.85
MAX_LENGTH_RATIO = 3.2
LENGTH_SLACK_CHARACTERS = 2  # A short label may be of any proportion.
MAX_UNTRANSLATED_WORDS = 2  # English words on the Chinese side that are followed by another

HAN = regex.compile(r"\p{Han}")
SLOT = regex.compile(r"⟦\w+⟧")
_LATIN_WORD = regex.compile(SLOT.pattern + r"|[\p{Latin}\d][\p{Latin}\d'.,]*")  # a slot, "don't" or "3.5"
_TWO_LETTERS = regex.compile("[A-Za-z]{2}")
_WORD_BEFORE_A_WORD = regex.compile(r"\b[a-z]+ (?=[a-z])")

_CHINESE = r"\p{Han}，。、；：！？（）《》“”‘’"
_SPACE_BESIDE_CHINESE = regex.compile(f"(?<=[{_CHINESE}]) +| +(?=[{_CHINESE}])")
_IN_STRAIGHT_QUOTES = regex.compile(r'"([^"]*)"')
_HAN_IN_NARROW_BRACKETS = regex.compile(r"\(([^()]*\p{Han}[^()]*)\)")  # "(注释)"
# A full stop counts only at the end of the text, and not as part of an ellipsis.
_NARROW_MARK_AFTER_HAN = regex.compile(r"(?<=\p{Han}) ?(?:[,;:!?]|\.$(?<!\.\.))")
_WIDE_MARKS = str.maketrans(",;:!?.", "，；：！？。")
_MIDDLE_DOTS = str.maketrans("‧・", "··")

# A model that never meets these words cannot write them where the source has none.
_OFFENSIVE_ENGLISH = regex.compile(
    r"(?i)fuck|shit|bitch|\b(?:cunt|nigg(?:er|a)|negro|fag(?:got)?|whore|slut|bastard|ass(?:hole)?|arse|dick(?:head)?"
    r"|cock|pussy|piss|goddam|retard|wank|twat|chink|jap|crap|dumbass|jackass|darkie|injun|boob|tit|blowjob)"
    r"(?:e?s|ed|ing|n|ned)?\b"
)
_OFFENSIVE_CHINESE = regex.compile(
    "他妈的|你妈的|^妈的|他娘的|特么|操你|我操|卧槽|我靠|肏|屌|屄|傻逼|傻B|牛逼|装逼|婊|贱人|贱货|王八蛋|狗娘|狗日|"
    "狗屎|杂种|黑鬼|支那|鸡巴|屁眼|荡妇|淫妇"
)

# reST's roles, literals and links, and Markdown's code. What they hold is copied, and never translated.
_CODE = regex.compile(
    r"""
    ``.+?``                           # ``literal``
    | (?::[\w.+-]+)+ :`[^`]+`         # :py:func:`print`
    | `[^`]+` _{0,2}                  # `code`, or a `link`_
    | https?://[!-'*-~]+ (?<![.,;:])  # a web address, without the punctuation after it
    | ⟦[^⟧]+⟧                         # a placeholder that `interfaces` has marked
    """,
    regex.VERBOSE,
)
_NUMBERED_CODE = regex.compile(r"⟦Code\d+⟧")  # what stands for a piece of code until it is given a slot
_LINK_WITH_TEXT = regex.compile(r"(?::[\w.+-]+)*:?`([^`<]+?) ?<[^`>]+>`_{0,2}")  # :ref:`text <target>`
_PROSE_ROLE = regex.compile(r":(?:term|dfn|abbr|guilabel|menuselection):`([^`]+)`")  # :term:`text`
_EMPHASIS = regex.compile(r"(?<![*\w--\p{Han}])\*{1,2}([^*\s][^*]*?)\*{1,2}(?!\*)", regex.V1)  # *a* or **b**


def clean(pairs: Iterable[Pair], has_markup: bool = False) -> Iterator[Pair]:
    """Yield the sentences of these pairs that are fit to learn from."""
    for number, pair in enumerate(pairs):
        if has_markup:
            pair = _strip_markup(pair)
        for sentence in _split_sentences(pair):
            if has_markup:
                sentence = _assign_slots(sentence, number)
            sentence = normalise(sentence)
            if _is_usable(sentence):
                yield sentence


def normalise(pair: Pair) -> Pair:
    """Write both sides in one style: simplified characters, each language's own punctuation, no needless space."""
    chinese = " ".join(to_half_width(fold(pair.chinese)).split())
    chinese = with_curly_quotes(chinese).translate(_MIDDLE_DOTS)
    chinese = _IN_STRAIGHT_QUOTES.sub(r"“\1”", chinese)
    chinese = _HAN_IN_NARROW_BRACKETS.sub(r"（\1）", chinese)
    chinese = _NARROW_MARK_AFTER_HAN.sub(lambda mark: mark[0].translate(_WIDE_MARKS), chinese)
    chinese = _SPACE_BESIDE_CHINESE.sub("", chinese)
    english = " ".join(with_straight_quotes(pair.english).split())
    return Pair(chinese, english)


def is_offensive(pair: Pair) -> bool:
    return bool(_OFFENSIVE_ENGLISH.search(pair.english) or _OFFENSIVE_CHINESE.search(pair.chinese))


def _strip_markup(pair: Pair) -> Pair:
    """Put each piece of code that both sides share between ⟦ and ⟧, and reduce other markup to its words."""
    shared = set(_CODE.findall(pair.chinese)) & set(_CODE.findall(pair.english))
    shared |= set(_EMPHASIS.findall(pair.chinese)) & set(_EMPHASIS.findall(pair.english))
    names = {code: f"⟦Code{number}⟧" for number, code in enumerate(sorted(shared))}

    def strip(text: str) -> str:
        text = _CODE.sub(lambda code: names.get(code[0], code[0]), text)
        text = _LINK_WITH_TEXT.sub(r"\1", text)
        text = _PROSE_ROLE.sub(r"\1", text)
        text = _EMPHASIS.sub(lambda stressed: names.get(stressed[1], stressed[1]), text)
        return text.replace("\\ ", "").replace("::", ":")

    return Pair(strip(pair.chinese), strip(pair.english))


def _assign_slots(pair: Pair, turn: int) -> Pair:
    """Give each piece of code one of the model's slots. They take turns, so that each is learned as well."""
    slots = SLOTS["name"]
    first = turn % len(slots)
    codes = dict.fromkeys(_NUMBERED_CODE.findall(pair.english))
    slot_of = dict(zip(codes, cycle(slots[first:] + slots[:first])))

    def fill(text: str) -> str:
        return _NUMBERED_CODE.sub(lambda code: slot_of.get(code[0], code[0]), text)

    return Pair(fill(pair.chinese), fill(pair.english))


def _split_sentences(pair: Pair) -> list[Pair]:
    """Split a paragraph if both sides have as many sentences, and their lengths agree."""
    # The Chinese semicolon is hidden meanwhile, so that it ends no sentence.
    chinese = _split_text(pair.chinese.replace("；", "\0"))
    english = _split_text(pair.english)
    if len(chinese) != len(english):
        return [pair]
    sentences = [Pair(zh.replace("\0", "；"), en) for zh, en in zip(chinese, english, strict=True)]
    return sentences if all(map(_have_like_lengths, sentences)) else [pair]


def _split_text(text: str) -> list[str]:
    return paragraphs.split(text, fits=lambda _: True)


def _have_like_lengths(pair: Pair) -> bool:
    """Return whether the two sides' lengths are in a likely proportion for a translation."""
    words = len(_LATIN_WORD.findall(pair.english.replace("-", " ")))
    characters = len(HAN.findall(pair.chinese)) + USUAL_LENGTH_RATIO * len(_LATIN_WORD.findall(pair.chinese))
    min_characters = MIN_LENGTH_RATIO * words - LENGTH_SLACK_CHARACTERS
    max_characters = MAX_LENGTH_RATIO * words + LENGTH_SLACK_CHARACTERS
    return min_characters <= characters <= max_characters


def _is_usable(pair: Pair) -> bool:
    """Return whether a sentence is wholly translated, of a fit length, free of markup, and inoffensive."""
    chinese, english = pair
    if not HAN.search(chinese) or HAN.search(english) or not _TWO_LETTERS.search(english):
        return False
    if len(english.split()) > MAX_ENGLISH_WORDS or not _have_like_lengths(pair):
        return False
    if "`" in chinese + english or "⟦Code" in chinese + english:
        return False
    if sorted(SLOT.findall(chinese)) != sorted(SLOT.findall(english)):
        return False
    is_half_translated = len(_WORD_BEFORE_A_WORD.findall(chinese)) > MAX_UNTRANSLATED_WORDS
    return not is_half_translated and not is_offensive(pair)
