"""Markup that is typed in a plain text, as in a program's messages: <b>…</b>, **…** and ICU's plurals."""

from collections.abc import Callable

import regex

from whygrad.localize.passages import Code
from whygrad.localize.protected import BRACES, IN_ORDER

TYPED = "typed"  # the origin of a code that is to be written back as its text
_TAG = regex.compile(
    r"<(/?)(?!code>|tt>|kbd>|samp>)([A-Za-z\d][\w:-]*)(?:\s[^<>]{0,1000}|/)?>|(?<!\*)\*\*(?!\*)"
)
_SOFT_BREAK = regex.compile(r"((?<=[\p{L},]) ?\n *(?=\p{Ll}))")
_CHOICE = regex.compile(rf"\{{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,(?:[^{{}}]++({BRACES}))+\s*\}}")


def with_codes(text: str) -> list[str | Code]:
    """A tag with no partner stays text, and so does a pair that holds one of several %s: it must keep its turn."""
    codes: list[tuple[int, int, Code]] = []
    opened: list[regex.Match[str]] = []
    for tag in _TAG.finditer(text) if "<" in text or "**" in text else ():
        if (tag[2] or "").lower() == "br":
            codes.append((tag.start(), tag.end(), Code("gap", tag[0], TYPED)))
        elif tag[1] == "" or (not tag[2] and all(other[2] for other in opened[-9:])):
            opened.append(tag)
        elif partners := [other for other in opened[-9:] if other[2] == tag[2]]:
            first = partners[-1]
            while opened.pop() is not first:
                pass
            if not (IN_ORDER.search(first[0]) and len(IN_ORDER.findall(text[:5000])) != 1):
                codes += [
                    (first.start(), first.end(), Code("open", first[0], TYPED)),
                    (tag.start(), tag.end(), Code("close", tag[0], TYPED)),
                ]
    parts: list[str | Code] = []
    end = 0
    for start, stop, code in sorted(codes, key=lambda one: one[0]):
        parts += [text[end:start], code]
        end = stop
    return [*parts, text[end:]]


def without_tags(text: str) -> str:
    return "".join(part if isinstance(part, str) else " " * (part.role == "gap") for part in with_codes(text))


def with_soft_breaks(text: str) -> list[str | Code]:
    """A line that was broken in mid-sentence is read as one, and broken again."""
    parts = _SOFT_BREAK.split(text) if "\n" in text else [text]
    return [Code("gap", part.lstrip(" "), TYPED) if n % 2 else part for n, part in enumerate(parts)]


def with_branches_translated(placeholder: str, translate: Callable[[list[str]], list[str]]) -> str:
    """{n, plural, one {# file} other {# files}} is syntax, apart from the words of each branch."""
    if not (choice := _CHOICE.fullmatch(placeholder)):
        return placeholder
    branches = translate([branch[1:-1].replace("#", "{n_}") for branch in choice.captures(1)])
    for (start, stop), branch in reversed(list(zip(choice.spans(1), branches, strict=True))):
        placeholder = placeholder[: start + 1] + branch.replace("{n_}", "#") + placeholder[stop - 1 :]
    return placeholder
