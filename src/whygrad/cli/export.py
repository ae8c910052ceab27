"""`whygrad export` saves a translator in the format of CTranslate2, a fast inference engine."""

from dataclasses import dataclass
from typing import Annotated

from whygrad.cli import options
from whygrad.errors import InputError
from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message
from whygrad.notices import say


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    output: options.Output
    model: options.Translator = None
    source: options.From = None
    target: options.To = None
    format: Annotated[
        str,
        FlagSpec(Message("The engine to export for."), metavar="ctranslate2"),
    ] = "ctranslate2"
    int8: Annotated[
        bool,
        FlagSpec(
            Message("8-bit weights: a quarter of the size, and faster."),
            names=("--int8",),
        ),
    ] = False
    overwrite: options.Overwrite = False
    ops: options.OpsFile = None


def run(arguments: Arguments) -> None:
    from whygrad.backends.user_ops import UserOps
    from whygrad.tasks.translation.export import export_ctranslate2
    from whygrad.tasks.translation.models import open_single

    if arguments.format.lower() != "ctranslate2":
        raise InputError(Message("{--format} must be ctranslate2, not {given!r}.", given=arguments.format))
    # `open_single` loads one model. It refuses a pair of languages that needs two, through a pivot language.
    trained = open_single(arguments.model, UserOps.load(arguments.ops), arguments.source, arguments.target)
    export_ctranslate2(trained, arguments.output, arguments.int8, arguments.overwrite)
    say(
        Message(
            "Saved in {folder}. {readme} shows how to use it.",
            folder=arguments.output,
            readme=arguments.output / "README.md",
        )
    )
