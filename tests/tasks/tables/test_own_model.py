"""A user's whole model gets the trainer, a folder, explanations and the doctor."""

import json
import signal
from pathlib import Path

import numpy as np
import pytest

import whygrad as package
from whygrad.layers import Architecture, Dense, Embedding, FeedForward, SelfAttention, Sentences, normal
from whygrad.tasks.tables.training import TableTraining

CONVOLUTION = Path(__file__).parents[3] / "examples" / "convolution.py"
FLAGS = ["--ops", CONVOLUTION, "--model-class", "ConvNet", "--no-scale", "--epochs", 4]


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    images, labels = pytest.importorskip("sklearn.datasets").load_digits(return_X_y=True)
    path, header = (
        tmp_path_factory.mktemp("digits") / "digits.csv",
        ",".join([*(f"p{n}" for n in range(64)), "digit"]),
    )
    np.savetxt(path, np.column_stack([images, labels])[:300], "%d", ",", header=header, comments="")
    return path


@pytest.fixture(scope="module")
def convnet(digits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("convnet")
    package.fit(digits, folder, ops=CONVOLUTION, model_class="ConvNet", scale=False, epochs=4)
    return folder


def test_the_convolution_example_learns_and_is_healthy(whygrad, convnet, digits):
    predictions = json.loads(whygrad("predict", digits, "-m", convnet, "--ops", CONVOLUTION, "--json")[1])[
        "predictions"
    ]
    assert (predictions == np.loadtxt(digits, delimiter=",", skiprows=1)[:, -1]).mean() > 0.9
    assert "your own ConvNet" in whygrad("predict", digits, "-m", convnet)[2]
    assert "ConvNet agree" in package.diagnose(convnet, ops=CONVOLUTION).verdict.en


def assert_every_stage_adds_up(explanation):
    for name in explanation.trace:
        for backward in False, True:
            working = explanation.work(explanation.representative_cell(name, backward), backward)
            assert "do not account for" not in str(working)
            if (line := working.lines[-1]).parts:
                assert line.parts[0].value == pytest.approx(line.value, rel=1e-5, abs=1e-9), name


def test_a_convolutions_cell_is_the_sum_over_its_patch(convnet):
    explanation = package.explain(convnet, np.arange(64) % 17, 3, ops=CONVOLUTION)
    terms = explanation.work("first.z[5,2,3]").as_dict()["lines"][-1]["terms"]
    patch = [[f"first.weight[5,0,{i},{j}]", f"first.z.input[0,{1 + i},{2 + j}]"] for i, j in np.ndindex(3, 3)]
    assert [[operand["cell"] for operand in term["operands"]] for term in terms] == [
        *patch,
        ["first.bias[5]"],
    ]
    assert_every_stage_adds_up(explanation)


def test_an_interrupted_run_resumes_to_the_same_bytes(whygrad, monkeypatch, convnet, digits, tmp_path):
    def advance(self, epochs, advance=TableTraining.advance):
        if self.epoch == 1:
            signal.raise_signal(signal.SIGINT)
        return advance(self, epochs)

    with monkeypatch.context() as patch:
        patch.setattr(TableTraining, "advance", advance)
        code, _, said = whygrad("fit", digits, "-o", tmp_path, *FLAGS)
    assert (code, "--resume" in said, (tmp_path / "checkpoint.safetensors").exists()) == (130, True, True)
    assert (
        "cannot resume with --epochs 9"
        in whygrad("fit", digits, "-o", tmp_path, *FLAGS, "--epochs", 9, "--resume")[2]
    )
    assert (
        "Resuming from step 2" in whygrad("fit", digits, "-o", tmp_path, "--ops", CONVOLUTION, "--resume")[2]
    )
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {
        p.name: p.read_bytes() for p in convnet.iterdir()
    }


def test_two_threads_learn_what_one_does(convnet, digits):
    two = package.fit(
        digits, ops=CONVOLUTION, model_class="ConvNet", scale=False, epochs=4, threads=2
    ).mlp.parameters.flat
    one = package.Predictor.load(convnet, ops=CONVOLUTION).mlp.parameters.flat
    assert (two != one).any()  # The sums were taken in another order.
    np.testing.assert_allclose(two, one, atol=1e-6)


@pytest.mark.parametrize(
    ("right", "wrong", "place"),
    [
        ("j + width] += dpatches", "j + width] = dpatches", "your convolve"),
        ("axis=3) / 4", "axis=3)", "your pool"),
        ("convolve_backward(relu_backward(dy))", "convolve_backward(dy)", "ConvNet chains"),
    ],
)
def test_the_doctor_finds_a_slip_in_an_operation_or_in_the_chaining(convnet, tmp_path, right, wrong, place):
    (path := tmp_path / "slip.py").write_text(CONVOLUTION.read_text("utf-8").replace(right, wrong), "utf-8")
    diagnosis = package.diagnose(convnet, ops=path)
    assert (diagnosis.healthy, [finding.cause for finding in diagnosis.findings]) == (
        False,
        ["wrong-backward"],
    )
    assert place in diagnosis.verdict.en


def test_a_class_that_has_changed_is_refused(convnet, tmp_path):
    (path := tmp_path / "new.py").write_text(
        CONVOLUTION.read_text("utf-8").replace('"second"', '"other"'), "utf-8"
    )
    with pytest.raises(package.InputError, match="ConvNet has changed"):
        package.Predictor.load(convnet, ops=path)


def last_rows(x, length):
    def backward(dy):
        dx = np.zeros_like(x)
        dx[length - 1 :: length] = dy
        return dx

    return x[length - 1 :: length], backward


class GPT:
    """Each row holds token ids, and the target is the one that comes next."""

    def __init__(self, parameters, inputs, outputs):
        shape = Architecture(width=16, ffn=32, heads=2)
        self.embedding = Embedding(
            "tokens", parameters.add("tokens.table", (outputs, 16), normal(0.25)), "alternating"
        )
        self.attention = SelfAttention(parameters, "block.attention", shape, causal=True)
        self.feed_forward = FeedForward(parameters, "block.feed_forward", shape)
        self.scores = Dense(parameters, "scores", 16, outputs)

    def __call__(self, ids, run):
        sentences = Sentences.packed([ids.shape[1]] * len(ids))
        x, embedding_backward = self.embedding(ids.astype(int).ravel(), sentences, run)
        x, attention_backward = self.attention(x, sentences, sentences, run)
        x, feed_forward_backward = self.feed_forward(x, sentences, run)
        x, last_backward = run.apply("last", last_rows, x, ids.shape[1])
        scores, scores_backward = self.scores(x, run)

        def backward(dscores):
            embedding_backward(
                attention_backward(feed_forward_backward(last_backward(scores_backward(dscores))))
            )

        return scores, backward


def test_a_small_gpt_is_trained_explained_and_diagnosed():
    contexts = np.random.default_rng(0).integers(5, size=(300, 4))
    data = contexts, contexts[:, 1]
    model = package.fit(data, model_class=GPT, scale=False, epochs=15)
    assert model.result["holdout_score"] > 0.95
    explanation = package.explain(model, [0, 3, 1, 2], 4)
    assert explanation.stage("block.attention.weights").value.shape == (2, 4, 4)
    assert "Backward, worked out" in str(explanation)
    assert_every_stage_adds_up(explanation)
    assert package.diagnose(model, data).healthy
    (first, *_) = package.diagnose(
        package.fit(data, model_class=GPT, scale=False, epochs=8, lr=1e-5), data
    ).findings
    assert (first.cause, first.confirmed) == ("too-slow", True)


class Loose:
    """It does arithmetic outside any operation, and calls one layer twice."""

    def __init__(self, parameters, inputs, outputs):
        self.square, self.scores = (
            Dense(parameters, "square", 2, 2, "tanh"),
            Dense(parameters, "scores", 2, outputs),
        )

    def __call__(self, x, run):
        once, first_backward = self.square(x, run)
        twice, second_backward = self.square(3 * once, run)
        scores, scores_backward = self.scores(twice, run)
        return scores, lambda dscores: first_backward(3 * second_backward(scores_backward(dscores)))


def test_arithmetic_outside_any_operation_is_owned_up_to():
    explanation = package.explain(package.fit("xor", model_class=Loose, epochs=2), [1, 0], lang="en")
    working = explanation.work("square[0,1]", backward=True)
    assert working.value != 0
    assert "outside any operation" in str(working)


def test_a_model_with_a_loss_of_its_own_is_explained_and_checked():
    from miniatures import miniature, random_batch

    model, batch = miniature("classic"), random_batch(0)
    explanation = package.explain(model, batch)
    assert "decoder.1.cross_attention.weights" in str(explanation)
    assert explanation.work("decoder.1.cross_attention.scores[2,1,0,0]").cell.at == (2, 1, 0, 0)
    assert package.diagnose(model, batch).healthy


def test_a_fit_that_diverges_does_not_replace_a_model(whygrad, tmp_path):
    package.fit("xor", tmp_path)
    flags = "--lr", 1e30, "--optimizer", "sgd", "--activation", "linear", "--output-activation", "linear"
    code, _, said = whygrad("fit", "xor", "-o", tmp_path, "--overwrite", *flags)
    assert (code, "stays as it was" in said) == (1, True)
    assert package.Predictor.load(tmp_path).predict("xor") == [0, 1, 1, 0]
