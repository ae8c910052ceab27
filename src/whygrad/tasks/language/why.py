"""One continuation as a case for `why`, and the lines of the text as its examples."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.language import Language, Text
from whygrad.core.run import Batch
from whygrad.errors import InputError
from whygrad.files import folder as store
from whygrad.insight.why.case import Fault, Outcome
from whygrad.tasks.sequence.why_examples import TextExamples, word_at
from whygrad.tasks.sequence.why import TokenCase, Word, split_into_words
from whygrad.localize import paragraphs
from whygrad.models.windows import WindowBatch
from whygrad.tasks.language import storage
from whygrad.tasks.language.defaults import usual_rate
from whygrad.tasks.language.explanation import MOST_TOKENS, TextExplanation
from whygrad.tasks.language.model import LanguageModel, Writing
from whygrad.tasks.language.texts import Dataset, Sources, recorded_dataset, texts_in

TOKENS, CHARACTERS = 8, 24  # of an answer
LONGEST_PASSAGE, MOST_JUDGED = 200, 4000  # characters; tokens


class TextCase(TokenCase):
    embedding, stack = "text.embedding", "layer."

    def __init__(
        self,
        writer: LanguageModel,
        text: str,
        target: str | None,
        token: int | None = None,
        drawn: tuple[list[int], list[int]] | None = None,
    ) -> None:
        """`drawn` are the ids of the prompt and of an answer that was sampled. Or else the likeliest is written."""
        self.writer, self.model, self.ops, vocabulary = (
            writer,
            writer.model,
            writer.device.ops,
            writer.vocabulary,
        )
        self.question, self.decode = text, vocabulary.decode
        self.reads = drawn[0] if drawn else writer.prompt_ids(text)
        self.room = min(MOST_TOKENS, writer.model.shape.context) - len(self.reads) + 1
        if self.room < 1:
            raise InputError(
                f"`why` takes a prompt of {MOST_TOKENS} tokens at most. Shorten it.",
                f"`why` 的提示词最多 {MOST_TOKENS} 个词元。请缩短一些。",
            )
        if target is not None and not target.strip():
            raise InputError(
                "The target is empty. Give the text that should come next, or leave out --target.",
                "目标是空的。请给出接下来应有的文本，或者去掉 --target。",
            )
        least = 0 if token is None else token + 1
        self.written = drawn[1] if drawn else self.continuation(writer, self.reads, self.room, least)
        if not self.written:
            raise InputError(
                "The model ends the text here, so there is no answer to account for.",
                "模型在这里结束了文本，没有可以解释的回答。",
            )
        self.answer = self._after_prompt(self.written)
        self.target = target and " " * (self.answer[:1] == " " and target[0].isalnum()) + target
        self.right = vocabulary.encode(self.target[:1000], begins=False)[: self.room] if self.target else None
        self.inputs = [
            word
            for word in split_into_words(self.reads, self.decode)
            if word.stop - word.start < len(self.reads)
        ]
        self.decide(token)
        # What follows the word in question is neither right nor wrong.
        self.written = self.written[: self.word.stop if self.word else self.place + 1]
        self.right = self.right and self.right[: self.right_word.stop if self.right_word else None]

    def continuation(self, writer: LanguageModel, reads: list[int], room: int, least: int = 0) -> list[int]:
        """The likeliest tokens, to the end of the line."""
        most, written = CHARACTERS if writer.vocabulary.kind == "character" else TOKENS, list[int]()
        for token in writer.following(reads, Writing(max_tokens=min(max(most, least), room), temperature=0)):
            if len(written) >= least and "\n" in self.decode([token]) and self.decode(written).strip():
                break
            written.append(token)
        return written

    def batch(self, reads: list[int], written: list[int]) -> WindowBatch:
        return WindowBatch.of([reads + written])

    def contrast(self, word: Word | None = None) -> tuple[Batch, Batch | None]:
        """The prompt's own loss is in both, and cancels."""
        own, other = super().contrast(word)
        return own, other or (self.batch(self.reads, []) if len(self.reads) > 1 else None)

    def name(self, token: int) -> str:
        return self.decode([token]).strip().strip("\ufffd") or self.writer.vocabulary.pieces[token]

    def looked_at(self, site: str, place: int) -> str:
        ids = self.reads + self.written
        return next(
            (w.text for w in split_into_words(ids, self.decode) if w.start <= place < w.stop),
            self.name(ids[place]),
        )

    def search(self) -> Fault | None:
        if not (self.right and self.choice.wanted):
            return None
        right, own = (float(self.log_probabilities(ids).sum()) for ids in (self.right, self.written))
        if right <= own:
            return Fault(
                "model",
                Text(
                    "The model is at fault: it finds its own word likelier.",
                    "错在模型：它认为自己的词更可能。",
                ),
            )
        return Fault(
            "search",
            Text(
                "The search is at fault: the right word is likelier as a whole, but not its first token.",
                "错在搜索：正确的词整体上更可能，只是它的第一个词元不占优。",
            ),
        )

    def examples(self, data: Any) -> "PassageExamples":
        return PassageExamples(self, *recorded_dataset(self.writer.description, data))

    def explanation(self, language: Language) -> TextExplanation:
        return TextExplanation(self.writer, self.question, self._after_prompt(self.written), (), language)

    def words(self) -> list[str]:
        return [self.question, "--target", self._after_prompt(self.written)]

    def _after_prompt(self, ids: list[int]) -> str:
        return "".join(self.writer.vocabulary.spelled(self.reads, ids))


