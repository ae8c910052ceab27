"""Folders as each format wrote them. They are never made anew: every later release has to open these bytes."""

import json
import shutil
from pathlib import Path

import pytest

from whygrad import LanguageModel, Predictor, Translator, fit
from whygrad.localize.lexicon import Lexicon
from whygrad.tasks.translation.evaluate import evaluate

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


SECOND = STORED.with_name("format-2")
SECOND_EXPECTED, OWN = json.loads((SECOND / "expected.json").read_bytes()), SECOND / "own.py"


def test_a_users_class_opens_and_its_checkpoint_resumes(tmp_path):
    outputs = Predictor.load(SECOND / "class", ops=OWN).outputs(STORED / "table.csv")[0]
    assert outputs == pytest.approx(SECOND_EXPECTED["class"])
    resumed = fit(
        STORED / "table.csv", shutil.copytree(SECOND / "class", tmp_path / "model"), ops=OWN, resume=True
    )
    assert resumed.result["loss"] == pytest.approx(SECOND_EXPECTED["last loss"])


def test_a_translator_with_a_users_norm_opens():
    (score,) = Translator.load(SECOND / "translator", ops=OWN).score([EXPECTED["pair"]])
    assert score == pytest.approx(SECOND_EXPECTED["translator"], rel=1e-4)


THIRD = STORED.with_name("format-3")
THIRD_EXPECTED, STORY = json.loads((THIRD / "expected.json").read_bytes()), THIRD / "story.txt"


@pytest.mark.parametrize("preset", ["gpt", "llama"])
def test_a_language_model_opens(preset):
    loss = LanguageModel.load(THIRD / preset).evaluate(STORY.read_text("utf-8")).loss
    assert loss == pytest.approx(THIRD_EXPECTED[preset], rel=1e-4)


def test_a_language_models_checkpoint_resumes(whygrad, tmp_path):
    folder = shutil.copytree(THIRD / "llama", tmp_path / "model")
    result = json.loads(whygrad("train", STORY, "-o", folder, "--resume", "--json")[1])
    assert (result["resumed_from"], result["steps"]) == (13, 20)
    assert result["loss"] == pytest.approx(THIRD_EXPECTED["last loss"], rel=1e-3)


def test_a_translator_opens_with_its_slots_its_lexicon_and_the_sentences_that_it_saw():
    translator, seen = Translator.load(THIRD / "translator"), ("我有24本书。", "I have 24 books.")
    assert translator.score([seen]) == pytest.approx([THIRD_EXPECTED["translator"]], rel=1e-4)
    assert "777 books" in translator.translate(["我有777本书。"])[0]
    assert Lexicon.from_bytes(translator.config.lexicon)["广州"].pairs
    assert evaluate(translator, [seen, ("我有25本书。", "I have 25 books.")], beam=1).overlap == 1


def test_a_translator_of_both_directions_opens_and_resumes_with_the_pairs_that_it_made(
    whygrad, tmp_path, monkeypatch
):
    (score,) = Translator.load(THIRD / "both-ways", target="zh").score([("I am.", "我是。")])
    assert score == pytest.approx(THIRD_EXPECTED["backwards"], rel=1e-4)
    monkeypatch.chdir(THIRD)
    folder = shutil.copytree(THIRD / "both-ways", tmp_path / "model")
    result = json.loads(whygrad("train", STORED / "pairs.tsv", "-o", folder, "--resume", "--json")[1])
    assert result["loss"] == pytest.approx(THIRD_EXPECTED["last loss with plain text"], rel=1e-3)


FOURTH = STORED.with_name("format-4")
FOURTH_EXPECTED = json.loads((FOURTH / "expected.json").read_bytes())


def test_a_translator_of_int8_matrices_opens_with_its_own_confidence():
    translator = Translator.load(FOURTH / "int8")
    assert translator.score([EXPECTED["pair"]]) == pytest.approx([FOURTH_EXPECTED["int8"]], rel=1e-4)
    (found,) = translator.assess(["我有24本书。"])
    assert found.confidence == pytest.approx(FOURTH_EXPECTED["confidence"], abs=2e-3)
    assert found.flags == FOURTH_EXPECTED["flags"]


def test_a_fine_tuning_that_records_its_origin_resumes(whygrad, tmp_path):
    folder = shutil.copytree(FOURTH / "tuned", tmp_path / "model")
    result = json.loads(whygrad("train", STORED / "pairs.tsv", "-o", folder, "--resume", "--json")[1])
    assert (result["resumed_from"], result["steps"]) == (13, 20)
    assert result["loss"] == pytest.approx(FOURTH_EXPECTED["last loss"], rel=1e-3)


def test_a_users_language_model_opens():
    model = LanguageModel.load(FOURTH / "bigram", ops=FOURTH / "bigram.py")
    assert model.evaluate(STORY.read_text("utf-8")).loss == pytest.approx(FOURTH_EXPECTED["bigram"], rel=1e-4)


def test_a_folder_from_a_newer_whygrad_is_refused(whygrad, tmp_path):
    path = shutil.copytree(STORED / "word", tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 999}))
    code, _, message = whygrad("translate", "-m", path.parent, "他")
    assert code == 2
    assert "newer whygrad" in message
