"""whygrad evaluate"""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

from whygrad.cli import options
from whygrad.cli.output import print_json
from whygrad.notices import say


def command(
    corpus: options.Corpus,
    model: options.AnyModel = None,
    beam: options.Beam = None,
    length_penalty: options.LengthPenalty = None,
    tokenize: Annotated[
        str | None,
        Option(metavar="13a|intl|zh|char|none", help="BLEU's word cutter. [default: by the script]"),
    ] = None,
    source: options.From = None,
    target: options.To = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    protect: options.Protect = True,
    context: Annotated[
        int | None, Option(help="For a language model: the tokens in a window. [default: its context]")
    ] = None,
    int8: options.Int8 = False,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    ops: options.OpsFile = None,
    json: options.Json = False,
) -> None:
    """Score a translator on sentence pairs (BLEU, chrF, exact matches), or a language model on a text (loss)."""
    flags = locals()
    from whygrad.tasks.kinds import is_scored_on_text

    if is_scored_on_text(model, flags):
        return _language_model(flags)
    from whygrad.tasks.translation.evaluate import evaluate, read_test_corpus, with_references
    from whygrad.tasks.translation.translator import BEAM, Translator

    translator = Translator.load(
        model,
        device=device,
        threads=threads,
        ops=ops,
        protect=protect,
        source=source,
        target=target,
        int8=int8,
        strict=False,
    )
    test = read_test_corpus(translator, corpus, source, target, columns, encoding, sheet)
    pairs = with_references(test)
    for note in test.notes:
        say(note)
    scores = evaluate(translator, pairs, beam or BEAM, length_penalty, tokenize)
    if json:
        print_json({**asdict(scores), "pairs": len(pairs)})
    else:
        print(
            f"BLEU {scores.bleu:.1f}  chrF {scores.chrf:.1f}  exact {scores.exact:.1%}  on {len(pairs):,} pairs"
        )
        print(scores.signature)
        if scores.protected:
            say(
                f"{scores.carried:,} of {scores.protected:,} numbers, placeholders and the like came through."
            )
        if scores.overlap is None:
            say("This model keeps no record of its sentences, so their overlap with these is not known.")
        else:
            flattered = ", so these scores flatter the model" * (scores.overlap > len(pairs) / 20)
            say(f"Overlap with the training data: {scores.overlap:,} of the {len(pairs):,} pairs{flattered}.")


def _language_model(flags: dict[str, Any]) -> None:
    from whygrad.tasks.language.model import LanguageModel
    from whygrad.tasks.language.texts import read_text

    text = read_text(flags["corpus"], flags["encoding"], say)
    model = LanguageModel.load(
        flags["model"], **{name: flags[name] for name in ("device", "threads", "ops", "int8")}
    )
    scores = model.evaluate(text, flags["context"])
    if flags["json"]:
        print_json(scores._asdict())
    else:
        print(f"loss {scores.loss:.4f}  perplexity {scores.perplexity:,.2f}  on {scores.tokens:,} tokens")
