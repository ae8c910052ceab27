"""This package opens a document for translation: a file goes in, and the same file comes out in another language.

A class for each format finds the document's *passages* (paragraphs, subtitles or messages, see
`whygrad.localize.passages`). Their translations are then spliced into the file's own text, so every other byte
stays as it was. To add a format, subclass `document.Document`, and add its suffixes to `FORMATS`.

The modules are these:

source             holds a document's text, and applies edits to it
spans              turns a paragraph's text and inline markup into a passage
document           the base class, which joins `source` and `spans`
po, xliff, subtitles, markdown, html     the formats
"""

from pathlib import PurePath
from pkgutil import resolve_name

from whygrad.errors import InputError
from whygrad.files.archives import in_memory
from whygrad.localize.documents.document import Document
from whygrad.messages import Message

MAX_DOCUMENT_BYTES = 32_000_000

# The "module:class" that reads each suffix. A module is imported only when needed, as some load a slow library.
FORMATS = {
    **dict.fromkeys((".po", ".pot"), "po:PoDocument"),
    **dict.fromkeys((".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"), "xliff:XliffDocument"),
    ".srt": "subtitles:SrtDocument",
    ".vtt": "subtitles:WebVttDocument",
    **dict.fromkeys((".md", ".markdown"), "markdown:MarkdownDocument"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html:HtmlDocument"),
    ".txt": "document:PlainTextDocument",
}
UNSUPPORTED_SUFFIXES = {
    *(".doc", ".docx", ".odt", ".rtf", ".wps", ".pages", ".pdf", ".epub"),
    *(".ppt", ".pptx", ".odp", ".xls", ".xlsx", ".ods", ".mo", ".gmo"),
}
ZIP_AND_PDF_SIGNATURES = (b"PK\x03\x04", b"%PDF-")


def is_document(name: str | PurePath) -> bool:
    """Tell whether a file is a document, and not plain lines. That includes those that are refused, such as .docx.

    A .txt file does not count, since `whygrad translate` streams its lines. It is in FORMATS only for the web server,
    which receives the whole file and calls `open_document` directly.
    """
    suffix = PurePath(name).suffix.lower()
    return suffix != ".txt" and (suffix in FORMATS or suffix in UNSUPPORTED_SUFFIXES)


def open_document(
    name: str | PurePath, data: bytes, *, encoding: str | None = None, target_language: str | None = None
) -> Document:
    """Parse a file's bytes in the format that its name tells. PO and XLIFF record the target language."""
    suffix = PurePath(name).suffix.lower()
    if suffix not in FORMATS or data.startswith(ZIP_AND_PDF_SIGNATURES):
        raise InputError(
            Message(
                "{name} is {kind}, which cannot be translated. "
                "Save or export it as PO, XLIFF, SRT, WebVTT, Markdown, HTML or plain text.",
                name=name,
                kind=_describe_unsupported(suffix),
            )
        )
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(
            Message(
                "{name}: a document may have {limit:,} bytes at most. Split it into parts.",
                name=name,
                limit=MAX_DOCUMENT_BYTES,
            )
        )
    document_class: type[Document] = resolve_name(f"{__name__}.{FORMATS[suffix]}")
    return document_class(in_memory(str(name), data, encoding), target_language)


def _describe_unsupported(suffix: str) -> Message:
    """Name the kind of a refused file. One with a supported suffix was refused for its first bytes."""
    if suffix in FORMATS:
        return Message("an archive or a PDF file")
    if suffix:
        return Message("a {suffix} file", suffix=suffix)
    return Message("a nameless kind of file")
