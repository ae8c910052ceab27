"""The demo's second act: a Transformer learns a phrasebook, and translates sentences that it never saw."""

from pathlib import Path

from typer import Exit

from whygrad.backends.user_ops import UserOps
from whygrad.cli.output import quoted
from whygrad.core.language import Language, Text
from whygrad.errors import plain
from whygrad.insight.findings import command_line
from whygrad.tasks.translation.corpora.phrasebook import unseen_pairs
from whygrad.tasks.translation.settings import Settings
from whygrad.tasks.translation.train import train_translator
from whygrad.tasks.translation.translator import Translator
from whygrad.training.progress import Display

SETTINGS = Settings(width=64, ffn=128, layers=2, steps=500, batch_tokens=500, lr=0.01)
TESTED, SHOWN = 500, 6


def show_translator(folder: Path, is_kept: bool, language: Language, user_ops: UserOps, device: str) -> None:
    def show(en: str, zh: str) -> None:
        print(plain(f"\n{Text(en, zh).to(language)}"), flush=True)

    show(
        "Now the same hand-written derivatives train a Chinese→English Transformer. Its corpus is synthetic:\n"
        "a small grammar generated it, so it is far easier than real language.",
        "现在，用同样手写的导数训练一个中译英的 Transformer。语料是合成的：它由一套小语法生成，比真实的语言容易得多。",
    )
    shown = folder if is_kept else Path("demo", folder.name)
    print(plain(f"$ {command_line('train', 'phrasebook', *SETTINGS.flags(), '-o', shown)}\n"), flush=True)
    with Display(samples=False) as display:
        outcome = train_translator(
            "phrasebook", folder, SETTINGS, device=device, ops=user_ops, overwrite=True, watcher=display
        )
    if outcome.signal:
        raise Exit(128 + outcome.signal)

    pairs = unseen_pairs(TESTED)
    translations = Translator.load(folder, device=device, ops=user_ops).translate(
        [source for source, _ in pairs]
    )
    show("Sentences that it never saw:", "它从没见过的句子：")
    for (source, target), translation in zip(pairs[:SHOWN], translations, strict=False):
        print(f"  {source}\n    {translation}" + f"  ✗ {target}" * (translation != target))
    right = sum(translation == target for (_, target), translation in zip(pairs, translations, strict=True))
    share = f"{right / len(pairs):.1%}"
    show(
        f"{right} of {len(pairs)} unseen sentences are exactly right ({share}). "
        "It knows nothing beyond the phrasebook.",
        f"{len(pairs)} 个没见过的句子中，{right} 个完全正确（{share}）。除了这本短语手册，它什么都不会。",
    )
    show("Next:", "接下来：")
    steps = [
        (f"translate -m {quoted(folder)} {pairs[0][0]}", Text("this model", "刚训练的模型")),
        (
            "translate 我该回家了。",
            Text("the bundled model, trained on real sentences", "自带的模型，用真实的句子训练"),
        ),
        ("serve", Text("click any number, in a browser", "在浏览器里点击任何一个数")),
        ("train pairs.tsv -o my-model", Text("your own sentence pairs", "用你自己的句对训练")),
    ]
    for words, what in steps[not is_kept :]:
        print(plain(f"  whygrad {words}   # {what.to(language)}"))
