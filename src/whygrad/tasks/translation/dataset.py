"""This module reads the pairs that a translator trains on, and holds out some for validation.

data/corpora/ reads each file. This file joins several corpora, and keeps a *record* of their paths and hashes. The
record is saved in the model's *description* (model.json), so that the pairs can be found and recognised again, to
resume a run or to diagnose it. A `Say` is a function that shows a notice to the user.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from whygrad.data.corpora.columns import language_to_expect
from whygrad.data.corpora.corpus import Corpus, read_corpus
from whygrad.data.corpora.split import count_overlap, split_pairs
from whygrad.errors import InputError
from whygrad.messages import SENTENCE_SPACE, Message, Option, in_context, join
from whygrad.tasks.sequence import records
from whygrad.tasks.sequence.records import DataRecord, Say
from whygrad.tasks.translation.storage import TranslatorConfig

Pairs = list[tuple[str, str]]

FEW_PAIRS = 5000  # Fewer cannot teach a new model a language.
MIN_PAIRS_TO_HOLD_OUT = 50
# A hundredth of the pairs is held out, within these bounds, and never more than a tenth.
MIN_VALIDATION_PAIRS = 200
MAX_VALIDATION_PAIRS = 1000
EXAMPLE_CHARACTERS = 40  # of a sentence that a message quotes
MAX_CHECKED_NAMES = 9  # how many strings of a list are looked at, to tell whether it is a list of files
FILE_NAME = re.compile(r"\S+\.[a-z]+")  # such as data/news.tsv

# A run records the version of the corpus reader. The first version turned no-break spaces into plain ones, which can be
# imitated. It also misread some localisation files, which cannot.
FIRST_READER_VERSION = 1
READER_VERSION = 2
READING_OPTIONS = ("source", "target", "columns", "encoding", "sheet")

PART_LABELS = {
    "training": in_context("part of a translator's data", "training"),
    "validation": in_context("part of a translator's data", "validation"),
}


@dataclass(frozen=True)
class PairSources:
    """This says where a run's pairs come from, and how to read them. A corpus may be spread over several paths.

    The *sources* of a run are its files, as here. A `source` in the singular is the side that is translated from.
    """

    corpus: Sequence[str]
    also: Sequence[Sequence[str]] = ()  # further corpora to train on
    valid: Sequence[str] | None = None  # the validation corpus
    source: str | None = None  # the language, or the column, that --from names
    target: str | None = None  # the same for --to
    columns: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    pairs: Pairs | None = None  # given from Python, in the place of `corpus`
    valid_pairs: Pairs | None = None  # given from Python, in the place of `valid`
    reader: int = READER_VERSION  # the version of the corpus reader to imitate

    @classmethod
    def from_record(cls, record: DataRecord) -> "PairSources":
        """Make the sources that a run recorded. An old record lacks the sheet and the reader's version."""
        record = {"sheet": None, "reader": FIRST_READER_VERSION} | record
        return cls(**{name: record[name] for name in ("corpus", "also", "valid", *READING_OPTIONS, "reader")})

    def reading_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in READING_OPTIONS}

    def read(self, location: Sequence[str], **changes: Any) -> Corpus:
        """Read one corpus with these sources' options. `changes` are further arguments of `read_corpus`."""
        options = self.reading_options() | changes
        return read_corpus(location, **options, plain_spaces=self.reader == FIRST_READER_VERSION)

    def options(self) -> list[Option]:
        """Return the options with which `train` reads these pairs."""
        options = [
            Option("--from", self.source),
            Option("--to", self.target),
            Option("--columns", self.columns),
            Option("--encoding", self.encoding),
            Option("--sheet", self.sheet),
        ]
        options += [Option("--valid", path) for path in self.valid or ()]
        for location in self.also:
            options += [Option("--also", path) for path in location]
        return [option for option in options if option.value]

    def flags(self) -> list[str]:
        """Return the arguments that give a command these pairs, such as ["news.tsv", "--from", "de"]."""
        return records.command_words(self.corpus, self.options())


