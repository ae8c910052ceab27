"""This module serves the browser page of a language model: next-token probabilities, sampling, and their arithmetic.

A token's *probability* is the model's own. Its *chance* is its probability of being sampled, after temperature, top-k
and top-p. With top-k = 2, for example, the probabilities 0.6, 0.2, 0.1, … become the chances 0.75, 0.25, 0, …. The page
keeps the text, as a prompt and the ids that have been *written* (sampled or picked) since, and sends it with each
request. A *piece* is a token's text.

An *explanation* holds a *trace*, the record of every value and gradient of the text's forward and backward pass. A
*cell* is one number of the trace, such as `probabilities[3,17]`: that of token id 17 coming after position 3. A
*working* is the arithmetic behind a cell, as blocks of prose and equations.
"""

import math
from dataclasses import asdict
from functools import lru_cache, partial
from threading import Lock
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from whygrad.decoding.sampling import Sampling
from whygrad.errors import InputError
from whygrad.insight.explain.cells import Working
from whygrad.insight.explain.explanation import Explanation
from whygrad.insight.render.blocks import Block, Equations, Paragraph
from whygrad.insight.render.curves import draw_curves
from whygrad.insight.render.page import Page
from whygrad.messages import Language, Message
from whygrad.ops.activations import softmax
from whygrad.ops.terms.formula import Formula, LazyRow, constant, exp, total
from whygrad.tasks.language.explanation import MAX_EXPLAINED_TOKENS, TextExplanation
from whygrad.tasks.language.model import LanguageModel
from whygrad.tasks.language.why import TextCase
from whygrad.web.server.api_routes import Route
from whygrad.web.server.replies import Json
from whygrad.web.views.cells import CellRequest, cell_operand, show_cell
from whygrad.web.views.model_map import map_model
from whygrad.web.views.traces import TraceCache, Traced
from whygrad.web.views.why import report_why

LISTED_TOKENS = 10  # the number of likeliest tokens that get a bar each
CACHED_TEXTS = 64  # the number of texts whose logits are kept, so that moving a slider does not run the model
SAMPLE_PROMPTS = {"en": "Once upon a time, there was a", "zh": "从前有一座山，"}
# A character's UTF-8 bytes may be spread over this many tokens. An incomplete character decodes as U+FFFD.
MAX_TOKENS_IN_CHARACTER = 4
REPLACEMENT_CHARACTER = "\ufffd"

TokenIds = tuple[int, ...]
Index = Annotated[int, Field(ge=0)]


class TextRequest(BaseModel):
    """A request about a prompt, and the ids of the tokens that have been written after it."""

    prompt: Annotated[str, Field(max_length=4000)]
    chat: bool = False  # whether the prompt goes into the model's chat template
    written: Annotated[list[Index], Field(max_length=MAX_EXPLAINED_TOKENS)] = []


class SamplingSliders(BaseModel):
    """The sampling settings. Their defaults leave the probabilities as they are."""

    temperature: Annotated[float, Field(ge=0, le=100)] = 1
    top_k: Annotated[int, Field(ge=0)] = 0  # 0 keeps every token.
    top_p: Annotated[float, Field(gt=0, le=1)] = 1


class NextTokenRequest(TextRequest, SamplingSliders):
    """A request about the token that follows a text."""


class TextTraceRequest(TextRequest):
    """A request about a text's trace. If `target` is given, the loss is on it, as the text's continuation."""

    target: Annotated[str, Field(max_length=2000)] = ""


class TextCellRequest(TextTraceRequest, CellRequest):
    """A request for one cell of a text's trace."""

    sampling: SamplingSliders | None = None  # for working out a token's chance under its probability


class TextWhyRequest(TextRequest):
    """A request about one of the tokens that were written, by its index among them."""

    token: Index = 0


