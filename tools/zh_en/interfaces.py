"""This module reads the labels and messages of LibreOffice and Firefox, from Debian's unpacked packages."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import polib
import regex
from cleaning import Pair

# The mark of a menu's shortcut key, as in "打开(~O)" and "~Open".
_ACCELERATOR = regex.compile(r" ?[(（][~_][A-Za-z\d][)）]|[~_](?=\p{L})")
_PLACEHOLDER = regex.compile(
    r"""
    \{ [ ]? [$-][\w-]+ [ ]? \}          # Fluent's { $name } and { -brand }
    | %[A-Z_]{2,} %?                    # LibreOffice's %PRODUCTNAME
    | \$ \(? [A-Za-z_\d]+ [$)]? (?<!\$)  # LibreOffice's $1 and $(ARG1)
    | %\d | %[sd]                       # %1, and printf's %s and %d
    """,
    regex.VERBOSE,
)
_MARKED_PLACEHOLDER = regex.compile("⟦[^⟧]+⟧")
_HTML_TAG = regex.compile("</?[a-z][^<>]*>")
_MARKUP_CHARACTER = regex.compile(r"[{}<>\n|#]")
# Fluent is Firefox's format for messages. A line is "name = text", or under that "    .attribute = text".
_FLUENT_LINE = regex.compile(r"(?:(?P<message>[a-z][\w-]*)| +\.(?P<attribute>[\w-]+)) =(?P<text>.*)")


class FluentKey(NamedTuple):
    """This identifies one of Firefox's texts, in whichever language."""

    file: str
    message: str
    attribute: str  # or "" for the message's own text


def read_libreoffice(root: Path) -> Iterator[Pair]:
    """Yield the pairs in LibreOffice's compiled gettext catalogues."""
    for path in sorted(root.glob("usr/lib/libreoffice/program/resource/zh_CN/LC_MESSAGES/*.mo")):
        for entry in polib.mofile(str(path)):
            yield from _make_pair(_ACCELERATOR.sub("", entry.msgstr), _ACCELERATOR.sub("", entry.msgid))


def read_firefox(root: Path) -> Iterator[Pair]:
    """Yield the texts that Firefox and its Chinese language pack both have."""
    chinese = _read_fluent_archives(root.glob("usr/lib/firefox-esr/browser/extensions/langpack-zh-CN*.xpi"))
    english = _read_fluent_archives(root.glob("usr/lib/firefox-esr/**/omni.ja"))
    for key in sorted(chinese.keys() & english.keys()):
        yield from _make_pair(chinese[key], english[key])


def _read_fluent_archives(archives: Iterable[Path]) -> dict[FluentKey, str]:
    """Read the texts of every Fluent file in these zip archives."""
    texts = {}
    for path in archives:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.endswith(".ftl"):
                    texts |= _parse_fluent(Path(name).name, archive.read(name).decode())
    return texts


def _parse_fluent(file_name: str, content: str) -> dict[FluentKey, str]:
    """Return each message or attribute that takes one line. An attribute belongs to the last message above it."""
    texts = {}
    message = ""
    for line in content.splitlines():
        match = _FLUENT_LINE.fullmatch(line)
        if not match:
            continue
        if match["message"]:
            message = match["message"]
        texts[FluentKey(file_name, message, match["attribute"] or "")] = match["text"].strip()
    return texts


def _make_pair(chinese: str, english: str) -> Iterator[Pair]:
    """Yield the pair with its placeholders between ⟦ and ⟧, or nothing if it has other markup that is left over."""
    pair = Pair(_mark_placeholders(chinese), _mark_placeholders(english))
    prose = _MARKED_PLACEHOLDER.sub("", pair.chinese + pair.english)
    if not _MARKUP_CHARACTER.search(prose):
        yield pair


def _mark_placeholders(text: str) -> str:
    return _PLACEHOLDER.sub(r"⟦\g<0>⟧", _HTML_TAG.sub("", text))
