"""This module translates HTML.

A *passage*, or text to translate, is what lies between two blocks' tags, or an attribute that people read. It is made
from a *run*: a list of *spans*, each of which is some words or one piece of markup. Markup has a role: "open" or
"close" (round some words), "whole" (it stands for a word, as an image does), "gap" (it has no meaning in the sentence)
or "break" (a gap that parts two words). A run's *writer* puts its translation back into HTML.

The content of <code>, <script> and the like is *skipped*, and so is whatever has translate="no" or the class
"notranslate". An inline element that is skipped stands in its sentence as one piece of markup. `html_syntax` cuts the
text into tokens and classifies the elements.

In <p>Run <code>ls</code> <b>now</b></p>, the run is all that is inside the <p>. Its <code>ls</code> is one "whole"
span, and <b> and </b> are an "open" and a "close".
"""

import codecs
import html
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from whygrad.files.archives import File
from whygrad.files.text import use_declared_encoding
from whygrad.localize.documents.document import CodeSpeller, Document, PassageWriter, escaping_writer
from whygrad.localize.documents.html_syntax import (
    ROLE_OF_ELEMENT,
    VERBATIM_ELEMENTS,
    VOID_ELEMENTS,
    elements_ended_by,
    is_block,
    is_readable_attribute,
    parse_attributes,
    tokenize,
)
from whygrad.localize.documents.spans import Span, text_spans, unwrap_lines
from whygrad.localize.passages import Passage
from whygrad.messages import Message

COMMENT = re.compile(rb"(?s)<!--.*?(-->|\Z)")
# This matches <meta charset="gbk"> and <?xml version="1.0" encoding="gbk"?>, and captures the gbk.
DECLARED_CHARSET = re.compile(
    rb"""(?i)<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?([\w.:-]+)"""
)
# A browser reads a page that declares one of these encodings as its Windows superset.
BROWSER_ENCODINGS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gbk",
    "big5": "cp950",
    "shift_jis": "cp932",
}

NO_BREAK_SPACE = r"(?:&nbsp;|&#160;|&#[xX]0*[aA]0;|\xa0)"
# This matches what counts as markup though it stands in text.
MARKUP_IN_TEXT = re.compile(
    rf"(?P<spaces>(?:(?<!\d){NO_BREAK_SPACE}|{NO_BREAK_SPACE}(?!\d))++)"  # no-break spaces, unless inside a number
    r"|(?P<value>\{\{[^{}]*+\}\}+|<%=[^%]*+%>)"  # a template's value: {{ name }}, <%= name %>
    r"|(?P<statement>\{%(?:[^%]|(?<!\{)%(?!\}))*+%\}|<%[^%]*+%>)"  # a template's statement: {% if x %}, <% end %>
)
CHARACTER_REFERENCE = re.compile(r"&#?\w{2,8};")  # &eacute; or &#233;
PICTURE_NAMES = ("img", "image", "input")  # "image" is Markdown's, and an <input> may be a checkbox.
# A picture is part of a sentence if there is a word in this number of spans before it.
MAX_SPANS_BEFORE_PICTURE = 20


class HtmlDocument(Document):
    """An HTML page, or a fragment of one."""

    has_character_references = True  # A character that the encoding lacks can be written as &#20320;.

    def _read_declarations(self, file: File) -> None:
        """Adopt the encoding that a <meta> tag or an XML declaration names, unless the user gave one."""
        head = file.read_head()
        declared = DECLARED_CHARSET.search(COMMENT.sub(b"", head))
        if file.encoding or not declared:
            return
        use_declared_encoding(file, declared[1], head)
        if file.encoding:
            file.encoding = BROWSER_ENCODINGS.get(codecs.lookup(file.encoding).name, file.encoding)

    def _find_passages(self) -> None:
        reader = HtmlReader(self)
        parsed_length = reader.read_html(offset=0, text=self.source.text)
        if parsed_length < len(self.source.text):
            problem = Message("a tag or a comment never ends, so the rest stays as it is.")
            self.notes.append(self.source.message_at(parsed_length, problem))
        reader.end_run()


class OpenElement(NamedTuple):
    """An element whose end has not been reached."""

    name: str
    is_translatable: bool  # as the "translate" attribute and the "notranslate" class say, here or further out
    is_verbatim: bool  # whether it is, or is inside, an element such as <code>
    block_depth: int  # the position on the stack of the nearest block, which may be this element


