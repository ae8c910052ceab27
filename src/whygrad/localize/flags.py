"""This module finds the reasons to check a translation, and words each as a flag."""

from collections.abc import Iterator

import regex

from whygrad.core.language import Text
from whygrad.localize.marks import Sentence, words_of
from whygrad.localize.passages import Flag
from whygrad.localize.placeholders import Rendering
from whygrad.localize.protected import Finder
from whygrad.text.languages import script_of_language

DID_NOT_FIT = Text("did not fit", "未能嵌入")
LOOP = Text("loop", "重复")
WRONG_LANGUAGE = Text("wrong language", "语言不符")
RARE_WORD = Text("rare word", "生僻词")
LEFT_OUT = Text("left out", "漏译")
UNSURE = Text("unsure", "把握不大")
BROKEN = (DID_NOT_FIT, LOOP, WRONG_LANGUAGE)  # These are faults for certain, and the others are suspicions.


def wrong_language(text: str) -> Flag:
    start = text if len(text) <= 30 else text[:30] + "…"
    return Flag(
        WRONG_LANGUAGE, Text(f"“{start}” is not like the model's sources", f"“{start}”不像模型的源语言")
    )


def rare_word(word: str, pairs: int) -> Flag:
    seen = "1 training pair" if pairs == 1 else f"{pairs or 'no'} training pairs"
    return Flag(RARE_WORD, Text(f"{word} is in {seen}", f"“{word}”在训练句对中出现 {pairs} 次"))


def left_out(words: list[str]) -> Flag:
    listed = ", ".join(words)
    return Flag(LEFT_OUT, Text(f"nothing answers to {listed}", f"没有对应 {listed} 的词"))


def unsure() -> Flag:
    return Flag(UNSURE, Text("translations like this one are often wrong", "这样的译文常常有错"))


def of_items(sentence: Sentence, rendering: Rendering) -> Iterator[Flag]:
    """Flag each protected item that had to be mended."""
    for n in rendering.missing:
        text = sentence.items[n].text
        yield Flag(
            DID_NOT_FIT,
            Text(f"the model left out {text}, and it was put in", f"模型漏掉了 {text}，是事后补上的"),
        )
    if listed := ", ".join(sentence.items[n].text for n in rendering.misplaced):
        yield Flag(
            DID_NOT_FIT,
            Text(
                f"the model reordered {listed}, which must keep their order",
                f"模型调换了 {listed}，而它们的顺序不能变",
            ),
        )
    if len(rendering.strays) > len(rendering.missing):
        yield Flag(
            DID_NOT_FIT,
            Text(
                "a number or placeholder that the model made up was taken out", "已删去模型多写的数字或占位符"
            ),
        )


def of_untranslated(rendering: Rendering, finder: Finder) -> Iterator[Flag]:
    """Flag Chinese that the model has copied into a language that is written in Latin letters."""
    if script_of_language(finder.target or "") != "LATIN":
        return
    if listed := ", ".join(regex.findall(r"\p{Han}+", rendering.text)):
        yield Flag(LEFT_OUT, Text(f"{listed} is not translated", f"{listed} 没有译出"))


def of_loops(source: str, rendering: Rendering, finder: Finder) -> Iterator[Flag]:
    """Flag a translation that found no end, or that repeats itself where its source does not."""
    is_repetitive = finder.kinds and _repeats(rendering.text.lower()) and not _repeats(source.lower())
    if rendering.looped or is_repetitive:
        yield Flag(LOOP, Text("the model repeats itself", "模型在重复自己"))


def _repeats(text: str) -> bool:
    """Tell whether the text has one or two words three times in a row, or three to five words twice."""
    text = text.replace("...", "…")
    words = text.split() if " " in text else [text[a:b] for a, b in words_of(text)]
    return len(set(words)) + 2 <= len(words) and any(
        words[n : n + size] * (times - 1) == words[n + size : n + size * times]
        for size, times in [(1, 3), (2, 3), (3, 2), (4, 2), (5, 2)]
        for n in range(len(words) - size * times + 1)
    )
