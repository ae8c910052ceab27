"""The Transformer view: a text as `translate` gives it, one of its sentences in full, and the beam's choices."""

import math
import re
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, Field

from whygrad.core.language import Language, Text
from whygrad.decoding.search import Hypothesis
from whygrad.errors import InputError
from whygrad.insight.cells import Working
from whygrad.insight.render.blocks import Block, Equations, Paragraph
from whygrad.insight.render.curves import svg
from whygrad.insight.render.page import Page
from whygrad.insight.why.tokens import words_in
from whygrad.localize import paragraphs
from whygrad.localize.marks import filled
from whygrad.localize.passages import text_of
from whygrad.localize.pipeline import GIVEN, Pick, Search
from whygrad.ops.terms.formula import call, constant, total
from whygrad.tasks.translation.explanation import CLASSIC_REMARKS, MOST_TOKENS, SentenceExplanation
from whygrad.tasks.translation.translator import BEAM, Translator
from whygrad.tasks.translation.why import SentenceCase
from whygrad.web.overview import overview
from whygrad.web.reasons import Reasons
from whygrad.web.sessions import Visitor
from whygrad.web.stages import Clicked, number_at, opened
from whygrad.web.traces import Traced, Traces

MOST_CHARACTERS = 1000
UNAIDED = Text(
    "The model has no part in this translation: it is an approved one, or there is nothing to translate. Below is what "
    "the model would make of the text by itself.",
    "这个译文没有用到模型：它来自已审定的译文，或者本来就不需要翻译。下面是模型自己会怎样处理这段文字。",
)


class Sentence(BaseModel):
    text: Annotated[str, Field(max_length=MOST_CHARACTERS)]
    sentence: Annotated[int, Field(ge=0)] = 0  # of the text
    run: str = ""  # whose model is meant, in the place of the served one


class Followed(Sentence):
    target: Annotated[str, Field(max_length=MOST_CHARACTERS)] = ""
    candidate: Annotated[list[Annotated[int, Field(ge=0)]], Field(max_length=MOST_TOKENS)] = []  # of the beam


class SentenceToken(Sentence):
    token: Annotated[int, Field(ge=0)] = 0


class SentenceCell(Followed, Clicked):
    pass


class TransformerView:
    def __init__(
        self, served: Translator, in_training: Callable[[str, str], Translator], data: str | None
    ) -> None:
        self.reasons = Reasons(data)
        self.served, self.in_training, self.traces = served, in_training, Traces()

    def trace(self, asked: Followed, visitor: Visitor = "", lang: Language = "en") -> dict[str, Any]:
        explanation, facts = self._traced(asked, visitor, lang)
        translator = explanation.translator
        return {
            **overview(explanation),
            **facts,
            "step": translator.description.get("step"),
            "shape": asdict(translator.model.shape),
            "parameters": translator.model.parameters.size,
            "curves": svg(translator.curves(), lang) if translator.description.get("curve") else None,
        }

    def cell(self, asked: SentenceCell, visitor: Visitor = "", lang: Language = "en") -> dict[str, Any]:
        explanation, _ = self._traced(asked, visitor, lang)
        answer = opened(explanation, asked, partial(_so_far, explanation))
        remarks = CLASSIC_REMARKS.items() if explanation.is_classic else ()
        answer["remarks"] += [said.to(lang) for stage, said in remarks if f".{stage}" in answer["cell"]]
        return answer

    def tokens(self, asked: Followed, visitor: Visitor = "", lang: Language = "en") -> dict[str, Any]:
        return {"html": Page(lang).html(self._traced(asked, visitor, lang)[0].tokens())}

    def beam(self, asked: Followed, visitor: Visitor = "", lang: Language = "en") -> dict[str, Any]:
        explanation, facts = self._traced(asked, visitor, lang)
        chances = explanation.trace["probabilities"].value if "logits" in explanation.trace else []
        rows = [
            {"after": after, "comes": [token, piece, float(row[token])], "likeliest": guesses[:3]}
            for after, token, piece, row, guesses in zip(
                explanation.shown.pieces,
                explanation.target.ids,
                explanation.target.pieces,
                chances,
                explanation.guesses,
                strict=False,
            )
        ]
        return {**_search(explanation.translator, explanation.sentence, facts["own"]), "rows": rows}

    def why(self, asked: SentenceToken, visitor: Visitor = "", lang: Language = "en") -> dict[str, Any]:
        translator = self.translator(asked, visitor)
        sentences = [pick.stretch.sentence for pick in translated(translator, asked.text)[1]]
        own = [one.tag + one.original for one in sentences[: asked.sentence + 1]] or [asked.text]
        return self.reasons.of(
            partial(SentenceCase, translator, own[-1], None, asked.token), lang, not asked.run
        )

    def translator(self, asked: Sentence, visitor: str) -> Translator:
        return self.in_training(visitor, asked.run) if asked.run else self.served

    def _traced(
        self, asked: Followed, visitor: str, lang: Language
    ) -> tuple[SentenceExplanation, dict[str, Any]]:
        translator = self.translator(asked, visitor)
        key = (
            asked.model_dump_json(include=set(Followed.model_fields)),
            translator.description.get("step"),
            lang,
        )
        explanation, facts = self.traces.get(key, partial(_follow, translator, asked, lang))
        assert isinstance(explanation, SentenceExplanation)
        return explanation, facts


