"""The markup inside a Markdown paragraph: where it lies, and how to write a translation round it."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.utils import unescapeAll
from markdown_it.rules_block import StateBlock, reference
from markdown_it.rules_inline import StateInline

from whygrad.localize.documents.document import Spell
from whygrad.localize.documents.pieces import Piece, Role, merged, unwrapped
from whygrad.localize.passages import Code, Passage

Rule = Callable[[StateInline, bool], bool]

# Common additions to CommonMark: a footnote's mark, a wiki's link, mathematics, and a template's value.
ADDED = re.compile(
    r"(?P<gap>\[\^[^\[\]\s]++\])|!?\[\[[^\[\]\n]++\]\](?![(\[])|\$\$[^$]++\$\$"
    r"|\$(?=\S)[^$\n`]++(?<![\s\\])\$(?!\d)(?<![^\x00-\x7f]\$)|\{\{[^{}\n]*+\}\}"
)
ROLES: dict[str, Role] = {
    "code_inline": "whole", "image": "whole", "html_inline": "whole", "whole": "whole", "gap": "gap",
    "hardbreak": "break",
}  # fmt: skip
# Emphasis as it is written; with stars, which also work inside a word; and as HTML, which works anywhere.
STARS = {"em": ("*", "*"), "strong": ("**", "**")}
TAGS = {"em": ("<em>", "</em>"), "strong": ("<strong>", "</strong>"), "s": ("<s>", "</s>")}
SYNTAX = r"[\\`*\[\]<~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|[!#]\Z|\$(?=[^\d\s])"
LINE_START = re.compile(r"\A(\d{1,9}(?=[.)](?:\s|\Z))|(?=[-+#>=:]))")


class Inline:
    """One paragraph's text, which starts at `offset` in its document."""

    def __init__(self, offset: int, raw: str, references: dict[str, Any], bar: str = "") -> None:
        self.offset, self.raw, self.references = offset, raw, references
        self.bar = bar  # how to write a |, where it could end a cell or begin a table

    def at(self, start: int, stop: int) -> str:
        return self.raw[start - self.offset : stop - self.offset]

    def codes(self) -> Iterator[Piece]:
        placed = [
            t for t in parser().inline.parse(self.raw, parser(), self.references, []) if "span" in t.meta
        ]
        for token in sorted(placed, key=lambda token: token.meta["span"]):
            start, stop = (self.offset + at for at in token.meta["span"])
            name = token.type.partition("_")[0]
            if token.type in ROLES or token.info == "auto":
                yield Piece(ROLES.get(token.type, "whole"), start, stop, name)
            elif token.nesting == 1:
                yield Piece("open", start - (name == "strong"), stop, name)
            elif token.nesting == -1:
                yield Piece("close", start, stop + (name == "strong"), name, token.meta.get("spelling"))

    def write(self, starts_line: bool, translation: Passage, spell: Spell) -> str:
        """In the plainest way that is read back as the same words and codes."""
        parts = _with_tight_emphasis(translation)
        ways = [(False, {}), (True, {}), (True, STARS)]
        words = "".join(part for part in parts if isinstance(part, str))
        if re.search(r"[`\\]|<[!?/a-zA-Z]", words) or (self.bar and "|" in words):
            del ways[0]  # These can reach into a code, or past the paragraph's text.
        for is_escaped, marks in ways:
            trial = self._written(parts, self._as_parsed, is_escaped, marks, starts_line)
            if self._reads_as(trial, parts, starts_line):
                return self._written(parts, spell, is_escaped, marks, starts_line)
        written = self._written(parts, spell, True, TAGS, starts_line)
        # At the start of a line, a comment or a tag by itself would begin a block of HTML.
        return "&#32;" * (starts_line and not self._is_paragraph(written.partition("\n")[0])) + written

    def _as_parsed(self, code: Code) -> str:
        return code.origin.spelling or self.at(code.origin.start, code.origin.stop)

    def _written(
        self,
        parts: Passage,
        spell: Spell,
        is_escaped: bool,
        marks: dict[str, tuple[str, str]],
        starts_line: bool,
    ) -> str:
        written: list[str] = []
        for part in parts:
            if isinstance(part, str):
                text = escape(part, self.bar or "\\|") if is_escaped else unwrapped(part)
                text = LINE_START.sub(r"\1\\", text) if is_escaped and starts_line else text
            elif _is_emphasis(part) and part.origin.value in marks:
                text = marks[part.origin.value][part.role == "close"]
            elif marks is TAGS and part.origin.value == "hardbreak":
                text = "<br>"
            else:
                text = spell(part)
                if written and written[-1].endswith("`") and text.startswith("`"):
                    text = " " + text
            written.append(text)
            starts_line = isinstance(part, Code) and ("\n" in text or (starts_line and text.isspace()))
        return "".join(written) + " " * written[-1].endswith("\\")  # or it would escape the end of a cell

    def _reads_as(self, trial: str, parts: Passage, starts_line: bool) -> bool:
        # A last # would end a heading.
        if re.search(r"\s#+\s*\Z", trial) or (starts_line and not self._is_paragraph(trial.strip())):
            return False
        expected = []
        for part in parts:
            if isinstance(part, str):
                expected.append(part)
            elif _is_emphasis(part):
                expected.append(f"\0{part.role}{part.origin.value}\0")
            elif part.origin.value in ("link", "hardbreak"):
                expected.append(f"\0{part.origin.role}{part.origin.value}\0")
            else:
                expected += Inline(0, self._as_parsed(part), self.references)._outline()
        found = Inline(0, trial.strip(), self.references)._outline()
        return "".join(expected).split() == "".join(found).split()

    def _outline(self) -> Iterator[str]:
        done = 0
        for piece in self.codes():
            yield f"{decode(self.raw[done : piece.start])}\0{piece.role}{piece.value}\0"
            done = piece.stop
        yield decode(self.raw[done:])

    def _is_paragraph(self, text: str) -> bool:
        blocks = parser().block.parse(text, parser(), {}, []) or []
        is_whole = len(blocks) == 3 and blocks[1].map == [0, text.count("\n") + 1]
        return is_whole and blocks[0].type == "paragraph_open" and not re.match(r"\[[ xX]\]", text)


