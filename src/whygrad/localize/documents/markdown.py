"""This module translates Markdown, as CommonMark with GitHub's tables.

Each paragraph, heading or table cell is one *passage*, which is a text for the translator. It is made from a *run*: a
list of *spans*, each of which is some words or one piece of markup. Each run has a `write` function, which puts its
translation back into Markdown.

markdown-it parses the blocks, but it gives only their line numbers (`token.map`), so each block's content is then
searched for in the text. `markdown_inline` handles the markup inside a block, and an `HtmlReader` gathers the runs, as
Markdown may hold HTML anywhere.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from markdown_it.token import Token

from whygrad.localize.documents.document import CodeSpeller, Document, escaping_writer
from whygrad.localize.documents.html import HtmlReader
from whygrad.localize.documents.markdown_inline import ESCAPED_BAR, InlineText, decode, escape
from whygrad.localize.documents.markdown_parser import References, parse_blocks
from whygrad.localize.documents.source import line_starts
from whygrad.localize.documents.spans import Span, text_spans
from whygrad.localize.passages import Passage

# YAML between lines of ---, or TOML between lines of +++, at the start of the file: "---\ntitle: A\n---\n".
FRONT_MATTER = re.compile(
    r"(?s)\A(?:---|\+\+\+)[ \t]*\n(?!\s*\n)(?:.*?\n)??(?:---|\+\+\+|\.\.\.)[ \t]*(?:\n|\Z)"
)
# CommonMark takes these for a paragraph's words, but sites and editors take them for structure.
STRUCTURE = re.compile(
    r"""
      \A\[[ xX]\](?=\s)                    # a task's box: [x]
    | ^[ \t]*+\[\^[^\]\s]++\]:             # a footnote's label: [^1]:
    | \{:?[ ]?[\#.][^{}\n]*+\}[ \t]*+$     # a heading's id or class: {#intro}
    | ^[ \t]*+\$\$[^$]*+\$\$               # displayed mathematics
    | ^[ \t]*+(?:
          (?: ::: | !!![ ] | \?\?\?\+?[ ] | ===[ ]"    # a line that opens a container or a tab,
            | \[!\w++\](?![(\[])                       # an alert such as [!NOTE],
            | \{\{[<%]                                 # or a shortcode
          ).*
        | \[TOC\]$
        | \{%.*%\}$                        # a template's statement
      )
    """,
    re.VERBOSE | re.MULTILINE,
)
# This matches a line that has one tag and nothing else, such as <div align="center">.
LONE_TAG_LINE = re.compile(r"</?(?!script|style)\w[^<>\n]*+>[ \t]*+\n")
BLANK_LINE = re.compile(r"\n[ \t>]*+(?=\n)")  # In a block quote, a blank line still has its >.
# This matches an image's alt text, or the title of an image or a link, unless that text holds markup itself.
DESCRIPTION = re.compile(
    r"""
      \A!\[(?P<alt>[^\[\]`*<\\]++)\](?=\(|\[[^\]])     # ![alt](…)
    | \s"(?P<title>[^"\\]++)"\s*+\)\Z                  # (url "title")
    """,
    re.VERBOSE,
)


class MarkdownDocument(Document):
    """A Markdown file. Its front matter, its code and its links' addresses stay as they are."""

    def _find_passages(self) -> None:
        """Parse the blocks, and read each that holds text or HTML. Blocks of code hold neither."""
        # The front matter is blanked out with spaces, and not removed, so offsets are the same as in the source.
        text = FRONT_MATTER.sub(lambda match: re.sub(".", " ", match[0]), self.source.text)
        self._text = text.replace("\r", "\n")
        self._line_starts = line_starts(self._text)
        self._reader = HtmlReader(self)
        self._references: References = {}
        self._last_cell_stop = 0

        tokens = parse_blocks(self._text, self._references)
        # An "inline" token's parent, which opens its block, is the token just before it. A dummy token comes first, so
        # that every real token has a predecessor.
        for parent, token in pairwise([Token(type="", tag="", nesting=0), *tokens]):
            if token.type == "html_block" and token.content.strip():
                self._read_html_block(token)
            elif token.type == "inline" and token.content and token.map:
                if parent.tag in ("th", "td"):
                    self._read_cell(token.content, line=token.map[0])
                else:
                    self._read_paragraph(token, parent)

    def _read_html_block(self, token: Token) -> None:
        """Read a block of HTML. It must still be a block when translated, so its layout is protected in two ways.

        A tag that is alone on the first line is what makes it a block, so it is kept out of every passage. A blank
        line would end the block, so none is written.
        """
        offset, raw = self._locate_content(token)
        write_html = escaping_writer(self._reader.escape)

        def write_without_blank_lines(parts: Passage, spell: CodeSpeller) -> str:
            return BLANK_LINE.sub("", write_html(parts, spell))

        self._reader.write = write_without_blank_lines
        lone_tag = LONE_TAG_LINE.match(raw)
        cut = lone_tag.end() if lone_tag else 0
        self._reader.read_html(offset, raw[:cut])
        self._reader.end_run()
        self._reader.read_html(offset + cut, raw[cut:])
        self._reader.end_run()

    def _read_cell(self, content: str, line: int) -> None:
        """Find a table's cell in its line, after the cells that have been read, and read it."""
        raw = content.replace("|", ESCAPED_BAR)  # The parser has unescaped the cell's bars.
        line_start = self._line_starts[line]
        start = self._text.find(raw, max(self._last_cell_stop, line_start), self._line_starts[line + 1])
        if start < 0:  # A cell that cannot be located is left untranslated.
            return
        # Text that starts a line must not look like the start of another block. A row's first cell starts its line if
        # the row has no leading bar.
        starts_line = self._last_cell_stop <= line_start and "|" not in self._text[line_start:start]
        self._read_inline(InlineText(start, raw, self._references, escaped_bar=ESCAPED_BAR), starts_line)
        self._last_cell_stop = start + len(raw)

    def _read_paragraph(self, token: Token, parent: Token) -> None:
        """Read a paragraph or a heading, leaving out whatever STRUCTURE matches."""
        offset, raw = self._locate_content(token)
        # Text that starts a line must not look like the start of another block. A heading's text follows its "#".
        starts_line = "#" not in parent.markup
        # In a heading that is underlined with dashes, even "\|" would begin a table, so "|" becomes a reference.
        escaped_bar = "&#124;" if parent.markup == "-" else ""
        for start, stop in _between_matches(STRUCTURE, raw):
            inline = InlineText(offset + start, raw[start:stop], self._references, escaped_bar)
            self._read_inline(inline, starts_line)

    def _locate_content(self, token: Token) -> tuple[int, str]:
        """Return the offset of a block's content, and its text. A block quote's > marks within it become spaces.

        For the lines "> One" and "> two", the offset is that of "One", and the text is "One\\n  two".
        """
        first_line = token.map[0] if token.map else 0
        parts = []
        start = position = None
        for line, content in enumerate(token.content.split("\n"), first_line):
            words = content.strip()
            if not words:
                continue
            words_start = self._find_from_line(words, line)
            if start is None:
                start = position = words_start
            parts += [self._text[position:words_start].replace(">", " "), words]
            position = words_start + len(words)
        return start or 0, "".join(parts)

    def _find_from_line(self, words: str, line: int) -> int:
        """Return the offset of some words in this line, or in the first later line that has them.

        The words may be in a later line, because the parser strips a block's first lines if they hold only non-ASCII
        spaces.
        """
        while True:
            line_bounds = self._line_starts[line : line + 2]  # this line's start, and the next line's if any
            # The search is from the right, so that a list's marker, as in "1. 1", is not taken for the words.
            offset = self._text.rfind(words, *line_bounds)
            if offset >= 0:
                return offset
            line += 1

    def _read_inline(self, inline: InlineText, starts_line: bool) -> None:
        """Give the reader a block's text and inline markup as one run. Any HTML element left open in it is closed."""
        reader = self._reader
        reader.write = partial(inline.write, starts_line)
        depth = reader.depth
        position = inline.start
        for span in inline.find_markup():
            reader.add_text(position, inline.between(position, span.start), decode)
            if span.value == "html":
                reader.read_html(span.start, inline.between(span.start, span.stop))
            elif not reader.is_skipping:  # It skips the content of <code> and the like.
                reader.add_markup(span)
                self._add_descriptions(span, inline)
            position = span.stop
        reader.add_text(position, inline.between(position, inline.stop), decode)
        reader.end_run()
        reader.close_to(depth)

    def _add_descriptions(self, span: Span, inline: InlineText) -> None:
        """Add an image's alt text, and the title of an image or a link, as passages of their own."""
        # A span's value is its kind of markup. A span with a `spelling` is written back as that string, so a
        # translation inside the span would be lost.
        if span.value not in ("image", "link") or span.spelling:
            return
        write = escaping_writer(lambda text: escape(text, inline.escaped_bar).replace('"', '\\"'))
        for match in DESCRIPTION.finditer(inline.between(span.start, span.stop)):
            group = "alt" if match["alt"] else "title"
            self.add_run(list(text_spans(span.start + match.start(group), match[group], decode)), write)


def _between_matches(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the stop of each stretch of a text that lies outside a pattern's matches."""
    position = 0
    for match in pattern.finditer(text):
        yield position, match.start()
        position = match.end()
    yield position, len(text)
