"""This module holds sentence pairs out for validation, and measures leakage between two sets of pairs.

Two sentences count as the same if they have the same `sentence_key`, which ignores case, punctuation, spacing, and
the difference between traditional and simplified Chinese. A model's folder stores a *fingerprint* (a CRC-32 of the
key) for each sentence that it was trained on, so that leakage can be measured when the corpus is not at hand.
"""

import random
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from zlib import crc32

import numpy as np

from whygrad.data.corpora.cleaning import Pair
from whygrad.text.folding import fold

FINGERPRINT_DTYPE = "<u4"  # little-endian uint32
SIDES = (0, 1)  # the source's and the target's positions in a pair


class _KeyCharacters(dict[int, str | None]):
    """A table for `str.translate` that fills itself: letters and digits are normalised, and all else is dropped."""

    def __missing__(self, code_point: int) -> str | None:
        character = chr(code_point)
        self[code_point] = fold(character).casefold() if character.isalnum() else None
        return self[code_point]


_KEY_CHARACTERS = _KeyCharacters()


def sentence_key(text: str) -> str:
    """Reduce a sentence to what its variants have in common: its letters and digits, in one case and script."""
    return text.translate(_KEY_CHARACTERS) or text  # A text with no letter or digit is its own key.


def split_pairs(pairs: list[Pair], count: int, seed: int) -> tuple[list[Pair], list[Pair]]:
    """Return the training pairs and up to `count` validation pairs, each in the corpus's order.

    Pairs that share a source or a target, directly or through other pairs, form a group: (你好, Hello), (你好, Hi)
    and (嗨, Hi) are one. A group goes whole into training or into validation. So there are fewer than `count`
    validation pairs if the groups are too large, and none if all the pairs form one group.
    """
    groups = _group_pairs(pairs)
    sizes = Counter(groups)
    order = list(sizes)
    random.Random(seed).shuffle(order)
    held_out = set()
    room = min(count, len(pairs) - 1)  # At least one pair is left to train on.
    for group in order:
        if sizes[group] <= room:
            held_out.add(group)
            room -= sizes[group]
    training = [pair for pair, group in zip(pairs, groups, strict=True) if group not in held_out]
    validation = [pair for pair, group in zip(pairs, groups, strict=True) if group in held_out]
    return training, validation


def _group_pairs(pairs: list[Pair]) -> list[int]:
    """For each pair, return the position of the pair that stands for its group. This is union-find."""
    parent = list(range(len(pairs)))

    def find_root(position: int) -> int:
        while parent[position] != position:
            grandparent = parent[parent[position]]
            parent[position] = grandparent  # This halves the path for the next search.
            position = grandparent
        return position

    for side in SIDES:
        first_with_key: dict[str, int] = {}
        for position, pair in enumerate(pairs):
            first = first_with_key.setdefault(sentence_key(pair[side]), position)
            if first != position:
                parent[find_root(position)] = find_root(first)
    return [find_root(position) for position in range(len(pairs))]


def count_overlap(training: list[Pair], validation: list[Pair]) -> int:
    """Count the validation pairs whose source or target is among the training pairs too."""
    leaked: set[int] = set()
    for side in SIDES:
        keys = [sentence_key(pair[side]) for pair in validation]
        shared = set(keys).intersection(sentence_key(pair[side]) for pair in training)
        leaked.update(position for position, key in enumerate(keys) if key in shared)
    return len(leaked)


def fingerprints(pairs: list[Pair], earlier: bytes = b"") -> bytes:
    """Return the fingerprints of these pairs' sentences as bytes to store, merged with an `earlier` such result."""
    merged = np.union1d(
        _fingerprint_each(chain.from_iterable(pairs)), np.frombuffer(earlier, FINGERPRINT_DTYPE)
    )
    return merged.astype(FINGERPRINT_DTYPE).tobytes()


def was_seen(texts: Iterable[str], seen: bytes) -> np.ndarray:
    """Tell for each text whether its fingerprint is among those in `seen`."""
    return np.isin(_fingerprint_each(texts), np.frombuffer(seen, FINGERPRINT_DTYPE))


def count_seen(pairs: list[Pair], seen: bytes) -> int:
    """Count the pairs whose source or target has its fingerprint among those in `seen`."""
    is_seen = was_seen(chain.from_iterable(pairs), seen).reshape(-1, 2)  # [pairs, sides]
    return int(is_seen.any(axis=1).sum())


def _fingerprint_each(texts: Iterable[str]) -> np.ndarray:
    keys = (sentence_key(text).encode(errors="replace") for text in texts)
    return np.fromiter(map(crc32, keys), FINGERPRINT_DTYPE)
