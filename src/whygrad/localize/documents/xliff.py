"""This module translates XLIFF 1.2 and 2. Empty targets are filled, and are given the state that asks for a review.

A target is written as a copy of its source's own text, with the translations spliced in, so the inline codes keep
their exact spelling. lxml parses the file, but it does not say where each tag lies, so that is found here with a
regular expression.

A *unit* is one message or paragraph. A *segment* holds a <source> and a <target>: it is a <segment> in XLIFF 2, and the
unit itself in 1.2, where <mrk>s in a <seg-source> may cut it into sentences. An *inline code* is an element in a text
that stands for the original document's markup.

A *passage* is one text to translate. It is made from *spans*, each of which is some words or one piece of markup.
Markup has a role: "open" or "close" (round some words), "whole" (it stands for a word), "gap" (it has no meaning in the
sentence) or "break" (a gap that parts two words).

In this unit of XLIFF 1.2, <g> is an inline code, and the second line is what gets added:

    <trans-unit id="1"><source>Click <g id="1">here</g></source>
        <target state="needs-review-translation" state-qualifier="mt-suggestion">点击<g id="1">这里</g></target>
    </trans-unit>
"""

import html
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from whygrad.data.safe_xml import FORBIDDEN_CHARACTER, Element, inherited_attribute, iter_elements, local_name
from whygrad.data.xliff_syntax import (
    ACCEPTED_STATES,
    PAIRED_CODES,
    STANDALONE_CODES,
    find_segments,
    find_sentence_marks,
    inline_code_text,
    is_deleted,
    unit_languages,
)
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.localize.documents.document import Document, Splicer, escaping_writer
from whygrad.localize.documents.source import Edit
from whygrad.localize.documents.spans import Role, Span, text_spans
from whygrad.localize.passages import Passage
from whygrad.messages import Message
from whygrad.text.languages import language_code

# This matches any markup in a file that is known to be well-formed.
MARKUP = re.compile(
    r"""
      <!--.*?-->
    | <!\[CDATA\[(?P<cdata>.*?)\]\]>
    | <\?.*?\?>
    | <!(?:"[^"]*+"|'[^']*+'|[^<>"'])*+                                      # a DOCTYPE or a declaration in it
    | <(?P<closes>/)?(?P<tag>[^\s/>]++)(?:"[^"]*+"|'[^']*+'|[^>"'])*+>       # a start tag or an end tag
    """,
    re.VERBOSE | re.DOTALL,
)
# This matches one attribute, with the space before it: state="new".
ATTRIBUTE = re.compile(r"""\s(?P<name>[^\s=]++)\s*+=\s*+(?P<value>"[^"]*+"|'[^']*+')""")
# A line break with an indent after it only lays out the XML, and is read as a space.
INDENTED_LINE_BREAK = re.compile(r"(?<![ \t])[ \t]*+\n[ \t]+")
# The Angular framework exports each half of a pair of tags as a lone <x>, such as <x id="START_BOLD_TEXT_1"/>.
ANGULAR_TAG_ID = re.compile(r"(?P<edge>START|CLOSE)_(?P<name>\w+?)(_\d+)?")
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
OPENING_CODES = ("bpt", "bx", "sc", "sm")  # the inline codes that begin a pair

# These are the attributes that ask for a review, by the name of the element that takes them.
REVIEW_ATTRIBUTES = {
    "target": {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},  # in 1.2
    "segment": {"state": "translated", "subState": "whygrad:needs-review"},  # in 2, short of "reviewed"
    "seg": {"conf": "Draft", "origin": "mt"},  # where Trados, a translators' tool, keeps a sentence's state
}


class Extent(NamedTuple):
    """Where an element lies in the text. Its content is between its start tag and its end tag."""

    start: int
    content_start: int
    content_stop: int
    stop: int


class TargetToFill(NamedTuple):
    """An empty target, and the element whose translated content it is to hold."""

    source: Element
    target: Element | None  # None if it has yet to be made


