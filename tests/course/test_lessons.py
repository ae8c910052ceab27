"""The lessons as they are written, and the folder that `whygrad course` makes of them."""

import ast
import json
import re
import shlex
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import numpy as np
import pytest
from markdown_it import MarkdownIt
from solved_course import answers_in, functions_in, solved

from whygrad import course
from whygrad.core.operation import argument_names
from whygrad.course import EXERCISES, draw
from whygrad.course.notebooks import ANSWER, FIGURE, LESSONS, START, lessons, split_into_cells
from whygrad.course.operations import OPERATIONS

NAMES = [path.name for name, path in lessons("en").items() if name != START]
CHINESE = re.compile("[\u4e00-\u9fff]")


def read(name):
    return [(LESSONS / language / name).read_text("utf-8") for language in ("en", "zh")]


def skeleton(code):
    """Without its words, which are translated."""
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            node.values = [part for part in node.values if not isinstance(part, ast.Constant)]
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = ""
        if isinstance(node, ast.Attribute) and node.attr == "zh":
            node.attr = "en"
    return ast.dump(tree)


@pytest.mark.parametrize("name", NAMES)
def test_both_languages_run_the_same_code_and_have_every_part(name):
    english, chinese = read(name)
    code = [
        list(map(skeleton, re.findall(r"```python\n(.*?)```", text, re.DOTALL)))
        for text in (english, chinese)
    ]
    assert code[0] == code[1]
    for text in english, chinese:
        assert len(FIGURE.findall(text)) >= 1
        assert len(ANSWER.findall(text)) >= 2
        # Beside Chinese punctuation, Markdown leaves some asterisks as they are.
        assert "*" not in re.sub(r"<code.*?</code>", "", MarkdownIt().render(text), flags=re.DOTALL)
    assert ('begin("en")' in english, 'begin("zh")' in chinese) == (True, True)
    assert len(CHINESE.findall(chinese)) > 700


@pytest.mark.parametrize("name", NAMES)
def test_a_notebooks_exercises_fail_as_they_are_and_pass_with_the_answers(name):
    lesson = read(name)[0]
    written, cells = (
        answers_in(lesson),
        [source for kind, source in split_into_cells(lesson) if kind == "code"],
    )
    assert set(written) == {one for one, exercise in EXERCISES.items() if exercise.lesson == int(name[:2])}
    sources = {one: source for code in cells for one, source in functions_in(code).items()}
    my = course.Parts()
    for one in written.keys() - OPERATIONS.keys():
        for source, state in (sources[one], "missing"), (solved(sources[one], written), "right"):
            names = {"np": np, "Counter": Counter, "my": my, "relu": my.relu}
            exec("\n".join([*sources.values(), source]).replace("@numba.njit", ""), names)
            assert course.check(names[one]).named(state) == [one]


def test_the_file_of_exercises_has_our_signatures_in_both_languages():
    english, chinese = read("my_ops.py")
    assert skeleton(english) == skeleton(chinese)
    names = {}
    exec(chinese, names)
    for name, exercise in OPERATIONS.items():
        assert argument_names(names[name]) == argument_names(exercise.reference)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_folder_needs_nothing_else_and_no_work_in_it_is_ever_lost(whygrad, tmp_path, language):
    folder = tmp_path / "我的 课程"
    assert whygrad("course", folder, "--lang", language)[0] == 0
    notebooks = sorted(folder.glob("*.ipynb"))
    assert len(notebooks) == 20
    for path in notebooks:
        nbformat.validate(notebook := nbformat.read(path, 4))
        prose, code = (
            "\n".join(c.source for c in notebook.cells if c.cell_type == k) for k in ("markdown", "code")
        )
        needed = re.findall(r"\]\((?!http)([^)]+)\)", prose) + re.findall(
            r'(?<!/ )"(\w+\.(?:csv|tsv|txt))"', code
        )
        assert [name for name in needed if not (folder / name).exists()] == []
        assert "<details>" not in code

    fresh = notebooks[2].read_bytes()
    notebooks[2].unlink()
    for path in folder / "my_ops.py", notebooks[1]:
        path.write_bytes(b"mine")
    found = json.loads(whygrad("course", folder, "--lang", language, "--json")[1])
    assert (found["written"], notebooks[2].read_bytes()) == ([notebooks[2].name], fresh)
    assert (folder / "my_ops.py").read_bytes() == notebooks[1].read_bytes() == b"mine"
    assert whygrad("course", folder / "my_ops.py")[0] == 2


def test_a_class_can_be_given_notebooks_with_no_answers(whygrad, tmp_path, monkeypatch):
    monkeypatch.setattr("whygrad.course.data.FILES", {})
    whygrad("course", tmp_path, "--no-answers", "--lang", "en")
    text = "".join(path.read_text("utf-8") for path in tmp_path.glob("*.ipynb"))
    assert ("<details>" in text, "dy * 3 * x**2" in text, "def cube" in text) == (False, False, True)


def test_every_command_in_the_course_has_those_flags(whygrad):
    pages = "".join(path.read_text("utf-8") for path in LESSONS.glob("*/*.md"))
    lines = set(
        re.findall(r"^(?:python -m )?whygrad (.*)$", "".join(re.findall("```sh\n.*?```", pages, re.S)), re.M)
    )
    assert len(lines) > 8
    for line in lines:
        assert whygrad(*shlex.split(line, comments=True), "--help")[0] == 0, line


def test_figures_keep_words_as_words_and_survive_a_run_that_blew_up():
    word = "<b>&"
    figures = [
        draw.lines({word: [1, np.nan, np.inf, 0], "flat": [2, 2]}, word, word, log=True),
        draw.lines({"": [np.nan]}),
        draw.bars({word: [0, -1]}, [word, 2], word),
        draw.heat([[np.nan, -np.inf], [0, 0]], word, [word, 1], [word, 1]),
        draw.plane(lambda a, b: a, (0, 1, 0, 1), word, marks={(0, 0): word}, paths={word: [(0, 0), (9, 9)]}),
        draw.flow({word: (0, 0), "b": (1, 1)}, [(word, "b", word, word)]),
        draw.tokens({word: [word]}),
    ]
    svg = draw.together(figures)._repr_svg_()
    assert [node.text for node in ElementTree.fromstring(svg).iter()].count(word) == 17
    assert not re.search(r'="[^"]*\b(nan|inf)\b', re.sub('href="[^"]*"', "", svg))


def test_no_figure_is_left_over():
    shown = {
        (path.parent / to).resolve()
        for path in LESSONS.glob("*/*.md")
        for to in FIGURE.findall(path.read_text("utf-8"))
    }
    assert {path.resolve() for path in Path(LESSONS).glob("figures/*/*")} <= shown