class Passage(NamedTuple):
    file: str
    line: int
    text: str


def passages(sources: Sources, dataset: Dataset) -> Iterator[Passage]:
    """Each line that was trained on, or each sentence of a long one."""
    held_out = {line for line in dataset.validation.split("\n") if line not in dataset.training}
    texts = (
        texts_in(sources.corpus, sources.encoding, lambda _: None)
        if sources.text is None
        else [("text", sources.text)]
    )
    for name, text in texts:
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip() and line not in held_out:
                is_short = len(line) <= LONGEST_PASSAGE
                parts = (
                    [line] if is_short else paragraphs.split(line, lambda part: len(part) <= LONGEST_PASSAGE)
                )
                yield from (Passage(name, number, part) for part in parts)


class PassageExamples(TextExamples):
    unit, metric = Text("lines of training text", "训练文本"), Text("validation loss", "验证损失")
    shortlisted, replayed = 200, 24
    case: TextCase

    def __init__(self, case: TextCase, sources: Sources, dataset: Dataset, is_same: bool) -> None:
        self.passages, self.dataset, self.writer = list(passages(sources, dataset)), dataset, case.writer
        texts = [passage.text.lower() for passage in self.passages]
        super().__init__(case, texts, texts, [word.text.lower() for word in case.inputs])
        self.files, self.is_unchanged = [*map(Path, sources.corpus)], is_same
        self.learning_rate = usual_rate("adam", case.writer.model.shape, True)

    def losses(self, model: Any, places: np.ndarray) -> np.ndarray:
        writer = self._with(model)
        return np.array(
            [writer.loss(np.array(ids), len(ids)) * (len(ids) - 1) for ids in map(self._ids, places)]
        )

    def described(self, place: int) -> dict[str, Any]:
        return self.passages[place]._asdict()

    def batch(self, places: np.ndarray, corrections: int) -> WindowBatch:
        return WindowBatch.of(
            [*map(self._ids, places), *[self.case.reads + (self.case.right or [])] * corrections]
        )

    def outcome(self, model: Any, dropped: np.ndarray) -> Outcome:
        """A passage like it is continued from where it has the wrong word."""
        writer, case, vocabulary = self._with(model), self.case, self.writer.vocabulary
        context = writer.model.shape.context

        def continued(reads: list[int]) -> str:
            return "".join(vocabulary.spelled(reads, case.continuation(writer, reads, case.room)))

        texts = [self.passages[n].text for n in self.others(dropped)]
        prompts = [text[:start].rstrip(" ") for text in texts if (start := word_at(text.lower(), self.error))]
        others = [self.errs(continued(vocabulary.encode(text)[-context:])) for text in prompts if text]
        judged = vocabulary.encode_long(self.dataset.validation)[:MOST_JUDGED]
        answer = continued(case.reads)
        is_mended = answer.startswith(case.target) if case.target else self.is_mended(answer)
        return Outcome(answer, is_mended, others, writer.loss(judged, min(context, LONGEST_PASSAGE)))

    def save(self, model: Any, folder: Path) -> None:
        store.save(
            folder, storage.pack(storage.TextModel(model, self.writer.vocabulary, self.writer.description))
        )

    def _ids(self, place: int) -> Sequence[int]:
        return self.writer.vocabulary.encode(f"\n{self.passages[place].text}\n")[
            : self.writer.model.shape.context + 1
        ]

    def _with(self, model: Any) -> LanguageModel:
        writer = copy.copy(self.writer)
        writer.model = model
        return writer
