"""This module parses the heading of a corpus's column: "Source text (zh-CN)" is the source, and is Chinese."""

import re
import unicodedata
from dataclasses import dataclass

from whygrad.text.languages import language_code

# The words that tell a column's role. An "other" column holds ids, notes and the like, and is no side of a pair.
ROLE_WORDS = {
    "source": "source src original input question prompt msgid 原文 源语言 源語言 源文本 源文 输入",
    "target": "target tgt trg translation translated output answer reference msgstr 译文 譯文 目标语言 "
    "目標語言 目标文本 翻译 翻譯 输出",
    "other": "id key index note notes comment comments context attribution license licence author "
    "url date status domain category score split lang language pinyin phonemes ipa pronunciation "
    "拼音 序号 序號 编号 編號 备注 備註 来源 來源",
}
ROLE_OF_WORD = {word: role for role, words in ROLE_WORDS.items() for word in words.split()}
# These words are common in headings, and tell nothing.
FILLER_WORDS = [
    *("text", "texts", "sentence", "sentences", "string", "segment"),
    *("phrase", "phrases", "word", "words", "term"),
    *("句子", "文本", "内容"),
]
# Chinese has no spaces, so these words are searched for, and spaces are put around them.
CHINESE_HEADING_WORD = re.compile(
    "|".join(word for word in [*ROLE_OF_WORD, *FILLER_WORDS] if not word.isascii())
)
SENTENCE_END = re.compile(r"[?!。？！]|\.$")
DETERMINER = re.compile(r"^([Mm]y|[Yy]?[Oo]ur|[Tt]he) ")  # my, your, our or the
CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")  # the middle of "sourceText"
CHINESE_SCRIPT_WORD = re.compile(r"simplified|traditional|[简簡繁]")
MAX_HEADING_CHARACTERS = 59

IDENTIFIER = re.compile(
    r"""
      [-+\#\d.,:/ ]*\d                        # a number or a date
    | [\w.:\#/-]*(\d|_|\w\.\w)[\w:\#/-]*      # a key, such as A-12 or menu.file_open
    | https?://\S+
    """,
    re.VERBOSE | re.ASCII,
)
IDENTIFIER_CHARACTERS_CHECKED = 100


@dataclass(frozen=True)
class Heading:
    """What a heading says about its column."""

    role: str | None = None  # a key of ROLE_WORDS
    language: str | None = None  # its code, such as "zh"
    variety: str = ""  # the words that tell zh-CN from zh-TW


def parse_heading(text: str) -> Heading | None:
    """Return what a heading says, or None if the text looks like a sentence, or has words that are not understood."""
    if not text or len(text) > MAX_HEADING_CHARACTERS or SENTENCE_END.search(text):
        return None
    text = DETERMINER.sub("", text)  # "My translation" is not Burmese, whose code is "my".
    text = CAMEL_CASE_BOUNDARY.sub(" ", unicodedata.normalize("NFKC", text)).casefold()
    spaced_text = CHINESE_HEADING_WORD.sub(r" \g<0> ", text)  # "中文原文" becomes "中文 原文 ".
    words = re.findall(r"[^\W_]+", spaced_text)  # runs of letters and digits
    if not words:
        return None
    roles = [ROLE_OF_WORD[word] for word in words if word in ROLE_OF_WORD]
    role = "other" if "other" in roles else next(iter(roles), None)  # "source id" is no source.

    # The words that are neither roles nor fillers must name a language.
    remaining_words = [word for word in words if word not in ROLE_OF_WORD and word not in FILLER_WORDS]
    language = None
    if remaining_words:
        # "product id" heads a column of ids. After a two-letter code, as in "jv-ID", ID is the region Indonesia.
        if words[-1] == "id" and len(remaining_words[0]) != 2:
            return Heading(role="other")
        language = language_code(" ".join(remaining_words)) or language_code(text)
        if not language:
            return None
    # The variety is a script, as in "Simplified Chinese", or else what follows the language, as in "zh CN".
    variety_words = CHINESE_SCRIPT_WORD.findall(text) or remaining_words[1:]
    return Heading(role, language, " ".join(variety_words))


def is_identifier(cell: str) -> bool:
    """Tell whether a cell is a number, a date, a key or a URL, and so is no sentence."""
    return bool(IDENTIFIER.fullmatch(cell[:IDENTIFIER_CHARACTERS_CHECKED]))
