import random

import pytest
from corpus_files import PAIRS, tsv

from whygrad.data.corpora.corpus import read_corpus
from whygrad.errors import InputError

FAULTY = [
    ("只有中文。", " "),
    PAIRS[0],
    ("长" * 400, "long " * 400),
    ("好。", "This is the translation of some other and much longer sentence."),
    ("Not done yet.", "Not done yet."),
    ("一个", "制表符", "A tab"),
]
DIGITS = [" ".join(f"{n:05}") for n in random.Random(0).sample(range(10**5), 60)]
LEGITIMATE = {
    "copy": [(text, text) for text in DIGITS],
    "reverse": [(text, text[::-1]) for text in DIGITS if text != text[::-1]],
    "numbers": [("1", "one"), ("10", "ten"), ("1000000", "one million"), ("77", "seventy-seven")],
    "repeated": [("a", "b"), ("c", "d"), ("e", "f")] * 20,
    "corrections": [(en if i % 2 else en.lower(), en) for i, (_, en) in enumerate(PAIRS)],
    "short": [*PAIRS, ("好", "That will do nicely."), ("中华人民共和国", "PRC")],
    "labels": [("so " * [2, 15, 15, 90, 300][i % 5] + f"good {i}", "yes") for i in range(40)],
}


def test_each_fault_is_skipped_with_its_reason_and_line(save):
    corpus = read_corpus([save("a.tsv", tsv([*PAIRS[:4], *FAULTY, *PAIRS[4:]]))])
    assert (corpus.pairs, corpus.lines) == (PAIRS, [1, 2, 3, 4, 11, 12, 13, 14])
    reasons = ["blank", "duplicate", "too long", "lopsided", "untranslated", "extra cells"]
    assert corpus.skipped == {reason: [line] for line, reason in enumerate(reasons, 5)}


def test_nothing_is_filtered_for_scoring(save):
    corpus = read_corpus([save("a.tsv", tsv([*PAIRS, *FAULTY]))], clean=False)
    assert (len(corpus.pairs), corpus.skipped) == (len(PAIRS) + len(FAULTY), {})


@pytest.mark.parametrize("task", LEGITIMATE)
def test_an_unusual_task_keeps_all_its_pairs(save, task):
    assert read_corpus([save("a.tsv", tsv(LEGITIMATE[task]))]).pairs == LEGITIMATE[task]


def test_losing_every_pair_is_refused_with_the_counts(save):
    path = save("a.tsv", tsv([("", "Only English."), *((en, en) for _, en in PAIRS)]))
    with pytest.raises(InputError, match="1 blank, 8 untranslated"):
        read_corpus([path])
    assert len(read_corpus([path], source="en", target="en").pairs) == 8


def test_accents_are_spelled_one_way_and_a_no_break_space_stays(save):
    assert read_corpus([save("a.tsv", "咖啡馆？ \tthe\xa0cafe\u0301\0\n")], encoding="utf-8").pairs == [
        ("咖啡馆？", "the\xa0café")
    ]


def test_the_digest_follows_the_pairs_and_their_order(save):
    digests = [read_corpus([save("a.tsv", tsv(rows))]).digest() for rows in (PAIRS, PAIRS * 2, PAIRS[::-1])]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    ("name", "rows"),
    [("g2p-dutch/train.tsv", 8000), ("tatoeba-zh-en/train.tsv", 55370), ("multi30k/raw/train", 29000)],
)
def test_real_corpora_lose_almost_nothing(real_data, name, rows):
    corpus = read_corpus([str(real_data / name)])
    assert len(corpus.pairs) + sum(map(len, corpus.skipped.values())) == rows
    assert len(corpus.pairs) > 0.999 * rows
