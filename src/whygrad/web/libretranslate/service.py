"""This module answers requests to translate texts and files, in the form of LibreTranslate's API.

A *direction* is the model set up for one source and target language, with its queue of requests (its `batcher`). A
*passage* is one unit of a document, such as a paragraph, as a list of strings and inline markup.

A text's *prefix* is what the model needs before it. For a multilingual model that is a tag for the target language, as
in ">>fra<< Hello", and for any other it is "". A prefix of None means that the text is not sent to the model at all,
and comes back as it is.
"""

import asyncio
import unicodedata
from collections.abc import Sequence

from whygrad.localize.documents import open_document
from whygrad.localize.documents.document import Document
from whygrad.localize.documents.spans import merge_texts
from whygrad.localize.passages import Passage
from whygrad.messages import Message
from whygrad.tasks.translation.translator import BEAM
from whygrad.text.languages import language_code
from whygrad.text.tags import TAG
from whygrad.web.libretranslate.directions import Direction
from whygrad.web.libretranslate.forms import (
    FileForm,
    LanguagePair,
    TranslateForm,
    check_text_length,
    invalid_request,
)
from whygrad.web.libretranslate.languages import Detection, standard_code
from whygrad.web.server.replies import Json

MAX_CHARACTERS_IN_FILE = 500_000  # This counts the text to translate, and not the markup.


async def translate_texts(direction: Direction, form: TranslateForm) -> Json:
    """Return the answer to /translate. Its values are lists only if the request's text, `q`, was a list."""
    html_documents = [_open_html(text) for text in form.texts] if form.format == "html" else []
    answer: Json = {}
    if form.source == "auto":
        plain_texts = form.texts
        if html_documents:
            plain_texts = [_plain_text(document.passages) for document in html_documents]
        detections = [_detect_source(direction, text, form.target)._asdict() for text in plain_texts]
        answer["detectedLanguage"] = form.shape_like_q(detections)

    if html_documents:
        contents = await _translate_documents(direction, html_documents, form)
        candidates = [[content.decode()] for content in contents]  # HTML gets no alternatives.
    else:
        candidates = await _translate_plain_texts(direction, form)

    if form.alternatives > 0:
        answer["alternatives"] = form.shape_like_q([_list_alternatives(texts) for texts in candidates])
    best_texts = [texts[0] for texts in candidates]
    return {"translatedText": form.shape_like_q(best_texts), **answer}


async def translate_file(direction: Direction, name: str, form: FileForm) -> bytes:
    """Return the content of the translated file."""
    target = standard_code(form.target)
    document = await asyncio.to_thread(open_document, name, form.file, target_language=target)
    _check_declared_target(document, name, form.target)
    text = _plain_text(document.passages)
    check_text_length(len(text), MAX_CHARACTERS_IN_FILE)
    # The languages are checked here, so that a file with nothing to translate is refused too.
    source = direction.languages.detect(text).language if form.source == "auto" else form.source
    direction.languages.check_supported(source, form.target)
    (content,) = await _translate_documents(direction, [document], form)
    return content


def _check_declared_target(document: Document, name: str, target: str) -> None:
    """Refuse a message catalogue, such as a .po file, whose header names another language than the target."""
    _declared_source, declared_target = document.languages
    declared = language_code(declared_target or "")
    wanted = language_code(standard_code(target))
    if declared and wanted and declared != wanted:
        raise invalid_request(
            Message(
                "{name} is a catalogue for {declared}, not for {target}",
                name=name,
                declared=declared,
                target=target,
            )
        )


def _detect_source(direction: Direction, text: str, target: str) -> Detection:
    """Detect a text's language, and refuse it if the model cannot translate from that."""
    detection = direction.languages.detect(text)
    direction.languages.check_supported(detection.language, target)
    return detection


async def _translate_plain_texts(direction: Direction, form: TranslateForm) -> list[list[str]]:
    """Return each text's translations, the best first."""
    # The count is the best translation and its alternatives. Beam search gives no more than its width, `BEAM`.
    count = min(1 + max(form.alternatives, 0), BEAM)
    prefixes = [_choose_prefix(direction, text, form) for text in form.texts]
    # A text whose prefix is None goes as "", to keep its place in the list, and is put back afterwards.
    sources = []
    for prefix, text in zip(prefixes, form.texts, strict=True):
        sources.append("" if prefix is None else prefix + text)
    candidates = await direction.batcher.translate_texts(sources, count)
    for index, prefix in enumerate(prefixes):
        if prefix is None:
            candidates[index] = [form.texts[index]]
    return candidates


async def _translate_documents(
    direction: Direction, documents: list[Document], pair: LanguagePair
) -> list[bytes]:
    """Return each document's content, translated. The slow steps run in threads, so other requests go on."""
    passages: list[Passage] = []
    for document in documents:
        passages += document.passages
    source_by_index = await asyncio.to_thread(_prefix_passages, direction, passages, pair)
    translations = await direction.batcher.translate_passages(list(source_by_index.values()))
    # A passage that did not go to the model stays in the list as it is.
    for index, translation in zip(source_by_index, translations, strict=True):
        passages[index] = translation
    return await asyncio.to_thread(_fill_documents, documents, passages)


def _prefix_passages(direction: Direction, passages: list[Passage], pair: LanguagePair) -> dict[int, Passage]:
    """Return the passages that go to the model, by their indices, each with its prefix."""
    sources: dict[int, Passage] = {}
    for index, passage in enumerate(passages):
        prefix = _choose_prefix(direction, _plain_text([passage]), pair)
        if prefix is not None:
            sources[index] = merge_texts([prefix, *passage])  # This joins neighbouring strings.
    return sources


def _fill_documents(documents: list[Document], passages: list[Passage]) -> list[bytes]:
    """Give each document its share of the translated passages, and return their contents."""
    contents = []
    start = 0
    for document in documents:
        stop = start + len(document.passages)
        contents.append(document.fill(passages[start:stop]))
        start = stop
    return contents


def _choose_prefix(direction: Direction, text: str, pair: LanguagePair) -> str | None:
    """Return a text's prefix, or None if the text is to come back as it is.

    That is so if it has only symbols, if it is in the target language already, or if its detected language is not one
    that the model reads.
    """
    languages = direction.languages
    source = pair.source
    if source == "auto":
        source = languages.detect(text).language
        if not languages.accepts_source(source):
            return None
    prefix = languages.prefix_for(source, pair.target)
    if prefix is None or _is_only_symbols(text):
        return None
    has_own_tag = TAG.match(text.lstrip())  # The client has put a target-language tag there itself.
    return "" if has_own_tag else prefix


def _is_only_symbols(text: str) -> bool:
    """Tell whether a text that is not blank has no letter, number or punctuation, as when it is all emoji."""
    categories = {unicodedata.category(character)[0] for character in text}
    return bool(text.strip()) and categories.isdisjoint("LNP")  # Unicode's major categories for those three


def _list_alternatives(candidates: list[str]) -> list[str]:
    """Return the translations after the best one, without repeats or blanks."""
    distinct = list(dict.fromkeys(candidates))
    return [text for text in distinct[1:] if text]


def _open_html(text: str) -> Document:
    """Parse a text as HTML. The file name is made up, and its suffix chooses the format."""
    return open_document("q.html", text.encode(errors="replace"), encoding="utf-8")


def _plain_text(passages: Sequence[Passage]) -> str:
    """Return the words of some passages, without their markup."""
    texts = []
    for passage in passages:
        texts.append("".join(part for part in passage if isinstance(part, str)))
    return " ".join(texts)
