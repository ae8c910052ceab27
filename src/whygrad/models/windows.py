"""This module defines `WindowBatch`: a batch of text, as a language model takes it.

A *window* is a run of tokens that the model reads at once. The T tokens of all the windows lie one after another,
and a `Sentences` says where each window is.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from whygrad.core.arrays import Array
from whygrad.core.sentences import Sentences


@dataclass(frozen=True)
class WindowBatch:
    """Windows of text, with the token that should be predicted at each place."""

    input_ids: Array  # [T] every window's tokens
    target_ids: Array  # [T] the token that follows each
    windows: Sentences

    @classmethod
    def of(cls, passages: Sequence[Sequence[int] | Array]) -> "WindowBatch":
        """Make a window of each passage. All its tokens but the last are read, and all but the first are predicted."""
        inputs = np.concatenate([ids[:-1] for ids in passages], dtype=np.int64)
        targets = np.concatenate([ids[1:] for ids in passages], dtype=np.int64)
        return cls(inputs, targets, Sentences.packed([len(ids) - 1 for ids in passages]))

    @property
    def size(self) -> int:
        """The number of tokens that are predicted."""
        return len(self.target_ids)

    def split(self, count: int) -> list["WindowBatch"]:
        """Divide the windows, in order, into at most `count` smaller batches, of about equal numbers of windows."""
        if count == 1:
            return [self]
        window_count = len(self.windows.lengths)
        cuts = np.unique(np.arange(count + 1) * window_count // count)
        shares = []
        for first, stop in pairwise(cuts):
            rows, windows = self.windows.take_range(first, stop)
            shares.append(WindowBatch(self.input_ids[rows], self.target_ids[rows], windows))
        return shares

    def moved(self, move: Callable[[Array], Array]) -> "WindowBatch":
        """Return a copy on a device. `move` takes one array there."""
        return WindowBatch(move(self.input_ids), move(self.target_ids), self.windows.moved(move))
