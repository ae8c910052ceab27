import csv
import gzip
import json
from pathlib import Path

import pytest
from corpus_files import FORMATS, PAIRS, json_lines, po, quoted, sides, tmx, tsv, workbook, xliff1, zipped
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from whygrad.data.corpora.corpus import read_corpus
from whygrad.errors import InputError

NUMBERED = [(i, *pair) for i, pair in enumerate(PAIRS, 1)]
HABITS = {
    "bare.tsv": tsv(PAIRS),
    "bare.csv": quoted(PAIRS),
    "tabs.csv": tsv(PAIRS),
    "mac.csv": quoted(PAIRS, lineterminator="\r"),
    "excel.txt": quoted(PAIRS, delimiter="\t"),
    "all-quoted.tsv": quoted(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "fast-align.txt": "".join(f"{zh} ||| {en}\n" for zh, en in PAIRS),
    "title.csv": quoted([("Week 3", ""), (), ("ZH ", "EN "), *PAIRS, ("", "")]),
    "sep.csv": "sep=;\n" + quoted([("zh_cn", "en_us"), *PAIRS], delimiter=";"),
    "pandas.csv": quoted([("", "zh", "en"), *NUMBERED]),
    "unknown-header.csv": quoted([("Nr", "Vorne", "Hinten"), *NUMBERED]),
    "notes.csv": quoted([("备注", "译文", "原文"), *((f"see page {i}", en, zh) for i, zh, en in NUMBERED)]),
    "ids-between.tsv": tsv((i, zh, 90 + i, en) for i, zh, en in NUMBERED),
    "tags.tsv": tsv(("cmn", zh, "eng", en) for zh, en in PAIRS),
    "credits.txt": tsv((zh, en, f"CC-BY 2.0 Attribution: someone #{i}") for i, zh, en in NUMBERED),
    "trailing-tab.tsv": tsv((*pair, "") for pair in PAIRS),
    "plain.xlsx": workbook(pairs=PAIRS),
    "report.XLSX": workbook(
        cover=[["Our sentences"]],
        pairs=[
            ["Week 3"],
            [],
            [None, "序号", "中文句子", "English text"],
            *([None, *row] for row in NUMBERED),
        ],
    ),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk", "big5"])
def test_every_format_reads_the_same_in_every_encoding(save, name, encoding):
    text = FORMATS[name](PAIRS)
    if text.startswith("<"):
        text = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\n{text}'
    assert read_corpus([save(name, text, encoding)]).pairs == PAIRS


@pytest.mark.parametrize("name", [*FORMATS, "plain.xlsx"])
def test_every_format_reads_the_same_packed(save, name):
    data = FORMATS[name](PAIRS).encode() if name in FORMATS else HABITS[name]
    archive = zipped({f"folder/{name}": data, "_about.txt": "Credits", f"__MACOSX/._{name}": "?"})
    assert read_corpus([save(name + ".gz", gzip.compress(data))]).pairs == PAIRS
    assert read_corpus([save("archive.zip", archive)]).pairs == PAIRS


@pytest.mark.parametrize("name", HABITS)
def test_every_spreadsheet_habit_reads_the_same(save, name):
    corpus = read_corpus([save(name, HABITS[name])])
    assert (corpus.pairs, corpus.skipped) == (PAIRS, {})
    assert (corpus.source_language, corpus.target_language) == ("zh", "en")


TEXTS = st.text("ab 1,;|'\"\\<>&#{}é。中😀", max_size=12)


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=6))
def test_any_texts_survive_every_format(save, texts):
    pairs = [(f"我{zh}。", f"I{en}.") for zh, en in texts]
    for name, write in FORMATS.items():
        assert read_corpus([save(name, write(pairs))], encoding="utf-8", clean=False).pairs == pairs, name


@settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([*FORMATS, "plain.xlsx"]), st.floats(0, 1), st.integers(0, 60), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(save, name, where, lost, junk):
    data = FORMATS[name](PAIRS).encode() if name in FORMATS else HABITS[name]
    cut = int(where * len(data))
    path = save(name, data[:cut] + junk + data[cut + lost :])
    try:
        assert all(source and target for source, target in read_corpus([path]).pairs)
    except InputError as error:
        assert name in str(error)


