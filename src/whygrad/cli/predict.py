"""`whygrad predict`: a fitted MLP's answer for each row."""

from whygrad.cli import options
from whygrad.cli.output import print_json
from whygrad.errors import plain
from whygrad.notices import say


def command(
    data: options.Table,
    model: options.Model,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    json: options.Json = False,
    ops: options.OpsFile = None,
    device: options.HostDevice = "cpu",
) -> None:
    """Print a fitted MLP's prediction for each row of a table."""
    from whygrad.backends import require_host
    from whygrad.data.tables.format import Format
    from whygrad.tasks.tables.predictor import Predictor

    require_host(device, "A table's model runs")
    predictor = Predictor.load(model, ops=ops)
    table = predictor.read(
        data, Format().changed(encoding=encoding, sheet=sheet, header=header, decimal=decimal)
    )
    for note in table.notes:
        say(note)
    predictions = predictor.predict(table)
    for note in predictor.surprises(table):
        say(note)
    if json:
        print_json({"outputs": predictor.outputs(table), "predictions": predictions})
    else:
        print(plain("\n".join(f"{p:.10g}" if isinstance(p, float) else str(p) for p in predictions)))
