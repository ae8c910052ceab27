"""XLIFF 1.2 and 2: empty targets are filled, and given the state that asks for a review."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from whygrad.data.corpora.formats.inline import PAIRED, STANDALONE, stand_in
from whygrad.data.corpora.formats.markup import FORBIDDEN, Element, elements, name
from whygrad.data.corpora.formats.xliff import ACCEPTED, inherited
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.localize.documents.document import Changes, Document, escaping
from whygrad.localize.documents.pieces import Piece, Role, text_pieces
from whygrad.localize.documents.source import Edit
from whygrad.localize.passages import Passage
from whygrad.text.languages import language_code

# lxml has found the file well-formed, but does not say where in it each tag lies.
TOKEN = re.compile(
    r"""<!--.*?-->|<!\[CDATA\[(?P<cdata>.*?)\]\]>|<\?.*?\?>|<!(?:"[^"]*+"|'[^']*+'|[^<>"'])*+"""
    r"""|<(?P<closes>/)?(?P<tag>[^\s/>]++)(?:"[^"]*+"|'[^']*+'|[^>"'])*+>""",
    re.DOTALL,
)
ATTRIBUTE = re.compile(r"""\s([^\s=]++)\s*+=\s*+("[^"]*+"|'[^']*+')""")
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
TO_REVIEW = {
    "target": {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},  # in 1.2
    "segment": {"state": "translated", "subState": "whygrad:needs-review"},  # in 2, short of "reviewed"
    "seg": {"conf": "Draft", "origin": "mt"},  # Trados's own record of a segment
}


class Place(NamedTuple):
    """An element's start tag lies from `start` to `inside`, and its end tag from `end` to `stop`."""

    start: int
    inside: int
    end: int
    stop: int


class Xliff(Document):
    has_references = True

    def _prepare(self, file: File) -> None:
        (self._root,) = elements(file)
        if name(self._root) != "xliff":
            raise InputError(f"{file.name} is not XLIFF: it starts with <{name(self._root)}>.")

    def _read(self) -> None:
        self._places = dict(self._located())
        self._by_start = {place.start: element for element, place in self._places.items()}
        self._fillings: list[tuple[Element, Element | None]] = []  # a source and its target
        self._attributes: dict[Element, dict[str, str]] = {}  # to be set
        pairs, copies = {}, 0
        for unit in self._root.iter("{*}trans-unit", "{*}unit"):
            pair = (
                inherited(unit, "source-language", "srcLang"),
                inherited(unit, "target-language", "trgLang"),
            )
            count = len(self._fillings)
            for holder in unit.findall("{*}segment") or [unit]:
                source, target = holder.find("{*}source"), holder.find("{*}target")
                if source is None or _is_locked(holder, target):
                    continue
                self._read_segment(holder, source, target)
                if target is not None and target.get("state") in ("new", "needs-translation"):
                    copies += not _is_empty(target) and [*target.itertext()] == [*source.itertext()]
            if len(self._fillings) > count:
                pairs[language_code(pair[0]), language_code(pair[1])] = unit
                self.languages = pair[0] or None, pair[1] or None
                if len(pairs) > 1:
                    reason = "the languages change here. Export one pair of languages to each file."
                    raise self.source.refusal(self._places[unit].start, reason)
                if self.target_language and not pair[1]:
                    self._name_language(unit, self.target_language.replace("_", "-"))
        if copies:
            self.notes.append(
                f"{self.source.name}: {copies:,} of its targets hold a copy of the source, and stay so. "
                "Empty them to have them filled."
            )

    def _located(self) -> Iterator[tuple[Element, Place]]:
        in_order, opened = self._root.iter("{*}*"), list[tuple[Element, tuple[int, int]]]()
        for token in TOKEN.finditer(self.source.text):
            if token["closes"]:
                element, span = opened.pop()
                yield element, Place(*span, *token.span())
            elif token["tag"] and token[0].endswith("/>"):
                yield next(in_order), Place(*token.span(), token.end(), token.end())
            elif token["tag"]:
                opened.append((next(in_order), token.span()))

    def _name_language(self, unit: Element, language: str) -> None:
        if name(unit) == "unit":
            self._attributes[self._root] = {"trgLang": language}
        elif (file := next(unit.iterancestors("{*}file"), None)) is not None:
            self._attributes[file] = {"target-language": language}

    def _read_segment(self, holder: Element, source: Element, target: Element | None) -> None:
        """In 1.2, <mrk>s in a <seg-source> may cut a unit into sentences."""
        sentences = holder.findall("{*}seg-source//{*}mrk[@mtype='seg']")
        marks = {mark.get("mid"): mark for mark in holder.iterfind("{*}target//{*}mrk[@mtype='seg']")}
        records = {seg.get("id"): seg for seg in holder.iterfind("{*}seg-defs/{*}seg")}
        sentences = [each for each in sentences if not _is_locked(each, records.get(each.get("mid")))]
        fillings: list[tuple[Element, Element | None]] = []
        if marks and holder.find("{*}seg-source") is not None:
            sentences = [s for s in sentences if s.get("mid") in marks and _is_empty(marks[s.get("mid")])]
            fillings = [(sentence, marks[sentence.get("mid")]) for sentence in sentences]
        elif _is_empty(target) and not _is_empty(source):
            is_cut = holder.find("{*}seg-source//{*}mrk[@mtype='seg']") is not None
            fillings = [(holder.find("{*}seg-source") if is_cut else source, target)]
            sentences = sentences if is_cut else [source]
        if not (fillings and sentences):
            return
        self._fillings += fillings
        for sentence in sentences:
            self.add(list(self._pieces(sentence)), escaping(_escape))
        stateful = [
            holder if name(holder) == "segment" else target,
            *(records.get(s.get("mid")) for s in sentences),
        ]
        self._attributes |= {each: TO_REVIEW[name(each)] for each in stateful if each is not None}

    def _pieces(self, holder: Element) -> Iterator[Piece]:
        text, (_, done, end, _) = self.source.text, self._places[holder]
        is_exact = (holder.get(XML_SPACE) or inherited(holder, XML_SPACE)) == "preserve"

        def decode(raw: str) -> str:  # A line that is indented was broken only to lay out the XML.
            return html.unescape(raw if is_exact else re.sub(r"(?<![ \t])[ \t]*+\n[ \t]+", " ", raw))

        while token := TOKEN.search(text, done, end):
            yield from text_pieces(done, text[done : token.start()], decode)
            element, done = self._by_start.get(token.start()), token.end()
            if token["cdata"] is not None:
                yield Piece("text", *token.span(), token["cdata"])
            elif element is None:
                yield Piece("close" if token["closes"] else "gap", *token.span(), token["tag"] or "")
            elif kind := _code(element):
                yield Piece(kind[0], token.start(), done := self._places[element].stop, kind[1])
            else:
                yield Piece("gap" if token[0].endswith("/>") else "open", *token.span(), token["tag"])
        yield from text_pieces(done, text[done:end], decode)

    def _edits(self, translations: Sequence[Passage]) -> Iterator[Edit]:
        text, attributes = self.source.text, dict(self._attributes)
        changes = Changes(text, self._slots, translations)
        for source, target in self._fillings:
            content = changes.applied(*self._places[source][1:3])
            if target is None:
                holder = source.getparent()
                tag = f"{source.prefix}:target" if source.prefix else "target"
                wanted = {} if name(holder) == "segment" else TO_REVIEW["target"]
                if source.get(XML_SPACE) == "preserve":
                    wanted = wanted | {"xml:space": "preserve"}
                last = [*holder.iterchildren("{*}source", "{*}seg-source")][-1]
                before = holder.text if last.getprevious() is None else last.getprevious().tail
                stop, indent = self._places[last].stop, before if before and before.isspace() else ""
                yield Edit(stop, stop, f"{indent}{_with(f'<{tag}>', wanted)}{content}</{tag}>")
            else:
                start, inside, _, stop = self._places[target]
                opening = _with(text[start:inside], attributes.pop(target, {}))
                tag = f"{target.prefix}:{name(target)}" if target.prefix else name(target)
                yield Edit(start, stop, f"{opening[:-1].removesuffix('/').rstrip()}>{content}</{tag}>")
        for element, wanted in attributes.items():
            start, inside, _, _ = self._places[element]
            yield Edit(start, inside, _with(text[start:inside], wanted))


