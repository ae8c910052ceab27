"""Every message has its Chinese, and that stands in the catalogue alone. `python tools/catalogue.py` updates it."""

import ast
import re

import catalogue
import pytest

from whygrad.cli.main import COMMANDS

CHINESE_CHARACTER = re.compile("[\u4e00-\u9fff]")
# These files hold language data: words to recognise, spellings, or sample sentences.
LANGUAGE_DATA = {
    "cli/demo_translator.py",
    "data/corpora/headings.py",
    "data/corpora/phrasebook.py",
    "data/tables/extra_rows.py",
    "data/tables/numbers.py",
    "localize/item_patterns.py",
    "localize/names.py",
    "localize/numerals.py",
    "localize/protect.py",
    "notices.py",
    "tasks/tables/column_types.py",
    "tasks/tables/columns.py",
    "text/folding.py",
    "text/languages.py",
    "text/tokenizers.py",
    "web/static/main.js",
    "web/static/transformer.js",
    "web/views/language.py",
}


def entries(messages):
    return {(message.id, message.context) for message in messages if message.id}


@pytest.fixture(scope="module")
def up_to_date():
    return catalogue.updated(catalogue.read_catalogue())


def test_every_message_has_its_chinese(up_to_date):
    assert catalogue.find_faults(up_to_date) == []


def test_the_catalogue_holds_no_message_that_has_gone(up_to_date):
    assert entries(catalogue.read_catalogue()) == entries(up_to_date)


def test_the_compiled_catalogue_is_of_the_written_one(up_to_date):
    assert catalogue.MO_FILE.read_bytes() == catalogue.compiled(up_to_date)


def test_a_missing_translation_or_a_wrong_field_is_found():
    messages = catalogue.Catalog()
    messages.add("Read {count} rows.", "", [("a.py", None)])
    messages.add("Wrote {path}.", "已写入 {file}。", [("b.py", None)])
    messages.add("Give {--lr}.", "请给出 {--lr}。", [("c.py", None)])
    assert [fault.split(":")[0] for fault in catalogue.find_faults(messages)] == ["a.py", "b.py"]


def test_a_computed_template_is_refused(tmp_path):
    (tmp_path / "a.py").write_text('Message(f"Read {count} rows.")')
    with pytest.raises(ValueError, match="line 1"):
        list(catalogue.extract_from_python(tmp_path / "a.py"))


def strings_in(path):
    """Return a script's lines of code, or a module's strings other than its docstrings."""
    text = path.read_text("utf-8")
    if path.suffix != ".py":
        return [line for line in text.splitlines() if not line.lstrip().startswith("//")]
    nodes = list(ast.walk(ast.parse(text)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = [node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return [node.value for node in constants if isinstance(node.value, str)]


def test_only_the_course_and_language_data_hold_chinese():
    with_chinese = {
        path.relative_to(catalogue.PACKAGE).as_posix()
        for path in catalogue.PACKAGE.rglob("*")
        if path.suffix in (".py", ".js", ".html") and any(map(CHINESE_CHARACTER.search, strings_in(path)))
    }
    assert {name for name in with_chinese if not name.startswith("course/")} == LANGUAGE_DATA


def test_a_mistyped_command_is_named_in_chinese(whygrad):
    assert whygrad("trian", "--lang", "zh") == (2, "", "错误：没有 'trian' 这条命令。是不是想写 'train'？\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_takes_lang(whygrad, command):
    code, help_text, _ = whygrad(command, "--help", "--lang", "zh")
    assert code == 0
    assert COMMANDS[command].zh[:6] in help_text
    code, _, message = whygrad(command, "--lang", "zh", "--nonsense", "--ops")
    assert code == 2
    assert message.startswith("错误：")
