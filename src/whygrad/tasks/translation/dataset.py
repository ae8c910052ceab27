"""The pairs that a run trains on, and those that it is judged by."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from whygrad.data.corpora.columns import direction
from whygrad.data.corpora.corpus import Corpus, read_corpus
from whygrad.data.corpora.split import overlap, split_pairs
from whygrad.errors import InputError
from whygrad.tasks.translation.storage import TranslatorConfig

Pairs = list[tuple[str, str]]
FEW_PAIRS = 5000
# Recorded with a run. The first reader turned no-break spaces into plain ones, and misread some catalogues.
FIRST_READER, READER = 1, 2
HOW = ("source", "target", "columns", "encoding", "sheet", "reader")


@dataclass(frozen=True)
class Sources:
    """Where the pairs are, as `train` is told."""

    corpus: Sequence[str]
    also: Sequence[Sequence[str]] = ()
    valid: Sequence[str] | None = None
    source: str | None = None
    target: str | None = None
    columns: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    pairs: Pairs | None = None  # given from Python, in the place of `corpus`
    valid_pairs: Pairs | None = None  # and of `valid`
    reader: int = READER

    @classmethod
    def recorded(cls, record: dict[str, Any]) -> "Sources":
        record = {"sheet": None, "reader": FIRST_READER} | record
        return cls(**{name: record[name] for name in ("corpus", "also", "valid", *HOW)})

    def read(self, location: Sequence[str], **how: Any) -> Corpus:
        named = {name: getattr(self, name) for name in HOW if name != "reader"}
        return read_corpus(location, **named | how, plain_spaces=self.reader == FIRST_READER)

    def flags(self) -> list[str]:
        """The words of a command that names these pairs."""
        named = [("--from", self.source), ("--to", self.target), ("--columns", self.columns)]
        named += [("--encoding", self.encoding), ("--sheet", self.sheet)]
        named += [("--valid", path) for path in self.valid or ()]
        named += [("--also", path) for location in self.also for path in location]
        return [*self.corpus, *(word for flag, value in named if value for word in (flag, value))]


@dataclass
class Dataset:
    training: Pairs
    validation: Pairs
    source_language: str | None
    target_language: str | None
    record: dict[str, Any]  # what a model folder keeps about its data: where it was, and its hash
    sources: Sources | None = None
    notes: list[str] = field(default_factory=list)  # on how the files were read
    corpora: Sequence[Corpus] = ()  # that the training pairs are from

    @property
    def is_validated(self) -> bool:
        """False if no pairs could be spared, so that the scores are on the training pairs."""
        return self.validation[0] is not self.training[0]

    def turned(self) -> "Dataset":
        training = [(target, source) for source, target in self.training]
        validation = [pair[::-1] for pair in self.validation] if self.is_validated else training[:1000]
        languages = {"source_language": self.target_language, "target_language": self.source_language}
        return replace(self, training=training, validation=validation, **languages)  # type: ignore[arg-type]

    def towards(self, usage: TranslatorConfig) -> "Dataset":
        """Turned, if that is the direction of a model that has both."""
        ours, theirs = (
            (self.source_language, self.target_language),
            (usage.source_language, usage.target_language),
        )
        return self.turned() if usage.reverse and ours != theirs and ours == theirs[::-1] else self

    def described(self, pair: tuple[str, str]) -> dict[str, Any]:
        corpus, place = self._places.get(pair) or self._places[pair[::-1]]
        file = corpus.files[place] if corpus.files else corpus.name
        return {"file": file, "line": corpus.lines[place], "source": pair[0], "target": pair[1]}

    @cached_property
    def _places(self) -> dict[tuple[str, str], tuple[Corpus, int]]:
        return {c.pairs[n]: (c, n) for c in reversed(self.corpora) for n in reversed(range(len(c.pairs)))}


def sources_of(corpus: Any, valid: Any = None, also: Any = (), **how: Any) -> Sources:
    """From what a Python program gives: one path or several, pairs, or a DataFrame of pairs."""
    (paths, pairs), (valid_paths, valid_pairs) = (
        _located(corpus),
        _located(valid) if valid is not None else ([], None),
    )
    others = [_located(one) for one in ([also] if isinstance(also, str | os.PathLike) else also)]
    if any(given for _, given in others):
        raise InputError("--also takes files. To train on several lists of pairs, add the lists together.")
    return Sources(
        paths, [one for one, _ in others], valid_paths or None, **how, pairs=pairs, valid_pairs=valid_pairs
    )


def _located(corpus: Any) -> tuple[list[str], Pairs | None]:
    if isinstance(corpus, str | os.PathLike):
        return [os.fspath(corpus)], None
    if hasattr(corpus, "columns"):
        corpus = corpus.to_numpy().tolist()
    items: list[Any] = (
        list(corpus.items() if isinstance(corpus, Mapping) else corpus)
        if isinstance(corpus, Iterable)
        else [corpus]
    )
    are_names = bool(items) and all(isinstance(item, str | os.PathLike) for item in items)
    if are_names and (len(items) <= 2 or any(map(os.path.lexists, items[:9]))):
        return list(map(os.fspath, items)), None
    for number, item in enumerate(items, 1):
        if isinstance(item, str | Mapping) or not isinstance(item, Sized) or len(item) != 2:
            raise InputError(
                f"Item {number} is not a pair of texts: {item!r:.60}. Give pairs such as (source, target)."
            )
    if not items:
        raise InputError("The list of pairs is empty.")
    return [], [(_text(source), _text(target)) for source, target in items]


def _text(cell: Any) -> str:
    """A DataFrame holds NaN or None for an empty cell."""
    return "" if not isinstance(cell, str) and str(cell) in ("None", "nan", "<NA>") else str(cell)


def read_dataset(sources: Sources, say: Callable[[str], None]) -> Dataset:
    def read(
        location: Sequence[str], given: Pairs | None, source: str | None, target: str | None, further: bool
    ) -> Corpus:
        corpus = sources.read(location, source=source, target=target, further=further, given=given)
        skipped = ", ".join(f"{len(lines):,} {reason}" for reason, lines in corpus.skipped.items())
        example = "  →  ".join(text[:40] + "…" * (len(text) > 40) for text in corpus.pairs[0])
        say(f"{corpus.name}: {len(corpus.pairs):,} pairs, such as {example}")
        for note in [f"Skipped: {skipped}."] * bool(skipped) + corpus.notes:
            say(note)
        return corpus

    main = read(sources.corpus, sources.pairs, sources.source, sources.target, further=False)
    # Further corpora are read in the first one's direction, whichever way round their columns are.
    languages = main.source_language, main.target_language
    source, target = direction(sources.source, languages[0]), direction(sources.target, languages[1])
    valid = (
        read(sources.valid or (), sources.valid_pairs, source, target, True)
        if sources.valid or sources.valid_pairs
        else None
    )
    others = [read(location, None, source, target, further=True) for location in sources.also]
    pairs = main.pairs
    if others:
        pairs = list(dict.fromkeys(pair for corpus in (main, *others) for pair in corpus.pairs))
        say(f"Together: {len(pairs):,} different pairs.")

    if valid:
        training, validation = pairs, valid.pairs
        if leaked := overlap(training, validation):
            say(f"{leaked:,} of the {len(validation):,} validation pairs are in the training data too.")
    else:
        count = 0 if len(pairs) < 50 else max(min(len(pairs) // 10, 200), min(len(pairs) // 100, 1000))
        training, validation = split_pairs(pairs, count, seed=0)
        if not validation:
            say("No pairs can be spared for validation, so the scores will be on the training pairs.")
            validation = training[:1000]
    digests = "".join(corpus.digest() for corpus in (main, *others))
    record = {
        "corpus": main.location,
        "also": [corpus.location for corpus in others],
        "valid": valid and valid.location,
        **{name: getattr(sources, name) for name in HOW},
        "pairs": len(training),
        "sha256": hashlib.sha256(digests.encode()).hexdigest(),
        "valid_sha256": valid and valid.digest(),
    }
    notes = [note for corpus in (main, *others, valid) if corpus for note in corpus.notes]
    return Dataset(training, validation, *languages, record, sources, notes, [main, *others])


def recorded_dataset(description: dict[str, Any], data: Any) -> tuple[Dataset, bool]:
    """A model's pairs, from where they were or from `data`; and whether they are those that it was trained on."""
    record = description.get("training", {}).get("data")
    sources = Sources.recorded(record) if record else Sources([])
    if data is not None:
        given = sources_of(data)
        sources = replace(sources, corpus=given.corpus, pairs=given.pairs)
        if not all(Path(path).parent.exists() for path in sources.valid or ()):
            beside = Path(given.corpus[0] if given.corpus else ".").with_name
            sources = replace(
                sources, valid=[str(beside(Path(p).name)) for p in sources.valid or () if given.corpus]
            )
    elif record and not sources.corpus:
        raise InputError(
            "The model's pairs were given from Python. Give them again, with --data.",
            "模型的句对是从 Python 传入的。请用 --data 再给一次。",
        )
    elif any(path.startswith("/dev/") and not path.startswith("/dev/shm/") for path in sources.corpus):
        raise InputError(
            "The model's pairs came through a pipe. Give them again in a file, with --data.",
            "模型的句对来自管道。请存成文件，再用 --data 给出。",
        )
    elif not record or not all(Path(path).is_absolute() or not Path(path).suffix for path in sources.corpus):
        raise InputError("This model's training data is not at hand. If you have it, give it with --data.")
    try:
        dataset = read_dataset(sources, lambda message: None)
    except (InputError, OSError) as error:
        raise InputError(
            f"The model's corpus cannot be read. If it has moved, give it with --data. {error}",
            "读不到模型的句对。如果它挪了地方，请用 --data 给出。",
        ) from None
    return dataset, bool(record) and dataset.record["sha256"] == record["sha256"]


