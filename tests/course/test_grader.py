"""`whygrad check`, on right files, unwritten ones, and the slips that learners make."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from solved_course import answers, solve

from whygrad import InputError, course
from whygrad.course import EXERCISES
from whygrad.course.grader import grade
from whygrad.course.notebooks import LESSONS
from whygrad.course.operations import OPERATIONS, OTHER_OPERATIONS
from whygrad.insight.render.terminal import render_text
from whygrad.ops import BUILT_IN

ANSWERS, ROOT = answers(), Path(__file__).parents[2]


def defined(source):
    names = {"np": np, "my": course.Parts()}
    exec(source, names)
    return names


def graded(name, old="", new=""):
    assert old in ANSWERS[name]
    found = grade(defined(ANSWERS[name].replace(old, new))[name], EXERCISES[name])
    return found.state, render_text(found.feedback, "en")


def checked(whygrad, path):
    code, output, _ = whygrad("check", path, "--json", "--lang", "en")
    return code, json.loads(output)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_unsolved_file_passes_nothing_and_the_solved_one_everything(whygrad, save, language):
    code, found = checked(whygrad, LESSONS / language / "my_ops.py")
    assert (code, found["operations"], found["can"]) == (0, dict.fromkeys(OPERATIONS, "missing"), [])
    code, found = checked(whygrad, save("my_ops.py", solve(language)))
    assert (code, found["operations"]) == (0, dict.fromkeys(OPERATIONS, "right"))
    assert (found["right"], found["total"], len(found["can"])) == (20, 20, 4)


@pytest.mark.parametrize("name", [*OPERATIONS, *OTHER_OPERATIONS, "adam"])
def test_our_own_operation_passes_and_a_spoilt_one_does_not(name):
    exercise = (EXERCISES | OTHER_OPERATIONS)[name]
    assert grade(BUILT_IN[name], exercise).state == "right"

    def spoilt(*arguments):
        first = next(n for n, a in enumerate(arguments) if isinstance(a, np.ndarray))
        moved = arguments[first] * 1.01 if arguments[first].dtype.kind == "f" else arguments[first][::-1]
        return exercise.reference(*arguments[:first], moved, *arguments[first + 1 :])

    assert grade(spoilt, exercise).state == "wrong"


SLIPS = [
    ("multiply", "dy * b, dy * a", "dy * a, dy * b", "changed places"),
    ("multiply", "dy * b, dy * a", "dy * b", "a gradient for each input"),
    ("relu", "np.where(z > 0, z, 0.0)", "max(z, 0 * z)", "take one number"),
    ("relu", "np.where(z > 0, dy", "np.where(z >= 0, dy", "there is a corner"),
    ("relu", "np.where(z > 0, dy", "np.where(dy > 0, dy", "sign of dy"),
    ("relu", "    return np.where(z > 0, z, 0.0),", "    z[z < 0] = 0\n    return z,", "It changed `z`"),
    ("relu", ", backward", ", backward(z)", "no brackets"),
    ("sigmoid", "dy * y * (1 - y)", "y * (1 - y)", "times the gradient that arrives"),
    ("sigmoid", "dy * y * (1 - y)", "dy * z * (1 - z)", "put the input into it"),
    ("sigmoid", "1 / (1 + np.exp(-z))", "np.exp(z) / (1 + np.exp(z))", "overflowed"),
    ("tanh", "    y = np.tanh(z)", "    global y\n    y = np.tanh(z)", "global variable"),
    ("tanh", "1 - y * y", "y * y - 1", "sign is wrong"),
    ("linear", "dweight += dz.T @ x", "dweight[:] = dz.T @ x", "`=` for `+=`"),
    ("linear", "dweight += dz.T @ x", "dweight = dweight + dz.T @ x", "left as it was"),
    ("linear", "dz.T @ x", "x.T @ dz", "on its side"),
    ("linear", "axis=0", "axis=1", "wrong axis"),
    ("linear", "dz.sum(", "dz.mean(", "a mean in the place of a sum"),
    ("linear", "x @ weight.T", "x @ weight", "used a column"),
    ("squared_error", "* 2 *", "*", "0.5 times"),
    ("squared_error", "dlosses[:, None]", "dlosses", "Make it a column"),
    ("mean", "losses.sum() / total", "losses.mean()", "number of rows"),
    ("softmax", "z - z.max(axis=-1, keepdims=True)", "z", "overflowed"),
    ("softmax", "z.max(axis=-1, keepdims=True)", "z.max()", "its own largest"),
    ("softmax", "powers.sum(axis=-1, keepdims=True)", "powers.sum(axis=0, keepdims=True)", "wrong axis"),
    ("softmax", "y * (dy - (dy * y).sum(axis=-1, keepdims=True))", "dy * y * (1 - y)", "every other share"),
    ("cross_entropy", "(np.exp(log_p) - wanted)", "np.exp(log_p)", "wanted shares are missing"),
    ("cross_entropy", " * (1 - smoothing) + smoothing / classes", "", "smoothing is not used"),
    ("embed", "np.add.at(dtable, ids, dy * scale)", "dtable[ids] += dy * scale", "occurs twice"),
    ("embed", "dy * scale", "dy", "factor of the backward pass too"),
    ("compare", "q @ k.mT", "q @ k.T", "swaps just the last two"),
    ("mask", "-np.inf", "0", "still gets a share"),
    ("layer_norm", "np.sqrt(", "(", "no root"),
    ("layer_norm", " - through_spread", "", "through the variance is missing"),
    ("layer_norm", "+ epsilon", "", "such as ε"),
    ("dropout", " / (1 - noise.rate)", "", "have not grown"),
    (
        "dropout",
        "(random.random(x.shape) >= noise.rate)",
        "(random.random(x.shape) >= noise.rate / 2)",
        "share that is dropped",
    ),
    ("dropout", "[noise.key, noise.first_row]", "0", "same cells"),
    ("dropout", "[noise.key, noise.first_row]", "", "two different masks"),
    ("gelu_tanh", "3 * k", "k", "slope of z³"),
    ("training_loop", "w1 -= rate * dw1", "w1 = w1 - rate * dw1", "left as it was"),
    ("training_loop", "dw1, db1, dw2, db2 = (", "if not history: dw1, db1, dw2, db2 = (", "pile up"),
    (
        "adam",
        "first / (1 - betas[0] ** step)\n    square = second / (1 - betas[1] ** step)",
        "first\n    square = second",
        "not corrected",
    ),
    ("adam", "first[:] =", "first =", "left as it was"),
    ("adam", " + 1e-8", "", "divided by 0"),
    ("nucleus", "kept / kept.sum()", "kept", "no longer adds up"),
]


@pytest.mark.parametrize(("name", "old", "new", "hint"), SLIPS)
def test_a_slip_is_named_and_the_mend_is_not_given_away(name, old, new, hint):
    state, said = graded(name, old, new)
    assert (state, hint in said) == ("wrong", True), said
    assert len(old) < 12 or old in new or old not in said


def test_the_smallest_case_is_worked_out_with_numbers():
    said = graded("squared_error", "* 2 *", "*")[1]
    # With y = 4 and a target of 1, 3 (y − 1)² is 27, and 3 × 3.001² is 27.018003.
    assert all(part in said for part in ("y = [[4]]", "`[[9]]`", "`[[18]]`", "from 27 to 27.018003", "≈ 18"))
    assert re.search(r"√\(4\.667 \+ 1e−5\) += 2\.16", graded("layer_norm", "np.sqrt(", "(")[1])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(OPERATIONS)), st.floats(0.75, 0.99) | st.floats(1.01, 9))
def test_a_gradient_that_is_off_by_any_factor_is_found(name, factor):
    def scaled(*arguments):
        y, backward = BUILT_IN[name](*arguments)
        return y, lambda dy, *rest: backward(dy * factor, *rest)

    found = grade(scaled, OPERATIONS[name])
    assert (found.state, f"{factor:.4g} times" in render_text(found.feedback, "en")) == ("wrong", True)


def test_half_an_answer_is_missing_and_not_wrong():
    state, said = graded("tanh", "return dy * (1 - y * y)", "raise NotImplementedError")
    assert (state, "values are right" in said) == ("missing", True)


def test_a_backward_may_return_its_parameters_gradients():
    def linear(x, weight, bias):
        return x @ weight.T + bias, lambda dy: (dy @ weight, dy.T @ x, dy.sum(0))

    assert grade(linear, OPERATIONS["linear"]).state == "right"


def test_one_bad_function_spoils_no_other_and_prints_stay_out_of_the_json(whygrad, save):
    source = solve() + 'print("hello")\ndef relu(a, b): pass\ndef tanh(z):\n    print(z)\n    exit()\n'
    source += "def add(a, b):\n    raise NotImplementedError\n    return a + b, None\n"
    code, found = checked(whygrad, save("my_ops.py", source))
    states = {name: state for name, state in found["operations"].items() if state != "right"}
    assert (code, states) == (1, {"relu": "wrong", "tanh": "wrong", "add": "missing"})
    assert ("must take `(z)`" in found["reasons"]["relu"], found["can"]) == (True, [])
    assert "Delete the line" in found["reasons"]["add"]


def test_a_users_own_operations_are_checked_by_nudges(whygrad, save):
    source = (ROOT / "examples" / "convolution.py").read_text("utf-8")
    source += "def soft(z):\n    return np.logaddexp(0, z), lambda dy: dy / (1 + np.exp(-z))\n"
    source += "def scale(x, gain):\n    return x * gain, lambda dy: (dy * gain, dy.sum(0))\n"
    code, found = checked(whygrad, save("own.py", source))
    assert (code, found["operations"]["soft"], found["operations"]["scale"]) == (1, "right", "wrong")
    assert (found["unchecked"], "gain" in found["reasons"]["scale"]) == (["convolve", "pool"], True)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-8", "\r\n")])
def test_a_file_as_windows_saves_it_gets_the_same_grades(whygrad, save, encoding, newline):
    source = "# 我的运算\n" + solve().replace("1 - y * y", "1 - y")
    plain = checked(whygrad, save("a.py", source))
    assert plain == checked(whygrad, save("a.py", source.replace("\n", newline), encoding))
    assert plain[1]["operations"]["tanh"] == "wrong"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("import math\ndef relu(z)：\n    pass\n".encode(), "第 2 行.*半角"),
        (b"def relu(z):\nreturn z\n", "第 2 行.*缩进"),
        ('"""我的运算"""\n'.encode("gbk"), "UTF-8"),
        ("x = 1\n".encode("utf-16"), "UTF-8"),
        (b"import numpy\nimport nupmy\n", "第 2 行.*nupmy"),
        (b"raise SystemExit\n", "exit"),
    ],
)
def test_a_file_that_cannot_run_gets_one_message(whygrad, save, content, message):
    code, output, said = whygrad("check", save("my_ops.py", content), "--lang", "zh")
    assert (code, output, bool(re.search(message, said))) == (2, "", True), said


def test_in_a_notebook_only_right_parts_are_used_and_a_saved_change_counts(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANGUAGE", "en")
    with pytest.raises(InputError, match="whygrad course"):
        course.check("relu")
    Path("my_ops.py").write_text(solve().replace("1 - y * y", "1 - y"), "utf-8")
    my = course.use("relu", "tanh")
    assert (list(my), capsys.readouterr().out.splitlines()[1].endswith("pass: tanh")) == (["relu"], True)
    assert my.tanh(np.array([0.5]))[1](np.ones(1)) == pytest.approx(1 - np.tanh(0.5) ** 2)
    assert "19 of the course's 20 operations. Next: `tanh`, in lesson 2." in str(course.check("relu"))
    Path("my_ops.py").write_text(solve(), "utf-8")
    assert list(course.use("relu", "tanh")) == ["relu", "tanh"]


def test_a_learners_text_stays_text():
    def cube(x):
        raise ValueError("<script>alert(1)</script>")

    page = course.check(cube)._repr_html_()
    assert ("&lt;script&gt;alert" in page, "<script" in page) == (True, False)


def test_the_teachers_script_grades_a_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for pupil, source in {"李明": solve().replace("1 - y * y", "1 - y"), "Tom": "def relu(z)"}.items():
        Path("handed-in", pupil).mkdir(parents=True)
        Path("handed-in", pupil, "my_ops.py").write_text(source, "utf-8")
    exec(
        re.search(r"```python\n(.*?)```", (ROOT / "docs" / "teaching.md").read_text("utf-8"), re.DOTALL)[1],
        {},
    )
    assert Path("grades.csv").read_text("utf-8-sig").splitlines() == ["Tom,0,does not run", "李明,19,tanh"]
