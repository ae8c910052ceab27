"""whygrad score"""

from typing import Annotated

from typer import Option

from whygrad.cli import options
from whygrad.cli.output import print_json
from whygrad.notices import say


def command(
    corpus: options.Corpus,
    model: options.Translator = None,
    source: options.From = None,
    target: options.To = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    sortable: Annotated[
        bool,
        Option(
            "--sortable",
            help="Print how much likelier the source makes each target token. Bad pairs are lowest.",
        ),
    ] = False,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    ops: options.OpsFile = None,
    json: options.Json = False,
) -> None:
    """Print the model's log-probability of each pair's target, given its source, a line for each pair."""
    from whygrad.tasks.translation.doctor.suspects import agreement
    from whygrad.tasks.translation.evaluate import read_test_corpus
    from whygrad.tasks.translation.translator import Translator

    translator = Translator.load(
        model, device=device, threads=threads, ops=ops, source=source, target=target, strict=False
    )
    test = read_test_corpus(translator, corpus, source, target, columns, encoding, sheet)
    for note in test.notes:
        say(note)
    scores = agreement(translator, test.pairs).tolist() if sortable else translator.score(test.pairs)
    if json:
        print_json({"scores": scores})
    else:
        print("\n".join(f"{score:.6f}" for score in scores))
