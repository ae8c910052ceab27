"""Random corpora, saved in random ordinary ways."""

import csv
import gzip
import json
import random
from xml.sax.saxutils import escape

import pytest
from corpus_files import json_lines, mo, po, quoted, sides, tmx, tsv, workbook, xliff1, xliff2

from whygrad.data.corpora.corpus import read_corpus
from whygrad.errors import InputError

ENGLISH = "the and you your that this with what have house water friend today small green reads it's"
LANGUAGES = {  # some words, and the encoding that Windows saves them in
    "zh": ("我们 今天 喜欢 房子 朋友 没有 学校 可以 什么 时候 再见", "gbk"),
    "ja": ("わたし 今日 は です 学校 ともだち を 見る ありがとう", "cp932"),
    "ko": ("나는 오늘 학교에 친구 좋아요 없다 사람 그리고", "cp949"),
    "ru": ("это сегодня дом друг не школа можно что когда да нет", "cp1251"),
    "fr": ("été là où déjà garçon maison très après école oui\xa0!", "cp1252"),
    "el": ("σήμερα σπίτι φίλος δεν σχολείο είναι και", "cp1253"),
    "ar": ("اليوم بيت صديق في مدرسة هذا من", "cp1256"),
    "hi": ("आज घर दोस्त नहीं स्कूल है और", "utf-8"),
}


def sentence(draw, words):
    chosen = draw.choices(words.split(" "), k=draw.randint(4, 6))
    chosen[1] = draw.choice(["{},", "{};", '"{}"', "{} &", "{}", "{}", "{}"]).format(chosen[1])
    return " ".join(chosen) + draw.choice(".?!")


def table(draw, pairs, code):
    """Its rows, with some of a header, a title, row numbers and empty rows."""
    header = draw.choice([None, (code, "en"), ("source", "target"), ("Original", "English")])
    rows = list(pairs)
    if header and draw.random() < 0.3:
        header, rows = ("id", *header), [(i, *row) for i, row in enumerate(rows, 1)]
    for _ in range(draw.choice([0, 0, 1, 3])):
        rows.insert(draw.randint(0, len(rows)), draw.choice([(), ("",) * len(header or "ab")]))
    title = draw.choice([[], [], [("Week 3",)], [("Sentences for week 3", ""), ()]])
    return [*title, header, *rows] if header else rows


def saved(draw, pairs, code, encoding):
    """{file name: content}"""
    rows, ending = table(draw, pairs, code), draw.choice(["\n", "\r\n"])
    declared = encoding.removesuffix("-sig")
    header = f"Language: en\nContent-Type: text/plain; charset={declared}\n"
    xml = f'<?xml version="1.0" encoding="{declared}"?>\n'
    quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    records = [{code: source, "en": target} for source, target in pairs]
    xliff = draw.choice([xliff1, xliff2])
    ways = [
        lambda: {"a.csv": quoted(rows, delimiter=draw.choice(",;"), quoting=quoting, lineterminator="\n")},
        lambda: {draw.choice(["a.tsv", "a.txt"]): tsv(rows)},
        lambda: {"a.txt": quoted(rows, delimiter="\t", lineterminator="\n")},
        lambda: {"a.xlsx": workbook(pairs=rows)},
        lambda: {f"a.{end}": tsv([pair[i]] for pair in pairs) for i, end in enumerate([code, "en"])},
        lambda: {"a.jsonl": json_lines(records)},
        lambda: {"a.json": json.dumps({"data": records}, ensure_ascii=False, indent=draw.choice([None, 2]))},
        lambda: {"a.po": po(pairs, header)},
        lambda: {"a.mo": mo(pairs, header, declared.replace("16", "8"))},
        lambda: {"a.tmx": tmx(({code: escape(a), "en": escape(b)} for a, b in pairs), xml)},
        lambda: {"a.xlf": xml + xliff(sides(pairs)).replace('"zh-CN"', '"zh"').replace('"zh"', f'"{code}"')},
    ]
    return {
        name: content if isinstance(content, bytes) else content.replace("\n", ending).encode(encoding)
        for name, content in draw.choice(ways)().items()
    }


@pytest.mark.parametrize("seed", range(12))
def test_a_corpus_gives_its_pairs_however_it_is_saved_or_says_why_not(save, seed):
    draw = random.Random(seed)
    for _ in range(25):
        code = draw.choice(list(LANGUAGES))
        words, code_page = LANGUAGES[code]
        count = draw.choice([1, 2, 3, int(1000 ** draw.random()), int(1001 ** draw.random() ** 0.5)])
        pairs = list({sentence(draw, words): sentence(draw, ENGLISH) for _ in range(count)}.items())
        encoding = draw.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", code_page])
        files = saved(draw, pairs, code, encoding)
        if draw.random() < 0.2:
            files = {name + ".gz": gzip.compress(content) for name, content in files.items()}
        paths = [save(name, content) for name, content in files.items()]
        try:
            corpus = read_corpus(paths)
            found, said = corpus.pairs, " ".join(corpus.notes)
        except InputError as error:
            found, said = None, str(error)
        if found != pairs and not encoding.startswith("utf") and "--encoding" in said:
            found = read_corpus(paths, encoding=encoding).pairs  # A few words can be in any code page.
        assert found == pairs, (said, encoding, {name: content[:300] for name, content in files.items()})
