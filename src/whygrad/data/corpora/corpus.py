"""Any corpus → clean sentence pairs, with an account of what was left out.

`locate` finds the files, `formats` reads each into a grid, `columns` picks two of its columns,
and `cleaning` finds the pairs to skip.
"""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from whygrad.data.corpora.cleaning import Pair, faults
from whygrad.data.corpora.columns import (
    Column,
    OtherLanguages,
    borrowed_columns,
    choose_columns,
    column_names,
    describe_columns,
    direction,
    named_columns,
)
from whygrad.data.corpora.download import CREDITS, download, languages
from whygrad.data.corpora.folders import listed
from whygrad.data.corpora.formats import read_grid
from whygrad.data.corpora.formats.grid import Grid, NoPairs
from whygrad.data.corpora.locate import Part, Search
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.data.rows import SAMPLE_ROWS, Row
from whygrad.errors import InputError
from whygrad.text.languages import language_code


@dataclass
class Corpus:
    name: str
    location: list[str]  # absolute paths or a name: what `read_corpus` can take again
    paths: list[Path] = field(default_factory=list)  # the files on disk that were read
    pairs: list[Pair] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # each pair's line or row
    files: list[str] = field(default_factory=list)  # and its file, in a corpus of several
    source_language: str | None = None
    target_language: str | None = None
    encoding: str | None = None
    skipped: dict[str, list[int]] = field(default_factory=dict)  # reason → lines
    skipped_files: dict[str, list[str]] = field(default_factory=dict)  # and their files, likewise
    flawed: dict[int, str] = field(default_factory=dict)  # of pairs that were not cleaned: place → reason
    notes: list[str] = field(default_factory=list)  # things to tell the user

    def digest(self) -> str:
        """The SHA-256 of the pairs, whatever file they came from."""
        digest = hashlib.sha256()
        for source, target in self.pairs:
            digest.update(f"{source}\n{target}\n".encode())
        return digest.hexdigest()


def read_corpus(
    corpus: Sequence[str],
    *,
    source: str | None = None,
    target: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    clean: bool = True,
    further: bool = False,
    given: Sequence[Pair] | None = None,
    plain_spaces: bool = False,
    keep_breaks: bool = False,
) -> Corpus:
    """The pairs in files, folders, two line-aligned files' common prefix, or a named corpus; or those `given`.

    With `clean=False` nothing is skipped: there is one pair for each row. `further` says that `columns` and
    `sheet` were chosen for another corpus, and so hold here only if they suit this one. `plain_spaces` reads a
    no-break space as an ordinary one. A text of several lines becomes one, unless `keep_breaks`.
    """
    name = " and ".join(corpus) if len(corpus) < 3 else listed(corpus, 3)
    name, paths = name or "The list", [Path(path).expanduser() for path in corpus]
    named = name in ("phrasebook", *CREDITS) and not paths[0].is_file()
    result = Corpus(name, [name] if named else [str(path.absolute()) for path in paths])
    if named and paths[0].is_dir():
        result.notes.append(f"{name} is a corpus's name; for the folder of that name, write ./{name}")
    if named and name in CREDITS:
        source, target = languages(name, source, target)
        paths, encoding = download(name, source, target), "utf-8"
        result.notes.append(CREDITS[name])

    reader = _Reader(result, source, target, columns, sheet, further, named)
    if given is not None:
        reader.add(name, Grid(["source", "target"], enumerate(map(list, given), 1)))
    elif named and name == "phrasebook":
        reader.add(name, Grid(["zh", "en"], enumerate(map(list, phrasebook()), 1)))
    else:
        search = Search(source, target, encoding)
        reader.add_parts(search.locate(paths), search)
    if not keep_breaks:
        for place, (a, b) in enumerate(result.pairs):
            if "\n" in a or "\n" in b:
                result.pairs[place] = _one_line(a), _one_line(b)
    if plain_spaces:
        result.pairs = [(a.replace("\xa0", " "), b.replace("\xa0", " ")) for a, b in result.pairs]

    if "untranslated" in result.flawed.values() and not any(all(pair) for pair in result.pairs):
        raise InputError(
            f"{name} is untranslated: all of its {len(result.pairs):,} targets are empty, fuzzy or not yet reviewed."
        )
    if clean:
        _clean(result, one_language=reader.stated[0] == reader.stated[1] is not None)
    elif wide := [place for place, reason in result.flawed.items() if reason == "extra cells"]:
        where = result.files[wide[0]] if result.files else name
        result.notes.append(f"{where}, line {result.lines[wide[0]]}: more cells than the other rows have.")
    return result


