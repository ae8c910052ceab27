"""This module finds the markup inside a Markdown paragraph, and writes a translation round it.

Markdown has no one safe way to write a text: whether a "*" is emphasis depends on what stands beside it, and escaping
everything would make the file unreadable. So a translation is tried in a series of *styles*, from the plainest to the
most escaped. Each draft is parsed again, and the first that reads back as the same words and markup is used.

A *span* is a piece of markup with its offsets. A translation is a list of strings and *codes*; each code stands for a
span, which is its `origin`, and `spell` gives its markup. The role of a span is "open" or "close" (round some words),
"whole" (it stands for a word), "gap" (it has no meaning in the sentence) or "break" (a gap that parts two words).
"""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from markdown_it.common.utils import unescapeAll

from whygrad.localize.documents.document import CodeSpeller
from whygrad.localize.documents.markdown_parser import References, parse_blocks, parse_inline_markup
from whygrad.localize.documents.spans import Role, Span, merge_texts, unwrap_lines
from whygrad.localize.passages import Code, Passage

# The roles of markdown-it's tokens that neither open nor close anything.
ROLE_OF_TOKEN: dict[str, Role] = {
    "code_inline": "whole",
    "image": "whole",
    "html_inline": "whole",
    "extension": "whole",
    "footnote": "gap",
    "hardbreak": "break",
}
EMPHASIS_NAMES = ("em", "strong", "s")  # "s" is strikethrough.
ESCAPED_BAR = "\\|"

# The characters of a text that could be read as markup.
SPECIAL_CHARACTER = re.compile(
    r"""
      [\\`*\[\]<~]
    | (?<![^\W_])_ | _(?![^\W_])     # an underscore, unless it is inside a word
    | &(?=\#?\w+;)                   # the start of a character reference
    | [!\#]\Z                        # a last ! before a link, or a last # in a heading
    | \$(?=[^\d\s])                  # the start of mathematics
    """,
    re.VERBOSE,
)
# At the start of a line, a backslash must go after this match, or "1." would begin a list and "#" a heading.
# So "1. Go" becomes "1\. Go", and "# Go" becomes "\# Go". In the second case the match is empty.
BEFORE_BLOCK_MARKER = re.compile(r"\A(\d{1,9}(?=[.)](?:\s|\Z))|(?=[-+#>=:]))")
# A backtick, a backslash or the start of a tag can change how neighbouring markup, or text after the paragraph, is
# parsed. Parsing the paragraph alone would not show that, so a text that has any of the three is always escaped.
ALWAYS_ESCAPED = re.compile(r"[`\\]|<[!?/a-zA-Z]")
HEADING_END = re.compile(r"\s#+\s*\Z")  # the optional closing marks of "## Title ##"
TASK_BOX = re.compile(r"\[[ xX]\]")


class Style(NamedTuple):
    """One way to write a translation."""

    escapes_text: bool
    # The marks that open and close each kind of emphasis. A kind that is not here keeps its original marks.
    emphasis: Mapping[str, tuple[str, str]]
    hard_break: str | None = None  # None leaves it as it was


UNESCAPED = Style(escapes_text=False, emphasis={})
ESCAPED = Style(escapes_text=True, emphasis={})
# Stars also work inside a word, which underscores do not.
WITH_STARS = Style(escapes_text=True, emphasis={"em": ("*", "*"), "strong": ("**", "**")})
# HTML works anywhere.
WITH_HTML = Style(
    escapes_text=True,
    emphasis={name: (f"<{name}>", f"</{name}>") for name in EMPHASIS_NAMES},
    hard_break="<br>",
)


