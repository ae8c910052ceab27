"""What holds for every format: the bytes round the passages stay, and what cannot be read is refused."""

import codecs
import random

import pytest
from stand_ins import same, saying, through, upper

from whygrad import InputError
from whygrad.localize import documents
from whygrad.localize.documents import is_document, open_document

WORDS = "我该回家了，明天我们在学校门口见面。这本书很有意思，请你一定要看一看。"
SAMPLES = {
    "a.srt": "1\n00:00:01,000 --> 00:00:03,500 X1:1\n<i>{}</i>\n\n",
    "a.vtt": "WEBVTT\n\nNOTE 12\n\n00:01.000 --> 00:03.500 line:0\n<v Li>{}\n",
    "a.md": "---\ntitle: x\n---\n\n> + {}\n\n```\ncode\n```\n\n[a]: <b>  'c'",
    "a.html": "<!-- c --><!DOCTYPE html>\n<P CLASS=a>\n  {}\n</body>&copy;\n",
    "a.xlf": '<xliff version="2.0">\n<unit><segment><source>a</source><target>{}</target></segment></unit></xliff>',
    "a.po": '# c\nmsgid  "a"\nmsgstr ""\n  "{}"\n\n\n#~ msgid "b"\n#~ msgstr ""\n',
}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize(
    ("mark", "codec", "newline"),
    [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r\n"), ("\ufeff", "utf-16-le", "\r\n"), ("\ufeff", "utf-16-be", "\n"),
     ("", "gbk", "\r\n"), ("", "utf-8", "\r")],
)  # fmt: skip
def test_only_the_passages_change_however_the_file_was_saved(name, mark, codec, newline):
    def saved(words):
        return (mark + SAMPLES[name].format(words)).replace("\n", newline).encode(codec)

    assert through(name, saved(WORDS), same) == saved(WORDS)
    is_translated_already = name in ("a.po", "a.xlf")
    assert through(name, saved(WORDS), saying("好")) == saved(WORDS if is_translated_already else "好")


def test_each_line_keeps_its_own_end():
    assert through("a.md", "a\r\n\nb\n\r\nc", upper) == "A\r\n\nB\n\r\nC"


def test_an_encoding_that_lacks_a_character_gives_way_to_utf8_or_to_references():
    document = open_document("a.md", "Grüße".encode("cp1252"), encoding="cp1252")
    assert document.fill([["你好"]]) == codecs.BOM_UTF8 + "你好".encode()
    assert "UTF-8" in document.notes[-1]
    page = b'<meta charset="iso-8859-1"><p>Gr\xfc\xdfe'
    assert through("a.html", page, saying("é你")) == b'<meta charset="iso-8859-1"><p>\xe9&#20320;'


def test_documents_are_told_by_their_extension_in_any_case():
    assert all(map(is_document, ["A.SRT", "x.y/b.Po", "c.sdlxliff", "d.docx"]))
    assert not any(map(is_document, ["a.txt", "po", "a.md/b", "a.tsv"]))


@pytest.mark.parametrize("name", SAMPLES)
def test_a_binary_file_is_refused(name):
    for data in b"PK\x03\x04\x14", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + random.Random(0).randbytes(500):
        with pytest.raises(InputError, match=name):
            open_document(name, data)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.docx", "", "a.docx is a .docx file.* PO, XLIFF, SRT, WebVTT, Markdown, HTML"),
        ("a.srt", "Just some words.\n", "a.srt, line 1: a cue needs its times"),
        ("a.srt", "1\n0:0:1,0 --> 0:0:2,0\nA\n\n2\n00:00:03,000 -> 00:00:04,000\nB", "line 6: a cue needs"),
        ("a.srt", "1\n0:0:1,0 --> 0:0:2,0\nA\n\n2\nB\n", "line 6: a cue needs"),
        ("a.vtt", "1\n00:01.000 --> 00:02.000\nA", "line 1: a WebVTT file starts with WEBVTT"),
        ("a.vtt", "WEBVTT\n\n00:01.000 --> soon\nA", "line 3: a cue needs"),
        ("a.po", 'msgid "a"\nmsgstr ""\n\nmsgid "b\nmsgstr ""', "line 4: a string must end"),
        ("a.po", 'msgid "a"\nmsgstr ""\n\nmsgid "b"\n', "line 4: an entry needs a msgid and a msgstr"),
        ("a.xlf", "<xliff>\n<file></xliff>", "not well-formed.*line 2"),
        ("a.xlf", "<tmx/>", "not XLIFF"),
        (
            "a.xlf",
            '<!DOCTYPE x [<!ENTITY e SYSTEM "secret.txt">]><xliff>&e;</xliff>',
            "declares XML entities",
        ),
    ],
)
def test_a_broken_document_is_refused_with_the_place_and_the_cause(name, text, cause):
    with pytest.raises(InputError, match=cause):
        open_document(name, text.encode())


def test_a_document_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(documents, "MAX_DOCUMENT_BYTES", 1000)
    with pytest.raises(InputError, match="1,000 bytes at most"):
        open_document("a.md", b"a" * 1001)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_document_is_refused_or_comes_back(name):
    chance, sample, outcomes = random.Random(0), SAMPLES[name].format("Some <b>words</b>"), 0
    for _ in range(150):
        start = chance.randrange(len(sample))
        text = sample[:start] + chance.choice(["", *'<>"\n[&#\\']) + sample[start + chance.randrange(6) :]
        try:
            document = open_document(name, text.encode())
        except InputError:
            continue
        outcomes += 1
        is_to_fill = document.passages and name in ("a.po", "a.xlf")
        assert is_to_fill or document.fill(document.passages) == text.encode()
        open_document(name, document.fill([upper(passage) for passage in document.passages]))
    assert outcomes > 10
