"""This script cleans and mixes the bundled model's training data.

    python tools/zh_en/mix.py DATA DEBIAN OUTPUT

The model's card says what DATA and DEBIAN hold, and how the files in OUTPUT are trained on. Any pair that shares a
side with a validation or test set is dropped.
"""

import gzip
import math
import random
import sys
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from multiprocessing import Pool
from pathlib import Path
from typing import NamedTuple

import interfaces
import regex
from cleaning import SLOT, Pair, clean, normalise
from dictionary import Dictionary

from whygrad.data.corpora.corpus import read_corpus
from whygrad.data.corpora.split import sentence_key


class Source(NamedTuple):
    """This says how one corpus is cleaned, and how much of the mix it makes up."""

    weight: float  # how often an epoch meets each of its pairs
    has_markup: bool = False
    is_from_taiwan: bool = False
    is_loose: bool = False  # Some of its pairs match only in part, so the dictionary checks each.


SOURCES = {
    "tatoeba": Source(4),
    "open-dictionary-examples": Source(2),
    "open-dictionary-definitions": Source(1),
    "taiwan-md": Source(1, is_from_taiwan=True, is_loose=True),
    "cataclysm": Source(1, is_loose=True),
    "gutenberg-google": Source(1),
    "mlqe-pe-wikipedia": Source(2, is_loose=True),
    "un": Source(1.5),
    "woz-human": Source(1),
    "xc-translate": Source(1, is_from_taiwan=True),
    "plurality": Source(2, is_from_taiwan=True, is_loose=True),
    "xquad": Source(3),
    "ud-pud": Source(3),
    "african-storybook": Source(3),
    "taiwan-laws": Source(0.3, is_from_taiwan=True, is_loose=True),
    "python-docs": Source(0.8, has_markup=True),
    "django-docs": Source(0.6, has_markup=True),
    "libreoffice-help": Source(1),
    "d2l": Source(1, has_markup=True, is_loose=True),
    "hf-course": Source(1, has_markup=True, is_loose=True),
    "opensource-guide": Source(2, is_loose=True),
    "libreoffice-interface": Source(1, has_markup=True),
    "firefox-interface": Source(2, has_markup=True),
    "cc-cedict": Source(2.5),
}
# The last run leans towards general prose, which is the model's weakest kind of text. These replace the weights above.
FINAL_WEIGHTS = {
    "tatoeba": 2,
    "open-dictionary-examples": 1,
    "open-dictionary-definitions": 0.4,
    "taiwan-md": 0.8,
    "cataclysm": 0.3,
    "mlqe-pe-wikipedia": 3,
    "un": 2,
    "woz-human": 0.2,
    "xc-translate": 0.5,
    "xquad": 4,
    "ud-pud": 5,
    "taiwan-laws": 0.03,
    "python-docs": 0.2,
    "django-docs": 0.1,
    "libreoffice-help": 0.25,
    "d2l": 0.4,
    "hf-course": 0.4,
    "libreoffice-interface": 0.3,
    "firefox-interface": 1,
    "cc-cedict": 1,
}
SOURCES_WITH_A_TEST_PART = ("python-docs", "libreoffice-help")
HELD_OUT_ONE_IN = 20  # of those sources' pairs
MIN_TEST_WORDS = 4  # A shorter label stands in many sources, and so would test nothing new.

# Taiwan's words that have no other meaning on the mainland. OpenCC's table also changes some that have.
MAINLAND_WORDS = {
    "网际网路": "互联网",
    "网路": "网络",
    "软体": "软件",
    "硬体": "硬件",
    "资讯": "信息",
    "数位": "数字",
    "程式码": "代码",
    "伺服器": "服务器",
    "资料库": "数据库",
    "晶片": "芯片",
    "记忆体": "内存",
    "萤幕": "屏幕",
    "人工智慧": "人工智能",
    "演算法": "算法",
    "智慧型手机": "智能手机",
    "计程车": "出租车",
    "公尺": "米",
    "公分": "厘米",
    "透过": "通过",
    "品质": "质量",
    "专案": "项目",
    "计画": "计划",
    "义大利": "意大利",
    "纽西兰": "新西兰",
    "澳洲": "澳大利亚",
    "南韩": "韩国",
    "雪梨": "悉尼",
    "志工": "志愿者",
    "乙太坊": "以太坊",
}
_TAIWAN_WORD = regex.compile("|".join(MAINLAND_WORDS))


def read_pairs(path: Path) -> list[Pair]:
    """Read the lines that have exactly two columns from a TSV file, which may be compressed."""
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="\n") as lines:
        rows = (line.rstrip("\n").split("\t") for line in lines)
        return [Pair(*row) for row in rows if len(row) == 2]


def write_pairs(path: Path, pairs: Iterable[Pair]) -> None:
    path.write_text("".join(f"{chinese}\t{english}\n" for chinese, english in pairs), encoding="utf-8")


def read_flores(data: Path, part: str) -> list[Pair]:
    chinese = (data / f"flores/{part}.zh").read_text(encoding="utf-8").splitlines()
    english = (data / f"flores/{part}.en").read_text(encoding="utf-8").splitlines()
    return [Pair(*pair) for pair in zip(chinese, english, strict=True)]


def read_source(name: str, data: Path, debian: Path) -> Iterable[Pair]:
    """Return the raw pairs of one of `SOURCES`."""
    if name == "tatoeba":
        return read_pairs(data / "tatoeba-zh-en/train.tsv")
    if name == "libreoffice-interface":
        return interfaces.read_libreoffice(debian)
    if name == "firefox-interface":
        return interfaces.read_firefox(debian)
    return read_pairs(data / f"zh-en/{name}.tsv.gz")