@dataclass
class PairDataset:
    """These are the pairs that a run trains on, and those that it is validated on."""

    training: Pairs
    validation: Pairs
    source_language: str | None
    target_language: str | None
    record: DataRecord  # what a model folder keeps about them
    sources: PairSources | None = None
    notes: list[Message] = field(default_factory=list)  # on how the files were read
    corpora: Sequence[Corpus] = ()  # the corpora that the training pairs were read from

    @property
    def has_holdout(self) -> bool:
        """Whether the validation pairs are held out. If none could be spared, they are the first training pairs."""
        # Stand-in validation pairs are a slice of the training list, so they hold the very same objects.
        return self.validation[0] is not self.training[0]

    def reverse_direction(self) -> "PairDataset":
        """Return the same pairs, from the target language into the source language."""
        training = _swap_sides(self.training)
        validation = _swap_sides(self.validation) if self.has_holdout else training[:MAX_VALIDATION_PAIRS]
        return replace(
            self,
            training=training,
            validation=validation,
            source_language=self.target_language,
            target_language=self.source_language,
        )

    def match_direction(self, config: TranslatorConfig) -> "PairDataset":
        """Return the pairs in the direction of a model's config. Only a model with both directions needs a swap."""
        languages = (self.source_language, self.target_language)
        wanted = (config.source_language, config.target_language)
        if config.reverse and languages != wanted and languages == wanted[::-1]:
            return self.reverse_direction()
        return self

    def describe_pair(self, pair: tuple[str, str]) -> dict[str, Any]:
        """Return a training pair with the file and the line that it came from, as `why` and `doctor` show it."""
        # After `reverse_direction`, the corpora still hold each pair the other way round.
        corpus, index = self._origins.get(pair) or self._origins[pair[::-1]]
        file = corpus.files[index] if corpus.files else corpus.name
        return {"file": file, "line": corpus.lines[index], "source": pair[0], "target": pair[1]}

    @cached_property
    def _origins(self) -> dict[tuple[str, str], tuple[Corpus, int]]:
        """The corpus and the index at which each pair first occurs."""
        origins: dict[tuple[str, str], tuple[Corpus, int]] = {}
        for corpus in self.corpora:
            for index, pair in enumerate(corpus.pairs):
                origins.setdefault(pair, (corpus, index))
        return origins


def _swap_sides(pairs: Pairs) -> Pairs:
    return [(target, source) for source, target in pairs]


def make_pair_sources(corpus: Any, valid: Any = None, also: Any = (), **reading_options: Any) -> PairSources:
    """Make the sources from what a Python program gives: one path or several, pairs, or a DataFrame of pairs."""
    paths, pairs = _paths_or_pairs(corpus)
    valid_paths, valid_pairs = ([], None) if valid is None else _paths_or_pairs(valid)
    if isinstance(also, str | os.PathLike):
        also = [also]
    further = [_paths_or_pairs(item) for item in also]
    if any(further_pairs for _, further_pairs in further):
        raise InputError(
            Message("{--also} takes files. To train on several lists of pairs, add the lists together.")
        )
    locations = [further_paths for further_paths, _ in further]
    return PairSources(
        corpus=paths,
        also=locations,
        valid=valid_paths or None,
        pairs=pairs,
        valid_pairs=valid_pairs,
        **reading_options,
    )


def _paths_or_pairs(corpus: Any) -> tuple[list[str], Pairs | None]:
    """Tell the paths of a corpus from the pairs themselves."""
    if isinstance(corpus, str | os.PathLike):
        return [os.fspath(corpus)], None
    items = _list_items(corpus)
    if not items:
        raise InputError(Message("The list of pairs is empty."))
    if _are_paths(items):
        return [os.fspath(item) for item in items], None
    for number, item in enumerate(items, 1):
        if isinstance(item, str | Mapping) or not isinstance(item, Sized) or len(item) != 2:
            raise InputError(
                Message(
                    "Item {number} is not a pair of texts: {item}. Give pairs such as (source, target).",
                    number=number,
                    item=f"{item!r:.60}",
                )
            )
    return [], [(_cell_text(source), _cell_text(target)) for source, target in items]


def _list_items(corpus: Any) -> list[Any]:
    if hasattr(corpus, "columns"):  # a DataFrame
        return corpus.to_numpy().tolist()
    if isinstance(corpus, Mapping):
        return list(corpus.items())
    return list(corpus) if isinstance(corpus, Iterable) else [corpus]


def _are_paths(items: list[Any]) -> bool:
    """Tell whether a list holds paths.

    One or two strings are taken for paths. A longer list may be sentences given by mistake, so at least one of its
    strings must look like a file.
    """
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return False
    names = [os.fspath(item) for item in items[:MAX_CHECKED_NAMES]]
    return len(names) <= 2 or any(os.path.lexists(name) or FILE_NAME.fullmatch(name) for name in names)


