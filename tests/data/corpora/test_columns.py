import pytest
from corpus_files import PAIRS, tsv

from whygrad.data.corpora.corpus import read_corpus
from whygrad.errors import InputError
from whygrad.text.languages import guess_language, language_code

BACKWARDS = [(en, zh) for zh, en in PAIRS]
GERMAN = [(en, f"Der {i}. Satz ist ohne Umlaute geschrieben.") for i, (_, en) in enumerate(PAIRS)]


@pytest.mark.parametrize(
    "name",
    [
        "zh",
        "zh-CN",
        "zh_cn",
        "ZH-Hant-TW",
        "cmn",
        "zho",
        "Chinese",
        "Chinese (Simplified)",
        "中文",
        "简体中文",
    ],
)
def test_a_language_has_many_names(save, name):
    assert language_code(name) == "zh"
    assert read_corpus([save("a.tsv", tsv([("English", name), *BACKWARDS]))], source="zh").pairs == PAIRS
    assert read_corpus([save("a.tsv", tsv([("en", "zh"), *BACKWARDS]))], source=name).pairs == PAIRS


def test_other_languages_are_known_by_code_and_name():
    names = ["ger", "Deutsch", "德语", "pt_BR", "英文", "日本語", "yue", "banana"]
    assert [language_code(name) for name in names] == ["de", "de", "de", "pt", "en", "ja", "yue", None]


def test_a_language_is_guessed_only_where_that_is_sure():
    texts = ["我该回家了。", "家に帰ります。", "집에 가요.", "Я иду домой.", "Ich gehe nach Hause.", "1 2 3"]
    assert [guess_language(text) for text in texts] == ["zh", "ja", "ko", None, None, None]


@pytest.mark.parametrize("asked", [{"source": "zh"}, {"target": "en"}, {"source": "zh", "target": "en"}])
def test_columns_the_other_way_round_are_swapped_aloud(save, asked):
    corpus = read_corpus([save("a.tsv", tsv(BACKWARDS))], **asked)
    assert corpus.pairs == PAIRS
    assert "other way round" in corpus.notes[0]


def test_english_is_told_from_another_language_in_its_script(save):
    assert read_corpus([save("a.tsv", tsv(GERMAN))], source="de").pairs == [(de, en) for en, de in GERMAN]


def test_a_direction_that_cannot_be_checked_is_said_aloud(save):
    corpus = read_corpus([save("a.tsv", "Hund\tchien\nKatze\tchat\n")], source="fr", target="de")
    assert "source is taken to be column 1: Hund" in corpus.notes[0]


def test_a_header_that_belies_its_column_is_pointed_out(save):
    corpus = read_corpus([save("a.tsv", tsv([("zh", "en"), *BACKWARDS]))], source="zh")
    assert "not like zh" in corpus.notes[0]


@pytest.mark.parametrize("source", ["ru", "chinse"])
def test_a_language_that_is_not_there_is_refused(save, source):
    with pytest.raises(InputError, match=f"does not seem to hold {source}"):
        read_corpus([save("a.tsv", tsv(PAIRS))], source=source)


def test_three_text_columns_show_the_choices_and_take_a_choice(save):
    rows = [(de, zh, en) for (zh, en), (_, de) in zip(PAIRS, GERMAN, strict=True)]
    path = save("a.tsv", tsv([("Deutsch", "中文", "English"), *rows]))
    with pytest.raises(InputError, match=r"(?s)--columns.*1 \(Deutsch\): Der.*2 \(中文\).*3 \(English\)"):
        read_corpus([path])
    for choice in {"columns": "2,3"}, {"columns": "zh, ENGLISH"}, {"source": "zh", "target": "en"}:
        assert read_corpus([path], **choice).pairs == PAIRS
    for columns in "2", "2,2", "2,9", "0,1", "2,3,1":
        with pytest.raises(InputError, match="does not name two columns"):
            read_corpus([path], columns=columns)


def test_columns_may_name_any_header(save):
    assert (
        read_corpus([save("a.tsv", tsv([("back", "front"), *BACKWARDS]))], columns="Front,Back").pairs
        == PAIRS
    )


@pytest.mark.parametrize("first", [("English", "英语"), ("He is.", "Er ist."), ("answer", "答案")])
def test_a_first_pair_is_not_mistaken_for_a_header(save, first):
    assert read_corpus([save("a.tsv", tsv([first, *BACKWARDS]))]).pairs[0] == first


def test_row_numbers_are_not_a_translation(save):
    with pytest.raises(InputError, match="only one column of text"):
        read_corpus([save("a.tsv", tsv([("id", "zh"), *((i, zh) for i, (zh, _) in enumerate(PAIRS))]))])


@pytest.mark.parametrize(
    "rows",
    [[("no", "non"), ("yes", "oui"), ("dog", "chien")], [("it", "es"), *GERMAN]],
    ids=["words", "text"],
)
def test_words_that_are_also_codes_are_a_pair(save, rows):
    corpus = read_corpus([save("a.tsv", tsv(rows))])
    assert corpus.pairs == rows
    assert corpus.source_language in (None, "en")


@pytest.mark.parametrize("header", [("no", "sv"), ("it", "es")])
def test_such_a_code_beside_a_plain_one_is_a_heading(save, header):
    corpus = read_corpus([save("a.tsv", tsv([header, ("hund", "perro"), ("katt", "gato")]))])
    assert (len(corpus.pairs), corpus.source_language, corpus.target_language) == (2, *header)


def test_my_translation_is_not_burmese(save):
    corpus = read_corpus([save("a.tsv", tsv([("My translation", "Original"), *BACKWARDS]))])
    assert (corpus.pairs, corpus.target_language) == (PAIRS, "en")