def _code(element: Element) -> tuple[Role, str] | None:
    """The role of an inline element that holds none of the sentence's words, and the name of its pair."""
    tag, key = name(element), element.get("id", "")
    if (
        (element.get("translate") == "no" and tag != "sm")
        or element.get("mtype") == "protected"
        or tag == "cp"
    ):
        return "whole", ""
    if tag == "x" and (angular := re.fullmatch(r"(START|CLOSE)_(\w+?)(_\d+)?", key)):
        return "open" if angular[1] == "START" else "close", angular[2]
    if tag in STANDALONE:
        return "break" if stand_in(element, {}) == " " else "whole", ""
    if tag in PAIRED or tag in ("sm", "em"):
        role: Role = "gap" if tag == "it" else "open" if tag in ("bpt", "bx", "sc", "sm") else "close"
        return role, "#" + (element.get("rid") or element.get("startRef") or key)
    return ("gap", "") if element.get("mtype") == "x-sdl-deleted" else None


def _is_empty(element: Element | None) -> bool:
    if element is None:
        return True
    codes = (name(inner) in STANDALONE for inner in element.iterdescendants())
    return not "".join(element.itertext("{*}*")).strip() and not any(codes)


def _is_locked(holder: Element, record: Element | None) -> bool:
    if (holder.get("translate") or inherited(holder, "translate")) == "no":
        return True
    # Each tool has "locked" in a namespace of its own.
    stated = [
        (k.rpartition("}")[2], v) for each in (holder, record) if each is not None for k, v in each.items()
    ]
    return any(
        (key == "state" and value in ACCEPTED)
        or (key in ("locked", "approved") and value in ("true", "yes", key))
        for key, value in stated
    )


def _with(tag: str, attributes: dict[str, str]) -> str:
    """A start tag with these attributes set, and all else as it is written."""
    left = {key: f'"{html.escape(value)}"' for key, value in attributes.items()}
    tag = ATTRIBUTE.sub(lambda found: found[0].removesuffix(found[2]) + left.pop(found[1], found[2]), tag)
    end = len(tag[:-1].removesuffix("/").rstrip())
    return tag[:end] + "".join(f" {key}={value}" for key, value in left.items()) + tag[end:]


def _escape(text: str) -> str:
    return html.escape(FORBIDDEN.sub(" ", text), quote=False).replace("\r", "&#13;")
