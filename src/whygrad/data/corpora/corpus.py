"""This module reads any corpus into clean sentence pairs, with an account of what was left out.

The module `locate` finds the *parts*, each of which is one file of pairs or two line-aligned files. `formats` reads
each part into a *grid* of rows and columns, `columns` chooses two of those, and `cleaning` finds the pairs to skip.
For example, a folder of menus.tsv, news.de and news.en has two parts. If menus.tsv has the columns id, de and en,
its pairs are made of the last two.

A corpus may also be a Python list of pairs, or a *named* corpus. That is either the synthetic "phrasebook", or one
that is downloaded, such as "tatoeba". `CREDITS` maps the name of each downloadable corpus to its attribution.
"""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from whygrad.data.corpora.cleaning import EXTRA_CELLS, UNTRANSLATED, Pair, find_faults
from whygrad.data.corpora.columns import (
    AND,
    Column,
    ColumnPair,
    OtherLanguages,
    choose_columns,
    describe_columns,
    find_named_columns,
    language_to_expect,
    pair_fit,
    reuse_named_columns,
    split_column_names,
)
from whygrad.data.corpora.download import CREDITS, choose_languages, download
from whygrad.data.corpora.file_selection import list_names
from whygrad.data.corpora.formats import read_grid
from whygrad.data.corpora.grid import Grid, NotACorpus
from whygrad.data.corpora.locate import Locator, Part
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.data.rows import SAMPLE_ROWS, Row
from whygrad.errors import InputError
from whygrad.messages import CLAUSE_COMMA, SENTENCE_SPACE, Message, in_context, join
from whygrad.text.languages import language_code

PHRASEBOOK = "phrasebook"
MAX_PATHS_IN_NAME = 3


@dataclass
class Corpus:
    """Sentence pairs, with where each came from and what was skipped."""

    name: str  # what messages call it
    location: list[str]  # absolute paths or a name, which `read_corpus` can take again
    paths: list[Path] = field(default_factory=list)  # the files on disk that were read
    pairs: list[Pair] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # each pair's line or row
    files: list[str] = field(default_factory=list)  # each pair's file; empty for a corpus of one file
    source_language: str | None = None
    target_language: str | None = None
    encoding: str | None = None
    # These two are keyed by the reasons in `cleaning`, and hold each skipped pair's line and its file.
    skipped: dict[Message, list[int]] = field(default_factory=dict)
    skipped_files: dict[Message, list[str]] = field(default_factory=dict)
    # The faults that were seen while reading (extra cells, or a missing translation), by position in `pairs`.
    # Cleaning skips those pairs along with the ones that `find_faults` finds, and empties this dict.
    flawed: dict[int, Message] = field(default_factory=dict)
    notes: list[Message] = field(default_factory=list)  # things to tell the user

    def digest(self) -> str:
        """Return the SHA-256 of the pairs, which does not depend on the file that they came from."""
        digest = hashlib.sha256()
        for source, target in self.pairs:
            digest.update(f"{source}\n{target}\n".encode())
        return digest.hexdigest()

    def describe_skipped(self) -> Message:
        """Count the skipped pairs by reason: "3 blank, 1 duplicate". The message is empty if there are none."""
        counts = [
            in_context("pairs skipped", "{count:,} {reason}", count=len(lines), reason=reason)
            for reason, lines in self.skipped.items()
        ]
        return join(counts, CLAUSE_COMMA)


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
    """Read the pairs in files, in folders, in two line-aligned files with a common prefix, or in a named corpus.

    `source`, `target`, `columns`, `encoding` and `sheet` are the user's options. The other arguments are:

    clean         If False, no pair is skipped, so that there is one pair for each row.
    further       If True, this corpus is an addition to a main one. `columns` and `sheet` were chosen for the main
                  corpus, and are ignored where they do not suit this one.
    given         Pairs from Python, to use in place of any file. `corpus` then only names them.
    plain_spaces  If True, no-break spaces become ordinary spaces.
    keep_breaks   If True, line breaks inside a text are kept. Otherwise its lines are joined with spaces.
    """
    name = _name_corpus(corpus)
    paths = [Path(path).expanduser() for path in corpus]
    # A file that happens to be called "tatoeba" wins over the corpus of that name. A folder does not.
    is_named = (name == PHRASEBOOK or name in CREDITS) and not paths[0].is_file()
    result = Corpus(name, location=[name] if is_named else [str(path.absolute()) for path in paths])
    if is_named and paths[0].is_dir():
        result.notes.append(
            Message("{name} is a corpus's name; for the folder of that name, write ./{name}", name=name)
        )
    if is_named and name in CREDITS:
        source, target = choose_languages(name, source, target)
        paths = download(name, source, target)
        encoding = "utf-8"
        result.notes.append(CREDITS[name])

    builder = _CorpusBuilder(result, source, target, columns, sheet, is_additional=further, is_named=is_named)
    if given is not None:
        builder.add_grid(name, _grid_of_pairs(["source", "target"], given))
    elif is_named and name == PHRASEBOOK:
        builder.add_grid(name, _grid_of_pairs(["zh", "en"], phrasebook()))
    else:
        builder.add_files(paths, encoding)

    _normalize_spaces(result, plain_spaces, keep_breaks)
    _refuse_if_untranslated(result)
    if clean:
        _skip_faulty_pairs(result, builder.is_monolingual)
    else:
        _note_extra_cells(result)
    return result