def clean_source(name: str, data: Path, debian: Path) -> list[Pair]:
    """Return a source's clean pairs, without duplicates and without its test part."""
    source = SOURCES[name]
    pairs = read_source(name, data, debian)
    if name in SOURCES_WITH_A_TEST_PART:
        pairs = (pair for pair in pairs if not is_held_out(pair))
    pairs = clean(pairs, source.has_markup)
    if source.is_from_taiwan:
        pairs = map(use_mainland_words, pairs)
    return list(dict.fromkeys(pairs))


def use_mainland_words(pair: Pair) -> Pair:
    chinese = _TAIWAN_WORD.sub(lambda word: MAINLAND_WORDS[word[0]], pair.chinese)
    return Pair(chinese, pair.english)


def is_held_out(pair: Pair) -> bool:
    """Return whether a pair belongs to the test part. A hash decides, so every run agrees."""
    return (
        len(pair.english.split()) >= MIN_TEST_WORDS
        and zlib.crc32(pair.english.encode()) % HELD_OUT_ONE_IN == 0
    )


def collect_test_keys(data: Path, documentation: list[Pair]) -> set[str]:
    """Collect the keys of both sides of every validation and test set, whole and split into sentences."""
    tests = read_flores(data, "dev") + read_flores(data, "devtest") + documentation
    for path in "tatoeba-zh-en/valid.tsv", "tatoeba-zh-en/test.tsv", "acceptance/tatoeba-zh-en.tsv":
        tests += read_pairs(data / path)
    tico = read_corpus([str(data / "formats/tico19-en-zh.tmx.zip")], source="zh", target="en")
    tests += [Pair(*pair) for pair in tico.pairs]
    forms = chain(map(normalise, tests), clean(tests), clean(documentation, has_markup=True))
    return {make_key(side) for side in chain.from_iterable(forms)}


def make_key(text: str) -> str:
    """Return what a sentence is compared by. Which placeholder stands for a piece of code makes no difference."""
    return sentence_key(SLOT.sub("", text))


def sample_by_weight(pairs: list[Pair], weight: float, generator: random.Random) -> Iterator[Pair]:
    """Yield each pair `weight` times on average.

    `whygrad train` drops a pair that it has met before. So further copies are joined two at a time, which also
    teaches the model longer inputs.
    """
    yield from generator.sample(pairs, round(min(1, weight) * len(pairs)))
    for copies_made in range(1, math.ceil(weight)):
        copies = generator.sample(pairs, round(min(1, weight - copies_made) * len(pairs)))
        yield from map(join_pairs, copies[::2], copies[1::2])


def join_pairs(first: Pair, second: Pair) -> Pair:
    """Put two sentences one after the other, and two labels or words into a list."""
    if first.english[-1] in '.?!"':
        return Pair(first.chinese + second.chinese, f"{first.english} {second.english}")
    return Pair(f"{first.chinese}、{second.chinese}", f"{first.english}, {second.english}")


def mix_sources(sources: dict[str, list[Pair]], weights: dict[str, float]) -> list[Pair]:
    """Return one shuffled epoch, in which each source has its weight."""
    generator = random.Random(0)
    mix: list[Pair] = []
    for name, pairs in sources.items():
        mix += sample_by_weight(pairs, weights[name], generator)
    generator.shuffle(mix)
    return mix


def read_sources(data: Path, debian: Path, test_keys: set[str]) -> dict[str, list[Pair]]:
    """Read and clean every source, without the pairs that share a side with a test."""
    names = [name for name in SOURCES if name != "cc-cedict"]
    with Pool() as pool:
        cleaned = pool.starmap(clean_source, [(name, data, debian) for name in names], chunksize=1)
    sources = dict(zip(names, cleaned, strict=True))

    dictionary = Dictionary(data / "zh-en/cc-cedict.txt.gz")
    for name in names:
        if SOURCES[name].is_loose:
            sources[name] = list(filter(dictionary.confirms, sources[name]))
    sources["cc-cedict"] = dictionary.make_pairs(chain(*sources.values()))

    for name, pairs in sources.items():
        sources[name] = [pair for pair in pairs if test_keys.isdisjoint(map(make_key, pair))]
    return sources


def main(data: Path, debian: Path, output: Path) -> None:
    """Write each clean source, the two training mixes, the validation set and the documentation's test set."""
    documentation: list[Pair] = []
    for name in SOURCES_WITH_A_TEST_PART:
        documentation += filter(is_held_out, read_source(name, data, debian))
    sources = read_sources(data, debian, collect_test_keys(data, documentation))
    (output / "sources").mkdir(parents=True, exist_ok=True)
    for name, pairs in sources.items():
        write_pairs(output / f"sources/{name}.tsv", pairs)
        words = sum(len(pair.english.split()) for pair in pairs)
        print(f"{name:30}{len(pairs):10,} pairs{words:12,} words")

    weights = {name: source.weight for name, source in SOURCES.items()}
    write_pairs(output / "train.tsv", mix_sources(sources, weights))
    write_pairs(output / "final.tsv", mix_sources(sources, weights | FINAL_WEIGHTS))
    validation = read_flores(data, "dev")[::3] + read_pairs(data / "tatoeba-zh-en/valid.tsv")[::3]
    write_pairs(output / "valid.tsv", map(normalise, validation))
    write_pairs(output / "documentation-test.tsv", documentation)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
