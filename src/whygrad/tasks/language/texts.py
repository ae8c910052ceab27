"""This module reads a language model's text from files and folders, and holds out a part of it for validation.

files/text.py decodes each file, and files/archives.py opens archives. A dataset comes with a *record* of its paths and
hashes, which is saved with the model so that the text can be found and recognised again. `say` is a function that shows
the user a message.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from whygrad.errors import InputError
from whygrad.files.archives import File, unpack
from whygrad.files.text import iter_raw_lines
from whygrad.files.writing import DESCRIPTION
from whygrad.messages import SENTENCE_SPACE, Message, Option, bilingual, in_context, join
from whygrad.tasks.sequence import records
from whygrad.tasks.sequence.records import DataRecord, Say

MIN_CHARACTERS = 500
MAX_CHARACTERS = 200_000_000
MIN_VALIDATION_CHARACTERS = 20
MAX_PATH_CHARACTERS = 255  # A longer string is taken for the text itself.

# With no validation text given, this share is held out, in several passages.
HELD_OUT_SHARE = 0.05
MAX_HELD_OUT_CHARACTERS = 20_000
MAX_HELD_OUT_PASSAGES = 10
MIN_PASSAGE_CHARACTERS = 500

# To tell whether the validation text repeats the training text, this number of its excerpts are searched for.
OVERLAP_EXCERPTS = 50
OVERLAP_EXCERPT_CHARACTERS = 80
MAX_HARMLESS_OVERLAP = 0.2  # the share of the excerpts that may be found without a warning

# These are refused by their suffix, since some would decode without error in a legacy encoding.
BINARY_SUFFIXES = ".pdf .doc .docx .epub .mobi .odt .rtf .xls .xlsx .pptx .safetensors".split()  # noqa: SIM905
SNIFFED_BYTES = 1 << 16  # A file is binary if this number of its first bytes hold a run of zeros.
PIPE_PREFIXES = ("/dev/std", "/dev/fd/", "/proc/")
AND = bilingual(" and ", "、")


@dataclass(frozen=True)
class TextSources:
    """This says where a run's text is. A text that was given from Python stands in the place of its files."""

    corpus: Sequence[str] = ()  # paths of files and folders
    valid: Sequence[str] = ()  # the same, for validation
    encoding: str | None = None
    text: str | None = None
    valid_text: str | None = None

    @classmethod
    def of(cls, text: object, valid: object = None, encoding: str | None = None) -> "TextSources":
        """Make the sources from what a Python program gives: `text` and `valid` may be paths, or texts."""
        paths, given_text = _paths_or_text(text)
        valid_paths, valid_text = _paths_or_text(valid or ())
        return cls(corpus=paths, valid=valid_paths, encoding=encoding, text=given_text, valid_text=valid_text)

    def flags(self) -> list[str]:
        """Return the arguments that give a command these files, such as ["book.txt", "--valid", "test.txt"]."""
        options = [Option("--valid", path) for path in self.valid]
        if self.encoding:
            options.append(Option("--encoding", self.encoding))
        return records.command_words(self.corpus, options)


class TextDataset(NamedTuple):
    """This is the text that a run trains on, and the text that it is validated on."""

    training: str
    validation: str
    record: DataRecord  # their paths and hashes, which a model folder keeps


class NamedText(NamedTuple):
    """This is the text of one file."""

    name: str
    text: str


def read_dataset(sources: TextSources, say: Say) -> TextDataset:
    """Read the text, and hold out some of it unless the sources have a validation text."""
    name = join(sources.corpus, AND) or in_context("a text that has no file name", "The text")
    text = _read_whole_text(sources, name, say)
    given_validation = _read_validation_text(sources, say)
    if given_validation:
        training = text
        validation = given_validation
        say(Message("{name}: {count:,} characters.", name=name, count=len(text)))
    else:
        training, validation = _hold_out(text)
        say(
            Message(
                "{name}: {count:,} characters, of which {held_out:,} are held out for validation.",
                name=name,
                count=len(text),
                held_out=len(validation),
            )
        )
    _report_overlap(training, validation, say)
    record = {
        "corpus": [records.absolute_path(path) for path in sources.corpus],
        "valid": [records.absolute_path(path) for path in sources.valid],
        "encoding": sources.encoding,
        "characters": len(training),
        "sha256": _sha256(text),
        "valid_sha256": _sha256(validation) if given_validation else None,
    }
    return TextDataset(training, validation, record)


def _read_whole_text(sources: TextSources, name: Message, say: Say) -> str:
    """Read the main text, and refuse one that is too short to learn from."""
    text = (
        read_text(sources.corpus, sources.encoding, say) if sources.text is None else _normalise(sources.text)
    )
    length = len(text.strip())
    if length < MIN_CHARACTERS:
        raise InputError(
            Message(
                "{name} is too short to learn from: it has {count:,} characters, and the least is {minimum:,}. "
                "A few hundred thousand, as in a book, give a model that writes words.",
                name=name,
                count=length,
                minimum=MIN_CHARACTERS,
            )
        )
    return text


