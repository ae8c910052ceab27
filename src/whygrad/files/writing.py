"""This module writes files atomically: whole, or not at all.

New bytes go to a *partial* file beside the real one, are flushed to the disk, and only then take its name. So a
full disk or a killed process leaves the old file as it was. `replacing`, which writes a file that the user named,
also refuses to destroy the job's own input or a part of a model.
"""

import errno
import functools
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from whygrad.errors import InputError
from whygrad.messages import Message

PathName = str | os.PathLike[str]

PARTIAL = ".partial"  # This ends the name of a file that is still being written.
# A partial file's name keeps this many characters of the real name, so that it cannot grow too long.
MAX_PARTIAL_STEM = 60
DESCRIPTION = "model.json"  # This file marks a model folder.
# How the names of a model's files end: its description, its weights, and the kinds of tokenizer.
MODEL_FILE_ENDINGS = (
    DESCRIPTION,
    ".safetensors",
    ".spm",
    ".vocabulary.json",
    ".marian.json",
    ".t5.json",
    ".published.json",
)
RETRY_WAITS_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 1, 2)


@contextmanager
def replacing(path: PathName, inputs: Iterable[PathName | None] = ()) -> Iterator[IO[bytes]]:
    """Open a stream whose bytes replace the file at `path` if the block ends without an error.

    If `path` is a symbolic link, the file that it leads to is replaced. A pipe or a device is simply written to.
    `inputs` are the files that the job reads, which may not be replaced.
    """
    path = Path(path)
    check_writable(path, inputs)
    if _is_pipe_or_device(path):
        with _errors_naming(path), path.open("ab") as stream:
            yield stream
        return
    target = path.resolve()
    # For out.txt this is .out.txt.1234.partial. The process's id keeps two writers apart.
    partial = target.with_name(f".{target.name[:MAX_PARTIAL_STEM]}.{os.getpid()}{PARTIAL}")
    try:
        with _errors_naming(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            with _open_synced(partial) as stream:
                yield stream
            if target.exists():
                shutil.copymode(target, partial)
            retry_while_locked(lambda: partial.replace(target))
    finally:
        with suppress(OSError):
            remove(partial)


def write_atomically(
    folder: Path, contents: Mapping[str, bytes], before_replacing: Callable[[], None] | None = None
) -> None:
    """Write several files that belong together, given by name.

    All of them reach the disk as partial files first. Then `before_replacing` is called, and they take their
    names in order.
    """
    partials = {name: folder / (name + PARTIAL) for name in contents}
    try:
        for name, partial in partials.items():
            with _errors_naming(folder / name), _open_synced(partial) as stream:
                stream.write(contents[name])
        if before_replacing:
            before_replacing()
        for name, partial in partials.items():
            with _errors_naming(folder / name):
                retry_while_locked(functools.partial(partial.replace, folder / name))
    finally:
        for partial in partials.values():
            with suppress(OSError):
                remove(partial)


def check_writable(path: Path, inputs: Iterable[PathName | None] = ()) -> None:
    """Refuse to write to a folder, to a read-only file, to a model's file, or to one of the job's `inputs`.

    A caller with long work ahead calls this first, so as to fail early.
    """
    if path.is_dir():
        raise InputError(Message("{path} is a folder. Name a file to write.", path=path))
    if not path.is_file():
        return
    if any(given and Path(given).is_file() and path.samefile(given) for given in inputs):
        raise InputError(
            Message(
                "{path} is this run's input, or its model's training data, and would be lost. Name another file.",
                path=path,
            )
        )
    target = path.resolve()
    if (target.parent / DESCRIPTION).exists() and target.name.endswith(MODEL_FILE_ENDINGS):
        raise InputError(
            Message("{path} is part of a model, and would be lost. Name another file.", path=path)
        )
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


def remove(path: Path) -> None:
    """Delete a file, if there is one."""
    retry_while_locked(lambda: path.unlink(missing_ok=True))


def retry_while_locked(action: Callable[[], object]) -> None:
    """Do something to a file, and retry for a few seconds if it raises `PermissionError`.

    On Windows a file cannot be renamed or removed while a virus scanner or an indexer has it open.
    """
    for seconds in RETRY_WAITS_SECONDS:
        with suppress(PermissionError):
            action()
            return
        time.sleep(seconds)
    action()  # This last try lets its error through.


def _is_pipe_or_device(path: Path) -> bool:
    """Tell whether a path must be appended to, because it cannot be replaced."""
    if not path.exists():
        return False
    # /dev/stdout may lead to a regular file, but the shell holds that open, so it must not be replaced.
    return not path.is_file() or str(path.absolute()).startswith(("/dev/std", "/dev/fd/", "/proc/"))


@contextmanager
def _open_synced(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for writing, and at the end of the block wait until its bytes are on the disk."""
    with path.open("wb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    """Make an `OSError` about a partial file, or about no file, name the path that the user asked for."""
    try:
        yield
    except OSError as error:
        if error.filename and not str(error.filename).endswith(PARTIAL):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
