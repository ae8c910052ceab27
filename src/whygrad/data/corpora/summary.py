"""This module gives the two outputs of `whygrad corpus`: a corpus in figures, and its clean pairs as a file."""

from collections import Counter
from pathlib import Path
from statistics import median_low
from typing import Any

from whygrad.data.corpora.corpus import Corpus
from whygrad.errors import InputError
from whygrad.files.writing import check_writable, replacing
from whygrad.messages import Message

SAMPLE_PAIRS = 5


def summarise(corpus: Corpus) -> dict[str, Any]:
    """Return the object that `--json` prints. It has "files" and "skipped_files" only if there are several files."""
    summary: dict[str, Any] = {}
    if corpus.files:
        summary["files"] = dict(Counter(corpus.files))
        summary["skipped_files"] = corpus.skipped_files
    return summary | {
        "pairs": len(corpus.pairs),
        "source_language": corpus.source_language,
        "target_language": corpus.target_language,
        "encoding": corpus.encoding,
        "lengths": {
            "source": _summarise_lengths([len(source) for source, _ in corpus.pairs]),
            "target": _summarise_lengths([len(target) for _, target in corpus.pairs]),
        },
        "skipped": {reason: len(lines) for reason, lines in corpus.skipped.items()},
        "skipped_lines": corpus.skipped,
        "sample": _sample_pairs(corpus),
    }


def _summarise_lengths(lengths: list[int]) -> dict[str, int]:
    return {"min": min(lengths), "median": median_low(lengths), "max": max(lengths)}


def _sample_pairs(corpus: Corpus) -> list[dict[str, str | int]]:
    """Return a few pairs, evenly spaced through the corpus, each with where it came from."""
    positions = sorted({len(corpus.pairs) * step // SAMPLE_PAIRS for step in range(SAMPLE_PAIRS)})
    sample = []
    for position in positions:
        source, target = corpus.pairs[position]
        entry: dict[str, str | int] = {"line": corpus.lines[position], "source": source, "target": target}
        if corpus.files:
            entry["file"] = corpus.files[position]
        sample.append(entry)
    return sample


def write_pairs(corpus: Corpus, path: Path) -> None:
    """Write the pairs as TSV in UTF-8, with no header and no quoting. A tab or a CR in a text becomes a space."""
    check_writable(path, corpus.paths)
    if path.suffix.lower() not in (".tsv", ".txt", ""):
        raise InputError(
            Message(
                "The pairs are written as tab-separated text, so name the file {stem}.tsv.", stem=path.stem
            )
        )
    with replacing(path) as stream:
        for pair in corpus.pairs:
            cells = [text.replace("\t", " ").replace("\r", " ") for text in pair]
            stream.write("\t".join(cells).encode() + b"\n")
