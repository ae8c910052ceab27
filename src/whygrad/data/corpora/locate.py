"""The CORPUS argument → its parts, each of which is one file of pairs or two line-aligned files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from whygrad.data.corpora.columns import Column
from whygrad.data.corpora.folders import (
    in_one_language,
    is_paperwork,
    is_something_else,
    listed,
    may_hold_text,
    refuse_mixed_splits,
    sort_out,
    stands_alone,
    suffix_of,
)
from whygrad.data.corpora.formats import WHOLE_CORPORA
from whygrad.data.corpora.formats.aligned import label
from whygrad.errors import InputError
from whygrad.files.archives import File, one_file, unpack


@dataclass
class Part:
    files: list[File]
    found: bool = False  # among others in a folder or an archive, so it may prove to be no corpus

    @property
    def name(self) -> str:
        return " and ".join(file.name for file in self.files)


@dataclass
class Search:
    source: str | None
    target: str | None
    encoding: str | None
    strays: list[str] = field(default_factory=list)  # the files that were passed over
    notes: list[str] = field(default_factory=list)

    def locate(self, paths: Sequence[Path]) -> list[Part]:
        if len(paths) == 1:
            return self._at(paths[0])
        plain = {
            path: one_file(path, self.encoding)
            for path in paths
            if _is_file(path) and suffix_of(path.name) not in WHOLE_CORPORA
            if path.suffix.lower() != ".zip" or _is_one_plain_file(path)
        }
        if len(paths) == 2 and set(paths) == set(plain) and not all(map(stands_alone, plain.values())):
            return [Part([plain[path] for path in paths])]
        groups, strays = sort_out(list(plain.values()), self.source, self.target)
        self.strays += [file.name for file in strays]
        parts = [part for path in dict.fromkeys(paths) if path not in plain for part in self._at(path)]
        parts += [Part(self._two_of(group, group[0].name) if group[1:] else group) for group in groups]
        if lone := [file.name for file in strays if not is_something_else(file.filename)]:
            raise InputError(
                f"{listed(lone)}: neither pairs, nor one of two line-aligned files. Among several files, "
                "those two need names such as news.de and news.en."
            )
        return self._in_one_language(parts, listed(paths))

    def _at(self, path: Path) -> list[Part]:
        if _is_file(path):
            files = unpack(path, self.encoding)
            if len(files) > 1:
                files = [file for file in files if not is_paperwork(file.filename)]
            if len(files) == 1:
                return [Part(files)]
            if len(files) == 2 and not any(map(stands_alone, files)):
                return [Part(self._two_of(files, str(path)))]
            return self._among(files, path)
        if siblings := _with_prefix(path):
            return [Part(self._two_of([one_file(one, self.encoding) for one in siblings], str(path)))]
        if not path.is_dir():
            raise InputError(f"{path} does not exist.")
        files = []
        for inner in _walk(path):
            if may_hold_text(inner.name) and inner.is_file():
                files += [file for file in unpack(inner, self.encoding) if not is_paperwork(file.filename)]
            elif not is_paperwork(inner.name):
                self.strays.append(str(inner))
        return self._among(files, path)

    def _among(self, files: list[File], root: Path) -> list[Part]:
        groups, strays = sort_out(files, self.source, self.target)
        self.strays += [file.name for file in strays]
        if not groups:
            raise InputError(
                f"{root} holds no corpus{', only ' * bool(self.strays)}{listed(self.strays)}. A corpus is TSV, "
                "CSV, Excel, JSON, TMX, XLIFF, PO or MO, or two line-aligned files such as a.de and a.en."
            )
        refuse_mixed_splits(groups, root)
        parts = [Part(self._two_of(g, str(root)) if g[1:] else g, found=len(files) > 1) for g in groups]
        return self._in_one_language(parts, str(root))

    def _in_one_language(self, parts: list[Part], name: str) -> list[Part]:
        unwanted, note = in_one_language([part.files[0] for part in parts], name, self.source, self.target)
        self.notes += [note] * bool(unwanted)
        return [part for place, part in enumerate(parts) if place not in unwanted]

    def _two_of(self, files: list[File], name: str) -> list[File]:
        """The two that --from and --to ask for, going by the files' names."""
        source, target = self.source, self.target
        plain = [
            Column(i, label(file), []) for i, file in enumerate(files) if file.suffix not in WHOLE_CORPORA
        ]
        sides = [side for side in plain if side.language or side.role or side.title in (source, target)]
        sides = sides if len(sides) > 1 else plain
        if len(sides) > 2 and source and target:
            sides = [side for wanted in (source, target) for side in _best(sides, wanted)]
        if len(sides) != 2 or sides[0] is sides[1]:
            raise InputError(
                f"{name} could mean {listed([file.name for file in files])}. Name one file of pairs or two "
                "line-aligned files (unpack an archive first), or choose the languages with --from and --to."
            )
        first, second = (files[side.index] for side in sorted(sides, key=lambda side: side.language == "en"))
        if not (source or target or any(side.role for side in sides)):
            first.notes.append(
                f"Translating {first.name} to {second.name}; --from chooses the other direction."
            )
        return [first, second]


def _is_file(path: Path) -> bool:
    """A pipe is one too."""
    return path.exists() and not path.is_dir()


def _is_one_plain_file(archive: Path) -> bool:
    return [file.suffix in WHOLE_CORPORA for file in unpack(archive)] == [False]


def _walk(folder: Path) -> Iterator[Path]:
    """In the same order on every system. A model's folder may lie among the data that it was trained on."""
    for path in sorted(folder.iterdir(), key=str):
        if path.name.startswith((".", "~$", "__")):
            continue
        if not path.is_dir() or path.is_symlink():
            yield path
        elif not (path / "model.json").exists():
            yield from _walk(path)


def _with_prefix(prefix: Path) -> list[Path]:
    pattern = re.escape(prefix.name.rstrip("._-")) + r"[._-]\w+(-\w+)?(\.txt)?(\.gz)?"
    siblings = sorted(prefix.parent.iterdir()) if prefix.name and prefix.parent.is_dir() else []
    found = [path for path in siblings if re.fullmatch(pattern, path.name) and path.is_file()]
    if prefix.is_dir():  # Only two sides outrank the folder itself; its archive beside it does not.
        found = [
            path for path in found if path.suffix not in (".zip", *WHOLE_CORPORA) and may_hold_text(path.name)
        ]
        return found if len(found) > 1 else []
    return found


def _best(sides: list[Column], wanted: str) -> list[Column]:
    best = max(side.fit(wanted) for side in sides)
    return [side for side in sides if side.fit(wanted) == best]
