"""A language model whose class is the user's: `--model-class`."""

import json
import math
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from differences import slopes
from language_models import story

import whygrad as package
from whygrad.backends.user_ops import run_file
from whygrad.layers import Dense, Sentences, normal, zeros

EXAMPLE = Path(__file__).parents[3] / "examples" / "gru.py"
BIGRAM = Path(__file__).parents[2] / "store" / "format-4" / "bigram.py"


def entropy_of_pairs(text):
    """The lowest loss that any model which sees one letter can have on this text."""
    pairs = Counter(pairwise(text))
    firsts = Counter(text[:-1])
    return -sum(n * math.log(n / firsts[a]) for (a, _), n in pairs.items()) / (len(text) - 1)


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    """The example, with a smaller state."""
    path = tmp_path_factory.mktemp("ops") / "gru.py"
    path.write_text(EXAMPLE.read_text("utf-8").replace("STATE_WIDTH = 256", "STATE_WIDTH = 32"), "utf-8")
    return path


@pytest.fixture(scope="module")
def gru(tmp_path_factory, ops):
    folder = tmp_path_factory.mktemp("gru") / "model"
    text = folder.with_name("story.txt")
    text.write_text(story(), "utf-8")
    package.train(
        text, folder, ops=ops, model_class="GRU", context=16, batch_tokens=512, steps=200, progress=False
    )
    return folder


def test_backpropagation_through_time_agrees_with_finite_differences():
    recur = run_file(EXAMPLE).recur
    random = np.random.default_rng(0)
    windows = Sentences.packed([4, 1, 3])
    inputs = list(random.normal(size=(3, 8, 5)))
    weights = list(random.normal(size=(3, 5, 5)))
    dstates = random.normal(size=(8, 5))
    dweights = [np.zeros((5, 5)) for _ in weights]
    dinputs = recur(*inputs, *weights, windows)[1](dstates, *dweights)
    for array, gradient in zip(inputs + weights, [*dinputs, *dweights], strict=True):
        measured = slopes(lambda: (recur(*inputs, *weights, windows)[0] * dstates).sum(), array)
        np.testing.assert_allclose(gradient.ravel(), measured, atol=1e-7)


def test_a_bigram_learns_what_counting_pairs_gives(whygrad, save, tmp_path):
    text, model = save("story.txt", story()), ["-m", tmp_path / "model", "--ops", BIGRAM]
    flags = ["--ops", BIGRAM, "--model-class", "Bigram", "--steps", 200, "--lr", 0.1, "--weight-decay", 0]
    assert whygrad("train", text, "-o", tmp_path / "model", *flags)[0] == 0
    loss = json.loads(whygrad("evaluate", text, *model, "--json")[1])["loss"]
    assert loss == pytest.approx(entropy_of_pairs(story()), abs=0.02)
    assert whygrad("generate", "小", *model, "--max-tokens", 2, "--temperature", 0)[1] == "猫 \n"
    diagnosis = json.loads(whygrad("doctor", *model, "--json")[1])
    remedies = {finding["cause"]: finding["remedy"] for finding in diagnosis["findings"]}
    assert "--model-class Bigram" in remedies["no-better-than-counting"]


def test_the_gru_learns_more_than_pairs_and_writes_past_its_context(gru, ops):
    model = package.LanguageModel.load(gru, ops=ops)
    unseen = story(seed=1)
    assert model.evaluate(unseen).loss < 0.6 * entropy_of_pairs(unseen)
    text = model.generate("a ti", 40, temperature=0)
    assert text.startswith("ger ")
    assert len(text) == 40
    assert "Your own GRU" in model._repr_html_()


def test_the_tools_take_the_gru(whygrad, gru, ops, tmp_path):
    model = ["-m", gru, "--ops", ops, "--json"]
    logits = package.LanguageModel.load(gru, ops=ops).logits("the c")[-1]
    best = float(np.exp(logits.max()) / np.exp(logits).sum())
    explained = json.loads(
        whygrad("explain", "the c", "--target", "a", "--cell", "gru.state[4,0]", *model)[1]
    )
    assert explained["loss"] == pytest.approx(-math.log(best), abs=1e-4)
    why = json.loads(whygrad("why", "the c", *model)[1])
    assert why["answer"].startswith("at")
    assert why["examples"]
    diagnosis = json.loads(whygrad("doctor", *model)[1])
    assert diagnosis["healthy"]
    assert "of your recur, GRU agree" in diagnosis["verdict"]
    assert "recur: not checked" in whygrad("check", ops)[1]

    code, _, message = whygrad("why", "the c", "--target", "ha", "--fix", tmp_path / "fixed", *model)
    assert code == 0, message
    assert (
        package.LanguageModel.load(tmp_path / "fixed", ops=ops).logits("the c")[-1].tolist()
        != logits.tolist()
    )


