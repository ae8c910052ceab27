"""`whygrad why`: why a model gave an answer, what taught it so, and whether the remedy works."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from whygrad.cli import options
from whygrad.cli.explain import CONTEXT as CONTEXT
from whygrad.cli.explain import for_languages, joined
from whygrad.cli.output import print_json
from whygrad.errors import Note, plain
from whygrad.notices import say


def command(
    words: Annotated[
        list[str],
        Argument(metavar="INPUT", help="A sentence or a prompt; or for a table's model, a row such as 1,0."),
    ],
    model: options.AnyModel = None,
    target: Annotated[str | None, Option(metavar="ANSWER", help="The right answer.")] = None,
    token: Annotated[
        int | None, Option(metavar="N", min=0, help="Ask about this token of the answer, counted from 0.")
    ] = None,
    data: Annotated[
        list[str] | None, Option(metavar="FILE", help="The training data, if it has moved.")
    ] = None,
    fix: Annotated[
        Path | None, Option(metavar="DIR", help="Unteach the error, measure that, and save the model here.")
    ] = None,
    source: options.From = None,
    to: options.To = None,
    html: options.Html = None,
    lang: options.Lang = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    ops: options.OpsFile = None,
    device: options.HostDevice = "cpu",
) -> None:
    """Say where an answer went wrong, and which inputs, parts of the model and training examples made it so."""
    from whygrad.api import why
    from whygrad.insight.render.report import check_page

    if html:
        check_page(html)
    where = data[0] if data and len(data) == 1 else data or None
    found = why(
        for_languages(model, source, to, ops, device),
        joined(words, "why"),
        target,
        token=token,
        data=where,
        fix=fix,
        overwrite=overwrite,
        lang=lang,
        ops=ops,
        device=device,
    )
    if json:
        print_json(found.as_dict())
    else:
        print(plain(str(found)))
    if html:
        found.save(html)
        say(Note(f"Wrote {html}. Open it in a browser.", f"已写入 {html}。请用浏览器打开。"))
    if fix:
        say(f"Saved in {fix}.")
