"""A file through a translator: a document whole, and any other as lines, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from whygrad.localize.passages import Passage, Translation
from whygrad.tasks.translation.storage import TranslatorConfig
from whygrad.text.languages import language_code

if TYPE_CHECKING:
    from whygrad.localize.documents.document import Document

Assess = Callable[[Sequence[str | Passage]], list[Translation]]
Part = tuple[bytes, list[Translation]]  # of the output, and the translations in it
# So much text is translated at a time, which bounds the memory that a large file needs.
CHUNK_LINES, CHUNK_CHARACTERS = 4000, 400_000


def translated(
    path: Path, assess: Assess, usage: TranslatorConfig, encoding: str | None, say: Callable[[str], None]
) -> Iterator[Part]:
    from whygrad.files.text import read_lines
    from whygrad.localize.documents import is_document

    if not is_document(path):
        yield from translated_lines(chunks(read_lines(path, encoding, say)), assess)
        return
    document = _read_document(path, encoding, usage.target_language)
    wanted, written = language_code(document.languages[1] or ""), usage.target_language
    if wanted and written and wanted != language_code(written) and document.passages:
        say(f"{path} is to be translated into {wanted}, and this model writes {written}.")
    passages = document.passages
    found = [
        one for n in range(0, len(passages), CHUNK_LINES) for one in assess(passages[n : n + CHUNK_LINES])
    ]
    yield document.filled([one.parts for one in found]), found
    for note in document.notes:
        say(note)


def other_target_asked_for(path: Path, usage: TranslatorConfig, encoding: str | None) -> str | None:
    """Give the target language that a document declares, if that is the one of the model's other direction."""
    from whygrad.localize.documents import is_document

    if not (usage.reverse and is_document(path)):
        return None
    declared = _read_document(path, encoding, usage.target_language).languages[1]
    is_other = declared and language_code(declared) == usage.reverse.target_language
    return declared if is_other else None


def _read_document(path: Path, encoding: str | None, target_language: str | None) -> "Document":
    from whygrad.files.archives import one_file
    from whygrad.localize.documents import MOST_BYTES, open_document

    with one_file(path).open() as stream:
        content = stream.read(MOST_BYTES + 1)
    return open_document(path, content, encoding=encoding, target_language=target_language)


def translated_lines(lines: Iterable[list[str]], assess: Assess) -> Iterator[Part]:
    for found in map(assess, lines):
        yield "".join(one.text + "\n" for one in found).encode(errors="replace"), found


def chunks(lines: Iterable[str], most: int = CHUNK_LINES) -> Iterator[list[str]]:
    chunk: list[str] = []
    characters = 0
    for line in lines:
        chunk.append(line)
        characters += len(line)
        if len(chunk) == most or characters > CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