class InlineText:
    """The raw text of one paragraph, heading or cell, which starts at the offset `start` in its document."""

    def __init__(self, start: int, raw: str, references: References, escaped_bar: str = "") -> None:
        self.start = start
        self.stop = start + len(raw)
        self.raw = raw
        self.references = references  # the document's link definitions, such as [label]: url
        # This is how a "|" must be written where it could end a cell or begin a table. Elsewhere it is "".
        self.escaped_bar = escaped_bar

    def between(self, start: int, stop: int) -> str:
        """Return the raw text between two offsets in the document."""
        return self.raw[start - self.start : stop - self.start]

    def find_markup(self) -> Iterator[Span]:
        """Yield a span for each piece of markup, in order. Its value is its kind: "em", "link", "html" and so on."""
        for token in parse_inline_markup(self.raw, self.references):
            start, stop = (self.start + offset for offset in token.meta["span"])
            name = token.type.partition("_")[0]
            # markdown-it keeps a token only for the inner star of "**", so the span is widened by the outer star.
            outer_marks = 1 if name == "strong" else 0
            if token.type in ROLE_OF_TOKEN:
                yield Span(ROLE_OF_TOKEN[token.type], start, stop, name)
            elif token.info == "auto":  # <https://example.com>
                yield Span("whole", start, stop, name)
            elif token.nesting == 1:  # markdown-it gives 1 to a token that opens, and -1 to one that closes.
                yield Span("open", start - outer_marks, stop, name)
            elif token.nesting == -1:
                yield Span("close", start, stop + outer_marks, name, spelling=token.meta.get("spelling"))

    def write(self, starts_line: bool, translation: Passage, spell: CodeSpeller) -> str:
        """Write a translation of this text in the plainest style that is read back as the same words and codes."""
        parts = _tighten_emphasis(translation)
        words = "".join(part for part in parts if isinstance(part, str))
        must_escape = ALWAYS_ESCAPED.search(words) or (self.escaped_bar and "|" in words)
        styles = [ESCAPED, WITH_STARS] if must_escape else [UNESCAPED, ESCAPED, WITH_STARS]
        for style in styles:
            # The draft has the untranslated markup, which is what `_reads_back_as` expects. Only `spell` gives the
            # markup with its translated alt text and titles.
            draft = self._write_in_style(parts, self._original_markup, style, starts_line)
            if self._reads_back_as(draft, parts, starts_line):
                return self._write_in_style(parts, spell, style, starts_line)
        written = self._write_in_style(parts, spell, WITH_HTML, starts_line)
        first_line = written.partition("\n")[0]
        if starts_line and not _is_one_paragraph(first_line):
            # Without this escaped space, a comment or a tag by itself would begin a block of HTML.
            return "&#32;" + written
        return written

    def _original_markup(self, code: Code) -> str:
        """Return a code's markup as it was parsed, without the translation of any text in it, such as alt text."""
        span: Span = code.origin
        return span.spelling or self.between(span.start, span.stop)

    def _write_in_style(self, parts: Passage, spell: CodeSpeller, style: Style, starts_line: bool) -> str:
        """Write the texts and codes of a translation one after another."""
        written: list[str] = []
        for part in parts:
            if isinstance(part, str):
                text = self._write_text(part, style, starts_line)
                starts_line = False
            else:
                text = _write_code(part, spell, style, previous=written[-1] if written else "")
                # The next text starts a line if this code is a line break, or is only space at a line's start.
                starts_line = "\n" in text or (starts_line and text.isspace())
            written.append(text)
        if written[-1].endswith("\\"):
            written.append(" ")  # Otherwise the backslash would escape the end of a cell.
        return "".join(written)

    def _write_text(self, text: str, style: Style, starts_line: bool) -> str:
        if not style.escapes_text:
            return unwrap_lines(text)
        escaped = escape(text, self.escaped_bar)
        return BEFORE_BLOCK_MARKER.sub(r"\1\\", escaped) if starts_line else escaped

    def _reads_back_as(self, draft: str, parts: Passage, starts_line: bool) -> bool:
        """Tell whether parsing a draft gives the words and the markup of `parts`, whatever the spacing."""
        if HEADING_END.search(draft) or (starts_line and not _is_one_paragraph(draft.strip())):
            return False
        expected = "".join(map(self._expected_outline, parts))
        return self._outline(draft.strip()).split() == expected.split()

    def _outline(self, raw: str) -> str:
        """Parse some Markdown, and return its decoded words with a marker in the place of each piece of markup.

        "a *b*" gives "a ", the marker of an opening "em", "b", and the marker of a closing "em", joined together.
        """
        parts = []
        position = 0
        for span in InlineText(start=0, raw=raw, references=self.references).find_markup():
            parts += [decode(raw[position : span.start]), _marker(span.role, span.value)]
            position = span.stop
        parts.append(decode(raw[position:]))
        return "".join(parts)

    def _expected_outline(self, part: str | Code) -> str:
        """Return what `_outline` should give for one part of a translation."""
        if isinstance(part, str):
            return part
        span: Span = part.origin
        # An emphasis mark, half of a link and a hard break are markup only in their context, so their markers are made
        # directly. Any other code is parsed alone.
        if _is_emphasis(part):
            return _marker(part.role, span.value)
        if span.value in ("link", "hardbreak"):
            return _marker(span.role, span.value)
        return self._outline(self._original_markup(part))


