"""The view of a language model: the odds of the next token, a draw, and any cell of the trace."""

import math
from dataclasses import asdict
from functools import lru_cache, partial
from threading import Lock
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from whygrad.core.language import Language, Text
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.decoding.search import Sampling
from whygrad.errors import InputError
from whygrad.insight.cells import Working
from whygrad.insight.explanation import Explanation
from whygrad.insight.render.blocks import Block, Equations, Paragraph
from whygrad.insight.render.curves import svg
from whygrad.insight.render.page import Page
from whygrad.ops.activations import softmax
from whygrad.ops.terms.formula import Formula, Many, constant, exp, total
from whygrad.tasks.language.explanation import MOST_TOKENS, TextExplanation
from whygrad.tasks.language.model import LanguageModel
from whygrad.tasks.language.why import TextCase
from whygrad.web.overview import overview
from whygrad.web.reasons import Reasons
from whygrad.web.stages import Clicked, number_at, opened
from whygrad.web.traces import Traced, Traces

BARS = 10
PROMPTS = ("Once upon a time, there was a", "从前有一座山，")


class Prompted(BaseModel):
    prompt: Annotated[str, Field(max_length=4000)]
    chat: bool = False
    # Since the prompt.
    written: Annotated[list[Annotated[int, Field(ge=0)]], Field(max_length=MOST_TOKENS)] = []


class Knobs(BaseModel):
    temperature: Annotated[float, Field(ge=0, le=100)] = 1
    top_k: Annotated[int, Field(ge=0)] = 0
    top_p: Annotated[float, Field(gt=0, le=1)] = 1


class Draw(Prompted, Knobs):
    pass


class Passage(Prompted):
    target: Annotated[str, Field(max_length=2000)] = ""


class Token(Prompted):
    token: Annotated[int, Field(ge=0)] = 0  # of those that were written


class PassageCell(Passage, Clicked):
    sampling: Knobs | None = None


