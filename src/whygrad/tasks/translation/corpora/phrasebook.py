"""This module makes a test set for a translator that was trained on the phrasebook. The lessons import it.

The *phrasebook* is a synthetic Chinese→English corpus, which is generated from a small grammar.
"""

from whygrad.data.corpora.cleaning import Pair
from whygrad.data.corpora.phrasebook import phrasebook


def unseen_pairs(count: int) -> list[Pair]:
    """Draw up to `count` pairs from the phrasebook's grammar that have neither side in the corpus itself."""
    known = {text for pair in phrasebook() for text in pair}
    # The corpus has seed 0. Four times as many pairs as needed are drawn, since some will be in the corpus.
    candidates = phrasebook(4 * count, seed=1)
    return [pair for pair in candidates if known.isdisjoint(pair)][:count]
