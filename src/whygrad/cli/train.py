"""`whygrad train` trains a translator or a language model.

Each kind of model has a *task*, which is the object that trains it. `task_to_train` picks the task from the flags.
The hyperparameters are the fields of the tasks' settings classes, and `FlagsOf` makes a flag of each.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from whygrad.backends.user_ops import UserOps
from whygrad.cli import options
from whygrad.cli.output import describe_trouble, exit_if_failed, model_flags, print_json
from whygrad.flag_spec import FlagsOf, FlagSpec
from whygrad.messages import SENTENCE_SPACE, Message, join
from whygrad.notices import say
from whygrad.tasks.registry import SEQUENCE_TASKS, task_to_train
from whygrad.tasks.sequence.settings import SequenceSettings
from whygrad.tasks.sequence.task import DataRequest, RunRequest, SequenceTask

if TYPE_CHECKING:
    from whygrad.training.history import RunOutcome

TASK_SETTINGS = [task.settings_class for task in SEQUENCE_TASKS]


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    corpus: options.Corpus
    output: options.Output
    source: options.From = None
    target: options.To = None
    columns: options.Columns = None
    encoding: options.Encoding = None
    sheet: options.Sheet = None
    also: Annotated[
        list[str] | None,
        FlagSpec(
            Message("Train on this too. Repeatable."),
            metavar="CORPUS",
        ),
    ] = None
    valid: Annotated[
        list[str] | None,
        FlagSpec(
            Message("Validation data. Repeat it for several files. [default: held out]"),
            metavar="CORPUS",
        ),
    ] = None
    settings: Annotated[dict[str, Any], FlagsOf(SequenceSettings, *TASK_SETTINGS)]
    ops: options.OpsFile = None
    threads: options.Threads = None
    device: options.Device = "cpu"
    resume: options.Resume = False
    overwrite: options.Overwrite = False
    json: options.Json = False


def run(arguments: Arguments) -> None:
    from whygrad.training.data_parallel import join_process_group
    from whygrad.training.progress import ConsoleReporter

    data = DataRequest(
        corpus=arguments.corpus,
        valid=arguments.valid,
        also=arguments.also or (),
        source=arguments.source,
        target=arguments.target,
        columns=arguments.columns,
        encoding=arguments.encoding,
        sheet=arguments.sheet,
    )
    # The data's options are passed along with the settings, so that any that do not apply to the task are refused.
    task = task_to_train(arguments.settings | vars(data), arguments.output, arguments.resume)
    user_ops = UserOps.load(arguments.ops)
    with join_process_group(arguments.device) as process_group, ConsoleReporter() as display:
        request = RunRequest(
            arguments.device,
            arguments.threads,
            user_ops,
            arguments.resume,
            arguments.overwrite,
            display,
            process_group,
        )
        outcome = task.train(data, arguments.output, arguments.settings, request)
    if process_group.rank == 0:  # Under torchrun, only the first process reports.
        trouble = describe_trouble(outcome, arguments.output, arguments.overwrite, arguments.ops)
        say(trouble or _describe_success(outcome, task, model_flags(arguments.output, arguments.ops)))
        if arguments.json:
            print_json(_figures(outcome))
    exit_if_failed(outcome, arguments.output)


def _describe_success(outcome: "RunOutcome", task: SequenceTask, flags: str) -> Message:
    """Say which step's model was kept, how good it is, and how to try it."""
    assert outcome.best  # These are the best validation scores, which a run that ends well has.
    sentences = []
    if outcome.ended == "no gain":
        sentences.append(Message("Stopped early, as validation no longer improved."))
    sentences.append(
        Message(
            "Kept the model of step {step:,}, with validation {scores}.",
            step=outcome.best["step"],
            scores=task.describe_validation(outcome.best),
        )
    )
    if task.is_poor(outcome.best):
        sentences.append(Message("That is poor; `whygrad doctor {flags}` says why.", flags=flags))
    return Message(
        "{result}\nTry it: whygrad {command} {flags} TEXT",
        result=join(sentences, SENTENCE_SPACE),
        command=task.command,
        flags=flags,
    )


def _figures(outcome: "RunOutcome") -> dict[str, Any]:
    """Return the object that --json prints."""
    return {
        "steps": outcome.steps,
        "parameters": outcome.parameters,
        "loss": outcome.loss,
        "ended": outcome.ended,
        "best": outcome.best,
        "resumed_from": outcome.resumed_from,
        "adaptation": outcome.adaptation,  # a fine-tuned translator's scores, before and after
        "target_tokens": outcome.rows,  # `rows` counts tokens here, and a table's rows in `whygrad fit`.
        "train_seconds": outcome.seconds,
    }