class LanguageView:
    def __init__(self, model: LanguageModel, data: str | None) -> None:
        self.reasons = Reasons(data)
        self.model, self.vocabulary, self.traces = model, model.vocabulary, Traces()
        self.most = min(MOST_TOKENS, model.model.shape.context)
        self._scores, self._reading = lru_cache(64)(self._read), Lock()
        self._scores((0,))  # which loads the kernels

    def offer(self) -> dict[str, Any]:
        """The first prompt is one that the model has tokens for."""
        vocabulary = self.vocabulary
        is_chinese = (
            sum("\u4e00" <= piece[-1:] <= "\u9fff" for piece in vocabulary.pieces) > len(vocabulary) / 3
        )
        prompt = vocabulary.decode(
            [n for n in vocabulary.encode(PROMPTS[is_chinese], False) if n != vocabulary.unknown][
                : self.most // 2
            ]
        )
        return {
            "hasLanguageModel": True,
            "prompt": prompt,
            "canChat": bool(getattr(vocabulary, "template", "")),
        }

    def odds(self, asked: Draw) -> dict[str, Any]:
        ids, pieces = self.ids(asked), self.vocabulary.pieces
        scores = self._scores(ids)
        probabilities, chances = softmax(scores.astype(float))[0], np.zeros(len(scores))
        kept, chances_of_kept = self._odds(scores, asked)
        chances[kept] = chances_of_kept
        best = np.argsort(-scores, kind="stable")[:BARS]
        return {
            "row": len(ids) - 1,
            "likeliest": [
                {"id": n, "piece": pieces[n], "probability": probabilities.item(n), "chance": chances.item(n)}
                for n in best.tolist()
            ],
            "rest": [float(np.delete(shares, best).sum()) for shares in (probabilities, chances)],
            "kept": int(np.count_nonzero(chances_of_kept)),
            "written": self._spelled(ids, len(asked.written)),
        }

    def draw(self, asked: Draw) -> dict[str, Any]:
        kept, chances = self._odds(self._scores(ids := self.ids(asked)), asked)
        self._check_length(len(ids) + 1)
        token = int(np.random.default_rng().choice(kept, p=chances))
        return {"token": {"id": token, "ends": token in self.vocabulary.stops}}

    def trace(self, asked: Passage, lang: Language = "en") -> dict[str, Any]:
        model = self.model
        return {
            **overview(self._explained(asked, lang)),
            "hasTarget": bool(asked.target),
            "shape": asdict(model.model.shape),
            "parameters": model.model.parameters.size,
            "curves": svg(model.curves(), lang) if model.description.get("curve") else None,
        }

    def cell(self, asked: PassageCell, lang: Language = "en") -> dict[str, Any]:
        explanation = self._explained(asked, lang)
        return opened(explanation, asked, partial(self._chance, explanation, asked))

    def tokens(self, asked: Passage, lang: Language = "en") -> dict[str, Any]:
        explanation = self._explained(asked, lang)
        assert isinstance(explanation, TextExplanation)
        return {
            "html": Page(lang).html([b for b in explanation.tokens() if getattr(b, "tone", "") != "aside"])
        }

    def why(self, asked: Token, lang: Language = "en") -> dict[str, Any]:
        drawn = list(self.ids(asked))[: -len(asked.written) or None], asked.written
        return self.reasons.of(partial(TextCase, self.model, asked.prompt, None, asked.token, drawn), lang)

    def ids(self, asked: Prompted) -> tuple[int, ...]:
        if max(asked.written, default=0) >= len(self.vocabulary):
            raise InputError(
                "This model has no such token. Press Clear.", "这个模型没有这样的词元。请点“清空”。"
            )
        ids = (*self.model.prompt_ids(asked.prompt, asked.chat), *asked.written)
        self._check_length(len(ids))
        return ids

    def _check_length(self, count: int) -> None:
        if count > self.most:
            raise InputError(
                f"The workbench follows {self.most} tokens at most. Shorten the text, or use whygrad generate.",
                f"工作台最多跟踪 {self.most} 个词元。请缩短文本，或者改用 whygrad generate。",
            )

    def _explained(self, asked: Passage, lang: Language) -> Explanation:
        def make() -> Traced:
            explanation = TextExplanation(self.model, asked.prompt, asked.target or None, (), lang, ids)
            explanation.add_probabilities()
            return Traced(explanation, {})

        return self.traces.get((ids := self.ids(asked), asked.target, lang), make).explanation

    def _read(self, ids: tuple[int, ...]) -> np.ndarray:
        """The logits after the last of them."""
        ops, where = self.model.device.ops, Sentences.packed([len(ids)])
        with self._reading:
            x, weight, bias = self.model.model.read(np.array(ids), where, where, Run(ops))
            scores = np.array(ops.linear(x[-1:], weight, bias)[0][0])
        if not np.isfinite(scores).all():
            raise InputError(
                "This model's numbers are not finite. `whygrad doctor` says why.",
                "这个模型里有不是有限值的数。`whygrad doctor` 能说明原因。",
            )
        return scores

    def _odds(self, scores: np.ndarray, knobs: Knobs) -> tuple[np.ndarray, np.ndarray]:
        """As `generate` draws."""
        allowed = scores.copy()
        allowed[list(self.vocabulary.banned)] = -math.inf
        return Sampling(knobs.temperature, knobs.top_k or None, knobs.top_p).odds(allowed)

    def _spelled(self, ids: tuple[int, ...], count: int) -> list[str]:
        """The text that each of the last tokens adds. One that is only part of a character adds a dot."""
        decode, spelled = self.vocabulary.decode, []
        for n in range(len(ids) - count, len(ids)):
            before, after = (decode(ids[max(0, n - 4) : stop]).rstrip("\ufffd") for stop in (n, n + 1))
            spelled.append(
                after[len(before) :]
                or ("·" if decode(ids[n : n + 1]) == "\ufffd" else self.vocabulary.pieces[ids[n]])
            )
        return spelled

    def _chance(self, explanation: Explanation, asked: PassageCell, working: Working) -> list[Block]:
        """What the sliders make of a probability in the last row."""
        knobs, row = asked.sampling, len(self.ids(asked)) - 1
        if not knobs or knobs == Knobs() or working.cell.name != "probabilities" or working.cell.at[0] != row:
            return []
        token, scores = working.cell.at[1], explanation.trace["logits"].value[row]
        kept, _ = self._odds(scores, knobs)
        if token not in kept or not knobs.temperature:
            out = Text(
                "It is left out of the draw, so its chance is 0.", "它没有参加抽样，所以被抽中的机会是 0。"
            )
            sure = Text(
                "At temperature 0, the likeliest is always taken.", "温度为 0 时，总是选最可能的那个。"
            )
            return [Paragraph(sure if token in kept else out)]
        top, temperature = (
            number_at(explanation, "logits", row, int(kept[scores[kept].argmax()])),
            constant("T", knobs.temperature),
        )

        def power(n: int) -> Formula:
            return exp((number_at(explanation, "logits", row, n) - top) / temperature)

        powers = np.exp((scores[kept].astype(float) - top.value) / knobs.temperature)
        whole = total(Many(powers, lambda n: power(int(kept[n])))).named("Z")
        said = Text(
            f"Its chance c in the draw, at the temperature T, among the {len(kept):,} tokens that are kept:",
            f"在温度 T 下，它在保留下来的 {len(kept):,} 个词元里被抽中的机会 c：",
        )
        return [Paragraph(said), Equations([whole, (power(token) / whole).named("c")])]
