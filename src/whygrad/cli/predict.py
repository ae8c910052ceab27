"""`whygrad predict` prints the answer of a model that `whygrad fit` trained, for each row of a table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from whygrad.cli import options
from whygrad.cli.output import print_json
from whygrad.data.tables.format import TableFormat
from whygrad.errors import escape_control_characters
from whygrad.flag_spec import FlagsOf, FlagSpec
from whygrad.messages import Message
from whygrad.notices import say


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    data: options.Table
    model: Annotated[
        Path,
        FlagSpec(Message("The model's folder."), metavar="DIR", names=("--model", "-m")),
    ]
    table_format: Annotated[dict[str, Any], FlagsOf(TableFormat)]
    json: options.Json = False
    ops: options.OpsFile = None
    device: options.HostDevice = "cpu"


def run(arguments: Arguments) -> None:
    from whygrad.backends import require_cpu
    from whygrad.tasks.tables.predictor import Predictor

    require_cpu(arguments.device, "predict")
    predictor = Predictor.load(arguments.model, ops=arguments.ops)
    table = predictor.read(arguments.data, TableFormat(**arguments.table_format))
    for note in table.notes:  # what was guessed or left out in reading it
        say(note)
    predictions = predictor.predict(table)
    for note in predictor.surprises(table):  # about categories that training never saw
        say(note)
    if arguments.json:  # "outputs" are the network's own numbers, which "predictions" turn into answers.
        print_json({"outputs": predictor.outputs(table), "predictions": predictions})
    else:
        print(escape_control_characters("\n".join(map(_format_prediction, predictions))))


def _format_prediction(prediction: object) -> str:
    return f"{prediction:.10g}" if isinstance(prediction, float) else str(prediction)
