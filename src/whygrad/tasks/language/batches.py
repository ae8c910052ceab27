"""This module cuts a tokenized text into windows: shuffled ones for training, and a fixed sample for validation.

A *window* is a stretch of tokens that the model reads at once, predicting the token after each.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count

import numpy as np

from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.models.windows import WindowBatch


def window_batches(
    ids: np.ndarray, window: int, batch_tokens: int, seed: int, skip: int = 0
) -> Iterator[WindowBatch]:
    """Yield batches without end, after leaving out the first `skip`.

    Each epoch cuts the text into windows from a new random offset, wrapping round at its end, and shuffles them. The
    batches depend on the seed alone, so a resumed run only has to skip ahead.
    """
    windows_per_batch = max(1, batch_tokens // window)
    windows_per_epoch = max(1, len(ids) // window)

    @lru_cache(1)
    def starts_in_epoch(epoch: int) -> np.ndarray:
        rng = np.random.default_rng([seed, epoch])
        offset = rng.integers(len(ids))
        return offset + window * rng.permutation(windows_per_epoch)

    def start_of(window_number: int) -> int:
        epoch, place = divmod(window_number, windows_per_epoch)
        return starts_in_epoch(epoch)[place]

    for first in count(skip * windows_per_batch, windows_per_batch):
        starts = np.array([start_of(number) for number in range(first, first + windows_per_batch)])
        # [windows, window + 1]: the extra token is the target of the window's last one.
        positions = (starts[:, None] + np.arange(window + 1)) % len(ids)
        yield WindowBatch.of(list(ids[positions]))


def sample_evenly(ids: np.ndarray, max_tokens: int, window: int) -> np.ndarray:
    """Return a short text whole. Of a longer one, join evenly spaced windows that make up about `max_tokens` ids."""
    if len(ids) < 2:
        raise InputError(Message("The validation text is too short: it has one token."))
    if len(ids) <= max(max_tokens, window) + 1:
        return ids
    last_window = len(ids) // window - 1
    chosen_windows = np.linspace(0, last_window, max(1, max_tokens // window)).astype(int)
    return np.concatenate([ids[start : start + window] for start in chosen_windows * window])
