import io
import sys
import warnings

import pytest


@pytest.fixture
def whygrad(monkeypatch, capsys):
    """whygrad(*arguments, stdin=b"") runs the command in this process: (exit code, output, messages)."""
    from whygrad.cli.main import main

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
    from whygrad.translation.settings import Settings
    from whygrad.translation.train import train_translator

    folder = tmp_path_factory.mktemp("models") / "我的 模型"
    settings = Settings(width=64, heads=2, ffn=128, layers=1, steps=200, batch_tokens=400, lr=0.01)
    train_translator("phrasebook", folder, settings, threads=1)
    return folder