def _name_corpus(paths: Sequence[str]) -> str:
    """Return what messages call a corpus. A list of pairs from Python has no path, or one that is empty."""
    if not any(paths) and len(paths) < 2:
        return Message("The list")
    if len(paths) == 1:
        return paths[0]
    if len(paths) == 2:
        return join(paths, AND)
    return list_names(paths, MAX_PATHS_IN_NAME)


def _grid_of_pairs(header: list[str], pairs: Iterable[Pair]) -> Grid:
    return Grid(header, enumerate(map(list, pairs), 1))


@dataclass
class _CorpusBuilder:
    """This class adds files to a corpus one by one, keeping the source and target languages of the earlier files."""

    corpus: Corpus
    # These four are the user's --from, --to, --columns and --sheet, as typed.
    source: str | None
    target: str | None
    columns: str | None
    sheet: str | None
    is_additional: bool  # whether it adds to a main corpus, for which `columns` and `sheet` were chosen
    is_named: bool  # A named corpus gets no note about which of its columns is the source.
    # The codes of the languages that an option or a heading has stated. `corpus.source_language` and
    # `corpus.target_language` equal these, but fall back on a guess from the text.
    stated_source: str | None = None
    stated_target: str | None = None

    @property
    def is_monolingual(self) -> bool:
        return self.stated_source is not None and self.stated_source == self.stated_target

    def add_files(self, paths: list[Path], encoding: str | None) -> None:
        """Add every file of pairs that the paths mean.

        A part that was only found in a folder or an archive is *optional*: if it holds no pairs in the right
        languages, it is left out with a note, and raises no error.
        """
        locator = Locator(self.source, self.target, encoding)
        parts = locator.locate(paths)
        # A lone part that was picked from among several files counts too, so that messages name it.
        is_among_several = len(parts) > 1 or any(part.is_optional for part in parts)
        without_pairs = list(locator.passed_over)
        in_other_languages = []
        refusals = []
        encodings = []
        for part in parts:
            try:
                self._add_part(part, is_among_several)
            except (NotACorpus, OtherLanguages) as error:
                if not part.is_optional:
                    raise
                refusals.append(error.message)
                if isinstance(error, NotACorpus):
                    without_pairs.append(part.name)
                else:
                    in_other_languages.append(part.name)
            else:
                encodings += [file.encoding for file in part.files if file.encoding]
        if not self.corpus.paths:  # No part was added.
            problem = Message("No file in {name} holds the pairs.", name=self.corpus.name)
            raise InputError(join([problem, *refusals[:1]], SENTENCE_SPACE))
        self.corpus.encoding = ", ".join(dict.fromkeys(encodings)) or None
        self.corpus.notes += locator.notes
        self.corpus.notes += _note_files_left_out(without_pairs, in_other_languages)

    def _add_part(self, part: Part, is_among_several: bool) -> None:
        """Add the pairs of one part. In a corpus of several, each pair's file is recorded too."""
        corpus = self.corpus
        self.add_grid(part.name if is_among_several else corpus.name, self._read_part(part), part)
        if is_among_several:
            added_count = len(corpus.pairs) - len(corpus.files)
            corpus.files += [part.name] * added_count
        for file in part.files:
            corpus.paths.append(file.path)
            corpus.notes += file.notes

    def _read_part(self, part: Part) -> Grid:
        """Read a part's files. If that fails with a --sheet that was meant for another corpus, retry without it."""
        column_names = split_column_names(self.columns or "")
        part.files[0].sheet = self.sheet
        try:
            return read_grid(part.files, column_names)
        except InputError:
            if not (self.is_additional and self.sheet):
                raise
        part.files[0].sheet = None
        return read_grid(part.files, column_names)

    def add_grid(self, name: str, grid: Grid, part: Part | None = None) -> None:
        """Choose two columns of a grid, and add a pair for each of its rows."""
        rows = iter(grid.rows)
        first_rows = list(islice(rows, SAMPLE_ROWS))
        sample = [cells for _, cells in first_rows]
        sample_is_whole_file = len(first_rows) < SAMPLE_ROWS
        if sample_is_whole_file and not any(cell.strip() for cells in sample for cell in cells):
            raise NotACorpus(Message("{name} is empty: it has no pairs.", name=name))
        columns = describe_columns(grid.header, sample)
        # A file that was merely found in a folder may be no corpus at all. But the translators' formats, PO and
        # XLIFF, always hold one.
        if part and part.is_optional and not grid.is_for_translators:
            _check_holds_sentences(name, part, columns, row_count=len(first_rows))
        first, second = self._choose_columns(name, columns)
        self._record_languages(name, first, second)

        start = len(self.corpus.pairs)
        _append_pairs(self.corpus, chain(first_rows, rows), first.index, second.index, width=len(grid.header))
        if grid.is_for_translators:  # In PO and XLIFF, an empty target is work still to be done.
            _flag_untranslated(self.corpus, start, is_reversed=first.index > second.index)

    def _choose_columns(self, name: str, columns: list[Column]) -> ColumnPair:
        """Return the source's and the target's columns: by --columns, or else by the languages asked for or seen."""
        corpus = self.corpus
        source = self.source
        target = self.target
        if corpus.pairs:  # This is a later file, which must have the languages of the earlier ones.
            source = language_to_expect(source, corpus.source_language)
            target = language_to_expect(target, corpus.target_language)
        if self.columns:
            # --columns must fit the main corpus's first file. For any other file it is only a suggestion.
            if not self.is_additional and not corpus.pairs:
                return find_named_columns(columns, name, self.columns)
            if reused := reuse_named_columns(columns, self.columns, source, target):
                return reused
        try:
            first, second = choose_columns(columns, name, source, target)
        except OtherLanguages:
            # Choose again by the user's options alone. If those rule the file out, this call raises
            # `OtherLanguages` too. If it returns, the file conflicts only with an earlier file.
            choose_columns(columns, name, self.source, self.target)
            raise InputError(
                Message(
                    "{corpus} mixes languages: {first_file} has {source} → {target}, "
                    "and {name} has others. Choose with {--from} and {--to}.",
                    corpus=corpus.name,
                    first_file=corpus.files[0],
                    source=source or "?",
                    target=target or "?",
                    name=name,
                )
            ) from None
        if not self.is_named and (note := _note_direction(name, first, second, source, target)):
            corpus.notes.append(note)
        return first, second

    def _record_languages(self, name: str, first: Column, second: Column) -> None:
        """Set the corpus's languages, and warn of a column whose script is not that of its stated language."""
        corpus = self.corpus
        source = language_code(self.source or "") or first.language
        target = language_code(self.target or "") or second.language
        self.stated_source = self.stated_source or source
        self.stated_target = self.stated_target or target
        corpus.source_language = self.stated_source or corpus.source_language or first.guessed_language
        corpus.target_language = self.stated_target or corpus.target_language or second.guessed_language
        for column, language in ((first, source), (second, target)):
            if language and column.has_wrong_script(language):
                corpus.notes.append(
                    Message(
                        "Check the columns of {name}: this one is not like {language}. {column}",
                        name=name,
                        language=language,
                        column=str(column),
                    )
                )


