import gzip

import pytest
from corpus_files import PAIRS, tsv, zipped

from whygrad.data.corpora.corpus import read_corpus
from whygrad.errors import InputError

ZH, EN = ("".join(text + "\n" for text in side) for side in zip(*PAIRS, strict=True))


@pytest.mark.parametrize("inside", ["\r", "\u2028", "\x85", "\f", "\t"])
def test_only_a_line_feed_ends_a_line(save, inside):
    corpus = read_corpus([save("a.zh", ZH), save("a.en", EN.replace("go out", f"go{inside}out"))])
    assert corpus.pairs == [(PAIRS[0][0], f"I don't want to go{inside}out today."), *PAIRS[1:]]


def test_line_ends_a_bom_and_blank_last_lines_change_nothing(save):
    corpus = read_corpus(
        [save("a.zh", ZH.replace("\n", "\r\n") + "\r\n", "utf-8-sig"), save("a.en", EN.strip())]
    )
    assert (corpus.pairs, corpus.skipped) == (PAIRS, {})


def test_a_blank_line_on_one_side_costs_only_its_own_pair(save):
    paths = [save("a.zh", ZH.replace(PAIRS[1][0], "")), save("a.en", EN)]
    corpus = read_corpus(paths)
    assert (corpus.pairs, corpus.skipped) == ([PAIRS[0], *PAIRS[2:]], {"blank": [2]})
    assert corpus.lines == [1, 3, 4, 5, 6, 7, 8]
    assert read_corpus(paths, clean=False).pairs == [PAIRS[0], ("", PAIRS[1][1]), *PAIRS[2:]]


def test_unequal_line_counts_name_both_files_and_both_counts(save):
    with pytest.raises(InputError, match=r"a\.zh has 8 lines and .*a\.en has 10"):
        read_corpus([save("a.zh", ZH), save("a.en", EN + "More.\nAnd more.\n")])


def test_each_file_has_its_own_encoding(save):
    corpus = read_corpus([save("a.zh", ZH, "gbk"), save("a.en", EN, "utf-16")])
    assert (corpus.pairs, corpus.encoding) == (PAIRS, "gb18030, utf-16")
    assert sum("--encoding" in note for note in corpus.notes) == 2


@pytest.mark.parametrize(
    "names", ["a.zh a.en", "a.zh-CN.txt a.en-US.txt", "a_chinese.txt a_english.txt", "a.src a.tgt"]
)
def test_a_prefix_finds_its_two_files(save, tmp_path, names):
    for name, text in zip([*names.split(), "a.log", "ab.fr"], [ZH, EN, "?", "?"], strict=True):
        save(name, text)
    corpus = read_corpus([str(tmp_path / "a")])
    assert corpus.pairs == PAIRS
    assert read_corpus(corpus.location).digest() == corpus.digest()
    assert read_corpus(corpus.location, source="en").pairs == [(en, zh) for zh, en in PAIRS]


def test_a_prefix_of_three_languages_needs_a_choice(save, tmp_path):
    for name, text in {"a.zh.gz": gzip.compress(ZH.encode()), "a.en": EN, "a.fr": "Bonjour.\n"}.items():
        save(name, text)
    with pytest.raises(InputError, match=r"a\.en, .*a\.fr, .*a\.zh"):
        read_corpus([str(tmp_path / "a")])
    assert read_corpus([str(tmp_path / "a")], source="cmn", target="English").pairs == PAIRS


def test_an_archive_may_hold_the_two_files(save):
    members = {"README": "Hello", "T.cmn-en.cmn": ZH, "T.cmn-en.en": EN, "T.cmn-en.xml": "<cesAlign/>"}
    assert read_corpus([save("a.zip", zipped(members))]).pairs == PAIRS


def test_two_whole_corpora_are_not_taken_for_aligned_files(save):
    for suffix in ".tsv", ".txt":
        paths = [save("a" + suffix, tsv(PAIRS[:4])), save("b" + suffix, tsv(PAIRS[4:]))]
        assert read_corpus(paths).pairs == PAIRS


def test_two_plain_files_are_aligned_whatever_their_names(save):
    assert read_corpus([save("first.txt", ZH), save("second", EN)]).pairs == PAIRS
    assert read_corpus([save("a.zip", zipped({"first.txt": ZH, "second.txt": EN}))]).pairs == PAIRS


def test_what_is_no_corpus_is_named(save, tmp_path):
    for path, problem in {
        str(tmp_path / "absent.tsv"): "does not exist",
        str(tmp_path): "No file in .* holds the pairs",
        save("empty.tsv", "\n\n"): "is empty",
        save("alone.en", EN): "only one column",
        save("a.parquet", "PAR1"): "cannot be read",
    }.items():
        with pytest.raises(InputError, match=problem):
            read_corpus([path])