def _cell_text(cell: object) -> str:
    """Return a value as text, or "" for the NaN or None that a DataFrame holds in an empty cell."""
    is_empty = not isinstance(cell, str) and str(cell) in ("None", "nan", "<NA>")
    return "" if is_empty else str(cell)


def read_dataset(sources: PairSources, say: Say) -> PairDataset:
    """Read every corpus, and hold out some pairs unless the sources have validation pairs."""
    # `given` holds any pairs from Python. A `further` corpus need not have the columns or the sheet of the main one.
    main = sources.read(sources.corpus, given=sources.pairs, further=False)
    _report_corpus(main, say)

    def read_further(location: Sequence[str], given: Pairs | None = None) -> Corpus:
        """Read another corpus in the first one's direction, whichever way round its columns are."""
        source = language_to_expect(sources.source, main.source_language)
        target = language_to_expect(sources.target, main.target_language)
        corpus = sources.read(location, source=source, target=target, given=given, further=True)
        _report_corpus(corpus, say)
        return corpus

    valid = None
    if sources.valid or sources.valid_pairs:
        valid = read_further(sources.valid or (), sources.valid_pairs)
    corpora = [main, *map(read_further, sources.also)]
    pairs = _merge_pairs(corpora, say)
    if valid:
        training = pairs
        validation = valid.pairs
        _report_overlap(training, validation, say)
    else:
        training, validation = _hold_out(pairs, say)

    notes = [note for corpus in corpora for note in corpus.notes]
    if valid:
        notes += valid.notes
    record = _make_record(sources, corpora, valid, len(training))
    return PairDataset(
        training, validation, main.source_language, main.target_language, record, sources, notes, corpora
    )


def _report_corpus(corpus: Corpus, say: Say) -> None:
    """Say how many pairs were read, with the first as an example, and what was skipped."""
    source, target = corpus.pairs[0]
    say(
        Message(
            "{name}: {count:,} pairs, such as {example}",
            name=corpus.name,
            count=len(corpus.pairs),
            example=f"{_shorten(source)}  →  {_shorten(target)}",
        )
    )
    if corpus.skipped:
        say(Message("Skipped: {counts}.", counts=corpus.describe_skipped()))
    for note in corpus.notes:
        say(note)


def _shorten(text: str) -> str:
    return text if len(text) <= EXAMPLE_CHARACTERS else text[:EXAMPLE_CHARACTERS] + "…"


def _merge_pairs(corpora: list[Corpus], say: Say) -> Pairs:
    """Return the pairs of all the corpora, in order. If there are several corpora, repeated pairs are dropped."""
    if len(corpora) == 1:
        return corpora[0].pairs
    pairs = list(dict.fromkeys(chain.from_iterable(corpus.pairs for corpus in corpora)))
    say(Message("Together: {count:,} different pairs.", count=len(pairs)))
    return pairs


def _report_overlap(training: Pairs, validation: Pairs, say: Say) -> None:
    leaked = count_overlap(training, validation)
    if leaked:
        say(
            Message(
                "{leaked:,} of the {count:,} validation pairs are in the training data too.",
                leaked=leaked,
                count=len(validation),
            )
        )


