"""This module reads sentence pairs from translators' XML formats: TMX translation memories, and XLIFF 1.2 and 2.

In TMX, a translation unit (<tu>) holds a variant (<tuv>) for each language. In XLIFF, each segment gives a pair, and
a target that is not finished counts as empty. `plain_text` strips the formatting from the texts of both.

The result is a `Grid`: a heading for each column, and rows that are each a line number and its cells. In lxml's search
paths, "{*}" matches any namespace.
"""

import re
from collections.abc import Iterator

from whygrad.data.corpora.grid import Grid, NotACorpus, Record, grid_from_records
from whygrad.data.rows import Row
from whygrad.data.safe_xml import Element, iter_elements, local_name
from whygrad.data.xliff_syntax import (
    ACCEPTED_STATES,
    UNIT_NAMES,
    find_segments,
    find_sentence_marks,
    plain_text,
    unit_languages,
)
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.messages import Message
from whygrad.text.languages import language_code

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
STATE_ATTRIBUTES = ("state", "state-qualifier", "subState", "conf")  # The tool Trados writes "conf".
# This matches states such as "new", "needs-review-translation", "fuzzy-match" and "mt-suggestion".
UNFINISHED_STATE = re.compile(r"(?i)^(new|initial|draft)$|needs-|fuzzy|-suggestion|leveraged-mt|rejected")


def read_xml(file: File) -> Grid:
    """Read a file as TMX or as XLIFF, whichever its root element says."""
    root = local_name(next(iter_elements(file)))
    if root == "tmx":
        return _read_tmx(file)
    if root == "xliff":
        return _read_xliff(file)
    raise NotACorpus(
        Message("{name} is neither TMX nor XLIFF: it starts with <{root}>.", name=file.name, root=root)
    )


def _read_tmx(file: File) -> Grid:
    """Read a column for each language. The one that the file names as its source is headed "source (en)"."""
    source_names: set[str | None] = set()  # the source language's tag and code, filled in as the file is read

    def iter_records() -> Iterator[Record]:
        for element in iter_elements(file, "header", "tu"):
            if local_name(element) == "header":
                tag = element.get("srclang", "").lower()
                source_names.update([tag, language_code(tag)])
            elif local_name(element) == "tu":
                yield element.sourceline, _texts_by_language(element)

    # This call reads the whole file, and so fills `source_names`.
    grid = grid_from_records(file, iter_records())
    grid.header = [f"source ({tag})" if tag in source_names else tag for tag in grid.header]
    return grid


def _texts_by_language(unit: Element) -> dict[str, str]:
    """Return a TMX unit's texts by their languages' codes.

    A merged file may tag one language as en, en-US and en-GB, which should all make the one column "en". So a whole
    tag is the key only where one unit has two texts with the same code, such as zh-CN and zh-TW.
    """
    texts_by_tag = {}
    for variant in unit.iterfind("{*}tuv"):
        tag = variant.get(XML_LANG) or variant.get("lang") or ""
        texts_by_tag[tag.lower()] = plain_text(variant.find("{*}seg"))
    codes = [language_code(tag) or tag for tag in texts_by_tag]
    texts = {}
    for code, (tag, text) in zip(codes, texts_by_tag.items(), strict=True):
        texts[code if codes.count(code) == 1 else tag] = text
    return texts


def _read_xliff(file: File) -> Grid:
    """Read a row for each segment. Every unit must have the same two languages."""
    rows: list[Row] = []
    languages = ("", "")
    for unit in iter_elements(file, *UNIT_NAMES):
        if local_name(unit) not in UNIT_NAMES:  # `iter_elements` yields the root too, first.
            continue
        previous = languages
        languages = unit_languages(unit)
        if rows and list(map(language_code, languages)) != list(map(language_code, previous)):
            raise InputError(
                Message(
                    "{name}, line {line}: the languages change from {before} to {after}. "
                    "Export one pair of languages to each file.",
                    name=file.name,
                    line=unit.sourceline,
                    before="→".join(previous),
                    after="→".join(languages),
                )
            )
        # XLIFF 2 may keep the markup and placeholders of a unit's texts here, by id.
        original_data = {
            data.get("id", ""): data.text or "" for data in unit.iterfind("{*}originalData/{*}data")
        }
        for source, target in _iter_sources_and_targets(unit):
            cells = [plain_text(source, original_data), plain_text(target, original_data)]
            rows.append((source.sourceline, cells))
    header = [
        f"{side} ({tag})" if language_code(tag) else side
        for side, tag in zip(("source", "target"), languages, strict=True)
    ]
    return Grid(header, rows, is_for_translators=True)


def _iter_sources_and_targets(unit: Element) -> Iterator[tuple[Element, Element | None]]:
    """Yield each source in an XLIFF unit, with its target if that is finished."""
    marks = find_sentence_marks(unit)  # In XLIFF 1.2, <mrk> elements may cut a unit into sentences.
    if marks.sources and marks.targets:
        whole_target = unit.find("{*}target")
        for source in marks.sources:
            # The id links a source to its target, and to the state that Trados records.
            mark_id = source.get("mid")
            is_finished = _is_finished(unit, whole_target, marks.trados_records.get(mark_id))
            target = marks.targets.get(mark_id) if is_finished else None
            yield source, target
        return
    for segment in find_segments(unit):
        source = segment.find("{*}source")
        target = segment.find("{*}target")
        if source is not None:
            yield source, (target if _is_finished(segment, target) else None)


def _is_finished(*elements: Element | None) -> bool:
    """Tell whether a target is finished, by the merged attributes of these elements, of which later ones win.

    Most files give no state, so a target without one counts as finished.
    """
    attributes: dict[str, str] = {}
    for element in elements:
        if element is not None:
            attributes.update(element.items())
    if attributes.get("approved") == "yes" or attributes.get("state") in ACCEPTED_STATES:
        return True
    return not any(UNFINISHED_STATE.search(attributes.get(key, "")) for key in STATE_ATTRIBUTES)
