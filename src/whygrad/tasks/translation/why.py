"""One translation as a case for `why`, and the corpus as its examples."""

import copy
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np

from whygrad.core.language import Language, Text
from whygrad.core.run import Model
from whygrad.errors import InputError
from whygrad.insight.why.case import Fault, Outcome, Push
from whygrad.tasks.sequence.why_examples import TextExamples
from whygrad.tasks.sequence.why import TokenCase, split_into_words
from whygrad.localize import paragraphs
from whygrad.localize.marks import SLOT, filled
from whygrad.localize.matching import RARE
from whygrad.localize.pipeline import GIVEN, Pick, Search
from whygrad.models.pairs import PairBatch
from whygrad.tasks.translation import storage
from whygrad.tasks.translation.dataset import Dataset, recorded_dataset
from whygrad.tasks.translation.defaults import usual_rate
from whygrad.tasks.translation.explanation import SentenceExplanation
from whygrad.tasks.translation.metrics import Judge
from whygrad.tasks.translation.translator import BEAM, Translator
from whygrad.text.folding import fold

LONGEST, WIDE_BEAM = 1000, 25  # characters; candidates
MOST_JUDGED = 1000  # validation pairs


class SentenceCase(TokenCase):
    """The sentence is the one that the model saw in translating, with stand-ins for numbers and the like."""

    embedding, stack = "source.embedding", "decoder."

    def __init__(
        self, translator: Translator, text: str, target: str | None, token: int | None = None
    ) -> None:
        self.translator, self.model, self.ops = translator, translator.model, translator.device.ops
        if max(len(text), len(target or "")) > LONGEST:
            raise InputError(
                f"`why` takes {LONGEST:,} characters at most. Give the one sentence that went wrong.",
                f"`why` 最多接受 {LONGEST:,} 个字符。请只给出错的那一句。",
            )
        if target is not None and not target.strip():
            raise InputError(
                "The target is empty. Give the right translation, or leave out --target.",
                "译文是空的。请给出正确的译文，或者去掉 --target。",
            )
        self.question, self.target, (self.answer,) = (
            text.strip(),
            target and target.strip(),
            translator.translate([text]),
        )
        with catch_warnings(action="ignore"):
            ((result,),) = translator.pipeline.results(
                [text], Search(1, BEAM, translator.usage.length_penalty, None)
            )
        pick, right = self._sentence([p for p in result.picks if p.rendering.hypothesis is not GIVEN])
        right = right and pick.with_stand_ins(right, translator.usage.target_language)
        self.shown, self.user_ops = pick.as_read, filled(pick.rendering.text, pick.stand_ins_written)
        reader, writer = translator.source_tokenizer, translator.target_tokenizer
        self.reads, self.written, self.decode = (
            reader.encode(self.shown),
            writer.encode(self.user_ops),
            writer.decode,
        )
        self.right = writer.encode(right) if right else None
        self.inputs = split_into_words(self.reads[:-1], reader.decode)
        self.decide(token)

    def _sentence(self, picks: list[Pick]) -> tuple[Pick, str | None]:
        """Of several, the first that differs from the right answer's, or else the least sure."""
        if not picks:
            raise InputError(
                "The model has no part in this answer: there is no word of its language to translate.",
                "这个回答没有用到模型：里面没有需要翻译的词。",
            )
        least_sure = min(picks, key=lambda pick: pick.rendering.hypothesis.score)
        if not self.target or len(picks) == 1:
            return least_sure, self.target
        if len(rights := paragraphs.split(self.target, lambda _: True)) != len(picks):
            raise InputError(
                f"The input has {len(picks)} sentences and the target {len(rights)}. Give one of each.",
                f"输入有 {len(picks)} 句，译文有 {len(rights)} 句。请各给一句。",
            )
        pairs = list(zip(picks, rights, strict=True))
        differing = (
            pair for pair in pairs if filled(pair[0].rendering.text, pair[0].rendering.written) != pair[1]
        )
        return next(differing, pairs[picks.index(least_sure)])

    def batch(self, reads: list[int], written: list[int]) -> PairBatch:
        return PairBatch.of([reads], [written], self.translator.target_tokenizer.start)

    def name(self, token: int) -> str:
        return self.decode([token]).strip() or self.translator.target_tokenizer.piece(token)

    def looked_at(self, site: str, place: int) -> str:
        if site.startswith(self.stack) and not site.endswith("cross_attention"):
            return self.name([self.translator.target_tokenizer.start, *self.written][place])
        return next((word.text for word in self.inputs if word.start <= place < word.stop), "</s>")

    def search(self) -> Fault | None:
        translator = self.translator

        def score(ids: list[int]) -> float:
            return float(self.log_probabilities(ids).sum()) / len(ids) ** translator.usage.length_penalty

        user_ops = score(self.written)
        if self.right and self.choice.wanted:
            scores = f"{score(self.right):.2f}", f"{user_ops:.2f}"
            en, zh = (
                "the right answer scores {} and its own {}".format(*scores),
                "正确答案得分 {}，它自己的得分 {}".format(*scores),
            )
            if score(self.right) > user_ops:
                return Fault(
                    "search",
                    Text(
                        f"The search is at fault: {en}. Try a wider --beam.",
                        f"错在搜索：{zh}。请加大 --beam 试试。",
                    ),
                )
            return Fault(
                "model", Text(f"The model is at fault, not the search: {en}.", f"错在模型，不在搜索：{zh}。")
            )
        if self.right:
            return None
        best = translator.hypotheses([self.reads], [translator.usage.cap(len(self.reads))], WIDE_BEAM)[0][0]
        if (text := self.decode(best.ids).strip()) != self.user_ops and best.score > user_ops + 0.01:
            return Fault(
                "search",
                Text(
                    f"The search missed one that the model likes better, which --beam {WIDE_BEAM} finds: “{text}”",
                    f"搜索漏掉了模型更喜欢的答案，--beam {WIDE_BEAM} 能找到：“{text}”",
                ),
            )
        return Fault(
            "model",
            Text(
                "A wider search finds nothing better, so any error is the model's.",
                "更宽的搜索也找不到更好的，所以如果有错，错在模型。",
            ),
        )

    @cached_property
    def cues(self) -> list[str]:
        lexicon, text = self.translator.pipeline.lexicon, self.translator.source_tokenizer.decode(self.reads)
        return (
            list(lexicon.words(SLOT.sub(" ", text)))
            if lexicon
            else [word.text.lower() for word in self.inputs]
        )

    def rarity(self, inputs: Sequence[Push]) -> Text | None:
        lexicon = self.translator.pipeline.lexicon
        named = [cue for push in inputs for cue in self.cues if push.name.lower() in cue]
        for cue in [*named, *self.cues] if lexicon else ():
            if (count := lexicon[cue].pairs) <= RARE:
                return Text(
                    f"It has hardly seen “{cue}”, which is in {count or 'none'} of its training pairs.",
                    f"它几乎没见过“{cue}”：只有 {count} 条训练句对含这个词。",
                )
        return None

    def examples(self, data: Any) -> "PairExamples":
        dataset, is_same = recorded_dataset(self.translator.description, data)
        return PairExamples(self, dataset.towards(self.translator.usage), is_same)

    def explanation(self, language: Language) -> SentenceExplanation:
        return SentenceExplanation(self.translator, self.shown, self.user_ops, None, (), language)

    def words(self) -> list[str]:
        return [self.shown, "--target", self.user_ops]


