import pytest
from lxml import etree
from stand_ins import Hostile, saying, shown, squeezed, through, upper

from whygrad import InputError
from whygrad.localize.documents import open_document

ONE = (
    "<?xml version='1.0'?>\n<xliff xmlns='urn:oasis:names:tc:xliff:document:1.2' xmlns:sdl='s'>"
    "<file source-language='en' target-language='de'><body>{}</body></file></xliff>"
)
TWO = '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en"{}><file>{}</file></xliff>'
STATE = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
INLINE = (
    '<g id="1">Press <x id="2"/></g> or <bpt id="3">&lt;b></bpt>tap<ept id="3">&lt;/b></ept><x id="4" ctype="lb"/>'
    'on <mrk mtype="protected">Go</mrk> <![CDATA[<now>]]><!-- c --> &amp; <bx id="5"/>wait'
)


def unit(inside, attributes=""):
    return ONE.format(f"<trans-unit{attributes}>{inside}</trans-unit>")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "\n  <source>a </source>\n  <note/>",
            f"\n  <source>a </source>\n  <target {STATE}>A </target>\n  <note/>",
        ),
        ("<source>a</source><target state='new' />", f"<source>a</source><target {STATE}>A</target>"),
        ("<source>7</source><target> </target>", f"<source>7</source><target {STATE}>7</target>"),
        ("<source><![CDATA[a<]]></source>", f"<source><![CDATA[a<]]></source><target {STATE}>A&lt;</target>"),
    ],
)
def test_an_empty_target_is_filled_and_marked(before, after):
    assert through("a.xlf", unit(before), upper) == unit(after)


@pytest.mark.parametrize(
    "text",
    [
        unit("<source>a</source><target state='needs-review-translation'>b</target>"),
        unit("<source>a</source><target><x id='1'/></target>"),
        unit("<source>a</source><target state='final'/>"),
        unit("<source>a</source>", " translate='no'"),
        unit("<source>a</source>", " sdl:locked='true'"),
        ONE.format("<group translate='no'><trans-unit><source>a</source></trans-unit></group>"),
        TWO.format("", "<unit translate='no'><segment><source>a</source></segment></unit>"),
    ],
)
def test_what_is_translated_or_locked_stays(text):
    assert through("a.xlf", text, upper, target_language="de") == text


def test_a_segmented_unit_is_filled_a_sentence_at_a_time():
    def marks(*texts):
        return " ".join(f"<mrk mtype='seg' mid='{i}'>{text}</mrk>" for i, text in enumerate(texts))

    source = f"<source>a b c</source><seg-source>{marks('a', 'b', 'c')}</seg-source>"
    locks = "<sdl:seg-defs><sdl:seg id='1'{}/><sdl:seg id='2' locked='true'/></sdl:seg-defs>"
    assert through("a.xlf", unit(source), upper) == unit(f"{source}<target {STATE}>{marks(*'ABC')}</target>")
    assert through(
        "a.xlf", unit(f"{source}<target>{marks('x', '', '')}</target>{locks.format('')}"), upper
    ) == unit(
        f"{source}<target {STATE}>{marks('x', 'B', '')}</target>" + locks.format(' conf="Draft" origin="mt"')
    )


def test_version_2_marks_the_segment_and_names_the_target_language():
    words = '<pc id="1">{}</pc> <ph id="2"/> <sc id="3"/>{}<ec startRef="3"/>'
    source = f"<source>{words.format('a', 'b')}</source>"
    text = TWO.format(
        "", f"<unit><segment>{source}</segment><ignorable><source>c</source></ignorable></unit>"
    )
    assert shown("a.xlf", text) == ["⟨a⟩ ◆ ⟨b⟩"]
    assert through("a.xlf", text, upper, target_language="pt_BR") == TWO.format(
        ' trgLang="pt-BR"',
        f'<unit><segment state="translated" subState="whygrad:needs-review">{source}'
        f"<target>{words.format('A', 'B')}</target></segment><ignorable><source>c</source></ignorable></unit>",
    )


def test_a_sentence_is_whole_across_its_inline_elements():
    assert shown("a.xlf", unit(f"<source>{INLINE}</source>")) == ["⟨Press ◆⟩ or ⟨tap⟩ ·on ◆ <now>· & ·wait"]
    assert open_document("a.xlf", unit("<source>a</source>").encode()).languages == ("en", "de")


def test_a_target_has_the_sources_elements_and_the_translators_text():
    for seed in range(50):
        hostile = Hostile(seed)
        root = etree.fromstring(through("a.xlf", unit(f"<source>{INLINE}</source>").encode(), hostile))
        source, target = root.find(".//{*}trans-unit")
        found = [
            sorted((e.tag, e.items(), len(e)) for e in side.iterdescendants("{*}*"))
            for side in (source, target)
        ]
        assert found[0] == found[1]
        assert squeezed("".join(target.xpath("text() | *[@id='1']/text()"))) == squeezed(hostile.said[0])


def test_what_xml_or_the_encoding_cannot_hold_does_not_break_the_file():
    data = unit("<source>é</source>").replace("?>", " encoding='ISO-8859-1'?>").encode("latin-1")
    assert etree.fromstring(through("a.xlf", data, saying("é\x0b你"))).findtext(".//{*}target") == "é 你"


def test_two_target_languages_are_refused():
    file = "<file target-language='{}'><trans-unit><source>a</source></trans-unit></file>\n"
    with pytest.raises(InputError, match="line 2: the languages change"):
        open_document("a.xlf", f"<xliff>{file.format('de')}{file.format('fr')}</xliff>".encode())