def translated(translator: Translator, text: str) -> tuple[str, list[Pick]]:
    """What `translate` gives, and the sentences in it that the model translated."""
    if not text.strip():
        raise InputError("The sentence is empty.", "句子是空的。")
    ((result,),) = translator.pipeline.results([text], Search(1, BEAM, translator.usage.length_penalty, None))
    return text_of(result.parts), [pick for pick in result.picks if pick.rendering.hypothesis is not GIVEN]


def _follow(translator: Translator, asked: Followed, lang: Language) -> Traced:
    translation, picks = translated(translator, asked.text)
    place, target, notes = min(asked.sentence, max(0, len(picks) - 1)), asked.target.strip(), []
    if max(asked.candidate, default=0) >= len(translator.target_tokenizer):
        raise InputError("This model has no such token.", "这个模型没有这样的词元。")
    if len(picks) > 1 and len(rights := paragraphs.split(target, lambda _: True)) == len(picks):
        target = rights[place].strip()
    if picks:
        stretch, rendering, _ = pick = picks[place]
        shown, own = pick.as_read, rendering.hypothesis.ids
        target = pick.with_stand_ins(target, translator.usage.target_language)
        swaps = zip(stretch.sentence.items, rendering.stand_ins, strict=True)
        if pairs := ", ".join(f"{item.text} → {one.shown}" for item, one in swaps if not one.is_itself):
            notes.append(Text(
                f"The model sees a stand-in for what must come through unchanged: {pairs}.",
                f"必须原样保留的内容，模型看到的是替身：{pairs}。",
            ))  # fmt: skip
    else:
        shown, notes = asked.text, [UNAIDED]
        own = SentenceExplanation(translator, shown, None, None, (), lang).written
    whose = "candidate" if asked.candidate else "yours" if target else "own"
    explanation = SentenceExplanation(
        translator, shown, target if whose == "yours" else None, None, (), lang, asked.candidate or own
    )
    explanation.add_probabilities()
    if asked.candidate:
        notes.append(
            Text(
                f"Below is the candidate “{explanation.translation}”.",
                f"下面跟踪的是候选“{explanation.translation}”。",
            )
        )
    facts = {
        "words": _words(translator, translation, picks),
        "sentences": [pick.stretch.sentence.original for pick in picks],
        "sentence": place,
        "note": " ".join(note.to(lang) for note in notes),
        "whose": whose,
        "own": own,
    }
    return Traced(explanation, facts)


def _words(translator: Translator, translation: str, picks: list[Pick]) -> list[dict[str, Any]]:
    """The translation in stretches. One that is a word of the model's has its sentence and its first token."""
    writer, stretches, done = translator.target_tokenizer, list[dict[str, Any]](), 0
    for n, pick in enumerate(picks):
        meant = dict(zip(pick.stand_ins_written, pick.rendering.written, strict=True))
        for word in words_in(
            writer.encode(filled(pick.rendering.text, pick.stand_ins_written))[:-1], writer.decode
        ):
            text = meant.get(word.text, word.text)
            if found := text and re.compile(re.escape(text), re.IGNORECASE).search(translation, done):
                stretches += [
                    {"text": translation[done : found.start()]},
                    {"text": found[0], "sentence": n, "token": word.start},
                ]
                done = found.end()
    return [*stretches, {"text": translation[done:]}]


def _so_far(explanation: SentenceExplanation, working: Working) -> list[Block]:
    """The beam's number, under the probability of a token that is on the way that is being followed."""
    ids, cell = explanation.target.ids, working.cell
    if cell.name != "probabilities" or ids[cell.at[0]] != cell.at[1]:
        return []
    chances = [number_at(explanation, cell.name, row, ids[row]) for row in range(cell.at[0] + 1)]
    line = total(call("ln", math.log(p.value) if p.value > 0 else -math.inf, p) for p in chances).named(
        "ln P"
    )
    said = Text(
        "The beam adds up the logarithms of the probabilities so far:",
        "束搜索把到这里为止各个概率的对数加起来：",
    )
    blocks: list[Block] = [Paragraph(said), Equations([line])]
    if cell.at[1] == explanation.translator.target_tokenizer.end:
        penalty = constant("α", explanation.translator.usage.length_penalty)
        length = call("^", len(chances) ** penalty.value, constant("n", len(chances)), penalty)
        by_length = Text(
            "Finished candidates are ranked by that over their length n:",
            "完整的候选按它与长度 n 之比来排名：",
        )
        blocks += [Paragraph(by_length), Equations([(line / length).named("score")])]
    return blocks


def _search(translator: Translator, sentence: str, winner: list[int]) -> dict[str, Any]:
    """The hypotheses that the beam holds after each step, which are those that a search cut off there returns."""
    source, writer = translator.source_tokenizer.encode(sentence), translator.target_tokenizer

    def cut_at(caps: list[int]) -> list[list[Hypothesis]]:
        return translator.hypotheses([source] * len(caps), caps, BEAM) if caps else []

    def described(found: Hypothesis) -> dict[str, Any]:
        ids, text = found.ids, writer.decode(found.ids).strip()
        numbers = {"total": found.log_probability, "score": found.score}
        return {
            "ids": ids,
            "piece": writer.piece(ids[-1]),
            "text": text,
            "wins": ids == winner[: len(ids)],
            **numbers,
        }

    (ended,) = cut_at([min(translator.usage.cap(len(source)), MOST_TOKENS - 1)])
    lengths = list(range(1, max((len(found.ids) for found in ended), default=0) + 1))
    steps = [
        [
            described(one)
            for one in sorted(held, key=lambda one: -one.log_probability)
            if len(one.ids) == length
        ]
        for length, held in zip(lengths, cut_at(lengths), strict=True)
    ]
    return {"steps": steps, "ends": list(map(described, ended))}
