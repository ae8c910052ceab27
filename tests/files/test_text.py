import gzip
import os
import tracemalloc
from pathlib import Path

import pytest
from corpus_files import PAIRS, tsv, workbook, zipped
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from whygrad.data.corpora.corpus import read_corpus
from whygrad.errors import InputError
from whygrad.files import archives as files
from whygrad.files import text
from whygrad.files.text import read_lines

LINES = st.lists(st.text("a 中😀\t\r\f\x85\u2028").map(lambda line: line.rstrip("\r")), max_size=8)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(LINES, st.sampled_from(["\n", "\r\n"]), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_lines_come_back_as_they_were_written(save, lines, end, encoding):
    path = save("a.txt", "".join(line + end for line in lines), encoding)
    assert list(read_lines(path)) == lines


@pytest.mark.parametrize(
    "line", ["好", "é", "aː n b ə s t eː d ɪ ŋ", "你好，GPT 4？", "Größe: 5 m²", "charset=big5 中文"]
)
def test_a_single_short_line_of_utf8_is_read_as_utf8(save, line):
    assert list(read_lines(save("a.txt", line))) == [line]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("sample", range(600, 604))
def test_the_sample_may_end_inside_a_character(save, monkeypatch, encoding, sample):
    monkeypatch.setattr(text, "SAMPLE_BYTES", sample)
    lines = [zh for zh, _ in PAIRS] * 20
    bom = "\ufeff" * encoding.endswith("be")
    assert list(read_lines(save("a.txt", bom + "\n".join(lines), encoding))) == lines


WORDS = st.sampled_from(["再见！", "да", "нет", "鹅", "猫", "é", "1,5", "\x1b[0m", "\x1a"]) | st.text(
    st.characters(codec="utf-8", exclude_characters="\0\r\n\ufeff"), min_size=1, max_size=4
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(WORDS, min_size=1, max_size=3), st.sampled_from([1, 2, 50, 1000]))
def test_no_utf8_is_misread(words, repeats):
    file = files.in_memory("a.txt", "\n".join(words * repeats).encode())
    assert list(text.iter_lines(file)) == words * repeats


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        ("gbk", "我今天不想出去。"),
        ("big5", "他在看你的信。"),
        ("utf-16", "再见！"),
        ("cp1251", "Я иду домой."),
        ("cp1252", "Größe und Fläche für München"),
        ("cp1250", "Dziękuję, wszystko w porządku, proszę pani"),
        ("cp932", "今日は家に帰ります。"),
        ("cp949", "오늘은 집에 갑니다."),
    ],
)
def test_a_guess_at_another_encoding_is_noted_once_and_a_declared_one_never(encoding, line):
    guessed, declared = (files.in_memory("a.txt", line.encode(encoding), name) for name in (None, encoding))
    assert [*text.iter_lines(guessed), *text.iter_lines(guessed), *text.iter_lines(declared)] == [line] * 3
    assert (len(guessed.notes), declared.notes) == (1, [])
    assert guessed.encoding in guessed.notes[0]


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="a pipe has no path here")
def test_a_pipe_is_read_like_a_file():
    out, into = os.pipe()
    with os.fdopen(out, "rb"):
        with os.fdopen(into, "wb") as stream:
            stream.write(tsv(PAIRS).encode("gbk"))
        assert list(read_lines(f"/dev/fd/{out}")) == tsv(PAIRS).splitlines()


def test_memory_does_not_grow_with_the_file(save):
    path = save("a.txt", ("x" * 999 + "\n") * 5000)
    tracemalloc.start()
    count = sum(1 for _ in read_lines(path, "utf-8"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5000
    assert peak < 500_000


def test_a_wrong_encoding_is_refused_with_its_line(save):
    path = save("a.txt", "fine\n" * 5000 + "中文\n", "gbk")
    with pytest.raises(InputError, match="line 5001: this is not utf-8"):
        list(read_lines(path, "utf-8"))
    with pytest.raises(InputError, match="no encoding 'klingon'"):
        list(read_lines(path, "klingon"))


def test_a_line_past_the_limit_is_refused(save):
    longest = "x" * text.MAX_LINE_CHARACTERS
    assert list(read_lines(save("a.txt", longest + "\r\n"))) == [longest]
    with pytest.raises(InputError, match="line 2: a line may have 1,000,000"):
        list(read_lines(save("a.txt", f"x\n{longest}x\n")))


def test_an_archive_that_unpacks_past_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 200)
    data = tsv(PAIRS).encode()
    packed = {"a.tsv.gz": gzip.compress(data), "a.zip": zipped({"a.tsv": data}), "a.xlsx": workbook(a=PAIRS)}
    for name, content in packed.items():
        with pytest.raises(InputError, match="limit of 200 bytes"):
            read_corpus([save(name, content)])


def test_a_member_with_no_name_is_passed_over(save):
    archive = zipped({"a.tsv": tsv(PAIRS), "nameless": ""}).replace(b"nameless", b"\0ameless")
    assert [file.filename for file in files.unpack(save("a.zip", archive))] == ["a.tsv"]


def test_a_truncated_archive_is_refused(save):
    data = tsv(PAIRS).encode()
    for name, content in {"a.tsv.gz": gzip.compress(data), "a.zip": zipped({"a.tsv": data})}.items():
        with pytest.raises(InputError, match="cannot be unpacked"):
            read_corpus([save(name, content[:-30])])


def test_translate_says_which_encoding_it_guessed(whygrad, save):
    folder = Path(__file__).parents[1] / "store" / "format-1" / "subword"
    text = "他今天很忙，没有时间吃饭。\n我们明天早上去学校看老师。\n" * 3
    clean = whygrad("translate", "-m", folder, "--beam", 1, "--input", save("utf8.txt", text))
    code, output, messages = whygrad(
        "translate", "-m", folder, "--beam", 1, "--input", save("gbk.txt", text, "gbk")
    )
    assert (code, output) == clean[:2] and output.count("\n") == 6
    assert "gbk.txt as gb18030" in messages and "--encoding" not in clean[2]
