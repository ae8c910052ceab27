"""The course as a learner leaves it who has done every exercise. The answers are those that the lessons print."""

import ast
import re

from whygrad.course.notebooks import ANSWER, lessons, split_into_cells
from whygrad.course.operations import OPERATIONS


def functions_in(code):
    """The source of each, by its name."""
    found = (node for node in ast.parse(code).body if isinstance(node, ast.FunctionDef))
    return {node.name: ast.get_source_segment(code, node) for node in found}


def answers_in(lesson):
    blocks = re.findall(r"```python\n(.*?)```", "".join(ANSWER.findall(lesson)), re.DOTALL)
    return functions_in("".join(blocks))


def answers(language="en"):
    return answers_in("".join(path.read_text("utf-8") for path in lessons(language).values()))


def solve(language="en"):
    """my_ops.py"""
    written = answers(language)
    return "\n\n\n".join(["import numpy as np", *(written[name] for name in OPERATIONS)]) + "\n"


def solved(code, written):
    for name, source in functions_in(code).items():
        if "raise NotImplementedError" in source:
            code = code.replace(source, written[name])
    return code


def solved_cells(lesson):
    return [solved(source, answers_in(lesson)) for kind, source in split_into_cells(lesson) if kind == "code"]


def run_solved(path, language, after=""):
    """Runs a notebook in Jupyter's own kernel, beside a solved my_ops.py, and then the code `after`. Returns the
    outputs of its cells."""
    import nbformat
    from nbclient import NotebookClient

    path.with_name("my_ops.py").write_text(solve(language), "utf-8")
    notebook, written = nbformat.read(path, 4), answers(language)
    for cell in notebook.cells:
        cell.source = solved(cell.source, written) if cell.cell_type == "code" else cell.source
    notebook.cells.append(nbformat.v4.new_code_cell(after))
    NotebookClient(notebook, resources={"metadata": {"path": str(path.parent)}}).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def figures_in(outputs):
    return [output.data["image/svg+xml"] for output in outputs if "image/svg+xml" in output.get("data", {})]
