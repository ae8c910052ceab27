"""This module decodes a file's bytes into lines of text.

The encoding is the one that the user gave, or else the one that the file declares, or else the one that chardet
detects. It is settled at the first read, and kept in `File.encoding`. Lines are streamed, in bounded memory.
A guess of anything but UTF-8 is reported in `File.notes`, which are messages that the user is shown later.
"""

import codecs
import io
from collections.abc import Callable, Iterator
from pathlib import Path

import chardet
from chardet.registry import lookup_encoding

from whygrad.errors import InputError
from whygrad.files.archives import File, unpack_one
from whygrad.messages import SENTENCE_SPACE, Message, Option, join

BYTE_ORDER_MARK = "\ufeff"
MAX_LINE_CHARACTERS = 1_000_000
SAMPLE_BYTES = 4 * 2**20  # The encoding is detected from this much of the file.

UNICODE_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# The legacy encodings that Windows saves. GB18030 includes GBK. Rarer ones are left out, as chardet would
# choose them wrongly too often for small files.
CODE_PAGES = ["gb18030", "big5hkscs", "cp932", "cp949", "cp874", *(f"cp{page}" for page in range(1250, 1257))]


def read_lines(
    path: str | Path, encoding: str | None = None, say: Callable[[Message], None] | None = None
) -> Iterator[str]:
    """Return the lines of the file at a path, without their ends. Only LF and CRLF end a line.

    `say` is called with a message for the user if the encoding was guessed to be other than UTF-8.
    """
    file = unpack_one(path, encoding)
    _settle_encoding(file)
    if say and file.notes:
        say(join(file.notes, SENTENCE_SPACE))
    return _iter_checked_lines(file, line_end="\n")


def iter_lines(file: File) -> Iterator[str]:
    """Return a file's lines without their ends. Unlike `read_lines`, this accepts the lone CRs of Excel for Mac."""
    return _iter_checked_lines(file, detect_line_end(file))


def detect_line_end(file: File) -> str:
    """Return the character that ends a file's lines: CR if its start has several CRs and no LF, and otherwise LF."""
    up_to_first_lf = next(iter_raw_lines(file), "")
    has_lf = up_to_first_lf.endswith("\n")
    return "\r" if up_to_first_lf.count("\r") > 1 and not has_lf else "\n"


def iter_raw_lines(file: File, line_end: str = "\n") -> Iterator[str]:
    """Yield a file's lines with their ends. A line that is over the length limit comes in several parts."""
    encoding = _settle_encoding(file)
    number = 1
    with file.open() as stream:
        try:
            text = io.TextIOWrapper(stream, encoding, newline=line_end)
            while line := text.readline(MAX_LINE_CHARACTERS + len("\r\n")):
                line = line.lstrip(BYTE_ORDER_MARK)  # Concatenated files have one at each file's start.
                if line:
                    yield line
                number += 1
        except (LookupError, UnicodeError) as error:
            raise _decoding_error(file, error, number) from None


def _iter_checked_lines(file: File, line_end: str) -> Iterator[str]:
    """Yield a file's lines without their ends, and refuse one that is over the length limit."""
    for number, raw_line in enumerate(iter_raw_lines(file, line_end), 1):
        line = raw_line.rstrip("\r\n")
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(
                Message(
                    "{name}, line {line}: a line may have {limit:,} characters at most. "
                    "Put each sentence or paragraph on a line of its own.",
                    name=file.name,
                    line=number,
                    limit=MAX_LINE_CHARACTERS,
                )
            )
        yield line


def read_exact_text(file: File) -> tuple[str, str]:
    """Return all of a file's text, and the codec that encodes it to the same bytes again.

    The text keeps its byte order mark and its line ends, for a caller that edits it and writes it back.
    """
    encoding = _settle_encoding(file)
    content = file.read_bytes()
    try:
        # The codecs that add or remove a byte order mark are exchanged for those that leave it alone: utf-8-sig
        # for utf-8, and utf-16 for utf-16-le or utf-16-be.
        codec = codecs.lookup(encoding).name.removesuffix("-sig")
        if codec in ("utf-16", "utf-32"):
            is_big_endian = content.startswith(BYTE_ORDER_MARK.encode(codec + "-be"))
            codec += "-be" if is_big_endian else "-le"
        if "\0" in content.decode(codec, "replace"):
            raise InputError(
                Message("{name} is a binary file, not text. Export it again as text.", name=file.name)
            )
        return content.decode(codec), codec
    except (LookupError, UnicodeError) as error:
        raise _decoding_error(file, error, line=1) from None


