import re
import subprocess
import sys

from xor_story import solves

from whygrad import Predictor, Translator
from whygrad.cli import demo_translator
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.tasks.translation.corpora.phrasebook import unseen_pairs


def test_the_demo_mends_xor_and_reports_its_translators_true_score(whygrad, monkeypatch, tmp_path):
    monkeypatch.setattr(demo_translator, "SETTINGS", demo_translator.SETTINGS.changed(layers=1, steps=200))
    monkeypatch.setattr(demo_translator, "PAIRS_TESTED", 100)
    code, output, _ = whygrad("demo", "-o", tmp_path, "--lang", "en")
    assert code == 0
    assert [solves(Predictor.load(tmp_path / name)) for name in ("xor", "xor-mended")] == [False, True]
    assert all(words in output for words in ("identical-neurons", "synthetic"))
    translator = Translator.load(tmp_path / "translator")
    sources, targets = zip(*unseen_pairs(100), strict=True)
    right = sum(a == b for a, b in zip(translator.translate(sources), targets, strict=True))
    assert 50 <= right < 100  # It has learned, and has mistakes left for the demo to own up to.
    assert re.findall(r"(\d+) of (\d+) unseen sentences", output) == [(str(right), "100")]
    assert translator.config.source_language == "zh"


def test_the_unseen_sentences_are_not_in_the_corpus():
    unseen = dict(unseen_pairs(demo_translator.PAIRS_TESTED))
    assert len(unseen) == demo_translator.PAIRS_TESTED
    assert not unseen.keys() & dict(phrasebook()).keys()


def test_help_and_the_plain_classes_load_no_heavy_library():
    code = "import sys, whygrad.cli.main; from whygrad import Neuron\n"
    code += "print({'numpy', 'numba', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
