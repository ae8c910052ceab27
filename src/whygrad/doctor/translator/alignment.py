"""Whether each source stands beside its own translation, judged from the corpus alone.

Sources that are alike have translations that are alike. So in a block of lines, the table of which source is
like which must resemble the same table for the targets. If it does so only once the targets are moved by a line,
then a line is missing from one side.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from whygrad.doctor.translator.likeness import vectors

BLOCK, LEAST_LINES = 128, 40
OFFSETS = sorted(range(-12, 13), key=abs)


class Stretch(NamedTuple):
    places: range  # of the sources
    offset: int | None  # how many lines further down their translations are; None if they are nowhere near


def stretches(pairs: Sequence[tuple[str, str]]) -> list[Stretch]:
    if len(pairs) < LEAST_LINES:
        return [Stretch(range(len(pairs)), 0)]
    states = _best_path(_gains(_agreement(pairs)))
    found, start = [], 0
    for state, run in groupby(states):
        found.append(Stretch(range(start, start := start + len(list(run))), [*OFFSETS, None][state]))
    return found


def realigned(pairs: Sequence[tuple[str, str]], found: Sequence[Stretch]) -> list[tuple[str, str]]:
    """Each source with its own translation, without those that have none."""
    return [
        (pairs[n][0], pairs[n + offset][1])
        for places, offset in found
        if offset is not None
        for n in places
        if 0 <= n + offset < len(pairs)
    ]


def _agreement(pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """[lines, offsets]: the correlation of a source's row of likenesses with the row of the target so far below."""
    sources, targets = (vectors(side) for side in zip(*pairs, strict=True))
    reach, result = max(OFFSETS), np.zeros((len(pairs), len(OFFSETS)))
    for start, stop in pairwise(np.linspace(0, len(pairs), len(pairs) // BLOCK + 2, dtype=int)):
        ours = _table(sources[start:stop])
        theirs = _table(targets[np.arange(start - reach, stop + reach) % len(pairs)])
        for n, offset in enumerate(OFFSETS):
            window = slice(reach + offset, reach + offset + stop - start)
            result[start:stop, n] = np.einsum("ij,ij->i", ours, theirs[window, window])
    return result


def _table(texts: sparse.csr_array) -> np.ndarray:
    """Which text is like which, less what a text has in common with all of them, in rows of length 1."""
    table = (texts @ texts.T).toarray().astype(float)
    np.fill_diagonal(table, 0)
    means = table.sum(axis=1) / (len(table) - 1)
    table += means.mean() - means - means[:, None]
    np.fill_diagonal(table, 0)
    return table / (np.linalg.norm(table, axis=1, keepdims=True) + 1e-3)


def _gains(agreement: np.ndarray) -> np.ndarray:
    return agreement


def _best_path(gains: np.ndarray) -> list[int]:
    return []
