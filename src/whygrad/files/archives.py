"""This module opens a user's file, whether it lies on disk, comes through a pipe, or is inside a .gz or .zip.

Each becomes a `File`, which can be opened any number of times. An archive is checked for damage, and against a
limit on its unpacked size, before anything reads from it.
"""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from whygrad.errors import InputError
from whygrad.messages import Message

MAX_UNPACKED_BYTES = 2 * 2**30  # A small archive can unpack to any size.
HEAD_BYTES = 2**17  # How much of a file is searched for signs of its format and encoding.
PIPE_BLOCK_BYTES = 2**20


@dataclass
class File:
    """A source of bytes, with what is known of how to read it. The code that reads it fills in the optional fields."""

    path: Path  # the file on disk, or the archive that holds it
    name: str  # what messages call it
    filename: str  # its name without the folder or ".gz", which may tell the format and the language
    open: Callable[[], IO[bytes]]  # opens a new stream each time
    encoding: str | None = None  # as the user gave it, or as detected when the text was first read
    notes: list[Message] = field(default_factory=list)  # what was guessed or left out, to tell the user
    sheet: str | None = None  # a workbook's sheet, as the user gave it, or as chosen when it was first read
    separator: str | None = None  # between cells, as detected when the rows were first read
    # These come from a similar file, such as the table that a model was trained on. They guide the guesses.
    likely_encoding: str | None = None
    likely_sheet: str | None = None

    @property
    def suffix(self) -> str:
        """The file's extension in lower case, with its dot: ".csv" for DATA.CSV.gz."""
        return PurePosixPath(self.filename).suffix.lower()

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def read_head(self, size: int = HEAD_BYTES) -> bytes:
        """Return the first bytes of the file."""
        with self.open() as stream:
            return stream.read(size)


def unpack(path: str | Path, encoding: str | None = None) -> list[File]:
    """Return the files that a .gz or .zip holds. Any other file is returned alone."""
    path = Path(path)
    if not path.exists():
        raise missing_path_error(path)
    if path.is_dir():
        raise InputError(Message("{path} is not a file.", path=path))
    if not path.is_file():  # a pipe or a device
        return [in_memory(str(path), _read_pipe(path), encoding)]
    if path.suffix.lower() == ".zip":
        return _unpack_zip(path, encoding)
    if path.suffix.lower() == ".gz":
        return [_unpack_gzip(path, encoding)]
    return [File(path, str(path), path.name, lambda: path.open("rb"), encoding)]


def unpack_one(path: str | Path, encoding: str | None = None) -> File:
    """Return the file at this path, or the only file in the archive there."""
    files = unpack(path, encoding)
    if len(files) != 1:
        raise InputError(
            Message(
                "{path} holds {count} files; unpack it and name the one to read.", path=path, count=len(files)
            )
        )
    return files[0]


def in_memory(name: str, content: bytes, encoding: str | None = None) -> File:
    """Make a `File` of bytes that are not on disk, such as an upload."""
    return File(Path(name), name, Path(name).name, partial(io.BytesIO, content), encoding)


def missing_path_error(path: Path) -> InputError:
    return InputError(Message("{path} does not exist.", path=path))


def check_zip(source: Path | IO[bytes], name: str) -> list[str]:
    """Check that a zip archive is whole and within the size limit, and return the names of its files."""
    with _reporting_damage(name), zipfile.ZipFile(source) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()), name)
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"{damaged} fails its checksum")
        return [member for member in archive.namelist() if member and not member.endswith("/")]


def _unpack_zip(path: Path, encoding: str | None) -> list[File]:
    """Return the files in a zip archive, except the hidden ones."""
    files = []
    for member in check_zip(path, str(path)):
        filename = PurePosixPath(member).name
        if not filename.startswith("."):
            open_member = partial(_open_zip_member, path, member)
            files.append(File(path, f"{path}/{member}", filename, open_member, encoding))
    return files


def _open_zip_member(path: Path, member: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:  # Despite the `with`, the file stays open until the member closes.
        return archive.open(member)


def _unpack_gzip(path: Path, encoding: str | None) -> File:
    # A gzip file's own record of its size cannot be trusted, so it is measured: seeking past the limit unpacks
    # the data, and returns the true size if the data ends sooner.
    with _reporting_damage(str(path)), gzip.open(path) as stream:
        size = stream.seek(MAX_UNPACKED_BYTES + 1)
        _check_size(size, str(path))
    return File(path, str(path), path.stem, lambda: cast(IO[bytes], gzip.open(path)), encoding)


def _read_pipe(pipe: Path) -> bytes:
    """Read a pipe into memory. It can be read only once, and readers go through a file several times."""
    content = io.BytesIO()
    with pipe.open("rb") as stream:
        while block := stream.read(PIPE_BLOCK_BYTES):
            content.write(block)
            _check_size(content.tell(), str(pipe))
    return content.getvalue()


def _check_size(size: int, name: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            Message(
                "{name} unpacks to more than the limit of {limit:,} bytes; use a part of it.",
                name=name,
                limit=MAX_UNPACKED_BYTES,
            )
        )


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    """Turn the many errors that a damaged archive can raise into one `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise InputError(
            Message(
                "{name} cannot be unpacked ({cause}). Fetch or save it again.", name=name, cause=str(error)
            )
        ) from None
