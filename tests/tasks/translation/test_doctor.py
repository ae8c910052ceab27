"""Each cause is planted in a small run on the phrasebook's shortest pairs."""

import json
import random

import pytest
from corpus_files import tsv

from whygrad import diagnose, train
from whygrad.backends.cpu import CpuKernels
from whygrad.backends.devices import Device
from whygrad.backends.user_ops import UserOps
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.tasks.translation import models
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.train import train_translator

SETTINGS = TranslationSettings(
    width=32, heads=4, ffn=64, layers=1, steps=400, batch_tokens=200, lr=0.02, dropout=0.0
)
PAIRS = [pair for pair in phrasebook(8000) if len(pair[1]) < 30][:2000]
SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))


class Unmasked(CpuKernels):
    def attend(self, *arguments):
        return super().attend(*arguments[:-1], False)


def trained(folder, pairs=PAIRS, device="cpu", **changes):
    (folder / "pairs.tsv").write_bytes(tsv(list(pairs)).encode())
    train_translator(
        str(folder / "pairs.tsv"), folder / "model", SETTINGS.changed(**changes), threads=1, device=device
    )
    return folder / "model"


def shuffled(texts):
    return random.Random(0).sample(texts, len(texts))


PLANTED = {
    "future-leak": {"device": Device("cpu", Unmasked())},
    "misaligned-corpus": {
        "pairs": list(zip(SOURCES, TARGETS[:100] + TARGETS[101:], strict=False)),
        "steps": 100,
    },
    "source-ignored": {"pairs": list(zip(shuffled(SOURCES[:4] * 500), TARGETS, strict=False)), "steps": 200},
    "unknown-words": {"tokens": "word", "min_count": 150, "steps": 100},
    "lr-too-high": {"lr": 2.0, "steps": 100},
    "too-slow": {"lr": 1e-5, "steps": 100},
    "overfit": {"pairs": phrasebook(70)},
}


@pytest.mark.parametrize("cause", PLANTED)
def test_each_planted_cause_is_named_first(monkeypatch, tmp_path, cause):
    monkeypatch.setattr("whygrad.tasks.sequence.doctor.patient.MAX_TRIAL_FLOPS", 0)
    diagnosis = diagnose(trained(tmp_path, **PLANTED[cause]))
    assert not diagnosis.healthy
    assert diagnosis.findings[0].cause == cause


def test_a_healthy_run_gets_no_alarm(tmp_path):
    diagnosis = diagnose(trained(tmp_path))
    assert (diagnosis.healthy, diagnosis.findings) == (True, [])


def test_a_cause_is_confirmed_by_retraining(tmp_path):
    assert diagnose(trained(tmp_path, lr=2.0, steps=200)).findings[0].confirmed


def test_fix_matches_shifted_pairs_up_again(whygrad, tmp_path):
    model = trained(tmp_path, PLANTED["misaligned-corpus"]["pairs"])
    code, result, _ = whygrad("doctor", "-m", model, "--fix", tmp_path / "mended", "--json")
    assert code == 0
    assert json.loads(result)["fix"]["healthy"]
    assert diagnose(tmp_path / "mended").healthy


def test_a_remedy_that_leaves_the_score_as_low_is_not_confirmed(tmp_path):
    (first, *_) = diagnose(trained(tmp_path, lr=2.0, steps=2)).findings
    assert (first.cause, first.confirmed) == ("lr-too-high", False)


def test_a_translator_that_has_forgotten_its_language_is_not_healthy(monkeypatch, tmp_path):
    monkeypatch.setattr("whygrad.tasks.sequence.doctor.patient.MAX_TRIAL_FLOPS", 0)
    terms = list(
        zip(
            ["微信", "密码", "钱包", "账单", "余额", "订单"],
            ["WeChat", "password", "wallet", "bill", "balance", "order"],
            strict=True,
        )
    )
    for lr, forgets in (0.003, True), (1e-5, False):
        tuned = train(terms, init_from="bundled", steps=40, lr=lr, forget=True, progress=False)
        diagnosis = diagnose(tuned, terms)
        assert ("forgotten" in [finding.cause for finding in diagnosis.findings]) == forgets
        assert "validation pairs" not in diagnosis.verdict.en


@pytest.mark.parametrize("has_record", [True, False], ids=["format 4", "format 3"])
def test_a_model_is_not_compared_with_another_that_has_taken_its_origins_name(
    monkeypatch, phrasebook_model, fixed_model, has_record
):
    tuned = train(
        [("微信", "WeChat"), ("余额", "balance")], init_from="bundled", steps=1, forget=True, progress=False
    )
    if not has_record:
        del tuned.description["training"]["origin"]
    assert (
        models.open_origin(tuned.trained, UserOps()).description == models.open_model(fixed_model).description
    )
    monkeypatch.setattr(models, "BUNDLED", phrasebook_model)
    assert models.open_origin(tuned.trained, UserOps()) is None
    diagnosis = diagnose(tuned, [("微信", "WeChat"), ("余额", "balance")])
    assert "forgotten" not in [finding.cause for finding in diagnosis.findings]
    assert all(finding.confirmed is None for finding in diagnosis.findings)


def test_the_bundled_model_opens_and_the_verdict_says_what_was_examined(whygrad):
    code, result, _ = whygrad("doctor", "-m", "bundled", "--json", "--lang", "en")
    assert (code, "nothing else was examined" in json.loads(result)["verdict"]) == (0, True)
