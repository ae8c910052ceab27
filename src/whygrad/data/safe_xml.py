"""This module streams the elements of an XML file that cannot be trusted, with lxml.

Entities are never fetched or expanded, nesting is limited, and the elements that a caller asks for are freed after
use. One common fault is forgiven: translators' tools pass on a word processor's control characters, which XML
forbids. Each becomes a space, as the parser would otherwise refuse the whole file.
"""

import re
from collections.abc import Iterator
from typing import TypeAlias

from lxml import etree

from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.files.text import iter_raw_lines, use_declared_encoding
from whygrad.messages import Message

Element: TypeAlias = etree._Element

MAX_DEPTH = 100  # of elements within elements
CHUNK_CHARACTERS = 2**16  # The parser is fed about this much at a time.

# These two match <?xml version="1.0" encoding="UTF-8"?>, and the second takes "UTF-8" from it.
XML_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*>")
DECLARED_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
FORBIDDEN_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # by XML 1.0
# A character written by its number, such as &#xB; or &#11;
CHARACTER_REFERENCE = re.compile(r"&#(?:x(?P<hex>[0-9a-fA-F]{1,8})|(?P<decimal>[0-9]{1,8}));")
MAX_REFERENCE_CHARACTERS = len("&#x12345678;")


def iter_elements(file: File, *names: str) -> Iterator[Element]:
    """Yield the root as soon as it opens, and then each element with one of these names once it is complete.

    A named element is emptied when the caller asks for the next one. With no names, nothing is emptied, so the root
    holds the whole tree once the iterator has ended.
    """
    depth = 0
    try:
        for event, element in _iter_events(file):
            depth += 1 if event == "start" else -1
            if depth > MAX_DEPTH:
                raise _too_deep_error(file, element.sourceline)
            if event == "start" and depth == 1:
                _refuse_entities(element, file)
                yield element
            elif event == "end" and local_name(element) in names:
                yield element
                element.clear()
                # Drop the earlier siblings too, or the tree would keep an empty element for each. The root, at
                # depth 0, has no parent to drop them from.
                while depth > 0 and element.getprevious() is not None:
                    del element.getparent()[0]
    except etree.XMLSyntaxError as error:
        if "Excessive depth" in error.msg:  # The parser reads ahead, and has a limit of its own.
            raise _too_deep_error(file, error.lineno) from None
        raise InputError(
            Message(
                "{name} is not well-formed XML: {cause}. Export it again.", name=file.name, cause=error.msg
            )
        ) from None


def local_name(element: Element) -> str:
    """Return an element's name without its namespace, or "" for a comment or an entity.

    lxml writes a name as "{urn:oasis:…}xliff", and gives comments and entities a function in place of a name.
    """
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def inherited_attribute(element: Element, *keys: str) -> str:
    """Return the value of any of these attributes on the nearest ancestor that has one, or else ""."""
    for ancestor in element.iterancestors():
        for key in keys:
            if value := ancestor.get(key):
                return value
    return ""


def _iter_events(file: File) -> Iterator[tuple[str, Element]]:
    """Yield the parser's "start" and "end" events, having given it a space for each forbidden character."""
    head = file.read_head()
    if declared := DECLARED_ENCODING.match(head):
        use_declared_encoding(file, declared[1], head)
    parser = etree.XMLPullParser(("start", "end"), resolve_entities=False, no_network=True)
    forbidden_count = 0
    for number, text in enumerate(_iter_chunks(file)):
        # The parser is always fed UTF-8, so the declaration, which may name another encoding, is removed.
        # Its line breaks stay, so that line numbers in errors are right.
        if number == 0:
            text = XML_DECLARATION.sub(lambda match: "\n" * match[0].count("\n"), text)
        text = CHARACTER_REFERENCE.sub(_expand_if_forbidden, text)
        text, count = FORBIDDEN_CHARACTER.subn(" ", text)
        forbidden_count += count
        parser.feed(text.encode())
        yield from parser.read_events()
    parser.close()
    yield from parser.read_events()
    if forbidden_count:
        file.notes.append(
            Message(
                "{name}: read a space for each control character that XML forbids ({count:,}).",
                name=file.name,
                count=forbidden_count,
            )
        )


def _iter_chunks(file: File) -> Iterator[str]:
    """Yield a file's text in chunks that cut no character reference in two."""
    text = ""
    for line in iter_raw_lines(file):
        text += line
        if len(text) > CHUNK_CHARACTERS:
            # An "&" near the end may start an unfinished reference, so it is held back for the next chunk.
            last_ampersand = text.rfind("&", -MAX_REFERENCE_CHARACTERS)
            cut = last_ampersand if last_ampersand >= 0 else len(text)
            yield text[:cut]
            text = text[cut:]
    yield text


def _expand_if_forbidden(reference: re.Match[str]) -> str:
    """Turn a reference to a forbidden character into that character, so that it too is replaced by a space."""
    code_point = int(reference["hex"], 16) if reference["hex"] else int(reference["decimal"])
    if code_point <= 0xFFFF and FORBIDDEN_CHARACTER.match(chr(code_point)):
        return chr(code_point)
    return reference[0]


def _refuse_entities(root: Element, file: File) -> None:
    """Raise an error if the document declares entities, which could read local files or expand to any size."""
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise InputError(
            Message(
                "{name} declares XML entities, which are never fetched or expanded. "
                "Write their text in place, and remove the <!ENTITY> lines.",
                name=file.name,
            )
        )


def _too_deep_error(file: File, line: int) -> InputError:
    return InputError(
        Message(
            "{name}, line {line}: XML may be nested {limit} deep at most.",
            name=file.name,
            line=line,
            limit=MAX_DEPTH,
        )
    )
