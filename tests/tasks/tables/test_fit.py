import json

import numpy as np
import openpyxl
import pytest
from xor_story import solves

from whygrad import fit
from whygrad.data.tables.table import read_table
from whygrad.tasks.tables import epoch_loops
from whygrad.tasks.tables.dataset import prepare_dataset
from whygrad.tasks.tables.settings import TableSettings
from whygrad.tasks.tables.training import TableTraining

HEADER = ["size", "颜色", "weight", "kind"]


def rows():
    random = np.random.default_rng(0)
    for n in range(120):
        size, colour = round(random.uniform(1, 9), 2), ("红", "green", "blue")[n % 3]
        weight = "" if n % 17 == 5 else round(random.normal(500, 40), 1)
        yield [size, colour, weight, "big" if size + 3 * (colour == "红") > 6 else "small"]


def text(separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in [HEADER, *rows()])


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "clean.csv").write_text(text(), "utf-8")
    return path


def test_xor_needs_no_flags():
    assert all(solves(fit("xor", seed=seed)) for seed in range(50))


@pytest.mark.parametrize("shape", ["moons", "circles", "spiral"])
def test_the_shapes_need_no_flags(shape):
    assert fit(shape).result["holdout_score"] > 0.9


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "sgd", "lr": 0.05, "activation": "tanh", "loss": "squared", "batch": 7},
        {"activation": "leaky-relu", "target": "颜色"},
        {"activation": "sigmoid", "target": "size", "lr": 0.01},
        {},
    ],
)
def test_the_shortcut_for_small_networks_follows_the_one_training_loop(monkeypatch, table, settings):
    short = fit(table, epochs=3, **settings)
    monkeypatch.setattr(epoch_loops, "MAX_FUSED_STEP_WORK", 0)
    loop = fit(table, epochs=3, **settings)
    np.testing.assert_allclose(short.mlp.parameters.flat, loop.mlp.parameters.flat, atol=1e-8)
    np.testing.assert_allclose(short.curve, loop.curve, atol=1e-9)


def test_training_in_stretches_changes_nothing():
    settings = TableSettings(epochs=20)
    stretches = TableTraining(prepare_dataset(read_table("moons"), settings), settings)
    for epochs in (1, 6, 2):
        stretches.advance(epochs)
    assert stretches.finish().outputs("moons") == fit("moons", epochs=20).outputs("moons")


HABITS = {
    "semicolons and decimal commas": lambda: text(";", "\r\n").replace(".", ",").encode("utf-8-sig"),
    "Excel's Unicode text": lambda: text("\t", "\r\n").encode("utf-16"),
    "a title and empty rows": lambda: (
        "Survey, 2026\n\n" + text().replace("small\n", "small\n,,,\n", 2)
    ).encode(),
    "a note under it": lambda: (text() + "Source: our survey\n").encode(),
    "spellings that vary": lambda: text().replace("green", "Green.", 1).replace("blue", "BLUE", 1).encode(),
    "NA and spaces": lambda: text(", ").replace(", ,", ", NA,").encode(),
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_table_as_people_save_it_gives_the_same_model(table, habit):
    (saved := table.with_name("saved.csv")).write_bytes(HABITS[habit]())
    assert fit(saved, epochs=5).outputs(table) == fit(table, epochs=5).outputs(table)


def test_a_workbook_gives_the_same_model(table):
    book = openpyxl.Workbook()
    for row in [["Survey"], [], HEADER, *rows()]:
        book.active.append(row)
    book.save(saved := table.with_name("saved.xlsx"))
    assert fit(saved, epochs=5).outputs(table) == fit(table, epochs=5).outputs(table)


def test_the_commands_classify_and_regress(whygrad, table, tmp_path):
    code, result, _ = whygrad("fit", table, "-o", tmp_path / "a", "--json")
    assert (code, json.loads(result)["rows"]) == (0, 120)
    assert json.loads(result)["holdout_score"] > 0.85
    (new := tmp_path / "new.csv").write_text("Weight,颜色,SIZE\n510,green,8.5\n,blue,1.5\n", "utf-8")
    assert whygrad("predict", new, "-m", tmp_path / "a")[1] == "big\nsmall\n"

    (line := tmp_path / "line.csv").write_text("x,y\n" + "".join(f"{x},{3000 + 50 * x}\n" for x in range(99)))
    whygrad("fit", line, "-o", tmp_path / "b")
    new.write_text("x\n40.5\n")
    (answer,) = json.loads(whygrad("predict", new, "-m", tmp_path / "b", "--json")[1])["predictions"]
    assert answer == pytest.approx(5025, rel=0.02)


def test_mistakes_get_one_clear_message(whygrad, table, tmp_path):
    whygrad("fit", table, "-o", tmp_path / "a", "--epochs", 1)
    (empty := tmp_path / "empty.csv").write_text("size,kind\n")
    (narrow := tmp_path / "narrow.csv").write_text("size,weight\n1,500\n")
    for command, reason in [
        (("fit", table, "-o", tmp_path / "b", "--target", "price"), "price"),
        (("fit", empty, "-o", tmp_path / "b"), "no rows"),
        (("fit", table, "-o", tmp_path / "a"), "--overwrite"),
        (("predict", narrow, "-m", tmp_path / "a"), "颜色"),
    ]:
        code, _, message = whygrad(*command)
        assert code == 2
        assert reason in message.splitlines()[-1]


def test_a_run_that_diverges_is_saved_and_points_to_the_doctor(whygrad, tmp_path):
    flags = ["--optimizer", "sgd", "--lr", 50, "--activation", "linear", "--output-activation", "linear"]
    code, result, message = whygrad("fit", "moons", *flags, "-o", tmp_path, "--json")
    assert (code, json.loads(result)["loss"]) == (0, None)
    assert "whygrad doctor" in message
