"""`whygrad why` attributes one answer of a model to its inputs, to parts of the model, and to training examples.

With --fix, it also fine-tunes a copy of the model until a wrong answer is gone.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from whygrad.cli import options
from whygrad.cli.explain import join_input, model_for_languages
from whygrad.cli.output import print_report, save_page, say_saved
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
    to: options.To = None  # the target language, as `target` is the right answer here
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
        model_for_languages(arguments.model, arguments.source, arguments.to, arguments.ops, arguments.device),
        join_input(arguments.words, command="why"),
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
