"""Markdown, as CommonMark with GitHub's tables. A passage is a paragraph, a heading or a cell."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, pairwise

from markdown_it.token import Token

from whygrad.localize.documents.document import Document, escaping
from whygrad.localize.documents.html import Reader
from whygrad.localize.documents.markdown_inline import Inline, decode, escape, parser
from whygrad.localize.documents.pieces import Piece, text_pieces

FRONT_MATTER = re.compile(
    r"(?s)\A(?:---|\+\+\+)[ \t]*\n(?!\s*\n)(?:.*?\n)??(?:---|\+\+\+|\.\.\.)[ \t]*(?:\n|\Z)"
)
# What CommonMark takes for a paragraph's words, and sites and editors for structure: a task's box, a footnote's
# label, a heading's id, displayed mathematics, and the lines that open alerts, containers and template blocks.
STRUCTURE = re.compile(
    r"(?m)\A\[[ xX]\](?=\s)|^[ \t]*+\[\^[^\]\s]++\]:|\{:? ?[#.][^{}\n]*+\}[ \t]*+$|^[ \t]*+\$\$[^$]*+\$\$"
    r"|^[ \t]*+(?:(?::::|!!! |\?\?\?\+? |=== \"|\[!\w++\](?![(\[])|\{\{[<%]).*|\[TOC\]$|\{%.*%\}$)"
)


class Markdown(Document):
    def _read(self) -> None:
        # The text that is parsed has the source's length, so a place in one is the same place in the other.
        text = FRONT_MATTER.sub(lambda found: re.sub(".", " ", found[0]), self.source.text).replace(
            "\r", "\n"
        )
        self._text, self._html, self._references = text, Reader(self), dict[str, object]()
        self._lines = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        tokens: list[Token] = []
        parser().block.parse(text, parser(), self._references, tokens)
        done = 0
        for above, token in pairwise([Token("", "", 0), *tokens]):
            if token.type == "html_block" and token.content.strip():
                self._read_html(*self._located(token))
            elif token.type != "inline" or not token.content or not token.map:
                continue
            elif above.tag in ("th", "td"):
                line, raw = self._lines[token.map[0]], token.content.replace("|", "\\|")
                start = text.find(raw, max(done, line), self._lines[token.map[0] + 1])
                if start >= 0:
                    self._read_inline(start, raw, done <= line and "|" not in text[line:start], bar="\\|")
                    done = start + len(raw)
            else:
                start, raw = self._located(token)
                cuts = [0, *(at for found in STRUCTURE.finditer(raw) for at in found.span()), len(raw)]
                bar = "&#124;" * (above.markup == "-")  # Over dashes, even an escaped one begins a table.
                for begin, end in zip(cuts[::2], cuts[1::2], strict=True):
                    self._read_inline(start + begin, raw[begin:end], "#" not in above.markup, bar)

    def _located(self, token: Token) -> tuple[int, str]:
        """Where a block's content starts, and that content with spaces for the marks of quotes round it."""
        parts, first, done = [], None, 0
        for number, line in enumerate(token.content.split("\n"), token.map[0] if token.map else 0):
            if words := line.strip():
                # Space that is stripped from the content may be whole lines, if they hold only wide spaces.
                while (at := self._text.rfind(words, *self._lines[number : number + 2])) < 0:
                    number += 1
                if first is None:
                    first = done = at
                parts += [re.sub(">", " ", self._text[done:at]), words]
                done = at + len(words)
        return first or 0, "".join(parts)

    def _read_html(self, offset: int, raw: str) -> None:
        """A tag alone on the first line is what makes it a block, and a blank line would end it."""
        reader, escaped = self._html, escaping(self._html.escape)
        reader.write = lambda parts, spell: re.sub(r"\n[ \t>]*+(?=\n)", "", escaped(parts, spell))
        cut = alone.end() if (alone := re.match(r"</?(?!script|style)\w[^<>\n]*+>[ \t]*+\n", raw)) else 0
        for start, part in (offset, raw[:cut]), (offset + cut, raw[cut:]):
            reader.read(start, part)
            reader.end_passage()

    def _read_inline(self, offset: int, raw: str, starts_line: bool, bar: str) -> None:
        reader, inline = self._html, Inline(offset, raw, self._references, bar)
        depth, done = len(reader.stack), offset
        reader.write = partial(inline.write, starts_line)
        for piece in inline.codes():
            reader.text(done, inline.at(done, piece.start), decode)
            if piece.value == "html":
                reader.read(piece.start, inline.at(piece.start, piece.stop))
            elif not reader.is_kept:
                reader.add(piece)
                for run in _described(piece, inline):
                    self.add(run, escaping(lambda text: escape(text, bar or "\\|").replace('"', '\\"')))
            done = piece.stop
        reader.text(done, inline.at(done, offset + len(raw)), decode)
        reader.end_passage()
        reader.close_to(depth)


def _described(code: Piece, inline: Inline) -> Iterator[list[Piece]]:
    """The words for an image, and the title of an image or a link, where they hold no markup."""
    raw = inline.at(code.start, code.stop)
    if code.value in ("image", "link") and not code.spelling:
        for found in re.finditer(r'\A!\[([^\[\]`*<\\]++)\](?=\(|\[[^\]])|\s"([^"\\]++)"\s*+\)\Z', raw):
            yield list(
                text_pieces(code.start + found.start(found.lastindex or 0), found[1] or found[2], decode)
            )