def as_recorded(dataset: Dataset, record: dict[str, Any], where: str) -> Dataset:
    """The pairs that the recorded run began with, read again as that run read them if need be."""
    keys = {"sha256": "training", "valid_sha256": "validation"}
    reader = Sources.recorded(record).reader
    if (
        dataset.sources
        and reader != dataset.sources.reader
        and any(dataset.record[k] != record[k] for k in keys)
    ):
        dataset = read_dataset(replace(dataset.sources, reader=reader), lambda message: None)
    for key, what in keys.items():
        if dataset.record[key] != record[key]:
            raise InputError(
                f"The {what} data has changed since the run in {where} began, with {_as_typed(record)}. "
                f"{or_read_otherwise(record)}Give the same data to resume, or start a new run: "
                "--init-from keeps what was learned, and --overwrite does not."
            )
    return dataset


def or_read_otherwise(record: dict[str, Any]) -> str:
    """The other thing that it can mean when a run's pairs do not match their hash."""
    return (
        "Or the files are the same, and give other pairs now: an older whygrad read them then, and misread some "
        "encodings, headers, plural forms, inline codes and unreviewed targets. "
    ) * (Sources.recorded(record).reader < READER)


def _as_typed(record: dict[str, Any]) -> str:
    return " ".join(Sources.recorded(record).flags()) + " and no --valid" * (not record["valid"])
