"""A corpus in figures, and its clean pairs as a file."""

from collections import Counter
from pathlib import Path
from statistics import median_low
from typing import Any

from whygrad.data.corpora.corpus import Corpus
from whygrad.errors import InputError
from whygrad.files.writing import check_writable, replacing

SAMPLE_PAIRS = 5


def summarise(corpus: Corpus) -> dict[str, Any]:
    count = len(corpus.pairs)
    places = sorted({count * i // SAMPLE_PAIRS for i in range(SAMPLE_PAIRS)})
    files = (
        {"files": dict(Counter(corpus.files)), "skipped_files": corpus.skipped_files} if corpus.files else {}
    )
    return {
        **files,
        "pairs": count,
        "source_language": corpus.source_language,
        "target_language": corpus.target_language,
        "encoding": corpus.encoding,
        "lengths": {"source": _lengths(corpus, 0), "target": _lengths(corpus, 1)},
        "skipped": {reason: len(lines) for reason, lines in corpus.skipped.items()},
        "skipped_lines": corpus.skipped,
        "sample": [
            {"line": corpus.lines[i], "source": corpus.pairs[i][0], "target": corpus.pairs[i][1]}
            | ({"file": corpus.files[i]} if corpus.files else {})
            for i in places
        ],
    }


def write_pairs(corpus: Corpus, path: Path) -> None:
    """Source, tab, target, in UTF-8 with no header and no quoting. A tab or CR in a text becomes a space."""
    check_writable(path, corpus.paths)
    if path.suffix.lower() not in (".tsv", ".txt", ""):
        raise InputError(f"The pairs are written as tab-separated text, so name the file {path.stem}.tsv.")
    with replacing(path) as stream:
        for pair in corpus.pairs:
            stream.write(
                "\t".join(text.replace("\t", " ").replace("\r", " ") for text in pair).encode() + b"\n"
            )


def _lengths(corpus: Corpus, side: int) -> dict[str, int]:
    lengths = [len(pair[side]) for pair in corpus.pairs]
    return {"min": min(lengths), "median": median_low(lengths), "max": max(lengths)}
