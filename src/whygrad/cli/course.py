"""`whygrad course`: write the course into a folder."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from whygrad.cli import options
from whygrad.cli.output import print_json, quoted
from whygrad.notices import say


def command(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="Where to put it. No file that is there is changed.")
    ],
    lang: options.Lang = None,
    answers: Annotated[bool, Option(help="Fold each exercise's answer away under it.")] = True,
    json: options.Json = False,
) -> None:
    """Write the course as Jupyter notebooks, with their data and my_ops.py, the operations that you will write."""
    from whygrad.core.language import Text, choose_language
    from whygrad.course.notebooks import START, write_course

    language, folder = choose_language(lang), folder.expanduser()
    written, kept = write_course(folder, language, answers)
    if json:
        print_json({"folder": str(folder), "written": written, "kept": kept})
    say(
        Text(f"Files written in {folder}: {len(written)}.", f"已在 {folder} 写入 {len(written)} 个文件。").to(
            language
        )
    )
    if kept:
        said = Text(
            f"Already there, and left as they are: {len(kept)}. For a fresh copy of one, rename it and run this again.",
            f"有 {len(kept)} 个文件已经存在，保持原样。想重新得到其中某一个，先把它改名，再运行一次这条命令。",
        )
        say(said.to(language))
    say(Text("To begin:", "开始学习：").to(language))
    if not find_spec("jupyterlab"):
        say("  python -m pip install jupyterlab")
    say(f"  python -m jupyterlab {quoted(folder / START)}")
