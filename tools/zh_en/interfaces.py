"""This module reads the labels and messages of LibreOffice and Firefox, from Debian's unpacked packages."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import polib
import regex
from cleaning import Pair

_ACCELERATOR = regex.compile(r" ?[(（][~_][A-Za-z\d][)）]|[~_](?=\p{L})")
# These are the placeholders of Fluent, of LibreOffice and of printf.
_PLACEHOLDER = regex.compile(r"\{ ?[$-][\w-]+ ?\}|%[A-Z_]{2,}%?|\$\(?[A-Za-z_\d]+[$)]?(?<!\$)|%\d|%[sd]")
_FLUENT_LINE = regex.compile(r"(?:(?P<message>[a-z][\w-]*)| +\.(?P<attribute>[\w-]+)) =(?P<text>.*)")


def libreoffice(root: Path) -> Iterator[Pair]:
    for path in sorted(root.glob("usr/lib/libreoffice/program/resource/zh_CN/LC_MESSAGES/*.mo")):
        for entry in polib.mofile(str(path)):
            yield from _plain_pair(_ACCELERATOR.sub("", entry.msgstr), _ACCELERATOR.sub("", entry.msgid))


def firefox(root: Path) -> Iterator[Pair]:
    chinese = _fluent_messages(root.glob("usr/lib/firefox-esr/browser/extensions/langpack-zh-CN*.xpi"))
    english = _fluent_messages(root.glob("usr/lib/firefox-esr/**/omni.ja"))
    for key in sorted(chinese.keys() & english.keys()):
        yield from _plain_pair(chinese[key], english[key])


def _fluent_messages(archives: Iterable[Path]) -> dict[tuple[str, str, str], str]:
    """Read each message or attribute that takes one line, keyed by its file, its message and its attribute."""
    messages = {}
    for path in archives:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if not name.endswith(".ftl"):
                    continue
                message = ""
                lines = archive.read(name).decode().splitlines()
                for line in filter(None, map(_FLUENT_LINE.fullmatch, lines)):
                    message = line["message"] or message
                    messages[Path(name).name, message, line["attribute"] or ""] = line["text"].strip()
    return messages


def _plain_pair(chinese: str, english: str) -> Iterator[Pair]:
    """Yield the pair with its placeholders marked as code, unless it has markup that is left over."""
    sides = [
        _PLACEHOLDER.sub(r"⟦\g<0>⟧", regex.sub("</?[a-z][^<>]*>", "", text)) for text in (chinese, english)
    ]
    if not regex.search(r"[{}<>\n|#]", regex.sub("⟦[^⟧]+⟧", "", "".join(sides))):
        yield Pair(*sides)