def _check_holds_sentences(name: str, part: Part, columns: list[Column], row_count: int) -> None:
    """Refuse a file that was found in a folder, if it is a table of numbers, or one JSON object of settings."""
    if sum(bool(column.language) for column in columns) >= 2:  # The headings name two languages.
        return
    is_settings = part.files[0].suffix == ".json" and row_count == 1
    if is_settings or not any(column.is_text() for column in columns):
        raise NotACorpus(Message("{name} holds no sentences.", name=name))


def _note_direction(
    name: str, first: Column, second: Column, source: str | None, target: str | None
) -> Message | None:
    """Return a note if the user's languages reversed the file's order, or could not be checked against it."""
    if not (source or target):
        return None
    if first.index > second.index:
        return Message(
            "{name} has the languages the other way round, so the source is column {column}",
            name=name,
            column=str(first),
        )
    fit = pair_fit(first, second, source, target)  # how well the columns match the languages
    reversed_fit = pair_fit(second, first, source, target)
    if source != target and fit == reversed_fit:  # With one language, a tie is to be expected.
        return Message(
            "Nothing in {name} tells its languages apart, so the source is taken to be column {column}",
            name=name,
            column=str(first),
        )
    return None


def _note_files_left_out(without_pairs: list[str], in_other_languages: list[str]) -> list[Message]:
    notes = []
    if without_pairs:
        notes.append(
            Message("Left out, as no pairs could be read: {names}.", names=list_names(without_pairs))
        )
    if in_other_languages:
        notes.append(
            Message("Left out, as the languages are others: {names}.", names=list_names(in_other_languages))
        )
    return notes