def decode(raw: str) -> str:
    """Return the words that some raw Markdown text stands for."""
    return unescapeAll(unwrap_lines(raw))


def escape(text: str, escaped_bar: str) -> str:
    """Escape whatever in a text could be read as inline markup. A "|" becomes `escaped_bar`, if given."""
    escaped = SPECIAL_CHARACTER.sub(r"\\\g<0>", unwrap_lines(text))
    return escaped.replace("|", escaped_bar or ESCAPED_BAR)


def _write_code(code: Code, spell: CodeSpeller, style: Style, previous: str) -> str:
    """Return a code's markup in this style. `previous` is what was written just before it."""
    name = code.origin.value
    if _is_emphasis(code) and name in style.emphasis:
        opening, closing = style.emphasis[name]
        return closing if code.role == "close" else opening
    if name == "hardbreak" and style.hard_break:
        return style.hard_break
    markup = spell(code)
    if previous.endswith("`") and markup.startswith("`"):
        return " " + markup  # Two `code` spans would otherwise run together.
    return markup


def _marker(role: str, name: str) -> str:
    """Return a string that identifies a piece of markup in an outline. Its NULs keep it apart from any words."""
    return f"\0{role}{name}\0"


def _is_one_paragraph(text: str) -> bool:
    """Tell whether a text at the start of a line is read as one paragraph, and as no other kind of block."""
    tokens = parse_blocks(text, references={})
    if len(tokens) != 3:  # A paragraph gives an open, its content and a close.
        return False
    opening, content, _ = tokens
    covers_every_line = content.map == [0, text.count("\n") + 1]
    return opening.type == "paragraph_open" and covers_every_line and not TASK_BOX.match(text)


def _is_emphasis(code: Code) -> bool:
    """Tell whether a code is emphasis in Markdown's own marks, and not an HTML tag of the same name."""
    return code.origin.value in EMPHASIS_NAMES and code.text.startswith(("*", "_", "~"))


def _tighten_emphasis(parts: Passage) -> Passage:
    """Move any space at the start or the end of emphasis out of it: "a* word *b" becomes "a *word* b"."""
    parts = merge_texts(_move_spaces_before_opening_marks(parts))
    return merge_texts(_move_spaces_after_closing_marks(parts))


def _move_spaces_before_opening_marks(parts: Passage) -> Passage:
    """Turn "a* word" into "a *word". The parts are walked from the end, so a space can cross several marks."""
    moved: deque[str | Code] = deque()
    for part in reversed(parts):
        following = moved[0] if moved else None
        is_mark = isinstance(part, Code) and part.role == "open" and _is_emphasis(part)
        if is_mark and isinstance(following, str) and following[:1].isspace():
            moved[0] = following.lstrip()
            moved.appendleft(part)
            moved.appendleft(" ")
        else:
            moved.appendleft(part)
    return list(moved)


def _move_spaces_after_closing_marks(parts: Passage) -> Passage:
    """Turn "word *b" into "word* b"."""
    moved: list[str | Code] = []
    for part in parts:
        previous = moved[-1] if moved else None
        is_mark = isinstance(part, Code) and part.role == "close" and _is_emphasis(part)
        if is_mark and isinstance(previous, str) and previous[-1:].isspace():
            moved[-1] = previous.rstrip()
            moved += [part, " "]
        else:
            moved.append(part)
    return moved
