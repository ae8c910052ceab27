"""This module checks that each source of a corpus stands beside its own translation, from the corpus alone.

Sources that are alike have translations that are alike. So in a block of lines, the matrix of which source is like
which must resemble the same matrix for the targets. If it does so only once the targets are moved by some *offset*,
then lines are missing from one side. For example, if the targets lack line 100, the offset is 0 before that line and −1
after it. Each line gets a score for each offset, and the Viterbi algorithm finds the sequence of offsets that scores
best with few changes.

`whygrad doctor` uses this to report a misaligned corpus, and to repair it.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from whygrad.tasks.translation.doctor.similarity import idf_vectors

BLOCK_LINES = 128  # the most lines that are compared with each other
MIN_LINES = 40  # A shorter corpus is taken to be aligned.
MAX_OFFSET = 12
OFFSETS = sorted(range(-MAX_OFFSET, MAX_OFFSET + 1), key=abs)  # 0 comes first, and wins a tie
CHANCE_SCORE = 0.06  # the score of the state "no translation", which an offset must beat on average
SWITCH_PENALTY = 3.0  # what each change of offset costs a path's total score


class AlignedSpan(NamedTuple):
    """A run of sources whose translations all lie at the same offset."""

    lines: range  # counted from 0
    offset: int | None  # how many lines further down their translations are; None if they are nowhere near


def find_spans(pairs: Sequence[tuple[str, str]]) -> list[AlignedSpan]:
    """Divide a corpus into spans by their offsets. An aligned corpus is a single span with an offset of 0."""
    if len(pairs) < MIN_LINES:
        return [AlignedSpan(range(len(pairs)), offset=0)]
    # A state is the index of an offset, and one more state stands for having no translation.
    offset_by_state = [*OFFSETS, None]
    scores = np.column_stack([_score_offsets(pairs), np.full(len(pairs), CHANCE_SCORE)])
    spans = []
    start = 0
    for state, lines in groupby(_viterbi(scores)):
        stop = start + len(list(lines))
        spans.append(AlignedSpan(range(start, stop), offset_by_state[state]))
        start = stop
    return spans


def realign(pairs: Sequence[tuple[str, str]], spans: Sequence[AlignedSpan]) -> list[tuple[str, str]]:
    """Put each source with its own translation, and leave out those that have none."""
    realigned = []
    for lines, offset in spans:
        if offset is None:
            continue
        for line in lines:
            if 0 <= line + offset < len(pairs):
                source, _ = pairs[line]
                _, target = pairs[line + offset]
                realigned.append((source, target))
    return realigned


def _score_offsets(pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """Return [lines, offsets]: how well a source's similarities correlate with those of the target at that offset."""
    sources = idf_vectors([source for source, _ in pairs])
    targets = idf_vectors([target for _, target in pairs])
    scores = np.zeros((len(pairs), len(OFFSETS)))
    block_count = len(pairs) // BLOCK_LINES + 1
    for start, stop in pairwise(np.linspace(0, len(pairs), block_count + 1, dtype=int)):
        source_matrix = _similarity_matrix(sources[start:stop])
        # The targets' block has a margin for the offsets, which wraps round at the ends of the corpus.
        target_lines = np.arange(start - MAX_OFFSET, stop + MAX_OFFSET) % len(pairs)
        target_matrix = _similarity_matrix(targets[target_lines])
        for column, offset in enumerate(OFFSETS):
            shifted = slice(MAX_OFFSET + offset, MAX_OFFSET + offset + stop - start)
            scores[start:stop, column] = np.einsum("ij,ij->i", source_matrix, target_matrix[shifted, shifted])
    return scores


def _similarity_matrix(vectors: sparse.csr_array) -> np.ndarray:
    """Return the texts' cosine similarities, double-centred, with a zero diagonal and rows of length about 1."""
    matrix = (vectors @ vectors.T).toarray().astype(float)
    np.fill_diagonal(matrix, 0)
    means = matrix.sum(axis=1) / (len(matrix) - 1)
    matrix += means.mean() - means - means[:, None]
    np.fill_diagonal(matrix, 0)
    # The small constant keeps a row of zeros finite.
    return matrix / (np.linalg.norm(matrix, axis=1, keepdims=True) + 1e-3)


def _viterbi(scores: np.ndarray) -> list[int]:
    """Return the state of each line on the path with the best total of `scores` [lines, states], less the penalties.

    The path starts from state 0, which is the offset 0, so any other first state costs a penalty too.
    """
    line_count, state_count = scores.shape
    totals = np.full(state_count, -SWITCH_PENALTY)  # of the best path so far that ends in each state
    totals[0] = 0.0
    stayed = np.empty(scores.shape, bool)  # whether that path was in the same state a line before
    best_before = np.empty(line_count, int)  # and if not, the state that it came from
    for line in range(line_count):
        best_before[line] = totals.argmax()
        total_by_switching = totals[best_before[line]] - SWITCH_PENALTY
        stayed[line] = totals >= total_by_switching
        totals = np.maximum(totals, total_by_switching) + scores[line]

    state = int(totals.argmax())
    path = [state]
    for line in range(line_count - 1, 0, -1):
        if not stayed[line, state]:
            state = int(best_before[line])
        path.append(state)
    return path[::-1]
