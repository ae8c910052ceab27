"""A solved my_ops.py really does the work: none of the derivatives that it replaces is ever called."""

import json
import os
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from corpus_files import tsv
from solved_course import solve

import whygrad as package
from whygrad.backends.user_ops import UserOps
from whygrad.course import data
from whygrad.course.notebooks import LESSONS
from whygrad.course.operations import MILESTONES, OPERATIONS
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.insight.gradient_check.user_code import check_user_code
from whygrad.layers import Architecture
from whygrad.models.pairs import PairBatch
from whygrad.models.transformer import Transformer

SOURCE = Path(package.__file__).parent
TINY = {"width": 16, "layers": 1, "steps": 2, "dropout": 0.1, "tokens": "character", "progress": False}


@contextmanager
def derivatives_called():
    """By where they are written: "my_ops.py", "ops", or "cpu" for a kernel."""
    called, codes = {"my_ops.py": set(), "ops": set(), "cpu": set()}, set()

    def watch(frame, event, _):
        codes.add(frame.f_code)

    before = sys.gettrace()
    sys.settrace(watch)
    threading.settrace(watch)
    try:
        yield called
    finally:
        sys.settrace(before)
        threading.settrace(before)
    for code in (code for code in codes if code.co_name == "backward"):
        file = Path(code.co_filename)
        place = file.parent.name if SOURCE in file.parents else file.name
        called.get(place, set()).add(code.co_qualname.partition(".")[0])


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("my_ops.py").write_text(solve(), "utf-8")
    Path("digits.csv").write_bytes(data.digits(40))
    Path("pairs.tsv").write_text(tsv(phrasebook(20)), "utf-8")
    Path("text.txt").write_text("\n".join(english for _, english in phrasebook(40)), "utf-8")


def test_no_derivative_that_the_file_covers_is_ours(folder):
    theirs = {"ops": "my_ops.py", "device": "reference"}
    with derivatives_called() as called:
        package.fit("xor", epochs=2, **theirs)
        package.fit("xor", epochs=2, loss="squared", **theirs)
        package.fit("digits.csv", epochs=1, **theirs)
        package.train("pairs.tsv", **TINY | theirs)
        for preset in "gpt", "llama":
            package.train("text.txt", preset=preset, **TINY | theirs)
    assert (called["my_ops.py"], called["ops"] & OPERATIONS.keys(), called["cpu"]) == (
        set(OPERATIONS),
        set(),
        set(),
    )
    assert called["my_ops.py"] >= {name for milestone in MILESTONES for name in milestone.operations}


def test_ours_stand_in_for_what_is_not_written_yet_and_it_says_so(whygrad, folder):
    unsolved = (LESSONS / "en" / "my_ops.py").read_text("utf-8")
    Path("my_ops.py").write_text(unsolved + "def tanh(z):\n    return z, lambda dy: dy\n", "utf-8")
    with derivatives_called() as called:
        code, _, said = whygrad(
            "fit", "xor", "--epochs", "2", "-o", "xor", "--ops", "my_ops.py", "--device", "reference"
        )
    assert (code, "Not written yet, so whygrad's are used: multiply, relu, sigmoid, add" in said) == (0, True)
    assert ("linear" in called["ops"], "tanh" in called["ops"]) == (True, False)


def test_the_doctor_takes_any_random_mask_for_a_right_dropout(folder):
    model, batch = Transformer(Architecture(8, 8, 8, 8, 2, 1, 1)), PairBatch.of([[4, 5, 3]], [[6, 3]], 2)
    model.parameters.initialise(0)
    for scale, differs in (" / (1 - noise.rate)", False), (" * 1.0", True):
        Path("my_ops.py").write_text(solve().replace(" / (1 - noise.rate)", scale), "utf-8")
        user_ops = UserOps.load({"dropout": UserOps.load("my_ops.py").operations["dropout"]})
        assert ("dropout" in check_user_code(model, batch, user_ops).differences) == differs


@pytest.mark.skipif(not os.environ.get("CI"), reason="downloads GPT-2; set CI=1")
def test_gpt2_writes_the_same_on_the_learners_operations(whygrad, folder):
    asked = [
        "generate",
        "Once upon a time",
        "-m",
        "openai-community/gpt2",
        "--temperature",
        "0",
        "--max-tokens",
        "20",
    ]
    code, ours, said = whygrad(*asked, "--json")
    assert code == 0, said
    theirs = json.loads(whygrad(*asked, "--json", "--ops", "my_ops.py", "--device", "reference")[1])
    assert (theirs["text"], theirs["tokens"]) == (json.loads(ours)["text"], 20)
    Path("my_ops.py").write_text(solve().replace("q @ k.mT * scale", "q @ k.mT"), "utf-8")
    assert (
        json.loads(whygrad(*asked, "--json", "--ops", "my_ops.py", "--device", "reference")[1])["text"]
        != theirs["text"]
    )