class HtmlReader:
    """This class gathers text and inline tags into runs, and adds each run to a document.

    Markdown may hold HTML, so it uses a reader too, and adds its own spans between the tags.
    """

    def __init__(self, document: Document) -> None:
        self.document = document
        # `end_run` gives each run the current writer. Markdown sets another for each of its blocks.
        self.write: PassageWriter = escaping_writer(self.escape)
        # The stack holds the open elements, above a nameless root that is never closed.
        self._stack = [OpenElement(name="", is_translatable=True, is_verbatim=False, block_depth=0)]
        self._open_counts: Counter[str] = Counter()  # of the names on the stack
        self._run: list[Span] = []
        self._skipped_start: int | None = None  # the offset of the inline element that is being skipped
        self._references = _find_character_references(document.source.text)

    @property
    def is_skipping(self) -> bool:
        """Whether the text at this point is to stay as it is."""
        return self._stack[-1].is_verbatim or not self._stack[-1].is_translatable

    @property
    def depth(self) -> int:
        """This is the height of the stack of open elements. Markdown notes it, to `close_to` it after a paragraph."""
        return len(self._stack)

    def escape(self, text: str) -> str:
        """Escape a translation. A character that the page writes as a reference, such as &eacute;, keeps that form."""
        return html.escape(text, quote=False).translate(self._references)

    def read_html(self, offset: int, text: str) -> int:
        """Read HTML that starts at this offset in the document. Return how many characters of it could be parsed."""
        tokens = tokenize(text)
        for token, next_token in pairwise(tokens):
            raw = text[token.start : next_token.start]
            start = offset + token.start
            if token.kind == "text":
                self.add_text(start, raw, _decode)
            elif token.kind == "end":
                self._read_end_tag(token.name, start, start + len(raw))
            elif token.kind in ("start", "empty"):  # An "empty" tag is one such as <br/>.
                is_empty = token.kind == "empty" or token.name in VOID_ELEMENTS
                self._read_start_tag(token.name, start, raw, is_empty)
            elif token.kind == "comment":
                self.add_markup(Span("gap", start, start + len(raw)))
            else:  # a DOCTYPE or the like
                self.end_run()
        return tokens[-1].start  # The last token marks where parsing stopped.

    def add_markup(self, span: Span) -> None:
        """Add a span of markup to the run. An icon or a checkbox before the first word becomes a gap."""
        if self.is_skipping:
            return
        is_picture = span.role == "whole" and span.value in PICTURE_NAMES
        if is_picture and not any(earlier.has_letters for earlier in self._run[-MAX_SPANS_BEFORE_PICTURE:]):
            span = span._replace(role="gap")
        self._run.append(span)

    def add_text(self, start: int, raw: str, decode: Callable[[str], str]) -> None:
        """Add text to the run. A template's statement in it ends the run, as no word may move across one."""
        if self.is_skipping:
            return
        first_run, *later_runs = _split_text(start, raw, decode)
        self._run += first_run
        for run in later_runs:
            self.end_run()
            self._run = run

    def end_run(self) -> None:
        """Add the run that has been gathered to the document, and start another."""
        for run in _split_row_of_links(self._run):
            self.document.add_run(run, self.write)
        self._run = []
        self._skipped_start = None

    def close_to(self, depth: int) -> None:
        """Close the innermost elements, until the stack has `depth` elements."""
        while self.depth > depth:
            self._pop()

    def _pop(self) -> str:
        name = self._stack.pop().name
        self._open_counts[name] -= 1
        return name

    def _read_start_tag(self, name: str, start: int, raw: str, is_empty: bool) -> None:
        """Open an element, add its readable attributes, and add the tag to the run if it is inline."""
        if is_block(name):
            self.end_run()
            self._close_implied(name)
        was_skipping = self.is_skipping
        element = self._read_element(name, start, raw)
        if not is_empty:
            self._stack.append(element)
            self._open_counts[name] += 1

        stop = start + len(raw)
        if was_skipping and not self.is_skipping:  # translate="yes" inside translate="no"
            self.end_run()
        elif was_skipping or is_block(name):
            return
        elif self.is_skipping:  # Its end tag will add the whole element as one span.
            self._skipped_start = start
        elif is_empty:
            # ROLE_OF_ELEMENT lists the exceptions, such as <br>. Otherwise a void element, such as <img>, stands for a
            # word, and an element that merely has no content, such as <span/>, means nothing.
            role = ROLE_OF_ELEMENT.get(name, "whole" if name in VOID_ELEMENTS else "gap")
            self.add_markup(Span(role, start, stop, name))
        else:
            self.add_markup(Span("open", start, stop, name))

    def _close_implied(self, name: str) -> None:
        """Close the blocks that this start tag ends, as <li> ends the <li> before it."""
        ended = elements_ended_by(name)
        while self._innermost_block.name in ended:
            self.close_to(self._innermost_block.block_depth)

    @property
    def _innermost_block(self) -> OpenElement:
        return self._stack[self._stack[-1].block_depth]

    def _read_element(self, name: str, start: int, raw: str) -> OpenElement:
        """Return the element that a start tag opens, and add a passage for each attribute of it that people read."""
        parent = self._stack[-1]
        attributes = parse_attributes(name, raw)
        # These are the attributes' values without quotes and in lower case: {"translate": "no"}.
        values = {key: attribute.keyword for key, attribute in attributes.items()}
        is_translatable = _is_translatable(values, inherited=parent.is_translatable)
        if is_translatable and not parent.is_verbatim:
            for key, attribute in attributes.items():
                if attribute.raw and is_readable_attribute(name, key, values):
                    self._add_attribute(start + attribute.start, attribute.raw)
        is_verbatim = parent.is_verbatim or name in VERBATIM_ELEMENTS
        block_depth = self.depth if is_block(name) else parent.block_depth
        return OpenElement(name, is_translatable, is_verbatim, block_depth)

    def _read_end_tag(self, name: str, start: int, stop: int) -> None:
        """Close an element, with any that are still open inside it, and add the tag to the run if it is inline."""
        was_skipping = self.is_skipping
        while self._open_counts[name]:  # An end tag that matches no open element closes nothing.
            if self._pop() == name:
                break
        # Skipping resumes at the end of a translate="yes" element inside a translate="no" one.
        if is_block(name) or (self.is_skipping and not was_skipping):
            self.end_run()
        elif not was_skipping:
            self.add_markup(Span("close", start, stop, name))
        elif not self.is_skipping and self._skipped_start is not None:
            # A skipped inline element, such as <code>…</code>, ends here and becomes one span.
            self.add_markup(Span(ROLE_OF_ELEMENT.get(name, "whole"), self._skipped_start, stop))
            self._skipped_start = None

    def _add_attribute(self, start: int, raw: str) -> None:
        """Add an attribute's value as a passage of its own. An unquoted value gains quotes when translated."""
        is_quoted = raw[0] in "\"'"
        quote = raw[0] if is_quoted else '"'
        runs = _split_text(start + 1, raw[1:-1], _decode) if is_quoted else _split_text(start, raw, _decode)
        if len(runs) > 1:  # A value that holds a template's statement is left untranslated.
            return
        write_value = escaping_writer(lambda text: self.escape(text).replace(quote, html.escape(quote)))

        def write_with_quotes(parts: Passage, spell: CodeSpeller) -> str:
            return quote + write_value(parts, spell) + quote

        self.document.add_run(runs[0], write_value if is_quoted else write_with_quotes)


