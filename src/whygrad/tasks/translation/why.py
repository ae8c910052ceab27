"""This module lets `whygrad why` attribute one translation to the source's words, the model and its training pairs.

A *case* is the sentence with the model's translation, and its *choice* is the token that is being accounted for. The
case holds the sentence as the model saw it in translating: one *segment* (a sentence, or part of a long one), with
placeholders for numbers and the like, as in "I have ⟦number1⟧ cats". The probing itself is in `sequence/why`. The
package `insight.why` calls the public methods here, and writes the report.

A *cue* is a word of the source that may have brought about an error, as 咖啡 (coffee) if the translation has "tea". The
*lexicon* is the model's list of the source words in its training data, with their counts. A *fix* (`why --fix`)
fine-tunes a copy of the model until the error is gone. The *harmful* pairs are those that taught the error.
"""

import copy
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np

from whygrad.core.arrays import Array
from whygrad.errors import InputError
from whygrad.insight.render.examples import ExampleRow
from whygrad.insight.why.case import Attribution, Fault, Outcome
from whygrad.localize import paragraphs
from whygrad.localize.masks import fill_masks
from whygrad.localize.pipeline import SegmentCandidate
from whygrad.localize.protect import SLOT
from whygrad.localize.quality_estimation import MAX_PAIRS_OF_RARE_WORD
from whygrad.messages import Language, Message, Option, in_context
from whygrad.models.pairs import PairBatch
from whygrad.pretrained.families import traits_of
from whygrad.tasks.sequence.why.case import TokenCase
from whygrad.tasks.sequence.why.examples import TextExamples
from whygrad.tasks.sequence.why.transformer import SublayerInfo
from whygrad.tasks.sequence.why.words import split_into_words, word_containing
from whygrad.tasks.translation import storage
from whygrad.tasks.translation.dataset import PairDataset, read_recorded_pairs
from whygrad.tasks.translation.defaults import default_rate
from whygrad.tasks.translation.explanation import SentenceExplanation
from whygrad.tasks.translation.metrics import TranslationScorer
from whygrad.tasks.translation.translator import BEAM, Translator
from whygrad.text.folding import fold

MAX_CHARACTERS = 1000  # of the text, and of its right translation
WIDE_BEAM = 25  # the beam width with which to look for a search error
MIN_SCORE_GAIN = 0.01  # The wide beam's translation must beat the score of the given one by more than this.
MAX_VALIDATION_PAIRS = 1000  # the most pairs that a fix is scored on
FIX_RATE_DIVISOR = 10  # A fix's learning rate is that of fine-tuning, divided by this.