def use_declared_encoding(file: File, declared: bytes, sample: bytes) -> None:
    """Adopt the encoding that a file names in its own header, as XML, HTML and PO files do.

    `declared` is that name, such as b"ISO-8859-1". The user's choice and a byte order mark both outrank it.
    `sample` is the start of the file, or other text from it, against which the declaration is checked.
    """
    encoding = declared.decode("ascii").lower()
    if file.encoding or sample.startswith(codecs.BOM_UTF8) or not _is_ascii_compatible(encoding, declared):
        return
    # A file that was converted to UTF-8 often keeps its old declaration, which would then garble its text.
    if codecs.lookup(encoding).name != "utf-8" and _looks_like_utf8(sample):
        raise InputError(
            Message(
                "{name} declares {encoding}, but looks like UTF-8. "
                "Mend the declaration, or choose with {--encoding utf-8} or {option}.",
                name=file.name,
                encoding=encoding,
                option=Option("--encoding", encoding),
            )
        )
    file.encoding = encoding


def _is_ascii_compatible(encoding: str, declared: bytes) -> bool:
    """Tell whether a declaration that was read as ASCII could have been written in the encoding that it names.

    That rules out UTF-16, Python's codecs for escapes, and names of no encoding, such as a template's "CHARSET".
    """
    # Any ASCII text would do, but for its ending: "unicode_escape" and its like fail on an unfinished \u.
    probe = b"<" + declared + b">\\u"
    try:
        return probe.decode(encoding) == probe.decode("ascii")
    except (LookupError, ValueError):
        return False


def _looks_like_utf8(sample: bytes) -> bool:
    """Tell whether bytes are valid UTF-8 and go beyond ASCII. They may end in the middle of a character."""
    try:
        text, _ = codecs.utf_8_decode(sample)
    except UnicodeError:
        return False
    return not text.isascii()


def _settle_encoding(file: File) -> str:
    """Return the file's encoding, and detect it first if it is not yet known."""
    if not file.encoding:
        file.encoding = _detect_encoding(file)
    return file.encoding


def _detect_encoding(file: File) -> str:
    """Guess a file's encoding from its first bytes, and note any guess but UTF-8 for the user."""
    sample = file.read_head(SAMPLE_BYTES + 1)  # The extra byte tells chardet that the text goes on.
    # `likely_encoding` is that of a similar file, such as a model's training table. If it is a legacy encoding,
    # it is the only legacy one that is considered.
    likely = lookup_encoding(file.likely_encoding or "utf-8")
    code_pages = [likely] if likely and likely not in UNICODE_ENCODINGS else CODE_PAGES
    detected = chardet.detect(
        sample,
        max_bytes=SAMPLE_BYTES,
        include_encodings=[*UNICODE_ENCODINGS, *code_pages],
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if detected in (None, "ascii", "utf-8", "utf-8-sig"):  # A file that is not text is refused when decoded.
        return "utf-8"
    file.notes.append(
        Message(
            "Read {name} as {encoding}; if that is wrong, give {--encoding}.",
            name=file.name,
            encoding=detected,
        )
    )
    return str(detected)


def _decoding_error(file: File, error: Exception, line: int) -> InputError:
    """Turn a codec's error into one for the user. The bytes that the codec failed on start at `line`."""
    if isinstance(error, LookupError):
        return InputError(
            Message("There is no encoding {encoding!r}; try utf-8, gbk or big5.", encoding=file.encoding)
        )
    if isinstance(error, UnicodeDecodeError):
        line += error.object.count(b"\n", 0, error.start)
    return InputError(
        Message(
            "{name}, line {line}: this is not {encoding} text. "
            "Name the file's encoding with {--encoding}, or save it as UTF-8.",
            name=file.name,
            line=line,
            encoding=file.encoding,
        )
    )
