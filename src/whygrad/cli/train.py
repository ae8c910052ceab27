"""whygrad train"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from whygrad.cli import options
from whygrad.cli.output import finish, naming, next_step, print_json
from whygrad.notices import say

if TYPE_CHECKING:
    from whygrad.training.run import Outcome


def command(
    corpus: options.Corpus,
    output: options.Output,
    source: options.From = None,
    target: options.To = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    also: Annotated[list[str] | None, Option(metavar="CORPUS", help="Train on this too. Repeatable.")] = None,
    valid: Annotated[
        list[str] | None,
        Option(metavar="CORPUS", help="Validation data. Repeat it for several files. [default: held out]"),
    ] = None,
    both_ways: Annotated[
        bool | None, Option("--both-ways", help="Train one model for the two directions.")
    ] = None,
    mono: Annotated[
        str | None, Option(metavar="FILE", help="Learn from this plain text in the target language too.")
    ] = None,
    minutes: Annotated[float | None, Option(help="Finish in this time. [default: 10 at most]")] = None,
    epochs: Annotated[int | None, Option(help="Or pass over the corpus so many times.")] = None,
    steps: Annotated[int | None, Option(help="Or take so many steps.")] = None,
    preset: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A translator: tiny, small, base, classic. A language model: gpt, llama. [default: tiny]",
        ),
    ] = None,
    width: Annotated[int | None, Option(help="Numbers in a token's vector.")] = None,
    ffn: Annotated[int | None, Option(help="Neurons in a feed-forward layer.")] = None,
    layers: Annotated[int | None, Option(help="Layers in the encoder, and in the decoder.")] = None,
    heads: Annotated[int | None, Option(help="Attention heads. They must divide the width.")] = None,
    tokens: Annotated[str | None, Option(metavar="subword|word|character", help="What a token is.")] = None,
    vocab: Annotated[int | None, Option(help="The most tokens in a vocabulary.")] = None,
    min_count: Annotated[
        int | None, Option(help="Rarer words become <unk>. [default: 20 for classic]")
    ] = None,
    max_length: Annotated[
        int | None, Option(help="Skip pairs with more tokens a side. [default: 256]")
    ] = None,
    fold: Annotated[
        bool | None,
        Option(
            help="Learn traditional Chinese as simplified. [default: on]",
            show_default=False,
        ),
    ] = None,
    dropout: Annotated[float | None, Option(help="The share of cells dropped.")] = None,
    batch_tokens: Annotated[int | None, Option(help="The most target tokens in a step.")] = None,
    optimizer: Annotated[str | None, Option(metavar="sgd|adam|muon", help="adam is AdamW.")] = None,
    lr: Annotated[float | None, Option(help="The highest learning rate.")] = None,
    weight_decay: Annotated[float | None, Option(help="Of matrices, as a multiple of the rate.")] = None,
    seed: Annotated[int | None, Option(help="Decides first weights, order and dropout. [default: 0]")] = None,
    init_from: Annotated[
        str | None,
        Option(metavar="MODEL", help="Fine-tune: `bundled`, `opus-mt`, a model folder, or a hub name."),
    ] = None,
    forget: Annotated[
        bool | None, Option("--forget", help="With --init-from, do nothing to keep what the model knew.")
    ] = None,
    float32: Annotated[
        bool | None,
        Option("--float32", help="Train exactly: no rounding to 16 bits, and no sampled softmax."),
    ] = None,
    activation: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Of the feed-forward layers: ours, or from --ops. [default: the preset's]"
        ),
    ] = None,
    norm: Annotated[
        str | None,
        Option(metavar="NAME", help="layer_norm, rms_norm, or from --ops. [default: the preset's]"),
    ] = None,
    context: Annotated[
        int | None, Option(help="Tokens that a language model reads at once. [default: 256]")
    ] = None,
    kv_heads: Annotated[
        int | None, Option(help="Its heads of keys and values, if fewer than --heads.")
    ] = None,
    positions: Annotated[
        str | None, Option(metavar="learned|rotary", help="How it knows their order.")
    ] = None,
    gated: Annotated[
        bool | None,
        Option(help="Whether its feed-forward layers have a gate, as in SwiGLU.", show_default=False),
    ] = None,
    ops: options.OpsFile = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train a translator on sentence pairs, or with --preset gpt or llama, a language model on a text.

    Settings that you leave out are chosen to suit the data.
    """
    flags = locals()
    from whygrad.tasks.kinds import trains_language_model
    from whygrad.training.data_parallel import join_ranks
    from whygrad.training.progress import Display

    is_language = trains_language_model(flags, output, resume)
    start = _language_model(flags) if is_language else _translator(flags)
    with join_ranks(device) as ranks, Display() as display:
        outcome = start(
            output, device=device, threads=threads, resume=resume, overwrite=overwrite, ops=ops, watcher=display,
            ranks=ranks,
        )  # fmt: skip
    if ranks.rank == 0:
        say(next_step(outcome, output, overwrite, ops) or _kept(outcome, naming(output, ops), is_language))
        if json:
            facts = ("steps", "parameters", "loss", "ended", "best", "resumed_from", "adaptation")
            speed = {"target_tokens": outcome.rows, "train_seconds": outcome.seconds}
            print_json({name: getattr(outcome, name) for name in facts} | speed)
    finish(outcome, output)


def _language_model(flags: dict[str, Any]) -> Callable[..., "Outcome"]:
    from whygrad.tasks.language.settings import Settings
    from whygrad.tasks.language.texts import Sources
    from whygrad.tasks.language.train import train_language_model

    settings = Settings(**{name: flags[name] for name in Settings.model_fields})
    sources = Sources(flags["corpus"], flags["valid"] or (), flags["encoding"])
    return partial(train_language_model, sources, settings=settings)


def _translator(flags: dict[str, Any]) -> Callable[..., "Outcome"]:
    from whygrad.tasks.translation.dataset import Sources
    from whygrad.tasks.translation.settings import Settings
    from whygrad.tasks.translation.train import train_translator

    settings = Settings(**{name: flags[name] for name in Settings.model_fields})
    how = {name: flags[name] for name in ("valid", "source", "target", "columns", "encoding", "sheet")}
    sources = Sources(flags["corpus"], [[one] for one in flags["also"] or ()], **how)
    return partial(train_translator, sources, settings=settings)


def _kept(outcome: "Outcome", model: str, is_language: bool) -> str:
    early = "Stopped early, as validation no longer improved. " if outcome.ended == "no gain" else ""
    assert outcome.best  # A run that ends well has been validated.
    scores = "loss {loss:.3f}" if is_language else "BLEU {bleu:.1f} and chrF {chrf:.1f}"
    kept = (
        f"Kept the model of step {outcome.best['step']:,}, with validation {scores.format(**outcome.best)}."
    )
    poor = f" That is poor; `whygrad doctor {model}` says why." * (outcome.best.get("chrf", 100) < 20)
    return f"{early}{kept}{poor}\nTry it: whygrad {'generate' if is_language else 'translate'} {model} TEXT"
