"""TMX and XLIFF: inline codes, states and stray characters."""

import pytest
from corpus_files import PAIRS, sides, tmx, xliff1, xliff2

from whygrad.data import safe_xml
from whygrad.data.corpora.corpus import read_corpus


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ('Hi <ph x="1">{0}</ph>!', "Hi {0}!"),
        ("<ph>%(n)d</ph> left", "%(n)d left"),
        ("One<ph>&lt;br/&gt;</ph>two", "One two"),
        ('One <ph type="lb"/> two<ph>\\line</ph>three', "One two three"),
        ("One<ept>&lt;/li&gt;</ept><bpt>&lt;li&gt;</bpt>two", "One two"),
        ("<bpt>{\\b </bpt>S<ept>}</ept>ave<it>&lt;/i&gt;</it>", "Save"),
        ('See<ph>&lt;img alt="<sub>A dog</sub>"&gt;</ph>.', "See."),
        ("<hi>Oui</hi>\xa0!<ph>&amp;nbsp;</ph>?", "Oui\xa0!\xa0?"),
    ],
)
def test_tmx_keeps_placeholders_and_a_break_leaves_a_space(save, segment, text):
    assert read_corpus([save("a.tmx", tmx([{"zh": "好", "en": segment}]))]).pairs == [("好", text)]


@pytest.mark.parametrize(
    ("write", "segment", "text"),
    [
        (xliff1, 'Hi <x id="1" equiv-text="{{name}}"/>, you', "Hi {{name}}, you"),
        (xliff1, 'One<x id="1" ctype="lb"/>two <ph id="2">%s</ph>', "One two %s"),
        (xliff1, '<x id="1" equiv-text="&lt;b&gt;"/>Go<bx id="2" equiv-text="[1]"/>', "Go"),
        (xliff2, 'Hi <ph id="1" equiv="INTERPOLATION" disp="{{name}}"/>', "Hi {{name}}"),
        (xliff2, 'Hi <ph id="1" dataRef="d1" disp="[var]"/><ph id="2" equiv="{1}"/>', "Hi {0}{1}"),
        (xliff2, '<pc id="1">One</pc><ph id="2" subType="xlf:lb"/>two<cp hex="000B"/>three', "One two three"),
    ],
)
def test_xliff_keeps_placeholders_and_a_break_leaves_a_space(save, write, segment, text):
    document = write([f"<source>好</source><target>{segment}</target>"])
    document = document.replace("<unit>", '<unit><originalData><data id="d1">{0}</data></originalData>')
    assert read_corpus([save("a.xlf", document)]).pairs == [("好", text)]


@pytest.mark.parametrize(
    ("write", "element", "attributes", "is_kept"),
    [
        (xliff1, "target", 'state="needs-translation"', False),
        (xliff1, "target", 'state="needs-review-translation"', False),
        (xliff1, "target", 'state="needs-review-l10n"', False),
        (xliff1, "target", 'state="new"', False),
        (xliff1, "target", 'state-qualifier="fuzzy-match"', False),
        (xliff1, "target", 'state="translated" state-qualifier="mt-suggestion"', False),
        (xliff1, "target", 'state="translated" state-qualifier="exact-match"', True),
        (xliff1, "target", 'state="signed-off" state-qualifier="fuzzy-match"', True),
        (xliff2, "segment", 'state="initial"', False),
        (xliff2, "segment", 'state="translated" subState="x:needs-review"', False),
        (xliff2, "segment", 'state="translated"', True),
    ],
)
def test_an_unfinished_target_is_skipped_and_counted(save, write, element, attributes, is_kept):
    document = write(sides(PAIRS)).replace(f"<{element}>", f"<{element} {attributes}>", 1)
    corpus = read_corpus([save("a.xlf", document)])
    assert (corpus.pairs, corpus.skipped) == ((PAIRS, {}) if is_kept else (PAIRS[1:], {"untranslated": [2]}))


def test_a_draft_in_trados_is_skipped(save):
    marks = '<mrk mtype="seg" mid="1">{}</mrk><mrk mtype="seg" mid="2">{}</mrk>'.format
    unit = f"<source/><seg-source>{marks('一', '二')}</seg-source><target>{marks('One', 'Too')}</target>"
    unit += '<seg-defs xmlns="sdl"><seg id="1" conf="Translated"/><seg id="2" conf="Draft"/></seg-defs>'
    assert read_corpus([save("a.sdlxliff", xliff1([unit]))]).pairs == [("一", "One")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("control", ["\x0b", "&#xB;", "&#31;"])
def test_a_control_character_becomes_a_space_with_a_note(save, control, encoding):
    units = [{"zh": "洗", "en": f"Wash{control}it&#x21;"}, {"zh": "好", "en": "Good"}]
    corpus = read_corpus([save("a.tmx", tmx(units), encoding)])
    assert corpus.pairs == [("洗", "Wash it!"), ("好", "Good")]
    assert sum("control character" in note for note in corpus.notes) == 1


def test_a_reference_is_seen_whole_wherever_a_long_line_is_cut(save, monkeypatch):
    monkeypatch.setattr(safe_xml, "CHUNK_CHARACTERS", 1)
    monkeypatch.setattr(safe_xml, "iter_raw_lines", lambda file: tmx([{"zh": "洗", "en": "Wash&#xB;it"}]))
    assert read_corpus([save("a.tmx", "")]).pairs == [("洗", "Wash it")]


@pytest.mark.parametrize(("declared", "actual"), [("KOI8-R", "koi8-r"), ("UTF-16", "utf-8")])
def test_an_xml_declaration_is_obeyed_unless_it_cannot_be_true(save, declared, actual):
    text = tmx([{"ru": "Да", "en": "Yes"}], f'<?xml version="1.0" encoding="{declared}"?>\n')
    corpus = read_corpus([save("a.tmx", text, actual)])
    assert (corpus.pairs, corpus.lines, corpus.notes) == ([("Да", "Yes")], [3], [])
