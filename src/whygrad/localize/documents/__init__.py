"""A file in, the same file out. A reader for each format finds the passages, and writes only those anew."""

from pathlib import PurePath
from pkgutil import resolve_name

from whygrad.errors import InputError
from whygrad.files.archives import in_memory
from whygrad.localize.documents.document import Document

MOST_BYTES = 32_000_000
# A reader is imported when it is needed, so that a sentence does not wait for their libraries.
READERS = {
    "po:Po": (".po", ".pot"),
    "xliff:Xliff": (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
    "subtitles:Srt": (".srt",),
    "subtitles:WebVtt": (".vtt",),
    "markdown:Markdown": (".md", ".markdown"),
    "html:Html": (".html", ".htm", ".xhtml"),
    "document:Lines": (".txt",),
}
FORMATS = {suffix: reader for reader, suffixes in READERS.items() for suffix in suffixes}
BINARY = {
    ".doc", ".docx", ".odt", ".rtf", ".wps", ".pages", ".pdf", ".epub", ".ppt", ".pptx", ".odp", ".xls", ".xlsx",
    ".ods", ".mo", ".gmo",
}  # fmt: skip


def is_document(name: str | PurePath) -> bool:
    """As opposed to a file of lines. That includes the kinds that `open_document` refuses, such as .docx."""
    suffix = PurePath(name).suffix.lower()
    return suffix != ".txt" and (suffix in FORMATS or suffix in BINARY)


def open_document(
    name: str | PurePath, data: bytes, *, encoding: str | None = None, target_language: str | None = None
) -> Document:
    suffix = PurePath(name).suffix.lower()
    if suffix not in FORMATS or data.startswith((b"PK\x03\x04", b"%PDF-")):
        what = "an archive or a PDF file" if suffix in FORMATS else f"a {suffix or 'nameless kind of'} file"
        raise InputError(
            f"{name} is {what}, which cannot be translated. "
            "Save or export it as PO, XLIFF, SRT, WebVTT, Markdown, HTML or plain text."
        )
    if len(data) > MOST_BYTES:
        raise InputError(f"{name}: a document may have {MOST_BYTES:,} bytes at most. Split it into parts.")
    reader: type[Document] = resolve_name(f"{__name__}.{FORMATS[suffix]}")
    return reader(in_memory(str(name), data, encoding), target_language)
