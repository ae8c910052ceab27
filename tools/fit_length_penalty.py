"""Choose a model's length penalty: python tools/fit_length_penalty.py FOLDER CORPUS...

Each of the model's directions gets the penalty that has the best mean BLEU on the corpora, and the folder is written
again. The mean is geometric, so that a hard corpus counts as much as an easy one. None of them may be a test set.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from whygrad import Translator
from whygrad.tasks.translation import storage
from whygrad.tasks.translation.evaluate import evaluate, pairs_with_references, read_test_corpus
from whygrad.tasks.translation.storage import TranslatorConfig

PENALTIES = (0.2, 0.6, 1.0, 1.5)


def fit_direction(translator: Translator, corpora: Sequence[str]) -> TranslatorConfig:
    """Print each penalty's BLEU on each corpus, and return the translator's config with the best penalty."""
    pair_lists = [pairs_with_references(read_test_corpus(translator, [corpus])) for corpus in corpora]
    mean_bleu = {}
    for penalty in PENALTIES:
        scores = [evaluate(translator, pairs, length_penalty=penalty).bleu for pairs in pair_lists]
        print(translator.languages, penalty, *(f"{score:.1f}" for score in scores))
        mean_bleu[penalty] = geometric_mean(scores)
    best_penalty = max(mean_bleu, key=mean_bleu.__getitem__)
    return replace(translator.config, length_penalty=best_penalty)


def main(folder: str, *corpora: str) -> None:
    """Fit each direction of the model in a folder, and write the folder again."""
    translator = Translator.load(folder)
    config = fit_direction(translator, corpora)
    if config.reverse:
        backwards = translator.towards(config.target_language, config.source_language)
        reverse_config = fit_direction(backwards, corpora)
        config = replace(config, reverse=replace(reverse_config, reverse=None))
    storage.save(Path(folder), translator.trained._replace(config=config))


if __name__ == "__main__":
    main(*sys.argv[1:])
