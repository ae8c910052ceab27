"""A reader for each format of corpus. Each gives a Grid, from which two columns are then chosen."""

import re

from whygrad.data.corpora.formats.aligned import read_aligned
from whygrad.data.corpora.formats.catalogues import MO_ORDER, read_mo, read_po
from whygrad.data.corpora.formats.declared import head_of
from whygrad.data.corpora.formats.grid import Grid, NoPairs
from whygrad.data.corpora.formats.jsonl import read_json
from whygrad.data.corpora.formats.markup import elements, name
from whygrad.data.corpora.formats.tables import read_table
from whygrad.data.corpora.formats.tmx import read_tmx
from whygrad.data.corpora.formats.xliff import read_xliff
from whygrad.data.rows import WORKBOOKS
from whygrad.errors import InputError
from whygrad.files.archives import File

XML = {".tmx", ".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff", ".xml"}
JSON = {".jsonl", ".ndjson", ".json"}
PO, MO = {".po", ".pot"}, {".mo", ".gmo"}
WHOLE_CORPORA = {".tsv", ".csv", *WORKBOOKS, *XML, *JSON, *PO, *MO}
UNREADABLE = {".parquet", ".arrow", ".doc", ".docx", ".pdf", ".sdltm", ".numbers"}
UNREADABLE |= {".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".rar"}
# How a format begins, for a pipe or a file whose name does not tell.
OPENINGS = {
    ".xml": rb"\s*<(\?xml|!DOCTYPE tmx|tmx|xliff)\s",
    ".json": rb'\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*"[^"\n]*"\s*,)',
    ".po": rb'(\s*+#[^\n]*+)*+\s*msg(id|ctxt) "',
    ".mo": b"|".join(MO_ORDER),
}


def read_grid(files: list[File], column_names: list[str]) -> Grid:
    if len(files) == 2:
        return read_aligned(*files)
    (file,) = files
    if file.suffix in UNREADABLE:
        raise InputError(
            f"{file.name}: {file.suffix} files cannot be read. Unpack or export it as TSV, CSV, Excel, "
            "JSON lines, TMX, XLIFF or PO."
        )
    suffix = file.suffix if file.suffix in WHOLE_CORPORA else _by_opening(file)
    if suffix in XML:
        root = name(next(elements(file)))
        if root not in ("tmx", "xliff"):
            raise NoPairs(f"{file.name} is neither TMX nor XLIFF: it starts with <{root}>.")
        return read_tmx(file) if root == "tmx" else read_xliff(file)
    if suffix in JSON:
        return read_json(file)
    if suffix in MO:
        return read_mo(file)
    return read_po(file) if suffix in PO else read_table(file, column_names)


def _by_opening(file: File) -> str:
    head = head_of(file).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")  # in UTF-16 too
    return next((suffix for suffix, opening in OPENINGS.items() if re.match(opening, head)), "")
