"""This module parses gettext's PO catalogues with polib, and reads the language and plural rule of a catalogue.

It serves the corpus reader, which takes training pairs out of a catalogue, and `whygrad translate`, which fills in
the empty entries. A *catalogue* lists a program's messages, each as a source (msgid) and its translation (msgstr).
Its *header* is the entry with an empty msgid. An MO file is a compiled PO file.
"""

import gettext
import re
from collections.abc import Iterator
from pathlib import PurePath

import polib

from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.files.text import iter_lines, use_declared_encoding
from whygrad.messages import Message
from whygrad.text.languages import language_code

PO_SUFFIXES = (".po", ".pot")
MO_SUFFIXES = (".mo", ".gmo")
# An MO file's first four bytes tell its byte order, which is given here as `struct` writes it.
MO_BYTE_ORDERS = {b"\xde\x12\x04\x95": "<", b"\x95\x04\x12\xde": ">"}

# One or more strings in quotes, which gettext joins: "one\n" "two"
QUOTED_STRINGS = r'(?:\s*+"(?:[^"\\\n]|\\.)*+")++'
# The header entry, with its strings as the group: msgid "" msgstr "Language: de\n" "Content-Type: …\n"
PO_HEADER = re.compile(rf'(?m)^msgid[ \t]+""\s+msgstr({QUOTED_STRINGS})'.encode())
# This takes "UTF-8" from "Content-Type: text/plain; charset=UTF-8".
CHARSET_FIELD = re.compile(rb"(?i)content-type:[^\n]{0,60}?charset=([\w.:-]+)")
# This takes "pt_BR" from "Language: pt_BR". In a PO file the field follows a written \n, and in an MO file a real
# line break or a NUL.
LANGUAGE_FIELD = re.compile(rb"(?:^|\n|\0|\\n)Language: *([\w@-]+)")
LOCALE_NAME = re.compile(r"[a-z]{2,3}([_.@-][\w.@-]+)?")  # de, pt_BR.UTF-8, sr@latin
MAX_PLURAL_COUNT = 1000  # A plural rule is evaluated for every count from 0 up to this.


def parse_po(file: File) -> polib.POFile:
    """Parse a PO file, in the encoding that its header declares."""
    head = file.read_head()
    if charset := CHARSET_FIELD.search(_find_po_header(head)):
        use_declared_encoding(file, charset[1], head)
    try:
        return polib.pofile("".join(_lines_for_polib(file)), encoding="utf-8")
    except OSError as error:
        raise InputError(
            Message("{name} cannot be read: {cause}.", name=file.name, cause=str(error))
        ) from None


def catalogue_language(file: File) -> str:
    """Return the tag of a PO or MO file's language, or "" if nothing tells it.

    These are tried in order: a path such as de/LC_MESSAGES, the header, the file's name, and its folder's name.
    """
    path = PurePath(file.name)
    folder = path.parent.name
    grandparent = path.parent.parent.name
    if folder.startswith("LC_") and LOCALE_NAME.fullmatch(grandparent):
        return grandparent
    declared = _find_declared_language(file.read_bytes())
    if LOCALE_NAME.fullmatch(declared) or (declared and language_code(declared)):
        return declared
    for name in (PurePath(file.filename).stem, folder):
        # Only a code of two letters will do, as in "de" or "pt_BR": man.po and cat.po are named after programs.
        if re.match(r"..($|[@_-])", name) and language_code(name):
            return name
    return ""


def plural_rule(plural_forms: str) -> list[int] | None:
    """Return a list whose item n is the index of the plural form for n things, or None if the rule is invalid.

    `plural_forms` is the header's field, such as "nplurals=2; plural=(n != 1);".
    """
    expression = re.search(r"\bplural\s*=([^;\n]*)", plural_forms)
    try:
        form_of = gettext.c2py(expression[1] if expression else "")
        return [form_of(count) for count in range(MAX_PLURAL_COUNT + 1)]
    except (ValueError, SyntaxError, ArithmeticError):
        return None


def _find_declared_language(content: bytes) -> str:
    """Return the "Language:" field of a PO or MO file's header, or "" if there is none."""
    is_compiled = content[:4] in MO_BYTE_ORDERS  # An MO file is searched whole, as it has no PO syntax.
    # Without its zero bytes, a PO file's header is legible even in UTF-16.
    header = content if is_compiled else _find_po_header(content.replace(b"\0", b""))
    field = LANGUAGE_FIELD.search(header)
    return field[1].decode() if field else ""


def _find_po_header(content: bytes) -> bytes:
    """Return a PO file's header with its strings joined, or b"" if it has none."""
    header = PO_HEADER.search(content)
    if not header:
        return b""
    # Remove the quotes between neighbouring strings, and then the outer ones: "a" "b" becomes ab.
    return re.sub(rb'"\s*"', b"", header[1]).strip(b'"\r\n ')


def _lines_for_polib(file: File) -> Iterator[str]:
    """Yield a file's lines, without what polib mishandles.

    polib would break a line at U+2028, refuse a comment such as "#note", and take any character for a closing quote.
    So comments become blank lines, except flags ("#, fuzzy") and obsolete entries ("#~"), which callers need.
    """
    for number, raw_line in enumerate(iter_lines(file), 1):
        line = " ".join(raw_line.splitlines()).strip()
        if line.startswith("#"):
            is_flags_or_obsolete = line.startswith(("#,", "#~"))
            if not is_flags_or_obsolete:
                line = ""
        elif line and not line.endswith('"'):
            raise InputError(
                Message(
                    "{name}, line {line}: a string must end with a quote on the same line.",
                    name=file.name,
                    line=number,
                )
            )
        yield line + "\n"
