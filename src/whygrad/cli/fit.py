"""`whygrad fit` trains an MLP, or a user's own model, on a logic gate or a table.

`FlagsOf` makes a flag of each field of `TableSettings`. The trained model comes back as a `Predictor`, which holds
the network, its settings (`recipe`), and the run's final figures (`result`).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from whygrad.cli import options
from whygrad.cli.output import (
    describe_trouble,
    exit_if_failed,
    model_flags,
    print_json,
    print_message,
    say_saved,
)
from whygrad.flag_spec import FlagsOf, FlagSpec
from whygrad.messages import Message
from whygrad.notices import say
from whygrad.tasks.tables.settings import TableSettings

if TYPE_CHECKING:
    from whygrad.tasks.tables.predictor import Predictor


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    data: options.Table
    output: options.Output
    settings: Annotated[dict[str, Any], FlagsOf(TableSettings)]
    overwrite: options.Overwrite = False
    json: options.Json = False
    ops: options.OpsFile = None
    device: options.HostDevice = "cpu"
    threads: Annotated[
        int,
        FlagSpec(
            Message("How many cores to share each batch among."),
            min=1,
        ),
    ] = 1
    resume: options.Resume = False


def run(arguments: Arguments) -> None:
    from whygrad.backends.user_ops import UserOps
    from whygrad.tasks.tables.doctor.measurements import Measurements
    from whygrad.tasks.tables.fit import fit_into
    from whygrad.training.progress import ConsoleReporter

    settings = TableSettings(**arguments.settings)
    with ConsoleReporter(counts_epochs=True) as display:
        outcome, predictor, dataset = fit_into(
            arguments.output,
            arguments.data,
            settings,
            UserOps.load(arguments.ops),
            arguments.device,
            arguments.threads,
            arguments.resume,
            arguments.overwrite,
            display,
        )
    # `whygrad doctor` starts from the same measurements. Their `state` is a phrase that gives the scores, and
    # `healthy` says that the model neither underfits nor overfits, and shows no other sign of trouble.
    measurements = Measurements(predictor, dataset, device=arguments.device)
    if arguments.json:
        print_json(predictor.result)
    else:
        print_message(_describe_result(predictor, dataset.training.size, scores=measurements.state))
    # The folders differ if a failed run was saved elsewhere, so as not to replace an older model.
    if outcome.folder == arguments.output:
        say_saved(arguments.output)
    trouble = describe_trouble(outcome, arguments.output, arguments.overwrite, arguments.ops)
    if trouble:
        say(trouble)
    elif not measurements.healthy:
        flags = model_flags(arguments.output, arguments.ops)
        say(Message("This run has gone badly. To see why: whygrad doctor {flags}", flags=flags))
    exit_if_failed(outcome, arguments.output)


def _describe_result(predictor: "Predictor", training_rows: int, scores: Message) -> Message:
    """Say what was trained, for how long, and how well it does."""
    model_name = predictor.recipe.model_class  # the name of the user's own class, if one was trained
    if not model_name:
        widths = "-".join(map(str, predictor.mlp.widths))
        model_name = Message("A {widths} network", widths=widths)
    return Message(
        "{model}, {epochs:,} epochs on {rows:,} rows.\nLoss {loss:.4g}; {scores}.",
        model=model_name,
        epochs=predictor.result["epochs"],
        rows=training_rows,
        loss=predictor.result["loss"],
        scores=scores,
    )
