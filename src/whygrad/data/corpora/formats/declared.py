"""The encoding that a catalogue's header or an XML declaration names."""

import codecs
from contextlib import suppress

from whygrad.errors import InputError
from whygrad.files.archives import File

HEAD_BYTES = 2**17


def head_of(file: File) -> bytes:
    with file.open() as stream:
        return stream.read(HEAD_BYTES)


def obey(file: File, declared: bytes, head: bytes) -> None:
    """--encoding and a byte order mark outrank a declaration. One such as a template's "CHARSET" is none."""
    name = declared.decode("ascii").lower()
    if file.encoding or head.startswith(codecs.BOM_UTF8) or not _could_write(declared, name):
        return
    with suppress(UnicodeError):
        # A file that was converted often keeps its old header.
        text, _ = codecs.utf_8_decode(head)
        if codecs.lookup(name).name != "utf-8" and not text.isascii():
            raise InputError(
                f"{file.name} declares {name}, but looks like UTF-8. "
                f"Mend the declaration, or choose with --encoding utf-8 or --encoding {name}."
            )
    file.encoding = name


def _could_write(declared: bytes, name: str) -> bool:
    """A declaration that is legible as ASCII is not in UTF-16, whatever it says."""
    try:
        return (b"<" + declared + b">\\u").decode(name) == f"<{declared.decode()}>\\u"
    except (LookupError, ValueError):
        return False
