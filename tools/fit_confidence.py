"""Fit a model's confidence and its `unsure` flag: python tools/fit_confidence.py FOLDER HARD.tsv EASY.tsv

The confidence is the logistic regression in `whygrad.localize.quality_estimation`, which predicts a translation's chrF.
Both corpora are pairs that the model was not trained on, and neither may be a test set. The weights are fitted to both.
The threshold of the flag is set so that a fixed share of the hard corpus is above it. Each of the model's directions
gets its own, and the folder is written again.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sacrebleu.metrics import CHRF

from whygrad import Translator
from whygrad.localize.datatypes import SearchSettings
from whygrad.localize.quality_estimation import DEFAULT_WEIGHTS, fit_logistic
from whygrad.tasks.translation import storage
from whygrad.tasks.translation.evaluate import pairs_with_references, read_test_corpus
from whygrad.tasks.translation.storage import TranslatorConfig
from whygrad.tasks.translation.translator import BEAM

TRUSTED_SHARE = 0.45  # of the hard corpus
EASY_STRIDE = 8  # The chrF of short sentences varies far more, so all of them would drown the hard ones.
L2_PENALTY = 0.02  # on the distance from the default weights


def measure_corpus(translator: Translator, corpus: str, stride: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Translate a corpus, and return each translation's features and its chrF, from 0 to 1.

    The features of a text with several sentences are their mean, weighted by length.
    """
    pairs = pairs_with_references(read_test_corpus(translator, [corpus]))[::stride]
    sources = [source for source, _ in pairs]
    references = translator.in_target_script(reference for _, reference in pairs)
    pipeline = translator.pipeline
    search = SearchSettings(n_best=1, beam=BEAM, length_penalty=translator.config.length_penalty, batch=None)
    features = []
    scores = []
    for reference, (best,) in zip(references, pipeline.translate(sources, search), strict=True):
        if not best.decoded:
            continue
        sentence_features = [pipeline.checker.features(sentence) for sentence in best.decoded]
        lengths = [len(sentence.segment.text) for sentence in best.decoded]
        features.append(np.average(sentence_features, axis=0, weights=lengths))
        scores.append(CHRF().sentence_score(best.text, [reference]).score / 100)
    return np.array(features), np.array(scores)


def fit_direction(translator: Translator, hard: str, easy: str) -> TranslatorConfig:
    """Return the translator's config, with the weights and the threshold that these corpora give."""
    hard_features, hard_scores = measure_corpus(translator, hard)
    easy_features, easy_scores = measure_corpus(translator, easy, EASY_STRIDE)
    features = np.concatenate([hard_features, easy_features])
    scores = np.concatenate([hard_scores, easy_scores])
    weights = fit_logistic(features, scores, np.array(DEFAULT_WEIGHTS), L2_PENALTY).round(3)
    confidences = 1 / (1 + np.exp(-hard_features @ weights))
    threshold = round(float(np.quantile(confidences, 1 - TRUSTED_SHARE)), 3)
    return replace(
        translator.config,
        confidence_weights=tuple(weights.tolist()),
        unsure_below=threshold,
        calibration=(1.0, 0.0),
    )


def main(folder: str, hard: str, easy: str) -> None:
    """Fit each direction of the model in a folder, and write the folder again."""
    translator = Translator.load(folder)
    config = fit_direction(translator, hard, easy)
    if config.reverse:
        backwards = translator.towards(config.target_language, config.source_language)
        reverse_config = fit_direction(backwards, hard, easy)
        config = replace(config, reverse=replace(reverse_config, reverse=None))
    storage.save(Path(folder), translator.trained._replace(config=config))


if __name__ == "__main__":
    main(*sys.argv[1:])
