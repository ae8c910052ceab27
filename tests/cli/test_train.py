import json
import re
from pathlib import Path

import pytest
from miniatures import HEAD_WIDTH

from whygrad import Translator
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.training import progress as watching
from whygrad.training.trainer import StepResult

SMALL = "--width", 2 * HEAD_WIDTH, "--heads", 2, "--layers", 1, "--threads", 1
NUMBERS = {"一": "one", "二": "two", "三": "three", "四": "four", "五": "five"}
PAIRS = [(a + b, f"{NUMBERS[a]} {NUMBERS[b]}") for a in NUMBERS for b in NUMBERS]


def save(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


@pytest.fixture(autouse=True)
def pairs_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("pairs.tsv", map("\t".join, PAIRS))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("preset", "flags", "tokens"),
    [
        ("tiny", [], "subword"),
        ("small", ["--tokens", "character"], "character"),
        ("base", ["--tokens", "word"], "word"),
        ("classic", ["--min-count", 5], "word"),
    ],
)
def test_each_preset_and_tokenizer_learns_to_translate(whygrad, preset, flags, tokens):
    flags = "--preset", preset, *flags, "--steps", 120, "--lr", 0.02, "--dropout", 0, "--json"
    code, output, _ = whygrad("train", "pairs.tsv", "-o", "model", *SMALL, *flags)
    result, translator = json.loads(output), Translator.load("model")
    assert (code, result["steps"], result["parameters"]) == (0, 120, translator.model.parameters.size)
    assert translator.source_tokenizer.kind == translator.target_tokenizer.kind == tokens
    translations = translator.translate([source for source, _ in PAIRS])
    assert sum(got == wanted for got, (_, wanted) in zip(translations, PAIRS, strict=True)) >= 20


def test_three_hundred_pairs_train_with_a_warning_and_the_best_model_is_the_one_kept(whygrad):
    save("few.tsv", map("\t".join, phrasebook(300)))
    code, output, messages = whygrad("train", "few.tsv", "-o", "model", *SMALL, "--steps", 3)
    assert (code, output) == (0, "")
    assert re.search("cannot teach a language.*--init-from", messages)
    description = Translator.load("model").description
    best = max(description["validations"], key=lambda scores: (scores["chrf"], -scores["loss"]))
    assert f"Kept the model of step {best['step']}," in messages


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.tsv"], "missing.tsv"),
        (["empty.tsv"], "empty.tsv"),
        (["three.zh", "two.en"], r"three\.zh.*\b3\b.*two\.en.*\b2\b"),
        (["pairs.tsv", "--valid", "empty.tsv"], "empty.tsv"),
        (["pairs.tsv", "--width", 100, "--heads", 8], "8 heads do not divide the width 100"),
        (["pairs.tsv", "--preset", "classic", "--width", 100], "8 heads do not divide the width 100"),
        (["pairs.tsv", "--vocab", 100], r"--vocab 100 .*the least is \d+"),
        (["pairs.tsv", "--preset", "huge"], "--preset cannot be 'huge'.*tiny.*llama"),
        (["pairs.tsv", "--steps", 5, "--minutes", 1], "only one of"),
        (["pairs.tsv", "--lr", "nan"], "--lr cannot be nan"),
        (["pairs.tsv", "--dropout", 1], "--dropout .*less than 1"),
        (["pairs.tsv", "--max-length", 1], "--max-length 1"),
    ],
    ids=lambda value: " ".join(map(str, value)) if isinstance(value, list) else "",
)
def test_a_mistake_gets_one_message_and_exit_code_2_and_leaves_no_folder(whygrad, arguments, message):
    save("empty.tsv", [])
    save("three.zh", NUMBERS.keys() - {"四", "五"})
    save("two.en", ["one", "two"])
    code, output, messages = whygrad("train", *arguments, "-o", "model")
    assert (code, output, messages.count("Error:")) == (2, "", 1)
    assert re.search(message, messages.splitlines()[-1])
    assert not Path("model").exists()


def test_a_model_is_replaced_only_when_asked_and_only_by_a_run_that_works(whygrad):
    def train(corpus, *flags):
        return whygrad("train", corpus, "-o", "model", *SMALL, "--steps", 1, *flags)

    train("pairs.tsv")
    save("model/notes.txt", ["mine"])
    first = contents("model")
    code, _, message = train("pairs.tsv")
    assert code == 2
    assert re.search("model already holds a model.*--overwrite", message)
    assert train("missing.tsv", "--overwrite")[0] == 2
    assert contents("model") == first

    assert train("pairs.tsv", "--overwrite", "--tokens", "word")[0] == 0
    assert Translator.load("model").target_tokenizer.kind == "word"
    assert contents("model")["notes.txt"] == first["notes.txt"]


@pytest.mark.parametrize(("hours", "warnings"), [(5, ["about 5.0 hours"]), (0.2, [])])
def test_a_run_of_hours_says_so_once_in_its_first_minute(monkeypatch, capsys, hours, warnings):
    with watching.ConsoleReporter() as display:
        for second in range(1, 60):
            monkeypatch.setattr(watching.time, "monotonic", lambda second=second: second)
            display.on_step(StepResult(second, 5.0, 2000, 0.01, second / 3600 / hours, 1.0))
    messages = capsys.readouterr().err
    assert re.findall("about .* hours", messages) == warnings
    assert re.search(r"loss 5\.000 +2,000 tokens/s +[\d:]+ left", messages)
