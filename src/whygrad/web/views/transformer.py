"""This module serves the browser page "Transformer", which translates a text and traces one of its sentences.

An *explanation* holds a *trace*, the record of every value and gradient of one forward and backward pass. A *stage* is
one named array of the trace, a *cell* is one number in it, such as `logits[0,5]`, and a *working* is the arithmetic
behind a cell. A *run* is a model that the visitor is training on the page "Watch it learn".

The text goes through the same pipeline as in `whygrad translate`. That cuts it into *segments* (sentences). An *item*
that must come through unchanged, such as the number 31415 in "It costs 31415 yuan.", may be swapped for a *placeholder*
that the model can copy, and is put back afterwards. The trace is of the sentence as the model saw it.

A `TextCandidate` is a translation of the whole text, and a `SegmentCandidate` is one of a sentence. A request's
`candidate` is something else: a hypothesis of the beam search that the user has clicked on, to have it traced.
"""

import re
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from whygrad.errors import InputError
from whygrad.insight.render.curves import draw_curves
from whygrad.insight.render.page import Page
from whygrad.localize import paragraphs
from whygrad.localize.datatypes import SearchSettings, SegmentCandidate, TextCandidate
from whygrad.messages import SENTENCE_SPACE, Language, Message, join
from whygrad.tasks.sequence.why.words import split_into_words
from whygrad.tasks.translation.explanation import CLASSIC_REMARKS, MAX_EXPLAINED_TOKENS, SentenceExplanation
from whygrad.tasks.translation.translator import BEAM, Translator
from whygrad.tasks.translation.why import SentenceCase
from whygrad.web.server.api_routes import Route
from whygrad.web.server.replies import Json
from whygrad.web.server.sessions import Visitor
from whygrad.web.views.beam import list_next_tokens, replay_beam_search, work_out_beam_score
from whygrad.web.views.cells import CellRequest, show_cell
from whygrad.web.views.model_map import map_model
from whygrad.web.views.traces import TraceCache, Traced
from whygrad.web.views.why import report_why

MODEL_WAS_NOT_USED = Message(
    "The model has no part in this translation: it is an approved one, or there is nothing to translate. Below is what "
    "the model would make of the text by itself."
)

ShortText = Annotated[str, Field(max_length=1000)]
Index = Annotated[int, Field(ge=0)]
# A function of this type takes a visitor and the key of a run, and returns that run's model as it is now.
RunLookup = Callable[[str, str], Translator]


class SentenceRequest(BaseModel):
    """A request about one sentence of a text, by its index."""

    text: ShortText
    sentence: Index = 0
    run: str = ""  # the key of the run whose model to use; empty for the served model


class SentenceTraceRequest(SentenceRequest):
    """A request about a sentence's trace.

    The decoder reads the `candidate` if there is one, or else the `target`, or else the model's own translation.
    """

    target: ShortText = ""  # the right translation, as the user typed it
    candidate: Annotated[list[Index], Field(max_length=MAX_EXPLAINED_TOKENS)] = []  # token ids


class SentenceCellRequest(SentenceTraceRequest, CellRequest):
    """A request for one cell of a sentence's trace."""


class SentenceWhyRequest(SentenceRequest):
    """A request about one token of a sentence's translation, by its index."""

    token: Index = 0


