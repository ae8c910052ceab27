"""This module measures how alike two texts of one language are, as the cosine of their bag-of-words vectors.

It needs no model. `whygrad doctor` uses it for a baseline translator, and to check that a corpus is aligned.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count, pairwise

import numpy as np
from scipy import sparse

from whygrad.text.tokenizers import UNSPACED

# It matches one character of a script with no spaces, a run of other letters and digits, or a punctuation mark.
WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|\S")
SAMPLED_TEXTS = 200  # the most texts that are read to tell whether they are single words


def idf_vectors(texts: Sequence[str]) -> sparse.csr_array:
    """Return a row of length 1 for each text, in which each of its words has its inverse document frequency.

    If most texts are single words, they have no words in common. Then their letters and pairs of letters count instead.
    """
    sample = texts[:: len(texts) // SAMPLED_TEXTS + 1]
    is_word_list = np.median([len(WORD.findall(text)) for text in sample]) < 2
    split = _letter_ngrams if is_word_list else WORD.findall

    column_by_word: dict[str, int] = defaultdict(count().__next__)  # A new word gets the next number.
    columns: list[int] = []
    row_starts = [0]
    for text in texts:
        words = split(text.lower()) or [""]
        columns += [column_by_word[word] for word in dict.fromkeys(words)]
        row_starts.append(len(columns))

    # `columns` and `row_starts` are a sparse matrix in CSR form, and `weights` are its values.
    weights = np.log((len(texts) + 1) / np.bincount(columns))[columns]
    row_norms = np.sqrt(np.add.reduceat(weights**2, row_starts[:-1]))
    weights /= row_norms.repeat(np.diff(row_starts))
    return sparse.csr_array((weights.astype(np.float32), columns, row_starts))


def _letter_ngrams(word: str) -> list[str]:
    """Return a word's letters and pairs of letters: for "ab", those are "a", "b", " a", "ab" and "b "."""
    return [*word, *(first + second for first, second in pairwise(f" {word} "))]


def translate_by_nearest_neighbour(sources: Sequence[str], pairs: Sequence[tuple[str, str]]) -> list[str]:
    """For each source, return the target of the pair whose source is most like it."""
    vectors = idf_vectors([*sources, *(source for source, _ in pairs)])
    targets = [target for _, target in pairs]
    similarities = vectors[: len(sources)] @ vectors[len(sources) :].T
    return [targets[index] for index in similarities.toarray().argmax(axis=1)]
