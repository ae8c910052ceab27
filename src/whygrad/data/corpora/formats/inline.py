"""The text of a TMX or XLIFF segment. Formatting goes, a break leaves a space, and a placeholder stays."""

import html
import re
from collections.abc import Mapping

from lxml import etree

from whygrad.data.corpora.formats.markup import Element, name

# These stand for a piece of the original document's code, and hold no text of the sentence.
STANDALONE = {"ph", "x", "ut"}
PAIRED = {"bpt", "ept", "it", "bx", "ex", "sc", "ec"}
BREAK_TYPES = {"lb", "pb", "cb", "xlf:lb", "xlf:pb", "x-br", "x-tab"}
BREAK = re.compile(
    r"(?i)^\s+$|</?(\w+:)?(br|cr|tab|p|div|li|tr|td|h[1-6])[\s/>]|^\\[nrt]$|\\(line|par|tab)\b"
)
MARKUP = re.compile(r"\s*(<[/!?]?\w|<!-|\{?\\[a-z*]|\}$)")  # of HTML, XML or RTF
SPACES = re.compile(r"[^\S\xa0\u2007\u202f]+")  # all but the no-break ones


def text_of(element: Element | None, data: Mapping[str, str] | None = None) -> str:
    """XLIFF 2 may keep the codes apart from the segment, as `data` by id."""
    if element is None:
        return ""
    text = _inner_text(element, data or {})
    return SPACES.sub(" ", text) if len(element) else text  # a code leaves a gap where it stood


def _inner_text(element: Element, data: Mapping[str, str]) -> str:
    parts = [element.text or ""]
    for child in element:
        if child.tag is etree.Entity:  # of a DTD, which is never loaded
            parts.append(html.unescape(child.text))
        elif name(child) in STANDALONE or name(child) in PAIRED:
            parts.append(stand_in(child, data))
        elif name(child) == "cp":  # a character that XML cannot hold
            parts.append(" ")
        elif name(child) and child.get("mtype") != "x-sdl-deleted":
            parts.append(_inner_text(child, data))
        parts.append(child.tail or "")
    return "".join(parts)


def stand_in(code: Element, data: Mapping[str, str]) -> str:
    # A <sub> within a code is another sentence, such as a footnote.
    native = data.get(code.get("dataRef")) or (code.text or "") + "".join(sub.tail or "" for sub in code)
    spellings = [native or code.get("disp"), code.get("equiv-text")]
    spellings += [code.get("equiv")] if native or not code.get("disp") else []
    spellings = [spelling for spelling in spellings if spelling]
    if BREAK_TYPES.intersection(map(code.get, ("type", "ctype", "subType"))) or any(
        map(BREAK.search, spellings)
    ):
        return " "
    if name(code) in PAIRED:
        return ""
    return next((html.unescape(s) if s[-1] == ";" else s for s in spellings if not MARKUP.match(s)), "")
