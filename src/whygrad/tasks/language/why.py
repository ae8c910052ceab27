"""This module lets `whygrad why` account for a language model's continuation of a prompt, which is called a *case*.

`why` attributes one token of the answer to the prompt's words (by ablation), to a GPT's heads and layers, and to
training examples (by influence). `--fix` then fine-tunes a copy of the model until the error is gone. An example is a
*passage*: one line of the training text, or one sentence of a long line. Say that the prompt "The capital of France is"
gets the answer " Rome". Then `why` may find that "France" mattered most, and list the passages that put "Rome" with it.

The base classes, which translators share, do the probing, and the package `insight.why` calls the public methods here
to write its report. This module supplies what is particular to plain text.
"""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.arrays import Array
from whygrad.errors import InputError
from whygrad.insight.render.examples import ExampleRow
from whygrad.insight.why.case import Contrast, Fault, Outcome
from whygrad.localize import paragraphs
from whygrad.messages import Language, Message, in_context
from whygrad.models.windows import WindowBatch
from whygrad.tasks.language import storage
from whygrad.tasks.language.defaults import default_rate
from whygrad.tasks.language.explanation import (
    EMPTY_TARGET,
    MAX_EXPLAINED_TOKENS,
    TextExplanation,
    max_explained_tokens,
)
from whygrad.tasks.language.model import GenerationSettings, LanguageModel
from whygrad.tasks.language.texts import (
    NamedText,
    TextDataset,
    TextSources,
    read_recorded_dataset,
    read_texts,
)
from whygrad.tasks.sequence.records import say_nothing
from whygrad.tasks.sequence.why.case import TokenCase
from whygrad.tasks.sequence.why.examples import TextExamples
from whygrad.tasks.sequence.why.transformer import SublayerInfo
from whygrad.tasks.sequence.why.words import (
    INCOMPLETE_CHARACTER,
    Word,
    find_word,
    split_into_words,
    word_containing,
)

# The model's answer is cut at this number of subwords, or of characters, unless a later token is asked about.
ANSWER_SUBWORDS = 8
ANSWER_CHARACTERS = 24
MAX_TARGET_CHARACTERS = 1000
MAX_PASSAGE_CHARACTERS = 200
# A fix is scored on this number of tokens at the start of the validation text, which are read a window at a time.
MAX_VALIDATION_TOKENS = 4000
MAX_VALIDATION_WINDOW = 200


