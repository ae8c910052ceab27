"""`whygrad doctor` diagnoses a training run: it says whether the model learned, and if not, why.

It suggests *remedies*, which are changes of settings, each with the command that trains again with it. With --fix,
it applies them itself, and saves the best model.
"""

from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated

from whygrad.cli import options
from whygrad.cli.output import print_report, save_page, say_saved
from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message
from whygrad.notices import current_language


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    model: Annotated[
        str,
        FlagSpec(
            Message("A folder, a hub name, or `bundled`."),
            metavar="DIR",
            names=("--model", "-m"),
        ),
    ]
    fix: Annotated[
        Path | None,
        FlagSpec(
            Message("Apply remedies until the run learns, and save it here."),
            metavar="DIR",
        ),
    ] = None
    data: options.MovedData = None
    html: options.Html = None
    overwrite: options.Overwrite = False
    json: options.Json = False
    ops: options.OpsFile = None
    device: options.HostDevice = "cpu"


def run(arguments: Arguments) -> None:
    from whygrad.api import claim_fix_folder, consult_doctor
    from whygrad.backends import require_cpu
    from whygrad.insight.render.report import check_page_path
    from whygrad.training.progress import ConsoleReporter

    if arguments.html:
        check_page_path(arguments.html)
    require_cpu(arguments.device, "doctor")
    # With --fix, `claim_fix_folder` locks the folder that the mended model will be saved in.
    with claim_fix_folder(arguments.fix, arguments.overwrite), ConsoleReporter() as display:
        diagnosis = consult_doctor(
            arguments.model,
            options.one_or_several(arguments.data),
            current_language(),
            remedy_folder=_find_spare_folder(Path(arguments.model), arguments.fix),
            ops=arguments.ops,
            device=arguments.device,
            fix=arguments.fix,
            reporter=display,
        )
    print_report(diagnosis, arguments.json)
    if arguments.html:
        save_page(diagnosis, arguments.html)
    if arguments.fix:
        say_saved(arguments.fix)


def _find_spare_folder(model: Path, fix: Path | None) -> str:
    """Return an unused name beside the model's folder, such as "model-2", for a remedy's command to save into."""
    model = model.resolve()
    taken = fix.resolve() if fix else None
    candidates = (model.with_name(f"{model.name}-{number}") for number in count(2))
    return str(next(folder for folder in candidates if not folder.exists() and folder != taken))