def _is_translatable(values: dict[str, str], inherited: bool) -> bool:
    """Tell from the values of an element's attributes whether its content is to be translated."""
    if "notranslate" in values.get("class", "").split() or values.get("translate") == "no":
        return False
    # In HTML, an empty "translate" attribute means "yes".
    return values.get("translate") in ("yes", "") or inherited


def _find_character_references(text: str) -> dict[int, str]:
    """Return a table for `str.translate` of the characters beyond ASCII that a page writes as references."""
    references = {}
    for reference in CHARACTER_REFERENCE.findall(text):
        character = html.unescape(reference)
        if len(character) == 1 and not character.isascii():
            references[ord(character)] = reference
    return references


def _decode(raw: str) -> str:
    text = unwrap_lines(raw)
    try:
        return html.unescape(text)
    except ValueError:  # A reference may have more digits than Python will read.
        return text


def _split_text(start: int, raw: str, decode: Callable[[str], str]) -> list[list[Span]]:
    """Cut text into spans, with a new run after each statement of a template."""
    runs: list[list[Span]] = [[]]
    position = 0
    for markup in MARKUP_IN_TEXT.finditer(raw):
        runs[-1] += text_spans(start + position, raw[position : markup.start()], decode)
        if markup["statement"]:
            runs.append([])
        else:
            runs[-1].append(
                Span("break" if markup["spaces"] else "whole", start + markup.start(), start + markup.end())
            )
        position = markup.end()
    runs[-1] += text_spans(start + position, raw[position:], decode)
    return runs


def _split_row_of_links(run: list[Span]) -> Iterator[list[Span]]:
    """Yield each link as a run of its own if the run has no words outside its links, as in a menu.

    Otherwise yield the run whole.
    """
    links: list[list[Span]] = []
    is_in_link = False
    for span in run:
        if span.role == "open" and span.value == "a":
            links.append([])
            is_in_link = True
        if is_in_link:
            links[-1].append(span)
            if span.role == "close" and span.value == "a":
                is_in_link = False
        elif span.has_letters:
            yield run
            return
    yield from links
