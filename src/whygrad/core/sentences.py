"""This module says where the sentences are in a packed batch.

A *packed* batch is one [T, D] matrix that holds the tokens of all its sentences, with no padding. T counts the
tokens, D is the width, S counts the sentences, and L is the length of the longest.

For example, sentences of 3 and 2 tokens have the `rows` [[0, 1, 2], [3, 4, 0]], the `sentence` [0, 0, 0, 1, 1] and the
`positions` [0, 1, 2, 0, 1].
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.arrays import Array


class Sentences(NamedTuple):
    """Which rows of a packed batch make up which sentence. Only attention and the positions need to know."""

    rows: Array  # [S, L] the row of each sentence's tokens; 0 past its end
    lengths: Array  # [S]
    sentence: Array  # [T] the sentence that each row belongs to
    positions: Array  # [T] each row's place in its sentence
    # If this is one thread's share of a batch, this is where its first row lies in the whole batch.
    first_row: int = 0
    # A copy that `moved` has put on a device keeps its NumPy original here, to be read without waiting for a GPU.
    on_host: Any = None

    @classmethod
    def packed(cls, lengths: Sequence[int] | Array, first_row: int = 0, padded_to: int = 1) -> "Sentences":
        """Lay out sentences of these lengths, one after the other. L is at least `padded_to`."""
        counts = np.asarray(lengths, dtype=np.int64)
        is_token = np.arange(counts.max(initial=padded_to)) < counts[:, None]  # [S, L]
        sentence, positions = np.nonzero(is_token)
        rows = np.zeros(is_token.shape, dtype=np.int64)
        rows[is_token] = np.arange(len(positions))
        return cls(rows, counts, sentence, positions, first_row)

    def take_range(self, first: int, stop: int) -> tuple[slice, "Sentences"]:
        """Return the rows of the sentences from `first` up to `stop`, and their layout as a share of this batch."""
        start_row = int(self.lengths[:first].sum())
        lengths = self.lengths[first:stop]
        rows = slice(start_row, start_row + int(lengths.sum()))
        return rows, Sentences.packed(lengths, self.first_row + start_row)

    def moved(self, move: Callable[[Array], Array]) -> "Sentences":
        """Return a copy on a device. `move` takes one array there."""
        return Sentences(
            move(self.rows),
            move(self.lengths),
            move(self.sentence),
            move(self.positions),
            self.first_row,
            on_host=self,
        )
