"""This module converts between traditional and simplified Chinese, with OpenCC.

To *fold* a text is to write it in simplified characters, so that a model sees one spelling of each word. A *script*
here is "Hans" (simplified), "Hant" (traditional, as in Taiwan) or "HK" (traditional, as in Hong Kong).
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING

from whygrad.text.languages import language_code

if TYPE_CHECKING:
    from opencc import OpenCC

# Characters of Taiwan and Hong Kong, with their simplified forms. OpenCC does not convert them, mostly because
# simplified Chinese also uses them, in rarer senses.
REGIONAL_VARIANTS = str.maketrans("著妳牠祂麽衞枱揹暱簷", "着你它他么卫台背昵檐")
OPENCC_TO_SIMPLIFIED = "t2s"
OPENCC_FROM_SIMPLIFIED = {"Hant": "s2tw", "HK": "s2hk"}
# A language's tag or name asks for the first script whose pattern it matches. "mo" is Macao, and "sg" Singapore.
SCRIPT_PATTERNS = {
    "HK": "hk|mo$",
    "Hant": "hant|tw|cht|traditional|繁",
    "Hans": "hans|cn|sg|chs|simplified|简|簡",
}
# The Unicode blocks that hold Chinese characters.
HAN_BLOCKS = (range(0x2E80, 0xA000), range(0xF900, 0xFB00), range(0x20000, 0x32400))
SAMPLE_TEXTS = 1000  # A corpus's scripts are judged from at most this many texts, evenly spaced.


def fold(text: str) -> str:
    """Write a text in simplified characters."""
    return _simplify(text).translate(REGIONAL_VARIANTS)


def convert_script(text: str, script: str | None) -> str:
    """Write a text in one of the three scripts. With no script, leave it as it is."""
    if not script:
        return text
    simplified = fold(text)
    if script in OPENCC_FROM_SIMPLIFIED:
        return _converter(OPENCC_FROM_SIMPLIFIED[script]).convert(simplified)
    return simplified


def chinese_script_of(language: str | None) -> str | None:
    """Return the script that a language tag asks for: "Hant" for zh-TW. Plain zh, like en, asks for none."""
    if not language or language_code(language) != "zh":
        return None
    for script, pattern in SCRIPT_PATTERNS.items():
        if re.search(pattern, language.lower()):
            return script
    return None


def detect_chinese_scripts(texts: Sequence[str]) -> set[str]:
    """Return which of the scripts "Hans" and "Hant" are used by more than one in twenty of these Chinese texts.

    A text that is spelled alike in both scripts counts for neither.
    """
    sample = texts[:: 1 + len(texts) // SAMPLE_TEXTS]
    counts = {"Hant": 0, "Hans": 0}
    for text in sample:
        if _simplify(text) != text:
            counts["Hant"] += 1
        elif convert_script(text, "Hant") != text:
            counts["Hans"] += 1
    return {script for script, count in counts.items() if count > len(sample) / 20}


def folded_characters() -> dict[str, str]:
    """Map each character that `fold` changes, when it stands alone, to what it becomes."""
    characters = [chr(code) for code in chain(*HAN_BLOCKS)]
    folded = fold("\n".join(characters)).split("\n")
    return {old: new for old, new in zip(characters, folded, strict=True) if old != new}


def _simplify(text: str) -> str:
    encodable = text.encode(errors="replace").decode()  # OpenCC takes UTF-8, which has no lone surrogates.
    return _converter(OPENCC_TO_SIMPLIFIED).convert(encodable)


@cache
def _converter(configuration: str) -> "OpenCC":
    from opencc import OpenCC

    return OpenCC(configuration)
