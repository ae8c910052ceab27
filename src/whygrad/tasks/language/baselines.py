"""The yardsticks for a language model: how well a text is predicted by counting, with no network at all."""

import numpy as np

COUNTED = 2_000_000  # tokens are enough to count


def counting_losses(known: np.ndarray, new: np.ndarray, size: int) -> tuple[float, float]:
    """The loss on the new ids by how common each is among the known ones, and by how often it follows the one before.

    A pair's share is blended with its second token's, the more so the more different tokens have followed its
    first (Witten and Bell's rule).
    """
    known, before, after = known[:COUNTED].astype(np.int64), new[:-1].astype(np.int64), new[1:]
    alone = ((np.bincount(known, minlength=size) + 0.5) / (len(known) + 0.5 * size))[after]
    pairs, counts = np.unique(known[:-1] * size + known[1:], return_counts=True)
    wanted = before * size + after
    places = np.searchsorted(pairs, wanted).clip(max=len(pairs) - 1)
    together = np.where(pairs[places] == wanted, counts[places], 0)
    uses = np.bincount(known[:-1], minlength=size)[before]
    kinds = np.bincount(pairs // size, minlength=size).clip(min=1)[before]
    paired = (together + kinds * alone) / (uses + kinds)
    return float(-np.log(alone).mean()), float(-np.log(paired).mean())
