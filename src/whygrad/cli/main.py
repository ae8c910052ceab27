"""The `whygrad` command: finds the subcommands, and turns a user's mistake into one message."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from whygrad.errors import InputError, Note
from whygrad.notices import say, speak

# Each is a module here with a function `command`.
COMMANDS: list[str] = [
    "demo",
    "course",
    "check",
    "fit",
    "predict",
    "explain",
    "why",
    "doctor",
    "train",
    "translate",
    "generate",
    "evaluate",
    "score",
    "export",
    "corpus",
    "serve",
]


def command_line(names: Sequence[str] = COMMANDS) -> Any:
    import typer

    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
    for name in names:
        module = import_module(f"whygrad.cli.{name}")
        app.command(name, context_settings=getattr(module, "CONTEXT", None))(module.command)

    @app.callback()
    def whygrad() -> None:
        """From one neuron to a translator and GPT, with every derivative written by hand."""

    return typer.main.get_command(app)


def _run(words: list[str]) -> None:
    name, *rest = words or [""]
    if name == "translate" and rest and not any(word.startswith("-") for word in rest):
        from whygrad.cli.translating import translate

        speak(None)
        translate(rest)
        sys.exit(0)
    command_line([name] if name in COMMANDS else COMMANDS)(prog_name="whygrad")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
    atexit.register(gc.freeze)  # Or else Python spends a third of a second on tidying up after Numba.
    speak("en")
    try:
        _run(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
    except InputError as error:
        say(Note(f"Error: {error.for_command}", f"错误：{error.zh}"))
        sys.exit(2)
    except OSError as error:
        say(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(2)
    except Exception as error:
        from whygrad.backends.user_ops import blame

        if not (mistake := blame(error)):
            raise
        say(Note(f"Error: {mistake}", f"错误：{mistake.zh}"))
        sys.exit(2)
