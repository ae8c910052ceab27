"""Folders as format 1 wrote them. They are never made anew: every later release has to open these bytes."""

import json
import shutil
from pathlib import Path

import pytest

from whygrad import Predictor, Translator

STORED = Path(__file__).with_name("format-1")
EXPECTED = json.loads((STORED / "expected.json").read_bytes())  # what they gave when they were stored


def test_an_mlp_opens():
    assert Predictor.load(STORED / "mlp").outputs(STORED / "table.csv")[0] == pytest.approx(EXPECTED["mlp"])


@pytest.mark.parametrize("tokens", ["subword", "word", "character"])
def test_a_translator_opens(tokens):
    (score,) = Translator.load(STORED / tokens).score([EXPECTED["pair"]])
    assert score == pytest.approx(EXPECTED[tokens], rel=1e-4)


def test_a_checkpoint_resumes(whygrad, tmp_path):
    folder = shutil.copytree(STORED / "subword", tmp_path / "model")
    result = json.loads(whygrad("train", STORED / "pairs.tsv", "-o", folder, "--resume", "--json")[1])
    assert (result["resumed_from"], result["steps"]) == (13, 20)
    assert result["loss"] == pytest.approx(EXPECTED["last loss"], rel=1e-3)


def test_a_folder_from_a_newer_whygrad_is_refused(whygrad, tmp_path):
    path = shutil.copytree(STORED / "word", tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 999}))
    code, _, message = whygrad("translate", "-m", path.parent, "他")
    assert code == 2
    assert "newer whygrad" in message
