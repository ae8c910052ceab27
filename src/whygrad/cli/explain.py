"""`whygrad explain`: the arithmetic behind one row or one sentence."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from whygrad.cli import options
from whygrad.cli.output import print_json
from whygrad.errors import InputError, Note, plain
from whygrad.notices import say

CONTEXT = {"ignore_unknown_options": True}  # so that a row may start with a minus sign


def command(
    words: Annotated[
        list[str],
        Argument(metavar="INPUT", help="A sentence or a text; or for a neuron or an MLP, a row such as 1,0."),
    ],
    model: options.AnyModel = None,
    target: Annotated[
        str | None,
        Option(
            metavar="ANSWER", help="The right answer, translation or continuation, to see the gradients too."
        ),
    ] = None,
    cell: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[I,J]", help="Work out this cell; or with no indices, show the stage. Repeatable."
        ),
    ] = None,
    lr: Annotated[float | None, Option(help="The rate of an MLP's update. [default: as trained]")] = None,
    max_length: Annotated[
        int | None,
        Option(help="Draw sentences padded to this length. [default: for classic, as trained or 10]"),
    ] = None,
    source: options.From = None,
    to: options.To = None,
    html: options.Html = None,
    lang: options.Lang = None,
    json: options.Json = False,
    ops: options.OpsFile = None,
    device: options.HostDevice = "cpu",
) -> None:
    """Show the arithmetic, forward and backward, for one row, sentence or text."""
    from whygrad.api import explain
    from whygrad.insight.render.report import check_page

    if html:
        check_page(html)
    explanation = explain(
        for_languages(model, source, to, ops, device),
        joined(words, "explain"),
        target,
        cells=cell or (),
        lr=lr,
        max_length=max_length,
        lang=lang,
        ops=ops,
        device=device,
    )
    if html:
        explanation.save(html)
        say(Note(f"Wrote {html}. Open it in a browser.", f"已写入 {html}。请用浏览器打开。"))
    if json:
        print_json(explanation.as_dict())
    elif not html:
        print(plain(str(explanation)))


def for_languages(
    model: str | None, source: str | None, target: str | None, ops: Path | None, device: str
) -> Any:
    """The model's name as it is, or the translator that it names, turned as the flags ask."""
    if not (source or target):
        return model
    from whygrad.tasks.kinds import kind_of
    from whygrad.tasks.translation.translator import Translator

    if kind_of(model) != "translator":
        raise InputError(
            "--from and --to are for a translator. Leave them out.", "--from 和 --to 只用于翻译模型。请去掉。"
        )
    return Translator.load(model, device=device, ops=ops, source=source, target=target)


def joined(words: list[str], command: str) -> str:
    """They may start with a minus sign, so a mistyped option comes here too."""
    if mistyped := [word for word in words if re.match("--[a-z]", word)]:
        raise InputError(
            f"There is no option {mistyped[0]}. See `whygrad {command} --help`.",
            f"没有 {mistyped[0]} 这个选项。请看 `whygrad {command} --help`。",
        )
    return " ".join(words)
