"""This module reads the markup that is typed in plain text, as in a program's messages that are to be translated.

That markup is tags such as <b>…</b> and <br>, Markdown's **…**, and line breaks in mid-sentence. These become inline
codes, as a document's own markup does, and are written back as they were typed. The module also translates the branches
of a plural in ICU's message format.

A `Code` is a piece of markup that the translation model does not see. Its role is "open" or "close" for half of a pair,
or "gap" for one that stands alone. A passage is a list of texts and codes.
"""

from collections.abc import Callable
from typing import NamedTuple

import regex

from whygrad.localize.item_finder import POSITIONAL_PLACEHOLDER
from whygrad.localize.item_patterns import BRACES
from whygrad.localize.passages import Code, Passage

TYPED = "typed"  # A code with this origin is written back as its text.
# These bounds keep the time linear on a long line.
MAX_OPEN_TAGS_SEARCHED = 9
MAX_CHARACTERS_SEARCHED = 5000

# <code> and its like are not tags here: each such element, with its content, is later copied into the translation as
# one piece. Any other tag matches: <a href="x">, </a>, <br/>.
_HTML_TAG = r"<(?P<slash>/?)(?!code>|tt>|kbd>|samp>)(?P<name>[A-Za-z\d][\w:-]*)(?:\s[^<>]{0,1000}|/)?>"
_BOLD_MARK = r"(?<!\*)\*\*(?!\*)"
_TAG = regex.compile(f"{_HTML_TAG}|{_BOLD_MARK}")
_SOFT_BREAK = regex.compile(r"(?<=[\p{L},]) ?\n *(?=\p{Ll})")  # the break in "open the\n  file"
# This matches {n, plural, one {# file} other {# files}}.
_ICU_CHOICE = regex.compile(
    rf"\{{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,(?:[^{{}}]++(?P<branch>{BRACES}))+\s*\}}"
)
# In a branch, # stands for the count. It is swapped for this format placeholder, which translation leaves unchanged.
_COUNT_AS_PLACEHOLDER = "{n_}"


class _FoundCode(NamedTuple):
    """This is a typed code, with where it starts and stops in its text."""

    start: int
    stop: int
    code: Code


def parse_markup(passage: Passage) -> list[str | Code]:
    """Return a passage in which the typed tags, and the line breaks in mid-sentence, have become codes."""
    with_tags = _split_texts(passage, _find_tags)
    return _split_texts(with_tags, _find_soft_breaks)


def remove_tags(text: str) -> str:
    """Return a text without its typed tags. A <br> becomes a space."""
    pieces = []
    for part in _split_texts([text], _find_tags):
        if isinstance(part, str):
            pieces.append(part)
        elif part.role == "gap":
            pieces.append(" ")
    return "".join(pieces)


def _split_texts(passage: Passage, find_codes: Callable[[str], list[_FoundCode]]) -> list[str | Code]:
    """Cut each text of a passage at the codes that are found in it."""
    parts: list[str | Code] = []
    for part in passage:
        if isinstance(part, Code):
            parts.append(part)
            continue
        end = 0
        for start, stop, code in find_codes(part):
            parts += [part[end:start], code]
            end = stop
        parts.append(part[end:])
    return parts


def _find_soft_breaks(text: str) -> list[_FoundCode]:
    """Find the line breaks in mid-sentence. The sentence is translated whole, and its translation is broken again."""
    return [
        _FoundCode(match.start(), match.end(), Code("gap", match[0].lstrip(" "), origin=TYPED))
        for match in _SOFT_BREAK.finditer(text)
    ]


def _find_tags(text: str) -> list[_FoundCode]:
    """Find the line-break tags and the pairs of tags, in order. A tag with no partner stays text."""
    if "<" not in text and "**" not in text:
        return []
    found = []
    open_tags: list[regex.Match[str]] = []
    for tag in _TAG.finditer(text):
        name = tag["name"]  # ** has none, and closes if another ** is open.
        if name and name.lower() == "br":
            found.append(_FoundCode(tag.start(), tag.end(), Code("gap", tag[0], origin=TYPED)))
            continue
        partners = [other for other in open_tags[-MAX_OPEN_TAGS_SEARCHED:] if other["name"] == name]
        is_closing = bool(tag["slash"]) if name else bool(partners)
        if not is_closing:
            open_tags.append(tag)
        elif partners:
            opening = partners[-1]
            while open_tags.pop() is not opening:  # Tags opened after it have no partner.
                pass
            if _may_move(opening[0], text):
                open_code = Code("open", opening[0], origin=TYPED)
                close_code = Code("close", tag[0], origin=TYPED)
                found.append(_FoundCode(opening.start(), opening.end(), open_code))
                found.append(_FoundCode(tag.start(), tag.end(), close_code))
    return sorted(found, key=lambda entry: entry.start)


def _may_move(tag: str, text: str) -> bool:
    """Tell whether a tag may move to another place in the translation.

    A program fills each %s from left to right. So a tag such as <a href="%s"> may move only if its %s is the only one
    in the text.
    """
    if not POSITIONAL_PLACEHOLDER.search(tag):
        return True
    return len(POSITIONAL_PLACEHOLDER.findall(text[:MAX_CHARACTERS_SEARCHED])) == 1


def translate_icu_branches(placeholder: str, translate: Callable[[list[str]], list[str]]) -> str:
    """Translate the words in each branch of an ICU plural or select. Any other placeholder stays as it is."""
    choice = _ICU_CHOICE.fullmatch(placeholder)
    if not choice:
        return placeholder
    sources = [branch[1:-1].replace("#", _COUNT_AS_PLACEHOLDER) for branch in choice.captures("branch")]
    branches = list(zip(choice.spans("branch"), translate(sources), strict=True))
    for (start, stop), translation in reversed(branches):  # Going from the end keeps the offsets true.
        branch = "{" + translation.replace(_COUNT_AS_PLACEHOLDER, "#") + "}"
        placeholder = placeholder[:start] + branch + placeholder[stop:]
    return placeholder
