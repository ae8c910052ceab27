"""How alike two texts of one language are. It needs no model, so it can judge a model and its corpus."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy import sparse

from whygrad.text.tokenizers import UNSPACED

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|\S")


def idf_vectors(texts: Sequence[str]) -> sparse.csr_array:
    """A row of length 1 for each text, with a cell for each of its words. The rarer the word, the larger."""
    is_word_list = np.median([len(_WORD.findall(text)) for text in texts[:: len(texts) // 200 + 1]]) < 2
    columns: dict[str, int] = defaultdict(count().__next__)
    found, ends = [], [0]
    for text in map(str.lower, texts):
        words = [*text, *map(str.__add__, f" {text}", f"{text} ")] if is_word_list else _WORD.findall(text)
        found += [columns[word] for word in dict.fromkeys(words or [""])]
        ends.append(len(found))
    cells = np.log((len(texts) + 1) / np.bincount(found))[found]
    cells /= np.sqrt(np.add.reduceat(cells**2, ends[:-1])).repeat(np.diff(ends))
    return sparse.csr_array((cells.astype(np.float32), found, ends))


def look_up(sources: Sequence[str], pairs: Sequence[tuple[str, str]]) -> list[str]:
    """For each source, the target of the pair whose source is most like it."""
    both = idf_vectors([*sources, *(source for source, _ in pairs)])
    likeness = both[: len(sources)] @ both[len(sources) :].T
    return [pairs[n][1] for n in likeness.toarray().argmax(axis=1)]