class LanguageView:
    """This view shows the language model that is served. `data` says where its training data is, if that has moved."""

    def __init__(self, model: LanguageModel, data: str | None) -> None:
        self.model = model
        self.data = data
        self.vocabulary = model.vocabulary
        # `model.model` holds the weights and sizes, and `model.network` runs it on the model's device.
        context_length = model.model.shape.context
        self.max_tokens = min(MAX_EXPLAINED_TOKENS, context_length)
        self.traces: TraceCache[TextExplanation] = TraceCache()
        self._model_lock = Lock()
        self._next_logits = lru_cache(CACHED_TEXTS)(self._compute_next_logits)
        # A pass over one token loads the compiled kernels, so that the first visitor does not wait for them.
        self._next_logits((0,))

    def routes(self) -> list[Route]:
        """Return the routes under /api that the page calls. A slow route names the pool of threads that runs it."""
        return [
            Route("language/odds", self.next_token_probabilities),
            Route("language/draw", self.sample),
            Route("language/trace", self.trace, pool="traces"),
            Route("language/cell", self.cell),
            Route("language/tokens", self.tokens),
            Route("language/why", self.why, pool="why"),
        ]

    def page_config(self) -> Json:
        """Return what the page needs before its first request."""
        return {
            "hasLanguageModel": True,
            "prompt": self._choose_sample_prompt(),
            "canChat": self._can_chat(),
        }

    def next_token_probabilities(self, request: NextTokenRequest) -> Json:
        """Return the probability and the chance of each of the likeliest next tokens, and of all the rest together."""
        ids = self._token_ids(request)
        logits = self._next_logits(ids)
        probabilities, _ = softmax(logits.astype(float))
        kept_ids, kept_chances = self._sampling_distribution(logits, request)
        chances = np.zeros(len(logits))
        chances[kept_ids] = kept_chances

        listed_ids = np.argsort(-logits, kind="stable")[:LISTED_TOKENS]
        likeliest = [
            {
                "id": token,
                "piece": self.vocabulary.pieces[token],
                "probability": probabilities.item(token),
                "chance": chances.item(token),
            }
            for token in listed_ids.tolist()
        ]
        rest_probability = float(np.delete(probabilities, listed_ids).sum())
        rest_chance = float(np.delete(chances, listed_ids).sum())
        written_positions = range(len(ids) - len(request.written), len(ids))
        return {
            "row": len(ids) - 1,  # the row of the trace's `probabilities` that these come from
            "likeliest": likeliest,
            "rest": [rest_probability, rest_chance],
            "kept": int(np.count_nonzero(kept_chances)),  # how many tokens can be sampled
            "written": [self._spell_token(ids, position) for position in written_positions],
        }

    def sample(self, request: NextTokenRequest) -> Json:
        """Sample the next token, and say whether it ends the text."""
        ids = self._token_ids(request)
        kept_ids, chances = self._sampling_distribution(self._next_logits(ids), request)
        self._check_length(len(ids) + 1)
        token = int(np.random.default_rng().choice(kept_ids, p=chances))
        return {"token": {"id": token, "ends": token in self.vocabulary.stops}}

    def trace(self, request: TextTraceRequest, lang: Language = "en") -> Json:
        """Return the diagram of the model's parts for a text, with the model's size and learning curves."""
        model = self.model
        return {
            **map_model(self._explain(request, lang)),
            "hasTarget": bool(request.target),
            "shape": asdict(model.model.shape),
            "parameters": model.model.parameters.size,
            # `description` is the record of the model's training.
            "curves": draw_curves(model.curves(), lang) if model.description.get("curve") else None,
        }

    def cell(self, request: TextCellRequest, lang: Language = "en") -> Json:
        """Return one cell's working, with its heat maps."""
        explanation = self._explain(request, lang)
        # `show_cell` calls this function with the working, and puts the blocks that it returns underneath.
        return show_cell(explanation, request, extra=partial(self._work_out_chance, explanation, request))

    def tokens(self, request: TextTraceRequest, lang: Language = "en") -> Json:
        """Return the text's tokens as HTML, without the explanatory asides that a saved report has."""
        blocks = self._explain(request, lang).tokens()
        shown = [block for block in blocks if not (isinstance(block, Paragraph) and block.tone == "aside")]
        return {"html": Page(lang).html(shown)}

    def why(self, request: TextWhyRequest, lang: Language = "en") -> Json:
        """Attribute one written token to the words before it, to parts of the model and to training examples."""
        ids = self._token_ids(request)
        prompt_ids = list(ids[: len(ids) - len(request.written)])
        case = TextCase(
            self.model,
            request.prompt,
            target=None,
            token=request.token,
            sampled=(prompt_ids, request.written),
        )
        return report_why(case, self.data, lang)

    def _choose_sample_prompt(self) -> str:
        """Return a prompt in the model's language, without any part of it that the model has no token for."""
        vocabulary = self.vocabulary
        # This range is Unicode's block of Chinese characters. A model counts as Chinese if over a third of its tokens
        # end in one.
        chinese_pieces = sum("\u4e00" <= piece[-1:] <= "\u9fff" for piece in vocabulary.pieces)
        language = "zh" if chinese_pieces > len(vocabulary) / 3 else "en"
        ids = vocabulary.encode(SAMPLE_PROMPTS[language], begins=False)
        known_ids = [token for token in ids if token != vocabulary.unknown]
        # Half of the tokens that the page allows are left for the model to write.
        return vocabulary.decode(known_ids[: self.max_tokens // 2])

    def _can_chat(self) -> bool:
        """Tell whether the model has a chat template that takes a question."""
        try:
            self.vocabulary.chat([{"role": "user", "content": SAMPLE_PROMPTS["en"]}])
        except InputError:
            return False
        return True

    def _token_ids(self, request: TextRequest) -> TokenIds:
        """Return the ids of the whole text, after checking that the model can read them."""
        if max(request.written, default=0) >= len(self.vocabulary):
            raise InputError(Message("This model has no such token. Press Clear."))
        ids = (*self.model.prompt_ids(request.prompt, request.chat), *request.written)
        self._check_length(len(ids))
        return ids

    def _check_length(self, token_count: int) -> None:
        if token_count > self.max_tokens:
            raise InputError(
                Message(
                    "The workbench follows {limit} tokens at most. Shorten the text, or use whygrad generate.",
                    limit=self.max_tokens,
                )
            )

    def _explain(self, request: TextTraceRequest, language: Language) -> TextExplanation:
        """Return a text's explanation, from the cache if it is there."""
        ids = self._token_ids(request)

        def trace_text() -> Traced[TextExplanation]:
            explanation = TextExplanation(
                self.model,
                request.prompt,
                target=request.target or None,
                cells=(),  # Workings are made later, one at each click.
                language=language,
                tokens=ids,
            )
            explanation.add_probabilities()  # to the trace, which stops at the logits
            return Traced(explanation, summary={})

        return self.traces.get((ids, request.target, language), trace_text).explanation

    def _compute_next_logits(self, ids: TokenIds) -> np.ndarray:
        """Run the model on its own device, with no trace, and return the logits after the last token."""
        with self._model_lock:
            logits = np.array(self.model.network.compute_logits(ids, last_only=True)[0])
        if not np.isfinite(logits).all():
            raise InputError(Message("This model's numbers are not finite. `whygrad doctor` says why."))
        return logits

    def _sampling_distribution(
        self, logits: np.ndarray, sliders: SamplingSliders
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids that may be sampled and the chance of each, as `whygrad generate` would have them."""
        allowed_logits = logits.copy()
        allowed_logits[list(self.vocabulary.banned)] = -math.inf  # special tokens, which are never generated
        sampling = Sampling(sliders.temperature, sliders.top_k or None, sliders.top_p)
        return sampling.distribution(allowed_logits)

    def _spell_token(self, ids: TokenIds, position: int) -> str:
        """Return the text that the token at this position adds.

        If the three bytes of "山" are a token each, the first two are spelled "·", and the third is spelled "山".
        """
        decode = self.vocabulary.decode
        start = max(0, position - MAX_TOKENS_IN_CHARACTER)
        before = decode(ids[start:position]).rstrip(REPLACEMENT_CHARACTER)
        after = decode(ids[start : position + 1]).rstrip(REPLACEMENT_CHARACTER)
        if len(after) > len(before):
            return after[len(before) :]
        if decode(ids[position : position + 1]) == REPLACEMENT_CHARACTER:
            return "·"
        return self.vocabulary.pieces[ids[position]]  # It decodes to nothing, so its name is shown.

    def _work_out_chance(
        self, explanation: Explanation, request: TextCellRequest, working: Working
    ) -> list[Block]:
        """Return blocks that derive a next token's chance, to go under its probability, if a slider has been moved."""
        sliders = request.sampling
        is_any_slider_moved = sliders != SamplingSliders()
        if sliders is None or not is_any_slider_moved or working.cell.name != "probabilities":
            return []
        row, token = working.cell.at
        if row != len(self._token_ids(request)) - 1:  # Only the last token's row is sampled from.
            return []
        kept_ids, _ = self._sampling_distribution(explanation.trace["logits"].value[row], sliders)
        if token not in kept_ids:
            left_out = Message("It is left out of the draw, so its chance is 0.")
            return [Paragraph(left_out)]
        if sliders.temperature == 0:
            greedy = Message("At temperature 0, the likeliest is always taken.")
            return [Paragraph(greedy)]
        return _write_chance(explanation, row, token, kept_ids, sliders.temperature)


def _write_chance(
    explanation: Explanation, row: int, token: int, kept_ids: np.ndarray, temperature: float
) -> list[Block]:
    """Write out a token's chance, c = exp((z − max z) / T) / Z.

    z is its logit, T the temperature, and Z the sum of that numerator over the tokens that top-k and top-p keep.
    """
    kept_logits = explanation.trace["logits"].value[row][kept_ids]
    best_id = int(kept_ids[kept_logits.argmax()])
    # These are `Formula`s: numbers with symbols, whose arithmetic builds the equation that the page shows.
    best_logit = cell_operand(explanation, "z", "logits", row, best_id)
    divisor = constant("T", temperature)

    def numerator_of(token_id: int) -> Formula:
        return exp((cell_operand(explanation, "z", "logits", row, token_id) - best_logit) / divisor)

    # `LazyRow` takes the values of all the terms, and only makes the formulas of those that are shown.
    numerators = np.exp((kept_logits.astype(float) - best_logit.value) / temperature)
    denominator = total(LazyRow(numerators, lambda index: numerator_of(int(kept_ids[index])))).named("Z")
    chance = (numerator_of(token) / denominator).named("c")
    introduction = Message(
        "Its chance c in the draw, at the temperature T, among the {kept:,} tokens that are kept:",
        kept=len(kept_ids),
    )
    return [Paragraph(introduction), Equations([denominator, chance])]