class XliffDocument(Document):
    """An XLIFF file. Its passages are the sources, or their sentences, whose targets are empty and not locked.

    `self.source`, from `Document`, is the whole file's text. A plain `source` is always a <source> element.
    """

    has_character_references = True  # A character that the encoding lacks can be written as &#20320;.

    def _read_declarations(self, file: File) -> None:
        (self._root,) = iter_elements(file)  # This yields only the root, and parses the whole tree under it.
        if local_name(self._root) != "xliff":
            raise InputError(
                Message(
                    "{name} is not XLIFF: it starts with <{root}>.",
                    name=file.name,
                    root=local_name(self._root),
                )
            )

    def _find_passages(self) -> None:
        """Read every segment that is not locked, and plan which targets and attributes to write.

        `Document` calls this as the file is opened, and `_make_edits` once the translations are ready.
        """
        self._extents = _locate_elements(self._root, self.source.text)
        self._element_at = {extent.start: element for element, extent in self._extents.items()}
        self._to_fill: list[TargetToFill] = []
        self._new_attributes: dict[Element, dict[str, str]] = {}
        self._language_pairs: set[tuple[str | None, ...]] = set()
        copy_count = 0
        for unit in self._root.iter("{*}trans-unit", "{*}unit"):  # {*} is lxml's "in any namespace".
            count_before = len(self._to_fill)
            for segment in find_segments(unit):
                source = segment.find("{*}source")
                target = segment.find("{*}target")
                if source is None or _is_locked(segment, target):
                    continue
                self._read_segment(segment, source, target)
                if _is_untranslated_copy(source, target):
                    copy_count += 1
            if len(self._to_fill) > count_before:
                self._record_languages(unit)
        if copy_count:
            self.notes.append(
                Message(
                    "{name}: {count:,} of its targets hold a copy of the source, and stay so. "
                    "Empty them to have them filled.",
                    name=self.source.name,
                    count=copy_count,
                )
            )

    def _record_languages(self, unit: Element) -> None:
        """Take the languages from a unit that is to be filled, and declare the target's if the file does not."""
        source_tag, target_tag = unit_languages(unit)
        self.languages = (source_tag or None, target_tag or None)
        self._language_pairs.add((language_code(source_tag), language_code(target_tag)))
        if len(self._language_pairs) > 1:
            problem = Message("the languages change here. Export one pair of languages to each file.")
            raise self.source.error_at(self._extents[unit].start, problem)
        if target_tag or not self.target_language:
            return
        language = self.target_language.replace("_", "-")
        if local_name(unit) == "unit":  # XLIFF 2 declares it on the root, and 1.2 on each <file>.
            self._new_attributes[self._root] = {"trgLang": language}
        elif (file_element := next(unit.iterancestors("{*}file"), None)) is not None:
            self._new_attributes[file_element] = {"target-language": language}

    def _read_segment(self, segment: Element, source: Element, target: Element | None) -> None:
        """Add the passages of a segment, if it has a target to fill, and plan to mark that for review."""
        # Each sentence has a <mrk> in the source, perhaps one in the target, and perhaps a Trados <seg> record. The
        # "mid" attribute links the three.
        marks = find_sentence_marks(segment)
        segmented_source = segment.find("{*}seg-source")
        sentences = [
            mark for mark in marks.sources if not _is_locked(mark, marks.trados_records.get(mark.get("mid")))
        ]
        if marks.targets and segmented_source is not None:
            # The target is cut into sentences already, and each empty one is filled by itself.
            empty_targets = {mark_id: mark for mark_id, mark in marks.targets.items() if _is_empty(mark)}
            sentences = [sentence for sentence in sentences if sentence.get("mid") in empty_targets]
            to_fill = [TargetToFill(sentence, empty_targets[sentence.get("mid")]) for sentence in sentences]
        elif not _is_empty(target) or _is_empty(source):
            return
        elif marks.sources:  # Only the source is cut into sentences. The target gets a copy of its <mrk>s.
            to_fill = [TargetToFill(segmented_source, target)]
        else:
            sentences = [source]
            to_fill = [TargetToFill(source, target)]
        if not sentences:
            return

        self._to_fill += to_fill
        for sentence in sentences:
            self.add_run(list(self._iter_spans(sentence)), escaping_writer(_escape))
        # A translation's state is kept on the <segment> in 2, on the <target> in 1.2, and in any record of Trados's.
        state_holders = [segment if local_name(segment) == "segment" else target]
        state_holders += [marks.trados_records.get(sentence.get("mid")) for sentence in sentences]
        for element in state_holders:
            if element is not None:
                self._new_attributes[element] = REVIEW_ATTRIBUTES[local_name(element)]

    def _iter_spans(self, sentence: Element) -> Iterator[Span]:
        """Cut an element's content into spans of text and markup."""
        text = self.source.text
        keeps_space = (sentence.get(XML_SPACE) or inherited_attribute(sentence, XML_SPACE)) == "preserve"

        def decode(raw: str) -> str:
            return html.unescape(raw if keeps_space else INDENTED_LINE_BREAK.sub(" ", raw))

        position = self._extents[sentence].content_start
        stop = self._extents[sentence].content_stop
        while markup := MARKUP.search(text, position, stop):
            yield from text_spans(position, text[position : markup.start()], decode)
            span = self._span_of_markup(markup)
            yield span
            position = span.stop
        yield from text_spans(position, text[position:stop], decode)

    def _span_of_markup(self, markup: re.Match[str]) -> Span:
        """Return the span that starts with this markup. An inline code's span covers its whole element."""
        start, stop = markup.span()
        if markup["cdata"] is not None:
            return Span("text", start, stop, markup["cdata"])
        if markup["closes"]:
            return Span("close", start, stop, markup["tag"])
        element = self._element_at.get(start)
        if element is None:  # a comment or a processing instruction
            return Span("gap", start, stop)
        if inline_code := _classify_inline_code(element):
            role, pair_name = inline_code
            return Span(role, start, self._extents[element].stop, pair_name)
        return Span("gap" if markup[0].endswith("/>") else "open", start, stop, markup["tag"])

    def _make_edits(self, translations: Sequence[Passage]) -> Iterator[Edit]:
        """Yield an edit for each target to fill, and for each other start tag that gets new attributes."""
        # `add_run` recorded each passage's place in `_slots`. The splicer gives any stretch of the file's text with the
        # translations in those places.
        splicer = Splicer(self.source.text, self._slots, translations)
        new_attributes = dict(self._new_attributes)
        for source, target in self._to_fill:
            extent = self._extents[source]
            content = splicer.translated_text(extent.content_start, extent.content_stop)
            if target is None:
                yield self._insert_target(source, content)
            else:
                yield self._replace_target(target, content, new_attributes.pop(target, {}))
        for element, attributes in new_attributes.items():
            extent = self._extents[element]
            yield Edit(
                extent.start, extent.content_start, _set_attributes(self._start_tag(element), attributes)
            )

    def _insert_target(self, source: Element, content: str) -> Edit:
        """Make a new <target> after a segment's sources, indented as the last of those is."""
        segment = source.getparent()
        # XLIFF 2 keeps the state on the <segment>, so only a 1.2 target needs attributes.
        attributes = {} if local_name(segment) == "segment" else dict(REVIEW_ATTRIBUTES["target"])
        if source.get(XML_SPACE) == "preserve":
            attributes["xml:space"] = "preserve"
        name = _with_prefix_of(source, "target")
        start_tag = _set_attributes(f"<{name}>", attributes)

        *_, last_source = segment.iterchildren("{*}source", "{*}seg-source")
        previous = last_source.getprevious()
        # lxml keeps the text before an element as the `tail` of its previous sibling, or else as its parent's `text`.
        text_before = segment.text if previous is None else previous.tail
        indent = text_before if text_before and text_before.isspace() else ""
        position = self._extents[last_source].stop
        return Edit(position, position, f"{indent}{start_tag}{content}</{name}>")

    def _replace_target(self, target: Element, content: str, attributes: dict[str, str]) -> Edit:
        """Rewrite an empty target whole, with its content, since the file may have it as a lone <target/>."""
        start_tag = _without_tag_end(_set_attributes(self._start_tag(target), attributes)) + ">"
        name = _with_prefix_of(target, local_name(target))
        extent = self._extents[target]
        return Edit(extent.start, extent.stop, f"{start_tag}{content}</{name}>")

    def _start_tag(self, element: Element) -> str:
        extent = self._extents[element]
        return self.source.text[extent.start : extent.content_start]


