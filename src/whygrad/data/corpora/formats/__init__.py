"""This package has a reader for each format of corpus. `read_grid` chooses among them.

Each gives a `Grid`: the file's texts in rows and columns, of which two are later chosen as source and target.
To add a format, write its reader, and add its suffixes to `READERS`.
"""

import re
from collections.abc import Callable

from whygrad.data.corpora.formats.aligned import read_aligned
from whygrad.data.corpora.formats.catalogues import read_mo, read_po
from whygrad.data.corpora.formats.delimited import read_delimited
from whygrad.data.corpora.formats.json_records import read_json
from whygrad.data.corpora.formats.tmx_xliff import read_xml
from whygrad.data.corpora.grid import Grid
from whygrad.data.po_syntax import MO_BYTE_ORDERS, MO_SUFFIXES, PO_SUFFIXES
from whygrad.data.rows import WORKBOOK_SUFFIXES
from whygrad.data.xliff_syntax import XLIFF_SUFFIXES
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.messages import Message

# A file with any other suffix is read as delimited text, or as a spreadsheet.
READERS: dict[str, Callable[[File], Grid]] = {
    **dict.fromkeys((".xml", ".tmx", *XLIFF_SUFFIXES), read_xml),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys(PO_SUFFIXES, read_po),
    **dict.fromkeys(MO_SUFFIXES, read_mo),
}
# A file with one of these suffixes holds both sides of its pairs, and so is never one of two line-aligned files.
PAIR_FILE_SUFFIXES = {".tsv", ".csv", *WORKBOOK_SUFFIXES, *READERS}
UNREADABLE_SUFFIXES = {
    *(".parquet", ".arrow", ".doc", ".docx", ".pdf", ".sdltm", ".numbers"),
    *(".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".rar"),
}
# How each format begins, for a pipe or a file whose name does not tell.
SIGNATURES = {
    ".xml": rb"\s*<(\?xml|!DOCTYPE tmx|tmx|xliff)\s",
    ".json": rb'\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*"[^"\n]*"\s*,)',  # {"en": or ["Hi", perhaps inside a list
    ".po": rb'(\s*+#[^\n]*+)*+\s*msg(id|ctxt) "',  # any comments, and then an entry
    ".mo": b"|".join(MO_BYTE_ORDERS),
}
BYTE_ORDER_MARK_BYTES = b"\xef\xbb\xbf\xff\xfe"  # of UTF-8 and UTF-16


def read_grid(files: list[File], column_names: list[str]) -> Grid:
    """Read one file of pairs, or two line-aligned files. `column_names`, from --columns, help to find a header."""
    if len(files) == 2:
        return read_aligned(*files)
    (file,) = files
    if file.suffix in UNREADABLE_SUFFIXES:
        raise InputError(
            Message(
                "{name}: {suffix} files cannot be read. Unpack or export it as TSV, CSV, Excel, "
                "JSON lines, TMX, XLIFF or PO.",
                name=file.name,
                suffix=file.suffix,
            )
        )
    # A suffix such as .txt names no format, so the file's first bytes decide.
    suffix = file.suffix if file.suffix in PAIR_FILE_SUFFIXES else _guess_suffix(file)
    if suffix in READERS:
        return READERS[suffix](file)
    return read_delimited(file, column_names)


def _guess_suffix(file: File) -> str:
    """Return the suffix of the format whose signature a file starts with, or else ""."""
    # Without its zero bytes, a signature is legible even in UTF-16.
    head = file.read_head().replace(b"\0", b"").lstrip(BYTE_ORDER_MARK_BYTES)
    return next((suffix for suffix, signature in SIGNATURES.items() if re.match(signature, head)), "")
