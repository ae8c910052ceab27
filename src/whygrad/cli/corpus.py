"""`whygrad corpus` reads a parallel corpus as training would, and reports what it found and what it skipped.

The helpers below turn the *summary*, which is the dict of figures that --json prints, into a report for people. The
summary has the key "files" only for a corpus of several files.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from whygrad.cli import options
from whygrad.cli.output import print_json, print_message
from whygrad.flag_spec import FlagSpec
from whygrad.messages import CLAUSE_COMMA, Message, in_context, join, plural
from whygrad.notices import say

MAX_LINES_SHOWN = 10
MAX_FILES_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    corpus: options.Corpus
    source: options.From = None
    target: options.To = None
    columns: options.Columns = None
    encoding: options.Encoding = None
    sheet: options.Sheet = None
    write: Annotated[
        Path | None,
        FlagSpec(Message("Save the clean pairs."), metavar="FILE.tsv"),
    ] = None
    json: options.Json = False


def run(arguments: Arguments) -> None:
    from whygrad.data.corpora.corpus import read_corpus
    from whygrad.data.corpora.summary import summarise, write_pairs

    corpus = read_corpus(
        arguments.corpus,
        source=arguments.source,
        target=arguments.target,
        columns=arguments.columns,
        encoding=arguments.encoding,
        sheet=arguments.sheet,
    )
    for note in corpus.notes:  # what was guessed or left out in reading it
        say(note)
    if arguments.write:
        write_pairs(corpus, arguments.write)
        say(Message("Wrote {count:,} pairs to {path}.", count=len(corpus.pairs), path=arguments.write))
    summary = summarise(corpus)
    if arguments.json:
        print_json(summary)
    else:
        lines = [*_overview(summary), *_skipped_pairs(summary), *_sample(summary)]
        print_message(join(lines, "\n"))


def _overview(summary: dict[str, Any]) -> list[Message]:
    """Return the report's lines on the corpus's size, languages, encoding and lengths."""
    pairs = summary["pairs"]
    files = len(summary.get("files", ()))
    if files > 1:
        size = Message("Pairs      {pairs:,}, from {files:,} files", pairs=pairs, files=files)
    else:
        size = Message("Pairs      {pairs:,}", pairs=pairs)
    unknown = in_context("language", "unknown")
    languages = Message(
        "Languages  {source} → {target}",
        source=summary["source_language"] or unknown,
        target=summary["target_language"] or unknown,
    )
    encoding = summary["encoding"] or Message("not a text file")
    return [
        size,
        languages,
        Message("Encoding   {encoding}", encoding=encoding),
        Message("Source     {lengths}", lengths=_describe_lengths(summary["lengths"]["source"])),
        Message("Target     {lengths}", lengths=_describe_lengths(summary["lengths"]["target"])),
    ]


def _describe_lengths(lengths: dict[str, int]) -> Message:
    return Message(
        "{least} to {most} characters, median {median}",
        least=lengths["min"],
        most=lengths["max"],
        median=lengths["median"],
    )


def _skipped_pairs(summary: dict[str, Any]) -> list[str]:
    """Return the report's lines on each reason for skipping pairs, with where those pairs are."""
    report: list[str] = [Message("Skipped    {count:,}", count=sum(summary["skipped"].values()))]
    for reason, line_numbers in summary["skipped_lines"].items():
        heading = Message("  {reason}: {count:,}", reason=reason, count=len(line_numbers))
        if summary.get("files"):
            report.append(heading)
            report += _places_by_file(summary["skipped_files"][reason], line_numbers)
        else:
            report.append(
                Message("{heading} ({lines})", heading=heading, lines=_describe_line_numbers(line_numbers))
            )
    return report


def _places_by_file(files: list[str], line_numbers: list[int]) -> list[str]:
    """Say where the skipped pairs of the first few files are. Both arguments have an item for each skipped pair."""
    lines_by_file: dict[str, list[int]] = {}
    for file, line in zip(files, line_numbers, strict=True):
        lines_by_file.setdefault(file, []).append(line)
    report: list[str] = []
    for file in list(lines_by_file)[:MAX_FILES_SHOWN]:
        report.append(join([f"    {file}", _describe_line_numbers(lines_by_file[file])], CLAUSE_COMMA))
    if len(lines_by_file) > MAX_FILES_SHOWN:
        report.append("    …")
    return report


def _describe_line_numbers(lines: list[int]) -> Message:
    shown = [str(line) for line in lines[:MAX_LINES_SHOWN]]
    if len(lines) > MAX_LINES_SHOWN:
        shown.append("…")
    return plural("line {numbers}", "lines {numbers}", count=len(lines), numbers=", ".join(shown))


def _sample(summary: dict[str, Any]) -> list[str]:
    """Return the report's lines that show a few of the pairs."""
    report: list[str] = [in_context("corpus report", "Sample")]
    for pair in summary["sample"]:
        place = f"{pair['file']}:{pair['line']}" if summary.get("files") else pair["line"]
        report.append(f"  {place}: {pair['source']}  →  {pair['target']}")
    return report
