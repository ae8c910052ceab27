"""This module measures a trained translator on its corpus, so that `whygrad doctor` can tell why its run failed.

Each score is the chrF of greedy translations of a small random sample, and is taken only when it is first wanted. The
*baseline* is a nearest-neighbour translator, which copies the target of the most similar training pair. A model's
*lexicon* is the list of source words that it saved from its training data. `causes.py` judges the numbers.
"""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple
from warnings import catch_warnings

import numpy as np

from whygrad.messages import Message
from whygrad.pretrained.families import traits_of
from whygrad.tasks.sequence.doctor.measurements import RunMeasurements
from whygrad.tasks.translation.dataset import PairDataset, Pairs, PairSources
from whygrad.tasks.translation.defaults import default_rate
from whygrad.tasks.translation.doctor.alignment import AlignedSpan, find_spans
from whygrad.tasks.translation.doctor.similarity import translate_by_nearest_neighbour
from whygrad.tasks.translation.evaluate import evaluate, loss_per_token
from whygrad.tasks.translation.metrics import TranslationScorer
from whygrad.tasks.translation.models import open_origin
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.storage import TranslationModel
from whygrad.tasks.translation.translator import Translator
from whygrad.text.tokenizers import UNSPACED

SAMPLE_PAIRS = 200
MAX_BASELINE_PAIRS = 50_000  # the most training pairs among which the baseline looks for the nearest
# This stands for the baseline's score if every training pair is a validation pair too, so that there is none to copy.
DEFAULT_BASELINE_CHRF = 50.0
GOOD_ENOUGH_CHRF = 90  # A model with at least this score passes, whatever the baseline scores.
MAX_PROBE_WORDS = 150
# This is the number of the vocabulary's first (commonest) tokens that probe words are taken from.
COMMON_TOKENS = 3000


class WordProbe(NamedTuple):
    """Common words that a fine-tuned model's new pairs lack, with their translations."""

    words: list[str]
    tuned_translations: list[str]
    original_translations: list[str] | None  # by the model from before fine-tuning, if that is available


class TranslatorMeasurements(RunMeasurements):
    """What is known of one run of a translator."""

    settings: TranslationSettings

    def __init__(self, translator: Translator, sources: PairSources, dataset: PairDataset) -> None:
        super().__init__(translator.description, translator.device)
        self.translator = translator
        self.sources = sources  # where the corpus is, and how to read it
        self.dataset = dataset
        # The base class has read `_training`, the record of the run, from the model's description (model.json).
        self.settings = TranslationSettings(**self._training["settings"])
        self.training_sample = _sample(dataset.training, SAMPLE_PAIRS)
        self.validation_sample = _sample(dataset.validation, SAMPLE_PAIRS)

    @property
    def usual_lr(self) -> float:
        """The learning rate that `whygrad train` would choose for this model and optimiser."""
        is_fine_tuned = bool(self.settings.init_from)
        traits = traits_of(self.translator.source_tokenizer)  # of its family, if it is a published model
        return default_rate(self.optimizer, self.translator.model.shape, is_fine_tuned, traits)

    @cached_property
    def training_chrf(self) -> float:
        return _measure_chrf(self.translator, self.training_sample)

    @cached_property
    def validation_chrf(self) -> float:
        return _measure_chrf(self.translator, self.validation_sample)

    @cached_property
    def baseline_chrf(self) -> float:
        """The nearest-neighbour translator's score on the validation sample."""
        held_out = set(self.validation_sample)
        known = [pair for pair in _sample(self.dataset.training, MAX_BASELINE_PAIRS) if pair not in held_out]
        sources, targets = zip(*self.validation_sample, strict=True)
        if not known:
            return DEFAULT_BASELINE_CHRF
        return TranslationScorer(targets)(translate_by_nearest_neighbour(sources, known)).chrf

    @property
    def misses_baseline(self) -> bool:
        return self.diverged or self.validation_chrf < min(self.baseline_chrf, GOOD_ENOUGH_CHRF)

    @cached_property
    def origin(self) -> TranslationModel | None:
        """The model that this one was fine-tuned from, if that is still available."""
        return open_origin(self.translator.trained, self.device.user_ops)

    @cached_property
    def word_probe(self) -> WordProbe:
        """A test for catastrophic forgetting. A fine-tuned model's old data is gone, so its vocabulary is used."""
        words = list(islice(self._untaught_words(), MAX_PROBE_WORDS))
        with catch_warnings(action="ignore"):
            original_translations = None
            if self.origin:
                original_translations = Translator(*self.origin, device=self.device).translate(words, beam=1)
            return WordProbe(words, self.translator.translate(words, beam=1), original_translations)

    def _untaught_words(self) -> Iterator[str]:
        """Yield the tokens that look like whole words of the source language, and are not in the training sample."""
        tokenizer = self.translator.source_tokenizer
        lexicon = self.translator.pipeline.lexicon
        taught = "\n".join(source for source, _ in self.training_sample).casefold()
        pieces = [tokenizer.decode([token]).strip() for token in range(min(len(tokenizer), COMMON_TOKENS))]
        for word in dict.fromkeys(pieces):
            if not _looks_like_word(word) or word.casefold() in taught:
                continue
            # A shared vocabulary has the other language's words too, and the lexicon tells them apart.
            if not lexicon or word.casefold() in lexicon:
                yield word

    @cached_property
    def raw_pairs(self) -> Pairs:
        """The main corpus (not those of --also) line by line, with nothing skipped."""
        return self.sources.pairs or self.sources.read(self.sources.corpus, clean=False).pairs

    @cached_property
    def aligned_spans(self) -> list[AlignedSpan]:
        """The runs of lines in the main corpus, each with how far its translations have slipped."""
        return find_spans(self.raw_pairs)

    def describe_scores(self) -> Message:
        if not self.dataset.has_holdout:
            return Message(
                "chrF {training:.0f} on its training pairs, with no others to validate it on",
                training=self.training_chrf,
            )
        return Message(
            "chrF {training:.0f} on training pairs and {validation:.0f} on validation pairs",
            training=self.training_chrf,
            validation=self.validation_chrf,
        )


def _measure_chrf(translator: Translator, pairs: Pairs) -> float:
    """Return the chrF of greedy translations, or 0 for a model that has diverged and so cannot translate."""
    if not math.isfinite(loss_per_token(translator, pairs)):
        return 0.0
    with catch_warnings(action="ignore"):
        return evaluate(translator, pairs, beam=1).chrf


def _sample(pairs: Pairs, count: int) -> Pairs:
    return [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))[:count]]


def _looks_like_word(piece: str) -> bool:
    """Tell whether a token is long enough to be a word: two characters in a script such as Chinese, or else four."""
    min_length = 2 if re.match(f"[{UNSPACED}]", piece) else 4
    return piece.isalpha() and len(piece) >= min_length
