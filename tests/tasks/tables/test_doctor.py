import json
import shlex

import doctor_cases
import numpy as np
import pytest
from corpus_files import workbook
from doctor_accuracy import outcome
from xor_story import BY_HAND, STORY, solves

from whygrad import Layer, Network, Neuron, Predictor, check_gradient, diagnose, explain, fit

CAUSES = [
    "identical-neurons", "dead-units", "merged-rows", "not-separable", "no-nonlinearity", "lr-too-high",
    "too-slow", "saturated", "unscaled-inputs", "output-range", "conflicting-labels", "overfit",
]  # fmt: skip


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    doctor_cases.write_tables(folder := tmp_path_factory.mktemp("tables"))
    return folder


@pytest.mark.parametrize("cause", CAUSES)
def test_each_planted_cause_is_named_first(tables, cause):
    planted = [case for case in doctor_cases.cases() if case["causes"][:1] == [cause]][:3]
    outcomes = [outcome(case, tables, seed=0) for case in planted]
    assert ("failing, fair cause", cause) in outcomes
    assert "failing, MISSED" not in dict(outcomes)


def test_healthy_runs_get_no_alarm(tables):
    healthy = [case for case in doctor_cases.cases() if not case["causes"]][::3]
    assert {outcome(case, tables, seed=0)[0] for case in healthy} == {"healthy, no alarm"}
    assert diagnose(fit("and", **BY_HAND | {"hidden": ()})).healthy  # though its ReLU is off on three rows


@pytest.mark.parametrize("row", list(STORY)[:6])
def test_fix_mends_each_row_of_the_xor_story(whygrad, tmp_path, row):
    (failed := fit("xor", seed=5, **STORY[row])).save(tmp_path / "failed")
    code, result, _ = whygrad("doctor", "-m", tmp_path / "failed", "--fix", tmp_path / "mended", "--json")
    assert (solves(failed), code, json.loads(result)["healthy"]) == (False, 0, False)
    assert solves(Predictor.load(tmp_path / "mended"))


def test_a_remedy_can_be_pasted_and_removes_its_cause(whygrad, tmp_path):
    fit("xor", **BY_HAND).save(tmp_path / "a b")
    first = json.loads(whygrad("doctor", "-m", tmp_path / "a b", "--json")[1])["findings"][0]
    assert (first["cause"], first["confirmed"]) == ("identical-neurons", True)
    _, *words = (word.strip('"') for word in shlex.split(first["remedy"].replace("\\", "/")))
    assert whygrad(*words)[0] == 0
    assert "identical-neurons" not in [finding.cause for finding in diagnose(words[-1]).findings]


def test_going_back_to_the_defaults_keeps_how_the_table_is_read(whygrad, save, tmp_path):
    gate = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    book = save("two.xlsx", workbook(gate=gate, longer=[[n, 2 * n] for n in range(30)]))
    reading = {"sheet": "gate", "header": False, "decimal": "."}
    fit(book, tmp_path / "stuck", hidden=2, lr=0, epochs=1, init="constant:0", optimizer="sgd", **reading)
    result = whygrad("doctor", "-m", tmp_path / "stuck", "--fix", tmp_path / "mended", "--json")[1]
    command = json.loads(result)["fix"]["command"]
    assert "--sheet gate --no-header --decimal ." in command
    assert "--optimizer" not in command  # So the remedy was to drop the user's other choices.


