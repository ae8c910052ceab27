"""Bytes → lines of text."""

import io
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from whygrad.data.files import File, one_file
from whygrad.errors import InputError

LONGEST_LINE = 1_000_000  # characters
SAMPLE_BYTES = 4 * 2**20

# What Windows and spreadsheets save. GB18030 includes GBK, cp950 is Big5 and cp932 is Shift-JIS.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
ENCODINGS += ["gb18030", "cp950", "cp932", "cp949", "cp1251", "cp1252"]


def read_lines(path: str | Path, encoding: str | None = None) -> Iterator[str]:
    """A file's lines without their ends, in bounded memory. Only LF and CRLF end a line."""
    return lines(one_file(path, encoding))


def lines(file: File) -> Iterator[str]:
    return (line.rstrip("\r\n").lstrip("\ufeff") for line in _whole_lines(file))


def pieces(file: File) -> Iterator[str]:
    """The text a line at a time, ends included. A line past the limit comes in several pieces."""
    file.encoding = file.encoding or _encoding(file)
    with file.open() as stream:
        try:
            text = io.TextIOWrapper(stream, file.encoding, newline="\n")
            while piece := text.readline(LONGEST_LINE + 2):
                yield piece
        except LookupError:
            raise InputError(f"There is no encoding {file.encoding!r}; try utf-8, gbk or big5.") from None
        except UnicodeError:
            raise InputError(
                f"{file.name} is not all {file.encoding} text. Name its encoding with --encoding, "
                "or save it as UTF-8."
            ) from None


def _whole_lines(file: File) -> Iterator[str]:
    for number, line in enumerate(pieces(file), 1):
        if len(line) > LONGEST_LINE + 1:
            raise InputError(
                f"{file.name}, line {number}: a line may have {LONGEST_LINE:,} characters at most. "
                "Put each sentence or paragraph on a line of its own."
            )
        yield line


def _encoding(file: File) -> str:
    with file.open() as stream:
        sample = stream.read(SAMPLE_BYTES)
    if len(sample) == SAMPLE_BYTES and (end := sample.rfind(b"\n")) > 0:
        sample = sample[: end + end % 2]  # between two characters, in UTF-16 too
    match = from_bytes(sample, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise InputError(f"{file.name} does not look like text. If it is, name its encoding with --encoding.")
    return match.encoding.replace("ascii", "utf_8").replace("_", "-")