class PairExamples(TextExamples):
    unit, metric = Text("training pairs", "训练句对"), Text("validation BLEU", "验证集 BLEU")
    shortlisted, replayed = 1500, 150
    case: SentenceCase

    def __init__(self, case: SentenceCase, dataset: Dataset, is_same: bool) -> None:
        self.is_unchanged = is_same
        self.dataset, self.pairs, self.translator = dataset, dataset.training, case.translator
        sources, targets = ("\n".join(pair[side] for pair in self.pairs).lower() for side in (0, 1))
        sources = fold(sources) if self.translator.source_tokenizer.folds else sources
        super().__init__(case, sources.split("\n"), targets.split("\n"), case.cues)
        self.files = [path for corpus in dataset.corpora for path in corpus.paths]
        self.learning_rate = usual_rate("adam", self.translator.model.shape, True) / 10

    def losses(self, model: Model, places: np.ndarray) -> np.ndarray:
        return -np.array(self._with(model).score([self.pairs[n] for n in places]))

    def described(self, place: int) -> dict[str, Any]:
        return self.dataset.described(self.pairs[place])

    def batch(self, places: np.ndarray, corrections: int) -> PairBatch:
        reader, writer, case = self.translator.source_tokenizer, self.translator.target_tokenizer, self.case
        pairs = [self.pairs[n] for n in places]
        sources, targets = (
            [reader.encode(text) for text, _ in pairs],
            [writer.encode(text) for _, text in pairs],
        )
        return PairBatch.of(
            sources + [case.reads] * corrections, targets + [case.right or []] * corrections, writer.start
        )

    def outcome(self, model: Model, dropped: np.ndarray) -> Outcome:
        translator, judged = self._with(model), self.dataset.validation[:MOST_JUDGED]
        with catch_warnings(action="ignore"):
            answer, *others = translator.translate(
                [self.case.question, *(self.pairs[n][0] for n in self.others(dropped))]
            )
            score = Judge(translator.comparable(target for _, target in judged))(
                translator.translate([s for s, _ in judged], beam=1)
            ).bleu
        return Outcome(answer, self.is_mended(answer), list(map(self.errs, others)), score)

    def save(self, model: Model, folder: Path) -> None:
        storage.save(folder, self._with(model).trained)

    def _with(self, model: Any) -> Translator:
        translator = copy.copy(self.translator)
        translator.model = model
        return translator
