"""This module words the flags: the reasons for a person to look at a translation. `check` decides which apply.

A flag has a kind and its evidence. Both are `Message`s, which can be shown in English or Chinese. The English of each
kind is public, since programs read it in `--json` output. An item is a part of the source that the translation must
carry over, such as a number or %s.
"""

from whygrad.localize.passages import Flag
from whygrad.messages import LIST_COMMA, Message, in_context, join, plural

# These are the kinds of flag. Like gettext's msgctxt, the first argument only distinguishes them from other messages
# that have the same English.
DID_NOT_FIT = in_context("kind of flag", "did not fit")  # The model got an item wrong, which was repaired.
LOOP = in_context("kind of flag", "loop")
WRONG_LANGUAGE = in_context("kind of flag", "wrong language")
RARE_WORD = in_context("kind of flag", "rare word")
LEFT_OUT = in_context("kind of flag", "left out")
UNSURE = in_context("kind of flag", "unsure")
BROKEN = (DID_NOT_FIT, LOOP, WRONG_LANGUAGE)  # These kinds are definite faults; the others are suspicions.

QUOTED_CHARACTERS = 30  # A flag quotes at most this number of a sentence's characters.


def item_put_in(item: str) -> Flag:
    """Flag an item that the model left out, and that was inserted afterwards."""
    evidence = Message("the model left out {item}, and it was put in", item=item)
    return Flag(DID_NOT_FIT, evidence)


def items_reordered(items: list[str]) -> Flag:
    """Flag items that a program fills from left to right, such as %s and %d, and that the model swapped."""
    evidence = Message(
        "the model reordered {items}, which must keep their order", items=join(items, LIST_COMMA)
    )
    return Flag(DID_NOT_FIT, evidence)


def stray_taken_out() -> Flag:
    """Flag a translation from which a number or placeholder was removed, as the source does not have it."""
    evidence = Message("a number or placeholder that the model made up was taken out")
    return Flag(DID_NOT_FIT, evidence)


def loop() -> Flag:
    """Flag a translation that repeats itself, or that ran into the length limit."""
    return Flag(LOOP, Message("the model repeats itself"))


def wrong_language(source: str) -> Flag:
    """Flag a source sentence that seems not to be in the language that the model translates from."""
    start = source if len(source) <= QUOTED_CHARACTERS else source[:QUOTED_CHARACTERS] + "…"
    evidence = Message("“{start}” is not like the model's sources", start=start)
    return Flag(WRONG_LANGUAGE, evidence)


def rare_word(word: str, pair_count: int) -> Flag:
    """Flag a rare source word. `pair_count` is the number of training pairs that hold it."""
    if pair_count == 0:
        evidence = Message("{word} is in no training pairs", word=word)
    else:
        evidence = plural(
            "{word} is in {count} training pair",
            "{word} is in {count} training pairs",
            count=pair_count,
            word=word,
        )
    return Flag(RARE_WORD, evidence)


def left_out(words: list[str]) -> Flag:
    """Flag source words whose usual translations are all absent."""
    evidence = Message("nothing answers to {words}", words=join(words, LIST_COMMA))
    return Flag(LEFT_OUT, evidence)


def not_translated(words: list[str]) -> Flag:
    """Flag source words that the model copied. Their translations are absent, so the kind is LEFT_OUT."""
    evidence = Message("{words} is not translated", words=join(words, LIST_COMMA))
    return Flag(LEFT_OUT, evidence)


def unsure() -> Flag:
    """Flag a translation whose predicted quality is low."""
    return Flag(UNSURE, Message("translations like this one are often wrong"))
