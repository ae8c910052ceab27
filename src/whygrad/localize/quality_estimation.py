"""This module does quality estimation: it predicts a translation's chrF, from 0 to 1, with no reference.

chrF is a translation's character n-gram overlap with a reference. We call the prediction a confidence. It is a logistic
regression on a few features. Some come from the model's own probabilities, and some from matching the source's words
with their usual translations, which the model's lexicon gives. `tools/fit_confidence.py` fits the weights to a model.
Training a model leaves the weights alone, and only fits a scale and an offset, with `fit_calibration`.

A segment is a source sentence, and a candidate is a translation of it. In the `text` of each, one character stands for
each protected item, such as a number or a URL, which is carried over untranslated.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

import numpy as np
import regex

from whygrad.localize.datatypes import SegmentCandidate
from whygrad.localize.lexicon import Lexicon, occurs_loosely
from whygrad.localize.protocols import TextConfig
from whygrad.text.tokenizers import UNSPACED

MAX_PAIRS_OF_RARE_WORD = 5  # A word is rare if at most this number of training pairs hold it.
MIN_SURE_PROBABILITY = 0.6  # A word has sure translations if their probabilities add up to at least this.
# A word that is at least a fifteenth as common as the commonest is taken for a function word, which a translation
# may rightly leave out.
FUNCTION_WORD_RATIO = 15
# A shorter text is given this length, since the weights were fitted on few texts that short.
MIN_LENGTH_CHARACTERS = 6
MAX_WORD_LENGTH = 12  # letters; the feature `word_length` is clipped to this
USUAL_WORD_LENGTH = 4.0  # letters; the value of `word_length` for a script with no spaces
NEWTON_STEPS = 20
MAX_NEWTON_STEP = 0.5  # for any one weight
MIN_CALIBRATION_SCALE = 0.1  # A scale of 0 or less would lose the confidences' order.

# The `regex` package compiles these wide ranges milliseconds sooner than `re`, which matters at start-up.
_UNSPACED_CHARACTER = regex.compile(f"[{UNSPACED}]")
_TARGET_WORD = re.compile(rf"[{UNSPACED}]|[^\W\d{UNSPACED}]+(?:'\w+)?")  # 猫, cat or don't


class QualityFeatures(NamedTuple):
    """These are the inputs of the regression, in the order in which a model folder stores its weights.

    The defaults are usual values, for a model that has no lexicon.
    """

    mean_probability: float  # over the tokens after the first, as several first words may be equally right
    # This is a mean over the translation's letters, each of which has its token's probability.
    mean_square_probability: float
    word_length: float  # the mean, in the translation
    log_source_length: float  # in characters
    log_length_ratio: float  # of the translation to the source
    protected_share: float  # of the source's characters, those in protected items
    # The next two are `WordMatch`'s two sums, each divided by the number of source words.
    mean_found_probability: float = 0.4
    mean_expected_probability: float = 0.55
    # This is the share of the translation's letters that are in usual translations of the source's words.
    explained_share: float = 0.6
    constant: float = 1.0  # Its weight is the intercept.


# A model with no weights of its own gets these, which were fitted on the validation pairs of Tatoeba and of German
# program messages. `tools/fit_confidence.py` starts from them.
DEFAULT_WEIGHTS = QualityFeatures(
    mean_probability=2.6,
    mean_square_probability=1.7,
    word_length=0.1,
    log_source_length=0,
    log_length_ratio=0,
    protected_share=0,
    mean_found_probability=1.87,
    mean_expected_probability=-0.62,
    explained_share=0.57,
    constant=-3.8,
)


@dataclass
class WordMatch:
    """This says which of a source's words have one of their usual translations in a translation.

    For 我的猫很老 → "My dog is old", `found` may be {"my", "old"}, and `left_out` is ["猫"] (cat).
    """

    source_words: list[str]  # each once
    target_words: list[str]  # or characters, in a script that has no spaces
    is_spaced: bool  # whether the translation's script puts spaces between words
    # These are the source words that are rare, and that were neither translated nor copied.
    rare: list[str] = field(default_factory=list)
    # These are the source words that have sure translations, but were neither translated nor copied.
    left_out: list[str] = field(default_factory=list)
    found: set[str] = field(default_factory=set)  # the usual translations that occur exactly
    # This sums, over all the source words, the probability of each word's likeliest translation.
    expected_probability_sum: float = 0.0
    # This is the same sum, over only the source words for which a usual translation occurs.
    found_probability_sum: float = 0.0


def match_words(source: str, translation: str, lexicon: Lexicon) -> WordMatch:
    """Look for each source word's translations. With an empty lexicon, the match has no source words."""
    text = translation.lower()
    source_words = list(dict.fromkeys(lexicon.words(source))) if lexicon else []
    match = WordMatch(
        source_words, _TARGET_WORD.findall(text), is_spaced=not _UNSPACED_CHARACTER.search(text)
    )
    searched = set(match.target_words) if match.is_spaced else text  # With no spaces, any substring will do.
    for word in source_words:
        usual = lexicon[word].translations
        best_probability = max(usual.values(), default=0)
        exact = [target_word for target_word in usual if target_word in searched]
        match.found.update(exact)
        match.expected_probability_sum += best_probability
        # A loose match is by stem, so that "translated" counts for "translate".
        if exact or any(occurs_loosely(target_word, text) for target_word in usual):
            match.found_probability_sum += best_probability
        elif occurs_loosely(word, text):  # It was copied, as a name may be.
            continue
        elif lexicon[word].pairs <= MAX_PAIRS_OF_RARE_WORD:
            match.rare.append(word)
        elif _must_be_translated(word, lexicon):
            match.left_out.append(word)
    return match


