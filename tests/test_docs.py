"""The manual's code runs, and no link in the docs is broken."""

import re
import shlex
from pathlib import Path

from language_models import story

ROOT = Path(__file__).parent.parent


def blocks(text, kind):
    return re.findall(rf"```{kind}\n(.*?)```", text, re.DOTALL)


def test_the_page_on_a_users_own_code_runs(whygrad, monkeypatch, tmp_path):
    page = (ROOT / "docs" / "own-code.md").read_text("utf-8")
    operation, in_python, model, language_model = blocks(page, "python")
    exec(operation + in_python, {})
    monkeypatch.chdir(tmp_path)
    Path("my_ops.py").write_text(operation + model + language_model, "utf-8")
    Path("book.txt").write_text(story(), "utf-8")
    for line in "".join(blocks(page, "sh")).splitlines():
        code, _, message = whygrad(*shlex.split(line)[1:])
        assert (code, "gone badly" in message) == (0, False), message


def test_every_link_leads_to_a_file():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("src/**/*.md")]
    links = [
        (page, to) for page in pages for to in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [(page.name, to) for page, to in links if not (page.parent / to).exists()] == []
