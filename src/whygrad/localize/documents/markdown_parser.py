"""This module sets up markdown-it, so that it tells where each piece of inline markup lies in its paragraph.

The translator needs that to replace a paragraph's words and keep its markup as it was written, but markdown-it records
no such positions. So each of its inline rules is wrapped in a function that notes the offsets before and after the
rule runs, in `token.meta["span"]`. A rule for some common extensions of CommonMark is added too.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, reference
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from whygrad.localize.documents.spans import unwrap_lines

# This is markdown-it's "env". Block parsing stores the link definitions in it, and inline parsing looks them up.
References = dict[str, Any]
# A rule tries to parse at the state's position. Its second argument, "silent", asks it to make no tokens.
InlineRule = Callable[[StateInline, bool], bool]

MAX_NESTING = 100
EXTENSION = re.compile(
    r"""
      (?P<footnote>\[\^[^\[\]\s]++\])                            # [^1]
    | !?\[\[[^\[\]\n]++\]\](?![(\[])                             # a wiki's link: [[Page]]
    | \$\$[^$]++\$\$                                             # mathematics
    | \$(?=\S)[^$\n`]++(?<![\s\\])\$(?!\d)(?<![^\x00-\x7f]\$)    # $x^2$, but not "$5 or $6"
    | \{\{[^{}\n]*+\}\}                                          # a template's value
    """,
    re.VERBOSE,
)


def parse_blocks(text: str, references: References) -> list[Token]:
    """Return the tokens of a text's blocks, and add its links' definitions to `references`."""
    tokens: list[Token] = []
    _parser().block.parse(text, _parser(), references, tokens)
    return tokens


def parse_inline_markup(text: str, references: References) -> list[Token]:
    """Return the tokens of a paragraph that have a `meta["span"]`, in the order in which they lie."""
    tokens = _parser().inline.parse(text, _parser(), env=references, tokens=[])
    return sorted((token for token in tokens if "span" in token.meta), key=lambda token: token.meta["span"])


@cache
def _parser() -> MarkdownIt:
    """Build the parser, with our own rules added and its inline rules wrapped."""
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable(["table", "strikethrough"])
    # Nothing is rendered, so any link is safe.
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    parser.block.ruler.at("reference", _parse_link_definition)
    rules = parser.inline.ruler
    rules.before("escape", "extension", _parse_extension)
    # The first call lists the rules' names, and the second their functions, in the same order.
    for name, rule in list(zip(rules.get_active_rules(), rules.getRules(""), strict=True)):
        if name not in ("text", "entity"):  # These two rules parse words, and not markup.
            rules.at(name, _recording_spans(name, rule))
    return parser


def _parse_link_definition(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Run markdown-it's rule for "[label]: url", except on a footnote, which looks the same if it has one word."""
    after_indent = state.bMarks[line] + state.tShift[line]  # the line's offset, plus its indent
    is_footnote = state.src.startswith("[^", after_indent)
    return not is_footnote and reference(state, line, end, silent)


def _parse_extension(state: StateInline, silent: bool) -> bool:
    """Make a token of the type "footnote" or "extension", if `EXTENSION` matches here."""
    # markdown-it runs rules silently to look ahead for the end of a link's text. There, a match at "[" would be taken
    # for another link.
    if silent:
        return False
    match = EXTENSION.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    state.push("footnote" if match["footnote"] else "extension", tag="", nesting=0)
    state.pos = match.end()
    return True


def _recording_spans(name: str, rule: InlineRule) -> InlineRule:
    """Wrap a rule, so that it records where the tokens that it makes lie."""

    def recording_rule(state: StateInline, silent: bool) -> bool:
        """Run the rule, and record the spans in the way that suits the rule's tokens."""
        start = state.pos
        token_count = len(state.tokens)
        if not rule(state, silent):
            return False
        new_tokens = state.tokens[token_count:]  # The first may be the plain text that came before.
        if silent or not new_tokens:
            return True
        if name in ("emphasis", "strikethrough"):
            _record_delimiters(new_tokens, start, state.pos)
        elif name == "link":
            _record_link(new_tokens, start, state)
        elif name == "autolink":
            # Its tokens are an open, the address and a close. The open stands for all three.
            new_tokens[-3].meta["span"] = (start, state.pos)
        else:
            new_tokens[-1].meta["span"] = (start, state.pos)
        return True

    return recording_rule


def _record_delimiters(tokens: list[Token], start: int, stop: int) -> None:
    """Record a span for each mark of a run such as "***". Each mark has a token, which may later become plain text."""
    token_stop = stop
    for token in reversed(tokens):
        token_start = token_stop - len(token.content)
        if token_start >= start:  # Otherwise it is the plain text that came before the marks.
            token.meta["span"] = (token_start, token_stop)
        token_stop = token_start


def _record_link(tokens: list[Token], start: int, state: StateInline) -> None:
    """Record "[" as the span of a link's open, and "](url)" as that of its close."""
    text_stop = state.md.helpers.parseLinkLabel(state, start, disableNested=True)
    opening = next(token for token in tokens if token.nesting)
    closing = tokens[-1]
    opening.meta["span"] = (start, start + 1)
    closing.meta["span"] = (text_stop, state.pos)
    # In [text] and [text][], the words are also the label of the definition. Translating them would break the link,
    # so the close gets a `spelling`: the text "][label]", which is written instead of the original close.
    if state.src[text_stop : state.pos] in ("]", "][]"):
        label = unwrap_lines(state.src[start + 1 : text_stop])
        closing.meta["spelling"] = f"][{label}]"
