"""`whygrad fit`: train an MLP on a gate or a table."""

from typing import Annotated, Any

from typer import Option

from whygrad.cli import options
from whygrad.cli.output import finish, naming, next_step, print_json
from whygrad.notices import say


def _option(metavar: str, text: str, default: str) -> Any:
    return Option(metavar=metavar, help=f"{text} [default: {default}]")


def command(
    data: options.Table,
    output: options.Output,
    target: Annotated[str | None, _option("COLUMN", "The column to predict.", "the last")] = None,
    hidden: Annotated[
        str | None, _option("2,3,2|none", "Each hidden layer's neurons.", "64,32; gates 8")
    ] = None,
    activation: Annotated[
        str | None,
        _option(
            "NAME",
            "relu, leaky-relu, sigmoid, tanh, gelu, swish, linear, or one from --ops.",
            "relu; gates tanh",
        ),
    ] = None,
    output_activation: Annotated[
        str | None, _option("NAME", "The same, or softmax.", "by the target")
    ] = None,
    loss: Annotated[str | None, _option("NAME", "squared or cross-entropy.", "by the target")] = None,
    init: Annotated[
        str | None, _option("NAME", "he, xavier, uniform:A, normal:S or constant:C.", "by the activation")
    ] = None,
    optimizer: Annotated[str, Option(metavar="sgd|adam", help="How to step.")] = "adam",
    lr: Annotated[float | None, _option("RATE", "A constant learning rate.", "one that falls")] = None,
    batch: Annotated[int | None, _option("ROWS", "The rows in each step.", "32 to 256")] = None,
    epochs: Annotated[int | None, _option("N", "Passes over the rows.", "until it would overfit")] = None,
    no_shuffle: Annotated[bool, Option("--no-shuffle", help="Take the rows in their order.")] = False,
    no_scale: Annotated[bool, Option("--no-scale", help="Do not standardise numbers.")] = False,
    holdout: Annotated[float | None, _option("SHARE", "Rows kept aside for scoring.", "0.2")] = None,
    seed: options.Seed = 0,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    ops: options.OpsFile = None,
    model_class: Annotated[str | None, _option("NAME", "Your own model, a class in --ops.", "an MLP")] = None,
    device: options.HostDevice = "cpu",
    threads: Annotated[int, Option(min=1, help="How many cores to share each batch among.")] = 1,
    resume: options.Resume = False,
) -> None:
    """Train an MLP, or a model of your own, on a gate, a shape, or a CSV or Excel table."""
    flags: dict[str, Any] = locals() | {"shuffle": not no_shuffle, "scale": not no_scale}
    from whygrad.backends.user_ops import UserOps
    from whygrad.tasks.tables.doctor.measurements import Measurements
    from whygrad.tasks.tables.fit import fit_into
    from whygrad.tasks.tables.settings import Settings
    from whygrad.training.progress import Display

    settings = Settings(**{name: flags[name] for name in Settings.model_fields})
    with Display(steps="epoch", rows="rows") as display:
        outcome, predictor, dataset = fit_into(
            output, data, settings, UserOps.of(ops), device, threads, resume, overwrite, display
        )
    measured, result = Measurements(predictor, dataset, device=device), predictor.result
    if json:
        print_json(result)
    else:
        shape = predictor.recipe.model_class or f"A {'-'.join(map(str, predictor.mlp.widths))} network"
        print(f"{shape}, {result['epochs']:,} epochs on {dataset.training.size:,} rows.")
        print(f"Loss {result['loss']:.4g}; {measured.state.en}.")
    if outcome.folder == output:
        say(f"Saved in {output}.")
    if trouble := next_step(outcome, output, overwrite, ops):
        say(trouble)
    elif not measured.healthy:
        say(f"This run has gone badly. To see why: whygrad doctor {naming(output, ops)}")
    finish(outcome, output)
