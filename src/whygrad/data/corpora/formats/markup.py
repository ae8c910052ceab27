"""Reading XML safely, a unit at a time."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import TypeAlias

from lxml import etree

from whygrad.data.corpora.formats.declared import head_of, obey
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.files.text import pieces

Element: TypeAlias = etree._Element

DEEPEST = 100  # elements within elements
CHUNK = 2**16  # characters
DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*>")
ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # by XML 1.0
REFERENCE = re.compile(r"&#(?:x([0-9a-fA-F]{1,8})|([0-9]{1,8}));")


def elements(file: File, *units: str) -> Iterator[Element]:
    """The root as it opens, then each of the `units` once it is whole. A unit is forgotten after use."""
    depth, too_deep = 0, f"XML may be nested {DEEPEST} deep at most."
    try:
        for event, element in _events(file):
            depth += 1 if event == "start" else -1
            if depth > DEEPEST:
                raise InputError(f"{file.name}, line {element.sourceline}: {too_deep}")
            if event == "start" and depth == 1:
                _refuse_entities(element, file)
                yield element
            elif event == "end" and name(element) in units:
                yield element
                element.clear()
                while element.getprevious() is not None and depth:
                    del element.getparent()[0]
    except etree.XMLSyntaxError as error:
        if "Excessive depth" in error.msg:  # the parser reads ahead, and has a limit of its own
            raise InputError(f"{file.name}, line {error.lineno}: {too_deep}") from None
        raise InputError(f"{file.name} is not well-formed XML: {error.msg}. Export it again.") from None


def name(element: Element) -> str:
    """An element's name without its namespace; "" for a comment or an entity."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def _events(file: File) -> Iterator[tuple[str, Element]]:
    head = head_of(file)
    if declared := ENCODING.match(head):
        obey(file, declared[1], head)
    parser = etree.XMLPullParser(("start", "end"), resolve_entities=False, no_network=True)
    forbidden = 0
    for number, text in enumerate(_chunks(file)):
        if number == 0:  # The parser is given UTF-8, whatever the file was in.
            text = DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), text)
        # Translators' tools pass on a word processor's control characters, for which a parser refuses the file.
        text, count = FORBIDDEN.subn(" ", REFERENCE.sub(_spelled_if_forbidden, text))
        forbidden += count
        parser.feed(text.encode())
        yield from parser.read_events()
    parser.close()
    yield from parser.read_events()
    if forbidden:
        file.notes.append(
            f"{file.name}: read a space for each control character that XML forbids ({forbidden:,})."
        )


def _chunks(file: File) -> Iterator[str]:
    """The text in parts that cut no character reference in two."""
    text = ""
    for piece in chain(pieces(file), [""]):
        text += piece
        if len(text) > CHUNK or not piece:
            cut = text.rfind("&", -12) if piece else -1
            yield text if cut < 0 else text[:cut]
            text = "" if cut < 0 else text[cut:]


def _spelled_if_forbidden(reference: re.Match[str]) -> str:
    character = chr(min(int(reference[1], 16) if reference[1] else int(reference[2]), 0x10000))
    return character if FORBIDDEN.match(character) else reference[0]


def _refuse_entities(root: Element, file: File) -> None:
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise InputError(
            f"{file.name} declares XML entities, which are never fetched or expanded. "
            "Write their text in place, and remove the <!ENTITY> lines."
        )
