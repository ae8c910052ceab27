"""`whygrad evaluate` scores a model on test data: a translator by BLEU and chrF, or a language model by its loss.

The work is done by the model's *task*, which is the object that trains and evaluates one kind of model.
"""

from dataclasses import dataclass
from typing import Annotated

from whygrad.cli import options
from whygrad.cli.output import print_json, print_message
from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message
from whygrad.notices import say


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    corpus: options.Corpus
    model: options.AnyModel = None
    beam: options.Beam = None
    length_penalty: options.LengthPenalty = None
    tokenize: Annotated[
        str | None,
        FlagSpec(
            Message("BLEU's tokenizer. [default: by the script]"),
            metavar="13a|intl|zh|char|none",
        ),
    ] = None
    source: options.From = None
    target: options.To = None
    columns: options.Columns = None
    encoding: options.Encoding = None
    sheet: options.Sheet = None
    protect: options.Protect = True
    context: Annotated[
        int | None,
        FlagSpec(Message("For a language model: the tokens in a window. [default: its context]")),
    ] = None
    int8: options.Int8 = False
    threads: options.Threads = None
    device: options.Device = "cpu"
    ops: options.OpsFile = None
    json: options.Json = False


def run(arguments: Arguments) -> None:
    from whygrad.backends.user_ops import UserOps
    from whygrad.tasks.registry import task_to_evaluate
    from whygrad.tasks.sequence.task import DataRequest, EvaluateRequest

    # The flags are passed so that any that do not apply to this kind of model are refused.
    task = task_to_evaluate(arguments.model, vars(arguments))
    data = DataRequest(
        arguments.corpus,
        source=arguments.source,
        target=arguments.target,
        columns=arguments.columns,
        encoding=arguments.encoding,
        sheet=arguments.sheet,
    )
    request = EvaluateRequest(
        device=arguments.device,
        threads=arguments.threads,
        ops=UserOps.load(arguments.ops),
        int8=arguments.int8,
        protect=arguments.protect,
        beam=arguments.beam,
        length_penalty=arguments.length_penalty,
        tokenize=arguments.tokenize,
        context=arguments.context,
    )
    evaluation = task.evaluate(arguments.model, data, request)
    if arguments.json:
        print_json(evaluation.figures)
        return
    print_message(evaluation.summary)
    for remark in evaluation.remarks:
        say(remark)
