"""Translators that need no model, and independent readings of what they write into a document."""

import random
import re

from lxml import html
from markdown_it import MarkdownIt

from whygrad.localize.documents import open_document
from whygrad.localize.passages import Code

NASTY = [
    "<", ">", "&", "&amp;", "*", "**", "_", '"', "'", "|", "-->", "\\", "`", "[", "]", "(x)", "!", "#", "1.", "-", "~~",
    "<b>", "</p>", "<!--", "]]>", "猫。", "ß", "😊", "word", "word", " ", " ", " ", "\n", "\n\n",
    "=", ":", "%", "{", "$",
]  # fmt: skip
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def through(name, data, translate, **options):
    """The file that comes out. Text goes in as UTF-8, and then comes out as text."""
    document = open_document(name, data.encode() if isinstance(data, str) else data, **options)
    filled = document.fill([translate(passage) for passage in document.passages])
    return filled.decode() if isinstance(data, str) else filled


def shown(name, text, **options):
    """Its passages, with ⟨ and ⟩ for a pair of codes, ◆ for a whole one and · for a gap."""
    signs = {"open": "⟨", "close": "⟩", "whole": "◆", "gap": "·"}
    passages = open_document(name, text.encode(), **options).passages
    return ["".join(p if isinstance(p, str) else signs[p.role] for p in passage) for passage in passages]


def same(passage):
    return list(passage)


def upper(passage):
    return [part.upper() if isinstance(part, str) else part for part in passage]


def saying(text):
    return lambda passage: [text, *(part for part in passage if isinstance(part, Code))]


class Hostile:
    """Shuffles the codes, each within its own pair, and writes every format's syntax between them."""

    def __init__(self, seed):
        self.random, self.said = random.Random(seed), []

    def __call__(self, passage):
        parts = self._level(iter([part for part in passage if isinstance(part, Code)]))[:-1]
        self.said.append("".join(part for part in parts if isinstance(part, str)))
        return parts

    def _level(self, codes):
        groups, close = [[self._text()], ["word"]], None
        for code in codes:
            if code.role == "close":
                close = code
                break
            groups += [[code, *self._level(codes)] if code.role == "open" else [code], [self._text()]]
        self.random.shuffle(groups)
        return [*(part for group in groups for part in group), close]

    def _text(self):
        return "".join(self.random.choices(NASTY, k=self.random.randrange(4)))


def outline(page):
    """Each element's path and its attributes that are not for reading, as libxml2 sees them, in no order."""
    read = re.compile(r"alt|title|placeholder|aria-.*|content|value|label|summary|abbr")
    return sorted(
        (
            [str(above.tag) for above in (element, *element.iterancestors())],
            [(key, "" if read.fullmatch(key) else value) for key, value in element.items()],
            element.text_content() if element.tag in ("code", "pre", "script", "style") else "",
        )
        for element in html.document_fromstring(page).iter("*")
    )


def squeezed(text):
    return "".join(text.split())
