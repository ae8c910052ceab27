"""This module counts which words of the training examples' sources go with which words of their targets.

A *cue* is a word of a source: the cue "Kaffee" might go with the word "coffee" in 90% of its examples. For a language
model, an example's source and its target are the same passage. All texts and words are in lower case.

`whygrad why` uses these counts to find which training examples taught a model to write a wrong word.
"""

import math
import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from whygrad.tasks.sequence.why.words import find_word, without_stem_matches
from whygrad.text.tokenizers import UNSPACED

# A word systematically goes with a cue if it is in at least this share of the cue's examples, and if that is at least
# `MIN_SYSTEMATIC_LIFT` times its share of all examples.
MIN_SYSTEMATIC_SHARE = 0.15
MIN_SYSTEMATIC_LIFT = 3
# An association that is seen in this number of examples counts for half of its strength.
HALF_TRUSTED_COUNT = 10
# An *alternative* to a word is what the cue's other examples have in its place. The search for alternatives reads at
# most this number of examples with the word, and as many without it.
MAX_EXAMPLES_READ = 100
COMMON_WORDS_TRIED = 10  # the number of the commonest words, in the examples without the word, that are tried
# An alternative must be over this number of times as frequent in the examples without the word as in those with it.
MIN_ALTERNATIVE_RATIO = 5
MAX_ALTERNATIVES = 3
# It matches one character of a script with no spaces, or a run of other letters. In "2 cups 咖啡", it finds "cups",
# "咖" and "啡".
WORD = re.compile(rf"[{UNSPACED}]|[^\W\d{UNSPACED}]+")


class WordIndex:
    """This class says which of some texts have a word. It searches once for each word."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts
        self._masks: dict[str, np.ndarray] = {}

    def having(self, word: str) -> np.ndarray:
        """Return a mask of the texts that have the word, with or without a short ending."""
        if word not in self._masks:
            # A quick search for the substring comes first. `find_word` then accepts "cats" for "cat", but not "bobcat".
            candidates = [index for index, text in enumerate(self.texts) if word in text]
            found = [index for index in candidates if find_word(self.texts[index], word) is not None]
            mask = np.zeros(len(self.texts), bool)
            mask[found] = True
            self._masks[word] = mask
        return self._masks[word]

    def score_matches(self, words: list[str]) -> np.ndarray:
        """Score each text by which of these words it has. A word counts by its inverse document frequency."""
        scores = np.zeros(len(self.texts))
        for word in dict.fromkeys(words):
            mask = self.having(word)
            scores += mask * math.log((1 + len(self.texts)) / (1 + mask.sum()))
        return scores


class PairCounts(NamedTuple):
    """How often a word of the targets goes with a cue."""

    together: int  # the examples that have both
    share_with_cue: float  # the share of the cue's examples that have the word
    share_overall: float  # the share of all examples that have the word


class Cooccurrence:
    """The statistics of pairs of a cue and a word, over all the examples."""

    def __init__(self, sources: list[str], targets: list[str]) -> None:
        self.sources = WordIndex(sources)
        self.targets = WordIndex(targets)

    def count_pair(self, cue: str, word: str) -> PairCounts:
        has_cue = self.sources.having(cue)
        has_word = self.targets.having(word)
        together = int(np.count_nonzero(has_cue & has_word))
        share_with_cue = together / max(1, int(np.count_nonzero(has_cue)))
        share_overall = int(np.count_nonzero(has_word)) / len(has_word)
        return PairCounts(together, share_with_cue, share_overall)

    def is_systematic(self, cue: str, word: str) -> bool:
        """Return whether the word is common in the cue's examples, and much more so than in all of them."""
        counts = self.count_pair(cue, word)
        return counts.share_with_cue >= max(MIN_SYSTEMATIC_SHARE, MIN_SYSTEMATIC_LIFT * counts.share_overall)

    def association(self, cue: str, word: str) -> float:
        """Return what the cue tells of the word, in nats: their pointwise mutual information times P(word | cue).

        It is discounted if few examples show it.
        """
        together, share, usual_share = self.count_pair(cue, word)
        if share <= usual_share:
            return 0.0
        return share * math.log(share / usual_share) * together / (together + HALF_TRUSTED_COUNT)

    def find_alternatives(self, cue: str, word: str) -> list[str]:
        """Return a few words that the cue's examples have in the place of this word.

        For the cue "Kaffee" and the word "tea", that may be "coffee": it is common in the cue's examples that lack
        "tea", and rare in those that have it.
        """
        has_cue = self.sources.having(cue)
        has_word = self.targets.having(word)
        beside_word = self._count_target_words(has_cue & has_word)
        without_word = self._count_target_words(has_cue & ~has_word)
        common = [
            other
            for other, count in without_word.most_common(COMMON_WORDS_TRIED)
            if count > MIN_ALTERNATIVE_RATIO * beside_word[other]
        ]
        # Leave out the word's own forms with other endings.
        return without_stem_matches(common, others=[word])[:MAX_ALTERNATIVES]

    def _count_target_words(self, chosen: np.ndarray) -> Counter[str]:
        """Count how many of the chosen examples' targets have each word."""
        counts: Counter[str] = Counter()
        for index in np.flatnonzero(chosen)[:MAX_EXAMPLES_READ]:
            counts.update(set(WORD.findall(self.targets.texts[index])))
        return counts
