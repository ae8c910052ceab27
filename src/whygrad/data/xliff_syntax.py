"""This module knows the structure of XLIFF 1.2 and 2, and the inline codes that XLIFF shares with TMX.

Both are XML formats of translators' tools, such as Trados. This module serves the corpus reader, which takes training
pairs out of a file, and `whygrad translate`, which fills in the empty targets.

A *unit* is one message or paragraph. In XLIFF 2, a <unit> holds <segment>s, each with a <source> and a <target>. In
XLIFF 1.2, a <trans-unit> has one source and one target, which <mrk>s may cut into sentences. An *inline code* is an
element inside a text that stands for markup or a placeholder of the original document. For example, "<b>Hi</b> %s" is

    <source><bpt id="1">&lt;b></bpt>Hi<ept id="1">&lt;/b></ept> <ph id="2">%s</ph></source>

and its plain text is "Hi %s". In lxml's search paths, "{*}" matches any namespace.
"""

import html
import re
from collections.abc import Mapping
from typing import NamedTuple

from lxml import etree

from whygrad.data.safe_xml import Element, inherited_attribute, local_name

XLIFF_SUFFIXES = (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff")
UNIT_NAMES = ("trans-unit", "unit")
ACCEPTED_STATES = {"final", "signed-off", "reviewed"}  # the values of `state` for an approved translation

# Inline codes hold none of the sentence's words. Some stand alone, and some are one half of a pair such as <b></b>.
STANDALONE_CODES = {"ph", "x", "ut"}
PAIRED_CODES = {"bpt", "ept", "it", "bx", "ex", "sc", "ec"}
# The values of a code's type that mean a line, page or column break, or a tab.
BREAK_TYPES = {"lb", "pb", "cb", "xlf:lb", "xlf:pb", "x-br", "x-tab"}
# The original text of a code that separates two words.
BREAK_MARKUP = re.compile(
    r"""
      ^\s+$                                               # nothing but white space
    | </?(\w+:)?(br|cr|tab|p|div|li|tr|td|h[1-6])[\s/>]   # HTML and Word: <br/>, <w:tab/>
    | ^\\[nrt]$                                           # a program's escape: \n
    | \\(line|par|tab)\b                                  # RTF: \par
    """,
    re.VERBOSE | re.IGNORECASE,
)
# The start of HTML or XML (<b>, </b>, <?pi, <!--), or of RTF ({\b, \i, or a lone closing brace).
FORMATTING_MARKUP = re.compile(r"\s*(<[/!?]?\w|<!-|\{?\\[a-z*]|\}$)")
BREAKING_SPACES = re.compile(r"[^\S\xa0\u2007\u202f]+")  # any white space but the no-break spaces


class SentenceMarks(NamedTuple):
    """The <mrk>s that cut a unit of XLIFF 1.2 into sentences. A source's `mid` attribute is its key in both dicts."""

    sources: list[Element]  # in the <seg-source>
    targets: dict[str, Element]
    trados_records: dict[str, Element]  # the <seg>s in which Trados keeps each sentence's state


def unit_languages(unit: Element) -> tuple[str, str]:
    """Return the tags of a unit's source and target languages, with "" for one that is not declared."""
    source = inherited_attribute(unit, "source-language", "srcLang")
    target = inherited_attribute(unit, "target-language", "trgLang")
    return source, target


def find_segments(unit: Element) -> list[Element]:
    """Return the elements that hold a <source> and a <target>: XLIFF 2's <segment>s, or else the unit itself."""
    return unit.findall("{*}segment") or [unit]


def find_sentence_marks(unit: Element) -> SentenceMarks:
    """Collect a unit's sentence marks. They are empty if the unit is not cut into sentences."""
    return SentenceMarks(
        sources=unit.findall("{*}seg-source//{*}mrk[@mtype='seg']"),
        targets={mark.get("mid"): mark for mark in unit.iterfind("{*}target//{*}mrk[@mtype='seg']")},
        trados_records={record.get("id"): record for record in unit.iterfind("{*}seg-defs/{*}seg")},
    )


def is_deleted(element: Element) -> bool:
    """Tell whether an element holds text that was deleted with Trados's tracked changes."""
    return element.get("mtype") == "x-sdl-deleted"


def plain_text(element: Element | None, original_data: Mapping[str, str] | None = None) -> str:
    """Return the text of a TMX or XLIFF segment, without its formatting.

    A line break or a tab becomes a space, and a placeholder such as "%s" is kept.

    XLIFF 2 may keep the codes' original text apart from the segment. `original_data` then gives it, by id.
    """
    if element is None:
        return ""
    text = _inner_text(element, original_data or {})
    has_codes = len(element) > 0
    return BREAKING_SPACES.sub(" ", text) if has_codes else text  # A code may leave two spaces side by side.


def _inner_text(element: Element, original_data: Mapping[str, str]) -> str:
    """Join an element's text with what each element inside it leaves in plain text."""
    parts = [element.text or ""]
    for child in element:
        name = local_name(child)
        if child.tag is etree.Entity:  # such as &nbsp;, from a DTD that is never loaded
            parts.append(html.unescape(child.text))
        elif name in STANDALONE_CODES or name in PAIRED_CODES:
            parts.append(inline_code_text(child, original_data))
        elif name == "cp":  # a character that XML cannot hold
            parts.append(" ")
        elif name and not is_deleted(child):  # A comment has no name. <g> and the like wrap more words.
            parts.append(_inner_text(child, original_data))
        parts.append(child.tail or "")
    return "".join(parts)


def inline_code_text(code: Element, original_data: Mapping[str, str]) -> str:
    """Return what an inline code leaves in plain text: a space for a break, a placeholder such as "%s", or ""."""
    spellings = _find_spellings(code, original_data)
    has_break_type = any(code.get(key) in BREAK_TYPES for key in ("type", "ctype", "subType"))
    if has_break_type or any(map(BREAK_MARKUP.search, spellings)):
        return " "
    if local_name(code) in PAIRED_CODES:  # These are formatting, and never placeholders.
        return ""
    for spelling in spellings:
        if not FORMATTING_MARKUP.match(spelling):  # It is a placeholder, or an entity such as "&nbsp;".
            return html.unescape(spelling) if spelling.endswith(";") else spelling
    return ""


def _find_spellings(code: Element, original_data: Mapping[str, str]) -> list[str]:
    """Return the texts that a file gives for an inline code, the most faithful first.

    The first is the original markup, or else its display form ("disp"). Plain-text equivalents ("equiv") follow.
    """
    # A <sub> within a code is another sentence, such as a footnote, so only the text around it counts.
    own_text = (code.text or "") + "".join(sub.tail or "" for sub in code)
    original = original_data.get(code.get("dataRef")) or own_text
    if not original and code.get("disp"):
        spellings = [code.get("disp"), code.get("equiv-text")]
    else:
        spellings = [original, code.get("equiv-text"), code.get("equiv")]
    return [spelling for spelling in spellings if spelling]