def decode(raw: str) -> str:
    return unescapeAll(unwrapped(raw))


def escape(text: str, bar: str = "\\|") -> str:
    return re.sub(SYNTAX, r"\\\g<0>", unwrapped(text)).replace("|", bar)


def _is_emphasis(code: Code) -> bool:
    return code.origin.value in TAGS and code.text[:1] in ("*", "_", "~")


def _with_tight_emphasis(parts: Passage) -> Passage:
    """Emphasis neither starts nor ends with a space, so such a space is moved out of it."""
    result = list(parts)
    for role, order, strip in ("open", -1, str.lstrip), ("close", 1, str.rstrip):
        moved: list[str | Code] = []
        for part in result[::order]:
            is_mark = isinstance(part, Code) and part.role == role and _is_emphasis(part)
            if is_mark and moved and isinstance(inner := moved[-1], str) and strip(inner) != inner:
                moved[-1:] = [strip(inner), part, " "]
            else:
                moved.append(part)
        result = merged(moved[::order])
    return result


@cache
def parser() -> MarkdownIt:
    """markdown-it, whose inline rules are made to note where in the text their tokens lie."""
    markdown = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    markdown.validateLink = lambda url: True  # type: ignore[method-assign]
    markdown.block.ruler.at("reference", _reference)
    rules = markdown.inline.ruler
    rules.before("escape", "added", _added)
    for name, rule in list(zip(rules.get_active_rules(), rules.getRules(""), strict=True)):
        if name not in ("text", "entity"):
            rules.at(name, _placing(name, rule))
    return markdown


def _reference(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A footnote of one word looks like a link's definition."""
    is_footnote = state.src.startswith("[^", state.bMarks[line] + state.tShift[line])
    return not is_footnote and reference(state, line, end, silent)


def _added(state: StateInline, silent: bool) -> bool:
    # In a look ahead for the end of a link's text, a rule that starts at "[" is taken for another link.
    if silent or not (found := ADDED.match(state.src, state.pos, state.posMax)):
        return False
    state.push(found.lastgroup or "whole", "", 0)
    state.pos = found.end()
    return True


def _placing(name: str, rule: Rule) -> Rule:
    def placing(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        tokens = state.tokens[count:]
        if silent or not tokens:
            return True
        if name in ("emphasis", "strikethrough"):  # a token for each mark, which may yet turn out to be text
            stop = state.pos
            for token in reversed(tokens):
                if (begin := stop - len(token.content)) >= start:
                    token.meta["span"] = begin, stop
                stop = begin
        elif name == "link":
            end = state.md.helpers.parseLinkLabel(state, start, True)
            next(token for token in tokens if token.nesting).meta["span"] = start, start + 1
            tokens[-1].meta["span"] = end, state.pos
            if state.src[end : state.pos] in ("]", "][]"):  # Its words are its label too, which must stay.
                tokens[-1].meta["spelling"] = f"][{unwrapped(state.src[start + 1 : end])}]"
        else:
            tokens[-3 if name == "autolink" else -1].meta["span"] = start, state.pos
        return True

    return placing
