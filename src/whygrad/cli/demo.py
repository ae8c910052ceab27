"""`whygrad demo` shows XOR fail and be mended, and then trains a translator. It needs no network and no file."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from whygrad.cli import options
from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    output: Annotated[
        Path | None,
        FlagSpec(
            Message("Keep the models here. [default: keep none]"),
            metavar="DIR",
            names=("--output", "-o"),
        ),
    ] = None
    overwrite: options.Overwrite = False
    ops: options.OpsFile = None
    device: options.HostDevice = "cpu"


def run(arguments: Arguments) -> None:
    from whygrad.backends.user_ops import UserOps
    from whygrad.cli.demo_translator import show_translator
    from whygrad.cli.demo_xor import show_xor
    from whygrad.files.folder import claim

    user_ops = UserOps.load(arguments.ops)
    with ExitStack() as stack:
        folder = arguments.output or Path(stack.enter_context(TemporaryDirectory()))
        for name in ("translator", "xor", "xor-mended"):
            # Claiming each folder now means that a refusal comes before any work.
            with claim(folder / name, arguments.overwrite):
                pass
        show_xor(folder, arguments.output or Path("demo"), user_ops, arguments.device)
        show_translator(folder / "translator", bool(arguments.output), user_ops, arguments.device)
