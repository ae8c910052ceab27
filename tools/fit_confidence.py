"""Fit a model's confidence and its `unsure` flag: python tools/fit_confidence.py FOLDER HARD.tsv EASY.tsv

Both corpora are pairs that the model was not trained on, and neither may be a test set. The weights are fitted to both.
The threshold is set on the hard one, of which it leaves a fixed share above it. Each of the model's directions gets its
own, and the folder is written again.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sacrebleu.metrics import CHRF

from whygrad import Translator
from whygrad.localize.pipeline import GIVEN, Search
from whygrad.localize.quality_estimation import USUAL_WEIGHTS, fit_logistic
from whygrad.tasks.translation import storage
from whygrad.tasks.translation.evaluate import read_test_corpus, with_references
from whygrad.tasks.translation.storage import TranslatorConfig
from whygrad.tasks.translation.translator import BEAM

TRUSTED_SHARE = 0.45
EVERY_EASY = 8  # The chrF of short sentences varies far more, so all of them would drown the hard ones.
PULL = 0.02  # towards the usual weights


def measure(translator: Translator, corpus: str, every: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Give each pair's signs, and its chrF from 0 to 1. Several sentences count by their lengths."""
    pairs = with_references(read_test_corpus(translator, [corpus]))[::every]
    sources = [source for source, _ in pairs]
    references = translator.comparable(reference for _, reference in pairs)
    pipeline = translator.pipeline
    results = pipeline.results(sources, Search(1, BEAM, translator.usage.length_penalty, None))
    signs = []
    scores = []
    for source, reference, (result,) in zip(sources, references, results, strict=True):
        picks = [pick for pick in result.picks if pick.rendering.hypothesis is not GIVEN]
        if picks:
            each = [pipeline.critic.signs(pick.stretch.sentence, pick.rendering) for pick in picks]
            lengths = [len(pick.stretch.sentence.text) for pick in picks]
            signs.append(np.average(each, axis=0, weights=lengths))
            translation = pipeline.assessed(source, result).text
            scores.append(CHRF().sentence_score(translation, [reference]).score / 100)
    return np.array(signs), np.array(scores)


def fit_usage(translator: Translator, hard: str, easy: str) -> TranslatorConfig:
    hard_signs, hard_scores = measure(translator, hard)
    easy_signs, easy_scores = measure(translator, easy, EVERY_EASY)
    signs = np.concatenate([hard_signs, easy_signs])
    scores = np.concatenate([hard_scores, easy_scores])
    weights = fit_logistic(signs, scores, np.array(USUAL_WEIGHTS), PULL).round(3)
    confidences = 1 / (1 + np.exp(-hard_signs @ weights))
    threshold = round(float(np.quantile(confidences, 1 - TRUSTED_SHARE)), 3)
    return replace(
        translator.usage,
        confidence_weights=tuple(weights.tolist()),
        unsure_below=threshold,
        calibration=(1.0, 0.0),
    )


def main(folder: str, hard: str, easy: str) -> None:
    translator = Translator.load(folder)
    usage = fit_usage(translator, hard, easy)
    if usage.reverse:
        backwards = translator.towards(usage.target_language, usage.source_language)
        usage = replace(usage, reverse=replace(fit_usage(backwards, hard, easy), reverse=None))
    storage.save(Path(folder), translator.trained._replace(usage=usage))


if __name__ == "__main__":
    main(*sys.argv[1:])