class SentenceCase(TokenCase):
    """A sentence, and the model's translation of it."""

    def __init__(
        self, translator: Translator, text: str, target: str | None, token: int | None = None
    ) -> None:
        """`target` is the right translation, and `token` the position in the model's translation to ask about."""
        _check_request(text, target)
        self.translator = translator
        self.model = translator.model
        self.ops = translator.device.ops
        self.decode = translator.target_tokenizer.decode
        self.question = text.strip()
        self.target = target.strip() if target else None
        (self.answer,) = translator.translate([text])

        segment, segment_target = self._choose_segment(_translate_segments(translator, text))
        # The model's input and output have placeholders in them, so the right translation is given the same ones.
        self.model_input = segment.model_input
        self.model_output = segment.model_output
        if segment_target:
            segment_target = segment.protect_reference(segment_target, translator.config.target_language)

        self.input_ids = translator.source_tokenizer.encode(self.model_input)
        self.answer_ids = translator.target_tokenizer.encode(self.model_output)
        self.target_ids = translator.target_tokenizer.encode(segment_target) if segment_target else None
        without_end_token = self.input_ids[:-1]
        self.inputs = split_into_words(without_end_token, translator.source_tokenizer.decode)
        self.choose_token(token)  # The base class sets `self.choice`.

    def _choose_segment(self, segments: list[SegmentCandidate]) -> tuple[SegmentCandidate, str | None]:
        """Return the first segment whose translation is wrong, or else the least sure, with its right translation."""
        if not segments:
            raise InputError(
                Message(
                    "The model has no part in this answer: there is no word of its language to translate."
                )
            )
        least_sure = min(segments, key=lambda segment: segment.hypothesis.score)
        if not self.target or len(segments) == 1:
            return least_sure, self.target

        targets = paragraphs.split(self.target, fits=lambda _: True)  # into sentences, however long each is
        if len(targets) != len(segments):
            raise InputError(
                Message(
                    "The input has {sources} sentences and the target {targets}. Give one of each.",
                    sources=len(segments),
                    targets=len(targets),
                )
            )
        for segment, target in zip(segments, targets, strict=True):
            # `segment.text` has a mask for each number or the like, and `segment.written` the text for each mask.
            translation = fill_masks(segment.text, segment.written)
            if translation != target:
                return segment, target
        return least_sure, targets[segments.index(least_sure)]

    def make_batch(self, input_ids: list[int], answer_ids: list[int]) -> PairBatch:
        return PairBatch.of([input_ids], [answer_ids], self.translator.target_tokenizer.start)

    def ids_read_in(self, batch: PairBatch) -> Array:
        return batch.source_ids

    def name_token(self, token: int) -> str:
        return self.decode([token]).strip() or self.translator.target_tokenizer.piece(token)

    def list_sublayers(self) -> list[SublayerInfo]:
        """List the encoder's sub-layers and the decoder's, each with its *site*, which is its name in the model.

        `name_key` gives the text at a position that the sub-layer attends to. That is a token of the answer for the
        decoder's self-attention, and a word of the source for the others. `parameters.parts` has each site's title.
        """
        model = self.translator.model
        sublayers = []
        for number, encoder_layer in enumerate(model.encoder, 1):
            for site in (encoder_layer.attention.name, encoder_layer.feed_forward.name):
                title = Message(
                    "encoder layer {number}'s {sublayer}",
                    number=number,
                    sublayer=model.parameters.parts[site],
                )
                sublayers.append(
                    SublayerInfo(site, title, writes_answer=False, name_key=self._name_source_word)
                )
        for number, layer in enumerate(model.decoder, 1):
            for site in (layer.attention.name, layer.cross_attention.name, layer.feed_forward.name):
                title = Message(
                    "decoder layer {number}'s {sublayer}",
                    number=number,
                    sublayer=model.parameters.parts[site],
                )
                name_key = self._name_answer_token if site == layer.attention.name else self._name_source_word
                sublayers.append(SublayerInfo(site, title, writes_answer=True, name_key=name_key))
        return sublayers

    def _name_source_word(self, position: int) -> str:
        word = word_containing(self.inputs, position)
        return word.text if word else "</s>"

    def _name_answer_token(self, position: int) -> str:
        decoder_input = [self.translator.target_tokenizer.start, *self.answer_ids]
        return self.name_token(decoder_input[position])

    def locate_fault(self) -> Fault | None:
        """Tell a model error from a search error: by the right translation's score if given, or by a wider beam."""
        if not self.target_ids:
            return self._try_wider_beam()
        if not self.choice.wanted:  # The chosen token is not where the two translations first differ.
            return None
        right_score = self._score(self.target_ids)
        own_score = self._score(self.answer_ids)
        if right_score > own_score:
            evidence = Message(
                "The search is at fault: the right answer scores {right:.2f} and its own {own:.2f}. "
                "Try a wider {--beam}.",
                right=right_score,
                own=own_score,
            )
            return Fault("search", evidence)
        evidence = Message(
            "The model is at fault, not the search: the right answer scores {right:.2f} and its own {own:.2f}.",
            right=right_score,
            own=own_score,
        )
        return Fault("model", evidence)

    def _try_wider_beam(self) -> Fault:
        """Look for a translation that the model scores higher than the one that it gave."""
        max_tokens = self.translator.config.cap(len(self.input_ids))
        (hypotheses,) = self.translator.decoder.search_batch([self.input_ids], [max_tokens], WIDE_BEAM)
        best = hypotheses[0]
        text = self.decode(best.ids).strip()
        if text != self.model_output and best.score > self._score(self.answer_ids) + MIN_SCORE_GAIN:
            evidence = Message(
                "The search missed one that the model likes better, which {option} finds: “{text}”",
                option=Option("--beam", WIDE_BEAM),
                text=text,
            )
            return Fault("search", evidence)
        evidence = Message("A wider search finds nothing better, so any error is the model's.")
        return Fault("model", evidence)

    def _score(self, ids: list[int]) -> float:
        """Score a translation as the beam search does: its log-probability, normalised by its length."""
        return float(self.log_probabilities(ids).sum()) / len(ids) ** self.translator.config.length_penalty

    @cached_property
    def cues(self) -> list[str]:
        """The source's words, as the model's lexicon cuts them if it has one."""
        lexicon = self.translator.pipeline.lexicon
        if not lexicon:
            return [word.text.lower() for word in self.inputs]
        text = self.translator.source_tokenizer.decode(self.input_ids)
        return list(lexicon.words(SLOT.sub(" ", text)))  # `SLOT` matches a placeholder, such as ⟦number1⟧.

    def note_rare_input(self, inputs: Sequence[Attribution]) -> Message | None:
        """Return a remark on a word of the source that occurs in few training pairs, if there is one.

        `inputs` are the words that matter most to the translation, and the cues that contain them are tried first.
        """
        lexicon = self.translator.pipeline.lexicon
        if not lexicon:
            return None
        influential = []
        for attribution in inputs:
            influential += [cue for cue in self.cues if attribution.name.lower() in cue]
        for cue in [*influential, *self.cues]:
            pair_count = lexicon[cue].pairs  # 0 for a word that the lexicon lacks
            if pair_count <= MAX_PAIRS_OF_RARE_WORD:
                return _describe_rare_word(cue, pair_count)
        return None

    def load_examples(self, data: Any) -> "PairExamples":
        dataset, is_unchanged = read_recorded_pairs(self.translator.description, data)
        return PairExamples(self, dataset.match_direction(self.translator.config), is_unchanged)

    def explain(self, language: Language) -> SentenceExplanation:
        """Return what `whygrad explain` shows of the segment and the model's translation of it."""
        return SentenceExplanation(
            self.translator,
            self.model_input,
            target=self.model_output,
            max_length=None,
            cells=(),
            language=language,
        )

    def explain_arguments(self) -> list[str]:
        """Return the arguments with which `whygrad explain` shows the same."""
        return [self.model_input, "--target", self.model_output]