def _locate_elements(root: Element, text: str) -> dict[Element, Extent]:
    """Find where each element lies. The start tags in the text come in the same order as the tree's elements."""
    elements = root.iter("{*}*")
    extents = {}
    still_open: list[tuple[Element, re.Match[str]]] = []
    for markup in MARKUP.finditer(text):
        if markup["closes"]:
            element, start_tag = still_open.pop()
            extents[element] = Extent(start_tag.start(), start_tag.end(), markup.start(), markup.end())
        elif markup["tag"] and markup[0].endswith("/>"):
            extents[next(elements)] = Extent(markup.start(), markup.end(), markup.end(), markup.end())
        elif markup["tag"]:
            still_open.append((next(elements), markup))
    return extents


def _classify_inline_code(element: Element) -> tuple[Role, str] | None:
    """Return an inline element's role and the name of its pair, or None if it holds words to translate.

    STANDALONE_CODES are elements such as <ph> and <x>, which stand for one piece of markup. PAIRED_CODES, such as <bpt>
    and <ept>, each stand for half of a pair, as do <sm> and <em>, the start and end of an annotation.
    """
    name = local_name(element)
    code_id = element.get("id", "")
    # An <sm> only starts a range, so its "translate" attribute does not make a word of it.
    is_protected = (element.get("translate") == "no" and name != "sm") or element.get("mtype") == "protected"
    if is_protected or name == "cp":  # A <cp> is a character that XML cannot hold.
        return "whole", ""
    if name == "x" and (angular := ANGULAR_TAG_ID.fullmatch(code_id)):
        return ("open" if angular["edge"] == "START" else "close"), angular["name"]
    if name in STANDALONE_CODES:
        # A code's plain text is a space only if the code is a line break or the like.
        is_break = inline_code_text(element, original_data={}) == " "
        return ("break" if is_break else "whole"), ""
    if name in PAIRED_CODES or name in ("sm", "em"):
        # The two halves share an id, which the second may hold as "rid" (in 1.2) or as "startRef" (in 2). The "#" keeps
        # this name apart from the names of tags.
        pair_name = "#" + (element.get("rid") or element.get("startRef") or code_id)
        if name == "it":  # This is half of a pair whose other half lies in another segment.
            return "gap", pair_name
        return ("open" if name in OPENING_CODES else "close"), pair_name
    if is_deleted(element):  # by a tracked change
        return "gap", ""
    return None


