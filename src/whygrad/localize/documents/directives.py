"""The format directives of a catalogue's message, which msgfmt compares with those of its translation."""

import re

PERCENT = r"%(?:\([^()]*+\)|\d++\$)?[-+#0 'I]*+(?:\*(?:\d+\$)?|\d*+)(?:\.(?:\*(?:\d+\$)?|\d*+))?"
PERCENT += r"(?:<\w+>|[hlLqjzZt]{0,2}[a-zA-Z@%])"
BRACES = r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*+\})*+\}"
ESCAPED = ("%%", "{{", "}}")
WITH_PERCENT = {
    "c",
    "objc",
    "python",
    "php",
    "perl",
    "javascript",
    "awk",
    "lua",
    "ruby",
    "tcl",
    "elisp",
    "go",
}
WITH_BRACES = {"python-brace", "csharp", "rust"}


def mended(translation: str, source: str, flags: list[str]) -> str | None:
    """With any stray % or brace doubled. None if its directives are still not the source's."""
    for kinds, pattern, signs in (WITH_PERCENT, PERCENT, "%"), (WITH_BRACES, BRACES, "{}"):
        if any(f"{kind}-format" in flags for kind in kinds) and translation != source:
            known = {*re.findall(pattern, source), *(2 * sign for sign in signs)}
            either = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
            translation = re.sub(f"({either})|([{signs}])", r"\1\2\2", translation)
            if _directives(translation, pattern) != _directives(source, pattern):
                return None
    return translation


def can_stand_for(singular: str, plural: str, flags: list[str], is_for_one: bool) -> bool:
    """Whether the form that 1 takes may translate the singular. In Russian, 21 takes it too: "One file" won't do."""
    (named, ordered), (all_named, all_ordered) = (
        _directives(text, f"{PERCENT}|{BRACES}") for text in (singular, plural)
    )
    if is_for_one and not any(flag.endswith("-format") and not flag.startswith("no-") for flag in flags):
        return True
    if is_for_one:  # Arguments that go by their order may be dropped from the end, except in Python.
        needed = all_ordered if "python-format" in flags else all_ordered[: len(ordered)]
        return named <= all_named and ordered == needed
    return (named, ordered) == (all_named, all_ordered)


def _directives(text: str, pattern: str) -> tuple[set[str], list[str]]:
    """Those that name or number their argument, and those that take the next one."""
    found = [directive for directive in re.findall(pattern, text) if directive not in ESCAPED]
    named = {directive for directive in found if re.match(r"%\(|%\d+\$|\{\w", directive)}
    return named, [directive for directive in found if directive not in named]
