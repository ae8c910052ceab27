"""gettext's catalogues: PO, and MO, which is compiled from it."""

import gettext
import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

import polib

from whygrad.data.corpora.formats.declared import head_of, obey
from whygrad.data.corpora.formats.grid import Grid
from whygrad.data.rows import Row
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.files.text import lines
from whygrad.text.languages import language_code

MO_ORDER = {b"\xde\x12\x04\x95": "<", b"\x95\x04\x12\xde": ">"}  # by the magic number
PO_HEADER = re.compile(rb'(?m)^msgid[ \t]+""\s+msgstr((?:\s*+"(?:[^"\\\n]|\\.)*+")++)')
CHARSET = re.compile(rb"(?i)content-type:[^\n]{0,60}?charset=([\w.:-]+)")
TAG = re.compile(r"[a-z]{2,3}([_.@-][\w.@-]+)?")
MANY = 15  # a count that takes the form for many in Arabic and the Slavic languages alike


class Message(NamedTuple):
    number: int  # its line, or its place in an MO file
    sources: list[str]  # the singular, and the plural if it has one
    forms: dict[int, str]


def parse_po(file: File) -> polib.POFile:
    head = head_of(file)
    if charset := CHARSET.search(_header(head)):
        obey(file, charset[1], head)
    try:
        return polib.pofile("".join(_po_lines(file)), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{file.name} cannot be read: {error}.") from None


def read_po(file: File) -> Grid:
    catalogue = parse_po(file)
    messages = (
        Message(
            entry.linenum or 1,
            [entry.msgid, entry.msgid_plural] if entry.msgid_plural else [entry.msgid],
            {} if entry.fuzzy else entry.msgstr_plural or {0: entry.msgstr},  # fuzzy is a tool's guess
        )
        for entry in catalogue
        if not entry.obsolete
    )
    return _grid(file, messages, catalogue.metadata.get("Plural-Forms", ""), language_of(file))


def read_mo(file: File) -> Grid:
    with file.open() as stream:
        data = stream.read()
    try:
        strings = list(_mo_strings(file, data))
    except (KeyError, ValueError, struct.error):
        raise InputError(
            f"{file.name} is not a whole MO file. Compile it again, or give its PO file."
        ) from None
    header = dict(strings).get(b"", b"")
    if charset := CHARSET.search(header):
        obey(file, charset[1], b"\n".join(target for _, target in strings))
    file.encoding = file.encoding or "utf-8"
    messages = []
    for number, pair in enumerate((pair for pair in strings if pair[0]), 1):
        try:
            source, target = (text.decode(file.encoding) for text in pair)
        except (LookupError, UnicodeError):
            raise InputError(
                f"{file.name}, message {number}: this is not {file.encoding} text. "
                "Name the file's encoding with --encoding."
            ) from None
        sources = source.rpartition("\x04")[2].split("\0")[:2]  # a context may come first
        messages.append(Message(number, sources, dict(enumerate(target.split("\0")))))
    return _grid(file, messages, header.decode("latin-1"), language_of(file))


def language_of(file: File) -> str:
    """The tag of a catalogue's language: where it is installed, or else its header, its name or its folder."""
    *_, above, folder, _ = ("", "", *PurePath(file.name).parts)
    if folder.startswith("LC_") and TAG.fullmatch(above):
        return above
    with file.open() as stream:
        data = stream.read()
    header = data if data[:4] in MO_ORDER else _header(data.replace(b"\0", b""))  # in UTF-16 too
    stated = re.search(rb"(?:^|\n|\0|\\n)Language: *([\w@-]+)", header)
    if stated and (TAG.fullmatch(tag := stated[1].decode()) or language_code(tag)):
        return tag
    # Only two letters will do here: man.po and cat.po are programs' catalogues.
    names = PurePath(file.filename).stem, folder
    return next((name for name in names if re.match(r"..($|[@_-])", name) and language_code(name)), "")


def _header(head: bytes) -> bytes:
    """A PO file's, with its strings joined."""
    found = PO_HEADER.search(head)
    return re.sub(rb'"\s*"', b"", found[1]).strip(b'"\r\n ') if found else b""


def _po_lines(file: File) -> Iterator[str]:
    """polib would break a line at U+2028, refuse "#note", and take any character for a closing quote."""
    for number, line in enumerate(lines(file), 1):
        line = " ".join(line.splitlines()).strip()
        if line.startswith("#"):
            line = line if line.startswith(("#,", "#~")) else ""
        elif line and not line.endswith('"'):
            raise InputError(f"{file.name}, line {number}: a string must end with a quote on the same line.")
        yield line + "\n"


def _mo_strings(file: File, data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Two tables give each string's length and offset. polib checks neither, and so reads a file that was cut."""
    order = MO_ORDER[data[:4]]
    revision, count, *tables = struct.unpack_from(order + "4I", data, 4)
    if revision >> 16 > 1:
        raise ValueError
    if revision & 0xFFFF and (hidden := struct.unpack_from(order + "I", data, 36)[0]):
        file.notes.append(f"{file.name}: left out {hidden:,} of its messages, for formats such as %<PRIu64>.")
    room = len(data)  # Strings that overlap could ask for any amount of memory.
    for index in range(count):
        pair = []
        for table in tables:
            length, offset = struct.unpack_from(order + "2I", data, table + 8 * index)
            if (room := room - length) < 0 or offset + length >= len(data):
                raise ValueError
            pair.append(data[offset : offset + length])
        yield pair[0], pair[1]


def _grid(file: File, messages: Iterable[Message], plural_forms: str, tag: str) -> Grid:
    rule, rows, unknown = plural_rule(plural_forms), list[Row](), 0
    chosen = (rule[1], rule[MANY]) if rule else None  # the forms that go with the singular and the plural
    for number, sources, forms in messages:
        if len(sources) == 1:
            rows.append((number, [sources[0], forms.get(0, "")]))
        elif chosen is None and len(forms) > 2:
            unknown += 1
        else:
            rows += [(number, [s, forms.get(i, "")]) for s, i in zip(sources, chosen or (0, 1), strict=True)]
    if unknown:
        file.notes.append(
            f"{file.name}: left out {unknown:,} of its messages, as no valid Plural-Forms tells their forms apart."
        )
    language = language_code(tag)
    return Grid(["source", f"target ({language})" if language else "target"], rows, for_translators=True)


def plural_rule(plural_forms: str) -> list[int] | None:
    """The form that each count from 0 to 1,000 takes, if the header's Plural-Forms has a valid rule."""
    rule = re.search(r"\bplural\s*=([^;\n]*)", plural_forms)
    try:
        return list(map(gettext.c2py(rule[1] if rule else ""), range(1001)))
    except (ValueError, SyntaxError, ArithmeticError):
        return None
