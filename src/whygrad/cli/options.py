"""This module declares the flags and positional arguments that several subcommands share.

Each is a type annotation for a field of a subcommand's `Arguments`. The flag is named after that field, unless
`names` is given. In a help text, `{--from}` refers to another flag, and a *hub name* is a model's name on the Hugging
Face Hub. An *operation* is a function such as softmax with its backward pass. The operations in ops/ are plain NumPy,
and a *kernel* is a faster version of one.
"""

from pathlib import Path
from typing import Annotated

from whygrad.flag_spec import FlagSpec, PositionalSpec
from whygrad.messages import Message

# The data.
Corpus = Annotated[
    list[str],
    PositionalSpec(
        Message(
            "Files or a folder of sentence pairs, two line-aligned files, their prefix, or a corpus's name. "
            "For a language model, text files or their folder."
        ),
        metavar="CORPUS",
    ),
]
Table = Annotated[
    str,
    PositionalSpec(
        Message("A CSV or Excel file, or: and, or, xor, moons, circles, spiral."),
        metavar="DATA",
    ),
]
From = Annotated[
    str | None,
    FlagSpec(
        Message("The source language, such as zh."),
        metavar="LANGUAGE",
        names=("--from",),
    ),
]
To = Annotated[
    str | None,
    FlagSpec(
        Message("The target language, such as en."),
        metavar="LANGUAGE",
        names=("--to",),
    ),
]
Columns = Annotated[
    str | None,
    FlagSpec(
        Message("The source and target columns, by number or by header."),
        metavar="2,1",
    ),
]
Encoding = Annotated[
    str | None,
    FlagSpec(Message("The files' encoding. [default: detected]"), metavar="NAME"),
]
Sheet = Annotated[
    str | None,
    FlagSpec(
        Message("The workbook's sheet. [default: the longest]"),
        metavar="NAME",
    ),
]
MovedData = Annotated[
    list[str] | None,
    FlagSpec(
        Message("The training data, if it has moved."),
        metavar="FILE",
    ),
]

# The model.
AnyModel = Annotated[
    str | None,
    FlagSpec(
        Message(
            "A folder, a hub name, or opus-mt with {--from} and {--to}. [default: the bundled Chinese ⇄ English]"
        ),
        metavar="MODEL",
        names=("--model", "-m"),
    ),
]
Translator = Annotated[
    str | None,
    FlagSpec(
        Message(
            "A folder, a hub name, or opus-mt for the published model of {--from} and {--to}. "
            "[default: the bundled Chinese ⇄ English; for other languages, opus-mt]"
        ),
        metavar="MODEL",
        names=("--model", "-m"),
    ),
]
OpsFile = Annotated[
    Path | None,
    FlagSpec(
        Message("Your own operations, to replace ours or to add to them."),
        metavar="FILE.py",
    ),
]

# Where to compute.
Device = Annotated[
    str,
    FlagSpec(
        Message("Where to compute. reference runs ops/ alone, with no kernel."),
        metavar="cpu|reference|cuda|torch-cpu",
    ),
]
# This is for the commands that run only on the CPU.
HostDevice = Annotated[
    str,
    FlagSpec(
        Message("reference runs ops/ alone, with no kernel."),
        metavar="cpu|reference",
    ),
]
Threads = Annotated[
    int | None,
    FlagSpec(Message("How many cores to use. [default: all]"), min=1),
]
Int8 = Annotated[
    bool,
    FlagSpec(
        Message("Round the dense layers to 8 bits: faster, and nearly the same."),
        names=("--int8",),
    ),
]

# How to translate.
Beam = Annotated[
    int | None,
    FlagSpec(
        Message("How many candidates to follow; 1 is greedy. [default: 5]"),
        min=1,
    ),
]
LengthPenalty = Annotated[
    float | None,
    FlagSpec(
        Message("Rank by log-probability / length to this power. [default: the model's]"),
        min=0,
        max=10,
    ),
]
Memory = Annotated[
    str | None,
    FlagSpec(
        Message("Approved translations, which are reused as they are."),
        metavar="CORPUS",
    ),
]
Glossary = Annotated[
    str | None,
    FlagSpec(
        Message("Terms, each with the translation to use."),
        metavar="FILE",
    ),
]
Protect = Annotated[
    bool,
    FlagSpec(Message("Carry numbers, placeholders, addresses and the like past the model, unchanged.")),
]

# The results.
Output = Annotated[
    Path,
    FlagSpec(
        Message("The folder to save the model in."),
        metavar="DIR",
        names=("--output", "-o"),
    ),
]
Overwrite = Annotated[
    bool,
    FlagSpec(
        Message("Replace the model that is already in the folder."),
        names=("--overwrite",),
    ),
]
Resume = Annotated[
    bool,
    FlagSpec(Message("Go on from the folder's checkpoint."), names=("--resume",)),
]
Json = Annotated[
    bool,
    FlagSpec(Message("Print the result as one JSON object."), names=("--json",)),
]
Html = Annotated[
    Path | None,
    FlagSpec(
        Message("Write the report as one self-contained web page."),
        metavar="FILE",
    ),
]


def one_or_several(paths: list[str] | None) -> str | list[str] | None:
    """Return the values of a repeatable flag as the library's functions take them: one path alone, or a list."""
    if not paths:
        return None
    return paths[0] if len(paths) == 1 else paths