def _must_be_translated(word: str, lexicon: Lexicon) -> bool:
    """Tell whether a translation ought to reflect this word: it has sure translations, and is no function word."""
    entry = lexicon[word]
    # A word of one character is never required.
    if len(word) <= 1 or sum(entry.translations.values()) < MIN_SURE_PROBABILITY:
        return False
    return entry.pairs < lexicon.most_pairs / FUNCTION_WORD_RATIO


def extract_features(
    candidate: SegmentCandidate, match: WordMatch, target_pieces: Sequence[str]
) -> QualityFeatures:
    """Return the features of a candidate that the model wrote. `target_pieces` has each output token's text."""
    segment = candidate.segment
    token_log_probabilities = candidate.hypothesis.steps
    probabilities = [math.exp(log_probability) for log_probability in token_log_probabilities]
    # [:-1] leaves out the end token, which has no letters.
    token_lengths = [len(target_pieces[token]) for token in candidate.hypothesis.ids[:-1]]
    squares = sum(p * p * length for p, length in zip(probabilities, token_lengths, strict=False))

    letter_count = max(1, sum(map(len, match.target_words)))
    word_length = USUAL_WORD_LENGTH
    if match.target_words and match.is_spaced:
        word_length = min(MAX_WORD_LENGTH, letter_count / len(match.target_words))

    source_length = max(MIN_LENGTH_CHARACTERS, len(segment.text))
    target_length = max(MIN_LENGTH_CHARACTERS, len(candidate.text))
    protected_length = sum(len(item.text) for item in segment.items)
    features = QualityFeatures(
        mean_probability=fmean(probabilities[1:] or [0]),
        mean_square_probability=squares / max(1, sum(token_lengths)),
        word_length=word_length,
        log_source_length=math.log(source_length),
        log_length_ratio=math.log(target_length / source_length),
        protected_share=protected_length / max(1, len(segment.original)),
    )
    if not match.source_words:
        return features
    return features._replace(
        mean_found_probability=match.found_probability_sum / len(match.source_words),
        mean_expected_probability=match.expected_probability_sum / len(match.source_words),
        explained_share=min(1.0, sum(map(len, match.found)) / letter_count),
    )


def predict_confidence(features: QualityFeatures, config: TextConfig) -> float:
    """Return the confidence, from 0 to 1, under a model's own weights and calibration."""
    weights = config.confidence_weights or DEFAULT_WEIGHTS
    scale, offset = config.calibration
    logit = sum(weight * feature for weight, feature in zip(weights, features, strict=True))
    return (1 + math.tanh((scale * logit + offset) / 2)) / 2  # This is the sigmoid, and cannot overflow.


def fit_calibration(confidences: Sequence[float], scores: Sequence[float]) -> tuple[float, float]:
    """Find the scale and offset of the logit under which uncalibrated confidences best predict scores from 0 to 1.

    This is Platt scaling.
    """
    clipped = np.clip(confidences, 1e-4, 1 - 1e-4)  # This keeps the logits finite.
    logits = np.log(clipped / (1 - clipped))
    inputs = np.column_stack([logits, np.ones(len(logits))])
    no_change = np.array([1.0, 0.0])  # a scale of 1 and an offset of 0
    scale, offset = fit_logistic(inputs, np.array(scores), prior=no_change)
    return round(max(MIN_CALIBRATION_SCALE, float(scale)), 3), round(float(offset), 3)


def fit_logistic(
    inputs: np.ndarray, scores: np.ndarray, prior: np.ndarray, penalty: float = 1.0
) -> np.ndarray:
    """Return the weights of a logistic regression, found by Newton's method.

    An L2 penalty on their distance from the `prior` weights steadies them when the rows are few.
    """
    weights = prior
    for _ in range(NEWTON_STEPS):
        predictions = (1 + np.tanh(inputs @ weights / 2)) / 2  # the sigmoid
        gradient = inputs.T @ (predictions - scores) + penalty * (weights - prior)
        hessian = inputs.T * (predictions * (1 - predictions)) @ inputs + penalty * np.eye(len(prior))
        step = np.linalg.solve(hessian, gradient)
        weights = weights - np.clip(step, -MAX_NEWTON_STEP, MAX_NEWTON_STEP)
    return weights
