"""This module handles the target-language tags of multilingual translation models.

Before a source, a tag such as >>fra<< or >>cmn_Hant<< tells a model that writes several languages which one to
write. Each model has its own list of tags, so a user's "fr" or "zh-TW" must be matched with the nearest of them.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from babel.core import get_global

from whygrad.messages import Message
from whygrad.text.languages import language_code

TAG = re.compile(r">>[\w-]+<<")
LEADING_TAG = re.compile(rf"\s*({TAG.pattern}\s*)")  # Its group is the tag with the space after it.
MAX_TAGS_SHOWN = 20


class _Language(NamedTuple):
    """A language's name in parts: cmn_Hant is "zh" and ["Hant"], and pt-br is "pt" and ["BR"]."""

    code: str
    subtags: list[str]  # scripts and regions


def tagged_lines(text: str) -> Iterator[tuple[str, str]]:
    """Yield each line's tag (with the space after it) and the rest of the line.

    A line with no tag of its own gets that of the line before, or "" if there has been none.
    """
    tag = ""
    for line in text.split("\n"):
        if match := LEADING_TAG.match(line):
            tag = match[1]
            line = line[match.end() :]
        yield tag, line


def tag_for(language: str, tags: Sequence[str]) -> str | None:
    """Return the nearest of a model's tags to a language: >>fra<< for fr, and >>cmn_Hant<< for zh-TW."""
    wanted = _parse_language(language)
    wanted_script = _likely_script(wanted)

    def nearness(tag: str) -> tuple[bool, bool, bool, bool]:
        """Return a key by which the best tag is the greatest. Its tests go from strongest to weakest."""
        name = _name_in(tag)
        subtags = _parse_language(name).subtags
        has_same_name = name.lower() == language.lower().replace("-", "_")
        has_same_subtags = bool(subtags) and subtags == wanted.subtags
        has_same_script = subtags == [wanted_script]  # so that zh-TW, written in Hant, finds cmn_Hant
        is_general = not subtags
        return has_same_name, has_same_subtags, has_same_script, is_general

    candidates = [tag for tag in tags if _parse_language(_name_in(tag)).code == wanted.code]
    return max(candidates, key=nearness, default=None)


def languages_of(tags: Sequence[str]) -> list[str]:
    """Return the names by which a user can ask `tag_for` for these tags: fr, zh, zh-Hant."""
    names = set()
    for tag in tags:
        code, subtags = _parse_language(_name_in(tag))
        # A tag is named by its bare code if `tag_for` would choose it for that code.
        is_default_for_code = tag_for(code, tags) == tag
        names.add(code if is_default_for_code else "-".join([code, *subtags]))
    return sorted(names)


def list_tags(tags: Sequence[str]) -> str:
    """List a model's tags for a message, or only the first few if there are many."""
    shown = " ".join(tags[:MAX_TAGS_SHOWN])
    if len(tags) <= MAX_TAGS_SHOWN:
        return shown
    return Message("{tags} and {count} more", tags=shown, count=len(tags) - MAX_TAGS_SHOWN)


def _name_in(tag: str) -> str:
    return tag.removeprefix(">>").removesuffix("<<")


def _is_script(subtag: str) -> bool:
    return len(subtag) == 4  # A script has four letters, such as "Hant", and a region two or three.


def _likely_script(language: _Language) -> str | None:
    """Return the script among a language's subtags, or else the usual one for its region or its code."""
    likely_subtags = get_global("likely_subtags")  # from the Unicode CLDR: {"zh_TW": "zh_Hant_TW", …}
    with_region = "_".join([language.code, *language.subtags[-1:]])
    likely_tag = likely_subtags.get(with_region) or likely_subtags.get(language.code, "")
    own_then_likely_subtags = [*language.subtags, *likely_tag.split("_")]
    return next(filter(_is_script, own_then_likely_subtags), None)


@lru_cache(1024)
def _parse_language(name: str) -> _Language:
    """Split a name into its language's standard code, such as "fr" for "fra", and its subtags."""
    first, *rest = re.split("[-_]", name)
    code = language_code(first) or first.lower()
    subtags = [subtag.title() if _is_script(subtag) else subtag.upper() for subtag in rest]
    return _Language(code.partition("-")[0], subtags)