class TextCase(TokenCase):
    """A prompt, and the model's continuation of it."""

    def __init__(
        self,
        language_model: LanguageModel,
        prompt: str,
        target: str | None,
        token: int | None = None,
        sampled: tuple[list[int], list[int]] | None = None,
    ) -> None:
        """`token` is the position in the answer to ask about.

        `sampled` holds the ids of the prompt and of an answer that was drawn at random. Without it, the answer is the
        likeliest one.
        """
        self.language_model = language_model
        self.model = language_model.model
        self.ops = language_model.device.ops
        self.decode = language_model.vocabulary.decode
        self.question = prompt
        if sampled:
            self.input_ids, self.answer_ids = sampled
        else:
            self.input_ids = language_model.prompt_ids(prompt)
        # The answer's last token is predicted and never read, so it takes no place in the context.
        self.max_answer_tokens = max_explained_tokens(language_model) - len(self.input_ids) + 1
        self._check_request(target)

        if not sampled:
            min_tokens = 0 if token is None else token + 1
            self.answer_ids = continue_line(
                language_model, self.input_ids, self.max_answer_tokens, min_tokens
            )
        if not self.answer_ids:
            raise InputError(Message("The model ends the text here, so there is no answer to account for."))
        self.answer = self._spell_answer()
        self._set_target(target)
        # The inputs are the words that can be ablated. A word that is the whole prompt cannot be.
        words = split_into_words(self.input_ids, self.decode)
        self.inputs = [word for word in words if word.stop - word.start < len(self.input_ids)]
        # `choose_token` sets the `position` of the token to account for, and its `choice`: that token, its rivals and
        # any `wanted` token of the right answer. It also sets `word` and `target_word`: the words at that position in
        # the model's answer and in the right answer.
        self.choose_token(token)
        self._drop_tokens_after_word()

    def _check_request(self, target: str | None) -> None:
        if self.max_answer_tokens < 1:
            raise InputError(
                Message(
                    "`why` takes a prompt of {limit} tokens at most. Shorten it.", limit=MAX_EXPLAINED_TOKENS
                )
            )
        if target is not None and not target.strip():
            raise InputError(EMPTY_TARGET)

    def _set_target(self, target: str | None) -> None:
        """Encode the right answer. A user seldom types a leading space, so add one if the model's answer has one."""
        self.target = target
        self.target_ids = None
        if target:
            if self.answer.startswith(" ") and target[0].isalnum():
                target = f" {target}"
                self.target = target
            ids = self.language_model.vocabulary.encode(target[:MAX_TARGET_CHARACTERS], begins=False)
            self.target_ids = ids[: self.max_answer_tokens]

    def _drop_tokens_after_word(self) -> None:
        """Cut both answers after the word in question, since what follows it is neither right nor wrong."""
        self.answer_ids = self.answer_ids[: self.word.stop if self.word else self.position + 1]
        if self.target_ids and self.target_word:
            self.target_ids = self.target_ids[: self.target_word.stop]

    def make_batch(self, input_ids: list[int], answer_ids: list[int]) -> WindowBatch:
        return WindowBatch.of([input_ids + answer_ids])

    def ids_read_in(self, batch: WindowBatch) -> Array:
        return batch.input_ids

    def name_token(self, token: int) -> str:
        """Return a token as a report shows it: its text, or its visible form if it is blank or part of a character."""
        text = self.decode([token]).strip().strip(INCOMPLETE_CHARACTER)
        return text or self.language_model.vocabulary.pieces[token]

    def list_sublayers(self) -> list[SublayerInfo]:
        """List a GPT's attention and feed-forward sub-layers. With no encoder, each of them `writes_answer`.

        A `site` is a sub-layer's name in the code. `name_key` gives the word at a position that attention looks at.
        """
        sublayers = []
        for number, layer in enumerate(self.language_model.network.transformer_layers, start=1):
            for site in (layer.attention.name, layer.feed_forward.name):
                title = Message(
                    "layer {number}'s {sublayer}", number=number, sublayer=self.model.parameters.parts[site]
                )
                sublayers.append(SublayerInfo(site, title, writes_answer=True, name_key=self._name_word_at))
        return sublayers

    def contrast_batches(self, word: Word | None = None) -> Contrast:
        """Return the two batches whose difference in loss measures how much the model likes its answer.

        The first batch has the model's answer. The second has the right answer, or else the model's own up to the word
        in question. If that is the answer's first word, the base class gives no second batch. But here each loss
        includes the loss on the prompt, which should cancel, so the second batch is then the prompt alone.
        """
        with_answer, for_comparison = super().contrast_batches(word)
        # A prompt of one token has no loss of its own.
        if for_comparison is None and len(self.input_ids) > 1:
            for_comparison = self.make_batch(self.input_ids, answer_ids=[])
        return with_answer, for_comparison

    def locate_fault(self) -> Fault | None:
        """Say whether the wrong word is the model's fault or the search's, if the user gave the right one.

        This compares the probabilities of the two whole words. Greedy decoding looked only at their first tokens.
        """
        if not (self.target_ids and self.choice.wanted):
            return None
        if self.log_probabilities(self.target_ids).sum() <= self.log_probabilities(self.answer_ids).sum():
            evidence = Message("The model is at fault: it finds its own word likelier.")
            return Fault("model", evidence)
        evidence = Message(
            "The search is at fault: the right word is likelier as a whole, but not its first token."
        )
        return Fault("search", evidence)

    def load_examples(self, data: Any) -> "PassageExamples":
        sources, dataset, is_unchanged = read_recorded_dataset(self.language_model.description, data)
        return PassageExamples(self, sources, dataset, is_unchanged)

    def explain(self, language: Language) -> TextExplanation:
        return TextExplanation(
            self.language_model, self.question, target=self._spell_answer(), cells=(), language=language
        )

    def explain_arguments(self) -> list[str]:
        return [self.question, "--target", self._spell_answer()]

    def _spell_answer(self) -> str:
        return "".join(self.language_model.vocabulary.decode_stream(self.input_ids, self.answer_ids))

    def _name_word_at(self, position: int) -> str:
        ids = self.input_ids + self.answer_ids
        word = word_containing(split_into_words(ids, self.decode), position)
        return word.text if word else self.name_token(ids[position])


def continue_line(
    model: LanguageModel, prompt_ids: list[int], token_limit: int, min_tokens: int = 0
) -> list[int]:
    """Decode a short answer greedily, of at most `token_limit` tokens.

    It ends early at a line break, once it has `min_tokens` tokens and is not blank.
    """
    vocabulary = model.vocabulary
    usual_length = ANSWER_CHARACTERS if vocabulary.kind == "character" else ANSWER_SUBWORDS
    wanted_length = max(usual_length, min_tokens)
    max_tokens = min(wanted_length, token_limit)
    ids: list[int] = []
    for token in model.following(prompt_ids, GenerationSettings(max_tokens=max_tokens, temperature=0)):
        ends_line = "\n" in vocabulary.decode([token])
        if ends_line and len(ids) >= min_tokens and vocabulary.decode(ids).strip():
            break
        ids.append(token)
    return ids


class Passage(NamedTuple):
    """One training example, and where it stands."""

    file: str
    line: int
    text: str


