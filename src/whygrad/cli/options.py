"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from whygrad.notices import speak

Corpus = Annotated[
    list[str],
    Argument(
        metavar="CORPUS",
        help="Files or a folder of sentence pairs, two line-aligned files, their prefix, or a corpus's name. "
        "For a language model, text files or their folder.",
    ),
]
Table = Annotated[
    str, Argument(metavar="DATA", help="A CSV or Excel file, or: and, or, xor, moons, circles, spiral.")
]
From = Annotated[str | None, Option("--from", metavar="LANGUAGE", help="The source language, such as zh.")]
To = Annotated[str | None, Option("--to", metavar="LANGUAGE", help="The target language, such as en.")]
Columns = Annotated[
    str | None, Option(metavar="2,1", help="The source and target columns, by number or by header.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The files' encoding. [default: detected]")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet. [default: the longest]")]
Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether the first row names the columns. [default: detected]"),
]
Decimal = Annotated[
    str | None, Option(metavar="point|comma", help="What stands before decimals. [default: detected]")
]
Model = Annotated[Path, Option("--model", "-m", metavar="DIR", help="The model's folder.")]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to save the model in.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the model that is already in the folder.")]
Seed = Annotated[int, Option(min=0, help="Decides the first weights, the data's order and dropout.")]
Threads = Annotated[int | None, Option(min=1, help="How many cores to use. [default: all]")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Write the report as one self-contained web page.")]
Lang = Annotated[
    str | None, Option(metavar="en|zh", callback=speak, help="English or Chinese. [default: the system's]")
]
Translator = Annotated[
    str | None,
    Option(
        "--model",
        "-m",
        metavar="MODEL",
        help="A folder, a hub name, or opus-mt for the published model of --from and --to. "
        "[default: the bundled Chinese ⇄ English; for other languages, opus-mt]",
    ),
]
Device = Annotated[
    str,
    Option(
        metavar="cpu|reference|cuda|torch-cpu",
        help="Where to compute. reference runs ops/ alone, with no kernel.",
    ),
]
HostDevice = Annotated[
    str, Option("--device", metavar="cpu|reference", help="reference runs ops/ alone, with no kernel.")
]
OpsFile = Annotated[
    Path | None,
    Option("--ops", metavar="FILE.py", help="Your own operations, to replace ours or to add to them."),
]
Resume = Annotated[bool, Option("--resume", help="Go on from the folder's checkpoint.")]
AnyModel = Annotated[
    str | None,
    Option(
        "--model",
        "-m",
        metavar="MODEL",
        help="A folder, a hub name, or opus-mt with --from and --to. [default: the bundled Chinese ⇄ English]",
    ),
]
Beam = Annotated[int | None, Option(min=1, help="How many candidates to follow; 1 is greedy. [default: 5]")]
LengthPenalty = Annotated[
    float | None,
    Option(min=0, max=10, help="Rank by log-probability / length to this power. [default: the model's]"),
]
Memory = Annotated[
    str | None, Option(metavar="CORPUS", help="Approved translations, which are reused as they are.")
]
Glossary = Annotated[str | None, Option(metavar="FILE", help="Terms, each with the translation to use.")]
Protect = Annotated[
    bool, Option(help="Carry numbers, placeholders, addresses and the like past the model, unchanged.")
]
Int8 = Annotated[
    bool, Option("--int8", help="Round the dense layers to 8 bits: faster, and nearly the same.")
]
