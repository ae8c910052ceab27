import io
import os
import sys
import warnings
from pathlib import Path

import pytest
from fixed_model import FIXED_MODEL
from stand_in_hub import running_hub

from whygrad.tasks.translation import models

SHIPPED_MODEL = models.BUNDLED
# No installation can give a machine these, so they alone excuse a test in CI.
EXPECTED_SKIPS = ("this processor", "the real corpora")


def fail_if_skipped_unexpectedly(report):
    if os.environ.get("CI") and sys.platform == "linux" and report.skipped:
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith(EXPECTED_SKIPS):
            report.outcome = "failed"
            report.longrepr = f"This must run in CI, but was skipped: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped_unexpectedly((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_unexpectedly((yield))


@pytest.fixture(scope="session", autouse=True)
def fixed_model():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(models, "BUNDLED", FIXED_MODEL)
        yield models.BUNDLED


@pytest.fixture
def shipped_model(monkeypatch):
    """For a test of the bundled model itself."""
    monkeypatch.setattr(models, "BUNDLED", SHIPPED_MODEL)
    return SHIPPED_MODEL


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with running_hub(monkeypatch, tmp_path / "hub cache") as hub:
        yield hub


@pytest.fixture
def whygrad(monkeypatch, capsys):
    """whygrad(*arguments, stdin=b"") runs the command in this process: (exit code, output, messages)."""
    from whygrad.cli.main import main

    monkeypatch.setattr("whygrad.notices._language", "en")  # A command's --lang must not outlast its test.

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["whygrad", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop, warnings.catch_warnings():
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def phrasebook_model(tmp_path_factory):
    """The folder of a small Chinese→English translator that has half learned the phrasebook. Do not change it."""
    from whygrad.tasks.translation.settings import TranslationSettings
    from whygrad.tasks.translation.train import train_translator

    folder = tmp_path_factory.mktemp("models") / "我的 模型"
    settings = TranslationSettings(width=64, heads=2, ffn=128, layers=1, steps=200, batch_tokens=400, lr=0.01)
    train_translator("phrasebook", folder, settings, threads=1)
    return folder


@pytest.fixture
def save(tmp_path):
    """save(name, text or bytes, encoding) writes a file exactly as given, and returns its path."""

    def save(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return str(path)

    return save


@pytest.fixture
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real corpora are not beside the checkout")
    return folder