def _check_request(text: str, target: str | None) -> None:
    if max(len(text), len(target or "")) > MAX_CHARACTERS:
        raise InputError(
            Message(
                "`why` takes {limit:,} characters at most. Give the one sentence that went wrong.",
                limit=MAX_CHARACTERS,
            )
        )
    if target is not None and not target.strip():
        raise InputError(Message("The target is empty. Give the right translation, or leave out {--target}."))


def _translate_segments(translator: Translator, text: str) -> list[SegmentCandidate]:
    """Translate a text as `translate` does, and return those of its segments that the model translated."""
    with catch_warnings(action="ignore"):  # The caller has translated it once already.
        return translator.best_candidate(text, BEAM).decoded


def _describe_rare_word(word: str, pair_count: int) -> Message:
    if not pair_count:
        return Message("It has hardly seen “{word}”, which is in none of its training pairs.", word=word)
    return Message(
        "It has hardly seen “{word}”, which is in {count} of its training pairs.", word=word, count=pair_count
    )


class PairExamples(TextExamples):
    """The pairs that a translator was trained on."""

    case: SentenceCase
    unit = in_context("training examples", "training pairs")
    metric = in_context("metric", "validation BLEU")
    shortlist_size = 1500  # the most pairs whose influence is measured
    replay_size = 150  # the random pairs in each batch of a fix, against forgetting

    def __init__(self, case: SentenceCase, dataset: PairDataset, is_unchanged: bool) -> None:
        self._dataset = dataset
        self._pairs = dataset.training
        self._translator = case.translator
        # Each side is put into lower case as one text, which is much quicker than line by line. The same goes for
        # folding, which turns traditional Chinese into simplified.
        sources = "\n".join(source for source, _ in self._pairs).lower()
        targets = "\n".join(target for _, target in self._pairs).lower()
        if self._translator.source_tokenizer.folds:
            sources = fold(sources)
        super().__init__(case, sources.split("\n"), targets.split("\n"), case.cues)
        self.is_unchanged = is_unchanged  # whether these are exactly the pairs that it was trained on
        self.files = [path for corpus in dataset.corpora for path in corpus.paths]
        # A family of published models may need its own learning rate.
        traits = traits_of(self._translator.source_tokenizer)
        fine_tuning_rate = default_rate("adam", self._translator.model.shape, fine_tuning=True, traits=traits)
        self.learning_rate = fine_tuning_rate / FIX_RATE_DIVISOR

    def losses(self, model: Any, indices: np.ndarray) -> np.ndarray:
        """Return each of these pairs' loss under `model`, summed over its tokens."""
        log_probabilities = self._with_weights_of(model).score([self._pairs[index] for index in indices])
        return -np.array(log_probabilities)

    def describe(self, index: int) -> ExampleRow:
        return self._dataset.describe_pair(self._pairs[index])

    def make_batch(self, indices: np.ndarray, corrections: int) -> PairBatch:
        """Encode these pairs, and add `corrections` copies of the case with its right translation."""
        translator = self._translator
        pairs = [self._pairs[index] for index in indices]
        sources = [translator.source_tokenizer.encode(source) for source, _ in pairs]
        targets = [translator.target_tokenizer.encode(target) for _, target in pairs]
        sources += [self.case.input_ids] * corrections
        targets += [self.case.target_ids or []] * corrections
        return PairBatch.of(sources, targets, translator.target_tokenizer.start)

    def evaluate(self, model: Any, harmful: np.ndarray) -> Outcome:
        """Translate the case and some similar sources again, and take the BLEU of some validation pairs."""
        translator = self._with_weights_of(model)
        similar_pairs = [self._pairs[index] for index in self.pick_similar_cases(harmful)]
        similar_sources = [source for source, _ in similar_pairs]
        validation = self._dataset.validation[:MAX_VALIDATION_PAIRS]
        with catch_warnings(action="ignore"):
            answer, *similar_answers = translator.translate([self.case.question, *similar_sources])
            scorer = TranslationScorer(translator.in_target_script(target for _, target in validation))
            translations = translator.translate([source for source, _ in validation], beam=1)
            bleu = scorer(translations).bleu
        still_wrong = [self.has_error(text) for text in similar_answers]
        return Outcome(answer, self.is_fixed(answer), still_wrong, score=bleu)

    def save(self, model: Any, folder: Path) -> None:
        storage.save(folder, self._with_weights_of(model).trained)

    def _with_weights_of(self, model: Any) -> Translator:
        """Return a copy of the translator that runs `model`, which is its network or a fine-tuned copy of that."""
        translator = copy.copy(self._translator)
        translator.model = model
        return translator
