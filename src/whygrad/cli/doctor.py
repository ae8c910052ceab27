"""`whygrad doctor`: why a run did not learn, and what mends it."""

from contextlib import nullcontext
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

from whygrad.cli import options
from whygrad.cli.output import print_json
from whygrad.errors import Note, plain
from whygrad.notices import say


def command(
    model: Annotated[str, Option("--model", "-m", metavar="DIR", help="A folder, a hub name, or `bundled`.")],
    fix: Annotated[
        Path | None, Option(metavar="DIR", help="Apply remedies until the run learns, and save it here.")
    ] = None,
    data: Annotated[
        list[str] | None, Option(metavar="FILE", help="The training data, if it has moved.")
    ] = None,
    html: options.Html = None,
    lang: options.Lang = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    ops: options.OpsFile = None,
    device: options.HostDevice = "cpu",
) -> None:
    """Say whether a run learned what its data allows, and if not, why."""
    from whygrad.api import consult
    from whygrad.backends import require_host
    from whygrad.core.language import choose_language
    from whygrad.files import folder
    from whygrad.insight.render.report import check_page
    from whygrad.training.progress import Display

    if html:
        check_page(html)
    require_host(device, "The doctor works")
    language, spare = choose_language(lang), unused_folder(Path(model), fix and fix.resolve())
    where = data[0] if data and len(data) == 1 else data or None
    with folder.claim(fix, overwrite, flag="--fix") if fix else nullcontext(), Display() as display:
        diagnosis = consult(model, where, language, spare, ops, device, fix, display)
    if json:
        print_json(diagnosis.as_dict())
    else:
        print(plain(str(diagnosis)))
    if html:
        diagnosis.save(html)
        say(Note(f"Wrote {html}. Open it in a browser.", f"已写入 {html}。请用浏览器打开。"))
    if fix:
        say(Note(f"Saved in {fix}.", f"已保存到 {fix}。"))


def unused_folder(beside: Path, taken: Path | None) -> str:
    """For a remedy to save its model in."""
    names = (beside.resolve().with_name(f"{beside.resolve().name}-{n}") for n in count(2))
    return str(next(name for name in names if not name.exists() and name != taken))
