"""This module turns the paths that a user gives for a corpus into its *parts*.

A part is one file of pairs, or two line-aligned files. A path may be a file, an archive, a folder, or the common
prefix of line-aligned files, as "news" is of news.de and news.en. The module `file_selection` judges the files that
are found, and sorts them into *groups*: a file of pairs alone, or all of news.de, news.en and news.fr. Each group
gives one part.

Each line-aligned file holds one *side* of the pairs. A *catalogue* is a gettext PO or MO file, and *paperwork* is a
README, a licence or the like. An argument called `name` is used only in messages to the user.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from whygrad.data.corpora.columns import AND, Column
from whygrad.data.corpora.file_selection import (
    find_unwanted_catalogues,
    group_files,
    holds_pairs,
    is_not_corpus,
    is_paperwork,
    list_names,
    may_be_corpus,
    refuse_mixed_splits,
    unpacked_suffix,
)
from whygrad.data.corpora.formats import PAIR_FILE_SUFFIXES
from whygrad.data.corpora.formats.aligned import side_label
from whygrad.errors import InputError
from whygrad.files.archives import File, missing_path_error, unpack, unpack_one
from whygrad.files.writing import DESCRIPTION
from whygrad.messages import SENTENCE_SPACE, Message, join

HIDDEN_PREFIXES = (".", "~$", "__")  # hidden files, Office's lock files, and folders such as __MACOSX
SIDE_ENDING = r"[._-]\w+(-\w+)?(\.txt)?(\.gz)?"  # what follows a common prefix: ".de", "_zh-CN.txt", ".en.gz"


@dataclass
class Part:
    """One file of pairs, or two line-aligned files."""

    files: list[File]
    is_optional: bool = False  # True if it was found among other files, and so may prove to be no corpus

    @property
    def name(self) -> str:
        if len(self.files) == 1:
            return self.files[0].name
        return join([file.name for file in self.files], AND)


@dataclass
class Locator:
    """This class finds a corpus's parts, given the user's options, and records what it passes over."""

    source: str | None  # the language that --from gives
    target: str | None  # the language that --to gives
    encoding: str | None
    passed_over: list[str] = field(default_factory=list)  # the names of files that are no part of the corpus
    notes: list[Message] = field(default_factory=list)  # things to tell the user

    def locate(self, paths: Sequence[Path]) -> list[Part]:
        """Return the parts that these paths mean.

        A *plain* file is one whose suffix does not say that it holds pairs, such as news.de or a.txt. If the paths
        are just two plain files, they are line-aligned, unless the contents of both are pairs. Among more paths,
        plain files are matched up by their names.
        """
        if len(paths) == 1:
            return self._locate_path(paths[0])
        plain_files = {path: unpack_one(path, self.encoding) for path in paths if _is_plain_file(path)}
        are_two_plain_files = len(paths) == 2 and set(paths) == set(plain_files)
        if are_two_plain_files and not all(map(holds_pairs, plain_files.values())):
            return [Part([plain_files[path] for path in paths])]

        groups, left_over = group_files(list(plain_files.values()), self.source, self.target)
        self.passed_over += [file.name for file in left_over]
        parts = []
        for path in dict.fromkeys(paths):
            if path not in plain_files:
                parts += self._locate_path(path)
        parts += [self._make_part(group, group[0].name) for group in groups]
        # The user named these files, so one that is left over is an error, unless it is a README or the like.
        if unmatched := [file.name for file in left_over if not is_not_corpus(file.filename)]:
            raise InputError(
                Message(
                    "{names}: neither pairs, nor one of two line-aligned files. Among several files, "
                    "those two need names such as news.de and news.en.",
                    names=list_names(unmatched),
                )
            )
        return self._drop_unwanted_catalogues(parts, list_names(paths))

    def _locate_path(self, path: Path) -> list[Part]:
        """Return the parts at one path, which is tried as a file, then as a prefix, and last as a folder."""
        if _is_file_or_pipe(path):
            return self._locate_in_file(path)
        if sides := _find_files_with_prefix(path):
            files = [unpack_one(side, self.encoding) for side in sides]
            return [Part(self._choose_two_sides(files, str(path)))]
        if not path.is_dir():
            raise missing_path_error(path)
        return self._locate_in_folder(path)

    def _locate_in_file(self, path: Path) -> list[Part]:
        """Return a file as one part, or the parts that it holds if it is an archive."""
        files = unpack(path, self.encoding)
        if len(files) > 1:
            files = _without_paperwork(files)
        if len(files) == 1:
            return [Part(files)]
        if len(files) == 2 and not any(map(holds_pairs, files)):
            return [Part(self._choose_two_sides(files, str(path)))]
        return self._locate_among(files, path)

    def _locate_in_folder(self, folder: Path) -> list[Part]:
        """Return the parts among all the files under a folder, those inside archives included."""
        files = []
        for path in _walk(folder):
            if may_be_corpus(path.name) and path.is_file():
                files += _without_paperwork(unpack(path, self.encoding))
            elif not is_paperwork(path.name):
                self.passed_over.append(str(path))
        return self._locate_among(files, folder)

    def _locate_among(self, files: list[File], root: Path) -> list[Part]:
        """Return the parts among the files that were found in a folder or an archive."""
        groups, left_over = group_files(files, self.source, self.target)
        self.passed_over += [file.name for file in left_over]
        if not groups:
            raise InputError(self._describe_no_corpus(root))
        refuse_mixed_splits(groups, root)
        parts = [self._make_part(group, str(root), is_optional=len(files) > 1) for group in groups]
        return self._drop_unwanted_catalogues(parts, str(root))

    def _describe_no_corpus(self, root: Path) -> Message:
        if self.passed_over:
            problem = Message(
                "{root} holds no corpus, only {names}.", root=root, names=list_names(self.passed_over)
            )
        else:
            problem = Message("{root} holds no corpus.", root=root)
        formats = Message(
            "A corpus is TSV, CSV, Excel, JSON, TMX, XLIFF, PO or MO, or two line-aligned files such as a.de and a.en."
        )
        return join([problem, formats], SENTENCE_SPACE)

    def _make_part(self, group: list[File], name: str, is_optional: bool = False) -> Part:
        files = self._choose_two_sides(group, name) if len(group) > 1 else group
        return Part(files, is_optional)

    def _drop_unwanted_catalogues(self, parts: list[Part], name: str) -> list[Part]:
        """Drop the catalogues that are not in the language asked for."""
        first_files = [part.files[0] for part in parts]
        unwanted, note = find_unwanted_catalogues(first_files, name, self.source, self.target)
        if unwanted:
            self.notes.append(note)
        return [part for position, part in enumerate(parts) if position not in unwanted]

    def _choose_two_sides(self, files: list[File], name: str) -> list[File]:
        """Choose two of some line-aligned files by their names.

        Each file is judged as a `Column` whose heading is the end of its name: train.de then has the language "de",
        and train.src the role "source". An English file goes second, as the default target. The user's --from and
        --to may reverse that later, when the two files are read as columns.
        """
        wanted = (self.source, self.target)
        candidates = [
            Column(index, side_label(file), cells=[])
            for index, file in enumerate(files)
            if file.suffix not in PAIR_FILE_SUFFIXES
        ]
        # Prefer the files whose names say what they hold. If there are too few, as with a.txt and b.txt, take all.
        sides = [side for side in candidates if side.language or side.role or side.title in wanted]
        if len(sides) < 2:
            sides = candidates
        if len(sides) > 2 and self.source and self.target:
            sides = _best_fitting(sides, self.source) + _best_fitting(sides, self.target)
        if len(sides) != 2 or sides[0] is sides[1]:  # One file may fit both languages best.
            raise InputError(
                Message(
                    "{name} could mean {names}. Name one file of pairs or two line-aligned files "
                    "(unpack an archive first), or choose the languages with {--from} and {--to}.",
                    name=name,
                    names=list_names([file.name for file in files]),
                )
            )
        sides.sort(key=lambda side: side.language == "en")
        first, second = (files[side.index] for side in sides)
        if not any(wanted) and not any(side.role for side in sides):
            first.notes.append(
                Message(
                    "Translating {first} to {second}; {--from} chooses the other direction.",
                    first=first.name,
                    second=second.name,
                )
            )
        return [first, second]


def _is_file_or_pipe(path: Path) -> bool:
    return path.exists() and not path.is_dir()


def _is_plain_file(path: Path) -> bool:
    """Tell whether a path is one file, perhaps compressed, whose suffix does not say that it holds pairs."""
    if not _is_file_or_pipe(path) or unpacked_suffix(path.name) in PAIR_FILE_SUFFIXES:
        return False
    if path.suffix.lower() != ".zip":
        return True
    # A zip archive is judged by what it holds.
    files = unpack(path)
    return len(files) == 1 and files[0].suffix not in PAIR_FILE_SUFFIXES


def _without_paperwork(files: list[File]) -> list[File]:
    return [file for file in files if not is_paperwork(file.filename)]


def _walk(folder: Path) -> Iterator[Path]:
    """Yield the files under a folder, in the same order on every system.

    A model's folder is skipped, as it may lie among the data that it was trained on.
    """
    for path in sorted(folder.iterdir(), key=str):
        if path.name.startswith(HIDDEN_PREFIXES):
            continue
        if not path.is_dir() or path.is_symlink():
            yield path
        elif not (path / DESCRIPTION).exists():  # That is model.json, which marks a model's folder.
            yield from _walk(path)


def _find_files_with_prefix(prefix: Path) -> list[Path]:
    """Return the files whose names are this prefix and a language, such as news.de and news.en for "news"."""
    if not prefix.name or not prefix.parent.is_dir():
        return []
    pattern = re.escape(prefix.name.rstrip("._-")) + SIDE_ENDING
    paths = [
        path
        for path in sorted(prefix.parent.iterdir())
        if re.fullmatch(pattern, path.name) and path.is_file()
    ]
    if not prefix.is_dir():
        return paths
    # The prefix is also a folder's name. The folder is what is meant, unless two or more line-aligned files have
    # the prefix. Files such as news.zip and news.tsv do not count. An empty result makes the caller read the folder.
    sides = [
        path
        for path in paths
        if path.suffix not in (".zip", *PAIR_FILE_SUFFIXES) and may_be_corpus(path.name)
    ]
    return sides if len(sides) > 1 else []


def _best_fitting(sides: list[Column], language: str) -> list[Column]:
    """Return the sides whose names match a language best. There are several if they tie."""
    best_fit = max(side.fit(language) for side in sides)
    return [side for side in sides if side.fit(language) == best_fit]
