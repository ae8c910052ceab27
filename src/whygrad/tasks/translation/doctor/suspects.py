"""This module finds the pairs of a corpus that are most likely to be wrong, with a translator as the judge.

A pair's *agreement* is the pointwise mutual information of its two sides, for each token of the target. A plain
log-probability would not do: it is low for any long target, or one with rare words.

`whygrad doctor` lists these pairs for the user to check. A model's *lexicon* holds the source words of its training
data, each with its usual translations. The lexicon gives a cheap first test, so that not all of a large corpus is
scored.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whygrad.localize.lexicon import Lexicon, occurs_loosely
from whygrad.tasks.translation.translator import Translator
from whygrad.text.folding import fold

MAX_CHARACTERS = 1000  # A pair with a longer side is not scored.
MAX_SHORTLISTED = 4000  # the most pairs that are scored, if the model has a lexicon to shortlist them
MAX_SCORED = 100_000  # the most pairs that are scored, if the model has no lexicon
TYPICAL_SAMPLE_PAIRS = 200  # The typical agreement is the median of a sample of this size.


class SuspectPair(NamedTuple):
    """A pair that agrees far less than is typical."""

    position: int  # in the corpus
    agreement: float


def score_source_gain(translator: Translator, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """Return how much likelier each pair's source makes each token of its target, in nats.

    The result is about 0, or less, if the two have nothing to do with each other.
    """
    with_source = translator.score(pairs)
    without_source = translator.score([("", target) for _, target in pairs])
    lengths = [len(translator.target_tokenizer.encode(target.strip())) for _, target in pairs]
    return (np.array(with_source) - without_source) / lengths


def find_suspect_pairs(translator: Translator, pairs: Sequence[tuple[str, str]]) -> list[SuspectPair]:
    """Return the pairs with under half of the typical agreement, the worst first."""
    positions = _shortlist(translator, pairs)
    agreements = score_source_gain(translator, [pairs[position] for position in positions])
    sample = pairs[:: 1 + len(pairs) // TYPICAL_SAMPLE_PAIRS][:TYPICAL_SAMPLE_PAIRS]
    typical = np.median(score_source_gain(translator, sample))
    threshold = min(typical / 2, typical)  # The second is the lower if the typical agreement is below 0.
    return [
        SuspectPair(int(positions[index]), float(agreements[index]))
        for index in np.argsort(agreements)
        if agreements[index] < threshold
    ]


def _shortlist(translator: Translator, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """Return the positions of the pairs to score. If there are too many, take those whose words match least."""
    positions = np.array(
        [index for index, pair in enumerate(pairs) if max(map(len, pair)) <= MAX_CHARACTERS], int
    )
    lexicon = translator.pipeline.lexicon
    if not lexicon or len(positions) <= MAX_SHORTLISTED:
        return positions[:MAX_SCORED]

    # To fold is to turn traditional Chinese into simplified. One long text is much quicker than line by line.
    chosen = [pairs[position] for position in positions]
    sources = "\n".join(source for source, _ in chosen)
    if translator.source_tokenizer.folds:
        sources = fold(sources)
    coverages = [
        _lexical_coverage(lexicon, source, target.lower())
        for source, (_, target) in zip(sources.split("\n"), chosen, strict=True)
    ]
    return positions[np.argsort(coverages, kind="stable")[:MAX_SHORTLISTED]]


def _lexical_coverage(lexicon: Lexicon, source: str, target: str) -> float:
    """Return the smoothed share of a source's words that have one of their usual translations in the target.

    A word counts by the probability of its likeliest translation, so one that has no fixed translation counts little.
    """
    possible = []
    found = []
    for word in lexicon.words(source):
        translations = lexicon[word].translations
        weight = max(translations.values(), default=0)
        possible.append(weight)
        if any(occurs_loosely(translation, target) for translation in translations):
            found.append(weight)
    # The constants are additive smoothing: a source with no known word gets a share of 0.1 / 0.5 = 0.2.
    return (0.1 + sum(found)) / (0.5 + sum(possible))