class TransformerView:
    """This view shows the served translator, or one that the visitor is training.

    `data` says where the served translator's training data is, if that has moved.
    """

    def __init__(self, served: Translator, look_up_run: RunLookup, data: str | None) -> None:
        self.served = served
        self.look_up_run = look_up_run
        self.data = data
        self.traces: TraceCache[SentenceExplanation] = TraceCache()

    def routes(self) -> list[Route]:
        """Return the routes under /api that the page calls. A slow route names the pool of threads that runs it."""
        return [
            Route("transformer/trace", self.trace, pool="traces"),
            Route("transformer/cell", self.cell),
            Route("transformer/tokens", self.tokens),
            Route("transformer/beam", self.beam, pool="traces"),
            Route("transformer/why", self.why, pool="why"),
        ]

    def trace(self, request: SentenceTraceRequest, visitor: Visitor = "", lang: Language = "en") -> Json:
        """Return the text's translation, and the diagram of the model's parts for the chosen sentence."""
        explanation, summary = self._get_cached_trace(request, visitor, lang)
        translator = explanation.translator
        return {
            **map_model(explanation),
            **summary,
            # `description` is the record of the model's training.
            "step": translator.description.get("step"),
            "shape": asdict(translator.model.shape),
            "parameters": translator.model.parameters.size,
            "curves": draw_curves(translator.curves(), lang) if translator.description.get("curve") else None,
        }

    def cell(self, request: SentenceCellRequest, visitor: Visitor = "", lang: Language = "en") -> Json:
        """Return a cell's working, with its heat maps.

        The preset "classic" is a variant of the Transformer with ReLUs on Q, K and V. For such a model, the stages that
        differ from the usual get a remark.
        """
        explanation = self._get_cached_trace(request, visitor, lang).explanation
        answer = show_cell(explanation, request, extra=partial(work_out_beam_score, explanation))
        if explanation.is_classic:
            for stage, remark in CLASSIC_REMARKS.items():
                # The key "attention.query", for example, is in the cell "encoder.0.attention.query[0,1]".
                if f".{stage}" in answer["cell"]:
                    answer["remarks"].append(remark.to(lang))
        return answer

    def tokens(self, request: SentenceTraceRequest, visitor: Visitor = "", lang: Language = "en") -> Json:
        """Return the tokens of the sentence and of its translation, as HTML."""
        explanation = self._get_cached_trace(request, visitor, lang).explanation
        return {"html": Page(lang).html(explanation.tokens())}

    def beam(self, request: SentenceTraceRequest, visitor: Visitor = "", lang: Language = "en") -> Json:
        """Return the steps of the sentence's beam search, and the likeliest next tokens at each position."""
        explanation, summary = self._get_cached_trace(request, visitor, lang)
        search = replay_beam_search(explanation.translator, explanation.sentence, winner_ids=summary["own"])
        return {**search, "rows": list_next_tokens(explanation)}

    def why(self, request: SentenceWhyRequest, visitor: Visitor = "", lang: Language = "en") -> Json:
        """Attribute a token of the model's own translation to source words, parts of the model and training pairs."""
        translator = self._choose_translator(request, visitor)
        sentences = _translate(translator, request.text).decoded
        source = request.text
        if sentences:  # With none, the model translated nothing, and is asked about the raw text.
            segment = sentences[_sentence_index(request, sentences)].segment
            # The tag, such as ">>fra<< ", tells a multilingual model which language to write. Otherwise it is "".
            source = segment.tag + segment.original
        case = SentenceCase(translator, source, target=None, token=request.token)
        data = None if request.run else self.data  # `self.data` belongs to the served model only.
        return report_why(case, data=data, language=lang)

    def _choose_translator(self, request: SentenceRequest, visitor: str) -> Translator:
        return self.look_up_run(visitor, request.run) if request.run else self.served

    def _get_cached_trace(
        self, request: SentenceTraceRequest, visitor: str, language: Language
    ) -> Traced[SentenceExplanation]:
        """Return a sentence's trace, from the cache if it is there. A run's model changes, so the key has its step."""
        translator = self._choose_translator(request, visitor)
        # A request for a cell has further fields, which do not change the trace and so stay out of the key.
        request_json = request.model_dump_json(include=set(SentenceTraceRequest.model_fields))
        key = (request_json, translator.description.get("step"), language)
        return self.traces.get(key, partial(_trace_sentence, translator, request, language))


class _ModelSentence(NamedTuple):
    """The chosen sentence, as the model reads and writes it."""

    source: str  # with placeholders
    reference: str  # the request's `target` for this sentence, with placeholders; or ""
    own_ids: list[int]  # of the model's own translation
    notes: list[Message]  # for the page, on how the model's input differs from what the user typed


def _translate(translator: Translator, text: str) -> TextCandidate:
    """Return the best translation of a text. Its `decoded` lists the sentences that the model itself translated."""
    if not text.strip():
        raise InputError(Message("The sentence is empty."))
    search = SearchSettings(n_best=1, beam=BEAM, length_penalty=translator.config.length_penalty, batch=None)
    (candidates,) = translator.pipeline.translate([text], search)
    return candidates[0]


def _sentence_index(request: SentenceRequest, sentences: list[SegmentCandidate]) -> int:
    """Return the requested index, or the last if the text has since become shorter."""
    return min(request.sentence, max(0, len(sentences) - 1))