def test_a_table_that_has_moved_is_asked_for(whygrad, tmp_path):
    (table := tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{x},{2 * x}\n" for x in range(50)))
    whygrad("fit", table, "-o", tmp_path / "model")
    moved = table.rename(tmp_path / "b.csv")
    assert "--data" in whygrad("doctor", "-m", tmp_path / "model")[2]
    assert json.loads(whygrad("doctor", "-m", tmp_path / "model", "--data", moved, "--json")[1])["healthy"]


class ReadsNewWeights(Neuron):
    def backward(self, output_gradient, learning_rate):
        old = list(self.weights)
        sent = super().backward(output_gradient, learning_rate)
        return [dx * new / was for dx, new, was in zip(sent, self.weights, old, strict=True)]


def test_a_learners_wrong_backward_is_traced_to_its_neuron():
    def network(kind):
        hidden = Layer([Neuron([0.3, -0.2], 0.1, "tanh"), kind([0.5, 0.4], 0.2, "tanh")])
        return Network([hidden, Layer([Neuron([0.7, -0.6], 0.0, "sigmoid")])])

    (finding,) = diagnose(network(ReadsNewWeights), "xor").findings
    assert finding.cause == "wrong-backward"
    assert "layer 1 (`layer.0`), neuron 2" in finding.evidence.en
    assert check_gradient(network(Neuron), [1, 0.5]).healthy


@pytest.mark.parametrize(("factor", "is_right"), [(3, True), (2, False)])
def test_a_users_operation_is_checked(factor, is_right):
    def cube(x):
        return x**3, lambda dy: dy * factor * x**2

    assert check_gradient(cube, np.array([0.5, -2.0])).healthy == is_right


def parity(tmp_path):
    (path := tmp_path / "parity.csv").write_text(
        "n,even\n" + "".join(f"{n},{1 - n % 2}\n" for n in range(1, 121))
    )
    return path


def noise(tmp_path):
    random = np.random.default_rng(0)
    return random.normal(size=(600, 2)), random.integers(2, size=600)


@pytest.mark.parametrize(("make", "reason"), [(parity, "flips"), (noise, "say too little")])
def test_a_run_that_only_guesses_is_not_healthy_and_the_inputs_are_blamed(tmp_path, make, reason):
    data = make(tmp_path)
    diagnosis = diagnose(fit(data, hidden=9, activation="sigmoid"), data)
    assert (diagnosis.healthy, "no better than guessing" in diagnosis.verdict.en) == (False, True)
    assert diagnosis.findings[0].cause == "uninformative-inputs"
    assert reason in diagnosis.findings[0].explanation.en


def taught_with_labels(labels):
    neuron = Neuron([0.5, 0.5], 0.5)
    for row, label in 1000 * list(zip([[1, 1], [0, 1], [1, 0], [0, 0]], labels, strict=True)):
        neuron.forward(row)
        neuron.backward(label, 0.01)
    return neuron


def test_a_loop_that_hands_back_the_label_is_suspected():
    assert [finding.cause for finding in diagnose(taught_with_labels([1, 0, 0, 0]), "and").findings] == [
        "training-loop"
    ]
    on_xor = diagnose(taught_with_labels([0, 1, 1, 0]), "xor", lang="en")
    assert on_xor.findings[0].cause == "not-separable"
    assert "0 of 1 ReLUs" not in str(on_xor)


def test_a_rate_of_zero_is_named():
    (finding,) = diagnose(fit("moons", lr=0, epochs=20)).findings
    assert (finding.evidence.en, finding.confirmed) == (
        "The learning rate is 0, so no weight has ever moved.",
        True,
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_mended_model_has_gradients_to_look_at(whygrad, tmp_path, seed):
    fit("xor", hidden=2, activation="relu", init="constant:0.5", lr=0.01, seed=seed).save(tmp_path / "stuck")
    whygrad("doctor", "-m", tmp_path / "stuck", "--fix", tmp_path / "mended")
    gradients = explain(tmp_path / "mended", [1, 0]).as_dict()["gradients"]
    assert solves(Predictor.load(tmp_path / "mended"))
    assert np.abs(gradients["layer.0.weight"]).max() > 1e-8


def test_the_doctor_and_the_explainer_number_a_layer_alike():
    stuck = fit("xor", **BY_HAND)
    assert "layer 1 (`layer.0`)" in diagnose(stuck).findings[0].evidence.en
    assert "Layer 1 (`layer.0`)" in str(explain(stuck, [1, 0], lang="en"))


@pytest.mark.parametrize(
    ("neuron", "reason"),
    [(Neuron([500], 0, "sigmoid"), "nothing to learn"), (Neuron([-1], 0), "as far as `layer.0.z`")],
)
def test_a_gradient_of_all_zeros_is_explained(neuron, reason):
    assert reason in str(explain(neuron, [1], 1, lang="en"))


def test_the_output_under_cross_entropy_has_its_gradient():
    explanation = explain(fit("xor"), [1, 0], lang="en")
    working = explanation.work("layer.1[0]", backward=True)
    assert working.value == pytest.approx(-1 / explanation.as_dict()["outputs"][0])
    assert "differentiated together" in str(working)
