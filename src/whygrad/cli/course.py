"""`whygrad course` writes whygrad's lessons into a folder, as Jupyter notebooks, and says how to open them."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from whygrad.cli import options
from whygrad.cli.output import print_json, quoted
from whygrad.flag_spec import FlagSpec, PositionalSpec
from whygrad.messages import Message
from whygrad.notices import current_language, say


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    folder: Annotated[
        Path,
        PositionalSpec(
            Message("Where to put it. No file that is there is changed."),
            metavar="DIR",
        ),
    ]
    answers: Annotated[
        bool,
        FlagSpec(Message("Fold each exercise's answer away under it.")),
    ] = True
    json: options.Json = False


def run(arguments: Arguments) -> None:
    from whygrad.course.notebooks import START, write_course

    folder = arguments.folder.expanduser()
    written, kept = write_course(folder, current_language(), answers=arguments.answers)
    if arguments.json:
        print_json({"folder": str(folder), "written": written, "kept": kept})
    say(Message("Files written in {folder}: {count}.", folder=folder, count=len(written)))
    if kept:
        say(
            Message(
                "Already there, and left as they are: {count}. For a fresh copy of one, rename it and run this again.",
                count=len(kept),
            )
        )
    _say_how_to_begin(folder / START)


def _say_how_to_begin(first_notebook: Path) -> None:
    commands = [f"  python -m jupyterlab {quoted(first_notebook)}"]
    if not find_spec("jupyterlab"):
        commands.insert(0, "  python -m pip install jupyterlab")
    say(Message("To begin:\n{commands}", commands="\n".join(commands)))
