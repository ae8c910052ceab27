import csv

import openpyxl
import pytest
from lxml import html

from whygrad import InputError
from whygrad.localize.passages import Flag, Translation
from whygrad.localize.review import check_review, write_review
from whygrad.messages import bilingual

FLAG = Flag(bilingual("rare word", "生僻词"), bilingual("<i>花生</i>", "<i>花生</i>"))
TEXTS = ["=1+1", '<script>"a",\tb\nc</script>', "007", "<r>&</r>", "https://example.org"]
TRANSLATIONS = [
    Translation("好", "Good", 0.9, [], []),
    Translation("", "", 1.0, [], []),
    *(Translation(text, text, 0.5 - i / 10, [FLAG], []) for i, text in enumerate(TEXTS)),
]


def rows_of(path):
    if path.suffix == ".xlsx":
        cells = list(openpyxl.load_workbook(path).active.rows)
        assert {cell.data_type for row in cells for cell in row[2:]} == {"s"}
        return [[str(cell.value).strip() for cell in row] for row in cells]
    if path.suffix == ".html":
        return [[cell.text_content() for cell in row] for row in html.parse(path).iter("tr")]
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream, delimiter="," if path.suffix == ".csv" else "\t"))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".html"])
def test_the_worst_come_first_and_text_stays_text(tmp_path, suffix):
    write_review(path := tmp_path / f"review{suffix}", TRANSLATIONS, [], "en")
    heading, *rows = rows_of(path)
    texts = ["'=1+1" if suffix in (".csv", ".tsv") else "=1+1", *TEXTS[1:]]
    assert heading == ["number", "confidence", "source", "translation", "flags"]
    assert [(int(row[0]), float(row[1])) for row in rows] == [
        (7, 0.1),
        (6, 0.2),
        (5, 0.3),
        (4, 0.4),
        (3, 0.5),
        (1, 0.9),
    ]
    assert [row[2:] for row in rows[:-1]] == [[text, text, "rare word: <i>花生</i>"] for text in texts[::-1]]


def test_it_is_written_in_chinese_too(tmp_path):
    write_review(path := tmp_path / "审校.csv", TRANSLATIONS, [], "zh")
    assert [row[-1] for row in rows_of(path)[:2]] == ["疑点", "生僻词：<i>花生</i>"]


def test_another_extension_or_another_of_the_runs_files_is_refused(tmp_path):
    (source := tmp_path / "a.csv").write_text("a")
    for path, cause in (
        (tmp_path / "a.pdf", "none of those"),
        (source, "would be lost"),
        (tmp_path / "b.csv", "own"),
    ):
        with pytest.raises(InputError, match=cause):
            check_review(path, [None, source, tmp_path / "b.csv"])
