"""`whygrad demo`: XOR fails and is mended; then a translator is trained. It needs no network and no file."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from whygrad.cli import options


def command(
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="Keep the models here. [default: keep none]"),
    ] = None,
    lang: options.Lang = None,
    overwrite: options.Overwrite = False,
    ops: options.OpsFile = None,
    device: options.HostDevice = "cpu",
) -> None:
    """Watch XOR fail and be mended, and then train a small translator, in a minute or two."""
    from whygrad.backends.user_ops import UserOps
    from whygrad.cli.demo_translator import show_translator
    from whygrad.cli.demo_xor import show_xor
    from whygrad.core.language import choose_language
    from whygrad.files import folder

    language, user_ops = choose_language(lang), UserOps.of(ops)
    with ExitStack() as stack:
        place = output or Path(stack.enter_context(TemporaryDirectory()))
        for name in ("translator", "xor", "xor-mended"):  # so that a refusal comes before any work
            with folder.claim(place / name, overwrite):
                pass
        show_xor(place, output or Path("demo"), language, user_ops, device)
        show_translator(place / "translator", bool(output), language, user_ops, device)