def _read_validation_text(sources: TextSources, say: Say) -> str | None:
    """Read the validation text if there is one, and refuse one that is too short."""
    text = read_text(sources.valid, sources.encoding, say) if sources.valid else sources.valid_text
    if text is None:
        return None
    if len(text.strip()) < MIN_VALIDATION_CHARACTERS:
        name = join(sources.valid, AND) or Message("The validation text")
        raise InputError(Message("{name} is too short to validate on.", name=name))
    return _normalise(text)


def _hold_out(text: str) -> tuple[str, str]:
    """Split a text into training and validation parts.

    The text is divided into equal parts, and a passage of each is held out. Its end alone would not do, since that may
    be an index or a licence. For example, of 100,000 characters, ten passages of about 500 are held out, which start at
    5,000, 15,000 and so on.
    """
    held_out_length = min(int(HELD_OUT_SHARE * len(text)), MAX_HELD_OUT_CHARACTERS)
    passage_count = max(1, min(MAX_HELD_OUT_PASSAGES, held_out_length // MIN_PASSAGE_CHARACTERS))
    passage_length = held_out_length // passage_count
    reach = passage_length // 4  # how far a cut may move forward, to fall at the start of a line
    cuts = [0]
    for number in range(passage_count):
        start = len(text) * (2 * number + 1) // (2 * passage_count)  # the middle of this passage's part
        cuts.append(_next_line_start(text, start, reach))
        cuts.append(_next_line_start(text, start + passage_length, reach))
    cuts.append(len(text))
    parts = [text[start:stop] for start, stop in pairwise(cuts)]  # by turns for training and for validation
    return "".join(parts[::2]), "".join(parts[1::2])


def _next_line_start(text: str, position: int, reach: int) -> int:
    """Return where the next line starts if that is within `reach` characters, and otherwise `position`."""
    line_end = text.find("\n", position, position + reach)
    return position if line_end < 0 else line_end + 1


def _report_overlap(training: str, validation: str, say: Say) -> None:
    """Warn if much of the validation text stands in the training text, word for word."""
    length = OVERLAP_EXCERPT_CHARACTERS
    stride = max(length, len(validation) // OVERLAP_EXCERPTS)  # The excerpts do not overlap each other.
    starts = range(0, len(validation) - length, stride)
    found = sum(validation[start : start + length] in training for start in starts)
    share = found / max(1, len(starts))
    if share > MAX_HARMLESS_OVERLAP:
        say(
            Message(
                "{share:.0%} of the validation text is in the training text too, so its loss will flatter the model.",
                share=share,
            )
        )


def read_recorded_dataset(description: dict[str, Any], data: object) -> tuple[TextSources, TextDataset, bool]:
    """Read a model's text again, from where it was, or from `data` if that is not None.

    `description` is the content of its model.json. Return the sources, the dataset, and whether that is the very text
    that the model was trained on.
    """
    record = description.get("training", {}).get("data")
    if record:
        sources = _recorded_sources(record, data)
    elif data is None:
        raise InputError(records.DATA_NOT_AT_HAND)
    else:
        sources = TextSources.of(data)
    try:
        dataset = read_dataset(sources, records.say_nothing)
    except (InputError, OSError) as error:
        raise InputError(
            Message(
                "The model's text cannot be read. If it has moved, give it with {--data}. {cause}",
                cause=error.message if isinstance(error, InputError) else str(error),
            )
        ) from None
    is_same = bool(record) and not records.find_changed_part(dataset.record, record)
    return sources, dataset, is_same


def _recorded_sources(record: DataRecord, data: object) -> TextSources:
    """Return where a recorded text is now, or say why it cannot be found. `data` overrides the recorded paths."""
    if data is None:
        _require_files(record["corpus"])
        data = record["corpus"]
    sources = TextSources.of(data, record["valid"], record["encoding"])
    has_validation_moved = not all(Path(path).exists() for path in sources.valid)
    if sources.corpus and has_validation_moved:  # Look for its files in the training text's folder.
        sources = replace(sources, valid=records.paths_beside(sources.corpus[0], sources.valid))
    if record["valid_sha256"] and not sources.valid:  # There was a validation text, but it had no file.
        raise InputError(
            Message(
                "The model's validation text was given from Python, so it is not at hand. Train with a file."
            )
        )
    return sources


def _require_files(recorded_paths: list[str]) -> None:
    if not recorded_paths:
        raise InputError(Message("The model's text was given from Python. Give it again, with {--data}."))
    if any(path.startswith(PIPE_PREFIXES) for path in recorded_paths):
        raise InputError(
            Message("The model's text came through a pipe. Give it again in a file, with {--data}.")
        )


def read_text(paths: Sequence[str], encoding: str | None, say: Say) -> str:
    """Return the text of these files and folders as one, in which each file starts on a new line."""
    texts = [named.text for named in read_texts(paths, encoding, say)]
    for number, text in enumerate(texts[:-1]):
        if text and not text.endswith("\n"):
            texts[number] = text + "\n"
    return "".join(texts)


def read_texts(paths: Sequence[str], encoding: str | None, say: Say) -> list[NamedText]:
    """Return each file's name and text. A folder gives those of its files that hold text, in the order of names."""
    reader = TextReader(encoding, say)
    for path in paths:
        reader.read_path(Path(path).expanduser())
    return reader.texts


class TextReader:
    """This collects the texts of files, up to the limit on their total length."""

    def __init__(self, encoding: str | None, say: Say) -> None:
        self.encoding = encoding
        self.say = say
        self.texts: list[NamedText] = []
        self.characters_left = MAX_CHARACTERS

    def read_path(self, path: Path) -> None:
        """Read a file or a folder, which must hold some text."""
        texts_before = len(self.texts)
        refusals = []
        if path.is_dir():
            refusals = self._read_folder(path)
        else:
            self._read_file(path)
        if self.characters_left < 0:
            raise InputError(
                Message(
                    "{path} takes the text past the limit of {limit:,} characters. Use a part of it.",
                    path=path,
                    limit=MAX_CHARACTERS,
                )
            )
        if len(self.texts) == texts_before:
            no_text = Message("{path} holds no text.", path=path)
            raise InputError(join([no_text, *refusals[:1]], SENTENCE_SPACE))
        if refusals:
            self.say(
                Message(
                    "Skipped {count:,} of the files in {path}. The first: {reason}",
                    count=len(refusals),
                    path=path,
                    reason=refusals[0],
                )
            )

    def _read_folder(self, folder: Path) -> list[Message]:
        """Read those files that hold text, and return why each of the others was refused."""
        refusals = []
        for path in _list_files(folder):
            try:
                self._read_file(path)
            except InputError as error:
                refusals.append(error.message)
            if self.characters_left < 0:
                break
        return refusals

    def _read_file(self, path: Path) -> None:
        """Read a file, or every file of an archive."""
        for file in unpack(path, self.encoding):
            text = _decode(file, self.characters_left)
            self.texts.append(NamedText(file.name, text))
            self.characters_left -= len(text)
            if self.characters_left < 0:
                return
            for note in file.notes:  # on what was guessed in decoding it
                self.say(note)


def _list_files(folder: Path) -> list[Path]:
    """List a folder's files, skipping hidden files and model folders, such as the one that this run writes."""
    found = []
    for parent, subfolders, names in os.walk(folder):
        holds_model = DESCRIPTION in names or ".lock" in names  # model.json, or the lock of a run in progress
        if holds_model and Path(parent) != folder:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__"))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(filter(Path.is_file, found), key=lambda path: path.parts)


def _decode(file: File, max_characters: int) -> str:
    """Return a file's text, and refuse a binary one. Reading stops soon after `max_characters` are passed."""
    with file.open() as stream:
        if file.suffix in BINARY_SUFFIXES or b"\0\0\0\0" in stream.read(SNIFFED_BYTES):
            raise _not_plain_text(file)
    lines = []
    length = 0
    for line in iter_raw_lines(file):
        if "\0" in line:
            raise _not_plain_text(file)
        lines.append(line)
        length += len(line)
        if length > max_characters:
            break
    return _normalise("".join(lines))


def _not_plain_text(file: File) -> InputError:
    return InputError(Message("{name} is not plain text. Save or export it as a .txt file.", name=file.name))


def _paths_or_text(given: object) -> tuple[list[str], str | None]:
    """Tell paths from the text itself, which has a line break or is longer than any file's name."""
    if isinstance(given, str):
        looks_like_text = "\n" in given or len(given) > MAX_PATH_CHARACTERS
        if looks_like_text and not os.path.exists(given):  # noqa: PTH110
            return [], given
    paths = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(paths, list | tuple) or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(
            Message(
                "A language model needs a text: give it as one string, or give its files or their folder."
            )
        )
    return [os.fspath(path) for path in paths], None


def _normalise(text: str) -> str:
    """Give a text one kind of line end, and replace the lone surrogates that only Python's strings can hold."""
    with_plain_line_ends = re.sub("\r\n?", "\n", text)  # Windows has CR LF, and old Macs a lone CR.
    return with_plain_line_ends.encode(errors="replace").decode()


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
