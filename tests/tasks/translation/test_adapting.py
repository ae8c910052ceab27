import json

import numpy as np
import pytest
from corpus_files import tsv

from whygrad import Translator, train

TERMS = [
    ("疫苗", "vaccine"), ("病毒", "virus"), ("口罩", "face mask"), ("隔离", "quarantine"), ("症状", "symptom"),
    ("抗体", "antibody"), ("感染", "infection"), ("肺炎", "pneumonia"), ("检测", "testing"), ("消毒", "disinfection"),
    ("疫情", "outbreak"), ("呼吸机", "ventilator"),
]  # fmt: skip


@pytest.fixture
def tuned(whygrad, save, tmp_path):
    def tuned(name, *flags):
        glossary, start = save("terms.tsv", tsv(TERMS)), ("--init-from", "bundled", "--steps", 40)
        code, output, said = whygrad("train", glossary, *start, "-o", tmp_path / name, "--json", *flags)
        assert code == 0, said
        return json.loads(output)["adaptation"], said

    return tuned


def test_a_glossary_is_learned_without_losing_everyday_sentences_unless_asked(tuned):
    figures, said = tuned("safe")
    assert figures["new"]["after"]["chrf"] > figures["new"]["before"]["chrf"] + 20
    assert figures["general"]["after"]["chrf"] > figures["general"]["before"]["chrf"] - 4
    assert ("too few pairs to tell" in said, "forgotten" in said, figures["can_tell"]) == (True, False, False)

    figures, said = tuned("careless", "--forget", "--lr", 0.003)
    assert figures["general"]["after"]["chrf"] < figures["general"]["before"]["chrf"] - 10
    assert "forgotten" in said


def test_a_model_that_loses_general_text_is_kept_only_part_of_the_way(monkeypatch):
    flags = {"init_from": "bundled", "steps": 1, "lr": 0.03, "progress": False}
    old, kept = Translator.load().model.parameters.flat, train(TERMS, **flags).model.parameters.flat
    monkeypatch.setattr("whygrad.tasks.translation.fine_tuning_report.BEARABLE_CHRF_DROP", 100)
    whole = train(TERMS, **flags).model.parameters.flat
    assert np.abs(whole - old).max() > 0.001
    np.testing.assert_allclose(kept - old, 0.6 * (whole - old), atol=1e-5)
