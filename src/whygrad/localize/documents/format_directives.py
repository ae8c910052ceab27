"""This module checks the format directives of a gettext message, such as %s and {name}, against its translation's.

msgfmt refuses a catalogue in which they differ, and a program may crash on one. An entry's *flags*, such as
"c-format", say which syntax its directives have.
"""

import re
from typing import NamedTuple

PERCENT_DIRECTIVE = (
    r"%(?:\([^()]*+\)|\d++\$)?"  # the argument's name or number: %(count)d, %1$s
    r"[-+#0 'I]*+"  # flags
    r"(?:\*(?:\d+\$)?|\d*+)"  # the width
    r"(?:\.(?:\*(?:\d+\$)?|\d*+))?"  # the precision
    r"(?:<\w+>|[hlLqjzZt]{0,2}[a-zA-Z@%])"  # the conversion: s, lu, <PRIu64>
)
BRACE_DIRECTIVE = r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*+\})*+\}"  # {{, }}, {name} and {value:{width}}
NAMED_DIRECTIVE = re.compile(r"%\(|%\d+\$|\{\w")
ESCAPED_SIGNS = ("%%", "{{", "}}")


class Syntax(NamedTuple):
    """One way of writing directives."""

    languages: tuple[str, ...]  # programming languages; "c" has the flag "c-format", and so on
    pattern: str
    signs: str  # the characters that must be doubled to stand for themselves


SYNTAXES = (
    Syntax(
        ("c", "objc", "python", "php", "perl", "javascript", "awk", "lua", "ruby", "tcl", "elisp", "go"),
        PERCENT_DIRECTIVE,
        "%",
    ),
    Syntax(("python-brace", "csharp", "rust"), BRACE_DIRECTIVE, "{}"),
)


class Directives(NamedTuple):
    """The directives of one text."""

    named: set[str]  # These name or number their argument, and may come in any order.
    ordered: list[str]  # Each of these takes the next argument.


def repair_directives(translation: str, source: str, flags: list[str]) -> str | None:
    """Double any stray % or brace in a translation. Return None if its directives are still not the source's."""
    for syntax in SYNTAXES:
        applies = any(f"{language}-format" in flags for language in syntax.languages)
        if applies and translation != source:
            translation = _escape_stray_signs(translation, source, syntax)
            if _find_directives(translation, syntax.pattern) != _find_directives(source, syntax.pattern):
                return None
    return translation


def can_use_singular(singular: str, plural: str, flags: list[str], is_only_for_one: bool) -> bool:
    """Tell whether the form that a count of 1 takes may be translated from the singular source (the msgid).

    A gettext message has a singular and a plural source, and a translation for each of its language's plural forms.
    `is_only_for_one` says that no other count takes the form for 1. In Russian, 21 takes it too, so a singular such as
    "One file", which drops the %d, cannot be used.
    """
    any_directive = f"{PERCENT_DIRECTIVE}|{BRACE_DIRECTIVE}"
    in_singular = _find_directives(singular, any_directive)
    in_plural = _find_directives(plural, any_directive)
    if not is_only_for_one:
        return in_singular == in_plural
    is_format_string = any(flag.endswith("-format") and not flag.startswith("no-") for flag in flags)
    if not is_format_string:
        return True
    # The singular may omit named arguments, and the last of the ordered ones. Python's % needs all the ordered ones.
    needed = in_plural.ordered if "python-format" in flags else in_plural.ordered[: len(in_singular.ordered)]
    return in_singular.named <= in_plural.named and in_singular.ordered == needed


def _escape_stray_signs(translation: str, source: str, syntax: Syntax) -> str:
    """Double each sign that is neither part of one of the source's directives nor doubled already."""
    allowed = {*re.findall(syntax.pattern, source), *(2 * sign for sign in syntax.signs)}
    longest_first = "|".join(map(re.escape, sorted(allowed, key=len, reverse=True)))
    pattern = f"(?P<allowed>{longest_first})|(?P<stray>[{syntax.signs}])"
    return re.sub(pattern, lambda match: match["allowed"] or 2 * match["stray"], translation)


def _find_directives(text: str, pattern: str) -> Directives:
    directives = [directive for directive in re.findall(pattern, text) if directive not in ESCAPED_SIGNS]
    named = {directive for directive in directives if NAMED_DIRECTIVE.match(directive)}
    return Directives(named, [directive for directive in directives if directive not in named])
