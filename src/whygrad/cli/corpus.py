"""`whygrad corpus`: what training would see."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from whygrad.cli import options
from whygrad.cli.output import print_json
from whygrad.errors import plain
from whygrad.notices import say

LINES_SHOWN, FILES_SHOWN = 10, 5


def command(
    corpus: options.Corpus,
    source: options.From = None,
    target: options.To = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    write: Annotated[Path | None, Option(metavar="FILE.tsv", help="Save the clean pairs.")] = None,
    json: options.Json = False,
) -> None:
    """Show what training would see in a corpus, and what it would skip."""
    from whygrad.data.corpora.corpus import read_corpus
    from whygrad.data.corpora.summary import summarise, write_pairs

    found = read_corpus(corpus, source=source, target=target, columns=columns, encoding=encoding, sheet=sheet)
    for note in found.notes:
        say(note)
    if write:
        write_pairs(found, write)
        say(f"Wrote {len(found.pairs):,} pairs to {write}.")
    summary = summarise(found)
    if json:
        print_json(summary)
    else:
        print(plain("\n".join(_report(summary))))


def _report(summary: dict[str, Any]) -> list[str]:
    files = len(summary.get("files", ()))
    report = [
        f"Pairs      {summary['pairs']:,}" + (f", from {files:,} files" if files > 1 else ""),
        f"Languages  {summary['source_language'] or 'unknown'} → {summary['target_language'] or 'unknown'}",
        f"Encoding   {summary['encoding'] or 'not a text file'}",
    ]
    for side, lengths in summary["lengths"].items():
        report.append(f"{side.title():11}" + "{min} to {max} characters, median {median}".format(**lengths))
    report.append(f"Skipped    {sum(summary['skipped'].values()):,}")
    for reason, lines in summary["skipped_lines"].items():
        if not files:
            report.append(f"  {reason}: {len(lines):,} ({_lines(lines)})")
            continue
        by_file: dict[str, list[int]] = {}
        for file, line in zip(summary["skipped_files"][reason], lines, strict=True):
            by_file.setdefault(file, []).append(line)
        report.append(f"  {reason}: {len(lines):,}")
        report += [f"    {file}, {_lines(by_file[file])}" for file in list(by_file)[:FILES_SHOWN]]
        report += ["    …"] * (len(by_file) > FILES_SHOWN)
    report.append("Sample")
    for pair in summary["sample"]:
        place = f"{pair['file']}:{pair['line']}" if files else pair["line"]
        report.append(f"  {place}: {pair['source']}  →  {pair['target']}")
    return report


def _lines(lines: list[int]) -> str:
    shown = ", ".join(map(str, lines[:LINES_SHOWN])) + ", …" * (len(lines) > LINES_SHOWN)
    return f"line{'s' * (len(lines) > 1)} {shown}"
