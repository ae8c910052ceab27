import random

import pytest
from lxml import html
from stand_ins import Hostile, outline, same, saying, shown, squeezed, through, upper

from whygrad.localize.documents import open_document


@pytest.mark.parametrize(
    ("page", "passages"),
    [
        ("<p>我喜欢<b>这本</b>\n书。</p>", ["我喜欢⟨这本⟩ 书。"]),
        ("<li>\n <a href=x><i></i> Go\n home </a><li>Stay</ul></body>Bye", ["Go home", "Stay", "Bye"]),
        ("Run <code>a <b>b</b></code>,<br>\nsee <img src=x><!-- c --> &lt;it&gt;", ["Run ◆, ·see ◆· <it>"]),
        ("Mr.&nbsp;Li has 10&nbsp;000", ["Mr. ·Li has 10\xa0000"]),
        ("<img src=x> <input type=checkbox> Click <img src=y> here", ["Click ◆ here"]),
        ("<a href=x>Home</a> | <a href=y>About</a>", ["Home", "About"]),
        (
            "<script>a<b</script><style>p{}</style><pre>a</pre><textarea>a</textarea><title>a<b></title>",
            ["a<b>"],
        ),
        ("<p class='x notranslate'>a<p>b <span translate=NO>c</span>", ["b ◆"]),
        ("<div translate=no title=a>b<p translate=yes>c</p>d</div>", ["c"]),
        (
            "<input placeholder=a value=b><input type=submit value=c><meta name=description content=d>",
            [*"acd"],
        ),
        ("{% if a > b %}Hi {{ user.name }}{% endif %}<?php echo 1 ?>Bye", ["Hi ◆", "Bye"]),
        ("<![if x]>a<![endif]><![ y ]>AT&T", ["a", "AT&T"]),
        ("a <b>b <i>c</b> d</i> e", ["a ⟨b ·c⟩ d· e"]),
    ],
)
def test_a_passage_is_what_people_read_between_blocks(page, passages):
    assert shown("a.html", page) == passages


def test_tags_space_and_references_stay_as_they_are_written():
    page = (
        "<!-- a --><!doctype html>\n<P id=a>\n\t{} <B >{}</b><br/>\n {}&nbsp;{} &copy; <img alt='{}' src=f>\n"
    )
    assert through("a.html", page.format(*"abcde"), upper) == page.format(*"ABCDE")


def test_an_attribute_stays_one_attribute():
    filled = through("a.html", "<img alt=a title='b' aria-label=\"c\">", saying("\"x' <y>"))
    assert html.fromstring(filled).values() == ["\"x' <y>"] * 3


def test_a_page_that_declares_gb2312_is_read_as_browsers_read_it():
    page = '<meta http-equiv=Content-Type content="text/html; charset=gb2312"><p>朱镕基'.encode("gbk")
    assert open_document("a.html", page).passages == [["朱镕基"]]


def test_a_comment_that_never_ends_is_told():
    document = open_document("a.html", b"a\n<!-- b")
    assert document.fill([["A"]]) == b"A\n<!-- b"
    assert "line 2" in document.notes[0]


def generated(chance, depth=0):
    leaves = [
        "word ",
        "两个",
        "&amp;",
        "&nbsp;",
        "\n ",
        "<br>",
        "<img src=a>",
        "<!-- c -->",
        "<code>1<2</code>",
    ]
    tags = ["div", "section", "blockquote"] if depth < 2 else ["b", "span", "em"]
    return "".join(
        f"<{(tag := chance.choice(tags))} id={chance.randrange(99)}>{generated(chance, depth + 1)}</{tag}>"
        if depth < 4 and chance.random() < 0.4
        else chance.choice(leaves)
        for _ in range(chance.randrange(1, 6))
    )


def test_no_translation_changes_the_structure_or_is_read_as_markup():
    for seed in range(150):
        page, hostile = f"<div>{generated(random.Random(seed))}</div>", Hostile(seed)
        filled = through("a.html", page, hostile)
        assert through("a.html", page, same) == page
        assert outline(filled) == outline(page)
        text = squeezed("".join(html.fromstring(filled).xpath("//text()[not(parent::code)]")))
        assert all(squeezed(said) in text for said in hostile.said)
