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

from whygrad.tasks.translation.doctor.similarity import idf_vectors

BLOCK, LEAST_LINES = 128, 40
OFFSETS = sorted(range(-12, 13), key=abs)
CHANCE = 0.06  # the agreement that a line must average, to count as having a translation at all
SWITCH = 3.0  # the agreement that a change of offset must gain


class Stretch(NamedTuple):
    places: range  # of the sources
    offset: int | None  # how many lines further down their translations are; None if they are nowhere near


def stretches(pairs: Sequence[tuple[str, str]]) -> list[Stretch]:
    if len(pairs) < LEAST_LINES:
        return [Stretch(range(len(pairs)), 0)]
    states = _best_path(_agreement(pairs))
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
    sources, targets = (idf_vectors(side) for side in zip(*pairs, strict=True))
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


def _best_path(agreement: np.ndarray) -> list[int]:
    """An offset for each line, or the state after the last offset, that gathers the most agreement (Viterbi)."""
    gains = np.column_stack([agreement, np.full(len(agreement), CHANCE)])
    totals = np.where(np.arange(gains.shape[1]) == 0, 0.0, -SWITCH)
    stayed, leaders = np.empty(gains.shape, bool), np.empty(len(gains), int)
    for line, gain in enumerate(gains):
        leaders[line] = totals.argmax()
        switching = totals[leaders[line]] - SWITCH
        stayed[line] = totals >= switching
        totals = np.maximum(totals, switching) + gain
    states = [int(totals.argmax())]
    for line in range(len(gains) - 1, 0, -1):
        states.append(states[-1] if stayed[line, states[-1]] else int(leaders[line]))
    return states[::-1]
