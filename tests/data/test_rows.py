import pytest
from corpus_files import PAIRS, quoted, tsv, workbook

from whygrad.data.corpora.corpus import read_corpus
from whygrad.data.tables.table import read_table
from whygrad.errors import InputError
from whygrad.files.text import MAX_LINE_CHARACTERS

TABLE = [["width", "height", "kind"], ["1.5", "2", "a, b"], ["3", "", "c"], ["4", "5", "d"]]
SAVED = {
    "a.csv": quoted(TABLE),
    "a.tsv": tsv(TABLE),
    "semicolons.csv": quoted(TABLE, delimiter=";"),
    "untidy.csv": quoted(
        [["Sizes, 2024"], [], *([f" {a}", b, c, ""] for a, b, c in TABLE), ["", "", "", ""]]
    ),
    "spaces.txt": 'width  height kind\n1.5 2 "a, b"\n3 "" c\n  4 5 d\n',
    "a.xlsx": workbook(a=[["Sizes"], TABLE[0], [1.5, 2.0, "a, b"], [], [3, None, "c"], [4, 5, "d"]]),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(save, name):
    table = read_table(save(name, SAVED[name]))
    assert [table.header, *map(list, zip(*table.columns, strict=True))] == TABLE


def test_rows_keep_their_numbers(save):
    assert read_table(save("a.xlsx", SAVED["a.xlsx"])).lines == [3, 5, 6]


def test_decimal_commas_do_not_separate(save):
    for text in "1,5;2,5\n3,5;4,5\n", "x y\n1,5 2,5\n3,5 4,5\n":
        assert read_table(save("a.csv", text)).columns == [["1.5", "3.5"], ["2.5", "4.5"]]
    assert read_table(save("a.csv", "x\n1,5\n2\n3,5\n")).columns == [["1.5", "2", "3.5"]]


def test_a_row_with_too_many_cells_is_refused(save):
    with pytest.raises(InputError, match="line 3: 3 cells"):
        read_table(save("a.csv", "x,y\n1,2\n3,4,5\n6,7\n"))


def test_a_long_cell_is_skipped_up_to_the_stated_limit(save):
    corpus = read_corpus([save("a.csv", quoted([*PAIRS, ("长", "long, " * 25_000)]))])
    assert (corpus.pairs, list(corpus.skipped.values())) == (PAIRS, [[9]])
    with pytest.raises(InputError, match="line 9: a cell may have 1,000,000"):
        read_corpus(
            [save("a.csv", quoted([*PAIRS, ("长", ("x" * 999 + "\n") * (MAX_LINE_CHARACTERS // 999))]))]
        )


def test_a_repeated_header_is_left_out_of_a_corpus_and_of_a_table(save):
    corpus = read_corpus([save("a.tsv", tsv([("zh", "en"), *PAIRS[:3], ("zh", "en"), *PAIRS[3:]]))])
    table = read_table(save("a.csv", quoted([*TABLE, *TABLE])))
    assert (corpus.pairs, len(table)) == (PAIRS, 6)
    for notes in corpus.notes, table.notes:
        assert any("Repeats of the header" in note and "line 5" in note for note in notes)
