import gettext
import io
import struct

import pytest
from corpus_files import PAIRS, mo, po

from whygrad.data.corpora.corpus import read_corpus
from whygrad.errors import InputError

ARABIC = "nplurals=6; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5;"
POLISH = "nplurals=3; plural=(n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2);"


def charset(name):
    return f"Content-Type: text/plain; charset={name}\n"


def both(save, pairs, header, encoding="utf-8"):
    return save("a.po", po(pairs, header), encoding), save("a.mo", mo(pairs, header, encoding))


def plural_files(save, rule, forms):
    header = f"Plural-Forms: {rule}\n"
    entry = 'msgid "One file"\nmsgid_plural "%d files"\n'
    entry += "".join(f'msgstr[{i}] "{form}"\n' for i, form in enumerate(forms))
    compiled = mo([("Open", "Auf"), ("One file\0%d files", "\0".join(forms))], header)
    return save("a.po", po([("Open", "Auf")], header) + entry), save("a.mo", compiled)


@pytest.mark.parametrize("order", "<>")
def test_an_mo_file_holds_what_gettext_finds_in_it(save, order):
    data = mo([*PAIRS, ("菜单\x04打开", "Open")], charset("UTF-8"), order=order)
    theirs = gettext.GNUTranslations(io.BytesIO(data))
    expected = [*((zh, theirs.gettext(zh)) for zh, _ in PAIRS), ("打开", theirs.pgettext("菜单", "打开"))]
    assert read_corpus([save("a.mo", data)]).pairs == expected


def test_an_mo_file_that_is_cut_or_overlaps_itself_is_refused(save):
    data = mo(PAIRS)
    overlapping = data[:28] + struct.pack("<2I", len(data) - 1, 0) * 18 + data[28 + 8 * 18 :]
    for damaged in data[:-9], data[:10], b"", b"not a catalogue at all", overlapping:
        with pytest.raises(InputError, match="not a whole MO file"):
            read_corpus([save("a.mo", damaged)])


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("KOI8-R", "Открыть"), ("ISO-8859-2", "Śledź"), ("EUC-JP", "開く"), ("Shift_JIS", "表示")],
)
def test_a_declared_charset_is_obeyed_in_silence(save, encoding, text):
    for path in both(save, [("Open", text)], charset(encoding), encoding):
        corpus = read_corpus([path])
        assert (corpus.pairs, corpus.encoding, corpus.notes) == ([("Open", text)], encoding.lower(), [])


def test_only_the_header_declares_a_charset(save):
    pairs = [(charset("KOI8-R").strip(), "Größe")]
    for header in "", charset("CHARSET"), charset("UTF-16"), charset("hex"):
        for path in both(save, pairs, header):
            assert read_corpus([path]).pairs == pairs


def test_a_charset_that_the_bytes_belie_is_settled_by_the_flag(save):
    for declared, actual in ("ISO-8859-1", "utf-8"), ("UTF-8", "cp1252"):
        for path in both(save, [("Size", "Größe")], charset(declared), actual):
            with pytest.raises(InputError, match="--encoding"):
                read_corpus([path])
            assert read_corpus([path], encoding=actual).pairs == [("Size", "Größe")]


@pytest.mark.parametrize(
    ("rule", "forms", "one", "many"),
    [
        (ARABIC, ["zero", "one", "two", "few", "many", "other"], "one", "many"),
        (POLISH, ["plik", "%d pliki", "%d plików"], "plik", "%d plików"),
        ("nplurals=1; plural=0;", ["%d 个文件"], "%d 个文件", "%d 个文件"),
        ("nplurals=INTEGER; plural=EXPRESSION;", ["Datei", "Dateien"], "Datei", "Dateien"),
    ],
)
def test_plural_forms_are_those_for_one_and_for_many(save, rule, forms, one, many):
    for path in plural_files(save, rule, forms):
        assert read_corpus([path]).pairs[1:] == [("One file", one), ("%d files", many)]


@pytest.mark.parametrize("rule", ["", "nplurals=3; plural=n/0;", "nplurals=3; plural=print(n);"])
def test_forms_that_no_rule_tells_apart_are_left_out_aloud(save, rule):
    for path in plural_files(save, rule, ["a", "b", "c"]):
        corpus = read_corpus([path])
        assert corpus.pairs == [("Open", "Auf")]
        assert "Plural-Forms" in corpus.notes[0]


def test_any_comment_is_passed_over_and_a_string_cut_short_is_refused(save):
    assert read_corpus([save("a.po", "#note\n" + po(PAIRS) + "#:\n")]).pairs == PAIRS
    with pytest.raises(InputError, match="line 5: a string must end"):
        read_corpus([save("a.po", po(PAIRS[:1]).rstrip()[:-4])])