def _hold_out(pairs: Pairs, say: Say) -> tuple[Pairs, Pairs]:
    """Split the pairs into training and validation pairs."""
    count = 0
    if len(pairs) >= MIN_PAIRS_TO_HOLD_OUT:
        bounded_hundredth = min(max(len(pairs) // 100, MIN_VALIDATION_PAIRS), MAX_VALIDATION_PAIRS)
        count = min(bounded_hundredth, len(pairs) // 10)
    training, validation = split_pairs(pairs, count, seed=0)
    if not validation:
        say(Message("No pairs can be spared for validation, so the scores will be on the training pairs."))
        validation = training[:MAX_VALIDATION_PAIRS]
    return training, validation


def _make_record(
    sources: PairSources, corpora: list[Corpus], valid: Corpus | None, pair_count: int
) -> DataRecord:
    digests = "".join(corpus.digest() for corpus in corpora)
    return {
        "corpus": corpora[0].location,
        "also": [corpus.location for corpus in corpora[1:]],
        "valid": valid.location if valid else None,
        **sources.reading_options(),
        "reader": sources.reader,
        "pairs": pair_count,
        "sha256": hashlib.sha256(digests.encode()).hexdigest(),
        "valid_sha256": valid.digest() if valid else None,
    }


def read_recorded_pairs(description: dict[str, Any], data: Any) -> tuple[PairDataset, bool]:
    """Read a model's pairs again, from where they were, or from `data` if that is not None.

    The second result says whether they are the very pairs that the model was trained on.
    """
    record = description.get("training", {}).get("data")
    sources = PairSources.from_record(record) if record else PairSources(corpus=[])
    if data is not None:
        sources = _relocate(sources, make_pair_sources(data))
    elif record:
        _require_files(sources.corpus)
    else:
        raise InputError(records.DATA_NOT_AT_HAND)
    try:
        dataset = read_dataset(sources, records.say_nothing)
    except (InputError, OSError) as error:
        raise InputError(
            Message(
                "The model's corpus cannot be read. If it has moved, give it with {--data}. {cause}",
                cause=error.message if isinstance(error, InputError) else str(error),
            )
        ) from None
    is_same = bool(record) and dataset.record["sha256"] == record["sha256"]
    return dataset, is_same


def _relocate(recorded: PairSources, given: PairSources) -> PairSources:
    """Point the recorded sources at the given corpus.

    Validation files whose folder is gone are taken to have moved with it: given /new/train.tsv, the recorded
    /old/valid.tsv becomes /new/valid.tsv.
    """
    valid = recorded.valid
    if valid and not all(Path(path).parent.exists() for path in valid):
        valid = records.paths_beside(given.corpus[0], valid) if given.corpus else []
    return replace(recorded, corpus=given.corpus, pairs=given.pairs, valid=valid)


def _require_files(recorded_paths: Sequence[str]) -> None:
    """Raise an error if the recorded paths alone show that the corpus cannot be read again."""
    if not recorded_paths:
        raise InputError(Message("The model's pairs were given from Python. Give them again, with {--data}."))
    # A path such as /dev/stdin or /dev/fd/63 was a pipe. /dev/shm/ is a folder of ordinary files.
    if any(path.startswith("/dev/") and not path.startswith("/dev/shm/") for path in recorded_paths):
        raise InputError(
            Message("The model's pairs came through a pipe. Give them again in a file, with {--data}.")
        )
    # A run records absolute paths, or the name of a built-in corpus, which has no suffix. So a relative path with a
    # suffix is a file whose folder is not known.
    if any(Path(path).suffix and not Path(path).is_absolute() for path in recorded_paths):
        raise InputError(records.DATA_NOT_AT_HAND)


def require_recorded_pairs(dataset: PairDataset, record: DataRecord, folder: Path) -> PairDataset:
    """Return the pairs that the run in `folder` began with, or raise an error if the dataset has others.

    If the hashes differ and that run had an older version of the reader, the files are first read again in its way.
    """
    recorded = PairSources.from_record(record)
    changed_part = records.find_changed_part(dataset.record, record)  # "training" or "validation", if either
    if changed_part and dataset.sources and dataset.sources.reader != recorded.reader:
        dataset = read_dataset(replace(dataset.sources, reader=recorded.reader), records.say_nothing)
        changed_part = records.find_changed_part(dataset.record, record)
    if not changed_part:
        return dataset
    raise InputError(
        Message(
            "The {part} data has changed since the run in {folder} began, with {sources}. {other_cause}Give the same "
            "data to resume, or start a new run: {--init-from} keeps what was learned, and {--overwrite} does not.",
            part=PART_LABELS[changed_part],
            folder=folder,
            sources=_describe_sources(recorded),
            other_cause=explain_older_reader(record),
        )
    )


def explain_older_reader(record: DataRecord) -> Message:
    """Return a sentence which says that an older reader may be why the hashes differ, or nothing if it cannot be.

    The sentence ends in a space, as it goes in the middle of an error message.
    """
    if PairSources.from_record(record).reader >= READER_VERSION:
        return join([], SENTENCE_SPACE)  # an empty message
    return Message(
        "Or the files are the same, and give other pairs now: an older whygrad read them then, and misread some "
        "encodings, headers, plural forms, inline codes and unreviewed targets. "
    )


def _describe_sources(sources: PairSources) -> Message:
    arguments = join([*sources.corpus, *sources.options()], " ")
    if sources.valid:
        return arguments
    return Message("{arguments} and no {--valid}", arguments=arguments)
