"""This module holds what a translator must know of HTML: how to cut it into tokens, and what each element is for.

The tokenizer is Python's own, made to report where each token lies. No tree is built.
"""

import re
from html.parser import HTMLParser
from typing import Literal, NamedTuple

from whygrad.localize.documents.source import line_starts
from whygrad.localize.documents.spans import Role


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


# No sentence runs across a start or end tag of these elements.
BLOCK_ELEMENTS = _names(
    "address article aside audio base blockquote body button canvas caption center col colgroup datalist dd "
    "details dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head "
    "header hgroup hr html iframe legend li link listing main menu meta nav noembed noframes noscript object ol "
    "optgroup option p pre script search section select style summary table tbody td template textarea tfoot th "
    "thead title tr ul video xmp"
)
# These blocks may stand inside a <p>. Any other block ends an open <p>.
BLOCKS_WITHIN_PARAGRAPHS = _names("audio button canvas iframe object script select template textarea video")
# For each start tag, these are the elements whose end tag may be left out before it.
IMPLIED_END_TAGS = {
    "li": _names("li"),
    "dt": _names("dt dd"),
    "dd": _names("dt dd"),
    "td": _names("td th"),
    "th": _names("td th"),
    "tr": _names("td th tr"),
    "tbody": _names("td th tr thead tbody"),
    "tfoot": _names("td th tr tbody"),
    "option": _names("option"),
    "optgroup": _names("option optgroup"),
    "body": _names("head"),
}
# These have no content and no end tag.
VOID_ELEMENTS = _names("area base br col embed frame hr img input link meta param source track wbr")
# Inside these, a "<" starts no tag.
RAW_TEXT_ELEMENTS = ("script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes")
# The content of these is never translated.
VERBATIM_ELEMENTS = _names("code kbd listing math pre rp rt samp svg tt var") | (
    set(RAW_TEXT_ELEMENTS) - {"title"}
)
# These inline elements have no words to translate, and do not stand for a word either. A "gap" has no meaning in its
# sentence, and a "break" also separates two words.
ROLE_OF_ELEMENT: dict[str, Role] = {
    "br": "break",
    "wbr": "gap",
    "source": "gap",
    "svg": "gap",
    "rt": "gap",
    "rp": "gap",
}

READABLE_ATTRIBUTES = _names(
    "abbr alt aria-description aria-label aria-placeholder label placeholder summary title"
)
READABLE_META_NAME = re.compile(r"(?i)keywords|(og:|twitter:)?(description|title)")  # <meta name="og:title">
# This matches alt="A cat", alt='A cat', alt=cat, or a name alone, such as hidden.
ATTRIBUTE = re.compile(r"""(?P<name>[^\s/>=]++)(?:\s*+=\s*+(?P<value>"[^"]*+"|'[^']*+'|[^\s>]*+))?""")

# An "empty" token is a tag such as <br/>. An "other" is a DOCTYPE or the like. "rest" is whatever was not parsed.
TokenKind = Literal["start", "empty", "end", "text", "comment", "other", "rest"]


class HtmlToken(NamedTuple):
    """A tag, a text or a comment. It reaches to the start of the next token."""

    start: int
    kind: TokenKind
    name: str = ""  # a tag's name, in lower case


class Attribute(NamedTuple):
    """The value of one attribute in a start tag."""

    start: int  # its offset in the tag
    raw: str  # as it is written, with any quotes; "" if the attribute has no value

    @property
    def keyword(self) -> str:
        """The value without its quotes and in lower case, to compare with a known word."""
        return self.raw.strip("\"'").lower()


def tokenize(text: str) -> list[HtmlToken]:
    """Cut HTML into tokens. The last is a "rest", which starts at any unfinished tag, or else past the end."""
    parser = _PositionParser(text)
    # The added space ends a final character reference. `close` is not called, as it would take a tag that never
    # ends for text, in quadratic time.
    parser.feed(text + " ")
    parser.add_token("rest")
    return parser.tokens


def parse_attributes(name: str, start_tag: str) -> dict[str, Attribute]:
    """Return a start tag's attributes by name. Of two with one name, the first holds, as in a browser."""
    attributes: dict[str, Attribute] = {}
    for match in ATTRIBUTE.finditer(start_tag, len("<" + name)):
        attributes.setdefault(match["name"].lower(), Attribute(match.start("value"), match["value"] or ""))
    return attributes


def is_block(name: str) -> bool:
    """Tell whether no sentence runs across an element's tags."""
    # A name with a hyphen is a custom element's, and those are mostly a page's panels and controls.
    return name in BLOCK_ELEMENTS or "-" in name


def elements_ended_by(name: str) -> frozenset[str]:
    """Return the elements that a block's start tag ends, if they are still open."""
    ended = IMPLIED_END_TAGS.get(name, frozenset())
    return ended if name in BLOCKS_WITHIN_PARAGRAPHS else ended | {"p"}


def is_readable_attribute(element: str, attribute: str, values: dict[str, str]) -> bool:
    """Tell whether people read an attribute's value. `values` has all the element's attributes, by name."""
    if (element, attribute) == ("meta", "content"):
        return bool(READABLE_META_NAME.fullmatch(values.get("name") or values.get("property", "")))
    if (element, attribute) == ("input", "value"):
        return values.get("type") in ("button", "reset", "submit")
    return attribute in READABLE_ATTRIBUTES


class _PositionParser(HTMLParser):
    """This parser records the kind of each token, and the offset at which it starts."""

    CDATA_CONTENT_ELEMENTS = RAW_TEXT_ELEMENTS  # type: ignore[assignment,misc,unused-ignore]

    def __init__(self, text: str) -> None:
        super().__init__()
        self.line_starts = line_starts(text)
        self.tokens: list[HtmlToken] = []

    def add_token(self, kind: TokenKind, name: str = "") -> None:
        line, column = self.getpos()
        self.tokens.append(HtmlToken(self.line_starts[line - 1] + column, kind, name))

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.add_token("start", tag)

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self.add_token("empty", tag)

    def handle_endtag(self, tag: str) -> None:
        self.add_token("end", tag)

    def handle_data(self, data: str) -> None:
        if not self.tokens or self.tokens[-1].kind != "text":
            self.add_token("text")

    def handle_comment(self, data: str) -> None:
        # A conditional comment or a server-side include must keep its place, so it is an "other", which ends a
        # sentence. A plain "comment" may move within a translated sentence.
        self.add_token("other" if data.startswith(("[", "#")) else "comment")

    def handle_decl(self, decl: str) -> None:
        self.add_token("other")

    def unknown_decl(self, data: str) -> None:
        self.add_token("other")

    def handle_pi(self, data: str) -> None:
        self.add_token("other")

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Take <![…]> for a comment, as browsers do, where Python would raise an error."""
        return self.parse_bogus_comment(i)
