import html
import re

import pytest
from stand_ins import Hostile, saying, shown, squeezed, through, upper

SRT = "1\n00:00:01,000 --> 00:00:03,500\n{}\n\n2\n00:00:04,000 --> 00:00:05,000\n♪\n"
VTT = "WEBVTT - a\nKind: b\n\nSTYLE\n::cue {{ c: d }}\n\nNOTE e\nf\n\nname\n00:01.000 --> 00:03.500 align:end\n{}\n"


@pytest.mark.parametrize(
    ("cue", "passages"),
    [
        ("I have to\ngo <b>home</b>.", ["I have to go ⟨home⟩."]),
        ("我该\n回家了。", ["我该回家了。"]),
        ("- Are you\nwell-off?\n<i>- No.</i>", ["Are you well-off?", "No."]),
        ("-你好。 -再见。", ["你好。", "再见。"]),
        ("TOM: Stop.\nANN: Why?", ["TOM: Stop.", "ANN: Why?"]),
        ("你好。\nHello.", ["你好。", "Hello."]),
        ('{\\an8}<font color="red">-5 is < 3 --> so</font>', ["-5 is < 3 --> so"]),
        ("It was in\n1984", ["It was in 1984"]),
        ("One.\n\nTwo.", ["One.", "Two."]),
    ],
)
def test_a_cue_is_one_passage_for_each_speaker(cue, passages):
    assert shown("a.srt", SRT.format(cue)) == passages


def test_dashes_and_tags_round_a_speakers_words_stay():
    assert through("a.srt", SRT.format("{\\an8}- a\n<i>-b</i>"), upper) == SRT.format("{\\an8}- A\n<i>-B</i>")
    cue = "<v Al>{} &amp; <c.x>{}</c>\n<v Bo>{}<00:02.000> {}</v>"
    assert through("a.vtt", VTT.format(cue.format(*"abcd")), upper) == VTT.format(cue.format(*"ABCD"))


@pytest.mark.parametrize("lines", ["It is late,\nand I have to go.", "天已经很晚了，\n我该回家了。"])
def test_a_translation_has_as_many_lines_as_its_cue(lines):
    words = lines.replace("，\n", "，").replace("\n", " ")
    assert through("a.srt", SRT.format("a\nb"), saying(words)) == SRT.format(lines)
    assert through("a.srt", SRT.format("a"), saying(words)) == SRT.format(words)


@pytest.mark.parametrize(("name", "frame"), [("a.srt", SRT), ("a.vtt", VTT)])
def test_no_translation_adds_a_cue_or_a_tag(name, frame):
    before, after = frame.format("@").split("@")
    for seed in range(100):
        hostile = Hostile(seed)
        filled = through(name, frame.format("a <i>b <u>c</u></i>\nd"), hostile)
        assert filled.startswith(before) and filled.endswith(after)
        cue = filled[len(before) : -len(after)]
        assert "-->" not in cue and all(line.strip() for line in cue.split("\n"))
        assert re.findall(r"</?[a-z][^<>]*>", cue) == ["<i>", "<u>", "</u>", "</i>"]
        if name == "a.vtt":
            assert squeezed(html.unescape(re.sub("<.*?>", "", cue))) == squeezed(hostile.said[0])
