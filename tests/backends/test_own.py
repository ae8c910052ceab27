"""A user's own operations, as they meet them in the commands and in Python."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import language_models
import numpy as np
import pytest
from corpus_files import tsv
from miniatures import loss_and_gradients, miniature, random_batch

import whygrad as package
from whygrad.backends import open_device
from whygrad.backends.cpu import CpuKernels
from whygrad.backends.user_ops import UserOps
from whygrad.core.run import Noise
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.insight.gradient_check.user_code import check_user_code
from whygrad.ops import BUILT_IN, WITH_BACKWARD, Ops

EXAMPLES = Path(__file__).parents[2] / "examples"
MISH = '''
import numpy as np
from numpy import tanh

def mish(z):
    """y = z tanh(ln(1 + eᶻ))"""
    t = tanh(np.logaddexp(0, z))
    return z * t, lambda dy: dy * (t + z * (1 - t * t) / (1 + np.exp(-z)))

def unused(z):
    return z, lambda dy: dy
'''
RELU = "import numpy as np\n\ndef relu(z):\n    return np.maximum(z, 0), lambda dy: dy * (z > 0)\n"
SMALL = ["--width", 16, "--heads", 2, "--ffn", 32, "--layers", 1, "--batch-tokens", 200, "--dropout", 0.1]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pairs.tsv").write_bytes(
        tsv([pair for pair in phrasebook(2000) if len(pair[1]) < 30][:300]).encode()
    )
    for name, source in {"mish": MISH, "right": RELU, "wrong": RELU.replace("z > 0", "z < 0")}.items():
        Path(f"{name}.py").write_text(source, "utf-8")


@pytest.fixture
def result(whygrad):
    def run(*words):
        code, output, message = whygrad(*words, "--json")
        assert code == 0, message
        return json.loads(output)

    return run


def test_a_new_activation_is_fitted_used_explained_and_diagnosed(result):
    ops = "--ops", "mish.py"
    assert result("fit", "xor", "-o", "m", "--activation", "mish", *ops)["score"] == 1
    assert result("predict", "xor", "-m", "m", *ops)["predictions"] == [0, 1, 1, 0]
    forward, backward, _, of_z = result(
        "explain", "1,0", "-m", "m", *ops, "--cell", "layer.0[2]", "--cell", "layer.0.z[2]"
    )["cells"]
    z = forward["lines"][-1]["terms"][0]["operands"][0]["value"]
    mish = lambda z: z * np.tanh(np.log1p(np.exp(z)))  # noqa: E731
    assert forward["value"] == pytest.approx(mish(z))
    slope = (mish(z + 1e-6) - mish(z - 1e-6)) / 2e-6
    assert of_z["lines"][-1]["terms"][0]["result"] == pytest.approx(backward["value"] * slope)
    diagnosis = result("doctor", "-m", "m", *ops)
    assert diagnosis["healthy"]
    assert "your mish agree" in diagnosis["verdict"]


@pytest.mark.parametrize("command", [["predict", "xor"], ["explain", "1,0"], ["doctor"], ["serve"]])
def test_a_folder_is_refused_without_the_operations_that_it_names(whygrad, command):
    package.fit("xor", ops="mish.py", activation="mish", epochs=1).save("m")
    assert json.loads(Path("m/model.json").read_bytes())["needs"] == ["mish"]
    for more in [], ["--ops", "right.py"]:
        code, _, message = whygrad(*command, "-m", "m", *more)
        assert (code, "your own mish" in message) == (2, True)


def test_a_function_can_be_the_activation():
    def bump(z):
        return np.exp(-z * z), lambda dy: -2 * z * np.exp(-z * z) * dy

    (model := package.fit("xor", activation=bump)).save("m")
    assert model.predict("xor") == package.Predictor.load("m", ops=bump).predict("xor") == [0, 1, 1, 0]
    assert "bump(" in str(package.explain(model, [1, 0]))
    assert package.diagnose(model).healthy
    with pytest.raises(package.InputError, match=r"your own bump.*`ops`"):
        package.Predictor.load("m")


def test_the_reference_and_a_right_relu_train_as_the_kernels_do_and_a_wrong_one_does_not(result, whygrad):
    ways = {
        "kernels": [],
        "reference": ["--device", "reference"],
        "right": ["--ops", "right.py"],
        "wrong": ["--ops", "wrong.py"],
    }
    losses = {
        name: result("train", "pairs.tsv", "-o", name, *SMALL, "--steps", 30, "--float32", *flags)["loss"]
        for name, flags in ways.items()
    }
    assert [losses[name] == pytest.approx(losses["kernels"], rel=1e-3) for name in ways] == [
        True,
        True,
        True,
        False,
    ]
    first = result("doctor", "-m", "wrong", "--ops", "wrong.py")["findings"][0]
    assert first["cause"] == "wrong-backward"
    assert "your relu (wrong.py, line 3)" in first["evidence"]
    assert "your own relu" in whygrad("translate", "-m", "wrong", "他")[2]
    assert whygrad("translate", "-m", "wrong", "--ops", "wrong.py", "他")[0] == 0
    assert "your own relu" in whygrad("export", "-m", "right", "--ops", "right.py", "-o", "exported")[2]


def test_a_wrong_derivative_is_confirmed_and_mended_with_ours(result):
    result("fit", "moons", "-o", "m", "--ops", "wrong.py", "--epochs", 30)
    found = result("doctor", "-m", "m", "--ops", "wrong.py", "--fix", "mended")
    assert [(f["cause"], f["confirmed"]) for f in found["findings"]] == [("wrong-backward", True)]
    assert found["fix"]["healthy"]
    assert package.diagnose("mended").healthy


def test_a_replacement_with_other_values_is_named():
    def relu(z):
        return z, lambda dy: dy

    first = package.diagnose(package.fit("circles", ops=relu, epochs=30)).findings[0]
    assert (first.cause, first.confirmed) == ("different-operation", True)


def test_the_reference_device_loads_no_kernel():
    program = """