def test_quotes_in_a_tsv_are_text_and_merge_no_rows(save):
    for rows in (
        [('"Wait.', "等等。"), ("No.", "不。"), ('Stay."', "别走。")],
        [("等等。", '"Wait.'), ("不。", "No."), ('别走。"', "Stay.")],
        [('"Wait."', "等等。"), ("No.", "不。"), ('"Stay."', "别走。")],
    ):
        assert read_corpus([save("a.tsv", tsv(rows))]).pairs == rows


def test_a_line_break_in_a_cell_becomes_a_space_and_later_rows_keep_their_lines(save):
    corpus = read_corpus([save("a.csv", quoted([("你好，\n汤姆。", "Hello,\r\nTom."), PAIRS[0]]))])
    assert (corpus.pairs, corpus.lines) == ([("你好， 汤姆。", "Hello, Tom."), PAIRS[0]], [1, 4])


def test_an_unclosed_quote_in_a_csv_is_refused_with_its_line(save):
    with pytest.raises(InputError, match="line 2"):
        read_corpus([save("a.csv", '一,one\n二,"two\n三,three\n')])


def test_a_workbook_says_which_sheet_was_read(save):
    assert any(
        "longest is read: pairs" in note
        for note in read_corpus([save("a.xlsx", HABITS["report.XLSX"])]).notes
    )


def test_broken_json_is_refused_with_its_line(save):
    with pytest.raises(InputError, match="line 2: not JSON"):
        read_corpus([save("a.jsonl", '{"zh": "一", "en": "one"}\n{"zh": "二", \n')])


def test_json_lines_may_end_in_cr_and_a_key_may_hold_half_a_surrogate_pair(save):
    assert read_corpus([save("a.jsonl", json_lines(RECORDS).replace("\n", "\r"))]).pairs == PAIRS
    with pytest.raises(InputError, match=r"3 \(c\?\)"):
        read_corpus([save("a.jsonl", '{"a": "x y", "b": "y z", "c\\ud800": "z x"}')])


def test_json_keys_may_come_in_any_order_or_be_missing(save):
    records = [{"zh": "一", "en": "one"}, {"en": "two", "zh": "二"}, {"zh": "三", "en": None}]
    corpus = read_corpus([save("a.jsonl", json_lines(records))])
    assert (corpus.pairs, corpus.skipped) == ([("一", "one"), ("二", "two")], {"blank": [3]})


ZH, EN = map(list, zip(*PAIRS, strict=True))
RECORDS = [{"zh": zh, "en": en} for zh, en in PAIRS]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "document",
    [
        {"version": "1", "data": RECORDS},
        {"pairs": PAIRS},
        {"zh": ZH, "en": EN},
        {"zh": dict(enumerate(ZH)), "en": dict(enumerate(EN))},
        {"columns": ["en", "zh"], "index": list(range(8)), "data": [pair[::-1] for pair in PAIRS]},
        {f"id{i}": record for i, record in enumerate(RECORDS)},
    ],
)
def test_a_json_document_may_hold_its_pairs_in_the_usual_ways(save, document, indent):
    assert read_corpus([save("a.json", json.dumps(document, indent=indent))], source="zh").pairs == PAIRS


def test_a_json_document_with_two_lists_is_refused_with_their_names(save):
    with pytest.raises(InputError, match="several lists: 'train', 'test'"):
        read_corpus([save("a.json", json.dumps({"train": RECORDS, "test": RECORDS}))])


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_known_without_its_suffix(save, name):
    assert read_corpus([save(Path(name).stem, FORMATS[name](PAIRS))]).pairs == PAIRS


def test_a_very_long_cell_is_skipped_as_too_long(save):
    corpus = read_corpus([save("a.csv", quoted([*PAIRS, ("长", "long, " * 24_000)]))])
    assert (corpus.pairs, corpus.skipped) == (PAIRS, {"too long": [9]})


def test_tmx_drops_formatting_and_joins_spellings_of_a_language(save):
    units = [
        {"zh-CN": "按<ph>&lt;img/&gt;</ph>键", "EN": "Press <bpt>&lt;b&gt;</bpt>it<ept>&lt;/b&gt;</ept>"},
        {"cmn": "<hi>走</hi><!-- checked -->吧", "en-GB": "Go"},
    ]
    assert read_corpus([save("a.tmx", tmx(units))]).pairs == [("按键", "Press it"), ("走吧", "Go")]


