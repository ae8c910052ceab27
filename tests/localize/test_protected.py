from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whygrad.localize import numerals
from whygrad.localize.item_finder import ItemFinder
from whygrad.localize.items import KINDS
from whygrad.text.spelling import split_accelerator, to_half_width

ZH, EN = ItemFinder(KINDS, ["HAN"], "zh", "en"), ItemFinder(KINDS, ["LATIN"], "en", "de")


@pytest.mark.parametrize(
    "thing",
    [
        "%s", "%(name)s", "%1$s", "%-5.2f", "%lu", "%%",
        "{}", "{0}", "{user.name:>8}", "{{ name }}", "${HOME}", "$HOME",
        "%{count}", "{n, plural, one {# file} other {# files}}",
        "https://example.com/a_(b)?c=1&d=2#e", "www.example.com",
        "bob.smith+x@example.co.uk", "/usr/local/bin",
        "C:\\Users\\me", "setup.py", "`rm -rf x`", "--no-color", "Ctrl+Shift+S",
        "user_id", "getName()", "v1.2.3", "10.0.0.1", "MP3",
        "$19.99", "15%", "-40°C", "8:30", "2025-03-14", "007", "👩‍👩‍👧",
        ":func:`os.path.join`", ":py:meth:`~Model.save`", "`PEP 8 <https://peps.python.org/pep-0008/>`_",
        "🇨🇳", "Иван", "&nbsp;", "<code>git add</code>",
    ],
)  # fmt: skip
def test_each_thing_is_found_whole_with_or_without_spaces_round_it(thing):
    assert [item.text for *_, item in ZH.find(f"请看{thing}吧。")] == [thing]
    assert [item.text for *_, item in EN.find(f"Please see {thing}, and go.")] == [thing]


def test_an_arguments_name_in_chinese_text_keeps_its_asterisks():
    assert [item.text for *_, item in ZH.find("如果省略*max_size*，就不限制*key*的个数。")] == [
        "*max_size*",
        "*key*",
    ]


@pytest.mark.parametrize(
    ("finder", "text"),
    [
        (EN, "Well, it's 'so-so' (and/or worse), e.g. at the U.S. border... isn't it?"),
        (ZH, "你千万要小心，万一下雨就十分麻烦，他三四十岁，等了十几年。"),
    ],
)
def test_ordinary_words_are_left_to_the_model(finder, text):
    assert finder.find(text) == []


@pytest.mark.parametrize(
    ("finder", "text", "written"),
    [
        (ZH, "3万", "30,000"), (ZH, "1.5亿", "150,000,000"), (ZH, "两万五", "25,000"), (ZH, "三百零五", "305"),
        (ZH, "2025年3月14日", "March 14, 2025"), (ZH, "6990", "6990"), (ZH, "iPhone 15 Pro", "iPhone 15 Pro"),
        (EN, "1,500", "1.500"), (EN, "1.500", "1,500"), (EN, "2.5", "2.5"), (EN, "3 billion", "3.000.000.000"),
    ],
)  # fmt: skip
def test_a_number_is_rewritten_only_where_a_reader_would_take_it_for_another(finder, text, written):
    assert [item.written for *_, item in finder.find(text)] == [written]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(10, 10**9))
def test_chinese_numerals_have_the_value_that_another_library_spelled(number):
    from unicode_rbnf import RbnfEngine

    spelled = RbnfEngine.for_language("zh").format_number(number, ruleset_names=["spellout-cardinal"]).text
    assert numerals.parse_number(spelled, "zh") == number


@pytest.mark.parametrize("text", ["twenty-three", "three hundred", "33", "3.5", "3 million", "0.3"])
def test_a_number_is_not_found_inside_another(text):
    assert numerals.find_number(Decimal(3), f"I have {text} of them", "en") is None
    assert numerals.find_number(Decimal(3), f"Three, not {text}", "en") == (0, 5)


def test_full_width_digits_and_letters_are_narrowed_and_punctuation_is_not():
    assert to_half_width("（３．５ＧＢ，好！）") == "（3.5GB，好！）"


@pytest.mark.parametrize(
    ("label", "plain", "translated", "result"),
    [
        ("_File", "File", "Datei", "_Datei"),
        ("E&xit", "Exit", "Text", "Te&xt"), ("Save _As…", "Save As…", "另存为…", "另存为(_A)…"),
        ("文件(&F)", "文件", "File", "File(&F)"),
    ],
)  # fmt: skip
def test_an_accelerator_is_taken_out_and_put_back(label, plain, translated, result):
    text, accelerator = split_accelerator(label, lambda _: False)
    assert (text, accelerator.put_into(translated)) == (plain, result)


@pytest.mark.parametrize("text", ["user_id", "AT&T", "Tom &amp; Mary", "a & b", "_private_name"])
def test_other_marks_are_no_accelerators(text):
    assert split_accelerator(text, lambda _: False) == (text, None)