import sys, whygrad
translator = whygrad.train("pairs.tsv", device="reference", steps=2, width=16, heads=2, layers=1, progress=False)
whygrad.explain(translator, "他", "He")
whygrad.diagnose(whygrad.fit("xor", device="reference", hidden=(), epochs=3, lr=0), device="reference")
print(sorted(name for name in sys.modules if name == "numba" or name.startswith("whygrad.backends.cpu")))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def copy_of(name, calls):
    """As NumPy code often is: in float64, and with its columns stored together."""
    ours = BUILT_IN[name]

    def careless(array):
        return (
            tuple(map(careless, array))
            if isinstance(array, tuple)
            else array
            if array is None
            else np.asarray(array, float, order="F")
        )

    def operation(*arguments):
        calls.append(name)
        y, backward = ours(*arguments)
        return careless(y), lambda *gradients: careless(backward(*gradients))

    operation.__signature__ = inspect.signature(ours)
    return {name: operation}


@pytest.mark.parametrize(
    "name",
    sorted(WITH_BACKWARD.keys() - {"squared_error", "binary_cross_entropy", "leaky_relu", "sigmoid", "tanh"}),
)
def test_any_operation_of_a_transformer_can_be_replaced_among_the_kernels(name):
    calls, batch = [], random_batch(0)
    model = miniature(
        {"gelu": "gelu", "swish": "marian"}.get(name, "t5" if "distance" in name else "tiny"), np.float32
    )
    if preset := language_models.PRESET_WITH.get(name):
        model, batch = language_models.miniature(preset, np.float32), language_models.batch_of(5, 3)
    loss, gradients = loss_and_gradients(model, batch, open_device("cpu", ops=copy_of(name, calls)).ops, 0.1)
    wanted_loss, wanted = loss_and_gradients(model, batch, Ops(), 0.1)
    assert calls
    assert loss == pytest.approx(wanted_loss, rel=1e-5)
    np.testing.assert_allclose(gradients, wanted, atol=1e-5)
    examined = check_user_code(model, batch, UserOps.load(copy_of(name, [])))
    assert (examined.fault, examined.differences, examined.checked) == (None, {}, [name])


@pytest.mark.parametrize(
    ("name", "unfused"), [("relu", {"dense"}), ("softmax", {"attend", "attend_in_groups"}), ("tanh", set())]
)
def test_only_the_kernels_that_fuse_a_replaced_operation_give_way(name, unfused):
    ops = open_device("cpu", ops=copy_of(name, [])).ops
    assert type(ops) is CpuKernels
    assert {n for n in BUILT_IN if not ops.is_ours(n)} == {name, *unfused}


def test_a_replaced_chain_calls_the_copy_of_the_back_end_that_it_was_called_on():
    handed = []

    def residual(ops, skip, branch, noise):
        handed.append(ops)
        return ops.add(skip, branch)

    ops = open_device("cpu", ops=residual).ops.with_fixed_weights()
    x = np.ones((2, 4), np.float32)
    ops.residual(x, x, Noise(0.0, 0, 0))
    assert handed == [ops]


