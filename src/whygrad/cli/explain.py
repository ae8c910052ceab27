"""`whygrad explain` shows the arithmetic of a model's forward and backward pass on one row, sentence or text.

A *stage* is one named array that the pass computes, such as a layer's output, and a *cell* is one number of it.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from whygrad.cli import options
from whygrad.cli.output import print_report, save_page
from whygrad.errors import InputError
from whygrad.flag_spec import FlagSpec, PositionalSpec
from whygrad.messages import Message
from whygrad.notices import current_language

ACCEPTS_MINUS_SIGNS = True  # This tells `parser.py` not to take a row such as -1,0 for an option.


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    words: Annotated[
        list[str],
        PositionalSpec(
            Message("A sentence or a text; or for a neuron or an MLP, a row such as 1,0."),
            metavar="INPUT",
        ),
    ]
    model: options.AnyModel = None
    target: Annotated[
        str | None,
        FlagSpec(
            Message("The right answer, translation or continuation, to see the gradients too."),
            metavar="ANSWER",
        ),
    ] = None
    cell: Annotated[
        list[str] | None,
        FlagSpec(
            Message("Work out this cell; or with no indices, show the stage. Repeatable."),
            metavar="NAME[I,J]",
        ),
    ] = None
    lr: Annotated[
        float | None,
        FlagSpec(Message("The rate of an MLP's update. [default: as trained]")),
    ] = None
    max_length: Annotated[
        int | None,
        FlagSpec(Message("Draw sentences padded to this length. [default: for classic, as trained or 10]")),
    ] = None
    source: options.From = None
    to: options.To = None  # the target language, as `target` is the right answer here
    html: options.Html = None
    json: options.Json = False
    ops: options.OpsFile = None
    device: options.HostDevice = "cpu"


def run(arguments: Arguments) -> None:
    from whygrad.api import explain
    from whygrad.insight.render.report import check_page_path

    if arguments.html:
        check_page_path(arguments.html)
    explanation = explain(
        model_for_languages(arguments.model, arguments.source, arguments.to, arguments.ops, arguments.device),
        join_input(arguments.words, command="explain"),
        arguments.target,
        cells=arguments.cell or (),
        lr=arguments.lr,
        max_length=arguments.max_length,
        lang=current_language(),
        ops=arguments.ops,
        device=arguments.device,
    )
    if arguments.html:
        save_page(explanation, arguments.html)
    # An explanation is long, so with --html it is not also printed, unless --json asks for it.
    if arguments.json or not arguments.html:
        print_report(explanation, arguments.json)


def model_for_languages(
    model: str | None, source: str | None, target: str | None, ops: Path | None, device: str
) -> object:
    """Return what to pass to the library as the model, which may be a name or a loaded model.

    `source` and `target` are the languages of --from and --to. If either is given, the model is loaded here to
    translate in that direction. Otherwise its name is returned, and the library loads it.
    """
    if not (source or target):
        return model
    from whygrad.backends.user_ops import UserOps
    from whygrad.tasks.registry import task_of

    return task_of(model).load_for_languages(model, UserOps.load(ops), device, source, target)


def join_input(words: list[str], command: str) -> str:
    """Join the positional arguments into one input.

    With `ACCEPTS_MINUS_SIGNS`, the parser leaves a mistyped flag among them, so it is refused here.
    """
    for word in words:
        if re.match("--[a-z]", word):
            raise InputError(
                Message(
                    "There is no option {word}. See `whygrad {command} --help`.", word=word, command=command
                )
            )
    return " ".join(words)
