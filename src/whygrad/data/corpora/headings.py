"""What a column's heading says about it: "Source text (zh-CN)" is the source, and Chinese."""

import re
import unicodedata
from dataclasses import dataclass

from whygrad.text.languages import language_code

ROLES = {
    "source": "source src original input question prompt msgid 原文 源语言 源語言 源文本 源文 输入",
    "target": "target tgt trg translation translated output answer reference msgstr 译文 譯文 目标语言 "
    "目標語言 目标文本 翻译 翻譯 输出",
    "other": "id key index note notes comment comments context attribution license licence author "
    "url date status domain category score split lang language pinyin phonemes ipa pronunciation "
    "拼音 序号 序號 编号 編號 备注 備註 来源 來源",
}
ROLE_OF = {word: role for role, words in ROLES.items() for word in words.split()}
FILLER_WORDS = "text texts sentence sentences string segment phrase phrases word words term 句子 文本 内容"
FILLER = FILLER_WORDS.split()
# Each is the code of a language too.
EVERYDAY_WORDS = set(
    re.findall(r"\w+", "am an as be he hi is it my no or so to car cat her new non run sun war")
)
CHINESE_WORDS = "|".join(word for word in [*ROLE_OF, *FILLER] if not word.isascii())
IDENTIFIER = re.compile(r"[-+#\d.,:/ ]*\d|[\w.:#/-]*(\d|_|\w\.\w)[\w:#/-]*|https?://\S+", re.ASCII)


@dataclass(frozen=True)
class Heading:
    role: str | None = None  # "source", "target", or "other" for ids, notes and the like
    language: str | None = None
    variety: str = ""  # what tells zh-CN from zh-TW


def read_heading(text: str) -> Heading | None:
    """None unless every word is of the kind that headings use."""
    if not 0 < len(text) < 60 or re.search(r"[?!。？！]|\.$", text):
        return None
    text = re.sub(r"^([Mm]y|[Yy]?[Oo]ur|[Tt]he) ", "", text)  # "My translation" is not Burmese.
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", text)).casefold()
    words = re.findall(r"[^\W_]+", re.sub(f"({CHINESE_WORDS})", r" \1 ", text))
    roles = [ROLE_OF[word] for word in words if word in ROLE_OF]
    rest = [word for word in words if word not in ROLE_OF and word not in FILLER]
    if rest and "other" in roles and words[-1] == "id" and len(rest[0]) != 2:
        return Heading("other")
    language = language_code(" ".join(rest)) or (language_code(text) if rest else None)
    if not words or (rest and not language):
        return None
    role = "other" if "other" in roles else next(iter(roles), None)
    variety = re.findall(r"simplified|traditional|[简簡繁]", text) or rest[1:]
    return Heading(role, language, " ".join(variety))


def is_identifier(cell: str) -> bool:
    """A number, a date, a key such as "A-12" or "menu.file_open", or an address."""
    return bool(IDENTIFIER.fullmatch(cell[:100]))