def test_tmx_with_several_targets_needs_a_choice(save):
    path = save("a.tmx", tmx([{"zh-CN": "书本", "zh-TW": "書本", "en": "book"}]))
    with pytest.raises(InputError, match="zh-tw"):
        read_corpus([path])
    assert read_corpus([path], source="en", target="zh_TW").pairs == [("book", "書本")]


def test_xliff_gives_a_pair_a_segment_and_ignores_suggestions(save):
    def marks(*texts):
        return "".join(f'<mrk mtype="seg" mid="{i}">{text}</mrk>' for i, text in enumerate(texts))

    units = [
        f"<source>一。二。</source><seg-source>{marks('一。', '二。')}</seg-source>"
        f"<target>{marks('<g>One</g>.', 'Two.')}</target>",
        "<source>三。</source><alt-trans><target>Tree.</target></alt-trans>",
    ]
    corpus = read_corpus([save("a.xlf", xliff1(units))])
    assert (corpus.pairs, corpus.skipped) == ([("一。", "One."), ("二。", "Two.")], {"untranslated": [3]})


def test_po_has_plurals_and_leaves_out_fuzzy_and_obsolete_entries(save):
    text = po([]) + (
        'msgid "a file"\nmsgid_plural "files"\nmsgstr[0] "eine Datei"\nmsgstr[1] "Dateien"\n\n'
        '#, fuzzy\nmsgid "open"\nmsgstr "zu"\n\n#~ msgid "old"\n#~ msgstr "alt"\n'
    )
    corpus = read_corpus([save("a.po", text)])
    assert corpus.pairs == [("a file", "eine Datei"), ("files", "Dateien")]
    assert corpus.skipped == {"untranslated": [9]}


@pytest.mark.parametrize("clean", [True, False])
def test_a_file_with_only_empty_targets_is_refused_as_untranslated(save, clean):
    empty = [(zh, "") for zh, _ in PAIRS]
    for path in save("a.po", po(empty)), save("a.xlf", xliff1(sides(empty))):
        with pytest.raises(InputError, match="is untranslated"):
            read_corpus([path], clean=clean)


def test_xml_entities_are_refused_and_never_read(save):
    secret = save("secret.txt", "hidden")
    for declaration in (f'SYSTEM "{secret}"', '"hidden"'):
        head = f"<!DOCTYPE tmx [<!ENTITY e {declaration}>]>"
        with pytest.raises(InputError, match="entities"):
            read_corpus([save("a.tmx", tmx([{"zh": "一", "en": "&e;"}], head))])


def test_an_external_dtd_is_not_loaded(save):
    head = f'<!DOCTYPE tmx SYSTEM "{save("tmx14.dtd", "not a DTD at all")}">'
    assert read_corpus([save("a.tmx", tmx([{"zh": "一", "en": "one"}], head))]).pairs == [("一", "one")]


def test_deep_nesting_is_refused(save):
    for depth in 150, 5000:
        with pytest.raises(InputError, match="nested 100 deep"):
            read_corpus([save("a.tmx", tmx([{"zh": "<hi>" * depth + "</hi>" * depth}]))])
    with pytest.raises(InputError, match="nested too deeply"):
        read_corpus([save("a.jsonl", "[" * 200_000)])


def test_real_exports(real_data):
    folder = real_data / "formats"
    assert read_corpus([str(folder / "manythings-cmn.txt")], source="zh").pairs[0] == ("嗨。", "Hi.")
    assert read_corpus([str(folder / "tico19-terms.csv")]).pairs[0] == ("1918 flu", "1918 年流感")
    assert len(read_corpus([str(folder / "tico19-en-zh.tmx.zip")], clean=False).pairs) == 3071
    assert len(read_corpus([str(folder / "sample-20-segmented.xlf")]).pairs) == 4
    with pytest.raises(InputError, match="untranslated"):
        read_corpus([str(folder / "Working_with_the_Review_tool.xlf")])
