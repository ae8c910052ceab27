"""This module does quality estimation: it predicts a translation's chrF with no reference, and gathers its flags.

The prediction is a logistic regression on a few signs. `tools/fit_confidence.py` fits its weights to a model.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from whygrad.localize import flags
from whygrad.localize.confidence_signs import Signs
from whygrad.localize.lexicon import Lexicon
from whygrad.localize.marks import Sentence
from whygrad.localize.matching import Match, match_words
from whygrad.localize.passages import Flag
from whygrad.localize.placeholders import Rendering
from whygrad.localize.protected import Finder
from whygrad.tasks.translation.storage import TranslatorConfig
from whygrad.text.folding import fold
from whygrad.text.languages import guess_language
from whygrad.text.tokenizers import Tokenizer

TELLING_SHARE = 0.2  # So large a share of suspect words counts even against a confident translation.
SHORTEST = 6  # The fit has seen few sources of fewer characters, and so tells none of them apart.


# A model with no weights of its own gets these, from the validation pairs of Tatoeba and of German program messages.
USUAL_WEIGHTS = Signs(2.6, 1.7, 0.1, 0, 0, 0, 1.87, -0.62, 0.57, -3.8)


@dataclass
class Critic:
    lexicon: Lexicon
    finder: Finder
    tokens: Tokenizer
    target_pieces: Sequence[str]
    usage: TranslatorConfig

    def __call__(self, sentence: Sentence, rendering: Rendering) -> tuple[float, list[Flag]]:
        """Give the translation's confidence and its flags."""
        match = self._match(sentence, rendering)
        confidence = self._confidence(self._signs(sentence, rendering, match))
        found = self._flags(sentence, rendering, match, confidence)
        return self._lowered(confidence, found), found

    def signs(self, sentence: Sentence, rendering: Rendering) -> Signs:
        return self._signs(sentence, rendering, self._match(sentence, rendering))

    def _as_read(self, sentence: Sentence) -> str:
        return fold(sentence.text) if self.tokens.folds else sentence.text

    def _match(self, sentence: Sentence, rendering: Rendering) -> Match:
        return match_words(self._as_read(sentence), rendering.text, self.lexicon)

    def _signs(self, sentence: Sentence, rendering: Rendering, match: Match) -> Signs:
        probabilities = [math.exp(step) for step in rendering.hypothesis.steps]
        lengths = [len(self.target_pieces[token]) for token in rendering.hypothesis.ids[:-1]]
        sure_letters = sum(p * p * length for p, length in zip(probabilities, lengths, strict=False))
        letters = max(1, sum(map(len, match.written)))
        has_words = match.written and match.is_spaced
        source_length = max(SHORTEST, len(sentence.text))
        signs = Signs(
            probability=fmean(probabilities[1:] or [0]),
            sure_letters=sure_letters / max(1, sum(lengths)),
            word_length=min(12, letters / len(match.written)) if has_words else 4.0,
            log_length=math.log(source_length),
            log_length_ratio=math.log(max(SHORTEST, len(rendering.text)) / source_length),
            protected=sum(len(item.text) for item in sentence.items) / max(1, len(sentence.original)),
        )
        if not match.words:
            return signs
        return signs._replace(
            rendered=match.rendered / len(match.words),
            renderable=match.renderable / len(match.words),
            accounted=min(1.0, sum(map(len, match.found)) / letters),
        )

    def _confidence(self, signs: Signs) -> float:
        weights = self.usage.confidence_weights or USUAL_WEIGHTS
        scale, offset = self.usage.calibration
        logit = sum(weight * sign for weight, sign in zip(weights, signs, strict=True))
        return (1 + math.tanh((scale * logit + offset) / 2)) / 2

    def _lowered(self, confidence: float, found: list[Flag]) -> float:
        """Keep a translation that is broken for certain from passing for a confident one."""
        kinds = {flag.kind for flag in found}
        if kinds.isdisjoint(flags.BROKEN):
            return confidence
        if self.usage.unsure_below and flags.WRONG_LANGUAGE not in kinds:
            return min(confidence, self.usage.unsure_below)
        return confidence / 2

    def _flags(self, sentence: Sentence, rendering: Rendering, match: Match, confidence: float) -> list[Flag]:
        source = self._as_read(sentence)
        found = list(flags.of_items(sentence, rendering))
        # A long sentence nearly always has some suspect word. A model that knows when it is unsure lets a few pass.
        is_unsure = confidence < self.usage.unsure_below
        has_many_suspects = len(match.rare + match.left_out) >= TELLING_SHARE * len(match.words)
        blames_words = is_unsure or has_many_suspects or not self.usage.unsure_below
        if self._is_foreign(sentence, match.words):
            found.append(flags.wrong_language(sentence.original))
        elif blames_words:
            found += self._rare_words(source, match)
        if match.left_out and blames_words:
            found.append(flags.left_out(match.left_out))
        found += flags.of_untranslated(rendering, self.finder)
        found += flags.of_loops(source, rendering, self.finder)
        if is_unsure and not found:
            found.append(flags.unsure())
        return found

    def _rare_words(self, source: str, match: Match) -> list[Flag]:
        if self.lexicon:
            return [flags.rare_word(word, self.lexicon[word].pairs) for word in match.rare]
        unspelled = dict.fromkeys(self.tokens.unspelled(source)) if self.finder.kinds else ()
        return [flags.rare_word(piece, 0) for piece in unspelled if piece.isalpha()]

    def _is_foreign(self, sentence: Sentence, words: list[str]) -> bool:
        if not self.finder.kinds:
            return False
        if any(item.kind == "foreign" for item in sentence.items):
            own = len(self.finder.own_letter.findall(sentence.text))
            foreign = sum(len(item.text.split()) for item in sentence.items if item.kind == "foreign")
            is_japanese = guess_language(sentence.original) == "ja" and foreign > 1
            return is_japanese or foreign > max(3, own)
        unseen = sum(not self.lexicon[word].pairs for word in words)
        return unseen >= max(3, len(words) / 2) and len(self.lexicon) > 2000


def calibrated(confidences: Sequence[float], scores: Sequence[float]) -> tuple[float, float]:
    """Find the scale and offset under which these confidences, made with 1 and 0, best predict scores from 0 to 1."""
    sure = np.clip(confidences, 1e-4, 1 - 1e-4)
    logits = np.log(sure / (1 - sure))
    inputs = np.column_stack([logits, np.ones(len(logits))])
    scale, offset = fit_logistic(inputs, np.array(scores), usual=np.array([1.0, 0.0]))
    return round(max(0.1, float(scale)), 3), round(float(offset), 3)


def fit_logistic(inputs: np.ndarray, scores: np.ndarray, usual: np.ndarray, pull: float = 1.0) -> np.ndarray:
    """Do logistic regression by Newton's method. A pull towards the usual weights steadies it when the rows are few."""
    weights = usual
    for _ in range(20):
        p = (1 + np.tanh(inputs @ weights / 2)) / 2
        slope = inputs.T @ (p - scores) + pull * (weights - usual)
        curvature = inputs.T * (p * (1 - p)) @ inputs + pull * np.eye(len(usual))
        weights = weights - np.clip(np.linalg.solve(curvature, slope), -0.5, 0.5)
    return weights