@dataclass
class _Reader:
    """Adds file after file to a corpus, each in the direction of those before it."""

    corpus: Corpus
    source: str | None
    target: str | None
    columns: str | None
    sheet: str | None
    further: bool
    named: bool
    # The languages, by a flag or a file and not by a guess.
    stated: tuple[str | None, str | None] = (
        None,
        None,
    )

    def add_parts(self, parts: list[Part], search: Search) -> None:
        corpus, foreign, refusal = self.corpus, list[str](), None
        encodings, has_several = [], len(parts) > 1 or any(part.found for part in parts)
        for part in parts:
            try:
                self.add(part.name if has_several else corpus.name, self._grid(part), part)
            except (NoPairs, OtherLanguages) as error:
                if not part.found:
                    raise
                (search.strays if isinstance(error, NoPairs) else foreign).append(part.name)
                refusal = refusal or error
                continue
            if has_several:
                corpus.files += [part.name] * (len(corpus.pairs) - len(corpus.files))
            for file in part.files:
                corpus.paths.append(file.path)
                corpus.notes += file.notes
                encodings.append(file.encoding)
        if not corpus.paths:
            raise InputError(f"No file in {corpus.name} holds the pairs. {refusal or ''}".strip())
        corpus.encoding = ", ".join(filter(None, dict.fromkeys(encodings))) or None
        corpus.notes += search.notes
        for left_out, why in (search.strays, "no pairs could be read"), (foreign, "the languages are others"):
            if left_out:
                corpus.notes.append(f"Left out, as {why}: {listed(left_out)}.")

    def add(self, name: str, grid: Grid, part: Part | None = None) -> None:
        corpus, rows = self.corpus, iter(grid.rows)
        top = list(islice(rows, SAMPLE_ROWS))
        if len(top) < SAMPLE_ROWS and not any(cell.strip() for _, cells in top for cell in cells):
            raise NoPairs(f"{name} is empty: it has no pairs.")
        described = describe_columns(grid.header, [cells for _, cells in top])
        if part and part.found and not grid.for_translators:
            is_settings = part.files[0].suffix == ".json" and len(top) == 1
            if sum(bool(c.language) for c in described) < 2 and (
                is_settings or not any(map(Column.is_text, described))
            ):
                raise NoPairs(f"{name} holds no sentences.")
        first, second = chosen = self._choose(name, described)

        stated = (
            language_code(self.source or "") or first.language,
            language_code(self.target or "") or second.language,
        )
        self.stated = self.stated[0] or stated[0], self.stated[1] or stated[1]
        corpus.source_language = self.stated[0] or corpus.source_language or first.guess
        corpus.target_language = self.stated[1] or corpus.target_language or second.guess
        for column, language in zip(chosen, stated, strict=True):
            if language and column.belies(language):
                corpus.notes.append(f"Check the columns of {name}: this one is not like {language}. {column}")
        start = len(corpus.pairs)
        _gather(corpus, chain(top, rows), first.index, second.index, len(grid.header))
        if grid.for_translators:
            original = first.index  # the side of a pair that the translators were given
            for place, pair in enumerate(corpus.pairs[start:], start):
                if pair[original] and not pair[1 - original]:
                    corpus.flawed[place] = "untranslated"

    def _grid(self, part: Part) -> Grid:
        file, names = part.files[0], column_names(self.columns or "")
        file.sheet = self.sheet
        try:
            return read_grid(part.files, names)
        except InputError:
            if not (self.further and self.sheet):
                raise
        file.sheet = None
        return read_grid(part.files, names)

    def _choose(self, name: str, described: list[Column]) -> tuple[Column, Column]:
        corpus, source, target = self.corpus, self.source, self.target
        if corpus.pairs:
            source, target = (
                direction(source, corpus.source_language),
                direction(target, corpus.target_language),
            )
        if self.columns and not (self.further or corpus.pairs):
            return named_columns(described, name, self.columns)
        if self.columns and (borrowed := borrowed_columns(described, self.columns, source, target)):
            return borrowed
        try:
            first, second = choose_columns(described, name, source, target)
        except OtherLanguages:
            choose_columns(described, name, self.source, self.target)  # The flags alone may rule it out.
            raise InputError(
                f"{corpus.name} mixes languages: {corpus.files[0]} has {source or '?'} → {target or '?'}, "
                f"and {name} has others. Choose with --from and --to."
            ) from None
        if not self.named:
            corpus.notes += _remarks(name, first, second, source, target)
        return first, second


def _remarks(name: str, first: Column, second: Column, source: str | None, target: str | None) -> list[str]:
    """The direction is never changed or taken on trust in silence."""
    if first.index > second.index and (source or target):
        return [f"{name} has the languages the other way round, so the source is column {first}"]
    backwards = second.fit(source) + first.fit(target)
    if (source or target) and source != target and backwards == first.fit(source) + second.fit(target):
        return [f"Nothing in {name} tells its languages apart, so the source is taken to be column {first}"]
    return []


def _gather(corpus: Corpus, rows: Iterable[Row], first: int, second: int, width: int) -> None:
    """Adds a pair for each row, and marks those whose rows spill past the table's width."""
    for number, cells in rows:
        if len(cells) < width:
            cells += [""] * (width - len(cells))
        elif len(cells) > width and "".join(cells[width:]).strip():
            corpus.flawed[len(corpus.pairs)] = "extra cells"
        corpus.pairs.append((_tidy(cells[first]), _tidy(cells[second])))
        corpus.lines.append(number)
    while corpus.pairs[-1:] == [("", "")]:
        del corpus.pairs[-1], corpus.lines[-1]
        corpus.flawed.pop(len(corpus.pairs), None)


def _tidy(text: str) -> str:
    """With each accent joined to its letter."""
    return unicodedata.normalize("NFC", text.replace("\0", "").strip())


def _one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.split("\n"))))


def _clean(corpus: Corpus, one_language: bool) -> None:
    found = (
        faults(corpus.pairs, (corpus.source_language, corpus.target_language), one_language) | corpus.flawed
    )
    for place, reason in sorted(found.items()):
        corpus.skipped.setdefault(reason, []).append(corpus.lines[place])
        if corpus.files:
            corpus.skipped_files.setdefault(reason, []).append(corpus.files[place])
    corpus.flawed = {}
    corpus.files = [file for place, file in enumerate(corpus.files) if place not in found]
    corpus.pairs = [pair for place, pair in enumerate(corpus.pairs) if place not in found]
    corpus.lines = [line for place, line in enumerate(corpus.lines) if place not in found]
    if not corpus.pairs:
        counts = ", ".join(f"{len(lines):,} {reason}" for reason, lines in corpus.skipped.items())
        copying = " If copying is the task, give --from and --to the same language." * (
            "untranslated" in counts
        )
        raise InputError(
            f"No pair is left in {corpus.name}: {counts or 'the two columns are empty'}.{copying}"
        )