def _append_pairs(
    corpus: Corpus, rows: Iterable[Row], source_index: int, target_index: int, width: int
) -> None:
    """Add a pair for each row, except empty pairs at the end. Flag the rows that fill more than `width` cells."""
    for line, cells in rows:
        if len(cells) < width:
            cells += [""] * (width - len(cells))
        elif len(cells) > width and "".join(cells[width:]).strip():
            corpus.flawed[len(corpus.pairs)] = EXTRA_CELLS
        corpus.pairs.append((_normalize_text(cells[source_index]), _normalize_text(cells[target_index])))
        corpus.lines.append(line)
    while corpus.pairs and corpus.pairs[-1] == ("", ""):
        corpus.pairs.pop()
        corpus.lines.pop()
        corpus.flawed.pop(len(corpus.pairs), None)


def _normalize_text(text: str) -> str:
    """Strip a cell, drop its NULs, and join each accent to its letter."""
    return unicodedata.normalize("NFC", text.replace("\0", "").strip())


def _flag_untranslated(corpus: Corpus, start: int, is_reversed: bool) -> None:
    """Flag the pairs from position `start` on whose translation is still empty.

    `is_reversed` says that each pair is (translation, original), as the user asked for the opposite direction.
    """
    for position, pair in enumerate(corpus.pairs[start:], start):
        original, translation = pair[::-1] if is_reversed else pair
        if original and not translation:
            corpus.flawed[position] = UNTRANSLATED


def _normalize_spaces(corpus: Corpus, plain_spaces: bool, keep_breaks: bool) -> None:
    if not keep_breaks:
        for position, (source, target) in enumerate(corpus.pairs):
            if "\n" in source or "\n" in target:
                corpus.pairs[position] = (_join_lines(source), _join_lines(target))
    if plain_spaces:
        corpus.pairs = [
            (source.replace("\xa0", " "), target.replace("\xa0", " ")) for source, target in corpus.pairs
        ]


def _join_lines(text: str) -> str:
    return " ".join(line.strip() for line in text.split("\n") if line.strip())


def _refuse_if_untranslated(corpus: Corpus) -> None:
    has_complete_pair = any(source and target for source, target in corpus.pairs)
    if UNTRANSLATED in corpus.flawed.values() and not has_complete_pair:
        raise InputError(
            Message(
                "{name} is untranslated: all of its {count:,} targets are empty, fuzzy or not yet reviewed.",
                name=corpus.name,
                count=len(corpus.pairs),
            )
        )


def _note_extra_cells(corpus: Corpus) -> None:
    """Tell the user of the first row that has too many cells, in a corpus from which nothing is skipped."""
    positions = [position for position, reason in corpus.flawed.items() if reason == EXTRA_CELLS]
    if positions:
        corpus.notes.append(
            Message(
                "{name}, line {line}: more cells than the other rows have.",
                name=corpus.files[positions[0]] if corpus.files else corpus.name,
                line=corpus.lines[positions[0]],
            )
        )


def _skip_faulty_pairs(corpus: Corpus, is_monolingual: bool) -> None:
    """Move the faulty pairs' lines and files to `skipped` and `skipped_files`, and drop the pairs."""
    faults = find_faults(corpus.pairs, corpus.source_language, corpus.target_language, is_monolingual)
    faults |= corpus.flawed
    corpus.flawed = {}
    for position, reason in sorted(faults.items()):
        corpus.skipped.setdefault(reason, []).append(corpus.lines[position])
        if corpus.files:
            corpus.skipped_files.setdefault(reason, []).append(corpus.files[position])
    corpus.files = [file for position, file in enumerate(corpus.files) if position not in faults]
    corpus.pairs = [pair for position, pair in enumerate(corpus.pairs) if position not in faults]
    corpus.lines = [line for position, line in enumerate(corpus.lines) if position not in faults]
    if not corpus.pairs:
        raise InputError(_describe_empty_corpus(corpus))


def _describe_empty_corpus(corpus: Corpus) -> Message:
    """Say why cleaning left no pair."""
    if not corpus.skipped:
        return Message("No pair is left in {name}: the two columns are empty.", name=corpus.name)
    problem = Message(
        "No pair is left in {name}: {counts}.", name=corpus.name, counts=corpus.describe_skipped()
    )
    if UNTRANSLATED not in corpus.skipped:
        return problem
    hint = Message("If copying is the task, give {--from} and {--to} the same language.")
    return join([problem, hint], SENTENCE_SPACE)
