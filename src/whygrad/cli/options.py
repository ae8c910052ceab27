"""This module declares the flags and positional arguments that several subcommands share."""

from pathlib import Path
from typing import Annotated

from whygrad.flag_spec import FlagSpec, PositionalSpec
from whygrad.messages import Message

# The data.
Corpus = Annotated[
    list[str],
    PositionalSpec(
        Message(
            "Files or a folder of sentence pairs, two line-aligned files, their prefix, or a corpus's name. For a language model, text files or their folder.",
            zh="句对文件或文件夹、两个逐行对齐的文件或它们的共同前缀，或者语料库的名字。语言模型则用文本文件或文件夹。",
        ),
        metavar="CORPUS",
    ),
]
Table = Annotated[
    str,
    PositionalSpec(
        Message(
            "A CSV or Excel file, or: and, or, xor, moons, circles, spiral.",
            zh="CSV 或 Excel 文件，或者 and、or、xor、moons、circles、spiral 之一。",
        ),
        metavar="DATA",
    ),
]
From = Annotated[
    str | None,
    FlagSpec(
        Message("The source language, such as zh.", zh="源语言，如 zh。"),
        metavar="LANGUAGE",
        names=("--from",),
    ),
]
To = Annotated[
    str | None,
    FlagSpec(
        Message("The target language, such as en.", zh="目标语言，如 en。"),
        metavar="LANGUAGE",
        names=("--to",),
    ),
]
Columns = Annotated[
    str | None,
    FlagSpec(
        Message(
            "The source and target columns, by number or by header.", zh="原文列和译文列，用序号或表头指定。"
        ),
        metavar="2,1",
    ),
]
Encoding = Annotated[
    str | None,
    FlagSpec(
        Message("The files' encoding. [default: detected]", zh="文件的编码。[默认：自动识别]"), metavar="NAME"
    ),
]
Sheet = Annotated[
    str | None,
    FlagSpec(
        Message(
            "The workbook's sheet. [default: the longest]", zh="工作簿里的哪张工作表。[默认：行数最多的]"
        ),
        metavar="NAME",
    ),
]
MovedData = Annotated[
    list[str] | None,
    FlagSpec(
        Message("The training data, if it has moved.", zh="训练数据；如果它挪了位置，就要给出。"),
        metavar="FILE",
    ),
]

# The model.
AnyModel = Annotated[
    str | None,
    FlagSpec(
        Message(
            "A folder, a hub name, or opus-mt with {--from} and {--to}. [default: the bundled Chinese ⇄ English]",
            zh="模型文件夹、Hugging Face 上的名字，或 opus-mt（需要 {--from} 和 {--to}）。[默认：自带的中英互译模型]",
        ),
        metavar="MODEL",
        names=("--model", "-m"),
    ),
]
Translator = Annotated[
    str | None,
    FlagSpec(
        Message(
            "A folder, a hub name, or opus-mt for the published model of {--from} and {--to}. [default: the bundled Chinese ⇄ English; for other languages, opus-mt]",
            zh="模型文件夹、Hugging Face 上的名字，或 opus-mt（按 {--from} 和 {--to} 选用公开的模型）。[默认：自带的中英互译模型；其他语言用 opus-mt]",
        ),
        metavar="MODEL",
        names=("--model", "-m"),
    ),
]
OpsFile = Annotated[
    Path | None,
    FlagSpec(
        Message(
            "Your own operations, to replace ours or to add to them.",
            zh="你自己写的运算，可以替换或补充内置的运算。",
        ),
        metavar="FILE.py",
    ),
]

# Where to compute.
Device = Annotated[
    str,
    FlagSpec(
        Message(
            "Where to compute. reference runs ops/ alone, with no kernel.",
            zh="在哪里计算。reference 只运行 ops/ 里的公式，不用加速内核。",
        ),
        metavar="cpu|reference|cuda|torch-cpu",
    ),
]
HostDevice = Annotated[
    str,
    FlagSpec(
        Message(
            "reference runs ops/ alone, with no kernel.", zh="reference 只运行 ops/ 里的公式，不用加速内核。"
        ),
        metavar="cpu|reference",
    ),
]
Threads = Annotated[
    int | None,
    FlagSpec(
        Message("How many cores to use. [default: all]", zh="使用多少个处理器核心。[默认：全部]"), min=1
    ),
]
Int8 = Annotated[
    bool,
    FlagSpec(
        Message(
            "Round the dense layers to 8 bits: faster, and nearly the same.",
            zh="把全连接层量化为 8 位：更快，结果几乎不变。",
        ),
        names=("--int8",),
    ),
]

# How to translate.
Beam = Annotated[
    int | None,
    FlagSpec(
        Message(
            "How many candidates to follow; 1 is greedy. [default: 5]",
            zh="束搜索的束宽；1 即贪心搜索。[默认：5]",
        ),
        min=1,
    ),
]
LengthPenalty = Annotated[
    float | None,
    FlagSpec(
        Message(
            "Rank by log-probability / length to this power. [default: the model's]",
            zh="长度惩罚：候选按“对数概率 / 长度的这么多次方”排序。[默认：随模型]",
        ),
        min=0,
        max=10,
    ),
]
Memory = Annotated[
    str | None,
    FlagSpec(
        Message(
            "Approved translations, which are reused as they are.",
            zh="翻译记忆库：已经审定的译文，会原样沿用。",
        ),
        metavar="CORPUS",
    ),
]
Glossary = Annotated[
    str | None,
    FlagSpec(
        Message("Terms, each with the translation to use.", zh="术语表：各个术语及其规定的译法。"),
        metavar="FILE",
    ),
]
Protect = Annotated[
    bool,
    FlagSpec(
        Message(
            "Carry numbers, placeholders, addresses and the like past the model, unchanged.",
            zh="保护数字、占位符、网址等，不让模型改动它们。",
        )
    ),
]

# The results.
Output = Annotated[
    Path,
    FlagSpec(
        Message("The folder to save the model in.", zh="保存模型的文件夹。"),
        metavar="DIR",
        names=("--output", "-o"),
    ),
]
Overwrite = Annotated[
    bool,
    FlagSpec(
        Message("Replace the model that is already in the folder.", zh="覆盖文件夹里已有的模型。"),
        names=("--overwrite",),
    ),
]
Resume = Annotated[
    bool,
    FlagSpec(
        Message("Go on from the folder's checkpoint.", zh="从文件夹里的检查点继续训练。"), names=("--resume",)
    ),
]
Json = Annotated[
    bool,
    FlagSpec(
        Message("Print the result as one JSON object.", zh="把结果输出为一个 JSON 对象。"), names=("--json",)
    ),
]
Html = Annotated[
    Path | None,
    FlagSpec(
        Message("Write the report as one self-contained web page.", zh="把报告写成一个独立的网页文件。"),
        metavar="FILE",
    ),
]


def one_or_several(paths: list[str] | None) -> str | list[str] | None:
    """Return the values of a repeatable flag as Python's functions take them: one path alone, or a list."""
    if not paths:
        return None
    return paths[0] if len(paths) == 1 else paths
