"""HTML. A passage is what lies between two blocks' tags, or an attribute that people read."""

import codecs
import html
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from html.parser import HTMLParser
from itertools import accumulate, pairwise
from typing import NamedTuple

from whygrad.data.corpora.formats.declared import head_of, obey
from whygrad.files.archives import File
from whygrad.localize.documents.document import Document, Write, escaping
from whygrad.localize.documents.pieces import Piece, Role, text_pieces, unwrapped


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


BLOCKS = _names(
    "address article aside audio base blockquote body button canvas caption center col colgroup datalist dd "
    "details dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head "
    "header hgroup hr html iframe legend li link listing main menu meta nav noembed noframes noscript object ol "
    "optgroup option p pre script search section select style summary table tbody td template textarea tfoot th "
    "thead title tr ul video xmp"
)
VOID = _names("area base br col embed frame hr img input link meta param source track wbr")
RAW = ("script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes")  # in which < is no tag
VERBATIM = _names("code kbd listing math pre rp rt samp svg tt var") | {*RAW} - {"title"}
# What an element is to a sentence, if it has no words for it and does not stand for one.
ROLES: dict[str, Role] = {
    "br": "break",
    "wbr": "gap",
    "source": "gap",
    "svg": "gap",
    "rt": "gap",
    "rp": "gap",
}
# The elements whose end tag may be left out before these.
ENDS = {
    "li": "li",
    "dt": "dt dd",
    "dd": "dt dd",
    "td": "td th",
    "th": "td th",
    "tr": "td th tr",
    "option": "option",
}
ENDS |= {
    "tbody": "td th tr thead tbody",
    "tfoot": "td th tr tbody",
    "optgroup": "option optgroup",
    "body": "head",
}
IN_PARAGRAPHS = _names("audio button canvas iframe object script select template textarea video")
READ = _names("abbr alt aria-description aria-label aria-placeholder label placeholder summary title")
DESCRIBING = re.compile(r"(?i)keywords|(og:|twitter:)?(description|title)")
LONGEST_LEAD = 20  # pieces between a picture and the last word before it

ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?""")
NO_BREAK = r"(?:&nbsp;|&#160;|&#[xX]0*[aA]0;|\xa0)"
# In text: spaces that do not break, unless they are part of a number; a template's values and statements.
SPECIAL = re.compile(
    rf"(?P<break>(?:(?<!\d){NO_BREAK}|{NO_BREAK}(?!\d))++)|(?P<whole>\{{\{{[^{{}}]*+\}}\}}+|<%=[^%]*+%>)"
    r"|\{%(?:[^%]|(?<!\{)%(?!\}))*+%\}|<%[^%]*+%>"
)
CHARSET = re.compile(rb"""(?i)<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?([\w.:-]+)""")
# Browsers read these as the larger sets that Windows saves under their names.
LARGER = {"ascii": "cp1252", "iso8859-1": "cp1252", "gb2312": "gbk", "big5": "cp950", "shift_jis": "cp932"}


class Html(Document):
    has_references = True

    def _prepare(self, file: File) -> None:
        head = head_of(file)
        if not file.encoding and (declared := CHARSET.search(re.sub(rb"(?s)<!--.*?(-->|\Z)", b"", head))):
            obey(file, declared[1], head)
            file.encoding = file.encoding and LARGER.get(codecs.lookup(file.encoding).name, file.encoding)

    def _read(self) -> None:
        reader = Reader(self)
        reader.read(0, self.source.text)
        reader.end_passage()


class Token(NamedTuple):
    start: int
    kind: str
    name: str = ""


class Tokenizer(HTMLParser):
    """Each tag, text and comment, with its place."""

    CDATA_CONTENT_ELEMENTS = RAW  # type: ignore[assignment,misc,unused-ignore]

    def __init__(self, text: str) -> None:
        super().__init__()
        self.lines = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.tokens: list[Token] = []
        # The space ends a last reference. close() would take a tag that never ends for text, in square time.
        self.feed(text + " ")
        self._found("rest")  # which is beyond the text, unless something never ends

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._found("start", tag)

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self._found("empty", tag)

    def handle_endtag(self, tag: str) -> None:
        self._found("end", tag)

    def handle_data(self, data: str) -> None:
        if not self.tokens or self.tokens[-1].kind != "text":
            self._found("text")

    def handle_comment(self, data: str) -> None:
        self._found("other" if data.startswith(("[", "#")) else "comment")  # A condition must keep its place.

    def handle_decl(self, decl: str) -> None:
        self._found("other")

    def unknown_decl(self, data: str) -> None:
        self._found("other")

    def handle_pi(self, data: str) -> None:
        self._found("other")

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        return self.parse_bogus_comment(i)  # as browsers do, where Python would raise an error

    def _found(self, kind: str, name: str = "") -> None:
        line, column = self.getpos()
        self.tokens.append(Token(self.lines[line - 1] + column, kind, name))


class Open(NamedTuple):
    name: str
    is_wanted: bool  # by the translate attribute and the notranslate class
    is_verbatim: bool
    block: int  # how deep the nearest block lies, which may be this element


class Reader:
    """Gathers runs of text and inline tags for a document. Markdown adds its own pieces between the tags."""

    def __init__(self, document: Document) -> None:
        self.document, self.stack, self.names = document, [Open("", True, False, 0)], Counter[str]()
        self.run: list[Piece] = []
        self.held: int | None = None  # where the inline element began that is being passed over
        # A character that the page writes as a reference is written so in the translation too.
        references = {html.unescape(r): r for r in {*re.findall(r"&#?\w{2,8};", document.source.text)}}
        spellings = {ord(c): r for c, r in sorted(references.items()) if len(c) == 1 and not c.isascii()}
        self.escape: Callable[[str], str] = lambda text: html.escape(text, quote=False).translate(spellings)
        self.write: Write = escaping(self.escape)

    @property
    def is_kept(self) -> bool:
        return self.stack[-1].is_verbatim or not self.stack[-1].is_wanted

    def read(self, offset: int, text: str) -> None:
        tokens = Tokenizer(text).tokens
        for (start, kind, name), following in pairwise(tokens):
            raw, start = text[start : following.start], offset + start
            if kind == "text":
                self.text(start, raw, _decode)
            elif kind == "end":
                self._end(name, start, start + len(raw))
            elif name:
                self._start(name, start, raw, is_empty=kind == "empty" or name in VOID)
            elif kind == "comment":
                self.add(Piece("gap", start, start + len(raw)))
            else:
                self.end_passage()
        if tokens[-1].start < len(text) and isinstance(self.document, Html):
            place = self.document.source.at(tokens[-1].start)
            self.document.notes.append(f"{place}: a tag or a comment never ends, so the rest stays as it is.")

    def add(self, piece: Piece) -> None:
        is_picture = piece.role == "whole" and piece.value in ("img", "image", "input")
        if is_picture and not any(before.has_letters for before in self.run[-LONGEST_LEAD:]):
            piece = piece._replace(role="gap")  # an icon or a checkbox before the words, and not one of them
        if not self.is_kept:
            self.run.append(piece)

    def text(self, start: int, raw: str, decode: Callable[[str], str]) -> None:
        for piece in () if self.is_kept else _text(start, raw, decode):
            if piece:
                self.run.append(piece)
            else:
                self.end_passage()

    def end_passage(self) -> None:
        for run in _parts(self.run):
            self.document.add(run, self.write)
        self.run, self.held = [], None

    def close_to(self, depth: int) -> None:
        while len(self.stack) > depth:
            self.names[self.stack.pop().name] -= 1

    def _start(self, name: str, start: int, raw: str, is_empty: bool) -> None:
        attributes = {
            found[1].lower(): found for found in reversed([*ATTRIBUTE.finditer(raw, len(name) + 1)])
        }
        values = {key: (found[2] or "").strip("\"'").lower() for key, found in attributes.items()}
        if is_block := _is_block(name):
            self.end_passage()
            ended = [*ENDS.get(name, "").split(), *(() if name in IN_PARAGRAPHS else ["p"])]
            while self.stack[block := self.stack[-1].block].name in ended:
                self.close_to(block)
        outer, was_kept = self.stack[-1], self.is_kept
        is_wanted = {"yes": True, "": True, "no": False}.get(values.get("translate", "-"), outer.is_wanted)
        is_wanted = is_wanted and "notranslate" not in values.get("class", "").split()
        for key, found in attributes.items():
            if is_wanted and not outer.is_verbatim and found[2] and _is_read(name, key, values):
                self._attribute(start + found.start(2), found[2])
        if not is_empty:
            block = len(self.stack) if is_block else outer.block
            self.stack.append(Open(name, is_wanted, outer.is_verbatim or name in VERBATIM, block))
            self.names[name] += 1
        if was_kept and not self.is_kept:
            self.end_passage()
        elif is_block or was_kept:
            return
        elif self.is_kept:
            self.held = start
        elif is_empty:
            self.add(
                Piece(ROLES.get(name, "whole" if name in VOID else "gap"), start, start + len(raw), name)
            )
        else:
            self.add(Piece("open", start, start + len(raw), name))

    def _end(self, name: str, start: int, stop: int) -> None:
        was_kept, closed = self.is_kept, ""
        while self.names[name] and closed != name:
            self.names[closed := self.stack.pop().name] -= 1
        if _is_block(name) or (self.is_kept and not was_kept):
            self.end_passage()
        elif not was_kept:
            self.add(Piece("close", start, stop, name))
        elif not self.is_kept and self.held is not None:
            self.add(Piece(ROLES.get(name, "whole"), self.held, stop))
            self.held = None

    def _attribute(self, start: int, value: str) -> None:
        quote = value[0] if value[0] in "\"'" else ""
        pieces = list(_text(start + len(quote), value[1:-1] if quote else value, _decode))
        mark = quote or '"'
        write = escaping(lambda text: self.escape(text).replace(mark, html.escape(mark)))
        if all(pieces):
            run = list(filter(None, pieces))
            self.document.add(run, write if quote else lambda parts, spell: f'"{write(parts, spell)}"')


def _is_block(name: str) -> bool:
    return name in BLOCKS or "-" in name  # A page's own elements are mostly its panels and controls.


def _is_read(name: str, key: str, values: dict[str, str]) -> bool:
    if (name, key) == ("meta", "content"):
        return bool(DESCRIBING.fullmatch(values.get("name") or values.get("property", "")))
    if (name, key) == ("input", "value"):
        return values.get("type") in ("button", "reset", "submit")
    return key in READ


def _decode(raw: str) -> str:
    with suppress(ValueError):  # A reference may have more digits than Python will read.
        return html.unescape(unwrapped(raw))
    return unwrapped(raw)


def _text(start: int, raw: str, decode: Callable[[str], str]) -> Iterator[Piece | None]:
    """None stands for a template's statement, across which no word may move."""
    done = 0
    for found in SPECIAL.finditer(raw):
        yield from text_pieces(start + done, raw[done : found.start()], decode)
        role: Role = "break" if found["break"] else "whole"
        yield Piece(role, start + found.start(), start + found.end()) if found.lastgroup else None
        done = found.end()
    yield from text_pieces(start + done, raw[done:], decode)


def _parts(run: list[Piece]) -> Iterator[list[Piece]]:
    """A row of links, as in a menu, is no sentence."""
    links: list[list[Piece]] = []
    is_in_link = False
    for piece in run:
        if (piece.role, piece.value) == ("open", "a"):
            links.append([])
            is_in_link = True
        if is_in_link:
            links[-1].append(piece)
            is_in_link = (piece.role, piece.value) != ("close", "a")
        elif piece.has_letters:
            yield run
            return
    yield from links
