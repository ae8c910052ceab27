"""The pairs that a run trains on, and those that it is judged by."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from whygrad.data.corpus import Corpus, read_corpus
from whygrad.data.split import overlap, split_pairs
from whygrad.errors import InputError

Pairs = list[tuple[str, str]]
FEW_PAIRS = 5000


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


@dataclass
class Material:
    training: Pairs
    validation: Pairs
    source_language: str | None
    target_language: str | None
    record: dict[str, Any]  # what a model folder keeps about its data: where it was, and its hash


def read_material(sources: Sources, say: Callable[[str], None]) -> Material:
    def read(location: Sequence[str], source: str | None, target: str | None, columns: str | None) -> Corpus:
        corpus = read_corpus(
            location, source=source, target=target, columns=columns, encoding=sources.encoding
        )
        skipped = ", ".join(f"{len(lines):,} {reason}" for reason, lines in corpus.skipped.items())
        say(f"{corpus.name}: {len(corpus.pairs):,} pairs." + (f" Skipped: {skipped}." if skipped else ""))
        for note in corpus.notes:
            say(note)
        return corpus

    main = read(sources.corpus, sources.source, sources.target, sources.columns)
    # Further corpora are read in the first one's direction, whichever way round their columns are.
    languages = main.source_language, main.target_language
    others = [read(location, *languages, sources.columns) for location in sources.also]
    pairs = list(dict.fromkeys(pair for c in (main, *others) for pair in c.pairs)) if others else main.pairs
    valid = read(sources.valid, *languages, sources.columns) if sources.valid else None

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
        **{name: getattr(sources, name) for name in ("source", "target", "columns", "encoding")},
        "pairs": len(training),
        "sha256": hashlib.sha256(digests.encode()).hexdigest(),
        "valid_sha256": valid and valid.digest(),
    }
    return Material(training, validation, *languages, record)


def check_same(material: Material, record: dict[str, Any], where: str) -> None:
    for key, what in (("sha256", "training"), ("valid_sha256", "validation")):
        if material.record[key] != record[key]:
            was = record["corpus" if key == "sha256" else "valid"] or ["a part of the training data"]
            raise InputError(
                f"The {what} data has changed since the run in {where} began, with {' and '.join(was)}. "
                "Give the same data to resume, or start a new run with --init-from or --overwrite."
            )
