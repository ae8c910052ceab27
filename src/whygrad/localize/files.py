"""This module takes a file through a translator, for `whygrad translate`.

A document, such as a web page or a subtitle file, is read whole and written back in its own format (see `documents`).
Its passages, which are its paragraphs, subtitles or messages, are what is translated. Any other file is read as
lines of text, a chunk at a time.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from whygrad.localize.passages import Passage, Translation
from whygrad.localize.protocols import TextConfig
from whygrad.messages import Message
from whygrad.text.languages import language_code

if TYPE_CHECKING:
    from whygrad.localize.documents.document import Document

# A chunk is translated once it reaches either of these sizes, which bounds the memory that a large file needs. A
# document's passages are translated CHUNK_LINES at a time.
CHUNK_LINES = 4000
CHUNK_CHARACTERS = 400_000

# This translates texts, and gives each translation its predicted quality, as `Translator.assess` does.
Assess = Callable[[Sequence[str | Passage]], list[Translation]]


class OutputChunk(NamedTuple):
    """This is the next part of the output file, with the translations that are in it."""

    content: bytes
    translations: list[Translation]


def translate_file(
    path: Path, assess: Assess, config: TextConfig, encoding: str | None, say: Callable[[Message], None]
) -> Iterator[OutputChunk]:
    """Yield a file's translation, chunk by chunk. `say` is given any notes for the user."""
    from whygrad.files.text import read_lines
    from whygrad.localize.documents import is_document

    if is_document(path):
        yield from _translate_document(path, assess, config.target_language, encoding, say)
    else:
        yield from translate_lines(chunk_lines(read_lines(path, encoding, say)), assess)


def translate_lines(chunks: Iterable[list[str]], assess: Assess) -> Iterator[OutputChunk]:
    """Yield the translation of each chunk of lines, in UTF-8."""
    for lines in chunks:
        translations = assess(lines)
        text = "".join(translation.text + "\n" for translation in translations)
        yield OutputChunk(text.encode(errors="replace"), translations)


def chunk_lines(lines: Iterable[str], max_lines: int = CHUNK_LINES) -> Iterator[list[str]]:
    """Gather lines into chunks. Each is yielded as soon as it is full, without waiting for another line."""
    chunk: list[str] = []
    character_count = 0
    for line in lines:
        chunk.append(line)
        character_count += len(line)
        if len(chunk) == max_lines or character_count > CHUNK_CHARACTERS:
            yield chunk
            chunk = []
            character_count = 0
    if chunk:
        yield chunk


def other_target_asked_for(path: Path, config: TextConfig, encoding: str | None) -> str | None:
    """Return the target language that a document declares, if a two-way model must run in reverse to write it."""
    from whygrad.localize.documents import is_document

    # `config.reverse` is the config of the opposite direction, or None if the model translates only one way.
    if not (config.reverse and is_document(path)):
        return None
    _, declared_target = _read_document(path, encoding, config.target_language).languages
    if declared_target and language_code(declared_target) == config.reverse.target_language:
        return declared_target
    return None


def _translate_document(
    path: Path, assess: Assess, language: str | None, encoding: str | None, say: Callable[[Message], None]
) -> Iterator[OutputChunk]:
    """Yield a document's translation as one chunk, and then pass its notes for the user to `say`."""
    document = _read_document(path, encoding, language)
    passages = document.passages
    _, declared_target = document.languages
    wanted = language_code(declared_target or "")
    # A document that asks for another language is translated anyway, with a warning.
    if passages and wanted and language and wanted != language_code(language):
        say(
            Message(
                "{path} is to be translated into {wanted}, and this model writes {language}.",
                path=path,
                wanted=wanted,
                language=language,
            )
        )
    translations: list[Translation] = []
    for start in range(0, len(passages), CHUNK_LINES):
        translations += assess(passages[start : start + CHUNK_LINES])
    content = document.fill([translation.parts for translation in translations])
    yield OutputChunk(content, translations)
    for note in document.notes:
        say(note)


def _read_document(path: Path, encoding: str | None, target_language: str | None) -> "Document":
    from whygrad.files.archives import unpack_one
    from whygrad.localize.documents import MAX_DOCUMENT_BYTES, open_document

    with unpack_one(path).open() as stream:  # The file may be compressed, or alone in an archive.
        # One byte over the limit is enough for it to be refused.
        content = stream.read(MAX_DOCUMENT_BYTES + 1)
    return open_document(path, content, encoding=encoding, target_language=target_language)
