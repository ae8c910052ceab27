"""`whygrad demo` shows a network fail to learn XOR and be repaired, and then trains a small translator.

It needs no internet connection and no file.
"""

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

    user_ops = UserOps.load(arguments.ops)  # the user's own implementations of operations, if any
    with ExitStack() as stack:
        folder = arguments.output or Path(stack.enter_context(TemporaryDirectory()))
        for name in ("translator", "xor", "xor-mended"):
            # `claim` refuses a folder that is locked or that holds a model. Find that out before any work.
            with claim(folder / name, may_hold_model=arguments.overwrite):
                pass
        shown_folder = arguments.output or Path("demo")  # The printed commands never name a temporary folder.
        show_xor(folder, shown_folder, user_ops, arguments.device)
        is_kept = bool(arguments.output)
        show_translator(folder / "translator", is_kept, user_ops, arguments.device)