def test_it_is_fine_tuned_and_never_opened_without_its_class(whygrad, gru, ops, tmp_path):
    tuned = tmp_path / "tuned"
    package.train(story(seed=2), tuned, init_from=gru, ops=ops, steps=2, progress=False)
    for folder in (gru, tuned):
        code, _, message = whygrad("generate", "the", "-m", folder)
        assert code == 2
        assert "your own GRU" in message


def test_a_class_that_was_edited_after_training_is_named(whygrad, gru):
    code, _, message = whygrad("generate", "the", "-m", gru, "--ops", EXAMPLE)
    assert code == 2
    assert "GRU has changed since" in message


def test_the_doctor_finds_a_wrong_step_back_through_time(save, ops):
    faulty = save("gru.py", ops.read_text("utf-8").replace("= through_keeping + ", "= "))
    model = package.train(story(), ops=faulty, model_class="GRU", context=16, steps=2, progress=False)
    finding = package.diagnose(model, story()).findings[0]
    assert finding.cause == "wrong-backward"
    assert "recur" in finding.evidence


class Peeking:
    """It reads each token's successor in the place of the token."""

    def __init__(self, parameters, vocabulary):
        self.table = parameters.add("table", (vocabulary, vocabulary), zeros)

    def __call__(self, ids, sentences, run):
        return run.apply("next", "look_up", np.roll(ids, -1), self.table)


def test_the_doctor_finds_a_model_that_sees_the_future():
    model = package.train(story(), model_class=Peeking, steps=30, lr=0.1, progress=False)
    (finding,) = package.diagnose(model, story()).findings
    assert finding.cause == "future-leak"
    assert finding.remedy.startswith("# in your class")


class TooNarrow:
    def __init__(self, parameters, vocabulary):
        self.table = parameters.add("table", (vocabulary, 4), normal(1))

    def __call__(self, ids, sentences, run):
        return run.apply("next", "look_up", ids, self.table)


class ForTables:
    def __init__(self, parameters, inputs, outputs):
        self.dense = Dense(parameters, "dense", inputs, outputs)

    def __call__(self, x, run):
        return self.dense(x, run)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_class": TooNarrow}, "TooNarrow must return an array of shape"),
        ({"model_class": ForTables}, r"__init__\(self, parameters, vocabulary\)"),
        ({"model_class": "Missing", "ops": EXAMPLE}, "There are: GRU"),
        ({"model_class": Peeking, "width": 64}, "`width` shapes our own model"),
        ({"model_class": Peeking, "source": "zh"}, "is for a translator"),
    ],
)
def test_a_mistake_gets_a_plain_message(settings, message):
    with pytest.raises(package.InputError, match=message):
        package.train(story(), steps=1, progress=False, **settings)


class InFloat64:
    """Its own operation gives float64 that is not contiguous, which no kernel could read."""

    def __init__(self, parameters, vocabulary):
        self.table = parameters.add("table", (vocabulary, 8), normal(1))
        self.scores = Dense(parameters, "scores", 8, vocabulary)

    def __call__(self, ids, sentences, run):
        x, look_up_backward = run.apply("x", "look_up", ids, self.table)
        x, copy_backward = run.apply("copy", lambda x: (np.asfortranarray(x, float), lambda dy: dy), x)
        scores, scores_backward = self.scores(x, run)
        return scores, lambda dscores: look_up_backward(copy_backward(scores_backward(dscores)))


def test_any_numpy_array_may_go_into_our_layers():
    model = package.train(story(), model_class=InFloat64, steps=3, progress=False)
    weights = model.model.parameters.arrays()
    x = weights["table"][model.vocabulary.encode("the")]
    np.testing.assert_allclose(
        model.logits("the"), x @ weights["scores.weight"].T + weights["scores.bias"], atol=1e-5
    )


def test_a_device_of_pytorchs_is_refused():
    pytest.importorskip("torch")
    with pytest.raises(package.InputError, match="runs on the processor"):
        package.train(story(), model_class=Peeking, device="torch-cpu", steps=1, progress=False)