def read_passages(sources: TextSources, dataset: TextDataset) -> Iterator[Passage]:
    """Yield each line that was trained on, or each sentence of a long one."""
    # A line of the validation text that also stands in the training text was trained on.
    held_out = {line for line in dataset.validation.split("\n") if line not in dataset.training}
    if sources.text is None:
        texts = read_texts(sources.corpus, sources.encoding, say_nothing)
    else:
        texts = [NamedText(name="text", text=sources.text)]
    for file, text in texts:
        for number, line in enumerate(text.split("\n"), start=1):
            if not line.strip() or line in held_out:
                continue
            parts = [line] if _is_short(line) else paragraphs.split(line, _is_short)
            for part in parts:
                yield Passage(file, number, part)


def _is_short(text: str) -> bool:
    return len(text) <= MAX_PASSAGE_CHARACTERS


class PassageExamples(TextExamples):
    """The passages of a language model's training text."""

    case: TextCase
    unit = Message("lines of training text")
    metric = in_context("metric", "validation loss")
    shortlist_size = 200  # Influence is measured only for this number of passages, chosen by their words.
    replay_size = 24  # the number of random passages in each batch of a fix, against forgetting

    def __init__(
        self, case: TextCase, sources: TextSources, dataset: TextDataset, is_unchanged: bool
    ) -> None:
        self.passages = list(read_passages(sources, dataset))
        texts = [passage.text.lower() for passage in self.passages]
        # The base class expects a translator's pairs, so each passage is both a source and a target. The cues are the
        # words of the prompt, among which it looks for one that goes with the wrong word in the training text.
        super().__init__(case, sources=texts, targets=texts, cues=[word.text for word in case.inputs])
        self.is_unchanged = is_unchanged  # whether this is exactly the text that the model was trained on
        self.files = [Path(path) for path in sources.corpus]
        self._validation_text = dataset.validation
        self._language_model = case.language_model
        self._vocabulary = case.language_model.vocabulary
        shape = case.language_model.model.shape
        self._context = shape.context
        self.learning_rate = default_rate("adam", shape, fine_tuning=True)

    def losses(self, model: Any, indices: np.ndarray) -> np.ndarray:
        """Return each passage's loss, summed over its tokens."""
        language_model = self._with_weights_of(model)
        losses = []
        for index in indices:
            ids = self._encode_passage(index)
            mean_loss = language_model.loss(np.array(ids), window=len(ids))
            predicted_count = len(ids) - 1  # all but the first token
            losses.append(mean_loss * predicted_count)
        return np.array(losses)

    def describe(self, index: int) -> ExampleRow:
        return self.passages[index]._asdict()

    def make_batch(self, indices: np.ndarray, corrections: int) -> WindowBatch:
        """Return a batch of these passages, and `corrections` copies of the prompt with its right answer."""
        passages = [self._encode_passage(index) for index in indices]
        correction = self.case.input_ids + (self.case.target_ids or [])
        return WindowBatch.of(passages + [correction] * corrections)

    def evaluate(self, model: Any, harmful: np.ndarray) -> Outcome:
        """Measure a model, before or after the fix: on the prompt, on similar passages, and on the validation text.

        `harmful` indexes the passages that teach the error. A similar passage is continued from just before the wrong
        word, to see whether the model still writes that.
        """
        language_model = self._with_weights_of(model)
        repeats_error = []
        for index in self.pick_similar_cases(harmful):
            if prompt := self._text_before_error(self.passages[index].text):
                prompt_ids = self._vocabulary.encode(prompt)[-self._context :]
                repeats_error.append(self.has_error(self._continue(language_model, prompt_ids)))

        answer = self._continue(language_model, self.case.input_ids)
        is_fixed = answer.startswith(self.case.target) if self.case.target else self.is_fixed(answer)
        validation_ids = self._vocabulary.encode_long(self._validation_text)[:MAX_VALIDATION_TOKENS]
        loss = language_model.loss(validation_ids, min(self._context, MAX_VALIDATION_WINDOW))
        return Outcome(answer, is_fixed, repeats_error, loss)

    def save(self, model: Any, folder: Path) -> None:
        description = self._language_model.description
        storage.save(folder, storage.TextModel(model, self._vocabulary, description))

    def _text_before_error(self, text: str) -> str:
        """Return the text up to the model's wrong word, or "" if the text lacks that word or starts with it."""
        start = find_word(text.lower(), self.pattern.error)  # The base class has found the wrong word.
        return text[:start].rstrip(" ") if start else ""

    def _continue(self, language_model: LanguageModel, prompt_ids: list[int]) -> str:
        ids = continue_line(language_model, prompt_ids, self.case.max_answer_tokens)
        return "".join(self._vocabulary.decode_stream(prompt_ids, ids))

    def _encode_passage(self, index: int) -> list[int]:
        """Encode a passage as a line of its own, cut to the context and the one token that is predicted after it."""
        return self._vocabulary.encode(f"\n{self.passages[index].text}\n")[: self._context + 1]

    def _with_weights_of(self, model: Any) -> LanguageModel:
        language_model = copy.copy(self._language_model)
        language_model.model = model
        return language_model