@pytest.mark.parametrize("name", ["attend", "output_loss", "dense", "softmax", "residual", "embed"])
def test_a_translator_with_a_replaced_operation_translates_and_is_explained(phrasebook_model, name):
    ours, theirs = (package.Translator.load(phrasebook_model, ops=ops) for ops in (None, copy_of(name, [])))
    assert theirs.translate(["他很忙。"]) == ours.translate(["他很忙。"])
    assert "他很忙" in str(package.explain(theirs, "他很忙。"))
    explanation = package.explain(theirs, "他很忙。", "She is busy.")
    assert explanation.as_dict()["loss"] == pytest.approx(
        package.explain(ours, "他很忙。", "She is busy.").as_dict()["loss"], rel=1e-3
    )
    assert "do not account for" not in str(explanation)
    for stage in [s for s in explanation.stages if explanation.trace[s].operation == name][:2]:
        for backward in False, True:
            line = explanation.work(explanation.representative_cell(stage), backward).lines[-1]
            assert line.parts[0].value == pytest.approx(line.value, rel=1e-3, abs=1e-6)


def test_the_textbooks_softmax_is_never_handed_a_row_that_is_masked_whole():
    def softmax(z):
        y = np.exp(z) / np.exp(z).sum(axis=-1, keepdims=True)
        return y, lambda dy: y * (dy - (dy * y).sum(axis=-1, keepdims=True))

    model, batch = miniature("tiny"), random_batch(0)
    theirs, ours = (
        loss_and_gradients(model, batch, UserOps.load(ops).put_over(Ops()))[1] for ops in (softmax, None)
    )
    np.testing.assert_allclose(theirs, ours, atol=1e-12)


def test_rms_norm_takes_the_place_of_every_norm(result):
    ops = "--ops", EXAMPLES / "rms_norm.py"
    assert (
        result("train", "pairs.tsv", "-o", "m", *SMALL, "--steps", 40, "--norm", "rms_norm", *ops)["loss"] < 5
    )
    explanation = package.explain("m", "他很忙。", "He is busy.", ops=ops[1])
    operations = {record.operation for record in explanation.trace.values()}
    assert ("rms_norm" in operations, "layer_norm" in operations) == (True, False)
    gain = explanation.trace["encoder.norm.gain"].value
    np.testing.assert_allclose(
        ((explanation.stage("encoder.norm").value / gain) ** 2).mean(axis=1), 1, rtol=1e-3
    )
    assert "your rms_norm agree" in result("doctor", "-m", "m", *ops)["verdict"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "There is no file bad.py"),
        ("def relu(z:\n", r"bad\.py, line 1"),
        ("import numpy\n", "defines no operation"),
        ("\nimport nothing_of_the_kind\n", r"bad\.py, line 2.*nothing_of_the_kind"),
        ("def relu(z, slope):\n    pass\n", r"line 1: relu replaces whygrad's, so it must take \(z\)"),
        ("def relu(z):\n    return np.maximum(z, 0)\n", r"bad\.py, line 2, in relu: NameError"),
        ("def relu(z):\n    return z * (z > 0)\n", "must return its output and a backward function"),
        ("def relu(z):\n    return z.T, lambda dy: dy\n", "gave the shape"),
        (
            "def relu(z):\n    return z, lambda dy: dy.sum(axis=0)\n",
            "line 2: the backward of relu must return a gradient",
        ),
        ("def relu(z):\n    return z, lambda dy: None\n", "must return a gradient for each input"),
        ("def at(z):\n    pass\n", "cannot be named at"),
    ],
)
@pytest.mark.parametrize(
    "command", [["fit", "moons"], ["train", "pairs.tsv", *SMALL, "--steps", 1]], ids=["fit", "train"]
)
def test_a_mistake_in_the_file_gets_one_message(whygrad, command, source, message):
    if source:
        Path("bad.py").write_text(source)
    code, _, said = whygrad(*command, "-o", "m", "--ops", "bad.py")
    assert (code, Path("m").exists()) == (2, False)
    assert re.search(message, said.splitlines()[-1])


def test_an_unknown_activation_is_refused_with_the_choices(whygrad):
    code, _, said = whygrad("fit", "xor", "-o", "m", "--activation", "mush", "--ops", "mish.py")
    assert (code, "gelu" in said, "mish" in said) == (2, True, True)
