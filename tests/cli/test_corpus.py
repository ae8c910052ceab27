import json
import sys

import pytest
from corpus_files import PAIRS, quoted, tsv

from whygrad.cli.main import main


@pytest.fixture
def corpus(tmp_path, monkeypatch, capsys):
    """Runs `whygrad corpus` on a GBK file with a blank and a duplicate: (exit code, output, messages)."""
    monkeypatch.chdir(tmp_path)
    rows = [("English", "中文"), *(pair[::-1] for pair in PAIRS), ("Alone.", ""), PAIRS[0][::-1]]
    (tmp_path / "我的.csv").write_bytes(quoted(rows).encode("gbk"))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["whygrad", "corpus", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_report_shows_what_training_would_see(corpus):
    code, report, messages = corpus("我的.csv", "--from", "zh")
    assert code == 0
    for expected in "Pairs      8", "zh → en", "gb18030", "blank: 1 (line 10)", "duplicate: 1 (line 11)":
        assert expected in report
    assert f"2: {PAIRS[0][0]}  →  {PAIRS[0][1]}" in report
    assert "other way round" in messages


def test_json_is_one_object_and_write_saves_the_clean_pairs(corpus, tmp_path):
    _, output, _ = corpus(
        "我的.csv", "--columns", "2,1", "--encoding", "gbk", "--json", "--write", "clean.tsv"
    )
    result = json.loads(output)
    assert (result["pairs"], result["skipped"]) == (8, {"blank": 1, "duplicate": 1})
    assert (tmp_path / "clean.tsv").read_bytes() == tsv(PAIRS).encode()


def test_written_pairs_have_one_tab_a_line(corpus, tmp_path):
    (tmp_path / "a.de").write_bytes(b"Ein\tHund.\n")
    (tmp_path / "a.en").write_bytes(b"A\rdog.\n")
    corpus("a", "--write", "clean.tsv")
    assert (tmp_path / "clean.tsv").read_bytes() == b"Ein Hund.\tA dog.\n"


def test_write_never_replaces_the_corpus(corpus, tmp_path):
    before = (tmp_path / "我的.csv").read_bytes()
    code, _, messages = corpus("我的.csv", "--write", "./我的.csv")
    assert (code, (tmp_path / "我的.csv").read_bytes()) == (2, before)
    assert "is the corpus itself" in messages


def test_a_text_cannot_drive_the_terminal(corpus, tmp_path):
    (tmp_path / "a.tsv").write_bytes(b"rot\t\x1b[31mred [bold]\n")
    assert r"\x1b[31mred [bold]" in corpus("a.tsv")[1]
