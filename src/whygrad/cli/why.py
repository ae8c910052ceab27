"""`whygrad why` says why a model gave an answer, what taught it so, and whether the remedy works."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from whygrad.cli import options
from whygrad.cli.explain import choose_direction, join_input
from whygrad.cli.output import print_report, save_page, say_saved
from whygrad.flag_spec import FlagSpec, PositionalSpec
from whygrad.messages import Message
from whygrad.notices import current_language

ACCEPTS_MINUS_SIGNS = True  # A row such as -1,0 is not an option.


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    words: Annotated[
        list[str],
        PositionalSpec(
            Message("A sentence or a prompt; or for a table's model, a row such as 1,0."),
            metavar="INPUT",
        ),
    ]
    model: options.AnyModel = None
    target: Annotated[str | None, FlagSpec(Message("The right answer."), metavar="ANSWER")] = None
    token: Annotated[
        int | None,
        FlagSpec(
            Message("Ask about this token of the answer, counted from 0."),
            metavar="N",
            min=0,
        ),
    ] = None
    data: options.MovedData = None
    fix: Annotated[
        Path | None,
        FlagSpec(
            Message("Fine-tune a copy until the error is gone, and save it here."),
            metavar="DIR",
        ),
    ] = None
    source: options.From = None
    to: options.To = None
    html: options.Html = None
    overwrite: options.Overwrite = False
    json: options.Json = False
    ops: options.OpsFile = None
    device: options.HostDevice = "cpu"


def run(arguments: Arguments) -> None:
    from whygrad.api import why
    from whygrad.insight.render.report import check_page_path

    if arguments.html:
        check_page_path(arguments.html)
    report = why(
        choose_direction(arguments.model, arguments.source, arguments.to, arguments.ops, arguments.device),
        join_input(arguments.words, "why"),
        arguments.target,
        token=arguments.token,
        data=options.one_or_several(arguments.data),
        fix=arguments.fix,
        overwrite=arguments.overwrite,
        lang=current_language(),
        ops=arguments.ops,
        device=arguments.device,
    )
    print_report(report, arguments.json)
    if arguments.html:
        save_page(report, arguments.html)
    if arguments.fix:
        say_saved(arguments.fix)
