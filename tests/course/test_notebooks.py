"""Every notebook runs in Jupyter's kernel with the answers, in both languages, and shows what its lesson says."""

import os
import re

import pytest
from solved_course import figures_in, run_solved

from whygrad.course.notebooks import FIGURE, START, lessons, write_course

pytestmark = pytest.mark.skipif(not os.environ.get("CI"), reason="takes minutes; set CI=1")

# For each lesson: the causes that the doctor gives first, and what the prose says of the lesson's own variables.
CLAIMS = {
    "00": ([], "True"),
    "01": (["wrong-backward"], "square_backward(5.0) == 30"),
    "02": (["saturated"], "[round(neuron.forward(row)) for row in AND] == [0, 0, 0, 1]"),
    "03": (
        ["wrong-backward", "training-loop"],
        "max(abs(network.forward([x])[0] - x * x) for x in xs) < 0.4",
    ),
    "04": (
        ["not-separable", "identical-neurons", "dead-units", "merged-rows"],
        "solved[0] < 10 < 17 < solved[-1]",
    ),
    "05": (["wrong-backward"], "[round(answer(a, b), 1) for a, b in x] == [0, 1, 1, 0]"),
    "06": (["lr-too-high"], "np.mean(p.argmax(axis=1) == digits[:300]) > 0.92"),
    "07": (
        ["wrong-backward"],
        "(rows @ rows.T - np.eye(8)).argmax(axis=1).tolist() == [1, 0, 3, 2, 5, 4, 7, 6]",
    ),
    "08": (["wrong-backward"], "round((weights @ v)[2, 0], 1) == 14.1 and heads[:, -3, 3].min() > 0.5"),
    "09": (
        [],
        "model.translate([source]) == [target] and [source, target] not in pairs and 1 not in seen.source.ids "
        "and len(set(model.translate(twins))) == 2 > len(set(lost.translate(twins)))",
    ),
    "10": (
        ["misaligned-corpus"],
        "(s := list(scores.values()))[1] > 80 and s[3] > s[0] + 15 and s[3] > s[2] + 15",
    ),
    "11": (["saturated"], "runs['normal:0.01'].curve[-1][1] > 2.2 and runs['xavier'].curve[-1][1] < 0.5"),
    "12": (["wrong-backward"], "looks[1:].argmax(axis=1).tolist() == [0, 1, 2, 3, 4]"),
    "13": (["lr-too-high"], "curves['sgd'][1][-1] > curves['adam'][1][-1] > curves['muon'][1][-1]"),
    "14": (
        ["overfit"],
        "exact >= 0.95 and len(my) == 12 and validation['0.2'][1][-1] < validation['0'][1][-1]",
    ),
    "15": (["unknown-words"], "{'我们', '图书馆'} <= {piece for cut in cuts.values() for piece in cut}"),
    "16": (
        [],
        "means[2] - means[0] > abs(means[3] - means[2]) "
        "and found.log_probability > translator.score([(source, right)])[0]",
    ),
    "17": ([], "sum(n in planted for n in blamed) >= 9 and facts['fix']['after']['answer'] == right"),
    "18": (["wrong-backward"], "[round(walk[-1].item(), 2) for walk in walks.values()] == [1.2, 0.5]"),
    "19": (
        [],
        "written(6) == prompt + model.generate(prompt, 6, temperature=0) != written(6, compare=compare)",
    ),
}


@pytest.fixture(scope="module", params=["en", "zh"])
def course(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("course") / "我的 课程"
    write_course(folder, request.param)
    return folder, request.param


@pytest.mark.parametrize("name", lessons("en"))
def test_a_notebook_runs_with_the_answers(course, name, monkeypatch):
    folder, language = course
    monkeypatch.setenv("LANGUAGE", {"en": "zh", "zh": "en"}[language])  # The system's must not matter.
    causes, claim = CLAIMS[name[:2]]
    outputs = run_solved(folder / name, language, f"assert {claim}")
    said = "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)

    assert re.findall(r"^1\. (?:.+（)?([a-z-]+)）?$", said, re.MULTILINE) == causes
    assert ("✓" in said, re.findall(r"^[✗○] .*|^.*Warning.*|Borrowed|借用", said, re.MULTILINE)) == (True, [])
    assert len(figures_in(outputs)) == len(FIGURE.findall(lessons(language)[name].read_text("utf-8")))
    if name != START:
        assert (": right" in said, "：正确" in said) == (language == "en", language == "zh")