def _trace_sentence(
    translator: Translator, request: SentenceTraceRequest, language: Language
) -> Traced[SentenceExplanation]:
    """Translate the text, and explain the chosen sentence."""
    translation = _translate(translator, request.text)
    if max(request.candidate, default=0) >= len(translator.target_tokenizer):
        raise InputError(Message("This model has no such token."))
    source, reference, own_ids, notes = _prepare_sentence(translator, request, translation.decoded, language)

    if request.candidate:
        whose = "candidate"
    elif reference:
        whose = "yours"  # the user's
    else:
        whose = "own"
    target = reference if whose == "yours" else None
    explanation = SentenceExplanation(
        translator,
        source,
        target,
        max_length=None,
        cells=(),
        language=language,
        written=request.candidate or own_ids,  # which the decoder reads if there is no target
    )
    explanation.add_probabilities()  # as a stage, so that the page can open their cells
    if request.candidate:
        notes.append(Message("Below is the candidate “{translation}”.", translation=explanation.translation))
    summary = {
        "words": _split_translation(translator, translation),
        "sentences": [sentence.segment.original for sentence in translation.decoded],
        "sentence": _sentence_index(request, translation.decoded),
        "note": join(notes, SENTENCE_SPACE).to(language),
        "whose": whose,  # which translation the decoder has read
        "own": own_ids,  # the model's own translation, whichever was read
    }
    return Traced(explanation, summary)


def _prepare_sentence(
    translator: Translator,
    request: SentenceTraceRequest,
    sentences: list[SegmentCandidate],
    language: Language,
) -> _ModelSentence:
    """Pick the chosen sentence from those that the model translated. If it translated none, give it the raw text."""
    reference = request.target.strip()
    if not sentences:
        # Given no target, an explanation has the model translate the text, and keeps the ids as `written`.
        explanation = SentenceExplanation(
            translator, request.text, target=None, max_length=None, cells=(), language=language
        )
        return _ModelSentence(
            request.text, reference, own_ids=explanation.written, notes=[MODEL_WAS_NOT_USED]
        )

    index = _sentence_index(request, sentences)
    sentence = sentences[index]
    # The user's translation may be of the whole text, or of just this sentence.
    if len(sentences) > 1:
        # With `fits` always true, no sentence is cut further for being too long.
        reference_sentences = paragraphs.split(reference, fits=lambda _: True)
        if len(reference_sentences) == len(sentences):
            reference = reference_sentences[index].strip()
    # The reference gets the same placeholders as the source.
    reference = sentence.protect_reference(reference, translator.config.target_language)
    return _ModelSentence(
        sentence.model_input, reference, sentence.hypothesis.ids, _note_placeholders(sentence)
    )


def _note_placeholders(sentence: SegmentCandidate) -> list[Message]:
    """Return a note that lists the sentence's placeholders, if it has any."""
    swaps = []
    for item, placeholder in zip(sentence.segment.items, sentence.placeholders, strict=True):
        if not placeholder.is_itself:  # Some items are shown to the model as they are.
            swaps.append(f"{item.text} → {placeholder.shown}")
    if not swaps:
        return []
    note = Message(
        "The model sees a stand-in for what must come through unchanged: {swaps}.", swaps=", ".join(swaps)
    )
    return [note]


def _split_translation(translator: Translator, translation: TextCandidate) -> list[Json]:
    """Cut the final translation into spans, so that a click on a word can ask why the model wrote it.

    Each of the model's words is looked for in the final text, in which its case may have changed. A span that is
    such a word has the indices of its sentence and of its first token. The spans between have only their text. So
    "Go home" starts with {"text": ""}, {"text": "Go", "sentence": 0, "token": 0} and {"text": " "}.
    """
    tokenizer = translator.target_tokenizer
    text = translation.text
    spans: list[Json] = []
    position = 0
    for index, sentence in enumerate(translation.decoded):
        # `written_placeholders` are spelled as the model wrote them, and `written` has the texts that replace them.
        final_text_by_placeholder = dict(zip(sentence.written_placeholders, sentence.written, strict=True))
        ids_without_end = tokenizer.encode(sentence.model_output)[:-1]
        for word in split_into_words(ids_without_end, tokenizer.decode):
            final_word = final_text_by_placeholder.get(word.text, word.text)
            match = re.compile(re.escape(final_word), re.IGNORECASE).search(text, position)
            if final_word and match:  # A word that the final text lacks gets no span.
                spans.append({"text": text[position : match.start()]})
                spans.append({"text": match[0], "sentence": index, "token": word.start})
                position = match.end()
    spans.append({"text": text[position:]})
    return spans