def _is_empty(element: Element | None) -> bool:
    """Tell whether a source or a target is missing, or has neither text nor a placeholder."""
    if element is None:
        return True
    has_text = "".join(element.itertext("{*}*")).strip()
    has_placeholder = any(local_name(inner) in STANDALONE_CODES for inner in element.iterdescendants())
    return not has_text and not has_placeholder


def _is_untranslated_copy(source: Element, target: Element | None) -> bool:
    """Tell whether a target that awaits translation was given a copy of its source, as some tools do."""
    if target is None or target.get("state") not in ("new", "needs-translation"):
        return False
    return not _is_empty(target) and list(target.itertext()) == list(source.itertext())


def _is_locked(element: Element, state_holder: Element | None) -> bool:
    """Tell whether a segment or a sentence must not be touched.

    Its own attributes may say so, or those of `state_holder`, which is a segment's target or a sentence's Trados
    record.
    """
    if (element.get("translate") or inherited_attribute(element, "translate")) == "no":
        return True
    attributes = list(element.items())
    if state_holder is not None:
        attributes += state_holder.items()
    for qualified_name, value in attributes:
        _, _, name = qualified_name.rpartition("}")  # Each tool has "locked" in a namespace of its own.
        if name == "state" and value in ACCEPTED_STATES:
            return True
        # The last of the three values is for locked="locked".
        if name in ("locked", "approved") and value in ("true", "yes", name):
            return True
    return False


def _set_attributes(start_tag: str, attributes: dict[str, str]) -> str:
    """Return a start tag with these attributes set, and all else as it is written."""
    to_set = {name: f'"{html.escape(value)}"' for name, value in attributes.items()}

    def replace_value(attribute: re.Match[str]) -> str:
        before_value = attribute[0].removesuffix(attribute["value"])
        return before_value + to_set.pop(attribute["name"], attribute["value"])

    start_tag = ATTRIBUTE.sub(replace_value, start_tag)
    added = "".join(f" {name}={value}" for name, value in to_set.items())
    end = len(_without_tag_end(start_tag))
    return start_tag[:end] + added + start_tag[end:]


def _without_tag_end(start_tag: str) -> str:
    return start_tag.removesuffix(">").removesuffix("/").rstrip()


def _with_prefix_of(element: Element, name: str) -> str:
    return f"{element.prefix}:{name}" if element.prefix else name


def _escape(text: str) -> str:
    return html.escape(FORBIDDEN_CHARACTER.sub(" ", text), quote=False).replace("\r", "&#13;")
