"""whygrad export"""

from pathlib import Path
from typing import Annotated

from typer import Option

from whygrad.cli import options
from whygrad.errors import InputError
from whygrad.notices import say


def command(
    output: options.Output,
    model: options.Translator = None,
    source: options.From = None,
    target: options.To = None,
    form: Annotated[
        str, Option("--format", metavar="ctranslate2", help="The engine to export for.")
    ] = "ctranslate2",
    int8: Annotated[bool, Option("--int8", help="8-bit weights: a quarter of the size, and faster.")] = False,
    overwrite: options.Overwrite = False,
    ops: options.OpsFile = None,
) -> None:
    """Save a translator for CTranslate2, with its tokenizers."""
    from whygrad.backends.user_ops import UserOps
    from whygrad.tasks.translation.export import export_ctranslate2
    from whygrad.tasks.translation.models import open_single

    if form.lower() != "ctranslate2":
        raise InputError(f"--format must be ctranslate2, not {form!r}.")
    export_ctranslate2(open_single(model, UserOps.of(ops), source, target), output, int8, overwrite)
    say(f"Saved in {output}. {Path(output, 'README.md')} shows how to use it.")
