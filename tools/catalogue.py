"""This script brings the Chinese catalogue up to date with the source: python tools/catalogue.py

It extracts every message from the Python and JavaScript files into whygrad.po, keeping the translations that are
there, and compiles that to whygrad.mo, which the package reads. It then lists what is left to do by hand: write the
Chinese of each new message into whygrad.po, and run it again. tests/test_catalogue.py fails until that is done.
"""

import ast
import io
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from string import Formatter

from babel.messages import Catalog, Message, mofile, pofile

from whygrad.messages import Template
from whygrad.web.server.pages import script_messages

PACKAGE = Path(__file__).resolve().parents[1] / "src" / "whygrad"
PO_FILE = PACKAGE / "locale" / "zh_CN" / "LC_MESSAGES" / "whygrad.po"
MO_FILE = PO_FILE.with_suffix(".mo")

# For each function that makes a message, the parts of a `Template` that its positional arguments are.
PYTHON_FUNCTIONS = {
    "Message": ("english",),
    "plural": ("english", "plural"),
    "in_context": ("context", "english"),
}
# A date of the day would change both files on every run.
HEADER_DATE = datetime(2027, 1, 1, tzinfo=UTC)


def extract_from_python(path: Path) -> Iterator[Template]:
    """Yield the messages of a Python file. One whose template is computed could not be translated, so it is refused."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
            continue
        parts = PYTHON_FUNCTIONS.get(node.func.id)
        if parts is None:
            continue
        texts = [argument.value for argument in node.args[: len(parts)] if isinstance(argument, ast.Constant)]
        if len(texts) < len(parts):
            raise ValueError(f"{path}, line {node.lineno}: a message's template must be a literal.")
        yield Template(**dict(zip(parts, texts, strict=True)))


def extract_all() -> Iterator[tuple[Path, Template]]:
    """Yield each message of the package, with its file."""
    for path in sorted(PACKAGE.rglob("*.py")):
        # It defines the functions, and calls them with computed templates.
        if path != PACKAGE / "messages.py":
            yield from ((path, template) for template in extract_from_python(path))
    for path in sorted(PACKAGE.rglob("*.js")):
        if path.parent.name != "preact":
            yield from ((path, template) for template in script_messages(path.read_bytes()))


def read_catalogue() -> Catalog:
    with PO_FILE.open("rb") as stream:
        return pofile.read_po(stream)


def updated(old: Catalog) -> Catalog:
    """Return a catalogue of the source's messages, with the translations that the old one has for them."""
    new = Catalog(
        locale="zh_CN",
        project="whygrad",
        header_comment="# Simplified Chinese for whygrad. tools/catalogue.py keeps this file in step with the source.",
        creation_date=HEADER_DATE,
        revision_date=HEADER_DATE,
        fuzzy=False,
    )
    for path, template in extract_all():
        key = (template.english, template.plural) if template.plural else template.english
        known = old.get(key, template.context)
        chinese = chinese_of(known) if known is not None else ""
        location = (path.relative_to(PACKAGE).as_posix(), None)
        message = new.add(
            key, (chinese,) if template.plural else chinese, [location], context=template.context
        )
        message.flags.clear()  # Babel guesses at a format, and ours has fields such as {--lr} that it does not know.
    return new


def chinese_of(message: Message) -> str:
    """Return a message's translation. Chinese has one form, whatever the number."""
    return message.string if isinstance(message.string, str) else message.string[0]


def field_names(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def find_faults(catalogue: Catalog) -> list[str]:
    """List the messages that have no Chinese, or whose Chinese has a field that the English does not."""
    faults = []
    for message in catalogue:
        if not message.id:  # This is the header.
            continue
        templates = message.id if message.pluralizable else [message.id]
        known_fields = set().union(*map(field_names, templates))
        if message.pluralizable:
            known_fields.add("count")
        chinese = chinese_of(message)
        unknown_fields = [name for name in field_names(chinese) - known_fields if not name.startswith("-")]
        if not chinese:
            faults.append(f"{message.locations[0][0]}: no Chinese for {templates[0]!r}")
        elif unknown_fields:
            faults.append(f"{message.locations[0][0]}: the Chinese for {templates[0]!r} has {unknown_fields}")
    return faults


def compiled(catalogue: Catalog) -> bytes:
    stream = io.BytesIO()
    mofile.write_mo(stream, catalogue)
    return stream.getvalue()


def save(catalogue: Catalog) -> None:
    with PO_FILE.open("wb") as stream:
        pofile.write_po(stream, catalogue, width=120, include_lineno=False)
    MO_FILE.write_bytes(compiled(catalogue))


if __name__ == "__main__":
    catalogue = updated(read_catalogue())
    save(catalogue)
    sys.exit("\n".join(find_faults(catalogue)) or 0)
