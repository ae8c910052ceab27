"""XLIFF 1.2 and 2: a pair for each segment."""

import re
from collections.abc import Iterator

from whygrad.data.corpora.formats.grid import Grid
from whygrad.data.corpora.formats.inline import text_of
from whygrad.data.corpora.formats.markup import Element, elements, name
from whygrad.data.rows import Row
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.text.languages import language_code

UNFINISHED = re.compile(
    r"^(new|initial|draft)$|needs-|fuzzy|-suggestion|leveraged-mt|rejected", re.IGNORECASE
)
ACCEPTED = {"final", "signed-off", "reviewed"}


def read_xliff(file: File) -> Grid:
    rows: list[Row] = []
    languages: tuple[str, ...] = ("", "")
    for unit in elements(file, "trans-unit", "unit"):
        if name(unit) not in ("trans-unit", "unit"):
            continue
        found = inherited(unit, "source-language", "srcLang"), inherited(unit, "target-language", "trgLang")
        if rows and [*map(language_code, found)] != [*map(language_code, languages)]:
            raise InputError(
                f"{file.name}, line {unit.sourceline}: the languages change from {'→'.join(languages)} "
                f"to {'→'.join(found)}. Export one pair of languages to each file."
            )
        languages = found
        data = {code.get("id", ""): code.text or "" for code in unit.iterfind("{*}originalData/{*}data")}
        rows += [
            (source.sourceline, [text_of(source, data), text_of(target, data)])
            for source, target in _segments(unit)
        ]
    header = [
        f"{side} ({tag})" if language_code(tag) else side
        for side, tag in zip(("source", "target"), languages, strict=True)
    ]
    return Grid(header, rows, for_translators=True)


def inherited(unit: Element, *keys: str) -> str:
    return next((above.get(key) for above in unit.iterancestors() for key in keys if above.get(key)), "")


def _segments(unit: Element) -> Iterator[tuple[Element, Element | None]]:
    """Each source, with its target if that is finished.

    Version 2 has <segment>s. 1.2 has one source and one target, which <mrk>s may cut into sentences.
    """
    sources = unit.findall("{*}seg-source//{*}mrk[@mtype='seg']")
    targets = {mark.get("mid"): mark for mark in unit.iterfind("{*}target//{*}mrk[@mtype='seg']")}
    if sources and targets:
        trados = {seg.get("id"): seg for seg in unit.iterfind("{*}seg-defs/{*}seg")}
        target = unit.find("{*}target")
        for source in sources:
            is_finished = _is_finished(unit, target, trados.get(source.get("mid")))
            yield source, targets.get(source.get("mid")) if is_finished else None
        return
    for part in unit.findall("{*}segment") or [unit]:
        if (source := part.find("{*}source")) is not None:
            target = part.find("{*}target")
            yield source, target if _is_finished(part, target) else None


def _is_finished(*holders: Element | None) -> bool:
    """Most files state nothing, so only a state that says otherwise counts against a target."""
    stated = {key: value for holder in holders if holder is not None for key, value in holder.items()}
    if stated.get("approved") == "yes" or stated.get("state") in ACCEPTED:
        return True
    return not any(
        UNFINISHED.search(stated.get(key, "")) for key in ("state", "state-qualifier", "subState", "conf")
    )
