"""This module is the second half of `whygrad demo`: a Transformer learns a synthetic phrasebook, and is tested.

The *phrasebook* is a Chinese→English corpus that a small grammar generates.
"""

from pathlib import Path

from whygrad.backends.user_ops import UserOps
from whygrad.cli.output import exit_if_failed, print_message, quoted
from whygrad.insight.render.blocks import command_line
from whygrad.messages import Message, in_context, join
from whygrad.tasks.translation.corpora.phrasebook import unseen_pairs
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.train import train_translator
from whygrad.tasks.translation.translator import Translator
from whygrad.training.progress import ConsoleReporter

SETTINGS = TranslationSettings(width=64, ffn=128, layers=2, steps=500, batch_tokens=500, lr=0.01)
PAIRS_TESTED = 500
PAIRS_SHOWN = 6
SAMPLE_SENTENCE = "我该回家了。"  # "I should go home."


def show_translator(folder: Path, is_kept: bool, user_ops: UserOps, device: str) -> None:
    """Train a translator in `folder`, test it, and suggest what to try next.

    `is_kept` is False if the folder is a temporary one.
    """
    _print_paragraph(
        Message(
            "Now the same hand-written derivatives train a Chinese→English Transformer. Its corpus is synthetic:\n"
            "a small grammar generated it, so it is far easier than real language."
        )
    )
    # The equivalent command is only printed, and names "demo" in place of a temporary folder.
    shown_folder = folder if is_kept else Path("demo", folder.name)
    command = command_line("train", "phrasebook", *SETTINGS.flags(), "-o", shown_folder)
    print_message(f"$ {command}\n")
    with ConsoleReporter(samples=False) as display:
        outcome = train_translator(
            "phrasebook", folder, SETTINGS, device=device, ops=user_ops, overwrite=True, reporter=display
        )
    if outcome.signal:  # A signal, such as Ctrl-C's, stopped the training.
        exit_if_failed(outcome, folder)

    pairs = unseen_pairs(PAIRS_TESTED)  # from the same grammar, but not in the training corpus
    _show_test(Translator.load(folder, device=device, ops=user_ops), pairs)
    first_source, _ = pairs[0]
    _show_next_steps(folder if is_kept else None, first_source)


def _show_test(translator: Translator, pairs: list[tuple[str, str]]) -> None:
    """Print a few translations, with the right one beside any that is wrong, and the share that is exactly right."""
    sources = [source for source, _ in pairs]
    references = [reference for _, reference in pairs]
    translations = translator.translate(sources)
    _print_paragraph(Message("Sentences that it never saw:"))
    for source, reference, translation in zip(sources[:PAIRS_SHOWN], references, translations, strict=False):
        correction = "" if translation == reference else f"  ✗ {reference}"
        print_message(f"  {source}\n    {translation}{correction}")
    right_count = sum(
        translation == reference for translation, reference in zip(translations, references, strict=True)
    )
    _print_paragraph(
        Message(
            "{right} of {total} unseen sentences are exactly right ({share:.1%}). "
            "It knows nothing beyond the phrasebook.",
            right=right_count,
            total=len(pairs),
            share=right_count / len(pairs),
        )
    )


def _show_next_steps(kept_folder: Path | None, sentence: str) -> None:
    """Print some commands to try, each with a comment."""
    _print_paragraph(in_context("demo", "Next:"))
    if kept_folder:
        _suggest(
            f"translate -m {quoted(kept_folder)} {sentence}",
            in_context("demo", "this model"),
        )
    _suggest(
        f"translate {SAMPLE_SENTENCE}",
        Message("the bundled model, trained on real sentences"),
    )
    _suggest("serve", Message("click any number, in a browser"))
    _suggest("train pairs.tsv -o my-model", Message("your own sentence pairs"))


def _suggest(command: str, comment: Message) -> None:
    print_message(join([f"  whygrad {command}", comment], "   # "))


def _print_paragraph(message: Message) -> None:
    print()
    print_message(message)
