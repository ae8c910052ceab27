"""This module reads sentence pairs from gettext's catalogues: PO, and MO, which is compiled from it.

A catalogue lists a program's messages with their translations. An entry with a plural has one translation for each
*plural form* of the language, and gives two pairs: the singular source with the form that the count 1 takes, and the
plural source with the form that a large count takes. Polish has three forms, so "%d file" is paired with "%d plik",
and "%d files" with "%d plików", while "%d pliki" (for 2 to 4) is not used.

The result is a `Grid` of two columns, whose rows are each a line number and its cells.
"""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polib

from whygrad.data.corpora.grid import Grid
from whygrad.data.po_syntax import CHARSET_FIELD, MO_BYTE_ORDERS, catalogue_language, parse_po, plural_rule
from whygrad.data.rows import Row
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.files.text import use_declared_encoding
from whygrad.messages import Message
from whygrad.text.languages import language_code

# This count selects the form that is called "many" in Arabic and the Slavic languages alike.
LARGE_COUNT = 15

# The layout of an MO file is given in the gettext manual, under "The Format of GNU MO Files".
MO_MAGIC_BYTES = 4
MO_TABLE_ENTRY_BYTES = 8  # a string's length and its offset
# At this offset the file counts its system-dependent strings, which are not read.
MO_SYSTEM_DEPENDENT_COUNT_OFFSET = 36
# A source is stored as "context\x04singular\0plural", and a target as its forms with "\0" between them.
MO_CONTEXT_SEPARATOR = "\x04"
MO_FORM_SEPARATOR = "\0"


class Entry(NamedTuple):
    """One message of a catalogue, with its translations."""

    number: int  # its line in a PO file, or its place in an MO file
    sources: list[str]  # the singular, and the plural if it has one
    forms: dict[int, str]  # the translations, by the index of their plural form


def read_po(file: File) -> Grid:
    catalogue = parse_po(file)
    entries = (_convert_po_entry(entry) for entry in catalogue if not entry.obsolete)
    return _make_grid(file, entries, catalogue.metadata.get("Plural-Forms", ""))


def _convert_po_entry(entry: polib.POEntry) -> Entry:
    sources = [entry.msgid, entry.msgid_plural] if entry.msgid_plural else [entry.msgid]
    line = entry.linenum or 1
    if entry.fuzzy:  # Its translation is only a tool's guess.
        return Entry(line, sources, forms={})
    return Entry(line, sources, forms=entry.msgstr_plural or {0: entry.msgstr})


def read_mo(file: File) -> Grid:
    """Read an MO file. polib is not used, as it checks no length or offset, and so reads a truncated file."""
    try:
        strings = list(_iter_mo_strings(file))
    except (KeyError, ValueError, struct.error):
        raise InputError(
            Message("{name} is not a whole MO file. Compile it again, or give its PO file.", name=file.name)
        ) from None
    header = dict(strings).get(b"", b"")  # The header is the translation of the empty string.
    if charset := CHARSET_FIELD.search(header):
        use_declared_encoding(file, charset[1], sample=b"\n".join(target for _, target in strings))
    file.encoding = file.encoding or "utf-8"
    messages = [(source, target) for source, target in strings if source]
    entries = [
        _decode_mo_entry(number, source, target, file.encoding, file.name)
        for number, (source, target) in enumerate(messages, 1)
    ]
    return _make_grid(file, entries, header.decode("latin-1"))  # The rule is ASCII, and Latin-1 never fails.


def _iter_mo_strings(file: File) -> Iterator[tuple[bytes, bytes]]:
    """Yield each source of an MO file with its target. Two tables give their lengths and offsets."""
    content = file.read_bytes()
    byte_order = MO_BYTE_ORDERS[content[:MO_MAGIC_BYTES]]
    revision, count, source_table, target_table = struct.unpack_from(
        byte_order + "4I", content, MO_MAGIC_BYTES
    )
    major_revision, minor_revision = divmod(revision, 2**16)
    if major_revision > 1:
        raise ValueError("unknown revision")
    if minor_revision:  # Only then can the file have system-dependent strings.
        (left_out,) = struct.unpack_from(byte_order + "I", content, MO_SYSTEM_DEPENDENT_COUNT_OFFSET)
        if left_out:
            file.notes.append(
                Message(
                    "{name}: left out {count:,} of its messages, for formats such as %<PRIu64>.",
                    name=file.name,
                    count=left_out,
                )
            )

    # The total is held to the file's size, as a file whose strings overlap could ask for any amount of memory.
    total_length = 0
    for index in range(count):
        strings = []
        for table in (source_table, target_table):
            length, offset = struct.unpack_from(
                byte_order + "2I", content, table + MO_TABLE_ENTRY_BYTES * index
            )
            total_length += length
            if total_length > len(content) or offset + length >= len(content):
                raise ValueError("a string lies outside the file")
            strings.append(content[offset : offset + length])
        yield strings[0], strings[1]


def _decode_mo_entry(number: int, source: bytes, target: bytes, encoding: str, name: str) -> Entry:
    """Decode the two strings of a message, and split them into their plural forms."""
    try:
        source_text = source.decode(encoding)
        target_text = target.decode(encoding)
    except (LookupError, UnicodeError):
        raise InputError(
            Message(
                "{name}, message {number}: this is not {encoding} text. Name the file's encoding with {--encoding}.",
                name=name,
                number=number,
                encoding=encoding,
            )
        ) from None
    _, _, without_context = source_text.rpartition(MO_CONTEXT_SEPARATOR)
    sources = without_context.split(MO_FORM_SEPARATOR)[:2]
    return Entry(number, sources, dict(enumerate(target_text.split(MO_FORM_SEPARATOR))))


def _make_grid(file: File, entries: Iterable[Entry], plural_forms: str) -> Grid:
    """Make a row of each singular and each plural.

    `plural_forms` is the header's Plural-Forms field, or a whole header that `plural_rule` can find the rule in.
    """
    rule = plural_rule(plural_forms)  # rule[n] is the index of the form that the count n takes.
    # With no rule, the forms are taken to be as in English: the singular, and then the plural.
    form_for_one = rule[1] if rule else 0
    form_for_many = rule[LARGE_COUNT] if rule else 1
    rows: list[Row] = []
    left_out = 0
    for number, sources, forms in entries:
        if len(sources) == 1:
            rows.append((number, [sources[0], forms.get(0, "")]))
        elif not rule and len(forms) > 2:  # Without a rule, nothing tells which form is for many.
            left_out += 1
        else:
            singular, plural = sources
            rows.append((number, [singular, forms.get(form_for_one, "")]))
            rows.append((number, [plural, forms.get(form_for_many, "")]))
    if left_out:
        file.notes.append(
            Message(
                "{name}: left out {count:,} of its messages, as no valid Plural-Forms tells their forms apart.",
                name=file.name,
                count=left_out,
            )
        )
    language = language_code(catalogue_language(file))
    target_heading = f"target ({language})" if language else "target"
    return Grid(["source", target_heading], rows, is_for_translators=True)
