"""This module keeps translated files in memory for a while, so that a client can fetch them in a second request."""

import re
import secrets
import time
from pathlib import PureWindowsPath
from typing import NamedTuple
from urllib.parse import quote

from fastapi import HTTPException, Response

from whygrad.messages import Message

# The oldest files are dropped as soon as any of these limits is passed.
MAX_AGE_MINUTES = 30
MAX_TOTAL_BYTES = 64_000_000
MAX_FILES = 1000

MAX_STEM_CHARACTERS = 100
UNSAFE_CHARACTER = re.compile(r"[^\w.-]")  # in a file's name


class _StoredFile(NamedTuple):
    """One translated file."""

    name: str
    content: bytes
    added_at: float  # by `time.monotonic`


class Downloads:
    """This class holds the files that are waiting to be downloaded, each under a key that cannot be guessed."""

    def __init__(self) -> None:
        self._files: dict[str, _StoredFile] = {}  # the oldest first

    def add(self, source_name: str, language: str, content: bytes) -> str:
        """Keep the translation of a file, and return its key. For film.srt, a key is like 3f…9a.film_en.srt."""
        path = PureWindowsPath(source_name)  # A Windows path is split at either kind of slash.
        stem = UNSAFE_CHARACTER.sub("_", f"{path.stem[:MAX_STEM_CHARACTERS]}_{language}")
        name = stem + path.suffix
        key = f"{secrets.token_hex(16)}.{name}"
        self._files[key] = _StoredFile(name, content, time.monotonic())
        self._drop_oldest()
        return key

    def response_for(self, key: str) -> Response:
        """Return a file as an attachment, so that a browser never runs an uploaded HTML file as this site's page."""
        self._drop_oldest()
        if key not in self._files:
            missing = Message(
                "There is no such file. One is kept for {minutes} minutes at most.", minutes=MAX_AGE_MINUTES
            )
            raise HTTPException(404, missing)
        file = self._files[key]
        disposition = f"attachment; filename*=UTF-8''{quote(file.name)}"
        if file.name.isascii():
            disposition += f'; filename="{file.name}"'
        headers = {"Content-Disposition": disposition, "X-Content-Type-Options": "nosniff"}
        return Response(file.content, headers=headers, media_type="application/octet-stream")

    def _drop_oldest(self) -> None:
        """Drop files, the oldest first, until the rest are within the limits."""
        total_bytes = sum(len(file.content) for file in self._files.values())
        for key, file in list(self._files.items()):
            is_recent = time.monotonic() - file.added_at < 60 * MAX_AGE_MINUTES
            if is_recent and total_bytes <= MAX_TOTAL_BYTES and len(self._files) <= MAX_FILES:
                return
            total_bytes -= len(file.content)
            del self._files[key]
