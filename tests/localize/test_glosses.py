"""A foreign name that Chinese spells twice is written once, and takes no word of the sentence with it."""

import pytest

from whygrad import Translator
from whygrad.localize.names import add_glossed_names


@pytest.mark.parametrize(
    ("before", "glossed", "name"),
    [
        ("我们昨天见到了", "玛丽·居里（Marie Curie）", "Marie Curie"),
        ("这是", "约翰·列侬 (John Lennon)", "John Lennon"),
        ("作者是", "约翰•史密斯 (John Smith)", "John Smith"),
        ("他来自意大利", "佛罗伦萨（Florence）", "Florence"),
        ("没有人比", "莫扎特( Mozart )", "Mozart"),
        ("她喜欢", "《小王子》（The Little Prince）", "The Little Prince"),
        ("他们去了", "日内瓦湖（Geneva）", None),
        ("请打开", "设置（Settings）", None),
        ("他住在", "巴黎（France）", None),
        ("他加入了", "欧佩克（OPEC）", None),
        ("那是", "甲乙·史密斯（Smith）", None),
    ],
)
def test_only_what_sounds_like_the_bracket_is_taken(before, glossed, name):
    found = add_glossed_names(f"{before}{glossed}。", [])
    assert [(item.text, item.written) for _, _, item in found] == ([(glossed, name)] if name else [])


def test_the_name_is_written_once():
    (translation,) = Translator.load().translate(["我昨天见到了玛丽·居里（Marie Curie）。"])
    assert translation in ("I met Marie Curie yesterday.", "I saw Marie Curie yesterday.")


def test_a_glossary_comes_first():
    translator = Translator.load(glossary={"居里": "Skłodowska"})
    assert "Skłodowska" in translator.translate(["我昨天见到了居里（Curie）。"])[0]
