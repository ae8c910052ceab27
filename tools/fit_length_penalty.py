"""Choose a model's length penalty: python tools/fit_length_penalty.py FOLDER CORPUS...

Each of the model's directions gets the penalty that has the best mean BLEU on the corpora, and the folder is written
again. The mean is geometric, so that a hard corpus counts as much as an easy one. None of them may be a test set.
"""

import sys
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from whygrad import Translator
from whygrad.tasks.translation import storage
from whygrad.tasks.translation.evaluate import evaluate, read_test_corpus, with_references
from whygrad.tasks.translation.storage import TranslatorConfig

PENALTIES = (0.2, 0.6, 1.0, 1.5)


def fit_usage(translator: Translator, corpora: list[str]) -> TranslatorConfig:
    exams = [with_references(read_test_corpus(translator, [corpus])) for corpus in corpora]
    mean_bleu = {}
    for penalty in PENALTIES:
        scores = [evaluate(translator, pairs, length_penalty=penalty).bleu for pairs in exams]
        print(translator.languages, penalty, *(f"{score:.1f}" for score in scores))
        mean_bleu[penalty] = geometric_mean(scores)
    return replace(translator.usage, length_penalty=max(mean_bleu, key=mean_bleu.__getitem__))


def main(folder: str, *corpora: str) -> None:
    translator = Translator.load(folder)
    usage = fit_usage(translator, list(corpora))
    if usage.reverse:
        backwards = translator.towards(usage.target_language, usage.source_language)
        usage = replace(usage, reverse=replace(fit_usage(backwards, list(corpora)), reverse=None))
    storage.save(Path(folder), translator.trained._replace(usage=usage))


if __name__ == "__main__":
    main(*sys.argv[1:])
