import random
from pathlib import Path

import pytest
from lxml import html
from stand_ins import MARKDOWN, Hostile, outline, same, saying, shown, squeezed, through, upper

from whygrad.localize.documents import open_document

PAGE = """\
---
title: a
---
## {} ##
{}
===

> 1. {} **{}** _{}_ ~~{}~~ `a`\\
>    {} [{}](a "{}") ![{}](a) <a@b.c> <kbd>a</kbd>

- [x] {}[^1] $a_b$

| {} | `a\\|b` {} |
|:--|---|

<div align=center>{}</div>

<div translate="no">

a

</div>

::: tip
{}
:::

    a

[^1]: {}

[a]: b "c"
"""


def test_all_but_the_words_stays():
    letters = "bcdefghijklmnopq"
    assert through("a.md", PAGE.format(*letters), upper) == PAGE.format(*letters.upper())


@pytest.mark.parametrize(
    ("text", "passages"),
    [
        ("> I *like\n> this* `x`\nbook \\* &amp; you.", ["I ⟨like this⟩ ◆ book * & you."]),
        ("我喜欢\n这本**书**。", ["我喜欢这本⟨书⟩。"]),
        ("***All of it***", ["All of it"]),
        ("> [!NOTE]\n> Mind it.\n\n# Title {#id}\n\n$$\na + b\n$$", ["Mind it.", "Title"]),
        ("It costs $5 or $6.", ["It costs $5 or $6."]),
    ],
)
def test_a_paragraph_is_one_passage(text, passages):
    assert shown("a.md", text) == passages


def test_a_link_whose_words_are_its_label_keeps_the_label():
    assert through("a.md", "[a], [a][]\n\n[a]: b", upper) == "[A][a], [A][a]\n\n[a]: b"


@pytest.mark.parametrize(
    ("words", "written"),
    [("a_b, 2 * 3 [c] & d!", "a_b, 2 * 3 [c] & d!"), ("1. *a*", "1\\. \\*a\\*"), ("# <b>", "\\# \\<b>")],
)
def test_text_is_escaped_only_where_it_would_be_read_as_markup(words, written):
    assert through("a.md", "x", saying(words)) == written


@pytest.mark.parametrize(
    ("words", "written"),
    [
        (("a", " b ", "c"), "a _b_ c"),
        (("我", "爱", "你"), "我*爱*你"),
        (("我", "爱。", "你"), "我<em>爱。</em>你"),
    ],
)
def test_emphasis_is_written_in_a_way_that_works_between_its_new_neighbours(words, written):
    document = open_document("a.md", b"x _y_ z")
    _, opening, _, closing, _ = document.passages[0]
    assert document.fill([[words[0], opening, words[1], closing, words[2]]]).decode() == written


def generated(chance):
    inline = [
        "word",
        "两个",
        "*a*",
        "__b__",
        "~~c~~",
        "`d`",
        "[e *f*](g)",
        "[ref]",
        "![h](i)",
        "<u>j</u>",
        "\\*",
    ]
    inline += ["<!-- k -->", "<http://l.m>", "&lt;", "***n* o**"]
    blocks = [
        "@",
        "# @",
        "@\n---",
        "- @\n  @\n- @",
        "> @\\\n> @",
        "1. > @  \n   > @",
        "@ | @\n-|-\n@ | @",
        "|@|\n|-|",
    ]
    text = "\n\n".join(chance.choices(blocks, k=3)) + "\n\n[ref]: p\n"
    first, *rest = text.split("@")
    return first + "".join(
        " ".join(["w", *chance.choices(inline, k=chance.randrange(4))]) + part for part in rest
    )


def test_no_translation_changes_the_structure_or_is_read_as_markup():
    for seed in range(120):
        text, hostile = generated(random.Random(seed)), Hostile(seed)
        page = MARKDOWN.render(through("a.md", text, hostile))
        assert through("a.md", text, same) == text
        assert outline(page) == outline(MARKDOWN.render(text)), seed
        root = html.document_fromstring(page)
        words = squeezed("".join(root.xpath("//text()[not(parent::code)][. != 'http://l.m']")))
        described = [squeezed(image.get("alt")) for image in root.iter("img")]
        assert sum(squeezed(said) not in words for said in hostile.said) <= len(described), seed


def test_the_readme_keeps_its_structure():
    text = (Path(__file__).parents[3] / "README.md").read_text("utf-8")
    assert outline(MARKDOWN.render(through("a.md", text, Hostile(0)))) == outline(MARKDOWN.render(text))
