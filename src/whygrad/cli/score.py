"""`whygrad score` prints one number for each sentence pair: a translator's log P(target | source), by forced decoding.

With --sortable, the number is (log P(target | source) − log P(target | empty source)) / the target's number of
tokens. That is about 0, or less, for a pair whose sides have nothing to do with each other.
"""

from dataclasses import dataclass
from typing import Annotated

from whygrad.cli import options
from whygrad.cli.output import print_json
from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message
from whygrad.notices import say


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    corpus: options.Corpus
    model: options.Translator = None
    source: options.From = None
    target: options.To = None
    columns: options.Columns = None
    encoding: options.Encoding = None
    sheet: options.Sheet = None
    sortable: Annotated[
        bool,
        FlagSpec(
            Message(
                "Print the source's gain in log-probability per target token instead. Bad pairs are lowest."
            ),
            names=("--sortable",),
        ),
    ] = False
    threads: options.Threads = None
    device: options.Device = "cpu"
    ops: options.OpsFile = None
    json: options.Json = False


def run(arguments: Arguments) -> None:
    from whygrad.tasks.translation.doctor.suspects import score_source_gain
    from whygrad.tasks.translation.evaluate import read_test_corpus
    from whygrad.tasks.translation.translator import Translator

    translator = Translator.load(
        arguments.model,
        device=arguments.device,
        threads=arguments.threads,
        ops=arguments.ops,
        source=arguments.source,
        target=arguments.target,
        strict=False,  # A model that lacks these languages is used as it is, and is not refused.
    )
    corpus = read_test_corpus(
        translator,
        arguments.corpus,
        arguments.source,
        arguments.target,
        arguments.columns,
        arguments.encoding,
        arguments.sheet,
    )
    for note in corpus.notes:  # what was guessed in reading it
        say(note)
    if arguments.sortable:  # "Agreement" is the library's name for the formula in this module's docstring.
        scores = score_source_gain(translator, corpus.pairs).tolist()
    else:
        scores = translator.score(corpus.pairs)
    if arguments.json:
        print_json({"scores": scores})
    else:
        print("\n".join(f"{score:.6f}" for score in scores))
